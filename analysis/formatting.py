"""Numbers and values, as people read them."""

import math
from collections.abc import Sequence


def is_fraction(metric: str) -> bool:
    return metric not in ("loss", "score")


def format_score(score: float | None, metric: str) -> str:
    if score is None or not math.isfinite(score):
        return "–"
    return f"{score:.1%}" if is_fraction(metric) else format_value(float(score))


def format_gap(gap: float, metric: str) -> str:
    """The size of a difference between scores."""
    return f"{100 * abs(gap):.1f} points" if is_fraction(metric) else f"{abs(gap):.3g}"


def format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def format_share(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


def format_budget(budget: float, unit: str) -> str:
    if unit == "epochs":
        return format_count(budget, "epoch")
    return f"budget {format_value(float(budget))}"


def format_where(budget: float | None, unit: str) -> str:
    return "" if budget is None else f" at {format_budget(budget, unit)}"


def format_count(count: float, noun: str) -> str:
    return f"{format_value(float(count))} {noun}{'' if count == 1 else 's'}"


def format_list(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def shorten_name(name: str, limit: int) -> str:
    """Long names tend to share their start."""
    return shorten(name[::-1], limit)[::-1]


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
