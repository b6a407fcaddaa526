"""The linear models against scikit-learn's own pipelines, and within their memory."""

import tracemalloc

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from hpo.catalogue import MODELS
from hpo.models.classifier import Classifier
from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.source import Source
from hpo.models.corpus.tokens import tokenize
from hpo.models.starting import new_trainer
from hpo.models.task import Passages
from hpo.spaces.building import fixed_config

TRAIN, UNSEEN = np.arange(1000), np.arange(1000, 2000)


@pytest.fixture(scope="module")
def corpus(synthetic, tmp_path_factory):
    source = Source((str(synthetic / "train.jsonl"),), "subclass")
    return build_corpus(source, None, tmp_path_factory.mktemp("cache"))


def start(name, corpus, warn=print, **values):
    config = fixed_config(MODELS[name].parameters, values)
    return new_trainer(name, config, corpus, TRAIN, horizon=1, seed=0, warn=warn)


def answers(name, corpus):
    (trainer := start(name, corpus)).train_epoch()
    return Classifier(trainer.model, {}).predict(Passages.of_corpus(corpus, UNSEEN).written(), 1)


@pytest.mark.parametrize(
    ("name", "theirs"), [("linear-svm", LinearSVC()), ("naive-bayes", MultinomialNB(alpha=0.01))]
)
def test_the_guesses_are_scikit_learns(name, theirs, corpus):
    pipeline = make_pipeline(TfidfVectorizer(analyzer=tokenize, sublinear_tf=True), theirs)
    labels = np.array(corpus.label_names)[corpus.main_labels[TRAIN]]
    pipeline.fit(Passages.of_corpus(corpus, TRAIN).written(), labels)
    expected = pipeline.predict(Passages.of_corpus(corpus, UNSEEN).written())
    assert np.mean(expected == [each.labels[0] for each in answers(name, corpus)]) >= 0.995


@pytest.mark.parametrize("name", ["linear-svm", "naive-bayes", "hierarchical-svm"])
def test_it_is_right_about_as_often_as_it_claims(name, corpus):
    found = answers(name, corpus)
    truths = np.array(corpus.label_names)[corpus.main_labels[UNSEEN]]
    right = np.mean(truths == [each.labels[0] for each in found])
    assert 0.4 < right < 0.98
    assert np.mean([each.probabilities[0] for each in found]) == pytest.approx(right, abs=0.1)


def test_a_cap_on_memory_holds_and_is_told(corpus):
    def peak_bytes(**values):
        trainer = start("linear-svm", corpus, warnings.append, **values)
        tracemalloc.start()
        trainer.train_epoch(lambda: trainer.epochs_trained > 0.9)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    warnings = []
    assert peak_bytes() > 1e6 and not warnings
    assert peak_bytes(memory_gb=0.001) < 1e6
    assert "of 1,000 documents" in warnings[0]


def test_a_fit_can_pause(corpus):
    whole, paused, shares = start("linear-svm", corpus), start("linear-svm", corpus), []
    whole.train_epoch()
    while paused.train_epoch(lambda: True) is None:
        shares.append(paused.epochs_trained)
    assert len(shares) > 24 and shares == sorted(shares) and shares[-1] < 1
    np.testing.assert_array_equal(paused.model.arrays["weights"], whole.model.arrays["weights"])
