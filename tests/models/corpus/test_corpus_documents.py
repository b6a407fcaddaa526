import bz2
import gzip
import io
import lzma
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hpo.errors import InputError
from hpo.models.corpus.documents import Document, Documents
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import Source
from hpo.models.corpus.summary import summarise

PATENTS = Path(__file__).parents[4] / "shared" / "data" / "patents"
CSV = 'id,abstract,title,label\n01,"Turns, café",Rotor,007\n02,Meshes,Gear,NA\n'
ROWS = [
    {"id": "01", "abstract": "Turns, café", "title": "Rotor", "label": "007"},
    {"id": "02", "abstract": "Meshes", "title": "Gear", "label": "NA"},
]
EXPECTED = [
    Document("01", ("Rotor", "Turns, café"), ("007",), None),
    Document("02", ("Gear", "Meshes"), ("NA",), None),
]


def parquet(rows):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), stream)
    return stream.getvalue()


FILES = {
    "plain.csv": CSV,
    "rows.jsonl": ROWS,
    "rows.parquet": parquet(ROWS),
    "rows.parquet.gz": gzip.compress(parquet(ROWS)),
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.csv.xz": lzma.compress(CSV.encode()),
    "a.csv.zst": pyarrow.compress(CSV.encode(), "zstd", asbytes=True),
    "tabs.tsv": CSV.replace(",", "\t").replace("\t ", ", "),
    "semicolons.csv": CSV.replace(",", ";").replace("; ", ", "),
    "windows.CSV": "\ufeff" + CSV.replace("\n", "\r\n").replace("title", " TITLE"),
    "titled.csv": "Title\nExported today, by us\n\n" + CSV.replace("\n02", "\n\n,,,\n02"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_a_table_gives_the_same_documents(write, name):
    assert list(Documents(write(name, FILES[name]))) == EXPECTED


BROKEN = {
    "row.jsonl": ('{"text": "a", "label": "x"}\n{"text": \n', "line 2: not valid JSON"),
    "array.json": ("[1]", "line 1: not a JSON object"),
    "deep.jsonl": ('{"a":' + "[" * 101 + "]" * 101 + "}", "nested more than 100"),
    "deeper.jsonl": ("[" * 100_000, "nested more than 100"),
    "object.jsonl": ([{"text": {"en": "a"}, "label": "x"}], "line 1: 'text' holds nested"),
    "wide.csv": ('text,label\n"a\nb",x\nb,c,y\n', "line 4: 3 fields"),
    "quote.csv": ('text,label\na,x\n"b,y\nc,z\n', "line 3: .*quote"),
    "latin.csv": (CSV.encode("cp1252"), "line 2: the encoding"),
    "wide-characters.csv": (CSV.encode("utf-16"), "line 1: the encoding"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-12], "cannot be read"),
    "cut.csv.zst": (FILES["a.csv.zst"][:-12], "cannot be read"),
    "cut.parquet": (parquet(ROWS)[:-9], "not a readable Parquet"),
    "unlabelled.csv": ("text,topic\na,x\n", "'topic'.*data.label"),
    "textless.csv": ("body,label\na,x\n", "'body'.*data.text"),
    "twice.csv": ("text,label,Label\na,x,y\n", "same name"),
    "fine.csv": ("text,label\na,G06F\nb,G06K 9/62\n", "line 3: .*data.level"),
    "typo.csv": ("text,label\na,G06F\nb,H04L\nc,6O6F\n", "line 4: '6O6F' is not"),
    "notes.docx": ("", "known format"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_its_cause(write, name):
    content, cause = BROKEN[name]
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        list(Documents(write(name, content)))


def test_record_size(write):
    (document,) = Documents(write("long.csv", f"text,label\n{'a' * 500_000},x\n"))
    assert len(document.text) == 500_000
    with pytest.raises(InputError, match="line 1: longer than 64,000,000"):
        list(Documents(write("huge.jsonl.gz", gzip.compress(b"a" * 1_000_000) * 65)))


def test_unquoted_tsv_keeps_its_quotes(write):
    documents = Documents(write("a.tsv", 'text\tlabel\n"Smart" phone\tx\n5" disk\ty\n'))
    assert [document.text for document in documents] == ['"Smart" phone', '5" disk']


def test_unusable_rows_are_counted_but_all_are_predicted(write):
    source = write("a.jsonl", '{"label": "x"}\n{"text": "a"}\n{"text": "b", "label": 1.10}\n')
    documents = Documents(source)
    for _ in range(2):
        assert list(documents) == [Document("3", ("b",), ("1.10",), None)]
        assert documents.skipped == {"no text": 1, "no label": 1}
    assert [document.text for document in Documents(source, labelled=False)] == ["", "a", "b"]


def test_a_key_may_first_appear_late(write):
    rows = [{"title": "a"}] * 500 + [{"claims": ["b", "c"], "title": "a", "ipc": "G06F"}]
    assert [document.text for document in Documents(write("a.jsonl", rows))] == ["a\nb\nc"]


def test_folders_and_globs_number_rows_across_files(write, tmp_path):
    for name in ("d/b.csv", "d/a.csv", "d/.hidden.csv", "d/README.md"):
        write(name, f"text\n{name}\n")
    for path in ("d", "d/*.csv"):
        documents = Documents(Source((str(tmp_path / path),)), labelled=False)
        assert [(d.id, d.text) for d in documents] == [("1", "d/a.csv"), ("2", "d/b.csv")]
    with pytest.raises(InputError, match="does not exist"):
        Documents(Source((str(tmp_path / "e"),)))


def test_one_column_a_level(write):
    table = "text,aisle,shelf\na,music,AC/DC\nb,toys,\n"
    documents = Documents(write("a.csv", table, label=("Aisle", "shelf")))
    paths = [documents.scheme.path(document.labels[0]) for document in documents]
    assert paths == [("music", r"music/AC\/DC"), ("toys",)]
    with pytest.raises(InputError, match="Did you mean 'aisle'"):
        list(Documents(write("a.csv", table, label=("aisel", "shelf"))))


def test_a_given_scheme_is_used_as_it_is(write):
    source = write("a.csv", "text,label\na,G06K 9/62\n")
    (document,) = Documents(source, scheme=LabelScheme("patent", "class"))
    assert document.labels == ("G06",)


def test_a_level_finer_than_the_codes_is_refused(write):
    with pytest.raises(InputError, match="stop at the subclass"):
        list(Documents(write("a.csv", "text,label\na,G06K\n", level="subgroup")))


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(["csv", "tsv", "jsonl"]), st.text('a,;\t"\n\r\0{}[]:é', max_size=30))
def test_any_content_gives_documents_or_an_input_error(write, suffix, content):
    start = {"csv": "text,label\n", "tsv": "text\tlabel\n", "jsonl": '{"label":"x","text":'}[suffix]
    try:
        documents = list(Documents(write(f"a.{suffix}", start + content)))
    except InputError:
        return
    assert all(document.text and document.labels for document in documents)


def test_summary(write):
    table = "text,ipc,date\na b c,H04L 1/00,2020\nd,G06F 1/00,2021-03-04\ne f,G06F 3/00,\n,G06F,\n"
    summary = summarise(write("a.csv", table))
    assert (summary["documents"], summary["words"], summary["lengths"]["median"]) == (3, 6, 2)
    assert list(summary["labels"].items()) == [("G06F", 2), ("H04L", 1)]
    assert summary["skipped"] == {"no text": 1}
    assert (summary["dates"]["first"], summary["dates"]["last"]) == ("2020-01-01", "2021-03-04")


@pytest.mark.skipif(not PATENTS.exists(), reason="needs the real patents")
@pytest.mark.parametrize("level", ["subclass", "main-group", "subgroup"])
def test_real_patents_load(level):
    paths = (PATENTS / "abstracts", PATENTS / "dated.jsonl.gz", PATENTS / "fulltext/test.jsonl.gz")
    assert sum(1 for _ in Documents(Source(tuple(map(str, paths)), level))) == 21_381
