"""`hpo demo`: every step of the job, on a synthetic corpus."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from hpo import text_study
from hpo.cli.progress import showing_progress
from hpo.cli.summaries import describe_best, describe_importance
from hpo.errors import InputError
from hpo.exporting import export_configs
from hpo.files import is_taken
from hpo.loading import load_model
from hpo.models.corpus.documents import Documents
from hpo.models.corpus.source import Source
from hpo.models.corpus.synthetic import write_synthetic_corpus
from hpo.retraining import retrain_all

_STUDY = """\
# The study of `hpo demo`. Its patents are synthetic: point [data] at your own.

[data]
train = "synthetic/train.jsonl"
test = "synthetic/test.jsonl"
level = "subclass"

[model]
name = "kim-cnn"
embedding_size = 64

[parameters]  # the paper's space, scaled down to these short texts
learning_rate = { low = 2e-4, high = 3e-2 }
batch_size = { low = 16, high = 128 }
dropout = { low = 0.1, high = 0.6 }
vocabulary_size = { low = 500, high = 8000, log = true }
region_size = { low = 1, high = 5 }
region_count = 1
filters = { low = 32, high = 512, log = true }
sequence_length = { low = 15, high = 80 }

[search]
min_epochs = 2
max_epochs = 18
total_epochs = 720
"""


def run_demo(folder: Path, say: Callable[[str], None]) -> dict[str, Any]:
    study_file, config, model = folder / "study.toml", folder / "best.toml", folder / "model"
    if not (study_file.is_file() and study_file.read_bytes() == _STUDY.encode()):
        if is_taken(folder):
            raise InputError(f"{folder} holds something other than the demo. Give a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        study_file.write_bytes(_STUDY.encode())
    say(f"Writing synthetic patents to {folder / 'synthetic'}.")
    write_synthetic_corpus(folder / "synthetic")

    say(f"\n$ hpo run {study_file} --out {folder / 'study'}")
    with showing_progress() as watch:
        study = text_study.run(study_file, folder / "study", watch=watch)
    say(describe_best(study))

    say(f"\n$ hpo report {study.folder}")
    report = study.report()
    say(describe_importance(study.importance()))

    say(f"\n$ hpo export {study.folder} --out {config}\n$ hpo retrain {config} --out {model}")
    export_configs(study, config)
    with showing_progress() as watch:
        scores = retrain_all([config], model, watch=watch)[model]

    test = folder / "synthetic" / "test.jsonl"
    say(f"\n$ hpo predict {model} {test}")
    _show_predictions(model, test, say)
    say(f"\nOpen {report} to read the report.")
    return {
        "report": str(report),
        "model": str(model),
        "best": study.status()["best"],
        "test": scores,
    }


def _show_predictions(model: Path, test: Path, say: Callable[[str], None]) -> None:
    documents = list(islice(Documents(Source((str(test),), level="subclass")), 3))
    predictions = load_model(model).predict(document.text for document in documents)
    for document, prediction in zip(documents, predictions, strict=True):
        guesses = zip(prediction.labels, prediction.probabilities, strict=True)
        listed = ", ".join(f"{label} {chance:.0%}" for label, chance in guesses)
        say(f"  {document.id}: {listed} (it is {document.labels[0]})")
