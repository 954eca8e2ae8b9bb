"""Statistics with their 95% confidence intervals.

Rows that depend on each other count as fewer independent ones, as their `SamplingDesign` says.

examples/benchmarks/interval_coverage.py measures how often each holds the true value, and the
constants here were chosen by it. Run it after any change, and raise the version of each audit check
concerned.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from math import exp, hypot, inf, isnan, log, nan, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np
import scipy  # Its subpackages load when they are first used.

from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.wording import rounded_text

Z = NormalDist().inv_cdf(0.975)
_FAR = 40.0  # No ratio of counts has a logarithm as large.
_LEAST_VARIANCE = 1e-28  # A floor on variances, so that rounding error is never significant.
_UNSEEN_ROWS = 0.5  # The pseudo-count at each bound of `bounded_mean`, as in Jeffreys's prior.
_AUC_PRIOR_ROWS = 2  # The formula for the AUC's variance counts as much as this many rows.
_RATIO_PRIOR_ERRORS = 2  # The pseudo-count of wholly wrong risks in `observed_over_expected`.
_ERROR_PRIOR_ROWS = 15  # A mean error is allowed this many more rows of a normal error's variance.


@dataclass(frozen=True)
class Estimate:
    """A statistic with its 95% confidence interval, which formats as "value (low to high)".

    NaN means undefined, such as the precision of a class that is never predicted.
    """

    value: float = nan
    low: float = nan
    high: float = nan

    def __format__(self, style: str) -> str:
        if isnan(self.value):
            return "n/a"
        value, low, high = (format(n, style) if style else rounded_text(n) for n in astuple(self))
        return value if isnan(self.low) else f"{value} ({low} to {high})"

    def phrase(self, style: str = ".1%") -> str:
        """Format the estimate for a sentence, as "12.0% (95% interval 9.1% to 15.6%)"."""
        return format(self, style).replace("(", "(95% interval ")

    def with_value(self, value: float) -> "Estimate":
        """Return this interval around another value, widened to hold it if need be."""
        return Estimate(value, min(self.low, value), max(self.high, value))


def proportion(hits: float, total: float, z: float = Z) -> Estimate:
    """Estimate a proportion with Wilson's score interval. The counts may be fractional."""
    if total == 0:
        return Estimate()
    centre = (hits + z**2 / 2) / (total + z**2)
    half = z * sqrt(hits * (total - hits) / total + z**2 / 4) / (total + z**2)
    low = 0.0 if hits == 0 else centre - half
    high = 1.0 if hits == total else centre + half
    return Estimate(float(hits / total), float(low), float(high))


def rate(is_hit: np.ndarray, design: SamplingDesign = INDEPENDENT) -> Estimate:
    """Estimate the share of True in `is_hit`, with Wilson's interval for the sampling design."""
    # Wilson's interval depends on z² over the rows, so a larger z is the same as fewer rows.
    return proportion(design.total(is_hit), len(is_hit), Z * sqrt(design.effect(is_hit)))


def observed_over_expected(
    is_event: np.ndarray,
    risks: np.ndarray,
    design: SamplingDesign = INDEPENDENT,
    level: float = 0.05,
) -> Estimate:
    """Estimate the ratio of the number of events to the sum of their predicted risks.

    The interval is Clopper and Pearson's for the event rate, on as many rows as would give it the
    variance that the risks leave unexplained.
    """
    if not risks.sum() > 0:
        return Estimate()
    observed, expected = design.mean(is_event), design.mean(risks)
    residuals = is_event - risks * observed / expected
    n_rows = len(risks) / design.effect(residuals)
    prior = _RATIO_PRIOR_ERRORS / n_rows
    n_rows *= (design.variance(is_event) + prior) / (design.variance(residuals) + prior)
    events, others = n_rows * observed, n_rows * (1 - observed)
    low = scipy.special.betaincinv(events, others + 1, level / 2) if events else 0.0
    high = scipy.special.betaincinv(events + 1, others, 1 - level / 2) if others else 1.0
    return Estimate(observed / expected, float(low / expected), float(high / expected))


def largest_share(counts: np.ndarray, effect: float = 1.0) -> Estimate:
    """Estimate the share of the commonest class, with Wilson's interval for this design effect.

    Of several close classes, the commonest is a lucky one. So the lower end has Bonferroni's
    correction for the number of other classes whose intervals reach this one's.
    """
    total = counts.sum()
    shares = [proportion(count, total, Z * sqrt(effect)) for count in counts]
    largest = shares[counts.argmax()]
    n_rivals = sum(share.high >= largest.low for share in shares) - 1
    z = NormalDist().inv_cdf(1 - 0.025 / max(n_rivals, 1)) * sqrt(effect)
    return Estimate(largest.value, proportion(counts.max(), total, z).low, largest.high)


