"""Learning a scorecard from follow-up times.

Under proportional hazards the events are Poisson counts over each row's exposure, so the rules and
points are learnt as those for two classes are, with that family in place of the binomial.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from ruletree._base.errors import warn
from ruletree.data.training import LabelledRows
from ruletree.learn.additive.binning import BinnedRows
from ruletree.learn.additive.families import POISSON
from ruletree.learn.additive.smoothing import fit_additive
from ruletree.learn.scorecards.candidates import Candidates
from ruletree.learn.scorecards.fitting import (
    MIN_SLOPE,
    RiskCurve,
    counted_rules,
    default_min_support,
)
from ruletree.learn.scorecards.learner import (
    CardSettings,
    ScoredRules,
    belief_in_signal,
    learn_points,
)
from ruletree.model.core.rule import Rule
from ruletree.model.sums.survival_card import SurvivalScorecard, TotalCurve
from ruletree.outcomes.follow_up.curves import kaplan_meier
from ruletree.outcomes.follow_up.outcome import FollowUp

_MAX_CORRECTION = 2.0


def learn_survival_card(training: LabelledRows, settings: CardSettings) -> SurvivalScorecard:
    """Learn a card's rules, points and risks."""
    # Rows at a high risk leave early, so that many of them make little exposure.
    settings = replace(settings, min_support=settings.min_support / 2)
    scored = learn_points(event_counts(training, settings.min_support), training.schema, settings)
    return counted_survival_card(training, scored, was_searched=True)


def smoothed_log_hazards(training: LabelledRows) -> np.ndarray:
    """Return each row's log hazard by a smooth model, or 0 for all if the table could be noise."""
    min_support = default_min_support(training) / 2
    table = event_counts(training, min_support)
    scores = np.zeros(len(training.y))
    if belief_in_signal(Candidates(table, {}, min_support)):
        for binned, effects in zip(table.columns, fit_additive(table).effects, strict=True):
            scores += effects[binned.bins_of(training.rows.column(binned.position))]
    return scores


def event_counts(training: LabelledRows, min_support: float) -> BinnedRows:
    """Bin the rows, with their events over their exposures as the outcome."""
    exposures = cast(FollowUp, training.target).exposures(training.y)
    exposures /= np.average(exposures[training.order], weights=training.weights[training.order])
    return BinnedRows.of(training, (training.y >= 0) / exposures, POISSON, min_support, exposures)


def counted_survival_card(
    training: LabelledRows, scored: ScoredRules, *, was_searched: bool = False
) -> SurvivalScorecard:
    """Make the card of these points, with risks and curves from the rows."""
    order = training.order
    y, weights, totals = training.y[order], training.weights[order], scored.totals(training)[order]
    target = cast(FollowUp, training.target)
    target = target.with_horizon(target.horizon, y, weights)
    target, curve = _risk_curve(target, y, weights, totals, scored.slope)
    if scored.rules and scored.slope is None and curve.slope <= MIN_SLOPE:
        warn(
            "In these rows, a higher total does not go with an earlier event, so every total gets "
            "the average risk. Check the points' signs."
        )

    def curves(groups: np.ndarray) -> tuple[TotalCurve, ...]:
        members = (groups == group for group in np.unique(groups))
        return tuple(
            TotalCurve(
                int(totals[rows].min()),
                int(totals[rows].max()),
                kaplan_meier(y[rows], weights[rows], target.curve_times).points,
            )
            for rows in members
        )

    quartiles = np.quantile(totals, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
    rules = [Rule(*pair) for pair in zip(scored.rules, scored.points, strict=True)]
    return SurvivalScorecard(
        counted_rules(rules, replace(training, target=target), was_searched),
        scored.points,
        training.schema,
        target,
        missing_points=scored.missing_points,
        curves=curves(totals),
        group_curves=curves(np.searchsorted(quartiles, totals)),
        **curve._asdict(),
    )


def _risk_curve(
    target: FollowUp, y: np.ndarray, weights: np.ndarray, totals: np.ndarray, slope: float | None
) -> tuple[FollowUp, RiskCurve]:
    """Fit a Cox regression on the total, and return the target with its baseline too.

    A known `slope` came from exposures that took all rows to be alike, which hides some of the
    contrast. It is raised by as much as the regression's own slope rises once they do not.
    """
    distinct, places = np.unique(totals, return_inverse=True)
    events = np.bincount(places, weights * (y >= 0))
    features = np.column_stack([np.ones(len(distinct)), distinct])

    def fit(exposures: np.ndarray, known: float | None) -> np.ndarray:
        exposed = np.bincount(places, weights * exposures)
        if known is None:
            return POISSON.regression(features, events / exposed, exposed, 1.0)
        return np.array([np.log(events.sum() / (exposed @ np.exp(known * distinct))), known])

    def refitted(known: float | None) -> tuple[FollowUp, np.ndarray]:
        found = target.refitted(y, weights, lambda own: np.exp(features @ fit(own, known))[places])
        return found, fit(found.exposures(y), known)

    _, (_, of_cox) = refitted(None)
    if slope is not None:
        of_first = max(fit(target.exposures(y), None)[1], MIN_SLOPE)
        of_cox = slope * np.clip(of_cox / of_first, 1, _MAX_CORRECTION)
    target, (intercept, slope) = refitted(float(f"{max(of_cox, MIN_SLOPE):.4g}"))
    return target, RiskCurve(float(intercept), float(slope)).rounded()
