"""Two sums tree beside tree, so that what they share cancels before any search begins."""

from dataclasses import dataclass, replace

import numpy as np

from ruletree._base.compiled import compiled, inner
from ruletree.proofs.sums.forms import Inequality, SumForm
from ruletree.proofs.sums.leaves import NO_MASK, Leaves, Tests, passes


@dataclass(frozen=True, eq=False)
class Pairing:
    """Pairs of leaves that one point can reach, which are the leaves of new trees."""

    leaves: Leaves
    firsts: np.ndarray
    seconds: np.ndarray

    @staticmethod
    def of(first: Leaves, second: Leaves, max_pairs: int) -> "Pairing | None":
        """For two sums with as many trees. None if there are more pairs than this."""
        first, second = first.sharing_tests(second)
        every_leaf = np.arange(first.n_leaves), np.arange(second.n_leaves)
        pairs = meeting_leaves(first, every_leaf[0], second, every_leaf[1], max_pairs)
        if pairs is None:
            return None
        return Pairing(first.take(pairs[0]).overlaid(second.take(pairs[1])), *pairs)

    @staticmethod
    def within(
        leaves: Leaves, pairs: tuple[np.ndarray, np.ndarray], shared: np.ndarray
    ) -> "Pairing":
        """For one sum, in which the `shared` leaves are paired with themselves."""
        firsts, seconds = (np.append(own, shared) for own in pairs)
        order = np.argsort(firsts, kind="stable")
        firsts, seconds = firsts[order], seconds[order]
        differs = np.flatnonzero(firsts != seconds)
        own, others = leaves.take(firsts), leaves.take(seconds[differs])
        owners = np.append(own.owners, differs[others.owners])
        entries = np.append(own.entries, others.entries)
        return Pairing(Leaves.of_entries(leaves.tests, own.trees, owners, entries), firsts, seconds)

    def of_first(self, inequality: Inequality) -> Inequality:
        return Inequality(inequality.gains[self.firsts], inequality.least)

    def of_second(self, inequality: Inequality) -> Inequality:
        return Inequality(inequality.gains[self.seconds], inequality.least)

    def of_both(self, first: Inequality, second: Inequality) -> Inequality:
        """Their sum. Where the two pull opposite ways, only the trees that differ are left."""
        gains = first.gains[self.firsts] + second.gains[self.seconds]
        return Inequality(gains, first.least + second.least)


def padded(form: SumForm, n_trees: int) -> SumForm:
    """With trees that are one leaf and add nothing, up to so many in all."""
    leaves = form.leaves
    n_added = n_trees - leaves.n_trees
    trees = np.append(leaves.trees, np.arange(leaves.n_trees, n_trees))
    leaves = leaves._replace(trees=trees, starts=np.pad(leaves.starts, (0, n_added), "edge"))
    return replace(form, leaves=leaves, values=np.pad(form.values, ((0, n_added), (0, 0))))


def meeting_leaves(
    first: Leaves, firsts: np.ndarray, second: Leaves, seconds: np.ndarray, max_pairs: int = 2**62
) -> tuple[np.ndarray, np.ndarray] | None:
    """The pairs of these leaves that are in the same tree and overlap. None if there are more.

    The two share their table of tests.
    """
    pairs = _meeting_leaves(first, firsts, second, seconds, max_pairs)
    return None if len(pairs) > max_pairs else (pairs[:, 0], pairs[:, 1])


@compiled
def _meeting_leaves(
    first: Leaves, firsts: np.ndarray, second: Leaves, seconds: np.ndarray, max_pairs: int
) -> np.ndarray:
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
