"""The commands that use a trained model, or word vectors."""

import typer

app = typer.Typer()
