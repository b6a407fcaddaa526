"""The command that sets models side by side."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from hpo.cli.options import Changes, Listen, read_changes, read_seeds
from hpo.cli.output import AsJson, print_json
from hpo.errors import HpoError
from hpo.files import replacing

app = typer.Typer()
log = logging.getLogger("hpo")


@app.command()
def compare(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="STUDY.toml [CONFIG.toml|MODEL]...",
            help="The data, split and workers; then any exported configs and saved models.",
        ),
    ],
    models: Annotated[
        str | None, typer.Option(metavar="A,B", help="Models with their defaults, or all.")
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="A row for each value of a parameter, or of epochs."),
    ] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="0,1,2", help="Train each row with each of these.")
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Train on all the training data, and score data.test.")
    ] = False,
    minutes: Annotated[
        float | None, typer.Option(help="Cut a network's training short after this long.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="ROW", help="For the differences. [default: linear-svm, or the first]"
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the page and the trained models.")
    ] = Path("comparison"),
    changes: Changes = None,
    listen: Listen = None,
    as_json: AsJson = False,
) -> None:
    """Train several models on one split, and show their scores and costs side by side."""
    from hpo.analysis import model_table
    from hpo.analysis.comparison_page import render_comparison
    from hpo.cli.progress import showing_progress
    from hpo.comparing import comparison

    request = comparison.Request(
        paths=paths,
        out=out,
        models=[name.strip() for name in models.split(",")] if models else [],
        vary=vary or [],
        seeds=read_seeds(seeds),
        full=full,
        minutes=minutes,
        against=against,
        changes=read_changes(changes, listen),
    )
    with showing_progress() as watch:
        figures = comparison.compare(request, watch)
    page = out / "comparison.html"
    for path, text in [
        (page, render_comparison(paths[0].stem, figures)),
        (page.with_suffix(".json"), json.dumps(figures, indent=2)),
    ]:
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8", errors="replace")
    if as_json:
        print_json(figures | {"page": str(page)})
    else:
        tables = (model_table.main_table(figures), model_table.level_table(figures))
        notes = "\n".join(model_table.table_notes(figures))
        print(model_table.describe_setting(figures), *filter(None, tables), notes, sep="\n\n")
    log.info(f"\nWrote {page}.")
    if failed := [row["name"] for row in figures["models"] if "error" in row]:
        raise HpoError(f"{', '.join(failed)} failed. The same command tries only those again.")
