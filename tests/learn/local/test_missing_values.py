"""A training row gains nothing by lacking a value. All rows are synthetic."""

import brute_force
import numpy as np
import pandas as pd
import pytest
from support import mixed_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

METRICS = [("gower", 2), ("euclidean", 2), ("manhattan", 1), ("minkowski", 3)]


def neighbour_model(metric, p, k=5):
    return rt.KNNRegressor(k, metric=metric, p=p if metric == "minkowski" else 2)


@pytest.mark.parametrize(
    "options",
    [{}, {"degree": 1}, {"degree": 2, "kernel": "tricube"}, {"degree": 1, "family": "binomial"}],
    ids=str,
)
def test_a_kernel_on_one_column_gives_the_complete_rows_result_and_a_note(options):
    random = np.random.default_rng(0)
    age = random.normal(55, 12, 300)
    y = (random.logistic(size=300) < (age - 65) / 7).astype(float)
    age[:100] = np.nan
    with pytest.warns(rt.RuletreeWarning, match="'age' is missing in 100 of the 300 training rows"):
        model = rt.KernelRegressor(**options).fit({"age": age}, y)
    complete = rt.KernelRegressor(**options).fit({"age": age[100:]}, y[100:])
    queries = {"age": [30, 55, 70, 70.5, 200, np.nan]}
    assert model.bandwidth_ == pytest.approx(complete.bandwidth_)
    assert model.cv_error_ == pytest.approx(complete.cv_error_)
    np.testing.assert_allclose(
        model.predict(queries, return_std=True), complete.predict(queries, return_std=True), 1e-6
    )
    (explanation,) = model.explain({"age": 70})
    assert explanation.neighbors.min() >= 100
    assert "'age' is missing in 100 of the 300" in str(explanation)


def test_a_kernel_on_one_categorical_column_leaves_out_rows_without_it():
    X = {"ward": ["east", "east", "west", None, None]}
    model = rt.KernelRegressor(bandwidth=[0.5]).fit(X, [1, 1, 6, 900, 900])
    assert model.predict({"ward": ["east"]}) == pytest.approx(2)


@pytest.mark.parametrize(("kernel", "degree"), [("gaussian", 0), ("gaussian", 1), ("tricube", 0)])
def test_a_kernel_on_several_columns_equals_brute_force(kernel, degree):
    X, y = mixed_table(0, 200, 0.25, n_classes=0)
    X = X[list("uvc")]
    queries = mixed_table(1, 30, 0.25)[0][list("uvc")].dropna(how="all")
    bandwidths = [3, 12, 0.3]
    model = rt.KernelRegressor(kernel=kernel, degree=degree, bandwidth=bandwidths).fit(X, y)
    expected = [
        brute_force.kernel_fit(X, y, query, bandwidths, degree, kernel)
        for query in queries.to_dict("records")
    ]
    np.testing.assert_allclose(model.predict(queries), expected)


@pytest.mark.parametrize("degree", [0, 1])
def test_rows_that_lack_the_column_that_matters_do_not_pull_the_fit(degree):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (450, 2))
    y = 3 * X[:, 0] + random.normal(0, 0.3, 450)
    X[:150, 0] = np.nan
    predicted = rt.KernelRegressor(degree=degree).fit(X, y).predict([[-1.5, 0], [1.5, 0]])
    np.testing.assert_allclose(predicted, [-4.5, 4.5], atol=0.25)


def test_a_kernels_distances_say_what_its_weights_do():
    X, y = mixed_table(0, 80, 0.3, n_classes=0)
    model = rt.KernelRegressor(bandwidth=[2, 9, 0.3]).fit(X[list("uvc")], y)
    (explanation,) = model.explain({"u": 0, "v": 1, "c": "a"})
    heights = np.exp(-(explanation.distances**2) / 2)
    np.testing.assert_allclose(explanation.weights, heights / heights.sum())
    assert "so it was not compared" in str(explanation)


