"""Trains models to be kept, on the same kinds of workers as a study."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ConfigSpace import ConfigurationSpace

from hpo.analysis.formatting import format_count
from hpo.conductor import Watcher
from hpo.models.model_folder import DESCRIPTION
from hpo.preparing import Data, model_entry, prepare_recipe
from hpo.search.agenda import FixedAgenda
from hpo.spaces.building import ModelSpace, fixed_config
from hpo.study_file import StudyFile, WorkersTable
from hpo.work import CHECKPOINTS, Work, carry_out, versions
from hpo.workers.checkpoints import FILES, read_manifest
from hpo.workers.job import Job, Result
from hpo.workers.retraining import MODEL_FOLDER, ModelPlan, Retraining

log = logging.getLogger("hpo")


@dataclass(frozen=True)
class WantedModel:
    plan: ModelPlan
    trial: int  # which names its checkpoint
    folder: Path

    @property
    def training(self) -> dict[str, Any]:
        """All that the model follows from."""
        return dict(self.plan.description["training"])

    @property
    def job(self) -> Job:
        epochs, seed = self.training["epochs"], self.training["seed"]
        return Job(
            trial=self.trial, config={}, start=0, budget=epochs, seed=seed, purpose="retrain"
        )

    @property
    def is_trained(self) -> bool:
        return (self.folder / DESCRIPTION).exists()


def plan_model(file: StudyFile, data: Data) -> ModelPlan:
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
    return ModelPlan(recipe, description)


def train_models(
    models: Sequence[WantedModel],
    workplace: Path,
    workers: WorkersTable,
    identity: Mapping[str, Any],
    watch: Watcher | None,
) -> list[tuple[WantedModel, Result]]:
    """Fills the folder of each model that is not trained yet. Returns those that it could not.

    The same call resumes the work in `workplace`, which is left for the sake of its logs.
    """
    due = [model for model in models if not model.is_trained]
    jobs = [model.job for model in due]
    work = Work(
        agenda=FixedAgenda(jobs),
        # All of them, since an earlier call may have left a job of one that is there by now.
        objective=Retraining({model.trial: model.plan for model in models}),
        workers=workers,
        notes={"metric": "training loss"},
        identity=identity,
        inputs=tuple(dict.fromkeys(name for model in models for name in model.plan.recipe.inputs)),
        deliver=True,
        most_workers=len(due),
    )
    epochs = format_count(work.agenda.limits.budget, "epoch")
    log.info(f"Training {format_count(len(due), 'model')} for {epochs} in all.")
    results = {each.job.trial: each.result for each in carry_out(work, workplace, watch).ended}
    collect_models(due, workplace)
    deleted = Result(status="failed", error="Its files were deleted, so run this again")
    return [
        (model, deleted if results[model.trial].status == "ok" else results[model.trial])
        for model in due
        if not model.is_trained
    ]


def collect_models(models: Sequence[WantedModel], workplace: Path) -> None:
    """Moves those that are finished in `workplace` into their folders."""
    for model in models:
        checkpoint = workplace / CHECKPOINTS / model.job.run
        if not model.is_trained and read_manifest(checkpoint).budget == model.job.budget:
            model.folder.parent.mkdir(parents=True, exist_ok=True)
            (checkpoint / FILES / MODEL_FOLDER).replace(model.folder.resolve())
