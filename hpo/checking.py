"""Tests a study's assumption that subsets stand for all the training data."""

import logging
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from hpo.analysis.formatting import format_count
from hpo.analysis.subset_check import SubsetCheck
from hpo.conductor import Watcher
from hpo.errors import InputError
from hpo.models.corpus.splits import draw_split
from hpo.models.corpus.store import Corpus
from hpo.search.agenda import FixedAgenda
from hpo.spaces.stored import plain
from hpo.study import CHECK, Study, load_study
from hpo.study_file import with_changes
from hpo.text_study import Prepared, prepare_file
from hpo.work import Work, carry_out
from hpo.workers.cache import inputs_folder
from hpo.workers.checking import Checking
from hpo.workers.job import FULL_DRAW, Job

_LEADERS = 3
_SPAN = 0.6  # of the ranking: hopeless configs would make any subset look predictive

log = logging.getLogger("hpo")


def check(
    directory: str | PathLike[str],
    configs: int = 8,
    changes: Mapping[str, Any] | None = None,
    *,
    watch: Watcher | None = None,
) -> SubsetCheck:
    """Trains a spread of the study's configs on all the data but a fresh validation set.

    The same call resumes. `changes` may move the data, or replace entries of `[workers]`.
    """
    study = load_study(directory)
    _refuse(study, configs, changes or {})
    trials = _spread(study, configs)
    prepared = _prepare(study, changes or {})
    file, objective = prepared.file, Checking(prepared.objective)
    recipe, identity = objective.study.recipe, plain(objective.study.recipe.identity())
    for name in identity:
        if identity[name] != study.notes["identity"].get(name):
            raise InputError(
                f"{study.folder} cannot be checked, since {name} has changed. Restore the data, "
                "or say where it now lies with --set data.train=PATH."
            )
    corpus = Corpus(inputs_folder() / recipe.corpus)
    split = draw_split(corpus, "holdout", fraction=1, seed=file.search.seed, draw=FULL_DRAW)
    jobs = _jobs(study, trials, recipe.horizon)
    log.info(
        f"Training {format_count(len(trials), 'config')} on {len(split.train):,} documents, for "
        f"{format_count(recipe.horizon, 'epoch')} each."
    )
    work = Work(
        agenda=FixedAgenda(jobs),
        objective=objective,
        identity=identity,
        notes={
            "metric": study.notes["metric"],
            "direction": study.notes["direction"],
            "documents": [len(split.train), len(split.validation)],
        },
        workers=file.workers,
        inputs=recipe.inputs,
        top_budget=recipe.horizon,
        most_workers=len(jobs),
    )
    carry_out(work, study.folder / CHECK, watch)
    found = load_study(directory).check
    assert found is not None
    return found


def _refuse(study: Study, configs: int, changes: Mapping[str, Any]) -> None:
    if configs < 1:
        raise InputError(f"A check cannot have {configs} configs. Ask for at least 1.")
    if "study_file" not in study.notes:
        raise InputError(
            f"{study.folder} did not come from a study file, so hpo has no data to check it on."
        )
    if not study.subset_fraction:
        raise InputError(f"{study.folder} trained on all the data, so there is nothing to check.")
    if study.state == "running":
        raise InputError(f"{study.folder} is still running. Check it once it has ended.")
    for key in changes:
        if not key.startswith(("data.", "workers.")):
            raise InputError(f"A check cannot change {key}. Set only data and workers.")


def _prepare(study: Study, changes: Mapping[str, Any]) -> Prepared:
    """From the study file as it was run, less its test set."""
    stored = deepcopy(study.notes["study_file"])
    del stored["training"]
    stored["data"].pop("test", None)
    return prepare_file(with_changes(stored, changes, place="--set"), study.folder)


def _spread(study: Study, count: int) -> list[int]:
    """The leaders, and then others evenly down the ranking."""
    ranking = [each.trial for each in study.ranking(len(study.jobs))]
    leaders, others = ranking[: min(count, _LEADERS)], ranking[_LEADERS:]
    wanted = min(count - len(leaders), len(others))
    places = np.linspace(0, max(wanted, round(_SPAN * len(others))), wanted + 1)[1:]
    return leaders + [others[round(place) - 1] for place in places]


def _jobs(study: Study, trials: list[int], epochs: int) -> list[Job]:
    """The winner's come first. A trial that was stopped early is finished on its subset too."""
    furthest = {each.job.trial: each.job for each in study.ended if each.job.purpose == "search"}
    jobs = []
    for trial in trials:
        job = replace(furthest[trial], purpose="check", start=0, budget=epochs)
        jobs += [replace(job, draw=FULL_DRAW), *([job] if furthest[trial].budget < epochs else [])]
    return jobs
