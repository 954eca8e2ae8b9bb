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
from ruletree._base.limits import MAX_CLASSES
from ruletree._base.tables import Table, as_table, refuse_reordered, take_rows
from ruletree._base.wording import Label, plural
from ruletree.columns.description import UNDESCRIBED, attached_descriptions
from ruletree.columns.missing_counts import MissingCounts
from ruletree.columns.plain_values import sorted_labels
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.identifiers import is_id, is_id_like
from ruletree.data.inference import ColumnSelection, learn_schema
from ruletree.data.ordering import canonical_order, column_ranks, row_hashes
from ruletree.data.per_row import as_series, as_weights, refuse_missing
from ruletree.data.weights import weights_in_rows, whole_if_nearly
from ruletree.outcomes.kinds import outcome_of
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
    """Class codes, or the numbers to predict."""
    weights: np.ndarray
    """How many rows each row stands for, or effective rows. All are positive."""
    class_weights: np.ndarray
    """What an error on a row of each class costs. Empty for a numeric target."""
    column_ranks: np.ndarray = field(default_factory=lambda: np.empty(0), kw_only=True)
    """Each column's place in an order that depends on the content alone. A sample inherits it."""

    def __post_init__(self) -> None:
        if not len(self.column_ranks):
            ranks = column_ranks(self.rows, self.y, self.copies, list(self.schema.positions))
            vars(self).update(column_ranks=ranks)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows' positions, in an order that depends on their content alone."""
        return canonical_order(self.hashes, self.weights)

    @cached_property
    def hashes(self) -> np.ndarray:
        """Of each row with its target."""
        return row_hashes(self.rows, self.y, ranks=self.column_ranks)

    @cached_property
    def copies(self) -> np.ndarray:
        """How many equal rows each row is: its weight, if the weights are whole."""
        return self.weights if np.all(self.weights % 1 == 0) else np.ones(len(self))

    @property
    def squared_weights(self) -> np.ndarray:
        """What each row adds to a variance. A count is that many rows of weight 1."""
        return self.weights**2 if self.target.has_sampling_weights else self.weights

    def column_order(self, left_out: Collection[int] = ()) -> np.ndarray:
        """The columns but for these and the ids, in the order that settles ties and draws."""
        order = np.argsort(self.column_ranks)
        return order[~np.isin(order, [*left_out, *self.id_columns])]

    @cached_property
    def costs(self) -> np.ndarray:
        """Each row's weight times that of its class."""
        return self.weights * self.class_weights[self.y] if self.target.classes else self.weights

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
        """The rows at these positions."""
        rows = Rows(self.rows.values[positions])
        return replace(self, rows=rows, y=self.y[positions], weights=self.weights[positions])

    def part(self, shares: np.ndarray) -> "LabelledRows":
        """The rows with these shares of their weights. Those with none are left out."""
        weights = whole_if_nearly(self.weights * shares)
        return replace(self, weights=weights).take(np.flatnonzero(shares))


def learn_training(
    X: Table,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    numeric_target: bool = False,
    categorical_features: ColumnSelection | None = None,
    feature_names: Iterable[object] | None = None,
    class_weight: ClassWeight = None,
) -> LabelledRows:
    """Learn the schema and the classes from the rows that have weight, and encode those rows."""
    table, labels, weights = _weighted_rows(X, y, sample_weight)
    schema = learn_schema(table, categorical_features, feature_names)
    name = getattr(y, "name", None)
    if not (isinstance(name, str) and name):
        name = "target" if numeric_target else "class"
    classes = () if numeric_target else learn_classes(labels, name)
    description = attached_descriptions(y).get(name, UNDESCRIBED)
    target = outcome_of(name, classes, description=description)
    target, weights = _counted_in_rows(target, weights)
    encoded = target.encode(labels)
    target = target.with_digits_for(encoded).with_rarest_class(encoded, weights)
    class_weights = _class_weights(class_weight, target, encoded, weights)
    rows = schema.encode(table)
    missing = MissingCounts.of(rows, range(len(schema.columns)))
    schema = replace(schema, missing_in_training=missing)
    training = LabelledRows(schema, target, rows, encoded, weights, class_weights)
    if schema.named:
        _warn_of_ids(training)
    return training


def _warn_of_ids(training: LabelledRows) -> None:
    for index, column in enumerate(training.schema.columns):
        if is_id_like(column, training.rows.column(index)):
            advice = "If it is one, leave it out, as what is learnt from it does not carry over."
            if index in training.id_columns:
                advice = "Trees, rules and scorecards leave it out, and other models should."
            warn(
                f"Column {column.name!r} looks like an id: nearly every row has its own value. "
                + advice
            )


