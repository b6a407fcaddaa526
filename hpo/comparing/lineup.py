"""Which models a comparison is about, and with which settings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hpo.catalogue import BASELINE, MODELS, find_entry
from hpo.errors import InputError, naming, suggest
from hpo.models.model_folder import read_description
from hpo.preparing import model_entry
from hpo.spaces.building import build_space, fixed_config
from hpo.study_file import (
    ModelTable,
    StudyFile,
    TrainingTable,
    parse_change,
    read_study_file,
    resolve_paths,
    validated,
)

_EPOCHS = "epochs"
_MOST_CONTESTANTS = 200


@dataclass(frozen=True)
class Untrained:
    name: str
    file: StudyFile  # with the comparison's data, and every parameter fixed


@dataclass(frozen=True)
class Saved:
    name: str
    folder: Path


Contestant = Untrained | Saved


def line_up(
    study: StudyFile, paths: Sequence[Path], models: Sequence[str], vary: Sequence[str]
) -> list[Contestant]:
    """`paths` are the study file's, then those of configs and saved models."""
    first, *others = paths
    with naming(first):
        own = _with_fixed_parameters(study)
    is_config = "training" in read_study_file(first).model_fields_set  # whatever --set adds
    names = list(MODELS) if list(models) == ["all"] else list(models)
    if not (names or others):
        names = list(dict.fromkeys([*[own.model.name] * (not is_config), *[BASELINE] * (not vary)]))
    found: list[Contestant] = [Untrained(first.stem, own)] if is_config else []
    for name in names:
        with naming("--models"):
            find_entry(name)
        published = {"model": ModelTable(name=name), "parameters": {}}
        if is_config:  # its parameters and epochs are for itself
            published["training"] = TrainingTable()
        is_own = name == own.model.name and not is_config
        found.append(Untrained(name, own if is_own else study.model_copy(update=published)))
    found += [_read_other(study, path) for path in others]
    for text in vary:
        found = _varied(found, text)
    for name, count in Counter(each.name for each in found).items():
        if count > 1:
            raise InputError(f"Two rows would be called {name}. Give each once, or rename a file.")
    return found


def with_training(file: StudyFile, place: str, **changes: Any) -> StudyFile:
    training = validated(TrainingTable, file.training.model_dump() | changes, place)
    return file.model_copy(update={"training": training})


def _with_fixed_parameters(file: StudyFile) -> StudyFile:
    """What a study would search takes the model's default."""
    fixed = build_space(model_entry(file).parameters, file.overrides).fixed
    return _with_parameters(file, {name: fixed[name] for name in file.overrides if name in fixed})


def _with_parameters(file: StudyFile, parameters: Mapping[str, Any]) -> StudyFile:
    fixed_config(model_entry(file).parameters, parameters)
    model = ModelTable(name=file.model.name)
    return file.model_copy(update={"model": model, "parameters": dict(parameters)})


def _read_other(study: StudyFile, path: Path) -> Contestant:
    if path.is_dir():
        read_description(path)
        return Saved(path.resolve().name, path)
    config = read_study_file(path)
    with naming(path):
        if "search" in config.model_fields_set:
            raise InputError(
                "it has [search], so it is a study, and only the first file may be. "
                "Give what `hpo export` writes."
            )
        titles = config.data.label_titles or study.data.label_titles
        data = study.data.model_copy(update={"label_titles": titles})
        file = _with_parameters(config, config.overrides).model_copy(update={"data": data})
    return Untrained(path.stem, file)


def _varied(contestants: list[Contestant], text: str) -> list[Contestant]:
    """Each model that has the key is replaced by one for each value."""
    key, _, listed = map(str.strip, text.partition("="))
    key = key.removeprefix("parameters.").removeprefix("model.").removeprefix("training.")
    written = [each.strip() for each in listed.split(",")]
    if not all(written):
        raise InputError(f"--vary {text} lacks a value. Write it as in --vary dropout=0,0.5.")
    keys = {each.name: _keys(each) for each in contestants}
    if not any(key in each for each in keys.values()):
        known = sorted(set[str]().union(*keys.values()))
        raise InputError(f"--vary: no model to be trained here has {key!r}. {suggest(key, known)}")
    varied: list[Contestant] = []
    for each in contestants:
        if isinstance(each, Saved) or key not in keys[each.name]:
            varied.append(each)
            continue
        for value in written:
            with naming(f"--vary {key}={value}"):
                file = _with_value(each.file, key, value)
            name = f"{each.name} {key}={Path(value).name or value}"
            varied.append(replace(each, name=name, file=file))
    if len(varied) > _MOST_CONTESTANTS:
        raise InputError(
            f"--vary makes {len(varied):,} rows, and a table takes {_MOST_CONTESTANTS}. "
            "Search that many with `hpo run`."
        )
    return varied


def _keys(contestant: Contestant) -> set[str]:
    if isinstance(contestant, Saved):
        return set()
    entry = model_entry(contestant.file)
    return {*entry.parameters, *[_EPOCHS] * bool(entry.epochs)}


def _with_value(file: StudyFile, key: str, written: str) -> StudyFile:
    value = parse_change(f"{key}={written}")[1]
    if key == _EPOCHS:
        return with_training(file, "training", epochs=value, horizon=None)
    changed = {key: value}
    resolve_paths({"parameters": changed}, Path())
    return _with_parameters(file, file.overrides | changed)
