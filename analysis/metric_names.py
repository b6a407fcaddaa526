"""An evaluation's figures, in words."""

from typing import Any

# Each metric's title, and what it measures.
MEANINGS = {
    "accuracy": ("Top Prediction", "The first guess is the main label"),
    "three_guesses": ("Three Guesses", "The main label is among the first three guesses"),
    "all_categories": ("All Categories", "The first guess is any of the document's labels"),
    "all_categories_top3": (
        "All Categories, top 3",
        "The first guess is one of the first three labels",
    ),
    "lca_precision": ("LCA precision", "How much of the guessed branch is true"),
    "lca_recall": ("LCA recall", "How much of the true branches was guessed"),
    "lca_f1": ("LCA F1", "Gives a near miss part of the credit"),
    "macro_f1": ("Macro F1", "Counts every label the same, however rare"),
}


def describe_error(kind: dict[str, Any]) -> str:
    level = kind["right_down_to"]
    return f"Right down to {level}" if level else "Wrong from the top"
