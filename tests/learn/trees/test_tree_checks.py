"""Whatever tree can be made can be explained, exported, saved and loaded."""

from dataclasses import replace

import numpy as np
import pytest
from support import mixed_table

import ruletree as rt

X, y = mixed_table(0, 200)
ODD_NUMBERS = [-2, -1, 0, 1, 2, 3, 1000]


@pytest.fixture(scope="module")
def tree():
    model = rt.TreeClassifier(missing="branch", max_depth=3, class_weight="balanced")
    return model.fit(X, y).tree_


def changed(tree, array, index, value, field=None):
    copy = getattr(tree, array).copy()
    (copy if field is None else copy[field]).flat[index] = value
    return replace(tree, **{array: copy})


@pytest.mark.parametrize(
    ("array", "field", "value", "message"),
    [
        ("nodes", "column", 99, "column that does not exist"),
        ("nodes", "first_child", 0, "out of order"),
        ("nodes", "missing_branch", 40, "lacks a branch"),
        ("nodes", "weight", 1, "do not add up"),
        ("routes", None, 40, "branch that does not exist"),
        ("stats", None, np.nan, "not positive"),
        ("counts", None, 0.5, "do not add up"),
    ],
)
def test_a_broken_tree_cannot_be_made(tree, array, field, value, message):
    with pytest.raises(rt.RuletreeError, match=message):
        changed(tree, array, 0, value, field)


@pytest.mark.slow
def test_a_tree_with_any_one_number_changed_is_refused_or_works(tree, tmp_path):
    random = np.random.default_rng(0)
    places = [("routes", None), ("stats", None), ("counts", None)]
    places += [
        (name, field) for name in ("nodes", "splits") for field in getattr(tree, name).dtype.names
    ]
    n_made = 0
    for _ in range(250):
        array, field = places[random.integers(len(places))]
        values = getattr(tree, array) if field is None else getattr(tree, array)[field]
        choices = ODD_NUMBERS + ([np.nan, np.inf, -np.inf] if values.dtype.kind == "f" else [])
        try:
            made = changed(tree, array, random.integers(values.size), random.choice(choices), field)
        except rt.RuletreeError:
            continue
        n_made += 1
        expected = made.predict(X)
        rt.save(made, tmp_path / "tree.json")
        assert np.array_equal(rt.load(tmp_path / "tree.json").predict(X), expected)
        explained = [explanation.paths[0].rule.prediction for explanation in made.explain(X[:3])]
        made.candidate_splits()
        if not made.blends:
            assert explained == expected[:3].tolist()
            assert np.array_equal(rt.to_rules(made).predict(X), expected)
            rt.to_sql(made)
    assert 30 < n_made < 220


def test_a_forest_and_a_density_check_themselves(tree):
    forest = rt.ForestClassifier(2).fit(X[["u", "v"]], y).forest_
    with pytest.raises(rt.RuletreeError, match="must have its columns"):
        replace(forest, trees=(tree,))
    density = rt.TreeDensity().fit(X[["u"]].dropna()).tree_
    with pytest.raises(rt.RuletreeError, match="extent is empty"):
        replace(density, extents=density.extents[:, ::-1])
