"""Converting ("lowering") a model to `Leaves`, and its decisions to inequalities on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from ruletree._base.wording import Label
from ruletree.columns.rows import Rows, is_unknown
from ruletree.model.core.condition import Condition
from ruletree.model.core.form import Form
from ruletree.model.sums.lines import Line
from ruletree.model.sums.sum import Link, Sum
from ruletree.model.sums.tree_terms import TreeTerms
from ruletree.model.trees.routing import NONE
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.proofs.space import Axis, Space, flags_of
from ruletree.proofs.sums.leaves import AxisTests, Inequality, Leaves

_QUANTUM = 2.0**-12  # Multiples of it add up without rounding, in float32 up to 4096.


class Lead(NamedTuple):
    """The demand that the weighted raw scores are at least `least`, or strictly above it."""

    weights: np.ndarray
    least: float
    is_strict: bool


@dataclass(frozen=True, eq=False)
class LeafSum:
    """An additive model as leaves with values. Its inequalities have slack for float rounding."""

    model: Sum
    leaves: Leaves
    values: np.ndarray
    """The amount that each leaf adds to each score."""
    cut_off: CutOff | None = None
    """The cut-off that decides between two classes in place of the model's link, if any."""

    @staticmethod
    def of(model: Sum, space: Space, cut_off: CutOff | None = None) -> "LeafSum":
        leaves, matches = _rule_leaves(model, space)
        values = np.zeros((leaves.n_leaves, model.link.n_scores))
        values[matches, 0] = [value for _, value in model.addends]
        if model.tree_terms is not None:
            more_leaves, more_values = _tree_leaves(model.tree_terms, model.link.n_scores, space)
            leaves, values = leaves.followed_by(more_leaves), np.vstack([values, more_values])
        for line in model.slope_lines:
            more_leaves, more_values = _slope_leaves(line, model, space)
            leaves, values = leaves.followed_by(more_leaves), np.vstack([values, more_values])
        kind = LeafSum if model.target.has_probabilities else _LeafSumOfNumber
        return kind(model, leaves, values, cut_off)

    @property
    def link(self) -> Link:
        return self.model.link

    @property
    def labels(self) -> Sequence[Label]:
        """The prediction that each code stands for in `beats` and `decides`."""
        return self.model.target.classes

    def weights(self, code: int, rival: int) -> np.ndarray:
        """Return the weights on the raw scores that give class `code`'s lead over `rival`."""
        if self.link.n_scores == 1:
            return np.array([1.0 if code == self.model.positive_code else -1.0])
        weights = np.zeros(self.link.n_scores)
        weights[[code, rival]] = 1, -1
        return weights

    def leaning(self, code: int) -> np.ndarray:
        """Return the weights on the raw scores that measure how much a class is favoured.

        Softmax ignores what all scores share, so it gets the lead over the other classes' mean.
        """
        n_scores = self.link.n_scores
        if n_scores == 1:
            return self.weights(code, 1 - code)
        others = -1 / (n_scores - 1) if self.link.function == "softmax" else 0.0
        return np.where(np.arange(n_scores) == code, 1.0, others)

    def lead(self, code: int, rival: int) -> Lead:
        """Return what the raw scores must do for the model to prefer class `code` to `rival`."""
        link, weights = self.link, self.weights(code, rival)
        cut_off = self.cut_off or (link.vote_threshold and CutOff(*link.vote_threshold))
        if cut_off:
            sign = 1 if code == cut_off.positive else -1
            least = cut_off.threshold - sign * 1e-12  # The link rounds too.
            if link.function == "identity":
                return Lead(sign * self.leaning(cut_off.positive), sign * least, sign < 0)
            if link.calibration is not None:  # Its curve is not symmetric.
                least = least if cut_off.positive else 1 - least
                return Lead(weights, weights[0] * link.score_of(least), sign < 0)
            return Lead(
                weights, sign * replace(link, function="logistic").score_of(least), sign < 0
            )
        if link.n_scores > 1:
            return Lead(weights, 0.0, code > rival)
        return Lead(weights, weights[0] * link.cut_off, weights[0] < 0)

    def beats(self, code: int, rival: int) -> Inequality:
        """Return an inequality that holds wherever the model prefers class `code` to `rival`."""
        weights, least, is_strict = self.lead(code, rival)
        return self.reaches(weights, least, is_strict=is_strict)

    def decides(self, code: int) -> list[Inequality]:
        """Return inequalities that all hold wherever the model predicts the class `code`."""
        rivals = range(max(2, self.link.n_scores))
        return [self.beats(code, rival) for rival in rivals if rival != code]

    def ways_to(self, label: Label) -> Iterator[list[Inequality]]:
        """Yield sets of inequalities, one of which holds wherever the model decides a class."""
        yield self.decides(self.model.target.code(label))

    def ways_to_fail(self, conclusion: Sequence[Condition]) -> Iterator[list[Inequality]]:
        """Yield sets of inequalities, one of which holds wherever `conclusion` is false."""
        column = self.model.target.column
        for code in range(len(self.labels)):
            if not all(own.passes(np.array([code], float), column) for own in conclusion):
                yield self.decides(code)

    def margins(self, rows: Rows) -> np.ndarray:
        """Return a number for each row that is lower the closer its decision is to changing."""
        outputs = self.model.outputs(rows)
        if self.cut_off is None:
            return outputs.max(axis=1)
        return np.abs(outputs[:, self.cut_off.positive] - self.cut_off.threshold)

    def reaches(self, weights: np.ndarray, least: float, *, is_strict: bool = False) -> Inequality:
        """Return an inequality that holds wherever the weighted raw scores are at least `least`."""
        total = least * self.link.divisor
        if self.rounding == 0 and np.isfinite(total):  # So a tie falls on the right side.
            steps = total / _QUANTUM
            total = _QUANTUM * (floor(steps) + 1 if is_strict else ceil(steps - 1e-9 * abs(steps)))
        slack = self.rounding * np.abs(weights).sum()
        return Inequality(self.values @ weights, total - weights @ self.link.base_values - slack)

    @cached_property
    def rounding(self) -> float:
        """A bound on the floating-point error of adding up the leaves, in the model or a search."""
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


