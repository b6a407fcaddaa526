import gzip
import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import load_facebook_vectors, save_facebook_model
from gensim.test.utils import datapath

from hpo.embedding import export_vectors
from hpo.errors import InputError
from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.source import Source
from hpo.models.vectors.files import read_vectors
from hpo.models.vectors.preparing import prepare_vectors

TOPICS = {
    "wind": ["rotor", "blade", "hub", "tower", "gust", "pitch"],
    "drug": ["dose", "tablet", "serum", "enzyme", "cell", "salt"],
}


def write_documents(path, rows):
    path.write_text("".join(json.dumps({"text": text, "label": y}) + "\n" for text, y in rows))
    return Source((str(path),))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    draw = random.Random(0)
    rows = [(" ".join(draw.choices(TOPICS[y], k=20)), y) for y in list(TOPICS) * 40]
    return write_documents(tmp_path_factory.mktemp("data") / "train.jsonl", rows)


@pytest.fixture
def corpus(source, tmp_path):
    return build_corpus(source, None, tmp_path / "corpus")


def table_of(vectors, words=12):
    table = np.zeros((words, vectors.size), np.float32)
    vectors.fill(table)
    return table


def prepare(corpus, embeddings, cache, words=100):
    return prepare_vectors(corpus, str(embeddings), size=8, words=words, cache=cache)


@pytest.mark.parametrize("method", ["word2vec", "fasttext"])
def test_trained_vectors_put_a_topic_together(corpus, tmp_path, method):
    table = table_of(prepare(corpus, method, tmp_path))
    in_wind = np.isin(corpus.words, TOPICS["wind"])
    assert ((table @ table.T > 0) == (in_wind == in_wind[:, None])).all()


def test_training_ignores_validation_texts_and_the_vocabulary_size(source, corpus, tmp_path):
    held_out = write_documents(tmp_path / "dev.jsonl", [("rotor dose zebra " * 50, "wind")])
    other = prepare(build_corpus(source, held_out, tmp_path), "word2vec", tmp_path / "a", words=3)
    assert other.folder.name == prepare(corpus, "word2vec", tmp_path / "b").folder.name


def test_embed_in_another_process_gives_the_studys_vectors(source, corpus, tmp_path):
    out = tmp_path / "my.vec"
    command = ["-c", "from hpo.cli import main; main()", "embed", *source.paths, "--size", "8"]
    subprocess.run([sys.executable, *command, "--out", out], check=True, cwd=tmp_path)
    assert KeyedVectors.load_word2vec_format(out).index_to_key == corpus.words
    read, trained = (table_of(prepare(corpus, each, tmp_path)) for each in (out, "fasttext"))
    assert read == pytest.approx(trained, abs=1e-5)
    with pytest.raises(InputError, match="exists already"):
        export_vectors(source, out, "fasttext", 8)


def test_a_second_call_trains_nothing(corpus, tmp_path, caplog):
    first = prepare(corpus, "word2vec", tmp_path)
    with caplog.at_level("INFO", "hpo"):
        assert prepare(corpus, "word2vec", tmp_path).folder == first.folder
    assert "Training" not in caplog.text
    assert first.folder.parent == tmp_path
    (first.folder / "vectors.npy").write_bytes(b"")
    assert prepare(corpus, "word2vec", tmp_path).size == 8


def test_a_file_is_known_by_its_content(corpus, tmp_path):
    one, other = tmp_path / "one.txt", tmp_path / "other.txt"
    one.write_text("rotor 1 2\nhub 3 4\n")
    other.write_text("hub 3 4\nzebra 0 1\nrotor 1 2\n")
    vectors = prepare(corpus, one, tmp_path)
    assert prepare(corpus, other, tmp_path).folder == vectors.folder
    counts = dict(zip(corpus.words, corpus.word_counts, strict=True))
    expected = (2 / 12, (counts["rotor"] + counts["hub"]) / 1600)
    assert (vectors.size, vectors.coverage(corpus.word_counts, 100)) == (2, expected)
    one.write_text("rotor 1 2\nhub 3 5\n")
    assert prepare(corpus, one, tmp_path).folder != vectors.folder


