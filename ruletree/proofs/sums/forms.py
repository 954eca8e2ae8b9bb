"""A scorecard or an ensemble in a `Space`: its leaves, their values, and what decides a class."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from ruletree.columns.rows import is_unknown
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.sum import Link
from ruletree.model.trees.routing import NONE
from ruletree.proofs.space import Axis, Masks, Space, flags_of
from ruletree.proofs.sums.leaves import AxisTests, Leaves

Sum = Scorecard | Ensemble

_QUANTUM = 2.0**-12  # Multiples of it add up without rounding, in float32 up to 4096.


class Inequality(NamedTuple):
    """The gains of the leaves that a point reaches add up to at least `least`."""

    gains: np.ndarray
    least: float


@dataclass(frozen=True, eq=False)
class SumForm:
    leaves: Leaves
    values: np.ndarray
    """For each leaf, what it adds to each score."""
    link: Link
    positive: int = 1
    """Where there is one score, the code of the class that a high one is decided as."""
    threshold: tuple[int, float] | None = None
    """In place of an ensemble's own decision between two classes: the code of one, and the
    probability from which that is decided."""

    @staticmethod
    def of(model: Sum, space: Space) -> "SumForm":
        if isinstance(model, Ensemble):
            return _ensemble_form(model, space)
        masks = space.masks((rule.conditions for rule in model.rules), model.schema)
        leaves, matches = rule_leaves(masks, space)
        values = np.zeros((leaves.n_leaves, 1))
        values[matches, 0] = model.points
        link = Link("logistic", (0.0,), cut_off=model.cut_off)
        return SumForm(leaves, values, link, model.target.code(model.pos_label))

    def weights(self, code: int, rival: int) -> np.ndarray:
        """Of the scores, in how far one class is ahead of another."""
        if self.link.n_scores == 1:
            return np.array([1.0 if code == self.positive else -1.0])
        weights = np.zeros(self.link.n_scores)
        weights[[code, rival]] = 1, -1
        return weights

    def leaning(self, code: int) -> np.ndarray:
        """Of the scores, in the one figure that says how far the model leans to a class.

        Softmax ignores what all scores share, so there it is the lead over the others' mean.
        """
        n_scores = self.link.n_scores
        if n_scores == 1:
            return self.weights(code, 1 - code)
        others = -1 / (n_scores - 1) if self.link.function == "softmax" else 0.0
        return np.where(np.arange(n_scores) == code, 1.0, others)

    def beats(self, code: int, rival: int) -> Inequality:
        """What holds wherever the model prefers one class to another."""
        weights = self.weights(code, rival)
        if threshold := self.threshold or self.link.vote_threshold:
            return self._beats_by_threshold(code, *threshold)
        if self.link.n_scores > 1:
            return self.reaches(weights, 0.0, is_strict=code > rival)
        return self.reaches(weights, weights[0] * self.link.cut_off, is_strict=weights[0] < 0)

    def _beats_by_threshold(self, code: int, positive: int, probability: float) -> Inequality:
        sign = 1 if code == positive else -1
        least = probability - sign * 1e-12  # The link rounds too.
        if self.link.function == "identity":
            return self.reaches(sign * self.leaning(positive), sign * least)
        log_odds = replace(self.link, function="logistic").score_of(least)
        return self.reaches(self.weights(code, 1 - code), sign * log_odds)

    def decides(self, code: int) -> list[Inequality]:
        """What holds wherever the model decides this class."""
        rivals = range(max(2, self.link.n_scores))
        return [self.beats(code, rival) for rival in rivals if rival != code]

    def reaches(self, weights: np.ndarray, least: float, *, is_strict: bool = False) -> Inequality:
        """What holds wherever the weighted scores, as the model rounds them, reach so much."""
        total = least * self.link.divisor
        if self.rounding == 0 and np.isfinite(total):  # So a tie falls on the right side.
            steps = total / _QUANTUM
            total = _QUANTUM * (floor(steps) + 1 if is_strict else ceil(steps - 1e-9 * abs(steps)))
        slack = self.rounding * np.abs(weights).sum()
        return Inequality(self.values @ weights, total - weights @ self.link.base_values - slack)

    @cached_property
    def rounding(self) -> float:
        """The most by which the model's own sum, or a search's, can miss the true one."""
        starts = np.flatnonzero(np.diff(self.leaves.trees, prepend=-1))
        largest = np.maximum.reduceat(np.abs(self.values), starts) if len(starts) else self.values
        partial_sums = np.abs(self.link.base_values) + np.cumsum(largest, axis=0)
        size = partial_sums.max(initial=0)
        precision = np.finfo(self.link.number_type)
        numbers = np.append(self.values, self.link.base_values)
        if size * precision.epsneg < _QUANTUM and not np.any(numbers % _QUANTUM):
            return 0.0
        own = float(precision.eps) * np.sum(partial_sums * (largest > 0), axis=0).max() / 2
        return 1.01 * own + 4 * (len(starts) + 2) * np.finfo(float).eps * size


def _leaves(space: Space, trees: np.ndarray, by_axis: dict[int, AxisTests]) -> Leaves:
    n_known = [axis.n_known for axis in space.axes]
    return Leaves.of(n_known, [len(axis.values) for axis in space.axes], trees, by_axis)


def rule_leaves(rules: Sequence[Masks], space: Space) -> tuple[Leaves, np.ndarray]:
    """A tree for each rule, and in each the leaf where the rule matches.

    "a AND b" has the leaves "not a", "a, not b" and "a, b".
    """
    trees: list[int] = []
    found = defaultdict(list)
    matches = []
    for tree, masks in enumerate(rules):
        tests = list(masks.items())
        failing = [[*tests[:at], (axis, ~mask)] for at, (axis, mask) in enumerate(tests)]
        for path in *failing, tests:
            for axis, mask in path:
                found[axis].append((len(trees), flags_of(mask, len(space.axes[axis].values))))
            trees.append(tree)
        matches.append(len(trees) - 1)
    by_axis = {}
    for axis, pairs in found.items():
        leaves, flags = zip(*pairs, strict=True)
        by_axis[axis] = AxisTests(np.array(leaves), np.packbits(flags, axis=1))
    return _leaves(space, np.array(trees, np.int64), by_axis), np.array(matches, np.intp)


def _ensemble_form(model: Ensemble, space: Space) -> SumForm:
    leaf_nodes = np.flatnonzero(model.nodes["column"] == NONE)
    trees = model.tree_of[leaf_nodes]
    owners, passed = _paths(model.parents, leaf_nodes)
    columns = model.nodes["column"][model.parents[passed]]
    order = np.argsort(columns, kind="stable")
    positions, starts = np.unique(columns[order], return_index=True)
    by_axis = {}
    for position, own in zip(positions.tolist(), np.split(order, starts[1:]), strict=False):
        at = space.index[model.schema.columns[position].name]
        nodes, places = np.unique(passed[own], return_inverse=True)
        by_axis[at] = AxisTests(owners[own], _branch_sets(model, nodes, space.axes[at])[places])
    values = np.zeros((len(leaf_nodes), model.link.n_scores))
    scores = model.first_scores[trees, None] + np.arange(model.values.shape[1])
    np.put_along_axis(values, scores, model.values[leaf_nodes], axis=1)
    return SumForm(_leaves(space, trees, by_axis), values, model.link)


def _paths(parents: np.ndarray, leaf_nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every branch above every leaf: the leaf's number, and the node that it leads to."""
    owners, passed = [], []
    leaves, nodes = np.arange(len(leaf_nodes)), leaf_nodes
    while len(nodes):
        has_parent = parents[nodes] != NONE
        leaves = leaves[has_parent]
        owners.append(leaves)
        passed.append(nodes[has_parent])
        nodes = parents[passed[-1]]
    return np.concatenate(owners), np.concatenate(passed)


def _branch_sets(model: Ensemble, nodes: np.ndarray, axis: Axis) -> np.ndarray:
    """For each node, the parts that its parent sends to it. All these parents test one column."""
    tests = model.nodes[model.parents[nodes]]
    branches = nodes - model.roots[model.tree_of[nodes]] - tests["first_child"]
    if not axis.column.has_categories:
        n_low = np.searchsorted(axis.highs, tests["threshold"], side="right")
        firsts = np.where(branches == 0, 0, n_low)
        lasts = np.where(branches == 0, n_low, axis.n_known) - 1
        return np.column_stack([firsts, lasts, tests["missing_branch"] == branches]).astype(
            np.int32
        )
    column = model.schema.columns[tests["column"][0]]
    values = axis.values_for(column)
    is_missing = np.isnan(values)
    if column.has_categories:
        places = np.where(is_missing, -1, values).astype(np.intp)
        taken = model.routes[tests["route_start"][:, None] + places]
        is_missing &= ~is_unknown(values)
    else:
        taken = values > tests["threshold"][:, None]
    taken = np.where(is_missing, tests["missing_branch"][:, None], taken)
    return np.packbits(taken == branches[:, None], axis=1)
