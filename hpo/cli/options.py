"""The arguments that the commands on studies and models share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hpo.errors import InputError

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace an entry, as in search.hours=2."),
]
Listen = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Let other machines join at this address.")
]


def read_changes(changes: list[str] | None, listen: str | None = None) -> dict[str, Any]:
    from hpo.study_file import parse_change

    return dict(map(parse_change, changes or [])) | ({"workers.listen": listen} if listen else {})


def read_seeds(seeds: str | None) -> list[int]:
    try:
        return [int(each) for each in seeds.split(",")] if seeds else []
    except ValueError:
        raise InputError(f"--seeds cannot be {seeds!r}. List whole numbers, as in 0,1,2.") from None
