"""Simplified logic for a column with very many categories. The tables are synthetic."""

import cProfile
import pstats

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree.model.core.condition import Condition

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def shop_tree(n_shops, tests_size):
    """A branch for each shop, and with `tests_size` a further split in each."""
    random = np.random.default_rng(0)
    shop = np.repeat(np.arange(n_shops), 8)
    X = pd.DataFrame({"shop": [f"s{n}" for n in shop], "size": np.tile(np.arange(8.0), n_shops)})
    y = random.random(n_shops)[shop] < 0.5
    if tests_size:
        y ^= X["size"].to_numpy() > random.integers(2, 5, n_shops)[shop]
    options = {"criterion": "gini", "categorical_splits": "multiway", "pruning": None}
    return rt.TreeClassifier(missing="branch", **options).fit(X, y).tree_


@pytest.mark.parametrize("tests_size", [False, True])
@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.sweep(quick=2)
def test_the_work_grows_in_step_with_the_categories(tests_size, as_list):
    def n_calls(n_shops):
        tree = shop_tree(n_shops, tests_size)
        rules = rt.to_rules(tree)
        assert len(rules) >= n_shops
        to_sympy = rt.to_sympy  # Its import is no part of the work.
        with cProfile.Profile() as profile:
            str(to_sympy(rules if as_list else tree))
        return pstats.Stats(profile).total_calls

    assert n_calls(2000) < 12 * n_calls(200)


def random_rule(random, shops, template):
    conditions = []
    if random.random() < 0.9:
        chosen = random.choice(shops, random.choice([1, 1, 2, 20]), replace=False).tolist()
        conditions.append(
            Condition("shop", "in", tuple(chosen), missing_passes=random.random() < 0.1)
        )
    if not conditions or random.random() < 0.5:
        sign = ">" if random.random() < 0.5 else "<="
        threshold = float(random.integers(0, 3))
        conditions.append(Condition("size", sign, threshold, missing_passes=random.random() < 0.3))
    return rt.Rule(tuple(conditions), random.random() < 0.5, evidence=template.evidence)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.sweep(quick=1)
def test_overlapping_rules_over_many_categories_decide_as_predict_does(seed):
    random = np.random.default_rng(seed)
    fitted = rt.to_rules(shop_tree(60, tests_size=False))
    shops = fitted.schema["shop"].categories
    listed = tuple(random_rule(random, shops, fitted[0]) for _ in range(30))
    rules = rt.RuleSet(listed, fitted.default_rule, fitted.schema, fitted.target)
    values = {"shop": [*shops, None], "size": [0, 1, 2, 3, np.nan]}
    every_row = pd.DataFrame(
        [(shop, size) for shop in values["shop"] for size in values["size"]], columns=list(values)
    )
    logic = rt.to_sympy(rules)
    for row, expected in zip(every_row.to_dict("records"), rules.predict(every_row), strict=True):
        bindings = logic.bind(row)
        holding = [label for label, f in logic.simplified.items() if f.xreplace(bindings)]
        assert holding == [expected]
