"""The commands that come before a study: looking at the data, and writing a study file for it."""

import logging
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from hpo.cli.output import AsJson, print_json
from hpo.cli.sources import (
    Data,
    Encoding,
    IdColumn,
    LabelColumns,
    TextColumns,
    choose_source,
    naming_options,
)
from hpo.models.corpus.source import Source

app = typer.Typer()
log = logging.getLogger("hpo")

Test = Annotated[
    list[str] | None, typer.Option(metavar="DATA", help="Test documents. [default: by file name]")
]
Validation = Annotated[
    list[str] | None,
    typer.Option(metavar="DATA", help="Validation documents. [default: by file name]"),
]
Level = Annotated[
    str | None, typer.Option(help="Where to cut patent codes, or exact. [default: subclass]")
]
DateColumn = Annotated[str | None, typer.Option("--date", help="The date column.")]
Separator = Annotated[
    str | None, typer.Option(help="Labels are paths, with this between the steps.")
]


@app.command()
def inspect(
    data: Data,
    test: Test = None,
    validation: Validation = None,
    level: Level = None,
    text: TextColumns = None,
    label: LabelColumns = None,
    id_column: IdColumn = None,
    date: DateColumn = None,
    label_separator: Separator = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Show what was understood of the data, or of a study file's, and what would spoil a study."""
    from hpo.cli.data_output import describe_data
    from hpo.models.corpus.summary import summarise

    columns = {"text": text, "label": label, "id": id_column, "date": date}
    options = columns | {"level": level, "label_separator": label_separator, "encoding": encoding}
    if len(data) == 1 and data[0].endswith(".toml"):
        summary = summarise(_study_sources(Path(data[0]), options, validation, test))
    else:
        with naming_options():
            summary = summarise(_sources(choose_source(data, {}, **options), validation, test))
    print_json(summary) if as_json else print(describe_data(summary))


@app.command()
@naming_options()
def init(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file.")] = Path("study.toml"),
    test: Test = None,
    validation: Validation = None,
    level: Level = None,
    text: TextColumns = None,
    label: LabelColumns = None,
    id_column: IdColumn = None,
    date: DateColumn = None,
    label_separator: Separator = None,
    encoding: Encoding = None,
    titles: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The labels' titles, such as WIPO's list.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a commented study file that suits the data and this machine."""
    from hpo.cli.data_output import describe_data
    from hpo.drafting import write_study

    columns = {"text": text, "label": label, "id": id_column, "date": date}
    source = choose_source(
        data, {}, **columns, level=level, label_separator=label_separator, encoding=encoding
    )
    summary = write_study(out, _sources(source, validation, test), titles)
    if as_json:
        print_json({"study_file": str(out), **summary})
    else:
        run = f"hpo run {shlex.quote(str(out))}"
        print(f"{describe_data(summary)}\n\nWrote {out}. Next:")
        print(f"  {run} --dry-run         # how long it will take\n  {run} --out runs/first")


def _sources(
    source: Source, validation: list[str] | None, test: list[str] | None
) -> dict[str, Source]:
    from hpo.models.corpus.sides import UNNAMED, find_sides

    given = {name: paths for name, paths in (("validation", validation), ("test", test)) if paths}
    sides = find_sides(source.paths) | given
    if left := sides.pop(UNNAMED, None):
        log.warning(
            f"Files left out, as their names say neither train, validation nor test: {len(left):,}"
            f", such as {left[0]}."
        )
    return {name: replace(source, paths=tuple(paths)) for name, paths in sides.items()}


def _study_sources(
    path: Path, options: Mapping[str, Any], validation: list[str] | None, test: list[str] | None
) -> dict[str, Source]:
    from hpo.study_file import read_study_file

    given = {**options, "validation": validation, "test": test}
    data = read_study_file(path, {f"data.{key}": each for key, each in given.items() if each}).data
    sides = {"train": data.train, "validation": data.validation, "test": data.test}
    return {name: data.source(paths) for name, paths in sides.items() if paths}
