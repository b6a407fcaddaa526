import json
import os
import random
import subprocess
import sys
import unicodedata
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import hpo, hpo_json

from hpo import load_model, load_study
from hpo.models.classifier import Classifier
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.tokens import Vocabulary, tokenize
from hpo.models.networks.kim_cnn import KimCnn
from hpo.models.task import Task
from hpo.spaces.building import fixed_config
from hpo.spaces.kim_cnn import ENTRY, KIM_CNN

LENGTH = 60
TEXTS = [
    "",
    " \t\n12 + 3",
    "rotor",
    "A 3-way Valve_x, for a never-seen rotor",
    "Größe—ÉTÉ Teflon™ ﬁlter co\u00adop",
    unicodedata.normalize("NFD", "ÉTÉ Việt İstanbul"),
    "rotor\u00a0blade\u202fvalve\u3000filter\0x",
    "ΟΔΟΣ ΣΟΦΟΣ. LED照明がある。हिन्दी 한국어",
    "valve " * LENGTH + "rotor blade " * 5000,
]
# Letters whose folding depends on their neighbours, marks of several classes, and separators.
TRICKY = (
    "aAΣσΑ𝚺ŀʼʰʹİIıßẞǅﬁﷺͺᾈがｶﾞ照㈱한ᄒ\u1161ำୋ™·'. \u00ad\u200d\u0301\u0302\u0323\u0345\u3099\u0f73"
)


def strange_texts():
    """Every character that Unicode assigns, and random runs of the difficult ones."""
    draw, everything = random.Random(0), map(chr, range(sys.maxunicode + 1))
    assigned = [c for c in everything if unicodedata.category(c) not in ("Cn", "Co", "Cs")]
    in_order = ["".join(assigned[start : start + 12]) for start in range(0, len(assigned), 12)]
    return in_order + ["".join(draw.choices(TRICKY, k=draw.randint(1, 9))) for _ in range(20_000)]


def save_model(folder, texts, **parameters):
    words = sorted({word for text in texts for word in tokenize(text)} - {"never"})
    config = {"filters": 9, "embedding_size": 4, "sequence_length": LENGTH} | parameters
    torch.manual_seed(0)
    network = KimCnn(
        fixed_config(KIM_CNN, config), Task(words, ["b", "é", "a", "7"], LabelScheme())
    )
    with torch.no_grad():  # so that every word and weight moves the probabilities
        for weights in (*network.taps, network.bias, *network.output.parameters()):
            weights.normal_()
    Classifier(network, {"model": "kim-cnn"}).save(folder)
    return folder


def served_without_hpo(models, texts, to_encode):
    # -S leaves out the editable install's finder.
    packages = [Path(find_spec(name).origin).parents[1] for name in ("tensorflow", "numpy")]
    done = subprocess.run(
        [sys.executable, "-S", Path(__file__).with_name("serve.py")],
        input=json.dumps(
            {"models": list(map(str, models)), "texts": texts, "to_encode": to_encode}
        ),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, packages))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.system
def test_converted_models_give_our_probabilities_without_our_package(tmp_path):
    strange = strange_texts()
    extended = {name: each.default for name, each in ENTRY.extended.items()} | {"embedding_size": 4}
    originals = [
        save_model(tmp_path / "wide", TEXTS + strange, region_size=2, region_count=3),
        save_model(tmp_path / "narrow", TEXTS, **extended | {"region_size": 1, "region_count": 1}),
    ]
    outs = [tmp_path / "served" / "1", tmp_path / "narrow.keras"]
    assert hpo_json("convert", originals[0], "--to", "savedmodel", "--out", outs[0])["files"]
    assert "narrow.text" in hpo("convert", originals[1], "--to", "keras", "--out", outs[1]).stdout

    for folder, answer in zip(originals, served_without_hpo(outs, TEXTS, strange), strict=True):
        ours = load_model(folder)
        predictions = ours.predict(TEXTS, top=4)
        assert answer["firsts"] == [each.labels[0] for each in predictions]
        columns = [[answer["labels"].index(label) for label in each.labels] for each in predictions]
        for batching in ("together", "alone"):
            theirs = np.take_along_axis(np.array(answer[batching]), np.array(columns), axis=1)
            np.testing.assert_allclose(theirs, [p.probabilities for p in predictions], atol=1e-5)
        words = ours.model.task.words
        ids = Vocabulary(words).encode(strange, LENGTH).padded(len(words)).tolist()
        assert [
            text for text, a, b in zip(strange, ids, answer["ids"], strict=True) if a != b
        ] == []


@pytest.mark.system
def test_a_conversion_that_predicts_otherwise_is_not_kept(tmp_path):
    model = save_model(tmp_path / "model", TEXTS)
    altered = (
        "from hpo.models.networks.kim_cnn import KimCnn; from hpo.cli import main; "
        "forward = KimCnn.forward; KimCnn.forward = lambda *each: forward(*each) / 2; main()"
    )
    command = [sys.executable, "-c", altered, "convert", model, "--out", tmp_path / "a.keras"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "nothing was written" in done.stderr
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.system
def test_the_example_tunes_a_keras_model(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "tune_keras.py"
    subprocess.run([sys.executable, example, tmp_path / "study", "24"], check=True)
    study = load_study(tmp_path / "study")
    assert {each.result.status for each in study.ended} == {"ok"}
    assert any(each.result.start for each in study.ended)  # from its checkpoint
    assert study.best.score > 0.8


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ral", ["--out", "a.keras"], "only 'kim-cnn' converts"),
        ("kim-cnn", ["--to", "keras", "--out", "a.h5"], "such as model.keras"),
        ("kim-cnn", ["--to", "savedmodel", "--out", "a.keras"], "Name a folder"),
        ("kim-cnn", ["--out", "."], "never overwritten"),
        ("kim-cnn", ["--out", "notes.keras"], "notes.text exists"),
    ],
)
def test_bad_requests_are_refused(tmp_path, name, arguments, message):
    (tmp_path / "model.json").write_text(json.dumps({"format_version": 1, "model": name}))
    (tmp_path / "notes.text").write_text("mine")
    assert message in hpo("convert", ".", *arguments, status=2, cwd=tmp_path).stderr


def test_without_tensorflow_it_names_the_extra(tmp_path):
    model = save_model(tmp_path / "model", TEXTS)
    lacking = "import sys; sys.modules['keras'] = None; from hpo.cli import main; main()"
    command = [sys.executable, "-c", lacking, "convert", model, "--out", tmp_path / "a.keras"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "hpo-studies[keras]" in done.stderr
