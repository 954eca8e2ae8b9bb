"""Which past cases decided a prediction, and how much each one counted."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from ruletree.model.explanation import Explanation
from ruletree.model.schema import Column
from ruletree.model.tables import plain_or_text
from ruletree.model.wording import Label, aligned, day, literal, one_line, plural, rounded, series

if TYPE_CHECKING:
    from ruletree.local.predictor import LocalModel

_PRINTED_NEIGHBOURS, _PRINTED_COLUMNS = 7, 8
_THIN_BELOW = 2.5


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    cases: np.ndarray
    distances: np.ndarray
    weights: np.ndarray
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class NeighborExplanation(Explanation):
    """The arrays are aligned, nearest first. Weights times targets sum to the prediction."""

    _model: "LocalModel"

    @cached_property
    def _near(self) -> Neighbourhood:
        near = self._model._neighbourhood(self._rows, self._row)
        order = np.argsort(near.distances, kind="stable")
        return Neighbourhood(
            near.cases[order], near.distances[order], near.weights[order], near.notes
        )

    @property
    def neighbors(self) -> np.ndarray:
        """Positions in the training data."""
        return self._model.cases.positions[self._near.cases]

    @property
    def index(self) -> pd.Index:
        """The training table's own labels for those rows."""
        return self._model.cases.labels[self.neighbors]

    @property
    def distances(self) -> np.ndarray:
        """In the model's metric after scaling, or for a kernel in bandwidths."""
        return self._near.distances

    @property
    def weights(self) -> np.ndarray:
        """They sum to 1. Those of a local polynomial may be negative."""
        return self._near.weights

    @property
    def targets(self) -> np.ndarray:
        y, target = self._model.cases.y[self._near.cases], self._model.target
        return target.labels[y] if target.classes else y

    @property
    def contributions(self) -> np.ndarray:
        """Each neighbour's part of the predicted number, or of the predicted class's chance."""
        return self.weights * (
            self.targets == self.prediction if self.probabilities else self.targets
        )

    @property
    def votes(self) -> dict[Label, float]:
        """The summed weight of each class. Empty where a number is predicted."""
        return {
            label: float(self.weights[self.targets == label].sum()) for label in self.probabilities
        }

    @property
    def effective_neighbors(self) -> float:
        """How many equally weighted rows would give as steady a prediction."""
        squares = np.sum(self.weights**2 / self._model.cases.counts[self._near.cases])
        return float(1 / squares) if squares else 0.0

    @cached_property
    def _neighbour_values(self) -> np.ndarray:
        values = self._model.cases.values[self._near.cases]
        return values.toarray() if sparse.issparse(values) else values

    @cached_property
    def columns(self) -> pd.DataFrame:
        """For each column, in its own units: this row's value, the neighbours' weighted mean or
        commonest category, and the column's share of their distance. The largest share is first."""
        sizes, own = np.abs(self.weights), self._rows.row(self._row)
        terms = sizes @ np.nan_to_num(
            self._model._distance_terms(self._rows, self._row, self._near.cases)
        )
        shares = terms / terms.sum() if 0 < terms.sum() < np.inf else np.zeros(len(terms))
        lines = {
            column.name: (
                self.values[column.name],
                _typical(column, self._neighbour_values[:, i], sizes),
                shares[i],
            )
            for i, column in enumerate(self._model.schema.columns)
            if not self._rows.is_sparse or own[i] or shares[i]
        }
        frame = pd.DataFrame(
            [*lines.values()], [*lines], ["this_row", "neighbors", "distance_share"], dtype=object
        )
        return frame.astype({"distance_share": float}).sort_values(
            "distance_share", ascending=False, kind="stable"
        )

    def to_frame(self) -> pd.DataFrame:
        """One line for each neighbour, under its own label, with its values in original units."""
        figures = {
            "position": self.neighbors,
            "distance": self.distances,
            "weight": self.weights,
            "target": self.targets,
            "contribution": self.contributions,
        }
        schema = self._model.schema
        values = {
            f"{name} (column)" if name in figures else name: [
                *map(schema[name].decode, self._neighbour_values[:, position])
            ]
            for name, position in schema.positions.items()
            if name in self.columns.index
        }
        return pd.DataFrame(figures | values, self.index)

    @property
    def warnings(self) -> list[str]:
        warnings = [*super().warnings, *self._near.notes]
        if gaps := [repr(name) for name, value in self.values.items() if value is None]:
            warnings.append(
                f"This row has no value for {series(gaps, 'or')}, so nearness ignores that."
            )
        if outside := self._outside():
            more = f" and {len(outside) - 3} more" if len(outside) > 3 else ""
            warnings.append(
                "Extrapolation: the row is outside the training range of "
                f"{', '.join(outside[:3])}{more}."
            )
        if 0 < self.effective_neighbors < _THIN_BELOW:
            warnings.append(
                "Thin support: the weights amount to "
                f"{plural(self.effective_neighbors, 'effective neighbour')}."
            )
        tied = [
            literal(c)
            for c, vote in self.probabilities.items()
            if 0 < vote > self._output.max() - 1e-9
        ]
        if len(tied) > 1:
            warnings.append(
                f"The vote is a tie between {series(tied, 'and')}. The first in sorted order wins."
            )
        return warnings

    def _outside(self) -> list[str]:
        if sparse.issparse(self._model.cases.values):
            return []
        own, (low, high), columns = (
            self._rows.row(self._row),
            self._model.cases.limits,
            self._model.schema.columns,
        )
        return [
            repr(columns[i].name)
            for i in np.flatnonzero((own < low) | (own > high))
            if columns[i].categories is None
        ]

    def _details(self) -> dict[str, Any]:
        arrays = ("neighbors", "distances", "weights", "targets", "contributions")
        return {name: getattr(self, name).tolist() for name in arrays} | {
            "index": [plain_or_text(label) for label in self.index],
            "votes": self.votes,
            "effective_neighbors": self.effective_neighbors,
            "columns": self.columns.to_dict("index"),
        }

    def _lines(self) -> list[str]:
        if len(self.weights) == 0:
            return []
        lines = [
            f"From {plural(len(self.weights), 'training row')}, worth "
            f"{self.effective_neighbors:.1f} equal ones:"
        ]
        heaviest = np.argsort(-np.abs(self.weights).round(12), kind="stable")
        shown, rest = heaviest[:_PRINTED_NEIGHBOURS], heaviest[_PRINTED_NEIGHBOURS:]
        table = [["Row", "Distance", "Weight", one_line(self._model.target.name), "Contribution"]]
        for label, target, at in zip(
            self.index[shown], self.targets[shown].tolist(), shown, strict=True
        ):
            outcome = literal(target) if self.probabilities else self._model.target.written(target)
            table.append(
                [
                    one_line(str(label)),
                    rounded(self.distances[at]),
                    f"{self.weights[at]:.1%}",
                    outcome,
                    rounded(self.contributions[at]),
                ]
            )
        lines += [
            f"  {line}"
            for line in aligned([row[:4] if self.probabilities else row for row in table])
        ]
        if len(rest):
            left = self.weights[rest]
            negative = (
                f", of which {left[left < 0].sum():.1%} is negative" if left.min() < 0 else ""
            )
            part = (
                ""
                if self.probabilities
                else f", contributing {rounded(self.contributions[rest].sum())}"
            )
            lines.append(
                f"  Not shown: {plural(len(rest), 'row')} with {left.sum():.1%} of the "
                f"weight{negative}{part}."
            )
        if self.votes:
            lines.append(
                "Votes: "
                + ", ".join(f"{literal(c)} {vote:.1%}" for c, vote in self.votes.items() if vote)
                + "."
            )
        return lines + self._column_lines()

    def _column_lines(self) -> list[str]:
        def cells(name: str) -> list[str]:
            _, typical, share = self.columns.loc[name]
            theirs = (
                "missing"
                if typical is None
                else rounded(typical)
                if isinstance(typical, float)
                else one_line(str(typical))
            )
            own = self.values[name]
            shown = rounded(own, 7) if isinstance(own, float) else self._own_value(name)
            return [one_line(name), shown, theirs, f"{share:.0%}"]

        names = [name for name in self.columns.index if self.values[name] is not None]
        if (hidden := len(names) - _PRINTED_COLUMNS) > 1:
            rows = [*map(cells, names[: _PRINTED_COLUMNS - 3]), [f"({hidden} more)", "", "", ""]]
            rows += map(cells, names[-3:])
        else:
            rows = [*map(cells, names)]
        table = aligned([["Column", "This row", "Neighbours", "Share of distance"], *rows])
        return ["Columns, from least to most alike:", *(f"  {line}" for line in table)]


def _typical(column: Column, values: np.ndarray, weights: np.ndarray) -> Label | None:
    known = ~np.isnan(values)
    if not weights[known].any():
        return None
    if column.categories is not None:
        return column.categories[np.bincount(values[known].astype(int), weights[known]).argmax()]
    mean = float(np.average(values[known], weights=weights[known]))
    return day(mean + 0.5) if column.is_date else mean