def match_training(
    X: Table,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    schema: Schema,
    target: Outcome,
    needed: Collection[int] | None = None,
    is_not_columns: Collection[int] = (),
) -> LabelledRows:
    """Encode labelled rows as a model that is already fitted sees them."""
    table, labels, weights = _weighted_rows(X, y, sample_weight)
    target, weights = _counted_in_rows(target, weights)
    rows = schema.encode(table, needed, is_not_columns=is_not_columns)
    encoded = target.encode(labels)
    target = target.with_rarest_class(encoded, weights)
    return LabelledRows(schema, target, rows, encoded, weights, np.ones(len(target.classes)))


def _counted_in_rows(target: Outcome, weights: np.ndarray) -> tuple[Outcome, np.ndarray]:
    """The weights as numbers of rows, and a target that says what kind of rows those are."""
    weights, are_sampling = weights_in_rows(weights)
    weighted = bool(np.any(weights != 1))
    return replace(target, weighted=weighted, has_sampling_weights=are_sampling), weights


def as_targets(y: ArrayLike | None, X: Table) -> pd.Series:
    """The targets of `X` as a Series without missing values, of the type that its values have."""
    if y is None:
        raise RuletreeError("This estimator requires y to be passed, but the target y is None.")
    labels = as_outcomes(y, X)
    refuse_missing(labels, "The target y")
    return labels


def as_outcomes(y: ArrayLike | None, X: Table) -> pd.Series:
    """The same, where some may be missing. Without `y`, all are."""
    table = as_table(X)
    if y is None:
        return pd.Series([None] * table.shape[0], dtype=object)
    refuse_reordered("the target", y, table)
    labels = as_series(y, "y")
    if len(labels) != table.shape[0]:
        raise RuletreeError(f"X has {plural(table.shape[0], 'row')}, but y has {len(labels)}.")
    return labels.infer_objects()


def _weighted_rows(
    X: Table, y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Table, pd.Series, np.ndarray]:
    """The table, the targets and the weights, without the rows of weight 0."""
    table = as_table(X)
    if 0 in table.shape:
        raise RuletreeError(f"The table has no {'columns' if table.shape[0] else 'rows'}.")
    labels = as_targets(y, table)
    weights = as_weights(sample_weight, table, y)
    if not weights.all():
        kept = np.flatnonzero(weights)
        table = take_rows(table, kept)
        labels = labels.iloc[kept]
        weights = weights[kept]
    return table, labels, weights


def learn_classes(labels: pd.Series, name: str) -> tuple[Label, ...]:
    classes = sorted_labels(labels.unique(), name)
    if len({isinstance(label, str) for label in classes}) > 1:
        raise RuletreeError(
            f"The target mixes numbers and text, such as {classes[0]!r} and {classes[-1]!r}."
        )
    if isinstance(classes[0], float):
        from sklearn.utils.multiclass import check_classification_targets

        try:
            check_classification_targets(np.array(classes))
        except ValueError as error:
            raise RuletreeError(str(error)) from None
    if len(classes) > MAX_CLASSES:
        raise RuletreeError(
            f"The target has {len(classes):,} classes, past the limit of {MAX_CLASSES:,}."
        )
    return tuple(classes)


def _class_weights(
    given: ClassWeight, target: Outcome, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The weight of each class, as scikit-learn's `class_weight` means it."""
    if isinstance(given, Mapping):
        return _listed_class_weights(given, target.classes)
    if given == "balanced":
        ascending = np.argsort(weights)  # So that the sums do not depend on the rows' order.
        totals = np.bincount(y[ascending], weights[ascending])
        return totals.sum() / (len(totals) * totals)
    return np.ones(len(target.classes))


def _listed_class_weights(given: Mapping[Any, float], classes: tuple[Label, ...]) -> np.ndarray:
    # A fold may lack a class, but then none of its own classes is left unweighted.
    unknown = [label for label in given if label not in classes]
    if unknown and not all(label in given for label in classes):
        raise RuletreeError(f"class_weight: {unknown_name_error('class', unknown[0], classes)}")
    listed = [given.get(label, 1.0) for label in classes]
    are_valid = all(isinstance(weight, Real) and 0 <= weight < np.inf for weight in listed)
    if not (are_valid and any(listed)):
        raise RuletreeError("class_weight must be finite numbers, not negative and not all zero.")
    return np.array(listed, np.float64)
