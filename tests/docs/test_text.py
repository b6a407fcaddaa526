"""Checks every page against the code, without running it: commands, keys, files and links."""

import json
import re
import shlex
import subprocess
import tomllib
from typing import get_args

import pytest
import typer
from manual import EXAMPLES, PAGES, ROOT, blocks, prose

from hpo.catalogue import find_entry
from hpo.cli import app
from hpo.cli.options import read_changes
from hpo.spaces.building import build_space
from hpo.study_file import StudyFile, Table, with_changes

COMMANDS = typer.main.get_command(app).commands
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def each_block(language):
    return pytest.mark.parametrize("block", blocks(language), ids=str)


def options(command):
    return {name for each in command.params for name in each.opts if name.startswith("--")}


def keys(table):
    """Those of the tables within it too."""
    for name, field in table.model_fields.items():
        yield name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Table):
                yield from keys(kind)


def assert_is_valid(document, changes=None):
    file = with_changes({"data": {"train": "patents"}} | document, changes, "the page")
    build_space(find_entry(file.model.name).parameters, file.overrides)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_block_is_of_a_kind_that_is_checked():
    assert {block.language for block in blocks(None)} == {"sh", "python", "toml", "json", "text"}


@each_block("sh")
def test_the_command_line_takes_a_blocks_commands(block):
    subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
    script = re.sub(r"(^| )#.*", "", block.text.replace("\\\n", " "), flags=re.M)
    for line in re.findall(r"(?<![\w/.-])hpo ([^\n|>&;']*)", script):
        name, *arguments = shlex.split(line)
        given = COMMANDS[name].make_context(name, arguments).params
        assert_is_valid({}, read_changes(given.get("changes"), given.get("listen")))


@each_block("toml")
def test_a_toml_block_is_valid(block, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    assert_is_valid(tomllib.loads(block.text))


@each_block("json")
def test_a_json_block_is_valid(block):
    assert [json.loads(line) for line in block.text.splitlines()]


@each_page
def test_the_commands_and_keys_in_the_prose_exist(page):
    spans = re.findall(r"`([^`]+)`", prose(page))
    for name, *words in (span.split()[1:] for span in spans if re.match(r"hpo [a-z]", span)):
        assert {word for word in words if word.startswith("--")} <= options(COMMANDS[name])
    dotted = re.findall(
        r"\b(?:data|search|workers|training)\.([a-z_]+)\b(?![.(])", "\n".join(spans)
    )
    assert set(dotted) - {"py"} <= set(keys(StudyFile))


@each_page
def test_the_targets_extras_and_benchmarks_that_a_page_names_exist(page):
    text = page.read_text()
    targets = re.search(r"^\.PHONY:(.*)", (ROOT / "Makefile").read_text(), re.M)[1].split()
    assert set(re.findall(r"(?:^|`)make ([\w-]+)(?:`| +#|$)", text, re.M)) <= set(targets)
    for extras in re.findall(r"pip install \S*\[(.*?)\]", text):
        assert set(extras.split(",")) <= PROJECT["optional-dependencies"].keys()
    for module in re.findall(r"-m (benchmarks[\w.]*)", text):
        path = ROOT / module.replace(".", "/")
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists()


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", prose(page)):
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_source_that_the_architecture_names_exists():
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", prose(ROOT / "docs" / "architecture.md"))
    assert paths
    assert [
        path for path in paths if not ((ROOT / path).exists() or (ROOT / "hpo" / path).exists())
    ] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", prose(ROOT / "README.md")))
    assert listed == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_the_manual_has_every_command_option_and_key():
    words = set(re.findall(r"[\w-]+", "".join(page.read_text() for page in PAGES)))
    assert set().union(*map(options, COMMANDS.values()), keys(StudyFile)) - words == set()
    table = re.findall(r"^\| `hpo (\w+)", prose(ROOT / "docs" / "commands.md"), re.M)
    assert set(table) == set(COMMANDS)
