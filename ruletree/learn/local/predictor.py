"""What models that predict a weighted sum of training targets have in common."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ruletree._base.wording import Label, one_line, plural
from ruletree.columns.rows import Rows
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.explanation import NeighborExplanation, Neighbourhood
from ruletree.model.core.predictor import Predictor


class WeightEntries(NamedTuple):
    """Some entries of the weight matrix, as three aligned arrays."""

    queries: np.ndarray
    cases: np.ndarray
    weights: np.ndarray


class LocalModel(Predictor):
    """A neighbour or kernel model."""

    cases: TrainingCases
    contains_training_rows = True

    @property
    def used_columns(self) -> Collection[int]:
        return range(len(self.schema.columns))

    @property
    def copies(self) -> np.ndarray:
        """How many rows each case is. One with a sampling weight is a single row."""
        return np.ones(len(self.cases)) if self.target.has_sampling_weights else self.cases.counts

    @property
    def if_query_lacks_value(self) -> str:
        """The words that follow "This row has no value for 'age', so"."""
        return "nearness ignores that"

    @property
    def if_case_lacks_value(self) -> str:
        """The words that follow "A value for 'age' is missing in 2 of these rows, so"."""
        return "it was not compared, and counts as the largest difference in its column"

    @abstractmethod
    def neighbourhood(self, rows: Rows, row: int) -> Neighbourhood:
        """The cases that decide one of the rows."""

    @abstractmethod
    def distance_terms(self, rows: Rows, row: int, cases: np.ndarray) -> np.ndarray:
        """For each of the cases, what each column adds to its distance from the row."""

    def confidence_band(self, rows: Rows) -> tuple[np.ndarray, np.ndarray] | None:
        """The low and high end of each prediction's 95% interval, if the model has one."""
        return None

    def weight_matrix(self, rows: Rows) -> sparse.csr_array:
        """Queries by the rows of the user's training table."""
        no_entries = WeightEntries(np.empty(0, int), np.empty(0, int), np.empty(0))
        batches = [no_entries, *self._weight_entries(rows)]
        queries, cases, weights = map(np.concatenate, zip(*batches, strict=True))
        shape = (len(rows), len(self.cases.labels))
        return sparse.csr_array((weights, (queries, self.cases.positions[cases])), shape)

    def _weight_entries(self, rows: Rows) -> Iterator[WeightEntries]:
        for row in range(len(rows)):
            near = self.neighbourhood(rows, row)
            yield WeightEntries(np.full(len(near.cases), row), near.cases, near.weights)

    @abstractmethod
    def _method_text(self) -> str:
        """The words that follow "Predicts y by"."""

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> NeighborExplanation:
        return NeighborExplanation(prediction, output, self, rows, row)

    def __repr__(self) -> str:
        return (
            f"Predicts {one_line(self.target.name)} by {self._method_text()}.\n"
            f"This model contains its {plural(len(self.cases), 'training row')}, and so does its "
            "saved file."
        )
