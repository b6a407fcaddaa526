import math
from functools import partial

import numpy as np
import pytest
import torch
from plain_ral import PlainRal

from hpo.catalogue import MODELS
from hpo.models.classifier import Classifier
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.texts import FIRST_WORD, Texts
from hpo.models.kernels import attention
from hpo.models.networks.base import Progress
from hpo.models.ranking import rank_texts
from hpo.models.registry import model_class
from hpo.models.task import Examples, Task
from hpo.models.training import Trainer
from hpo.spaces.building import build_space, fixed_config

WORDS = [first + second for first in "abcdef" for second in "uvwxyz"]
TREES = {
    "flat": (LabelScheme(), ["red", "green", "blue"]),
    "single": (LabelScheme(), ["only"]),
    "patent": (LabelScheme("patent", "subclass"), ["H04L", "G06F", "G06K", "G01N", "A01B", "H04W"]),
    "uneven": (LabelScheme("path"), ["a/b/c", "a", "a/b", "a/b/d/e", "f", "g/h", "a/i", "g/j"]),
}
SMALL = {
    "ral": {"cell_size": 24, "attention_size": 19, "encoder_filters": 17},
    "ral-transformer": {"encoder_layers": 1, "decoder_layers": 2, "heads": 3, "head_size": 7},
}
each_model = pytest.mark.parametrize("model", SMALL)
each_tree = pytest.mark.parametrize("tree", TREES)
close = partial(torch.testing.assert_close, atol=2e-5, rtol=1e-4)


def network_of(model, tree, titles=None, seed=0, **parameters):
    torch.manual_seed(seed)
    scheme, labels = TREES[tree] if isinstance(tree, str) else tree
    values = SMALL[model] | {"embedding_size": 12} | parameters
    config = fixed_config(MODELS[model].parameters, values)
    return model_class(model)(config, Task(WORDS, labels, scheme, titles or {}))


def shaken(network):
    """As after training: no weight is zero, and no two paths tie."""
    with torch.no_grad():
        for weights in network.parameters():
            weights += 0.3 * torch.randn_like(weights)
        network.word_table.weight[0] = 0
    return network.eval()


def texts_of(rows):
    lengths = np.array([len(row) for row in rows])
    tokens = np.array([token for row in rows for token in row], np.int32)
    return Texts(tokens, np.cumsum(lengths) - lengths, lengths)


def batch_of(network, lengths=(5, 0, 1, 23, 9, 2, 14, 7)):
    rng = np.random.default_rng(0)
    texts = texts_of([rng.integers(1, FIRST_WORD + len(WORDS), length) for length in lengths])
    return network.batch(texts, np.arange(len(texts)))


def keyword_examples(labels, count=160, seed=0):
    """Label i's texts hold word i twice, among words that say nothing."""
    rng = np.random.default_rng(seed)
    targets = np.arange(count) % labels
    noise = [rng.integers(labels, len(WORDS), rng.integers(0, 6)) for _ in targets]
    rows = [rng.permutation([key, key, *rest]) for key, rest in zip(targets, noise, strict=True)]
    return Examples(texts_of([row + FIRST_WORD for row in rows]), targets)


@each_tree
@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(("depth", "kernel"), [(0, 3), (1, 1), (2, 3), (3, 4)])
def test_loss_and_gradients_equal_the_plain_versions(monkeypatch, tree, portable, depth, kernel):
    monkeypatch.setenv("HPO_KERNELS", "portable" * portable)
    ours = shaken(network_of("ral", tree, encoder_depth=depth, encoder_kernel=kernel)).train()
    plain, batch, progress = PlainRal(ours), batch_of(ours), Progress(45, 100)
    targets = torch.arange(8) % len(ours.labels)
    torch.manual_seed(1)  # both draw the recurrent dropout, then who is taught at each level
    loss = ours.loss(batch, targets, progress)
    torch.manual_seed(1)
    expected = -plain.follow(batch.tokens, targets, ours.teacher_share(progress))[0].mean()
    (loss + expected).backward()
    close(loss, expected)
    gradients = plain.translate({name: each.grad for name, each in ours.named_parameters()})
    close(gradients, {name: plain.get_parameter(name).grad for name in gradients})


