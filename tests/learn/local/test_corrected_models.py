"""Released models whose training rows have missing values. All rows are synthetic."""

import json
import pickle
import warnings

import brute_force
import numpy as np
import pandas as pd
import pytest
from released import FIXTURES, visits

import ruletree as rt

FILES = FIXTURES / "format-1"
PICKLES = FILES / "pickles"


def read(path):
    return json.loads(path.read_bytes())


def opened(path):
    """The model, and what opening it warned of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = rt.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())
    return model, [str(w.message) for w in caught if w.category is rt.RuletreeWarning]


def answers_for_file(name):
    """From the file's JSON alone."""
    document = read(FILES / f"{name}.json")
    model = document["model"]
    u, v, codes = model["training_rows"]["columns"]
    categories = document["schema"]["columns"][2]["categories"]
    c = [None if code is None else categories[int(code)] for code in codes]
    X = pd.DataFrame({"u": u, "v": v, "c": c})
    y = np.array(model["training_rows"]["targets"])
    for query in pd.read_csv(FILES / "rows.csv").to_dict("records"):
        if name == "knn":
            votes = np.bincount(y.astype(int), brute_force.nearest_weights(X, query, model["k"]))
            yield document["target"]["classes"][votes.round(12).argmax()]
        elif name == "knn-regressor":
            yield brute_force.radius_weights(X, query, model["radius"], model["weights"]) @ y
        else:
            yield brute_force.kernel_fit(X, y, query, model["bandwidths"], model["degree"])


def answers_for_pickle(name):
    """From the table that it was fitted on."""
    X, table = visits()
    X = brute_force.as_days(X)
    queries = X[150:190].to_dict("records")
    if name == "kernel-missing":
        bandwidths = opened(PICKLES / f"{name}.pickle")[0].bandwidth_
        y = table["stay"][:150]
        return {"predict": [brute_force.kernel_fit(X[:150], y, q, bandwidths, 0) for q in queries]}
    weights = np.array([brute_force.nearest_weights(X[:150], query, 5) for query in queries])
    votes = weights @ pd.get_dummies(table["outcome"][:150]).to_numpy()
    classes = np.array(["ill", "well"])
    return {"predict": classes[votes.argmax(axis=1)].tolist(), "predict_proba": votes.tolist()}


@pytest.mark.parametrize("name", ["knn", "knn-regressor", "kernel"])
def test_the_corrected_values_of_a_file_are_those_of_brute_force(name):
    expected = read(FILES / "corrected-predictions.json")[name]
    assert list(answers_for_file(name)) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["knn-missing", "kernel-missing"])
def test_the_corrected_values_of_a_pickle_are_those_of_brute_force(name):
    expected = read(PICKLES / "corrected-predictions.json")[name]
    assert expected.keys() == read(PICKLES / "predictions.json")[name].keys()
    for method, values in answers_for_pickle(name).items():
        assert np.ravel(values).tolist() == pytest.approx(np.ravel(expected[method]).tolist())


@pytest.mark.parametrize(
    ("path", "is_corrected", "needs_refit"),
    [
        ("knn.json", True, True),
        ("knn-regressor.json", True, False),
        ("kernel.json", True, True),
        ("pickles/knn-missing.pickle", True, False),
        ("pickles/kernel-missing.pickle", True, True),
        ("pickles/knn.pickle", False, False),
        ("pickles/knn-regressor.pickle", False, False),
        ("pickles/kernel.pickle", False, False),
    ],
)
def test_opening_warns_only_of_what_applies(path, is_corrected, needs_refit, tmp_path):
    model, told = opened(FILES / path)
    refit_advice = [warning for warning in told if "Refit" in warning]
    assert sum("predictions can differ" in warning for warning in told) == is_corrected
    assert len(refit_advice) == needs_refit
    assert len(told) == is_corrected + needs_refit
    rt.save(model, tmp_path / "model.json")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    assert opened(tmp_path / "model.json")[1] == refit_advice
    assert opened(tmp_path / "model.pickle")[1] == refit_advice
