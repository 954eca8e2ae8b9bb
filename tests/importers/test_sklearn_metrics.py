"""Explanations of scikit-learn's neighbours use the model's own metric. All rows are synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance
from sklearn import neighbors
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline

import ruletree as rt

COVARIANCE = np.array([[4, 1.5, 0], [1.5, 1, 0.2], [0, 0.2, 9]])


def rows(n_columns=3):
    random = np.random.default_rng(0)
    return random.normal(size=(80, n_columns)), random.normal(size=80)


def shares(explanation):
    return explanation.columns["distance_share"].sort_index().to_numpy()


def test_a_column_of_weight_0_has_no_share():
    X, y = rows(2)
    model = neighbors.KNeighborsRegressor(metric_params={"w": [0, 1]}).fit(X * [100, 1], y)
    assert shares(rt.explain(model, [[5, 0]])[0]).tolist() == [0, 1]


@pytest.mark.parametrize("algorithm", ["brute", "ball_tree"])
@pytest.mark.parametrize(
    ("metric", "parameters", "power"),
    [
        ("minkowski", {"w": [0.5, 2, 7], "p": 3}, 3),
        ("seuclidean", {"V": np.array([100, 1, 0.1])}, 2),
        ("mahalanobis", {"VI": np.linalg.inv(COVARIANCE)}, 2),
        ("cityblock", {}, 1),
        ("canberra", {}, 1),
    ],
)
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_shares_are_shapley_values_of_scipys_distance(metric, parameters, power, algorithm):
    """For a sum over pairs of columns, that is the mean of adding a column first or last."""
    X, y = rows()
    query = X[0] + 0.3
    model = neighbors.KNeighborsRegressor(
        metric=metric, metric_params=parameters, algorithm=algorithm
    )
    (explanation,) = rt.explain(model.fit(X, y), [query])

    def total(differs):
        points = np.where(differs, X[explanation.neighbors], query)
        return np.sum(distance.cdist([query], points, metric, **parameters) ** power)

    values = [(total(only) + total(True) - total(~only)) / 2 for only in np.eye(3, dtype=bool)]
    np.testing.assert_allclose(shares(explanation), np.array(values) / total(True))


@pytest.mark.parametrize(
    ("metric", "query", "neighbour", "expected"),
    [
        ("chebyshev", [0, 0, 0], [1, 3, 2], [0, 1, 0]),
        ("sqeuclidean", [0, 0], [1, 3], [0.1, 0.9]),
        ("cosine", [3, 4, 0], [6, 0, 8], [0, 0.5, 0.5]),
        ("correlation", [1, 2, 3], [10, 30, 20], [0, 0.5, 0.5]),
        ("hamming", [1, 1, 1], [1, 2, 90], [0, 0.5, 0.5]),
        ("braycurtis", [1, 1], [2, 4], [0.25, 0.75]),
        ("jaccard", [True, True, False], [True, False, True], [0, 0.5, 0.5]),
        ("dice", [True, True, False], [True, False, True], [0, 0.5, 0.5]),
        ("haversine", [1, 0.2], [1, 0.5], [0, 1]),
        ("nan_euclidean", [0, 0, 0], [1, np.nan, 3], [0.1, 0, 0.9]),
    ],
)
def test_shares_equal_a_count_by_hand(metric, query, neighbour, expected):
    model = neighbors.KNeighborsRegressor(1, metric=metric).fit(np.array([neighbour]), [1.0])
    (explanation,) = rt.explain(model, np.array([query]))
    np.testing.assert_allclose(shares(explanation), expected, atol=1e-12)


def test_what_nan_euclidean_skips_is_named():
    model = neighbors.KNeighborsRegressor(1, metric="nan_euclidean")
    (explanation,) = rt.explain(model.fit([[1, np.nan], [9, 9]], [1, 2]), [[0, 0]])
    assert "'x1' is missing in 1 of these rows" in str(explanation)
    assert "the other columns count for more" in str(explanation)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_far_from_the_origin_is_not_taken_for_another_metric(dtype):
    X, y = rows(20)
    X = (X + 1e4).astype(dtype)
    for metric in "euclidean", "sqeuclidean", "cosine", "manhattan":
        model = neighbors.KNeighborsRegressor(metric=metric).fit(X, y)
        (explanation,) = rt.explain(model, X[:1])
        np.testing.assert_allclose(explanation.distances, model.kneighbors(X[:1])[0][0])
        assert shares(explanation).sum() == pytest.approx(1)


@pytest.mark.parametrize(("metric", "name"), [("yule", "yule"), (distance.cityblock, "cityblock")])
def test_a_function_or_an_unknown_metric_is_refused_by_name(metric, name):
    X, y = rows()
    model = neighbors.KNeighborsRegressor(metric=metric).fit(X > 0, y)
    with pytest.raises(rt.RuletreeError, match=f"metric '{name}' cannot be explained"):
        rt.explain(model, X[:1] > 0)


def test_a_model_that_measures_or_predicts_otherwise_is_refused():
    class Stretched(neighbors.KNeighborsRegressor):
        def kneighbors(self, X, *args, **kwargs):
            return super().kneighbors(X * [1, 5, 1], *args, **kwargs)

    class Shifted(neighbors.KNeighborsRegressor):
        def predict(self, X):
            return super().predict(X) + 1

    X, y = rows()
    with pytest.raises(rt.RuletreeError, match="where the metric 'euclidean', as ruletree knows"):
        rt.explain(Stretched().fit(X, y), X[:1])
    with pytest.raises(rt.RuletreeError, match="not the weighted vote or mean"):
        rt.explain(Shifted().fit(X, y), X[:1])


def test_a_pipeline_that_changes_its_models_prediction_is_refused():
    class Scaled(Pipeline):
        factor = 1

        def predict(self, X):
            return self.factor * super().predict(X)

    X, y = rows()
    model = Scaled([("fill", SimpleImputer()), ("model", neighbors.KNeighborsRegressor())])
    assert rt.explain(model.fit(X, y), X[:1])[0].prediction == model.predict(X[:1])[0]
    model.factor = 2
    with pytest.raises(rt.RuletreeError, match="not the weighted vote or mean"):
        rt.explain(model, X[:1])


def test_ties_are_not_said_to_go_by_row_order():
    X = np.random.default_rng(0).integers(0, 3, (300, 2))
    model = neighbors.KNeighborsRegressor(algorithm="kd_tree").fit(X, np.arange(300))
    (explanation,) = rt.explain(model, [[1, 1]])
    first_in_order = np.flatnonzero((X == 1).all(axis=1))[:5]
    assert set(explanation.neighbors) != set(first_in_order)
    assert "depends on how it searches" in str(explanation)
    assert "order" not in str(explanation)


def test_an_imputed_value_is_not_said_to_be_ignored():
    X, y = rows()
    X = pd.DataFrame(X, columns=["a", "b", "c"])
    model = make_pipeline(SimpleImputer(), neighbors.KNeighborsRegressor()).fit(X, y)
    (explanation,) = rt.explain(model, X[:1].assign(b=np.nan))
    assert "no value for 'b', so what the pipeline puts in its place" in str(explanation)


def test_an_outlier_has_the_models_own_probabilities():
    model = neighbors.RadiusNeighborsClassifier(1, outlier_label="b").fit([[0], [1]], ["a", "b"])
    (explanation,) = rt.explain(model, [[9]])
    assert explanation.probabilities == {"a": 0, "b": 1}
