"""Times every model at its defaults, on short and on long texts.

    python -m benchmarks.models [DATA] [--only NAME ...] [--share 0.1]

Training and prediction are in documents a second. A network trains for a few seconds after its
first step, from random word vectors, which cost what trained ones do; a linear model is fitted
whole. Prediction starts from the texts as written. The last two columns are the seconds that a new
process takes to import hpo, load the model and label one text.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from time import perf_counter

import numpy as np

import hpo
from benchmarks.setting_up import patents, restart_as_a_worker
from hpo.catalogue import MODELS
from hpo.models.classifier import Classifier
from hpo.models.corpus.store import Corpus
from hpo.models.model import Learner
from hpo.models.pretrained import prepare_pretrained
from hpo.models.starting import new_trainer
from hpo.models.task import Passages
from hpo.spaces.building import fixed_config
from hpo.workers.cache import inputs_folder

CORPORA = ("abstracts", "fulltext")
TRAINING_S, PREDICTING_S = 1.5, 0.3
ONE_ANSWER = "import sys, hpo; hpo.load_model(sys.argv[1], 'cpu').predict([sys.stdin.read()])"


def training_rate(trainer: Learner, documents: int) -> float:
    """A network's first step loads its kernels, and counts only if no other has time."""
    marks = [(perf_counter(), 0.0)]

    def has_had_its_time() -> bool:
        if trainer.epochs_trained > marks[-1][1]:
            marks.append((perf_counter(), trainer.epochs_trained))
        return len(marks) > 1 and marks[-1][0] - marks[min(1, len(marks) - 2)][0] > TRAINING_S

    if trainer.model.has_epochs:
        while trainer.train_epoch(has_had_its_time) is not None:
            pass
    else:
        trainer.train_epoch()
        has_had_its_time()
    (began, before), (ended, after) = marks[min(1, len(marks) - 2)], marks[-1]
    return documents * (1 + trainer.model.pretraining_epochs) * (after - before) / (ended - began)


def predicting_rate(model: Classifier, texts: list[str]) -> float:
    """Of ever more texts, until they take long enough to time."""
    model.predict(texts[:1])
    count = 8
    while (taken := seconds(model.predict, texts[:count])) < PREDICTING_S and count < len(texts):
        count *= 4
    return len(texts[:count]) / taken


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    began = perf_counter()
    work(*arguments, **options)
    return perf_counter() - began


def measure(name: str, corpus: Corpus, share: float, encoder: str) -> tuple[float, float, float]:
    documents = np.random.default_rng(0).permutation(len(corpus))[: round(share * len(corpus))]
    config = fixed_config(MODELS[name].parameters, {})
    pretrained = prepare_pretrained(encoder, inputs_folder()) if name == "bert" else None
    start = {"horizon": 1000, "seed": 0, "pretrained": pretrained}
    trainer = new_trainer(name, config, corpus, documents, **start)
    training = training_rate(trainer, len(documents))
    texts = Passages.of_corpus(corpus, documents).written()
    with tempfile.TemporaryDirectory() as folder:
        Classifier(trainer.model, {"model": name}).save(Path(folder))
        predicting = predicting_rate(hpo.load_model(folder, "cpu"), texts)
        command = [sys.executable, "-c", ONE_ANSWER, folder]
        answering = seconds(subprocess.run, command, input=texts[0], text=True, check=True)
    return training, predicting, answering


def print_table(data: Path, names: list[str], share: float, encoder: str) -> None:
    corpora = [patents(data, name) for name in CORPORA]
    import_module("sklearn.svm")  # or the first linear model would pay for it
    columns = [
        f"{work}: {each}" for work in ("Train", "Predict", "First answer") for each in CORPORA
    ]
    print(f"| Model | {' | '.join(columns)} |\n" + "|---" * 7 + "|")
    for name in names:
        found = (measure(name, corpus, share, encoder) for corpus in corpora)
        training, predicting, answering = zip(*found, strict=True)
        cells = [f"{rate:,.{int(rate < 100)}f}" for rate in (*training, *predicting)]
        cells += [f"{taken:.1f} s" for taken in answering]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--share", type=float, default=1.0, help="of each corpus's documents")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--encoder", default=MODELS["bert"].parameters["pretrained"].default)
    arguments = parser.parse_args()
    restart_as_a_worker(arguments.threads)
    print_table(arguments.data, arguments.only, arguments.share, arguments.encoder)


if __name__ == "__main__":
    main()
