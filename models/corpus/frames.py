"""A pandas DataFrame, read as the same table in a file would be."""

import hashlib
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hpo.errors import InputError
from hpo.models.corpus.source import Source

ROWS_AT_ONCE = 1000
_NAME = "DataFrame.jsonl"


def is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")  # whoever has a frame has imported it
    return pandas is not None and isinstance(value, pandas.DataFrame)


def save_frame(frame: Any, cache: Path) -> Path:
    """A file of its rows, named by their content: workers and a resumed study need one."""
    if not (frame.columns.is_unique and frame.columns.nlevels == 1):
        raise InputError("Each column of a DataFrame needs one name of its own. Rename them.")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    content = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        with (draft := Path(scratch) / _NAME).open("wb") as file:
            for start in range(0, len(frame), ROWS_AT_ONCE):
                rows = frame.iloc[start : start + ROWS_AT_ONCE]
                rows = rows.reset_index(named) if named else rows
                lines = rows.convert_dtypes().to_json(
                    orient="records", lines=True, date_format="iso", default_handler=str
                )
                content.update(lines.encode())
                file.write(lines.encode())
        saved = cache / f"frame-{content.hexdigest()[:32]}" / _NAME
        saved.parent.mkdir(exist_ok=True)
        if not saved.exists():  # a new date would have the corpus store built again
            draft.replace(saved)
    return saved


def frame_texts(frame: Any, trained: Mapping[str, Any]) -> Iterator[str]:
    """Each row's text, from the columns that a model was `trained` on."""
    from hpo.models.corpus.documents import Documents

    with tempfile.TemporaryDirectory() as folder:
        path, names = save_frame(frame, Path(folder)), trained.get("text")
        source = Source((str(path),), text=tuple(names) if names else None)
        source = source.after_training_on(trained.get("read", {}))
        try:
            yield from (each.text for each in Documents(source, labelled=False))
        except InputError as error:
            raise InputError(str(error).replace(str(path), "The DataFrame")) from error
