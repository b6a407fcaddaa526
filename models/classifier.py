"""A trained model: saved as a folder, loaded anywhere, and asked about new texts."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from hpo.errors import InputError, naming
from hpo.models.corpus.frames import frame_texts, is_frame
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.tokens import Vocabulary
from hpo.models.ensemble import Ensemble
from hpo.models.explanations import Explanation, locate_evidence
from hpo.models.model import Ranker
from hpo.models.model_folder import DESCRIPTION, ENSEMBLE, FORMAT_VERSION, TASK, read_description
from hpo.models.ranking import rank_texts
from hpo.models.registry import model_class
from hpo.models.task import Passages, Task

# Enough texts to share the work on their common words, and few enough to hold in memory.
TEXTS_AT_ONCE = 8192
EXPLAINED_AT_ONCE = 32


@dataclass(frozen=True)
class Prediction:
    labels: list[str]  # best first
    probabilities: list[float]


class Classifier:
    def __init__(self, model: Ranker, description: dict[str, Any]) -> None:
        """`description` names the `model`, and says what it was trained on and how."""
        self.model = model
        self.description = description

    @property
    def labels(self) -> list[str]:
        return self.model.labels

    @property
    def scheme(self) -> LabelScheme:
        return self.model.task.scheme

    @property
    def titles(self) -> dict[str, str]:
        return self.model.task.titles

    def predict(self, texts: Iterable[str], top: int = 3) -> list[Prediction]:
        """The `top` most likely labels of each text, or of each row of a DataFrame."""
        return list(self.stream(texts, top))

    def stream(self, texts: Iterable[str], top: int = 3) -> Iterator[Prediction]:
        """As `predict`, for more texts than memory holds."""
        for some in _in_groups(self._as_texts(texts), TEXTS_AT_ONCE):
            yield from self._rank(self.encode(some), top)

    def explain(self, texts: Iterable[str], top: int = 3) -> list[Explanation]:
        """As `predict`, with what in each text led to its first label."""
        return list(self.stream_explanations(texts, top))

    def stream_explanations(self, texts: Iterable[str], top: int = 3) -> Iterator[Explanation]:
        """As `explain`, for more texts than memory holds."""
        length = self.model.config["sequence_length"]
        numbers = {label: number for number, label in enumerate(self.labels)}
        for some in _in_groups(self._as_texts(texts), EXPLAINED_AT_ONCE):
            encoded = self.encode(some)
            predictions = self._rank(encoded, top)
            firsts = np.array([numbers[each.labels[0]] for each in predictions])
            found = self.model.explain_texts(encoded, firsts)
            for text, prediction, evidence in zip(some, predictions, found, strict=True):
                reasons, read = locate_evidence(text, evidence, self.scheme, length)
                yield Explanation(prediction.labels, prediction.probabilities, reasons, read)

    def _as_texts(self, texts: Iterable[str]) -> Iterable[str]:
        return frame_texts(texts, self.description.get("columns", {})) if is_frame(texts) else texts

    def encode(self, texts: list[str]) -> Passages:
        return Passages.of_strings(texts, self.vocabulary, self.model.config["sequence_length"])

    def _rank(self, texts: Passages, top: int) -> list[Prediction]:
        if top < 1:
            raise InputError(f"top is {top}. Ask for at least 1 label.")
        labels, probabilities = rank_texts(self.model, texts, top)
        return list(map(Prediction, labels, probabilities.tolist()))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.model.task.words)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.model.save(folder)
        self.describe_in(folder)
        # safetensors makes its files private, which a team's shared model must not be.
        for file in folder.glob("*.safetensors"):
            file.chmod((folder / TASK).stat().st_mode)

    def describe_in(self, folder: Path) -> None:
        """Makes a model of a folder that holds what was learnt."""
        (folder / TASK).write_text(json.dumps(asdict(self.model.task)))
        about = {"format_version": FORMAT_VERSION, "config": self.model.config}
        (folder / DESCRIPTION).write_text(json.dumps(self.description | about, indent=2))

    @classmethod
    def load(cls, folder: Path, device: str | None = None) -> "Classifier":
        description = read_description(folder)
        try:
            if description["model"] == ENSEMBLE:
                inside = {each.name: each for each in folder.iterdir()}
                names = description["config"]["members"]
                members = {name: cls.load(inside[name], device) for name in names}
                return cls(Ensemble(members), description)
            task = json.loads((folder / TASK).read_bytes())
            task["scheme"] = LabelScheme(**task["scheme"])
            with naming(folder):
                kind = model_class(description["model"])
            model = kind.load(description["config"], Task(**task), folder, device)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            raise InputError(
                f"{folder}: the model is incomplete or damaged ({error}). "
                "Copy the whole folder again, or retrain."
            ) from error
        return cls(model, description)


def _in_groups(texts: Iterable[str], size: int) -> Iterator[list[str]]:
    if isinstance(texts, str):
        raise InputError("A model takes a list of texts. For one, write predict([text]).")
    remaining = iter(texts)
    while some := list(islice(remaining, size)):
        for text in some:
            if not isinstance(text, str):
                raise InputError(f'{text!r:.60} is not a text. Pass "" for a missing one.')
        yield some