class _LeafSumOfNumber(LeafSum):
    """A regression model's `LeafSum`. Codes 0 and 1 stand for a lower and a higher prediction."""

    @property
    def labels(self) -> Sequence[Label]:
        return 0.0, 1.0

    def beats(self, code: int, rival: int) -> Inequality:
        """Return half of a comparison of two predictions. `Pairing` adds up the two halves."""
        return self.reaches(self.weights(code, rival), 0.0)

    def decides(self, code: int) -> list[Inequality]:
        return []

    def ways_to_fail(self, conclusion: Sequence[Condition]) -> Iterator[list[Inequality]]:
        for condition in conclusion:
            if not condition.is_bound:
                yield []
                continue
            sign = -1.0 * condition.direction
            # The link rounds too, so the threshold gives way a little.
            threshold = condition.threshold - sign * 1e-12 * abs(condition.threshold)
            yield [self.reaches(np.array([sign]), sign * self.link.score_of(threshold))]

    def margins(self, rows: Rows) -> np.ndarray:
        return np.zeros(len(rows))


class LeafList:
    """A rule list or a tree as leaves, with a small tree for each of its rules."""

    def __init__(self, model: Form, space: Space) -> None:
        self.model = model
        self.leaves, self._matches = _rule_leaves(model, space)

    def ways_to(self, label: Label) -> Iterator[list[Inequality]]:
        """Yield an inequality per rule of `label`: it matches, and no earlier rival rule does."""
        gains = np.zeros(self.leaves.n_leaves)
        for rule, leaf in zip(self.model.listed_rules, self._matches, strict=True):
            if rule.prediction == label:
                yield [Inequality(gains + (np.arange(len(gains)) == leaf), 1)]
            else:
                gains[leaf] = -1


def lower(model: Form, space: Space) -> LeafSum | LeafList:
    """Convert a sum, a rule list or a tree to leaves whose tests are on the bins of `space`."""
    return LeafSum.of(model, space) if isinstance(model, Sum) else LeafList(model, space)


