"""From rules with points to a `Scorecard`: its risk curve, its cut-off and its counts."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ruletree.data.training import LabelledRows
from ruletree.learn.scorecards.counting import counted_scorecard
from ruletree.learn.scorecards.learner import CardSettings, ScoredRules, learn_rules
from ruletree.model.sums.scorecard import Scorecard

_MIN_SLOPE = 1e-6


class RiskCurve(NamedTuple):
    """The log odds of the positive class are `intercept + slope * total`."""

    intercept: float
    slope: float

    def rounded(self) -> "RiskCurve":
        """To digits that a person can type, and that do not depend on the machine."""
        return RiskCurve(round(self.intercept, 3) + 0.0, float(f"{self.slope:.4g}"))


def default_min_support(training: LabelledRows) -> float:
    """15 rows. Under 500 rows it is 3% of them, but at least 5, and never more than a class has."""
    by_class = _class_totals(training)
    return float(min(np.clip(0.03 * by_class.sum(), 5, 15), by_class.min()))


def event_rate(training: LabelledRows, positive: int) -> float:
    """The share of the training rows that have the positive class."""
    by_class = _class_totals(training)
    return float(by_class[positive] / by_class.sum())


def _class_totals(training: LabelledRows) -> np.ndarray:
    return np.bincount(training.y[training.order], training.weights[training.order])


def fit_curve(
    scored: ScoredRules, training: LabelledRows, positive: int, prevalence: float | None = None
) -> RiskCurve:
    """The logistic regression of the training labels on the total, corrected to `prevalence`."""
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
    order = training.order
    distinct, places = np.unique(totals[order], return_inverse=True)
    shares = training.weights[order] / training.weights[order].sum()
    rows = np.bincount(places, shares)
    events = np.bincount(places, shares * targets[order])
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
        [base, _MIN_SLOPE],
        jac=True,
        method="L-BFGS-B",
        bounds=[(None, None), (_MIN_SLOPE, None)],
        options={"ftol": 1e-15, "gtol": 1e-10},
    ).x
    return RiskCurve(float(at_centre - slope * centre), float(slope))


def cut_off_at_risk(scored: ScoredRules, curve: RiskCurve, risk: float) -> int:
    """The least total with at least this risk, or one more than the highest total."""
    lowest = sum(min(points, 0) for points in scored.points)
    highest = sum(max(points, 0) for points in scored.points)
    risks = expit(curve.intercept + curve.slope * np.arange(lowest, highest + 1))
    return lowest + int(np.count_nonzero(risks < risk))


def build_scorecard(
    scored: ScoredRules,
    training: LabelledRows,
    positive: int,
    curve: RiskCurve,
    cut_off: int,
    prevalence: float | None = None,
) -> Scorecard:
    """The card, counted on the training rows."""
    return counted_scorecard(
        training,
        scored.rules,
        scored.points,
        pos_label=training.target.classes[positive],
        cut_off=cut_off,
        intercept=curve.intercept,
        slope=curve.slope,
        prevalence=prevalence,
    )


def imitating_scorecard(
    training: LabelledRows, risks: np.ndarray, positive: int, max_conditions: int
) -> Scorecard:
    """A card that imitates another model.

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
    distinct, places = np.unique(totals, return_inverse=True)
    margins = np.bincount(places, np.where(training.y == positive, 1, -1) * training.weights)
    # Raising the cut-off past a total loses its flagged rows, and gains its others.
    n_passed = int(np.argmin(np.append(0, np.cumsum(margins))))
    cut_off = int(np.append(distinct, distinct[-1] + 1)[n_passed])
    curve = _logistic_curve(totals, risks, training).rounded()
    return build_scorecard(scored, training, positive, curve, cut_off)
