"""The subtree of least total cost, which is what most pruning methods come down to."""

import numpy as np

from ruletree._base.compiled import compiled
from ruletree.learn.trees.draft import Draft, compact


@compiled
def _cheapest_cut(
    nodes: np.ndarray, leaf_costs: np.ndarray, split_costs: np.ndarray, tolerance: float
) -> np.ndarray:
    """Which nodes become leaves. A subtree stays only if it saves more than `tolerance`."""
    cut = np.zeros(len(nodes), np.bool_)
    costs = leaf_costs.copy()
    for at in range(len(nodes) - 1, -1, -1):
        node = nodes[at]
        as_subtree = split_costs[at]
        for child in range(node["first_child"], node["first_child"] + node["n_children"]):
            as_subtree += costs[child]
        if node["n_children"] > 0 and as_subtree < costs[at] - tolerance:
            costs[at] = as_subtree
        else:
            cut[at] = True
    return cut


def cheapest_subtree(
    draft: Draft, leaf_costs: np.ndarray, split_costs: np.ndarray | None = None
) -> Draft:
    """The smallest of the subtrees of a compact draft whose leaves and splits cost least."""
    if split_costs is None:
        split_costs = np.zeros(len(leaf_costs))
    tolerance = 1e-12 * abs(leaf_costs[0])
    return compact(draft, _cheapest_cut(draft.nodes, leaf_costs, split_costs, tolerance))


def collapse(draft: Draft) -> Draft:
    """Without the subtrees that make no fewer training errors than a leaf would."""
    errors = draft.nodes["weight"] - draft.stats.max(axis=1)
    return compact(draft, _cheapest_cut(draft.nodes, errors, np.zeros(len(errors)), 1e-3))
