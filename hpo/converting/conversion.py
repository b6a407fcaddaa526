"""Converts a saved Kim CNN, and keeps the result only if it predicts as the original does."""

import os
import random
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from hpo.errors import HpoError, InputError, missing_extra
from hpo.models.model_folder import read_description

if TYPE_CHECKING:
    from hpo.models.classifier import Classifier

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Conversion:
    files: list[str]
    difference: float  # the largest between our probabilities and theirs, on the probe texts


def convert_model(model: Path, out: Path, *, to_keras: bool) -> Conversion:
    if (name := read_description(model).get("model")) != "kim-cnn":
        raise InputError(
            f"{model} holds the model {name!r}, and only 'kim-cnn' converts. "
            "Serve this one with hpo.load_model."
        )
    paths = _new_paths(out, to_keras)
    from hpo.models.classifier import Classifier
    from hpo.models.networks.kim_cnn import KimCnn

    classifier = Classifier.load(model, "cpu")
    assert isinstance(classifier.model, KimCnn)
    texts = _probe_texts(classifier.model.task.words, classifier.model.config["sequence_length"])
    expected = _probabilities(classifier, texts)
    # A GPU would multiply in TF32, and so fail the check.
    os.environ.update(KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="-1")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # which announces itself at any level
    try:
        from hpo.converting import formats
    except ImportError as error:
        raise missing_extra("hpo convert", "keras", error) from error

    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".converting-", dir=out.parent) as scratch:
        drafts = [Path(scratch, path.name) for path in paths]
        if to_keras:
            formats.write_keras(classifier.model, *drafts)
            found = formats.predict_keras(texts, *drafts)
        else:
            formats.write_saved_model(classifier.model, *drafts)
            found = formats.predict_saved_model(texts, *drafts)
        difference = float(np.abs(found - expected).max())
        if not difference <= TOLERANCE:
            raise HpoError(
                f"Converted, {model} gives probabilities that differ by {difference:.2g}, so "
                "nothing was written. Serve it with hpo.load_model."
            )
        for draft, path in zip(drafts, paths, strict=True):
            draft.rename(path)
    return Conversion([str(path) for path in paths], difference)


def _new_paths(out: Path, to_keras: bool) -> list[Path]:
    if to_keras != (out.suffix == ".keras"):
        example = "a file, such as model.keras" if to_keras else "a folder, such as served/1"
        raise InputError(f"--out {out} does not suit that format. Name {example}.")
    paths = [out, out.with_suffix(".text")] if to_keras else [out]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists, and is never overwritten. Give a new name.")
    return paths


def _probe_texts(words: list[str], sequence_length: int) -> list[str]:
    draw = random.Random(0)
    unusual = [word for word in words if not word.isascii()] or words
    return [
        "",
        "3 × 4 µm: Größe—ÉTÉ™ ﬁlter, LED照明",
        "\u00a0".join(draw.choices(unusual, k=20)).upper(),
        *(" ".join(draw.choices(words, k=count)) for count in (1, 30, 2 * sequence_length)),
    ]


def _probabilities(classifier: "Classifier", texts: list[str]) -> list[list[float]]:
    """In the order of the model's labels."""
    predictions = classifier.predict(texts, top=len(classifier.labels))
    by_label = (dict(zip(each.labels, each.probabilities, strict=True)) for each in predictions)
    return [[row[label] for label in classifier.labels] for row in by_label]
