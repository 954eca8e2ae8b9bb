import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import neighbors
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import loans, mixed_table

import ruletree as rt


def cloud(n_columns, n_rows=400):
    random = np.random.default_rng(n_columns)
    X = random.normal(size=(n_rows + 60, n_columns)) * random.uniform(0.1, 9, n_columns) + 3
    return X[60:], X[60:, 0] + random.normal(size=n_rows), X[:60]


@pytest.mark.parametrize("n_columns", [3, 30])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    "metric",
    [
        {"metric": "euclidean"},
        {"metric": "manhattan"},
        {"metric": "minkowski", "p": 3},
        {"metric": "cosine"},
    ],
)
@pytest.mark.sweep(quick=7)
def test_without_ties_it_equals_scikit_learn(n_columns, weights, metric):
    X, y, queries = cloud(n_columns)
    classes = np.digitize(y, [2, 4])
    ours = rt.KNNClassifier(5, scale=False, weights=weights, **metric)
    theirs = neighbors.KNeighborsClassifier(weights=weights, **metric)
    np.testing.assert_allclose(
        ours.fit(X, classes).predict_proba(queries),
        theirs.fit(X, classes).predict_proba(queries),
        atol=1e-9,
    )
    assert np.array_equal(ours.predict(queries), theirs.predict(queries))
    distances, found = theirs.kneighbors(queries[:1])
    np.testing.assert_allclose(ours.explain(queries)[0].distances, distances[0])
    assert np.array_equal(ours.explain(queries)[0].neighbors, found[0])


def test_scaling_and_a_radius_equal_a_scikit_learn_pipeline():
    X, y, queries = cloud(3)
    theirs = make_pipeline(StandardScaler(), neighbors.RadiusNeighborsRegressor(radius=2.0)).fit(
        X, y
    )
    np.testing.assert_allclose(
        rt.KNNRegressor(radius=2.0).fit(X, y).predict(queries), theirs.predict(queries)
    )


def test_near_duplicates_far_from_the_origin_survive_float32_products():
    X, y, _ = cloud(30)
    X = np.vstack([X[:200] * 1e-5 + 1000, X[200:]])
    queries = X[:20] + 1e-6
    found = [e.neighbors for e in rt.KNNRegressor(scale=False).fit(X, y).explain(queries)]
    assert np.array_equal(
        found, np.linalg.norm(X - queries[:, None], axis=2).argsort(axis=1)[:, :5]
    )


def test_gower_distances_equal_a_count_by_hand():
    X = {"age": [20, 40, 60, None], "ward": ["east", None, "west", "east"]}
    model = rt.KNNClassifier(4, metric="gower").fit(X, list("abab"))
    (explanation,) = model.explain({"age": 30, "ward": "east"})
    assert model.metric_ == "gower"
    assert explanation.neighbors.tolist() == [0, 3, 1, 2]
    # The range of ages is 40, and the farthest from 30 is 60.
    expected = [(10 / 40 + 0) / 2, (30 / 40 + 0) / 2, (10 / 40 + 1) / 2, (30 / 40 + 1) / 2]
    np.testing.assert_allclose(explanation.distances, expected)


@pytest.mark.parametrize("weights", ["uniform", "distance", "gaussian", "tricube"])
@pytest.mark.parametrize("columns", [["v"], list("uvcd")])
@pytest.mark.sweep(quick=4)
def test_weights_rebuild_predictions_and_row_order_and_repeats_change_nothing(weights, columns):
    X, y = mixed_table(1, missing=0.1 * (len(columns) > 1), n_classes=0)
    X = X[columns].set_axis([f"p{n}" for n in range(len(X))])
    queries = mixed_table(2, 30)[0][columns]
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    model = rt.KNNRegressor(weights=weights).fit(X, y, counts)
    predicted = model.predict(queries)
    np.testing.assert_allclose(model.weight_matrix(queries) @ y.to_numpy(), predicted)
    for explanation, prediction in zip(model.explain(queries), predicted, strict=True):
        assert explanation.weights @ y[explanation.neighbors] == pytest.approx(prediction)
        assert explanation.to_frame().index.tolist() == [f"p{n}" for n in explanation.neighbors]
        json.dumps(explanation.to_dict(), allow_nan=False)
    order = np.random.default_rng(1).permutation(len(y))
    assert np.array_equal(
        rt.KNNRegressor(weights=weights)
        .fit(X.iloc[order], y[order], counts[order])
        .predict(queries),
        predicted,
    )
    rows = np.repeat(order, counts[order])
    np.testing.assert_allclose(
        rt.KNNRegressor(weights=weights).fit(X.iloc[rows], y[rows]).predict(queries), predicted
    )


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.sweep(quick=1)
def test_the_curve_for_k_equals_refitting_without_each_row(weights):
    X, y, _ = cloud(2, 60)
    model = rt.KNNRegressor("cv", weights=weights, scale=False).fit(X, y)
    curve = model.cv_results_.set_index("n_neighbors")["error"]
    for k in 1, 4, 30:
        predicted = cross_val_predict(
            neighbors.KNeighborsRegressor(k, weights=weights), X, y, cv=LeaveOneOut()
        )
        assert curve[k] == pytest.approx(np.mean((predicted - y) ** 2))
    assert model.n_neighbors_ == curve.idxmin()


