"""A small config of every model, and a task that each can learn in a second or two."""

import json
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[1] / "examples"
OWN = "own_model:DeepAveraging"

CUES = {"A01B": "plough", "A01C": "seed", "A61K": "drug", "G06F": "kernel", "H04L": "router"}
FILLERS = ["the", "a", "with", "for", "of", "means", "device", "método"]

_WORDS = {"embeddings": "random", "embedding_size": 16, "batch_size": 16, "learning_rate": 0.02}
_CNN = _WORDS | {"region_size": 1, "region_count": 2, "filters": 16, "dropout": 0.1}
_TRICKS = {"word_dropout": 0.1, "averaging": 0.3, "other_labels": 0.1}
SMALL = {
    "kim-cnn": _CNN | _TRICKS | {"label_smoothing": 0.1, "vector_spread": 0.3},
    "ral": _WORDS | _TRICKS | {"cell_size": 16, "attention_size": 16, "encoder_depth": 0},
    "ral-transformer": _WORDS
    | {"encoder_layers": 0, "decoder_layers": 1, "heads": 2, "head_size": 8},
    "naive-bayes": {},
    "linear-svm": {},
    "hierarchical-svm": {},
    "fasttext": _WORDS | {"bigram_buckets": 200, "learning_rate": 0.05},
    "gru": _WORDS | {"units": 8},
    "han": _WORDS | {"units": 8, "sentence_length": 4},
    "vdcnn": {"channels": 16, "hidden_size": 32, "sequence_length": 64, "shortcuts": True}
    | {"batch_size": 16, "learning_rate": 0.004, "learning_rate_decay": 0.9},
    "leam": _WORDS | {"hidden_size": 16, "window_radius": 1, "dropout": 0.1},
    "tree-cnn": _CNN,
    "deeppatent": _CNN,
    "ulmfit": {"embedding_size": 16, "units": 16, "layers": 2, "hidden_size": 16}
    | {"batch_size": 8, "learning_rate": 0.08, "language_epochs": 1, "dropout_scale": 0.1},
    "bert": {"batch_size": 16, "learning_rate": 0.005, "head_learning_rate": 0.02}
    | {"mean_pooling": True, "sequence_length": 16},
    OWN: _WORDS | {"hidden_size": 16},
}


def rows(count, seed):
    """One word of each text tells its label. Every fourth has a second label."""
    rng, labels = np.random.default_rng(seed), list(CUES)
    for number in range(count):
        label = labels[number % len(labels)]
        words = rng.permutation([CUES[label], *rng.choice(FILLERS, rng.integers(2, 6))])
        text = f"{' '.join(words[:2])}. {' '.join(words[2:])}"
        yield {"text": text, "labels": [label, "G06F"] if number % 4 == 0 else [label]}


def write_task(folder):
    for name, count, seed in [("train", 200, 0), ("test", 50, 1)]:
        lines = (json.dumps(row) + "\n" for row in rows(count, seed))
        (folder / f"{name}.jsonl").write_text("".join(lines))


def write_encoder(folder):
    """A BERT of one layer, with random weights."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *CUES.values(), *FILLERS]
    BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "max_position_embeddings": 24}
    torch.manual_seed(0)
    settings = BertConfig(
        vocab_size=len(words), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    BertModel(settings).save_pretrained(folder)
