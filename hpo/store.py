"""A study's facts, in one SQLite file. The optimiser is rebuilt from them and never stored."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hpo.errors import HpoError, InputError, check_format_version
from hpo.workers.job import Job, Point, Result

FORMAT_VERSION = 1
DATABASE = "study.sqlite"
LOGS = "logs"
_LOCK = "study.lock"
_HARMLESS = {_LOCK, ".DS_Store", "lost+found"}

ConfigReader = Callable[[dict[str, Any]], dict[str, Any]]  # undoes what JSON did to a config

# A column without a type keeps whole budgets whole, and fractional ones as they are.
_TABLES = (
    "notes (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
    "trials (trial INTEGER PRIMARY KEY, config TEXT NOT NULL, origin TEXT NOT NULL)",
    """jobs (number INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL, trial INTEGER NOT NULL,
        purpose TEXT NOT NULL, draw INTEGER NOT NULL, seed INTEGER NOT NULL, start, budget)""",
    """attempts (number INTEGER PRIMARY KEY, job TEXT NOT NULL, worker TEXT NOT NULL,
        final INTEGER NOT NULL, status TEXT NOT NULL, score REAL, start, seconds REAL NOT NULL,
        error TEXT, finished_s REAL NOT NULL)""",
    """points (job TEXT NOT NULL, budget REAL NOT NULL, score REAL, seconds REAL NOT NULL,
        PRIMARY KEY (job, budget)) WITHOUT ROWID""",
)


@dataclass(frozen=True)
class StoredAttempt:
    job: Job
    worker: str
    result: Result
    final: bool
    finished_s: float


@dataclass(frozen=True)
class Contents:
    notes: dict[str, Any]
    jobs: list[Job]  # in the order of creation
    attempts: list[StoredAttempt]  # in the order of ending

    @property
    def ended(self) -> list[StoredAttempt]:
        return [attempt for attempt in self.attempts if attempt.final]


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN")
        with self._connection:
            yield

    def note(self, **notes: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in notes.items()]
        self._connection.executemany("REPLACE INTO notes VALUES (?, ?)", rows)

    def add_job(self, job: Job) -> None:
        self._connection.execute(
            "INSERT OR IGNORE INTO trials VALUES (?, ?, ?)",
            (job.trial, json.dumps(job.config, default=lambda each: each.tolist()), job.origin),
        )
        self._connection.execute(
            "INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (job.name, job.trial, job.purpose, job.draw, job.seed, job.start, job.budget),
        )

    def add_attempt(self, attempt: StoredAttempt) -> None:
        job, result = attempt.job, attempt.result
        error = result.error and result.error.encode(errors="backslashreplace").decode()
        outcome = (result.status, result.score, result.start, result.seconds, error)
        self._connection.execute(
            "INSERT INTO attempts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (job.name, attempt.worker, attempt.final, *outcome, attempt.finished_s),
        )
        if attempt.final:  # its whole curve: a run that lost its checkpoint has a new start
            points = [(job.name, *point) for point in result.curve]
            self._connection.executemany("REPLACE INTO points VALUES (?, ?, ?, ?)", points)

    def read(self, restore_config: ConfigReader = dict) -> Contents:
        queries = (
            "SELECT * FROM notes",
            "SELECT * FROM trials",
            "SELECT trial, purpose, draw, seed, start, budget FROM jobs ORDER BY number",
            "SELECT * FROM attempts ORDER BY number",
            "SELECT * FROM points ORDER BY job, budget",
        )
        with self.transaction():  # kept short, since a reader holds the master up
            notes, trials, jobs, attempts, points = (
                self._connection.execute(query).fetchall() for query in queries
            )
        known = {
            trial: (restore_config(json.loads(config)), origin) for trial, config, origin in trials
        }
        by_name = {}
        for trial, purpose, draw, seed, start, budget in jobs:
            config, origin = known[trial]
            job = Job(
                trial=trial,
                config=config,
                origin=origin,
                purpose=purpose,
                draw=draw,
                seed=seed,
                start=start,
                budget=budget,
            )
            by_name[job.name] = job
        curves = defaultdict(list)
        for name, budget, score, seconds in points:  # SQLite stores NaN as NULL
            curves[name].append(Point(budget, float("nan") if score is None else score, seconds))
        stored = []
        for _, name, worker, final, status, score, start, seconds, error, finished_s in attempts:
            job = by_name[name]
            curve = tuple(curves[name]) if final else ()
            result = Result(
                status=status, score=score, start=start, seconds=seconds, error=error, curve=curve
            )
            stored.append(StoredAttempt(job, worker, result, bool(final), finished_s))
        return Contents(
            {name: json.loads(text) for name, text in notes}, [*by_name.values()], stored
        )


def holds_study(folder: Path) -> bool:
    """A store that is unreadable, or too new, is refused."""
    if not (folder / DATABASE).is_file():
        return False
    with _connected(folder) as (_, version):
        return bool(version)


def read_store(folder: Path, restore_config: ConfigReader = dict) -> Contents:
    if not holds_study(folder):
        raise InputError(f"{folder} holds no study. Give the folder that `hpo run --out` wrote.")
    with _connected(folder) as (connection, _):
        return Store(connection).read(restore_config)


def check_folder(folder: Path) -> None:
    """It must be new, empty or a study's."""
    if not folder.exists() or (folder / DATABASE).exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a new or empty folder for the study.")
    if others := sorted({each.name for each in folder.iterdir()} - _HARMLESS):
        raise InputError(
            f"{folder} holds something other than a study ({', '.join(others[:3])}). "
            "Give a new or empty folder."
        )


