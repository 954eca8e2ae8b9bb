"""KernelRegressor on a 0/1 target. All rows are synthetic."""

import json
import pickle
import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from brute_force import HEIGHTS
from scipy.special import expit, logit
from sklearn.preprocessing import PolynomialFeatures
from statsmodels.stats.proportion import proportion_confint

import ruletree as rt

quiet = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def outcomes(seed, n_rows=300, n_columns=1):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    return X, (random.logistic(size=n_rows) < 2 * X[:, 0] - 1).astype(float)


def logistic(**options):
    return rt.KernelRegressor(**{"family": "binomial", "degree": 1, "bandwidth": 1} | options)


@pytest.mark.parametrize(("kernel", "bandwidth"), [("gaussian", 0.8), ("tricube", 2.5)])
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.sweep(quick=2)
def test_the_fit_equals_a_weighted_glm_and_its_weights_rebuild_it(kernel, bandwidth, degree):
    X, y = outcomes(0, n_columns=2)
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    model = logistic(kernel=kernel, bandwidth=bandwidth, degree=degree).fit(X, y, counts)
    for query in [0.5, 0], [-1, 1], [1.5, -1]:
        heights = HEIGHTS[kernel](np.abs(X - query) / bandwidth).prod(axis=1)
        design = PolynomialFeatures(degree).fit_transform(X - query)
        glm = sm.GLM(y, design, sm.families.Binomial(), var_weights=heights * counts).fit(tol=1e-12)
        (explanation,) = model.explain([query])
        assert logit(explanation.prediction) == pytest.approx(glm.params[0], abs=1e-5)
        rebuilt = explanation.weights @ explanation.working_responses
        assert rebuilt == pytest.approx(logit(explanation.prediction), abs=1e-10)
        assert explanation.contributions.sum() == pytest.approx(rebuilt)
        assert explanation.weights.sum() == pytest.approx(1)
        assert np.array_equal(explanation.targets, y[explanation.neighbors])
    assert "They sum to log-odds of" in str(explanation)
    assert "working_responses" in json.dumps(explanation.to_dict(), allow_nan=False)


def test_in_a_window_over_all_rows_the_standard_error_is_that_of_logistic_regression():
    X, y = outcomes(1)
    glm = sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit()
    expected = glm.get_prediction([[1, 0.5], [1, 1.5]])
    model = logistic(kernel="boxcar", bandwidth=99).fit(X, y)
    fitted = model.predict([[0.5], [1.5]], return_std=True)
    np.testing.assert_allclose(fitted, [expected.predicted_mean, expected.se_mean], 1e-4)


@quiet
@pytest.mark.parametrize("n_events", [0, 3, 40])
def test_the_band_of_a_plain_share_is_wilsons(n_events):
    model = logistic(degree=0).fit(np.zeros((40, 1)), np.arange(40) < n_events)
    expected = proportion_confint(n_events, 40, method="wilson")
    np.testing.assert_allclose(np.ravel(model.confidence_band([[0]])), expected, atol=1e-6)


def test_shares_with_their_trials_equal_the_single_outcomes():
    doses = np.arange(4.0)[:, None]
    events = np.array([1, 3, 4, 9])
    grouped = logistic().fit(doses, events / 10, np.full(4, 10))
    single = logistic().fit(doses.repeat(10, axis=0), (np.arange(10) < events[:, None]).ravel())
    np.testing.assert_allclose(grouped.confidence_band(doses), single.confidence_band(doses))


@quiet
def test_the_band_covers_the_true_probability():
    queries = np.linspace(-2.5, 2.5, 6)[:, None]
    truth = expit(2 * queries[:, 0] - 1)
    bands = [logistic().fit(*outcomes(seed, 150)).confidence_band(queries) for seed in range(200)]
    covers = [(low <= truth) & (truth <= high) for low, high in bands]
    assert 0.94 <= np.mean(covers) <= 0.98


