import numpy as np
import pytest

from hpo.errors import InputError
from hpo.models.corpus.splits import draw_split


def word(number):
    return "".join("abcdefghij"[int(digit)] for digit in str(number))


def rows(labels):
    return [{"text": word(number), "label": label} for number, label in enumerate(labels)]


def dated(dates):
    return [{**row, "date": day} for row, day in zip(rows("xy" * 50), dates, strict=False)]


def test_subsets_are_exact_stratified_and_fair_to_rare_classes(corpus_of):
    sizes = np.array([1, 2, 3, 500])
    corpus = corpus_of(rows("abbccc" + "d" * 500))
    drawn = np.zeros((2, len(corpus)))
    for draw in range(500):
        split = draw_split(corpus, "subsets", fraction=0.2, seed=0, draw=draw)
        assert not set(split.train) & set(split.validation)
        for tally, side in zip(drawn, (split.train, split.validation), strict=True):
            assert len(side) == 101
            assert np.abs(np.bincount(corpus.main_labels[side]) - 0.2 * sizes).max() < 1.5
            tally[side] += 1
        trained = {corpus.labels_of(document)[0] for document in split.train[:6]}
        assert set(split.missing_labels) == set("abcd") - trained
    assert np.abs(drawn[:, :6] / 500 - 0.2).max() < 0.06


def test_a_draw_repeats_and_the_next_differs(corpus_of):
    corpus = corpus_of(rows("xy" * 50))
    a, b, c = (draw_split(corpus, "holdout", fraction=0.2, seed=3, draw=d) for d in (0, 0, 1))
    assert a.validation.tolist() == b.validation.tolist() != c.validation.tolist()
    assert np.bincount(corpus.main_labels[a.validation]).tolist() == [10, 10]
    assert sorted([*a.train, *a.validation]) == list(range(100))


@pytest.mark.parametrize(("kind", "sizes"), [("subsets", (30, 30)), ("holdout", (120, 30))])
def test_identical_texts_stay_on_one_side(corpus_of, kind, sizes):
    data = rows("xy" * 50) + rows("yx" * 10) + rows("xxy" * 10)
    corpus = corpus_of(data)
    for seed in range(20):
        split = draw_split(corpus, kind, fraction=0.2, seed=seed)
        assert not {data[i]["text"] for i in split.train} & {
            data[i]["text"] for i in split.validation
        }
        assert (len(split.train), len(split.validation)) == sizes


def test_a_separate_validation_source(corpus_of):
    corpus = corpus_of(rows("xy" * 11), validation=rows("xz"))
    whole = draw_split(corpus, "holdout", fraction=0.2, seed=0)
    assert (whole.train.tolist(), whole.validation.tolist()) == (list(range(2, 22)), [22, 23])
    assert whole.missing_labels == ("z",)
    assert len(draw_split(corpus, "subsets", fraction=0.2, seed=0).train) == 4


@pytest.mark.parametrize(
    "dates",
    [
        ["2020-03-01", "2020-01-13", "2020-02-04", "2020-03-01T10:00:00Z", "20190101"],
        ["01/03/2020", "13/01/2020", "04/02/2020", "1.3.2020", "01/01/2019"],
        ["3/1/2020", "1/13/2020", "2/4/2020", "March 1, 2020", "1 Jan 2019"],
        [2020, 2018, 2019, 2020, 2017],
    ],
)
def test_time_validates_on_the_latest_whole_days(corpus_of, dates):
    split = draw_split(corpus_of(dated([*dates, dates[4]])), "time", fraction=0.2, seed=0)
    assert (split.train.tolist(), split.validation.tolist()) == ([1, 2, 4, 5], [0, 3])


@pytest.mark.parametrize(
    ("day", "cause"),
    [("01/02/2024", "ambiguous"), (None, "no date"), ("18-05-29", "not a date")],
)
def test_bad_dates_stop_only_the_time_split(corpus_of, day, cause):
    corpus = corpus_of(dated(["2020", day, "2021", "2022", "2023"]))
    draw_split(corpus, "holdout", fraction=0.2, seed=0)
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        draw_split(corpus, "time", fraction=0.2, seed=0)


@pytest.mark.parametrize(
    ("kind", "fraction", "cause"),
    [("subsets", 0.2, "Too few"), ("subsets", 0.6, "at most 0.5"), ("holdot", 0.2, "holdout")],
)
def test_splits_that_cannot_be_drawn(corpus_of, kind, fraction, cause):
    with pytest.raises(InputError, match=cause):
        draw_split(corpus_of(rows("xy")), kind, fraction=fraction, seed=0)
