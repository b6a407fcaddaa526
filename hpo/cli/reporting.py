"""The commands that say what a study found, and how far to believe it."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hpo.cli.options import Changes, Folder, Listen, read_changes
from hpo.cli.output import AsJson, print_json

app = typer.Typer()
log = logging.getLogger("hpo")


class FigureFormat(StrEnum):
    svg = "svg"
    png = "png"


class TableFormat(StrEnum):
    csv = "csv"
    json = "json"


@app.command()
def report(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: DIR/report.html]")
    ] = None,
    figures: Annotated[
        FigureFormat | None, typer.Option(help="Also write each chart, into DIR/figures.")
    ] = None,
    tables: Annotated[
        TableFormat | None, typer.Option(help="Also write each table, into DIR/tables.")
    ] = None,
    cross_check: Annotated[
        bool, typer.Option("--cross-check", help="Show the fanova package's shares beside ours.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a page on the best config and on which hyperparameters mattered."""
    from hpo.cli.summaries import describe_report
    from hpo.files import check_page_path
    from hpo.report_files import build_report, write_figures, write_page, write_tables
    from hpo.study import load_study

    study, page = load_study(folder), out or folder / "report.html"
    check_page_path(page)
    built = build_report(study.tables, cross_checked=cross_check)
    write_page(built, page)
    files = write_figures(built, folder / "figures", figures.value) if figures else []
    files += write_tables(built, folder / "tables", tables.value) if tables else []
    if not as_json:
        written = [page, *dict.fromkeys(file.parent for file in files)]
        print(f"{describe_report(built)}\n\nWrote {', '.join(map(str, written))}")
        return
    status, found = study.status(), built.importance.to_dict()
    print_json(
        {
            "report": str(page),
            "files": [str(file) for file in files],
            "best": status["best"],
            "comparisons": status["comparisons"],
            "importance": found.pop("main"),
            **found,
            "cross_check": built.cross_check or None,
            "check": study.check and study.check.to_dict(),
            "advice": [{"action": each.action, "reason": each.reason} for each in built.advice],
            "next_study": built.next_study,
        }
    )


@app.command()
def check(
    folder: Folder,
    configs: Annotated[int, typer.Option(min=1, help="How many; 1 checks the best alone.")] = 8,
    changes: Changes = None,
    listen: Listen = None,
    as_json: AsJson = False,
) -> None:
    """Test whether subset scores predict full-data scores, and find the full data's epochs."""
    from hpo import checking
    from hpo.cli.progress import showing_progress

    with showing_progress() as watch:
        found = checking.check(folder, configs, read_changes(changes, listen), watch=watch)
    print_json(found.to_dict()) if as_json else print(*found.sentences, sep="\n")
    log.info(f"\nNext: hpo report {folder}, and hpo export {folder} --out best.toml")


@app.command()
def dashboard(
    folder: Folder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 0,
) -> None:
    """Serve the report to this machine alone, and update it while the study runs."""
    from hpo.analysis.dashboard import Dashboard
    from hpo.study import load_study

    with Dashboard(lambda: load_study(folder).tables, port) as server:
        server.latest()  # a wrong folder is refused now, and not in the browser
        print(server.link, flush=True)
        forward = f"{server.server_port}:127.0.0.1:{server.server_port}"
        log.info(f"From another machine, first run there: ssh -L {forward} HOST. Ctrl-C stops it.")
        server.serve_forever()
