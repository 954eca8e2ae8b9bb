"""A grid search tries every combination, so a parameter that does not apply only warns."""

import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from support import mixed_table

import ruletree as rt

X, y = mixed_table(0, 200, missing=0)
NUMBERS = X[["u", "v", "w"]]


def answers(model):
    return (
        model.score_samples(NUMBERS) if hasattr(model, "score_samples") else model.predict(NUMBERS)
    )


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        (rt.TreeClassifier(), "ccp_alpha", 0.1),
        (rt.TreeClassifier(), "alpha", 0.5),
        (rt.TreeClassifier(pruning="mdl"), "confidence", 0.01),
        (rt.TreeRegressor(), "validation_fraction", 0.5),
        (rt.TreeDensity(pruning=None), "ccp_alpha", 0.1),
        (rt.KNNClassifier(), "p", 3),
        (rt.KNNRegressor(radius=50), "n_neighbors", 1),
    ],
)
def test_it_is_ignored_with_a_warning_and_the_model_saves_quietly(model, name, value, tmp_path):
    target = X["z"] if "Regressor" in type(model).__name__ else y
    with pytest.warns(rt.RuletreeWarning, match=f"^{name} applies only .*, so it is ignored"):
        fitted = clone(model).set_params(**{name: value}).fit(NUMBERS, target)
    expected = clone(model).fit(NUMBERS, target)
    assert np.array_equal(answers(fitted), answers(expected))
    assert vars(fitted).keys() == vars(expected).keys()
    with warnings.catch_warnings(action="error", category=rt.RuletreeWarning):
        rt.save(fitted, tmp_path / "model.json")
        assert rt.load(tmp_path / "model.json").get_params()[name] == value


def test_a_path_of_sizes_ignores_a_sensitivity_target():
    model = rt.RuleClassifier(max_rules=2, min_sensitivity=0.9, pos_label="low")
    with pytest.warns(rt.RuletreeWarning, match="min_sensitivity applies only to fit"):
        path = model.size_path(NUMBERS, y)
    expected = model.set_params(min_sensitivity=None).size_path(NUMBERS, y)
    assert list(map(str, path["rules"])) == list(map(str, expected["rules"]))


@pytest.mark.parametrize("with_validation", [False, True])
def test_a_grid_over_pruning_and_its_settings_fits_every_cell(with_validation):
    grid = {"pruning": ["pessimistic", "reduced_error", None], "confidence": [0.05, 0.25]}
    search = GridSearchCV(rt.TreeClassifier(), grid, cv=2, error_score="raise")
    validation = {"X_val": X[:50], "y_val": y[:50]} if with_validation else {}
    with pytest.warns(rt.RuletreeWarning, match="ignored"):
        search.fit(X, y, **validation)
    scores = search.cv_results_["mean_test_score"].reshape(2, 3)
    assert np.array_equal(scores[0, 1:], scores[1, 1:])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (rt.TreeClassifier(pruning="mdl", confidence=7), "confidence must be"),
        (rt.KNNClassifier(p=-1), "p must be"),
        (rt.TreeRegressor(pruning="pessimistic"), "'cost_complexity', 'reduced_error' or None"),
    ],
)
def test_a_bad_value_still_raises(model, message):
    with pytest.raises(rt.RuletreeError, match=message):
        model.fit([[0], [1]], [0, 1])
