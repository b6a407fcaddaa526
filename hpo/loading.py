"""Loading a saved model, with nothing of the study machinery."""

from os import PathLike
from pathlib import Path

from hpo.models.classifier import Classifier


def load_model(directory: str | PathLike[str], device: str | None = None) -> Classifier:
    """On a GPU if there is one, unless `device` says otherwise."""
    return Classifier.load(Path(directory), device)
