import bz2
import datetime
import gzip
import io
import json
import lzma
import re
import sys
import tarfile
import zipfile
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from hpo.errors import InputError
from hpo.models.corpus import files, unpacking
from hpo.models.corpus.documents import Document, Documents
from hpo.models.corpus.formats import json_objects
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import Source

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


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def tarred(members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


CELLS = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
HUGE = gzip.compress(b"a" * 1_000_000) * 66
RUSSIAN = "title,label\nУстройство для охлаждения напитков и способ его применения,F25D\n"
FILES = {
    "array.json": json.dumps(ROWS, indent=4),
    "objects.json": "".join(json.dumps(row, indent=2) for row in ROWS),
    "utf-16-unmarked.csv": CSV.encode("utf-16-be"),
    "joined.jsonl": "".join(f"\ufeff{json.dumps(row, ensure_ascii=False)}\r\n" for row in ROWS),
    "json.txt": json.dumps(ROWS).encode("utf-16"),
    "utf-16.csv": CSV.encode("utf-16"),
    "utf-16.json": json.dumps(ROWS, ensure_ascii=False).encode("utf-16"),
    "excel-unicode.txt": CSV.replace(",", "\t").replace("\t ", ", ").encode("utf-16"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "book.xlsx": workbook(Query=[["Title", "Gears"]], Results=[["Our list"], [], *CELLS, [" "]]),
    "a.zip": zipped({"d/a.csv": CSV, "__MACOSX/d/a.csv": "", "README.txt": "", "a.pdf": ""}),
    "a.tar.gz": tarred({"./d/a.csv.gz": gzip.compress(CSV.encode())}),
    "nested.tgz": tarred({"a.zip": zipped({"b.xlsx": workbook(Results=CELLS)})}),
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
    "deep.jsonl": (('{"a":' + "[" * 100_000 + "]" * 100_000 + "}\n") * 2, "line 1: nested more"),
    "cut.json": ('[{"text": "a", "label": "x"},', "not closed"),
    "object.jsonl": ([{"text": {"en": "a"}, "label": "x"}], "line 1: 'text' holds nested"),
    "wide.csv": ('text,label\n"a\nb",x\nb,c,y\n', "line 4: 3 fields"),
    "quote.csv": ('text,label\na,x\n"b,y\nc,z\n', "line 3: .*quote"),
    "russian.csv": (RUSSIAN.encode("cp1251"), "line 2: the encoding is not utf-8.*data.encoding"),
    "damaged.csv": (CSV.encode() + b"03,It\x92s,Pan,x\n", "line 4: the encoding is not utf-8"),
    "damaged.jsonl": (b'{"text": "a"}\n{"text": "\x92"}\n', "line 2: the encoding is not utf-8"),
    "book.csv": (workbook(Results=CELLS), "is no text file"),
    "columns.json": ('{"text": {"0": "a"}, "label": {"0": "x"}}', 'orient="records"'),
    "quotes.tsv": ('text\tlabel\n"a\tx\nb\ty\n5"\tz\n', "line 2: .* closes on line 4"),
    "cut.zip": (b"PK\x03\x04", "cannot be read"),
    "cut.tar.gz": (gzip.compress(b"a" * 600), "cannot be read"),
    "cut.xlsx": (workbook(Results=CELLS)[:-30], "not a readable workbook"),
    "sheets.xlsx": (workbook(Train=CELLS, Test=CELLS), "sheets 'Train', 'Test'.*xlsx/Train"),
    "notes.txt": ("Some notes", "no labelled documents"),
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
        list(Documents(write("huge.jsonl.gz", gzip.compress(b'{"a":"') + HUGE)))
    with pytest.raises(InputError, match="line 2: longer than 64,000,000"):
        list(Documents(write("huge.csv.gz", gzip.compress(b"text,label\n") + HUGE)))
    with pytest.raises(InputError, match="line 1: longer than 64,000,000"):
        list(Documents(write("huge.xml.gz", HUGE)))


def test_limits_on_archives(write, monkeypatch):
    nested = CSV
    for name in ("a.csv", "a.zip", "a.zip", "a.zip"):
        nested = zipped({name: nested})
    with pytest.raises(InputError, match="lies in 3 archives"):
        list(Documents(write("a.zip", nested)))
    monkeypatch.setattr(unpacking, "FREE_EXPANSION_BYTES", 0)
    padded = CSV + " " * 3_000_000
    for name, content in {
        "a.zip": zipped({"a.csv": padded}),
        "a.tgz": tarred({"passed-over.pdf": padded.encode(), "a.csv": CSV.encode()}),
        "a.xlsx": zipped({"xl/sharedStrings.xml": padded}),
    }.items():
        with pytest.raises(InputError, match="unpacks to more than 500 times"):
            list(Documents(write(name, content)))


def test_a_path_leads_into_an_archive_or_a_workbook(write):
    other = "text,label\nother,x\n"
    (archive,) = write("a.zip", zipped({"train/a.csv": CSV, "training/a.csv": other})).paths
    (book,) = write("a.xlsx", workbook(Test=CELLS[:2], Train=CELLS)).paths
    for path in (f"{archive}/train", f"{archive}/train/*.csv", f"{book}/Train"):
        assert list(Documents(Source((path,)))) == EXPECTED
    for path, cause in {f"{archive}/test": "no data file", f"{book}/Tain": "mean 'Train'"}.items():
        with pytest.raises(InputError, match=cause):
            list(Documents(Source((path,))))


def test_an_encoding_can_be_named(write):
    (document,) = Documents(write("a.csv", RUSSIAN.encode("cp1251"), encoding="cp1251"))
    assert document.text.startswith("Устройство")
    with pytest.raises(InputError, match="line 2: the encoding is not utf-8"):
        list(Documents(write("a.csv", CSV.encode("cp1252"), encoding="utf-8")))
    with pytest.raises(InputError, match="'rot13' is unknown"):
        write("a.csv", CSV, encoding="rot13")


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
@pytest.mark.parametrize(
    ("text", "page"), [("A naïve “phone”", "cp1252"), ("Turns, łódź", "cp1250"), ("Dağ", "cp1254")]
)
def test_a_code_page_is_never_guessed(write, name, text, page):
    content = {"a.csv": 'text,label\n"%s",x\n', "a.json": '{"text": "%s", "label": "x"}'}[name]
    with pytest.raises(InputError, match=r"data\.encoding"):
        list(Documents(write(name, (content % text).encode(page))))
    for saved_as in (page, "utf-8-sig", "utf-16"):  # a byte-order mark goes before the setting
        source = write(name, (content % text).encode(saved_as), encoding=f"a.*={page}")
        assert [document.text for document in Documents(source)] == [text]


def test_one_files_encoding_does_not_garble_its_neighbours(write, tmp_path):
    def texts(encoding):
        return {each.text for each in Documents(Source((str(tmp_path),), encoding=encoding))}

    write("excel [1], old.csv", "text,label\ncafé,x\n".encode("cp1252"))
    write("b.jsonl", '{"text": "café", "label": "x"}')
    write("c.xml", '<record><ipcs mc="A01B"/><tis><ti>café</ti></tis></record>')
    assert texts("cp1252") == {"café"}
    write("pandas.csv", "text,label\ncafé,x\n")
    with pytest.raises(InputError) as refusal:
        texts(None)
    remedy = re.search('data.encoding = "(.*?)"', str(refusal.value))[1]
    assert texts(remedy) == texts("cp1252, pandas.csv=utf-8") == {"café"}


@pytest.mark.parametrize("block", [2000, 1 << 18])
def test_json_nests_256_levels(write, monkeypatch, block):
    monkeypatch.setattr(json_objects, "TABLE_CHARACTERS", block)

    def nested(levels):
        inner = "[" * (levels - 1) + "1" + "]" * (levels - 1)
        return f'{{"text": "a", "label": "x", "more": {inner}}}\n'

    assert len(list(Documents(write("a.jsonl", nested(256) * 3)))) == 3
    with pytest.raises(InputError, match="line 2: nested more than 256 levels"):
        list(Documents(write("a.jsonl", nested(2) + nested(257) + nested(2) * 99)))


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    cells = {"B2": "Title", "B3": "label", "C3": "text", "B5": "x", "C5": "a", "C6": "b"}
    for place, value in (cells | {"C7": "c", "B8": "y", "C8": "d", "C10": "e"}).items():
        book.active[place] = value
    for merged in ("B2:C2", "B3:B4", "C3:C4", "B5:B6", "B8:B9", "C8:C9", "A5:A6"):
        book.active.merge_cells(merged)
    book.save(tmp_path / "a.xlsx")
    documents = Documents(Source((str(tmp_path / "a.xlsx"),)))
    assert [(each.text, *each.labels) for each in documents] == [("a", "x"), ("b", "x"), ("d", "y")]
    assert documents.skipped == {"no label": 2}
    assert documents.first_skipped["no label"].endswith("row 7")


def test_merged_cells_of_libreoffice(write):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def cell(text, height=1):
        return (
            f'<table:table-cell office:value-type="string" table:number-rows-spanned="{height}">'
            f"<text:p>{text}</text:p></table:table-cell>"
        )

    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    rows = [
        f'<table:table-row table:number-rows-repeated="3">{margin}</table:table-row>',
        row(margin, cell("text"), cell("label")),
        row(margin, cell("a"), cell("x", height=2)),
        row(margin, cell("b"), "<table:covered-table-cell/>"),
        row(margin, cell("c")),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="Data">{"".join(rows)}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>",
    }
    documents = Documents(write("a.ods", zipped(members)))
    assert [(each.text, *each.labels) for each in documents] == [("a", "x"), ("b", "x")]
    assert documents.first_skipped["no label"].endswith("row 7")


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("No, a gear\n\nA pan\n", ["No, a gear", "", "A pan"]),
        ("title,year\nA gear,2020\n", ["A gear"]),
        ('{"text": "A gear"}\n', ["A gear"]),
    ],
)
def test_standard_input_is_told_by_its_content(monkeypatch, content, texts):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    files._saved_input.cache_clear()
    documents = Documents(Source(("-",)), labelled=False)
    assert [each.text for each in documents] == [each.text for each in documents] == texts


def test_a_workbooks_numbers_and_dates(write):
    cells = [["id", "text", "label", "date"], [7, "a", 12, datetime.date(2024, 2, 1)]]
    assert list(Documents(write("a.xlsx", workbook(Data=cells)))) == [
        Document("7", ("a",), ("12",), "2024-02-01")
    ]


def test_plain_text_is_a_document_a_file(write, tmp_path):
    write("d/a.txt", "Title, abstract, claims\nA gear\nIt turns, and turns.\n")
    write("d/b.txt", "")
    documents = Documents(Source((str(tmp_path / "d"),), text=("body",)), labelled=False)
    assert [(Path(each.id).name, len(each.text)) for each in documents] == [
        ("a.txt", 51),
        ("b.txt", 0),
    ]


def test_unquoted_tsv_keeps_its_quotes(write):
    documents = Documents(write("a.tsv", 'text\tlabel\n"Smart" phone\tx\n5" disk\ty\n'))
    assert [document.text for document in documents] == ['"Smart" phone', '5" disk']


def test_a_quote_left_open_in_a_tsv_swallows_no_rows(write):
    texts = ['"Open', "plain", 'a "b" c', '"Last', "end"]
    table = "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts)
    documents = list(Documents(write("a.tsv", table)))
    assert [each.text for each in documents] == texts and documents[-1].place.endswith("line 6")


@pytest.mark.parametrize("label", [("label",), ("label", "finer")])
def test_a_spreadsheets_error_is_no_label(write, label):
    table = "text,label,finer\na,G06F,#N/A\nb,#N/A,#N/A\nc,#REF!,\n"
    documents = Documents(write("a.csv", table, label=label))
    assert [each.labels for each in documents] == [("G06F",)]
    assert documents.skipped == {"no label": 2}


def test_a_folder_for_each_class(write, tmp_path):
    write("news/cars/1.txt", "A gear")
    write("news/food/1.txt", "A pan")
    paths = (str(tmp_path / "news"),)
    with pytest.raises(InputError, match='label = "folder"'):
        list(Documents(Source(paths)))
    documents = Documents(Source(paths, label=("folder",)))
    assert [(d.text, *d.labels) for d in documents] == [("A gear", "cars"), ("A pan", "food")]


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


def test_one_file_never_mixes_two_label_columns(write):
    rows = [{"text": "a" * 1000, "cpc": "Y02E"}] * 300 + [{"text": "b", "ipc": "F03D"}]
    with pytest.raises(InputError, match="under 'cpc' alone, and later ones under 'ipc'"):
        list(Documents(write("a.jsonl", rows)))
    assert [each.text for each in Documents(write("a.jsonl", rows, label=("ipc",)))] == ["b"]


def test_folders_and_globs_number_rows_across_files(write, tmp_path):
    for name in ("d/b.csv", "d/a.csv", "d/.hidden.csv", "d/README.md"):
        write(name, f"text\n{name}\n")
    for path in ("d", "d/*.csv"):
        documents = Documents(Source((str(tmp_path / path),)), labelled=False)
        assert [(d.id, d.text) for d in documents] == [("1", "d/a.csv"), ("2", "d/b.csv")]
    with pytest.raises(InputError, match="does not exist"):
        Documents(Source((str(tmp_path / "e"),)))


def test_linked_folders_and_files_are_read_once(write, tmp_path):
    for name in ("d/a.csv", "elsewhere/b.csv", "d/.git/c.csv"):
        write(name, f"text\n{name}\n")
    for link, target in {"more": "elsewhere", "loop": "d", "z.csv": "d/a.csv"}.items():
        (tmp_path / "d" / link).symlink_to(tmp_path / target)
    documents = Documents(
        Source((str(tmp_path / "d"), str(tmp_path / "elsewhere"))), labelled=False
    )
    assert [each.text for each in documents] == ["d/a.csv", "elsewhere/b.csv"]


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


@pytest.mark.skipif(not PATENTS.exists(), reason="needs the real patents")
@pytest.mark.parametrize("level", ["subclass", "main-group", "subgroup"])
def test_real_patents_load(level):
    paths = (PATENTS / "abstracts", PATENTS / "dated.jsonl.gz", PATENTS / "fulltext/test.jsonl.gz")
    assert sum(1 for _ in Documents(Source(tuple(map(str, paths)), level))) == 21_381
