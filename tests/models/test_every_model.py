"""What every model promises, ours and a user's own."""

import json
import os

import numpy as np
import pytest
import tomlkit
import torch
from commands import hpo, hpo_json
from small_models import CUES, EXAMPLES, OWN, SMALL, rows, write_encoder, write_task

import hpo as api
from hpo.catalogue import MODELS, find_entry
from hpo.models.classifier import Classifier
from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.source import Source
from hpo.models.starting import new_trainer
from hpo.searching import run_search
from hpo.spaces.building import fixed_config
from hpo.text_study import prepare

EPOCHS = 6
ODD_TEXTS = ["", "…", "seed", "unheard\u00a0of 特許 \ud83d", "the router. " * 900]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    write_task(folder)
    write_encoder(folder / "encoder")
    return folder


@pytest.fixture(autouse=True)
def _own_model(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES), prepend=os.pathsep)


def trainer_of(name, folder, *, seed=0, pretrained=None, titles=None, **changes):
    corpus = build_corpus(Source((str(folder / "train.jsonl"),)), None, folder / "cache")
    config = fixed_config(find_entry(name).parameters, SMALL[name] | changes)
    pretrained = folder / "encoder" if name == "bert" else pretrained
    settings = {"horizon": EPOCHS, "seed": seed, "pretrained": pretrained, "titles": titles}
    return new_trainer(name, config, corpus, np.arange(len(corpus)), **settings)


def trained(name, trainer):
    while trainer.epochs_done < (EPOCHS if find_entry(name).epochs else 1):
        assert np.isfinite(trainer.train_epoch())
    return Classifier(trainer.model, {"model": name})


def table(classifier, texts):
    """(texts, labels in the order of CUES)"""
    answers = classifier.predict(texts, top=len(CUES))
    return np.array([[a.probabilities[a.labels.index(label)] for label in CUES] for a in answers])


def accuracy(classifier):
    unseen = list(rows(100, seed=2))
    answers = classifier.predict([row["text"] for row in unseen], top=1)
    return np.mean([a.labels == row["labels"][:1] for a, row in zip(answers, unseen, strict=True)])


def write_file(folder, name, parameters, **tables):
    parameters = parameters | ({"pretrained": "encoder"} if name == "bert" else {})
    data = {"train": "train.jsonl", "test": "test.jsonl"}
    path = folder / f"{name.partition(':')[0]}.toml"
    document = {"data": data, "model": {"name": name}, "parameters": parameters} | tables
    path.write_text(tomlkit.dumps(document))
    return path


def test_no_model_is_left_out():
    assert {*MODELS, OWN} == set(SMALL)


@pytest.mark.parametrize(
    ("name", "changes"), [*((name, {}) for name in SMALL), ("bert", {"fine_tune": False})]
)
def test_it_learns_and_predicts_the_same_once_loaded(name, changes, folder, tmp_path):
    classifier = trained(name, trainer_of(name, folder, **changes))
    assert accuracy(classifier) >= (0.9 if not changes else 0.6)  # a random encoder tells less

    classifier.save(tmp_path)
    loaded = api.load_model(tmp_path)
    together = table(loaded, ODD_TEXTS)
    # While it trains, an encoder that stays as it is runs in bfloat16.
    np.testing.assert_allclose(together, table(classifier, ODD_TEXTS), atol=0.02 if changes else 0)
    alone = np.concatenate([table(loaded, [text]) for text in ODD_TEXTS])
    np.testing.assert_allclose(together, alone, atol=1e-4)
    assert name == "deeppatent" or np.allclose(together.sum(axis=1), 1, atol=1e-4)
    assert {file.suffix for file in tmp_path.rglob("*.*")} == {".json", ".safetensors"}


@pytest.mark.parametrize(
    ("name", "steps"),
    [("kim-cnn", 17), *((name, 3) for name in ("han", "vdcnn", "bert", "ulmfit"))]
    + [("ulmfit", steps) for steps in (25, 30)],
)
def test_a_resumed_run_is_the_unbroken_one(name, steps, folder, tmp_path):
    def after_two_epochs(trainer):
        while trainer.epochs_done < 2:
            trainer.train_epoch()
        return table(Classifier(trainer.model, {}), ODD_TEXTS)

    unbroken = after_two_epochs(trainer_of(name, folder))
    stopped, polls = trainer_of(name, folder), iter(range(1000))
    while stopped.train_epoch(lambda: next(polls) == steps) is not None:
        pass
    stopped.save(tmp_path)
    resumed = trainer_of(name, folder)
    resumed.restore(tmp_path)
    assert resumed.epochs_trained == stopped.epochs_trained > 0
    np.testing.assert_array_equal(after_two_epochs(resumed), unbroken)


