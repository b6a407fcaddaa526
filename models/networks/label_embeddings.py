"""A first vector for each node of a label tree, in the space of the word vectors."""

from collections import defaultdict

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hpo.models.corpus.texts import FIRST_WORD, Indices, Texts
from hpo.models.corpus.tokens import Vocabulary
from hpo.models.networks.label_tree import LabelTree
from hpo.models.task import Examples, Task

_TYPICAL_WORDS = 10
# Words are counted in at most this many documents, however large the corpus is.
_DOCUMENTS_A_NODE = 200
_DOCUMENTS_IN_ALL = 5000


def label_embeddings(tree: LabelTree, task: Task, examples: Examples, vectors: Tensor) -> Tensor:
    """(nodes, size): the mean of a node's words' vectors and its ancestors' embeddings."""
    embeddings = torch.zeros(len(tree), vectors.shape[1])
    for node, words in enumerate(_descriptions(tree, task, examples)):
        parts = torch.cat([vectors[words], embeddings[tree.ancestors[node]]])
        embeddings[node] = parts.sum(dim=0) / max(1, len(parts))
    return embeddings


def _descriptions(tree: LabelTree, task: Task, examples: Examples) -> list[list[int]]:
    """Each node's title as word ids, or failing that, the words most typical of its documents."""
    documents: dict[int, list[int]] = defaultdict(list)
    paths = tree.paths.tolist()
    for document, target in enumerate(examples.targets.tolist()):
        for node in paths[target]:
            documents[node].append(document)

    size = len(task.words)
    words, shares = _word_shares(examples.texts, _DOCUMENTS_IN_ALL, size)
    usual = np.full(FIRST_WORD + size, shares.min(initial=1))
    usual[words] = shares

    titles = Vocabulary(task.words).encode([task.titles.get(name, "") for name in tree.names])
    descriptions = []
    for node, (start, length) in enumerate(zip(titles.starts, titles.lengths, strict=True)):
        described = [word for word in titles.tokens[start : start + length] if word >= FIRST_WORD]
        if not described and node in documents:
            texts = examples.texts.take(np.array(documents[node]))
            words, shares = _word_shares(texts, _DOCUMENTS_A_NODE, size)
            # A word's term in the divergence of the node's documents from all documents.
            typicality = shares * np.log(shares / usual[words])
            described = list(words[np.argsort(-typicality, kind="stable")[:_TYPICAL_WORDS]])
        descriptions.append([int(word) for word in described])
    return descriptions


def _word_shares(texts: Texts, most: int, size: int) -> tuple[Indices, NDArray[np.float64]]:
    tokens = texts.take(np.arange(0, len(texts), -(-len(texts) // most))).padded(size)
    words, counts = np.unique(tokens[tokens >= FIRST_WORD], return_counts=True)
    return words.astype(np.int64), counts / max(1, counts.sum())
