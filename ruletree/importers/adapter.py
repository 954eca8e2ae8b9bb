"""One way to ask any model for its answers, whether it is ruletree's or another library's.

`evaluate`, `report`, `audit`, `extract_rules` and `plot_regions` all ask through an `Adapter`, so
they take the same models.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table, as_table, column_at, column_names, python_scalar
from ruletree._base.wording import Label
from ruletree.columns.column import Column, ColumnKind, sorted_labels
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.inference import ColumnSelection, band_order, learn_schema
from ruletree.data.per_row import as_outcomes
from ruletree.importers.rebuilding import TableRebuilder
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import OwnModel, Predictor, is_own, predictor_of, with_predictor
from ruletree.model.rules.rule_set import DecidedByOneRule, RuleSet
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.classes.outcome import MAX_NUMBERED_CLASSES
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome

AnyModel = Any
"""A fitted ruletree model, any object with `predict`, or a function from a table to predictions."""


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model says of each row of a table."""

    predictions: np.ndarray
    """Positions among the target's classes, or numbers."""
    probabilities: np.ndarray | None = None
    """By class, if the model gives any."""
    deciding_rules: np.ndarray | None = None
    """For a model that is made of rules, the index of the one that decided."""


class Adapter(ABC):
    """A model, with the columns and the target that it works in.

    The methods that end in `_encoded` take rows that ruletree made up, as values in `schema`.
    """

    model: AnyModel
    target: Outcome
    predictor: Predictor | None = None
    """The model inside, if it is ruletree's."""

    @property
    def name(self) -> str:
        if isinstance(self.model, Ensemble):
            return f"{self.model.size_text} from {self.model.origin}"
        return getattr(self.model, "__name__", type(final_estimator(self.model)).__name__)

    @property
    def form(self) -> Form | None:
        """The model inside, if it is made of conditions."""
        return self.predictor if isinstance(self.predictor, Form) else None

    @property
    def readable(self) -> DecidedByOneRule | None:
        """The model inside, if it is made of rules."""
        return self.predictor if isinstance(self.predictor, DecidedByOneRule) else None

    @property
    def has_risks(self) -> bool:
        """False for written rules or a card whose "probabilities" only mark the decided class."""
        if isinstance(self.predictor, RuleSet):
            return not self.predictor.lacks_probabilities.any()
        return self.scorecard is None or self.scorecard.has_risks

    @property
    def scorecard(self) -> Scorecard | None:
        """The model inside, if it is a scorecard."""
        return self.predictor if isinstance(self.predictor, Scorecard) else None

    def parameter(self, name: str) -> Any:
        """A parameter that the model was fitted with, or None if it has none of this name."""
        return getattr(final_estimator(self.model), name, None)

    @property
    @abstractmethod
    def schema(self) -> Schema: ...

    @property
    @abstractmethod
    def inputs(self) -> list[int]:
        """The positions of the columns that predictions may depend on."""

    @property
    def is_not_columns(self) -> Collection[int]:
        """The positions of the columns that ruletree's own model tests with "is not"."""
        return () if self.predictor is None else self.predictor.is_not_columns

    def columns_in(self, X: Table) -> list[int]:
        """The inputs, and the schema's other columns that this table has."""
        names = column_names(as_table(X))
        if names is None or not self.schema.named:
            return list(range(len(self.schema.columns)))
        present = {self.schema.positions[name] for name in names if name in self.schema.positions}
        return sorted(present.union(self.inputs))

    @abstractmethod
    def encode(self, X: Table) -> Rows:
        """Those columns, as a copy that later changes to the table leave alone."""

    @abstractmethod
    def answer(self, X: Table, rows: Rows | None = None) -> Answers:
        """For the user's own table. `rows` is its encoding, if the caller has that already."""

    @abstractmethod
    def predict_encoded(self, values: np.ndarray) -> np.ndarray:
        """Class codes or numbers. A label that is not among the classes is -1."""

    @abstractmethod
    def probabilities_encoded(self, values: np.ndarray) -> np.ndarray | None: ...

    def scores_encoded(self, values: np.ndarray, code: int) -> np.ndarray | None:
        """A number that rises as the model leans to this class, if it gives any."""
        probabilities = self.probabilities_encoded(values)
        return None if probabilities is None else probabilities[:, code]

    def with_categories_of(self, X: Table) -> Self:
        """An adapter that can also pass on this table's categories. Known ones keep their codes."""
        return self

    def with_orders_covering(self, X: Table) -> Self:
        """An adapter whose ordered columns have a rank for this table's categories too.

        Codes may change, so this comes before anything is encoded. A column in which some
        category has no evident place becomes unordered.
        """
        return self


