"""The command that makes a model for TensorFlow."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hpo.cli.output import AsJson, print_json

app = typer.Typer()


class Format(StrEnum):
    keras = "keras"
    savedmodel = "savedmodel"


@app.command()
def convert(
    model: Annotated[Path, typer.Argument(help="A Kim CNN that `hpo retrain` wrote.")],
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="A new NAME.keras, or a SavedModel's new folder.")
    ],
    to: Annotated[Format | None, typer.Option(help="[default: by PATH]")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a Kim CNN as a Keras file, or as a TensorFlow SavedModel that takes raw strings."""
    from hpo.converting.conversion import convert_model

    to_keras = to == Format.keras if to else out.suffix == ".keras"
    conversion = convert_model(model, out, to_keras=to_keras)
    if as_json:
        print_json(asdict(conversion))
    else:
        print(
            f"Wrote {' and '.join(conversion.files)}. On probe texts, its probabilities differ "
            f"from the original's by at most {conversion.difference:.1g}."
        )
