import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

import pytest
from commands import hpo

ROOT = Path(__file__).parents[1]
PARTS = ("hpo", "analysis", "models", "spaces", "workers")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for part in PARTS:
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(checkout):
    build = [sys.executable, "-P", "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=checkout, check=True, capture_output=True)
    return zipfile.ZipFile(next((checkout / "dist").glob("*.whl")))


def test_the_wheel_holds_the_whole_tree_under_one_name(checkout, wheel):
    files = (path for part in PARTS for path in (checkout / part).rglob("*") if path.is_file())
    expected = {"hpo/" + str(path.relative_to(checkout)).removeprefix("hpo/") for path in files}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_the_command_and_the_changelog_give_the_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert hpo("--version").stdout == f"hpo {version}\n"
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize("in_checkout", [False, True])
def test_an_installed_wheel_works_outside_the_checkout_and_in_it(
    tmp_path, checkout, wheel, in_checkout
):
    wheel.extractall(tmp_path / "site")
    # -S leaves out the editable install's finder.
    environment = {"PYTHONPATH": f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}"}
    program = "import hpo.models.metrics as m, hpo; hpo.Optimizer, hpo.optimize; print(m.__file__)"
    found = subprocess.check_output(
        [sys.executable, "-S", "-B", "-c", program],
        cwd=checkout if in_checkout else tmp_path,
        env=environment,
        text=True,
    )
    assert Path(found.strip()).is_relative_to(checkout if in_checkout else tmp_path / "site")
