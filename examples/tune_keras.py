"""Tunes a Keras model of your own, on Keras' own training loop. It needs the `keras` extra.

    python examples/tune_keras.py runs/keras [TOTAL_EPOCHS]

The data here is synthetic. Put yours in `load_data`, and your network in `build_model`.
"""

import sys

import numpy as np
from ConfigSpace import ConfigurationSpace, Float, Integer

import hpo

SPACE = ConfigurationSpace()
SPACE.add(
    Float("learning_rate", (1e-4, 1e-1), log=True),
    Integer("units", (8, 256), log=True),
    Float("dropout", (0.0, 0.6)),
)


def load_data():
    inputs = np.random.default_rng(0).normal(size=(3000, 10)).astype("float32")
    labels = (inputs[:, 0] * inputs[:, 1] > 0).astype("int32")
    return (inputs[:2400], labels[:2400]), (inputs[2400:], labels[2400:])


def build_model(config):
    import keras

    model = keras.Sequential(
        [
            keras.Input([10]),
            keras.layers.Dense(config["units"], activation="relu"),
            keras.layers.Dropout(config["dropout"]),
            keras.layers.Dense(2, activation="softmax"),
        ]
    )
    optimizer = keras.optimizers.Adam(config["learning_rate"])
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def objective(job):
    import keras  # here, so that only the workers load TensorFlow, each on its own device

    keras.backend.clear_session()  # a worker runs many jobs
    keras.utils.set_random_seed((job.seed + job.start) % 2**32)
    checkpoint = job.folder / "model.keras"  # it holds Adam's state too
    model = keras.saving.load_model(checkpoint) if job.start else build_model(job.config)
    training, validation = load_data()
    reporting = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: job.report(epoch + 1, logs["val_accuracy"])
    )
    model.fit(
        *training,
        batch_size=64,
        initial_epoch=job.start,
        epochs=job.budget,
        validation_data=validation,
        callbacks=[reporting],
        verbose=2,
    )
    model.save(checkpoint)
    return max(point.score for point in job.curve)


study = hpo.optimize(
    objective,
    SPACE,
    max_budget=9,
    total_budget=int(sys.argv[2]) if len(sys.argv) > 2 else 120,
    direction="maximize",
    directory=sys.argv[1],
)
print(f"Validation accuracy {study.best.score:.1%} with {study.best.config}")
print("Wrote", study.report())
