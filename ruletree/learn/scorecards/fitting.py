"""From rules with points to a `Scorecard`: its risk curve, and its counts on the training rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ruletree._base.wording import Label
from ruletree.data.per_row import design_effects
from ruletree.data.training import LabelledRows
from ruletree.learn.condition_tests import final_tests
from ruletree.learn.coverage import Coverage, row_positions
from ruletree.learn.scorecards.learner import CardSettings, ScoredRules, learn_rules
from ruletree.model.core.condition import Condition
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.sums.card_tables import TotalCounts
from ruletree.model.sums.scorecard import Scorecard

MIN_SLOPE = 1e-6
"""The least slope of a risk curve, which must rise."""


class RiskCurve(NamedTuple):
    """The log odds of the positive class as a line: `intercept + slope * total`."""

    intercept: float
    slope: float

    def rounded(self) -> "RiskCurve":
        """Round to digits that a person can type, and that do not depend on the machine."""
        return RiskCurve(round(self.intercept, 3) + 0.0, float(f"{self.slope:.4g}"))


def default_min_support(training: LabelledRows) -> float:
    """Return 3% of the row count, clipped to [5, 15], and at most the smallest class's size."""
    by_class = _class_totals(training)
    return float(min(np.clip(0.03 * by_class.sum(), 5, 15), by_class.min()))


def event_rate(training: LabelledRows, positive: int) -> float:
    """Return the share of the training rows that have the positive class."""
    by_class = _class_totals(training)
    return float(by_class[positive] / by_class.sum())


def _class_totals(training: LabelledRows) -> np.ndarray:
    return np.bincount(training.y[training.order], training.weights[training.order])


def sum_by_total(
    totals: np.ndarray, training: LabelledRows, *values: np.ndarray
) -> list[np.ndarray]:
    """Return the distinct totals, and the sums of each of `values` over the rows at each."""
    distinct, places = np.unique(totals[training.order], return_inverse=True)
    return [distinct, *(np.bincount(places, each[training.order]) for each in values)]


def fit_curve(
    scored: ScoredRules, training: LabelledRows, positive: int, prevalence: float | None = None
) -> RiskCurve:
    """Fit a logistic regression of the labels on the total, corrected to `prevalence`."""
    is_event = training.y == positive
    targets = is_event.astype(float)
    if scored.rules:
        # Platt's targets keep the slope finite where the total parts the classes perfectly.
        by_class = _class_totals(training)
        high = (by_class[positive] + 1) / (by_class[positive] + 2)
        targets = np.where(is_event, high, 1 / (by_class[1 - positive] + 2))
    intercept, slope = _logistic_curve(scored.totals(training), targets, training)
    if prevalence is not None:
        intercept += float(logit(prevalence) - logit(event_rate(training, positive)))
    curve = RiskCurve(intercept, slope)
    return curve.rounded() if scored.rules else curve  # An empty card gives the exact rate.


def _logistic_curve(totals: np.ndarray, targets: np.ndarray, training: LabelledRows) -> RiskCurve:
    shares = training.weights / training.weights[training.order].sum()
    distinct, rows, events = sum_by_total(totals, training, shares, shares * targets)
    base = float(logit(np.clip(events.sum(), 1e-12, 1 - 1e-12)))
    if len(distinct) == 1:
        return RiskCurve(base, 1.0)
    centre = np.sum(rows * distinct)
    features = np.array([np.ones(len(distinct)), distinct - centre])

    def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = coefficients @ features
        loss = np.sum(rows * np.logaddexp(0, log_odds) - events * log_odds)
        return loss, features @ (rows * expit(log_odds) - events)

    at_centre, slope = minimize(
        loss_and_gradient,
        [base, MIN_SLOPE],
        jac=True,
        method="L-BFGS-B",
        bounds=[(None, None), (MIN_SLOPE, None)],
        options={"ftol": 1e-15, "gtol": 1e-10},
    ).x
    return RiskCurve(float(at_centre - slope * centre), float(slope))


def counted_scorecard(
    training: LabelledRows,
    rules: Sequence[Sequence[Condition]],
    points: Sequence[int],
    *,
    pos_label: Label,
    **fields: Any,
) -> Scorecard:
    """Build a `Scorecard` from learnt rules, points and other `fields`, with training counts."""
    listed = tuple(Rule(tuple(conditions), pos_label) for conditions in rules)
    card = Scorecard(
        listed, tuple(points), training.schema, training.target, pos_label=pos_label, **fields
    )
    return with_counts(card, training, was_searched=True)


def with_counts(
    card: Scorecard, training: LabelledRows, *, was_searched: bool = False
) -> Scorecard:
    """Return a copy of `card` with counts by rule and by total, and tests of its conditions."""
    coverage = Coverage(training)
    counted = []
    for rule in card.rules:
        ids = coverage.ids(rule.conditions)
        label = card.target.code(rule.prediction)  # With negative points, the other class.
        tests = final_tests(coverage, ids, label, None, was_searched=was_searched)
        counts = coverage.stats(row_positions(coverage.matching(ids)))
        evidence = Evidence(counts.sum(), tuple(counts), tests=tuple(tests))
        counted.append(replace(rule, evidence=evidence))
    by_total = total_counts(card, training)
    return replace(
        card, rules=tuple(counted), target=training.target, counts=by_total, fidelity_counts=None
    )


def total_counts(card: Scorecard, training: LabelledRows) -> TotalCounts:
    """Count the rows and the events at each total that these rows reach."""
    totals, is_event = card.totals(training.rows), training.y == card.positive_code
    distinct, rows, events = sum_by_total(
        totals, training, training.weights, training.weights * is_event
    )
    effects: tuple[float, ...] = ()
    if training.target.has_sampling_weights:
        sums, squares = (
            np.transpose(sum_by_total(totals, training, each * ~is_event, each * is_event)[1:])
            for each in (training.weights, training.squared_weights)
        )
        # A total's few rows may lack the heavy ones of a class, so each class's effect counts too.
        of_classes = max(1.0, float(design_effects(sums.sum(axis=0), squares.sum(axis=0))))
        effects = tuple(np.maximum(design_effects(sums, squares), of_classes))
    return TotalCounts(tuple(distinct), tuple(rows), tuple(events), effects)


def imitating_scorecard(
    training: LabelledRows, risks: np.ndarray, positive: int, max_conditions: int
) -> Scorecard:
    """Learn a card that imitates another model.

    Args:
        training: Rows with that model's decisions as their classes. The cut-off is the one that
            agrees with most of them, and the card's counts are of them.
        risks: For each row, the model's probability of the positive class, or else 1 or 0. The
            points and the risk curve follow these.
        positive: The code of that class.
        max_conditions: At most this many conditions in all.
    """
    settings = CardSettings(positive, max_conditions, max(default_min_support(training), 1))
    scored = learn_rules(training, settings, risks)
    totals = scored.totals(training)
    signs = np.where(training.y == positive, 1, -1)
    distinct, margins = sum_by_total(totals, training, signs * training.weights)
    # Raising the cut-off past a total loses its flagged rows, and gains its others.
    n_passed = int(np.argmin(np.append(0, np.cumsum(margins))))
    cut_off = int(np.append(distinct, distinct[-1] + 1)[n_passed])
    curve = _logistic_curve(totals, risks, training).rounded()
    label = training.target.classes[positive]
    return counted_scorecard(training, *scored, pos_label=label, cut_off=cut_off, **curve._asdict())
