"""The tests of another library's trees, on the features that the library itself is given."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree._tree import Tree as SklearnTree

LEAF = -1
"""In place of a child."""
FLOAT32_INTEGERS = 2**24
"""A float32 holds every integer up to this size."""


@dataclass(frozen=True, eq=False)
class ForeignSplits:
    """The arrays have an entry for each node, of one tree or of several."""

    n_features: int
    children: np.ndarray
    """The left one and the right one."""
    features: np.ndarray
    thresholds: np.ndarray
    """A value goes left if it is at most this, once it has been rounded to `number_type`."""
    missing_left: np.ndarray
    weights: np.ndarray
    """Whatever the library keeps of how many training rows reached the node."""
    number_type: type[np.floating]
    subsets: Mapping[int, np.ndarray] = field(default_factory=dict)
    """By node, the codes that go left in a test of categories. Any other goes right."""
    categories: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    """By feature, the categories that the library itself encodes, in the order of their codes.
    Any other counts as missing."""
    coded_features: Collection[int] = ()
    """Those of them whose values are their own codes, even where they are not listed."""
    zero_up_to: float = 0.0
    """A value of at most this size is read as 0."""
    absent_is_missing: bool = False
    """Whether what a sparse matrix leaves out is missing, and not 0."""
    missing_code: float | None = None
    """A feature's value that counts as missing, once both are rounded to `number_type`."""

    @staticmethod
    def of_sklearn(trees: Sequence[SklearnTree]) -> "ForeignSplits":
        children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
        return ForeignSplits(
            trees[0].n_features,
            joined_children(children),
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate([tree.missing_go_to_left for tree in trees]) == 1,
            np.concatenate([tree.weighted_n_node_samples for tree in trees]),
            np.float32,
        )

    def numbers(self, feature: int, values: np.ndarray) -> np.ndarray:
        """A feature's values as the library reads them."""
        if feature in self.categories and feature not in self.coded_features:
            known = pd.Index(self.categories[feature], dtype=object)
            codes = known.get_indexer(pd.Index(values, dtype=object))
            return np.where(codes < 0, np.nan, codes)
        with np.errstate(over="ignore"):
            numbers = values.astype(self.number_type).astype(np.float64)
        return np.where(np.abs(numbers) <= self.zero_up_to, 0.0, numbers)

    def go_left(self, numbers: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """The last axis of `numbers` has one for each node."""
        is_left = numbers <= self.thresholds[nodes]
        if self.subsets:
            for place, node in enumerate(nodes.tolist()):
                if node in self.subsets:
                    is_left[..., place] = np.isin(numbers[..., place], self.subsets[node])
        return np.where(np.isnan(numbers), self.missing_left[nodes], is_left)

    def last_left(self, nodes: np.ndarray) -> np.ndarray:
        """The largest float64 that goes left at each node. Inf if all do, and -inf if none does."""
        limits = self.thresholds[nodes]
        if self.zero_up_to:
            below_zero = np.nextafter(-self.zero_up_to, -np.inf)
            near_zero = np.where(limits < 0, below_zero, self.zero_up_to)
            limits = np.where(np.abs(limits) <= self.zero_up_to, near_zero, limits)
        if self.number_type is np.float64:
            return limits
        with np.errstate(over="ignore", invalid="ignore"):
            nearest = limits.astype(np.float32)
            below = np.where(nearest > limits, np.nextafter(nearest, -np.inf), nearest)
            middle = below.astype(np.float64) / 2 + np.nextafter(below, np.inf) / np.float64(2)
            rounds_down = middle.astype(np.float32) == below
            last = np.where(rounds_down, middle, np.nextafter(middle, -np.inf))
        return np.where(np.isfinite(middle), last, np.where(limits < 0, -np.inf, np.inf))


def joined_children(by_tree: Sequence[np.ndarray]) -> np.ndarray:
    """Each tree's `children`, numbered through from tree to tree."""
    starts = tree_starts(by_tree)
    shifted = (
        np.where(own == LEAF, LEAF, own + at) for own, at in zip(by_tree, starts, strict=True)
    )
    return np.concatenate(list(shifted))


def tree_starts(by_tree: Sequence[np.ndarray]) -> np.ndarray:
    """Where each tree starts, once these arrays with an entry for each node are joined."""
    sizes = np.array([len(own) for own in by_tree], np.int64)
    return np.cumsum(sizes) - sizes


def codes_in_bitset(words: np.ndarray) -> np.ndarray:
    """The positions of the bits that are set in a row of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