def test_a_line_without_any_complete_row_falls_back_to_a_mean_and_says_so():
    X = {"a": [1, 2, 3, None, None, None], "b": [None, None, None, 1, 2, 3]}
    model = rt.KernelRegressor(degree=1, bandwidth=1).fit(X, [1, 2, 3, 11, 12, 13])
    assert model.predict({"a": [2.5], "b": [np.nan]}) == pytest.approx(2.5)
    with pytest.warns(rt.RuletreeWarning, match="window holds no training row"):
        (explanation,) = model.explain({"a": 2, "b": 2})
    assert explanation.prediction == pytest.approx(7)
    assert explanation.contributions.sum() == pytest.approx(7)
    assert "missing in 6 of the 6 training rows" in str(explanation)


@pytest.mark.parametrize(("metric", "p"), METRICS)
def test_neighbours_that_lack_seven_columns_are_never_nearest(metric, p):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 8))
    X[:100, 1:] = np.nan
    model = neighbour_model(metric, p).fit(X, np.arange(400) < 100)
    assert not model.predict(random.normal(size=(200, 8))).any()


@pytest.mark.parametrize(("metric", "p"), METRICS)
def test_neighbour_distances_equal_brute_force_and_say_what_was_not_compared(metric, p):
    X, y = mixed_table(0, 100, 0.2, n_classes=0)
    X = X if metric == "gower" else X[list("uvwz")]
    queries = mixed_table(1, 10, 0.2)[0][X.columns]
    explanations = neighbour_model(metric, p, k=70).fit(X, y).explain(queries)
    for query, explanation in zip(queries.to_dict("records"), explanations, strict=True):
        expected = brute_force.distances(X, query, metric, p)
        np.testing.assert_allclose(explanation.distances, expected[explanation.neighbors])
        np.testing.assert_allclose(explanation.distances[:70], np.sort(expected)[:70])
        is_missing = X.loc[explanation.index, brute_force.known_columns(X, query)].isna()
        (note,) = [warning for warning in explanation.warnings if "not compared" in warning]
        assert f"in {is_missing.any(axis=1).sum()} of these rows" in note
        assert [name for name in X if repr(name) in note] == [*is_missing.columns[is_missing.any()]]


@pytest.mark.parametrize("metric", ["gower", "euclidean", "manhattan"])
def test_removing_a_value_never_brings_a_row_nearer(metric):
    random = np.random.default_rng(0)
    X = np.column_stack([random.lognormal(size=(40, 2)), np.ones(40)])
    twins = np.where(random.random(X.shape) < 0.4, np.nan, X)
    model = rt.KNNRegressor(80, metric=metric).fit(np.vstack([X, twins]), np.zeros(80))
    for explanation in model.explain(np.vstack([X[:5], [[-9, 50, 2]]])):
        distances = explanation.distances[explanation.neighbors.argsort()]
        assert np.all(distances[40:] >= distances[:40])
        assert np.all(distances[40:][np.isnan(twins).any(axis=1)] > 0)


def test_the_cosine_refuses_missing_values():
    with pytest.raises(rt.RuletreeError, match=r"'x1' has missing values.*gower"):
        rt.KNNRegressor(1, metric="cosine").fit([[1, np.nan], [2, 3]], [0, 1])


@pytest.mark.parametrize("model", [rt.KNNRegressor(2), rt.KernelRegressor(degree=1, bandwidth=1)])
def test_a_column_without_any_value_is_ignored_and_named(model):
    X = pd.DataFrame({"x": [0.5, 1.5, 2.5, 4.5], "empty": np.nan})
    y = [1, 3, 2, 8]
    (explanation,) = model.fit(X, y).explain({"x": 2.2, "empty": 7})
    assert "No training row has a value for 'empty'" in str(explanation)
    assert model.fit(X[["empty"]], y).predict({"empty": [7]}) == pytest.approx(3.5)
    assert model.fit(X[["x"]], y).predict({"x": [2.2]}) == pytest.approx(explanation.prediction)


def test_the_only_row_with_a_column_is_judged_by_the_mean_of_the_others():
    X = {"a": [1, 2, 3, None], "b": [None, None, None, 1]}
    assert rt.KernelRegressor().fit(X, [50, 50, 50, 50]).cv_error_ == pytest.approx(0)
