"""Tells training, validation and test files apart by their names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from hpo.models.corpus.files import ARCHIVES, find_files, find_matches, format_suffix
from hpo.models.corpus.tables import READERS
from hpo.models.corpus.unpacking import open_files

UNNAMED = "other"
_SIDES = {
    "train": "train|training",
    "validation": "validation|valid|val|dev",
    "test": "test|testing",
}


def find_sides(patterns: Sequence[str]) -> dict[str, list[str]]:
    """The paths of each side. If no side is held out by name, all train."""
    found: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for match in (each for pattern in patterns for each in find_matches(pattern)):
        for side, path in _sides_under(match):
            found[side][str(path)] = None
    held_out = [Path(path) for side in ("validation", "test") for path in found.get(side, ())]
    # Beside patents.csv, test.csv must not be trained on, but blood_test.csv is just more data.
    if "train" not in found and UNNAMED in found and all(map(_is_named_exactly, held_out)):
        found["train"] = found.pop(UNNAMED)
    if "train" not in found or not found.keys() & {"validation", "test"}:
        return {"train": list(patterns)}
    return {side: list(found[side]) for side in (*_SIDES, UNNAMED) if side in found}


def _sides_under(root: Path) -> Iterator[tuple[str, Path]]:
    # train/ may well hold a blood_test.csv, but training_data/ may hold train/ and test/.
    own = _side_of(root.name)
    if own and _is_named_exactly(root):
        yield own, root
        return
    below = list(dict.fromkeys(_first_side(root, file) for file in _files_under(root)))
    is_split = any(side == "train" for side, _ in below) and len({side for side, _ in below}) > 1
    yield from below if is_split or not own else [(own, root)]


def _is_named_exactly(path: Path) -> bool:
    return any(re.fullmatch(each, path.name.partition(".")[0].lower()) for each in _SIDES.values())


def _files_under(root: Path) -> Iterator[Path]:
    """Only an archive that was named itself is looked into: listing a tar means reading it."""
    if format_suffix(root) in ARCHIVES and not root.is_dir():
        return (Path(file.name) for file in open_files(root, READERS))
    return iter(find_files([str(root)], READERS))


def _first_side(root: Path, file: Path) -> tuple[str, Path]:
    path = root
    for name in file.relative_to(root).parts:
        path /= name
        if side := _side_of(name):
            return side, path
    return UNNAMED, file


def _side_of(name: str) -> str | None:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", name)
    sides = [
        side for side, each in _SIDES.items() if any(re.fullmatch(each, w.lower()) for w in words)
    ]
    return sides[0] if len(sides) == 1 else None
