"""Recomputing the counts, probabilities and tests of existing rules on given rows."""

from dataclasses import replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import check_option
from ruletree._base.tables import Table
from ruletree._base.wording import label_text
from ruletree.columns.column import sorted_labels
from ruletree.data.per_row import as_targets
from ruletree.data.training import LabelledRows, match_training
from ruletree.learn.additive.binning import BinnedRows
from ruletree.learn.additive.families import BINOMIAL
from ruletree.learn.condition_tests import final_tests
from ruletree.learn.coverage import Coverage
from ruletree.learn.knockouts import Knockouts
from ruletree.learn.rules.finishing import counted_rule_set
from ruletree.learn.scorecards.amounts import counted_number_card, refit_number_card
from ruletree.learn.scorecards.fitting import (
    MIN_SLOPE,
    RiskCurve,
    default_min_support,
    event_rate,
    finished_card,
    fit_curve,
    sum_by_total,
    with_counts,
)
from ruletree.learn.scorecards.learner import CardSettings, ScoredRules, with_fitted_lines
from ruletree.learn.scorecards.scaling import SCALING_OPTION, Scale
from ruletree.learn.scorecards.survival import counted_survival_card, event_counts
from ruletree.model.core.predictor import OwnModel, is_own, predictor_of
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.card import Card
from ruletree.model.sums.lines import Line
from ruletree.model.sums.number_card import NumberScorecard
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.outcome import Outcome


def recount(
    model: OwnModel,
    X: Table,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    refit_points: bool = False,
    scaling: tuple[float, float, float] | None = None,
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
        refit_points: Keep only a card's conditions, and find their points on these rows, by a ridge
            regression. Its cut-off then flags as nearly as can be the same share of them.
        scaling: With `refit_points`, as for `ScorecardClassifier`. By default the card's own.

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
    check_option("scaling", scaling, SCALING_OPTION)
    if scaling is not None and not (refit_points and isinstance(given, Scorecard)):
        raise RuletreeError("scaling needs refit_points, and a scorecard for two classes.")
    target = replace(given.target, imitates=None)
    if isinstance(given, RuleSet) and target.classes:
        target = _with_every_class(target, X, y)
    training = match_training(
        X, y, sample_weight, given.schema, target, given.used_columns, given.is_not_columns
    )
    was_learnt = refit_points or bool(given.schema.training_hashes) or not given.target.written
    if was_learnt:
        given = given.with_training_hash(training.rows, training.y)
    training = replace(training, schema=given.schema)
    if isinstance(given, RuleSet):
        if refit_points:
            raise RuletreeError("refit_points needs a scorecard, and a rule list has no points.")
        return _recounted_rules(given, training, was_learnt)
    if not isinstance(given, Scorecard):
        return _recounted_card(given, training, refit_points, None)
    knockouts, event = Knockouts(given.knockouts, training), given.event_code
    card = replace(
        given, knockouts=(), prevalence=knockouts.rest_prevalence(given.prevalence, event)
    )
    scale = Scale.of(scaling) or Scale.of_card(card)
    card = cast(Scorecard, _recounted_card(card, knockouts.rest, refit_points, scale))
    return knockouts.before_card(card, given.prevalence)


def _recounted_card(card: Card, training: LabelledRows, refits: bool, scale: Scale | None) -> Card:
    if refits:
        return _refitted(card, training, scale)
    if isinstance(card, NumberScorecard):
        return counted_number_card(card, training)
    scored = ScoredRules(tuple(r.conditions for r in card.rules), card.points, card.missing_points)
    if not isinstance(card, Scorecard):
        return counted_survival_card(training, scored)
    if not card.stated_risks:
        intercept, slope = _risk_curve(card, scored.times(card.direction), training)
        slope *= card.direction
        intercept = round(intercept - slope * card.base_points, 12)
        card = replace(card, intercept=intercept, slope=slope, curve="logistic")
    return with_counts(card, training)


def _refitted(card: Card, training: LabelledRows, scale: Scale | None) -> Card:
    min_support = default_min_support(training)
    lines = [*card.slope_lines, *(Line(rule.conditions, 0) for rule in card.rules)]
    # A printed card's line for a missing value has too few rows to be fitted, and gets the average.
    averaged = set(card.missing_points)
    for line in [line for line in lines if line.is_for_missing]:
        n_rows = training.weights @ line._replace(points=1).values(training.rows, card.schema)
        if n_rows < min_support:
            averaged.update(line.columns)
            lines.remove(line)
    if isinstance(card, NumberScorecard):
        return refit_number_card(training, lines, averaged)
    settings = CardSettings(len(lines), min_support)
    if not isinstance(card, Scorecard):
        target = cast(FollowUp, training.target)
        target = target.with_horizon(target.horizon, training.y, training.weights)
        training = replace(training, target=target)
        table = event_counts(training, min_support)
        return counted_survival_card(
            training, with_fitted_lines(table, card.schema, settings, lines, averaged)
        )
    _check_both_classes(training)
    positive = training.target.code(card.pos_label)
    settings = replace(settings, positive=positive, prevalence=card.prevalence, scale=scale)
    table = BinnedRows.of(training, (training.y == positive) * 1.0, BINOMIAL, min_support)
    scored = with_fitted_lines(table, card.schema, settings, lines, averaged)
    flagged = training.weights @ (card.predict_rows(training.rows) == card.pos_label)
    totals, rows = sum_by_total(scored.totals(training), training, training.weights)
    from_each = np.append(np.cumsum(rows[::-1])[::-1], 0)
    cut_off = int(np.append(totals, totals[-1] + 1)[np.argmin(np.abs(from_each - flagged))])
    return finished_card(training, settings, scored, cut_off, was_searched=False)


def _check_both_classes(training: LabelledRows) -> None:
    if np.ptp(training.y) == 0:
        only = label_text(training.target.classes[training.y[0]])
        raise RuletreeError(f"Every row is {only}, so no risks can be fitted to a card's totals.")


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
    _check_both_classes(training)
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
