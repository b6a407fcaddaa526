"""Labels as the leaves of a tree, each node of which is the path that leads to it."""

from collections.abc import Sequence

NodePath = tuple[str, ...]

# Ends the path of a label that has other labels below it. No node has this name.
STOP = ""


def leaves_and_nodes(paths: Sequence[NodePath]) -> tuple[list[NodePath], list[NodePath]]:
    """Each label's leaf, and all nodes from the root down, so that siblings are consecutive."""
    inner = {path[:depth] for path in paths for depth in range(len(path))}
    leaves = [(*path, STOP) if path in inner else path for path in paths]
    return leaves, sorted(inner.union(leaves), key=lambda node: (len(node), node))
