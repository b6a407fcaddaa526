"""Writing the files that users asked for."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hpo.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which then takes the place of `path` in one move."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    draft = path.with_name(f".{secrets.token_hex(4)}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Choose another.") from error
    finally:
        if draft.exists():
            draft.unlink()


def is_taken(path: Path) -> bool:
    """Whether it is a file, or a folder with something in it."""
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def check_page_path(path: Path) -> None:
    """`--out data.csv` is a slip that would cost the user their data."""
    if path.exists() and (path.is_dir() or path.suffix.lower() not in (".html", ".htm")):
        raise InputError(f"{path} exists, and is no page. Give a name such as page.html.")


def write_csv(frame: "pd.DataFrame", path: Path) -> None:
    frame.map(spreadsheet_text).rename(columns=spreadsheet_text).to_csv(path, index=False)


def spreadsheet_text(value: object) -> object:
    """A cell that a spreadsheet will not run as a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
