"""`hpo.run`: a study of a text model, as a study file describes it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hpo.catalogue import BASELINE
from hpo.conductor import Watcher
from hpo.errors import InputError, naming
from hpo.models.corpus.splits import draw_split
from hpo.models.metrics import check_metric, score
from hpo.parameter_facts import parameter_facts
from hpo.preparing import baseline_recipe, model_entry, prepare_data, prepare_recipe
from hpo.search.agenda import Reference
from hpo.searching import Search, default_reference, run_search
from hpo.spaces.building import ModelSpace, build_space, read_space
from hpo.spaces.parameters import Entry, in_effect
from hpo.spaces.stored import plain
from hpo.store import check_folder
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
    parameter_facts: dict[str, Any]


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
        warm_start=[Path(each) for each in file.search.warm_start or ()],
        identity=recipe.identity()
        | {f"search.{name}": getattr(file.search, name) for name in settings}
        | {"search.metric": objective.metric},
        notes={
            "metric": objective.metric,
            "budget_unit": "epochs",
            "study_file": file.model_dump(exclude_none=True),
            "fixed": in_effect(prepared.space.fixed),
            "facts": prepared.facts,
            "parameters": prepared.parameter_facts,
        },
        watch=watch,
    )


def prepare(path: Path, changes: Mapping[str, Any] | None = None) -> Prepared:
    return prepare_file(read_study_file(path, changes), path)


def prepare_file(file: StudyFile, place: Path) -> Prepared:
    """`place` is what a complaint names."""
    with naming(place):
        entry = model_entry(file)
        if entry.epochs is None:  # one fit counts as one epoch
            one_rung = file.search.model_copy(update={"min_epochs": 1, "max_epochs": 1})
            file = file.model_copy(update={"search": one_rung})
        space, search = _read_search(file, entry)
    data = prepare_data(file)
    settings, metric = file.search, file.search.metric or entry.metric
    with naming(place):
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
        baseline=baseline_recipe(data),
        metric=metric,
        split=settings.split,
        fraction=settings.subset_fraction,
        seed=settings.seed,
    )
    parameters = {**entry.parameters, **(entry.extended or {})}
    return Prepared(file, space, search, objective, facts, parameter_facts(parameters, data.corpus))


def _default_config(space: ModelSpace) -> dict[str, Any]:
    """The model's own value for each searched parameter, in its range or not."""
    config = {name: space.defaults[name] for name in space.searched}
    # Vectors are prepared for the space alone.
    if "embeddings" in space.defaults and space.extremes("embeddings") != ["random"]:
        for name in config.keys() & {"embeddings", "embedding_size", "vocabulary_size"}:
            config[name] = plain(space.searched[name].default_value)
    return config


def _read_space(file: StudyFile, entry: Entry) -> ModelSpace:
    if file.search.space == "paper":
        return build_space(entry.parameters, file.overrides)
    if file.search.space != "extended":
        return build_space(entry.parameters, file.overrides, read_space(Path(file.search.space)))
    if entry.extended is None:
        raise InputError(
            f"{file.model.name} has no extended space. Remove search.space, and widen what you "
            "like under [parameters]."
        )
    return build_space({**entry.parameters, **entry.extended}, file.overrides)


def _read_search(file: StudyFile, entry: Entry) -> tuple[ModelSpace, Search]:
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
    space, cost = _read_space(file, entry), entry.cost
    references = [default_reference(_default_config(space), settings.max_epochs)]
    if file.model.name != BASELINE:
        references.append(Reference("baseline", "the linear SVM", {}, 1))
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
        references=tuple(references),
        cost=(lambda config: cost(space.fixed | config)) if cost else None,
    )
    search.agenda()  # its faults should not wait for the corpus
    return space, search
