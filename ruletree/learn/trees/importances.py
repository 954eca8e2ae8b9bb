"""How much each column contributes to a tree: its mean decrease in impurity."""

import numpy as np

from ruletree._base.compiled import compiled
from ruletree.learn.trees.tallies import CRITERIA, impurity, make_xlogx_table
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree


def importances(tree: Tree, criterion: str) -> np.ndarray:
    """Return each column's share of the weighted fall in impurity over the tree's splits."""
    if tree.is_edited:
        return np.full(len(tree.schema.columns), np.nan)  # Its counts no longer hold.
    if criterion == "density":
        impurities = -tree.stats[:, 0]
    elif criterion == "squared_error":
        weights = tree.nodes["weight"]
        impurities = tree.target.leaf_losses(weights, tree.stats) / np.maximum(weights, 1e-300)
    else:
        tallies = np.column_stack([tree.raw_outputs, np.ones(tree.n_nodes)])
        impurities = _impurities(tallies, CRITERIA.index(criterion), make_xlogx_table(1))
    losses = tree.nodes["weight"] * impurities
    falls = np.maximum(losses - np.bincount(tree.parents[1:], losses[1:], tree.n_nodes), 0)
    columns = tree.nodes["column"]
    totals = np.bincount(columns[columns != NONE], falls[columns != NONE], len(tree.schema.columns))
    return totals / (totals.sum() or 1)


@compiled
def _impurities(tallies: np.ndarray, criterion: int, log_table: np.ndarray) -> np.ndarray:
    result = np.empty(len(tallies))
    for index in range(len(tallies)):
        result[index] = impurity(tallies, index, criterion, log_table)
    return result
