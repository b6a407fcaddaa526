"""A Kim CNN study across network namespaces, each a host with folders of its own."""

import os
import secrets
import shutil
import subprocess

import pytest
from commands import HPO, assert_each_job_ended_once, attempts, ended, wait_for

pytestmark = [
    pytest.mark.system,
    pytest.mark.timeout(900),
    pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root"),
]

HOSTS = {"login": "10.77.0.1", "a": "10.77.0.2", "b": "10.77.0.3", "spare": "10.77.0.4"}


class Network:
    """Hosts on one bridge, which is in a namespace too: nothing leads out of it."""

    def __init__(self):
        self._prefix = f"hpo{secrets.token_hex(3)}-"

    def build(self):
        for name in ("switch", *HOSTS):
            subprocess.run(["ip", "netns", "add", self._prefix + name], check=True)
        self._ip("switch", "link add bridge0 up type bridge")
        for name, address in HOSTS.items():
            self._ip(
                "switch",
                f"link add name to-{name} up type veth peer name eth0 netns {self._prefix}{name}",
            )
            for command in (
                f"addr add {address}/24 dev eth0",
                "link set eth0 up",
                "link set lo up",
            ):
                self._ip(name, command)
            self.plug(name)

    def remove(self):
        for name in ("switch", *HOSTS):
            subprocess.run(["ip", "netns", "delete", self._prefix + name])

    def plug(self, name):
        self._ip("switch", f"link set to-{name} master bridge0")

    def unplug(self, name):
        """Its packets then vanish, with no error to either side."""
        self._ip("switch", f"link set to-{name} nomaster")

    def on(self, name):
        return ["ip", "netns", "exec", self._prefix + name]

    def _ip(self, name, command):
        subprocess.run(["ip", "-n", self._prefix + name, *command.split()], check=True)


@pytest.fixture
def network():
    network = Network()
    try:
        network.build()
        yield network
    finally:
        network.remove()


def test_a_study_survives_kills_a_partition_and_a_master_that_moves(
    tmp_path, study_file, network, processes
):
    folder = tmp_path / "study"

    def start(host, *arguments):
        cache = tmp_path / host / "cache"
        return processes.start(
            *network.on(host), *HPO, *arguments, HPO_CACHE=cache, HPO_SILENCE_S=5
        )

    def start_master(host):
        settings = ("--set", "search.total_epochs=3000", "--set", "workers.local=0")
        master = start(
            host, "run", study_file, "--out", folder, "--listen", f"{HOSTS[host]}:8786", *settings
        )
        wait_for(lambda: "To add a machine" in master.log.read_text())
        for name in "ab":
            (tmp_path / name).mkdir(exist_ok=True)
            shutil.copy(folder / "join.json", tmp_path / name / "copy")
            (tmp_path / name / "copy").replace(tmp_path / name / "join.json")
        return master

    def start_node(host):
        return start(host, "worker", tmp_path / host / "join.json", "--workers", 1, "--cores", 1)

    def wait_for_both_nodes():
        since = len(ended(folder))
        wait_for(lambda: len({each.worker for each in ended(folder)[since + 2 :]}) >= 2)

    def count(cause):
        return sum(cause in (each.result.error or "") for each in attempts(folder))

    master, nodes = start_master("login"), {name: start_node(name) for name in "ab"}
    wait_for_both_nodes()

    while not count("SIGKILL"):  # between two jobs, a kill goes unrecorded
        wait_for(nodes["a"].children)[0].kill()
        wait_for_both_nodes()

    nodes["b"].kill()
    nodes["b"] = start_node("b")
    wait_for_both_nodes()

    lost = count("node was lost")
    network.unplug("a")
    wait_for(lambda: count("node was lost") > lost)
    network.plug("a")
    wait_for_both_nodes()

    before = ended(folder)
    master.kill()
    master.wait()
    master = start_master("spare")
    wait_for_both_nodes()

    nodes["a"].terminate()
    assert nodes["a"].wait() == 143
    nodes["a"] = start_node("a")
    wait_for_both_nodes()

    assert master.wait() == nodes["a"].wait() == nodes["b"].wait() == 0
    study = assert_each_job_ended_once(folder)
    assert study.ended[: len(before)] == before
    assert (
        study.status()["epochs"] == 3000 and len(study.best.draws) == 3 and study.best.score > 0.3
    )
    assert all(len(each.result.curve) == each.job.budget for each in study.ended)
