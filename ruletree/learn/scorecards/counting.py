"""Making a `Scorecard` with its evidence: the training rows of each rule and of each total."""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan

import numpy as np

from ruletree._base.wording import Label
from ruletree.data.per_row import design_effects, effective_table
from ruletree.data.training import LabelledRows
from ruletree.learn.rules.counting import ALPHA, as_given
from ruletree.learn.rules.independence import TESTS
from ruletree.learn.rules.independence import compiled_two_by_two as two_by_two
from ruletree.model.core.condition import Condition
from ruletree.model.core.rule import ConditionTest, Evidence, Rule
from ruletree.model.sums.card_tables import TotalCounts
from ruletree.model.sums.scorecard import Scorecard


def counted_scorecard(
    training: LabelledRows,
    rules: Sequence[Sequence[Condition]],
    points: Sequence[int],
    *,
    pos_label: Label,
    cut_off: int,
    intercept: float,
    slope: float,
    prevalence: float | None = None,
    alpha: float = ALPHA,
    test: str = "auto",
) -> Scorecard:
    """The card whose rules have these conditions and points, counted on the training rows.

    The risk curve and the cut-off are taken as given, so `intercept` is already corrected to any
    `prevalence`. `alpha` and `test` are for the record of each condition, which drops nothing.
    """
    card = Scorecard(
        tuple(Rule(tuple(conditions), pos_label) for conditions in rules),
        tuple(points),
        training.schema,
        training.target,
        pos_label=pos_label,
        cut_off=cut_off,
        intercept=intercept,
        slope=slope,
        prevalence=prevalence,
    )
    counted = tuple(_with_evidence(rule, training, alpha, test) for rule in card.rules)
    return replace(card, rules=counted, counts=total_counts(card, training))


def recounted_scorecard(card: Scorecard, training: LabelledRows) -> Scorecard:
    """The same card and risks, with the counts and tests of these rows."""
    counted = tuple(as_given(_with_evidence(rule, training, ALPHA, "auto")) for rule in card.rules)
    counts = total_counts(card, training)
    return replace(card, rules=counted, target=training.target, counts=counts, fidelity_counts=None)


def _class_counts(training: LabelledRows, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows = training.order[chosen[training.order]]  # So that the sums ignore the table's order.
    return np.bincount(training.y[rows], weights[rows], minlength=2)


def _with_evidence(rule: Rule, training: LabelledRows, alpha: float, test: str) -> Rule:
    counts = _class_counts(training, rule.matches(training.rows, training.schema), training.weights)
    tests = [_tested(rule, index, training, alpha, test) for index in range(len(rule.conditions))]
    return replace(rule, evidence=Evidence(counts.sum(), tuple(counts), tests=tuple(tests)))


def _tested(
    rule: Rule, index: int, training: LabelledRows, alpha: float, test: str
) -> ConditionTest:
    """The test of one condition, among the rows that pass the rule's other conditions."""
    others = replace(rule, conditions=rule.conditions[:index] + rule.conditions[index + 1 :])
    among = others.matches(training.rows, training.schema)
    passes = rule.matches(training.rows, training.schema)
    code = training.target.code(rule.prediction)
    sides = passes, among & ~passes
    table, squares = (
        np.array([_class_counts(training, side, weights)[[code, 1 - code]] for side in sides])
        for weights in (training.weights, training.squared_weights)
    )
    a, b, c, d = effective_table(table, squares).ravel()
    used, statistic, p_value = two_by_two(a, b, c, d, TESTS.index(test))
    is_significant = p_value < alpha and a * d > b * c
    return ConditionTest(
        rule.conditions[index],
        ((a, b), (c, d)),
        TESTS[used],
        None if isnan(statistic) else statistic,
        p_value,
        kept=True,
        reason="significant" if is_significant else "chosen by the search",
    )


def total_counts(card: Scorecard, training: LabelledRows) -> TotalCounts:
    """The rows and the events at each total that these rows reach."""
    order = training.order
    totals, places = np.unique(card.totals(training.rows)[order], return_inverse=True)
    weights = training.weights[order]
    is_event = training.y[order] == training.target.code(card.pos_label)
    rows = np.bincount(places, weights)
    events = np.bincount(places, np.where(is_event, weights, 0.0))
    effects = _effects_by_total(training, places) if training.target.has_sampling_weights else ()
    return TotalCounts(tuple(totals), tuple(rows), tuple(events), effects)


def _effects_by_total(training: LabelledRows, places: np.ndarray) -> tuple[float, ...]:
    """A total's few rows may lack the heavy ones of a class, so each class's effect counts too."""
    cells = 2 * places + training.y[training.order]
    sums, squares = (
        np.bincount(cells, weights[training.order], 2 * places.max() + 2).reshape(-1, 2)
        for weights in (training.weights, training.squared_weights)
    )
    of_classes = max(1.0, float(design_effects(sums.sum(axis=0), squares.sum(axis=0))))
    return tuple(np.maximum(design_effects(sums, squares), of_classes))
