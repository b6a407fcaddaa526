"""What the timings of models share: the patents, and a worker's threads and memory settings."""

import os
import sys
from pathlib import Path

from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.source import Source
from hpo.models.corpus.store import Corpus
from hpo.workers.cache import inputs_folder
from hpo.workers.devices import Device


def patents(data: Path, name: str) -> Corpus:
    """The training documents of `abstracts` or `fulltext`, by subclass."""
    source = Source((str(data / "patents" / name / "train.jsonl.gz"),), "subclass")
    return build_corpus(source, None, inputs_folder())


def restart_as_a_worker(threads: int | None) -> None:
    """Its settings count only from a process's start. By default it gets every core."""
    environment = Device(threads or os.cpu_count() or 1).environment()
    if environment != os.environ:
        os.execve(sys.executable, sys.orig_argv, environment)
