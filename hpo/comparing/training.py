"""Trains a comparison's models on a study's kinds of workers. A model once trained is kept."""

import hashlib
import json
import math
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from hpo.conductor import Watcher
from hpo.model_training import WantedModel, collect_models, plan_model, train_models
from hpo.preparing import Data, model_entry
from hpo.store import LOGS
from hpo.study_file import StudyFile, WorkersTable
from hpo.workers.retraining import Draw, ModelPlan

MODELS = "models"
WORKPLACES = "training"


@dataclass(frozen=True)
class Training:
    """The terms that are the same for every model."""

    out: Path
    draw: Draw | None
    minutes: float | None

    def plan(self, file: StudyFile, data: Data) -> WantedModel:
        """Its trial and its folder are named by all that the model follows from."""
        plan = plan_model(file, data)
        training = plan.description["training"] | {"draw": self.draw and asdict(self.draw)}
        # A model without epochs is of no use until it is whole.
        if minutes := model_entry(file).epochs and self.minutes:
            training["minutes"] = minutes
        description = plan.description | {"training": training}
        if self.draw:
            description["documents"] = len(self.draw.of(data.corpus).train)
        trial = int(digest(training), 16)
        return WantedModel(
            ModelPlan(plan.recipe, description, self.draw, 60 * (minutes or math.inf)),
            trial,
            self.out / MODELS / f"{file.model.name.rpartition(':')[2]}-{trial}",
        )

    def train(
        self, wanted: Sequence[WantedModel], workers: WorkersTable, watch: Watcher | None
    ) -> dict[Path, str]:
        """Returns why each model failed that did, by its folder."""
        models = list({model.trial: model for model in wanted}.values())  # rows may share one
        for model in models:
            if not model.is_trained:
                shutil.rmtree(model.folder, ignore_errors=True)
        workplaces, logs = self.out / WORKPLACES, self.out / LOGS
        workplaces.mkdir(parents=True, exist_ok=True)
        # Its name stands for its identity.
        workplace = workplaces / digest(sorted(model.trial for model in models))
        for other in set(workplaces.iterdir()) - {workplace}:  # of an interrupted command
            collect_models(models, other)
        failed = []
        if not all(model.is_trained for model in models):
            failed = train_models(models, workplace, workers, {}, watch)
            shutil.copytree(workplace / LOGS, logs, dirs_exist_ok=True)
        shutil.rmtree(workplace, ignore_errors=True)
        return {
            model.folder: f"{result.error} (see {logs / model.job.name}.log)"
            for model, result in failed
        }


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
