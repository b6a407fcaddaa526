"""Training configs on all the training data, on the same kinds of workers as a study."""

import json
import logging
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ConfigSpace import ConfigurationSpace

from hpo.analysis.formatting import format_count
from hpo.conductor import Watcher
from hpo.errors import HpoError, InputError, naming
from hpo.models.corpus.held_out import HeldOut
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import Source
from hpo.models.model_folder import DESCRIPTION, ENSEMBLE, read_description
from hpo.preparing import Data, model_entry, prepare_data, prepare_recipe
from hpo.search.agenda import FixedAgenda
from hpo.spaces.building import ModelSpace, fixed_config
from hpo.spaces.stored import plain
from hpo.store import LOGS, read_store
from hpo.study_file import StudyFile, read_study_file
from hpo.work import CHECKPOINTS, Work, carry_out, versions
from hpo.workers.checkpoints import FILES
from hpo.workers.job import Job
from hpo.workers.text import MODEL_FOLDER, Recipe, Retraining

if TYPE_CHECKING:
    from hpo.models.classifier import Classifier

TEST_SCORES = "test.json"
_DETAILS = ("errors", "confused_pairs", "confusion")

log = logging.getLogger("hpo")


@dataclass(frozen=True)
class _Order:
    file: StudyFile
    recipe: Recipe
    job: Job
    description: dict[str, Any]
    folder: Path
    test: HeldOut | None
    scheme: LabelScheme


def retrain(
    config: str | PathLike[str] | Sequence[str | PathLike[str]],
    directory: str | PathLike[str],
    changes: Mapping[str, Any] | None = None,
) -> "Classifier":
    """Trains one config on all its training data, and saves the model in `directory`.

    A list of configs gives one ensemble.
    """
    from hpo.loading import load_model

    configs = [config] if isinstance(config, str | PathLike) else config
    paths = [Path(each) for each in configs]
    retrain_all(paths, Path(directory), changes=changes, ensemble=len(paths) != 1)
    return load_model(directory)


def retrain_all(
    configs: Sequence[Path],
    out: Path,
    *,
    seeds: Sequence[int] = (),
    changes: Mapping[str, Any] | None = None,
    watch: Watcher | None = None,
    ensemble: bool = False,
) -> dict[Path, dict[str, Any] | None]:
    """One model is saved as `out`, and several in folders under it. Returns their test scores.

    With `ensemble`, `out` is also a model, made of those, and is the only one that is scored.
    """
    each_seed: Sequence[int | None] = seeds if seeds else (None,)
    wanted = [(path, seed) for path in configs for seed in each_seed]
    names = [path.stem + (f"-seed-{seed}" if len(seeds) > 1 else "") for path, seed in wanted]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"Two models would be called {name}. "
                "Give each config and seed once, under its own name."
            )
    folders = [out / name for name in names] if len(names) > 1 else [out]
    if ensemble:
        _check_ensemble_folder(out, names)
    for folder in folders:
        _refuse_other_files(folder)
    tests: dict[tuple[Source, str], HeldOut] = {}  # each is read once, for all its models
    orders = [
        _read_order(
            path,
            {**(changes or {}), **({} if seed is None else {"training.seed": seed})},
            trial,
            folder,
            tests,
        )
        for trial, ((path, seed), folder) in enumerate(zip(wanted, folders, strict=True))
    ]
    if ensemble:
        _check_members(orders, [path for path, _ in wanted])
    due = [order for order in orders if not _is_finished(order)]
    workplace = out.resolve().with_name(f"{out.resolve().name}.training")
    if due:
        _train(orders, due, workplace, watch)
    if ensemble:
        _join(orders, out)
        return {out: _score_test(replace(orders[0], folder=out))}
    return {order.folder: _score_test(order) for order in orders}


def _read_order(
    path: Path,
    changes: Mapping[str, Any],
    trial: int,
    folder: Path,
    tests: dict[tuple[Source, str], HeldOut],
) -> _Order:
    file = read_study_file(path, changes)
    with naming(path):
        if "search" in file.model_fields_set:
            raise InputError(
                "it has [search], so it is a study. Retrain what `hpo export` writes, or remove "
                "[search] and fix the parameters."
            )
        fixed_config(model_entry(file).parameters, file.overrides)  # before the data is read
    data = prepare_data(file)
    test = None
    if file.data.test:  # read now: a broken test file should not wait for the training
        key = file.data.source(file.data.test), data.corpus.fingerprint
        test = tests[key] = tests.get(key) or HeldOut(key[0], data.corpus)
    recipe, description = plan_training(file, data)
    epochs, seed = description["training"]["epochs"], file.training.seed
    job = Job(trial=trial, config={}, start=0, budget=epochs, seed=seed, purpose="retrain")
    return _Order(file, recipe, job, description, folder, test, data.corpus.scheme)


