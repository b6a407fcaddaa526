"""The pages that `--html` asks for."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hpo.analysis.evaluation_page import render_evaluation
from hpo.analysis.explanation_page import render_explanations
from hpo.files import replacing
from hpo.models.corpus.documents import Document
from hpo.models.evaluation import Evaluation
from hpo.models.explanations import Explanation

log = logging.getLogger("hpo")

DOCUMENTS_ON_PAGE = 200


def write_evaluation(path: Path, evaluation: Evaluation, judged: Path, data: list[str]) -> None:
    confusions = [evaluation.confusion(level) for level in evaluation.levels]
    shown = ", ".join(Path(each).name or each for each in data[:3]) + ", …" * (len(data) > 3)
    name, figures = judged.resolve().name, evaluation.to_dict()
    _write(path, render_evaluation(name, shown, figures, confusions, evaluation.titles))


def writing_explanations(
    path: Path,
    answers: Iterable[tuple[Document, Explanation]],
    model: Path,
    titles: Mapping[str, str],
) -> Iterator[tuple[Document, Explanation]]:
    """Passes the answers on, and writes the page after the last."""
    shown: list[dict[str, Any]] = []
    total = 0
    for total, (document, explanation) in enumerate(answers, 1):
        if total <= DOCUMENTS_ON_PAGE:
            shown.append({"id": document.id, "text": document.text, **asdict(explanation)})
        yield document, explanation
    _write(path, render_explanations(model.resolve().name, shown, total, titles))


def _write(path: Path, page: str) -> None:
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")  # JSON allows lone surrogates
    log.info(f"Wrote {path}.")
