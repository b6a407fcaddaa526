"""The files of a saved model. Importing this does not load PyTorch."""

import json
from pathlib import Path
from typing import Any

from hpo.errors import InputError, check_format_version

FORMAT_VERSION = 1

DESCRIPTION = "model.json"
TASK = "task.json"
WEIGHTS = "weights.safetensors"

ENSEMBLE = "ensemble"  # as a description's `model`: its members are folders beside it


def read_description(folder: Path) -> dict[str, Any]:
    try:
        description: dict[str, Any] = json.loads((folder / DESCRIPTION).read_bytes())
        version = description["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} is not a saved model: it has no readable {DESCRIPTION}. "
            "Give the folder that `hpo retrain --out` wrote."
        ) from error
    check_format_version(folder, version, FORMAT_VERSION)
    return description
