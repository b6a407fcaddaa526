import threading
from contextlib import contextmanager
from importlib import import_module

import numpy as np
import pytest
import torch
from small_models import SMALL, write_encoder
from torch.utils._python_dispatch import TorchDispatchMode

from hpo.models import resident
from hpo.models.classifier import Classifier
from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.source import Source
from hpo.models.corpus.synthetic import write_synthetic_corpus
from hpo.models.networks.base import drop_words
from hpo.models.registry import CLASSES
from hpo.models.starting import new_trainer
from hpo.models.training import Trainer
from hpo.workers import text
from hpo.workers.attempt import Attempt
from hpo.workers.checkpoints import FILES, read_manifest
from hpo.workers.job import Job

NETWORKS = [name for name, home in CLASSES.items() if ".networks." in home]
NORMALISED = ["vdcnn", "ulmfit"]  # over the batch
STEADY = {"batch_size": 11, "sequence_length": 12, "vocabulary_size": 300, "learning_rate": 0.01}
STEADY |= {"scheduled_sampling": False, "averaging": 0.0}
DOCUMENTS = np.arange(33)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_synthetic_corpus(folder, train=200, test=0)
    return build_corpus(Source((str(folder / "train.jsonl"),), "subclass"), None, folder)


def trainer_of(name, corpus, device, pretrained=None, **changes):
    """A small network with no dropout, whose draws would differ with the shape of a batch."""
    parameters = import_module(f"hpo.spaces.{name.replace('-', '_')}").ENTRY.parameters
    given = SMALL[name] | STEADY | {key: 0.0 for key in parameters if "dropout" in key} | changes
    config = {key: given.get(key, each.default) for key, each in parameters.items()}
    start = {"horizon": 4, "seed": 0, "device": device, "pretrained": pretrained}
    return new_trainer(name, config, corpus, DOCUMENTS, **start)


def limit_memory(network, method, documents):
    """More documents than that fail, and in training only once they have left gradients behind."""
    real, sizes = getattr(network, method), []

    def limited(batch, *others):
        found = real(batch, *others)
        sizes.append(len(others[0] if method == "loss" else found[0]))
        if sizes[-1] > documents:
            if method == "loss":
                found.backward()
            raise torch.OutOfMemoryError("injected")
        return found

    setattr(network, method, limited)
    return sizes


@pytest.mark.parametrize("kernels", ["", "portable"])
@pytest.mark.parametrize("name", [name for name in NETWORKS if name not in NORMALISED])
def test_a_batch_in_parts_gives_the_whole_batch_s_update(
    monkeypatch, float32, tmp_path, corpus, device, name, kernels
):
    monkeypatch.setenv("HPO_KERNELS", kernels)
    monkeypatch.setattr("hpo.models.adam.EPSILON", 1e-3)  # or it magnifies the rounding of a zero
    device = device if kernels else "cpu"  # where Adam puts off its moves of the word vectors
    if name == "bert":
        pytest.importorskip("transformers")
        write_encoder(tmp_path)
    pretrained = tmp_path if name == "bert" else None
    whole, parted = (trainer_of(name, corpus, device, pretrained) for _ in range(2))
    for module in (*whole.model.modules(), *parted.model.modules()):
        if isinstance(module, torch.nn.Dropout):  # an encoder's own
            module.p = 0.0
    first = {key: each.clone() for key, each in whole.model.state_dict().items()}
    sizes = limit_memory(parted.model, "loss", 3)
    assert parted.train_epoch() == pytest.approx(whole.train_epoch(), rel=1e-4)
    assert sizes == [11, 6, *[3, 3, 3, 2] * 3]
    expected = whole.model.state_dict()
    torch.testing.assert_close(parted.model.state_dict(), expected, atol=2e-5, rtol=0)
    assert max((expected[key] - first[key]).float().abs().max() for key in first) > 5e-4


@pytest.mark.parametrize("name", NORMALISED)
def test_a_batch_whose_documents_affect_each_other_is_never_split(corpus, device, name):
    trainer = trainer_of(name, corpus, device, sequence_length=64)
    sizes = limit_memory(trainer.model, "loss", 3)
    with pytest.raises(torch.OutOfMemoryError):
        trainer.train_epoch()
    assert sizes == [11]


def test_only_a_lack_of_memory_is_retried_and_not_below_one_document(corpus, device):
    trainer = trainer_of("kim-cnn", corpus, device)
    sizes = limit_memory(trainer.network, "loss", 0)
    with pytest.raises(torch.OutOfMemoryError):
        trainer.train_epoch()
    assert sizes == [11, 6, 3, 2, 1]

    trainer = trainer_of("kim-cnn", corpus, device)
    trainer.network.loss = lambda *_: torch.ones(2) @ torch.ones(3)
    with pytest.raises(RuntimeError, match="size"):
        trainer.train_epoch()
    assert trainer._parts == 1


