"""A study through a real Slurm controller, alone in a network namespace."""

import os
import subprocess

import pytest
from commands import HPO, assert_each_job_ended_once, ended, wait_for

pytestmark = [pytest.mark.system, pytest.mark.timeout(900)]

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=nobody
SlurmdUser=nobody
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=p Nodes=ALL Default=YES State=UP
"""
# The daemons die on setgroups as a namespace's root, so they run as its nobody.
NAMESPACE = (
    "ip link set lo up && ip addr add 127.0.0.2/8 dev lo && hostname localhost && "
    "exec unshare --map-user=65534 --map-group=65534 sleep infinity"
)


class Slurm:
    def __init__(self, folder, processes):
        self._processes, self._configuration = processes, folder / "slurm.conf"
        self._configuration.write_text(CONFIGURATION.format(folder=folder))
        holder = processes.start(
            "unshare", "--map-root-user", "--net", "--uts", "sh", "-c", NAMESPACE
        )
        wait_for(lambda: holder.name() == "sleep")
        self._inside = [
            "nsenter",
            f"--target={holder.pid}",
            "--net",
            "--uts",
            "--user",
            "--preserve-credentials",
        ]
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self.start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        self.start("slurmctld", "-D")
        self.start("slurmd", "-D")
        wait_for(lambda: self.ask("sinfo", "--noheader", "--format=%T") == ["idle"])

    def start(self, *command):
        return self._processes.start(*self._inside, *command, SLURM_CONF=self._configuration)

    def ask(self, *command):
        environment = os.environ | {"SLURM_CONF": str(self._configuration)}
        done = subprocess.run(
            [*self._inside, *command], env=environment, capture_output=True, text=True
        )
        return done.stdout.split()

    def jobs(self):
        return self.ask("squeue", "--noheader", "--format=%i")


@pytest.fixture
def slurm(tmp_path_factory, processes):
    slurm = Slurm(tmp_path_factory.mktemp("slurm"), processes)
    yield slurm
    slurm.ask("scancel", "--partition=p")
    wait_for(lambda: not slurm.jobs())


def run(slurm, study_file, folder, table):
    with study_file.open("a") as file:
        file.write(
            '[workers]\nlisten = "127.0.0.1:0"\n'
            f'[workers.slurm]\ncores = 1\nmemory = "2GB"\n{table}'
        )
    return slurm.start(
        *HPO, "run", study_file, "--out", folder, "--set", "search.total_epochs=2000"
    )


def test_a_cancelled_job_is_replaced_and_costs_no_trial(tmp_path, study_file, slurm):
    folder = tmp_path / "my study"
    master = run(slurm, study_file, folder, "jobs = 2")
    wait_for(lambda: len({each.worker for each in ended(folder)}) == 2)
    slurm.ask("scancel", slurm.jobs()[0])
    wait_for(lambda: len({each.worker for each in ended(folder)}) == 3)
    assert master.wait() == 0
    status = assert_each_job_ended_once(folder).status()
    assert status["epochs"] == 2000 and not status["failures"]
    wait_for(lambda: not slurm.jobs(), seconds=30)


def test_jobs_that_never_start_a_worker_stop_the_study(tmp_path, study_file, slurm):
    master = run(slurm, study_file, tmp_path / "a", 'prologue = ["echo no such module; exit 1"]')
    assert master.wait() == 1 and "without doing any work" in master.log.read_text()
    assert "no such module" in next((tmp_path / "a" / "logs").glob("slurm-*.out")).read_text()


def test_a_request_that_slurm_refuses_is_reported(tmp_path, study_file, slurm):
    master = run(slurm, study_file, tmp_path / "a", 'queue = "nowhere"')
    assert master.wait() == 2 and "invalid partition" in master.log.read_text()
