"""The base classes of all fitted models and of their explanations.

    Predictor                  any fitted model, such as a forest or a neighbour model
    └─ Form                    one that is made of conditions (form.py)
       ├─ MadeOfRules          one that stores its rules: a `RuleSet` or a `Card`
       ├─ DecidedByOneRule     one in which a single rule decides each row: a `RuleSet` or a `Tree`
       └─ Sum                  one that adds up rules' or trees' values: a `Card` or an `Ensemble`

Of their members, users are promised only those that docs/reference.md shows.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError
from ruletree._base.output import FilePath, write_file
from ruletree._base.series import as_numbers
from ruletree._base.tables import Table
from ruletree._base.wording import Label, join_words, label_text, one_line, probability_text
from ruletree.columns.column import Column
from ruletree.columns.hashing import TrainingHash
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema, ValueWarnings
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.model.core.upward import PickledByStorage, call_upward
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.outcome import Outcome


class Predictor(PickledByStorage, ABC):
    """A fitted model. It matches columns by name, and needs only those that it uses."""

    __dataclass_fields__: ClassVar[dict[str, Any]]  # Every model is a frozen dataclass.
    schema: Schema
    target: Outcome
    description: ClassVar[str]
    """What messages call this model, such as "a tree"."""
    contains_training_rows: ClassVar[bool] = False
    is_density: ClassVar[bool] = False
    """Whether the model estimates a density, and so has no target to be measured against."""
    lasting_faults: tuple[tuple[str, str], ...] = ()
    """(name, warning) of each known bug of an earlier release that only a refit mends."""

    def predict(self, X: Table) -> np.ndarray:
        """Predict the class or the number of each row."""
        return self.predict_rows(self.encode(X))

    def predict_proba(self, X: Table) -> np.ndarray:
        """Return for each row the probability of each class, with the classes in sorted order."""
        if not self.target.has_probabilities:
            kind = self.target.kind_text
            raise RuletreeError(f"This model predicts {kind}, so it has no class probabilities.")
        return self.outputs(self.encode(X))

    def predict_survival(self, X: Table, times: ArrayLike | None = None) -> np.ndarray:
        """Return the chance of being without the event, by row and time: by default the horizon."""
        return self.survival_of(self.predict(X), times)

    def survival_of(self, risks: np.ndarray, times: ArrayLike | None) -> np.ndarray:
        if not isinstance(target := self.target, FollowUp):
            raise RuletreeError(
                f"This model predicts {target.kind_text}, and has no survival curve."
            )
        given = pd.Series(np.ravel(target.horizon if times is None else times))
        return target.survival(risks, as_numbers(given, "times"))

    def explain(self, X: Table) -> Sequence["Explanation"]:
        """Explain the prediction of each row."""
        return self.explain_rows(
            self.encode(X).copy(X.index if isinstance(X, pd.DataFrame) else None)
        )

    @property
    @abstractmethod
    def used_columns(self) -> Collection[int]:
        """The positions in the schema of the columns that predictions depend on."""

    @property
    def is_not_columns(self) -> Collection[int]:
        """The positions of columns in which an unknown category is not treated as missing."""
        return ()

    @property
    def needed_columns(self) -> list[Column]:
        """The columns that predictions depend on, in the schema's order."""
        return [self.schema.columns[position] for position in sorted(self.used_columns)]

    @property
    def size_text(self) -> str:
        """The model's size in words, such as "5 leaves". Empty if it is not meant to be read."""
        return ""

    @property
    def is_counted(self) -> bool:
        """Whether the model has training counts, and has not been edited since it got them."""
        return True

    @property
    def class_counts(self) -> Mapping[Label, float] | None:
        """The number of training rows of each class, or None if the model shows no counts."""
        return None

    @property
    def has_risks(self) -> bool:
        """Whether the probabilities are estimates, and not just 1 for the predicted class."""
        return True

    @property
    def blends(self) -> bool:
        """Whether a row with a missing value can be shared among several rules."""
        return False

    @property
    def caveat(self) -> str | None:
        """A note on rows that the conditions alone do not decide, such as for a missing value."""
        return None

    @cached_property
    def reader_labels(self) -> ColumnLabels:
        """The display labels of columns, categories and classes that are saved with the model."""
        return ColumnLabels.of(self.schema, self.target)

    @property
    def shown(self) -> Self:
        """The model renamed to its display labels. It takes the same encoded rows."""
        return self if self.reader_labels == NO_LABELS else self._shown

    @cached_property
    def _shown(self) -> Self:
        return self.renamed(self.reader_labels)

    def renamed(self, labels: ColumnLabels) -> Self:
        """Return the model with these names for its columns, categories and classes."""
        return self.with_parts(labels.shown_schema(self.schema), labels.shown_target(self.target))

    def named_as(self, names: Iterable[str] | None) -> Self:
        """Return the model with any column name that LightGBM changed spelled as in `names`."""
        return self

    def named_for(self, X: Table | None) -> Self:
        """Return the model with any column name that LightGBM changed spelled as in `X`."""
        return self

    def replaced(self, **changes: Any) -> Self:
        """Return a copy with some fields changed, which keeps the `lasting_faults`."""
        other = replace(self, **changes)
        other.keep_lasting_faults(self.lasting_faults)
        return other

    def keep_lasting_faults(self, faults: Iterable[tuple[str, str]]) -> None:
        """Set the `lasting_faults` of a model that has just been made."""
        vars(self)["lasting_faults"] = tuple(faults)  # The model is frozen.

    def with_parts(self, schema: Schema, target: Outcome) -> Self:
        """Return a copy with this schema and target, which differ only in names or metadata."""
        return self.replaced(schema=schema, target=target)

    def with_schema(self, schema: Schema) -> Self:
        """Return a copy for a schema that differs in nothing that predictions depend on."""
        drops = any(column.is_dropped for column in schema.columns)
        return (self._within(schema) if drops else self).with_parts(schema, self.target)

    def _within(self, schema: Schema) -> Self:
        """Return the model without any training record that names a category `schema` dropped."""
        return self

    def without_unused_values(self) -> Self:
        """Return the model as it is saved: without the categories of the columns it never reads."""
        used = set(self.used_columns)
        columns = list(self.schema.columns)
        hidden = [
            position
            for position, column in enumerate(columns)
            if position not in used and (column.categories or column.description.value_labels)
        ]
        for position in hidden:
            columns[position] = columns[position].without_values()
        return self.with_schema(replace(self.schema, columns=tuple(columns))) if hidden else self

    def with_training_hash(self, rows: Rows, y: np.ndarray) -> Self:
        """Return a copy with a hash of these encoded training rows, for `was_fitted_on`."""
        if rows.is_sparse:  # No audit takes such a table.
            return self
        hashes = (*self.schema.training_hashes, TrainingHash.of(rows, y, self.used_columns))
        schema = replace(self.schema, training_hashes=tuple(dict.fromkeys(hashes)))
        return self.replaced(schema=schema)  # A forest's trees need not be made again for this.

    def was_fitted_on(self, X: Table, y: ArrayLike) -> bool:
        """Say whether the model was fitted or counted on exactly these rows, in any order.

        It is False for a subset of those rows, and for a model from a file of format 1 or 2.
        """
        outcomes = np.asarray(y, object).ravel()
        known = np.flatnonzero(pd.notna(outcomes))
        return self.has_training_hash(X, known, self.target.codes(outcomes[known]))

    def has_training_hash(self, X: Table, known: np.ndarray, encoded: np.ndarray) -> bool:
        """Do `was_fitted_on` for the rows at the positions `known`, and their encoded outcomes."""
        for own in self.schema.training_hashes:
            try:
                rows = Rows(self.schema.encode(X, own.columns, warns=False).values[known])
            except RuletreeError:  # It lacks a column that the model used before an edit.
                continue
            if TrainingHash.of(rows, encoded.astype(float), own.columns) == own:
                return True
        return False

    def encode(self, X: Table) -> Rows:
        """Encode a user's table, and warn of unknown, invalid and newly missing values."""
        rows = self.schema.encode(X, self.used_columns, is_not_columns=self.is_not_columns)
        warnings = ValueWarnings(self.schema, self.used_columns, self.is_not_columns)
        warnings.add(rows)
        warnings.warn(of_unknown=False)  # Encoding has warned of unknown categories.
        return rows

    @abstractmethod
    def outputs(self, rows: Rows) -> np.ndarray:
        """Return each row's class probabilities, or its predicted number in one column."""

    def predict_rows(self, rows: Rows) -> np.ndarray:
        """Predict the class or the number of each encoded row."""
        return self.predict_from(rows, self.outputs(rows))

    def predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        """Predict encoded rows whose `outputs` the caller has already."""
        return self.target.decode(self.target.decide(outputs))

    def outputs_and_predictions(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return `outputs` and `predict_rows`, without a warning if probabilities are lacking."""
        outputs = self.outputs(rows)
        return outputs, self.predict_from(rows, outputs)

    def explain_rows(self, rows: Rows) -> list["Explanation"]:
        """Explain each of the encoded rows."""
        outputs, predictions = self.outputs_and_predictions(rows)
        return [
            self._explanation(prediction, outputs[row], rows, row)
            for row, prediction in enumerate(predictions.tolist())
        ]

    @abstractmethod
    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> "Explanation":
        """Make this model's kind of explanation for one of the rows."""

    def _dense(self, rows: Rows) -> np.ndarray:
        if rows.is_sparse:
            raise RuletreeError(
                f"Sparse input is not supported here for {self.description}. Make it dense."
            )
        return rows.values

    # Without these two, `copy` would work as `pickle` does, and drop unused columns' categories.

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        other = object.__new__(type(self))
        for name, value in vars(self).items():
            if not isinstance(getattr(type(self), name, None), cached_property):
                vars(other)[name] = deepcopy(value, memo)
        return other


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(ABC):
    """Why a model made one prediction. Details are worked out when they are first read.

    Attributes:
        prediction: The predicted class or number, as `predict` gives it.
    """

    prediction: Label
    _output: np.ndarray  # The row's class probabilities, or its one predicted number.
    model: Predictor
    rows: Rows  # All the rows that were explained together.
    row: int  # This one's position among them.

    @cached_property
    def values(self) -> dict[str, Label | None]:
        """The row's own values in the columns that the model uses, with None for a missing one."""
        return self.model.schema.decode(self.rows, self.row, self.model.used_columns)

    @property
    def row_name(self) -> str | None:
        """What a page calls the row, such as "patient 17" or "row 3". None if it has no label."""
        return None if self.rows.labels is None else row_name(self.rows.labels, self.row)

    @property
    def probabilities(self) -> dict[Label, float]:
        """The probability of each class. Empty where a number is predicted."""
        return dict(zip(self.model.target.classes, self._output.tolist(), strict=False))

    @property
    def warnings(self) -> list[str]:
        """What a reader should know before trusting this prediction."""
        warnings = []
        if imitated := self.model.target.imitates:
            warnings.append(
                f"These rules are an imitation of {imitated}, which may decide otherwise."
            )
        return warnings + self.model.schema.row_warnings(
            self.rows, self.row, self.model.used_columns, self.model.is_not_columns
        )

    def _tie_warnings(self, shares: np.ndarray | None = None) -> list[str]:
        """Warn if several classes tie for the highest of `shares`, by default the probabilities."""
        shares = self._output if shares is None else shares
        by_class = zip(self.model.target.classes, shares, strict=False)
        leaders = [label for label, share in by_class if share > max(0, shares.max() - 1e-9)]
        if len(leaders) < 2:
            return []
        is_first = self.prediction == leaders[0]
        outcome = "The first in sorted order wins." if is_first else "Rounding decided it."
        return [f"It is a tie between {join_words(map(label_text, leaders), 'and')}. {outcome}"]

    def to_dict(self) -> dict[str, Any]:
        """Return the explanation as plain data, ready for `json.dumps`."""
        common: dict[str, Any] = {
            "prediction": self.prediction,
            "values": self.values,
            "warnings": self.warnings,
        }
        if self.probabilities:
            common["probabilities"] = self.probabilities
        return common | self._details()

    def to_html(self) -> str:
        """Return a page to print. A neighbour or kernel model's page shows training rows."""
        return call_upward("page", self)

    def save(self, path: FilePath) -> None:
        """Write the page of `to_html` to a file."""
        write_file(path, self.to_html())

    @abstractmethod
    def _details(self) -> dict[str, Any]:
        """Return what this kind of explanation adds to `to_dict`."""

    @abstractmethod
    def lines(self) -> list[str]:
        """Return the lines of text between the headline and the warnings."""

    def headline(self) -> str:
        """Return the first line of the text, which diagrams and plots repeat."""
        headline = f"Prediction: {self.model.target.prediction_text(self.prediction)}"
        if self.prediction in self.probabilities:
            headline += f" (probability {probability_text(self.probabilities[self.prediction])})"
        return headline

    def value_text(self, name: str) -> str:
        """Write the row's value in the named column."""
        value = self.values[name]
        column = self.model.schema[name]
        if value is None:
            return "missing"
        if column.is_date:
            return str(value)
        if column.has_categories and value not in column.codes:
            return f"{label_text(value)}, an unknown value"
        return label_text(value)

    def beside_value(self, text: object, name: str) -> str:
        """Write an indented line of text, and beside it the row's value in the named column."""
        return f"  {text}  (this row: {self.value_text(name)})"

    def in_reader_labels(self) -> Self:
        """Return the explanation with display labels for columns, categories and classes."""
        if self.model.shown is self.model:
            return self
        prediction = self.model.reader_labels.outcome(self.prediction)
        return replace(self, prediction=prediction, model=self.model.shown)

    def __str__(self) -> str:
        shown = self.in_reader_labels()
        warnings = [f"Warning: {warning}" for warning in shown.warnings]
        return "\n".join([shown.headline(), *shown.lines(), *warnings])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.model.target.prediction_text(self.prediction)}>"

    def _repr_html_(self) -> str:
        return call_upward("framed page", self)


