"""What every reader is given, and what it gives."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from operator import length_hint
from typing import Any

TABLE_CHARACTERS = 1 << 18  # so that a table stays in the processor's cache while it is worked on
TABLE_ROWS = 1024

Row = dict[str, Any]


@dataclass(frozen=True)
class Request:
    wanted: Collection[str]  # column keys: they mark the header, and others may be left out
    encoding: str | None = None


@dataclass(frozen=True)
class Table:
    """Some consecutive rows of a file."""

    file: str
    format: str
    unit: str = "line"  # what `numbers` count
    header: tuple[str, ...] | None = None  # without one, each row has keys of its own
    encoding: str | None = None
    numbers: list[Any] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    def place(self, index: int) -> str:
        return f"{self.file}, {self.unit} {self.numbers[index]}"

    def filled(self, numbered: Iterable[tuple[Any, Row]]) -> Iterator["Table"]:
        """Tables like this one, each with as many of the rows as is quick to work on."""
        numbers, rows, size = [], [], 0
        for number, row in numbered:
            numbers.append(number)
            rows.append(row)
            size += sum(map(length_hint, row.values()), TABLE_CHARACTERS // TABLE_ROWS)
            if size >= TABLE_CHARACTERS:
                yield replace(self, numbers=numbers, rows=rows)
                numbers, rows, size = [], [], 0
        if rows:
            yield replace(self, numbers=numbers, rows=rows)


def spell(value: Any) -> str:
    """A number, date or truth value as the user would have typed it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():  # Excel's and pandas' whole numbers
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)
