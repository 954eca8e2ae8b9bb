"""What the defaults keep out of a rule list, on synthetic rows."""

import numpy as np
import pandas as pd
import pytest

import ruletree as rt


@pytest.mark.parametrize("seed", range(2))
def test_a_weighted_rare_class_gets_no_small_rule_narrow_band_or_long_set(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(3000, 3)), columns=["age", "glucose", "bmi"])
    X["state"] = [f"s{code}" for code in random.integers(50, size=3000)]
    y = X["age"] + random.normal(size=3000) > 2.3
    rules = rt.RuleClassifier(class_weight="balanced").fit(X, y).rules_
    assert min(rule.evidence.weight for rule in rules) >= 15
    conditions = [condition for rule in rules for condition in rule.conditions]
    assert "age" in {condition.column for condition in conditions}
    assert sum(condition.n_values for condition in conditions) <= 4


@pytest.mark.parametrize("seed", range(3))
def test_a_small_noisy_table_gets_no_rule_of_a_few_rows(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(150, 12))
    y = X[:, 0] + X[:, 1] + random.normal(size=150) > 1.4
    rules = rt.RuleClassifier(class_weight="balanced").fit(X, y).rules_
    assert min(rule.evidence.weight for rule in rules) >= 4


def test_clean_rows_prove_a_small_rule_and_a_narrow_band():
    x = np.arange(1000) + 0.5
    y = (x > 500) & (x <= 510)
    rules = rt.RuleClassifier().fit({"x": x}, y).rules_
    assert np.array_equal(rules.predict({"x": x}), y)


def test_most_categories_are_written_as_is_not():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"home": random.choice(list("abcdef"), 400), "debt": random.random(400)})
    y = (X["home"] != "c") & (X["debt"] > 0.5)
    (rule,) = rt.RuleClassifier(rules_for=True).fit(X, y).rules_
    assert "home is not c" in map(str, rule.conditions)
