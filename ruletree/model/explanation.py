"""What every explanation of one prediction offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ruletree.model.rows import Rows
from ruletree.model.wording import Label, literal

if TYPE_CHECKING:
    from ruletree.model.predictor import Predictor


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(ABC):
    """Why a model made one prediction. Details are worked out when they are first read.

    Attributes:
        prediction: The predicted class or number, as `predict` gives it.
    """

    prediction: Label
    _output: np.ndarray
    _model: "Predictor"
    _rows: Rows
    _row: int

    @cached_property
    def values(self) -> dict[str, Label | None]:
        """The row's own values in the columns that the model uses, with None for a gap."""
        return self._model.schema.decode(self._rows, self._row, self._model._used_columns)

    @property
    def probabilities(self) -> dict[Label, float]:
        """The probability of each class. Empty where a number is predicted."""
        return dict(zip(self._model.target.classes, self._output.tolist(), strict=False))

    @property
    def warnings(self) -> list[str]:
        """What a reader should know before trusting this prediction."""
        columns, imitated = self._model.schema.columns, self._model.target.imitates
        notice = [f"These rules are an imitation of {imitated}, which may decide otherwise."]
        return notice * bool(imitated) + [
            f"Column {columns[index].name!r} has the unknown value "
            f"{columns[index].describe_unknown(by_row[self._row])}, which counts as missing."
            for index, by_row in self._rows.unknown.items()
            if self._row in by_row
        ]

    def to_dict(self) -> dict[str, Any]:
        """The explanation as plain data, ready for `json.dumps`."""
        common: dict[str, Any] = {
            "prediction": self.prediction,
            "values": self.values,
            "warnings": self.warnings,
        }
        if self.probabilities:
            common["probabilities"] = self.probabilities
        return common | self._details()

    @abstractmethod
    def _details(self) -> dict[str, Any]: ...

    @abstractmethod
    def _lines(self) -> list[str]: ...

    def _headline(self) -> str:
        headline = f"Prediction: {self._model.target.state(self.prediction)}"
        if self.prediction in self.probabilities:
            headline += f" (probability {self.probabilities[self.prediction]:.2f})"
        return headline

    def _own_value(self, column: str) -> str:
        value, known = self.values[column], self._model.schema[column]
        if value is None:
            return "missing"
        if known.is_date:
            return str(value)
        is_unknown = known.categories is not None and value not in known.codes
        return literal(value) + (", an unknown value" if is_unknown else "")

    def __str__(self) -> str:
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([self._headline(), *self._lines(), *warnings])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._model.target.state(self.prediction)}>"

    def _repr_html_(self) -> str:
        from ruletree.views.notebook import text_view

        return text_view(str(self))
