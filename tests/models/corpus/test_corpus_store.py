import gzip
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hpo.errors import InputError
from hpo.models.corpus import writing
from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.formats import json_objects
from hpo.models.corpus.source import Source
from hpo.models.corpus.store import Corpus
from hpo.models.corpus.summary import summarise
from hpo.models.corpus.synthetic import write_synthetic_corpus
from hpo.models.corpus.tokens import Vocabulary

CSV = "text,label\nred fox,x\nblue fox,y\n"


def test_what_is_stored(corpus_of, monkeypatch):
    monkeypatch.setattr(writing, "BLOCK_TOKENS", 4)
    built = corpus_of(
        [
            {"title": "Zinc gear", "abstract": "A gear, é", "labels": ["y", "other"]},
            {"title": "Bolt", "labels": ["x"]},
            {"title": "Unlabelled"},
        ],
        validation=[{"title": "new zinc zinc zinc", "labels": ["z"]}],
    )
    corpus = Corpus(built.folder)
    assert (len(corpus), corpus.training_count, corpus.skipped) == (3, 2, {"no label": 1})
    assert corpus.words == ["gear", "a", "bolt", "zinc", "é"]
    assert corpus.word_counts.tolist() == [2, 1, 1, 1, 1]
    assert (corpus.label_names, corpus.main_labels.tolist()) == (["x", "y", "z"], [1, 0, 2])
    assert corpus.labels_of(0) == ("y", "other")
    assert corpus.sections_of(0) == ("Zinc gear", "A gear, é")
    encoded = Vocabulary(corpus.words).encode([" ".join(corpus.sections_of(i)) for i in range(3)])
    assert corpus.texts.padded(99).tolist() == encoded.padded(99).tolist()


def test_a_store_of_many_batches_holds_each_text(corpus_of, monkeypatch):
    monkeypatch.setattr(json_objects, "TABLE_CHARACTERS", 3000)
    monkeypatch.setattr(writing, "GROUP_BYTES", 10_000)
    rng = random.Random(0)
    texts = ["a" + "".join(rng.choices("abcé  ", k=rng.randrange(300))) + "z" for _ in range(300)]
    corpus = corpus_of([{"text": text, "label": str(n % 7)} for n, text in enumerate(texts)])
    assert [corpus.sections_of(n) for n in range(300)] == [(text,) for text in texts]
    assert corpus.main_labels.tolist() == [n % 7 for n in range(300)]
    assert corpus.texts.tokens.tolist() == Vocabulary(corpus.words).encode(texts).tokens.tolist()
    assert corpus.texts.lengths.tolist() == [len(text.split()) for text in texts]


def test_the_fingerprint_follows_content_alone(write, tmp_path):
    def build(name, content):
        return build_corpus(write(name, content), None, tmp_path / "cache")

    first = build("a.csv", CSV)
    moved = build("b.csv.gz", gzip.compress(f"{CSV}no label,\n".encode()))
    assert first.folder.name == first.fingerprint == moved.fingerprint
    assert (moved.skipped, build("a.csv", CSV).skipped) == ({"no label": 1}, {})
    dated = "text,label,date\nred fox,x,2020\nblue fox,y,2021\n"
    others = [CSV.replace("red", "Red"), CSV.replace(",y", ",z"), dated]
    assert len({first.fingerprint, *(build("a.csv", text).fingerprint for text in others)}) == 4


def test_unchanged_files_are_not_read_again_but_edits_are(write, tmp_path, monkeypatch):
    source = write("a.csv", CSV)
    before = os.stat(source.paths[0])  # noqa: PTH116
    folder = build_corpus(source, None, tmp_path).folder
    with monkeypatch.context() as patch:
        patch.delattr(writing, "StoreWriter")
        assert build_corpus(source, None, tmp_path).folder == folder
    write("a.csv", CSV.replace("red", "tan"))
    os.utime(source.paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "tan" in build_corpus(source, None, tmp_path).words


def test_a_damaged_store_is_refused_and_rebuilt(write, tmp_path):
    source = write("a.csv", CSV)
    folder = build_corpus(source, None, tmp_path).folder
    (folder / "tokens.bin").write_bytes(b"")
    with pytest.raises(InputError, match="incomplete"):
        Corpus(folder)
    assert len(build_corpus(source, None, tmp_path).texts.tokens) == 4


def test_concurrent_builds_share_one_store(write, tmp_path):
    sources = [write(name, CSV) for name in ("a.csv", "b.csv")] * 3
    with ThreadPoolExecutor(6) as pool:
        built = list(pool.map(lambda source: build_corpus(source, None, tmp_path), sources))
    assert {(corpus.folder, corpus.words[0]) for corpus in built} == {(built[0].folder, "fox")}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no usable document"),
        ("text,label\na,\n", "1 with no label"),
        ("text,label\na,x\nb,x\n", "one class only"),
        ("text,label\n1,x\n2,y\n", "letters"),
    ],
)
def test_data_that_cannot_train_leaves_no_store(write, tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        build_corpus(write("a.csv", content), None, tmp_path / "cache")
    assert not list(tmp_path.rglob("*.bin"))


def test_training_needs_no_table_library():
    code = (
        "import sys, hpo.models.corpus.splits, hpo.models.corpus.tokens;"
        "import hpo.models.corpus.frames;"
        "assert not set(sys.modules) & {'pyarrow', 'pandas', 'filelock', 'lxml',"
        "'msgspec', 'python_calamine', 'xxhash'}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_synthetic_corpus_follows_its_seed(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        write_synthetic_corpus(tmp_path / name, train=600, test=10, seed=seed)
    a, b, c = ((tmp_path / name / "train.jsonl").read_bytes() for name in "abc")
    assert a == b != c
    summary = summarise({"train": Source((str(tmp_path / "a"),))})
    assert (summary["documents"], len(summary["labels"])) == (610, 24)
