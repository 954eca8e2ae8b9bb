"""Fresh figures for given rules, against pandas, SciPy and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.linear_model import LogisticRegression
from support import ROOT, loans

import ruletree as rt

X, Y = loans()
POLICY = (ROOT / "examples/policy.txt").read_text("utf-8")
CARD = "+2 months > 24\n+1 housing is rent\n-3 checking account is none\nCUT-OFF 2 gives bad"


def test_counts_and_tests_are_those_of_the_rows_that_reach_each_rule():
    weights = np.resize([1, 2, 0], len(Y))
    uncounted = rt.parse_rules(POLICY, X)
    rules = rt.recount(uncounted, X, Y, sample_weight=weights)
    assert "not counted" in str(uncounted)
    assert rules.with_default == uncounted.with_default
    deciders = rules.apply(X)
    for index, rule in enumerate(rules.with_default):
        expected = [weights[(deciders == index) & (label == Y)].sum() for label in ("bad", "good")]
        assert list(rule.evidence.counts) == expected

    among = (deciders >= 2) & (X["checking account"] == "overdrawn")
    table = [
        [weights[among & side & (label == Y)].sum() for label in ("bad", "good")]
        for side in (X["months"] >= 24, X["months"] < 24)
    ]
    p_value = chi2_contingency(table, correction=False).pvalue
    assert rules[2].evidence.tests[1].p_value == pytest.approx(p_value)


def test_no_prediction_changes():
    amounts = X["amount"]
    rules = rt.to_rules(rt.TreeRegressor(max_depth=2).fit(X[["months"]][:300], amounts[:300]))
    recounted = rt.recount(rules, X[300:], amounts[300:])
    assert recounted.predict(X).tolist() == rules.predict(X).tolist()
    decided = amounts[300:][rules.apply(X[300:]) == 0]
    evidence = recounted[0].evidence
    assert (evidence.weight, evidence.spread) == (len(decided), pytest.approx(decided.std(ddof=0)))


def test_a_card_gets_the_logistic_curve_of_its_totals():
    card = rt.parse_rules(CARD, X, Y)
    oracle = LogisticRegression(C=1e9).fit(card.total(X)[:, None], Y == "bad")
    expected = [oracle.intercept_[0], oracle.coef_[0, 0]]
    assert [card.intercept, card.slope] == pytest.approx(expected, abs=0.01)
    assert rt.recount(card, X[:200], Y[:200]).predict(X).tolist() == card.predict(X).tolist()


@pytest.mark.parametrize("points", ["-2 months > 24", "+5 months > 0"])
def test_points_that_do_not_follow_the_rows_give_the_average_risk(points):
    with pytest.warns(rt.RuletreeWarning, match="average risk"):
        card = rt.parse_rules(f"{points}\nCUT-OFF 0 gives bad", X, Y)
    np.testing.assert_allclose(card.predict_proba(X)[:, 0], 0.3, atol=1e-3)


def test_it_takes_estimators_and_names_the_kinds_that_it_takes():
    model = rt.ScorecardClassifier(max_conditions=2).fit(X[["months"]], Y)
    assert sum(rt.recount(model, X[:100], Y[:100]).counts.rows) == 100
    with pytest.raises(rt.RuletreeError, match="takes a rule set, a scorecard"):
        rt.recount(rt.TreeClassifier(max_depth=1).fit(X, Y), X, Y)
    with pytest.raises(rt.RuletreeError, match="Every row is good"):
        rt.recount(model, X[Y == "good"], Y[Y == "good"])


def test_rules_learn_of_a_class_that_they_never_name_but_a_misspelt_one_is_refused():
    assert rt.recount(rt.parse_rules("OTHERWISE good", X), X, Y).target.classes == ("bad", "good")
    with pytest.raises(rt.RuletreeError, match="Close matches: 'bda'"):
        rt.recount(rt.parse_rules("IF age < 25 THEN bda OTHERWISE good", X), X, Y)


def test_simplify_keeps_an_exception_ahead_of_its_rule():
    random = np.random.default_rng(0)
    rows = {name: random.random(2000) for name in ("debt", "savings", "noise")}  # Synthetic.
    is_bad = (rows["debt"] > 0.5) & (rows["savings"] <= 0.8)
    y = np.where(is_bad ^ (random.random(2000) < 0.05), "bad", "good")
    text = """IF savings > 0.8 THEN good
        IF debt > 0.5 AND noise < 0.9 THEN bad
        IF debt > 0.9 THEN bad
        OTHERWISE good"""
    shorter = rt.simplify(rt.parse_rules(text, rows), rows, y)
    assert list(map(str, shorter)) == ["IF savings > 0.8 THEN good", "IF debt > 0.5 THEN bad"]
    assert (shorter.predict(rows) == "bad").tolist() == is_bad.tolist()


def test_simplify_lets_no_rule_take_rows_that_a_later_one_decides_better():
    # Synthetic. Only two rows show that the first rule needs b, which is too few for a test.
    kinds = [(0, 1, 0, "bad"), (1, 0, 0, "good"), (1, 1, 0, "good"), (1, 1, 1, "good")]
    rows = pd.DataFrame(kinds * 50 + [(1, 0, 1, "bad")] * 2, columns=["a", "b", "c", "y"])
    y = rows.pop("y").tolist()
    text = "IF a > 0 AND b > 0 THEN good\nIF c > 0 THEN bad\nIF a > 0 THEN good\nOTHERWISE bad"
    shorter = rt.simplify(rt.parse_rules(text, rows), rows, y)
    assert shorter.predict(rows).tolist() == y
    assert [test.reason for test in shorter[0].evidence.tests] == ["significant", "as given"]


def test_a_class_that_no_row_has_is_pointed_out():
    rules = rt.parse_rules("IF age < 21 THEN refer IF age < 25 THEN bad OTHERWISE good", X)
    with pytest.warns(rt.RuletreeWarning, match="No row is refer"):
        rt.recount(rules, X, Y)


def test_simplify_keeps_a_written_default_and_says_what_it_changed():
    text = "IF checking account is none AND age > 21 THEN good OTHERWISE bad"
    n_changed = ((X["checking account"] == "none") & (X["age"] <= 21)).sum()
    with pytest.warns(rt.RuletreeWarning, match=f"decide {n_changed} of 1,000 rows otherwise"):
        shorter = rt.simplify(rt.parse_rules(text, X, Y), X, Y)
    assert list(map(str, shorter)) == ["IF checking account is none THEN good"]
    assert shorter.default == "bad"  # Although most of its rows are good.


def test_simplify_keeps_written_numbers():
    rules = rt.parse_rules("IF months > 24 THEN amount ≈ 6000 OTHERWISE amount ≈ 2500", X)
    shorter = rt.simplify(rules, X, X["amount"])
    assert [rule.prediction for rule in shorter.with_default] == [6000, 2500]


def test_only_a_counted_diagram_speaks_of_counts():
    assert "Counts are" in rt.to_graphviz(rt.parse_rules(POLICY, X, Y)).source
    assert "Counts are" not in rt.to_graphviz(rt.parse_rules(POLICY, X)).source


def test_a_text_that_is_loaded_as_a_model_is_pointed_to_the_parser():
    with pytest.raises(rt.RuletreeError, match="fit --rules"):
        rt.load(ROOT / "examples/policy.txt")
