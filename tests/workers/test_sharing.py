"""Real workers on a make-believe GPU, whose memory is a folder of files."""

import os
import time

import psutil
import pytest

from hpo.drafting import write_study
from hpo.models.corpus.source import Source
from hpo.search.agenda import FixedAgenda
from hpo.store import read_store
from hpo.study_file import WorkersTable, read_study_file
from hpo.work import Work, carry_out
from hpo.workers import devices
from hpo.workers.cache import inputs_folder
from hpo.workers.job import Job


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    def install(names, answer):
        (tmp_path / "torch.py").write_text(f"class cuda:\n    device_count = lambda: {len(names)}")
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{answer}'")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(names))
        monkeypatch.setattr(devices, "CPU_COUNT", 12)
        monkeypatch.setattr(devices, "MEMORY_LIMIT", 64e9)

    return install


@pytest.mark.parametrize(
    ("names", "answer", "options", "workers"),
    [
        ("01", "Default, 81559 MiB\nDefault, 81559 MiB", {}, "010101"),
        ("01", "Default, 81559 MiB\nDefault, 15360 MiB", {}, "0101"),
        ("01", "Default, 81559 MiB\nDefault, 81559 MiB", {"cores": 3}, "01"),
        ("0", "Default, 81559 MiB", {"workers": 2}, "00"),
        ("0", "Default, 8192 MiB", {}, "0"),
        ("0", "Exclusive_Process, 81559 MiB", {}, "0"),
        ("0", "Default, [N/A]", {}, "0"),
        (["MIG-1"], "Default, 81559 MiB", {}, ["MIG-1"]),
    ],
)
def test_a_gpu_is_shared_where_there_is_room(gpus, names, answer, options, workers):
    gpus(names, answer)
    planned = devices.one_for_each_worker(devices.plan_devices(**options))
    assert [device.gpu for device in planned] == list(workers)
    assert sum(device.threads for device in planned) <= options.get("cores", 12)


def test_a_drafted_study_keeps_the_workers_that_share_a_gpu(tmp_path, gpus, synthetic):
    gpus("01", "Default, 81559 MiB\nDefault, 81559 MiB")
    source = Source((str(synthetic / "test.jsonl"),), level="section")
    write_study(tmp_path / "study.toml", {"train": source})
    assert read_study_file(tmp_path / "study.toml").workers.local == 6


def test_a_job_that_lacks_memory_runs_alone_and_only_one_that_never_fits_fails(tmp_path, gpus):
    gpus("0", "Default, 81559 MiB")
    (holders := tmp_path / "holders").mkdir()

    def objective(job):
        (holders / str(os.getpid())).touch()  # a process holds some memory for as long as it lives
        while job.trial < 3 and len(list(holders.iterdir())) < 3:
            time.sleep(0.01)
        sharers = sum(psutil.pid_exists(int(each.name)) for each in holders.iterdir())
        if job.config["size"] == "huge" or (job.config["size"] == "large" and sharers > 1):
            raise RuntimeError("CUDA error: out of memory")
        time.sleep(0.3)
        return sharers

    sizes = ["small", "large", "small", "small", "huge", "small"]
    jobs = [
        Job(trial=trial, config={"size": size}, start=0, budget=1, seed=0)
        for trial, size in enumerate(sizes)
    ]
    (inputs_folder() / "corpus").mkdir(parents=True, exist_ok=True)
    facts = {"identity": {}, "notes": {}, "workers": WorkersTable(), "inputs": ("corpus",)}
    carry_out(Work(agenda=FixedAgenda(jobs), objective=objective, **facts), tmp_path / "study")

    results = {each.job.trial: each.result for each in read_store(tmp_path / "study").ended}
    assert [results[trial].status for trial in range(6)] == [*["ok"] * 4, "failed", "ok"]
    assert max(results[0].score, results[2].score) > 1 and results[1].score == 1
    assert "does not fit in memory, even alone on its GPU" in results[4].error
    assert "alone" in (tmp_path / "study" / "logs" / "search-1-0-to-1.log").read_text()
    assert not any(psutil.pid_exists(int(each.name)) for each in holders.iterdir())
