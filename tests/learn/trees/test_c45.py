import re
import sqlite3
import warnings
from contextlib import closing
from decimal import Decimal

import naive_tree
import numpy as np
import pandas as pd
import pytest
from support import BENCHMARK, DATASETS, benchmark_table, loans, mixed_table, needs_benchmark

import ruletree as rt
from ruletree.learn.trees.thresholds import roundest, roundest_of_each


@needs_benchmark
@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.sweep(quick=10)
def test_size_and_training_accuracy_equal_j48(name):
    X, y = benchmark_table(name)
    report = (BENCHMARK / f"j48/{name}.txt").read_text()
    size, leaves, right = (
        int(re.search(rf"{label}\s*:\s*(\d+)", report)[1])
        for label in ("Size of the tree", "Number of Leaves", "classified correctly")
    )
    for threshold in "midpoint", "round":
        model = rt.TreeClassifier(missing="fractional", threshold=threshold).fit(X, y)
        assert (model.tree_.n_nodes, model.tree_.n_leaves) == (size, leaves)
        assert np.sum(model.predict(X) == y) == right


@pytest.mark.parametrize("criterion", ["gain_ratio", "gain", "gini", "error"])
@pytest.mark.parametrize("seed", range(4))
def test_growing_equals_the_naive_splitter(criterion, seed):
    X, y = mixed_table(seed, 90, missing=0.1 * (seed % 2))
    weights = np.random.default_rng(seed).uniform(0.5, 3, len(y)) if seed > 1 else np.ones(len(y))
    weights = naive_tree.effective(weights)
    tree = (
        rt.TreeClassifier(criterion=criterion, pruning=None, missing="fractional")
        .fit(X, y, weights)
        .tree_
    )
    sizes = [len(column.codes) for column in tree.schema.columns]
    expected = naive_tree.grow(
        tree.schema.encode(X).values, sizes, tree.target.codes(y), weights, 3, criterion, 2
    )
    nodes = tree.nodes[[visit.node for visit in tree.walk()]]
    assert len(expected) > 10
    assert nodes["column"].tolist() == [column for column, _ in expected]
    np.testing.assert_allclose(nodes["weight"], [weight for _, weight in expected])


@pytest.mark.parametrize("missing", ["fractional", "branch"])
def test_row_order_threads_and_repeats_change_nothing(missing):
    X, y = mixed_table(1, 20_000)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    expected = str(rt.TreeClassifier(missing=missing, n_jobs=1).fit(X, y, weights).tree_)
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(len(y)), weights))
    repeated = rt.TreeClassifier(missing=missing, n_jobs=3).fit(X.iloc[rows], y.iloc[rows])
    counts = r"\(right on .*"
    assert re.sub(counts, "", str(repeated.tree_)) == re.sub(counts, "", expected).replace(
        "weighted ", ""
    )


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        (75001, 80000.5, 80000),
        (1, 2, 1),
        (3, 11, 7),
        (-0.5, 4, 0),
        (0.1, 0.4, 0.2),
        (-13, -12, -13),
        (1e-6, 3e-6, 2e-6),
    ],
)
def test_round_thresholds(lower, upper, expected):
    assert roundest(float(lower), float(upper)) == expected


def test_no_number_in_the_interval_is_shorter_than_the_threshold():
    def digits(number):
        return len(Decimal(repr(number)).normalize().as_tuple().digits)

    for low, width in np.random.default_rng(0).integers(1, [5000, 200], (300, 2)).tolist():
        shortest = min(digits(number / 100) for number in range(low, low + width))
        threshold = roundest(low / 100, (low + width) / 100)
        assert low / 100 <= threshold < (low + width) / 100
        assert digits(threshold) == shortest


def test_rounding_in_floats_equals_rounding_in_decimals():
    random = np.random.default_rng(0)
    mantissas = np.sort(
        random.integers(-1200, 1200, (4000, 1)) + random.integers(0, [1, 30], (4000, 2)) + [0, 1]
    )
    written = [
        [float(f"{m}e{e}") for m in pair]
        for pair, e in zip(mantissas, random.integers(-30, 30, 4000), strict=True)
    ]
    intervals = np.vstack(
        [
            written,
            np.sort(
                random.normal(size=(2000, 1))
                + random.normal(size=(2000, 2)) * 10.0 ** -random.integers(0, 13, (2000, 1))
            ),
        ]
    )
    assert roundest_of_each(intervals).tolist() == [roundest(*ends) for ends in intervals.tolist()]


def test_limits_on_depth_and_leaf_size():
    X, y = mixed_table(0, missing=0)
    assert rt.TreeClassifier(max_depth=2, pruning=None).fit(X, y).tree_.depth == 2
    numeric = rt.TreeClassifier(min_samples_leaf=17, pruning=None).fit(X[["u", "v", "w"]], y)
    assert min(rule.evidence.weight for rule in rt.to_rules(numeric)) >= 17


def test_a_missing_value_blends_the_leaves_by_their_weight():
    X, y = pd.DataFrame({"x": [0.0] * 30 + [1.0] * 10}), ["a"] * 30 + ["b"] * 10
    model = rt.TreeClassifier(missing="fractional").fit(X, y)
    first, second, blend = model.predict_proba(pd.DataFrame({"x": [0, 1, np.nan]}))
    np.testing.assert_allclose(blend, 0.75 * first + 0.25 * second)


@pytest.mark.parametrize("kind", [rt.TreeClassifier, rt.TreeRegressor])
def test_by_default_a_tree_equals_its_rules_and_its_sql_on_incomplete_rows(kind):
    X, y = loans()
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    model = kind(pruning=None, max_depth=5).fit(X, y.eq("bad") * 1)
    with warnings.catch_warnings(action="error"), closing(sqlite3.connect(":memory:")) as database:
        assert np.array_equal(rt.to_rules(model).predict(X), model.predict(X))
        X.to_sql("loans", database, index=False)
        scored = pd.read_sql(rt.to_sql(model, dialect="sqlite", table="loans"), database)
    np.testing.assert_allclose(scored["prediction"], model.predict(X))


@pytest.mark.parametrize(
    "form", [rt.to_rules, rt.to_frame, rt.to_sql, rt.to_pmml, rt.to_python, rt.to_sympy]
)
def test_a_form_that_cannot_blend_says_so(form):
    model = rt.TreeClassifier(missing="fractional", max_depth=1).fit(*mixed_table(0))
    with pytest.warns(rt.RuletreeWarning, match="cannot do"):
        form(model)


def test_dates_split_on_whole_days_and_print_as_dates():
    days = pd.Series(pd.date_range("2024-01-01 13:00", periods=60))
    model = rt.TreeClassifier().fit(days.to_frame("opened"), days.dt.month)
    assert "opened ≤ 2024-01-31" in str(model.tree_)
    assert model.tree_.predict({"opened": ["2024-01-31 23:59", "2024-02-01"]}).tolist() == [1, 2]
