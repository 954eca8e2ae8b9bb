"""What drives a model, against functions whose effects are known. The tables are synthetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression
from support import follow_up_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


@pytest.fixture(scope="module")
def houses():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"idle": random.normal(size=1200), "age": random.uniform(0, 80, 1200)})
    X["area"] = random.uniform(50, 250, 1200)
    X["district"] = random.choice(["east", "west", "Jo Doe's"], 1200, p=[0.5, 0.497, 0.003])
    return X


def price(X):
    return 1000 * X["area"] - 400 * X["age"] + 50_000 * (X["district"] == "west") + 50_000


def test_columns_come_in_order_with_their_direction_and_size(houses):
    y = price(houses).rename("price")
    report = rt.report(price, houses[:200], y[:200], houses[200:], y[200:])
    drivers = {own["column"]: own for own in report.to_dict()["drivers"]}
    assert list(drivers) == ["area", "district", "age"]
    # Two uniform values differ by a third of their range on average.
    sizes = [own["dependence"] for own in drivers.values()]
    assert sizes == pytest.approx([200_000 / 3, 25_000, 32_000 / 3], rel=0.1)
    means = {own["values"]: own["mean"] for own in drivers["district"]["effects"]}
    assert means["west"] - means["east"] == pytest.approx(50_000)
    assert all(
        sum(own["share"] for own in each["effects"]) == pytest.approx(1)
        for each in drivers.values()
    )
    assert "area: as it rises, the prediction rises from" in str(report)
    assert "age: as it rises, the prediction falls from" in str(report)
    assert "Jo Doe" not in str(drivers)


def test_effects_equal_scikit_learns_partial_dependence():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.integers(0, 4, 400) * 1.0, "b": random.normal(size=400)})
    y = random.random(400) < 1 / (1 + np.exp(2 - X["a"] - X["b"]))
    model = LogisticRegression().fit(X, y)
    drivers = rt.report(model, X, y, X[:20], y[:20]).to_dict()["drivers"]
    (effects,) = (own["effects"] for own in drivers if own["column"] == "a")
    expected = partial_dependence(model, X[:20], ["a"], response_method="predict_proba")
    assert [own["mean"] for own in effects] == pytest.approx(expected["average"][0])


@pytest.mark.parametrize("learner", [rt.TreeClassifier, rt.KNNClassifier, rt.RuleClassifier])
def test_the_order_of_the_rows_does_not_matter_and_each_of_several_classes_is_named(
    houses, learner
):
    y = pd.qcut(price(houses), 3, labels=["low", "middle", "high"]).astype(str)
    model = learner().fit(houses[:600], y[:600])
    first, second = (
        rt.report(model, houses[:600], y[:600], houses[rows], y[rows]).to_dict()["drivers"]
        for rows in (slice(600, None), slice(None, 599, -1))
    )
    assert first == second
    assert first[0]["column"] == "area"
    assert first[0]["of_class"] in set(y)


def test_a_survival_models_effects_are_risks():
    X, y = follow_up_table(0)
    model = rt.ScorecardSurvival().fit(X, y)
    first = rt.report(model, X, y, X, y).to_dict()["drivers"][0]
    mean = sum(own["share"] * own["mean"] for own in first["effects"])
    assert mean == pytest.approx(model.predict(X).mean(), abs=0.03)
