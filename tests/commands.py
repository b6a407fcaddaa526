"""Runs `hpo` as a user does, and watches what it leaves behind."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from hpo import InputError, load_study

HPO = [sys.executable, "-P", "-m", "hpo"]

STUDY = """
[data]
train = "{data}/train.jsonl"
test = "{data}/test.jsonl"
level = "subclass"

[model]
embedding_size = 32

[parameters]
learning_rate = {{ low = 3e-3, high = 2e-2 }}
batch_size = {{ choices = [32, 64] }}
vocabulary_size = 3000
region_size = {{ low = 1, high = 2 }}
region_count = 1
filters = 64
sequence_length = 80

[search]
max_epochs = 9
total_epochs = 100
"""


def hpo(*arguments, status=0, **options):
    done = subprocess.run([*HPO, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def hpo_json(*arguments, **options):
    return json.loads(hpo(*arguments, "--json", **options).stdout)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def attempts(folder):
    """None yet, if the study is still starting."""
    with suppress(InputError):
        return load_study(folder).attempts
    return []


def ended(folder):
    return [attempt for attempt in attempts(folder) if attempt.final]


def has_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def assert_each_job_ended_once(folder):
    study = load_study(folder)
    assert study.state == "finished"
    assert sorted(each.job.name for each in study.ended) == sorted(job.name for job in study.jobs)
    assert {each.result.status for each in study.ended} == {"ok"}
    return study


class Processes:
    """Starts processes in the background, and ends those that a test leaves running."""

    def __init__(self, folder):
        self._folder, self._started = folder, []

    def start(self, *command, **variables):
        log = self._folder / f"process-{len(self._started)}.log"
        with log.open("w") as output:
            environment = os.environ | {name: str(each) for name, each in variables.items()}
            process = psutil.Popen(
                [*map(str, command)], stdout=output, stderr=output, env=environment
            )
        process.log = log
        self._started.append(process)
        return process

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.kill()
                process.wait()
            print(f"--- {' '.join(process.args)}\n{process.log.read_text()}")
