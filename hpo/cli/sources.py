"""DATA and the options that describe its columns."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

import typer

from hpo.errors import InputError
from hpo.models.corpus.source import Source

Data = Annotated[
    list[str],
    typer.Argument(metavar="DATA...", help="Files, folders, archives, globs or - (stdin)."),
]
TextColumns = Annotated[
    list[str] | None, typer.Option("--text", help="A text column. Repeat it to join several.")
]
LabelColumns = Annotated[
    list[str] | None, typer.Option("--label", help="The label column, or repeated, one a level.")
]
IdColumn = Annotated[str | None, typer.Option("--id", help="The id column.")]
Encoding = Annotated[
    str | None,
    typer.Option(help="Such as cp1252, or for some files a.csv=cp1252. [default: Unicode]"),
]

_KEYS = "text|label_separator|label|id|date|level|encoding"
_SETTING = re.compile(rf"(?<![^ (])data\.({_KEYS})\b(?!\.\w)(?: =(?= ))?")


def choose_source(data: list[str], trained: Mapping[str, Any], **options: Any) -> Source:
    """The columns that the options name, and for the rest those a model was `trained` on."""
    from hpo.models.corpus.documents import Documents

    roles = ("text", "label", "id", "label_separator")
    settings: dict[str, Any] = {role: trained.get(role) for role in roles}
    settings |= {role: value for role, value in options.items() if value not in (None, [])}
    for role in ("text", "label"):
        if names := settings[role]:
            settings[role] = (names,) if isinstance(names, str) else tuple(names)
    source = Source(tuple(data), **settings).after_training_on(trained.get("read", {}))
    if source.id is None:
        return source
    documents = Documents(source, labelled=False)
    if next(iter(documents), None) is None or documents.columns.get("id"):
        return source
    if options.get("id"):
        raise InputError(f"{documents.files[0]} has no column {source.id!r}. Check --id.")
    return replace(source, id=None)  # new data need not have the training data's ids


@contextmanager
def naming_options() -> Iterator[None]:
    """Makes the readers' remedies name a command's options instead of a study file's keys."""
    try:
        yield
    except InputError as error:
        message = _SETTING.sub(lambda key: "--" + key[1].replace("_", "-"), str(error))
        raise InputError(message) from error
