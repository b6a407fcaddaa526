"""Which columns hold a document's text, labels, id and date."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from hpo.errors import InputError, suggest
from hpo.models.corpus.source import Source

Groups = tuple[tuple[str, ...], ...]  # of each group, the first name that is present is taken

USUAL: dict[str, Groups] = {
    "text": (  # joined in this order
        ("title", "patent_title", "invention_title"),
        ("abstract", "patent_abstract"),
        ("summary_text",),
        ("description", "full_description", "description_text"),
        ("claims",),
        ("text",),
    ),
    "label": (("labels", "label", "ipc", "ipc_codes", "cpc", "cpc_codes", "category", "class"),),
    "id": (("id", "patent_id", "document_id", "doc_id", "publication_number", "patent_number"),),
    "date": (("date", "publication_date", "patent_date", "grant_date", "filing_date", "year"),),
}


@dataclass(frozen=True)
class Layout:
    """A kind of table, known by any of its `marks`. Its names go after the usual ones."""

    name: str
    marks: tuple[str, ...] = ()  # beside its label columns
    label: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    date: tuple[str, ...] = ()


LAYOUTS = (
    Layout("USPTO-2M", label=("Subclass_labels",), id=("No",)),
    Layout(
        "HUPD",
        label=("ipcr_labels", "main_ipcr_label", "cpc_labels", "main_cpc_label"),
        id=("application_number",),
        date=("date_published",),
    ),
    Layout(
        "Lens",
        marks=("Lens ID",),
        label=("IPCR Classifications", "CPC Classifications"),
        id=("Display Key", "Lens ID"),
    ),
    Layout(
        "Espacenet",
        marks=("Earliest publication",),
        label=("International classification", "Cooperative Patent Classification"),
    ),
    Layout("Google Patents", marks=("representative figure link",)),
)
MAIN_LABELS = {"ipcr_labels": "main_ipcr_label", "cpc_labels": "main_cpc_label"}  # of these lists


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """'Publication Date', 'publication-date' and 'PublicationDate' are one column."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


@dataclass(frozen=True)
class Columns:
    """Names as a file spells them, by role. None is one that the user named and it lacks."""

    layout: str | None
    text: tuple[str | None, ...]
    label: tuple[str | None, ...]
    main_label: tuple[str | None, ...]  # one at most, like the two below
    id: tuple[str | None, ...]
    date: tuple[str | None, ...]


def candidate_keys(source: Source) -> frozenset[str]:
    """The key of every column that could be used."""
    names = [name for layout in LAYOUTS for name in (*layout.marks, *layout.label)]
    for role in USUAL:
        usual = (name for group in _groups(role, LAYOUTS) for name in group)
        names += _named(source, role) or usual
    return frozenset(map(column_key, names))


@lru_cache(maxsize=256)  # a folder may hold millions of files that are alike
def choose_columns(source: Source, names: tuple[str, ...]) -> Columns:
    """The columns that the user named, and for other roles the usual ones among those present."""
    present = {column_key(name): name for name in names}
    layouts = [
        layout
        for layout in LAYOUTS
        if any(column_key(name) in present for name in (*layout.marks, *layout.label))
    ]
    named = {role: tuple(map(column_key, _named(source, role))) for role in USUAL}
    free = set(present).difference(*named.values())  # a label column is never also text

    def usual(role: str) -> tuple[str, ...]:
        trained = free.intersection(map(column_key, getattr(source, f"trained_{role}", ())))
        among = trained or free
        groups = (map(column_key, group) for group in _groups(role, layouts))
        found = ([key for key in group if key in among] for group in groups)
        return tuple(keys[0] for keys in found if keys)

    keys = {role: named[role] or usual(role) for role in USUAL}
    mains = [main for name, main in MAIN_LABELS.items() if keys["label"] == (column_key(name),)]
    keys["main_label"] = tuple(key for key in map(column_key, mains) if key in present)
    for key in (key for role in keys.values() for key in role):
        if len(alike := [name for name in names if column_key(name) == key]) > 1:
            raise InputError(f"the columns {alike} have the same name. Rename one.")
    spelled = {role: tuple(map(present.get, each)) for role, each in keys.items()}
    return Columns(layouts[0].name if layouts else None, **spelled)


def has_text(source: Source, names: tuple[str, ...]) -> bool:
    return any(choose_columns(source, names).text)


def check_columns(source: Source, names: Collection[str], roles: Iterable[str]) -> None:
    """Raises unless a file with these column names has what `roles` need."""
    columns = choose_columns(source, tuple(names))
    for role in roles:
        for name, found in zip(_named(source, role), getattr(columns, role), strict=False):
            if found is None:
                raise InputError(
                    f"there is no column {name!r} (data.{role}). {suggest(name, names)}"
                )
        if role in ("text", "label") and not getattr(columns, role):
            usual = ", ".join(name for group in USUAL[role] for name in group[:3])
            listed = ", ".join(repr(name[:40]) for name in list(names)[:50])
            raise InputError(
                f"no {role} column has a usual name ({usual}). Its columns are: {listed}. "
                f"Name the right one in data.{role}."
            )


def _groups(role: str, layouts: Iterable[Layout]) -> Groups:
    further = tuple(name for layout in layouts for name in getattr(layout, role, ()))
    return tuple(group + further for group in USUAL[role])


def _named(source: Source, role: str) -> tuple[str, ...]:
    names: str | tuple[str, ...] | None = getattr(source, role)
    return (names,) if isinstance(names, str) else tuple(names or ())
