"""Whether the winner's lead over its rivals is more than the luck of the draws."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from hpo.analysis.formatting import format_count, format_gap, format_score


@dataclass(frozen=True)
class Entrant:
    title: str
    trial: int
    scores: tuple[float, ...]  # on the same draws as every other entrant; NaN where it failed

    @property
    def mean(self) -> float:
        return fmean(self.scores)


@dataclass(frozen=True)
class Comparison:
    title: str  # of the rival
    score: float | None  # the rival's mean; None if it failed
    gain: float | None  # of the winner; positive is better in either direction
    spread: float | None  # half of the gain's 90% interval; None with one draw
    draws: int
    outcome: Literal["ahead", "level", "behind", "failed"]
    sentence: str


def compare(
    entrants: Sequence[Entrant], rivals: Mapping[str, Entrant], sign: int, metric: str
) -> dict[str, Comparison]:
    """The winner is the first entrant. `sign` turns a score into a loss."""
    spread = _spread([each for each in entrants if math.isfinite(each.mean)])
    return {
        role: _against(rival, sign * (rival.mean - entrants[0].mean), spread, metric)
        for role, rival in rivals.items()
    }


def _spread(entrants: Sequence[Entrant]) -> float | None:
    """An easy draw lifts every entrant, so only what is left of each score is luck.

    Two or three draws say little about one pair, so all the entrants' luck is pooled.
    """
    draws = len(entrants[0].scores)
    if not (freedom := (len(entrants) - 1) * (draws - 1)):
        return None
    from scipy.special import stdtrit

    offsets = [[score - each.mean for score in each.scores] for each in entrants]
    luck = [offset - fmean(draw) for draw in zip(*offsets, strict=True) for offset in draw]
    return float(stdtrit(freedom, 0.95)) * math.hypot(*luck) * math.sqrt(2 / draws / freedom)


def _against(rival: Entrant, gain: float, spread: float | None, metric: str) -> Comparison:
    draws = len(rival.scores)
    if math.isnan(gain):
        sentence = f"There is no comparison with {rival.title}, which failed."
        return Comparison(rival.title, None, None, None, draws, "failed", sentence)
    other, gap = f"{rival.title} ({format_score(rival.mean, metric)})", format_gap(gain, metric)
    is_clear = abs(gain) > (spread or 0)
    if spread is None:
        luck = "on one draw, which cannot tell a lead from luck"
    else:
        luck = f"{'beyond' if is_clear else 'within'} the spread of {format_count(draws, 'draw')}"
        luck += f" (±{format_gap(spread, metric)})"
    verb = "beats" if is_clear and spread is not None else "leads"
    if gain < 0:
        sentence = f"{other[0].upper()}{other[1:]} {verb} the best config by {gap}, {luck}."
    elif gain > 0:
        sentence = f"The best config {verb} {other} by {gap}, {luck}."
    else:
        sentence = f"The best config ties with {other}."
    outcome: Literal["ahead", "level", "behind"] = (
        "level" if not is_clear else "ahead" if gain > 0 else "behind"
    )
    return Comparison(rival.title, rival.mean, gain, spread, draws, outcome, sentence)
