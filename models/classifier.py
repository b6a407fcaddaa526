"""A trained model: saved as a folder, loaded anywhere, and asked about new texts."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from hpo.errors import InputError
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.texts import Texts
from hpo.models.corpus.tokens import Vocabulary
from hpo.models.explanations import Explanation, locate_evidence
from hpo.models.model_folder import DESCRIPTION, FORMAT_VERSION, TASK, WEIGHTS, read_description
from hpo.models.networks.base import Network
from hpo.models.ranking import rank_texts
from hpo.models.registry import network_class
from hpo.models.task import Task

# Enough texts to share the work on their common words, and few enough to hold in memory.
TEXTS_AT_ONCE = 8192
EXPLAINED_AT_ONCE = 32


@dataclass(frozen=True)
class Prediction:
    labels: list[str]  # best first
    probabilities: list[float]


class Classifier:
    def __init__(self, network: Network, description: dict[str, Any]) -> None:
        """`description` names the `model`, and says what it was trained on and how."""
        self.network = network
        self.description = description

    @property
    def labels(self) -> list[str]:
        return self.network.labels

    @property
    def scheme(self) -> LabelScheme:
        return self.network.task.scheme

    @property
    def titles(self) -> dict[str, str]:
        return self.network.task.titles

    def predict(self, texts: Iterable[str], top: int = 3) -> list[Prediction]:
        """The `top` most likely labels of each text."""
        return list(self.stream(texts, top))

    def stream(self, texts: Iterable[str], top: int = 3) -> Iterator[Prediction]:
        """As `predict`, for more texts than memory holds."""
        for some in _in_groups(texts, TEXTS_AT_ONCE):
            yield from self._rank(self._encode(some), top)

    def explain(self, texts: Iterable[str], top: int = 3) -> list[Explanation]:
        """As `predict`, with what in each text led to its first label."""
        return list(self.stream_explanations(texts, top))

    def stream_explanations(self, texts: Iterable[str], top: int = 3) -> Iterator[Explanation]:
        """As `explain`, for more texts than memory holds."""
        network, length = self.network, self.network.config["sequence_length"]
        numbers = {label: number for number, label in enumerate(self.labels)}
        for some in _in_groups(texts, EXPLAINED_AT_ONCE):
            encoded = self._encode(some)
            predictions = self._rank(encoded, top)
            firsts = torch.tensor([numbers[each.labels[0]] for each in predictions])
            with torch.no_grad():
                batch = network.batch(encoded, np.arange(len(some)))
                found = network.explain(batch, firsts.to(network.device))
            for text, prediction, evidence in zip(some, predictions, found, strict=True):
                reasons, read = locate_evidence(text, evidence, self.scheme, length)
                yield Explanation(prediction.labels, prediction.probabilities, reasons, read)

    def _encode(self, texts: list[str]) -> Texts:
        return self.vocabulary.encode(texts, self.network.config["sequence_length"])

    def _rank(self, texts: Texts, top: int) -> list[Prediction]:
        if top < 1:
            raise InputError(f"top is {top}. Ask for at least 1 label.")
        labels, probabilities = rank_texts(self.network, texts, top)
        return list(map(Prediction, labels, probabilities.tolist()))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.network.task.words)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        weights = {
            name: each.cpu().contiguous() for name, each in self.network.state_dict().items()
        }
        save_file(weights, folder / WEIGHTS)
        (folder / TASK).write_text(json.dumps(asdict(self.network.task)))
        about = {"format_version": FORMAT_VERSION, "config": self.network.config}
        (folder / DESCRIPTION).write_text(json.dumps(self.description | about, indent=2))
        # safetensors makes its file private, which a team's shared model must not be.
        (folder / WEIGHTS).chmod((folder / TASK).stat().st_mode)

    @classmethod
    def load(cls, folder: Path, device: str | None = None) -> "Classifier":
        description = read_description(folder)
        try:
            task = json.loads((folder / TASK).read_bytes())
            task["scheme"] = LabelScheme(**task["scheme"])
            with torch.random.fork_rng(devices=[]):  # the caller's random numbers are theirs
                network = network_class(description["model"])(description["config"], Task(**task))
            network.load_state_dict(load_file(folder / WEIGHTS))
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            raise InputError(
                f"{folder}: the model is incomplete or damaged ({error}). "
                "Copy the whole folder again, or retrain."
            ) from error
        device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        return cls(network.to(device), description)


def _in_groups(texts: Iterable[str], size: int) -> Iterator[list[str]]:
    if isinstance(texts, str):
        raise InputError("A model takes a list of texts. For one, write predict([text]).")
    remaining = iter(texts)
    while some := list(islice(remaining, size)):
        for text in some:
            if not isinstance(text, str):
                raise InputError(f'{text!r:.60} is not a text. Pass "" for a missing one.')
        yield some
