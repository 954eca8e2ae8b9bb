"""How much each column contributes to a tree."""

import numpy as np

from ruletree._base.compiled import compiled
from ruletree.learn.trees.criteria import CRITERIA, impurity, make_xlogx_table
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree


def importances(tree: Tree, criterion: str) -> np.ndarray:
    """Each column's share of the weighted fall in impurity over the tree's splits."""
    if tree.is_edited:
        return np.full(len(tree.schema.columns), np.nan)  # Its counts no longer hold.
    losses = tree.nodes["weight"] * _node_impurities(tree, criterion)
    losses_below = np.bincount(tree.parents[1:], losses[1:], tree.n_nodes)
    falls = np.maximum(losses - losses_below, 0)
    columns = tree.nodes["column"]
    is_split = columns != NONE
    totals = np.bincount(columns[is_split], falls[is_split], len(tree.schema.columns))
    return totals / (totals.sum() or 1)


def _node_impurities(tree: Tree, criterion: str) -> np.ndarray:
    if criterion == "density":
        return -tree.stats[:, 0]
    if criterion == "squared_error":
        return tree.stats[:, 1]
    tallies = np.column_stack([tree.node_outputs, np.ones(tree.n_nodes)])
    return _impurities(tallies, CRITERIA.index(criterion), make_xlogx_table(1))


@compiled
def _impurities(tallies: np.ndarray, criterion: int, log_table: np.ndarray) -> np.ndarray:
    result = np.empty(len(tallies))
    for index in range(len(tallies)):
        result[index] = impurity(tallies[index], criterion, log_table)
    return result
