"""The command that makes a study of results found elsewhere."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hpo.cli.output import AsJson, print_json
from hpo.cli.sources import Encoding, naming_options

app = typer.Typer()


class Direction(StrEnum):
    minimize = "minimize"
    maximize = "maximize"


@app.command("import")
@naming_options()
def import_results(
    logs: Annotated[
        Path, typer.Argument(metavar="LOGS", help="A folder of HpBandSter's, or a table.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the study.")],
    space: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="JSON, YAML or .pcs. [default: the folder's, or inferred]"
        ),
    ] = None,
    score: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="[default: score, loss or accuracy]")
    ] = None,
    budget: Annotated[str | None, typer.Option(metavar="COLUMN", help="[default: budget]")] = None,
    direction: Annotated[
        Direction | None, typer.Option(help="Which way a table's score is better.")
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Make a study of HpBandSter's logs or of a table of results, for a report."""
    from hpo.importing.study import import_study
    from hpo.importing.table import TableOptions

    options = TableOptions(score=score, budget=budget, direction=direction, encoding=encoding)
    account = import_study(logs, out, space, options)
    if as_json:
        print_json(asdict(account))
    else:
        print(*account.sentences(), f"\nWrote {out}. Next: hpo report {out}", sep="\n")
