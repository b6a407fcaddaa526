"""Runs the GPU tests and benchmarks, and prints their tables in Markdown.

    python -m benchmarks.gpu [DATA] [--rehearse]

It runs from a checkout, on a stock PyTorch image with pytest: hpo need not be installed. DATA holds
patents/abstracts and patents/fulltext. `--rehearse` needs neither a GPU nor DATA: it walks through
every measurement at a tiny size on synthetic text, and its figures mean nothing.
"""

import argparse
import gc
import math
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import torch

from benchmarks.kim_contenders import CASES, config_of, new_step
from hpo.models import metrics
from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.source import Source
from hpo.models.corpus.splits import draw_split
from hpo.models.corpus.store import Corpus
from hpo.models.corpus.synthetic import write_synthetic_corpus
from hpo.models.ranking import rank_texts
from hpo.models.starting import new_trainer
from hpo.models.task import Passages
from hpo.spaces.kim_cnn import KIM_CNN

CONTENDERS = ("hpo", "hpo triton", "textbook bfloat16", "textbook bfloat16 compiled")
# A step reads the weights, writes their gradients, and in Adam reads four arrays and writes three.
LEAST_PASSES_OVER_WEIGHTS = 9
TINY = {
    "filters": 2,
    "embedding_size": 4,
    "sequence_length": 5,
    "region_size": 1,
    "region_count": 1,
}


@dataclass(frozen=True)
class Bench:
    corpora: dict[str, Corpus]
    device: str
    is_rehearsal: bool

    def count(self, real: int, rehearsed: int = 1) -> int:
        return rehearsed if self.is_rehearsal else real

    def sized(self, config):
        return config | TINY | {"batch_size": 8} if self.is_rehearsal else config

    def now(self) -> float:
        if self.device == "cuda":
            torch.cuda.synchronize()
        return perf_counter()


def use_kernels(contender: str) -> None:
    """Also on a CPU, "hpo" runs what a GPU runs."""
    os.environ["HPO_KERNELS"] = {"hpo triton": "triton", "hpo on the CPU": ""}.get(
        contender, "portable"
    )


def print_table(title: str, header: list[str], rows) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def bytes_a_second(bench: Bench) -> float:
    source = torch.zeros(bench.count(1 << 28, 1 << 20), device=bench.device)
    target = source.clone()
    began = bench.now()
    for _ in range(20):
        target.copy_(source)
    return 20 * 2 * source.nbytes / (bench.now() - began)


def time_step(bench: Bench, case: str, contender: str) -> tuple[float, int, int]:
    """Seconds, the peak of allocated bytes, and the bytes of the weights."""
    use_kernels(contender)
    corpus, config = bench.corpora[CASES[case]["corpus"]], bench.sized(config_of(case))
    backend = "eager" if bench.is_rehearsal else "inductor"
    gc.collect()
    step, weight_bytes = new_step(contender, config, corpus, bench.device, backend)
    draw = partial(np.random.default_rng(0).choice, len(corpus), config["batch_size"], False)
    for _ in range(bench.count(10)):  # which compiles, and lets cuDNN and our kernels choose
        step(draw())
    if bench.device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    batches, began = [draw() for _ in range(bench.count(50))], bench.now()
    for batch in batches:
        step(batch)
    seconds = (bench.now() - began) / len(batches)
    return seconds, torch.cuda.max_memory_allocated(), weight_bytes


def step_rows(bench: Bench):
    bandwidth = bytes_a_second(bench)
    for case in ("WIPO-alpha optimum", "Pat optimum"):
        found = {contender: time_step(bench, case, contender) for contender in CONTENDERS}
        best_s, best_bytes, _ = min(found[each] for each in CONTENDERS if "textbook" in each)
        for contender, (seconds, peak, weight_bytes) in found.items():
            limit_s = LEAST_PASSES_OVER_WEIGHTS * weight_bytes / bandwidth
            yield [
                *(case, contender, f"{1e3 * seconds:.2f} ms", f"{best_s / seconds:.1f}"),
                *(f"{peak / 1e6:,.0f} MB", f"{peak / max(best_bytes, 1):.2f}"),
                f"{seconds / limit_s:.1f}",
            ]


def train(corpus: Corpus, config, kind: str, *, epochs: int, seed: int, device: str) -> float:
    """As a study's job does, it validates after each epoch. Returns the last accuracy."""
    split = draw_split(corpus, kind, fraction=0.2, seed=0)
    texts = Passages.of_corpus(corpus, split.validation)
    truths = [corpus.labels_of(document) for document in split.validation]
    trainer = new_trainer(
        "kim-cnn", config, corpus, split.train, horizon=epochs, seed=seed, device=device
    )
    for _ in range(epochs):
        if not math.isfinite(trainer.train_epoch()):
            return math.nan
        with trainer.model.lowered_precision():
            guesses = rank_texts(trainer.model, texts, 1)[0]
    return metrics.score("accuracy", guesses, truths, corpus.scheme)