def risk_ratio(
    hits: int, total: int, other_hits: int, other_total: int, *, best_of: int = 1
) -> Estimate:
    """Estimate the ratio of two proportions, with Koopman's score interval.

    That stays wide where a small group has all hits or none. If the other group was picked as the
    best of several, luck lowers the ratio. The upper end then has Bonferroni's correction, which
    for the better of two changes nothing.
    """
    if not (total and other_total and hits + other_hits):
        return Estimate()
    rate = hits / total
    other_rate = other_hits / other_total

    def beyond(log_ratio: float, z: float) -> float:
        ratio = exp(log_ratio)
        # The likeliest other rate at this ratio is the lesser root of a quadratic. Its
        # discriminant is written as a sum, since the usual difference cancels at rates of 1.
        first = ratio * (total + other_hits)
        second = hits + other_total
        root = sqrt((first - second) ** 2 + 4 * ratio * (total - hits) * (other_total - other_hits))
        other = min(2 * (hits + other_hits) / (first + second + root), 1)
        own = min(ratio * other, 1)
        variance = own * (1 - own) / total + ratio**2 * other * (1 - other) / other_total
        return (rate - ratio * other_rate) / sqrt(max(variance, _LEAST_VARIANCE)) - z

    value = rate / other_rate if other_hits else inf
    middle = min(max(log(value), -_FAR), _FAR) if hits else -_FAR
    low = exp(scipy.optimize.brentq(beyond, -_FAR, middle, (Z,))) if hits else 0.0
    upper_z = NormalDist().inv_cdf(1 - 0.05 / max(best_of, 2))
    high = exp(scipy.optimize.brentq(beyond, middle, _FAR, (-upper_z,))) if other_hits else inf
    return Estimate(value, low, high)


def mean(values: np.ndarray, design: SamplingDesign = INDEPENDENT) -> Estimate:
    """Estimate a mean with Student's interval, stretched towards a long tail if there is one."""
    if len(values) == 0:
        return Estimate()
    centre = design.mean(values)
    if np.ptp(values) == 0:
        return Estimate(centre)
    below, above = _margins(values, len(values) / design.effect(values), design)
    return Estimate(centre, centre - below, centre + above)


def bounded_mean(
    values: np.ndarray, least: float, most: float, design: SamplingDesign = INDEPENDENT
) -> Estimate:
    """Estimate the mean of values that lie between known bounds.

    Each end of the interval supposes half a row more at its bound, so it allows for rare values
    that the rows happen to lack. For values of 0 and 1 it is close to Jeffreys's interval.
    """
    span = most - least
    shares = (values - least) / span
    centre = design.mean(values)
    n_rows = len(values) / design.effect(values)
    low = most - span * _upper_limit(1 - shares, n_rows, design)
    high = least + span * _upper_limit(shares, n_rows, design)
    return Estimate(centre, min(low, centre), max(high, centre))


def mean_error(errors: np.ndarray, power: int, design: SamplingDesign = INDEPENDENT) -> Estimate:
    """Estimate the mean absolute error for a power of 1, or the mean squared error for 2."""
    sizes = np.abs(errors) ** power
    centre = design.mean(sizes)
    if centre == 0 or len(sizes) < 2:
        return Estimate(centre)
    # For normal errors, the variance of these sizes over the square of their mean.
    normal_variance = {1: np.pi / 2 - 1, 2: 2.0}[power]
    return _on_log_scale(centre, sizes / centre, normal_variance, design)


def r_squared(
    actual: np.ndarray, predicted: np.ndarray, design: SamplingDesign = INDEPENDENT
) -> Estimate:
    """Estimate R², with the delta method's interval for the logarithm of 1 - R²."""
    if np.ptp(actual) == 0:
        return Estimate()
    errors = (actual - predicted) ** 2
    spreads = (actual - design.mean(actual)) ** 2
    if not errors.any():
        return Estimate(1.0)
    error, spread = design.mean(errors), design.mean(spreads)
    unexplained = _on_log_scale(error / spread, errors / error - spreads / spread, 2.0, design)
    return Estimate(1 - unexplained.value, 1 - unexplained.high, 1 - unexplained.low)


