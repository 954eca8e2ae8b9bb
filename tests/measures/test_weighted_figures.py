"""Weighted figures against scikit-learn's, and counts against repeated rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics
from support import follow_up_table, loans

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

X, Y = loans()
RANDOM = np.random.default_rng(0)
WEIGHTS, COUNTS = RANDOM.lognormal(size=len(Y)), RANDOM.integers(0, 4, len(Y))
REPEATED = np.repeat(np.arange(len(Y)), COUNTS)


@pytest.fixture(scope="module")
def card():
    return rt.ScorecardClassifier().fit(X[:500], Y[:500])


def test_weighted_figures_for_classes_are_scikit_learns(card):
    found, weighted = rt.evaluate(card, X, Y, sample_weight=WEIGHTS), {"sample_weight": WEIGHTS}
    predicted, risks = card.predict(X), card.predict_proba(X)[:, 0]
    assert found.accuracy == pytest.approx(metrics.accuracy_score(Y, predicted, **weighted))
    assert found.auc == pytest.approx(metrics.roc_auc_score(Y == "bad", risks, **weighted))
    assert found.gini == pytest.approx(2 * found.auc - 1)
    false, true, _ = metrics.roc_curve(Y == "bad", risks, **weighted)
    assert found.ks == pytest.approx(np.abs(true - false).max())
    for name in "precision", "recall", "f1":
        expected = getattr(metrics, f"{name}_score")(Y, predicted, pos_label="bad", **weighted)
        assert getattr(found, name) == pytest.approx(expected)
    expected = metrics.confusion_matrix(Y, predicted, **weighted)
    np.testing.assert_allclose(found.confusion_matrix, expected)
    plain = rt.evaluate(card, X, Y)
    assert plain.ks == pytest.approx(ks_2samp(risks[Y == "bad"], risks[Y != "bad"]).statistic)
    assert np.ptp(found.intervals["auc"]) > np.ptp(plain.intervals["auc"])


def test_weighted_figures_for_a_number_are_scikit_learns():
    inputs, y = X.drop(columns="amount"), X["amount"]
    model = rt.TreeRegressor(max_depth=2).fit(inputs, y)
    found = rt.evaluate(model, inputs, y, sample_weight=WEIGHTS)
    pair, weighted = (y, model.predict(inputs)), {"sample_weight": WEIGHTS}
    assert found.r2 == pytest.approx(metrics.r2_score(*pair, **weighted))
    assert found.mae == pytest.approx(metrics.mean_absolute_error(*pair, **weighted))


@pytest.mark.parametrize(
    "measure",
    [
        rt.evaluate,
        rt.risk_table,
        lambda *given, **options: rt.validate(*given, cv=3, **options),
        lambda model, *rows, **options: rt.report(model, X, Y, *rows, **options),
        lambda *given, **options: rt.audit(
            *given, adverse="bad", sensitive_features="telephone", **options
        ),
    ],
)
def test_counts_equal_repeated_rows(card, measure):
    repeated = measure(card, X.iloc[REPEATED], Y.iloc[REPEATED])
    assert str(measure(card, X, Y, sample_weight=COUNTS)) == str(repeated)
    assert str(measure(card, X, Y, sample_weight=WEIGHTS)) != str(measure(card, X, Y))


def test_nearly_whole_sampling_weights_give_the_survival_figures_of_repeated_rows():
    table, y = follow_up_table(0)
    model, counts = rt.ScorecardSurvival().fit(table, y), COUNTS[: len(y)]
    weighted, counted = (rt.evaluate(model, table, y, sample_weight=counts / n) for n in (7, 1))
    assert weighted.concordance == pytest.approx(counted.concordance, abs=1e-3)
    assert weighted.brier == pytest.approx(counted.brier)


@pytest.mark.parametrize("weights", [WEIGHTS, COUNTS])
def test_a_weighted_audit_verifies_and_has_weighted_rates(card, weights, tmp_path):
    audit = rt.audit(
        card, X, Y, adverse="bad", sensitive_features="telephone", sample_weight=weights
    )
    audit.save(tmp_path)
    assert rt.verify(tmp_path, X, Y).differences == []
    for line in audit.to_dict()["groups"][0]["groups"]:
        own = X["telephone"] == line["group"]
        expected = np.average(card.predict(X[own]) == "bad", weights=weights[own])
        assert line["adverse_rate"]["value"] == pytest.approx(expected)


def test_the_command_line_takes_weights_and_counts(cli):
    table = X[["months", "savings", "checking account"]].assign(y=Y)
    table.assign(n=COUNTS).to_csv("counted.csv", index=False)
    table.iloc[REPEATED].to_csv("repeated.csv", index=False)
    fit = "--target", "y", "--model", "scorecard", "--out"
    counted = cli("fit", "counted.csv", "--count", "n", *fit, "a")
    assert counted.out == cli("fit", "repeated.csv", *fit, "b").out
    weighted = cli("fit", "counted.csv", "--weight", "n", "--save-split", *fit, "c")
    assert "allow for the sampling weights" in weighted.out
    model, held_out = rt.load("c/model.json"), pd.read_csv("c/held-out.csv")
    assert "n" not in model.feature_names_in_
    accuracy = model.score(held_out.drop(columns=["y", "n"]), held_out["y"], held_out["n"])
    assert json.loads(Path("c/report.json").read_bytes())["figures"]["accuracy"][
        "value"
    ] == pytest.approx(accuracy)
    audit = "c/model.json", "c/held-out.csv", "--target", "y", "--adverse", "bad"
    assert f"right on {accuracy:.1%}" in cli("audit", *audit, "--weight", "n", "--out", "d").out
    assert cli("verify", "d", "c/held-out.csv").code == 0


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--count", 0.5, "has fractions"),
        ("--weight", -1, "not negative"),
        ("--weight", "", "missing"),
    ],
)
def test_a_bad_weight_names_its_flag(cli, flag, value, message):
    pd.DataFrame({"x": X["age"], "y": Y, "n": [value] + [1] * 999}).to_csv("rows.csv", index=False)
    error = cli("fit", "rows.csv", "--target", "y", flag, "n", "--out", "out").err
    assert f"error: {flag} 'n'" in error
    assert message in error
