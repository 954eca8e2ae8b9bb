"""Labelled rows, checked and encoded for a learner."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.tables import Table, as_table, take_rows
from ruletree._base.wording import Label
from ruletree.columns.description import UNDESCRIBED, attached_descriptions
from ruletree.columns.hashing import column_ranks, row_hashes
from ruletree.columns.rows import Rows
from ruletree.columns.schema import MissingCounts, Schema
from ruletree.data.identifiers import is_id, is_id_like
from ruletree.data.inference import ColumnSelection, learn_schema
from ruletree.data.per_row import (
    as_targets,
    as_weights,
    check_follow_up,
    weights_in_rows,
    whole_if_nearly,
)
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.outcome import Outcome

ClassWeight = Mapping[Any, float] | str | None
"""A weight by class, or "balanced"."""


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """A training set: encoded rows, with their targets and weights."""

    schema: Schema
    target: Outcome
    rows: Rows
    y: np.ndarray
    """The outcomes, as `target` encodes them."""
    weights: np.ndarray
    """The number of rows that each row counts as (effective rows, if fractional). All positive."""
    class_weights: np.ndarray
    """What an error on a row of each class costs. Empty for a numeric target."""
    column_ranks: np.ndarray = field(default_factory=lambda: np.empty(0), kw_only=True)
    """Each column's rank in an order set by its values, not its position. Samples inherit it."""

    def __post_init__(self) -> None:
        if not len(self.column_ranks):
            ranks = column_ranks(self.rows, self.y, self.copies, list(self.schema.positions))
            vars(self).update(column_ranks=ranks)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows' positions in a pseudo-random order by content, with equal rows together."""
        hashes, weights = self.hashes, self.weights
        return np.argsort(hashes) if np.ptp(weights) == 0 else np.lexsort((weights, hashes))

    @cached_property
    def hashes(self) -> np.ndarray:
        """A hash of each row together with its outcome."""
        return row_hashes(self.rows, self.y, ranks=self.column_ranks)

    @cached_property
    def copies(self) -> np.ndarray:
        """The number of equal rows that each row stands for: its weight, if all are whole."""
        return self.weights if np.all(self.weights % 1 == 0) else np.ones(len(self))

    @property
    def squared_weights(self) -> np.ndarray:
        """Each row's squared weight, for a variance. A count of n is n rows of weight 1."""
        return self.weights**2 if self.target.has_sampling_weights else self.weights

    def column_order(self, left_out: Collection[int] = ()) -> np.ndarray:
        """Return column positions in tie-breaking order, without id columns and `left_out`."""
        order = np.argsort(self.column_ranks)
        return order[~np.isin(order, [*left_out, *self.id_columns])]

    @cached_property
    def costs(self) -> np.ndarray:
        """The cost of an error on each row: its weight times that of its class."""
        return self.target.costs(self.y, self.weights, self.class_weights)

    @cached_property
    def id_columns(self) -> list[int]:
        """The positions of the columns that are ids, which no tree or rule may test."""
        if self.rows.is_sparse:
            return []
        columns = enumerate(self.schema.columns)
        return [index for index, column in columns if is_id(column, self.rows.column(index))]

    @property
    def columns_with_missing(self) -> set[str]:
        """The names of the columns that have a missing value."""
        if self.rows.is_sparse:
            return set()
        has_missing = np.isnan(self.rows.values).any(axis=0)
        return {self.schema.columns[index].name for index in np.flatnonzero(has_missing)}

    def take(self, positions: np.ndarray) -> "LabelledRows":
        """Return the rows at these positions."""
        rows = Rows(self.rows.values[positions])
        return replace(self, rows=rows, y=self.y[positions], weights=self.weights[positions])

    def part(self, shares: np.ndarray) -> "LabelledRows":
        """Return the rows with their weights multiplied by `shares`, dropping those with 0."""
        weights = whole_if_nearly(self.weights * shares)
        return replace(self, weights=weights).take(np.flatnonzero(shares))


