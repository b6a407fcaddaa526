"""`hpo retrain`: models of configs, trained on all the training data and scored on the test set."""

import json
import logging
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from hpo.conductor import Watcher
from hpo.errors import HpoError, InputError, naming
from hpo.files import is_taken
from hpo.model_training import WantedModel, plan_model, train_models
from hpo.models.classifier import Classifier
from hpo.models.corpus.held_out import HeldOut
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import Source
from hpo.models.ensemble import Ensemble
from hpo.models.evaluation import evaluate_model
from hpo.models.model_folder import DESCRIPTION, ENSEMBLE, read_description
from hpo.preparing import model_entry, prepare_data
from hpo.spaces.building import fixed_config
from hpo.spaces.stored import plain
from hpo.store import LOGS
from hpo.study_file import StudyFile, WorkersTable, read_study_file
from hpo.workers.retraining import ModelPlan

TEST_SCORES = "test.json"
_DETAILS = ("errors", "confused_pairs", "confusion")

_Tests = dict[tuple[Source, str], HeldOut]  # by their source and the training data's fingerprint

log = logging.getLogger("hpo")


@dataclass(frozen=True)
class _Config:
    """A config's file, with its data read."""

    path: Path
    file: StudyFile
    plan: ModelPlan
    scheme: LabelScheme
    test: HeldOut | None


def retrain(
    config: str | PathLike[str] | Sequence[str | PathLike[str]],
    directory: str | PathLike[str],
    changes: Mapping[str, Any] | None = None,
) -> Classifier:
    """Trains one config on all its training data, and saves the model in `directory`.

    A list of configs gives one ensemble.
    """
    configs = [config] if isinstance(config, str | PathLike) else config
    paths = [Path(each) for each in configs]
    retrain_all(paths, Path(directory), changes=changes, ensemble=len(paths) != 1)
    return Classifier.load(Path(directory))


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
    wanted = list(product(configs, [{"training.seed": seed} for seed in seeds] or [{}]))
    endings = [f"-seed-{seed}" for seed in seeds] if len(seeds) > 1 else [""]
    names = [path.stem + ending for path, ending in product(configs, endings)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"Two models would be called {name}. "
                "Give each config and seed once, under its own name."
            )
    folders = [out / name for name in names] if len(names) > 1 else [out]
    if out.resolve().is_mount():  # a model is trained beside its folder, and then moved in whole
        raise InputError(
            f"{out} is a mount point. Give a folder inside it, such as {out / 'model'}."
        )
    if ensemble:
        _check_ensemble_folder(out, names)
    for folder in [out] if out.is_file() else folders:
        _refuse_other_files(folder)
    tests: _Tests = {}  # each is read once, for all its models
    read = [_read_config(path, {**(changes or {}), **seed}, tests) for path, seed in wanted]
    models = [WantedModel(each.plan, trial, folders[trial]) for trial, each in enumerate(read)]
    if ensemble:
        _check_members(read)
    for model in models:
        _refuse_other_model(model)
    if not all(model.is_trained for model in models):
        workplace = out.resolve().with_name(f"{out.resolve().name}.training")
        _train(models, workplace, read[0].file.workers, watch)
    if ensemble:
        _join(models, out)
        return {out: _score_test(out, read[0].test)}
    return {
        folder: _score_test(folder, each.test) for folder, each in zip(folders, read, strict=True)
    }


def _read_config(path: Path, changes: Mapping[str, Any], tests: _Tests) -> _Config:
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
    return _Config(path, file, plan_model(file, data), data.corpus.scheme, test)


def _refuse_other_files(folder: Path) -> None:
    if is_taken(folder) and not (folder / DESCRIPTION).exists():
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


def _check_members(configs: list[_Config]) -> None:
    readings = [(each.scheme, each.plan.description["columns"]["read"]) for each in configs]
    for reading, config in zip(readings, configs, strict=True):
        if reading != readings[0]:
            raise InputError(
                f"{config.path} reads other columns or another level than {configs[0].path}, and "
                "an ensemble reads each document once. Give them the same [data]."
            )


def _join(models: list[WantedModel], out: Path) -> None:
    members = {model.folder.name: Classifier.load(model.folder, "cpu") for model in models}
    description = models[0].plan.description | {"model": ENSEMBLE, "training": _trainings(models)}
    (out / TEST_SCORES).unlink(missing_ok=True)  # of other members, perhaps
    Classifier(Ensemble(members), description).describe_in(out)


def _trainings(models: list[WantedModel]) -> dict[str, Any]:
    return {model.folder.name: model.training for model in models}


def _refuse_other_model(model: WantedModel) -> None:
    if not model.is_trained:
        return
    if read_description(model.folder).get("training") != plain(model.training):
        raise InputError(
            f"{model.folder} holds a model of another config or other data. "
            "Give a new folder, or delete that one."
        )
    log.info(f"{model.folder} already holds this model.")


def _train(
    models: list[WantedModel], workplace: Path, workers: WorkersTable, watch: Watcher | None
) -> None:
    faults = []
    for model, result in train_models(models, workplace, workers, _trainings(models), watch):
        advice = " Lower its learning_rate." if result.status == "diverged" else ""
        output = (workplace / LOGS / f"{model.job.name}.log").read_text(encoding="utf-8")
        faults.append(f"{model.folder} {result.status}: {result.error}.{advice}\n{output[-2000:]}")
    # What is left is of no use to another try, which may well change the config.
    shutil.rmtree(workplace)
    if faults:
        raise HpoError("\n".join(faults))


def _score_test(folder: Path, test: HeldOut | None) -> dict[str, Any] | None:
    if test is None:
        return None
    evaluation = evaluate_model(Classifier.load(folder), test)
    log.info(f"{folder}: test {evaluation.headline()}")
    # Only the figures: the errors quote users' documents, and a model folder gets passed around.
    scores = {name: each for name, each in evaluation.to_dict().items() if name not in _DETAILS}
    (folder / TEST_SCORES).write_text(json.dumps(scores, indent=2))
    return scores