def _margins(values: np.ndarray, n_rows: float, design: SamplingDesign) -> tuple[float, float]:
    """Return how far an interval reaches below and above the mean of `n_rows` such values."""
    if n_rows < 2:
        return nan, nan
    spread = sqrt(design.variance(values) * n_rows / (n_rows - 1))
    if spread == 0:
        return 0.0, 0.0
    reach = float(scipy.special.stdtrit(n_rows - 1, 0.975)) / sqrt(n_rows)
    standardised = (values - design.mean(values)) / spread
    third_moment = design.mean(standardised**2 * standardised)
    skewness = third_moment * n_rows**2 / max((n_rows - 1) * (n_rows - 2), 1)
    # Towards a long tail, a mean that is d spreads away has 1 + d * skewness times the variance.
    # As in Wilson's interval, the end is where d equals the margin for that variance.
    lean = reach * abs(skewness) / 2
    short = reach * spread
    long = short * (lean + hypot(1, lean))
    return (short, long) if skewness > 0 else (long, short)


def _on_log_scale(
    value: float, influences: np.ndarray, normal_variance: float, design: SamplingDesign
) -> Estimate:
    """Return a positive statistic with an interval that is computed on the log scale.

    `influences` are the rows' influence values for its logarithm. A small sample seldom shows how
    large an error can be, so the margins get an extra allowance that shrinks as 1 / n.
    """
    n_rows = len(influences) / design.effect(influences)
    allowance = Z * sqrt(_ERROR_PRIOR_ROWS * normal_variance) / n_rows
    below, above = _margins(influences, n_rows, design)
    low = value * exp(-hypot(below, allowance))
    high = inf if above > _FAR else value * exp(hypot(above, allowance))
    return Estimate(value, low, high)


def _upper_limit(shares: np.ndarray, n_rows: float, design: SamplingDesign) -> float:
    """Bound the mean of values from 0 to 1, by a Bayesian bootstrap with an unseen value of 1.

    A beta distribution with the bootstrap's mean and variance takes the place of its draws.
    """
    weight = n_rows + _UNSEEN_ROWS
    centre = (n_rows * design.mean(shares) + _UNSEEN_ROWS) / weight
    squares = n_rows * design.mean((shares - centre) ** 2) + _UNSEEN_ROWS * (1 - centre) ** 2
    variance = squares / weight / (weight + 1)
    if centre >= 1:
        return 1.0
    size = centre * (1 - centre) / variance - 1
    return float(scipy.special.betaincinv(centre * size, (1 - centre) * size, 0.975))


def f1(hits: float, errors: float, effect: float = 1.0) -> Estimate:
    """Estimate the F1 score from the true positives, and the false positives and negatives.

    F1 rises with the proportion hits / (hits + errors), so it takes its interval from that.
    `effect` is the design effect of that proportion.
    """
    overlap = proportion(hits, hits + errors, Z * sqrt(effect))
    return Estimate(
        *(2 * share / (1 + share) for share in (overlap.value, overlap.low, overlap.high))
    )


def auc(
    is_positive: np.ndarray, scores: np.ndarray, design: SamplingDesign = INDEPENDENT
) -> Estimate:
    """Estimate the area under the ROC curve, with a score interval.

    The interval holds each area from which the observed one is within 1.96 standard errors, so it
    stays wide where a few rows are ranked perfectly. Hanley and McNeil's formula gives the variance
    at each area, scaled towards DeLong's as far as the rows can tell that. So large samples get
    DeLong's interval.
    """
    n_positive = int(is_positive.sum())
    n_negative = len(is_positive) - n_positive
    if not n_positive or not n_negative or np.isnan(scores).any():
        return Estimate()
    placements = _placements(is_positive, scores, design)
    sides = [(placements[rows], design[rows]) for rows in (is_positive, ~is_positive)]
    area = round(sides[0][1].mean(sides[0][0]), 15)
    if min(n_positive, n_negative) < 2:
        return Estimate(area)
    influences = (placements - area) / np.where(is_positive, n_positive, n_negative)
    within = design
    if design.weights is not None:  # The weight of one class against the other plays no part.
        means = [own.mean() for own in (design.weights[is_positive], design.weights[~is_positive])]
        within = replace(design, weights=design.weights / np.where(is_positive, *means))
    effect = within.effect(influences)
    n_rare, n_common = (max(count / effect, 1) for count in sorted([n_positive, n_negative]))

    def variance_factor(true_area: float) -> float:
        """Hanley and McNeil's variance over A(1 - A), with its larger term for the rare class."""
        upper = max(true_area, 1 - true_area)
        terms = 1 + (n_common - 1) * upper / (1 + upper) + (n_rare - 1) * (1 - upper) / (2 - upper)
        return terms / (n_rare * n_common)

    # DeLong's variance rests on the rows that are out of order, of which there are about this many.
    n_telling = 4 * area * (1 - area) * (n_rare - 1)
    scale = 1.0
    if n_telling > 0:
        delong = sum(own.variance(part) / (len(part) / effect - 1) for part, own in sides)
        ratio = delong / (area * (1 - area) * variance_factor(area))
        scale = (n_telling * ratio + _AUC_PRIOR_ROWS) / (n_telling + _AUC_PRIOR_ROWS)

    def beyond(true_area: float, z: float) -> float:
        variance = scale * true_area * (1 - true_area) * variance_factor(true_area)
        return (area - true_area) / sqrt(max(variance, _LEAST_VARIANCE)) - z

    low = scipy.optimize.brentq(beyond, 0, area, (Z,)) if area > 0 else 0.0
    high = scipy.optimize.brentq(beyond, area, 1, (-Z,)) if area < 1 else 1.0
    return Estimate(area, low, high)


