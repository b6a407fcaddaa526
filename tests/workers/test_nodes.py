"""A master and real `hpo worker` processes on loopback, each with a cache of its own."""

import asyncio
import json
import os
import signal
import socket
import ssl
import stat
import sys
import textwrap
import time
from contextlib import closing

import cloudpickle
import psutil
import pytest
from commands import HPO, assert_each_job_ended_once, attempts, ended, hpo, hpo_json, wait_for

import hpo as api
from hpo.workers.access import Access
from hpo.workers.batch import BatchQueue, Request
from hpo.workers.cache import trim_inputs
from hpo.workers.checkpoints import Checkpoints, Manifest, read_manifest, write_manifest
from hpo.workers.cluster import open_cluster
from hpo.workers.devices import Device, plan_devices
from hpo.workers.events import WorkerJoined
from hpo.workers.folders import copy_folder
from hpo.workers.job import Setup
from hpo.workers.node import Node

# Each epoch is written down, and waits while the file `hold-EPOCH` exists.
OBJECTIVE = """
class Names:  # a script's own class is pickled differently each time
    state = "state"

def objective(job):
    state = job.folder / Names.state
    assert (int(state.read_text()) if job.start else 0) == job.start
    for epoch in range(job.start + 1, job.budget + 1):
        with (HERE / "epochs").open("a") as epochs:
            epochs.write(f"{job.trial} {epoch} {os.environ['NODE']}\\n")
        while (HERE / f"hold-{epoch}").exists():
            time.sleep(0.02)
        state.write_text(str(epoch))
        job.keep(epoch)
    return job.config["x"]
"""


class Site:
    def __init__(self, folder, processes):
        self.folder, self.processes = folder, processes
        self.study, self.join_file = folder / "study", folder / "study" / "join.json"

    def master(self, objective=OBJECTIVE, **settings):
        settings = {"min_budget": 9, "max_budget": 9, "total_budget": 9, "workers": 0} | settings
        (self.folder / "master.py").write_text(
            "import os, pathlib, time, hpo, ConfigSpace\n"
            f"HERE = pathlib.Path({str(self.folder)!r})\n{textwrap.dedent(objective)}\n"
            "space = ConfigSpace.ConfigurationSpace({'x': (0.0, 1.0)})\n"
            "hpo.optimize(objective, space, directory=HERE / 'study', listen='127.0.0.1:0',\n"
            f"             **{settings})"
        )
        master = self.processes.start(sys.executable, self.folder / "master.py", HPO_SILENCE_S=5)
        wait_for(self.join_file.exists)
        return master

    def node(self, name, *wrapper, **variables):
        command = (*wrapper, *HPO, "worker", self.join_file, "--workers", 1)
        return self.processes.start(
            *command, NODE=name, **{"HPO_CACHE": self.folder / name} | variables
        )

    def epochs(self):
        path = self.folder / "epochs"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def hold(self, epoch):
        (self.folder / f"hold-{epoch}").touch()

    def release(self, epoch):
        (self.folder / f"hold-{epoch}").unlink()

    def wait_for_epoch(self, epoch, node):
        wait_for(lambda: [str(epoch), node] in [line[1:] for line in self.epochs()])


@pytest.fixture
def site(tmp_path, processes):
    return Site(tmp_path, processes)


def test_a_killed_node_s_job_finishes_on_the_other_and_is_recorded_once(site):
    site.hold(3)
    master, first = site.master(), site.node("a")
    site.wait_for_epoch(3, "a")
    second = site.node("b")
    wait_for(lambda: len(hpo_json("status", site.study)["workers"]) == 2)
    workers = hpo_json("status", site.study)["workers"]
    assert [(each["state"], each["job"]) for each in workers] == [
        ("busy", "search-0-0-to-9"),
        ("idle", None),
    ]
    first.kill()
    site.wait_for_epoch(3, "b")
    site.release(3)
    assert master.wait() == second.wait() == 0
    study = assert_each_job_ended_once(site.study)
    assert [each["cause"] for each in study.status()["failures"]] == ["Its node was lost"]
    assert not site.join_file.exists() and not list((site.folder / "b" / "checkpoints").iterdir())


