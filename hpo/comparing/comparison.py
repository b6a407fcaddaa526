"""A comparison from start to end: check, train, score, and set the figures side by side."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

from hpo.catalogue import BASELINE
from hpo.comparing.exam import Exam
from hpo.comparing.lineup import Contestant, Saved, Untrained, line_up, with_training
from hpo.comparing.marking import Marked
from hpo.comparing.training import WORKPLACES, Training
from hpo.conductor import Watcher
from hpo.errors import InputError, naming, suggest
from hpo.files import is_taken
from hpo.model_training import WantedModel
from hpo.models.classifier import Classifier
from hpo.models.corpus.held_out import HeldOut
from hpo.models.metrics import HEADLINES
from hpo.models.model_folder import read_description
from hpo.preparing import Data, prepare_data
from hpo.study_file import StudyFile, read_study_file
from hpo.workers.retraining import Draw

FORMAT_VERSION = 1

log = logging.getLogger("hpo")


@dataclass(frozen=True, kw_only=True)
class Request:
    paths: Sequence[Path]  # a study file or a config, then any configs and saved models
    out: Path
    models: Sequence[str] = ()
    vary: Sequence[str] = ()
    seeds: Sequence[int] = ()
    full: bool = False
    minutes: float | None = None
    against: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)


def compare(request: Request, watch: Watcher | None = None) -> dict[str, Any]:
    """The figures, with the best model's row first."""
    if request.paths[0].is_dir():
        raise InputError(
            f"{request.paths[0]} is a folder. Name first a study file or a config, for its [data]."
        )
    study = read_study_file(request.paths[0], request.changes)
    contestants = line_up(study, request.paths, request.models, request.vary)
    _check(request, study, contestants)
    against = _reference(request.against, [each.name for each in contestants])
    data, search = prepare_data(study), study.search
    draw = None if request.full else Draw(search.split, search.subset_fraction, search.seed)
    exam, trained_on = _set_exam(study, data, draw)
    for each in contestants:
        if isinstance(each, Saved):
            scheme = Classifier.load(each.folder, "cpu").scheme
            with naming(each.folder):
                exam.check(scheme)

    training = Training(request.out, draw, request.minutes)
    wanted = {
        each.name: _plan(each, training, request.seeds, study, data)
        for each in contestants
        if isinstance(each, Untrained)
    }
    faults = training.train(list(chain(*wanted.values())), study.workers, watch)
    rows = _rows(contestants, wanted, faults, exam, against)
    metric = search.metric if search.metric in HEADLINES else "accuracy"
    return {
        "format_version": FORMAT_VERSION,
        "scored_on": "test" if request.full else "validation",
        "documents": len(exam.truths),
        "training_documents": trained_on,
        "metric": metric,
        "against": None if "error" in rows[against] else against,
        "minutes": request.minutes,
        "models": sorted(rows.values(), key=lambda row: -row.get(metric, -1)),
    }


def _check(request: Request, study: StudyFile, contestants: Sequence[Contestant]) -> None:
    out = request.out
    if is_taken(out) and not (out / WORKPLACES).is_dir():
        raise InputError(f"{out} holds something other than a comparison. Give --out a new folder.")
    if request.minutes is not None and not 0 < request.minutes < math.inf:
        raise InputError(f"--minutes cannot be {request.minutes:g}. Give a number above 0.")
    if len(set(request.seeds)) < len(request.seeds):
        raise InputError(
            "--seeds repeats a seed, which would count one model twice. List each once."
        )
    if request.full and not study.data.test:
        raise InputError(f"--full scores data.test, and {request.paths[0]} names none. Add it.")
    for each in contestants:
        if isinstance(each, Saved) and not (request.full or study.data.validation):
            raise InputError(
                f"{each.folder} has seen the training data that validation documents are drawn "
                "from. Pass --full to score data.test, set data.validation, or give its config."
            )


def _reference(asked: str | None, names: Sequence[str]) -> str:
    if asked and asked not in names:
        raise InputError(f"--against: no row is called {asked!r}. {suggest(asked, names)}")
    return asked or (BASELINE if BASELINE in names else names[0])


def _set_exam(study: StudyFile, data: Data, draw: Draw | None) -> tuple[Exam, int]:
    """With the number of documents to train on."""
    corpus = data.corpus
    if draw:
        split = draw.of(corpus)
        return Exam.of_corpus(corpus, split.validation), len(split.train)
    test = HeldOut(study.data.source(study.data.test or ()), corpus)
    return Exam.of_files(test), corpus.training_count


def _rows(
    contestants: Sequence[Contestant],
    wanted: Mapping[str, Sequence[WantedModel]],
    faults: Mapping[Path, str],
    exam: Exam,
    against: str,
) -> dict[str, dict[str, Any]]:
    """By name. The models are scored here and one at a time, so that their speeds compare."""
    rows: dict[str, dict[str, Any]] = {}
    marked = {}
    for each in contestants:
        name, is_ours = each.name, isinstance(each, Untrained)
        folders = [each.folder] if isinstance(each, Saved) else [m.folder for m in wanted[name]]
        rows[name] = {"name": name, "folders": list(map(str, folders))}
        if error := next((faults[folder] for folder in folders if folder in faults), None):
            rows[name]["error"] = error
            continue
        log.info(f"Scoring {name}.")
        marked[name] = Marked(exam, list(map(exam.sit_once if is_ours else exam.sit, folders)))
        rows[name] |= _training_facts(folders, is_ours=is_ours)
    for name, marks in marked.items():
        rows[name] |= marks.figures(marked.get(against))
    return rows


def _plan(
    contestant: Untrained, training: Training, seeds: Sequence[int], study: StudyFile, data: Data
) -> list[WantedModel]:
    file = contestant.file
    with naming(contestant.name):
        if file.data != study.data:  # in its label titles
            data = prepare_data(file)
        files = [with_training(file, "--seeds", seed=seed) for seed in seeds] or [file]
        return [training.plan(each, data) for each in files]


def _training_facts(folders: Sequence[Path], *, is_ours: bool) -> dict[str, Any]:
    descriptions = [read_description(folder) for folder in folders]
    first = descriptions[0]
    facts = {"model": first["model"], "config": first.get("config"), "seeds": len(folders)}
    if not is_ours:
        return facts | {"training_seconds": None, "cut_short": False}
    seconds, epochs = (fmean(d["cost"][key] for d in descriptions) for key in ("seconds", "epochs"))
    planned = first["training"]["epochs"]
    return facts | {
        "training_seconds": seconds,
        "epochs": epochs,
        "planned_epochs": planned,
        "cut_short": epochs < planned,
    }
