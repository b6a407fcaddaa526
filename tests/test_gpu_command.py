"""`python -m benchmarks.gpu`, rehearsed without the packages that a stock PyTorch image lacks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

LACKING = ["ConfigSpace", "dask", "distributed", "gensim", "platformdirs", "pydantic", "tomlkit"]


@pytest.mark.system
def test_the_command_runs_the_tests_and_prints_every_table(tmp_path):
    for name in LACKING:
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError('no {name}')")
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.gpu", "--rehearse"],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"PYTHONPATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert " passed" in done.stdout
    assert done.stdout.count(" optimum | ") == 8
    assert done.stdout.count(" points |") == 3
    assert done.stdout.count("| 0 of 2 |") == 4
