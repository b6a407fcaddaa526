"""The documents that every model of a comparison is scored on."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from hpo.comparing.training import digest
from hpo.errors import InputError
from hpo.files import replacing
from hpo.models.classifier import TEXTS_AT_ONCE, Classifier
from hpo.models.corpus.documents import Documents
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import PATENT_LEVELS
from hpo.models.corpus.store import Corpus
from hpo.models.corpus.texts import Indices
from hpo.models.evaluation import account_for_rows

_GUESSES = 3
_GUESSES_TO_CUT = 50  # finer labels, of which many fall together once they are cut
_ANSWERS_VERSION = 1


@dataclass(frozen=True)
class Answers:
    guesses: list[list[str]]
    seconds: float  # from raw texts to labels


@dataclass(frozen=True)
class Exam:
    texts: Callable[[], Iterator[str]]
    truths: Sequence[Sequence[str]]
    scheme: LabelScheme
    fingerprint: str  # of the texts

    @classmethod
    def of_corpus(cls, corpus: Corpus, documents: Indices) -> Self:
        return cls(
            lambda: ("\n".join(corpus.sections_of(each)) for each in documents),
            [corpus.labels_of(each) for each in documents],
            corpus.scheme,
            digest([corpus.fingerprint, documents.tolist()]),
        )

    @classmethod
    def of_files(cls, documents: Documents) -> Self:
        truths, hashed = [], hashlib.sha256()
        for document in documents:
            truths.append(document.labels)
            hashed.update(json.dumps(document.text).encode())
        account_for_rows(documents, len(truths))
        fingerprint = hashed.hexdigest()[:10]
        return cls(lambda: (each.text for each in documents), truths, documents.scheme, fingerprint)

    def check(self, scheme: LabelScheme) -> None:
        """A model's labels must be these, or finer patent codes."""
        if scheme.kind == self.scheme.kind == "patent":
            if PATENT_LEVELS.index(scheme.level) < PATENT_LEVELS.index(self.scheme.level):
                raise InputError(
                    f"its labels stop at the {scheme.level}, and the comparison's go down to the "
                    f"{self.scheme.level}. Pass --set data.level={scheme.level}."
                )
        elif (scheme.kind, scheme.separator) != (self.scheme.kind, self.scheme.separator):
            raise InputError("its labels are of another kind than this data's. Leave it out.")

    def sit(self, model: Path) -> Answers:
        classifier = Classifier.load(model)
        is_finer = classifier.scheme.level != self.scheme.level
        top = _GUESSES_TO_CUT if is_finer else _GUESSES
        classifier.predict(islice(self.texts(), 2), top)  # which loads or compiles its kernels
        texts, guesses, seconds = self.texts(), [], 0.0
        while some := list(islice(texts, TEXTS_AT_ONCE)):
            began = time.perf_counter()
            guesses += [each.labels for each in classifier.predict(some, top)]
            seconds += time.perf_counter() - began
        if is_finer:
            cut = self.scheme.normalise
            guesses = [list(dict.fromkeys(map(cut, each)))[:_GUESSES] for each in guesses]
        return Answers(guesses, seconds)

    def sit_once(self, model: Path) -> Answers:
        """Keeps the answers in the model's folder, for a command that is run again."""
        kept = model / f"answers-{_ANSWERS_VERSION}-{self.fingerprint}.json"
        with suppress(OSError, ValueError):
            return Answers(**json.loads(kept.read_bytes()))
        answers = self.sit(model)
        with replacing(kept) as draft:
            draft.write_text(json.dumps(asdict(answers)))
        return answers
