"""Rules with whole points, whose total gives a risk and a decision."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from math import exp
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import warn
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.explanation import Explanation
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import MadeOfRules
from ruletree.model.core.rule import Addend, Rule
from ruletree.model.sums.scorecard_checks import checked_fields
from ruletree.model.sums.scorecard_explanation import ScorecardExplanation
from ruletree.model.sums.scorecard_text import NO_RISKS_NOTE, scorecard_text
from ruletree.model.sums.scorecard_totals import TotalCounts, possible_totals, totals_frame
from ruletree.model.sums.stated_risks import StatedRisk, check_stated_risks, stated_places
from ruletree.outcomes.fidelity import Fidelity
from ruletree.outcomes.outcome import Outcome

_MAX_EXPONENT = 709


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard(MadeOfRules):
    """Rules with points. A row's total is the sum of the points of every rule that it matches.

    The total alone gives the risk, `1 / (1 + exp(-(intercept + slope * total)))`, and the decision.
    A written card may have `stated_risks` in place of that curve, or no risks at all.
    The card checks itself when it is made. A rule whose conditions have changed since it was
    counted loses its evidence, and any change to the rules or the points drops `counts`.

    Attributes:
        rules: Each has the evidence of all the training rows that match it. Its prediction is the
            class that its points speak for.
        points: A whole number for each rule, which may be negative.
        pos_label: The class whose risk rises with the total.
        cut_off: The least total that is decided as `pos_label`.
        intercept: The log odds of `pos_label` at a total of 0. None without a curve.
        slope: What one point adds to the log odds. It is positive, or None without a curve.
        stated_risks: The `low` and `high` total and the `risk` of each line that a text stated.
        prevalence: The share of `pos_label` that the risks were corrected to, if any.
        counts: The training `rows` and `events` at each of the `totals` that occurred, or None.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> rules = rt.to_rules(rt.TreeClassifier().fit(X, y))
        >>> card = rt.Scorecard(
        ...     [rules[1]], [3], rules.schema, rules.target,
        ...     pos_label="yes", cut_off=2, intercept=-1.5, slope=1.0,
        ... )
        >>> card.total({"age": [30, 65]}).tolist(), card.predict({"age": [30, 65]}).tolist()
        ([0, 3], ['no', 'yes'])

    References:
        L. M. Sullivan, J. M. Massaro and R. B. D'Agostino, "Presentation of multivariate data for
        clinical use: the Framingham Study risk score functions", Statistics in Medicine 23, 2004.
    """

    rules: tuple[Rule, ...]
    points: tuple[int, ...]
    schema: Schema
    target: Outcome
    _: KW_ONLY
    pos_label: Label
    cut_off: int
    intercept: float | None = None
    slope: float | None = None
    stated_risks: tuple[StatedRisk, ...] = ()
    prevalence: float | None = None
    counts: TotalCounts | None = field(default=None, compare=False)
    fidelity_counts: TotalCounts | None = field(default=None, compare=False)
    """For an imitation: held-out rows, whose events are the real model's `pos_label` decisions."""
    description = "a scorecard"

    def __post_init__(self) -> None:
        vars(self).update(checked_fields(self))
        vars(self)["target"] = replace(self.target, pos_label=self.pos_label)
        if self.stated_risks:
            check_stated_risks(self.stated_risks, possible_totals(self))

    @classmethod
    def _upgraded(cls, state: Mapping[str, Any]) -> Mapping[str, object]:
        return {**state, "target": replace(state["target"], pos_label=state["pos_label"])}

    @property
    def fidelity(self) -> Fidelity | None:
        """For a card that `extract_rules` gave, how closely it follows the real model."""
        counts = self.fidelity_counts
        if counts is None:
            return None
        tallies = self.by_class(np.array(counts.events), np.subtract(counts.rows, counts.events))
        predictions = self.labels_of(np.array(counts.totals))
        return self.target.fidelity(pd.Index(counts.totals, name="total"), predictions, tallies)

    def total(self, X: Table) -> np.ndarray:
        """Each row's total of points, as whole numbers."""
        return self.totals(self.encode(X))

    def risk_of(self, totals: ArrayLike) -> np.ndarray:
        """The probability of `pos_label` at each of these totals.

        A card without risks gives 1 from its cut-off on, and 0 below it.
        """
        totals = np.asarray(totals)
        if self.stated_risks:
            risks = np.array([stated.risk for stated in self.stated_risks])
            return risks[stated_places(self.stated_risks, totals)]
        if self.intercept is None or self.slope is None:
            return self.is_flagged(totals).astype(float)
        # NumPy's exp differs between processors in the last digit, and SciPy is slow to import.
        positions, log_odds = pd.factorize(np.ravel(self.intercept + self.slope * totals))
        risks = np.array([1 / (1 + exp(min(-value, _MAX_EXPONENT))) for value in log_odds.tolist()])
        return risks[positions].reshape(totals.shape)

    def totals_table(self) -> pd.DataFrame:
        """A line for each total: its risk and its decision, beside the training figures."""
        return totals_frame(self)

    # The rest is for ruletree's own packages.

    @property
    def listed_rules(self) -> Sequence[Rule]:
        return self.rules

    def rows_by_rule(self, rows: Rows) -> Iterable[np.ndarray]:
        return (np.flatnonzero(rule.matches(rows, self.schema)) for rule in self.rules)

    @property
    def has_risks(self) -> bool:
        return self.slope is not None or bool(self.stated_risks)

    def outputs(self, rows: Rows) -> np.ndarray:
        if not self.has_risks:
            warn(NO_RISKS_NOTE)
        return self.outputs_of(self.scores(rows))

    def outputs_of(self, scores: np.ndarray) -> np.ndarray:
        """The probability of each class at each score."""
        risks = self.risk_of(scores)
        return self.by_class(risks, 1 - risks)

    def by_class(self, positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
        """The figures of `pos_label` and of the other class, as columns in the classes' order."""
        if self.target.code(self.pos_label) == 0:
            return np.column_stack([positive, negative])
        return np.column_stack([negative, positive])

    def labels_of(self, scores: np.ndarray) -> np.ndarray:
        """The class that each score is decided as."""
        positive = self.target.code(self.pos_label)
        return self.target.class_array[np.where(self.is_flagged(scores), positive, 1 - positive)]

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.labels_of(self.scores(rows))

    def predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        # The cut-off need not lie at a probability of one half.
        return self.predict_rows(rows)

    @property
    def neg_label(self) -> Label:
        return self.target.classes[1 - self.target.code(self.pos_label)]

    def scores(self, rows: Rows) -> np.ndarray:
        scores = np.zeros(len(rows))
        for rule, value in self.addends:
            scores += value * rule.matches(rows, self.schema)
        return scores

    def explain_rows(self, rows: Rows) -> list[Explanation]:
        # Not through `outputs`, whose warning is about figures that no explanation shows.
        scores = self.scores(rows)
        outputs = self.outputs_of(scores)
        return [
            self._explanation(prediction, outputs[row], rows, row)
            for row, prediction in enumerate(self.labels_of(scores).tolist())
        ]

    def totals(self, rows: Rows) -> np.ndarray:
        """`total`, for rows that are encoded already."""
        return self.scores(rows).astype(np.int64)

    @property
    def addends(self) -> Sequence[Addend]:
        return [Addend(*pair) for pair in zip(self.rules, self.points, strict=True)]

    def is_flagged(self, scores: np.ndarray) -> np.ndarray:
        return scores >= self.cut_off

    def renamed(self, labels: ColumnLabels) -> Self:
        return replace(
            self,
            rules=tuple(rule.renamed(labels) for rule in self.rules),
            schema=labels.shown_schema(self.schema),
            target=labels.shown_target(self.target),
            pos_label=labels.outcome(self.pos_label),
            # Copies, which are not tied to the classes' own names.
            counts=self.counts and replace(self.counts),
            fidelity_counts=self.fidelity_counts and replace(self.fidelity_counts),
        )

    @property
    def is_counted(self) -> bool:
        return self.counts is not None

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> ScorecardExplanation:
        return ScorecardExplanation(prediction, output, self, rows, row)

    def __str__(self) -> str:
        return scorecard_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from ruletree.pages.notebook import scorecard_view

        return scorecard_view(self)
