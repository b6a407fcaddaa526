"""Which documents a trial trains on, and which it is scored on."""

from dataclasses import dataclass

import numpy as np

from hpo.errors import InputError, suggest
from hpo.models.corpus.store import Corpus
from hpo.models.corpus.texts import Indices

SPLIT_KINDS = ("subsets", "resampled", "holdout", "time")
VALIDATION_SHARE = 0.2  # of holdout and time

_UNUSED, _TRAIN, _VALIDATION = range(3)


@dataclass(frozen=True)
class Split:
    train: Indices
    validation: Indices
    missing_labels: tuple[str, ...]  # classes that the training side lacks


def draw_split(corpus: Corpus, kind: str, *, fraction: float, seed: int, draw: int = 0) -> Split:
    """No text is on both sides. `fraction` is the size of a subset."""
    if kind not in SPLIT_KINDS:
        raise InputError(f"search.split = {kind!r} is unknown. {suggest(kind, SPLIT_KINDS)}")
    kind = "subsets" if kind == "resampled" else kind  # they differ in the draws they ask for
    count = corpus.training_count
    has_own_validation = len(corpus) > count
    largest = 1 if has_own_validation else 0.5
    if kind == "subsets" and not 0 < fraction <= largest:
        raise InputError(
            f"search.subset_fraction = {fraction} must be above 0 and at most {largest}."
        )
    rng = np.random.default_rng([seed % 2**64, draw % 2**64])

    if has_own_validation:
        validation = np.arange(count, len(corpus))
        train = _without_texts_of(corpus, np.arange(count), validation)
        if kind == "subsets":
            sides = _deal(corpus.main_labels[train], round(fraction * len(train)), 0, rng)
            train = train[sides == _TRAIN]
    elif kind == "time":
        train, validation = _split_by_time(corpus)
    elif kind == "subsets":
        size = min(round(fraction * count), count // 2)
        train, validation = _draw_stratified(corpus, size, size, rng)
    else:
        size = round(VALIDATION_SHARE * count)
        train, validation = _draw_stratified(corpus, count - size, size, rng)

    if not len(train) or not len(validation):
        raise InputError(
            f"Too few distinct documents for the {kind} split: {count} give {len(train)} to train "
            f"on and {len(validation)} to validate on. Add documents, or change search.split"
            + (" or search.subset_fraction." if kind == "subsets" else ".")
        )
    trained = np.bincount(corpus.main_labels[train], minlength=len(corpus.label_names))
    missing = tuple(corpus.label_names[label] for label in np.flatnonzero(trained == 0))
    return Split(train.astype(np.int64), validation.astype(np.int64), missing)


def _draw_stratified(
    corpus: Corpus, train_size: int, validation_size: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Deals repeated texts first, each as one; the unique ones then make up the sizes."""
    _, firsts, text_of, copies = np.unique(
        corpus.text_hashes, return_index=True, return_inverse=True, return_counts=True
    )
    labels = corpus.main_labels[firsts]
    sides = np.full(len(firsts), _UNUSED, np.int8)

    repeated = copies > 1
    share = int(repeated.sum()) / len(corpus)
    used, validated = round(share * (train_size + validation_size)), round(share * validation_size)
    sides[repeated] = _deal(labels[repeated], used - validated, validated, rng)

    available = int((~repeated).sum())
    to_validate = int(np.clip(validation_size - copies[sides == _VALIDATION].sum(), 0, available))
    to_train = int(np.clip(train_size - copies[sides == _TRAIN].sum(), 0, available - to_validate))
    sides[~repeated] = _deal(labels[~repeated], to_train, to_validate, rng)

    sides = sides[text_of]
    return np.flatnonzero(sides == _TRAIN), np.flatnonzero(sides == _VALIDATION)


def _deal(
    labels: Indices, train_size: int, validation_size: int, rng: np.random.Generator
) -> Indices:
    """A side for each item, by systematic sampling along a shuffle that keeps classes together.

    Every item has the same chance, however rare its class, and the sizes are exact.
    """
    shuffled = rng.permutation(len(labels))
    class_order = rng.permutation(labels.max(initial=0) + 1)
    lined_up = shuffled[np.argsort(class_order[labels[shuffled]], kind="stable")]
    used = _evenly_spaced(lined_up, train_size + validation_size, rng)
    sides = np.full(len(labels), _UNUSED)
    sides[used] = _TRAIN
    sides[_evenly_spaced(used, validation_size, rng)] = _VALIDATION
    return sides


def _evenly_spaced(items: Indices, size: int, rng: np.random.Generator) -> Indices:
    if size == 0:
        return items[:0]
    return items[(np.arange(size) * len(items) + rng.integers(len(items))) // size]


def _split_by_time(corpus: Corpus) -> tuple[Indices, Indices]:
    if corpus.date_fault:
        raise InputError(f'search.split = "time" needs dates. {corpus.date_fault}')
    days, counts = np.unique(corpus.dates, return_counts=True)
    if len(days) < 2:
        raise InputError(
            f"Every document is dated {days[0]}, so none is later than another. "
            "Name another column in data.date, or change search.split."
        )
    later = len(corpus) - np.cumsum(counts)[:-1]
    last_training_day = days[np.abs(later - VALIDATION_SHARE * len(corpus)).argmin()]
    is_later = corpus.dates > last_training_day
    validation = np.flatnonzero(is_later)
    return _without_texts_of(corpus, np.flatnonzero(~is_later), validation), validation


def _without_texts_of(corpus: Corpus, documents: Indices, others: Indices) -> Indices:
    return documents[~np.isin(corpus.text_hashes[documents], corpus.text_hashes[others])]