def test_nodes_that_each_get_sigterm_after_two_epochs_hand_a_trial_on(site):
    master = site.master()
    for name, last in zip("abcd", (3, 5, 7, 9), strict=True):
        site.hold(last)
        node = site.node(name)
        site.wait_for_epoch(last, name)
        for process in (node, *node.children()):  # as Slurm does
            process.terminate()
        assert node.wait() == 128 + signal.SIGTERM
        site.release(last)
    site.node("e")
    assert master.wait() == 0
    assert " ".join(epoch + node for _, epoch, node in site.epochs()) == (
        "1a 2a 3a 3b 4b 5b 5c 6c 7c 7d 8d 9d 9e"
    )
    assert not assert_each_job_ended_once(site.study).status()["failures"]


@pytest.mark.parametrize("caches", ["ab", "aa"])
def test_a_suspended_node_that_wakes_gives_one_result_and_works_on(site, caches):
    site.hold(2)
    master, sleeper = site.master(), site.node("a")
    site.wait_for_epoch(2, "a")
    family = [sleeper, *sleeper.children()]
    for process in family:
        process.suspend()
    site.node("b", HPO_CACHE=site.folder / caches[1])
    site.wait_for_epoch(2, "b")
    for process in family:
        process.resume()
    wait_for(lambda: len(attempts(site.study)) == 2)  # it is back, so the latecomer is stopped
    site.release(2)
    assert master.wait() == sleeper.wait() == 0
    assert_each_job_ended_once(site.study)
    assert [line[1] for line in site.epochs() if line[2] == "a"] == list("123456789")


def test_a_job_carries_on_while_its_master_restarts_on_another_port(site):
    site.hold(4)
    master, node = site.master(), site.node("a")
    site.wait_for_epoch(4, "a")
    before = Access.read(site.join_file).address
    master.kill()
    site.release(4)
    site.wait_for_epoch(9, "a")
    site.hold(1)
    master = site.master(total_budget=18)
    wait_for(lambda: ended(site.study))
    assert Access.read(site.join_file).address != before
    site.release(1)
    assert master.wait() == node.wait() == 0
    assert len(assert_each_job_ended_once(site.study).ended) == 2 and len(site.epochs()) == 18


