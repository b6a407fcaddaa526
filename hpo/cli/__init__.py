"""The `hpo` command. Each subcommand imports what it needs when it runs, so help is quick."""

import atexit
import gc
import signal
import sys
from io import TextIOWrapper
from types import FrameType
from typing import Annotated

import typer

import hpo
from hpo.cli import comparing, converting, data, importing, models, reporting, studies
from hpo.cli.output import log_to_standard_error
from hpo.errors import HpoError, InputError, Interrupted, stop_signals

app = typer.Typer(
    help="Tune a text classifier, see which hyperparameters mattered, and retrain the best.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for part in (data, studies, reporting, importing, models, comparing, converting):
    for command in part.app.registered_commands:
        command.short_help = command.callback.__doc__  # else the list cuts it off mid-sentence
    app.add_typer(part.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hpo {hpo.__version__}")
        raise typer.Exit


@app.callback()
def _take_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show hpo's version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Looking for cycles among the libraries' objects takes a third of their loading and leaving.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    log_to_standard_error()
    if isinstance(sys.stdout, TextIOWrapper):  # labels and ids may be in any script
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    for number in stop_signals():
        signal.signal(number, _interrupt)
    try:
        app()
    except Interrupted as interrupted:
        sys.exit(128 + interrupted.signal_number)
    except (HpoError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _interrupt(number: int, _: FrameType | None) -> None:
    raise Interrupted(number)