def learn_training(
    X: Table,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    kind: type[Outcome] = Classes,
    categorical_features: ColumnSelection | None = None,
    feature_names: Iterable[object] | None = None,
    class_weight: ClassWeight = None,
) -> LabelledRows:
    """Infer the schema and the target (of class `kind`), and return the encoded training set."""
    check_follow_up(y, kind)
    table, labels, weights, weighting = _weighted_rows(X, y, sample_weight)
    schema = learn_schema(table, categorical_features, feature_names)
    name = getattr(y, "name", None)
    name = name if isinstance(name, str) and name else kind.default_name
    description = attached_descriptions(y).get(name, UNDESCRIBED)
    target = replace(kind.learn(labels, name, description), **weighting)
    encoded = target.encode(labels)
    target = target.with_digits_for(encoded).with_rarest_class(encoded, weights)
    class_weights = _class_weights(class_weight, target.classes, encoded, weights)
    rows = schema.encode(table)
    schema = replace(schema, missing_in_training=MissingCounts.of(rows, range(len(schema.columns))))
    training = LabelledRows(schema, target, rows, encoded, weights, class_weights)
    for index, column in enumerate(schema.columns if schema.named else ()):
        if is_id_like(column, rows.column(index)):
            advice = "If it is one, leave it out, as what is learnt from it does not carry over."
            if index in training.id_columns:
                advice = "Trees, rules and scorecards leave it out, and other models should."
            warn(
                f"Column {column.name!r} looks like an id: nearly every row has its own value. "
                + advice
            )
    return training


def match_training(
    X: Table,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    schema: Schema,
    target: Outcome,
    needed: Collection[int] | None = None,
    is_not_columns: Collection[int] = (),
) -> LabelledRows:
    """Encode labelled rows with the schema and target of a model that is already fitted."""
    table, labels, weights, weighting = _weighted_rows(X, y, sample_weight)
    rows = schema.encode(table, needed, is_not_columns=is_not_columns)
    encoded = target.encode(labels)
    target = replace(target, **weighting).with_rarest_class(encoded, weights)
    return LabelledRows(schema, target, rows, encoded, weights, np.ones(len(target.classes)))


def _weighted_rows(
    X: Table, y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Table, pd.Series, np.ndarray, dict[str, Any]]:
    """Return the checked table, outcomes and weights, without the rows of weight 0.

    The fourth result has the `Outcome` fields `weighted` and `has_sampling_weights`.
    """
    table = as_table(X)
    if 0 in table.shape:
        raise RuletreeError(f"The table has no {'columns' if table.shape[0] else 'rows'}.")
    labels = as_targets(y, table)
    weights = as_weights(sample_weight, table, y)
    if not weights.all():
        kept = np.flatnonzero(weights)
        table, labels, weights = take_rows(table, kept), labels.iloc[kept], weights[kept]
    weights, are_sampling = weights_in_rows(weights)
    weighting = {"weighted": bool(np.any(weights != 1)), "has_sampling_weights": are_sampling}
    return table, labels, weights, weighting


def _class_weights(
    given: ClassWeight, classes: tuple[Label, ...], y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the weight of each class, as scikit-learn's `class_weight` means it."""
    if not isinstance(given, Mapping):
        if given != "balanced":
            return np.ones(len(classes))
        ascending = np.argsort(weights)  # So that the sums do not depend on the rows' order.
        totals = np.bincount(y[ascending], weights[ascending])
        return totals.sum() / (len(totals) * totals)
    # A fold may lack a class, so unknown keys are allowed if every class present has a weight.
    unknown = [label for label in given if label not in classes]
    if unknown and not all(label in given for label in classes):
        raise RuletreeError(f"class_weight: {unknown_name_error('class', unknown[0], classes)}")
    listed = [given.get(label, 1.0) for label in classes]
    are_valid = all(isinstance(weight, Real) and 0 <= weight < np.inf for weight in listed)
    if not (are_valid and any(listed)):
        raise RuletreeError("class_weight must be finite numbers, not negative and not all zero.")
    return np.array(listed, np.float64)
