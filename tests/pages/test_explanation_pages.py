import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from support import LOANS, loans, mixed_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def column(html, heading):
    return re.findall(rf'data-heading="{heading}"><span>(.*?) </span>', html)


def test_the_listed_cases_rebuild_the_prediction(tmp_path):
    X, _ = loans()
    model = rt.KNNRegressor(7, weights="distance").fit(X[["months", "age"]][1:], X["amount"][1:])
    (explanation,) = model.explain({"months": 13.3, "age": 40.2})
    explanation.save(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text("utf-8")
    cases = list(map(int, column(html, "Case")))
    assert sorted(cases) == sorted(explanation.index)
    assert list(map(int, column(html, "Outcome"))) == X["amount"][cases].tolist()
    contributions = map(float, column(html, "Contribution"))
    assert sum(contributions) == pytest.approx(explanation.prediction, rel=1e-3)
    assert html.count("fill-opacity") == len(cases) + 3  # The row itself, and the key's two.


@pytest.mark.parametrize("columns", ["uvc", "u", "cd", "uc"])
@pytest.mark.parametrize(
    ("learner", "n_classes"),
    [(rt.KNNClassifier(), 3), (rt.KNNRegressor(), 0), (rt.KernelRegressor(degree=1), 0)],
)
def test_any_columns_and_missing_values_get_a_picture(learner, n_classes, columns):
    X, y = mixed_table(0, 120, missing=0.2, n_classes=n_classes)
    for explanation in learner.fit(X[list(columns)], y).explain(X[:12]):
        html = explanation.to_html()
        assert ("<svg" in html) == (len(explanation.weights) > 0)
        assert not re.search(r'[", ]nan[%", ]', html)


def test_sparse_rows_and_dates_get_a_picture():
    X = sparse.random_array((60, 300), density=0.05, rng=0).tocsr()
    model = KNeighborsClassifier().fit(X, np.arange(60) % 2)
    assert "<svg" in rt.explain(model, X[:1])[0].to_html()
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=300)})
    html = (
        rt.KernelRegressor().fit(days, np.sin(np.arange(300) / 30)).explain(days[9:10])[0].to_html()
    )
    assert re.search(r">2024-\d\d-\d\d</text>", html)


@pytest.mark.parametrize("n_rows", [1, 60])  # A curve has 60 steps, which these answers would fill.
@pytest.mark.parametrize("as_table", [np.asarray, sparse.csr_array])
def test_a_scikit_learn_regressors_page_has_its_cases_and_no_curve(n_rows, as_table):
    X = np.random.default_rng(0).random((60, 3))
    model = KNeighborsRegressor(4).fit(as_table(X), X.sum(axis=1))
    html = rt.explain(model, as_table(X[:n_rows]))[0].to_html()
    assert html.count("fill-opacity") == 4 + 3
    assert "<polyline" not in html


def test_a_kernel_report_draws_the_curve_that_predict_gives():
    X = pd.DataFrame({"dose": np.linspace(0, 10, 400)})
    y = np.sin(X["dose"]) + np.random.default_rng(0).normal(size=400) / 5
    model = rt.KernelRegressor(degree=1).fit(X[::2], y[::2])
    html = rt.report(model, X[::2], y[::2], X[1::2], y[1::2]).to_html()
    points = re.search(r'The fitted curve</h2>.*?<polyline points="(.*?)"', html, re.S)[1]
    across, down = np.array([point.split(",") for point in points.split()], float).T
    low, high = X["dose"][::2].quantile([0.01, 0.99])
    predicted = model.predict(pd.DataFrame({"dose": low + (high - low) * across / 1000}))
    assert np.corrcoef(down, predicted)[0, 1] < -0.9999


@pytest.mark.parametrize(
    ("model", "expected"),
    [("rules", "The rule that"), ("scorecard", "The points"), ("knn", "<svg"), ("forest", "<pre>")],
)
@pytest.mark.slow
def test_explain_writes_a_page(cli, model, expected):
    cli("fit", LOANS, "--target", "class", "--model", model, "--out", "out")
    assert cli("explain", "out/model.json", LOANS, "--row", 1, "--out", "row.html").code == 0
    assert expected in Path("row.html").read_text("utf-8")
    assert ".html" in cli("explain", "out/model.json", LOANS, "--row", 1, "--out", "a.pdf").err
