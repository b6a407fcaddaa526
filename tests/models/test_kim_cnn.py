from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from textbook import TextbookKimCnn

from hpo.models import training
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.texts import FIRST_WORD, Texts
from hpo.models.kernels import windows, windows_cpu, windows_portable
from hpo.models.networks import kim_cnn
from hpo.models.networks.base import Progress
from hpo.models.ranking import rank_texts
from hpo.models.task import Examples, Task
from hpo.models.training import Trainer
from hpo.spaces.building import fixed_config
from hpo.spaces.kim_cnn import KIM_CNN

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def network_of(words, seed=0, **parameters):
    torch.manual_seed(seed)
    task = Task([f"w{index}" for index in range(words)], list("abcd"), LabelScheme())
    return kim_cnn.KimCnn(fixed_config(KIM_CNN, parameters), task)


def texts_of(rows):
    lengths = np.array([len(row) for row in rows])
    tokens = np.array([token for row in rows for token in row], np.int32)
    return Texts(tokens, np.cumsum(lengths) - lengths, lengths)


def zipf_examples(count, words, seed=0):
    rng = np.random.default_rng(seed)
    rows = [FIRST_WORD + rng.zipf(1.2, rng.integers(0, 30)) % words for _ in range(count)]
    return Examples(texts_of(rows), rng.integers(0, 4, count))


@pytest.mark.parametrize(("device", "portable"), [("cpu", False), *((d, True) for d in DEVICES)])
@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    rows=st.lists(st.lists(st.integers(1, 7), max_size=12), min_size=1, max_size=5),
    region_size=st.integers(1, 15),
    region_count=st.integers(1, 3),
    filters=st.sampled_from([1, 5, 64, 131]),
    embedding_size=st.sampled_from([1, 7, 64, 150]),
    ties=st.booleans(),
    small_blocks=st.booleans(),
)
def test_loss_and_gradients_equal_the_textbooks(
    device, portable, rows, ties, small_blocks, **parameters
):
    ours = network_of(6, dropout=0.0, **parameters)
    with torch.no_grad():
        # Multiples of a power of two add up exactly, so both sides see the very same ties.
        ours.bias.copy_(torch.randint(-160, 161, ours.bias.shape) / 2**14)
        steps = 1 if ties else 100
        for weights in (ours.word_table.weight[1:], *ours.taps):
            weights.copy_(torch.randint(-steps, steps + 1, weights.shape) / (8 if ties else 1024))
    textbook = TextbookKimCnn(ours)
    batch = ours.to(device).batch(texts_of(rows), np.arange(len(rows)))
    targets = torch.arange(len(rows)) % 4
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HPO_KERNELS", "portable" * portable)
        if small_blocks:
            patch.setattr(windows_cpu, "_TABLE_BYTES", 1)
            patch.setattr(windows_portable, "_BLOCK_ENTRIES", 3000)
        loss = ours.loss(batch, targets.to(device), Progress(0, 1))
        loss.backward()
    expected = torch.nn.functional.cross_entropy(textbook(batch.tokens.cpu()), targets)
    expected.backward()

    close = partial(torch.testing.assert_close, atol=1e-5, rtol=1e-4, check_device=False)
    close(loss, expected)
    close(ours.word_table.weight.grad, textbook.embedding.weight.grad)
    close(ours.output.weight.grad, textbook.output.weight.grad)
    close(ours.bias.grad, torch.cat([each.bias.grad for each in textbook.convolutions]))
    for taps, convolution in zip(ours.taps, textbook.convolutions, strict=True):
        close(taps.grad.permute(1, 2, 0), convolution.weight.grad)


def test_bfloat16_products_keep_the_gradient_close():
    examples = zipf_examples(32, 200)
    gradients = []
    for lowered in (False, True):
        network = network_of(200, dropout=0.0)
        batch = network.batch(examples.texts, np.arange(32))
        with torch.autocast("cpu", torch.bfloat16, enabled=lowered):
            loss = network.loss(batch, torch.from_numpy(examples.targets), Progress(0, 1))
        loss.backward()
        gradients.append(torch.cat([each.grad.flatten() for each in network.parameters()]))
    assert 0.99 < torch.cosine_similarity(*gradients, dim=0) < 1 - 1e-7