class OwnAdapter(Adapter):
    predictor: Predictor

    def __init__(self, model: OwnModel) -> None:
        self.predictor = predictor_of(model)
        self.model = with_predictor(model, self.predictor)  # The user may fit the estimator again.
        self.target = self.predictor.target

    @property
    def schema(self) -> Schema:
        return self.predictor.schema

    @cached_property
    def inputs(self) -> list[int]:
        return sorted(self.predictor.used_columns)

    def encode(self, X: Table) -> Rows:
        return self.schema.encode(X, self.columns_in(X), is_not_columns=self.is_not_columns).copy()

    def answer(self, X: Table, rows: Rows | None = None) -> Answers:
        if rows is None:
            rows = self.predictor.encode(X)
        outputs = self.predictor.outputs(rows)
        predictions = self.predictor.predict_from(rows, outputs)
        deciding_rules = None if self.readable is None else self.readable.deciding_rules(rows)
        if not self.target.classes:
            return Answers(predictions, None, deciding_rules)
        return Answers(self.target.codes(predictions), outputs, deciding_rules)

    def predict_encoded(self, values: np.ndarray) -> np.ndarray:
        with _without_warnings():
            predictions = self.predictor.predict_rows(Rows(values))
        return self.target.codes(predictions) if self.target.classes else predictions

    def probabilities_encoded(self, values: np.ndarray) -> np.ndarray:
        with _without_warnings():
            return self.predictor.outputs(Rows(values))


class ForeignAdapter(Adapter):
    """A model that is known only by its answers. Its columns are learnt from a table."""

    def __init__(
        self,
        model: AnyModel,
        X: Table,
        target: Outcome,
        *,
        categorical_features: ColumnSelection | None = None,
        feature_names: Iterable[object] | None = None,
        orders: Mapping[str, Sequence[Label]] | None = None,
    ) -> None:
        self.model = model
        self.target = target
        self._X = X
        self._categorical_features = categorical_features
        self._feature_names = feature_names
        self._orders = orders

    # The schema is learnt on first use: to be evaluated, a model may take any columns at all.
    @cached_property
    def schema(self) -> Schema:
        schema = learn_schema(
            as_table(self._X),
            self._categorical_features,
            self._feature_names,
            self._orders,
            widens_float32=True,
        )
        return replace(schema, allows_infinity=True)

    @cached_property
    def _rebuilder(self) -> TableRebuilder:
        return TableRebuilder(self._X)

    @property
    def inputs(self) -> list[int]:
        return list(range(len(self.schema.columns)))

    def encode(self, X: Table) -> Rows:
        _ = self._rebuilder  # It notes the table's types now, before the user can change them.
        return self.schema.encode(X, warns=False, keeps_time=True).copy()

    def answer(self, X: Table, rows: Rows | None = None) -> Answers:
        labels = predictions_of(self.model, X)
        if not self.target.classes:
            return Answers(self.target.encode(labels))
        codes = self.target.codes(labels.to_numpy())
        if np.any(codes < 0):
            unknown = python_scalar(labels.iloc[codes.argmin()])
            raise RuletreeError(f"The model predicted {unknown!r}, which is not among its classes.")
        return Answers(codes, self._probabilities(X))

    def predict_encoded(self, values: np.ndarray) -> np.ndarray:
        with _without_warnings():
            labels = predictions_of(self.model, self._table_of(values))
        if self.target.classes:
            return self.target.codes(labels.to_numpy())
        return self.target.encode(labels)

    def probabilities_encoded(self, values: np.ndarray) -> np.ndarray | None:
        if not hasattr(self.model, "predict_proba"):
            return None
        with _without_warnings():
            return self._probabilities(self._table_of(values))

    def scores_encoded(self, values: np.ndarray, code: int) -> np.ndarray | None:
        has_margin = hasattr(self.model, "decision_function") and len(self.target.classes) == 2
        if hasattr(self.model, "predict_proba") or not has_margin:
            return super().scores_encoded(values, code)
        with _without_warnings():
            margins = np.ravel(self.model.decision_function(self._table_of(values)))
        return margins if code == 1 else -margins

    def with_categories_of(self, X: Table) -> Self:
        unknown = self.encode(X).unknown
        return self.with_categories({at: by_row.values() for at, by_row in unknown.items()})

    def with_categories(self, by_position: Mapping[int, Iterable[Label]]) -> Self:
        """The same for these categories, in the columns that have categories."""
        columns = list(self.schema.columns)
        for position, labels in by_position.items():
            column = columns[position]
            if column.has_categories:
                added = sorted_labels(set(labels) - column.codes.keys(), column.name)
                columns[position] = replace(column, categories=(*column.categories, *added))
        wider = copy(self)
        wider.schema = replace(self.schema, columns=tuple(columns))
        return wider

    def with_orders_covering(self, X: Table) -> Self:
        columns = list(self.schema.columns)
        names = column_names(as_table(X))
        ordered = [
            position
            for position, column in enumerate(columns)
            if column.is_ordered and (names is None or column.name in names)
        ]
        if not ordered:
            return self
        for position, by_row in self.schema.encode(X, ordered, warns=False).unknown.items():
            if by_row:
                column = columns[position]
                both = sorted_labels([*column.categories, *by_row.values()], column.name)
                if order := band_order(both):
                    columns[position] = replace(column, categories=tuple(order))
                else:
                    seen = self.schema.encode(self._X, [position], warns=False).column(position)
                    kept = map(column.decode, np.unique(seen[~np.isnan(seen)]))
                    categories = tuple(sorted_labels(kept, column.name))
                    columns[position] = Column(column.name, ColumnKind.CATEGORY, categories)
        covering = copy(self)
        covering.schema = replace(self.schema, columns=tuple(columns))
        return covering

    def _table_of(self, values: np.ndarray) -> Table:
        return self._rebuilder.rebuild(values, self.schema)

    def _probabilities(self, X: Table) -> np.ndarray | None:
        if not hasattr(self.model, "predict_proba"):
            return None
        probabilities = np.asarray(self.model.predict_proba(X), np.float64)
        if probabilities.shape[1:] != (len(self.target.classes),):
            raise RuletreeError(
                f"The model's predict_proba must give a column for each of its "
                f"{len(self.target.classes)} classes, but gave the shape {probabilities.shape}."
            )
        return probabilities


