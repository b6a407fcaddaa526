"""The configs at which a Kim CNN step is timed, and the steps that compete."""

from functools import partial

import numpy as np
import torch

from hpo.models import devices
from hpo.models.starting import new_trainer
from hpo.spaces.kim_cnn import KIM_CNN
from tests.textbook import TextbookKimCnn

CASES = {
    "WIPO-alpha optimum": {
        "corpus": "fulltext", "batch_size": 128, "dropout": 0.26, "vocabulary_size": 23140,
        "region_size": 6, "region_count": 1, "filters": 2426, "sequence_length": 1431,
    },
    "Pat optimum": {
        "corpus": "fulltext", "batch_size": 64, "dropout": 0.75, "vocabulary_size": 17567,
        "region_size": 4, "region_count": 3, "filters": 2097, "sequence_length": 984,
    },
    "Abstracts": {
        "corpus": "abstracts", "batch_size": 64, "region_size": 4, "region_count": 1,
        "filters": 1024,
    },
}  # fmt: skip


def config_of(case):
    return {name: CASES[case].get(name, each.default) for name, each in KIM_CNN.items()}


def new_step(contender, config, corpus, device="cpu", backend="inductor"):
    """A function that trains on a batch of documents, and the bytes of the weights."""
    documents = np.arange(len(corpus))
    trainer = new_trainer("kim-cnn", config, corpus, documents, horizon=27, seed=0, device=device)
    weight_bytes = sum(weights.nbytes for weights in trainer.network.parameters())
    if contender == "hpo float32":
        devices.has_bfloat16 = lambda _: False
    if contender.startswith("hpo"):
        return trainer.step, weight_bytes
    textbook, words = TextbookKimCnn(trainer.network).to(device), len(trainer.network.task.words)
    adam = torch.optim.Adam(textbook.parameters(), fused=True)
    is_compiled = "compiled" in contender
    forward = torch.compile(textbook, dynamic=False, backend=backend) if is_compiled else textbook
    texts = corpus.texts.cut(config["sequence_length"])
    send = partial(devices.to_device, device=torch.device(device))

    def step(batch):
        tokens = send(texts.take(batch).padded(words))  # to its longest text
        if is_compiled:  # one shape, which it runs fastest
            tokens = torch.nn.functional.pad(tokens, (0, texts.lengths.max() - tokens.shape[1]))
        with torch.autocast(device, torch.bfloat16, enabled="bfloat16" in contender):
            logits = forward(tokens)
        targets = send(corpus.main_labels[batch])
        torch.nn.functional.cross_entropy(logits.float(), targets).backward()
        adam.step()
        adam.zero_grad()

    return step, weight_bytes
