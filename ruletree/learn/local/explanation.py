"""Which training rows decided a prediction, and how much each one counted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from ruletree._base.tables import json_label
from ruletree._base.wording import Label, date_text, join_words, label_text, plural, rounded_text
from ruletree.columns.column import Column
from ruletree.learn.local.explanation_text import any_of, column_lines, neighbour_lines
from ruletree.model.core.predictor import Explanation

if TYPE_CHECKING:
    from ruletree.learn.local.predictor import LocalModel

_MIN_EFFECTIVE_NEIGHBOURS = 2.5
_MAX_NAMED_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The cases that decide one query, as aligned arrays, and what to tell its reader."""

    cases: np.ndarray
    distances: np.ndarray
    weights: np.ndarray
    notes: tuple[str, ...] = ()
    working_responses: np.ndarray | None = None
    """What the weights of a logistic fit multiply, in place of the targets."""

    def nearest_first(self) -> "Neighbourhood":
        order = np.argsort(self.distances, kind="stable")
        responses = self.working_responses
        return replace(
            self,
            cases=self.cases[order],
            distances=self.distances[order],
            weights=self.weights[order],
            working_responses=None if responses is None else responses[order],
        )


@dataclass(frozen=True, eq=False, repr=False)
class NeighborExplanation(Explanation):
    """The arrays are aligned, nearest first. Weights times targets sum to the prediction.

    With `family="binomial"`, weights times working responses sum to its log-odds.
    """

    model: "LocalModel"

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return self.model.neighbourhood(self.rows, self.row).nearest_first()

    @property
    def neighbors(self) -> np.ndarray:
        """Positions in the training data."""
        return self.model.cases.positions[self.neighbourhood.cases]

    @property
    def index(self) -> pd.Index:
        """The training table's own labels for those rows."""
        return self.model.cases.labels[self.neighbors]

    @property
    def distances(self) -> np.ndarray:
        """In the model's metric after scaling, or for a kernel in bandwidths."""
        return self.neighbourhood.distances

    @property
    def weights(self) -> np.ndarray:
        """They sum to 1. Those of a local polynomial may be negative."""
        return self.neighbourhood.weights

    @property
    def targets(self) -> np.ndarray:
        """Each neighbour's class or number."""
        y = self.model.cases.y[self.neighbourhood.cases]
        return self.model.target.decode(y)

    @property
    def working_responses(self) -> np.ndarray:
        """The targets, except that `family="binomial"` has them on the scale of log-odds."""
        responses = self.neighbourhood.working_responses
        return self.targets if responses is None else responses

    @property
    def contributions(self) -> np.ndarray:
        """Each neighbour's part of the predicted number, its log-odds, or its class's chance."""
        if self.model.target.classes:
            return np.where(self.targets == self.prediction, self.weights, 0.0)
        return self.weights * self.working_responses

    @property
    def votes(self) -> dict[Label, float]:
        """The summed weight of each class. Empty where a number is predicted."""
        return {
            label: float(self.weights[self.targets == label].sum()) for label in self.probabilities
        }

    @property
    def effective_neighbors(self) -> float:
        """How many equally weighted rows would give as steady a prediction."""
        squares = np.sum(self.weights**2 / self.model.copies[self.neighbourhood.cases])
        return float(1 / squares) if squares else 0.0

    @cached_property
    def columns(self) -> pd.DataFrame:
        """A line for each column, with the largest share of the neighbours' distance first.

        `this_row` is the row's value, and `neighbors` their weighted mean or commonest category,
        both in the column's own units. `distance_share` is that share.
        """
        query = self.rows.row(self.row)
        weights = np.abs(self.weights)
        shares = self._distance_shares()
        lines = {}
        for position, column in enumerate(self.model.schema.columns):
            if self.rows.is_sparse and not query[position] and not shares[position]:
                continue
            typical = _typical_value(column, self._neighbour_values[:, position], weights)
            lines[column.name] = (self.values[column.name], typical, shares[position])
        frame = pd.DataFrame(
            list(lines.values()),
            index=list(lines),
            columns=["this_row", "neighbors", "distance_share"],
            dtype=object,
        )
        frame = frame.astype({"distance_share": float})
        return frame.sort_values("distance_share", ascending=False, kind="stable")

    def to_frame(self) -> pd.DataFrame:
        """One line for each neighbour, under its own label, with its values in original units."""
        figures = {
            "position": self.neighbors,
            "distance": self.distances,
            "weight": self.weights,
            "target": self.targets,
            "contribution": self.contributions,
        }
        if self.neighbourhood.working_responses is not None:
            figures["working_response"] = self.working_responses
        values = {}
        for position, column in enumerate(self.model.schema.columns):
            if column.name in self.columns.index:
                heading = f"{column.name} (column)" if column.name in figures else column.name
                values[heading] = list(map(column.decode, self._neighbour_values[:, position]))
        return pd.DataFrame(figures | values, self.index)

    @property
    def warnings(self) -> list[str]:
        """What a reader should know before trusting this prediction."""
        warnings = [*super().warnings, *self.neighbourhood.notes, *self._missing_value_notes()]
        if outside := self._columns_outside_training_range():
            warnings.append(
                f"Extrapolation: the row is outside the training range of {_first_few(outside)}."
            )
        if 0 < self.effective_neighbors < _MIN_EFFECTIVE_NEIGHBOURS:
            warnings.append(
                "Thin support: the weights amount to "
                f"{plural(self.effective_neighbors, 'effective neighbour')}."
            )
        if len(leaders := self._leading_classes()) > 1:
            tie = f"The vote is a tie between {join_words(map(label_text, leaders), 'and')}."
            if self.prediction == leaders[0]:
                warnings.append(f"{tie} The first in sorted order wins.")
            else:
                warnings.append(f"{tie} Rounding decided it.")
        return warnings

    def _missing_value_notes(self) -> list[str]:
        """What was not compared, because this row or a neighbour lacks it."""
        model = self.model
        notes = []
        if lacked := [name for name, value in self.values.items() if value is None]:
            notes.append(
                f"This row has no value for {any_of(lacked)}, so {model.if_query_lacks_value}."
            )
        if sparse.issparse(model.cases.values):
            return notes
        names = np.array(list(model.schema.positions), object)
        is_known = ~np.isnan(self.rows.row(self.row))
        if unused := names[is_known & ~model.cases.has_values].tolist():
            notes.append(
                f"No training row has a value for {any_of(unused)}, so nearness ignores that."
            )
        is_missing = np.isnan(self._neighbour_values) & is_known & model.cases.has_values
        is_incomplete = is_missing.any(axis=1)
        if is_incomplete.any():
            share = np.abs(self.weights[is_incomplete]).sum() / np.abs(self.weights).sum()
            notes.append(
                f"A value for {any_of(names[is_missing.any(axis=0)].tolist())} is missing in "
                f"{is_incomplete.sum():,} of these rows, with {share:.1%} of the weight, so "
                f"{model.if_case_lacks_value}."
            )
        return notes

    @cached_property
    def _neighbour_values(self) -> np.ndarray:
        return as_dense(self.model.cases.values[self.neighbourhood.cases])

    def _distance_shares(self) -> np.ndarray:
        terms = self.model.distance_terms(self.rows, self.row, self.neighbourhood.cases)
        totals = np.abs(self.weights) @ np.nan_to_num(terms)
        if 0 < totals.sum() < np.inf:
            return totals / totals.sum()
        return np.zeros(len(totals))

    def _columns_outside_training_range(self) -> list[str]:
        cases = self.model.cases
        if sparse.issparse(cases.values):
            return []
        query = self.rows.row(self.row)
        is_outside = (query < cases.minima) | (query > cases.maxima)
        columns = [self.model.schema.columns[position] for position in np.flatnonzero(is_outside)]
        return [column.name for column in columns if not column.is_categorical]

    def _leading_classes(self) -> list[Label]:
        most = max(self.probabilities.values(), default=0)
        return [label for label, vote in self.probabilities.items() if vote > max(most - 1e-9, 0)]

    def _details(self) -> dict[str, Any]:
        arrays = ["neighbors", "distances", "weights", "targets", "contributions"]
        if self.neighbourhood.working_responses is not None:
            arrays.append("working_responses")
        return {name: getattr(self, name).tolist() for name in arrays} | {
            "index": [json_label(label) for label in self.index],
            "votes": self.votes,
            "effective_neighbors": self.effective_neighbors,
            "columns": self.columns.to_dict("index"),
        }

    def lines(self) -> list[str]:
        if len(self.weights) == 0:
            return []
        shown_values = {}
        for name in self.columns.index:
            value = self.values[name]
            if isinstance(value, float):
                shown_values[name] = rounded_text(value, 7)
            elif value is not None:
                shown_values[name] = self.value_text(name)
        return neighbour_lines(self) + column_lines(self.columns, shown_values)


def as_dense(matrix: np.ndarray | sparse.csr_array) -> np.ndarray:
    return matrix.toarray() if isinstance(matrix, sparse.csr_array) else matrix


def _first_few(names: list[str]) -> str:
    """For example "'a', 'b', 'c' and 2 more"."""
    listed = ", ".join(map(repr, names[:_MAX_NAMED_COLUMNS]))
    n_more = len(names) - _MAX_NAMED_COLUMNS
    return f"{listed} and {n_more} more" if n_more > 0 else listed


def _typical_value(column: Column, values: np.ndarray, weights: np.ndarray) -> Label | None:
    """The weighted mean or the heaviest category, of the values that are known."""
    is_known = ~np.isnan(values)
    values = values[is_known]
    weights = weights[is_known]
    if not weights.any():
        return None
    if column.has_categories:
        return column.categories[np.bincount(values.astype(int), weights).argmax()]
    mean = float(np.average(values, weights=weights))
    return date_text(mean + 0.5) if column.is_date else mean
