"""A column of dates, read as a whole: one 25/02/2024 settles what 01/02/2024 means."""

import re
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime

import numpy as np
from numpy.typing import NDArray

_TIME = re.compile(r"(?:T|,?\s+)\d{1,2}:\d\d.*|(?<=^\d{4})\.0$|(?<=^\d{8})\.0$")
_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"
_FORMATS = (
    *("%Y %m %d", "%Y %m", "%Y", _DAY_FIRST, _MONTH_FIRST),
    *(
        form.replace("%b", month)
        for form in ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y")
        for month in ("%b", "%B")
    ),
)
_REMEDY = "Write dates as 2024-02-25, or name another column in data.date."


class DateColumn:
    """Never raises: a fault in the dates matters only to a study that splits by time."""

    def __init__(self) -> None:
        self._spellings: dict[str, int] = {}
        self._first_places: list[str] = []
        self._documents = array("i")

    def add(self, written: Sequence[str], place: Callable[[int], str]) -> None:
        """`place` says where the date at an index stands."""
        numbers = {}
        for each in dict.fromkeys(written):
            numbers[each] = self._spellings.setdefault(_TIME.sub("", each), len(self._spellings))
            if numbers[each] == len(self._first_places):
                self._first_places.append(place(written.index(each)))
        self._documents.fromlist(list(map(numbers.__getitem__, written)))

    def resolve(self) -> tuple[NDArray[np.datetime64], str | None]:
        """Each document's day (NaT where it is unknown), and the first fault, if there is one."""
        readings = [_readings(spelling) for spelling in self._spellings]
        orders = {next(iter(found)) for found in readings if len(found) == 1}
        orders &= {_DAY_FIRST, _MONTH_FIRST}
        days: list[date | None] = []
        faults = []
        for spelling, found, place in zip(
            self._spellings, readings, self._first_places, strict=True
        ):
            if len(found) > 1 and len(orders) == 1:
                found = {order: found[order] for order in orders}
            is_clear = len(set(found.values())) == 1
            days.append(next(iter(found.values())) if is_clear else None)
            if not is_clear:
                faults.append(f"{place}: {_describe(spelling, is_ambiguous=bool(found))}")
        column = np.array(days, "datetime64[D]")[np.asarray(self._documents)]
        return column, faults[0] if faults else None


def _describe(spelling: str, *, is_ambiguous: bool) -> str:
    if not spelling:
        return "there is no date. Give every document one, in the column that data.date names."
    if is_ambiguous:
        return f"the date {spelling!r} is ambiguous: day or month may come first. {_REMEDY}"
    return f"{spelling[:40]!r} is not a date with a four-digit year. {_REMEDY}"


def _readings(spelling: str) -> dict[str, date]:
    """The day under each format that fits."""
    spaced = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", spelling)
    spaced = re.sub(r"(?:(?<=\d)(?:st|nd|rd|th)\b|[-/.,\s年月日])+", " ", spaced).strip()
    found: dict[str, date] = {}
    if not re.search(r"\b\d{4}\b", spaced):  # trying each format on a million timestamps is slow
        return found
    for form in _FORMATS:
        with suppress(ValueError):
            found[form] = datetime.strptime(spaced, form).date()
        if found and form != _DAY_FIRST:
            break
    return found
