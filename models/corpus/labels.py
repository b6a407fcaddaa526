"""What a label means: its canonical spelling and its place in a hierarchy."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hpo.errors import InputError
from hpo.models.corpus.codes import SUBCLASS_DEPTH, code_depth, code_path, split_codes
from hpo.models.corpus.source import PATENT_LEVELS, Source

_LIST = re.compile(r"""\[\s*(?:["'\d].*)?\]|\(\s*["'].*\)""", re.DOTALL)
# What spreadsheets and databases write where a value is missing.
_MISSING = frozenset({"", "#N/A", "#NAME?", "#NULL!", "#REF!", "#VALUE!", r"\N"})
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0$")


@dataclass(frozen=True)
class LabelScheme:
    """Plain fields only: a saved model keeps its scheme as JSON."""

    kind: Literal["flat", "patent", "path"] = "flat"
    level: str = "exact"  # where patent codes are cut
    separator: str = "/"  # between the steps of a path
    level_names: tuple[str, ...] = ()  # the columns, where there was one a level

    def __post_init__(self) -> None:
        object.__setattr__(self, "level_names", tuple(self.level_names))  # JSON returns a list

    def path(self, label: str) -> tuple[str, ...]:
        """Unique node names from the top level down to the label itself."""
        if self.kind == "patent":
            return code_path(label)
        if self.kind == "flat":
            return (label,)
        steps = self._steps(label)
        return tuple(self.separator.join(steps[: depth + 1]) for depth in range(len(steps)))

    def level_name(self, depth: int) -> str:
        if self.kind == "flat":
            return "label"
        names = PATENT_LEVELS if self.kind == "patent" else self.level_names
        return names[depth] if depth < len(names) else f"level {depth + 1}"

    def normalise(self, raw: str) -> str:
        """One label in its canonical spelling, cut to the level."""
        if self.kind == "patent":
            return code_path(raw, PATENT_LEVELS.index(self.level) + 1)[-1]
        if self.kind == "flat":
            return _one_spelling(raw)
        steps = list(map(_one_spelling, self._steps(raw.strip())))
        steps = steps[not steps[0] : len(steps) - (not steps[-1])] or [""]  # as in /toys/puzzles/
        if not all(steps):
            raise InputError(
                f"The label {raw!r} has an empty level. Fill it in, or drop the levels below it."
            )
        return self.separator.join(steps)

    def parse(self, values: Sequence[str]) -> tuple[str, ...]:
        """A document's labels, main first and none twice. Each value may itself be a list."""
        items = unpack_lists(values)
        if self.kind == "patent":
            items = [code for item in items for code in split_codes(item)]
        elif self.kind == "flat":
            items = [label for item in items for label in _split_if_codes(item)]
        return tuple(dict.fromkeys(map(self.normalise, items)))

    def join_levels(self, steps: Sequence[str]) -> str:
        """The path of one value a level. A separator inside a value gets a backslash."""
        steps = ["" if step in _MISSING else step for step in steps]
        escaped = (step.replace(self.separator, f"\\{self.separator}") for step in steps)
        if any(steps) and not steps[0]:
            raise InputError(f"The label {list(steps)} has no top level. Fill it in.")
        return self.separator.join(escaped) if any(steps) else ""

    def _steps(self, label: str) -> list[str]:
        return re.split(rf"(?<!\\){re.escape(self.separator)}", label)


def choose_scheme(source: Source, sample: Sequence[str]) -> LabelScheme:
    """The scheme that the settings ask for, or else the one that a sample of labels suggests."""
    if source.has_label_paths:
        separator = source.label_separator or "/"
        return LabelScheme("path", separator=separator, level_names=source.level_columns)
    depths = [code_depth(codes[0]) for item in unpack_lists(sample) if (codes := split_codes(item))]
    if source.level in PATENT_LEVELS:
        deepest = max(depths, default=0)
        if 0 < deepest <= min(PATENT_LEVELS.index(source.level), SUBCLASS_DEPTH):
            found = PATENT_LEVELS[deepest - 1]
            raise InputError(
                f"data.level = {source.level!r}, but the codes in {', '.join(source.paths)} stop "
                f'at the {found}. Set data.level = "{found}".'
            )
        return LabelScheme("patent", source.level)
    if source.level is None and 2 * sum(depth >= SUBCLASS_DEPTH for depth in depths) > len(depths):
        return LabelScheme("patent", "subclass")
    return LabelScheme()


def refuse_merging(values: Sequence[str]) -> None:
    """Cutting codes to their subclass merges labels, so the user must ask for it."""
    for item in unpack_lists(values):
        for code in split_codes(item):
            if code_depth(code) > SUBCLASS_DEPTH:
                raise InputError(
                    f"{code!r} is a patent code finer than a subclass. Say which level to "
                    f'predict, such as data.level = "subclass" ({", ".join(PATENT_LEVELS)}, '
                    "or exact to keep labels as they are)."
                )


def unpack_lists(values: Sequence[str]) -> list[str]:
    """The values that are not missing, with JSON and Python lists replaced by their items."""
    items: list[str] = []
    for value in map(str.strip, values):
        items += _read_list(value) if _LIST.fullmatch(value) else [value]
    return [item for item in items if item.strip() not in _MISSING]


def _one_spelling(label: str) -> str:
    """Without the differences that cannot be seen, or that the saving program made: pandas writes
    1 as 1.0 in a column with a gap, and Excel writes True as TRUE."""
    label = _WHOLE_NUMBER.sub(r"\1", unicodedata.normalize("NFC", " ".join(label.split())))
    return label.lower() if label.lower() in ("true", "false") else label


def _read_list(value: str) -> list[str]:
    try:
        if "'" in value[:2] or value.startswith("("):
            # NumPy prints no commas, and Python would glue such items together.
            with warnings.catch_warnings(action="ignore"):
                items = ast.literal_eval(re.sub(r"'\s+'", "', '", value))
        else:
            items = json.loads(value, parse_int=str, parse_float=str)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return [value]  # only brackets, such as "[18+] films"
    is_list = isinstance(items, list | tuple) and all(isinstance(item, str) for item in items)
    return list(items) if is_list else [value]


def _split_if_codes(item: str) -> list[str]:
    codes = split_codes(item)
    return codes if codes and all(code_depth(code) >= SUBCLASS_DEPTH for code in codes) else [item]
