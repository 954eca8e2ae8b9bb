import numpy as np
import pandas as pd
import pytest
from statsmodels.nonparametric.kernel_regression import KernelReg
from support import BENCHMARK, mixed_table, needs_benchmark

import ruletree as rt

KERNELS = ["gaussian", "boxcar", "epanechnikov", "triangular", "tricube"]
quiet = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def mcycle():
    table = pd.read_csv(BENCHMARK / "mcycle.csv")
    return table[["times"]], table["accel"]


@needs_benchmark
def test_fits_equal_those_of_r():
    expected = pd.read_csv(BENCHMARK / "mcycle-expected.csv")
    for (kernel, degree, bandwidth), rows in expected.groupby(["kernel", "degree", "bandwidth"]):
        model = rt.KernelRegressor(kernel=kernel, degree=degree, bandwidth=bandwidth).fit(*mcycle())
        np.testing.assert_allclose(model.predict(rows[["times"]]), rows["expected"], 0, 1e-5)


@needs_benchmark
@pytest.mark.parametrize(
    ("degree", "bandwidth", "error"), [(0, 0.9138, 595.94), (1, 1.4758, 561.34)]
)
def test_chosen_bandwidths_equal_those_of_r(degree, bandwidth, error):
    model = rt.KernelRegressor(degree=degree).fit(*mcycle())
    assert model.bandwidth_ == pytest.approx([bandwidth], rel=0.01)
    assert model.cv_error_ == model.cv_results_["error"].min() == pytest.approx(error, abs=0.01)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("degree", "types"), [(0, "ccu"), (1, "cc")])
def test_several_columns_equal_statsmodels(degree, types):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(200, 2)), random.integers(0, 3, 200)])[:, : len(types)]
    y = np.sin(X).sum(axis=1) + random.normal(size=200)
    bandwidths = [0.4, 0.7, 0.4][: len(types)]
    theirs, _ = KernelReg(y, X, types, ("lc", "ll")[degree], bw=bandwidths).fit(X)
    # Their categorical kernel gives 1 - 0.4 to the same category, and 0.4 / 2 to each other one.
    ours = rt.KernelRegressor(
        degree=degree,
        bandwidth=[0.4, 0.7, 1 / 3][: len(types)],
        categorical_features=[2][: len(types) - 2],
    )
    np.testing.assert_allclose(ours.fit(X, y).predict(X), theirs, atol=1e-10)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("degree", range(6))
def test_a_degree_reproduces_polynomials_of_that_degree(kernel, degree):
    X = np.random.default_rng(degree).uniform(-1, 1, (1500, 2))
    y = (1 + X[:, 0] - 2 * X[:, 1]) ** degree + X[:, 0] ** degree
    model = rt.KernelRegressor(kernel=kernel, degree=degree, bandwidth=[300, 0.3]).fit(
        X[:1400] * [1000, 1] + [1e6, 0], y[:1400]
    )
    np.testing.assert_allclose(model.predict(X[1400:] * [1000, 1] + [1e6, 0]), y[1400:], atol=1e-7)


def test_the_spatial_index_finds_the_whole_window():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 60, (4000, 2)) / 10, random.normal(size=4000)
    model = rt.KernelRegressor(kernel="boxcar", bandwidth=0.3).fit(X, y)
    inside = np.abs(X[:50, None] - X).max(axis=2) < 0.31
    assert model.model_._tree is not None
    np.testing.assert_allclose(model.predict(X[:50]), inside @ y / inside.sum(axis=1))


@quiet
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("degree", [0, 1, 2])
def test_weights_rebuild_predictions_and_row_order_changes_nothing(kernel, degree):
    X, y = mixed_table(0, 150, n_classes=0)
    X, queries = X[list("uvc")], mixed_table(1, 25)[0][list("uvc")]
    model = rt.KernelRegressor(kernel=kernel, degree=degree, bandwidth={"u": 1, "v": 3}).fit(X, y)
    predicted, weights = model.predict(queries), model.weight_matrix(queries)
    np.testing.assert_allclose(weights @ y.to_numpy(), predicted, atol=1e-8)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(
        [e.contributions.sum() for e in model.explain(queries)], predicted, atol=1e-8
    )
    assert (weights.min() < 0) == (degree > 0)
    order = np.random.default_rng(0).permutation(len(y))
    assert np.array_equal(model.fit(X.iloc[order], y[order]).predict(queries), predicted)


def test_an_irrelevant_column_gets_a_wide_bandwidth():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": random.normal(size=400),
            "noise": random.normal(size=400),
            "group": random.choice(list("ab"), 400),
        }
    )
    y = np.sin(2 * X["x"]) + 2 * (X["group"] == "a") + random.normal(size=400) / 5
    useful, useless, category = rt.KernelRegressor().fit(X, y).bandwidth_
    assert useless > 5 * useful
    assert category < 0.05


def test_standard_errors_match_the_spread_over_repeated_samples():
    random, x = np.random.default_rng(0), np.linspace(0, 1, 300)[:, None]
    model = rt.KernelRegressor(degree=1, bandwidth=0.05)
    runs = [
        model.fit(x, 3 * x[:, 0] + random.normal(0, 0.2 + x[:, 0])).predict(
            [[0.15], [0.9]], return_std=True
        )
        for _ in range(150)
    ]
    fitted, errors = np.transpose(runs, (1, 0, 2))
    np.testing.assert_allclose(errors.mean(axis=0), fitted.std(axis=0), rtol=0.2)


@pytest.mark.parametrize(
    ("options", "query", "message", "expected"),
    [
        ({}, 1e4, "bandwidths away", 40),
        ({"degree": 2}, 1e200, "bandwidths away", 25),
        ({"kernel": "tricube"}, 50, "window holds no", 40),
        ({"kernel": "boxcar", "degree": 2}, 0.5, "too few distinct rows", 15),
    ],
)
def test_hopeless_queries_get_a_finite_flagged_answer(options, query, message, expected):
    model = rt.KernelRegressor(bandwidth=0.6, **options).fit([[0], [1], [2], [3]], [10, 20, 30, 40])
    with pytest.warns(rt.RuletreeWarning) as caught:
        (explanation,) = model.explain([[query]])
    assert explanation.prediction == pytest.approx(expected)
    assert explanation.contributions.sum() == pytest.approx(expected)
    assert message in " ".join(explanation.warnings)
    assert any(message in str(warning.message) for warning in caught)


@quiet
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("case", ["noise", "duplicates", "constant x", "constant y", "one row"])
def test_the_search_always_ends_on_a_positive_finite_bandwidth(kernel, degree, case):
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    x, y = {
        "noise": (x, y),
        "duplicates": (x.round(), x.round()),
        "constant x": (0 * x, y),
        "constant y": (x, 0 * y + 3),
        "one row": (x[:1], y[:1]),
    }[case]
    model = rt.KernelRegressor(kernel=kernel, degree=degree).fit(x[:, None], y)
    assert 0 < model.bandwidth_[0] < np.inf
    assert np.isfinite(model.predict([[0.3], [9]])).all()
