"""The rows that the audited model learnt from, and those among them that resemble a case."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ruletree._base.tables import Table, row_labels
from ruletree.columns.rows import Rows
from ruletree.decisions.audited_model import AuditedModel
from ruletree.estimators.local import KNNClassifier
from ruletree.learn.local.predictor import NeighborExplanation

_N_SIMILAR = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingRows:
    model: AuditedModel
    """With these rows' categories too. Findings that `verify` recomputes without the training
    rows must not use it."""
    table: Table
    rows: Rows
    columns: list[int]
    """The positions in the schema of the columns that the training table has."""
    outcomes: pd.Series | None

    def similar_to(self, row: np.ndarray, *, shows_values: bool) -> pd.DataFrame | None:
        """The outcomes and distances of the nearest rows. None if there are no outcomes."""
        if self.outcomes is None or not self.model.inputs:
            return None
        with warnings.catch_warnings(action="ignore"):
            (nearest,) = self._neighbours.explain(self._finite(row[None]))
        assert isinstance(nearest, NeighborExplanation)
        similar = pd.DataFrame({"outcome": nearest.targets, "distance": nearest.distances})
        if not shows_values:
            return similar
        values = self._decoded(self.rows.values[nearest.neighbors])
        values = values.rename(columns={name: f"{name} (column)" for name in similar})
        index_labels = row_labels(self.table)[nearest.neighbors]
        return pd.concat([similar, values], axis=1).set_axis(index_labels)

    @cached_property
    def _neighbours(self) -> KNNClassifier:
        inputs = self.model.inputs
        is_categorical = [self.model.schema.columns[position].is_categorical for position in inputs]
        finder = KNNClassifier(_N_SIMILAR, metric="gower", categorical_features=is_categorical)
        return finder.fit(self._finite(self.rows.values), np.asarray(self.outcomes))

    def _finite(self, values: np.ndarray) -> np.ndarray:
        """The model's inputs. An infinite one has no distance to any other, so it is left out."""
        inputs = values[:, self.model.inputs]
        return np.where(np.isinf(inputs), np.nan, inputs)

    def _decoded(self, values: np.ndarray) -> pd.DataFrame:
        columns = {position: self.model.schema.columns[position] for position in self.model.inputs}
        return pd.DataFrame(
            {
                column.name: [column.decode(value) for value in values[:, position]]
                for position, column in columns.items()
            }
        )