def test_ranking_takes_fewer_texts_at_once_where_memory_lacks(corpus, device):
    classifier = Classifier(trainer_of("kim-cnn", corpus, device).model, {})
    texts = ["\n".join(corpus.sections_of(document))[: 9 * document] for document in range(9)]
    expected = classifier.predict(texts)
    limit_memory(classifier.model, "rank", 2)
    for found, each in zip(classifier.predict(texts), expected, strict=True):
        assert found.labels == each.labels
        assert found.probabilities == pytest.approx(each.probabilities, abs=1e-5)


@pytest.mark.parametrize("is_resident", [True, False])
@pytest.mark.parametrize("name", ["kim-cnn", "ral", "ral-transformer"])
def test_the_gpu_s_code_trains_as_the_cpu_s_and_its_model_loads_there(
    monkeypatch, float32, tmp_path, corpus, device, name, is_resident
):
    monkeypatch.setattr("hpo.models.adam.EPSILON", 1e-3)
    monkeypatch.setattr(resident, "_MOST_TOKENS", 10**6 * is_resident)
    texts = ["", *("\n".join(corpus.sections_of(document)) for document in range(40, 44))]
    with monkeypatch.context() as patch:
        patch.setenv("HPO_KERNELS", "portable")
        trainer = trainer_of(name, corpus, device)
        loss = trainer.train_epoch()
        classifier = Classifier(trainer.model, {"model": name})
        classifier.save(tmp_path)
        there = classifier.predict(texts)
    assert trainer_of(name, corpus, "cpu").train_epoch() == pytest.approx(loss, rel=1e-3)
    for found, each in zip(Classifier.load(tmp_path, "cpu").predict(texts), there, strict=True):
        assert found.probabilities == pytest.approx(each.probabilities, abs=1e-4)


class Waits(TorchDispatchMode):
    """Notes the operations that a GPU's host would have to wait for."""

    def __init__(self, on_the_host):
        super().__init__()
        self.seen, self._on_the_host = [], on_the_host

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name = function.overloadpacket.__name__
        is_masked = name in ("index", "index_put_") and any(
            each is not None and each.dtype == torch.bool for each in arguments[1]
        )
        is_read = name == "_local_scalar_dense" and arguments[0] is not self._on_the_host
        if is_masked or is_read or name in ("nonzero", "masked_select", "_unique2", "equal"):
            self.seen.append(name)
        return function(*arguments, **options or {})


@contextmanager
def forbidding_waits(device):
    if device == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("kernels", ["", "portable"])
def test_a_kim_cnn_step_never_waits_for_the_device(monkeypatch, corpus, device, kernels):
    monkeypatch.setenv("HPO_KERNELS", kernels)
    changes = {"dropout": 0.5, "word_dropout": 0.3, "averaging": 0.3, "other_labels": 0.2}
    trainer = trainer_of("kim-cnn", corpus, device if kernels else "cpu", **changes)
    with forbidding_waits(device), Waits(trainer._adam.state()[0]) as waits:
        trainer.step(DOCUMENTS[:11])
    assert bool(waits.seen) == (not kernels), waits.seen  # the CPU's own code does wait


def test_dropped_words_close_up_alike_on_every_device(monkeypatch, corpus):
    batch = trainer_of("kim-cnn", corpus, "cpu").network.batch(corpus.texts, DOCUMENTS)
    found = []
    for kernels in ("", "portable"):
        monkeypatch.setenv("HPO_KERNELS", kernels)
        torch.manual_seed(0)
        dropped = drop_words(batch, 0.4)
        found.append([np.trim_zeros(row, "b").tolist() for row in dropped.tokens.numpy()])
        assert list(map(len, found[-1])) == dropped.lengths.tolist()
    assert found[0] == found[1]


def test_training_goes_on_while_its_checkpoint_is_written(monkeypatch, tmp_path, corpus, device):
    monkeypatch.setenv("HPO_KERNELS", "portable")
    trainer, has_ended, write = (
        trainer_of("kim-cnn", corpus, device),
        threading.Event(),
        Trainer._write,
    )

    def slow_write(*arguments):
        assert has_ended.wait(60)
        write(*arguments)

    def objective(job):
        polls, epoch = iter(range(99)), trainer.train_epoch
        trainer.train_epoch = lambda _: epoch(lambda: next(polls) == 4)
        text.train_to_budget(
            job, trainer, lambda _: trainer.epochs_done < 3 or has_ended.set() or 0
        )
        raise OSError("the worker is lost")

    monkeypatch.setattr(Trainer, "_write", slow_write)
    (tmp_path / FILES).mkdir()
    job = Job(trial=0, config={}, start=0, budget=3, seed=0)
    Attempt(job, tmp_path, lambda _: None).run(objective, "cuda", tmp_path)

    resumed = trainer_of("kim-cnn", corpus, device)
    resumed.restore(tmp_path / FILES)
    assert resumed.epochs_trained == read_manifest(tmp_path).budget == 4 / 3
    resumed.train_epoch(), resumed.train_epoch()
    torch.testing.assert_close(
        resumed.network.state_dict(),
        trainer.network.state_dict(),
        atol=1e-3 * (device == "cuda"),
        rtol=0,
    )
