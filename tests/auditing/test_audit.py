import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from statsmodels.stats.proportion import confint_proportions_2indep
from support import CANCER

import ruletree as rt
from ruletree._base.intervals import risk_ratio


def people(seed, n_rows=1500, planted=False):
    """Synthetic applicants. If planted, a district tells the group, which shifts the outcome."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 3)), columns=["income", "debt", "district"])
    group = pd.Series(
        random.choice(["north", "south", "island"], n_rows, p=[0.5, 0.49, 0.01]), name="origin"
    )
    X["district"] += planted * 3 * (group == "south")
    risk = (
        X["debt"]
        - X["income"]
        + planted * 1.5 * (group == "south")
        + random.logistic(size=n_rows) / 2
    )
    return X, pd.Series(np.where(risk > 0.5, "refuse", "grant"), name="outcome"), group


def audited(planted=False, seed=0, **options):
    (X, y, _), (X_test, y_test, group) = (
        people(seed, planted=planted),
        people(seed + 100, planted=planted),
    )
    model = LogisticRegression().fit(X, y)
    return (
        rt.audit(
            model, X_test, y_test, adverse="refuse", sensitive_features=group, train=X, **options
        ),
        model,
        X_test,
        y_test,
        group,
    )


def triple(estimate):
    return pytest.approx((estimate["value"], estimate["low"], estimate["high"]))


def wilson(hits):
    return hits.mean(), *stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")


@pytest.mark.parametrize("threshold", [None, 0.2])
def test_figures_equal_those_of_other_libraries(threshold):
    report, model, X, y, group = audited(threshold=threshold, prevalence=0.05)
    found, chances, is_bad = (
        report.to_dict()["performance"],
        model.predict_proba(X)[:, 1],
        (y == "refuse").to_numpy(),
    )
    flagged = chances >= (threshold or 0.5)
    assert triple(found["sensitivity"]) == wilson(flagged[is_bad])
    assert triple(found["specificity"]) == wilson(~flagged[~is_bad])
    assert triple(found["ppv"]) == wilson(is_bad[flagged])
    assert triple(found["npv"]) == wilson(~is_bad[~flagged])
    assert found["f1"]["value"] == pytest.approx(metrics.f1_score(is_bad, flagged))
    assert found["auc"]["value"] == pytest.approx(metrics.roc_auc_score(is_bad, chances))

    calibration, fit = (
        found["calibration"],
        sm.Logit(is_bad, sm.add_constant(special.logit(chances))).fit(disp=0),
    )
    assert calibration["brier"]["value"] == pytest.approx(metrics.brier_score_loss(is_bad, chances))
    assert triple(calibration["slope"]) == (fit.params[1], *fit.conf_int()[1])
    bins = [(line["observed"]["value"], line["predicted"]) for line in calibration["bins"]]
    by_quantile = calibration_curve(is_bad, chances, n_bins=len(bins), strategy="quantile")
    np.testing.assert_allclose(bins, np.transpose(by_quantile))
    acted = chances >= 0.2
    assert found["net_benefit"][3]["probabilities"]["value"] == pytest.approx(
        (np.sum(acted & is_bad) - np.sum(acted & ~is_bad) / 4) / len(y)
    )
    weights = np.where(is_bad, 0.05 / is_bad.sum(), 0.95 / (~is_bad).sum())
    assert found["at_prevalence"]["ppv"]["value"] == pytest.approx(
        metrics.precision_score(is_bad, flagged, sample_weight=weights)
    )
    assert found["at_prevalence"]["npv"]["value"] == pytest.approx(
        metrics.precision_score(~is_bad, ~flagged, sample_weight=weights)
    )

    (feature,) = report.to_dict()["groups"]
    best = ~flagged[group == feature["reference"]]
    for line in feature["groups"]:
        members = (group == line["group"]).to_numpy()
        assert line["small"] == (line["group"] == "island")
        assert triple(line["adverse_rate"]) == wilson(flagged[members])
        assert triple(line["false_negative_rate"]) == wilson(~flagged[members & is_bad])
        if line["group"] != feature["reference"]:
            interval = confint_proportions_2indep(
                np.sum(~flagged[members]),
                members.sum(),
                best.sum(),
                len(best),
                "score",
                "ratio",
                correction=False,
            )
            assert triple(line["favourable_ratio"]) == (
                np.mean(~flagged[members]) / best.mean(),
                *interval,
            )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_clean_data_raises_nothing(seed):
    assert audited(seed=seed)[0].warnings == []


def test_a_planted_disparity_and_its_proxy_are_found():
    report = audited(planted=True)[0]
    (feature,) = report.to_dict()["groups"]
    assert feature["groups"][feature["gaps"]["adverse_rate"]["highest"]]["group"] == "south"
    assert list(feature["stand_ins"]) == ["district"]
    assert {line["group"] for line in report.to_dict()["imitation"]["groups"]} == {
        "north",
        "south",
        "island",
    }
    assert "Disparity between groups" in str(report)
    assert not any(word in report.to_html().lower() for word in ("compliant", "fair"))


def test_a_planted_leak_is_found_and_a_strong_honest_column_is_not():
    X, y, _ = people(0)
    X["reminders"] = np.where(y == "refuse", np.random.default_rng(0).integers(1, 9, len(y)), 0)
    model = rt.RuleClassifier().fit(X[:1000], y[:1000])
    assert list(
        rt.report(model, X[:1000], y[:1000], X[1000:], y[1000:]).to_dict()["data"]["leaks"]
    ) == ["reminders"]
    assert list(
        rt.audit(model, X[1000:], y[1000:], adverse="refuse").to_dict()["data"]["leaks"]
    ) == ["reminders"]
    X = rt.read_table(CANCER)
    y = X.pop("diagnosis")
    assert (
        rt.audit(rt.TreeClassifier().fit(X, y), X, y, adverse="malignant").to_dict()["data"][
            "leaks"
        ]
        == {}
    )


def test_overlap_and_shift_are_reported():
    (X, y, _), (X_new, y_new, _) = people(0), people(1)
    model = rt.TreeClassifier().fit(X, y)
    with pytest.warns(rt.RuletreeWarning, match="Overlap: 20 of"):
        rt.audit(
            model, pd.concat([X[:20], X_new]), pd.concat([y[:20], y_new]), adverse="refuse", train=X
        )
    with pytest.warns(rt.RuletreeWarning, match="Shift: .*debt"):
        rt.audit(model, X_new.assign(debt=X_new["debt"] + 1), y_new, adverse="refuse", train=X)


@pytest.mark.slow
def test_rules_that_use_a_sensitive_column_are_named():
    X, y, group = people(0, planted=True)
    X = X.assign(origin=group).drop(columns="district")
    model = rt.RuleClassifier().fit(X, y)
    (feature,) = rt.audit(model, X, y, adverse="refuse", sensitive_features="origin").to_dict()[
        "groups"
    ]
    assert (
        feature["used_by_rules"]
        == [n for n, rule in enumerate(model.rules_, 1) if "origin" in str(rule)]
        != []
    )


def test_a_model_without_probabilities_on_arrays():
    X, y, _ = people(0, 300)
    model = LinearSVC().fit(X.to_numpy(), y)
    report = rt.audit(model, X.to_numpy(), y, adverse="refuse")
    assert "Calibration is left out" in report.to_markdown()
    assert report.explain([[-2, 2, 0]])[0].changes
    with pytest.raises(rt.RuletreeError, match="predict_proba"):
        rt.audit(model, X.to_numpy(), y, adverse="refuse", threshold=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adverse": "refused"}, "adverse: .*Close matches: 'refuse'"),
        ({"fixed": ["incme"]}, "fixed: .*Close matches: 'income'"),
        ({"ranges": {"debt": (3, 1)}}, "ranges: 'debt' needs"),
        ({"directions": {"debt": "left"}}, "direction of 'debt' must be"),
        ({"sensitive_features": [1, 2]}, "sensitive_features has 2 rows"),
        ({"labels": {"dept": "Debt"}}, "labels: "),
    ],
)
def test_bad_settings_are_named(options, message):
    X, y, _ = people(0, 100)
    with pytest.raises(rt.RuletreeError, match=message):
        rt.audit(rt.TreeClassifier().fit(X, y), X, y, **{"adverse": "refuse"} | options)


@pytest.mark.parametrize(
    "counts", [(1, 1, 81, 100), (36, 40, 16, 80), (3, 9, 200, 200), (5, 5, 7, 7)]
)
def test_the_ends_of_a_ratios_interval_are_where_the_chi_square_test_rejects(counts):
    hits, total, other_hits, other_total = counts
    ratio = risk_ratio(*counts)
    assert ratio.low < ratio.value < ratio.high
    for end in ratio.low, ratio.high:
        rates = np.linspace(0, min(1, 1 / end), 400_001)[1:-1]
        likelihood = stats.binom.logpmf(hits, total, end * rates)
        likelihood += stats.binom.logpmf(other_hits, other_total, rates)
        rates = rates[likelihood.argmax()] * np.array([end, 1])
        expected = rates * [total, other_total]
        statistic = np.sum(([hits, other_hits] - expected) ** 2 / (expected * (1 - rates)))
        assert statistic == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-3)


def test_groups_in_another_order_than_the_table_are_reported():
    X, y, group = people(0, 200)
    with pytest.raises(rt.RuletreeError, match="sensitive_features is in another order"):
        rt.audit(
            rt.TreeClassifier().fit(X, y), X, y, adverse="refuse", sensitive_features=group[::-1]
        )
