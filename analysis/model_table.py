"""A comparison's figures as tables of text, and the notes that belong under them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hpo.analysis.formatting import format_count, format_duration, format_list
from hpo.analysis.metric_names import MEANINGS

Figures = Mapping[str, Any]  # what `hpo compare --json` prints, or one row of its `models`

_CUT = " †"


@dataclass(frozen=True)
class TextTable:
    header: list[str]
    rows: list[list[str]]  # each begins with a model's name

    def __str__(self) -> str:
        """As Markdown that lines up."""
        cells = [[cell.replace("|", r"\|") for cell in row] for row in (self.header, *self.rows)]
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        cells.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
        lines = ([name.ljust(first), *map(str.rjust, rest, widths)] for name, *rest in cells)
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def scored_rows(figures: Figures) -> list[Figures]:
    return [row for row in figures["models"] if "error" not in row]


def row_title(row: Figures) -> str:
    return f"{row['name']}{_CUT * row['cut_short']}"


def shown_metrics(figures: Figures) -> list[str]:
    """The one that ranks the rows comes first."""
    has_levels = any(len(row["levels"]) > 1 for row in scored_rows(figures))
    usual = ["accuracy", "three_guesses", "all_categories", *["lca_f1"] * has_levels]
    return list(dict.fromkeys([figures["metric"], *usual]))


def main_table(figures: Figures) -> TextTable:
    metrics, rows = shown_metrics(figures), scored_rows(figures)
    columns = {
        "Model": [row_title(row) for row in rows],
        **{MEANINGS[name][0]: [_score(row, name) for row in rows] for name in metrics},
        "Training": [_duration(row["training_seconds"]) for row in rows],
        "Documents/s": [_speed(row["documents_per_second"]) for row in rows],
    }
    listed = list(columns.items())
    if figures["against"] and len(rows) > 1:
        listed.insert(2, ("Difference", [_difference(row, metrics[0]) for row in rows]))
    header, cells = zip(*listed, strict=True)
    return TextTable(list(header), [list(row) for row in zip(*cells, strict=True)])


def level_table(figures: Figures) -> TextTable | None:
    rows = scored_rows(figures)
    if not rows or len(rows[0]["levels"]) < 2:
        return None
    cells = [[row_title(row), *(f"{each:.1%}" for each in row["levels"].values())] for row in rows]
    return TextTable(["Accuracy by level", *rows[0]["levels"]], cells)


def describe_setting(figures: Figures) -> str:
    trained = format_count(figures["training_documents"], "document")
    scored = format_count(figures["documents"], f"{figures['scored_on']} document")
    seeds = max((row["seeds"] for row in scored_rows(figures)), default=1)
    each = f" Each figure is the mean of {seeds} seeds." if seeds > 1 else ""
    return f"Trained on {trained}, and scored on {scored}.{each}"


def table_notes(figures: Figures) -> list[str]:
    rows = scored_rows(figures)
    luck = (
        "other documents and other seeds"
        if any(row["seeds"] > 1 for row in rows)
        else "other documents, not for training again (--seeds adds that)"
    )
    notes = [f"Intervals are 95%. They allow for {luck}."]
    if figures["against"] and len(rows) > 1:
        notes.append(
            f"Difference: points of {MEANINGS[figures['metric']][0]} above {figures['against']}, "
            "paired document by document."
        )
    if cut := [row for row in rows if row["cut_short"]]:
        reached = [f"{r['name']} at {r['epochs']:.3g} of {r['planned_epochs']} epochs" for r in cut]
        limit = format_count(figures["minutes"], "minute")
        notes.append(f"{_CUT.strip()} Cut short after {limit} of training: {format_list(reached)}.")
    if saved := [row["name"] for row in rows if row["training_seconds"] is None]:
        notes.append(f"Trained beforehand, perhaps on other documents: {format_list(saved)}.")
    return notes + [f"{r['name']} failed: {r['error']}" for r in figures["models"] if "error" in r]


def _score(row: Figures, metric: str) -> str:
    return f"{row[metric]:.1%} ± {100 * _reach(row[metric], row['intervals'][metric]):.1f}"


def _reach(centre: float, interval: Sequence[float]) -> float:
    return max(centre - interval[0], interval[1] - centre)


def _difference(row: Figures, metric: str) -> str:
    if not (paired := row["differences"].get(metric)):
        return "–"
    points, reach = (
        100 * paired["difference"],
        100 * _reach(paired["difference"], paired["interval"]),
    )
    return f"{points:+z.1f} ± {reach:.1f}"


def _duration(seconds: float | None) -> str:
    return "–" if seconds is None else format_duration(seconds)


def _speed(rate: float) -> str:
    rounded = float(f"{rate:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:g}"
