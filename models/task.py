"""What a model is built for, and what it learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.store import Corpus
from hpo.models.corpus.texts import Indices, Texts
from hpo.models.corpus.tokens import Vocabulary

Config = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """Saved with a model, since its shape follows from this and its config."""

    words: list[str]  # in the order of their ids
    labels: list[str]  # those with a training document
    scheme: LabelScheme
    titles: dict[str, str] = field(default_factory=dict)  # by label, or ancestor of one


@dataclass(frozen=True)
class Passages(Texts):
    """Texts as word ids, and on demand as they were written."""

    documents: Indices
    text_of: Callable[[int], str]  # takes an entry of `documents`

    @classmethod
    def of_corpus(cls, corpus: Corpus, documents: Indices) -> Self:
        ids = corpus.texts.take(documents)

        def text_of(document: int) -> str:
            return "\n".join(corpus.sections_of(document))

        return cls(ids.tokens, ids.starts, ids.lengths, documents, text_of)

    @classmethod
    def of_strings(cls, texts: Sequence[str], vocabulary: Vocabulary, most_words: int) -> Self:
        ids = vocabulary.encode(texts, most_words)
        return cls(ids.tokens, ids.starts, ids.lengths, np.arange(len(texts)), texts.__getitem__)

    def take(self, documents: Indices) -> Self:
        return replace(
            self,
            starts=self.starts[documents],
            lengths=self.lengths[documents],
            documents=self.documents[documents],
        )

    def cut(self, sequence_length: int) -> Self:
        return replace(self, lengths=np.minimum(self.lengths, sequence_length))

    def written(self) -> list[str]:
        """Whole, wherever the ids were cut."""
        return [self.text_of(document) for document in self.documents.tolist()]


@dataclass(frozen=True)
class Examples:
    texts: Passages
    targets: Indices  # into the task's labels
    other_targets: Callable[[int], list[int]] = lambda example: []  # its labels but the main one
