"""An evaluation as plain tables."""

from collections.abc import Sequence
from typing import Any

from hpo.analysis.confusion import confusion_matrix
from hpo.analysis.metric_names import MEANINGS, describe_error

LABELS_IN_MATRIX = 12


def format_evaluation(figures: dict[str, Any], *, with_confusion: bool) -> str:
    intervals = {
        name: f"{low:.1%} to {high:.1%}" for name, (low, high) in figures["intervals"].items()
    }
    headlines = [[name, f"{figures[name]:.1%}", intervals.get(name, "")] for name in MEANINGS]
    top_k = [f"top_{k}_accuracy" for k in (2, 5, 10) if k <= figures["guesses"]]
    headlines += [[name, f"{figures[name]:.1%}", ""] for name in top_k]
    tables = [
        f"Documents: {figures['documents']:,}",
        _table(["Metric", "Score", "95% interval"], headlines),
    ]
    if len(figures["levels"]) > 1:
        rows = [
            [level["name"], *(f"{figures[name]:.1%}" for name in level["metrics"]), ""][:3]
            for level in figures["levels"]
        ]
        tables.append(_table(["Level", "Accuracy", "Given its parent"], rows))
        rows = [
            [describe_error(kind), f"{kind['documents']:,}", f"{kind['share']:.1%}"]
            for kind in figures["errors"]
        ]
        tables.append(_table(["Errors", "Documents", "Share"], rows))
    rows = [
        [pair["true"], pair["predicted"], f"{pair['documents']:,}"]
        for pair in figures["confused_pairs"]
    ]
    tables.append(_table(["True label", "Taken for", "Documents"], rows, text_columns=2))
    if with_confusion:
        matrix = confusion_matrix(figures["confusion"], LABELS_IN_MATRIX)
        rows = [[row.label, *(f"{count:,}" for count in row.counts)] for row in matrix.rows]
        tables.append(_table([f"True {matrix.level}", *matrix.columns], rows))
    return "\n\n".join(filter(None, tables))


def _table(header: list[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = (
        "  ".join(
            cell.ljust(width) if column < text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (header, *rows)
    )
    return "\n".join(lines) if rows else ""
