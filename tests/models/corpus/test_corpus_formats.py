"""Each office's and tool's format, as small files of invented patents."""

import csv
import io
import json
import random
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hpo.errors import InputError
from hpo.models.corpus import numbering
from hpo.models.corpus.documents import Document, Documents
from hpo.models.corpus.formats import json_objects, patent_xml
from hpo.models.corpus.frames import frame_texts, save_frame
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import Source
from hpo.models.corpus.titles import read_titles
from hpo.models.corpus.tokens import tokenize

SAMPLES = Path(__file__).parents[4] / "shared" / "data" / "formats"
seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def grant(codes, title="Gear"):
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE us-patent-grant SYSTEM "absent.dtd" [ ]>
<us-patent-grant><us-bibliographic-data-grant>
<publication-reference><document-id><country>US</country><doc-number>1</doc-number>
<kind>B2</kind><date>20200102</date></document-id></publication-reference>
{codes}<invention-title>{title}</invention-title>
<references-cited><citation><classification-ipc><main-classification>A01B 102</main-classification>
</classification-ipc></citation></references-cited></us-bibliographic-data-grant>
<abstract><p>It<?mark no?> t<b>urn</b>s</p><p>f&eacute;e</p></abstract>
</us-patent-grant>
"""


OLD_CODES = """<classification-ipc><main-classification>F16H 5708</main-classification>
<further-classification>G06K  962</further-classification></classification-ipc>"""
NEW_CODES = "<classifications-ipcr>{}</classifications-ipcr>".format(
    "".join(
        "<classification-ipcr><section>{}</section><class>{}</class><subclass>{}</subclass>"
        "<main-group>{}</main-group><subgroup>{}</subgroup></classification-ipcr>".format(*parts)
        for parts in (("F", "16", "H", "57", "08"), ("G", "06", "K", "9", "62"))
    )
)
WIPO = """<?xml version="1.0" encoding="iso-8859-1"?>
<record cy="US" pn="US120200102" dnum="1" kind="B2"><ipcs mc="F16H05708"><ipc ic="G06K00962"/>
</ipcs><tis><ti xml:lang="FR">Roue</ti><ti xml:lang="EN">Gear</ti></tis>
<abs><ab xml:lang="EN">It turns fée
</ab></abs></record>"""
HUPD = {"application_number": "US1B2", "title": "Gear", "abstract": "It turns fée"} | {
    "ipcr_labels": ["G06K9/62", "F16H57/08"],
    "main_ipcr_label": "F16H57/08",
    "cpc_labels": ["A01B1/00"],
    "filing_date": "20200102",
}
USPTO_2M = {
    "Subclass_labels": ["F16H57/08", "G06K9/62"],
    "Abstract": "It turns fée",
    "Title": "Gear",
    "No": "US1B2",
}
FORMATS = {
    "old-grant.xml": grant(OLD_CODES),
    "new-grant.xml": grant(NEW_CODES),
    "wipo.xml": WIPO.encode("latin-1"),
    "hupd.json": json.dumps(HUPD),
    "uspto-2m.json": json.dumps([USPTO_2M], indent=4),
    "lens.csv": "#,Display Key,Lens ID,Title,Abstract,CPC Classifications,IPCR Classifications\n"
    "1,US1B2,0-0,Gear,It turns fée,A01B1/00,F16H57/08;;G06K9/62;;F16H57/08\n",
    "espacenet.csv": "9 results,,,\rTitle,Abstract,Publication number,International classification"
    '\r"Gear\r",It turns fée,US1B2,"F16H57/08\rG06K9/62\r"\r',
    "new-espacenet.csv": "No;Title;Abstract;Publication number;CPC;Earliest publication\n"
    '1;Gear;It turns fée;US1B2;"F16H57/08 (EP,US)\nG06K9/62 (KR)";2020\n',
}
TABLES = {
    "g_cpc_current.tsv": "patent_id\tcpc_sequence\tcpc_group\n"
    "US1B2\t10\tG06K9/62\n7\t0\tA01B1/00\nUS1B2\t2\tF16H57/08\n",
    "g_inventor.tsv": "patent_id\tname\nUS1B2\tDoe\n",
    "g_patent.tsv": 'patent_id\tpatent_title\n"8"\t"Unclassified"\n"US1B2"\t"Gear"\n',
    "g_patent_abstract.tsv": "patent_id\tpatent_abstract\nUS1B2\tIt turns fée\n",
}
GEAR = ("US1B2", ("Gear", "It turns fée"), ("F16H 57/08", "G06K 9/62"))


def read(source):
    return [(each.id, each.sections, each.labels) for each in Documents(source)]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_patent(write, name):
    assert read(write(name, FORMATS[name], level="subgroup")) == [GEAR]


def test_patentsview_is_joined_and_every_patent_is_accounted_for(write, tmp_path):
    for name, content in TABLES.items():
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.writestr(name, content)
    documents = Documents(Source((str(tmp_path),), "subgroup"))
    for _ in range(2):
        assert list(documents) == [Document(*GEAR, None)]
        assert documents.skipped == {"no text": 1, "no label": 1}
    assert [Path(name).name for name in documents.unused_files] == ["g_inventor.tsv"]
    assert read(write("g_own.csv", "text,label\na,x\n")) == [("1", ("a",), ("x",))]


@pytest.mark.parametrize("block", [7, 1 << 20])
def test_a_bulk_file_holds_many_documents(write, monkeypatch, block):
    monkeypatch.setattr(patent_xml, "BLOCK_BYTES", block)
    listing = '<?xml version="1.0"?>\n<sequence-cwu>acgt</sequence-cwu>\n'
    garbled = OLD_CODES.replace("F16H", "?")
    content = grant("") + grant(OLD_CODES) + listing + grant(garbled) + grant(NEW_CODES)
    documents = Documents(write("ipg.xml", content, level="subgroup"))
    assert list(documents) == [Document(*GEAR, "20200102")] * 2
    assert documents.skipped == {"no label": 1, "a main label that is no patent code": 1}
    with pytest.raises(InputError, match=f"line {content.count(chr(10)) + 6}: not valid XML"):
        read(write("ipg.xml", content + grant("<a></b>"), level="subgroup"))


def test_xml_entities_are_neither_read_nor_expanded(write):
    (other,) = write("other.txt", "private").paths
    doubling = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(40))
    for declared in (f'<!ENTITY e40 SYSTEM "{other}">', f'<!ENTITY e0 "a">{doubling}'):
        content = grant(NEW_CODES, "&e40;").replace("[ ]", f"[{declared}]")
        with pytest.raises(InputError, match="entit"):
            read(write("a.xml", content, level="subclass"))
    with pytest.raises(InputError, match="depth"):
        read(write("a.xml", grant("<a>" * 300 + "</a>" * 300)))


def test_fasttext_labels_may_stand_anywhere(write):
    lines = "__label__007 __label__b a pan\n\nno\nan egg __label__NA"
    documents = Documents(write("a.valid", lines))
    assert [(each.text, each.labels) for each in documents] == [
        ("a pan", ("007", "b")),
        ("an egg", ("NA",)),
    ]
    assert documents.skipped == {"no label": 1}


def test_published_title_lists(tmp_path):
    lists = {
        "ipc": "F\tMACHINES\nF16H\tGEARING\nF16H0057000000\tDetails (see F16H0001000000)\n",
        "cpc": "F\t\tMACHINES\nF16H\t\t{GEARING}\nF16H57/00\t0\tDetails {(see F16H1/00)}\n",
    }
    for name, content in lists.items():
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.writestr("section-A.txt", "A\tNEEDS\n")
            archive.writestr("section-F.txt", content)
        assert read_titles(tmp_path / f"{name}.zip", LabelScheme("patent", "main-group")) == {
            "A": "NEEDS",
            "F": "MACHINES",
            "F16H": "GEARING",
            "F16H 57": "Details",
        }


def test_a_data_frame_is_read_as_a_file_is(tmp_path):
    columns = {"id": ["01", "02"], "Title": ["Gear", None], "abstract": ["Turns", "Holds"]}
    frame = pd.DataFrame(columns | {"label": [7, None]}).set_index("id")
    assert read(Source((str(save_frame(frame, tmp_path)),))) == [("01", ("Gear", "Turns"), ("7",))]
    assert save_frame(frame.copy(), tmp_path) == save_frame(frame, tmp_path)
    assert list(frame_texts(frame, {})) == ["Gear\nTurns", "Holds"]
    with pytest.raises(InputError, match="DataFrame: there is no column 'body'"):
        list(frame_texts(frame, {"text": ["body"]}))


TEXTS = st.lists(st.text('aB \t\n"\\,;[]{}é字', max_size=12), min_size=1, max_size=8)


@seeded
@given(TEXTS, st.sampled_from(["lines", "array", "indented", ",", ";", "\t"]), st.integers(1, 200))
def test_what_is_written_is_read(write, monkeypatch, texts, form, block):
    monkeypatch.setattr(json_objects, "TABLE_CHARACTERS", block)
    monkeypatch.setattr(json_objects, "_FIRST_WINDOW", 1 + block % 30)
    rows = [{"text": f"x{text}x", "label": "1.10", "more": [{}, {}]} for text in texts]
    if form in ",;\t":
        table = csv.DictWriter(stream := io.StringIO(), rows[0], delimiter=form)
        table.writeheader()
        table.writerows(rows)
        source = write("a.csv", stream.getvalue())
    else:
        indent = 1 if form == "indented" else None
        dump = partial(json.dumps, indent=indent, ensure_ascii=block % 2)
        source = write("a.json", "\n".join(map(dump, rows)) if form == "lines" else dump(rows))
    documents = list(Documents(source))
    assert [(each.text, each.labels) for each in documents] == [
        (row["text"], ("1.10",)) for row in rows
    ]
    if form in ("lines", "array", "indented"):
        assert [int(each.place.split()[-1]) for each in documents] == [*range(1, len(rows) + 1)]


@seeded
@given(
    st.lists(st.lists(st.text("aB 1\0é\u0301™字ﬁ\xa0") | st.text("ab", min_size=14), min_size=1))
)
def test_numbering_agrees_with_the_tokeniser(monkeypatch, texts):
    monkeypatch.setattr(numbering, "MOST_PIECES", 4)
    numbers, hashes = numbering.WordNumbers(), {}
    for text in texts:
        numbered = numbers.number(numbering.encode([["Start"], text]))
        known, words = list(numbers.numbers), tokenize("\n".join(text))
        assert [known[word] for word in numbered.words] == ["start", *words]
        assert numbered.ends.tolist() == [1, 1 + len(words)]
        assert hashes.setdefault(numbered.hashes[1], words) == words


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at, other = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1)
        new = [b"", rng.randbytes(1), content[other : other + 20], *(bytes([c]) for c in b'"<{\n,')]
        content[at : at + rng.choice([0, 1, 1, 9])] = rng.choice(new)
    return bytes(content)


@pytest.mark.parametrize("rounds", [25, pytest.param(300, marks=pytest.mark.system)])
def test_fuzzed_files_give_documents_or_an_input_error(write, tmp_path, rounds):
    frame = pd.DataFrame({"text": ["a gear", "a pan"], "label": ["F16H", "A47J"]})
    for name in ("a.csv.zip", "a.csv.tar", "a.csv.tar.gz", "a.csv.xz", "a.csv.bz2"):
        frame.to_csv(tmp_path / name)
    frame.to_excel(tmp_path / "a.xlsx")
    frame.to_parquet(tmp_path / "a.parquet")
    files = {path.name: path.read_bytes() for path in sorted(tmp_path.iterdir())}
    files |= (
        FORMATS
        | TABLES
        | {"a.txt": "__label__F16H a\n" * 3, "a.jsonl": f"{json.dumps(HUPD)}\n" * 3}
    )
    rng, read_whole = random.Random(0), 0
    for name, content in files.items():
        content = content.encode() if isinstance(content, str) else content
        for _ in range(rounds):
            source = write(name, damaged(content, rng), level="subclass")
            with suppress(InputError):
                read_titles(source.paths[0], LabelScheme("patent", "subclass"))
            with suppress(InputError):
                assert all(each.text and each.labels for each in Documents(source))
                read_whole += 1
    assert 0 < read_whole < rounds * len(files)


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the real samples")
@pytest.mark.parametrize(
    ("folder", "count", "first"),
    [
        ("espacenet_csv", 12, "B65D"),
        ("fasttext", 10, "equipment"),
        ("hupd_json_reconstructed", 3, "B26B"),
        ("lens_csv", 10, "F02C"),
        ("patentsview_tsv_reconstructed", 3, "A01B"),
        ("uspto_2m_json", 1, "A43B"),
        ("uspto_70k_tsv", 5, "C12Q"),
        ("uspto_grant_xml", 8, "B60R"),
        ("wipo_alpha_xml_reconstructed", 3, "A01K"),
    ],
)
def test_real_samples(folder, count, first):
    documents = list(Documents(Source((str(SAMPLES / folder),)), merge_codes=True))
    assert (len(documents), documents[0].labels[0]) == (count, first)
