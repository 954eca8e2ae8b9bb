"""What an audit of a booster saves, and what `verify` needs. All rows are synthetic."""

import json

import lightgbm
import pytest
from ensembles import MODELS, applicants, fitted, lgb

import ruletree as rt
from ruletree.auditing.importing import ensemble_sha256

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

X, Y = applicants(seed=1, n_rows=120)
REFERENCE = applicants(seed=2, n_rows=150)[0]


def saved_manifest(model, folder, **options):
    rt.audit(model, X, Y, adverse=1, sensitive_features="sex", **options).save(folder)
    return json.loads((folder / "manifest.json").read_bytes())


def is_wholly_recomputed(verification):
    return (verification.differences, verification.not_recomputed) == ([], [])


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.slow
def test_a_model_that_the_audit_imported_is_hashed_and_never_saved(is_bare, tmp_path):
    model = fitted("lightgbm")[0].booster_ if is_bare else fitted("lightgbm")[0]
    manifest = saved_manifest(model, tmp_path)
    assert not (tmp_path / "model.json").exists()
    assert manifest["model"]["is_imported"]
    assert manifest["versions"]["lightgbm"] == lightgbm.__version__
    assert is_wholly_recomputed(rt.verify(tmp_path, X, Y, model=model))
    without = rt.verify(tmp_path, X, Y)
    assert without.ok
    assert "the decisions" in without.not_recomputed[0]
    other = rt.verify(tmp_path, X, Y, model=lgb(n_estimators=13).fit(*applicants()))
    assert "The given model is not the one that was audited." in other.differences


@pytest.mark.parametrize("given", ["file", "import"])
@pytest.mark.sweep(quick=1)
def test_a_file_or_an_import_is_copied_into_the_folder(given, tmp_path):
    original, ensemble, _, _ = fitted("xgboost")
    original.save_model(tmp_path / "booster.json")
    folder = tmp_path / "audit"
    manifest = saved_manifest(tmp_path / "booster.json" if given == "file" else ensemble, folder)
    assert manifest["versions"]["xgboost"]
    assert (rt.load(folder / "model.json").predict(X) == original.predict(X)).all()
    assert is_wholly_recomputed(rt.verify(folder, X, Y))
    assert is_wholly_recomputed(rt.verify(folder, X, Y, model=original))


def test_the_reference_is_hashed_and_needed_for_the_reasons(tmp_path):
    marked = REFERENCE.assign(income=REFERENCE["income"] + 0.0625)
    manifest = saved_manifest(fitted("lightgbm")[1], tmp_path, reference=marked)
    assert len(manifest["data"]["reference_sha256"]) == 64
    assert not any(b"00.0625" in path.read_bytes() for path in tmp_path.iterdir())
    assert is_wholly_recomputed(rt.verify(tmp_path, X, Y, reference=marked))
    without = rt.verify(tmp_path, X, Y)
    assert without.ok
    assert "'reasons'" in without.not_recomputed[0]
    other = rt.verify(tmp_path, X, Y, reference=REFERENCE)
    assert other.differences == ["The reference rows are not those of the audit."]


def test_the_training_rows_are_the_default_reference(tmp_path):
    saved_manifest(fitted("lightgbm")[1], tmp_path, train=REFERENCE)
    assert is_wholly_recomputed(rt.verify(tmp_path, X, Y, train=REFERENCE))
    assert "'reasons'" in str(rt.verify(tmp_path, X, Y))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.sweep(quick=2)
def test_an_ensembles_hash_survives_saving(name, tmp_path):
    ensemble = fitted(name)[1]
    rt.save(ensemble, tmp_path / "model.json")
    assert ensemble_sha256(rt.load(tmp_path / "model.json")) == ensemble_sha256(ensemble)
