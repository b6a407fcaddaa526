"""A Kim CNN in stock Keras layers, which load with no custom objects."""

from typing import Any

import keras
from torch import Tensor

from hpo.models.networks.kim_cnn import KimCnn


def keras_network(ours: KimCnn) -> Any:
    """From padded word ids to each label's probability."""
    layers, table = keras.layers, ours.word_table.weight
    ids = keras.Input([None], dtype="int32", name="word_ids")
    vectors = _apply(layers.Embedding(*table.shape, name="word_vectors"), ids, table)
    maxima = []
    for taps, bias in zip(ours.taps, ours.bias.chunk(len(ours.taps)), strict=True):
        width, filters, _ = taps.shape
        # A text lies between zero vectors, so one window of nothing but those always competes.
        padded = layers.ZeroPadding1D(width)(vectors)
        convolution = layers.Conv1D(filters, width, name=f"width_{width}")
        windows = _apply(convolution, padded, taps.transpose(1, 2), bias)
        maxima.append(layers.GlobalMaxPooling1D()(windows))
    features = layers.ReLU()(layers.Concatenate()(maxima))
    output = layers.Dense(len(ours.labels), activation="softmax", name="probabilities")
    dropped = layers.Dropout(ours.dropout.p)(features)
    probabilities = _apply(output, dropped, ours.output.weight.T, ours.output.bias)
    return keras.Model(ids, probabilities, name="kim_cnn")


def _apply(layer: Any, inputs: Any, *weights: Tensor) -> Any:
    outputs = layer(inputs)
    layer.set_weights([each.detach().numpy() for each in weights])
    return outputs
