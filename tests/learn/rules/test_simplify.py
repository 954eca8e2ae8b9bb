import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import mixed_table

import ruletree as rt
from ruletree.learn.condition_tests import TESTS, two_by_two, welch


def scipy_result(table, test):
    if test == "fisher":
        return None, stats.fisher_exact(table).pvalue
    result = stats.chi2_contingency(table, correction=test == "yates")
    return result.statistic, result.pvalue


@pytest.mark.parametrize("test", ["auto", "chi_square", "yates", "fisher"])
def test_statistics_equal_scipys(test):
    random = np.random.default_rng(0)
    for _ in range(200):
        table = random.integers(1, random.choice([4, 15, 60, 900]), (2, 2))
        used, statistic, p_value = two_by_two(*table.ravel().astype(float), TESTS.index(test))
        least = stats.contingency.expected_freq(table).min()
        automatic = "chi_square" if least > 10 else "yates" if least >= 5 else "fisher"
        assert TESTS[used] == (automatic if test == "auto" else test)
        expected = scipy_result(table, TESTS[used])
        assert p_value == pytest.approx(expected[1], rel=1e-8)
        assert (
            np.isnan(statistic) if expected[0] is None else statistic == pytest.approx(expected[0])
        )


@pytest.mark.parametrize("test", range(4))
def test_an_empty_margin_is_no_evidence(test):
    assert two_by_two(5.0, 3.0, 0.0, 0.0, test)[2] == pytest.approx(1)


def test_welch_equals_scipys():
    random = np.random.default_rng(0)
    for _ in range(200):
        a, b = (
            random.normal(random.normal() / 3, 1, random.choice([2, 9, 300, 50_000])) for _ in "ab"
        )
        found = welch(*(np.array([len(x), x.sum(), (x**2).sum()]) for x in (a, b)))
        np.testing.assert_allclose(found, stats.ttest_ind(a, b, equal_var=False)[:2], 1e-6, 1e-300)


def passing(rules, conditions, X):
    return rt.Rule(tuple(conditions), "").matches(rules.schema.encode(X), rules.schema)


@pytest.mark.parametrize("seed", range(3))
def test_the_record_can_be_recounted_from_the_rows(seed):
    X, y = mixed_table(seed)
    rules = rt.simplify(rt.to_rules(rt.TreeClassifier(pruning=None).fit(X, y)), X, y)
    assert any(not test.kept for rule in rules for test in rule.evidence.tests)
    for rule in rules:
        left, in_class = [test.condition for test in rule.evidence.tests], y == rule.prediction
        for test in rule.evidence.tests:
            others = passing(rules, [c for c in left if c != test.condition], X)
            own = passing(rules, [test.condition], X)
            table = [
                [np.sum(others & side & kind) for kind in (in_class, ~in_class)]
                for side in (own, ~own)
            ]
            assert np.array_equal(test.table, table)
            assert test.p_value == pytest.approx(scipy_result(table, test.test)[1])
            assert (test.p_value < 0.05) == (
                test.reason == "significant"
            ) or test.reason == "lowers precision"
            if not test.kept:
                left.remove(test.condition)
        assert tuple(left) == rule.conditions


@pytest.mark.parametrize("seed", range(3))
def test_every_rule_that_stays_is_needed_and_counts_what_it_decides(seed):
    X, y = mixed_table(seed)
    rules = rt.simplify(rt.TreeClassifier().fit(X, y), X, y)
    errors = np.sum(rules.predict(X) != y)
    for index, rule in enumerate(rules):
        fewer = rt.RuleSet(
            (*rules[:index], *rules[index + 1 :]), rules.default_rule, rules.schema, rules.target
        )
        assert np.sum(fewer.predict(X) != y) > errors
        assert rule.evidence.weight == np.sum(rules.apply(X) == index)


def test_xor_keeps_both_conditions():
    X = pd.DataFrame([[0, 0], [0, 1], [1, 0], [1, 1]] * 100, columns=["a", "b"])
    y = X["a"] ^ X["b"]
    rules = rt.simplify(rt.TreeClassifier(criterion="gain").fit(X, y), X, y)
    assert [len(rule.conditions) for rule in rules] == [2, 2]
    assert np.array_equal(rules.predict(X), y)
    assert max(test.p_value for rule in rules for test in rule.evidence.tests) < 1e-40


def test_of_two_correlated_conditions_one_stays():
    X = pd.DataFrame(
        {"a": np.arange(100.0) % 50, "b": np.arange(100.0) % 50, "c": np.arange(100.0) % 2}
    )
    y = X["a"] > 24
    given = rt.to_rules(rt.TreeClassifier().fit(X, y))
    bound = given[1].conditions[0]
    rule = rt.Rule(
        (bound, rt.Condition("b", bound.operator, 24), rt.Condition("c", bound.operator, 0)), True
    )
    (kept,) = rt.simplify(rt.RuleSet((rule,), given.default_rule, given.schema, given.target), X, y)
    assert [condition.column for condition in kept.conditions] in (["a"], ["b"])


def test_a_significant_condition_goes_if_it_lowers_precision():
    X = pd.DataFrame({"a": [0] * 200 + [1] * 400, "b": [0, 1] * 300})
    y = (X["a"] == 1) & ((X["b"] == 0) | (X.index % 8 != 1))
    given = rt.to_rules(rt.TreeClassifier().fit(X, y))
    rule = rt.Rule((rt.Condition("a", ">", 0.0), rt.Condition("b", ">", 0.0)), True)
    (kept,) = rt.simplify(rt.RuleSet((rule,), given.default_rule, given.schema, given.target), X, y)
    dropped = kept.evidence.tests[0]
    assert (dropped.condition.column, dropped.reason) == ("b", "lowers precision")
    assert dropped.p_value < 1e-6


def test_bad_options_are_named():
    X, y = mixed_table(0)
    tree = rt.TreeClassifier().fit(X, y)
    with pytest.raises(ValueError, match="alpha must be"):
        rt.simplify(tree, X, y, alpha=5)
    with pytest.raises(ValueError, match=r"test must be .*'fisher'"):
        rt.simplify(tree, X, y, test="g")
