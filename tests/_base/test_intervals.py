"""Intervals against closed forms and other libraries, and their coverage where it is hardest."""

from dataclasses import astuple
from itertools import product

import numpy as np
import pytest
from scipy import stats

from ruletree._base.intervals import (
    Z,
    auc,
    bounded_mean,
    largest_share,
    mean,
    mean_error,
    r_squared,
    risk_ratio,
)
from ruletree.outcomes.number.evaluation import NumberMeasurement

SIZES = (1, 2, 7, 40, 50, 333, 10**4, 10**7)


def coverage(estimates, truth):
    return np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


def test_the_ratio_of_two_whole_groups_has_its_closed_form():
    assert f"{risk_ratio(40, 40, 50, 50):.3f}" == "1.000 (0.912 to 1.077)"
    for n, other_n in product(SIZES, SIZES):
        expected = (1, n / (n + Z**2), 1 + Z**2 / other_n)
        assert astuple(risk_ratio(n, n, other_n, other_n)) == pytest.approx(expected, rel=1e-9)


def test_swapping_the_groups_inverts_the_ratio_at_every_boundary():
    groups = [(hits, n) for n in SIZES for hits in {0, 1, n - 1, n}]
    for group, other in product(groups, groups):
        if group[0] == 0:
            continue
        ratio = risk_ratio(*group, *other)
        inverse = risk_ratio(*other, *group)
        assert inverse.low <= inverse.value < inverse.high
        assert (inverse.low, inverse.high) == pytest.approx((1 / ratio.high, 1 / ratio.low))


@pytest.mark.parametrize("decimals", [0, 3])
@pytest.mark.parametrize("spread", [0.5, 1, 3])
def test_a_large_samples_auc_interval_is_delongs_from_all_pairs(spread, decimals):
    random = np.random.default_rng(0)
    positives = random.normal(1, spread, 1000).round(decimals)
    negatives = random.normal(0, 1, 2000).round(decimals)
    wins = (np.sign(positives[:, None] - negatives) + 1) / 2
    variance = sum(wins.mean(axis=axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    found = auc(np.arange(3000) < 1000, np.concatenate([positives, negatives]))
    assert found.value == pytest.approx(wins.mean())
    assert found.high - found.low == pytest.approx(2 * Z * variance**0.5, rel=0.01)
    assert (found.high + found.low) / 2 == pytest.approx(found.value, abs=0.001)


def test_an_auc_of_95_percent_on_ten_events_is_covered():
    random = np.random.default_rng(0)
    is_positive = np.arange(100) < 10
    shifts = is_positive * stats.norm.ppf(0.95) * 2**0.5
    estimates = [auc(is_positive, random.normal(shifts)) for _ in range(1000)]
    assert 0.94 <= coverage(estimates, 0.95) <= 0.99


def test_four_separated_rows_do_not_prove_a_perfect_ranking():
    is_positive = np.array([False, False, True, True])
    found = auc(is_positive, np.arange(4))
    assert found.low < 0.5 < found.value == found.high == 1
    assert astuple(auc(is_positive, -np.arange(4))) == pytest.approx((0, 0, 1 - found.low))


def test_symmetric_values_get_students_interval():
    values = np.array([1.0, 2, 4, 6, 7])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert astuple(mean(values)) == pytest.approx((4, *expected))


def test_the_mean_of_skewed_values_is_covered():
    samples = np.random.default_rng(0).lognormal(size=(2000, 20))
    assert coverage(map(mean, samples), np.exp(0.5)) > 0.91


@pytest.mark.parametrize("n_ones", [0, 1, 7, 19])
def test_a_bounded_mean_of_two_values_ends_at_a_beta_quantile(n_ones):
    found = bounded_mean(np.where(np.arange(20) < n_ones, 5.0, 3.0), 3, 5)
    assert found.high == pytest.approx(3 + 2 * stats.beta.ppf(0.975, n_ones + 0.5, 20 - n_ones))


def test_a_bounded_mean_is_the_bayesian_bootstrap_without_its_draws():
    random = np.random.default_rng(0)
    values = random.beta(1, 4, 60)
    weights = random.dirichlet([*np.ones(60), 0.5], 20_000)
    low = np.quantile(weights @ [*values, 0], 0.025)
    high = np.quantile(weights @ [*values, 1], 0.975)
    assert astuple(bounded_mean(values, 0, 1))[1:] == pytest.approx((low, high), abs=0.004)


def test_squared_errors_of_ten_rows_are_covered():
    random = np.random.default_rng(0)
    predicted, errors = random.normal(size=(2, 1000, 10))
    assert coverage((mean_error(sample, 2) for sample in errors), 1) > 0.94
    assert coverage(map(r_squared, predicted + errors, predicted), 0.5) > 0.94


def test_many_normal_errors_get_the_chi_square_interval():
    found = mean_error(np.random.default_rng(0).normal(size=20_000), 2)
    expected = found.value * 20_000 / stats.chi2.ppf([0.975, 0.025], 20_000)
    assert (found.low, found.high) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("actual", [[0.1, 0.1, 0.1], [1, 3], [1, 3, 1, 3], [2]])
@pytest.mark.parametrize("error", [0, 1])
def test_rows_without_variation_never_give_an_interval_of_no_width(actual, error):
    actual = np.array(actual, float)
    intervals = NumberMeasurement(actual, actual + error).evaluation.intervals
    assert not any(low >= high for low, high in intervals.values())


def test_a_rule_whose_rows_all_agree_allows_for_the_other_values():
    actual = np.array([0.0] * 10 + [100])
    found = NumberMeasurement(actual, actual).rule_estimate(np.arange(10))
    assert astuple(found) == pytest.approx((0, 0, 100 * stats.beta.ppf(0.975, 0.5, 10)))


def test_the_commonest_of_five_even_classes_is_covered():
    samples = np.random.default_rng(0).multinomial(100, [0.2] * 5, 2000)
    assert coverage(map(largest_share, samples), 0.2) > 0.93
    wilson = stats.binomtest(52, 100).proportion_ci(method="wilson")
    assert astuple(largest_share(np.array([48, 52]))) == pytest.approx((0.52, *wilson))


def test_ratios_to_the_best_of_six_equal_groups_are_covered():
    samples = np.sort(np.random.default_rng(0).binomial(60, 0.5, (400, 6))).tolist()
    ratios = [risk_ratio(n, 60, best, 60, best_of=6) for *others, best in samples for n in others]
    assert coverage(ratios, 1) > 0.94