def row_name(labels: pd.Index, position: int) -> str:
    """Name a row by its label, after the index's name. A text such as "line 7" needs no name."""
    label = labels[position]
    name = labels.name or ("" if isinstance(label, str) else "row")
    return one_line(f"{name} {label}".strip())


@runtime_checkable
class HoldsPredictor(Protocol):
    """The protocol of a ruletree estimator, for code that may not import `estimators`."""

    def __ruletree_predictor__(self) -> Predictor:
        """Return the estimator's fitted model."""


OwnModel = Predictor | HoldsPredictor
"""A fitted ruletree estimator, or a model such as the `Tree` or `RuleSet` inside one."""


def is_own(model: object) -> bool:
    """Say whether this is a ruletree model or estimator, and not another library's."""
    return isinstance(model, OwnModel) and not isinstance(model, type)


def predictor_of(model: object) -> Predictor:
    """Return the model itself, or the one inside a fitted ruletree estimator."""
    if isinstance(model, Predictor):
        return model
    if isinstance(model, HoldsPredictor) and is_own(model):
        return model.__ruletree_predictor__()
    raise RuletreeError(
        f"Expected a fitted ruletree estimator, a Tree or a RuleSet, not {type(model).__name__}."
    )


def with_predictor(model: OwnModel, predictor: Predictor) -> OwnModel:
    """Return a copy of an estimator with `predictor` inside, or for a bare model `predictor`."""
    own = predictor_of(model)
    if model is own:
        return predictor
    other = copy(model)
    vars(other).update({name: predictor for name, value in vars(model).items() if value is own})
    return other


def as_saved(model: OwnModel) -> OwnModel:
    """Return what saving and loading the model would give, without writing a file."""
    return with_predictor(model, predictor_of(model).without_unused_values())