def plan_training(file: StudyFile, data: Data) -> tuple[Recipe, dict[str, Any]]:
    """How to train a config, and what its model will say of itself."""
    entry = model_entry(file)
    config = fixed_config(entry.parameters, file.overrides)
    epochs = horizon = 1
    if entry.epochs:
        epochs = file.training.epochs or entry.epochs
        horizon = max(epochs, file.training.horizon or 0)
    seed = file.training.seed
    recipe = prepare_recipe(file, data, ModelSpace(ConfigurationSpace(), config, {}), horizon)
    description = {
        "model": recipe.model,
        "columns": file.data.model_dump(include={"text", "label", "id", "date", "label_separator"})
        | {"read": data.corpus.columns},
        "documents": data.corpus.training_count,
        "training": recipe.identity() | {"epochs": epochs, "horizon": horizon, "seed": seed},
        "versions": versions(),
    }
    return recipe, description


def _refuse_other_files(folder: Path) -> None:
    if (
        folder.exists()
        and not (folder / DESCRIPTION).exists()
        and (folder.is_file() or any(folder.iterdir()))
    ):
        raise InputError(
            f"{folder} holds something other than a model. Give a new or empty folder."
        )


def _check_ensemble_folder(out: Path, names: list[str]) -> None:
    if len(names) < 2:
        raise InputError("An ensemble needs several models. Give more configs, or several --seeds.")
    if (out / DESCRIPTION).exists():
        if read_description(out).get("model") != ENSEMBLE:
            raise InputError(f"{out} holds a single model. Give a new folder, or delete that one.")
    elif not (out.is_dir() and all((each / DESCRIPTION).exists() for each in out.iterdir())):
        _refuse_other_files(out)


def _check_members(orders: list[_Order], paths: list[Path]) -> None:
    readings = [(order.scheme, order.description["columns"]["read"]) for order in orders]
    for reading, path in zip(readings, paths, strict=True):
        if reading != readings[0]:
            raise InputError(
                f"{path} reads other columns or another level than {paths[0]}, and an ensemble "
                "reads each document once. Give them the same [data]."
            )


def _join(orders: list[_Order], out: Path) -> None:
    from hpo.models.classifier import Classifier
    from hpo.models.ensemble import Ensemble

    members = {order.folder.name: Classifier.load(order.folder, "cpu") for order in orders}
    training = {order.folder.name: order.description["training"] for order in orders}
    description = orders[0].description | {"model": ENSEMBLE, "training": training}
    (out / TEST_SCORES).unlink(missing_ok=True)  # of other members, perhaps
    Classifier(Ensemble(members), description).describe_in(out)


def _is_finished(order: _Order) -> bool:
    if not (order.folder / DESCRIPTION).exists():
        return False
    if read_description(order.folder).get("training") != plain(order.description["training"]):
        raise InputError(
            f"{order.folder} holds a model of another config or other data. "
            "Give a new folder, or delete that one."
        )
    log.info(f"{order.folder} already holds this model.")
    return True


def _train(orders: list[_Order], due: list[_Order], workplace: Path, watch: Watcher | None) -> None:
    agenda = FixedAgenda([order.job for order in due])
    work = Work(
        agenda=agenda,
        objective=Retraining(
            [each.recipe for each in orders], [each.description for each in orders]
        ),
        identity={order.folder.name: order.description["training"] for order in orders},
        notes={"metric": "training loss"},
        workers=orders[0].file.workers,
        inputs=tuple(dict.fromkeys(name for order in due for name in order.recipe.inputs)),
        deliver=True,
        most_workers=len(due),
    )
    models, epochs = format_count(len(due), "model"), format_count(agenda.limits.budget, "epoch")
    log.info(f"Training {models} for {epochs} in all.")
    carry_out(work, workplace, watch)
    results = {attempt.job.name: attempt.result for attempt in read_store(workplace).ended}
    faults = []
    for order in due:
        result = results[order.job.name]
        trained = workplace / CHECKPOINTS / order.job.run / FILES / MODEL_FOLDER
        if result.status == "ok" and trained.is_dir():
            order.folder.parent.mkdir(parents=True, exist_ok=True)
            trained.replace(order.folder.resolve())
        elif result.status == "ok":
            faults.append(f"{trained} was deleted. Run the same command to train it again.")
        else:
            advice = " Lower its learning_rate." if result.status == "diverged" else ""
            faults.append(
                f"{order.folder} {result.status}: {result.error}.{advice}\n"
                f"{_end_of_log(workplace, order.job)}"
            )
    # What is left is of no use to another try, which may well change the config.
    shutil.rmtree(workplace)
    if faults:
        raise HpoError("\n".join(faults))


def _end_of_log(workplace: Path, job: Job) -> str:
    return (workplace / LOGS / f"{job.name}.log").read_text(encoding="utf-8")[-2000:]


def _score_test(order: _Order) -> dict[str, Any] | None:
    if order.test is None:
        return None
    from hpo.loading import load_model
    from hpo.models.evaluation import evaluate_model

    evaluation = evaluate_model(load_model(order.folder), order.test)
    log.info(f"{order.folder}: test {evaluation.headline()}")
    scores = evaluation.to_dict()
    # Only the figures: the errors quote users' documents, and a model folder gets passed around.
    scores = {name: each for name, each in scores.items() if name not in _DETAILS}
    (order.folder / TEST_SCORES).write_text(json.dumps(scores, indent=2))
    return scores
