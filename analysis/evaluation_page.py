"""An evaluation as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from typing import Any

from hpo.analysis.confusion import OTHERS, confusion_matrix
from hpo.analysis.metric_names import MEANINGS, describe_error
from hpo.analysis.pages import render_page

LABELS_IN_MATRIX = 20


def render_evaluation(
    name: str,
    data: str,
    figures: Mapping[str, Any],
    confusions: Sequence[dict[str, Any]],
    titles: Mapping[str, str],
) -> str:
    """`figures` is what `hpo evaluate --json` prints, and `confusions` has one for each level."""
    return render_page(
        "evaluation.html",
        name=name,
        data=data,
        figures=figures,
        meanings=MEANINGS,
        matrices=[confusion_matrix(confusion, LABELS_IN_MATRIX) for confusion in confusions],
        others=OTHERS,
        titles=titles,
        describe_error=describe_error,
    )