def test_a_bfloat16_table_gives_each_filter_its_own_window(monkeypatch):
    torch.manual_seed(0)
    vectors, taps = torch.randint(-2, 3, (9, 5)).float(), torch.randint(-2, 3, (3, 150, 5)).float()
    vectors[0] = 0
    inputs = (vectors, taps, torch.randint(1, 9, (4, 30)).int(), torch.full((4,), 30).int())
    with torch.autocast("cpu", torch.bfloat16):  # which holds such small whole numbers exactly
        found = windows.window_maxima(*inputs)
    monkeypatch.setenv("HPO_KERNELS", "portable")
    assert all(map(torch.equal, found, windows.window_maxima(*inputs)))


def test_training_follows_pytorchs_dense_adam(monkeypatch):
    monkeypatch.setattr(training, "fast_precision", lambda _: torch.autocast("cpu", enabled=False))
    examples = zipf_examples(400, 3000)
    network = network_of(3000, dropout=0.0, batch_size=1, filters=4, embedding_size=8)
    textbook = TextbookKimCnn(network)
    first_vectors = network.word_table.weight.detach().clone()
    trainer = Trainer(network, examples, horizon=1, seed=0)
    adam = torch.optim.Adam(textbook.parameters(), lr=1e-3)
    for document in np.arange(400).reshape(-1, 1):  # most words then rest for hundreds of steps
        trainer.step(document)
        adam.zero_grad()
        logits = textbook(network.batch(examples.texts, document).tokens)
        targets = torch.from_numpy(examples.targets[document])
        torch.nn.functional.cross_entropy(logits, targets).backward()
        adam.step()
    vectors, rows = network.word_table(torch.arange(len(first_vectors)))
    assert (vectors[rows] - first_vectors).abs().max() > 0.02
    torch.testing.assert_close(vectors[rows], textbook.embedding.weight, atol=2e-5, rtol=0)


@pytest.mark.parametrize("steps_before_stop", [0, 3, 7, 12])
def test_a_resumed_run_ends_on_the_very_same_weights(tmp_path, steps_before_stop):
    def new_trainer(seed):
        network = network_of(500, seed, batch_size=16, filters=20, embedding_size=24)
        return Trainer(network, zipf_examples(100, 500), horizon=3, seed=5)

    unbroken = new_trainer(0)
    losses = [unbroken.train_epoch() for _ in range(3)]

    stopped, polls = new_trainer(0), iter(range(100))
    while stopped.train_epoch(lambda: next(polls) == steps_before_stop) is not None:
        pass
    stopped.save(tmp_path)
    resumed = new_trainer(1)
    resumed.restore(tmp_path)
    first = resumed.epochs_done
    assert first == steps_before_stop // 7
    assert [resumed.train_epoch() for _ in range(first, 3)] == losses[first:]
    torch.testing.assert_close(
        resumed.network.state_dict(), unbroken.network.state_dict(), atol=0, rtol=0
    )


@pytest.mark.parametrize("text", [[], [5], [9, 4, 9]])
def test_a_prediction_ignores_its_batch_mates(text):
    network = network_of(300)
    long_text = np.random.default_rng(0).integers(1, 300, 1500)
    labels, alone = rank_texts(network, texts_of([text]), 4)
    labels_beside, beside = rank_texts(network, texts_of([long_text, text]), 4)
    assert labels_beside[1] == labels[0]
    np.testing.assert_allclose(beside[1], alone[0], atol=1e-6)


def test_words_that_training_never_saw_hardly_change_a_prediction():
    network = network_of(50, region_size=1, region_count=1, filters=64, embedding_size=16)
    trainer = Trainer(network, zipf_examples(200, 50), horizon=5, seed=0)
    for _ in range(5):
        trainer.train_epoch()
    known, unseen = [FIRST_WORD, FIRST_WORD + 7], FIRST_WORD + 999
    chances = rank_texts(network, texts_of([known, [*known, unseen]]), 4)[1]
    assert np.allclose(chances[0], chances[1], atol=1e-3)
