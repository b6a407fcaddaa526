"""Hyperparameter studies: BOHB on fast workers, fANOVA, and retraining of the best config."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpo.errors import HpoError, InputError

if TYPE_CHECKING:
    from hpo.analysis.importance import importance
    from hpo.checking import check
    from hpo.loading import load_model
    from hpo.optimizing import optimize
    from hpo.retraining import retrain
    from hpo.search.optimizer import Optimizer
    from hpo.study import Study, load_study
    from hpo.text_study import run
    from hpo.workers.job import Job, RunningJob, Stopped

__all__ = [
    "HpoError",
    "InputError",
    "Job",
    "Optimizer",
    "RunningJob",
    "Stopped",
    "Study",
    "check",
    "importance",
    "load_model",
    "load_study",
    "optimize",
    "retrain",
    "run",
]

# Each name loads when first used, so `import hpo` brings in neither PyTorch nor Dask.
_HOMES = {
    "Job": "workers.job",
    "Optimizer": "search.optimizer",
    "RunningJob": "workers.job",
    "Stopped": "workers.job",
    "Study": "study",
    "check": "checking",
    "importance": "analysis.importance",
    "load_model": "loading",
    "load_study": "study",
    "optimize": "optimizing",
    "retrain": "retraining",
    "run": "text_study",
}

# In a checkout, the subpackages lie beside this folder and not in it.
if not (Path(__file__).parent / "models").is_dir():
    __path__.append(str(Path(__file__).parents[1]))


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("hpo-studies")
    if name not in _HOMES:
        raise AttributeError(f"module 'hpo' has no attribute {name!r}")
    return getattr(import_module(f"hpo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