def test_equidistant_neighbours_share_and_both_ties_are_disclosed():
    for order in [0, 1], [1, 0]:
        model = rt.KNNClassifier(1).fit(
            np.array([[0.1], [0.3]])[order], np.array(["a", "b"])[order]
        )
        (explanation,) = model.explain([[0.2]])
        assert (explanation.prediction, explanation.votes) == ("a", {"a": 0.5, "b": 0.5})
        assert "2 rows tie" in str(explanation)
        assert "is a tie between" in str(explanation)


def test_exact_matches_share_the_weight():
    model = rt.KNNRegressor(3, weights="distance").fit([[1], [1], [2], [5]], [10, 20, 90, 90])
    assert model.explain([[1]])[0].weights.tolist() == [0.5, 0.5, 0]
    assert model.predict([[1]]) == 15


def test_far_queries_and_an_empty_radius_are_flagged():
    model = rt.KNNRegressor(radius=0.5).fit([[0], [1], [2]], [5, 6, 7])
    with pytest.warns(rt.RuletreeWarning, match="no training row is within the radius"):
        near, absurd = model.explain([[90], [1e300]])
    assert near.prediction == 7
    assert np.isfinite(absurd.prediction)
    assert [warning.split()[0] for warning in near.warnings] == ["No", "Extrapolation:", "Thin"]


def test_a_printed_explanation_says_what_it_leaves_out_and_which_column_differs():
    X = pd.DataFrame({"age": np.arange(40.0), "height": 170 + np.arange(40.0) % 2})
    model = rt.KNNRegressor(20, metric="euclidean").fit(X, X["age"])
    (explanation,) = model.explain({"age": 20, "height": 190})
    assert "13 rows with 65.0% of the weight" in str(explanation)
    assert explanation.effective_neighbors == pytest.approx(20)
    assert explanation.columns.loc["height"].tolist() == pytest.approx([190, 171, 1], abs=0.01)


def test_other_metrics_name_the_column_that_needs_gower():
    with pytest.raises(rt.RuletreeError, match=r"'c' has categories.*gower"):
        rt.KNNClassifier(metric="euclidean").fit(*mixed_table(0, missing=0))


def test_memory_is_bounded_when_every_row_ties():
    model = rt.KNNRegressor(n_jobs=1).fit(np.zeros((20_000, 1)), np.arange(20_000))
    tracemalloc.start()
    predicted = model.predict(np.zeros((400, 1)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(predicted, 9999.5)
    assert peak < 200e6  # All pairs at once would take 64 MB for each of a dozen arrays.


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d)])
@pytest.mark.parametrize(
    "kind",
    [
        "KNeighborsClassifier",
        "KNeighborsRegressor",
        "RadiusNeighborsClassifier",
        "RadiusNeighborsRegressor",
    ],
)
@pytest.mark.sweep(quick=5)
def test_a_scikit_learn_model_is_rebuilt(kind, weights):
    X, y, queries = cloud(3)
    if "Class" in kind:
        y = np.where(y > 3, "high", "low")
    queries = np.vstack([queries, X[:2]])
    model = getattr(neighbors, kind)(12, weights=weights).fit(X, y)
    for index, explanation in enumerate(rt.explain(model, queries)):
        if "Class" in kind:
            np.testing.assert_allclose(
                [*explanation.votes.values()], model.predict_proba(queries)[index]
            )
        else:
            assert explanation.weights @ y[explanation.neighbors] == pytest.approx(
                explanation.prediction
            )
        assert explanation.prediction == model.predict(queries)[index]
    assert "Share of distance" in str(explanation)


def test_a_scaled_pipeline_is_explained_in_original_units_and_sparse_rows_work():
    X, y, _ = cloud(3)
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    model = make_pipeline(StandardScaler(), neighbors.KNeighborsRegressor()).fit(table, y)
    (explanation,) = rt.explain(model, table[:1])
    np.testing.assert_allclose(explanation.to_frame()[["a", "b", "c"]], X[explanation.neighbors])
    words = sparse.random_array((50, 300), density=0.05, rng=0, format="csr")
    (explanation,) = rt.explain(neighbors.KNeighborsRegressor().fit(words, y[:50]), words[:1])
    assert explanation.neighbors[0] == 0
    assert "x" in str(explanation)


def test_a_pipelines_neighbours_are_shown_in_the_users_columns_and_units():
    X, y = loans()
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = make_column_transformer((OneHotEncoder(), ["housing"]), (numbers, ["amount", "age"]))
    model = make_pipeline(steps, neighbors.KNeighborsClassifier(40)).fit(X, y)
    query = X[:1].assign(age=np.nan, housing="rent")
    (explanation,) = rt.explain(model, query)
    assert explanation.prediction == model.predict(query)[0]
    assert explanation.values == {"amount": X["amount"][0], "age": None, "housing": "rent"}
    pd.testing.assert_frame_equal(
        explanation.to_frame()[["amount", "age", "housing"]],
        X.loc[explanation.neighbors, ["amount", "age", "housing"]],
        check_dtype=False,
    )
