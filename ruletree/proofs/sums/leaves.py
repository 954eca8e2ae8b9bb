"""The leaves of a tree ensemble, each as its path's tests, in arrays that compiled code can read.

An "axis" is a column, and a "part" is one of its bins: an interval between thresholds, a category,
or missing. A test is the set of one column's bins that pass. A "point" is a row as a bin index for
each column, and passes the tests of exactly one leaf in each tree.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import inlined

NO_MASK = -1


class Tests(NamedTuple):
    """Split tests as parallel arrays. Each test is the set of one column's bins that pass it.

    A test is a range of bins from `firsts` to `lasts`, with or without missing values, or a Boolean
    mask. Ranges save memory, since a forest has thousands of bins in a column, and as many tests.
    """

    n_known: np.ndarray
    """The number of each column's bins that are neither missing nor unknown. They come first."""
    part_starts: np.ndarray
    """Each column's offset when the bins of all columns are numbered in turn, then the total."""
    axes: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray
    takes_missing: np.ndarray
    mask_starts: np.ndarray
    masks: np.ndarray

    def passing(self, tests: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Return a Boolean matrix, tests by bins, of which bins of one column pass which tests."""
        tests = tests[:, None]
        in_run = (self.firsts[tests] <= parts) & (parts <= self.lasts[tests])
        in_run |= self.takes_missing[tests] & (parts >= self.n_known[self.axes[tests]])
        has_mask = self.mask_starts[tests[:, 0]] != NO_MASK
        in_run[has_mask] = self.masks[self.mask_starts[tests[has_mask]] + parts]
        return in_run

    def followed_by(self, other: "Tests") -> "Tests":
        """Concatenate two tables of tests. `other` has the same columns, and perhaps more after."""
        shifted = other.mask_starts + len(self.masks) * (other.mask_starts != NO_MASK)
        pairs = zip(self[2:], other._replace(mask_starts=shifted)[2:], strict=True)
        return Tests(other.n_known, other.part_starts, *map(np.concatenate, pairs))


@inlined
def passes(tests: Tests, test: int, part: int) -> bool:
    if tests.mask_starts[test] != NO_MASK:
        return tests.masks[tests.mask_starts[test] + part]
    if part >= tests.n_known[tests.axes[test]]:
        return tests.takes_missing[test]
    return tests.firsts[test] <= part <= tests.lasts[test]


class AxisTests(NamedTuple):
    """The tests of one column on the paths to some leaves. A leaf may be listed several times."""

    leaves: np.ndarray
    sets: np.ndarray
    """The bins that pass each test: a mask from `np.packbits`, or (first, last, takes missing)."""

    def intersected(self) -> "AxisTests":
        """Merge the tests of each leaf into one."""
        order = np.argsort(self.leaves, kind="stable")
        leaves, starts = np.unique(self.leaves[order], return_index=True)
        sets = self.sets[order]
        if sets.dtype == np.uint8:
            return AxisTests(leaves, np.bitwise_and.reduceat(sets, starts))
        runs = np.minimum.reduceat(sets, starts)
        runs[:, 0] = np.maximum.reduceat(sets[:, 0], starts)
        return AxisTests(leaves, runs)


class Leaves(NamedTuple):
    """The leaves of some trees, each as the tests that a row must pass to reach it."""

    tests: Tests
    trees: np.ndarray
    """The tree of each leaf, in rising order."""
    starts: np.ndarray
    """Offsets: the indexes of leaf i's tests are `entries[starts[i] : starts[i + 1]]`."""
    entries: np.ndarray

    @staticmethod
    def of(
        n_known: Sequence[int],
        n_parts: Sequence[int],
        trees: np.ndarray,
        by_axis: Mapping[int, AxisTests],
    ) -> "Leaves":
        """Build leaves from each column's tests, merged to one per leaf and stored only once."""
        part_starts = np.append(0, np.cumsum(n_parts, dtype=np.int64))
        none = np.empty(0, np.int64)
        no_flags = np.empty(0, bool)
        sizes = np.array(n_known, np.int64), part_starts
        tests = Tests(*sizes, none, none, none, no_flags, none, no_flags)
        owners, entries = [none], [none]
        for axis, found in sorted(by_axis.items()):
            leaves, sets = found.intersected()
            lines = np.ascontiguousarray(sets).view(f"V{sets[0].nbytes}").ravel()
            _, firsts, places = np.unique(lines, return_index=True, return_inverse=True)
            owners.append(leaves)
            entries.append(len(tests.axes) + places)
            tests = tests.followed_by(Tests(*sizes, *_arrays(axis, sets[firsts], n_parts[axis])))
        return Leaves.of_entries(tests, trees, np.concatenate(owners), np.concatenate(entries))

    @staticmethod
    def of_entries(
        tests: Tests, trees: np.ndarray, owners: np.ndarray, entries: np.ndarray
    ) -> "Leaves":
        """Build leaves from pairs in any order: leaf `owners[i]` has the test `entries[i]`."""
        starts = np.append(0, np.cumsum(np.bincount(owners, minlength=len(trees))))
        in_order = entries[np.argsort(owners, kind="stable")]
        return Leaves(tests, trees.astype(np.int64), starts, in_order.astype(np.int32))

    @property
    def n_leaves(self) -> int:
        return len(self.trees)

    @property
    def n_trees(self) -> int:
        return int(self.trees[-1]) + 1 if self.n_leaves else 0

    @property
    def owners(self) -> np.ndarray:
        """The leaf that each test in `entries` belongs to."""
        return np.repeat(np.arange(self.n_leaves), np.diff(self.starts))

    def take(self, chosen: np.ndarray) -> "Leaves":
        sizes = self.starts[chosen + 1] - self.starts[chosen]
        starts = np.append(0, np.cumsum(sizes))
        places = np.repeat(self.starts[chosen] - starts[:-1], sizes) + np.arange(starts[-1])
        return Leaves(self.tests, self.trees[chosen], starts, self.entries[places])

    def tests_on(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the leaves that test a column, and the index of each one's test."""
        is_on_axis = self.tests.axes[self.entries] == axis
        return self.owners[is_on_axis], self.entries[is_on_axis]

    def without(self, axes: Sequence[int]) -> "Leaves":
        """Return the leaves with every test on these columns removed."""
        is_kept = ~np.isin(self.tests.axes, axes)[self.entries]
        owners, entries = self.owners[is_kept], self.entries[is_kept]
        return Leaves.of_entries(self.tests, self.trees, owners, entries)

    def sharing_tests(self, other: "Leaves") -> tuple["Leaves", "Leaves"]:
        """Return both sets of leaves with one table of tests."""
        if other.tests is self.tests:
            return self, other
        tests = self.tests.followed_by(other.tests)
        shifted = other.entries + np.int32(len(self.tests.axes))
        return self._replace(tests=tests), other._replace(tests=tests, entries=shifted)

    def followed_by(self, other: "Leaves") -> "Leaves":
        """Return these trees and then those of `other`, as one set of leaves."""
        first, second = self.sharing_tests(other)
        return Leaves(
            first.tests,
            np.append(first.trees, second.trees + first.n_trees),
            np.append(first.starts[:-1], second.starts + first.starts[-1]),
            np.append(first.entries, second.entries),
        )

    def overlaid(self, other: "Leaves") -> "Leaves":
        """Return leaves in which leaf i has both its own tests and those of leaf i of `other`."""
        first, second = self.sharing_tests(other)
        owners = np.append(first.owners, second.owners)
        entries = np.append(first.entries, second.entries)
        return Leaves.of_entries(first.tests, first.trees, owners, entries)

    def with_joint_axis(self, axes: Sequence[int], points: np.ndarray) -> "Leaves":
        """Return the leaves with several columns' tests moved to one new last column.

        Each bin of the new column is a row of `points`: a combination of the old columns' bins.
        """
        found = [self.tests_on(axis) for axis in axes]
        masks = [
            self.tests.passing(own, parts) for (_, own), parts in zip(found, points.T, strict=True)
        ]
        joint = AxisTests(
            np.concatenate([leaves for leaves, _ in found]), np.packbits(np.vstack(masks), axis=1)
        )
        n_known = [*self.tests.n_known, len(points)]
        n_parts = [*np.diff(self.tests.part_starts), len(points)]
        by_axis = {len(n_parts) - 1: joint} if len(joint.leaves) else {}
        return self.without(axes).overlaid(Leaves.of(n_known, n_parts, self.trees, by_axis))


class Inequality(NamedTuple):
    """The constraint that `gains`, summed over the leaves that a row reaches, is ≥ `least`."""

    gains: np.ndarray
    least: float


class Problem(NamedTuple):
    """Inequalities on leaves that one row must all meet. The first is the likeliest to fail."""

    leaves: Leaves
    inequalities: Sequence[Inequality]
    is_band: bool = False
    """Whether the first bounds the gap between two scores that the rest put across a cut-off."""

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the gains by leaf and inequality, and each `least`. There is at least one."""
        always = Inequality(np.zeros(self.leaves.n_leaves), 0)
        gains, leasts = zip(*self.inequalities or [always], strict=True)
        return np.column_stack(gains).astype(np.float64), np.array(leasts, np.float64)


def _arrays(axis: int, sets: np.ndarray, n_parts: int) -> tuple[np.ndarray, ...]:
    """Return the fields of `Tests` from `axes` on, for tests of the column at index `axis`.

    Each row of `sets` gives the bins that pass a test, as in `AxisTests`. There are `n_parts` bins.
    """
    axes = np.full(len(sets), axis, np.int64)
    if sets.dtype != np.uint8:
        firsts, lasts, takes_missing = sets.T.astype(np.int64)
        no_masks = np.full(len(sets), NO_MASK, np.int64), np.empty(0, bool)
        return axes, firsts, lasts, takes_missing == 1, *no_masks
    zeros = np.zeros(len(sets), np.int64)
    masks = np.unpackbits(sets, axis=1, count=n_parts).astype(bool)
    mask_starts = n_parts * np.arange(len(sets), dtype=np.int64)
    return axes, zeros, zeros, zeros == 1, mask_starts, masks.ravel()
