"""Auditing a survival model: a cut-off makes it a classifier of events by the horizon."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.options import PROPER_FRACTION, check_option
from ruletree._base.tables import Table
from ruletree.data.per_row import as_outcomes
from ruletree.importers.adapter import AnyModel
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import is_own, predictor_of
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.rules.rule_set import DecidedByOneRule, RuleSet
from ruletree.model.sums.card_tables import possible_totals
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.survival_card import SurvivalScorecard
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.follow_up.outcome import FollowUp


def follow_up_of(model: AnyModel) -> FollowUp | None:
    """Return the target of a survival model, or None for any other model."""
    target = predictor_of(model).target if is_own(model) else None
    return target if isinstance(target, FollowUp) else None


def with_cut_off(model: AnyModel, threshold: float | None) -> Form:
    """Return a card or a list with the model's risks, which decides True from `threshold` on."""
    if threshold is None:
        raise RuletreeError(
            "A survival model gives risks, and no decisions. To audit it, give a threshold: the "
            "risk from which a row gets the adverse decision."
        )
    check_option("threshold", threshold, PROPER_FRACTION)
    form = predictor_of(model)
    event = cast(FollowUp, form.target).event_name
    classes = ("False", f"no {event}"), ("True", event)
    names = form.target.description.replaced(value_labels=classes)
    target = Classes(form.target.name, description=names, classes=(False, True), pos_label=True)
    if isinstance(form, SurvivalScorecard):
        totals = possible_totals(form)
        reaching = (total for total in totals if form.risk_of(total) >= threshold)
        return Scorecard(
            tuple(Rule(rule.conditions, True) for rule in form.rules),
            form.points,
            form.schema,
            target,
            pos_label=True,
            cut_off=next(reaching, totals[-1] + 1),
            missing_points=form.missing_points,
            intercept=form.intercept,
            slope=form.slope,
            curve="cloglog",
        )
    rules = []
    for rule in cast(DecidedByOneRule, form).as_rules().with_default:
        risk = float(rule.prediction)
        evidence = Evidence(probabilities=(1 - risk, risk), counted=False)
        rules.append(Rule(rule.conditions, risk >= threshold, evidence=evidence))
    return RuleSet(tuple(rules[:-1]), rules[-1], form.schema, replace(target, is_shrunk=True))


def split_follow_up(y: Any, X: Table, horizon: float) -> tuple[np.ndarray, pd.Series]:
    """Return the encoded follow-up, and whether each row had the event by the horizon.

    If any row was censored before then, the others are no fair sample. No row then has a class.
    """
    outcomes = as_outcomes(y, X)
    encoded = np.full(len(outcomes), np.nan)
    if (is_known := outcomes.notna().to_numpy()).any():
        encoded[is_known] = FollowUp("").encode(outcomes[is_known])
    has_classes = not np.any((encoded < 0) & (encoded > -horizon))
    classes = pd.Series((encoded >= 0) & (encoded <= horizon), outcomes.index, object)
    return encoded, classes.where(is_known & has_classes, None).infer_objects()
