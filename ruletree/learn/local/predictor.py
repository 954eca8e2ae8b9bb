"""Models that predict a weighted sum of training targets, and which rows made a prediction."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.findings import as_json
from ruletree._base.tables import json_label
from ruletree._base.threads import count_threads, thread_map
from ruletree._base.wording import (
    Label,
    aligned_lines,
    date_text,
    join_words,
    label_text,
    one_line,
    plural,
    rounded_text,
)
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.data.training import LabelledRows
from ruletree.learn.local.cases import TrainingCases, is_zero_or_one
from ruletree.learn.local.intervals import MAX_ERRORS, ErrorModel
from ruletree.learn.local.scales import Scales
from ruletree.model.core.predictor import Explanation, Predictor, row_name

_MIN_EFFECTIVE_NEIGHBOURS = 2.5
_MAX_NEIGHBOURS = 7
_N_LEAST_ALIKE = 5  # Of a wide table, only the columns that differ most and least are printed.
_N_MOST_ALIKE = 3
_MAX_NAMED_COLUMNS = 10
_LEAST_IMPORTANCE = 0.005
_MAX_PROBES = 200
_MAX_COMPARED = 2000


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The training cases behind one prediction, with their distances, weights and any warnings."""

    cases: np.ndarray
    distances: np.ndarray
    weights: np.ndarray
    notes: tuple[str, ...] = ()
    working_responses: np.ndarray | None = None
    """What the weights of a logistic fit multiply, in place of the targets."""


