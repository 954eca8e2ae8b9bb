"""What all fitted models have in common, with or without an estimator around them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

import numpy as np

from ruletree.model.errors import RuletreeError
from ruletree.model.explanation import Explanation
from ruletree.model.rows import Rows
from ruletree.model.schema import Column, Schema
from ruletree.model.tables import Table
from ruletree.model.target import Target
from ruletree.model.wording import Label


class Predictor(ABC):
    """A fitted model. It matches columns by name, and needs only those that it uses."""

    schema: Schema
    target: Target
    _kind: ClassVar[str]
    """What messages call this model, such as "a tree"."""

    @property
    @abstractmethod
    def _used_columns(self) -> Collection[int]:
        """The positions in the schema of the columns that predictions depend on."""

    @abstractmethod
    def _outputs(self, rows: Rows) -> np.ndarray:
        """For each row its class probabilities, or the predicted number in one column."""

    @abstractmethod
    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> Explanation: ...

    def _explain(self, rows: Rows) -> list[Any]:
        outputs = self._outputs(rows)
        predictions = enumerate(self._predict_from(rows, outputs).tolist())
        return [
            self._explanation(prediction, outputs[row], rows, row)
            for row, prediction in predictions
        ]

    @property
    def _needed_columns(self) -> list[Column]:
        return [self.schema.columns[position] for position in sorted(self._used_columns)]

    def _encode(self, X: Table) -> Rows:
        return self.schema.encode(X, self._used_columns)

    def _dense(self, rows: Rows) -> np.ndarray:
        if rows.is_sparse:
            raise RuletreeError(
                f"Sparse input is not supported here for {self._kind}. Make it dense."
            )
        return rows.values

    def _predict(self, rows: Rows) -> np.ndarray:
        return self._predict_from(rows, self._outputs(rows))

    def _predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        return self.target.labels[outputs.argmax(axis=1)] if self.target.classes else outputs[:, 0]

    def predict(self, X: Table) -> np.ndarray:
        """The predicted class or number for each row."""
        return self._predict(self._encode(X))

    def predict_proba(self, X: Table) -> np.ndarray:
        """The probability of each class, in sorted order, for each row."""
        if not self.target.classes:
            raise RuletreeError("This model predicts a number, so it has no class probabilities.")
        return self._outputs(self._encode(X))

    def explain(self, X: Table) -> Sequence[Explanation]:
        """One explanation for each row."""
        return self._explain(self._encode(X).copy())


def predictor_of(model: Any) -> Predictor:
    """The model itself, or the one inside a fitted ruletree estimator."""
    if isinstance(model, Predictor):
        return model
    if hasattr(model, "_predictor") and not isinstance(model, type):
        return model._predictor()
    raise RuletreeError(
        f"Expected a fitted ruletree estimator, a Tree or a RuleSet, not {type(model).__name__}."
    )