def _leaves(space: Space, trees: np.ndarray, by_axis: dict[int, AxisTests]) -> Leaves:
    n_known = [axis.n_known for axis in space.axes]
    return Leaves.of(n_known, [len(axis.values) for axis in space.axes], trees, by_axis)


def _rule_leaves(model: Form, space: Space) -> tuple[Leaves, np.ndarray]:
    """Make a small tree of each rule. Return all leaves, and the leaf where each rule matches.

    "a AND b" has the leaves "not a", "a, not b" and "a, b".
    """
    trees: list[int] = []
    found = defaultdict(list)
    matches = []
    rules = space.masks((rule.conditions for rule in model.all_rules), model.schema)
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


def _slope_leaves(line: Line, model: Sum, space: Space) -> tuple[Leaves, np.ndarray]:
    """Return a line with slopes as one tree, with a leaf for each amount that it can add."""
    (masks,) = space.masks([line.conditions], model.schema)
    factors = {at: 1.0 * flags_of(mask, len(space.axes[at].values)) for at, mask in masks.items()}
    for slope in line.slopes:
        at = space.index[slope.column]
        # Neighbouring floats on the two sides of a threshold get the same units.
        values = np.array([float(f"{own:.14g}") for own in space.axes[at].values.tolist()])
        factors[at] = factors.get(at, 1.0) * slope.units(values)
    levels = [np.unique(own) for own in factors.values()]
    grid = [own.ravel() for own in np.meshgrid(*levels, indexing="ij")]
    numbers = np.arange(len(grid[0]))
    by_axis = {
        at: AxisTests(numbers, np.packbits(chosen[:, None] == own, axis=1))
        for (at, own), chosen in zip(factors.items(), grid, strict=True)
    }
    return _leaves(space, 0 * numbers, by_axis), line.points * np.prod(grid, axis=0)[:, None]


def _tree_leaves(model: TreeTerms, n_scores: int, space: Space) -> tuple[Leaves, np.ndarray]:
    """Return the leaves of some trees, and what each adds to each score."""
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
    values = np.zeros((len(leaf_nodes), n_scores))
    scores = model.first_scores[trees, None] + np.arange(model.values.shape[1])
    np.put_along_axis(values, scores, model.values[leaf_nodes], axis=1)
    return _leaves(space, trees, by_axis), values


def _paths(parents: np.ndarray, leaf_nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (leaf numbers, nodes) for every node on each leaf's path, except the root."""
    owners, passed = [], []
    leaves, nodes = np.arange(len(leaf_nodes)), leaf_nodes
    while len(nodes):
        has_parent = parents[nodes] != NONE
        leaves = leaves[has_parent]
        owners.append(leaves)
        passed.append(nodes[has_parent])
        nodes = parents[passed[-1]]
    return np.concatenate(owners), np.concatenate(passed)


def _branch_sets(model: TreeTerms, nodes: np.ndarray, axis: Axis) -> np.ndarray:
    """Return for each node which bins (intervals or categories) its parent's split sends to it.

    All the parents split on the column of `axis`. The result has the format of `AxisTests.sets`.
    """
    tests = model.nodes[model.parents[nodes]]
    branches = nodes - model.roots[model.tree_of[nodes]] - tests["first_child"]
    if not axis.column.has_categories:
        n_low = np.searchsorted(axis.highs, tests["threshold"], side="right")
        firsts = np.where(branches == 0, 0, n_low)
        lasts = np.where(branches == 0, n_low, axis.n_known) - 1
        takes_missing = tests["missing_branch"] == branches
        return np.column_stack([firsts, lasts, takes_missing]).astype(np.int32)
    column = model.schema.columns[tests["column"][0]]
    values = axis.values_for(column)
    is_missing = np.isnan(values)
    if column.has_categories:
        places = np.where(is_missing, -1, values).astype(np.intp)
        taken = model.routes[tests["route_start"][:, None] + places]
        is_missing &= ~is_unknown(values)
    else:  # The other model of a comparison takes this column's numbers as categories.
        taken = values > tests["threshold"][:, None]
    taken = np.where(is_missing, tests["missing_branch"][:, None], taken)
    return np.packbits(taken == branches[:, None], axis=1)
