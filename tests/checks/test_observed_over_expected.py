"""Risks that are too high or too low on the whole. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.dummy import DummyClassifier

import ruletree as rt
from ruletree.checks.risks import MisstatedRisk
from ruletree.outcomes.classes.evaluation import ClassMeasurement

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def loans_of(seed, base, n_rows=1500):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"debt": random.normal(size=n_rows)})
    return X, pd.Series(np.where(random.random(n_rows) < expit(base + X["debt"]), "bad", "good"))


@pytest.fixture(scope="module")
def card():
    return rt.ScorecardClassifier(max_conditions=3).fit(*loans_of(0, -3.2))


def test_every_evaluation_gives_the_events_over_their_risks(card):
    X, y = loans_of(1, -2.2)
    expected = np.sum(y == "bad") / card.predict_proba(X)[:, 0].sum()
    found = rt.evaluate(card, X, y)
    assert found.observed_over_expected == pytest.approx(expected)
    low, high = found.intervals["observed_over_expected"]
    assert 1.5 < low < expected < high
    assert f"Observed over expected, for bad  {expected:.2f} (" in str(found)
    table = rt.risk_table(card, X, y)
    assert table.attrs["observed_over_expected"] == pytest.approx((expected, low, high))
    assert np.allclose(table["observed_over_expected"], table.eval("events / rows / risk"))
    validation = rt.validate(rt.TreeClassifier(max_depth=1), X, y, cv=2)
    risks = validation.predictions["positive_probability"]
    assert validation.observed_over_expected == pytest.approx(np.sum(y == "bad") / risks.sum())


def test_one_risk_for_all_gets_the_exact_interval():
    model = DummyClassifier().fit(np.zeros((100, 1)), np.arange(100) < 5)
    found = rt.evaluate(model, np.zeros((200, 1)), np.arange(200) < 27)
    exact = stats.binomtest(27, 200).proportion_ci()
    assert found.intervals["observed_over_expected"] == pytest.approx(np.array(exact) / 0.05)


@pytest.mark.parametrize(("pos_label", "fault"), [(None, "too low"), ("good", "too high")])
def test_the_first_screen_warns_whichever_class_is_counted(card, pos_label, fault):
    doubled = rt.report(card, *loans_of(0, -3.2), *loans_of(1, -2.2), pos_label=pos_label)
    assert f"Its risks are {fault}" in str(doubled)
    assert any(fault in warning for warning in doubled.to_dict()["warnings"])


def test_rows_like_the_training_ones_give_no_warning(card):
    X, y = loans_of(2, -3.2)
    report = rt.report(card, *loans_of(0, -3.2), X, y)
    ratio = report.to_dict()["figures"]["observed_over_expected"]
    assert ratio["value"] == pytest.approx(np.sum(y == "bad") / card.predict_proba(X)[:, 0].sum())
    assert 0.75 < ratio["value"] < 1.25
    assert "misstated_risk" not in {alert.code for alert in report.alerts}


def test_of_three_classes_the_one_that_rose_is_named():
    X = pd.DataFrame({"x": np.arange(300) % 7})
    y, later = (
        np.repeat(["a", "b", "c"], [150, 135, 15]),
        np.repeat(["a", "b", "c"], [130, 120, 50]),
    )
    text = str(rt.report(DummyClassifier().fit(X, y), X, y, X, later))
    assert "too low: it expects the outcome c in 5.0% of these rows, and 16.7% have it" in text


def misstated(is_event, risks):
    codes, outputs = is_event.astype(int), np.column_stack([1 - risks, risks])
    rows = ClassMeasurement(codes, codes, outputs, pos_label=1, labels=[0, 1])
    return MisstatedRisk.found_in(rows)


def test_a_risk_of_zero_is_warned_of_once_events_occur():
    assert misstated(np.arange(100) < 10, np.zeros(100))
    assert not misstated(np.zeros(100, bool), np.zeros(100))


def test_rules_that_state_no_risk_get_no_ratio():
    X, y = loans_of(1, -1)
    rules = rt.parse_rules("IF debt > 1 THEN bad\nOTHERWISE good", X)
    assert np.isnan(rt.evaluate(rules, X, y).observed_over_expected)
    assert rt.risk_table(rules, X, y)["observed_over_expected"].isna().all()


@pytest.mark.parametrize("n_rows", [30, 300])
def test_the_warning_keeps_its_level(n_rows):
    random = np.random.default_rng(0)
    risks = expit(random.normal(-2, 1, (1000, n_rows)))
    samples = zip(random.random(risks.shape) < risks, risks, strict=True)
    assert np.mean([bool(misstated(*sample)) for sample in samples]) <= 0.015