class LocalModel(Predictor):
    """A model that keeps its training rows, and weighs those near each query."""

    cases: TrainingCases
    scales: Scales | None = None
    n_jobs: int | None = None
    contains_training_rows = True
    predicts_any_row: ClassVar[bool] = True
    """False if the model can predict only the rows that it was built to explain."""

    @property
    def used_columns(self) -> Collection[int]:
        return range(len(self.schema.columns))

    @property
    def copies(self) -> np.ndarray:
        """The number of rows that each case stands for. With sampling weights that is always 1."""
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
        """Return the training cases behind the prediction of one row, with their weights."""

    @abstractmethod
    def distance_terms(self, rows: Rows, row: int, cases: np.ndarray) -> np.ndarray:
        """Return what each column adds to each case's distance from the row: cases by columns."""

    def confidence_band(self, rows: Rows) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the lower and upper 95% limits of each prediction, or None if there are none."""
        return None

    def left_out_outputs(self, cases: np.ndarray) -> np.ndarray:
        """Return the outputs for some training cases, each without one row of its own."""
        raise NotImplementedError

    def left_out_sample(self, size: int) -> np.ndarray:
        """Return the positions of up to `size` pseudo-random cases, if others remain for each."""
        usable = self.cases.with_any_value
        return usable[: size if self.copies[usable].sum() > 1 else 0]

    @property
    def optimism(self) -> float:
        """The share of the errors that leaving a row out hides, since the distance has seen it."""
        return 0.0

    @cached_property
    def has_intervals(self) -> bool:
        """Whether the outcome is an amount, and there are errors to base an interval on."""
        is_amount = not (self.target.has_probabilities or is_zero_or_one(self.cases.y))
        return self.predicts_any_row and is_amount and len(self.left_out_sample(1)) > 0

    def prediction_interval(
        self, values: np.ndarray, predictions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the 95% limits of a new outcome, for encoded rows with these predictions."""
        if not self.has_intervals:
            raise RuletreeError(
                "A prediction interval needs more than one training row, and a target with other "
                "values than 0 and 1."
            )
        low, high = self._error_model.interval(values, predictions)
        return (
            np.maximum(low, np.minimum(predictions, 0)) if self.cases.y.min() >= 0 else low
        ), high

    @cached_property
    def _error_model(self) -> ErrorModel:
        at, cases = self.left_out_sample(MAX_ERRORS), self.cases
        rows, weights = Rows(cases.values[at]), cases.counts[at]
        sample = LabelledRows(self.schema, self.target, rows, cases.y[at], weights, np.empty(0))
        return ErrorModel.of(sample, self.left_out_outputs(at)[:, 0], self.optimism)

    @cached_property
    def _probe_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Compare some cases with many: each column's summed terms, and each case's nearest."""
        others = np.arange(min(len(self.cases), _MAX_COMPARED))
        probes, counts = Rows(self.cases.values[:_MAX_PROBES]), self.cases.counts
        parts, nearest = np.zeros(len(self.schema.columns)), np.empty(len(probes))
        for at in range(len(probes)):
            terms = np.nan_to_num(self.distance_terms(probes, at, others))
            parts += counts[at] * counts[others] @ terms
            is_other = self.copies[others] > (others == at)
            nearest[at] = terms.sum(axis=1).min(where=is_other, initial=np.inf)
        return parts, nearest

    @property
    def importances(self) -> np.ndarray:
        """Each column's share of the distance between two training rows. They sum to 1."""
        parts, _ = self._probe_terms
        return (
            parts / parts.sum() if 0 < parts.sum() < np.inf else np.full(len(parts), 1 / len(parts))
        )

    def remoteness(self, rows: Rows, row: int) -> float:
        """Return the share of the training rows with a nearer neighbour than this row has."""
        terms = self.distance_terms(rows, row, np.arange(min(len(self.cases), _MAX_COMPARED)))
        return float(np.mean(self._probe_terms[1] < np.nansum(terms, axis=1).min() * (1 - 1e-9)))

    def weight_matrix(self, rows: Rows) -> sparse.csr_array:
        """Return each training row's weight in each prediction, as queries by training rows."""
        no_entries = np.empty(0, int), np.empty(0, int), np.empty(0)
        batches = [no_entries, *self._weight_entries(rows)]
        queries, cases, weights = map(np.concatenate, zip(*batches, strict=True))
        shape = (len(rows), len(self.cases.labels))
        return sparse.csr_array((weights, (queries, self.cases.positions[cases])), shape)

    def _weight_entries(self, rows: Rows) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield the weight matrix in batches, as parallel arrays of query, case and weight."""
        for row in range(len(rows)):
            near = self.neighbourhood(rows, row)
            yield np.full(len(near.cases), row), near.cases, near.weights

    def _in_batches(self, work: Callable[[slice], None], n_queries: int, step: int) -> None:
        """Call `work` with each slice of `step` queries, on the model's threads."""
        batches = [slice(start, start + step) for start in range(0, n_queries, step)]
        thread_map(work, batches, count_threads(self.n_jobs))

    @abstractmethod
    def _method_text(self) -> str:
        """Return the words that follow "Predicts y by"."""

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> "NeighborExplanation":
        return NeighborExplanation(prediction, output, self, rows, row)

    def __repr__(self) -> str:
        return (
            f"Predicts {one_line(self.target.name)} by {self._method_text()}.\n"
            f"This model contains its {plural(len(self.cases), 'training row')}, and so does its "
            "saved file."
        )


