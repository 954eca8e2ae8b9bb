"""The pruning methods.

A new method is a function like `_prune_by_mdl`, and a line in `PRUNING_METHODS`. If it has a
parameter, that is also a field of `PruningSettings`, and an option of the estimator.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import islice
from math import ceil

import numpy as np
import pandas as pd
from scipy.special import chdtrc, gammaln

from ruletree.data.per_row import row_weights
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.class_weights import rows_by_class
from ruletree.learn.trees.draft import (
    Draft,
    cheapest_subtree,
    collapse,
    compact,
    parents_of,
    sums_by_node,
)
from ruletree.learn.trees.grower import Grower
from ruletree.learn.trees.pessimistic import prune_pessimistically
from ruletree.learn.trees.sorting import SortedRows, presort, reweighted
from ruletree.model.trees.routing import NONE

_N_FOLDS = 5
_ENOUGH_HELD_OUT = 40_000  # With so many rows held out, the remaining folds would add little.


@dataclass(frozen=True, kw_only=True)
class PruningSettings:
    """How a tree is pruned. The fields mean what they do in `TreeClassifier`."""

    pruning: str | None = "pessimistic"
    confidence: float = 0.25
    alpha: float = 0.05
    ccp_alpha: float | str = "cv"
    validation_fraction: float = 0.25


class Losses:
    """Computes the loss, such as errors or squared error, that each node would have as a leaf."""

    def on_training(self, draft: Draft, training: LabelledRows) -> np.ndarray:
        return training.target.leaf_losses(draft.nodes["weight"], draft.stats)

    def on_validation(
        self, draft: Draft, validation: LabelledRows, costs: np.ndarray
    ) -> np.ndarray:
        """Return the losses on held-out rows. A row that is not held out has a cost of 0."""
        # A leaf that no training row reached predicts as its parent does.
        sources = np.where(
            draft.nodes["weight"] > 0, np.arange(len(draft.nodes)), parents_of(draft)
        )
        origin = draft.stats[0, 0]
        sums = sums_by_node(draft, validation, costs, origin)
        return validation.target.losses_of_sums(sums, draft.stats[sources], origin)


@dataclass(frozen=True, eq=False)
class PruningTask:
    """The inputs of a pruning method, which grows the tree itself as it may hold rows out."""

    grower: Grower
    settings: PruningSettings
    losses: Losses
    validation: LabelledRows | None
    """The user's own validation rows, if any."""
    random: np.random.Generator
    n_threads: int

    @property
    def training(self) -> LabelledRows:
        return self.grower.training

    def grow(self, rows: SortedRows) -> Draft:
        """Grow the unpruned tree. Overwrites `rows.entries`."""
        return self.grower.grow(rows, n_threads=self.n_threads)

    def grow_path(self, rows: SortedRows) -> "CostComplexityPath":
        draft = self.grow(rows)
        return CostComplexityPath(draft, self.losses.on_training(draft, self.training))

    def count_rows(self, draft: Draft) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's row counts, per class and in total, without class weights."""
        counts = rows_by_class(draft.stats, self.training)
        return counts, draft.nodes["weight"] if counts is draft.stats else counts.sum(axis=1)


@dataclass(frozen=True, eq=False)
class PrunedTree:
    """A pruned tree, with its training rows and any pruning path and chosen alpha."""

    draft: Draft
    instances: np.ndarray
    """The weighted rows that the tree was grown on."""
    path: pd.DataFrame | None = None
    """The estimator's `pruning_path_`, if the method has one."""
    ccp_alpha: float | None = None


def grow_and_prune(task: PruningTask) -> PrunedTree:
    """Grow a tree, and prune it by the method that the task's settings name."""
    columns = np.sort(task.training.column_order())  # A single tree's ties go to the first column.
    rows = presort(task.training, task.n_threads, columns)
    if task.settings.pruning is None:
        return PrunedTree(task.grow(rows), rows.instances)
    pruned = PRUNING_METHODS[task.settings.pruning].prune(task, rows)
    return replace(pruned, draft=collapse(pruned.draft)) if task.training.target.classes else pruned


def _prune_by_confidence(task: PruningTask, rows: SortedRows) -> PrunedTree:
    confidence = task.settings.confidence
    draft = prune_pessimistically(task.grow(rows), rows.instances, task.grower, confidence)
    return PrunedTree(draft, rows.instances)


