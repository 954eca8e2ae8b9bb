from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import mixed_table

import ruletree as rt


@pytest.mark.parametrize("pruning", ["cost_complexity", None])
def test_the_density_integrates_to_one_and_equals_its_rules(pruning):
    X = mixed_table(0, missing=0)[0][["u", "v", "c"]]
    X["c"] = X["c"].where(X["u"] > 0, "a")
    model = rt.TreeDensity(pruning=pruning).fit(X)
    rules = rt.to_rules(model)
    cuts = [
        np.unique([c.threshold for rule in rules for c in rule.conditions if c.column == name])
        for name in "uv"
    ]
    edges = [np.concatenate([[values[0] - 5], values, [values[-1] + 5]]) for values in cuts]
    cells = pd.MultiIndex.from_product(
        [edges[0][1:], edges[1][1:], list("abcde")], names=list("uvc")
    ).to_frame(index=False)
    volumes = np.repeat(np.outer(*map(np.diff, edges)), 5)
    densities = np.exp(model.score_samples(cells))
    assert densities @ volumes == pytest.approx(1)
    assert len(rules) > 3
    np.testing.assert_allclose(rules.predict(cells), densities)
    for explanation, density in zip(model.explain(cells[::37]), densities[::37], strict=True):
        assert explanation.rule.prediction == pytest.approx(density)


def test_the_density_approaches_the_true_one():
    train, test = np.random.default_rng(0).normal(size=(2, 5000, 1))
    test = test[np.abs(test[:, 0]) < 3]
    assert rt.TreeDensity().fit(train).score_samples(test).mean() == pytest.approx(
        stats.norm.logpdf(test).mean(), abs=0.02
    )


def test_a_density_refuses_missing_values():
    with pytest.raises(rt.RuletreeError, match="'u' has missing values"):
        rt.TreeDensity().fit(mixed_table(0)[0])


def test_the_rules_of_a_forest_rebuild_its_vote():
    X, y = mixed_table(0)
    model = rt.ForestClassifier(15).fit(X, y)
    for explanation, chances in zip(model.explain(X[:30]), model.predict_proba(X), strict=False):
        assert Counter(rule.prediction for rule in explanation.rules) == Counter(explanation.votes)
        np.testing.assert_allclose(np.array([*explanation.votes.values()]) / 15, chances)
        assert "Not shown: the rules of 10 more trees" in str(explanation)


def test_the_out_of_bag_score_is_close_to_that_on_new_rows_and_threads_change_nothing():
    (X, y), (X_new, y_new) = mixed_table(0, 1500), mixed_table(1, 3000)
    one, many = (rt.ForestClassifier(n_jobs=n).fit(X, y) for n in (1, 3))
    assert one.oob_score_ == many.oob_score_ == pytest.approx(one.score(X_new, y_new), abs=0.03)
    assert np.array_equal(one.predict_proba(X_new), many.predict_proba(X_new))
    assert one.score(X_new, y_new) > rt.TreeClassifier().fit(X, y).score(X_new, y_new)
