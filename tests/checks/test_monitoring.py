"""Audits without outcomes or with some, and drift. All rows are synthetic."""

import numpy as np
import pandas as pd
import pytest
from ensembles import applicants, fitted
from sklearn.metrics import roc_auc_score

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def warns_of_drift(report):
    return any(text.startswith("Drift") for text in report.warnings)


@pytest.mark.slow
def test_without_outcomes_the_decisions_are_still_audited(tmp_path):
    model = fitted("lightgbm")[0]
    X, y = applicants(seed=1, n_rows=200)
    report = rt.audit(model, X, adverse=1, sensitive_features="sex")
    bare, full = report.to_dict(), rt.audit(model, X, y, adverse=1, sensitive_features="sex")
    assert bare["reasons"] == full.to_dict()["reasons"]
    assert bare["outcomes"]["with_outcome"] == 0
    assert "No outcomes were given" in str(report)
    assert "False negatives" in full.to_html()
    assert "False negatives" not in report.to_html()
    report.save(tmp_path)
    assert rt.verify(tmp_path, X, model=model).ok
    assert not rt.verify(tmp_path, X, y, model=model).ok


def test_figures_on_errors_are_of_the_rows_that_have_an_outcome(tmp_path):
    model = fitted("lightgbm")[0]
    X, y = applicants(seed=1, n_rows=300)
    is_approved = model.predict(X) == 0
    known = y.where(is_approved)
    report = rt.audit(model, X, known, adverse=1)
    found = report.to_dict()
    risks = model.predict_proba(X)[:, 1]
    assert found["performance"]["auc"]["value"] == pytest.approx(
        roc_auc_score(y[is_approved], risks[is_approved])
    )
    assert found["outcomes"] == {
        "rows": 300,
        "with_outcome": is_approved.sum(),
        "adverse": 300 - is_approved.sum(),
        "adverse_with_outcome": 0,
    }
    assert "only the approved" in str(report)
    report.save(tmp_path)
    assert rt.verify(tmp_path, X, known, model=model).ok


def stability_index(before, after):
    old, new = (
        pd.Series(own).value_counts(normalize=True, dropna=False) for own in (before, after)
    )
    return ((new - old) * np.log(new / old)).sum()


def deciles(before, after):
    edges = [-np.inf, *before.quantile(np.arange(1, 10) / 10, "lower").unique(), np.inf]
    return pd.cut(before, edges), pd.cut(after, edges)


def test_drift_is_the_population_stability_index():
    model, _, train, _ = fitted("lightgbm")
    X = applicants(seed=1, missing=0.2)[0].eval("income = income * 0.7")
    drift = rt.audit(model, X, adverse=1, train=train).to_dict()["drift"]
    income, home = drift["columns"]["income"], drift["columns"]["home"]
    risks = [pd.Series(model.predict_proba(own)[:, 1]) for own in (train, X)]
    assert income["stability"]["psi"] == pytest.approx(
        stability_index(*deciles(train["income"], X["income"]))
    )
    assert home["stability"]["psi"] == pytest.approx(stability_index(train["home"], X["home"]))
    assert drift["score"]["psi"] == pytest.approx(stability_index(*deciles(*risks)))
    assert home["missing"] == pytest.approx(
        {"before": train["home"].isna().mean(), "after": X["home"].isna().mean()}
    )
    assert drift["adverse_rate"]["before"] == pytest.approx(model.predict(train).mean())


def test_drift_says_how_often_each_rule_fires():
    policy = rt.parse_rules("IF debt > 5 THEN bad\nOTHERWISE good", {"debt": [1, 9]})
    train, X = {"debt": [1, 2, 3, 9]}, {"debt": [1, 7, 8, 9, 9]}
    rules = rt.audit(policy, X, adverse="bad", train=train).to_dict()["drift"]["rules"]
    assert list(rules.values()) == [{"before": 0.25, "after": 0.8}, {"before": 0.75, "after": 0.2}]


def test_a_large_drift_warns_and_a_small_sample_of_the_same_people_does_not():
    model = fitted("lightgbm")[0]
    reference = applicants(seed=2)[0]
    poorer = applicants(seed=3)[0].assign(income=lambda X: X["income"] / 2)
    assert warns_of_drift(rt.audit(model, poorer, adverse=1, reference=reference))
    few = rt.audit(model, applicants(seed=3, n_rows=25)[0], adverse=1, reference=reference)
    assert few.to_dict()["drift"]["columns"]["income"]["stability"]["psi"] > 0.25
    assert not warns_of_drift(few)