@quiet
@pytest.mark.parametrize("seed", range(30))
def test_fit_and_band_stay_within_0_and_1_however_thin_the_window(seed):
    random = np.random.default_rng(seed)
    X, y = outcomes(seed, random.choice([1, 6, 60]), n_columns=2)
    X[random.random(X.shape) < 0.1] = np.nan
    kernel = ["gaussian", "boxcar"][seed % 2]
    model = logistic(kernel=kernel, degree=seed % 3, bandwidth=random.choice([0.05, 0.5, 9]))
    queries = np.vstack([random.normal(0, 2, (6, 2)), [[1e9, 0], [np.nan, 0], [np.nan, np.nan]]])
    fitted = model.fit(X, y).predict(queries)
    low, high = model.confidence_band(queries)
    assert np.all((low >= 0) & (low <= fitted) & (fitted <= high) & (high <= 1))
    log_odds = [explanation.contributions.sum() for explanation in model.explain(queries)]
    np.testing.assert_allclose(expit(log_odds), fitted, atol=1e-9)


def test_separated_outcomes_are_flagged_and_get_a_wide_band():
    model = logistic(bandwidth=5).fit([[0], [1], [2], [4], [5], [6]], [0, 0, 0, 1, 1, 1])
    with pytest.warns(rt.RuletreeWarning, match="separated"):
        np.testing.assert_allclose(model.predict([[0], [3], [6]]), [0, 0.5, 1], atol=1e-4)
    low, high = model.confidence_band([[0], [3], [6]])
    assert np.all(high - low > 0.35)


def test_the_chosen_bandwidths_error_equals_refitting_without_each_row():
    X, y = outcomes(2, 60)
    model = logistic(bandwidth="cv").fit(X, y)
    refit = logistic(bandwidth=model.bandwidth_)
    fitted = [refit.fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] for i in range(60)]
    assert model.cv_error_ == pytest.approx(np.mean((fitted - y) ** 2))


def test_the_family_is_saved_and_pickled(tmp_path):
    X, y = outcomes(0)
    model = logistic().fit(X, y)
    rt.save(model, tmp_path / "model.json")
    for twin in rt.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert twin.family == "binomial"
        assert np.array_equal(twin.confidence_band(X), model.confidence_band(X))
    document = json.loads((tmp_path / "model.json").read_bytes())
    document["model"]["family"] = "poisson"
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(rt.RuletreeError, match="family is unknown"):
        rt.load(tmp_path / "model.json")


@quiet
def test_least_squares_on_a_0_1_target_warns_where_it_leaves_the_range():
    X, y = outcomes(0)
    line = logistic(family="gaussian", bandwidth=3).fit(X, y)
    with pytest.warns(rt.RuletreeWarning, match=r"position 1, the fit .* is outside 0 to 1"):
        _, outside = line.explain([[0], [-2.5]])
    assert outside.prediction < 0
    assert 'family="binomial"' in str(outside)
    with warnings.catch_warnings(action="error"):
        mean = rt.KernelRegressor(bandwidth=0.3).fit(X, y)
        logistic(family="gaussian").fit(X, 3 * y).predict([[-2.5]], return_std=True)
        (fitted,), (error,) = mean.predict([[-2.5]], return_std=True)
        assert fitted - 1.96 * error < 0 == mean.confidence_band([[-2.5]])[0]


@quiet
def test_by_default_a_line_through_a_0_1_target_is_in_the_log_odds():
    X, y = outcomes(0)
    default = rt.KernelRegressor(degree=1, bandwidth=3)
    assert np.array_equal(default.fit(X, y).predict(X), logistic(bandwidth=3).fit(X, y).predict(X))
    assert default.fit(X, 3 * y).predict([[-2.5]]) < 0


def test_other_targets_are_refused_and_the_weight_matrix_says_what_it_is():
    with pytest.raises(rt.RuletreeError, match=r"needs a target from 0 to 1.*holds 2"):
        logistic().fit([[0], [1]], [1, 2])
    with pytest.warns(rt.RuletreeWarning, match="working_responses"):
        logistic().fit(*outcomes(0)).weight_matrix([[0]])
