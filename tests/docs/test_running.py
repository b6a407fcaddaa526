"""Runs the code of every page, as it is written there, on a tiny synthetic corpus."""

import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
from commands import HPO, hpo_json
from manual import EXAMPLES, PAGES, ROOT, blocks
from small_models import write_encoder

from hpo import load_study
from hpo.models.corpus.synthetic import SUBCLASSES, write_synthetic_corpus

# A block that installs, needs other machines, never ends or has a test of its own is only parsed.
NOT_RUN = re.compile(
    r"\b(pip|make|ssh|docker|SBATCH|benchmarks\.\w+|tune_keras|hpo (demo|dashboard|worker))\b"
)

# What is added to the pages' commands, so that each takes seconds. An option's last value counts.
SHORTER = {
    "run": "--set search.min_epochs=1 --set search.max_epochs=2 --set search.total_epochs=4",
    "compare": "--set training.epochs=1 --minutes 0.001",
    "retrain": "--set training.epochs=1 --set training.horizon=1",
}

STUDY = """
[data]
train = "patents/train.jsonl"
test = "patents/test.jsonl"
level = "subclass"

[model]
name = "{model}"
"""
SMALL_CNN = "embedding_size = 16\n[parameters]\nfilters = 16\nregion_count = 1\n"
CONFIGS = {
    "study.toml": STUDY.format(model="kim-cnn") + SMALL_CNN,
    "cnn.toml": STUDY.format(model="kim-cnn") + SMALL_CNN,
    "encoder.toml": STUDY.format(model="bert"),
    "svm.toml": STUDY.format(model="linear-svm"),
}

# What a page's Python takes as given.
PREAMBLES = {
    "evaluation.md": "import hpo",
    "report.md": """
import hpo
from ConfigSpace import ConfigurationSpace

space = ConfigurationSpace({"dropout": (0.1, 0.6), "filters": (500, 3000)}, seed=0)
configs = [dict(each) for each in space.sample_configuration(40)]
losses = [each["dropout"] + 100 / each["filters"] for each in configs]
""",
}


def runnable(page):
    shell = [block for block in blocks("sh", [page]) if not NOT_RUN.search(block.text)]
    return shell, blocks("python", [page])


IN_EXAMPLES = ("papers.md", "benchmarks.md")
# Those two pages run the examples for WIPO-alpha, and all that lie in folders.
OTHER_EXAMPLES = sorted(file.name for file in EXAMPLES.glob("*.toml") if "wipo" not in file.name)
REFERENCE = [
    page
    for page in PAGES
    if page.name not in ("README.md", "python.md", "tutorial.md", *IN_EXAMPLES)
    and any(runnable(page))
]
# A reference page starts from the tutorial's results, except for those that it makes itself.
MAKES = {"data.md": "study.toml", "models.md": "model", "hpbandster.md": "runs"}


def shell(script, folder):
    cases = "".join(f'{name}) set -- "$@" {more};; ' for name, more in SHORTER.items())
    function = f'hpo() {{ case $1 in {cases}esac; {shlex.join(HPO)} "$@"; }}'
    subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", f"{function}\n{script}"], cwd=folder, check=True
    )


def run_page(page, folder):
    scripts, programs = runnable(page)
    for block in scripts:
        shell(block.text, folder)
    if programs:
        program = "\n".join([PREAMBLES.get(page.name, ""), *(block.text for block in programs)])
        (folder / "page.py").write_text(program)
        subprocess.run([sys.executable, "page.py"], cwd=folder, check=True)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_synthetic_corpus(folder, train=120, test=30)
    write_synthetic_corpus(folder / "later", train=30, test=0, seed=1)
    return folder


@pytest.fixture
def newcomer(tmp_path, corpus):
    """A folder with nothing but data."""
    for side in ("train", "test"):
        copy(corpus / f"{side}.jsonl", tmp_path / "patents" / f"{side}.jsonl")
    (tmp_path / "new.csv").write_text("id,title,abstract\n1,Rotor,A blade with a heated edge.\n")
    return tmp_path


