"""Saved models of any kinds, used as one. Each lies in a folder of its own under the ensemble's."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hpo.models.corpus.texts import Indices
from hpo.models.model import Floats, Ranker
from hpo.models.ranking import rank_in_slices
from hpo.models.task import Config, Passages, Task

if TYPE_CHECKING:
    from hpo.models.classifier import Classifier

# A member gives this many labels, which bounds a beam. The others share the probability left.
_GUESSES = 32
_LEAST_PROBABILITY = 1e-5  # so that no member has a veto


class Ensemble(Ranker):
    """The normalised geometric mean of its members' probabilities."""

    def __init__(self, members: dict[str, "Classifier"]) -> None:
        """`members` are by the name of their folder."""
        tasks = [member.model.task for member in members.values()]
        labels = sorted({label for member in members.values() for label in member.labels})
        titles = {node: title for task in tasks for node, title in task.titles.items()}
        config: Config = {"members": list(members), "sequence_length": 0}
        super().__init__(config, Task([], labels, tasks[0].scheme, titles))
        self.members = members
        self._columns = [np.searchsorted(labels, member.labels) for member in members.values()]

    def rank_texts(self, texts: Passages, top: int) -> tuple[Indices, Floats]:
        return rank_in_slices(self._probabilities, texts, top)

    def save(self, folder: Path) -> None:
        for name, member in self.members.items():
            member.save(folder / name)

    def _probabilities(self, texts: Passages) -> Floats:
        written = texts.written()
        logs = np.zeros((len(texts), len(self.labels)), np.float32)
        for member, columns in zip(self.members.values(), self._columns, strict=True):
            read = member.encode(written)
            best, chances = member.model.rank_texts(read, min(_GUESSES, len(columns)))
            left = (1 - chances.sum(axis=1, keepdims=True)).clip(min=0)
            every = np.repeat(
                left / max(1, len(self.labels) - best.shape[1]), logs.shape[1], axis=1
            )
            np.put_along_axis(every, columns[best], chances, axis=1)
            logs += np.log(every + _LEAST_PROBABILITY)
        means = np.exp(logs / len(self.members))
        probabilities: Floats = means / means.sum(axis=1, keepdims=True)
        return probabilities
