"""Which columns hold a document's text, labels, id and date."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from hpo.errors import InputError, suggest
from hpo.models.corpus.source import Source

# Sections are joined in this order. Within a group, the first name present is taken.
USUAL_SECTIONS = (
    ("title", "patent_title", "invention_title"),
    ("abstract", "patent_abstract"),
    ("description", "full_description"),
    ("claims",),
    ("text",),
)
USUAL_LABELS = ("labels", "label", "ipc", "ipc_codes", "cpc", "cpc_codes", "category", "class")
USUAL_IDS = ("id", "patent_id", "document_id", "doc_id", "publication_number", "patent_number")
USUAL_DATES = ("date", "publication_date", "patent_date", "grant_date", "filing_date", "year")


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """'Publication Date', 'publication-date' and 'PublicationDate' are one column."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


@dataclass(frozen=True)
class Columns:
    """Column keys, by role."""

    text: tuple[str, ...]
    label: tuple[str, ...]
    id: tuple[str, ...]  # one at most
    date: tuple[str, ...]  # one at most


def candidate_keys(source: Source) -> frozenset[str]:
    """The key of every column that could be used."""
    return frozenset(
        column_key(name)
        for role, usual in _USUAL.items()
        for group in ([_named(source, role)] if _named(source, role) else usual)
        for name in group
    )


def choose_columns(source: Source, present: Collection[str]) -> Columns:
    """The columns that the user named, and for other roles the usual ones among those present."""
    named = {role: tuple(map(column_key, _named(source, role))) for role in _USUAL}
    free = set(present).difference(*named.values())  # a label column is never also text

    def usual(role: str) -> tuple[str, ...]:
        trained = free.intersection(map(column_key, getattr(source, f"trained_{role}", ())))
        among = trained or free
        found = ([key for key in map(column_key, group) if key in among] for group in _USUAL[role])
        return tuple(keys[0] for keys in found if keys)

    return Columns(**{role: named[role] or usual(role) for role in _USUAL})


def check_columns(source: Source, names: Collection[str], roles: Iterable[str]) -> None:
    """Raises unless a file with these column names has what `roles` need."""
    present = set(map(column_key, names))
    columns = choose_columns(source, present)
    listed = f"Its columns are: {', '.join(repr(name[:40]) for name in list(names)[:50])}."
    for role in roles:
        for name in _named(source, role):
            if column_key(name) not in present:
                raise InputError(
                    f"there is no column {name!r} (data.{role}). {suggest(name, names)}"
                )
        if role in ("text", "label") and not getattr(columns, role):
            usual = ", ".join(name for group in _USUAL[role] for name in group[:3])
            raise InputError(
                f"no {role} column has a usual name ({usual}). {listed} "
                f"Name the right one in data.{role}."
            )


_USUAL: dict[str, tuple[tuple[str, ...], ...]] = {
    "text": USUAL_SECTIONS,
    "label": (USUAL_LABELS,),
    "id": (USUAL_IDS,),
    "date": (USUAL_DATES,),
}


def _named(source: Source, role: str) -> tuple[str, ...]:
    names: str | tuple[str, ...] | None = getattr(source, role)
    return (names,) if isinstance(names, str) else tuple(names or ())
