import json
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from hpo.cli import app
from hpo.errors import InputError
from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.held_out import SEEN, HeldOut
from hpo.models.corpus.sides import find_sides
from hpo.models.corpus.source import Source
from hpo.prediction_files import evaluate_predictions
from hpo.study_file import read_study_file
from hpo.text_study import prepare

TRAIN = """text,ipc,date
A red gear,F16H 1/00; G06F 3/00,2020
"a red, gear!",G06F 1/00,2021-03-04
A chip,G06F 3/00,
,G06F,
A pan,,
"""
TEST = "text,ipc\nA RED GEAR 2,F16H 1/00\nA plough,A01B 1/00\n"


def hpo(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    (folder / "patents_train.csv").write_text(TRAIN)
    (folder / "patents_test.csv").write_text(TEST)
    return folder


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_inspect_shows_each_split(data, packing):
    path = shutil.make_archive(str(data), packing, data) if packing else data
    summary = json.loads(hpo("inspect", path, "--json"))
    assert (summary["documents"], summary["words"]) == (5, 13)
    train, test = summary["splits"].values()
    assert train["levels"]["section"] == {"G": 2, "F": 1}
    assert train["labels"] == train["rare_labels"] == {"G06F": 2, "F16H": 1}
    assert train["duplicates"] == {"copies": 1, "conflicting_texts": 1}
    assert train["skipped"] == {"no text": 1, "no label": 1}
    assert train["first_skipped"]["no label"].endswith("patents_train.csv, line 6")
    assert [train["dates"][key] for key in ("first", "last")] == ["2020-01-01", "2021-03-04"]
    assert (test["shared_with_train"], test["labels_not_in_train"]) == (1, {"A01B": 1})
    assert "test: 1 of 2 texts are also in train" in hpo("inspect", path)


@pytest.mark.parametrize(
    ("files", "given", "sides"),
    [
        (["train/a.csv", "dev/a.csv", "x.csv"], "", ["train", "validation", "other"]),
        (["train/a_train.csv", "train/blood_test.csv"], "train", ["train"]),
        (["training_set/train.csv", "training_set/test.csv"], "training_set", ["train", "test"]),
        (["latest.csv", "train.csv"], "", ["train"]),
        (["a.csv", "test.csv"], "*.csv", ["train", "test"]),
        (["a.csv", "dev/a.csv"], "", ["train", "validation"]),
        (["a.csv", "blood_test.csv"], "", ["train"]),
        (["test.csv"], "", ["train"]),
    ],
)
def test_splits_are_told_by_name(tmp_path, files, given, sides):
    for name in files:
        (tmp_path / "d" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "d" / name).touch()
    assert list(find_sides([str(tmp_path / "d" / given)])) == sides


def test_inspect_warns_of_labels_that_may_be_mistyped(tmp_path):
    (data := tmp_path / "a.csv").write_text("text,label\na,Art\nb,art\nc,law\nd,art; law\n")
    shown = hpo("inspect", data)
    assert "'Art' and 'art' are two classes" in shown and "['art', 'law']" in shown


def test_timestamps_are_no_dates(tmp_path):
    rows = "".join(f"a,{n % 2},{1_700_000_000 + n}\n" for n in range(5000))
    (data := tmp_path / "a.csv").write_text(f"text,label,date\n{rows}b,0,25 Feb 2024\n")
    dates = json.loads(hpo("inspect", data, "--json"))["splits"]["train"]["dates"]
    assert (dates["first"], dates["unknown"]) == ("2024-02-25", 5000)
    assert "line 2: '1700000000' is not a date" in dates["fault"]


def test_a_test_text_that_training_saw_is_not_scored(data, tmp_path):
    train, test = (Source((str(data / f"patents_{n}.csv"),), "subclass") for n in ("train", "test"))
    corpus = build_corpus(train, None, tmp_path / "cache")
    held_out = HeldOut(test, corpus)
    (data / "patents_test.csv").unlink()  # it is read once
    assert ([each.text for each in held_out], held_out.skipped) == (["A plough"], {SEEN: 1})
    with pytest.raises(InputError, match="no document to test on"):
        HeldOut(train, corpus)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_init_writes_a_study_that_is_ready_to_run(data, tmp_path, is_sorted):
    lists = [["G06F 3/00", "A01B 1/00"], ["G06F 3/00", "F16H 1/00"], ["F16H 1/00", "A01B 1/00"]]
    lists = [sorted(each) if is_sorted else each for each in lists]
    rows = [{"body": f"gear {'x' * n}", "ipc": lists[n % 3]} for n in range(60)]
    (data / "patents_train.csv").unlink()
    (data / "patents_test.csv").write_text(TEST.replace("text", "body"))
    (data / "train.json").write_text(json.dumps(rows))
    out = tmp_path / "study.toml"
    hpo("init", data, "--out", out, "--text", "body")
    assert 'train = "data/train.json"' in out.read_text()
    prepared = prepare(out)
    assert prepared.objective.metric == ("all_categories" if is_sorted else "accuracy")
    assert (prepared.file.data.level, prepared.file.search.split) == ("subclass", "holdout")
    assert {"word_dropout", "label_smoothing"} <= set(prepared.space.searched)
    assert prepared.space.fixed["embeddings"] == "random"
    assert prepared.file.data.test == [str(data / "patents_test.csv")]
    assert json.loads(hpo("inspect", out, "--json"))["documents"] == 62
    with pytest.raises(InputError, match="exists already"):
        hpo("init", data, "--out", out)


def test_init_takes_subsets_of_much_data(tmp_path):
    (data := tmp_path / "a.csv").write_text("text,label\n" + "a gear,x\na pan,y\n" * 50_000)
    hpo("init", data, "--out", tmp_path / "study.toml")
    search = read_study_file(tmp_path / "study.toml").search
    assert (search.split, search.subset_fraction) == ("subsets", 0.2)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(("123", "007"), ("123.0", "7")), (("1.0", "20.0"), ("1", "20")), (("7", "07"), ("7", "07"))],
)
def test_ids_match_as_spreadsheets_save_them(tmp_path, ours, theirs):
    (data := tmp_path / "data.csv").write_text("id,text,label\n{},a,x\n{},b,y\n".format(*ours))
    (guesses := tmp_path / "guesses.csv").write_text("id,label\n{1},y\n{0},x\n".format(*theirs))
    options = ["evaluate", "--predictions", guesses, data, "--json"]
    assert json.loads(hpo(*options))["accuracy"] == 1
    guesses.write_text(guesses.read_text().replace(",y", "0.5,y"))
    with pytest.raises(InputError, match=f"no prediction for the id '{ours[1]}'"):
        evaluate_predictions(guesses, Source((str(data),)))


def test_a_study_takes_a_data_frame(tmp_path):
    (study := tmp_path / "study.toml").write_text('[search]\nsplit = "holdout"')
    frame = pd.DataFrame({"text": ["x" * n for n in range(1, 21)], "label": ["007", "NA"] * 10})
    facts = prepare(study, {"data.train": frame}).facts
    assert facts["Data"] == "20 training documents in 2 classes"
