"""Whether a search on subsets carries over to all the training data."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from hpo.analysis.agreement import Z_90, Agreement, agreement
from hpo.analysis.formatting import format_count, format_gap, format_score

Curve = Mapping[int, float]  # scores by epoch, the higher the better


def peak(curve: Curve) -> int:
    return max(curve, key=curve.__getitem__)


@dataclass(frozen=True)
class CheckedTrial:
    subset: Curve
    full: Curve

    @property
    def subset_score(self) -> float:
        return max(self.subset.values())

    @property
    def full_score(self) -> float:
        return max(self.full.values())


@dataclass(frozen=True, kw_only=True)
class SubsetCheck:
    trials: Mapping[int, CheckedTrial]
    failed: list[int]  # trials with no score on the subset or on the full data
    finished: bool
    winner: int  # the study's
    subset_epochs: int  # where the winner peaked in the study
    metric: str
    training_documents: int
    validation_documents: int

    @cached_property
    def agreement(self) -> Agreement:
        trials = self.trials.values()
        return agreement(
            [each.subset_score for each in trials], [each.full_score for each in trials]
        )

    @property
    def best_on_full(self) -> int:
        return max(self.trials, key=lambda t: (self.trials[t].full_score, t == self.winner))

    @property
    def noise(self) -> float:
        """The half-width of a 90% interval, for one score on the validation documents."""
        score = self.trials[self.best_on_full].full_score
        return Z_90 * math.sqrt(score * (1 - score) / self.validation_documents)

    @property
    def lost_by_picking(self) -> float | None:
        if self.winner not in self.trials:
            return None
        return self.trials[self.best_on_full].full_score - self.trials[self.winner].full_score

    @property
    def full_epochs(self) -> int | None:
        return peak(self.trials[self.winner].full) if self.winner in self.trials else None

    @property
    def lost_by_epochs(self) -> float | None:
        if not (winner := self.trials.get(self.winner)):
            return None
        return winner.full_score - winner.full[self.subset_epochs]

    @property
    def misled(self) -> bool:
        """Whether the subsets' ranking was found to be wrong."""
        lost = self.lost_by_picking
        return self.agreement.verdict == "poor" or (lost is not None and lost > self.noise)

    @property
    def sentences(self) -> list[str]:
        found = [self._on_ranking(), *self._on_the_winner()]
        if self.failed:
            found.append(f"Failed in the check: trial {', '.join(map(str, self.failed))}.")
        if not self.finished:
            found.append("The check is not finished. The same command carries on.")
        return found

    def to_dict(self) -> dict[str, Any]:
        figures = ["finished", "failed", "winner", "subset_epochs", "full_epochs"]
        figures += ["lost_by_picking", "lost_by_epochs", "sentences"]
        return {
            **{name: getattr(self, name) for name in figures},
            **asdict(self.agreement),
            "trials": [
                {
                    "trial": trial,
                    "subset_score": each.subset_score,
                    "subset_epochs": peak(each.subset),
                    "full_score": each.full_score,
                    "full_epochs": peak(each.full),
                }
                for trial, each in self.trials.items()
            ],
        }

    def _on_ranking(self) -> str:
        found, configs = self.agreement, format_count(len(self.trials), "config")
        if found.correlation is None:
            return f"The scores of {configs} cannot show whether subsets predict the full data."
        claim = {"good": "predict", "poor": "do not predict", "unsure": "may or may not predict"}
        return (
            f"Subset scores {claim[found.verdict]} full-data scores: over {configs}, their rank "
            f"correlation is {found.correlation:.2f} ({found.interval[0]:.2f} to "
            f"{found.interval[1]:.2f})."
        )

    def _on_the_winner(self) -> list[str]:
        by_picking, by_epochs = self.lost_by_picking, self.lost_by_epochs
        if by_picking is None or by_epochs is None:
            return [f"The study's best, trial {self.winner}, has no score on the full data."]
        best = format_score(self.trials[self.best_on_full].full_score, self.metric)
        picking = (
            f"Of those checked, picking by subset lost nothing: trial {self.winner} is best on "
            f"the full data too ({best})."
        )
        if len(self.trials) == 1:
            picking = f"Trial {self.winner} reaches {best} on the full data. No rival was checked."
        elif by_picking:
            picking = (
                f"Picking by subset lost {self._gap(by_picking)}: trial {self.best_on_full} "
                f"reaches {best} on the full data."
            )
        subset = format_count(self.subset_epochs, "epoch")
        epochs = f"The subset's peak, at {subset}, suits the full data."
        if by_epochs:
            epochs = (
                f"On the full data the best config peaks at epoch {self.full_epochs}. Keeping the "
                f"subset's {subset} would lose {self._gap(by_epochs)}, so an export now "
                f"writes {self.full_epochs}."
            )
        if self.full_epochs == max(self.trials[self.winner].full) != 1:
            epochs += " That is the last epoch tried, so more may be better still."
        return [picking, epochs]

    def _gap(self, gap: float) -> str:
        noise = f"±{format_gap(self.noise, self.metric)}"
        side = "within" if gap <= self.noise else "beyond"
        return f"{format_gap(gap, self.metric)} ({side} the noise of {noise})"
