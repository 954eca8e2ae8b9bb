import io
import tracemalloc
from itertools import product

import naive_tree
import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import leaf_shares, mixed_table

import ruletree as rt

LOAN_TABLE = """credit term income outcome
excellent 3y high safe
fair 5y low risky
fair 3y high safe
poor 5y high risky
excellent 3y low safe
fair 5y low safe
poor 3y high risky
poor 5y low safe
fair 3y high safe"""


def test_the_error_criterion_reports_the_textbook_figures():
    table = pd.read_csv(io.StringIO(LOAN_TABLE), sep=" ")
    tree = (
        rt.TreeClassifier(criterion="error", pruning=None)
        .fit(table.iloc[:, :3], table["outcome"])
        .tree_
    )
    splits = tree.candidate_splits().set_index("column")
    assert splits["chosen"].to_dict() == {"credit": True, "term": False, "income": False}
    assert splits["impurity_before"].tolist() == pytest.approx([3 / 9] * 3)
    assert splits["impurity_after"][["credit", "term"]].tolist() == pytest.approx([2 / 9, 3 / 9])


@pytest.mark.parametrize("criterion", ["gain", "gini"])
@pytest.mark.parametrize(("n_bits", "kind"), [(2, int), (4, int), (4, str)])
def test_unpruned_trees_learn_parity(criterion, n_bits, kind):
    bits = pd.DataFrame(product([0, 1], repeat=n_bits))
    X, y = bits.astype(kind), bits.sum(axis=1) % 2
    assert (
        rt.TreeClassifier(criterion=criterion, min_samples_leaf=1, pruning=None)
        .fit(X, y)
        .score(X, y)
        == 1
    )


def untied(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 4)).astype(np.float32)
    return (
        X,
        X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=300),
        naive_tree.effective(random.uniform(1, 1.05, 300)),
    )


@pytest.mark.parametrize(
    "limit", [{}, {"max_depth": 3}, {"max_leaf_nodes": 9}, {"min_impurity_decrease": 0.01}]
)
@pytest.mark.parametrize("seed", range(2))
def test_without_ties_trees_equal_scikit_learns(limit, seed):
    X, y, weights = untied(seed)
    ours = rt.TreeRegressor(pruning=None, min_samples_leaf=8, **limit).fit(X, y)
    theirs = DecisionTreeRegressor(min_samples_leaf=8, **limit).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    classes = np.digitize(y, [-1, 1])
    ours = rt.TreeClassifier(criterion="gini", pruning=None, min_samples_leaf=8, **limit).fit(
        X, classes, weights
    )
    theirs = DecisionTreeClassifier(min_weight_fraction_leaf=8 / weights.sum(), **limit).fit(
        X, classes, weights
    )
    np.testing.assert_allclose(leaf_shares(ours, X), theirs.predict_proba(X))


def test_the_regression_path_equals_scikit_learns():
    X, y, _ = untied(0)
    ours, theirs = (
        kind(min_samples_leaf=3).cost_complexity_pruning_path(X, y)
        for kind in (rt.TreeRegressor, DecisionTreeRegressor)
    )
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, theirs.impurities)
    ours, theirs = (
        kind(min_samples_leaf=3, ccp_alpha=0.02).fit(X, y)
        for kind in (rt.TreeRegressor, DecisionTreeRegressor)
    )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("gain", 2), ("gini", 2), ("error", 2), ("gini", 4), ("gain", 3), ("squared_error", 0)],
)
@pytest.mark.parametrize("seed", range(4))
def test_subset_search_equals_brute_force(criterion, n_classes, seed):
    random = np.random.default_rng(seed)
    x, weights = (
        random.integers(0, 8, 90).astype(float),
        naive_tree.effective(random.uniform(1, 3, 90)),
    )
    y = random.integers(0, n_classes, 90) if n_classes else random.normal(size=90)
    learner = (rt.TreeClassifier if n_classes else rt.TreeRegressor)(
        criterion=criterion,
        pruning=None,
        categorical_splits="binary",
        categorical_features=[0],
        min_samples_leaf=1,
        max_depth=1,
    )
    left = rt.to_rules(learner.fit(x[:, None], y, weights)).apply(x[:, None]) == 0
    best = max(naive_tree.gain_of(parts, y, weights, criterion) for parts in naive_tree.subsets(x))
    assert naive_tree.gain_of([left, ~left], y, weights, criterion) == pytest.approx(
        best, abs=1e-12
    )
    assert learner.tree_.candidate_splits()["gain"][0] == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_missing_values_take_the_side_that_brute_force_finds(seed):
    X, y = mixed_table(seed, 80, missing=0.25)
    x, codes, ones = X["v"].to_numpy(), pd.factorize(y)[0], np.ones(80)
    sides = [
        side
        for cut in np.unique(x[~np.isnan(x)])
        for side in (x <= cut, ~(x > cut))
        if not side.all()
    ]
    tree = (
        rt.TreeClassifier(criterion="gini", missing="branch", pruning=None, min_samples_leaf=1)
        .fit(X[["v"]], y)
        .tree_
    )
    best = max(naive_tree.gain_of([side, ~side], codes, ones, "gini") for side in sides)
    assert tree.candidate_splits()["gain"][0] == pytest.approx(best)