@pytest.fixture(scope="module")
def keyed():
    vectors = KeyedVectors(5)
    words = ["Rotor", "rotor", "HUB", "Hub", "café", "zebra"]
    vectors.add_vectors(words, np.random.default_rng(0).normal(size=(6, 5)))
    return vectors


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("glove.txt", {"write_header": False}),
        ("wiki.vec", {}),
        ("wiki.vec.bz2", {}),
        ("text.bin", {}),
        ("news.bin", {"binary": True}),
        ("news.bin.gz", {"binary": True}),
        ("news.w2v", {"binary": True}),
    ],
)
def test_files_written_by_gensim(keyed, tmp_path, name, options):
    keyed.save_word2vec_format(str(tmp_path / name), **options)
    rows, known = read_vectors(tmp_path / name, ["hub", "absent", "rotor", "café"])
    assert known.tolist() == [True, False, True, True]
    assert (rows[known] == keyed[["HUB", "rotor", "café"]]).all()


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf2 2\r\nhub 1 2 \r\n\r\nrotor 3 4",
        b"hub 1 2\rrotor 3 4\r",
        b"hub\t1\t2\nrotor  3  4e0\n",
        b"hub 1 2\n. . . 9 9\nrotor x@y.z 9 9\nrotor\xc3 9 9\nrotor 3 4\n",
        b"2 2\nhub " + np.float32([1, 2]).tobytes() + b"\nrotor " + np.float32([3, 4]).tobytes(),
    ],
)
def test_other_spellings_in_a_zip(tmp_path, content):
    with zipfile.ZipFile(tmp_path / "my.zip", "w") as archive:
        archive.writestr("my.vec", content)
    assert read_vectors(tmp_path / "my.zip", ["hub", "rotor"])[0].tolist() == [[1, 2], [3, 4]]


def test_fasttext_models_agree_with_gensim(tmp_path):
    own = tmp_path / "own.bin"
    model = FastText(list(TOPICS.values()), vector_size=6, min_count=1, bucket=50, workers=1)
    save_facebook_model(model, str(own))
    words = ["rotor", "rotors", "the", "останавливаться", "café"]
    for path in (own, Path(datapath("crime-and-punishment.bin"))):  # fastText wrote the second
        rows, known = read_vectors(path, words)
        assert known.all()
        assert rows == pytest.approx(load_facebook_vectors(str(path))[words], abs=1e-6)
    own.write_bytes(own.read_bytes()[:600])
    with pytest.raises(InputError, match=r"own\.bin: .* breaks off"):
        read_vectors(own, words)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"hub 1 2\nzebra 1\n", "line 2: the vector has size 1, but line 1 set the size to 2"),
        (b"hub 1 2\nzebra 1 2 3\n", "line 2: the vector has size 3"),
        (b"1 3\nhub 1 2\n", "line 2: the vector has size 2"),
        (b"hub 1 2\nzebra 1 oops\n", "line 2: 'oops' is not"),
        (b"hub 1 2\nzebra 1 2.3.4\n", "line 2: '2.3.4' is not"),
        (b"hub 1 nan\n", "line 1: 'nan' is not"),
        (b"hub 0,5 2\n", "line 1: '0,5' is not"),
        (b"hub,1,2\n", "line 1: vectors of size 0"),
        (b"3 2\nhub 1 2\n", "promises 3 vectors, but 1 follow"),
        (b"2 2\nhub " + np.float32([1, 2]).tobytes() + b"rotor \0", "vector 2: .* breaks off"),
        (b"1 1\nhub " + np.float32([np.inf]).tobytes(), "'hub' is not finite"),
        (b"zebra 1 2\n", "none of the corpus's words"),
        (b"", "is empty"),
        ("hub 1 2".encode("utf-16"), "UTF-8"),
        (b"\x80\x04\x95\x00 a pickle", "save_word2vec_format"),
    ],
)
def test_broken_files_are_named(tmp_path, content, message):
    path = tmp_path / "my.vec.gz"
    path.write_bytes(gzip.compress(content))
    with pytest.raises(InputError, match=rf"my\.vec\.gz.*{message}"):
        read_vectors(path, ["hub", "rotor"])


def test_real_glove(shared_data):
    path = next((shared_data / "vectors").glob("glove*"))
    (king, queen, rotor), known = read_vectors(path, ["king", "queen", "rotor"])
    assert known.all()
    assert king @ queen > king @ rotor