@contextmanager
def writing_store(folder: Path, first_notes: Mapping[str, Any]) -> Iterator[Store]:
    """Creates the store if need be, and keeps any other writer out."""
    check_folder(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK).acquire(timeout=1)
    except Timeout as error:
        raise InputError(
            f"{folder} is in use by another run. Let that one finish, or stop it first."
        ) from error
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written ({error.strerror}). Choose another."
        ) from error
    with lock, _connected(folder) as (connection, version):
        store = Store(connection)
        if not version:
            with store.transaction():
                _create_tables(connection)
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                store.note(**first_notes)
        yield store


def _create_tables(connection: sqlite3.Connection) -> None:
    for table in _TABLES:
        connection.execute(f"CREATE TABLE {table}")
    connection.execute("CREATE UNIQUE INDEX ends_once ON attempts (job) WHERE final")


def _check_tables(path: Path, connection: sqlite3.Connection) -> None:
    columns = "SELECT name FROM pragma_table_info(?)"
    with closing(sqlite3.connect(":memory:")) as model:
        _create_tables(model)
        for table in (each.split()[0] for each in _TABLES):
            found, wanted = (db.execute(columns, [table]).fetchall() for db in (connection, model))
            if found != wanted:
                raise InputError(
                    f"{path} is not a readable study: its table {table!r} is "
                    f"{'not as hpo writes it' if found else 'missing'}. Restore it from a copy, "
                    "or give another folder."
                )


@contextmanager
def _connected(folder: Path) -> Iterator[tuple[sqlite3.Connection, int]]:
    """Yields the format version too, which is 0 until the tables exist."""
    path = folder / DATABASE
    try:
        # The default rollback journal, since WAL does not work on network file systems.
        with closing(sqlite3.connect(path, timeout=120, isolation_level=None)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            check_format_version(path, version, FORMAT_VERSION)
            if not version and connection.execute("SELECT * FROM sqlite_master").fetchone():
                raise InputError(f"{path} is another program's database. Give another folder.")
            if version:
                _check_tables(path, connection)
            yield connection, version
    except sqlite3.OperationalError as error:
        raise HpoError(
            f"{path} cannot be used: {error}. All that was recorded is safe. Free some disk "
            "space or mend the permissions, then run the same command again."
        ) from error
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{path} is not a readable study ({error}). Restore it from a copy."
        ) from error
