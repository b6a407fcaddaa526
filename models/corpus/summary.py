"""What a source holds, for `hpo inspect`."""

from array import array
from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from hpo.models.corpus.dates import DateColumn
from hpo.models.corpus.documents import Documents
from hpo.models.corpus.source import Source
from hpo.models.corpus.tokens import tokenize

QUANTILES = {"min": 0, "p10": 0.1, "median": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}


def summarise(source: Source) -> dict[str, Any]:
    """Plain JSON values. With no level set, patent codes are counted by subclass."""
    documents = Documents(source, merge_codes=True)
    lengths = array("q")
    labels: Counter[str] = Counter()
    dates = DateColumn()
    for document in documents:
        lengths.append(len(tokenize(document.text)))
        labels[document.labels[0]] += 1
        dates.add(document.date, document.place)
    return {
        "files": [str(path) for path in documents.files],
        "columns": documents.columns,
        "scheme": asdict(documents.scheme),
        "documents": len(lengths),
        "words": sum(lengths),
        "lengths": {
            name: int(np.quantile(lengths, share, method="nearest"))
            for name, share in QUANTILES.items()
            if lengths
        },
        "labels": dict(sorted(labels.items(), key=lambda item: (-item[1], item[0]))),
        "dates": _date_range(dates) if documents.columns.get("date") else None,
        "skipped": documents.skipped,
    }


def _date_range(dates: DateColumn) -> dict[str, Any]:
    days, fault = dates.resolve()
    known = days[~np.isnat(days)]
    return {
        "first": str(known.min()) if len(known) else None,
        "last": str(known.max()) if len(known) else None,
        "unknown": len(days) - len(known),
        "fault": fault,
    }
