"""What every explanation of one prediction offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ruletree._base.output import FilePath, write_file
from ruletree._base.wording import Label, label_text
from ruletree.columns.rows import Rows

if TYPE_CHECKING:
    from ruletree.model.core.predictor import Predictor


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(ABC):
    """Why a model made one prediction. Details are worked out when they are first read.

    Attributes:
        prediction: The predicted class or number, as `predict` gives it.
    """

    prediction: Label
    _output: np.ndarray  # The row's class probabilities, or its one predicted number.
    model: "Predictor"
    rows: Rows  # All that were explained together.
    row: int  # This one's position among them.

    @cached_property
    def values(self) -> dict[str, Label | None]:
        """The row's own values in the columns that the model uses, with None for a missing one."""
        return self.model.schema.decode(self.rows, self.row, self.model.used_columns)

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

    def to_html(self) -> str:
        """A page to print. That of a neighbour or kernel model shows training rows."""
        from ruletree.pages.explanation_page import explanation_html

        return explanation_html(self)

    def save(self, path: FilePath) -> None:
        """Write that page."""
        write_file(path, self.to_html())

    @abstractmethod
    def _details(self) -> dict[str, Any]:
        """What this kind of explanation adds to `to_dict`."""

    @abstractmethod
    def lines(self) -> list[str]:
        """The text between the headline and the warnings."""

    def headline(self) -> str:
        """The first line of the text, which diagrams and plots repeat."""
        headline = f"Prediction: {self.model.target.prediction_text(self.prediction)}"
        if self.prediction in self.probabilities:
            headline += f" (probability {self.probabilities[self.prediction]:.2f})"
        return headline

    def value_text(self, name: str) -> str:
        """The row's value in a column, as text."""
        value = self.values[name]
        column = self.model.schema[name]
        if value is None:
            return "missing"
        if column.is_date:
            return str(value)
        if column.has_categories and value not in column.codes:
            return f"{label_text(value)}, an unknown value"
        return label_text(value)

    def in_reader_labels(self) -> Self:
        """The same explanation, by the model in its readers' names."""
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
        from ruletree.pages.notebook import text_view

        return text_view(str(self))
