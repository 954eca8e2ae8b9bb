"""From rules with points to a `Scorecard`: its risk curve, and its counts on the training rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from ruletree._base.wording import Label
from ruletree.data.per_row import design_effects
from ruletree.data.training import LabelledRows
from ruletree.learn.additive.families import BINOMIAL
from ruletree.learn.condition_tests import final_tests
from ruletree.learn.coverage import Coverage, row_positions
from ruletree.learn.scorecards.learner import CardSettings, ScoredRules, learn_rules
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
    return float(min(np.clip(0.03 * by_class.sum(), 5, 15), by_class[by_class > 0].min()))


def event_rate(training: LabelledRows, positive: int) -> float:
    """Return the share of the training rows that have the positive class."""
    by_class = _class_totals(training)
    return float(by_class[positive] / by_class.sum())


def _class_totals(training: LabelledRows) -> np.ndarray:
    strata = training.target.strata(training.y[training.order])
    return np.bincount(strata, training.weights[training.order])


def sum_by_total(
    totals: np.ndarray, training: LabelledRows, *values: np.ndarray
) -> list[np.ndarray]:
    """Return the distinct totals, and the sums of each of `values` over the rows at each."""
    distinct, places = np.unique(totals[training.order], return_inverse=True)
    return [distinct, *(np.bincount(places, each[training.order]) for each in values)]


def fit_curve(
    scored: ScoredRules, training: LabelledRows, positive: int, prevalence: float | None = None
) -> RiskCurve:
    """Fit a logistic regression of the labels on the total, corrected to `prevalence`.

    If the slope is known already, that only makes the mean risk equal the share of events.
    """
    is_event = training.y == positive
    targets = is_event.astype(float)
    if scored.rules and scored.slope is None:
        # Platt's targets keep the slope finite where the total parts the classes perfectly.
        by_class = _class_totals(training)
        high = (by_class[positive] + 1) / (by_class[positive] + 2)
        targets = np.where(is_event, high, 1 / (by_class[1 - positive] + 2))
    intercept, slope = _logistic_curve(scored.totals(training), targets, training, scored.slope)
    if prevalence is not None:
        intercept += float(logit(prevalence) - logit(event_rate(training, positive)))
    curve = RiskCurve(intercept, slope)
    return curve.rounded() if scored.rules else curve  # An empty card gives the exact rate.


def curve_for(scored: ScoredRules, training: LabelledRows, settings: CardSettings) -> RiskCurve:
    """Fit the risk curve. On a scale, a total of 0 must then be a whole score."""
    curve = fit_curve(scored, training, settings.positive, settings.prevalence)
    if (scale := settings.scale) is None:
        return curve
    intercept = (scale.offset - scale.base_points(curve.intercept)) / scale.factor
    return RiskCurve(intercept, 1 / scale.factor)


def finished_card(
    training: LabelledRows,
    settings: CardSettings,
    scored: ScoredRules,
    cut_off: int,
    *,
    was_searched: bool = True,
) -> Scorecard:
    """Make the counted card of these points. On a scale they are taken from a base score."""
    curve = curve_for(scored, training, settings)
    fields: dict[str, Any] = {"cut_off": cut_off, **curve._asdict()}
    if (scale := settings.scale) is not None:
        base, scored = scale.base_points(curve.intercept), scored.times(-1)
        fields = {"base_points": base, "cut_off": base - cut_off + 1, "higher_is_safer": True}
        fields |= {"intercept": scale.offset / scale.factor, "slope": -1 / scale.factor}
    fields |= {"prevalence": settings.prevalence, "was_searched": was_searched}
    label = training.target.classes[settings.positive]
    return counted_scorecard(training, scored, pos_label=label, **fields)


def _logistic_curve(
    totals: np.ndarray, targets: np.ndarray, training: LabelledRows, slope: float | None = None
) -> RiskCurve:
    weights = training.weights
    distinct, rows, events = sum_by_total(totals, training, weights, weights * targets)
    ones, rates = np.ones((len(distinct), 1)), events / rows
    if slope is None:
        features = np.column_stack([ones, distinct])
        slope = BINOMIAL.regression(features, rates, rows)[1] if len(distinct) > 1 else 1.0
    slope = max(float(slope), MIN_SLOPE)
    return RiskCurve(float(BINOMIAL.regression(ones, rates, rows, 0, slope * distinct)[0]), slope)


def counted_scorecard(
    training: LabelledRows,
    scored: ScoredRules,
    *,
    pos_label: Label,
    was_searched: bool = True,
    **fields: Any,
) -> Scorecard:
    """Build a `Scorecard` from learnt rules, points and other `fields`, with training counts."""
    listed = tuple(Rule(conditions, pos_label) for conditions in scored.rules)
    fields |= {"pos_label": pos_label, "missing_points": scored.missing_points}
    card = Scorecard(listed, scored.points, training.schema, training.target, **fields)
    return with_counts(card, training, was_searched=was_searched)


def with_counts(
    card: Scorecard, training: LabelledRows, *, was_searched: bool = False
) -> Scorecard:
    """Return a copy of `card` with counts by rule and by total, and tests of its conditions."""
    rules, by_total = (
        counted_rules(card.rules, training, was_searched),
        total_counts(card, training),
    )
    return replace(card, rules=rules, target=training.target, counts=by_total, fidelity_counts=None)


def counted_rules(
    rules: Iterable[Rule], training: LabelledRows, was_searched: bool
) -> tuple[Rule, ...]:
    """Give each of a card's rules the summary of the rows that match it, and its tests."""
    coverage, target = Coverage(training), training.target
    counted = []
    for rule in rules:
        ids = coverage.ids(rule.conditions)
        label = target.output_index(rule.prediction)  # With negative points, the other class.
        tests = final_tests(coverage, ids, label, None, was_searched=was_searched)
        rows = row_positions(coverage.matching(ids))
        summary = target.summary_of_stats(
            coverage.weights[rows].sum(), coverage.stats(rows), np.empty(0)
        )
        counted.append(replace(rule, evidence=Evidence(**vars(summary), tests=tuple(tests))))
    return tuple(counted)


def total_counts(card: Scorecard, training: LabelledRows) -> TotalCounts:
    """Count the rows and the events at each total that these rows reach."""
    totals, is_event = card.totals(training.rows), training.y == card.event_code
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
    settings = CardSettings(max_conditions, max(default_min_support(training), 1), positive)
    scored = learn_rules(training, settings, risks)
    totals = scored.totals(training)
    signs = np.where(training.y == positive, 1, -1)
    distinct, margins = sum_by_total(totals, training, signs * training.weights)
    # Raising the cut-off past a total loses its flagged rows, and gains its others.
    n_passed = int(np.argmin(np.append(0, np.cumsum(margins))))
    cut_off = int(np.append(distinct, distinct[-1] + 1)[n_passed])
    curve = _logistic_curve(totals, risks, training).rounded()
    label = training.target.classes[positive]
    return counted_scorecard(training, scored, pos_label=label, cut_off=cut_off, **curve._asdict())
