"""`similar_cases`, `local_rules` and `explain` on any model. The tables are synthetic."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVC

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def table(seed, n_rows=900):
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 5)), columns=list("abcde"))
    return X.round(2)


def three_classes(X):
    return np.select([(X["a"] > 0) & (X["b"] > 0), X["a"] < -0.8], ["high", "low"], "mid")


def test_similar_cases_are_near_in_what_the_model_uses_and_not_in_what_the_outcome_does():
    X, X_new = table(0), table(1, 20)
    outcomes = pd.Series(np.where(X["c"] > 0, "high", "mid")).mask(X.index < 9)
    for at, cases in enumerate(
        rt.similar_cases(three_classes, X_new, train=X, train_target=outcomes)
    ):
        assert cases.prediction == three_classes(X_new)[at]
        assert len(cases.neighbors) == 10
        assert np.array_equal(cases.targets, outcomes[cases.neighbors])
        assert np.all(np.diff(cases.distances) >= 0)
        assert np.mean(three_classes(cases.to_frame()) == cases.prediction) >= 0.5
    assert cases.model.importances[:2].sum() > 0.97
    assert "For comparison" in str(cases)
    assert "did not make the prediction" in cases.to_html()
    json.dumps(cases.to_dict(), allow_nan=False)


def test_a_rule_holds_its_row_and_its_figures_hold_on_new_rows():
    X, X_new = table(0), table(1, 5000)
    rules = rt.local_rules(three_classes, X_new[:30], reference=X, max_rule_length=3)
    assert {rule.prediction for rule in rules} == {"high", "mid", "low"}
    precisions = []
    for at, rule in enumerate(rules):
        matches = rule.matches(X_new)
        assert matches[at]
        assert 1 <= len(rule.conditions) <= 3
        assert not rule.is_proved
        assert rule.coverage == pytest.approx(matches.mean(), abs=0.08)
        precisions.append(np.mean(three_classes(X_new[matches]) == rule.prediction))
    assert np.mean(precisions) > 0.93
    assert np.mean([rule.coverage for rule in rules]) > 0.15
    shuffled = X.sample(frac=1, random_state=0)[list("edcba")]
    again = rt.local_rules(
        three_classes, X_new[list("edcba")][:30], reference=shuffled, max_rule_length=3
    )
    assert [set(rule.conditions) for rule in again] == [set(rule.conditions) for rule in rules]


@pytest.mark.parametrize(
    "kind", [rt.RuleClassifier, lambda: GradientBoostingClassifier(n_estimators=5)]
)
def test_a_rule_is_marked_as_proved_only_if_no_row_contradicts_it(kind):
    X, far = table(0), 3 * table(2, 20_000)
    model = kind().fit(X, three_classes(X))
    rules = rt.local_rules(model, X[:12], reference=X)
    for rule in rules:
        assert not rule.is_proved or set(model.predict(far[rule.matches(far)])) == {rule.prediction}
    assert any(rule.is_proved for rule in rules)


def test_a_number_gets_a_range():
    X, X_new = table(0), table(1, 5000)
    model = LinearRegression().fit(X, 10 * X["a"] + X["b"])
    (rule,) = rt.local_rules(model, X[:1], reference=X, tolerance=5)
    low, high = rule.prediction_range
    assert (low, high) == pytest.approx((rule.prediction - 5, rule.prediction + 5))
    inside = model.predict(X_new[rule.matches(X_new)])
    assert np.mean((low <= inside) & (inside <= high)) > 0.9
    tree = rt.TreeRegressor(max_depth=1).fit(X, 1.0 * (X["a"] > 0) + 0.5)
    assert rt.local_rules(tree, X[:1], reference=X)[0].is_proved


def test_explain_takes_a_booster_and_says_what_to_call_for_other_models():
    X = table(0, 200)
    booster = GradientBoostingClassifier(n_estimators=5).fit(X, X["a"] > 0)
    assert [own.prediction for own in rt.explain(booster, X)] == booster.predict(X).tolist()
    with pytest.raises(rt.RuletreeError, match=r"SVC.*local_rules.*similar_cases"):
        rt.explain(SVC().fit(X, X["a"] > 0), X)


def test_the_command_gives_a_rule_or_cases(cli):
    X = table(0, 300)
    X.assign(y=three_classes(X), visit=[f"p{at}" for at in X.index]).to_csv("rows.csv", index=False)
    rt.save(rt.TreeClassifier().fit(X, pd.Series(three_classes(X), name="y")), "tree.json")
    asked = "explain", "tree.json", "rows.csv", "--row", 3
    rule = json.loads(
        cli(*asked, "--by", "rule", "--train", "rows.csv", "--json", "--out", "a.html").out
    )
    assert rule["prediction"] == three_classes(X)[3]
    assert "for line 5" in Path("a.html").read_text("utf-8")
    assert "most like it" in cli(*asked, "--by", "cases", "--train", "rows.csv").out
    assert "--by and --train" in cli(*asked, "--by", "rule").err
    cli("fit", "rows.csv", "--target", "y", "--model", "knn", "--id", "visit", "--out", "knn")
    assert cli("explain", "knn/model.json", "rows.csv", "--row", 3, "--out", "b.html").code == 0
    assert "for visit p3" in Path("b.html").read_text("utf-8")
