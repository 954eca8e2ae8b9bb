"""One way to ask any model for its answers, whether it is ruletree's or another library's.

`evaluate`, `report`, `audit`, `extract_rules` and `plot_regions` all ask through an `Adapter`, so
they take the same models.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from ruletree._base.errors import RuletreeError, quietly
from ruletree._base.tables import Table, as_table, column_at, column_names, python_scalar
from ruletree._base.wording import Label
from ruletree.columns.column import Column, ColumnKind, sorted_labels
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.inference import ColumnSelection, band_order, learn_schema
from ruletree.data.per_row import as_outcomes, check_follow_up
from ruletree.importers.rebuilding import TableRebuilder
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import OwnModel, Predictor, is_own, predictor_of, with_predictor
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.imported import ImportedModel
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.kinds import are_amounts, outcome_of
from ruletree.outcomes.outcome import Outcome

AnyModel = Any
"""A fitted ruletree model, any object with `predict`, or a function from a table to predictions."""


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's predictions and class probabilities for each row of a table."""

    predictions: np.ndarray
    """The encoded predictions: positions among the target's classes, or numbers."""
    probabilities: np.ndarray | None = None
    """The probability of each class, if the model gives any."""
    deciding_rules: np.ndarray | None = None
    """The index of the rule that decided, if the model is a tree or a rule list."""

    def decide(self, cut_off: CutOff | None) -> np.ndarray:
        """Return each row's class code at a probability cut-off, or without one `predictions`."""
        return self.predictions if cut_off is None else cut_off.decide(self.probabilities)


class Adapter(ABC):
    """A common interface to any model, with its input columns and its target.

    The methods that end in `_encoded` take rows that ruletree made up, as values in `schema`.
    """

    model: AnyModel
    target: Outcome
    predictor: Predictor | None = None
    """The underlying `Predictor` if the model is ruletree's, else None."""

    @property
    def name(self) -> str:
        """What a report calls the model, such as "RandomForestClassifier"."""
        if isinstance(self.model, ImportedModel):
            return f"{self.model.size_text} from {self.model.origin}"
        return getattr(self.model, "__name__", type(final_estimator(self.model)).__name__)

    @property
    def form(self) -> Form | None:
        """The underlying rule list, tree or scorecard. None for any other model."""
        is_listed = isinstance(self.predictor, Form) and not isinstance(
            self.predictor, ImportedModel
        )
        return cast(Form, self.predictor) if is_listed else None

    @property
    def has_risks(self) -> bool:
        """Whether the probabilities are estimates, not just 0 or 1 to mark the decided class."""
        return self.predictor is None or self.predictor.has_risks

    def parameter(self, name: str) -> Any:
        """Return a hyperparameter of the final estimator, or None if it has none of that name."""
        return getattr(final_estimator(self.model), name, None)

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The columns that the model's rows are encoded in."""

    @cached_property
    def inputs(self) -> list[int]:
        """The positions of the columns that predictions may depend on."""
        own = self.predictor
        return sorted(range(len(self.schema.columns)) if own is None else own.used_columns)

    @property
    def is_not_columns(self) -> Collection[int]:
        """The positions of the columns that ruletree's own model tests with "is not"."""
        return () if self.predictor is None else self.predictor.is_not_columns

    def columns_in(self, X: Table) -> list[int]:
        """Return the positions of the inputs, and of the other columns that this table has."""
        names = column_names(as_table(X))
        if names is None or not self.schema.named:
            return list(range(len(self.schema.columns)))
        present = {self.schema.positions[name] for name in names if name in self.schema.positions}
        return sorted(present.union(self.inputs))

    @abstractmethod
    def encode(self, X: Table) -> Rows:
        """Encode the columns of `X` that `columns_in` lists, into a copy that shares no memory."""

    @abstractmethod
    def answer(self, X: Table, rows: Rows | None = None) -> Answers:
        """Predict for a user's table. Pass its encoded `rows`, if known, to save encoding it."""

    @abstractmethod
    def predict_encoded(self, values: np.ndarray) -> np.ndarray:
        """Return each row's class code or number. A label that is not among the classes is -1."""

    @abstractmethod
    def probabilities_encoded(self, values: np.ndarray) -> np.ndarray | None:
        """Return each row's class probabilities, or None if the model gives none."""

    def decide_encoded(self, values: np.ndarray, cut_off: CutOff | None) -> np.ndarray:
        """Return each row's class code at a probability cut-off, or without one its prediction."""
        if cut_off is None:
            return self.predict_encoded(values)
        return cut_off.decide(self.probabilities_encoded(values))

    def scores_encoded(self, values: np.ndarray, code: int) -> np.ndarray | None:
        """Return each row's probability or margin for class `code`, or None if there is neither."""
        probabilities = self.probabilities_encoded(values)
        return None if probabilities is None else probabilities[:, code]

    def with_categories_of(self, X: Table) -> Self:
        """Return an adapter whose schema also has codes for the unseen categories in `X`."""
        return self

    def with_orders_covering(self, X: Table) -> Self:
        """Return an adapter whose ordered columns have a rank for this table's categories too.

        Codes may change, so this comes before anything is encoded. A column in which some
        category has no evident place becomes unordered.
        """
        return self


