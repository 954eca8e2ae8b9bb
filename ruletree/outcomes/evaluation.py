"""Base classes for a model's metrics on labelled rows. Each kind of outcome subclasses them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ruletree._base.intervals import Estimate, estimate_columns, rate, read_estimate
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.wording import Label, aligned_lines, one_line, plural

Namer = Callable[[Label], str]
"""A function that returns the display name of a class."""

_MAX_PRINTED_RULES = 30


class Figure(NamedTuple):
    """A metric's attribute name, its heading in a table, and its format specification."""

    name: str
    heading: str
    style: str


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(ABC):
    """A model's metrics on the given rows. They are a fair test only if it never saw those rows.

    Attributes:
        n_rows: The number of rows.
        n_groups: The number of `groups`, if any were given. The intervals then allow for them.
        intervals: The 95% interval of each figure, by the figure's name.
        rules: For a rule set or a tree, the rows that each rule decides and how it does on them.
    """

    n_rows: int
    n_groups: int | None
    intervals: Mapping[str, tuple[float, float]]
    rules: pd.DataFrame | None

    def estimate(self, name: str) -> Estimate:
        """Return the figure of this name, with its interval."""
        return Estimate(getattr(self, name), *self.intervals[name])

    @property
    def estimates(self) -> dict[str, Estimate]:
        """All figures with their intervals, by name."""
        return {name: self.estimate(name) for name in self.intervals}

    def rows_text(self, row_noun: str) -> str:
        """Say what was measured, such as "250 held-out rows of 12 ids"."""
        rows = plural(self.n_rows, row_noun)
        return rows if self.n_groups is None else f"{rows} of {plural(self.n_groups, 'id')}"

    def text(self, row_noun: str) -> str:
        """Write all figures for a terminal, calling a row by this noun."""
        tables = ("\n".join(table) for table in self._tables())
        return "\n\n".join([f"Figures on {self._source(row_noun)}, with 95% intervals.", *tables])

    def _source(self, row_noun: str) -> str:
        return self.rows_text(row_noun)

    def _tables(self) -> list[list[str]]:
        return self._figure_tables()

    @abstractmethod
    def _figure_tables(self) -> list[list[str]]:
        """Return the lines of each printed table of figures."""

    def __str__(self) -> str:
        return self.text("given row")

    __repr__ = __str__


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation(Evaluation):
    """Cross-validated metrics: each row is predicted by a model that was fitted without it.

    They say what to expect of the model that is fitted on all rows, and their intervals allow for
    the folds' shared rows.

    Attributes:
        estimator: The estimator, fitted on all rows.
        folds: Each fold's or period's rows and figures.
        predictions: Each tested row's fold, outcome and prediction, and the probability of
            `pos_label`.
        recurrence: For rules, a tree or a scorecard, the share of folds in which each rule of
            `estimator` comes back, as `stability` counts it.
    """

    estimator: Any
    folds: pd.DataFrame
    predictions: pd.DataFrame
    recurrence: pd.DataFrame | None
    method: str
    goes_forward: bool

    _fold_figures: ClassVar[tuple[Figure, ...]]

    def fold_cells(self) -> list[list[str]]:
        """Return a table of text: a header, and each fold's main figures."""
        shown = [figure for figure in self._fold_figures if figure.name in self.folds]
        cells = [["Period" if self.goes_forward else "Fold", "Rows"]]
        cells[0] += [figure.heading for figure in shown]
        for line in self.folds.to_dict("records"):
            figures = (format(read_estimate(line, name), style) for name, _, style in shown)
            cells.append([line["fold"], f"{line['rows']:,}", *figures])
        return cells

    def _source(self, row_noun: str) -> str:
        return f"{self.rows_text('row')} from {self.method}"

    def _tables(self) -> list[list[str]]:
        tables = self._figure_tables()
        if self.goes_forward:
            tables.append(aligned_lines(self.fold_cells(), left=range(6)))
        if self.recurrence is not None and 0 < len(self.recurrence) <= _MAX_PRINTED_RULES:
            lines = [
                [line.rule, f"{line.recurrence:.0%} of folds", one_line(line.conditions)]
                for line in self.recurrence.itertuples()
            ]
            tables.append(aligned_lines([["Rule", "Comes back in", "If"], *lines], left=(0, 2)))
        return tables


class RuleTally(NamedTuple):
    """The positions of one rule's rows, among the measured rows and among the training rows."""

    name: str
    prediction: Label
    rows: np.ndarray
    training_rows: np.ndarray


class RuleTrial(NamedTuple):
    """The rules to be tested on held-out rows, with the training outcomes to compare against."""

    rules: Sequence[RuleTally]
    training_y: np.ndarray
    training_design: SamplingDesign
    n_tests: int
    """The number of all rules, for Bonferroni's correction."""
    only_lean: bool
    """Whether a rule need only make its class likelier than average, as in a scorecard."""


class Verdict(NamedTuple):
    """Whether a model is shown to beat one answer for all, and a sentence without a full stop."""

    beats_baseline: bool
    text: str

    @staticmethod
    def against(baseline: str, is_better: bool) -> "Verdict":
        return Verdict(
            is_better, f"It {'does' if is_better else 'is not shown to do'} better than {baseline}"
        )


