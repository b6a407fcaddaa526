"""Uses converted models as docs/tensorflow.md does, in a Python that cannot import hpo."""

import json
import sys
from importlib.util import find_spec

import keras
import tensorflow as tf

assert find_spec("hpo") is None
request = json.load(sys.stdin)
texts, answers = request["texts"], []
for path in request["models"]:
    if path.endswith(".keras"):
        text = tf.saved_model.load(path.removesuffix(".keras") + ".text")
        network, labels = keras.saving.load_model(path), text.labels
        together = network(text.encode(texts))
        alone = [network(text.encode([each]))[0] for each in texts]
        firsts = tf.gather(labels, tf.argmax(together, axis=1))
    else:
        text = tf.saved_model.load(path)
        serve, labels = text.signatures["serving_default"], text.signatures["labels"]()["labels"]
        served = serve(texts=tf.constant(texts))
        together, firsts = served["probabilities"], served["label"]
        alone = [text.predict([each])["probabilities"][0] for each in texts]
    answers.append(
        {
            "labels": [each.decode() for each in labels.numpy()],
            "firsts": [each.decode() for each in firsts.numpy()],
            "together": together.numpy().tolist(),
            "alone": [each.numpy().tolist() for each in alone],
            "ids": text.encode(request["to_encode"]).numpy().tolist(),
        }
    )
print(json.dumps(answers))
