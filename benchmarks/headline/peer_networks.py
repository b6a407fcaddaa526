"""The peers' Kim CNNs, on the tokens that hpo reads. Each imports its library when it is built."""

from abc import ABC, abstractmethod

import numpy as np

from benchmarks.headline.setting import ExactNetwork, Setting
from benchmarks.optimizers.simulation import Config
from hpo.models.corpus.texts import FIRST_WORD, Indices
from hpo.spaces.building import fixed_config
from hpo.spaces.kim_cnn import KIM_CNN


class PeerNetwork(ABC):
    def __init__(self, setting: Setting, config: Config) -> None:
        self.setting, self.config = setting, fixed_config(KIM_CNN, config)
        self._texts = setting.corpus.texts.cut(config["sequence_length"])
        self._classes = np.unique(setting.corpus.main_labels[setting.split.train])

    @abstractmethod
    def train(self, documents: Indices) -> None: ...

    @abstractmethod
    def guess(self, documents: Indices) -> Indices: ...

    def train_epoch(self) -> float:
        split, labels = self.setting.split, self.setting.corpus.main_labels
        self.train(np.random.permutation(split.train))
        return float(
            np.mean(self._classes[self.guess(split.validation)] == labels[split.validation])
        )

    def pause(self) -> None:  # noqa: B027
        """It stays in memory."""

    def _tokens(self, documents: Indices) -> np.ndarray:
        """Padded to the longest of them."""
        return self._texts.take(documents).padded(self.config["vocabulary_size"])

    def _targets(self, documents: Indices) -> Indices:
        return np.searchsorted(self._classes, self.setting.corpus.main_labels[documents])


class KerasNetwork(PeerNetwork):
    """As in the paper: float32, with `fit` and `predict`."""

    def __init__(self, setting: Setting, config: Config) -> None:
        import keras
        from keras import layers

        super().__init__(setting, config)
        tokens = keras.Input((None,), dtype="int32")
        words = FIRST_WORD + config["vocabulary_size"]
        vectors = layers.Embedding(words, self.config["embedding_size"])(tokens)
        maxima = [
            layers.GlobalMaxPooling1D()(
                layers.Conv1D(config["filters"], config["region_size"] + more)(vectors)
            )
            for more in range(config["region_count"])
        ]
        features = layers.Dropout(config["dropout"])(layers.ReLU()(layers.Concatenate()(maxima)))
        self._model = keras.Model(tokens, layers.Dense(len(self._classes))(features))
        self._model.compile(
            keras.optimizers.Adam(config["learning_rate"]),
            keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        )
        self._options = {"batch_size": config["batch_size"], "verbose": 0}

    def train(self, documents: Indices) -> None:
        self._model.fit(self._tokens(documents), self._targets(documents), **self._options)

    def guess(self, documents: Indices) -> Indices:
        return self._model.predict(self._tokens(documents), **self._options).argmax(axis=1)


class TorchNetwork(PeerNetwork):
    """The textbook's, with fused Adam, in bfloat16 if the processor has it."""

    def __init__(self, setting: Setting, config: Config) -> None:
        import torch

        from tests.textbook import TextbookKimCnn

        super().__init__(setting, config)
        ours = ExactNetwork(setting, config, setting.seed).trainer.model
        self._model, self._precision = TextbookKimCnn(ours), ours.lowered_precision
        self._adam = torch.optim.Adam(self._model.parameters(), config["learning_rate"], fused=True)

    def train(self, documents: Indices) -> None:
        import torch

        self._model.train()
        for batch in self._batches(documents):
            with self._precision():
                logits = self._model(torch.from_numpy(self._tokens(batch)))
            targets = torch.from_numpy(self._targets(batch))
            torch.nn.functional.cross_entropy(logits.float(), targets).backward()
            self._adam.step()
            self._adam.zero_grad()

    def guess(self, documents: Indices) -> Indices:
        import torch

        self._model.eval()
        with torch.inference_mode(), self._precision():
            batches = (torch.from_numpy(self._tokens(each)) for each in self._batches(documents))
            return torch.cat([self._model(tokens).argmax(dim=1) for tokens in batches]).numpy()

    def _batches(self, documents: Indices) -> list[Indices]:
        size = self.config["batch_size"]
        return np.split(documents, range(size, len(documents), size))


NETWORKS = {"keras": KerasNetwork, "pytorch": TorchNetwork}