@dataclass(frozen=True, eq=False, repr=False)
class NeighborExplanation(Explanation):
    """Which training rows decided a prediction, and how much each one counted.

    The arrays are aligned, nearest first. Weights times targets sum to the prediction. With
    `family="binomial"`, weights times working responses sum to its log-odds.
    """

    model: LocalModel
    decides: ClassVar[bool] = True
    """Whether the neighbours made the prediction, and are not only shown beside it."""

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        """The training cases behind this prediction, nearest first."""
        near = self.model.neighbourhood(self.rows, self.row)
        order = np.argsort(near.distances, kind="stable")
        arrays = near.cases[order], near.distances[order], near.weights[order]
        responses = None if near.working_responses is None else near.working_responses[order]
        return Neighbourhood(*arrays, near.notes, responses)

    @property
    def neighbors(self) -> np.ndarray:
        """Each neighbour's position in the training table."""
        return self.model.cases.positions[self.neighbourhood.cases]

    @property
    def index(self) -> pd.Index:
        """Each neighbour's label in the training table's index."""
        return self.model.cases.labels[self.neighbors]

    @property
    def distances(self) -> np.ndarray:
        """Each neighbour's distance: in the metric after scaling, or for a kernel in bandwidths."""
        return self.neighbourhood.distances

    @property
    def weights(self) -> np.ndarray:
        """Each neighbour's weight. They sum to 1, and a local polynomial's may be negative."""
        return self.neighbourhood.weights

    @property
    def targets(self) -> np.ndarray:
        """Each neighbour's class or number, or 1 for an event by the horizon (NaN if unknown)."""
        return self.model.target.observed(self.model.cases.y[self.neighbourhood.cases])

    def target_texts(self, shown: np.ndarray, write: Callable[[Label], str]) -> list[str]:
        """Word the outcomes of some neighbours."""
        y = self.model.cases.y[self.neighbourhood.cases[shown]]
        return self.model.target.observed_texts(y, write)

    @property
    def working_responses(self) -> np.ndarray:
        """What the weights multiply: the targets, or for `family="binomial"` log-odds."""
        responses = self.neighbourhood.working_responses
        return self.targets if responses is None else responses

    @property
    def contributions(self) -> np.ndarray:
        """Each neighbour's additive part of the prediction, its log-odds or its probability."""
        if self.model.target.classes:
            return np.where(self.targets == self.prediction, self.weights, 0.0)
        return self.weights * self.working_responses

    @property
    def votes(self) -> dict[Label, float]:
        """The summed weight of each class. Empty where a number is predicted."""
        return {
            label: float(self.weights[self.targets == label].sum())
            for label in self.model.target.classes
        }

    @property
    def effective_neighbors(self) -> float:
        """The number of equally weighted rows whose mean would have the same variance."""
        squares = np.sum(self.weights**2 / self.model.copies[self.neighbourhood.cases])
        return float(1 / squares) if squares else 0.0

    @cached_property
    def prediction_interval(self) -> tuple[float, float] | None:
        """For an amount, the range in which 95% of new outcomes of such rows lie. Else None."""
        if not (self.decides and self.model.has_intervals):
            return None
        (low,), (high,) = self.model.prediction_interval(
            self.rows.row(self.row)[None], self._output
        )
        return float(low), float(high)

    @cached_property
    def own_case(self) -> int | None:
        """The training case that this row is, if one has all its values and has weight here.

        Where several have them, as in a table of a few categories, the label must be the same too.
        """
        if not self.model.predicts_any_row:
            return None
        query, values = self.rows.row(self.row), self._neighbour_values
        is_equal = np.all((values == query) | (np.isnan(values) & np.isnan(query)), axis=1)
        if is_equal.sum() > 1 and self.rows.labels is not None:
            is_equal &= [label == self.rows.labels[self.row] for label in self.index]
        is_alone = is_equal.sum() == 1 and len(self.model.left_out_sample(1))
        return int(self.neighbourhood.cases[is_equal][0]) if is_alone else None

    def own_case_text(self) -> str | None:
        """Say that the row is a training row, and what is predicted without it. Or return None."""
        if (case := self.own_case) is None:
            return None
        model = self.model
        name = row_name(model.cases.labels, model.cases.positions[case])
        if not self.decides:
            return f"This is a training row: it has all the values of {name}."
        outputs = model.left_out_outputs(np.array([case]))
        (prediction,) = model.target.decode(model.target.decide(outputs)).tolist()
        without = model.target.prediction_text(prediction)
        if model.target.has_probabilities:
            without += f" (probability {outputs.max():.2f})"
        return (
            f"This is a training row: it has all the values of {name}, whose own outcome counts "
            f"here. Without it, the prediction is {without}."
        )

    @cached_property
    def columns(self) -> pd.DataFrame:
        """A table that compares the row with its neighbours by column, most different first.

        `this_row` is the row's value, and `neighbors` their weighted mean or commonest category,
        both in the column's own units. `distance_share` is the column's share of their distance. It
        is 0 where the row has no value, so that the column was not compared.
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
        """Return a table of the neighbours: distance, weight, target, contribution and values."""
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
            names = ", ".join(map(repr, outside[:3]))
            more = f" and {len(outside) - 3} more" if len(outside) > 3 else ""
            warnings.append(
                f"Extrapolation: the row is outside the training range of {names}{more}."
            )
        if 0 < self.effective_neighbors < _MIN_EFFECTIVE_NEIGHBOURS:
            warnings.append(
                "Thin support: the weights amount to "
                f"{plural(self.effective_neighbors, 'effective neighbour')}."
            )
        return warnings + self._tie_warnings() if self.decides else warnings

    def _missing_value_notes(self) -> list[str]:
        """Return a sentence on each way in which missing values affected the distances."""
        model = self.model
        notes = []
        counts = np.ones(len(model.schema.columns), bool)
        if model.scales is not None:
            counts = np.isin(np.arange(len(counts)), model.scales.owners)
        lacked = [name for name, value in self.values.items() if value is None]
        if lacked := [name for name in lacked if counts[model.schema.positions[name]]]:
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
        is_missing &= counts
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
        if self.model.scales is not None:
            is_outside &= np.isin(np.arange(len(query)), self.model.scales.owners)
        columns = [self.model.schema.columns[position] for position in np.flatnonzero(is_outside)]
        return [column.name for column in columns if not column.is_categorical]

    def _details(self) -> dict[str, Any]:
        arrays = ["neighbors", "distances", "weights", "targets", "contributions"]
        if self.neighbourhood.working_responses is not None:
            arrays.append("working_responses")
        details = as_json({name: getattr(self, name).tolist() for name in arrays})
        if self.prediction_interval is not None:
            details["prediction_interval"] = list(self.prediction_interval)
        return details | {
            "index": [json_label(label) for label in self.index],
            "votes": self.votes,
            "effective_neighbors": self.effective_neighbors,
            "columns": self.columns.to_dict("index"),
        }

    def headline(self) -> str:
        if self.prediction_interval is None:
            return super().headline()
        low, high = map(self.model.target.value_text, self.prediction_interval)
        return f"{super().headline()} (95% of new outcomes: {low} to {high})"

    def lines(self) -> list[str]:
        weights = self.weights
        if len(weights) == 0:
            return []
        heaviest_first = np.argsort(-np.abs(weights).round(12), kind="stable")
        shown, hidden = np.split(heaviest_first, [_MAX_NEIGHBOURS])
        rows = plural(len(weights), "training row")
        opening = f"From {rows}, worth {self.effective_neighbors:.1f} equal ones:"
        lines = [
            opening if self.decides else f"For comparison, the {rows} most like it:",
            *(f"  {line}" for line in aligned_lines(self._neighbour_table(shown))),
        ]
        if len(hidden):
            lines.append(f"  Not shown: {summary_of_rest(self, hidden)}.")
        if self.neighbourhood.working_responses is not None:
            lines.append(
                "Each contribution is a weight times a working response. They sum to log-odds of "
                f"{rounded_text(self.contributions.sum())}."
            )
        if votes := self.votes:
            shares = [f"{label_text(label)} {vote:.1%}" for label, vote in votes.items() if vote]
            lines.append(f"{'Votes' if self.decides else 'Their outcomes'}: {', '.join(shares)}.")
        is_learnt = self.model.scales is not None
        lines.append(
            "The columns that count most:" if is_learnt else "Columns, from least to most alike:"
        )
        lines += [f"  {line}" for line in aligned_lines(self._column_table())]
        return [*lines, *filter(None, [self.own_case_text()])]

    def _neighbour_table(self, shown: np.ndarray) -> list[tuple[str, ...]]:
        target = self.model.target
        columns = [
            ["Row", *(one_line(str(label)) for label in self.index[shown])],
            ["Distance", *map(rounded_text, self.distances[shown])],
            ["Weight", *(f"{weight:.1%}" for weight in self.weights[shown])],
            [one_line(target.name), *self.target_texts(shown, target.value_text)],
        ]
        if (responses := self.neighbourhood.working_responses) is not None:
            columns.append(["Working response", *map(rounded_text, responses[shown])])
        if self.decides and not target.classes:
            columns.append(["Contribution", *map(rounded_text, self.contributions[shown])])
        return list(zip(*columns, strict=True))

    def telling_columns(self, count: int) -> list[str]:
        """Name up to `count` columns to show: those that count most, or else that differ most."""
        if self.model.scales is None:
            is_blank = self.columns["this_row"].isna().to_numpy()
            blank, compared = self.columns.index[is_blank], self.columns.index[~is_blank]
            return [*compared, *blank][:count]
        shares, names = self.model.importances, list(self.model.schema.positions)
        ranked = np.argsort(-shares, kind="stable")[:count]
        telling = [names[at] for at in ranked if shares[at] >= _LEAST_IMPORTANCE]
        return sorted(telling, key=lambda name: self.values[name] is None)

    def _column_table(self) -> list[list[str]]:
        columns, is_learnt = self.columns, self.model.scales is not None
        if is_learnt:  # A column that counts for nothing would otherwise seem the most alike.
            columns = columns.loc[self.telling_columns(_N_LEAST_ALIKE + _N_MOST_ALIKE)]
        table = [
            [
                one_line(name),
                rounded_text(value, 7) if isinstance(value, float) else self.value_text(name),
                typical_text(typical),
                f"{share:.0%}",
            ]
            for name, value, typical, share in columns.itertuples()
            if value is not None
        ]
        if (n_hidden := len(table) - _N_LEAST_ALIKE - _N_MOST_ALIKE) > 1:
            table[_N_LEAST_ALIKE:-_N_MOST_ALIKE] = [[f"({n_hidden} more)", "", "", ""]]
        return [["Column", "This row", "Neighbours", "Share of distance"], *table]


def as_dense(matrix: np.ndarray | sparse.csr_array) -> np.ndarray:
    return matrix.toarray() if isinstance(matrix, sparse.csr_array) else matrix


def warn_of_rows(applies: np.ndarray, caveat: str) -> None:
    """Warn "For 3 rows, first at position 7, <caveat>." if `applies` is true for any row."""
    if applies.any():
        warn(f"For {plural(applies.sum(), 'row')}, first at position {applies.argmax()}, {caveat}.")


def _typical_value(column: Column, values: np.ndarray, weights: np.ndarray) -> Label | None:
    """Return the weighted mean or the weighted mode of the values that are not missing."""
    is_known = ~np.isnan(values)
    values = values[is_known]
    weights = weights[is_known]
    if not weights.any():
        return None
    if column.has_categories:
        return column.categories[np.bincount(values.astype(int), weights).argmax()]
    mean = float(np.average(values, weights=weights))
    return date_text(mean + 0.5) if column.is_date else mean


def any_of(names: list[str]) -> str:
    """List some columns as alternatives, such as "'age', 'weight' or 'ward'"."""
    shown = [repr(name) for name in names[:_MAX_NAMED_COLUMNS]]
    if n_more := len(names) - len(shown):
        shown.append(plural(n_more, "other column"))
    return join_words(shown, "or")


def summary_of_rest(explanation: NeighborExplanation, hidden: np.ndarray) -> str:
    """Summarise the unlisted neighbours, as in "12 rows with 8.0% of the weight"."""
    weights = explanation.weights[hidden]
    summary = f"{plural(len(hidden), 'row')} with {weights.sum():.1%} of the weight"
    if weights.min() < 0:
        summary += f", of which {weights[weights < 0].sum():.1%} is negative"
    if explanation.decides and not explanation.model.target.classes:
        summary += f", contributing {rounded_text(explanation.contributions[hidden].sum())}"
    return summary


def typical_text(value: Label | None) -> str:
    """Format a column's weighted mean or commonest category. None becomes "missing"."""
    if value is None:
        return "missing"
    return rounded_text(value) if isinstance(value, float) else one_line(str(value))
