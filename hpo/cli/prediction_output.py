"""Predictions as CSV or JSON Lines on standard output, written as they come."""

import csv
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from hpo.files import spreadsheet_text
from hpo.models.corpus.documents import Document
from hpo.models.explanations import Explanation, Reason

if TYPE_CHECKING:
    from hpo.models.classifier import Prediction

Answers = Iterable[tuple[Document, "Prediction | Explanation"]]

SPANS_IN_JSON = 20
SPANS_IN_CSV = 5


def print_json_lines(answers: Answers) -> None:
    for document, answer in answers:
        line: dict[str, Any] = {
            "id": document.id,
            "labels": answer.labels,
            "probabilities": list(map(_round, answer.probabilities)),
        }
        if isinstance(answer, Explanation):
            line["explanation"] = [
                vars(reason) | {"spans": list(map(asdict, reason.spans[:SPANS_IN_JSON]))}
                for reason in answer.reasons
            ]
        print(json.dumps(line))


def print_csv(answers: Answers, top: int, *, explained: bool) -> None:
    ranks = [f"{name}_{rank + 1}" for rank in range(top) for name in ("label", "probability")]
    rows = csv.writer(sys.stdout, lineterminator="\n")
    header = ["id", *ranks, *(["explanation"] if explained else [])]
    for document, answer in answers:
        if header:  # held back until the data has proved readable
            rows.writerow(header)
            header = []
        row: list[object] = [document.id]
        for label, probability in zip(answer.labels, answer.probabilities, strict=True):
            row += [label, _round(probability)]
        if isinstance(answer, Explanation):
            row.append(" | ".join(map(_summarise, answer.reasons)))
        rows.writerow(map(spreadsheet_text, row))
    if header:
        rows.writerow(header)


def _summarise(reason: Reason) -> str:
    texts = (" ".join(span.text.lower().split()) for span in reason.spans if span.weight > 0)
    return f"{reason.node}: {'; '.join(list(dict.fromkeys(texts))[:SPANS_IN_CSV])}"


def _round(probability: float) -> float:
    return float(f"{probability:.7g}")  # all that float32 holds
