"""What the SQL of every kind of model has in common."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from ruletree._base.wording import Label
from ruletree.export.naming import free_name
from ruletree.export.sql_conditions import ConditionWriter
from ruletree.export.sql_dialects import Dialect
from ruletree.model.core.predictor import Predictor

Model = TypeVar("Model", bound=Predictor)


class SqlWriter(ABC, Generic[Model]):
    """Writes one model in one dialect."""

    def __init__(self, model: Model, dialect: Dialect, pos_label: Label | None) -> None:
        self._model = model
        self._dialect = dialect
        self._pos_label = pos_label
        self._conditions = ConditionWriter(model, dialect)

    @property
    @abstractmethod
    def outputs(self) -> list[str]: ...

    @abstractmethod
    def expression(self, output: str) -> str: ...

    def select(self, table: str) -> str:
        """A query for the table's own columns, and then the outputs."""
        taken = [*self._model.schema.positions, self._model.target.name]
        selected = ["*"]
        for output in self.outputs:
            name = self._dialect.identifier(free_name(output, taken))
            selected.append(f"{self.expression(output)} AS {name}")
        columns = ",\n".join(selected)
        source = ".".join(self._dialect.identifier(part) for part in table.split("."))
        return f"SELECT {columns}\nFROM {source}"

    def _free_name(self, wanted: str) -> str:
        """Quoted, for a subquery's column, which must not hide one of the table's."""
        return self._dialect.identifier(free_name(wanted, self._model.schema.positions))

    @property
    def _probability_outputs(self) -> list[str]:
        if not self._model.target.classes:
            return []
        return (
            ["probability"] if self._pos_label is None else ["probability", "positive_probability"]
        )

    def _probability(self, output: str, probabilities: np.ndarray, prediction: Label) -> str:
        label = prediction if output == "probability" else self._pos_label
        assert label is not None
        return self._dialect.literal(float(probabilities[self._model.target.code(label)]))
