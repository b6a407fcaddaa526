"""From a config and a corpus to a model that is ready for its first epoch."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from hpo.models.corpus.store import Corpus
from hpo.models.corpus.texts import Indices
from hpo.models.model import Learner, Start
from hpo.models.registry import model_class
from hpo.models.task import Config, Examples, Passages, Task
from hpo.models.vectors.store import Vectors


def new_trainer(
    model: str,
    config: Config,
    corpus: Corpus,
    documents: Indices,
    *,
    horizon: int,
    seed: int,
    device: str = "cpu",
    titles: Mapping[str, str] | None = None,
    vectors: Vectors | None = None,
    pretrained: Path | None = None,
    warn: Callable[[str], None] = print,
) -> Learner:
    seen, targets = np.unique(corpus.main_labels[documents], return_inverse=True)
    task = Task(
        words=corpus.words[: config.get("vocabulary_size", 0)],
        labels=[corpus.label_names[label] for label in seen],
        scheme=corpus.scheme,
        titles=dict(titles or {}),
    )
    numbers = {label: number for number, label in enumerate(task.labels)}

    def other_targets(example: int) -> list[int]:
        others = corpus.labels_of(documents[example])[1:]
        return [numbers[label] for label in others if label in numbers]

    texts = Passages.of_corpus(corpus, documents).cut(config["sequence_length"])
    start = Start(
        horizon=horizon, seed=seed, device=device, vectors=vectors, pretrained=pretrained, warn=warn
    )
    return model_class(model).start(config, task, Examples(texts, targets, other_targets), start)