@pytest.fixture(scope="module")
def results(tmp_path_factory, corpus):
    """What the tutorial leaves, and whatever else the reference pages name."""
    folder = tmp_path_factory.mktemp("results")
    for side in ("train", "test"):
        copy(corpus / f"{side}.jsonl", folder / "patents" / f"{side}.jsonl")
    for name, text in CONFIGS.items():
        (folder / name).write_text(text)
    shell(
        """
        hpo run study.toml --out runs/a
        hpo export runs/a --out best.toml
        hpo export runs/a --out results.csv
        hpo export runs/a --out logs --format hpbandster
        hpo retrain best.toml --out model
        cp logs/configspace.json space.json
        cp patents/test.jsonl .
        hpo predict model test.jsonl --json > theirs.jsonl
        """,
        folder,
    )
    return folder


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    """A cache of the Hugging Face hub, with a tiny encoder under each name that the pages use."""
    cache = tmp_path_factory.mktemp("hub")
    for name in ("google-bert--bert-base-uncased", "sentence-transformers--all-MiniLM-L6-v2"):
        write_encoder(cache / f"models--{name}" / "snapshots" / ("0" * 40))
        (cache / f"models--{name}" / "refs").mkdir()
        (cache / f"models--{name}" / "refs" / "main").write_text("0" * 40)
    monkeypatch.setenv("HF_HUB_CACHE", str(cache))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def examples(tmp_path, corpus):
    """A copy of examples/, with synthetic data at each path that its files name."""
    folder = shutil.copytree(EXAMPLES, tmp_path / "examples")
    sources = {"train": "train.jsonl", "test": "test.jsonl", "validation": "later/train.jsonl"}
    for file in sorted(folder.rglob("*.toml")):
        data = tomllib.loads(file.read_text())["data"]
        for side in sources.keys() & data.keys():
            path = file.parent / data[side]
            copy(corpus / sources[side], path if path.suffix else path / "documents.jsonl")
    words = json.loads((corpus / "train.jsonl").read_text().splitlines()[0])["abstract"].split()
    (folder / "ipc").mkdir()
    (folder / "ipc" / "titles.tsv").write_text(
        "\n".join(map("\t".join, zip(SUBCLASSES, words, strict=False)))
    )
    for size in (50, 300):
        lines = (f"{word}{f' {rank / 100}' * size}\n" for rank, word in enumerate(set(words), 1))
        (folder / f"glove.6B.{size}d.txt").write_text("".join(lines))
    return folder


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    opener = gzip.open if target.suffix == ".gz" else open
    with opener(target, "wb") as file:
        file.write(source.read_bytes())


def test_the_readme_goes_from_files_to_labels(newcomer):
    run_page(ROOT / "README.md", newcomer)
    assert (newcomer / "labels.csv").read_text().splitlines()[1].split(",")[1] in SUBCLASSES


def test_the_python_page_runs(tmp_path):
    run_page(ROOT / "docs" / "python.md", tmp_path)
    assert load_study(tmp_path / "runs" / "a").best.score < 0.1
    assert (tmp_path / "a.html").exists()


@pytest.mark.system
def test_the_demo_runs(tmp_path):
    outcome = hpo_json("demo", cwd=tmp_path)
    assert (tmp_path / outcome["report"]).exists()
    assert outcome["test"]["accuracy"] > 0.6


@pytest.mark.system
def test_the_tutorial_runs(newcomer):
    run_page(ROOT / "docs" / "tutorial.md", newcomer)
    assert len((newcomer / "labels.csv").read_text().splitlines()) == 2


@pytest.mark.system
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", IN_EXAMPLES)
def test_a_page_that_uses_the_examples_runs(name, examples, hub):
    run_page(ROOT / "docs" / name, examples)


@pytest.mark.system
@pytest.mark.parametrize("page", REFERENCE, ids=lambda page: page.name)
def test_a_reference_page_runs(page, newcomer, results, hub):
    shutil.copytree(results, newcomer, dirs_exist_ok=True)
    if page.name in MAKES:
        shell(f"rm -r {MAKES[page.name]}", newcomer)
    run_page(page, newcomer)


@pytest.mark.system
@pytest.mark.parametrize("name", OTHER_EXAMPLES)
def test_an_example_runs(name, examples, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(examples), prepend=os.pathsep)
    if "search" in tomllib.loads((examples / name).read_text()):
        shell(f"hpo run {name} --out study", examples)
        assert {each.result.status for each in load_study(examples / "study").ended} == {"ok"}
    else:
        shell(f"hpo retrain {name} --out model", examples)
        assert json.loads((examples / "model" / "test.json").read_text())["documents"] == 30