@dataclass(frozen=True, eq=False)
class Measurement(ABC):
    """A model's predictions and the true outcomes of some rows, from which metrics are computed."""

    actual: np.ndarray
    """The encoded outcomes."""
    predicted: np.ndarray
    """The encoded predictions."""
    outputs: np.ndarray | None = None
    """Each row's probabilities, if the model gives any."""
    design: SamplingDesign = INDEPENDENT
    pos_label: Label | None = None
    """The positive class of precision, recall and AUC, if there is one."""
    has_risks: bool = True
    """False if the probabilities are just 1 for the predicted class, as for written rules."""
    folds: np.ndarray | None = None
    """Each row's fold, if the models of a cross-validation made the predictions."""
    refits: Sequence[Self] = ()
    """The fold models' measurements on one common set of rows, to show how much fits vary."""

    uses_refits: ClassVar[bool] = False
    """Whether the intervals allow for `refits`, so that it is worth making them."""
    main_figures: ClassVar[tuple[Figure, ...]]
    """The metrics by which models are compared."""
    rule_figure: ClassVar[Figure]
    """The metric that is reported for the rows of each rule."""
    tested_by: ClassVar[str]
    """What the test of a rule's condition compares between the rows that pass and that fail it."""

    def __len__(self) -> int:
        return len(self.actual)

    def __getitem__(self, rows: np.ndarray) -> Self:
        """Return the measurement of some of the rows, by their positions or a mask."""
        return replace(
            self,
            actual=self.actual[rows],
            predicted=self.predicted[rows],
            outputs=None if self.outputs is None else self.outputs[rows],
            design=self.design[rows],
            folds=None if self.folds is None else self.folds[rows],
            refits=(),
        )

    def rate(self, is_hit: np.ndarray, among: np.ndarray | None = None) -> Estimate:
        """Estimate the share of True in `is_hit`, over all rows or those that `among` selects."""
        if among is None:
            return rate(is_hit, self.design)
        return rate(is_hit[among], self.design[among])

    @property
    def risks(self) -> np.ndarray | None:
        """Each row's probability of `pos_label`, or None without probabilities or that class."""
        return None

    @cached_property
    def evaluation(self) -> Evaluation:
        """The metrics over all rows, with their intervals."""
        return self._evaluate()

    @abstractmethod
    def _evaluate(self) -> Evaluation: ...

    def validation(self, fold_names: Sequence[str], **members: Any) -> Validation:
        """Return the metrics overall and in each fold. `members` are the result's other fields."""
        lines = []
        for index, name in enumerate(fold_names):
            fold = self[np.asarray(self.folds == index)]
            estimates = replace(fold, design=fold.design.without_folds).fold_estimates()
            lines.append({"fold": name, "rows": len(fold), **estimate_columns(estimates)})
        return self._validation(vars(self.evaluation) | members | {"folds": pd.DataFrame(lines)})

    def fold_estimates(self) -> dict[str, Estimate]:
        """Return the metrics to report for these rows as one fold of a cross-validation."""
        return self.evaluation.estimates

    @abstractmethod
    def _validation(self, members: dict[str, Any]) -> Validation: ...

    def comparison_figures(self) -> dict[str, Any]:
        """Return the figures that are saved when this model is compared with others."""
        return {name: self.evaluation.estimate(name) for name, *_ in self.main_figures}

    # Single rules.

    @abstractmethod
    def rule_estimate(self, rows: np.ndarray) -> Estimate:
        """Estimate the `rule_figure` for the rows at these positions."""

    def rule_columns(self, rows: np.ndarray) -> dict[str, float]:
        """Return the figures of one rule's rows, as columns of `Evaluation.rules`."""
        return estimate_columns({self.rule_figure.name: self.rule_estimate(rows)})

    @abstractmethod
    def rule_failures(self, trial: RuleTrial) -> Iterator[tuple[RuleTally, str]]:
        """Yield each rule that does not hold on these rows, with a clause on how it fails."""

    @staticmethod
    @abstractmethod
    def test_side_text(cells: Sequence[float]) -> str:
        """Write one side (passing or failing rows) of a condition's test, such as "40 of 50"."""

    # The first screen of a report.

    @abstractmethod
    def verdict(self, name_of: Namer, aims_at_ranking: bool) -> Verdict:
        """Say if the intervals show the model beats guessing, by AUC if it `aims_at_ranking`."""

    @abstractmethod
    def result_clause(self, name_of: Namer) -> str:
        """Set the result beside the baseline's in plain words, to follow "On 250 rows, "."""

    @abstractmethod
    def summary(self, rows_text: str, name_of: Namer, *, is_constant: bool) -> list[str]:
        """Return sentences on the main metrics, against one answer for all."""


def interval_members(figures: Mapping[str, Estimate]) -> dict[str, Any]:
    """Return keywords for an `Evaluation`: each metric's value by name, and `intervals`."""
    intervals = {name: (figure.low, figure.high) for name, figure in figures.items()}
    return {name: figure.value for name, figure in figures.items()} | {"intervals": intervals}
