"""Pairs each model with its space and its paper's metric."""

from dataclasses import dataclass

from hpo.spaces.kim_cnn import KIM_CNN
from hpo.spaces.parameters import Parameters
from hpo.spaces.ral import RAL, RAL_TRANSFORMER


@dataclass(frozen=True)
class Entry:
    parameters: Parameters
    metric: str
    epochs: int  # for a config written by hand


MODELS = {
    "kim-cnn": Entry(KIM_CNN, "accuracy", epochs=10),
    "ral": Entry(RAL, "lca_f1", epochs=5),
    "ral-transformer": Entry(RAL_TRANSFORMER, "lca_f1", epochs=5),
}
