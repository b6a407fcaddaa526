"""The commands that run and read studies."""

import typer

app = typer.Typer()
