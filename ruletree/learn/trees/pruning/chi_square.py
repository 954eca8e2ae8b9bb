"""Pruning by Pearson's test of independence between a node's branches and the class."""

import numpy as np
from scipy.special import chdtrc

from ruletree.data.per_row import row_weights
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.draft import Draft, parents_of
from ruletree.learn.trees.node_sums import sums_by_node
from ruletree.learn.trees.partition import SortedRows
from ruletree.learn.trees.pruning.bottom_up import cheapest_subtree
from ruletree.learn.trees.pruning.task import PrunedTree, PruningTask


def prune(task: PruningTask, rows: SortedRows) -> PrunedTree:
    """From the bottom up, so a weak split stays if it leads to a significant one."""
    draft = task.grow(rows)
    is_significant = (
        _p_values(task.in_rows(draft), _design_effects(draft, task.training)) < task.settings.alpha
    )
    leaf_costs = np.zeros(len(draft.nodes))
    split_costs = np.where(is_significant, -1.0, 0.0)
    return PrunedTree(cheapest_subtree(draft, leaf_costs, split_costs), rows.instances)


def _design_effects(draft: Draft, training: LabelledRows) -> np.ndarray:
    """For each node and class, what `effective_table` would divide its branches' rows by."""
    if not training.target.has_sampling_weights:
        return np.ones_like(draft.stats)
    sums, squares = (
        sums_by_node(draft.nodes, draft.routes, training, weights)
        for weights in (training.weights, training.squared_weights)
    )
    effects = row_weights(sums, squares)
    np.maximum.at(effects, parents_of(draft), effects.copy())
    return effects


def _p_values(draft: Draft, effects: np.ndarray) -> np.ndarray:
    """For each node, the test on its table of branches by classes. NaN for a leaf."""
    parents = parents_of(draft)[1:]
    counts = draft.stats
    sizes = draft.nodes["weight"]
    observed, totals = counts[1:] / effects[parents], counts[parents] / effects[parents]
    expected = totals * (observed.sum(axis=1) / totals.sum(axis=1))[:, None]
    squares = (observed - expected) ** 2
    terms = np.divide(squares, expected, np.zeros_like(expected), where=expected > 0)
    statistics = np.bincount(parents, terms.sum(axis=1), len(sizes))
    n_branches = np.bincount(parents, sizes[1:] > 0, len(sizes))
    degrees_of_freedom = (n_branches - 1) * (np.count_nonzero(counts, axis=1) - 1)
    return np.where(n_branches > 0, chdtrc(degrees_of_freedom, statistics), np.nan)