def test_attention_is_exact_where_tanh_saturates():
    keys = torch.linspace(-40, 40, 4001)[:, None]
    rows, lengths = torch.arange(4001, dtype=torch.int32)[None], torch.tensor([4001]).int()
    texts = attention.Attended(keys, keys, rows, lengths)
    _, weights = attention.attend(texts, torch.zeros(1, 1), torch.tensor([0]), torch.ones(1))
    scores = (weights[0] / weights[0, 2000]).log()
    torch.testing.assert_close(scores, keys[:, 0].tanh(), atol=2e-6, rtol=0)


@each_tree
@pytest.mark.parametrize(("width", "penalty"), [(1, 0.0), (2, 0.0), (3, 0.5), (8, 0.5)])
@torch.no_grad()
def test_ranking_equals_the_plain_versions(tree, width, penalty):
    ours = shaken(network_of("ral", tree, beam_width=width, coverage_penalty=penalty))
    batch, top = batch_of(ours), min(width, len(ours.labels))
    close(ours.rank(batch, top), PlainRal(ours).eval().rank(batch.tokens, top))


@each_model
@each_tree
@torch.no_grad()
def test_a_beam_as_wide_as_the_tree_equals_scoring_every_path(model, tree):
    network = shaken(network_of(model, tree, beam_width=100))
    for length in (0, 11):
        batch, every = batch_of(network, [length]), torch.arange(len(network.labels))
        losses = [network.loss(batch, label[None], Progress(0, 1)) for label in every]
        expected, order = (-torch.stack(losses)).exp().sort(descending=True)
        close(network.rank(batch, len(every)), (order[None], expected[None]))
        close(expected.sum(), torch.tensor(1.0))


@each_model
def test_a_large_tree_yields_distinct_labels_however_many_are_asked_for(model):
    labels = [f"{a}/{b}/{c}" for a in range(8) for b in range(50) for c in range(1 + b)]
    network = shaken(network_of(model, (LabelScheme("path"), labels), beam_width=2))
    ranked, probabilities = rank_texts(network, keyword_examples(4, 20).texts, 40)
    assert all(len(set(row)) == 40 for row in ranked)
    assert (probabilities > 0).all()
    assert (np.diff(probabilities) <= 0).all()


@each_model
def test_a_diverged_network_still_yields_valid_labels(model):
    network = network_of(model, "uneven", coverage_penalty=0.1)
    network.word_table.weight.data[1:] = torch.nan
    labels, probabilities = rank_texts(network, texts_of([[4, 5]]), 8)
    assert sorted(labels[0]) == sorted(network.labels)
    assert not probabilities.any()


@each_model
@pytest.mark.parametrize("text", [[], [5], [9, 4, 9]])
def test_a_prediction_ignores_its_batch_mates(model, text):
    network = shaken(network_of(model, "uneven", beam_width=3, coverage_penalty=0.2))
    long_text = np.random.default_rng(0).integers(1, 30, 250)
    labels, alone = rank_texts(network, texts_of([text]), 3)
    labels_beside, beside = rank_texts(network, texts_of([long_text, text, [7]]), 3)
    assert labels_beside[1] == labels[0]
    np.testing.assert_allclose(beside[1], alone[0], atol=1e-5)


@each_model
@torch.no_grad()
def test_each_level_of_a_path_has_its_attention(model):
    network = shaken(network_of(model, "uneven"))
    batch, labels = batch_of(network), torch.arange(8)
    for document, levels in enumerate(network.explain(batch, labels)):
        length = int(batch.lengths[document])
        assert tuple(e.node for e in levels) == network.task.scheme.path(network.labels[document])
        for depth, evidence in enumerate(levels):
            assert [span[:2] for span in evidence.spans] == [(i, i + 1) for i in range(length)]
            weights = torch.tensor([span[2] for span in evidence.spans])
            close(weights.sum(), torch.tensor(float(length > 0)))
            if model == "ral":
                expected = PlainRal(network).eval().follow(batch.tokens, labels)[1]
                close(weights, expected[document, depth, :length])


