import os
import shutil
from pathlib import Path

import pytest

# Tests run side by side, where spinning threads only slow each other down.
for library in ("OMP", "MKL", "OPENBLAS"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
# Without a GPU, Triton's kernels run under its interpreter. It reads this as it loads.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")

pytest.register_assert_rewrite("commands", "simulation")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["HPO_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not at hand")
    return folder


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    from hpo.models.corpus.synthetic import write_synthetic_corpus

    folder = tmp_path_factory.mktemp("synthetic")
    write_synthetic_corpus(folder, train=2000, test=200)
    return folder


@pytest.fixture
def study_file(tmp_path, synthetic):
    from commands import STUDY

    (tmp_path / "study.toml").write_text(STUDY.format(data=synthetic))
    return tmp_path / "study.toml"


@pytest.fixture
def processes(tmp_path):
    from commands import Processes

    yield (started := Processes(tmp_path))
    started.close()
