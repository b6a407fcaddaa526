"""Beam search down a label tree, for a batch of documents at once."""

from collections.abc import Callable

import torch
from torch import Tensor

from hpo.models.networks.label_tree import ROOT, LabelTree

# Takes unfinished paths, as the row of the last call that each continues (at first, its
# document), its document and its last node. Returns the log-probabilities of that node's
# children (paths, most children) and the attention paid to the words (paths, longest text).
Extend = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]

# Stands in for NaN, so that even a network that has diverged yields valid paths.
_DIVERGED = -1e30


def beam_search(
    tree: LabelTree, extend: Extend, is_word: Tensor, width: int, coverage_penalty: float
) -> tuple[Tensor, Tensor]:
    """Labels, best first, and their paths' log-probabilities: both (documents, beams).

    is_word: (documents, longest text)

    There are `width` beams, or one for each label if that is fewer.
    """
    count = len(is_word)
    each_document = torch.arange(count, device=is_word.device)[:, None]
    # These three are (documents, beams).
    rows = each_document
    nodes = torch.full_like(rows, ROOT)
    totals = torch.zeros_like(rows, dtype=torch.float32)
    coverage = torch.zeros_like(is_word[:, None], dtype=torch.float32)  # (documents, beams, text)

    while (is_open := (tree.child_count[nodes] > 0) & (totals > -torch.inf)).any():
        documents = is_open.nonzero()[:, 0]
        log_probabilities, attention = extend(rows[is_open], documents, nodes[is_open])
        most_children = log_probabilities.shape[1]
        steps = totals.new_full((*totals.shape, most_children), -torch.inf)
        steps[:, :, 0] = 0  # a finished path competes as it is
        is_real = tree.children_of(nodes[is_open])[1]
        steps[is_open] = log_probabilities.nan_to_num(_DIVERGED).masked_fill(~is_real, -torch.inf)
        scores = candidates = totals[:, :, None] + steps
        if coverage_penalty:
            coverage[is_open] += attention.nan_to_num()
            covered = coverage.clamp(torch.finfo(torch.float32).tiny, 1).log()
            penalties = (covered * is_word[:, None]).sum(dim=2, keepdim=True)
            scores = candidates + coverage_penalty * penalties

        scores = scores.flatten(1)
        best = scores.topk(min(width, len(tree.paths), scores.shape[1])).indices
        beams, child = best // most_children, best % most_children
        totals = candidates.flatten(1).gather(1, best)
        rows = (is_open.flatten().cumsum(0).view_as(is_open) - 1).gather(1, beams)
        nodes = nodes.gather(1, beams)
        has_moved = is_open.gather(1, beams) & (totals > -torch.inf)
        nodes = torch.where(has_moved, tree.first_child[nodes] + child, nodes)
        if coverage_penalty:
            coverage = coverage[each_document, beams]
    return tree.label_at[nodes], totals
