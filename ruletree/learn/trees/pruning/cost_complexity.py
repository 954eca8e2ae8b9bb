"""CART's pruning: the subtree that minimises the loss plus a price, alpha, for each leaf."""

from heapq import heappop, heappush

import numpy as np
import pandas as pd

from ruletree.data.sampling import StratifiedSampler
from ruletree.learn.trees.draft import Draft, compact, parents_of
from ruletree.learn.trees.partition import SortedRows
from ruletree.learn.trees.presort import reweighted
from ruletree.learn.trees.pruning.task import PrunedTree, PruningTask

_N_FOLDS = 5


class CostComplexityPath:
    """The nested subtrees that are best as alpha rises.

    Losses and alphas are shares of the training weight, as in scikit-learn.
    """

    def __init__(self, draft: Draft, losses: np.ndarray) -> None:
        self.draft = draft
        self._parents = parents_of(draft)
        self._losses = losses / draft.nodes["weight"][0]
        self._tolerance = 1e-13 * abs(self._losses[0])
        self._effective_alphas = self._find_effective_alphas()

    def alphas(self) -> np.ndarray:
        """From 0 up, the alphas at which the best subtree changes."""
        alphas = np.unique(np.append(0, self._effective_alphas[self._effective_alphas > 0]))
        return alphas[np.diff(alphas, prepend=-np.inf) > self._tolerance]

    def totals(self, values: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """At each alpha, the sum of `values` over the leaves of the best subtree."""
        order = np.argsort(-self._effective_alphas, kind="stable")
        n_kept = np.searchsorted(-self._effective_alphas[order], -(alphas + self._tolerance))
        return values[0] - np.append(0, self._savings(values)[order].cumsum())[n_kept]

    def pruned(self, alpha: float) -> Draft:
        return compact(self.draft, self._effective_alphas <= alpha + self._tolerance)

    def table(self, validation_errors: np.ndarray | None) -> pd.DataFrame:
        """The estimator's `pruning_path_`: a line for each of `alphas`."""
        alphas = self.alphas()
        columns = {
            "ccp_alpha": alphas,
            "n_leaves": self.totals(np.ones(len(self._losses)), alphas).astype(np.int64),
            "training_error": self.totals(self._losses, alphas),
        }
        if validation_errors is not None:
            columns["validation_error"] = validation_errors
        return pd.DataFrame(columns)

    def _savings(self, losses: np.ndarray) -> np.ndarray:
        """What each node's own split takes off the total."""
        below = np.bincount(self._parents[1:], losses[1:], len(losses))
        return np.where(self.draft.nodes["n_children"] > 0, losses - below, 0)

    def _find_effective_alphas(self) -> np.ndarray:
        """For each node, the alpha from which it is a leaf or gone.

        Going up the tree, a split takes in the groups of splits below it that save more for each
        added leaf than it does, since they cannot stay without it. A split that saves 1, above one
        that saves 5, makes a group that saves 6 with 2 leaves: both go at alpha 3. Each subtree
        keeps a heap of groups, as (-alpha, saving, added leaves).
        """
        nodes = self.draft.nodes
        savings = self._savings(self._losses).tolist()
        first_child = nodes["first_child"].tolist()
        n_children = nodes["n_children"].tolist()
        alphas = [0.0] * len(nodes)
        heaps: dict[int, list[tuple[float, float, int]]] = {}
        for node in np.flatnonzero(nodes["n_children"])[::-1].tolist():
            children = range(first_child[node], first_child[node] + n_children[node])
            *smaller_heaps, heap = sorted((heaps.pop(child, []) for child in children), key=len)
            for smaller in smaller_heaps:
                for group in smaller:
                    heappush(heap, group)
            saving = savings[node]
            added_leaves = n_children[node] - 1
            while heap and -heap[0][0] > saving / added_leaves:
                _, group_saving, group_leaves = heappop(heap)
                saving += group_saving
                added_leaves += group_leaves
            alphas[node] = saving / added_leaves
            heappush(heap, (-alphas[node], saving, added_leaves))
            heaps[node] = heap
        for node, parent in enumerate(self._parents.tolist()):
            alphas[node] = min(alphas[node], alphas[parent])
        return np.array(alphas)


def prune(task: PruningTask, rows: SortedRows) -> PrunedTree:
    """At `ccp_alpha`, or for "cv" at the largest alpha with the least error on held-out rows."""
    chooses_alpha = task.settings.ccp_alpha == "cv"
    # The folds come first, because growing uses up the rows.
    folds = _grow_folds(task, rows) if chooses_alpha and task.validation is None else []
    path = _grow_path(task, rows)
    alphas = path.alphas()
    errors = None
    if task.validation is not None:
        costs = task.validation.costs
        losses = task.losses.on_validation(path.draft, task.validation, costs)
        errors = path.totals(losses, alphas) / (costs.sum() or 1)
    elif chooses_alpha:
        # A subtree is best from its alpha to the next, so the folds are pruned in the middle.
        middles = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
        errors = np.zeros(len(alphas))
        for fold_path, losses in folds:
            errors += fold_path.totals(losses, middles)
        errors /= task.training.costs.sum()

    if chooses_alpha and errors is not None:
        is_least = errors <= errors.min() + 1e-9 * abs(errors.min())
        alpha = float(alphas[is_least][-1])
    else:
        alpha = float(task.settings.ccp_alpha)
    return PrunedTree(path.pruned(alpha), rows.instances, path.table(errors), alpha)


def _grow_path(task: PruningTask, rows: SortedRows) -> CostComplexityPath:
    draft = task.grow(rows)
    return CostComplexityPath(draft, task.losses.on_training(draft, task.training))


def _grow_folds(task: PruningTask, rows: SortedRows) -> list[tuple[CostComplexityPath, np.ndarray]]:
    """For each fold, the path of a tree grown without it, and each node's loss on it."""
    training = task.training
    folds = []
    for held_out in StratifiedSampler(training).folds(task.random, _N_FOLDS):
        kept = 1 - held_out[rows.instances["row"]]
        if kept.any() and held_out.any():
            path = _grow_path(task, reweighted(rows, kept))
            losses = task.losses.on_validation(path.draft, training, training.costs * held_out)
            folds.append((path, losses))
    return folds
