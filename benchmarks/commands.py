"""How long every command and Python call takes, from a new process to its exit.

    python -m benchmarks.commands DATA                  DATA holds patents/abstracts and /fulltext
    python -m benchmarks.commands DATA --only status run --sizes usual --cpu
    python -m benchmarks.commands DATA --only embed optimize demo      the three that are left out

The documents are the first 200 abstracts, all 8,991, and ten times those with their words shuffled.
The studies have 100, 1,000 and 10,000 trials with synthetic scores. The model is a very small Kim
CNN, so that what is timed is the work around it; `benchmarks.models` times the models themselves.
"""

import argparse
import gzip
import json
import os
import random
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import hpo
from hpo.spaces import encoding
from hpo.store import StoredAttempt, writing_store
from hpo.workers.job import Job, Point, Result

SIZES = {"small": (200, 100), "usual": (8_991, 1_000), "large": (89_910, 10_000)}
RUNGS = (1, 3, 9)
HPO = f"{shlex.quote(sys.executable)} -P -m hpo"

DATA = """
[data]
train = "train.jsonl"
level = "subclass"

[model]
embedding_size = 16
"""
STUDY = f"""{DATA}
[parameters]
batch_size = {{ low = 256, high = 512 }}
vocabulary_size = {{ low = 2000, high = 4000 }}
region_size = {{ low = 1, high = 2 }}
region_count = 1
filters = {{ low = 16, high = 32 }}
sequence_length = {{ low = 30, high = 40 }}

[search]
max_epochs = {RUNGS[-1]}
total_epochs = 1
"""
CONFIG = f"""{DATA}
[parameters]
batch_size = 512
vocabulary_size = 4000
region_size = 1
filters = 32
sequence_length = 40

[training]
epochs = 1
"""
SPACE = "from ConfigSpace import ConfigurationSpace as S; space = S(dict.fromkeys('xyz', (0., 1.)))"
OPTIMIZE = f"{SPACE}; hpo.optimize(lambda job: job.config['x'], space, max_budget=1, directory="

# By name: a command, or Python after `import hpo`. Each may use what those above it have left.
ON_DOCUMENTS = {
    "inspect": "hpo inspect train.jsonl",
    "init": "hpo init train.jsonl --level subclass --out drafted.toml",
    "prepare, empty cache": "HPO_CACHE=empty-1 hpo prepare study.toml",
    "run of one epoch, empty cache": "HPO_CACHE=empty-2 hpo run study.toml --out cold",
    "run of one epoch": "hpo run study.toml --out warm",
    "run --dry-run": "hpo run study.toml --dry-run",
    "run of one epoch on a `worker`": "hpo run study.toml --out far --listen 127.0.0.1:0 "
    "--set workers.local=0 & until [ -e far/join.json ]; do sleep 0.02; kill -0 $! || exit; done; "
    "hpo worker far/join.json --workers 1 && wait $!",
    "check, one config for one epoch": "hpo check short --configs 1",
    "retrain, one epoch": "hpo retrain config.toml --out retrained",
    "evaluate": "hpo evaluate model train.jsonl",
    "predict": "hpo predict model train.jsonl --json",
    "evaluate --predictions": "hpo evaluate --predictions predicted.jsonl train.jsonl",
    "compare, two models": "hpo compare config.toml --models naive-bayes",
    "embed, 16 numbers": "hpo embed train.jsonl --method word2vec --size 16 --out words.vec",
    "load_model, predict": "import json; hpo.load_model('model').predict("
    "json.loads(line)['abstract'] for line in open('train.jsonl'))",
}
ON_TRIALS = {
    "status": "hpo status study",
    "report": "hpo report study",
    "dashboard, until it serves": f"coproc {{{{ exec {HPO} dashboard study; }}}}; "
    "read -u $COPROC && kill $COPROC_PID && ! wait $COPROC_PID",
    "export": "hpo export study --out best.toml",
    "export --format csv": "hpo export study --out all.csv",
    "export --format hpbandster": "hpo export study --format hpbandster --out logs",
    "import, a table": "hpo import table.csv --direction maximize --out from-table",
    "import, logs": "hpo import exported-logs --out from-logs",
    "run, resuming": "hpo run study.toml --out study",
    "load_study, best": "hpo.load_study('study').best",
    "to_frame": "hpo.load_study('study').to_frame()",
    "importance": "hpo.load_study('study').importance()",
    "optimize, random jobs that take no time": OPTIMIZE
    + "'optimized', optimizer='random', total_budget={trials})",
}
ONCE = {
    "--help": "hpo --help",
    "import hpo": "pass",
    "Optimizer, 100 jobs": f"{SPACE}; search = hpo.Optimizer(space, 1, 27)\n"
    "for _ in range(100): job = search.ask(); search.tell(job, job.config['x'])",
    "hpo.importance, 1,000 configs": f"{SPACE}; configs = space.sample_configuration(1000)\n"
    "hpo.importance(space, configs, [each['x'] * each['y'] for each in configs])",
    "demo": "hpo demo",
    "run of one epoch, full texts, empty cache": "HPO_CACHE=empty-3 hpo run study.toml --out full "
    "--set data.train={fulltext}",
    "run, the same with Numba's cache empty too, as after installing": "HPO_CACHE=empty-4 "
    "NUMBA_CACHE_DIR=numba hpo run study.toml --out first --set data.train={fulltext}",
} | ({"convert": "hpo convert model --out model.keras"} if find_spec("keras") else {})