def test_a_killed_master_and_node_leave_no_temporary_file(site, monkeypatch):
    (scratch := site.folder / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    for study, age_days in (("abandoned", 8), ("paused", 6)):
        (kept := site.folder / "a" / "checkpoints" / study).mkdir(parents=True)
        os.utime(kept, (time.time() - age_days * 24 * 3600,) * 2)
    site.hold(1)
    started = site.master(), site.node("a")
    site.wait_for_epoch(1, "a")
    for process in started:
        process.kill()
        process.wait()
    assert not list(scratch.iterdir())
    assert kept.exists() and not kept.with_name("abandoned").exists()


def test_checkpoints_follow_their_trials_between_nodes(site):
    slow = OBJECTIVE.replace("    return", "    time.sleep(job.config['x'] / 5)\n    return")
    site.hold(1)
    master = site.master(slow, min_budget=1, total_budget=150)
    for name in "ab":
        site.node(name)
        site.wait_for_epoch(1, name)
    site.release(1)
    assert master.wait() == 0
    assert_each_job_ended_once(site.study)
    assert len(site.epochs()) == 150  # so none was trained twice
    assert len({(trial, node) for trial, _, node in site.epochs()}) > len(
        {line[0] for line in site.epochs()}
    )


def test_a_full_disk_stops_that_node_and_fails_no_trial(site):
    full = """
    def objective(job):
        if os.environ["NODE"] == "full":
            open("/dev/full", "wb", buffering=0).write(b"weights")
        return 1.0
    """
    master, node = site.master(full), site.node("full", "prlimit", "--fsize=1000000")
    assert node.wait() == 1 and "This node can run no job" in node.log.read_text()
    site.node("b")
    assert master.wait() == 0
    assert "OSError" in assert_each_job_ended_once(site.study).status()["failures"][0]["cause"]


def test_strangers_and_other_versions_are_refused(site, tmp_path):
    site.hold(1)
    master, node = site.master(), site.node("a")
    site.wait_for_epoch(1, "a")
    assert stat.S_IMODE(site.join_file.stat().st_mode) == 0o600
    for process in (master, node):
        assert_only_certified_clients_get_in(process, tmp_path)

    address = Access.read(site.join_file).address
    stranger = Access.new()
    Access(stranger.certificate, stranger.key, address).write(tmp_path / "other.json")
    assert "another study" in hpo("worker", tmp_path / "other.json", status=2).stderr

    older = tmp_path / "older" / "hpo_studies-0.0.1.dist-info"
    older.mkdir(parents=True)
    (older / "METADATA").write_text("Metadata-Version: 2.1\nName: hpo-studies\nVersion: 0.0.1\n")
    refused = site.node("old", PYTHONPATH=older.parent)
    assert refused.wait() == 2
    assert "runs hpo 0.0.1" in refused.log.read_text()
    assert f"master runs hpo {api.__version__}" in refused.log.read_text()


def test_by_default_all_is_on_loopback_behind_a_certificate(tmp_path, study_file, processes):
    master = processes.start(
        *HPO, "run", study_file, "--out", tmp_path / "a", "--set", "search.total_epochs=9999"
    )
    wait_for(lambda: ended(tmp_path / "a"))
    assert_only_certified_clients_get_in(master, tmp_path)
    assert not (tmp_path / "a" / "join.json").exists()


def assert_only_certified_clients_get_in(process, folder):
    family = [process, *process.children(recursive=True)]
    sockets = [each for member in family for each in member.net_connections("inet")]
    listening = [
        each.laddr for each in sockets if each.status in (psutil.CONN_LISTEN, psutil.CONN_NONE)
    ]
    assert {address.ip for address in listening} == {"127.0.0.1"}
    stranger = Access.new()
    (folder / "stranger.pem").write_text(stranger.certificate + stranger.key)
    for address in listening:
        for client in ("plain", "no certificate", "another certificate"):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            if client == "another certificate":
                context.load_cert_chain(folder / "stranger.pem")
            with socket.create_connection(address, timeout=20) as connection:
                try:
                    talk = connection if client == "plain" else context.wrap_socket(connection)
                    with talk:
                        talk.sendall(b"GET /health HTTP/1.0\r\n\r\n")
                        answer = talk.recv(100)  # Dask greets a client that it accepts
                except (ssl.SSLError, ConnectionError):
                    answer = b""
            assert answer[:1] in (b"", b"\x15"), (address, client)  # nothing, or a TLS alert


def test_a_node_fetches_the_corpus_once_and_sends_models_back(tmp_path, synthetic, processes):
    (tmp_path / "c.toml").write_text(
        f'[data]\ntrain = "{synthetic}/train.jsonl"\nlevel = "section"\n'
        "[parameters]\nfilters = 8\nembedding_size = 8\n"
        "[training]\nepochs = 1\n[workers]\nlocal = 0\n"
    )
    fetched = []
    for out in ("first", "second"):
        command = (
            "retrain",
            tmp_path / "c.toml",
            "--out",
            tmp_path / out,
            "--listen",
            "127.0.0.1:0",
        )
        master = processes.start(*HPO, *command)
        wait_for((join_file := tmp_path / f"{out}.training" / "join.json").exists)
        node = processes.start(
            *HPO, "worker", join_file, "--workers", 1, HPO_CACHE=tmp_path / "node"
        )
        assert master.wait() == node.wait() == 0
        assert json.loads((tmp_path / out / "model.json").read_text())["documents"] == 2000
        fetched.append("Fetching" in node.log.read_text())
    assert fetched == [True, False] and api.load_model(tmp_path / "second").predict(["a"])


def test_training_that_moves_to_another_node_ends_on_the_very_same_weights(
    tmp_path, synthetic, processes
):
    (tmp_path / "c.toml").write_text(
        f'[data]\ntrain = "{synthetic}/train.jsonl"\nlevel = "section"\n'
        "[parameters]\nfilters = 32\nembedding_size = 16\n[training]\nepochs = 60\n"
        '[workers]\nlocal = 0\nlisten = "127.0.0.1:0"\n'
    )

    def start(out):
        master = processes.start(*HPO, "retrain", tmp_path / "c.toml", "--out", tmp_path / out)
        wait_for((tmp_path / f"{out}.training" / "join.json").exists)
        return master

    def node(out, name):
        join_file = tmp_path / f"{out}.training" / "join.json"
        return processes.start(*HPO, "worker", join_file, "--cores", 1, HPO_CACHE=tmp_path / name)

    master, first, work = start("moved"), node("moved", "a"), tmp_path / "moved.training"
    wait_for(lambda: any(each["reached"] for each in api.load_study(work).status()["workers"]))
    first.terminate()
    assert first.wait() == 128 + signal.SIGTERM
    assert read_manifest(work / "checkpoints" / "retrain-0-0").budget >= 1
    node("moved", "b")
    unbroken, _ = start("unbroken"), node("unbroken", "c")
    assert master.wait() == unbroken.wait() == 0
    weights = [tmp_path / out / "weights.safetensors" for out in ("moved", "unbroken")]
    assert weights[0].read_bytes() == weights[1].read_bytes()


def test_a_master_killed_while_a_model_arrives_still_gets_it(tmp_path, synthetic, processes):
    (tmp_path / "c.toml").write_text(
        f'[data]\ntrain = "{synthetic}/train.jsonl"\nlevel = "section"\n'
        "[parameters]\nfilters = 1\nembedding_size = 4000\nsequence_length = 5\n"
        '[training]\nepochs = 1\n[workers]\nlocal = 0\nlisten = "127.0.0.1:0"\n'
    )
    command, work = (
        (*HPO, "retrain", tmp_path / "c.toml", "--out", tmp_path / "m"),
        tmp_path / "m.training",
    )
    master = processes.start(*command)
    wait_for((work / "join.json").exists)
    node = processes.start(
        *HPO, "worker", work / "join.json", "--workers", 1, HPO_CACHE=tmp_path / "node"
    )
    wait_for(lambda: list(work.glob("checkpoints/*.copy-*")))
    master.suspend()
    time.sleep(1)  # so that the node is stuck in the middle of a write
    master.kill()
    master.wait()
    assert not ended(work)
    assert processes.start(*command).wait(90) == node.wait() == 0
    assert api.load_model(tmp_path / "m").predict(["a"])


def test_a_hand_over_that_hangs_ends_with_its_master(tmp_path, monkeypatch):
    copies = []

    async def copy_but_hang_twice(*arguments):  # as a write to a master that was killed once did
        copies.append(arguments)
        await (copy_folder(*arguments) if len(copies) > 2 else asyncio.sleep(1000))

    monkeypatch.setattr("hpo.workers.node.copy_folder", copy_but_hang_twice)
    objective = cloudpickle.dumps(lambda job: 1.0)
    limits = {"timeout_s": 60, "checkpoint_bytes": 1e9, "top_budget": 1}
    setup = Setup(study_id="a", objective=objective, deliver=True, **limits)
    node = Node("far", [Device(1)], setup, Checkpoints(tmp_path / "node", None), tmp_path)
    delivered, join_file = Checkpoints(tmp_path / "master", None), tmp_path / "join.json"
    address = {"listen": "127.0.0.1:0", "join_file": join_file}
    job = api.Job(trial=0, config={}, start=0, budget=1, seed=0)

    async def outlive_two_masters():
        for count in (1, 2, 3):
            with open_cluster(setup, [], delivered, tmp_path, **address) as cluster:
                serving = asyncio.create_task(node.serve(Access.read(join_file)))
                while not isinstance(cluster.next_event(0), WorkerJoined):
                    await asyncio.sleep(0.02)
                if count == 1:
                    cluster.start_job("far/0", job, None)
                while len(copies) < count or (count == 3 and not delivered.survey()):
                    await asyncio.sleep(0.02)
            await serving

    with closing(node):
        asyncio.run(asyncio.wait_for(outlive_two_masters(), 40))
    assert delivered.survey() == {job.run: 1}


def test_the_cache_keeps_the_further_checkpoint_and_evicts_the_finished_first(tmp_path):
    checkpoints = Checkpoints(tmp_path / "cache", limit_bytes=2500, top_budget=27)
    for run, budget in [("a", 9), ("a", 1), ("b", 27), ("c", 3)]:
        (tmp_path / "draft" / "files").mkdir(parents=True)
        (tmp_path / "draft" / "files" / "weights").write_bytes(bytes(1000))
        write_manifest(tmp_path / "draft", Manifest(budget))
        checkpoints.adopt(run, tmp_path / "draft")
    assert checkpoints.evict() == ["b"] and checkpoints.survey() == {"a": 9, "c": 3}


@pytest.mark.parametrize(("x", "start"), [(0.1, 3), (0.2, 0)])
def test_a_checkpoint_serves_only_the_config_that_wrote_it(tmp_path, x, start):
    checkpoints = Checkpoints(tmp_path, limit_bytes=None)
    first = api.Job(trial=0, config={"x": 0.1}, start=0, budget=3, seed=0)
    write_manifest(folder := checkpoints.claim(first), Manifest(3, fingerprint=first.fingerprint))
    checkpoints.adopt(first.run, folder)
    second = api.Job(trial=0, config={"x": x}, start=3, budget=9, seed=0)
    assert read_manifest(checkpoints.claim(second)).budget == start


def test_a_checkpoint_of_another_version_counts_as_lost(tmp_path):
    write_manifest(tmp_path, Manifest(3))
    assert read_manifest(tmp_path).budget == 3
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace(f'"{api.__version__}"', '"99.0"'))
    assert read_manifest(tmp_path).budget == 0


