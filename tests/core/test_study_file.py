import re
from pathlib import Path

import pytest
from ConfigSpace import ConfigurationSpace

import hpo
from hpo.catalogue import MODELS, find_entry
from hpo.models.corpus.labels import LabelScheme
from hpo.spaces.building import build_space, fixed_config
from hpo.study_file import parse_change, read_study_file
from hpo.text_study import prepare

DATA = '[data]\ntrain = "rows.csv"\n'
PATHS = '[data]\ntrain = "paths.csv"\nlabel_separator = "/"\n'


@pytest.fixture
def folder(tmp_path):
    rows = [f"word{'s' * row} {'ab'[row % 2]},{'ab'[row % 2]}" for row in range(40)]
    (tmp_path / "rows.csv").write_text("\n".join(["text,label", *rows]))
    (tmp_path / "one.csv").write_text("text,label\nred,a\nblue,a\n")
    (tmp_path / "unlabelled.csv").write_text("text,colour\nred,a\n")
    (tmp_path / "codes.csv").write_text("text,label\nred,G06F 17/30\nblue,H04L 9/32\n")
    (tmp_path / "broken.jsonl").write_text('{"text": "a", "label": "b"}\n{"text": \n')
    paths = (tmp_path / "rows.csv").read_text().replace(",a", ",music/jazz")
    (tmp_path / "paths.csv").write_text(paths)
    (tmp_path / "steps.tsv").write_text("music\tMusic\njazz\tJazz\n")
    (tmp_path / "two.vec").write_text("a 0.1 0.2\nb 0.3 0.1\n")
    return tmp_path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'data.train is missing. Under [data], add train = "'),
        ("[data]\ntrain = rows.csv", "line 2, column 9"),
        ('[data]\ntrain = "nowhere.csv"', "nowhere.csv"),
        (DATA + 'test = "nowhere.csv"', "nowhere.csv"),
        ('[data]\ntrain = "unlabelled.csv"', "data.label"),
        ('[data]\ntrain = "one.csv"', "class"),
        ('[data]\ntrain = "codes.csv"', "data.level"),
        ('[data]\ntrain = "broken.jsonl"', "line 2"),
        ('[Data]\ntrain = "rows.csv"', "Did you mean 'data'?"),
        (
            DATA + "[search]\nmax_epoch = 3",
            "search.max_epoch is not a known key. Did you mean 'max_epochs'?",
        ),
        (DATA + "hours = 3", "It belongs under [search]"),
        (DATA + "[workers.slurm]\nques = 'a'", "Did you mean 'queue'?"),
        (DATA + "[search]\nhours = -1", "search.hours cannot be -1"),
        (DATA + "[search]\nmin_epochs = 30", "min_epochs (30) is above max_epochs (27)"),
        (DATA + "[search]\nmetric = 'acuracy'", "Did you mean 'accuracy'?"),
        (DATA + "[search]\noptimizer = 'tpe'", "'bohb' or 'random'"),
        (DATA + "[search]\noptimizer = 'random'\ntotal_epochs = 5", "allows no job"),
        (DATA + "[search]\nsplit = 'time'", "date"),
        (DATA + "[search]\nspace = 'papr'", 'neither "paper", "extended" nor'),
        (DATA + "[model]\nname = 'kimcnn'", "Did you mean 'kim-cnn'?"),
        (DATA + "[model]\nembeddings = 'nowhere.vec'", "nowhere.vec"),
        (DATA + "[parameters]\ndropuot = 0.5", "Did you mean 'dropout'?"),
        (
            DATA + "[parameters]\ndropout = { low = 0.5, high = 0.2 }",
            "low (0.5) is above high (0.2)",
        ),
        (DATA + "[parameters]\ndropout = { low = 0, high = 0.2, log = true }", "log scale"),
        (DATA + "[parameters]\ndropout = 1", "at least 0 and below 1"),
        (DATA + "[parameters]\ndropout = nan", "cannot be nan"),
        (DATA + "[parameters]\nfilters = 1.5", "a whole number"),
        (DATA + "[parameters]\nfilters = true", "a whole number"),
        (DATA + "[parameters]\nfilters = [1, 2]", "{ choices = [1, 2] }"),
        (DATA + "[parameters]\nfilters = { choices = [] }", "list of choices"),
        (DATA + "[parameters]\nfilters = { lo = 3 }", "Did you mean 'low'?"),
        (DATA + "[training]\nepochs = 3", "belongs to a config for `hpo retrain`"),
        (DATA + "[workers]\nlocal = 0", "no other machine can join"),
        (DATA + 'test = "r*.csv"', "also in data.train"),
        ('[data]\ntrain = "~nobody-here/a.csv"', "does not exist"),
        (DATA + "validation = 'one.csv'\n[search]\nsplit = 'time'", "Keep one"),
        (DATA + "[parameters]\nfilters = { high = 1e30 }", "below 1e+09"),
        (DATA + "[model]\nembeddings = 'two.vec'\nembedding_size = 9", "vectors of 2 numbers"),
        (PATHS + "[search]\nmetric = 'level_5_accuracy'", "level_5_accuracy"),
        (PATHS + "label_titles = 'steps.tsv'", "write 'jazz' as its whole path, 'music/jazz'"),
        (DATA + "label_titles = 'steps.tsv'", "a title for none"),
        ("format_version = 2\n" + DATA, "format version 2"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(folder, text, message):
    (folder / "study.toml").write_text(text)
    with pytest.raises(hpo.InputError, match=re.escape(message)) as refusal:
        hpo.run(folder / "study.toml", folder / "out")
    assert str(folder) in str(refusal.value) and not (folder / "out").exists()


def test_the_least_study_file_searches_the_papers_space_for_thirty_trainings(folder):
    (folder / "study.toml").write_text("\ufeff" + DATA.replace("\n", "\r\n"))
    search = prepare(folder / "study.toml").search
    assert {name: (each.lower, each.upper, each.log) for name, each in search.space.items()} == {
        "learning_rate": (1e-5, 9e-3, True),
        "batch_size": (16, 256, True),
        "dropout": (0.1, 0.6, False),
        "vocabulary_size": (10_000, 60_000, False),
        "region_size": (1, 15, False),
        "region_count": (1, 3, False),
        "filters": (500, 3000, False),
        "sequence_length": (300, 2500, False),
    }
    assert search.limits.budget == 810
    assert prepare(folder / "study.toml", {"search.hours": 2}).search.limits.budget > 1e99


def test_globs_and_paths_work_in_a_folder_with_brackets(folder):
    (odd := folder / "data [v2]").mkdir()
    (folder / "rows.csv").rename(odd / "rows.csv")
    (odd / "study.toml").write_text('[data]\ntrain = "r*.csv"')
    for changes in ({}, {"data.train": odd / "rows.csv"}):
        assert "40 training documents" in prepare(odd / "study.toml", changes).facts["Data"]


def test_a_separator_of_several_characters_leaves_labels_whole():
    assert LabelScheme("path", separator=" > ").normalise("a > <5>") == "a > <5>"
    assert LabelScheme("path", separator="--").normalise("--lang--C-") == "lang--C-"


def test_overrides_narrow_widen_and_fix():
    overrides = {
        "learning_rate": {"high": 0.1},
        "batch_size": {"choices": [64, 32, 64]},
        "dropout": 0.75,
        "filters": {"low": 100, "high": 100},
    }
    space = build_space(MODELS["kim-cnn"].parameters, overrides)
    rate = space.searched["learning_rate"]
    assert (rate.lower, rate.upper, rate.log) == (1e-5, 0.1, True)
    assert list(space.searched["batch_size"].sequence) == [32, 64]
    assert (space.fixed["dropout"], space.fixed["filters"]) == (0.75, 100)


@pytest.mark.parametrize(
    ("depth", "expected"),
    [
        (0, "absent"),
        (2, "always"),
        ({"low": 0, "high": 2}, "sometimes"),
        ({"choices": [1, 2]}, "always"),
    ],
)
def test_a_condition_follows_the_override_of_its_parent(depth, expected):
    space = build_space(MODELS["ral"].parameters, {"encoder_depth": depth}).searched
    found = {"encoder_filters" in dict(config) for config in space.sample_configuration(60)}
    assert found == {"absent": {False}, "always": {True}, "sometimes": {True, False}}[expected]


@pytest.mark.parametrize("kind", ["json", "yaml"])
def test_a_space_can_come_from_a_configspace_file(folder, kind):
    space = ConfigurationSpace({"dropout": (0.0, 0.9), "filters": [8, 16]})
    getattr(space, f"to_{kind}")(folder / f"space.{kind}")
    (folder / "study.toml").write_text(DATA + f"[search]\nspace = 'space.{kind}'")
    prepared = prepare(folder / "study.toml")
    assert prepared.search.space == space and prepared.space.fixed["batch_size"] == 50


def test_a_changed_path_is_relative_to_the_shell_and_the_files_own_to_the_file(folder, monkeypatch):
    (folder / "study.toml").write_text(DATA)
    monkeypatch.chdir("/usr")
    changes = dict(map(parse_change, ["data.test=a b.csv", "search.hours = 2", "data.level=class"]))
    file = read_study_file(folder / "study.toml", changes)
    assert (file.data.train, file.data.test) == ([str(folder / "rows.csv")], ["/usr/a b.csv"])
    assert (file.search.hours, file.data.level) == (2, "class")


EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.toml")))
def test_the_examples_are_valid(path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    file = read_study_file(path)
    read = build_space if "search" in file.model_fields_set else fixed_config
    assert read(find_entry(file.model.name).parameters, file.overrides)
