"""The same table gives the same model, in any order of its rows and columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from support import loans, mixed_table

import ruletree as rt
from ruletree.data.sampling import held_out_rows
from ruletree.learn.rules import learners
from ruletree.model.core.predictor import predictor_of
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.number.outcome import Number

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

LEARNERS = [
    rt.RuleClassifier(),
    rt.RuleClassifier(min_sensitivity=0.9, pos_label="mid", n_estimators=2, max_rules=2),
    rt.RuleClassifier(max_flagged=0.1, pos_label="mid", n_estimators=2, max_rules=2),
    rt.RuleRegressor(),
    rt.ScorecardClassifier(),
    rt.ScorecardClassifier(min_sensitivity=0.9, pos_label="mid"),
    rt.ForestClassifier(5),
    rt.ForestClassifier(5, max_features=1),
    rt.KNNClassifier("cv"),
    rt.KNNRegressor("cv"),
    rt.KernelRegressor(),
]


def table_with_ties(n_classes, n_rows=150):
    """With a twin column, and one that divides the rows as another does."""
    X, y = mixed_table(3, n_rows, n_classes=n_classes)
    return X.assign(twin=X["u"], doubled=2 * X["v"]), y


def reordered(X, y, seed=0):
    random = np.random.default_rng(seed)
    rows = random.permutation(len(y))
    return X.iloc[rows, ::-1], y.iloc[rows]


def lines(model):
    return [(str(rule), rule.evidence.weight) for rule in predictor_of(model).rules]


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@pytest.mark.sweep(quick=3)
@pytest.mark.parametrize("estimator", LEARNERS, ids=repr)
def test_a_learner_ignores_the_order_of_rows_and_columns(estimator):
    X, y = table_with_ties(2 if is_classifier(estimator) else 0)
    first = clone(estimator).fit(X, y)
    second = clone(estimator).fit(*reordered(X, y))
    new = table_with_ties(2, 80)[0].assign(twin=0.0, doubled=1.0)
    assert np.ptp(outputs(first, new), axis=0).all()
    np.testing.assert_allclose(outputs(first, new), outputs(second, new.iloc[:, ::-1]), atol=1e-9)
    if hasattr(predictor_of(first), "rules"):
        assert lines(first) == lines(second)
    assert predictor_of(first).was_fitted_on(*reordered(X, y))
    assert not predictor_of(first).was_fitted_on(X[1:], y[1:])


@pytest.mark.slow
def test_loans_give_one_list_of_rules():
    X, y = loans()
    assert lines(rt.RuleClassifier().fit(X, y)) == lines(rt.RuleClassifier().fit(*reordered(X, y)))


def test_a_long_list_ignores_the_order(monkeypatch):
    monkeypatch.setattr(learners, "MAX_SEARCH_ROWS", 100)
    X, y = table_with_ties(3, 1500)
    first = lines(rt.RuleClassifier(condition_price=1).fit(X, y))
    assert len(first) > 3
    assert first == lines(rt.RuleClassifier(condition_price=1).fit(*reordered(X, y)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("estimator", [rt.RuleClassifier(), rt.ForestClassifier(5)], ids=repr)
def test_columns_without_names_are_known_by_their_content(estimator, form):
    """Every column has as many ones in each class, so only the rest of the row tells them apart."""
    random = np.random.default_rng(0)
    y = np.repeat([0, 1], 60)
    X = np.vstack(
        [
            random.permuted(np.tri(60, 8)[::-1] * (np.arange(60) < 20)[:, None], axis=0)
            for _ in range(2)
        ]
    )
    estimator = clone(estimator)
    if isinstance(estimator, rt.RuleClassifier):
        estimator.set_params(condition_price=1)
    new = random.integers(0, 2, (100, 8))
    first = estimator.fit(form(X), y).predict_proba(new)
    assert np.ptp(first[:, 0])
    assert np.array_equal(
        first, estimator.fit(form(X[::-1, ::-1]), y[::-1]).predict_proba(new[:, ::-1])
    )


@pytest.mark.parametrize("pruning", ["pessimistic", "cost_complexity", "reduced_error"])
def test_a_tree_without_ties_has_the_same_folds_and_so_the_same_leaves(pruning):
    X, y = mixed_table(0, 600, n_classes=2)
    estimator = rt.TreeClassifier(pruning=pruning, min_samples_leaf=25)
    first, second = (rt.to_rules(estimator.fit(*table)) for table in [(X, y), reordered(X, y)])
    assert len(first) > 2
    assert lines(first) == lines(second)
    assert lines(rt.simplify(first, X, y)) == lines(rt.simplify(second, *reordered(X, y)))


def test_a_single_trees_tie_goes_to_the_first_column():
    X = pd.DataFrame({"b": [1, 2, 3, 4], "a": [1, 2, 3, 4]})
    for table in X, X.iloc[:, ::-1]:
        rules = rt.to_rules(rt.TreeClassifier().fit(table, [0, 0, 1, 1]))
        assert rules[0].conditions[0].column == table.columns[0]


def test_resamples_and_folds_ignore_the_order():
    X, y = table_with_ties(2)
    card = rt.ScorecardClassifier(max_conditions=4)
    tables = (X, y), reordered(X, y)
    first, second = (rt.stability(card.fit(*table), *table, n_resamples=3) for table in tables)
    pd.testing.assert_frame_equal(first, second)
    first, second = (rt.validate(card, *table, cv=3).accuracy for table in tables)
    assert first == second


@pytest.mark.parametrize("n_classes", [0, 3])
def test_held_out_rows_ignore_the_order(n_classes):
    X, y = table_with_ties(n_classes, 200)
    held = []
    for table in X.assign(y=y), reordered(X.assign(y=y), y)[0]:
        random = np.random.default_rng(0)
        is_held = held_out_rows(table, (Classes if n_classes else Number)("y"), 0.25, random)
        held.append(set(table.index[is_held]))
    assert len(held[0]) == 50
    assert held[0] == held[1]


@pytest.mark.parametrize("count", [rt.recount, rt.simplify])
def test_counted_rules_know_the_table_that_they_were_counted_on(count):
    X, y = mixed_table(0, n_classes=2)
    rules = rt.to_rules(rt.TreeClassifier(max_depth=2).fit(X[:150], y[:150]))
    assert not rules.was_fitted_on(X, y)
    assert count(rules, X, y).was_fitted_on(X, y)


@pytest.mark.parametrize("kind", ["rules", "scorecard"])
def test_an_imitation_ignores_the_order(kind):
    X, y = table_with_ties(2)

    def model(table):
        return table["u"].fillna(0) + table["v"].fillna(0) / 3 > 0

    first, second = (
        rt.extract_rules(model, table, kind=kind, max_rules=3, n_queries=300)
        for table in (X, reordered(X, y)[0])
    )
    assert lines(first) == lines(second)
    assert first.fidelity.overall == second.fidelity.overall
