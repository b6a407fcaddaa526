"""Where documents are, and what the user said about their columns and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hpo.errors import InputError, suggest
from hpo.models.corpus.encodings import read_encodings

PATENT_LEVELS = ("section", "class", "subclass", "main-group", "subgroup")
LEVELS = (*PATENT_LEVELS, "exact")


@dataclass(frozen=True)
class Source:
    """A column left as None is found by its usual names."""

    paths: tuple[str, ...]  # files, folders or globs
    level: str | None = None
    text: tuple[str, ...] | None = None
    label: tuple[str, ...] | None = None  # several mean one column a level
    id: str | None = None
    date: str | None = None
    label_separator: str | None = None  # labels are paths, such as toys/puzzles/jigsaw
    encoding: str | None = None  # of files that are not Unicode; see encodings.py
    # The columns that training read. Where a file has them, they go before other usual names.
    trained_text: tuple[str, ...] = ()
    trained_label: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.paths:
            raise InputError("No data was given. Name at least one file, folder or glob.")
        if self.level is not None and self.level not in LEVELS:
            raise InputError(
                f"data.level = {self.level!r} is unknown. {suggest(self.level, LEVELS)}"
            )
        read_encodings(self.encoding)
        if self.label_separator == "":
            raise InputError('data.label_separator is empty. Give one such as "/", or remove it.')
        if self.level in PATENT_LEVELS and self.has_label_paths:
            raise InputError(
                f"data.level = {self.level!r} is for patent codes, but data.label_separator or "
                "several data.label columns describe a hierarchy of your own. Remove one of them."
            )

    def after_training_on(self, columns: Mapping[str, Sequence[str]]) -> "Source":
        text, label = (tuple(columns.get(role, ())) for role in ("text", "label"))
        return replace(self, trained_text=text, trained_label=label)

    @property
    def level_columns(self) -> tuple[str, ...]:
        """The label columns, where there is one a level."""
        return self.label if self.label and len(self.label) > 1 else ()

    @property
    def has_label_paths(self) -> bool:
        return bool(self.label_separator or self.level_columns)
