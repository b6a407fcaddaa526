"""Prints RAL's speed beside a plain version of its paper's equations."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from hpo.models import training
from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.source import Source
from hpo.models.corpus.store import Corpus
from hpo.models.corpus.texts import Texts
from hpo.models.corpus.titles import read_titles
from hpo.models.devices import has_bfloat16
from hpo.models.networks.base import Network, Progress
from hpo.models.ranking import rank_texts
from hpo.models.starting import new_trainer
from hpo.spaces.building import fixed_config
from hpo.spaces.ral import RAL
from tests.plain_ral import PlainRal

TOP = 3
REPEATS = 3


def read_abstracts(data: Path, cache: Path) -> tuple[Corpus, dict[str, str]]:
    """The training patents by subclass, and the titles of the labels."""
    source = Source((str(data / "patents/abstracts/train.jsonl.gz"),), "subclass")
    corpus = build_corpus(source, None, cache)
    return corpus, read_titles(data / "ipc/titles.tsv", corpus.scheme)


def seconds(work: Callable[[], object]) -> float:
    """The median of a few runs, after one that compiles the kernels."""
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def plain_training(ours: Network, texts: Texts, targets: torch.Tensor, lowered: bool) -> float:
    plain, size = PlainRal(ours), ours.config["batch_size"]
    adam = torch.optim.Adam(plain.parameters(), ours.config["learning_rate"], fused=True)
    rng, share = np.random.default_rng(0), ours.teacher_share(Progress(1, 100))

    def epoch() -> None:
        for documents in np.split(rng.permutation(len(texts)), range(size, len(texts), size)):
            tokens = ours.batch(texts, documents).tokens
            with torch.autocast("cpu", torch.bfloat16, enabled=lowered):
                loss = -plain.follow(tokens, targets[documents], share)[0].mean()
            adam.zero_grad()
            loss.backward()
            adam.step()

    return seconds(epoch)


@torch.no_grad()
def plain_ranking(plain: PlainRal, ours: Network, texts: Texts) -> tuple[np.ndarray, np.ndarray]:
    size = ours.config["batch_size"]
    batches = np.split(np.arange(len(texts)), range(size, len(texts), size))
    found = [plain.rank(ours.batch(texts, documents).tokens, TOP) for documents in batches]
    labels, probabilities = (torch.cat(parts).numpy() for parts in zip(*found, strict=True))
    return np.array(ours.labels)[labels], probabilities


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--documents", type=int, default=512)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        compare(*read_abstracts(arguments.data, Path(cache)), arguments.documents)


def compare(corpus: Corpus, titles: dict[str, str], count: int) -> None:
    documents = np.random.default_rng(0).permutation(len(corpus))[:count]
    texts = corpus.texts.take(documents)
    targets = torch.from_numpy(np.unique(corpus.main_labels[documents], return_inverse=True)[1])
    print(f"{len(texts)} abstracts, {torch.get_num_threads()} thread(s), documents a second\n")
    print("| Work | Plain | Ours | Plain's rate | Our rate | Ratio |\n|---|---|---|---|---|---|")

    def row(work: str, precisions: str, plain_s: float, ours_s: float) -> None:
        rates = f"{len(texts) / plain_s:.0f} | {len(texts) / ours_s:.0f}"
        print(f"| {work} | {precisions} | {rates} | {plain_s / ours_s:.1f} |", flush=True)

    config, plain_s = fixed_config(RAL, {}), {}
    for lowered in (False, True) if has_bfloat16(torch.device("cpu")) else (False,):
        name = "bfloat16" if lowered else "float32"
        trainer = new_trainer(
            "ral", config, corpus, documents, horizon=1 + REPEATS, seed=0, titles=titles
        )
        plain_s[name] = plain_training(trainer.network, texts, targets, lowered)
        with mock.patch.object(training, "fast_precision", partial(_precision, lowered)):
            ours_s = seconds(trainer.train_epoch)
        for baseline, baseline_s in plain_s.items():
            row("train", f"{baseline} | {name}", baseline_s, ours_s)

    ours = trainer.network
    theirs = partial(plain_ranking, PlainRal(ours).eval(), ours, texts)
    mine = partial(rank_texts, ours, texts, TOP)
    row("predict", "float32 | float32", seconds(theirs), seconds(mine))
    (labels, probabilities), (our_labels, our_probabilities) = theirs(), mine()
    print(
        f"\nEqual labels: {np.mean(labels == our_labels):.2%}. Largest difference between "
        f"probabilities: {np.abs(probabilities - our_probabilities).max():.1e}."
    )


def _precision(lowered: bool, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=lowered)


if __name__ == "__main__":
    main()
