"""Pairing the trees of two ensembles, so that what they share cancels before a search begins.

The leaves of a paired tree are the pairs of leaves that one row can reach. If the old and the new
model have a tree in common, each of its leaves meets only itself, and so adds nothing to the
difference of their scores. Bounds on that difference then rest on the few trees that differ.
"""

from dataclasses import dataclass, replace

import numpy as np

from ruletree._base.compiled import compiled, inner
from ruletree.proofs.space import PartBox
from ruletree.proofs.sums.leaves import NO_MASK, Inequality, Leaves, Problem, Tests, passes
from ruletree.proofs.sums.lowering import LeafSum

_MAX_PAIRS_PER_LEAF = 4  # With more, two sums have too little in common to be paired.

Turn = tuple[int, int]
"""A change of prediction, as the class codes before and after it."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """Two ensembles merged tree by tree: a leaf is an old and a new leaf that one row can reach."""

    old: LeafSum
    new: LeafSum
    leaves: Leaves
    firsts: np.ndarray
    """The old sum's leaf in each pair."""
    seconds: np.ndarray
    """The new sum's leaf in each pair."""

    @staticmethod
    def of(old: LeafSum, new: LeafSum) -> "Pairing | None":
        """Pair two ensembles, or return None if their links or most of their trees differ."""
        if old.labels != new.labels or not old.link.has_same_shape_as(new.link):
            return None
        max_pairs = _MAX_PAIRS_PER_LEAF * (old.leaves.n_leaves + new.leaves.n_leaves)
        n_trees = max(old.leaves.n_trees, new.leaves.n_trees)
        old, new = _padded(old, n_trees), _padded(new, n_trees)
        first, second = old.leaves.sharing_tests(new.leaves)
        every_leaf = np.arange(first.n_leaves), np.arange(second.n_leaves)
        firsts, seconds = _meeting_leaves(first, every_leaf[0], second, every_leaf[1], max_pairs).T
        if len(firsts) > max_pairs:
            return None
        return Pairing(old, new, first.take(firsts).overlaid(second.take(seconds)), firsts, seconds)

    def problem(self, turn: Turn) -> Problem:
        """Return inequalities that hold where old predicts `turn[0]` and new `turn[1]`."""
        before, after = turn
        decisions = [
            *(Inequality(gains[self.firsts], least) for gains, least in self.old.decides(before)),
            *(Inequality(gains[self.seconds], least) for gains, least in self.new.decides(after)),
        ]
        inequalities = [*self.relaxation(turn).inequalities, *decisions]
        return Problem(self.leaves, inequalities, is_band=bool(decisions))

    def relaxation(self, turn: Turn) -> Problem:
        """Return weaker inequalities than `problem`: only that the score moves towards `turn[1]`.

        The gains are zero in each tree in which nothing changes.
        """
        old, new, (before, after) = self.old, self.new, turn
        leaving, entering = old.beats(before, after), new.beats(after, before)
        gains = leaving.gains[self.firsts] + entering.gains[self.seconds]
        # Rounding keeps order. So if no term moves towards the new class, the rounded sum does not.
        weights = new.weights(after, before)
        moves = np.any((new.values[self.seconds] - old.values[self.firsts]) * weights > 0, axis=1)
        base_moves = any(np.subtract(new.link.base_values, old.link.base_values) * weights > 0)
        some_term_moves = Inequality(moves * 1.0, 0 if base_moves else 1)
        rises = Inequality(gains, leaving.least + entering.least)
        return Problem(self.leaves, [rises, some_term_moves])


def _padded(own: LeafSum, n_trees: int) -> LeafSum:
    """Append trees that are one leaf and add nothing, until there are `n_trees`."""
    leaves = own.leaves
    n_added = n_trees - leaves.n_trees
    trees = np.append(leaves.trees, np.arange(leaves.n_trees, n_trees))
    leaves = leaves._replace(trees=trees, starts=np.pad(leaves.starts, (0, n_added), "edge"))
    return replace(own, leaves=leaves, values=np.pad(own.values, ((0, n_added), (0, 0))))