def test_a_label_embedding_averages_its_title_and_ancestors():
    titles = {
        "G": "au av",
        "G06": "bu, unheard",
        "G06F": "cu",
        "G06N": "du",
        "B": "eu",
        "B23": "fu",
    }
    network = network_of("ral", "patent", titles)
    assert network.labels == [*TREES["patent"][1], "G06N"]
    network.prepare(keyword_examples(6))
    word = dict(zip(WORDS, network.word_table.weight[FIRST_WORD:], strict=True))
    node = dict(zip(network.tree.names, network.label_embeddings, strict=True))
    close(node["G"], (word["au"] + word["av"]) / 2)
    close(node["G06"], (word["bu"] + node["G"]) / 2)
    close(node["G06N"], (word["du"] + node["G06"] + node["G"]) / 3)
    assert "G06N" in rank_texts(network, texts_of([[3]]), 7)[0][0]


def test_without_a_title_the_typical_words_describe_a_label():
    network = network_of("ral", "flat")
    common, own = list(range(2, 6)) * 3, [list(range(first, first + 10)) for first in (6, 16, 26)]
    network.prepare(Examples(texts_of([common + words for words in own]), np.arange(3)))
    node = dict(zip(network.tree.names, network.label_embeddings, strict=True))
    for label, words in zip(network.labels, own, strict=True):
        close(node[label], network.word_table.weight[words].mean(dim=0))


def test_scheduled_sampling_is_the_papers_and_scales_to_any_run():
    share = network_of("ral", "flat").teacher_share
    for step in (0, 100_000, 125_000, 200_000):
        papers = 13_000 / (13_000 + math.exp(step / 13_000))
        assert share(Progress(step, 300_000)) == pytest.approx(papers, abs=0.03)
    for total in (200, 10**8):
        assert share(Progress(int(0.415 * total), total)) == pytest.approx(0.5, abs=1e-3)
    assert 0 < share(Progress(0, 1)) < 1
    assert network_of("ral", "flat", scheduled_sampling=False).teacher_share(Progress(9, 10)) == 1


@each_model
def test_a_model_learns_and_survives_saving(model, tmp_path):
    network = network_of(model, "uneven", {"g/k": "fz"}, learning_rate=0.01, batch_size=16)
    examples, unseen = keyword_examples(8), keyword_examples(8, 80, seed=1)
    network.prepare(examples)
    trainer = Trainer(network, examples, horizon=12, seed=0)
    for _ in range(12):
        trainer.train_epoch()
    guesses = np.array(rank_texts(network, unseen.texts, 1)[0])[:, 0]
    assert np.mean(guesses == np.array(network.labels)[unseen.targets]) > 0.9

    classifier, texts = Classifier(network, {"model": model}), ["av fz av", "", "unheard"]
    classifier.save(tmp_path)
    assert Classifier.load(tmp_path, "cpu").predict(texts, 9) == classifier.predict(texts, 9)


@each_model
def test_a_resumed_run_ends_on_the_very_same_weights(model, tmp_path):
    def new_trainer(seed):
        network = network_of(model, "uneven", seed=seed, dropout=0.2, word_dropout=0.5)
        return Trainer(network, keyword_examples(8, 100), horizon=2, seed=5)

    unbroken = new_trainer(0)
    losses = [unbroken.train_epoch() for _ in range(2)]
    stopped, polls = new_trainer(0), iter(range(100))
    stopped.train_epoch(lambda: next(polls) == 2)
    stopped.save(tmp_path)
    resumed = new_trainer(1)
    resumed.restore(tmp_path)
    assert [resumed.train_epoch() for _ in range(2)] == losses
    close(resumed.network.state_dict(), unbroken.network.state_dict(), atol=0, rtol=0)


def test_the_space_has_filters_only_with_an_encoder_and_a_rate_only_on_request():
    parameters = MODELS["ral"].parameters
    space = build_space(parameters, {}).searched
    space.seed(0)
    assert "learning_rate" not in space
    for config in map(dict, space.sample_configuration(30)):
        assert ("encoder_filters" in config) == (config["encoder_depth"] > 0)
    wider = build_space(parameters, {"learning_rate": {"low": 1e-4, "high": 1e-2}})
    assert wider.searched["learning_rate"].log
