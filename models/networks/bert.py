"""Any encoder that Hugging Face's transformers loads, under a softmax (Devlin et al., 2019)."""

import hashlib
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize

from hpo.errors import InputError, missing_extra
from hpo.models.corpus.texts import Indices
from hpo.models.devices import fast_precision, to_device
from hpo.models.model import Start
from hpo.models.networks.base import Batch, word_mask
from hpo.models.networks.flat import FlatNetwork
from hpo.models.networks.sequences import mean_pool
from hpo.models.ranking import in_slices
from hpo.models.task import Config, Examples, Passages, Task

try:
    import transformers
except ImportError as error:
    raise missing_extra("The model bert", "bert", error) from error

_ENCODER = "encoder"  # in a saved model, the folder with its settings and its tokeniser
_CHARACTERS_A_TOKEN = 20  # more than enough, so that a long text need not be tokenised whole
_TOKENS_A_WORD = 1.3
_TOKENS_AT_ONCE = 2048  # through an encoder that stays as it is
_REMEMBERED_BYTES = 1 << 30

# What such an encoder made of each text. Later epochs and later trials on this worker reuse it.
_remembered: dict[bytes, Tensor] = {}


class Bert(FlatNetwork):
    """A batch holds tokens if the encoder is fine-tuned, and otherwise its pooled outputs."""

    batches_by_length = True

    def __init__(self, config: Config, task: Task, source: Path, *, is_pretrained: bool) -> None:
        super().__init__(config, task)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        safely = {"trust_remote_code": False, "local_files_only": True}
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source, **safely)
        settings = transformers.AutoConfig.from_pretrained(source, **safely)
        if is_pretrained:
            encoder = transformers.AutoModel.from_pretrained(source, dtype=torch.float32, **safely)
        else:
            encoder = transformers.AutoModel.from_config(settings, trust_remote_code=False).float()
        if settings.is_encoder_decoder or self.tokenizer.pad_token_id is None:
            raise ValueError(f"a {settings.model_type} is no encoder")
        self.encoder = encoder.requires_grad_(config["fine_tune"])
        self.dropout = nn.Dropout(config["dropout"])
        self.output = nn.Linear(settings.hidden_size, len(task.labels))
        positions = getattr(settings, "max_position_embeddings", 1 << 30)
        self._longest = min(config["sequence_length"], self.tokenizer.model_max_length, positions)
        self._source = source.name if is_pretrained else None

    @classmethod
    def new(cls, config: Config, task: Task, start: Start) -> Self:
        if not start.pretrained:
            raise InputError("parameters.pretrained is empty. Name an encoder, or its folder.")
        try:
            return cls(config, task, start.pretrained, is_pretrained=True)
        except (OSError, ValueError) as error:
            raise InputError(
                f"parameters.pretrained: transformers cannot use {config['pretrained']} ({error}). "
                "Name an encoder of the BERT kind, with its tokeniser."
            ) from error

    @classmethod
    def blank(cls, config: Config, task: Task, folder: Path) -> Self:
        return cls(config, task, folder / _ENCODER, is_pretrained=False)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.encoder.config.save_pretrained(folder / _ENCODER)
        self.tokenizer.save_pretrained(folder / _ENCODER)

    def prepare(self, examples: Examples) -> None:
        """A label's weights start from its title, which is most of what is known of a rare one."""
        titled = [index for index, label in enumerate(self.labels) if label in self.task.titles]
        if len(titled) > 1 and (weight := self.config["title_weight"]):
            titles = [self.task.titles[self.labels[index]].lower() for index in titled]
            directions = normalize(self._encode(titles))
            directions -= directions.mean(dim=0)
            self.output.weight.data[titled] = directions * weight / self.output.in_features**0.5

    def rate_factor(self, name: str) -> float:
        ratio: float = self.config["head_learning_rate"] / self.config["learning_rate"]
        return ratio if name.startswith("output.") else 1.0

    def token_counts(self, texts: Passages) -> Indices:
        return np.minimum(2 + (_TOKENS_A_WORD * texts.lengths).astype(np.int64), self._longest)

    def batch(self, texts: Passages, documents: Indices) -> Batch:
        most = _CHARACTERS_A_TOKEN * self._longest
        written = [text[:most] for text in texts.take(documents).written()]
        # The tokeniser refuses half of a surrogate pair.
        written = [text.encode(errors="replace").decode() for text in written]
        if self.config["fine_tune"]:
            return self._padded(self._tokenize(written))
        features = self._recall(written) if self._source else self._encode(written)
        return Batch(features, features.new_ones(len(features), dtype=torch.int32))

    def forward(self, batch: Batch) -> Tensor:
        features = self._pool(batch) if self.config["fine_tune"] else batch.tokens
        logits: Tensor = self.output(self.dropout(features))
        return logits

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        ids = self.tokenizer(texts, truncation=True, max_length=self._longest)["input_ids"]
        return [row or [self.tokenizer.pad_token_id] for row in ids]

    def _padded(self, rows: list[list[int]]) -> Batch:
        lengths = np.array([len(row) for row in rows], np.int32)
        tokens = np.full((len(rows), lengths.max()), self.tokenizer.pad_token_id, np.int64)
        tokens[np.arange(lengths.max()) < lengths[:, None]] = np.concatenate(rows)
        return Batch(to_device(tokens, self.device), to_device(lengths, self.device))

    def _pool(self, batch: Batch) -> Tensor:
        is_token = word_mask(batch)
        hidden = self.encoder(batch.tokens, attention_mask=is_token).last_hidden_state.float()
        pooled = mean_pool(hidden, is_token) if self.config["mean_pooling"] else hidden[:, 0]
        return layer_norm(pooled, pooled.shape[1:])

    @torch.no_grad()
    def _encode(self, texts: list[str]) -> Tensor:
        self.encoder.eval()
        rows = self._tokenize(texts)
        order = np.argsort([len(row) for row in rows], kind="stable")
        features = torch.empty(len(rows), self.output.in_features, device=self.device)
        for some in in_slices(len(rows), max(1, _TOKENS_AT_ONCE // len(rows[order[-1]]))):
            features[order[some]] = self._pool(self._padded([rows[each] for each in order[some]]))
        return features

    def _recall(self, texts: list[str]) -> Tensor:
        reader = f"{self._source} {self._longest} {self.config['mean_pooling']} "
        keys = [hashlib.sha256((reader + text).encode()).digest() for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in _remembered}
        if new:
            with fast_precision(self.device):
                _remembered.update(zip(new, self._encode([*new.values()]).cpu(), strict=True))
        features = torch.stack([_remembered[key] for key in keys])
        # The newest go: every epoch reads all texts, so dropping the oldest would keep none of use.
        while len(_remembered) * features[0].nbytes > _REMEMBERED_BYTES:
            _remembered.popitem()
        return features.to(self.device)