def test_each_visible_gpu_gets_a_worker_that_sees_only_it(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("class cuda:\n    device_count = lambda: 2\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,GPU-5f")
    environments = [device.environment() for device in plan_devices(cores=8)]
    assert [each["CUDA_VISIBLE_DEVICES"] for each in environments] == ["3", "GPU-5f"]
    assert {each["OMP_NUM_THREADS"] for each in environments} == {"4"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert {device.kind for device in plan_devices()} == {"cpu"}


def test_the_input_cache_drops_the_longest_unused_and_never_what_is_in_use(tmp_path, monkeypatch):
    for name, used_at in (("oldest", 1e9), ("old", 1.1e9), ("in-use", None)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "tokens").write_bytes(bytes(1000))
        os.utime(tmp_path / name, used_at and (used_at, used_at))
    for limit_gb, left in (("2.5e-6", {"old", "in-use"}), ("0", {"in-use"})):
        monkeypatch.setenv("HPO_CACHE_GB", limit_gb)
        trim_inputs(tmp_path)
        assert {each.name for each in tmp_path.iterdir()} == left


@pytest.mark.parametrize(
    ("system", "lines"),
    [
        ("slurm", ["#SBATCH -p gpu", "#SBATCH --gres=gpu:2", "#SBATCH -t 01:00:00"]),
        ("pbs", ["#PBS -q gpu", "#PBS -l select=1:ncpus=8:mem=32000MB:ngpus=2", "#PBS -N hpo-abc"]),
    ],
)
def test_a_batch_script_asks_for_the_resources_and_quotes_its_paths(tmp_path, system, lines):
    wanted = {"jobs": 1, "cores": 8, "memory": "32GB", "gpus": 2, "walltime": "01:00:00"}
    request = Request(
        system=system,
        queue="gpu",
        account=None,
        workers=None,
        directives=[],
        prologue=["module load cuda"],
        **wanted,
    )
    script = BatchQueue(request, "abc", tmp_path / "my $study" / "join.json", tmp_path).script
    assert {*lines, "module load cuda"} <= set(script.splitlines())
    assert f"worker '{tmp_path}/my $study/join.json' --cores 8" in script.splitlines()[-1]
