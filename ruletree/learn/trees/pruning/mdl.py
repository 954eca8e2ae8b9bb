"""Pruning to the minimum description length. docs/trees.md states the code."""

import numpy as np
from scipy.special import gammaln

from ruletree.data.training import LabelledRows
from ruletree.learn.trees.draft import Draft
from ruletree.learn.trees.partition import SortedRows
from ruletree.learn.trees.pruning.bottom_up import cheapest_subtree
from ruletree.learn.trees.pruning.task import PrunedTree, PruningTask
from ruletree.model.trees.routing import NONE


def prune(task: PruningTask, rows: SortedRows) -> PrunedTree:
    draft = task.grow(rows)
    counted = task.in_rows(draft)
    split_bits = _split_bits(counted, task.training)
    return PrunedTree(cheapest_subtree(draft, _leaf_bits(counted), split_bits), rows.instances)


def _leaf_bits(draft: Draft) -> np.ndarray:
    """The length of each node as a leaf, with the classes of its rows."""
    n_classes = draft.stats.shape[1]
    nats = gammaln(draft.nodes["weight"] + n_classes) - gammaln(n_classes)
    nats -= gammaln(draft.stats + 1).sum(axis=1)
    return 1 + nats / np.log(2)


def _split_bits(draft: Draft, training: LabelledRows) -> np.ndarray:
    """The length of each node's test."""
    schema = training.schema
    nodes = draft.nodes
    n_categories = np.array([column.n_unordered for column in schema.columns])[nodes["column"]]
    subset_bits = np.where(nodes["n_children"] < n_categories, n_categories - 1, 0)
    threshold_bits = np.log2(np.maximum(nodes["weight"] - 1, 1))
    test_bits = np.where(n_categories > 0, subset_bits, threshold_bits)
    incomplete = [schema.positions[name] for name in training.columns_with_missing]
    has_chosen_branch = (nodes["missing_branch"] != NONE) & np.isin(nodes["column"], incomplete)
    missing_bits = np.log2(np.where(has_chosen_branch, nodes["n_children"], 1))
    return 1 + np.log2(len(schema.columns)) + test_bits + missing_bits
