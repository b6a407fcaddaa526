"""Trains a comparison's models on a study's kinds of workers. A model once trained is kept."""

import hashlib
import json
import logging
import math
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hpo.analysis.formatting import format_count
from hpo.conductor import Watcher
from hpo.models.model_folder import DESCRIPTION
from hpo.preparing import Data, model_entry
from hpo.retraining import plan_training
from hpo.search.agenda import FixedAgenda
from hpo.store import LOGS, read_store
from hpo.study_file import StudyFile, WorkersTable
from hpo.work import CHECKPOINTS, Work, carry_out
from hpo.workers.checkpoints import FILES, read_manifest
from hpo.workers.contest import Contest, Draw
from hpo.workers.job import Job
from hpo.workers.text import MODEL_FOLDER, Recipe

MODELS = "models"
WORKPLACES = "training"

log = logging.getLogger("hpo")


@dataclass(frozen=True)
class Run:
    """One model of one seed. Its folder is named by all that the model follows from."""

    recipe: Recipe
    description: dict[str, Any]
    job: Job
    folder: Path

    @property
    def is_trained(self) -> bool:
        return (self.folder / DESCRIPTION).exists()


@dataclass(frozen=True)
class Arena:
    out: Path
    draw: Draw | None
    minutes: float | None

    def plan(self, file: StudyFile, data: Data) -> Run:
        recipe, description = plan_training(file, data)
        training = description["training"] | {"draw": self.draw and asdict(self.draw)}
        if self.minutes and model_entry(file).epochs:
            training["minutes"] = self.minutes
        description |= {"training": training}
        if self.draw:
            description["documents"] = len(self.draw.of(data.corpus).train)
        # The trial's number is in its checkpoint's name, so any comparison can tell whose that is.
        trial = int(digest(training), 16)
        epochs, seed = training["epochs"], training["seed"]
        job = Job(trial=trial, config={}, start=0, budget=epochs, seed=seed, purpose="retrain")
        name = f"{file.model.name.rpartition(':')[2]}-{trial}"
        return Run(recipe, description, job, self.out / MODELS / name)

    def train(
        self, runs: Sequence[Run], workers: WorkersTable, watch: Watcher | None
    ) -> dict[Path, str]:
        """Returns why each run failed that did, by its folder."""
        by_trial = {run.job.trial: run for run in runs}
        workplace = self.out / WORKPLACES / digest(sorted(by_trial))
        for other in set(workplace.parent.glob("*")) - {workplace}:  # of an interrupted command
            _collect(runs, other)
        due = [run for run in by_trial.values() if not run.is_trained]
        if not due:
            shutil.rmtree(workplace, ignore_errors=True)
            return {}
        agenda = FixedAgenda([run.job for run in due])
        entrants = {trial: (run.recipe, run.description) for trial, run in by_trial.items()}
        work = Work(
            agenda=agenda,
            objective=Contest(entrants, self.draw, 60 * (self.minutes or math.inf)),
            identity={},  # the workplace's name vouches for that
            notes={"metric": "training loss"},
            workers=workers,
            inputs=tuple(dict.fromkeys(name for run in runs for name in run.recipe.inputs)),
            deliver=True,
            most_workers=len(due),
        )
        models, epochs = (
            format_count(len(due), "model"),
            format_count(agenda.limits.budget, "epoch"),
        )
        log.info(f"Training {models} for {epochs} in all.")
        carry_out(work, workplace, watch)
        _collect(due, workplace)
        errors = {each.job.trial: each.result.error for each in read_store(workplace).ended}
        shutil.copytree(workplace / LOGS, self.out / LOGS, dirs_exist_ok=True)
        shutil.rmtree(workplace)
        return {
            run.folder: f"{errors.get(run.job.trial) or 'Its files were deleted'} "
            f"(see {self.out / LOGS / run.job.name}.log)"
            for run in due
            if not run.is_trained
        }


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def _collect(runs: Sequence[Run], workplace: Path) -> None:
    for run in runs:
        checkpoint = workplace / CHECKPOINTS / run.job.run
        if not run.is_trained and read_manifest(checkpoint).budget == run.job.budget:
            shutil.rmtree(run.folder, ignore_errors=True)
            run.folder.parent.mkdir(exist_ok=True)
            (checkpoint / FILES / MODEL_FOLDER).rename(run.folder)
