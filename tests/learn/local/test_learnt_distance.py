"""The learnt distance, matching, and the intervals of local models. The tables are synthetic."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from support import mixed_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def patients(seed, n_rows=1500, n_noisy=15):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, n_noisy))).add_prefix("noise ")
    X["age"] = random.integers(20, 90, n_rows)
    X["ward"] = random.choice(["east", "west", "intensive"], n_rows, p=[0.45, 0.45, 0.1])
    risks = expit(((X["age"] - 55) / 20) ** 2 + 2.5 * (X["ward"] == "intensive") - 2.5).to_numpy()
    return X, random.random(n_rows) < risks, risks


def test_noise_counts_for_next_to_nothing_and_the_risks_are_nearly_the_true_ones():
    model = rt.KNNClassifier().fit(*patients(0)[:2])
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[:15].sum() < 0.03
    X, y, risks = patients(1)
    predicted = model.predict_proba(X)[:, 1]
    assert roc_auc_score(y, predicted) > roc_auc_score(y, risks) - 0.015
    assert np.abs(predicted - risks).mean() < 0.05


def test_the_young_and_the_old_are_not_alike_although_their_risks_are():
    X, y, _ = patients(0)
    (young,) = rt.KNNClassifier().fit(X, y).explain(X[:1].assign(age=22, ward="east"))
    assert np.average(X["age"][young.neighbors] < 50, weights=young.weights) > 0.9


def test_a_pure_interaction_gets_the_more_even_distance():
    X = np.random.default_rng(0).uniform(-1, 1, (1500, 3))
    y = X[:, 0] * X[:, 1] > 0
    assert rt.KNNClassifier().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.88


@pytest.mark.parametrize("options", [{}, {"match": ["d"]}, {"class_weight": "balanced"}], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_weights_of_real_cases_rebuild_every_probability_and_none_is_0(n_classes, options):
    X, y = mixed_table(0, 700, n_classes=n_classes)
    y[X["u"] > X["u"].quantile(0.7)] = y.iloc[0]
    queries = mixed_table(1, 60)[0]
    model = rt.KNNClassifier(**options).fit(X, y)
    probabilities = model.predict_proba(queries)
    is_class = y.to_numpy()[:, None] == model.classes_
    np.testing.assert_allclose(model.weight_matrix(queries) @ is_class, probabilities, atol=1e-12)
    for explanation, own in zip(model.explain(queries), probabilities, strict=True):
        np.testing.assert_allclose(list(explanation.votes.values()), own, atol=1e-12)
    assert probabilities.min() > 0
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(queries), probabilities)


def test_the_search_finds_what_brute_force_does():
    X, y = mixed_table(0, 1500, n_classes=0)
    model = rt.KNNRegressor(7, weights="uniform").fit(X, y).model_
    queries = mixed_table(1, 40)[0]
    points = model.space.as_points(model.encode(queries).values)
    placed, mismatches = model.space.placed.values, model.scales.mismatches
    owners = model.scales.owners
    ends = np.nanmin(placed, axis=0), np.nanmax(placed, axis=0)
    for point, explanation in zip(points, model.explain(queries), strict=True):
        farthest = np.maximum(point - ends[0], ends[1] - point)
        # A missing category is at the average place, which is 0.
        if_missing = np.where(np.isin(owners, owners[mismatches > 0]), point, farthest)
        squares = np.where(np.isnan(placed), if_missing, placed - point) ** 2
        squares = np.where(mismatches > 0, mismatches * (placed != point), squares)
        distances = np.sqrt(squares[:, ~np.isnan(point)].sum(axis=1))
        np.testing.assert_allclose(explanation.distances[:7], np.sort(distances)[:7])


@pytest.mark.parametrize("metric", ["auto", "gower"])
def test_only_matching_cases_vote_unless_there_are_none(metric):
    X, y, _ = patients(0, 300, 1)
    model = rt.KNNClassifier(40, metric=metric, match=["ward"]).fit(X, y)
    for ward, explanation in zip(X["ward"][:20], model.explain(X[:20]), strict=True):
        assert set(X["ward"][explanation.neighbors]) == {ward}
    model.set_params(match=["age"]).fit(X, y)
    with pytest.warns(rt.RuletreeWarning, match="no training row has the same values"):
        model.predict(X[:1].assign(age=150))


def test_column_weights_give_gowers_weighted_mean_and_0_leaves_a_column_out():
    X = {"age": [20, 40, 60], "ward": ["east", "west", "east"], "shoe": [1, 9, 5]}
    model = rt.KNNClassifier(3, metric="gower", column_weights={"age": 3, "shoe": 0})
    (explanation,) = model.fit(X, list("aba")).explain({"age": 30, "ward": "east", "shoe": 9})
    np.testing.assert_allclose(explanation.distances, np.array([0.75, 1.75, 2.25]) / 4)
    X, y, _ = patients(0)
    assert rt.KNNClassifier(column_weights={"age": 0}).fit(X, y).feature_importances_[15] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"match": ["wards"]}, "match: .*'ward'"),
        ({"column_weights": {"age": -1}}, "weight of 'age'"),
        ({"column_weights": [0, 0]}, "some column"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(rt.RuletreeError, match=message):
        rt.KNNClassifier(**options).fit(*patients(0, 50, 0)[:2])


@pytest.mark.parametrize("kind", [rt.KNNRegressor, rt.KernelRegressor])
def test_prediction_intervals_hold_new_outcomes_and_widen_with_the_noise(kind, tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(0, 1, (5000, 6)), columns=list("abcdef"))
    y = 3 * X["a"] + (0.1 + X["b"]) * random.normal(size=len(X))
    model = kind().fit(X[:1500], y[:1500])
    X_new, y_new = X[1500:], y[1500:]
    low, high = model.prediction_interval(X_new)
    is_inside, is_noisy = (low <= y_new) & (y_new <= high), X_new["b"] > 0.5
    assert 0.925 < is_inside[is_noisy].mean() < 0.975
    assert 0.925 < is_inside[~is_noisy].mean() < 0.985
    assert (high - low)[is_noisy].mean() > 1.7 * (high - low)[~is_noisy].mean()
    (explanation,) = model.explain(X_new[:1])
    assert json.loads(json.dumps(explanation.to_dict()))["prediction_interval"] == [low[0], high[0]]
    assert "95% of new outcomes" in str(explanation)
    assert "95% of real outcomes" in explanation.to_html()
    assert explanation.weights @ explanation.targets == pytest.approx(explanation.prediction)
    rt.save(model, tmp_path / "model.json")
    assert np.array_equal(rt.load(tmp_path / "model.json").prediction_interval(X_new)[0], low)


@pytest.mark.parametrize("degree", [0, 1])
def test_the_band_covers_a_sine_at_the_default_bandwidth(degree):
    random, grid = np.random.default_rng(0), np.linspace(0.2, 6, 30)
    covered = []
    for _ in range(30):
        x = random.uniform(0, 2 * np.pi, 200)
        model = rt.KernelRegressor(degree=degree).fit(
            x[:, None], np.sin(x) + random.normal(0, 0.3, 200)
        )
        low, high = model.confidence_band(grid[:, None])
        covered.append((low <= np.sin(grid)) & (np.sin(grid) <= high))
    assert 0.92 < np.mean(covered) < 0.99


def test_the_page_names_the_row_and_says_how_it_stands_to_the_past_cases():
    X, y, _ = patients(0, 400, 0)
    X = X.assign(pulse=np.random.default_rng(1).normal(70, 9, 400) + 15 * y).rename_axis("patient")
    model = rt.KNNClassifier().fit(X[1:], y[1:])
    new, own = (explanation.to_html() for explanation in model.explain(X[:2]))
    assert "for patient 0" in new
    assert "95% interval" in new
    assert "training row:" not in new
    without = rt.KNNClassifier(5, metric="gower").fit(X[2:], y[2:]).predict_proba(X[1:2]).max()
    text = str(rt.KNNClassifier(5, metric="gower").fit(X[1:], y[1:]).explain(X[1:2])[0])
    assert "This is a training row" in own
    assert f"(probability {without:.2f})." in text
    assert "unlike anyone" in model.explain(X[:1].assign(pulse=400))[0].to_html()
    assert "not compared" in model.explain(X[:1].assign(age=np.nan))[0].to_html()


@pytest.mark.slow
def test_memory_does_not_grow_with_rows_times_queries():
    random = np.random.default_rng(0)
    X = random.normal(size=(200_000, 3))
    model = rt.KNNRegressor(n_jobs=1).fit(X, X[:, 0] + random.normal(size=len(X)))
    model.predict(X[:1])
    tracemalloc.start()
    model.predict(X[:5000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6  # All pairs would take 8 GB.
