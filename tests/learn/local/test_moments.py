"""Gaussian fits on large tables, against NumPy's least squares. The rows are synthetic."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def table(seed, n_rows=3000):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"a": random.normal(size=n_rows), "b": 1e6 + 50 * random.exponential(size=n_rows)}
    )
    X["ward"] = random.choice(list("xyz"), n_rows)
    y = 1000 + np.sin(X["a"]) + (X["ward"] == "x") + random.normal(0, 0.3, n_rows)
    return X, y.to_numpy(), random.integers(1, 4, n_rows)


def brute_force(X, y, counts, query, degree):
    offsets = (X[["a", "b"]] - query[["a", "b"]]).to_numpy(float) / [0.3, 40]
    weights = counts * np.exp(-0.5 * (offsets**2).sum(axis=1))
    roots = np.sqrt(weights * np.where(X["ward"] == query["ward"], 1, 0.2))
    powers = (c for d in range(degree + 1) for c in combinations_with_replacement([0, 1], d))
    design = np.column_stack([offsets[:, list(columns)].prod(axis=1) for columns in powers])
    return np.linalg.lstsq(design * roots[:, None], y * roots)[0][0]


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_predictions_are_those_of_least_squares_and_their_weights_rebuild_them(degree):
    X, y, counts = table(degree)
    model = rt.KernelRegressor(degree=degree, bandwidth={"a": 0.3, "b": 40, "ward": 0.2})
    model.fit(X, y, counts)
    assert model.model_._can_use_moments
    queries = table(9, 40)[0]
    expected = [brute_force(X, y, counts, query, degree) for _, query in queries.iterrows()]
    assert model.predict(queries) == pytest.approx(expected, abs=1e-8, rel=0)
    hard = queries[:4].assign(a=[np.nan, 5, 40, -1e200])
    for rows in queries, hard:
        predicted = model.predict(rows)
        assert model.weight_matrix(rows) @ y == pytest.approx(predicted, abs=1e-8, rel=1e-10)
        assert [model.predict(rows[at : at + 1])[0] for at in range(4)] == predicted[:4].tolist()


@pytest.mark.parametrize("bandwidth", [1e-3, 0.02, 0.3, 30])
def test_leaving_a_case_out_gives_what_the_other_method_gives(bandwidth):
    X, y, counts = table(0)
    model = rt.KernelRegressor(degree=1, bandwidth=bandwidth).fit(X[["a"]].round(2), y, counts)
    smoother = model.model_
    cases = np.arange(300)
    expected = smoother.fits(smoother.cases.values[cases], cases)
    found = smoother.quick_fits(smoother.cases.values[cases], cases)
    assert found["prediction"] == pytest.approx(expected["prediction"], abs=1e-8, rel=0)
    assert found["degree"].tolist() == expected["degree"].tolist()
    assert found["nearest"] == pytest.approx(expected["nearest"])