class CutPairings:
    """An ensemble paired with itself, for two rows that differ only across one threshold.

    Methods take a box with one bin on the column's axis, and the next bin on the last axis.
    """

    def __init__(self, own: LeafSum, axis: int) -> None:
        self._sum = own
        self._axis = axis
        self._leaves = own.leaves.without([axis])
        self._testing, tests = own.leaves.tests_on(axis)
        self._tests, self._places = np.unique(tests, return_inverse=True)

    def _passing(self, box: PartBox) -> np.ndarray:
        """Return whether each leaf that tests the column accepts the earlier bin, and the later."""
        parts = np.array([box[self._axis].bit_length() - 1, box[-1].bit_length() - 1])
        return self._leaves.tests.passing(self._tests, parts)[self._places].T

    def n_leaves_at_cut(self, box: PartBox) -> int:
        return int(np.count_nonzero(np.not_equal(*self._passing(box))))

    def _crossings(self, box: PartBox) -> np.ndarray:
        """Return the leaves that a row can leave by crossing the threshold, and those it enters."""
        earlier, later = self._passing(box)
        left, entered = self._testing[earlier & ~later], self._testing[later & ~earlier]
        return _meeting_leaves(self._leaves, left, self._leaves, entered, 2**62).T

    def _pairing(self, box: PartBox, crossings: np.ndarray, is_shared: np.ndarray) -> Pairing:
        """Pair the leaves in `crossings`, and each unaffected leaf in `is_shared` with itself."""
        leaves = self._leaves
        is_shared[self._testing[~np.all(self._passing(box), axis=0)]] = False
        firsts, seconds = (np.append(own, np.flatnonzero(is_shared)) for own in crossings)
        order = np.argsort(firsts, kind="stable")
        firsts, seconds = firsts[order], seconds[order]
        differs = np.flatnonzero(firsts != seconds)
        own, others = leaves.take(firsts), leaves.take(seconds[differs])
        owners = np.append(own.owners, differs[others.owners])
        entries = np.append(own.entries, others.entries)
        paired = Leaves.of_entries(leaves.tests, own.trees, owners, entries)
        return Pairing(self._sum, self._sum, paired, firsts, seconds)

    def problem(self, box: PartBox, turn: Turn) -> Problem:
        """Return inequalities that hold where crossing the threshold causes this `turn`."""
        every_leaf = np.ones(self._leaves.n_leaves, bool)
        return self._pairing(box, self._crossings(box), every_leaf).problem(turn)

    def relaxation(self, box: PartBox, turn: Turn) -> Problem | None:
        """Return the weaker problem that the score moves towards `turn[1]`. None if it can't."""
        left, entered = crossings = self._crossings(box)
        values, trees = self._sum.values, self._leaves.trees
        if not np.any((values[entered] - values[left]) * self._sum.weights(turn[1], turn[0]) > 0):
            return None
        return self._pairing(box, crossings, np.isin(trees, trees[left])).relaxation(turn)


@compiled
def _meeting_leaves(
    first: Leaves, firsts: np.ndarray, second: Leaves, seconds: np.ndarray, max_pairs: int
) -> np.ndarray:
    """List the pairs from `firsts` and `seconds` that share a tree and that one row can reach.

    It stops once there are over `max_pairs`. Both sets of leaves must share their table of tests.
    """
    pairs = np.empty((len(firsts) + 1, 2), np.int64)
    n_pairs = 0
    test_on_axis = np.full(len(first.tests.n_known), -1)
    tree_start = 0
    for leaf in firsts:
        tree = first.trees[leaf]
        while tree_start < len(seconds) and second.trees[seconds[tree_start]] < tree:
            tree_start += 1
        own_tests = first.entries[first.starts[leaf] : first.starts[leaf + 1]]
        for test in own_tests:
            test_on_axis[first.tests.axes[test]] = test
        for other in seconds[tree_start:]:
            if second.trees[other] != tree or n_pairs > max_pairs:
                break
            if not _meets(second, other, test_on_axis):
                continue
            if n_pairs == len(pairs):
                pairs = np.concatenate((pairs, pairs))
            pairs[n_pairs, 0] = leaf
            pairs[n_pairs, 1] = other
            n_pairs += 1
        for test in own_tests:
            test_on_axis[first.tests.axes[test]] = -1
    return pairs[:n_pairs]


@inner
def _meets(leaves: Leaves, leaf: int, test_on_axis: np.ndarray) -> bool:
    for test in leaves.entries[leaves.starts[leaf] : leaves.starts[leaf + 1]]:
        other = test_on_axis[leaves.tests.axes[test]]
        if other >= 0 and not _overlap(leaves.tests, test, other):
            return False
    return True


@inner
def _overlap(tests: Tests, test: int, other: int) -> bool:
    if tests.mask_starts[test] == NO_MASK and tests.mask_starts[other] == NO_MASK:
        first = max(tests.firsts[test], tests.firsts[other])
        last = min(tests.lasts[test], tests.lasts[other])
        return first <= last or (tests.takes_missing[test] and tests.takes_missing[other])
    axis = tests.axes[test]
    for part in range(tests.part_starts[axis + 1] - tests.part_starts[axis]):
        if passes(tests, test, part) and passes(tests, other, part):
            return True
    return False
