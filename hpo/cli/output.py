"""Answers go to standard output, and everything else to standard error."""

import json
import logging
import sys
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a live display swaps the stream to print above itself.
        print(record.getMessage(), file=sys.stderr, flush=True)


def log_to_standard_error() -> None:
    log = logging.getLogger("hpo")
    log.addHandler(_StandardError())
    log.setLevel(logging.INFO)
    log.propagate = False


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
