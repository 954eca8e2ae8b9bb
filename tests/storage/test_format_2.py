"""Files of format 2, which must always open and are never written again. All rows are synthetic.

The expected values are those that each model gave before it was saved.
"""

import json
import warnings

import numpy as np
import pytest
from released import FIXTURES, visits

import ruletree as rt
from ruletree.model.core.predictor import predictor_of
from ruletree.storage.files import is_same_model, read_model_file

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

FOLDER = FIXTURES / "format-2"
NAMES = sorted(path.stem for path in FOLDER.glob("*.json") if path.stem != "predictions")


def table():
    X, whole = visits()
    return X.assign(is_heavy=X["weight"] > 80), whole


def answers(model):
    """For rows that it was not fitted on."""
    predictor = predictor_of(model)
    X = table()[0][150:190]
    if predictor.is_density:
        X = X.dropna()
    found = {"predict": predictor.predict(X).tolist()}
    if predictor.target.classes:
        found["predict_proba"] = predictor.predict_proba(X).tolist()
    return found


@pytest.mark.parametrize("name", NAMES)
def test_a_file_predicts_as_its_model_did(name):
    expected = json.loads((FOLDER / "predictions.json").read_bytes())[name]
    loaded = read_model_file(FOLDER / f"{name}.json")
    found = answers(loaded.model)
    assert loaded.version == 2
    assert found.keys() == expected.keys()
    for method, values in expected.items():
        if isinstance(values[0], str):
            assert found[method] == values
        else:
            np.testing.assert_allclose(found[method], values, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"saved-again"}))
def test_a_file_seems_neither_edited_nor_faulty_and_can_be_saved_again(name, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error", rt.RuletreeWarning)
        model = rt.load(FOLDER / f"{name}.json")
        rt.save(model, tmp_path / "model.json")
        assert is_same_model(rt.load(tmp_path / "model.json"), model)
    assert str(model.explain(table()[0].dropna()[:1])[0])


def test_a_first_release_model_that_was_saved_again_still_advises_a_refit():
    with pytest.warns(rt.RuletreeWarning, match="Refit") as caught:
        rt.load(FOLDER / "saved-again.json")
    assert len(caught) == 1