@pytest.mark.parametrize(
    "learner",
    [
        rt.TreeClassifier(),
        rt.TreeClassifier(criterion="gini", pruning="cost_complexity"),
        rt.TreeRegressor(),
        rt.RuleClassifier(),
    ],
    ids=repr,
)
def test_sparse_input_gives_the_dense_model(learner):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 12)).round(1) * (random.random((400, 12)) < 0.3)
    y = (X[:, 0] < 0) * 1 + (X[:, 1] > 0.4) + (random.random(400) < 0.1)
    names = [f"word{number}" for number in range(12)]
    text = str(rt.to_rules(learner.fit(X, y, feature_names=names)))
    assert str(rt.to_rules(learner.fit(sparse.csc_matrix(X), y, feature_names=names))) == text
    assert "word0" in text
    assert np.array_equal(learner.predict(sparse.csr_array(X)), learner.predict(X))


def test_sparse_input_is_never_made_dense():
    X = sparse.random_array((3000, 20_000), density=0.001, rng=0, format="csr")
    y = X[:, :300].sum(axis=1) > 0
    rt.TreeClassifier().fit(X[:50], y[:50])
    tracemalloc.start()
    rt.TreeClassifier().fit(X, y).explain(X[:5])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 20_000 * 8 / 10


@pytest.mark.parametrize("convert", [polars.from_pandas, pyarrow.table])
def test_polars_and_arrow_tables_work_as_frames_do(convert):
    X, y = mixed_table(0)
    table = convert(X.assign(c=X["c"].astype("category"), outcome=y))
    columns = table.select(list(X.columns))
    model = rt.TreeClassifier().fit(columns, table["outcome"])
    expected = rt.TreeClassifier().fit(X, y)
    assert str(model.tree_).replace("class", "outcome") == str(expected.tree_)
    assert np.array_equal(model.predict(columns), expected.predict(X))


def test_a_first_split_with_more_branches_than_the_leaves_allowed_is_made_in_two():
    X, y = {"ward": list("abcd") * 10}, [0, 1, 0, 1] * 10
    model = rt.TreeClassifier(max_leaf_nodes=3).fit(X, y)
    assert model.tree_.n_leaves == 2
    assert model.predict(X).tolist() == y


@pytest.mark.parametrize(
    "estimator", [rt.TreeClassifier(pruning=None), rt.TreeRegressor(), rt.ForestClassifier(3)]
)
def test_no_tree_tests_an_id(estimator):
    y = np.repeat([0, 1], 50)  # As in a file that is sorted by its outcome.
    X = pd.DataFrame({"loan_id": range(100), "name": [f"name {row:02}" for row in range(100)]})
    with pytest.warns(rt.RuletreeWarning, match="looks like an id"):
        alone, beside = (clone(estimator).fit(table, y) for table in (X, X.assign(age=y)))
    assert np.ptp(alone.predict(X)) == 0
    assert np.array_equal(beside.feature_importances_, [0, 0, 1])