def _placements(is_positive: np.ndarray, scores: np.ndarray, design: SamplingDesign) -> np.ndarray:
    """Return each row's share of the other class with which it is in order. A tie counts half."""
    places, by_class = _by_score(is_positive, scores, design)
    up_to = by_class.cumsum(axis=1)
    below = (up_to - by_class / 2) / up_to[:, -1:]  # So a perfect ranking gives exactly 1.
    return np.where(is_positive, below[0, places], 1 - below[1, places])


def _by_score(
    is_positive: np.ndarray, scores: np.ndarray, design: SamplingDesign
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's place among the distinct scores, and each class's share at each."""
    places = np.unique(scores, return_inverse=True)[1]
    weights = design.relative_weights(len(scores))
    sums = np.array([np.bincount(places, weights * own) for own in (~is_positive, is_positive)])
    return places, sums / sums.sum(axis=1, keepdims=True)


def auc_influences(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return what each row adds to the AUC's error, as in DeLong's method."""
    placements = _placements(is_positive, scores, INDEPENDENT)
    sizes = np.where(is_positive, is_positive.sum(), (~is_positive).sum())
    return (placements - placements[is_positive].mean()) / sizes


def kolmogorov_smirnov(
    is_positive: np.ndarray, scores: np.ndarray, design: SamplingDesign = INDEPENDENT
) -> Estimate:
    """Estimate the largest gap between the two classes' shares above a score.

    The upper end is Newcombe's at that score. The largest of many gaps is a lucky one, so the lower
    end is by Smirnov's bound for all scores at once.
    """
    if is_positive.all() or not is_positive.any() or np.isnan(scores).any():
        return Estimate()
    places, by_class = _by_score(is_positive, scores, design)
    gaps = np.abs(np.diff(by_class.cumsum(axis=1), axis=0)[0])
    is_above, sides = places > gaps.argmax(), (is_positive, ~is_positive)
    lower, upper = sorted((rate(is_above[own], design[own]) for own in sides), key=astuple)
    gap = upper.value - lower.value
    high = gap + hypot(upper.high - upper.value, lower.value - lower.low)
    spread = sum(design[own].effect(is_above[own]) / own.sum() for own in sides)
    return Estimate(gap, max(gap - sqrt(log(40) / 2 * spread), 0.0), min(high, 1.0))


def with_spread(share: Estimate, others: np.ndarray) -> Estimate:
    """Widen a proportion's interval by its standard deviation over refitted models, `others`."""
    known = others[~np.isnan(others)]
    if len(known) < 2:
        return share
    margin = Z * float(known.std(ddof=1))
    low = share.value - hypot(share.value - share.low, margin)
    high = share.value + hypot(share.high - share.value, margin)
    return Estimate(share.value, max(low, 0.0), min(high, 1.0))


def estimate_columns(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """Flatten each estimate into three columns of a table: name, name_low and name_high."""
    columns: dict[str, float] = {}
    for name, one in estimates.items():
        columns |= {name: one.value, f"{name}_low": one.low, f"{name}_high": one.high}
    return columns


def read_estimate(line: Mapping[str, Any], name: str) -> Estimate:
    """Read an estimate back from a line of a table that has `estimate_columns`."""
    return Estimate(line[name], line[f"{name}_low"], line[f"{name}_high"])