class OwnAdapter(Adapter):
    """The adapter for a ruletree model, which carries its own schema and target."""

    predictor: Predictor

    def __init__(self, model: OwnModel) -> None:
        self.predictor = predictor_of(model)
        self.model = with_predictor(model, self.predictor)  # The user may fit the estimator again.
        self.target = self.predictor.target

    @property
    def schema(self) -> Schema:
        return self.predictor.schema

    def encode(self, X: Table) -> Rows:
        return self.schema.encode(X, self.columns_in(X), is_not_columns=self.is_not_columns).copy()

    def answer(self, X: Table, rows: Rows | None = None) -> Answers:
        own = self.predictor
        rows = own.encode(X) if rows is None else rows
        outputs = own.outputs(rows)
        return Answers(
            self.target.codes(own.predict_from(rows, outputs)),
            outputs if self.target.has_probabilities else None,
            own.deciding_rules(rows) if isinstance(own, DecidedByOneRule) else None,
        )

    def predict_encoded(self, values: np.ndarray) -> np.ndarray:
        return self.target.codes(quietly(self.predictor.predict_rows, Rows(values)))

    def probabilities_encoded(self, values: np.ndarray) -> np.ndarray:
        return quietly(self.predictor.outputs, Rows(values))


class ForeignAdapter(Adapter):
    """The adapter for another library's model or a function. Its schema is learnt from `X`."""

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
        self._has_probabilities = target.has_probabilities and hasattr(model, "predict_proba")
        self._schema_options = categorical_features, feature_names, orders

    # The schema is learnt on first use: to be evaluated, a model may take any columns at all.
    @cached_property
    def schema(self) -> Schema:
        schema = learn_schema(as_table(self._X), *self._schema_options, widens_float32=True)
        return replace(schema, allows_infinity=True)

    @cached_property
    def _rebuilder(self) -> TableRebuilder:
        return TableRebuilder(self._X)

    def encode(self, X: Table) -> Rows:
        _ = self._rebuilder  # It notes the table's types now, before the user can change them.
        return self.schema.encode(X, warns=False, keeps_time=True).copy()

    def answer(self, X: Table, rows: Rows | None = None) -> Answers:
        labels = predictions_of(self.model, X)
        try:
            target = self.target
            predictions = (outcome_of(None) if isinstance(target, FollowUp) else target).encode(
                labels
            )
        except RuletreeError as error:
            raise RuletreeError(f"The model's predictions are not valid. {error}") from None
        return Answers(predictions, self._probabilities(X) if self._has_probabilities else None)

    def predict_encoded(self, values: np.ndarray) -> np.ndarray:
        labels = self._ask(partial(predictions_of, self.model), values)
        return self.target.codes(labels.to_numpy())

    def probabilities_encoded(self, values: np.ndarray) -> np.ndarray | None:
        return self._ask(self._probabilities, values) if self._has_probabilities else None

    def scores_encoded(self, values: np.ndarray, code: int) -> np.ndarray | None:
        has_margin = hasattr(self.model, "decision_function") and len(self.target.classes) == 2
        if self._has_probabilities or not has_margin:
            return super().scores_encoded(values, code)
        margins = np.ravel(self._ask(self.model.decision_function, values))
        return margins if code == 1 else -margins

    def with_categories_of(self, X: Table) -> Self:
        unknown = self.encode(X).unknown
        return self.with_categories({at: by_row.values() for at, by_row in unknown.items()})

    def with_categories(self, by_position: Mapping[int, Iterable[Label]]) -> Self:
        """Return an adapter with these categories appended to the categorical columns."""
        columns = list(self.schema.columns)
        for position, labels in by_position.items():
            column = columns[position]
            if column.has_categories:
                added = sorted_labels(set(labels) - column.codes.keys(), column.name)
                columns[position] = replace(column, categories=(*column.categories, *added))
        return self._with_columns(columns)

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
        for position, unknown in self.schema.encode(X, ordered, warns=False).unknown.items():
            if not unknown:
                continue
            column = columns[position]
            if order := band_order(sorted_labels([*column.codes, *unknown.values()], column.name)):
                columns[position] = replace(column, categories=tuple(order))
            else:
                seen = self.schema.encode(self._X, [position], warns=False).column(position)
                kept = sorted_labels(
                    map(column.decode, np.unique(seen[~np.isnan(seen)])), column.name
                )
                columns[position] = Column(column.name, ColumnKind.CATEGORY, tuple(kept))
        return self._with_columns(columns)

    def _with_columns(self, columns: list[Column]) -> Self:
        other = copy(self)
        other.schema = replace(self.schema, columns=tuple(columns))
        return other

    def _ask(self, method: Callable[[Table], Any], values: np.ndarray) -> Any:
        """Call a method of the model on encoded rows, in the kind of table that it was given."""
        return quietly(lambda: method(self._rebuilder.rebuild(values, self.schema)))

    def _probabilities(self, X: Table) -> np.ndarray:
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
    """Make the adapter for any model. A foreign one's columns and target come from `X` and `y`."""
    check_follow_up(y, type(_follow_up_inside(model) or outcome_of(None)))
    if not is_own(model):
        target = foreign_target(model, X, y)
        return ForeignAdapter(model, X, target, categorical_features=categorical_features)
    if categorical_features is not None:
        raise RuletreeError("categorical_features applies only to a model that is not ruletree's.")
    return OwnAdapter(model.named_for(X) if isinstance(model, Predictor) else model)


