"""What data holds, and what in it would spoil a study: for `hpo inspect` and `hpo init`."""

import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict
from itertools import count
from typing import Any

import numpy as np

from hpo.models.corpus.dates import DateColumn
from hpo.models.corpus.documents import Documents, Labels
from hpo.models.corpus.numbering import WordNumbers, encode
from hpo.models.corpus.source import Source

QUANTILES = {"min": 0, "p10": 0.1, "median": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}
RARE_BELOW = 5  # a fifth of fewer documents is none
_SORTED_SHARE = 0.95
_SORTED_ODDS = 1000  # against the lists being in order by chance

Summary = dict[str, Any]


def summarise(sources: Mapping[str, Source]) -> Summary:
    """Plain JSON values: totals, and each side under `splits`. `sources` has at least "train".

    With no level set, patent codes are counted by subclass.
    """
    words = WordNumbers()
    train = _Side(Documents(sources["train"], merge_codes=True), words)
    sides = {"train": train}
    for name, source in sources.items():
        if name != "train":
            source = source.after_training_on(train.documents.columns)
            sides[name] = _Side(Documents(source, scheme=train.documents.scheme), words)
    splits = {
        name: side.summary() | ({} if side is train else side.beside(train))
        for name, side in sides.items()
    }
    return {
        "scheme": asdict(train.documents.scheme),
        **{key: sum(split[key] for split in splits.values()) for key in ("documents", "words")},
        **{
            key: _ranked(sum((Counter(split[key]) for split in splits.values()), Counter()))
            for key in ("labels", "skipped")
        },
        "splits": splits,
        "warnings": [f"{name}: {each}" for name in splits for each in _warnings(splits[name])],
    }


class _Side:
    def __init__(self, documents: Documents, words: WordNumbers) -> None:
        self.documents = documents
        self._dates = DateColumn()
        self._lists: Counter[Labels] = Counter()
        label_numbers: defaultdict[str, int] = defaultdict(count().__next__)
        lengths, hashes, mains = array("q"), array("Q"), array("q")
        for batch in documents.batches():
            numbered = words.number(encode(batch.sections))
            lengths.frombytes(np.diff(numbered.ends, prepend=0).tobytes())
            hashes.frombytes(numbered.hashes.tobytes())
            mains.extend(label_numbers[labels[0]] for labels in batch.labels)
            self._lists.update(batch.labels)
            self._dates.add(batch.dates, batch.place)
        self._lengths, self._hashes, self._mains = map(np.asarray, (lengths, hashes, mains))
        sizes = np.bincount(self._mains).tolist()
        self._labels = dict(zip(label_numbers, sizes, strict=True))

    def summary(self) -> Summary:
        documents, lengths = self.documents, self._lengths
        return {
            "paths": list(documents.source.paths),
            "formats": list(documents.formats),
            "columns": documents.columns,
            "documents": len(lengths),
            "words": int(lengths.sum()),
            "lengths": {
                name: int(np.quantile(lengths, share, method="nearest"))
                for name, share in QUANTILES.items()
                if len(lengths)
            },
            "wordless": int((lengths == 0).sum()),
            "labels": _ranked(self._labels),
            "levels": self._levels(),
            "rare_labels": {
                label: size for label, size in _ranked(self._labels).items() if size < RARE_BELOW
            },
            "label_lists": self._label_lists(),
            "dates": self._date_range() if documents.columns.get("date") else None,
            "duplicates": self._duplicates(),
            "skipped": documents.skipped,
            "first_skipped": documents.first_skipped,
            "unused_files": list(documents.unused_files),
        }

    def beside(self, train: "_Side") -> Summary:
        unseen = {label: size for label, size in self._labels.items() if label not in train._labels}
        return {
            "shared_with_train": int(np.isin(self._hashes, train._hashes).sum()),
            "labels_not_in_train": _ranked(unseen),
        }

    def _levels(self) -> dict[str, dict[str, int]]:
        scheme = self.documents.scheme
        levels: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for label, size in self._labels.items():
            for depth, node in enumerate(scheme.path(label)):
                levels[scheme.level_name(depth)][node] += size
        return {name: _ranked(nodes) for name, nodes in levels.items()}

    def _label_lists(self) -> Summary:
        several = {labels: size for labels, size in self._lists.items() if len(labels) > 1}
        in_order = {each: size for each, size in several.items() if list(each) == sorted(each)}
        surprise = sum(size * math.lgamma(len(each) + 1) for each, size in in_order.items())
        return {
            "several": sum(several.values()),
            "in_order": sum(in_order.values()),
            "alphabetical": surprise > math.log(_SORTED_ODDS)
            and sum(in_order.values()) >= _SORTED_SHARE * sum(several.values()),
        }

    def _duplicates(self) -> Summary:
        order = np.lexsort((self._mains, self._hashes))
        hashes, mains = self._hashes[order], self._mains[order]
        is_copy = hashes[1:] == hashes[:-1]
        conflicts = np.unique(hashes[1:][is_copy & (mains[1:] != mains[:-1])])
        return {"copies": int(is_copy.sum()), "conflicting_texts": len(conflicts)}

    def _date_range(self) -> Summary:
        days, fault = self._dates.resolve()
        known = days[~np.isnat(days)]
        return {
            "first": str(known.min()) if len(known) else None,
            "last": str(known.max()) if len(known) else None,
            "unknown": len(days) - len(known),
            "fault": fault,
        }


def _ranked(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _on_spellings(labels: Collection[str]) -> Iterator[str]:
    first_spelling = {label.casefold(): label for label in reversed(list(labels))}
    if twin := next((each for each in labels if first_spelling[each.casefold()] != each), None):
        yield (
            f"{first_spelling[twin.casefold()]!r} and {twin!r} are two classes. If they are one, "
            "spell it one way."
        )
    for label in labels:
        parts = [part.strip() for part in re.split("[;,|]", label)]
        if parts[1:] and all(part in labels for part in parts):
            yield f"{label!r} is one class. If it is a list of labels, write it as {parts}."
            return


def _warnings(split: Summary) -> Iterator[str]:
    total, lists, duplicates = split["documents"], split["label_lists"], split["duplicates"]
    if len(split["labels"]) < 2:
        yield "There are fewer than two classes. Check the label column and the level."
    yield from _on_spellings(split["labels"])
    if lists["alphabetical"]:
        yield (
            f"{lists['in_order']:,} of {lists['several']:,} label lists are in alphabetical order, "
            "so the first label is not the main one. Judge by all_categories, not accuracy."
        )
    if shared := split.get("shared_with_train"):
        yield (
            f"{shared:,} of {total:,} texts are also in train. A test score leaves them out, and "
            "for validation the training copies are left out."
        )
    if unseen := sum(split.get("labels_not_in_train", {}).values()):
        yield f"{unseen:,} of {total:,} documents have a label that train lacks, and will be wrong."
    if 20 * duplicates["conflicting_texts"] > total:
        yield (
            f"{duplicates['conflicting_texts']:,} texts recur with another main label. If the "
            "table has a row for each label, put a document's labels in one cell, the main first."
        )
    if "shared_with_train" not in split and 5 * sum(split["rare_labels"].values()) > total:
        yield (
            f"Over a fifth of the documents are in classes of fewer than {RARE_BELOW}, which can "
            "hardly be learnt. Add documents, or choose a coarser level."
        )
    if split["wordless"]:
        yield f"{split['wordless']:,} of {total:,} texts have no word made of letters."
    if 10 * (skipped := sum(split["skipped"].values())) > total + skipped:
        yield f"{skipped:,} of {total + skipped:,} rows are skipped. Check the columns."
