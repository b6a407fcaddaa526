import csv
import io
import json
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from hpo.catalogue import MODELS
from hpo.cli import app
from hpo.errors import InputError
from hpo.models.classifier import Classifier
from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import Source
from hpo.models.corpus.tokens import tokenize
from hpo.models.explanations import locate_evidence
from hpo.models.networks.base import Evidence
from hpo.models.starting import new_trainer

CLUES = {"F03D": "rotor", "F02D": "piston", "A61K": "tablet", "A61B": "scalpel"}
FILLER = ["a", "method", "device", "for", "with", "the", "of"]
SMALL = {
    "kim-cnn": {"filters": 32, "region_size": 1, "region_count": 1},
    "ral": {"cell_size": 16, "attention_size": 16, "encoder_depth": 0},
}
ROWS = [
    {"ref": "=1+1", "body": "A <script>Rotor</script> device", "code": "F03D 1/06"},
    {"ref": "empty", "body": "", "code": "A61K"},
    {"ref": "007", "body": "The tablet of a method", "code": "A61K 9/20; A61B"},
    {"ref": "new", "body": "a piston", "code": "H04L"},
]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def hpo(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("models"), random.Random(0)
    rows = [
        {"text": " ".join(draw.sample([*FILLER, clue], 8)), "label": code}
        for code, clue in list(CLUES.items()) * 40
    ]
    corpus = build_corpus(Source((str(write_lines(folder / "train.jsonl", rows)),)), None, folder)
    columns = {"text": ["body"], "label": ["code"], "id": "ref", "date": "absent"}
    for name, sizes in SMALL.items():
        config = {key: each.default for key, each in MODELS[name].parameters.items()} | sizes
        config |= {"embedding_size": 16, "learning_rate": 0.02, "sequence_length": 10}
        trainer = new_trainer(name, config, corpus, np.arange(160), horizon=12, seed=0)
        for _ in range(12):
            trainer.train_epoch()
        Classifier(trainer.network, {"model": name, "columns": columns}).save(folder / name)
    return folder


@pytest.fixture
def model(models):
    return models / "kim-cnn"


@pytest.fixture
def data(tmp_path):
    return write_lines(tmp_path / "data.jsonl", ROWS)


def test_predict_gives_a_row_for_every_row(model, data):
    rows = list(csv.DictReader(io.StringIO(hpo("predict", model, data, "--top", 9, "--explain"))))
    assert [row["id"] for row in rows] == ["'=1+1", "empty", "007", "new"]
    assert rows[0]["explanation"].startswith("F03D: rotor")
    assert sum(float(rows[2][f"probability_{n}"]) for n in (1, 2, 3, 4)) == pytest.approx(1)


@pytest.mark.parametrize(("name", "form"), [("ral", ["--json"]), ("kim-cnn", [])])
def test_a_model_and_its_predictions_score_alike(models, tmp_path, data, name, form):
    guesses = tmp_path / ("guesses.jsonl" if form else "guesses.csv")
    guesses.write_text(hpo("predict", models / name, data, "--top", 4, *form))
    figures = json.loads(hpo("evaluate", models / name, data, "--json"))
    assert (figures["documents"], figures["accuracy"]) == (3, 2 / 3)
    assert figures["skipped"] == {"no text": 1}
    columns = ["--text", "body", "--label", "code", "--id", "ref"]
    assert (
        json.loads(hpo("evaluate", "--predictions", guesses, data, *columns, "--json")) == figures
    )


def test_evaluate_prints_tables_and_draws_a_page(model, tmp_path):
    data = write_lines(tmp_path / "data.jsonl", [*ROWS, ROWS[0] | {"code": "F03B"}])
    text = hpo("evaluate", model, data, "--confusion", "section", "--html", tmp_path / "a.html")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert {"accuracy 50.0% 15.0% to 85.0%", "Right down to class 1 50.0%", "H 0 1 0"} <= set(lines)
    page = (tmp_path / "a.html").read_text()
    assert "&lt;script&gt;Rotor" in page
    assert "<script" not in page


@pytest.mark.parametrize(("name", "nodes"), [("kim-cnn", ["F03D"]), ("ral", ["F", "F03", "F03D"])])
def test_explanations_point_at_the_clue(models, data, tmp_path, name, nodes):
    output = hpo(
        "predict", models / name, data, "--explain", "--json", "--html", tmp_path / "a.html"
    )
    first, empty, *_ = map(json.loads, output.splitlines())
    assert [reason["node"] for reason in first["explanation"]] == nodes
    clue = next(span for span in first["explanation"][0]["spans"] if span["text"] == "Rotor")
    assert ROWS[0]["body"][clue["start"] : clue["end"]] == "Rotor"
    assert not empty["explanation"][0]["spans"]
    page = (tmp_path / "a.html").read_text()
    assert ">Rotor</mark>" in page
    assert "<script" not in page


def test_explain_stops_where_the_model_does(model):
    (explanation,) = Classifier.load(model).explain(["a " * 9 + "rotor. Tablet tablet"])
    assert (explanation.labels[0], explanation.characters_read) == ("F03D", 23)


@settings(derandomize=True, deadline=None)
@given(st.text("aB İßﬁ™風力é\u00ad\u00a0-1\n", max_size=30))
def test_every_word_is_found_in_the_text(text):
    words = tokenize(text)
    evidence = Evidence("x", "attention", [(at, at + 1, -at) for at in range(len(words))])
    (reason,), _ = locate_evidence(text, [evidence], LabelScheme(), 100)
    for word, span in zip(words, reason.spans, strict=True):
        assert word in "".join(tokenize(span.text))


def test_data_without_the_models_id_column_is_numbered(model, tmp_path):
    data = write_lines(tmp_path / "data.jsonl", [{"body": "rotor", "code": "F03D"}])
    assert json.loads(hpo("predict", model, data, "--json"))["id"] == "1"
    assert json.loads(hpo("evaluate", model, data, "--json"))["accuracy"] == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict MODEL DATA --text bdy", r"\(--text\)\. Did you mean 'body'"),
        ("predict MODEL DATA --id number", "no column 'number'"),
        ("predict MODEL DATA --html DATA", "is no page"),
        ("predict DATA MODEL", "not a saved model"),
        ("evaluate MODEL", "Give a model folder and then the data"),
        ("evaluate MODEL DATA --level class", "go with --predictions"),
        ("evaluate MODEL DATA --confusion sektion", "Did you mean 'section'"),
    ],
)
def test_bad_input(model, data, command, message):
    with pytest.raises(InputError, match=message):
        hpo(*({"MODEL": model, "DATA": data}.get(word, word) for word in command.split()))


def test_scoring_predictions_loads_no_torch(tmp_path):
    data = write_lines(tmp_path / "data.jsonl", [{"id": 1, "text": "rotor", "labels": ["x"]}])
    script = "import sys, hpo.cli; hpo.cli.app(standalone_mode=False); exit('torch' in sys.modules)"
    command = [sys.executable, "-c", script, "evaluate", "--predictions", data, data]
    subprocess.run(command, check=True, cwd=tmp_path)
