"""Writes a first study file, from what the data holds and what this machine has."""

import math
import os
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from hpo.errors import InputError
from hpo.files import replacing
from hpo.models.corpus.files import STANDARD_INPUT
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import Source
from hpo.models.corpus.splits import VALIDATION_SHARE
from hpo.models.corpus.summary import Summary, summarise
from hpo.models.corpus.titles import read_titles
from hpo.study_file import map_paths
from hpo.workers.devices import Device, one_for_each_worker, plan_devices

Entries = dict[str, tuple[Any, str]]  # each key's value, and the reason for it

LEAST_DOCUMENTS = 10
DOCUMENTS_A_CLASS = 40  # a subset with fewer ranks configs unlike the whole data
LARGE_DATA = 100_000
WORDS_FOR_VECTORS = 200_000  # fewer teach them little
TOTAL_EPOCHS = 480  # enough trials to rank the parameters, even if most go on to the end


@dataclass(frozen=True)
class _Means:
    """What one kind of device can afford."""

    documents: int  # for a trial to train on
    length: int
    filters: int


_CPU = _Means(documents=20_000, length=1000, filters=1600)
_GPU = _Means(documents=200_000, length=2500, filters=3000)


def write_study(out: Path, sources: Mapping[str, Source], titles: Path | None = None) -> Summary:
    """Returns what the data holds."""
    if out.exists():
        raise InputError(f"{out} exists already. Remove it, or give another --out.")
    if any(STANDARD_INPUT in source.paths for source in sources.values()):
        raise InputError("A study reads its data more than once. Save it as a file, and name that.")
    summary = summarise(sources)
    train = summary["splits"]["train"]
    if train["documents"] < LEAST_DOCUMENTS or len(train["labels"]) < 2:
        raise InputError(
            f"A study needs at least {LEAST_DOCUMENTS} documents in 2 classes, and "
            f"{', '.join(train['paths'])} has {train['documents']:,} in {len(train['labels'])}. "
            "`hpo inspect` shows what was understood."
        )
    if titles:
        read_titles(titles, LabelScheme(**summary["scheme"]))
    devices = plan_devices()
    means = _CPU if devices[0].gpu is None else _GPU
    tables = {
        "data": _data(sources, summary, titles, out),
        "model": _model(train),
        "parameters": _parameters(train, means),
        "search": _search(summary, means),
        "workers": _workers(devices),
    }
    heading = (
        f"A study of {train['documents']:,} documents in {len(train['labels']):,} classes, "
        "written by `hpo init`. Edit it freely."
    )
    with replacing(out) as draft:
        draft.write_text(_render([heading, *summary["warnings"]], tables), encoding="utf-8")
    return summary


def _data(
    sources: Mapping[str, Source], summary: Summary, titles: Path | None, out: Path
) -> Entries:
    paths: dict[str, Any] = {name: list(source.paths) for name, source in sources.items()}
    document = {"data": paths | ({"label_titles": str(titles)} if titles else {})}
    map_paths(document, lambda each: _seen_from(out.absolute().parent, each))
    reasons = {
        "validation": "configs are scored on these",
        "test": "scored once, by `hpo retrain`",
    }
    entries = {key: (_single(each), reasons.get(key, "")) for key, each in document["data"].items()}
    source, scheme = sources["train"], summary["scheme"]
    if scheme["kind"] == "patent" or source.level:
        entries["level"] = (
            scheme["level"],
            "section, class, subclass, main-group, subgroup or exact",
        )
    for key in ("text", "label", "id", "date", "label_separator", "encoding"):
        if value := getattr(source, key):
            entries[key] = _single(value), ""
    return entries


def _seen_from(folder: Path, path: str) -> str:
    whole = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises on a typo)
    return str(whole.relative_to(folder) if whole.is_relative_to(folder) else whole)


def _single(value: Any) -> Any:
    return value[0] if not isinstance(value, str) and len(value) == 1 else value


def _model(train: Summary) -> Entries:
    entries: Entries = {"name": ("kim-cnn", "")}
    if train["words"] < WORDS_FOR_VECTORS:
        entries["embeddings"] = "random", "the texts are too few to train fastText vectors on"
    return entries


def _parameters(train: Summary, means: _Means) -> Entries:
    """Only what the data's size or the device narrows. The extended space has the rest."""
    length = min(means.length, _round_up(train["lengths"]["p99"]))
    is_whole, is_large = length >= train["lengths"]["p99"], train["documents"] > LARGE_DATA
    words = _range(30_000, 100_000) if is_large else _range(10_000, 40_000)
    return {
        "learning_rate": (_range(5e-4 if is_large else 1e-3, 6e-3), ""),
        "batch_size": (_range(64, 256) if is_large else _range(32, 128), ""),
        "vocabulary_size": (words, "the most frequent words"),
        "sequence_length": (length, "99% of the texts fit" if is_whole else "the first words"),
        "region_size": (_range(1, 5 if is_large else 3), "words in a window"),
        "region_count": (1, ""),
        "filters": (_range(600, means.filters), ""),
    }


def _range(low: float, high: float) -> dict[str, float]:
    return {"low": low, "high": high}


def _search(summary: Summary, means: _Means) -> Entries:
    train = summary["splits"]["train"]
    documents = train["documents"]
    wanted = max(means.documents, DOCUMENTS_A_CLASS * len(train["labels"]))
    entries: Entries = {"space": ("extended", "for all that [parameters] leaves out")}
    if train["label_lists"]["alphabetical"]:
        entries["metric"] = "all_categories", "any of a document's labels counts: none is the main"
    if wanted >= documents / 2:
        share = 1 if "validation" in summary["splits"] else 1 - VALIDATION_SHARE
        entries["split"] = "holdout", f"trials train on {share:.0%}: a subset would be too small"
    else:
        share = float(f"{wanted / documents:.2g}")
        entries["split"] = "subsets", "`hpo check` tests whether they predict the whole data"
        entries["subset_fraction"] = (
            share,
            f"trials train on {round(share * documents):,} documents",
        )
    return entries | {
        "min_epochs": (4, "each trial gets these"),
        "max_epochs": (12, "the best go on to these"),
        "total_epochs": (TOTAL_EPOCHS, "in all: `hpo run --dry-run` says how long they take"),
    }


def _workers(devices: list[Device]) -> Entries:
    gpus = len({each.gpu for each in devices} - {None})
    cores = sum(each.threads for each in devices)
    has = f"GPUs: {gpus}" if gpus else f"no GPU; cores: {cores}"
    workers = len(one_for_each_worker(devices))
    return {"local": (workers, f"for this machine ({has}); remove it to suit any machine")}


def _round_up(number: int) -> int:
    step = 10 ** max(1, len(str(number)) - 2)
    return int(max(1, math.ceil(number / step)) * step)


def _render(comments: list[str], tables: Mapping[str, Entries]) -> str:
    lines = [f"# {line}" for comment in comments for line in textwrap.wrap(comment, 98)]
    for name, entries in tables.items():
        lines += ["", f"[{name}]"]
        for key, (value, reason) in entries.items():
            lines.append(f"{key} = {_spelled(value)}" + (f"  # {reason}" if reason else ""))
    return "\n".join(lines) + "\n"


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_spelled(each)}' for key, each in value.items())} }}"
    return str(tomlkit.item(value).as_string())
