"""From a config and a corpus to a network that is ready for its first step."""

from collections.abc import Mapping

import numpy as np
import torch

from hpo.models.corpus.store import Corpus
from hpo.models.corpus.texts import FIRST_WORD, Indices
from hpo.models.registry import network_class
from hpo.models.task import Config, Examples, Task
from hpo.models.training import Trainer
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
) -> Trainer:
    """Without `vectors`, and for the words that they lack, the word vectors start at random."""
    seen, targets = np.unique(corpus.main_labels[documents], return_inverse=True)
    task = Task(
        words=corpus.words[: config["vocabulary_size"]],
        labels=[corpus.label_names[label] for label in seen],
        scheme=corpus.scheme,
        titles=dict(titles or {}),
    )
    if vectors is not None:
        config = config | {"embedding_size": vectors.size}
    torch.manual_seed(seed)
    network = network_class(model)(config, task)
    if vectors is not None:
        vectors.fill(network.word_table.weight.detach().numpy()[FIRST_WORD:])
    examples = Examples(corpus.texts.take(documents).cut(config["sequence_length"]), targets)
    network.prepare(examples)
    return Trainer(network.to(device), examples, horizon=horizon, seed=seed)
