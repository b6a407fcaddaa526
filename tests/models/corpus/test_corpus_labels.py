import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpo.errors import InputError
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import Source
from hpo.models.corpus.titles import read_titles

SUBCLASS, SUBGROUP = LabelScheme("patent", "subclass"), LabelScheme("patent", "subgroup")
PATHS = LabelScheme("path", level_names=("aisle", "shelf"))


@pytest.mark.parametrize(
    "raw",
    [
        *("G06K9/62", "G06K 9/62", "g06k 9/62", "G06K0009620000", "G06K00962", "G06K 009/62"),
        *("G06K 9/62 (2006.01)", "G06K   9/62  20060101AFI20051220BHEP", "G 06 K 9/62"),
    ],
)
def test_spellings_of_one_code(raw):
    assert SUBGROUP.path(SUBGROUP.normalise(raw)) == ("G", "G06", "G06K", "G06K 9", "G06K 9/62")
    assert LabelScheme("patent", "main-group").normalise(raw) == "G06K 9"
    assert LabelScheme("patent", "class").normalise(raw) == "G06"


@pytest.mark.parametrize(
    "cell",
    [
        *(
            mark.join(["H04L 1/00", "G06K9/62", "H04L 9/32"])
            for mark in [";", ";;", ", ", "|", " "]
        ),
        '["H04L 1/00", "G06K9/62"]',
        "['H04L', 'G06K']",
        "['H04L' 'G06K']",
        "[H04L, G06K]",
        "{H04L,G06K}",
    ],
)
def test_lists_keep_their_order_without_repeats(cell):
    assert SUBCLASS.parse([cell]) == ("H04L", "G06K")


@pytest.mark.parametrize("raw", ["A61M5172", "A61M 2234", "A61M  962", "A61M00096200"])
def test_a_group_with_no_slash_is_refused_only_where_it_matters(raw):
    assert SUBCLASS.normalise(raw) == "A61M"
    for level in ("main-group", "subgroup"):
        with pytest.raises(InputError, match=f"'{raw}' is ambiguous"):
            LabelScheme("patent", level).normalise(raw)


def test_a_long_main_group_keeps_its_slash_and_so_reads_back():
    assert SUBGROUP.path("C07D401/04")[3:] == ("C07D 401/", "C07D 401/04")
    assert SUBGROUP.parse(["C07D 401/; G06K 009 B60R22"]) == ("C07D 401/", "G06K 9", "B60R 22")


def test_a_code_with_no_main_group_stops_at_its_subclass():
    assert SUBGROUP.normalise("G11B/85") == "G11B"


@pytest.mark.parametrize("label", ["007", "NA", "1.10", "AC/DC", "a, b", "[18+]"])
def test_other_labels_stay_as_typed(label):
    assert LabelScheme().parse([label]) == LabelScheme().path(label) == (label,)


@pytest.mark.parametrize(
    ("saved", "clean"),
    [("12.0", "12"), ("TRUE", "true"), ("Ku\u0308che", "Küche"), ("home \xa0goods", "home goods")],
)
def test_a_label_is_the_same_whichever_program_saved_it(saved, clean):
    assert LabelScheme().parse([saved]) == (clean,)
    assert PATHS.parse([f"top/{saved}"]) == (f"top/{clean}",)


def test_paths_and_level_names():
    assert PATHS.path(PATHS.normalise("/toys / puzzles/")) == ("toys", "toys/puzzles")
    assert [PATHS.level_name(depth) for depth in range(3)] == ["aisle", "shelf", "level 3"]
    assert SUBGROUP.level_name(3) == "main-group"
    assert LabelScheme(**json.loads(json.dumps(asdict(PATHS)))) == PATHS


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(["", "G06K", "['"]), st.text("GK0169/ ;'\"[]()", max_size=12))
def test_any_cell_gives_canonical_labels_or_an_input_error(start, rest):
    for scheme in (SUBGROUP, PATHS, LabelScheme()):
        try:
            labels = scheme.parse([start + rest])
        except InputError:
            continue
        assert all(scheme.path(label)[-1] == scheme.normalise(label) == label for label in labels)


def test_settings_that_cannot_work():
    with pytest.raises(InputError, match="subclass"):
        Source(("a.csv",), level="subclas")
    with pytest.raises(InputError, match="label_separator"):
        Source(("a.csv",), level="class", label_separator="/")


def test_titles_lose_references_and_finer_codes(write):
    table = "A\tNEEDS\nA01B\tSOIL (see (a) A01D); HOES [3D]\nA01B 1/00\tTools\nA01B 1/02\tSpades\n"
    (path,) = write("titles.tsv", table).paths
    assert read_titles(path, SUBCLASS) == {"A": "NEEDS", "A01B": "SOIL; HOES [3D]"}
    assert read_titles(path, LabelScheme("patent", "main-group"))["A01B 1"] == "Tools"


@pytest.mark.parametrize("line", ["A01B", "Z99\tNothing"])
def test_a_broken_title_line_is_named(write, line):
    (path,) = write("titles.tsv", f"code\ttitle\nA\tNEEDS\n{line}\n").paths
    with pytest.raises(InputError, match=r"titles.tsv, line 3"):
        read_titles(path, SUBCLASS)


def test_a_tab_in_one_title_does_not_make_it_the_delimiter(write):
    (path,) = write("titles.csv", "A,NEEDS\nA01B,SOIL\tWORK\nB,MOVING\n").paths
    assert read_titles(path, SUBCLASS)["A01B"] == "SOIL WORK"


def test_a_header_names_the_title_columns(write):
    (path,) = write("titles.csv", "Our shelves\n\nTitle;note;Code\nToys (new);x;toys\n").paths
    assert read_titles(path, PATHS) == {"toys": "Toys (new)"}