# These take about a minute each, at these sizes. They run only when --only names them.
LONG = {"embed": ["large"], "optimize": ["large"], "demo": list(SIZES)}

# What the cases start from, by a word that gives away the need. It is not timed.
NEEDS = {
    "short": "hpo run study.toml --out short --set search.max_epochs=1",
    "model": "hpo retrain config.toml --out model",
    "predicted.jsonl": "hpo predict model train.jsonl --json > predicted.jsonl",
    "table.csv": "hpo export study --out table.csv",
    "exported-logs": "hpo export study --format hpbandster --out exported-logs",
}


class Bench:
    """A folder with inputs of one size."""

    def __init__(self, folder: Path, data: Path, documents: int, trials: int) -> None:
        folder.mkdir()
        self._folder = folder
        fulltext = data / "patents/fulltext/train.jsonl.gz"
        self._fields = {"trials": trials, "fulltext": shlex.quote(str(fulltext))}
        write_documents(data / "patents/abstracts/train.jsonl.gz", folder, documents)
        (folder / "study.toml").write_text(STUDY)
        (folder / "config.toml").write_text(CONFIG)
        self._run("hpo run study.toml --out study")
        add_trials(folder / "study", trials)

    def time(self, case: str) -> tuple[float, float]:
        """Seconds on the clock, and of all its processes on the processor."""
        self._provide(case)
        before, began = cpu_seconds(), time.perf_counter()
        self._run(case.format(**self._fields))
        return time.perf_counter() - began, cpu_seconds() - before

    def _provide(self, case: str) -> None:
        for word in case.replace("'", " ").split():
            if word in NEEDS and case != NEEDS[word] and not (self._folder / word).exists():
                self._provide(NEEDS[word])
                self._run(NEEDS[word])

    def _run(self, case: str) -> None:
        is_command = case.startswith(("hpo ", "HPO_", "coproc "))
        shell = ["bash", "-c", f'hpo() {{ {HPO} "$@"; }}; {case}']
        done = subprocess.run(
            shell if is_command else [sys.executable, "-P", "-c", f"import hpo; {case}"],
            cwd=self._folder,
            env=os.environ | {"HPO_CACHE": "cache"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(f"{case}\n{done.stderr}")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def write_documents(source: Path, folder: Path, count: int) -> None:
    with gzip.open(source, "rt", encoding="utf-8") as lines:
        originals = list(map(json.loads, lines))
    rng = random.Random(0)
    with (folder / "train.jsonl").open("w", encoding="utf-8") as file:
        for number in range(count):
            document = originals[number % len(originals)] | {"id": str(number)}
            if number >= len(originals):
                words = document["abstract"].split()
                document["abstract"] = " ".join(rng.sample(words, len(words)))
            print(json.dumps(document), file=file)


def add_trials(folder: Path, trials: int) -> None:
    """After the study's first: random configs, of which the best sixth goes on at each rung."""
    space, rng = hpo.load_study(folder).space, np.random.default_rng(0)
    rows = encoding.sample(space, trials, rng)
    merits = 0.5 - (rows[:, 0] - 0.3) ** 2 / 2 - rows[:, 1] / 10 + rng.normal(0, 0.01, trials)
    places = (-merits).argsort().argsort()
    with writing_store(folder, {}) as store, store.transaction():
        for trial in range(1, trials):
            config, merit = encoding.decode(space, rows[trial]), merits[trial]
            for rung, (start, budget) in enumerate(zip((0, *RUNGS), RUNGS, strict=False)):
                if places[trial] < trials / 6**rung:
                    job = Job(trial=trial, config=config, start=start, budget=budget, seed=trial)
                    curve = tuple(Point(n, merit * n / (n + 1), 1) for n in range(1, budget + 1))
                    result = Result(
                        status="ok", score=curve[-1].score, start=start, curve=curve, seconds=1
                    )
                    store.add_job(job)
                    store.add_attempt(StoredAttempt(job, "local/0", result, True, trial + rung / 4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=[], help="how the cases' names begin")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--cpu", action="store_true", help="processor seconds, for a busy machine")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hpo-benchmark-") as scratch:
        data = asked.data.resolve()
        benches = {size: Bench(Path(scratch, size), data, *SIZES[size]) for size in asked.sizes}

        def cell(name: str, case: str, size: str) -> str:
            if not asked.only and size in LONG.get(name.partition(",")[0], ()):
                return "-"
            return f"{benches[size].time(case)[asked.cpu]:.2f}"

        for cases, headings in [
            (ON_DOCUMENTS, {size: f"{SIZES[size][0]:,} documents" for size in benches}),
            (ON_TRIALS, {size: f"{SIZES[size][1]:,} trials" for size in benches}),
            (ONCE, {asked.sizes[0]: "Once"}),
        ]:
            if names := [name for name in cases if name.startswith(tuple(asked.only or [""]))]:
                print(f"\n| Seconds | {' | '.join(headings.values())} |")
                print(f"|---|{'---:|' * len(headings)}")
            for name in names:
                cells = (cell(name, cases[name], size) for size in headings)
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
