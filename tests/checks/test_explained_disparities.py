"""What an audit says of the groups beyond their rates. All rows are synthetic."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from ensembles import applicants, encoded, fitted, lgb
from scipy.special import logit
from sklearn.metrics import recall_score, roc_auc_score
from support import OpaqueLogistic

import ruletree as rt
from ruletree.checks import sensitive

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

X, Y = applicants(seed=1, n_rows=400)


def by_sex(model):
    return rt.audit(model, X, Y, adverse=1, sensitive_features="sex").to_dict()["groups"][0]


@cache
def boosters_findings():
    model = fitted("lightgbm")[0]
    return model, by_sex(model)


def test_each_groups_events_auc_and_calibration():
    model, found = boosters_findings()
    assert [line["group"] for line in found["risks"]] == ["f", "m"]
    for line in found["risks"]:
        own = X["sex"] == line["group"]
        risks = model.predict_proba(X[own])[:, 1]
        slope = sm.Logit(Y[own].to_numpy(), sm.add_constant(logit(risks))).fit(disp=0).params[1]
        assert (line["rows"], line["events"]) == (own.sum(), Y[own].sum())
        assert line["auc"]["value"] == pytest.approx(roc_auc_score(Y[own], risks))
        assert line["mean_probability"] == pytest.approx(risks.mean())
        assert line["calibration_slope"]["value"] == pytest.approx(slope, rel=1e-4)


def test_the_ratio_and_the_errors_at_each_cut_off():
    model, found = boosters_findings()
    (line,) = (line for line in found["cut_offs"] if line["cut_off"] == 0.3)
    is_refused = pd.Series(model.predict_proba(X)[:, 1] >= 0.3)
    approved = (~is_refused).groupby(X["sex"], observed=True).mean()
    assert line["favourable_ratio"] == pytest.approx(approved.min() / approved.max())
    assert line["false_negative_rate"] == pytest.approx(1 - recall_score(Y, is_refused))
    assert line["false_positive_rate"] == pytest.approx(is_refused[Y == 0].mean())


def test_the_columns_parts_add_up_to_the_difference_in_log_odds():
    model, found = boosters_findings()
    (gap,) = found["score_gaps"]
    means = pd.Series(model.predict(X, raw_score=True)).groupby(X["sex"], observed=True).mean()
    assert gap["is_exact"]
    assert gap["difference"] == pytest.approx(means[gap["group"]] - means[gap["reference"]])
    assert sum(gap["by_column"].values()) == pytest.approx(gap["difference"])


def test_in_a_sum_of_stumps_a_columns_part_is_its_own_difference():
    model = lgb(num_leaves=2, n_estimators=60).fit(*applicants())
    (gap,) = by_sex(model)["score_gaps"]
    parts = pd.DataFrame(model.predict(X, pred_contrib=True)[:, :-1], columns=X.columns)
    means = parts.groupby(X["sex"], observed=True).mean()
    expected = means.loc[gap["group"]] - means.loc[gap["reference"]]
    assert gap["by_column"] == pytest.approx(expected.to_dict(), abs=1e-9)


@pytest.mark.slow
def test_another_models_parts_are_estimated():
    (gap,) = by_sex(encoded(OpaqueLogistic()).fit(*applicants()))["score_gaps"]
    assert not gap["is_exact"]
    assert max(gap["by_column"], key=gap["by_column"].get) == "sex"
    assert sum(gap["by_column"].values()) == pytest.approx(gap["difference"], abs=0.01)


def test_a_disparity_that_shows_only_in_a_combination():
    rows = pd.DataFrame({"sex": ["f", "f", "m", "m"] * 50, "age": ["old", "young"] * 100})
    rows["debt"] = np.where((rows["sex"] == "f") == (rows["age"] == "old"), 9, 1)
    policy = rt.parse_rules("IF debt > 5 THEN bad\nOTHERWISE good", rows)
    report = rt.audit(policy, rows, adverse="bad", sensitive_features=["sex", "age"])
    (combination,) = report.to_dict()["group_combinations"]
    rates = [line["adverse_rate"]["value"] for line in combination["rates"]["groups"]]
    assert rates == [1, 0, 0, 1]
    assert sum(text.startswith("Disparity") for text in report.warnings) == 1


@cache
def model_that_sex_sways():
    train, y = applicants()
    return lgb().fit(train, y | ((train["sex"] == "m") & (train["late"] > 1)))


def test_a_sensitive_column_that_can_change_a_decision_gets_a_pair_of_rows():
    alone = by_sex(model_that_sex_sways())["alone"]
    assert alone["verdict"] == "can"
    assert "Otherwise it is the audited row" in alone["evidence"]


def test_one_that_the_model_is_given_and_never_tests_is_proved_harmless():
    model = lgb(num_leaves=2, n_estimators=3).fit(*applicants())
    assert model.feature_importances_[X.columns.get_loc("sex")] == 0
    assert by_sex(model)["alone"]["verdict"] == "never"


def test_without_the_solver_the_audit_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(sensitive, "has_solver", lambda: False)
    monkeypatch.setattr(sensitive, "STEPS_BEFORE_SOLVER", 0)
    # With no real row that it sways, the question is left to the search.
    never_late = X[X["late"] == 0].assign(income=1e6, **{"debt ratio": 0.1})
    report = rt.audit(model_that_sex_sways(), never_late, adverse=1, sensitive_features="sex")
    alone = report.to_dict()["groups"][0]["alone"]
    assert alone["verdict"] == "unknown"
    assert "solver" in alone["evidence"]


@pytest.mark.parametrize("scaling", [None, (600, 50, 20)])
def test_the_page_gives_the_difference_in_the_points_of_the_card(scaling):
    card = rt.ScorecardClassifier(max_conditions=4, scaling=scaling).fit(X, Y).scorecard_
    groups = pd.Series(np.where(card.total(X) > np.median(card.total(X)), "a", "b"), name="g")
    audit = rt.audit(card, X, Y, adverse=1, sensitive_features=groups)
    (gap,) = audit.to_dict()["groups"][0]["score_gaps"]
    means = pd.Series(card.total(X)).groupby(groups).mean()
    text = " ".join(re.sub(r"<[^>]*>", " ", audit.to_html()).split())
    assert f"The whole difference {means[gap['group']] - means[gap['reference']]:+.3f}" in text


@pytest.mark.parametrize(("flagged", "named"), [(2, "single"), (4, "divorced")])
def test_a_small_group_does_not_borrow_the_p_value_of_the_others(flagged, named):
    # Against the married, Fisher's p is 0.035 for 2 of 6, and under 0.001 for 4 of 6.
    counts = {"married": (30, 608), "single": (21, 151), "divorced": (flagged, 6)}
    groups = pd.Series([name for name, (_, n) in counts.items() for _ in range(n)], name="g")
    rows = pd.DataFrame({"x": [int(at < k) for k, n in counts.values() for at in range(n)]})
    rules = rt.parse_rules("IF x > 0 THEN bad\nOTHERWISE good", rows)
    text = " ".join(str(rt.audit(rules, rows, adverse="bad", sensitive_features=groups)).split())
    assert re.search(r"adverse decisions is \S+ for “(\w+)”", text)[1] == named
