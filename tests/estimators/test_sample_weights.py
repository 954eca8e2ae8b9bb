"""Whole weights are counts. Others are sampling weights, and count as Kish's effective rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency, ttest_ind_from_stats
from sklearn.base import clone, is_classifier, is_regressor
from statsmodels.stats.proportion import proportion_confint
from support import mixed_table

import ruletree as rt
from ruletree.model.core.predictor import predictor_of

LEARNERS = [
    rt.TreeClassifier(),
    rt.TreeClassifier(pruning="chi_square", class_weight="balanced"),
    rt.TreeRegressor(),
    rt.ForestClassifier(3),
    rt.RuleClassifier(n_estimators=2, max_rules=2),
    rt.RuleRegressor(n_estimators=2, max_rules=2),
    rt.ScorecardClassifier(max_conditions=3),
    rt.KNNClassifier("cv"),
    rt.KernelRegressor(bandwidth={"u": 1, "v": 3, "c": 0.5}),
]


def survey(n_classes=2, n_rows=300):
    X, y = mixed_table(0, n_rows, missing=0, n_classes=n_classes)
    return X[["u", "v", "c"]], y, np.random.default_rng(0).uniform(2000, 40000, n_rows)


def kish(weights):
    return weights.sum() ** 2 / (weights**2).sum()


def outputs(model, X):
    return model.predict(X) if is_regressor(model) else model.predict_proba(X)


@pytest.mark.parametrize("estimator", LEARNERS, ids=repr)
def test_the_scale_of_sampling_weights_changes_nothing(estimator, tmp_path):
    X, y, weights = survey(2 if is_classifier(estimator) else 0)
    with warnings.catch_warnings(action="error"):
        large, small = (clone(estimator).fit(X, y, w) for w in (weights, weights / weights.sum()))
    rt.save(small, tmp_path / "model.json")
    loaded = rt.load(tmp_path / "model.json")
    assert np.ptp(outputs(large, X), axis=0).all()
    assert np.array_equal(outputs(large, X), outputs(loaded, X))
    assert str(predictor_of(large)) == str(predictor_of(small))
    assert str(large.explain(X)[0]) == str(loaded.explain(X)[0])


@pytest.mark.parametrize("count", [rt.recount, rt.simplify])
def test_counts_sum_to_the_effective_rows_and_say_so(count):
    X, y, weights = survey()
    written = rt.parse_rules("IF u > 0 THEN low OTHERWISE mid", X)
    rules = count(written, X, y, sample_weight=weights)
    assert sum(rule.evidence.weight for rule in rules.with_default) == pytest.approx(kish(weights))
    assert "effective training rows" in str(rules)
    assert rules == count(written, X, y, sample_weight=weights / weights.sum())
    assert str(rt.parse_rules(str(rules), X)) == str(rules)
    assert "effective" not in str(count(rules, X, y))


def test_equal_fractions_are_no_weights():
    X, y, _ = survey()
    weighted = rt.TreeClassifier().fit(X, y, np.full(len(y), 1 / len(y)))
    assert str(weighted.tree_) == str(rt.TreeClassifier().fit(X, y).tree_)


def test_whole_weights_are_counts_and_warn_where_they_look_like_amounts():
    X, y, weights = survey()
    stump = rt.TreeClassifier(max_depth=1)
    with pytest.warns(rt.RuletreeWarning, match="300 rows count as .* divide them by their sum"):
        assert stump.fit(X, y, weights.round()).tree_.sizes[0] == weights.round().sum()
    with warnings.catch_warnings(action="error"):
        assert stump.fit(X[:8], y[:8], [500] * 8).tree_.sizes[0] == 4000
        assert stump.fit(X, y, np.full(300, 0.1) * 3 * 10).tree_.sizes[0] == 900


def heavy_stratum(n_classes):
    """Each row with u > 0.5 weighs ten times as much as the others."""
    X, y, _ = survey(n_classes)
    return X, y, np.where(X["u"] > 0.5, 7.5, 0.75)


@pytest.mark.parametrize("is_card", [False, True])
def test_a_test_counts_no_heavy_row_more_than_once(is_card):
    X, y, weights = heavy_stratum(2)
    model = rt.parse_rules("IF u > 0.5 THEN low OTHERWISE mid", X, y)
    if is_card:
        model = rt.Scorecard(
            model.rules, [1], model.schema, model.target, pos_label="low", cut_off=1
        )
    (test,) = rt.recount(model, X, y, sample_weight=weights).rules[0].evidence.tests
    table = pd.crosstab(X["u"] <= 0.5, y, weights / 7.5, aggfunc="sum")
    np.testing.assert_allclose(test.table, table, rtol=1e-6)
    expected = chi2_contingency(table, correction=test.test == "yates").pvalue
    assert test.p_value == pytest.approx(expected, rel=1e-4)


def test_heavy_rows_without_an_event_are_no_more_evidence_than_so_many_rows():
    X = pd.DataFrame({"u": np.repeat([0, 1], [300, 12])})
    y = np.where(np.arange(312) < 45, "low", "mid")
    weights = np.where(X["u"], 7.5, 0.75)
    rules = rt.parse_rules("IF u > 0 THEN mid OTHERWISE low", X, y, sample_weight=weights)
    np.testing.assert_allclose(rules[0].evidence.tests[0].table, [[12, 0], [25.5, 4.5]], 1e-6)
    assert not rt.ScorecardClassifier().fit(X, y, weights).scorecard_.rules


def test_weights_by_outcome_cost_a_test_none_of_its_power():
    X, y = mixed_table(0, missing=0, n_classes=2)
    weights = np.where(y == "low", 1, 4.5)
    plain, weighted = (
        rt.parse_rules("IF u > 0 THEN low OTHERWISE mid", X, y, sample_weight=w)[0].evidence.tests[
            0
        ]
        for w in (None, weights)
    )
    np.testing.assert_allclose(weighted.table, plain.table)
    assert rt.ScorecardClassifier().fit(X, y, weights).scorecard_.rules
    stump = rt.TreeClassifier(
        pruning="chi_square", class_weight="balanced", alpha=0.99 * plain.p_value
    )
    assert stump.fit(X[["u"]] > 0, y, weights).tree_.n_leaves == 1
    assert (
        stump.set_params(alpha=1.01 * plain.p_value).fit(X[["u"]] > 0, y, weights).tree_.n_leaves
        == 2
    )


def test_welchs_test_counts_no_heavy_row_more_than_once():
    X, y, weights = heavy_stratum(0)
    rules = rt.parse_rules("IF u > 0.5 THEN 2 OTHERWISE 0", X, y, sample_weight=weights)
    (test,) = rules[0].evidence.tests
    (n, mean, spread), (other_n, other_mean, other_spread) = test.table
    assert (n, other_n) == pytest.approx((sum(X["u"] > 0.5), sum(X["u"] <= 0.5) / 10))
    expected = ttest_ind_from_stats(mean, spread, n, other_mean, other_spread, other_n, False)
    assert test.p_value == pytest.approx(expected.pvalue)


def test_a_cards_interval_counts_no_heavy_row_more_than_once(tmp_path):
    X, y, weights = heavy_stratum(2)
    rules = rt.parse_rules("IF u > 0.5 THEN low OTHERWISE mid", X, y)
    card = rt.Scorecard(rules.rules, [1], rules.schema, rules.target, pos_label="low", cut_off=1)
    rt.save(rt.recount(card, X, y, sample_weight=weights), tmp_path / "card.json")
    line = rt.load(tmp_path / "card.json").totals_table().loc[1]
    heavy = y[X["u"] > 0.5]
    expected = proportion_confint(heavy.eq("low").sum(), len(heavy), method="wilson")
    assert (line["training_rate_low"], line["training_rate_high"]) == pytest.approx(expected)


@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("skew", [None, 2], ids=["stratum", "lognormal"])
def test_noise_gives_no_rules(seed, skew):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(400, 3)), random.normal(size=400)
    weights = random.lognormal(9, skew, 400) if skew else np.where(X[:, 0] > 1.5, 7.5, 0.75)
    assert not rt.ScorecardClassifier().fit(X, y > 0, weights).scorecard_.rules
    assert not rt.RuleRegressor().fit(X, y, weights).rules_
    with pytest.warns(rt.RuletreeWarning):
        assert not rt.RuleClassifier().fit(X, y > 0, weights).rules_


@pytest.mark.parametrize("n_rows", [40, 1000])  # From 1,000 rows a kernel sums in blocks.
def test_leaving_one_out_leaves_out_all_of_a_heavy_row(n_rows):
    random = np.random.default_rng(0)
    x, y, weights = (
        random.normal(size=n_rows),
        random.normal(size=n_rows),
        random.lognormal(0, 1, n_rows),
    )
    model = rt.KernelRegressor().fit(x[:, None], y + x, weights)
    kernel = np.exp(-(((x[:, None] - x) / model.bandwidth_) ** 2) / 2) * weights
    np.fill_diagonal(kernel, 0)
    errors = (y + x - kernel @ (y + x) / kernel.sum(axis=1)) ** 2
    assert model.cv_error_ == pytest.approx(np.average(errors, weights=weights), rel=1e-5)
    neighbours = rt.KNNRegressor("cv").fit(x[:, None], y, weights)
    assert neighbours.cv_results_["error"].min() > 0.8 * np.cov(y, aweights=weights, ddof=0)


@pytest.mark.slow
def test_a_flat_kernel_is_as_steady_as_the_effective_rows():
    X, y, weights = survey()
    model = rt.KernelRegressor(family="binomial", bandwidth=1e9).fit(X[["u"]], y == "low", weights)
    assert model.explain({"u": 0})[0].effective_neighbors == pytest.approx(kish(weights))
    rate = np.average(y == "low", weights=weights)
    expected = proportion_confint(rate * kish(weights), kish(weights), method="wilson")
    band = model.model_._band_for_noise(model.model_.encode({"u": [0]}))  # Before any bias.
    assert np.ravel(band) == pytest.approx(expected, abs=0.002)


def test_the_interval_of_a_sensitivity_counts_events_and_not_their_weights():
    X, y = mixed_table(0, missing=0, n_classes=2)
    weights = np.where(y == "low", 4.5, 1)
    model = rt.ScorecardClassifier(min_sensitivity=0.8, pos_label="low", max_conditions=2)
    model.fit(X, y, weights)
    n_events = np.sum(y == "low")
    for share in model.sensitivity_, np.mean(model.predict(X[y == "low"]) == "low"):
        low, high = proportion_confint(share * n_events, n_events, method="wilson")
        assert model.sensitivity_low_ < low < high <= model.sensitivity_high_
    assert model.sensitivity_high_ - model.sensitivity_low_ < 0.3
