"""Pretrained weights go into the cache once, named by their content, as a corpus does.

So workers need neither the hub nor a shared disk, and a study notices when the weights change.
"""

import hashlib
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hpo.errors import HpoError, InputError, missing_extra

_SETTINGS = ["*.json", "*.txt", "*.model"]  # the last two are tokenisers'
# The first kind that there is. transformers reads the second with PyTorch's `weights_only`.
_WEIGHTS = ["model*.safetensors", "weights.safetensors", "pytorch_model*.bin"]


def prepare_pretrained(name: str, cache: Path) -> Path:
    """`name` is a folder, or a model on the Hugging Face hub."""
    source = Path(name) if Path(name).is_absolute() else _download(name)
    weights = next(filter(None, (sorted(source.glob(each)) for each in _WEIGHTS)), None)
    if not weights:
        raise InputError(
            f"parameters.pretrained: {name} holds no weights. Give a model's name on the Hugging "
            "Face hub, or the folder of a saved one."
        )
    files = weights + [file for each in _SETTINGS for file in sorted(source.glob(each))]
    try:
        content = hashlib.sha256()
        for file in files:
            with file.open("rb") as opened:
                content.update(file.name.encode() + hashlib.file_digest(opened, "sha256").digest())
        folder = cache / f"pretrained-{content.hexdigest()[:32]}"
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache, prefix="building-") as workplace:
                (draft := Path(workplace) / folder.name).mkdir()
                for file in files:
                    shutil.copyfile(file, draft / file.name)
                with suppress(OSError):  # another process was first
                    draft.rename(folder)
    except OSError as error:
        raise HpoError(
            f"{name} cannot be copied to {cache}: {error}. "
            "Free some space there, or check the permissions."
        ) from error
    return folder


def _download(name: str) -> Path:
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise missing_extra("A model from the Hugging Face hub", "bert", error) from error
    try:
        for weights in _WEIGHTS:
            patterns = [*_SETTINGS, weights]
            folder = Path(snapshot_download(name, allow_patterns=patterns, ignore_patterns="*/*"))
            if any(folder.glob(weights)):
                break
    except Exception as error:  # the client's own kinds, and those of whichever HTTP library it has
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"parameters.pretrained: {name!r} is no folder, and the Hugging Face hub did not "
            f"give it ({cause}). Check the name and the connection."
        ) from error
    return folder
