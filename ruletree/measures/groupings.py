"""The groups of people that an audit or a comparison of models looks at."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.limits import MAX_GROUPS
from ruletree._base.tables import Table, as_table, column_at, column_names, refuse_reordered
from ruletree._base.wording import exact_text
from ruletree.columns.column import sorted_labels
from ruletree.data.per_row import as_series
from ruletree.model.core.labels import ColumnLabels

_MAX_NUMBERS_AS_GROUPS = 10


@dataclass(frozen=True)
class Grouping:
    """A division of the rows into groups, by one sensitive feature or by two."""

    name: str
    group_names: tuple[str, ...]
    codes: tuple[int, ...]
    """For each row, the position of its group among the names."""
    crossed: tuple[str, ...] = ()
    """The names of the two features, if the grouping is the intersection of two."""

    def title(self, labels: ColumnLabels) -> str:
        """Return the feature's display name, or both features' names joined by "and"."""
        return " and ".join(map(labels, self.crossed or [self.name]))

    @staticmethod
    def of(name: str, values: pd.Series) -> "Grouping":
        """Group rows by value, or by quartile if over ten distinct numbers. Missing is a group."""
        if values.dtype.kind in "iuf" and values.nunique() > _MAX_NUMBERS_AS_GROUPS:
            labels, codes = _quartiles(values)
        else:
            labels, codes = _categories(name, values)
        if len(labels) > MAX_GROUPS:
            raise RuletreeError(
                f"{name!r} has {len(labels):,} groups, past the limit of {MAX_GROUPS}."
            )
        codes = np.where(values.isna(), len(labels), codes)
        labels.append("(not recorded)")
        occurring, codes = np.unique(codes, return_inverse=True)
        return Grouping(name, tuple(labels[code] for code in occurring), tuple(codes.tolist()))

    def renamed(self, labels: ColumnLabels) -> "Grouping":
        """Return a copy in which the groups have their display names."""
        shown = tuple(str(labels.value(self.name, group)) for group in self.group_names)
        return Grouping(self.name, shown, self.codes)

    def crossed_with(self, other: "Grouping") -> "Grouping":
        """Combine two groupings, with a group for each pair of groups that some row is in."""
        pairs, codes = np.unique(
            np.column_stack([self.codes, other.codes]), axis=0, return_inverse=True
        )
        names = (f"{self.group_names[own]}, {other.group_names[its]}" for own, its in pairs)
        crossed = (self.name, other.name)
        return Grouping(" and ".join(crossed), tuple(names), tuple(codes.ravel().tolist()), crossed)

    @cached_property
    def _code_array(self) -> np.ndarray:
        return np.array(self.codes)

    @property
    def names_by_row(self) -> np.ndarray:
        """The name of each row's group."""
        return np.take(self.group_names, self._code_array)

    def members(self, among: np.ndarray | bool = True) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each group's name and a mask of its rows, restricted to the mask `among`."""
        for code, name in enumerate(self.group_names):
            yield name, (self._code_array == code) & among

    def counts(self, is_counted: np.ndarray) -> np.ndarray:
        """Count the rows of each group for which `is_counted` is true."""
        return np.bincount(self._code_array[is_counted], minlength=len(self.group_names))


def _quartiles(values: pd.Series) -> tuple[list[str], np.ndarray]:
    known = values.dropna().to_numpy(float)
    edges = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="lower"))
    ends = [exact_text(edge) for edge in edges]
    between = [f"over {low} to {high}" for low, high in pairwise(ends)]
    codes = np.searchsorted(edges, values.to_numpy(float, na_value=np.nan))
    return [f"up to {ends[0]}", *between, f"over {ends[-1]}"], codes


def _categories(name: str, values: pd.Series) -> tuple[list[str], np.ndarray]:
    def as_text(value: object) -> str:
        return exact_text(value) if isinstance(value, float) else str(value)

    if values.dtype == object:  # Then 1 and True are equal, but have different texts.
        values = values.map(as_text, na_action="ignore")
    places, distinct = pd.factorize(values)
    texts = [*map(as_text, distinct.astype(object))]
    labels = [str(label) for label in sorted_labels(set(texts), name)]
    return labels, pd.Index(labels, dtype=object).get_indexer([*texts, None])[places]


def groupings_from(sensitive_features: Any, X: Table) -> list[Grouping]:
    """Read the option `sensitive_features`: names of columns of `X`, or the values themselves."""
    if sensitive_features is None:
        return []
    table = as_table(X)
    if isinstance(sensitive_features, Mapping):
        return [
            _given_groupings(own, table, str(name))[0] for name, own in sensitive_features.items()
        ]
    listed = [sensitive_features] if isinstance(sensitive_features, str) else sensitive_features
    if _are_column_names(listed, table):
        return [column_grouping(name, table) for name in dict.fromkeys(listed)]
    return _given_groupings(sensitive_features, table)


def _given_groupings(sensitive_features: Any, table: Table, name: str = "") -> list[Grouping]:
    if not name and len(np.shape(sensitive_features)) == 2:
        values = as_table(sensitive_features)
    else:
        name = name or getattr(sensitive_features, "name", None) or "group"
        values = as_series(sensitive_features, "sensitive_features").to_frame(name)
    if values.shape[0] != table.shape[0]:
        raise RuletreeError(
            f"sensitive_features has {values.shape[0]:,} rows, but X has {table.shape[0]:,}."
        )
    refuse_reordered("sensitive_features", sensitive_features, table)
    names = column_names(values) or [f"group {number + 1}" for number in range(values.shape[1])]
    return [
        Grouping.of(name, column_at(values, position).infer_objects())
        for position, name in enumerate(names)
    ]


def column_grouping(name: str, X: Table) -> Grouping:
    """Group the rows by one of the table's columns."""
    table = as_table(X)
    names = column_names(table) or []
    if name not in names:
        raise RuletreeError(f"sensitive_features: {unknown_name_error('column', name, names)}")
    return Grouping.of(name, column_at(table, names.index(name)))


def _are_column_names(listed: object, table: Table) -> bool:
    """Say whether a list holds column names, as opposed to one group label for each row."""
    if not isinstance(listed, list | tuple) or not all(isinstance(item, str) for item in listed):
        return False
    return len(listed) != table.shape[0] or set(listed) <= set(column_names(table) or ())
