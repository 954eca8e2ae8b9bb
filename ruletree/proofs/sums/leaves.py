"""The leaves of a sum's trees as boxes in a `Space`, in arrays that compiled code can read.

A leaf is a list of tests, and a test is a set of one axis's parts. Every point passes the tests of
exactly one leaf in each tree.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import inlined

NO_MASK = -1


class Tests(NamedTuple):
    """A table of tests. Each is a run of known parts, with or without the missing one, or a mask.

    Masks can say anything, but a forest has thousands of parts on an axis, and as many tests.
    """

    n_known: np.ndarray
    """The number of each axis's parts that are neither missing nor unknown. They come first."""
    part_starts: np.ndarray
    """The start of each axis, and the end of the last, when all parts are numbered through."""
    axes: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray
    takes_missing: np.ndarray
    mask_starts: np.ndarray
    masks: np.ndarray

    def passing(self, tests: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Return for each of these tests of one axis whether each of these parts passes it."""
        tests = tests[:, None]
        in_run = (self.firsts[tests] <= parts) & (parts <= self.lasts[tests])
        in_run |= self.takes_missing[tests] & (parts >= self.n_known[self.axes[tests]])
        has_mask = self.mask_starts[tests[:, 0]] != NO_MASK
        in_run[has_mask] = self.masks[self.mask_starts[tests[has_mask]] + parts]
        return in_run

    def followed_by(self, other: "Tests") -> "Tests":
        """Join two tables. The other's axes, which start with these, become those of both."""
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
    """The tests of one axis on the paths to some leaves. A leaf may be listed several times."""

    leaves: np.ndarray
    sets: np.ndarray
    """A line for each test: a mask as `np.packbits` gives it, or (first, last, takes missing)."""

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
    """The leaves of some trees, each as the tests that a point must pass to reach it."""

    tests: Tests
    trees: np.ndarray
    """The tree of each leaf, in rising order."""
    starts: np.ndarray
    """The start of each leaf's tests: leaf i has `entries[starts[i] : starts[i + 1]]`."""
    entries: np.ndarray

    @staticmethod
    def of(
        n_known: Sequence[int],
        n_parts: Sequence[int],
        trees: np.ndarray,
        by_axis: Mapping[int, AxisTests],
    ) -> "Leaves":
        """Gather the tests of each axis. A leaf gets at most one on each, and equal ones are
        shared.
        """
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
        """Make leaves from tests in any order, given the leaf that owns each."""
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
        """The leaf of each entry."""
        return np.repeat(np.arange(self.n_leaves), np.diff(self.starts))

    def take(self, chosen: np.ndarray) -> "Leaves":
        sizes = self.starts[chosen + 1] - self.starts[chosen]
        starts = np.append(0, np.cumsum(sizes))
        places = np.repeat(self.starts[chosen] - starts[:-1], sizes) + np.arange(starts[-1])
        return Leaves(self.tests, self.trees[chosen], starts, self.entries[places])

    def tests_on(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the leaves that test an axis, and the test of each."""
        is_on_axis = self.tests.axes[self.entries] == axis
        return self.owners[is_on_axis], self.entries[is_on_axis]

    def without(self, axes: Sequence[int]) -> "Leaves":
        """Drop every test on these axes, as if it were passed."""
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
        """Append the other's trees to these."""
        first, second = self.sharing_tests(other)
        return Leaves(
            first.tests,
            np.append(first.trees, second.trees + first.n_trees),
            np.append(first.starts[:-1], second.starts + first.starts[-1]),
            np.append(first.entries, second.entries),
        )

    def overlaid(self, other: "Leaves") -> "Leaves":
        """Give each leaf also the tests of the other's leaf of the same number."""
        first, second = self.sharing_tests(other)
        owners = np.append(first.owners, second.owners)
        entries = np.append(first.entries, second.entries)
        return Leaves.of_entries(first.tests, first.trees, owners, entries)

    def with_joint_axis(self, axes: Sequence[int], points: np.ndarray) -> "Leaves":
        """Move the tests on some axes to a new last axis, whose parts are these points."""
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
    """The demand that the gains of the leaves that a point reaches add up to at least `least`."""

    gains: np.ndarray
    least: float


class Problem(NamedTuple):
    """Inequalities that one point must meet together. The first is the likeliest to fail."""

    leaves: Leaves
    inequalities: Sequence[Inequality]
    is_band: bool = False
    """Whether the first is how far apart two paired sums are, which the others put on either side
    of a cut-off."""

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the gains by leaf and inequality, and the least sums. There is at least one."""
        always = Inequality(np.zeros(self.leaves.n_leaves), 0)
        gains, leasts = zip(*self.inequalities or [always], strict=True)
        return np.column_stack(gains).astype(np.float64), np.array(leasts, np.float64)


def _arrays(axis: int, sets: np.ndarray, n_parts: int) -> tuple[np.ndarray, ...]:
    """Return the fields of `Tests` from `axes` on, for some sets of one axis's parts."""
    axes = np.full(len(sets), axis, np.int64)
    if sets.dtype != np.uint8:
        firsts, lasts, takes_missing = sets.T.astype(np.int64)
        no_masks = np.full(len(sets), NO_MASK, np.int64), np.empty(0, bool)
        return axes, firsts, lasts, takes_missing == 1, *no_masks
    zeros = np.zeros(len(sets), np.int64)
    masks = np.unpackbits(sets, axis=1, count=n_parts).astype(bool)
    mask_starts = n_parts * np.arange(len(sets), dtype=np.int64)
    return axes, zeros, zeros, zeros == 1, mask_starts, masks.ravel()
