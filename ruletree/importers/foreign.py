"""Another library's trees in one common layout, before translation into the user's columns."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table, as_table, default_names, is_sparse, python_scalar
from ruletree._base.wording import Label
from ruletree.model.sums.ensemble_schema import Reading, names_in_table, only_codes_error
from ruletree.model.sums.imported import Origin
from ruletree.model.sums.sum import Link

LEAF = -1
"""The child index that marks a node as a leaf."""
INSTEAD = "extract_rules can imitate it instead."
"""The sentence that ends a refusal to import."""


class Damaged(Exception):
    """The error for a booster whose file or description does not hold whole trees."""


def require(holds: object, fault: str) -> None:
    """Raise `Damaged` if `holds` is false. `fault` completes the message "… is damaged: "."""
    if not holds:
        raise Damaged(fault)


def not_importable(what: str, why: str = "") -> RuletreeError:
    """Make the error "`what` cannot be imported exactly: `why`", for a model or an option."""
    reason = f": {why}" if why else ""
    return RuletreeError(f"{what} cannot be imported exactly{reason}. {INSTEAD}")


@dataclass(frozen=True, eq=False)
class ForeignNodes:
    """The nodes of one binary tree or of several, with an entry for each node in every array."""

    children: np.ndarray
    """The indices of each node's left and right child, which are `LEAF` in a leaf."""
    features: np.ndarray
    thresholds: np.ndarray
    """The largest value that goes left, as the library reads values."""
    missing_left: np.ndarray
    weights: np.ndarray
    """The library's measure of the training rows at each node: a count, a weight or a Hessian."""
    values: np.ndarray
    """Each leaf's output, as a row with one number, or with one for each class."""
    subsets: Mapping[int, np.ndarray] = field(default_factory=dict)
    """For each categorical split, by node, the category codes that go left. Others go right."""
    roots: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))

    @staticmethod
    def none() -> "ForeignNodes":
        empty = np.empty(0, np.int64)
        return ForeignNodes(empty, empty, empty, empty, empty, empty, roots=empty)

    @staticmethod
    def joined(trees: Sequence["ForeignNodes"]) -> "ForeignNodes":
        """Concatenate single trees, renumbering their nodes consecutively."""
        sizes = np.array([len(tree.children) for tree in trees], np.int64)
        roots = np.cumsum(sizes) - sizes
        arrays = {
            name: np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children", "features", "thresholds", "missing_left", "weights", "values")
        }
        arrays["children"] += np.repeat(roots, sizes)[:, None] * (arrays["children"] != LEAF)
        subsets = {
            int(root + node): codes
            for tree, root in zip(trees, roots, strict=True)
            for node, codes in tree.subsets.items()
        }
        return ForeignNodes(**arrays, subsets=subsets, roots=roots)

    def go_left(self, numbers: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Tell which feature values go left. `numbers[..., i]` is tested at node `nodes[i]`."""
        is_left = numbers <= self.thresholds[nodes]
        for place, node in enumerate(nodes.tolist() if self.subsets else ()):
            if node in self.subsets:
                is_left[..., place] = np.isin(numbers[..., place], self.subsets[node])
        return np.where(np.isnan(numbers), self.missing_left[nodes], is_left)


@dataclass(frozen=True, eq=False)
class ForeignEnsemble:
    """Another library's trees, which split on features: the output of any pipeline steps."""

    nodes: ForeignNodes
    link: Link
    origin: Origin
    n_features: int
    names: Sequence[str] | None
    """The features' names, if it was fitted on named ones."""
    classes: Sequence[Label]
    """The classes in the order of its outputs. Empty if it predicts a number."""
    number_type: type[np.floating]
    """The type that a value is rounded to before it is compared with a threshold."""
    first_scores: np.ndarray | None = None
    """The index of the raw score that each tree adds to. By default they are taken in turn."""
    categories: Mapping[int, Sequence[Any] | np.ndarray] = field(default_factory=dict)
    """By feature, the categories that the library itself encodes, in the order of their codes.
    NaN and any other value count as missing, but a None that is listed does not."""
    coded_features: Collection[int] = ()
    """The categorical features that are given as integer codes, and not as category names."""
    ordered_features: Collection[int] = ()
    """The categorical features that are split by a threshold on their codes."""
    zero_up_to: float = 0.0
    """A value whose magnitude is at most this is read as 0."""
    absent: float = 0.0
    """The value of an entry that a sparse matrix does not store: 0, or NaN in XGBoost."""
    reading: Reading = field(default_factory=Reading)
    """The library's quirks in reading a table, such as a missing-value code, for the import."""
    notes: Sequence[str] = ()
    """Warnings about how a file was understood."""
    coefficients: np.ndarray | None = None
    """For a linear model, which has no nodes, the weight of each feature in each score."""

    def columns_in(self, features: Table | None) -> list["GivenColumn"]:
        """Return each feature's column in `features`, matched by name, or else by position."""
        table = None if features is None else as_table(features)
        frame = pd.DataFrame(None if is_sparse(table) else table)
        names = default_names(self.n_features) if self.names is None else self.names
        keys: Sequence[Hashable] = range(self.n_features)
        if self.names is not None and all(isinstance(name, str) for name in frame.columns):
            keys = names_in_table(names, list(frame)) if self.origin.respells_names else names
        else:
            frame = frame.set_axis(range(frame.shape[1]), axis=1)
        cells, absent = dict(frame.items()), pd.Series([], dtype=object)
        return list(map(GivenColumn, names, (cells.get(key, absent) for key in keys)))

    def read_numbers(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Convert a feature's values to the numbers or category codes that splits compare."""
        if feature in self.categories and feature not in self.coded_features:
            known = pd.Index(self.categories[feature], dtype=object)
            codes = known.get_indexer(pd.Index(values, dtype=object))
            is_nan = [isinstance(value, float) and isnan(value) for value in values.tolist()]
            return np.where((codes < 0) | np.array(is_nan), np.nan, codes)
        with np.errstate(over="ignore"):
            numbers = values.astype(self.number_type).astype(np.float64)
        return np.where(np.abs(numbers) <= self.zero_up_to, 0.0, numbers)

    def last_left(self, nodes: np.ndarray) -> np.ndarray:
        """Return the largest float64 that goes left at each node: inf for all, -inf for none."""
        limits = self.nodes.thresholds[nodes]
        if self.zero_up_to:
            below_zero = np.nextafter(-self.zero_up_to, -np.inf)
            near_zero = np.where(limits < 0, below_zero, self.zero_up_to)
            limits = np.where(np.abs(limits) <= self.zero_up_to, near_zero, limits)
        return limits if self.number_type is np.float64 else last_rounding_within(limits)


def float32_at_most(limits: np.ndarray) -> np.ndarray:
    """Round each limit down to a float32."""
    nearest = limits.astype(np.float32)
    return np.where(nearest > limits, np.nextafter(nearest, -np.inf), nearest)


def last_rounding_within(limits: np.ndarray) -> np.ndarray:
    """Return the largest float64 that is at most each limit once it is rounded to a float32.

    That lies half-way to the next float32. Near 2**24 these are 2 apart, so for the limit 16777216
    it is 16777217, which is a tie and rounds to the even neighbour below.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        below = float32_at_most(limits)
        middle = below.astype(np.float64) / 2 + np.nextafter(below, np.inf) / np.float64(2)
        last = np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))
    return np.where(np.isfinite(middle), last, np.where(limits < 0, -np.inf, np.inf))


def codes_in_bitset(words: np.ndarray) -> np.ndarray:
    """Return the positions of the bits that are set in a row of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


@dataclass(frozen=True, eq=False)
class GivenColumn:
    """One feature's column in the user's rows, which may name categories that a file lacks."""

    name: str
    cells: pd.Series
    """The column's values. Empty if no rows were given, or if they lack this feature."""

    @property
    def categories(self) -> list[Any] | None:
        """The categories in the order of their codes, if the cells have pandas' category type."""
        is_typed = isinstance(self.cells.dtype, pd.CategoricalDtype)
        return self.cells.cat.categories.tolist() if is_typed else None

    @cached_property
    def values(self) -> list[Any]:
        """The different values in the cells, without missing ones."""
        return list(map(python_scalar, self.cells.dropna().unique())) if len(self.cells) else []

    def known_codes(self, listed: Collection[int]) -> list[int]:
        """Return the union of the `listed` codes and those in the cells. Text is an error."""
        if any(isinstance(value, str) for value in self.values):
            raise only_codes_error(self.name)
        numbers = (value for value in self.values if isinstance(value, int | float) and value >= 0)
        return sorted({*listed, *(int(value) for value in numbers if float(value).is_integer())})
