"""A confusion matrix that is small enough to read."""

from collections import Counter
from typing import Any, NamedTuple

OTHERS = "(others)"


class Row(NamedTuple):
    label: str
    counts: list[int]  # by predicted label


class Matrix(NamedTuple):
    level: str
    columns: list[str]
    rows: list[Row]
    true_labels: int  # before the rare ones were merged


def confusion_matrix(confusion: dict[str, Any], most_labels: int) -> Matrix:
    """Keeps the labels with the most documents, sorted so that relatives are neighbours."""
    sizes: Counter[str] = Counter()
    for cell in confusion["cells"]:
        sizes[cell["true"]] += cell["documents"]
    only_guessed = {cell["predicted"] for cell in confusion["cells"]} - {None, *sizes}
    by_size = [label for label, _ in sizes.most_common()] + sorted(only_guessed)
    kept = sorted(by_size[:most_labels])
    places = {label: place for place, label in enumerate(kept)}
    counts = [[0] * (len(kept) + 1) for _ in range(len(kept) + 1)]
    for cell in confusion["cells"]:
        counts[places.get(cell["true"], -1)][places.get(cell["predicted"], -1)] += cell["documents"]
    names = [*kept, OTHERS]
    width = len(kept) + any(row[-1] for row in counts)
    rows = [Row(name, row[:width]) for name, row in zip(names, counts, strict=True) if any(row)]
    return Matrix(confusion["level"], names[:width], rows, len(sizes))
