"""Reads a study file, or an exported config, which is the same file with everything fixed."""

import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from hpo.errors import InputError, check_format_version, suggest
from hpo.models.corpus.frames import is_frame, save_frame
from hpo.models.corpus.source import Source
from hpo.models.vectors import METHODS
from hpo.workers.cache import inputs_folder

FORMAT_VERSION = 1

Several = Annotated[
    list[str],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=1 << 32)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


AnyTable = TypeVar("AnyTable", bound=Table)


class DataTable(Table):
    train: Several
    test: Several | None = None
    validation: Several | None = None
    level: str | None = None
    text: Several | None = None
    label: Several | None = None
    id: str | None = None
    date: str | None = None
    label_separator: str | None = None
    label_titles: str | None = None
    encoding: str | None = None

    def source(self, paths: Sequence[str]) -> Source:
        text, label = (tuple(names) if names else None for names in (self.text, self.label))
        others = self.id, self.date, self.label_separator, self.encoding
        return Source(tuple(paths), self.level, text, label, *others)


class ModelTable(Table):
    name: str = "kim-cnn"
    embeddings: str | None = None
    embedding_size: Count | None = None


class SearchTable(Table):
    optimizer: Literal["async-bohb", "bohb", "random"] = "async-bohb"
    space: str = "paper"
    metric: str | None = None
    split: Literal["subsets", "resampled", "holdout", "time"] = "subsets"
    subset_fraction: Annotated[float, Field(gt=0, le=1)] = 0.2
    min_epochs: Count = 1
    max_epochs: Count = 27
    eta: Annotated[int, Field(ge=2)] = 3
    total_epochs: Count | None = None
    hours: Positive | None = None
    iterations: Count | None = None
    finalists: Annotated[int, Field(ge=0)] = 3
    warm_start: Several | None = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _check_epochs(self) -> Self:
        if self.min_epochs > self.max_epochs:
            raise ValueError(
                f"min_epochs ({self.min_epochs}) is above max_epochs ({self.max_epochs}). "
                "Make min_epochs the smaller"
            )
        return self


class TrainingTable(Table):
    epochs: Count | None = None
    horizon: Count | None = None  # the epochs that schedules span, if more than are trained
    seed: Seed = 0


class BatchTable(Table):
    jobs: Count = 1
    cores: Count = 4
    memory: str = "16GB"
    gpus: Annotated[int, Field(ge=0)] = 0
    workers: Count | None = None  # in each job
    walltime: str | None = "04:00:00"
    queue: str | None = None
    account: str | None = None
    directives: list[str] = []
    prologue: list[str] = []


class WorkersTable(Table):
    local: Annotated[int, Field(ge=0)] | None = None
    listen: str | None = None
    timeout_minutes: Positive = 30
    checkpoint_gb: Annotated[float, Field(ge=0)] = 20
    slurm: BatchTable | None = None
    pbs: BatchTable | None = None

    @property
    def batch(self) -> BatchTable | None:
        return self.slurm or self.pbs

    @property
    def address(self) -> str | None:
        """Where other machines join, if they may."""
        return self.listen or ("0.0.0.0:0" if self.batch else None)

    @model_validator(mode="after")
    def _check_someone_works(self) -> Self:
        if self.slurm and self.pbs:
            raise ValueError("there are both slurm and pbs. Keep one")
        if self.local == 0 and not self.address:
            raise ValueError("local is 0 and no other machine can join. Raise it, or pass --listen")
        return self


class StudyFile(Table):
    format_version: int = FORMAT_VERSION
    data: DataTable
    model: ModelTable = ModelTable()
    parameters: dict[str, Any] = {}
    search: SearchTable = SearchTable()
    training: TrainingTable = TrainingTable()
    workers: WorkersTable = WorkersTable()

    @property
    def overrides(self) -> dict[str, Any]:
        """The vectors are parameters like any other, which `[model]` may fix."""
        fixed = self.model.model_dump(exclude={"name"}, exclude_none=True)
        for name in fixed.keys() & self.parameters.keys():
            raise InputError(f"{name} is set under both [model] and [parameters]. Keep one.")
        return fixed | self.parameters


