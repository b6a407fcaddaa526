"""What a model is built for, and what it learns from."""

from dataclasses import dataclass, field
from typing import Any

from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.texts import Indices, Texts

Config = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """Saved with a model, since a network's shape follows from this and its config."""

    words: list[str]  # in the order of their ids
    labels: list[str]  # those with a training document
    scheme: LabelScheme
    titles: dict[str, str] = field(default_factory=dict)  # by label, or ancestor of one


@dataclass(frozen=True)
class Examples:
    texts: Texts
    targets: Indices  # into the task's labels