def adapt(
    model: AnyModel, X: Table, y: Any = None, *, categorical_features: ColumnSelection | None = None
) -> Adapter:
    """The adapter for any model. A foreign one's columns and target are learnt from `X` and `y`."""
    if not is_own(model):
        target = foreign_target(model, X, y)
        return ForeignAdapter(model, X, target, categorical_features=categorical_features)
    if categorical_features is not None:
        raise RuletreeError("categorical_features applies only to a model that is not ruletree's.")
    return OwnAdapter(model.named_for(X) if isinstance(model, Ensemble) else model)


def with_columns_of(model: AnyModel, X: Table) -> AnyModel:
    """A loaded model, with the categories that this table has in the columns that it does not use.

    That is for work on all of the columns, such as fitting other models to compare it with.
    """
    if not is_own(model):
        return model
    predictor, table = predictor_of(model), as_table(X)
    schema = predictor.schema
    names = column_names(table) if schema.named else None
    places = {name: at for at, name in enumerate(names or schema.positions)}

    def learnt(column: Column) -> Column:
        if not (column.is_dropped and column.has_categories and column.name in places):
            return column
        values = column_at(table, places[column.name]).to_frame(column.name)
        with _without_warnings():
            (found,) = learn_schema(values, None if column.is_ordered else [0]).columns
        return replace(column, kind=found.kind, categories=found.categories, is_dropped=False)

    columns = tuple(map(learnt, schema.columns))
    if columns == schema.columns:
        return model
    return with_predictor(model, predictor.with_schema(replace(schema, columns=columns)))


def final_estimator(model: AnyModel) -> AnyModel:
    """A pipeline's last step, or else the model itself."""
    return model[-1] if isinstance(model, Pipeline) else model


def foreign_target(model: AnyModel, X: Table, y: Any = None) -> Outcome:
    """What a model predicts. If it does not list its classes, its answers and `y` show them."""
    if isinstance(model, type) or not callable(getattr(model, "predict", model)):
        raise RuletreeError(
            f"Expected a model with predict, or a function, not {type(model).__name__}."
        )
    given_name = getattr(y, "name", None)
    name = given_name if isinstance(given_name, str) else ""
    if hasattr(model, "__sklearn_tags__") and is_regressor(model):
        return outcome_of(name or "target")
    if hasattr(model, "classes_"):
        classes = tuple(map(python_scalar, model.classes_))
        holder = predictor_of(model).target if is_own(model) else final_estimator(model)
        stated = python_scalar(getattr(holder, "pos_label", None))
        return outcome_of(name or "class", classes, pos_label=stated if stated in classes else None)
    labels = predictions_of(model, X)
    if y is not None:
        outcomes = as_outcomes(y, X).dropna()
        # As objects, so that True and 1 are one class, which is spelled as in `y`.
        labels = pd.concat([outcomes.astype(object), labels.astype(object)], ignore_index=True)
        labels = labels.drop_duplicates().infer_objects()
    if _is_continuous(labels):
        return outcome_of(name or "target")
    return outcome_of(name or "class", tuple(sorted_labels(labels.unique(), "prediction")))


def predictions_of(model: AnyModel, X: Table) -> pd.Series:
    """A foreign model's predictions, as it gives them."""
    predict = model.predict if hasattr(model, "predict") else model
    try:
        predictions = np.asarray(predict(X))
    except NotFittedError:
        raise RuletreeError(f"This {type(model).__name__} is not fitted yet.") from None
    n_rows = np.shape(X)[0] if hasattr(X, "shape") and len(X.shape) == 2 else len(as_table(X))
    if predictions.shape not in ((n_rows,), (n_rows, 1)):
        raise RuletreeError(
            f"The model must give one prediction for each of {n_rows:,} rows, but gave the "
            f"shape {predictions.shape}."
        )
    labels = pd.Series(predictions.ravel()).infer_objects()
    if labels.isna().any():
        raise RuletreeError(f"The model gave no prediction (NaN) for row {labels.isna().argmax()}.")
    return labels


def _is_continuous(labels: pd.Series) -> bool:
    if labels.dtype.kind not in "iuf":
        return False
    return labels.nunique() > MAX_NUMBERED_CLASSES or bool(np.any(labels % 1 != 0))


def _without_warnings() -> warnings.catch_warnings:
    """For rows that ruletree made up, whose warnings would only confuse."""
    return warnings.catch_warnings(action="ignore")
