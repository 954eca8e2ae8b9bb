"""Covering, which a large table gets at a low price. A small limit makes these tables large."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from statsmodels.stats.proportion import proportion_confint
from support import mixed_table, probes

import ruletree as rt
from ruletree.learn.rules.covering import _precision_bounds


@pytest.fixture(autouse=True)
def no_search(monkeypatch):
    monkeypatch.setattr("ruletree.learn.rules.learners.MAX_SEARCH_ROWS", 500)
    monkeypatch.setattr("ruletree.learn.rules.learners.SearchLearner", None)


def learner(condition_price=1, **options):
    return rt.RuleClassifier(condition_price=condition_price, **options)


def planted(seed, n_rows=6000):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((n_rows, 6)), columns=list("abcdef"))
    truth = X.eval("(a > 0.7 and b <= 0.5) or (c > 0.6 and d > 0.6)").to_numpy()
    return X, truth ^ (random.random(n_rows) < 0.05), truth


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_concept_is_learnt_through_label_noise(seed):
    X, y, _ = planted(seed)
    rules = learner(5).fit(X, y).rules_
    X_new, _, truth = planted(seed + 10)
    assert np.mean(rules.predict(X_new) == truth) > 0.98


@pytest.mark.filterwarnings("ignore:.*unknown values")
def test_counts_explanations_and_the_saved_model_agree_with_predict(tmp_path):
    X, y = mixed_table(0, 4000)
    model = learner(max_rule_length=3).fit(X, y)
    rules = model.rules_
    assert len(rules) > 10
    assert max(len(rule.conditions) for rule in rules) == 3
    deciders = rules.apply(X)
    for index, rule in enumerate(rules):
        is_right = y[deciders == index] == rule.prediction
        tables = [test.table[0] for test in rule.evidence.tests if test.kept]
        assert tables == [(is_right.sum(), (~is_right).sum())] * len(rule.conditions)
    rows = probes(model, X)
    rt.save(model, tmp_path / "model.json")
    expected = model.predict(rows).tolist()
    assert [explanation.prediction for explanation in model.explain(rows)] == expected
    assert rt.load(tmp_path / "model.json").predict(rows).tolist() == expected


def test_threads_row_order_and_sparsity_change_nothing():
    X, y = mixed_table(0, 3000)
    assert str(learner(n_jobs=1).fit(X, y).rules_) == str(
        learner(n_jobs=3).fit(X[::-1], y[::-1]).rules_
    )
    X, y, _ = planted(0, 3000)
    X = np.where(X > 0.5, X.round(1), 0)
    assert str(learner().fit(X, y).rules_) == str(learner().fit(sparse.csr_array(X), y).rules_)


def test_the_path_ends_at_what_fit_gives():
    X, y = mixed_table(0, 3000)
    path = learner().size_path(X, y)
    assert len(path) > 3
    assert path["rules"][path["chosen"]].item() == learner().fit(X, y).rules_


@pytest.mark.slow
def test_weights_and_a_sensitivity_target_find_more_of_a_rare_class():
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 4))
    y = X[:, 0] + X[:, 1] + random.normal(size=len(X)) > 2.2

    def found(**options):
        model = learner(**options).fit(X[::2], y[::2])
        return model.predict(X[1::2])[y[1::2]].mean()

    assert found() + 0.15 < found(class_weight="balanced")
    assert found(min_sensitivity=0.85, pos_label=True) > 0.8


def test_a_heavy_class_does_not_make_a_few_rows_seem_many():
    """Against statsmodels: a pure group's bound is that of its real rows, whatever they cost."""
    tallies = np.array([[0.0, 3.0], [40.0, 0.0], [30.0, 2.0]])
    bounds = _precision_bounds(tallies, np.array([0.5, 50.0]))
    weights = np.repeat([0.5, 50.0], [30, 2])
    n_effective = weights.sum() ** 2 / np.sum(weights**2)
    sizes = np.array([3, 40, n_effective])
    expected, _ = proportion_confint(
        [1, 1, 100 / 115] * sizes, sizes, 2 * stats.norm.sf(4), "wilson"
    )
    assert bounds == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
def test_a_class_of_no_weight_is_never_predicted():
    X, y = mixed_table(0, 3000)
    assert set(learner(class_weight={"top": 0}).fit(X, y).predict(X)) == {"low", "mid"}


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
def test_a_table_with_nothing_to_split_gives_the_default_alone():
    assert len(learner().fit(np.ones((2000, 2)), np.arange(2000) % 3 == 0).rules_) == 0
