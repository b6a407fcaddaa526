"""Tasks from recorded learning curves, and from a surrogate of them."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from ConfigSpace import ConfigurationSpace, Float, Integer
from scipy.spatial import KDTree

from benchmarks.optimizers.simulation import Config, Curve, Task

KIM_TABLE = Path(__file__).with_name("kim_cnn_curves.npz")
KIM_FIXED = {"embedding_size": 64, "region_count": 1}
KIM_SPACE = ConfigurationSpace()
KIM_SPACE.add(
    Float("learning_rate", (1e-4, 3e-2), log=True),
    Integer("batch_size", (16, 256), log=True),
    Float("dropout", (0.1, 0.6)),
    Integer("vocabulary_size", (2000, 30000), log=True),
    Integer("region_size", (1, 6)),
    Integer("filters", (64, 1536), log=True),
    Integer("sequence_length", (30, 300), log=True),
)


def table_task(path: Path, space: ConfigurationSpace) -> Task:
    """A config gets the curve of the table's nearest one, in the space's unit cube."""
    table = np.load(path)
    errors, seconds = np.nan_to_num(table["error"], nan=np.inf), table["seconds"]
    columns = dict(zip(table["names"], table["X"].T, strict=True))
    columns |= {f"one_minus_{name}": 1 - each for name, each in columns.items() if "beta" in name}

    def unit(config: Config) -> np.ndarray:
        return np.array([each.to_vector(config[name]) for name, each in space.items()]).T

    tree = KDTree(unit(columns))

    def curve(config: Config) -> Curve:
        nearest = tree.query(unit(config))[1]
        return Curve(errors[nearest], seconds[nearest])

    return Task(space, errors.shape[1], curve)


def taskset(curves: Path, name: str) -> Task:
    """TaskSet drew each beta log-uniformly in 1 - beta, so that is what is searched."""
    recorded = ConfigurationSpace.from_json(curves / "taskset/space.json")
    space = ConfigurationSpace()
    space.add([each for name, each in recorded.items() if "beta" not in name])
    space.add(
        Float("one_minus_beta1", (1e-4, 1), log=True), Float("one_minus_beta2", (1e-6, 1), log=True)
    )
    return table_task(curves / f"taskset/{name}.npz", space)


def lcbench(curves: Path) -> Task:
    space = ConfigurationSpace.from_json(curves / "lcbench/space.json")
    return table_task(curves / "lcbench/blood-transfusion-service-center.npz", space)


def kim_cnn() -> Task:
    def cost(config: Config) -> float:
        from hpo.spaces.kim_cnn import epoch_cost  # the peers' environment has no hpo

        return epoch_cost(KIM_FIXED | config)

    return replace(table_task(KIM_TABLE, KIM_SPACE), cost=cost)


def surrogate(curves: Path, name: str) -> Task:
    folder = curves / "lcbench_yahpo"
    number = json.loads((folder / "encoding.json").read_bytes())["OpenML_task_id"][name]
    order = "batch_size learning_rate momentum weight_decay num_layers max_units max_dropout"
    epochs = np.arange(1, 52)  # its epoch 1 is the untrained network

    def curve(config: Config) -> Curve:
        values = np.tile([config[each] for each in order.split()], (len(epochs), 1))
        inputs = {
            "x_cat": np.full((len(epochs), 1), number, np.int32),
            "x_cont": np.c_[epochs, values].astype(np.float32),
        }
        total_s, accuracy = _session(folder).run(None, inputs)[0].T[:2]
        seconds = np.full(len(epochs) - 1, max(total_s[-1], 1) / (len(epochs) - 1))
        return Curve(1 - accuracy[1:] / 100, seconds)

    return Task(ConfigurationSpace.from_json(folder / "space.json"), len(epochs) - 1, curve)


@cache
def _session(folder: Path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "model.onnx", options)