def read_study_file(path: Path, changes: Mapping[str, Any] | None = None) -> StudyFile:
    """`changes` replace entries, by dotted key. Every path in the result is absolute."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Give a TOML file, saved as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs quotes, and a path with backslashes "
            "needs single ones."
        ) from error
    if isinstance(version := document.get("format_version"), int):
        check_format_version(path, version, FORMAT_VERSION)
    resolve_paths(document, path.parent)
    return with_changes(document, changes, place=str(path))


def with_changes(
    document: dict[str, Any], changes: Mapping[str, Any] | None, place: str
) -> StudyFile:
    """Alters `document`, whose paths must be absolute already."""
    changed: dict[str, Any] = {}
    for key, value in (changes or {}).items():
        _put(changed, key, _with_frames_saved(value))
    resolve_paths(changed, Path())
    for key in changes or {}:
        _put(document, key, reduce(getitem, key.split("."), changed))
    return validated(StudyFile, document, place)


def _with_frames_saved(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_frames_saved, value))
    if isinstance(value, dict):
        return {key: _with_frames_saved(each) for key, each in value.items()}
    return save_frame(value, inputs_folder()) if is_frame(value) else value


def resolve_paths(document: dict[str, Any], base: Path) -> None:
    map_paths(document, lambda each: _absolute(each, base))


def _absolute(path: str, base: Path) -> str:
    return str(base.absolute() / os.path.expanduser(path))  # noqa: PTH111 (Path's raises on a typo)


def parse_change(text: str) -> tuple[str, Any]:
    """`search.hours=2` as a key and a value. Text needs no quotes."""
    key, equals, value = map(str.strip, text.partition("="))
    if not equals:
        raise InputError(f"--set {text} has no value. Write it as in --set search.hours=2.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def map_paths(document: dict[str, Any], convert: Callable[[str], str]) -> None:
    """Rewrites every entry that names a file."""

    def mapped(value: Any, words: Sequence[str] | None) -> Any:
        """`words` name no file. None stands for all that name no folder, as on a model hub."""
        if isinstance(value, os.PathLike):
            return convert(os.fspath(value))
        if isinstance(value, list):
            return [mapped(each, words) for each in value]
        if isinstance(value, dict):
            return {key: mapped(each, words) for key, each in value.items()}
        if not (isinstance(value, str) and value) or value in (words or ()):
            return value
        is_path = words is not None or Path(value).is_absolute() or Path(convert(value)).is_dir()
        return convert(value) if is_path else value

    vectors = ("random", *METHODS)
    entries = {("data", key): () for key in ("train", "test", "validation", "label_titles")} | {
        ("model", "embeddings"): vectors,
        ("parameters", "embeddings"): vectors,
        ("parameters", "pretrained"): None,
        ("search", "space"): ("paper", "extended"),
        ("search", "warm_start"): (),
    }
    for (table, key), words in entries.items():
        if isinstance(document.get(table), dict) and key in document[table]:
            document[table][key] = mapped(document[table][key], words)


def validated(table: type[AnyTable], document: Mapping[str, Any], place: str) -> AnyTable:
    try:
        return table.model_validate(document)
    except ValidationError as invalid:
        faults = sorted(invalid.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(f"{place}: {_explain(table, faults[0])}") from None


def _explain(root: type[Table], fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"{key} is not a known key. {_nearest_key(root, fault['loc'])}"
    if fault["type"] == "missing":
        return 'data.train is missing. Under [data], add train = "path/to/documents".'
    if fault["type"] == "value_error":
        return f"in [{key}], {fault['ctx']['error']}."
    if fault["type"] in ("model_type", "dict_type"):
        return f"{key} is a table. Write [{key}] on a line of its own, with its keys below."
    return f"{key} cannot be {fault['input']!r}. {fault['msg'].replace('Input', 'It')}."


def _nearest_key(root: type[Table], location: Sequence[str]) -> str:
    *parents, name = location
    table = root
    for parent in parents:
        table = _table_in(table, parent) or table
    for other in root.model_fields:
        if (inner := _table_in(root, other)) and name in inner.model_fields:
            return f"It belongs under [{other}]."
    return suggest(name, table.model_fields)


def _table_in(table: type[Table], name: str) -> type[Table] | None:
    annotation = table.model_fields[name].annotation
    kinds = (each for each in (annotation, *get_args(annotation)) if isinstance(each, type))
    return next((each for each in kinds if issubclass(each, Table)), None)


def _put(document: dict[str, Any], key: str, value: Any) -> None:
    *tables, name = key.split(".")
    for table in tables:
        if not isinstance(document.get(table), dict):
            document[table] = {}
        document = document[table]
    document[name] = value
