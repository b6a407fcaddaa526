"""Times a whole Kim CNN training step, Adam included, beside textbook PyTorch.

    python -m benchmarks.kim_step [DATA] [--threads N] [--only NAME ...]

Each contender runs in a process of its own, on the same batches and first weights. Memory is how
far that process's peak lies above what it held before the network was built.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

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
CONTENDERS = (
    "hpo",
    "hpo float32",
    "textbook float32",
    "textbook bfloat16",
    "textbook bfloat16 compiled",
)
LEAST_STEPS, MOST_STEPS, SECONDS_EACH = 2, 40, 6


def measure(data: Path, case: str, contender: str) -> dict[str, float]:
    import numpy as np
    import psutil
    import torch

    from hpo.models import devices
    from hpo.models.corpus.building import build_corpus
    from hpo.models.corpus.source import Source
    from hpo.models.starting import new_trainer
    from hpo.spaces.building import fixed_config
    from hpo.spaces.kim_cnn import KIM_CNN
    from hpo.workers.cache import inputs_folder
    from tests.textbook import TextbookKimCnn

    parameters = dict(CASES[case])
    path = data / "patents" / parameters.pop("corpus") / "train.jsonl.gz"
    corpus = build_corpus(Source((str(path),), "subclass"), None, inputs_folder())
    config, documents = fixed_config(KIM_CNN, parameters), np.arange(len(corpus))
    before = psutil.Process().memory_info().rss
    trainer = new_trainer("kim-cnn", config, corpus, documents, horizon=27, seed=0)
    step = trainer.step
    if contender == "hpo float32":
        devices.has_bfloat16 = lambda _: False
    elif contender != "hpo":
        textbook = TextbookKimCnn(trainer.network)
        words = len(trainer.network.task.words)
        del trainer, step
        adam = torch.optim.Adam(textbook.parameters(), fused=True)
        forward = torch.compile(textbook) if "compiled" in contender else textbook
        texts = corpus.texts.cut(config["sequence_length"])

        def step(batch):
            tokens = torch.from_numpy(texts.take(batch).padded(words))  # to its longest text
            with torch.autocast("cpu", torch.bfloat16, enabled="bfloat16" in contender):
                logits = forward(tokens)
            targets = torch.from_numpy(corpus.main_labels[batch])
            torch.nn.functional.cross_entropy(logits.float(), targets).backward()
            adam.step()
            adam.zero_grad()

    rng, seconds = np.random.default_rng(0), []
    # Texts of changing length make the compiler run a second time.
    warm_up = 1 if "fulltext" in str(path) else 3
    while len(seconds) < warm_up + LEAST_STEPS or (
        len(seconds) < MOST_STEPS and sum(seconds[warm_up:]) < SECONDS_EACH
    ):
        batch = rng.choice(documents, config["batch_size"], replace=False)
        began = time.perf_counter()
        step(batch)
        seconds.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"seconds": statistics.median(seconds[warm_up:]), "bytes": peak - before}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.data, *arguments.measure)))
        return
    from hpo.workers.devices import Device

    print("| Case | Contender | Step | Times ours | Memory |\n|---|---|---|---|---|")
    for case in CASES:
        ours = None
        for contender in arguments.only:
            command = ["-m", "benchmarks.kim_step", arguments.data, "--measure", case, contender]
            environment = Device(arguments.threads).environment()  # the same for everyone
            found = json.loads(subprocess.check_output([sys.executable, *command], env=environment))
            ours = ours or found["seconds"]
            print(
                f"| {case} | {contender} | {found['seconds'] * 1e3:,.0f} ms "
                f"| {found['seconds'] / ours:.1f} | {found['bytes'] / 1e6:,.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
