"""What `hpo inspect` and `hpo init` found in the data, in plain lines."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from hpo.analysis.formatting import format_count
from hpo.cli.summaries import aligned
from hpo.models.corpus.summary import RARE_BELOW


def describe_data(summary: Mapping[str, Any]) -> str:
    blocks = []
    for name, split in summary["splits"].items():
        size = format_count(split["documents"], "document")
        heading = f"{name}: {size} in {_some(split['paths'])}"
        facts = {name: fact for name, fact in _facts(split) if fact}
        blocks.append([heading, *aligned(facts)])
    if summary["warnings"]:
        blocks.append(["Warnings", *(f"  {each}" for each in summary["warnings"])])
    return "\n\n".join(map("\n".join, blocks))


def _facts(split: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "format", ", ".join(split["formats"])
    for role, names in split["columns"].items():
        yield f"{role} from", ", ".join(names)
    lengths = ", ".join(f"{name} {length:,}" for name, length in split["lengths"].items())
    yield "words", lengths and f"{split['words']:,}; in one text {lengths}"
    for level, sizes in split["levels"].items():
        commonest = [f"{name} ({size:,})" for name, size in islice(sizes.items(), 6)]
        yield level, f"{len(sizes):,}: {_some(commonest, 5)}"
    if rare := split["rare_labels"]:
        held = f"under {RARE_BELOW} documents each, and {sum(rare.values()):,} in all"
        yield "rare labels", f"{len(rare):,} have {held}: {_some(list(rare))}"
    if (lists := split["label_lists"])["several"]:
        yield "label lists", f"{lists['several']:,}; in alphabetical order: {lists['in_order']:,}"
    if (dates := split["dates"]) and dates["first"]:
        yield "dates", f"{dates['first']} to {dates['last']}"
    if dates and dates["fault"]:
        yield "unknown dates", f"{dates['unknown']:,}, first at {dates['fault']}"
    if copies := split["duplicates"]["copies"]:
        conflicts = split["duplicates"]["conflicting_texts"]
        yield "duplicates", f"{copies:,}; texts whose copies differ in main label: {conflicts:,}"
    if "shared_with_train" in split:
        yield "also in train", f"{split['shared_with_train']:,}"
    for reason, rows in split["skipped"].items():
        yield f"skipped, {reason}", f"{rows:,}, first at {split['first_skipped'][reason]}"
    if unused := split["unused_files"]:
        yield "files not used", f"{len(unused):,}: {_some(unused)}"


def _some(names: list[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")
