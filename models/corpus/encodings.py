"""`data.encoding`: which files are in which encoding, as in "cp1252" or "old/*.csv=cp1251"."""

from functools import cache
from pathlib import PurePath

from hpo.errors import InputError

# These have an encoding of their own, by their standards, so only a pattern changes it.
_STANDARDISED = (".json", ".jsonl", ".ndjson", ".xml")


@cache
def read_encodings(setting: str | None) -> dict[str, str]:
    """Encodings by the pattern of their files. The empty pattern stands for the rest."""
    encodings = {}
    for part in setting.split(",") if setting else ():
        pattern, _, encoding = map(str.strip, part.rpartition("="))
        try:
            " ".encode(encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"data.encoding = {encoding!r} is unknown. Give one such as utf-8, cp1252, "
                "cp1251, shift_jis or gb18030."
            ) from None
        encodings[pattern] = encoding
    return encodings


def named_encoding(setting: str | None, file: str, suffix: str) -> str | None:
    encodings = read_encodings(setting)
    for pattern, encoding in encodings.items():
        if PurePath(pattern).parts and PurePath(file).match(pattern):
            return encoding
    return None if suffix in _STANDARDISED else encodings.get("")