def _prune_by_chi_square(task: PruningTask, rows: SortedRows) -> PrunedTree:
    """Keep the splits that pass Pearson's test of branch against class, and those above them."""
    draft = task.grow(rows)
    training = task.training
    counts, sizes = task.count_rows(draft)
    effects = np.ones_like(counts)  # What `effective_table` would divide the branches' rows by.
    if training.target.has_sampling_weights:
        sums = sums_by_node(draft, training, training.weights)
        effects = row_weights(sums, sums_by_node(draft, training, training.squared_weights))
        np.maximum.at(effects, parents_of(draft), effects.copy())
    parents = parents_of(draft)[1:]
    observed, totals = counts[1:] / effects[parents], counts[parents] / effects[parents]
    expected = totals * (observed.sum(axis=1) / totals.sum(axis=1))[:, None]
    squares = (observed - expected) ** 2
    terms = np.divide(squares, expected, np.zeros_like(expected), where=expected > 0)
    statistics = np.bincount(parents, terms.sum(axis=1), len(sizes))
    n_branches = np.bincount(parents, sizes[1:] > 0, len(sizes))
    p_values = chdtrc((n_branches - 1) * (np.count_nonzero(counts, axis=1) - 1), statistics)
    split_costs = np.where((n_branches > 0) & (p_values < task.settings.alpha), -1.0, 0.0)
    return PrunedTree(cheapest_subtree(draft, np.zeros(len(sizes)), split_costs), rows.instances)


def _prune_by_mdl(task: PruningTask, rows: SortedRows) -> PrunedTree:
    """Keep the subtree of minimum description length. docs/trees.md gives the encoding."""
    draft = task.grow(rows)
    nodes, schema = draft.nodes, task.training.schema
    counts, sizes = task.count_rows(draft)
    n_classes = counts.shape[1]
    nats = gammaln(sizes + n_classes) - gammaln(n_classes) - gammaln(counts + 1).sum(axis=1)
    leaf_bits = 1 + nats / np.log(2)

    n_categories = schema.n_unordered[nodes["column"]]
    subset_bits = np.where(nodes["n_children"] < n_categories, n_categories - 1, 0)
    test_bits = np.where(n_categories > 0, subset_bits, np.log2(np.maximum(sizes - 1, 1)))
    incomplete = [schema.positions[name] for name in task.training.columns_with_missing]
    has_chosen_branch = (nodes["missing_branch"] != NONE) & np.isin(nodes["column"], incomplete)
    missing_bits = np.log2(np.where(has_chosen_branch, nodes["n_children"], 1))
    split_bits = 1 + np.log2(len(schema.columns)) + test_bits + missing_bits
    return PrunedTree(cheapest_subtree(draft, leaf_bits, split_bits), rows.instances)


def _prune_by_reduced_error(task: PruningTask, rows: SortedRows) -> PrunedTree:
    """Keep the subtree that does best on validation rows (Quinlan, 1987)."""
    validation = task.training if task.validation is None else task.validation
    costs = validation.costs
    if task.validation is None:
        sampler = StratifiedSampler(task.training)
        held_out = sampler.sample(task.random, task.settings.validation_fraction)
        if np.all(held_out[rows.instances["row"]] >= 1):  # Something must be left to grow on.
            held_out[:] = 0
        costs = costs * held_out
        rows = reweighted(rows, 1 - held_out[rows.instances["row"]])
    path = task.grow_path(rows)
    losses = task.losses.on_validation(path.draft, validation, costs)
    errors = path.totals(losses, path.alphas) / (costs.sum() or 1)
    return PrunedTree(cheapest_subtree(path.draft, losses), rows.instances, path.table(errors))


