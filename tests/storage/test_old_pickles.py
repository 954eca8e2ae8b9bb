"""Estimators that releases pickled, each in the folder of the format that first had it."""

import json
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from released import FIXTURES, behaviour, visits
from sklearn.base import clone

import ruletree as rt

pytestmark = [
    pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]

PICKLES = FIXTURES / "format-1/pickles"
EXPECTED = json.loads((PICKLES / "predictions.json").read_bytes())
EXPECTED |= json.loads((PICKLES / "corrected-predictions.json").read_bytes())
EXPECTED |= json.loads((FIXTURES / "format-2/pickles/predictions.json").read_bytes())


def unpickled(name):
    (path,) = FIXTURES.glob(f"*/pickles/{name}.pickle")
    return pickle.loads(path.read_bytes())


def answers(model, method):
    X = visits()[0][list(model.feature_names_in_)][150:190]
    if method == "density":
        return np.exp(model.score_samples(X))
    return getattr(model, method)(X)


def assert_answers_are(model, expected):
    for method, values in expected.items():
        if isinstance(values[0], str):
            assert answers(model, method).tolist() == values
        else:
            np.testing.assert_allclose(answers(model, method), values, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_pickle_predicts_as_it_did_or_as_corrected(name):
    assert_answers_are(unpickled(name), EXPECTED[name])


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_pickle_explains_saves_pickles_and_clones(name, tmp_path):
    model = unpickled(name)
    assert str(model.explain(visits()[0][:1])[0]).startswith("Prediction: ")
    rt.save(model, tmp_path / "model.json")
    assert_answers_are(rt.load(tmp_path / "model.json"), EXPECTED[name])
    assert_answers_are(pickle.loads(pickle.dumps(model)), EXPECTED[name])
    assert clone(model).get_params() == model.get_params()


@pytest.mark.parametrize("mmap_mode", [None, "r"])
@pytest.mark.parametrize(
    "path", sorted(FIXTURES.rglob("parts.joblib")), ids=lambda p: p.parent.name
)
def test_the_parts_that_no_file_holds_behave_as_they_did(path, mmap_mode):
    if int(pd.__version__.partition(".")[0]) < 3 and b"StringDtype" in path.read_bytes():
        pytest.skip("pandas 2 cannot open the indexes of pandas 3.")
    parts = joblib.load(path, mmap_mode=mmap_mode)
    for name, (part, expected) in parts.items():
        assert behaviour(part) == expected, name
        assert behaviour(pickle.loads(pickle.dumps(part))) == expected, name
    tree = parts["estimator"][0]
    assert type(tree) is rt.TreeClassifier
    assert tree.owner == "set by a user"
    assert tree.tree_.nodes.flags.writeable
    assert parts["knn"][0].model_.n_jobs == 1
    assert parts["unfitted"][0].get_params() == rt.RuleClassifier(max_rules=2).get_params()
    assert type(parts["rule"][0]) is rt.Rule
