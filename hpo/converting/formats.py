"""Writes the two formats, and reads them back as their users do."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from hpo.converting.encoder import text_encoder
from hpo.converting.network import keras_network
from hpo.models.networks.kim_cnn import KimCnn


def write_keras(ours: KimCnn, network_file: Path, text_folder: Path) -> None:
    """Stock layers cannot tokenise as we do, so that part lies beside the file, as a SavedModel."""
    keras_network(ours).save(network_file)
    tf.saved_model.save(_text_module(ours), str(text_folder))


def predict_keras(texts: list[str], network_file: Path, text_folder: Path) -> Any:
    text = tf.saved_model.load(str(text_folder))
    return keras.saving.load_model(network_file)(text.encode(texts)).numpy()


def write_saved_model(ours: KimCnn, folder: Path) -> None:
    module, network = _text_module(ours), keras_network(ours)
    # Dropout's seed is no part of a prediction.
    module.weights = [each.value for each in network.weights]

    def predict(texts: Any) -> dict[str, Any]:
        probabilities = network(module.encode(texts), training=False)
        label = tf.gather(module.labels, tf.argmax(probabilities, axis=1))
        return {"label": label, "probabilities": probabilities}

    signature = module.encode.input_signature
    module.predict = tf.function(predict, input_signature=signature, autograph=False)
    # For a client of TensorFlow Serving, which sees only signatures.
    labels = tf.function(lambda: {"labels": tf.identity(module.labels)}, [], autograph=False)
    signatures = {"serving_default": module.predict, "labels": labels}
    tf.saved_model.save(module, str(folder), signatures)


def predict_saved_model(texts: list[str], folder: Path) -> Any:
    model = tf.saved_model.load(str(folder))  # its functions work only while it is held
    return model.predict(texts)["probabilities"].numpy()


def _text_module(ours: KimCnn) -> Any:
    module = text_encoder(ours.task.words, ours.config["sequence_length"])
    module.labels = tf.Variable(ours.labels, trainable=False, name="labels")
    return module
