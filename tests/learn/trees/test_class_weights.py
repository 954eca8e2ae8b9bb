"""Class weights are costs, and never rows. All rows are synthetic."""

import json
import pickle
import re
import warnings

import numpy as np
import pytest
from released import FIXTURES, visits
from scipy.stats import chi2_contingency
from sklearn.tree import DecisionTreeClassifier
from support import leaf_shares, mixed_table

import ruletree as rt

PRUNINGS = [None, "pessimistic", "chi_square", "mdl", "cost_complexity", "reduced_error"]


def rare_class(seed, n_rows=600, n_classes=2):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4)).astype(np.float32)
    score = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=n_rows)
    return X, np.digitize(score, [2, 3][: n_classes - 1])


def assert_counts_are_real(tree, X, y):
    rules = rt.to_rules(tree)
    decided_by = rules.apply(X)
    for index, rule in enumerate(rules):
        labels = np.asarray(y)[decided_by == index]
        assert rule.evidence.weight == len(labels)
        assert rule.evidence.counts == tuple(np.sum(labels == c) for c in rules.target.classes)


@pytest.mark.parametrize("criterion", ["gain_ratio", "gain", "gini"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("pruning", PRUNINGS[:-1])
def test_counts_and_minimums_are_in_rows(criterion, n_classes, pruning):
    X, y = rare_class(0, n_classes=n_classes)
    model = rt.TreeClassifier(
        criterion=criterion, pruning=pruning, class_weight="balanced", min_samples_leaf=15
    ).fit(X, y)
    assert model.tree_.n_leaves > 1
    assert_counts_are_real(model, X, y)
    assert min(rule.evidence.weight for rule in rt.to_rules(model)) >= 15


@pytest.mark.parametrize("seed", range(3))
def test_subsets_and_tests_for_a_missing_value_keep_the_minimum(seed):
    X, y = mixed_table(seed, missing=0.05)
    model = rt.TreeClassifier(
        criterion="gini",
        pruning=None,
        missing="branch",
        categorical_splits="binary",
        class_weight={"low": 20},
        min_samples_leaf=12,
    ).fit(X, y)
    assert_counts_are_real(model, X, y)
    assert min(rule.evidence.weight for rule in rt.to_rules(model)) >= 12


@pytest.mark.parametrize("weights", ["balanced", {0: 1, 1: 7}, {0: 0.001, 1: 0.0037}])
@pytest.mark.parametrize("seed", range(3))
def test_weighted_shares_and_classes_are_scikit_learns(weights, seed):
    X, y = rare_class(seed)
    options = {"class_weight": weights, "min_samples_leaf": 30, "max_depth": 3}
    ours = rt.TreeClassifier(criterion="gini", pruning=None, **options).fit(X, y)
    theirs = DecisionTreeClassifier(random_state=0, **options).fit(X, y)
    np.testing.assert_allclose(leaf_shares(ours, X), theirs.predict_proba(X))
    assert np.array_equal(rt.to_rules(ours).predict(X), theirs.predict(X))
    assert ours.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)


@pytest.mark.parametrize("pruning", PRUNINGS)
def test_only_the_ratios_of_class_weights_matter(pruning):
    X, y = mixed_table(3, n_classes=2)
    first, second = np.unique(y)

    def text(*weights):
        class_weight = dict(zip([first, second], weights, strict=True))
        return str(rt.TreeClassifier(pruning=pruning, class_weight=class_weight).fit(X, y).tree_)

    assert text(1, 3.3) == text(100, 330) == text(1e-9, 3.3e-9)
    assert text(50, 50) == str(rt.TreeClassifier(pruning=pruning).fit(X, y).tree_)


def test_chi_square_tests_the_rows():
    X = np.repeat([[0], [0], [1], [1]], [50, 1, 50, 4], axis=0)
    y = np.repeat([0, 1, 0, 1], [50, 1, 50, 4])
    p_value = chi2_contingency([[50, 1], [50, 4]], correction=False).pvalue
    for alpha, n_leaves in (0.99 * p_value, 1), (1.01 * p_value, 2):
        model = rt.TreeClassifier(
            criterion="gini", pruning="chi_square", alpha=alpha, class_weight="balanced"
        )
        assert model.fit(X, y).tree_.n_leaves == n_leaves


def test_a_class_that_costs_nothing_is_still_counted():
    X, y = rare_class(0, n_classes=3)
    model = rt.TreeClassifier(class_weight={0: 1, 1: 5, 2: 0}).fit(X, y)
    assert_counts_are_real(model, X, y)
    assert 2 not in model.predict(X)


def test_sample_weights_stay_rows_beside_class_weights():
    X, y = rare_class(1)
    repeats = np.random.default_rng(0).integers(1, 4, len(y))
    model = rt.TreeClassifier(class_weight="balanced").fit(X, y, repeats)
    assert_counts_are_real(model, np.repeat(X, repeats, axis=0), np.repeat(y, repeats))


def test_shared_rows_add_up_to_the_table():
    X, y = mixed_table(0, missing=0.2)
    rules = rt.to_rules(
        rt.TreeClassifier(class_weight={"low": 9}, max_depth=4, pruning=None).fit(X, y)
    )
    totals = np.sum([rule.evidence.counts for rule in rules], axis=0)
    np.testing.assert_allclose(totals, y.value_counts().sort_index())


def test_every_text_shows_rows_also_after_saving(tmp_path):
    X = np.repeat([[0], [0], [1], [1]], [90, 2, 30, 10], axis=0)
    y = np.repeat(["well", "ill", "well", "ill"], [90, 2, 30, 10])
    fitted = rt.TreeClassifier(class_weight="balanced", missing="branch").fit(X, y)
    imported = rt.from_sklearn(DecisionTreeClassifier(class_weight="balanced").fit(X, y))
    for model in fitted.tree_, imported:
        rt.save(model, tmp_path / "tree.json")
        for tree in model, rt.load(tmp_path / "tree.json"), pickle.loads(pickle.dumps(model)):
            for text in str(tree), str(rt.to_rules(tree)), str(tree.explain([[1]])[0]):
                assert "class = ill  (right on 10 of 40 training rows" in text
            assert "Classes are weighted" in str(tree)
            assert "Class weights decide here" in tree.explain([[1]])[0].warnings[0]
            diagram = rt.to_graphviz(tree).source
            assert "132 rows" in diagram
            assert "10 of 40" in diagram
            assert rt.to_frame(tree)["training_rows"].tolist()[:2] == [92, 40]


def test_a_forest_counts_the_rows_that_it_drew():
    X, y = rare_class(0)
    model = rt.ForestClassifier(5, class_weight="balanced", min_samples_leaf=15).fit(X, y)
    for tree in model.forest_.trees:
        counts = np.array([rule.evidence.counts for rule in rt.to_rules(tree)])
        assert counts.sum() == len(y)
        assert counts.sum(axis=1).min() >= 15
        assert np.all(counts % 1 == 0)
        assert not re.search(r"weighted training", str(tree))


def test_a_released_weighted_tree_predicts_as_saved_and_advises_a_refit(tmp_path):
    folder = FIXTURES / "format-1"
    with pytest.warns(rt.RuletreeWarning, match="class_weight.*Refit it") as caught:
        model = pickle.loads((folder / "pickles/tree-weighted.pickle").read_bytes())
    assert sum(warning.category is rt.RuletreeWarning for warning in caught) == 1
    expected = json.loads((folder / "pickles/predictions.json").read_bytes())["tree-weighted"]
    X = visits()[0][list(model.feature_names_in_)][150:190]
    np.testing.assert_allclose(model.predict_proba(X), expected["predict_proba"])
    rt.save(model, tmp_path / "again.json")
    for path in folder / "tree.json", tmp_path / "again.json":
        with pytest.warns(rt.RuletreeWarning, match="Refit it"):
            rt.load(path)


def test_no_refit_is_advised_without_the_fault(tmp_path):
    X, y = rare_class(0)
    document = json.loads((FIXTURES / "format-1/tree.json").read_bytes())
    del document["estimator"]["parameters"]["class_weight"]  # As if sample weights were used.
    (tmp_path / "old.json").write_text(json.dumps(document))
    with warnings.catch_warnings(action="error", category=rt.RuletreeWarning):
        rt.load(tmp_path / "old.json")
        for weights in "balanced", {0: 1, 1: 1}:
            model = rt.TreeClassifier(class_weight=weights).fit(X, y, np.full(len(y), 2))
            rt.save(pickle.loads(pickle.dumps(model)), tmp_path / "new.json")
            rt.load(tmp_path / "new.json")