def accuracy_rows(bench: Bench):
    config, epochs = bench.sized(config_of("Abstracts")), bench.count(6)
    for contender in ("hpo on the CPU", "hpo", "hpo triton"):
        use_kernels(contender)
        device = "cpu" if "CPU" in contender else bench.device
        run = partial(train, bench.corpora["abstracts"], config, "holdout", device=device)
        scores = [run(epochs=epochs, seed=seed) for seed in range(bench.count(3, 2))]
        yield [contender, f"{fmean(scores):.1%}", f"{100 * stdev(scores):.1f} points"]


def space_sample(count: int):
    """The largest config of the paper's space, and random ones."""
    ranges = {name: each.search for name, each in KIM_CNN.items() if each.search}
    defaults, rng = {name: each.default for name, each in KIM_CNN.items()}, np.random.default_rng(0)
    yield defaults | {name: each.high for name, each in ranges.items()}
    for _ in range(count - 1):
        config = dict(defaults)
        for name, each in ranges.items():
            ends = np.log([each.low, each.high]) if each.log else (each.low, each.high)
            value = math.exp(rng.uniform(*ends)) if each.log else rng.uniform(*ends)
            config[name] = round(value) if isinstance(defaults[name], int) else value
        yield config


def run_trial(bench: Bench, config) -> str | None:
    """Why it failed, if it did."""
    corpus, epochs = bench.corpora["fulltext"], bench.count(3)
    try:
        score = train(corpus, config, "subsets", epochs=epochs, seed=0, device=bench.device)
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    finally:
        gc.collect()
        torch.cuda.empty_cache()
    return None if math.isfinite(score) else "diverged"


def warm_up(bench: Bench, threads: int, everyone) -> None:
    torch.set_num_threads(threads)
    run_trial(bench, bench.sized(config_of("Abstracts")))
    everyone.wait()


def sharing_rows(bench: Bench):
    configs = [bench.sized(config) for config in space_sample(bench.count(18, 2))]
    context = get_context("spawn")
    for contender, workers in [("hpo", 1), ("hpo", 3), ("hpo triton", 1), ("hpo triton", 3)]:
        use_kernels(contender)
        workers = min(workers, bench.count(3, 2))
        threads = max(1, torch.get_num_threads() // workers)
        starting = (bench, threads, context.Barrier(workers))
        with ProcessPoolExecutor(workers, context, warm_up, starting) as pool:
            list(pool.map(abs, range(workers)))  # which starts them all
            began = perf_counter()
            faults = [fault for fault in pool.map(partial(run_trial, bench), configs) if fault]
            hours = (perf_counter() - began) / 3600
        epochs = bench.count(3) * (len(configs) - len(faults))
        failed = "; ".join([f"{len(faults)} of {len(configs)}", *set(faults)])
        yield [contender, str(workers), f"{epochs / hours:,.0f}", failed]


def measure(bench: Bench) -> None:
    torch.backends.cudnn.benchmark = True  # for the textbook, whose batches keep their shape
    print_table(
        "A whole training step, beside the faster textbook setting.",
        ["Case", "Contender", "Step", "Speed-up", "Memory", "Share", "Times the bandwidth limit"],
        step_rows(bench),
    )
    print_table(
        "Validation accuracy on the abstracts, over seeds.",
        ["Contender", "Mean", "Standard deviation"],
        accuracy_rows(bench),
    )
    gc.collect()
    torch.cuda.empty_cache()
    print_table(
        "Configs from the paper's whole space, on 20% subsets of the full texts.",
        ["Contender", "Workers on the GPU", "Epochs an hour", "Failed"],
        sharing_rows(bench),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu":
        if not arguments.rehearse:
            parser.error("PyTorch sees no GPU. Pass --rehearse to try the command without one.")
        os.environ["TRITON_INTERPRET"] = "1"
    with TemporaryDirectory() as scratch:
        names = ("abstracts", "fulltext")
        files = {name: arguments.data / "patents" / name / "train.jsonl.gz" for name in names}
        if arguments.rehearse:
            write_synthetic_corpus(scratch, train=40, test=0)
            files = dict.fromkeys(names, Path(scratch, "train.jsonl"))
        corpora = {
            name: build_corpus(Source((str(file),), "subclass"), None, Path(scratch))
            for name, file in files.items()
        }
        tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/gpu"])
        name = torch.cuda.get_device_name() if device == "cuda" else "No GPU"
        print(f"\n{name}, PyTorch {torch.__version__}" + ", a rehearsal" * arguments.rehearse)
        measure(Bench(corpora, device, arguments.rehearse))
    sys.exit(tests.returncode)


if __name__ == "__main__":
    main()