@pytest.mark.parametrize("name", SMALL)
def test_a_study_can_train_configs_of_its_space(name, folder, tmp_path):
    small = {key: each for key, each in SMALL[name].items() if key != "learning_rate"}
    small |= {"feedforward_ratio": 1} if name == "ral-transformer" else {}
    prepared = prepare(write_file(folder, name, small, search={"max_epochs": 1, "total_epochs": 2}))
    here = {"workers": prepared.file.workers, "in_process": True, "identity": {}, "notes": {}}
    inputs = prepared.objective.recipe.inputs
    study = run_search(prepared.search, prepared.objective, tmp_path, inputs=inputs, **here)
    assert list(study.to_frame().status) == ["ok", "ok"]


def test_all_retrain_as_one_ensemble(folder, tmp_path):
    configs = [write_file(folder, name, SMALL[name], training={"epochs": 2}) for name in SMALL]
    out, settings = tmp_path / "all", ("--ensemble", "--set", "workers.local=1")
    (saved,) = hpo_json("retrain", *configs, "--out", out, *settings)["models"]
    assert saved["test"]["accuracy"] == 1

    out = out.rename(tmp_path / "moved")
    texts = [row["text"] for row in rows(50, seed=1)]
    logs = [np.log(table(api.load_model(out / each.stem), texts) + 1e-5) for each in configs]
    expected = np.exp(np.mean(logs, axis=0))
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(table(api.load_model(out), texts), expected, atol=1e-4)
    lines = hpo("predict", out, folder / "test.jsonl", "--json").stdout.splitlines()
    firsts = [json.loads(line)["probabilities"][0] for line in lines]
    np.testing.assert_allclose(firsts, expected.max(axis=1), atol=1e-3)


def test_an_ensemble_is_refused_what_it_cannot_join(folder, tmp_path):
    svm = write_file(folder, "linear-svm", {})
    bayes = write_file(folder, "naive-bayes", {}, data={"train": "train.jsonl", "level": "class"})
    with pytest.raises(api.InputError, match="another level"):
        api.retrain([svm, bayes], tmp_path / "a")
    (tmp_path / "notes.txt").touch()
    with pytest.raises(api.InputError, match="something other than a model"):
        api.retrain([svm, bayes], tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]


def test_a_study_of_a_model_without_epochs_has_one_rung(folder, tmp_path):
    file = write_file(folder, "naive-bayes", {}, search={"total_epochs": 30}, workers={"local": 1})
    study = api.run(file, tmp_path / "study")
    assert {job.budget for job in study.jobs} == {1}
    baseline = [each.result.score for each in study.ended if each.job.purpose == "baseline"]
    assert baseline and min(baseline) > 0.9
    hpo("export", tmp_path / "study", "--out", tmp_path / "best.toml")
    assert accuracy(api.retrain(tmp_path / "best.toml", tmp_path / "model")) == 1


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("linear-svn", {}, "Did you mean 'linear-svm'"),
        ("nowhere:Model", {}, "PYTHONPATH"),
        ("json:dumps", {}, "is not a model"),
        ("hpo.models.networks.flat:FlatNetwork", {}, "lacks forward"),
        ("hpo.models.networks.gru:Gru", {}, "declares no parameters"),
        ("vdcnn", {"depth": 10}, "Choose from: 9, 17, 29"),
        ("vdcnn", {"depth": {"low": 9, "high": 17}}, "no range"),
        ("ulmfit", {"pretrained": "."}, "holds no weights"),
    ],
)
def test_a_bad_model_is_refused_before_any_work(name, parameters, message, folder):
    with pytest.raises(api.InputError, match=message):
        prepare(write_file(folder, name, parameters))


def test_deeppatent_learns_a_documents_other_labels(folder):
    model = trained("deeppatent", trainer_of("deeppatent", folder))
    plough = dict(zip(CUES, table(model, ["a plough of the device"])[0], strict=True))
    assert plough["A01B"] > 0.9 and 0.05 < plough["G06F"] < 0.6 and plough["H04L"] < 0.05


def test_other_labels_draw_probability_to_themselves(folder):
    texts, second = [row["text"] for row in rows(100, seed=2) if row["labels"][0] != "G06F"], 3
    trainers = (
        trainer_of("kim-cnn", folder, other_labels=p, label_smoothing=0.0, word_dropout=0.0)
        for p in (0.0, 0.8)
    )
    shares = [table(trained("kim-cnn", trainer), texts)[:, second] for trainer in trainers]
    assert shares[0].mean() < 0.03 and 0.1 < shares[1].mean() < 0.35  # 0.8 of a quarter