def _prune_by_cost_complexity(task: PruningTask, rows: SortedRows) -> PrunedTree:
    """Prune as CART does: at `ccp_alpha`, or at the largest alpha with least held-out error."""
    training = task.training
    chooses_alpha = task.settings.ccp_alpha == "cv"
    folds = []  # They are grown first, because growing uses up the rows.
    held_out_cost = 0.0
    if chooses_alpha and task.validation is None:
        n_needed = ceil(_N_FOLDS * _ENOUGH_HELD_OUT / training.weights.sum())
        for held_out in islice(StratifiedSampler(training).folds(task.random, _N_FOLDS), n_needed):
            kept = 1 - held_out[rows.instances["row"]]
            if kept.any() and held_out.any():
                path = task.grow_path(reweighted(rows, kept))
                costs = training.costs * held_out
                held_out_cost += costs.sum()
                folds.append((path, task.losses.on_validation(path.draft, training, costs)))
    path = task.grow_path(rows)
    alphas = path.alphas
    errors = None
    if task.validation is not None:
        costs = task.validation.costs
        losses = task.losses.on_validation(path.draft, task.validation, costs)
        errors = path.totals(losses, alphas) / (costs.sum() or 1)
    elif chooses_alpha:
        # A subtree is best from its alpha to the next, so the folds are pruned in the middle.
        middles = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
        by_fold = (fold_path.totals(losses, middles) for fold_path, losses in folds)
        errors = sum(by_fold, np.zeros(len(alphas))) / (held_out_cost or 1)

    if chooses_alpha and errors is not None:
        alpha = float(alphas[errors <= errors.min() + 1e-9 * abs(errors.min())][-1])
    else:
        alpha = float(task.settings.ccp_alpha)
    return PrunedTree(path.prune(alpha), rows.instances, path.table(errors), alpha)


@dataclass(frozen=True)
class PruningMethod:
    """A pruning function, with the estimator's options that apply to it."""

    prune: Callable[[PruningTask, SortedRows], PrunedTree]
    parameter: str | None = None
    """The estimator's parameter that only this method reads."""
    uses_validation: bool = False
    """Whether it compares losses on held-out rows. Then it takes `X_val`, and suits regression."""


PRUNING_METHODS = {
    "pessimistic": PruningMethod(_prune_by_confidence, "confidence"),
    "chi_square": PruningMethod(_prune_by_chi_square, "alpha"),
    "cost_complexity": PruningMethod(_prune_by_cost_complexity, "ccp_alpha", True),
    "reduced_error": PruningMethod(_prune_by_reduced_error, "validation_fraction", True),
    "mdl": PruningMethod(_prune_by_mdl),
}


class CostComplexityPath:
    """The nested subtrees that are best as alpha, the price of a leaf, rises.

    Losses and alphas are shares of the training weight, as in scikit-learn.
    """

    def __init__(self, draft: Draft, losses: np.ndarray) -> None:
        self.draft = draft
        self._parents = parents_of(draft)
        self._losses = losses / draft.nodes["weight"][0]
        self._tolerance = 1e-13 * abs(self._losses[0])
        self._effective_alphas = self._find_effective_alphas()
        alphas = np.unique(np.append(0, self._effective_alphas[self._effective_alphas > 0]))
        self.alphas = alphas[np.diff(alphas, prepend=-np.inf) > self._tolerance]
        """The alphas at which the best subtree changes, from 0 up."""

    def totals(self, values: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """Sum `values` over the leaves of the best subtree at each alpha."""
        order = np.argsort(-self._effective_alphas, kind="stable")
        n_kept = np.searchsorted(-self._effective_alphas[order], -(alphas + self._tolerance))
        return values[0] - np.append(0, self._savings(values)[order].cumsum())[n_kept]

    def prune(self, alpha: float) -> Draft:
        return compact(self.draft, self._effective_alphas <= alpha + self._tolerance)

    def table(self, validation_errors: np.ndarray | None) -> pd.DataFrame:
        """Make the estimator's `pruning_path_`, with a line for each of `alphas`."""
        alphas = self.alphas
        columns = {
            "ccp_alpha": alphas,
            "n_leaves": self.totals(np.ones(len(self._losses)), alphas).astype(np.int64),
            "training_error": self.totals(self._losses, alphas),
        }
        if validation_errors is not None:
            columns["validation_error"] = validation_errors
        return pd.DataFrame(columns)

    def _savings(self, losses: np.ndarray) -> np.ndarray:
        """Return each node's loss minus the sum of its children's losses, or 0 for a leaf."""
        below = np.bincount(self._parents[1:], losses[1:], len(losses))
        return np.where(self.draft.nodes["n_children"] > 0, losses - below, 0)

    def _find_effective_alphas(self) -> np.ndarray:
        """Find the alpha from which each node is a leaf or gone, as weakest-link pruning would.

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
