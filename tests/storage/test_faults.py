"""What loading says of a model that the first release made."""

import json
import pickle
import warnings

import pytest
from released import FIXTURES, visits
from sklearn.base import clone

import ruletree as rt
from ruletree.model.core.predictor import predictor_of
from ruletree.storage.files import is_same_model, read_model_file
from ruletree.storage.legacy import files
from ruletree.storage.legacy.files import KnownFault

CORRECTED = KnownFault("corrected", "Its predictions have changed.", changes_predictions=True)
LASTING = KnownFault("lasting", "Fit it again.", changes_predictions=False)
KINDS = ["tree", "forest", "rules", "knn"]


@pytest.fixture(autouse=True)
def every_model_shows_both_faults(monkeypatch):
    monkeypatch.setattr(files, "_import_faults", lambda model: [CORRECTED, LASTING])
    for real in "_class_weight_faults", "_distance_faults":  # Which the fixtures have too.
        monkeypatch.setattr(files, real, lambda *models: [])


def with_warnings(function, argument):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(argument)
    return result, [str(w.message) for w in caught if w.category is rt.RuletreeWarning]


def released(kind, source):
    if source == "file":
        return with_warnings(rt.load, FIXTURES / f"format-1/{kind}.json")
    return with_warnings(pickle.loads, (FIXTURES / f"format-1/pickles/{kind}.pickle").read_bytes())


def warnings_after_saving(model, folder):
    rt.save(model, folder / "model.json")
    from_file = with_warnings(rt.load, folder / "model.json")
    from_pickle = with_warnings(pickle.loads, pickle.dumps(model))
    assert from_file[1] == from_pickle[1]
    return from_file


@pytest.mark.parametrize("source", ["file", "pickle"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_fault_is_told_once_and_the_advice_to_refit_outlives_saving(kind, source, tmp_path):
    for _ in range(2):
        model, told = released(kind, source)
        assert told == [CORRECTED.warning, LASTING.warning]
    for _ in range(2):
        model, told = warnings_after_saving(model, tmp_path)
        assert told == [LASTING.warning]
    assert warnings_after_saving(predictor_of(model), tmp_path)[1] == [LASTING.warning]


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.sweep(quick=2)
def test_a_model_fitted_today_has_no_faults(kind, tmp_path):
    X, table = visits()
    old, _ = released(kind, "pickle")
    for estimator in clone(old), old:
        estimator.fit(X[old.feature_names_in_][:150], table["outcome"][:150])
        assert warnings_after_saving(estimator, tmp_path)[1] == []
        assert json.loads((tmp_path / "model.json").read_bytes())["version"] == 3


def test_the_version_and_the_faults_can_be_read_without_a_warning(tmp_path):
    old, told = with_warnings(read_model_file, FIXTURES / "format-1/tree.json")
    assert (old.version, old.faults, told) == (1, (CORRECTED, LASTING), [])
    rt.save(old.model, tmp_path / "model.json")
    new, told = with_warnings(read_model_file, tmp_path / "model.json")
    assert (new.version, new.faults, told) == (3, (LASTING,), [])


@pytest.mark.parametrize("estimator", [rt.TreeClassifier(), rt.KNNClassifier()])
def test_a_fault_of_the_columns_is_told_beside_those_of_the_kind_of_model(estimator, tmp_path):
    estimator.fit({"flag": ["True", "False"] * 10}, [0, 1] * 10)
    rt.save(estimator, tmp_path / "model.json")
    document = json.loads((tmp_path / "model.json").read_bytes()) | {"version": 1}
    (tmp_path / "model.json").write_text(json.dumps(document))
    names = [fault.name for fault in read_model_file(tmp_path / "model.json").faults]
    assert names == ["Booleans read as text", CORRECTED.name, LASTING.name]


def test_known_faults_do_not_make_another_model():
    first, second, other = (released(kind, "file")[0] for kind in ("tree", "tree", "rules"))
    second.tree_.keep_lasting_faults([])
    assert is_same_model(first, second)
    assert not is_same_model(first, other)