def test_ulmfit_takes_up_a_saved_language_model(folder, tmp_path):
    (first := trained("ulmfit", trainer_of("ulmfit", folder))).save(tmp_path)
    second = trainer_of("ulmfit", folder, seed=1, pretrained=tmp_path, vocabulary_size=5).model
    theirs, ours = first.model.state_dict(), second.state_dict()
    assert (ours["word_table.weight"][2:] == theirs["word_table.weight"][2:7]).all()
    assert (ours["lstms.1.weight_hh_l0"] == theirs["lstms.1.weight_hh_l0"]).all()
    with pytest.raises(api.InputError, match="units"):
        trainer_of("ulmfit", folder, pretrained=tmp_path, units=17)


def test_titles_teach_bert_before_any_document_does(folder):
    trainer = trainer_of("bert", folder, fine_tune=False, title_weight=1000.0, titles=CUES)
    answers = Classifier(trainer.model, {}).predict(CUES.values(), top=1)
    assert [each.labels[0] for each in answers] == list(CUES)


@pytest.mark.parametrize("name", ["linear-svm", "naive-bayes", "leam", "tree-cnn"])
def test_explanations_point_at_the_cue(name, folder):
    model = trained(
        name, trainer_of(name, folder, **({"window_radius": 0} if name == "leam" else {}))
    )
    (explained,) = model.explain(["A device with the Router for means"])
    assert "Router" in explained.reasons[0].spans[0].text


def test_a_model_that_cannot_explain_says_so(folder):
    with pytest.raises(api.InputError, match="cannot point to the words"):
        Classifier(trainer_of("gru", folder).model, {}).explain(["a seed"])


@pytest.mark.parametrize("name", ["kim-cnn", "ral"])
def test_the_extended_space_holds_the_papers(name, folder):
    def space_of(kind):
        random = {"embeddings": "random"}
        return prepare(write_file(folder, name, random, search={"space": kind})).space

    paper, extended = space_of("paper"), space_of("extended")
    assert all(extended.searched[each] == paper.searched[each] for each in paper.searched)
    assert "word_dropout" in extended.searched and paper.fixed["word_dropout"] == 0
    with pytest.raises(api.InputError, match="gru has no extended space"):
        prepare(write_file(folder, "gru", {}, search={"space": "extended"}))


def test_averaged_weights_are_a_weighted_mean_of_those_on_the_way(folder):
    trainer, seen = trainer_of("kim-cnn", folder, averaging=0.5, batch_size=50), []
    for first in [0, 50, 100, 150, 0, 50]:
        trainer.step(np.arange(first, first + 50))
        seen.append(trainer.network.bias.detach().numpy().copy())
    expected = np.average(seen, axis=0, weights=np.arange(1, 7))  # at a half, they rise linearly
    np.testing.assert_allclose(trainer.model.bias, expected, atol=1e-6)


def test_a_checkpoint_leaves_out_an_encoder_that_stays_as_it_is(folder, tmp_path):
    trainer, resumed = (trainer_of("bert", folder, fine_tune=False) for _ in range(2))
    trainer.train_epoch()
    trainer.save(tmp_path)
    resumed.restore(tmp_path)
    torch.testing.assert_close(resumed.model.state_dict(), trainer.model.state_dict())
    (file,) = tmp_path.iterdir()
    assert file.stat().st_size < sum(each.nbytes for each in trainer.model.encoder.parameters()) / 2


def test_the_transformer_can_leave_its_vectors_as_they_are(folder):
    assert np.isfinite(trainer_of("ral-transformer", folder, vector_spread=0.0).train_epoch())


def test_han_reads_sentences_and_long_ones_in_pieces(folder):
    network = trainer_of("han", folder, sequence_length=13).model
    text = "A seed. The 1.5 kernel of a drug with means; ...\nFor the router。特許 of a plough"
    texts = Classifier(network, {}).encode(["", text])
    batch = network.batch(texts, np.arange(2))
    assert batch.counts.tolist() == [1, 5] and batch.lengths.tolist() == [0, 2, 4, 3, 3, 1]
    assert batch.tokens[batch.tokens > 0].tolist() == texts.tokens.tolist()


@pytest.mark.parametrize("repeats", [1, 29])
def test_leams_window_is_a_convolution_over_the_cosines(folder, repeats):
    network = trainer_of("leam", folder, window_radius=2).model
    network.window.data = torch.rand(5)
    classifier = Classifier(network, {})
    text = "the seed of a drug with means for kernel " * repeats
    spans = sorted(classifier.explain([text])[0].reasons[0].spans, key=lambda span: span.start)

    words = network.word_table.weight[classifier.encode([text]).tokens]
    cosines = torch.cosine_similarity(network.label_embeddings[:, None], words[None], dim=2)
    phrases = torch.conv1d(cosines[:, None], network.window[None, None], padding=2)[:, 0]
    expected = phrases.relu().amax(dim=0).softmax(dim=0)
    np.testing.assert_allclose([span.weight for span in spans], expected.detach(), atol=1e-5)
