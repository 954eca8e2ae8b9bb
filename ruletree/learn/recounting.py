"""Recomputing the counts, probabilities and tests of existing rules on given rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.tables import Table
from ruletree._base.wording import label_text
from ruletree.columns.column import sorted_labels
from ruletree.data.per_row import as_targets
from ruletree.data.training import LabelledRows, match_training
from ruletree.learn.condition_tests import final_tests
from ruletree.learn.coverage import Coverage
from ruletree.learn.rules.finishing import counted_rule_set
from ruletree.learn.scorecards.amounts import counted_number_card
from ruletree.learn.scorecards.fitting import (
    MIN_SLOPE,
    RiskCurve,
    event_rate,
    fit_curve,
    with_counts,
)
from ruletree.learn.scorecards.learner import ScoredRules
from ruletree.learn.scorecards.survival import counted_survival_card
from ruletree.model.core.predictor import OwnModel, is_own, predictor_of
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.card import Card
from ruletree.model.sums.number_card import NumberScorecard
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.outcome import Outcome


def recount(
    model: OwnModel, X: Table, y: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> RuleSet | Card:
    """Give rules fresh counts, probabilities and tests on these rows. No prediction changes.

    A scorecard keeps its points and its cut-off, and gets a new risk curve, or for a number new
    intervals. If it states its risks it keeps them, and shows the rates in these rows beside them.
    An imitation is then counted on real outcomes, and so becomes a model of those.

    Args:
        model: A `RuleSet` or a scorecard, or a fitted estimator that holds one.
        X: The rows.
        y: Their true outcomes.
        sample_weight: Whole ones count as that many rows. Others are sampling weights, of any
            scale, and count as their effective number of rows.

    Returns:
        A new `RuleSet` or scorecard, whose training rows are these.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "yes", "yes", "yes"]
        >>> policy = rt.parse_rules("IF age >= 40 THEN yes OTHERWISE no", X)
        >>> rt.recount(policy, X, y).default_rule.evidence.counts
        (1.0, 1.0)
    """
    given = predictor_of(model) if is_own(model) else None
    if not isinstance(given, RuleSet | Card):
        raise RuletreeError(
            "recount takes a rule set, a scorecard or an estimator of either, not "
            f"{given.description if given else type(model).__name__}. For a tree, recount "
            "to_rules(tree). To measure any model, use evaluate."
        )
    target = replace(given.target, imitates=None)
    if isinstance(given, RuleSet) and target.classes:
        target = _with_every_class(target, X, y)
    training = match_training(
        X, y, sample_weight, given.schema, target, given.used_columns, given.is_not_columns
    )
    was_learnt = bool(given.schema.training_hashes) or not given.target.written
    if was_learnt:
        given = given.with_training_hash(training.rows, training.y)
    training = replace(training, schema=given.schema)
    if isinstance(given, RuleSet):
        return _recounted_rules(given, training, was_learnt)
    if isinstance(given, NumberScorecard):
        return counted_number_card(given, training)
    scored = ScoredRules(
        tuple(r.conditions for r in given.rules), given.points, given.missing_points
    )
    if not isinstance(given, Scorecard):
        return counted_survival_card(training, scored)
    if not given.stated_risks:
        intercept, slope = _risk_curve(given, scored, training)
        given = replace(given, intercept=intercept, slope=slope, curve="logistic")
    return with_counts(given, training)


def _with_every_class(target: Outcome, X: Table, y: ArrayLike) -> Outcome:
    """Return `target` with all classes in `y`, if hand-written rules name only some of them."""
    found = sorted_labels(as_targets(y, X).unique(), target.name)
    is_one_kind = len({isinstance(label, str) for label in found}) == 1
    if target.written and is_one_kind and set(target.classes) < set(found):
        return replace(target, classes=tuple(found), rarest_class=None)
    return target


def _recounted_rules(given: RuleSet, training: LabelledRows, was_learnt: bool) -> RuleSet:
    coverage = Coverage(training)
    target = training.target
    for label in dict.fromkeys(rule.prediction for rule in given.with_default):
        if label in target.classes and not coverage.all_stats[target.code(label)]:
            warn(f"No row is {label_text(label)}, so the rules that give it are right on none.")
    ids = [coverage.ids(dict.fromkeys(rule.conditions)) for rule in given]
    tested = []
    for rule, own_ids, reaching in zip(given, ids, coverage.reaching(ids), strict=False):
        tests = final_tests(coverage, own_ids, target.output_index(rule.prediction), reaching)
        tested.append(replace(rule, evidence=Evidence(tests=tuple(tests))))
    default = Rule((), given.default)
    return counted_rule_set(coverage, tested, default, keeps_numbers=True, was_searched=was_learnt)


def _risk_curve(card: Scorecard, scored: ScoredRules, training: LabelledRows) -> RiskCurve:
    if np.ptp(training.y) == 0:
        only = label_text(training.target.classes[training.y[0]])
        raise RuletreeError(f"Every row is {only}, so no risks can be fitted to a card's totals.")
    positive = training.target.code(card.pos_label)
    curve = fit_curve(scored, training, positive, card.prevalence)
    if not card.rules or (curve.slope > MIN_SLOPE and np.ptp(scored.totals(training)) > 0):
        return curve
    warn(
        f"In these rows, a higher total does not go with more of {label_text(card.pos_label)}, so "
        "every total gets the average risk. Check the points' signs, and the cut-off's class."
    )
    average = card.prevalence or event_rate(training, positive)
    return RiskCurve(float(logit(average)), MIN_SLOPE).rounded()
