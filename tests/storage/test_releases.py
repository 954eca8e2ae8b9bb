"""What make_fixtures.py saved with each format opens, decides as it did then, and verifies."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import FIXTURES, Formula, answers, follow_up, wider_visits

import ruletree as rt

pytestmark = [
    pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]

FOLDERS = sorted(path.parent for path in FIXTURES.rglob("answers.json"))


def every(pattern):
    paths = [path for folder in FOLDERS for path in sorted(folder.glob(pattern))]
    return [pytest.param(path, id=path.relative_to(FIXTURES).as_posix()) for path in paths]


@pytest.mark.parametrize("path", every("*.pickle"))
def test_a_file_and_a_pickle_decide_as_they_did_also_when_saved_again(path, tmp_path):
    expected = json.loads(path.with_name("answers.json").read_bytes())[path.stem]
    models = [rt.load(path.with_suffix(".json"))]
    # pandas 2 cannot open the frames of pandas 3, which some estimators hold.
    if int(pd.__version__.partition(".")[0]) >= 3 or b"StringDtype" not in path.read_bytes():
        models.append(pickle.loads(path.read_bytes()))
    for model in models:
        rt.save(model, tmp_path / "model.json")
        for copy in model, rt.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
            found = answers(copy)
            assert found.keys() == expected.keys()
            for method, values in expected.items():
                if isinstance(values[0], str):
                    assert found[method] == values
                else:
                    np.testing.assert_allclose(found[method], values, rtol=1e-7, atol=1e-12)


def test_the_newest_format_has_every_estimator():
    estimators = {name for name in rt.__all__ if hasattr(getattr(rt, name), "get_params")}
    saved = (rt.load(path.with_suffix(".json")) for path in FOLDERS[-1].glob("*.pickle"))
    assert {type(model).__name__ for model in saved} >= estimators


@pytest.mark.parametrize("path", every("censored-audit"))
def test_a_survival_models_audit_verifies(path):
    X, table = wider_visits()
    model = rt.load(path.with_name("survival-card.json"))
    assert rt.verify(path, X[150:], follow_up(table)[150:], model=model).differences == []


@pytest.mark.parametrize("path", every("rules.pickle"))
def test_a_lists_own_positive_class_is_kept(path):
    X, table = wider_visits()
    for model in rt.load(path.with_suffix(".json")), pickle.loads(path.read_bytes()):
        assert rt.evaluate(model.rules_, X, table["outcome"]).pos_label == "well"


@pytest.mark.parametrize("path", every("[!c]*-audit"))
def test_an_audit_from_python_verifies(path):
    X, table = wider_visits()
    model = Formula() if path.name == "formula-audit" else None
    verification = rt.verify(path, X[150:], table["outcome"][150:], model=model, train=X[:150])
    assert verification.differences == []
    altered = X[150:].assign(age=X["age"] + 1)
    assert not rt.verify(path, altered, table["outcome"][150:], model=model, train=X[:150])


@pytest.mark.parametrize("fit", every("fit"))
def test_the_commands_verify_and_score_as_they_did(fit, cli):
    rows = fit / "held-out.csv"
    run = cli("verify", fit.parent / "command-audit", rows, "--train", fit / "training.csv")
    assert run.code == 0, run.out
    assert cli("predict", fit / "model.json", rows, "--out", "scored.csv").code == 0
    assert Path("scored.csv").read_bytes() == (fit.parent / "scored.csv").read_bytes()
