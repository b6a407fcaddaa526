"""The study that a study file describes."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hpo.conducting import Watcher
from hpo.errors import InputError, naming
from hpo.models.corpus.splits import draw_split
from hpo.models.metrics import check_metric, score
from hpo.preparing import model_entry, prepare_data, prepare_recipe
from hpo.spaces.building import ModelSpace, build_space, read_space
from hpo.spaces.parameters import in_effect
from hpo.spaces.stored import plain
from hpo.store import check_folder
from hpo.studies import Search, default_reference, run_search
from hpo.study import Study
from hpo.study_file import StudyFile, read_study_file
from hpo.workers.text import Scoring

log = logging.getLogger("hpo")


@dataclass(frozen=True)
class Prepared:
    file: StudyFile
    space: ModelSpace
    search: Search
    objective: Scoring
    facts: dict[str, str]


def run(
    study_file: str | PathLike[str],
    directory: str | PathLike[str],
    changes: Mapping[str, Any] | None = None,
    *,
    watch: Watcher | None = None,
) -> Study:
    """Runs the study, or resumes or extends the one in `directory`.

    `changes` replace entries of the file, as in `{"search.hours": 2}`.
    """
    folder = Path(directory)
    check_folder(folder)
    prepared = prepare(Path(study_file), changes)
    file, objective = prepared.file, prepared.objective
    recipe = objective.recipe
    settings = ("split", "subset_fraction", "min_epochs", "max_epochs")
    return run_search(
        prepared.search,
        objective,
        folder,
        workers=file.workers,
        inputs=recipe.inputs,
        identity=recipe.identity()
        | {f"search.{name}": getattr(file.search, name) for name in settings}
        | {"search.metric": objective.metric},
        notes={
            "metric": objective.metric,
            "budget_unit": "epochs",
            "study_file": file.model_dump(exclude_none=True),
            "fixed": in_effect(prepared.space.fixed),
            "facts": prepared.facts,
        },
        watch=watch,
    )


def prepare(path: Path, changes: Mapping[str, Any] | None = None) -> Prepared:
    file = read_study_file(path, changes)
    with naming(path):
        entry = model_entry(file)
        space, search = _read_search(file)
    data = prepare_data(file)
    settings, metric = file.search, file.search.metric or entry.metric
    with naming(path):
        check_metric(metric, data.corpus.scheme)
        split = draw_split(
            data.corpus, settings.split, fraction=settings.subset_fraction, seed=settings.seed
        )
        # A perfect answer has no score at a level that is deeper than every label.
        classes = np.unique(data.corpus.main_labels[split.validation])
        truths = [[data.corpus.label_names[each]] for each in classes]
        score(metric, truths, truths, data.corpus.scheme)
    kind = "data.validation" if file.data.validation else settings.split
    drawn = f"{kind}: {len(split.train):,} to train and {len(split.validation):,} to validate"
    if lacking := split.missing_labels:
        some = ", ".join(lacking[:3]) + (", ..." if len(lacking) > 3 else "")
        drawn += f"; training lacks {len(lacking):,} rare classes ({some})"
    facts = {"Model": file.model.name, "Data": str(data), "Split": drawn}
    log.info(f"{data}. Split by {drawn}.")
    objective = Scoring(
        recipe=prepare_recipe(file, data, space, horizon=settings.max_epochs),
        metric=metric,
        split=settings.split,
        fraction=settings.subset_fraction,
        seed=settings.seed,
    )
    return Prepared(file, space, search, objective, facts)


def _default_config(space: ModelSpace) -> dict[str, Any]:
    """The model's own value for each searched parameter, in its range or not."""
    config = {name: space.defaults[name] for name in space.searched}
    if space.extremes("embeddings") != ["random"]:  # vectors are prepared for the space alone
        for name in config.keys() & {"embeddings", "embedding_size", "vocabulary_size"}:
            config[name] = plain(space.searched[name].default_value)
    return config


def _read_search(file: StudyFile) -> tuple[ModelSpace, Search]:
    if "training" in file.model_fields_set:
        raise InputError(
            "[training] belongs to a config for `hpo retrain`. In a study, remove it and set "
            "search.max_epochs and search.seed."
        )
    settings = file.search
    if settings.split == "time" and file.data.validation:
        raise InputError(
            'search.split = "time" and data.validation each say what to validate on. Keep one.'
        )
    base = None if settings.space == "paper" else read_space(Path(settings.space))
    space = build_space(model_entry(file).parameters, file.overrides, base)
    search = Search(
        space=space.searched,
        optimizer=settings.optimizer,
        min_budget=settings.min_epochs,
        max_budget=settings.max_epochs,
        eta=settings.eta,
        total_budget=settings.total_epochs,
        hours=settings.hours,
        direction="maximize",
        iterations=settings.iterations,
        resampled=settings.split == "resampled",
        finalists=settings.finalists,
        seed=settings.seed,
        references=(default_reference(_default_config(space), settings.max_epochs),),
    )
    search.agenda()  # its faults should not wait for the corpus
    return space, search
