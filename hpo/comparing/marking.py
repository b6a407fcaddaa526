"""From each model's answers to its row of figures."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from hpo.analysis.intervals import Marks, paired_difference, with_seeds
from hpo.comparing.exam import Answers, Exam
from hpo.models.evaluation import wilson_interval
from hpo.models.metrics import HEADLINES, Marking, level_metrics


class Marked:
    """One model, over all its seeds."""

    def __init__(self, exam: Exam, answers: Sequence[Answers]) -> None:
        self._markings = [Marking(each.guesses, exam.truths, exam.scheme) for each in answers]
        self._exam = exam
        self._seconds = fmean(each.seconds for each in answers)
        self.marks: dict[str, Marks] = {
            name: np.array([each.marks(name) for each in self._markings]) for name in HEADLINES
        }

    def figures(self, against: "Marked | None") -> dict[str, Any]:
        scheme, depths = self._exam.scheme, range(self._markings[0].true_depths.max())
        figures: dict[str, Any] = {name: self._score(name) for name in (*HEADLINES, "macro_f1")}
        differences = {
            name: dict(
                zip(
                    ("difference", "interval"),
                    paired_difference(marks, against.marks[name]),
                    strict=True,
                )
            )
            for name, marks in self.marks.items()
            if against and against is not self
        }
        return figures | {
            "intervals": {name: self._interval(name) for name in HEADLINES},
            "differences": differences,
            "by_seed": {name: marks.mean(axis=1).tolist() for name, marks in self.marks.items()},
            "levels": {
                scheme.level_name(depth): self._score(level_metrics(scheme, depth)[0])
                for depth in depths
            },
            "documents_per_second": len(self._exam.truths) / self._seconds,
        }

    def _score(self, name: str) -> float:
        return fmean(each.score(name) for each in self._markings)

    def _interval(self, name: str) -> tuple[float, float]:
        marks = self.marks[name]
        low, high = with_seeds(float(marks.mean()), wilson_interval(marks.mean(axis=0)), [marks])
        return max(low, 0.0), min(high, 1.0)