def _follow_up_inside(model: AnyModel) -> FollowUp | None:
    """Return the target of a survival model, also of one in a pipeline or a fitted search."""
    while not is_own(model) and (isinstance(model, Pipeline) or hasattr(model, "best_estimator_")):
        model = model[-1] if isinstance(model, Pipeline) else model.best_estimator_
    target = predictor_of(model).target if is_own(model) else None
    return target if isinstance(target, FollowUp) else None


def with_columns_of(model: AnyModel, X: Table) -> AnyModel:
    """Return a loaded model with the categories of its unused columns filled in from `X`.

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
        (found,) = quietly(learn_schema, values, None if column.is_ordered else [0]).columns
        return replace(column, kind=found.kind, categories=found.categories, is_dropped=False)

    columns = tuple(map(learnt, schema.columns))
    if columns == schema.columns:
        return model
    return with_predictor(model, predictor.with_schema(replace(schema, columns=columns)))


def final_estimator(model: AnyModel) -> AnyModel:
    """Return a pipeline's last step, or else the model itself."""
    return model[-1] if isinstance(model, Pipeline) else model


def foreign_target(model: AnyModel, X: Table, y: Any = None) -> Outcome:
    """Infer a model's target from its `classes_`, or else from its predictions and `y`."""
    if isinstance(model, type) or not callable(getattr(model, "predict", model)):
        raise RuletreeError(
            f"Expected a model with predict, or a function, not {type(model).__name__}."
        )
    if follow_up := _follow_up_inside(model):
        return follow_up
    given_name = getattr(y, "name", None)
    name = given_name if isinstance(given_name, str) and given_name else None
    if hasattr(model, "__sklearn_tags__") and is_regressor(model):
        return outcome_of(name)
    if hasattr(model, "classes_"):
        classes = tuple(map(python_scalar, model.classes_))
        holder = predictor_of(model).target if is_own(model) else final_estimator(model)
        stated = python_scalar(getattr(holder, "pos_label", None))
        return outcome_of(name, classes, pos_label=stated if stated in classes else None)
    labels = predictions_of(model, X)
    if y is not None:
        outcomes = as_outcomes(y, X).dropna()
        # As objects, so that True and 1 are one class, which is spelled as in `y`.
        labels = pd.concat([outcomes.astype(object), labels.astype(object)], ignore_index=True)
        labels = labels.drop_duplicates().infer_objects()
    if are_amounts(labels):
        return outcome_of(name)
    return outcome_of(name, tuple(sorted_labels(labels.unique(), "prediction")))


def predictions_of(model: AnyModel, X: Table) -> pd.Series:
    """Return a foreign model's predictions as it gives them, checked to be one for each row."""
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
