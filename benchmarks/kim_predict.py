"""Times Kim CNN's prediction from word ids, beside textbook PyTorch with the same weights.

    python -m benchmarks.kim_predict [DATA] [--batches N]

The texts are sorted by length, which spares the textbook nearly all of its padding. Ours takes the
same batches, and then all the texts at once, as `hpo predict` gives them.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

from benchmarks.kim_contenders import CASES, config_of
from benchmarks.setting_up import patents, restart_as_a_worker
from hpo.models.starting import new_trainer
from hpo.models.task import Passages
from tests.textbook import TextbookKimCnn

BATCHES = {"fulltext": 2, "abstracts": 32}
TOP = 3


def rate(rank: Callable[[Passages], np.ndarray], batches: list[Passages], lowered: bool):
    """Documents a second, and their best probabilities."""
    with torch.autocast("cpu", torch.bfloat16, enabled=lowered), torch.no_grad():
        rank(batches[0].take(np.arange(2)))  # which loads the kernels
        began = perf_counter()
        found = np.concatenate([rank(batch) for batch in batches])
    return len(found) / (perf_counter() - began), found


def print_rows(data: Path, case: str, count: int | None) -> None:
    corpus, config = patents(data, CASES[case]["corpus"]), config_of(case)
    documents = np.random.default_rng(0).permutation(len(corpus))
    network = new_trainer("kim-cnn", config, corpus, documents, horizon=1, seed=0).model
    textbook, count = TextbookKimCnn(network).eval(), count or BATCHES[CASES[case]["corpus"]]
    texts = Passages.of_corpus(corpus, documents[: count * config["batch_size"]])
    texts = texts.take(texts.lengths.argsort())
    batches = [texts.take(some) for some in np.array_split(np.arange(len(texts)), count)]

    def ours(some: Passages) -> np.ndarray:
        return network.rank_texts(some, TOP)[1]

    def theirs(some: Passages) -> np.ndarray:
        logits = textbook(network.batch(some, np.arange(len(some))).tokens)
        return logits.float().softmax(dim=1).topk(TOP).values.numpy()

    for precision in ("float32", "bfloat16"):
        timed = partial(rate, lowered=precision == "bfloat16")
        (slow, expected), *found = (
            timed(theirs, batches),
            timed(ours, batches),
            timed(ours, [texts]),
        )
        cells = [f"{fast:,.0f} ({fast / slow:.0f}×)" for fast, _ in found]
        error = max(np.abs(chances - expected).max() for _, chances in found)
        print(f"| {case} | {precision} | {slow:,.1f} | {' | '.join(cells)} | {error:.0e} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--batches", type=int, help="by default, 2 of full texts and 32 of abstracts"
    )
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    restart_as_a_worker(arguments.threads)
    print("| Case | Precision | Textbook | hpo, same batches | hpo, all at once | Difference |")
    print("|---" * 6 + "|")
    for case in CASES:
        print_rows(arguments.data, case, arguments.batches)


if __name__ == "__main__":
    main()
