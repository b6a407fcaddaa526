import os
import subprocess

import pytest
from commands import assert_each_job_ended_once, ended
from ConfigSpace import ConfigurationSpace

import hpo

pytestmark = [pytest.mark.system, pytest.mark.skipif(os.geteuid() != 0, reason="mounts need root")]


@pytest.fixture
def small_disk(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_is_reported_and_corrupts_nothing(small_disk):
    ballast, folder = small_disk / "ballast", small_disk / "study"

    def filling(job):
        if job.trial == 5:
            subprocess.run(["dd", "if=/dev/zero", f"of={ballast}"], capture_output=True)
        return job.config["x"]

    space = ConfigurationSpace({"x": (0.0, 1.0)})
    settings = {"max_budget": 1, "total_budget": 60, "directory": folder, "workers": 1}
    with pytest.raises(hpo.HpoError, match=r"disk is full|No space left"):
        hpo.optimize(filling, space, **settings)
    ballast.unlink()
    before = ended(folder)
    assert 5 <= len(before) < 60
    hpo.optimize(lambda job: job.config["x"], space, **settings)
    assert assert_each_job_ended_once(folder).ended[: len(before)] == before
