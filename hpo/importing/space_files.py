"""The spaces that come with logs, in ConfigSpace's present and past formats."""

import warnings
from contextlib import suppress
from io import StringIO
from pathlib import Path

from ConfigSpace import ConfigurationSpace

from hpo.errors import InputError
from hpo.hpbandster_logs import SPACE
from hpo.models.corpus.decoding import read_lines


def find_space_file(folder: Path) -> Path | None:
    if (folder / SPACE).is_file():
        return folder / SPACE
    if len(found := sorted(folder.glob("*.pcs"))) > 1:
        raise InputError(f"{folder} has several .pcs files. Name the run's own with --space.")
    return next(iter(found), None)


def read_space_file(path: Path) -> ConfigurationSpace:
    if path.suffix.lower() not in (".json", ".yaml", ".yml", ".pcs"):
        raise InputError(f"{path} is not a space's file. Give a .json, .yaml or .pcs file.")
    lines = list(read_lines(path))
    try:
        with warnings.catch_warnings(action="ignore"):  # one for each field of an old format
            space = _parse(lines, path.suffix.lower())
    except Exception as error:  # ConfigSpace's parsers raise nearly every kind
        raise InputError(
            f"{path} is not a readable ConfigSpace file ({error}). Correct it, or write another "
            "with ConfigurationSpace.to_json and pass it as --space."
        ) from error
    if not len(space):
        raise InputError(f"{path} has no parameter. Pass the run's own space as --space.")
    return space


def _parse(lines: list[str], suffix: str) -> ConfigurationSpace:
    if suffix != ".pcs":
        read = ConfigurationSpace.from_json if suffix == ".json" else ConfigurationSpace.from_yaml
        return read(StringIO("".join(lines)))
    from ConfigSpace.read_and_write import pcs, pcs_new  # importing them warns

    with suppress(NotImplementedError):  # a line in the older of the two dialects
        return pcs_new.read(lines)
    return pcs.read(lines)
