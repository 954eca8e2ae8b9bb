"""Trees, forests and boosters inside scikit-learn's wrappers, against the wrappers themselves."""

from functools import cache

import numpy as np
import pytest
from ensembles import NUMBERS, applicants, edge_rows, encoded, fitted, lgb, xgb
from sklearn import model_selection as selection
from sklearn.ensemble import RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier as Fixed
from sklearn.model_selection import TunedThresholdClassifierCV as Tuned
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = applicants(n_rows=200)
DEPTHS = {"max_depth": [2, 3]}
MODELS = {
    "xgboost": lambda: xgb(n_estimators=3),
    "lightgbm": lambda: lgb(n_estimators=3),
    "forest": lambda: RandomForestClassifier(3, random_state=0),
    "tree": lambda: DecisionTreeClassifier(max_depth=4, random_state=0),
}


def frozen_steps(model):
    return make_pipeline(FrozenEstimator(encoded(model)[0].fit(X)), model)


WRAPPED = {
    "grid": lambda model: encoded(selection.GridSearchCV(model, DEPTHS, cv=2)),
    "random": lambda model: encoded(selection.RandomizedSearchCV(model, DEPTHS, n_iter=1, cv=2)),
    "halving": lambda model: encoded(selection.HalvingGridSearchCV(model, DEPTHS, cv=2)),
    "tuned": lambda model: Tuned(encoded(model), cv=2),
    "tuned for the first class": lambda model: Tuned(
        encoded(model), scoring=make_scorer(f1_score, pos_label=0), cv=2
    ),
    "frozen steps": frozen_steps,
    "nested": lambda model: selection.GridSearchCV(
        Fixed(FrozenEstimator(encoded(Fixed(model, threshold=0.9)).fit(X, Y))),
        {"threshold": [0.2, 0.3]},
        cv=2,
    ),
}


def assert_alike(imported, original, rows):
    assert imported.predict(rows).tolist() == original.predict(rows).tolist()
    np.testing.assert_allclose(imported.predict_proba(rows), original.predict_proba(rows), 0, 1e-6)


@pytest.mark.sweep(quick=4)
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("wrapping", WRAPPED)
def test_a_wrapped_model_answers_as_its_wrapper(wrapping, kind, tmp_path):
    original = WRAPPED[wrapping](MODELS[kind]()).fit(X, Y)
    imported = (rt.from_sklearn if kind == "tree" else rt.import_model)(original)
    rt.save(imported, tmp_path / "model.json")
    rows = applicants(1)[0]
    for model in imported, rt.load(tmp_path / "model.json"):
        assert_alike(model, original, rows)
    explained = [one.prediction for one in imported.explain(rows[:40])]
    assert explained == original.predict(rows[:40]).tolist()


def test_one_tree_as_an_ensemble_follows_unseen_categories_too():
    original = Fixed(encoded(DecisionTreeClassifier(random_state=0)), threshold=0.3).fit(X, Y)
    ensemble = rt.import_model(original)
    assert_alike(ensemble, original, edge_rows(ensemble, X, 300, unknown=True))


@cache
def on_numbers(kind):
    return MODELS[kind]().fit(X[NUMBERS], Y)


@pytest.mark.sweep(quick=3)
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("positive", [0, 1])
def test_a_row_whose_probability_is_the_threshold_is_decided_alike(kind, positive):
    model, rows = on_numbers(kind), X[NUMBERS]
    read = rt.from_sklearn if kind == "tree" else rt.import_model
    for probability in np.unique(model.predict_proba(rows)[:, positive])[[0, 1, -1]]:
        for threshold in probability, np.nextafter(float(probability), 2):
            original = Fixed(model, threshold=threshold, pos_label=positive)
            assert_alike(read(original), original, rows)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["histogram", "boosting, exponential", "lightgbm, forest"])
@pytest.mark.parametrize("positive", [0, 1])
def test_a_threshold_on_the_raw_score(name, positive):
    model, plain, rows, _ = fitted(name)
    if not hasattr(model, "decision_function"):
        pytest.skip("Older versions of LightGBM have no decision_function.")
    threshold = (2 * positive - 1) * model.decision_function(rows)[0]
    options = {"pos_label": positive, "response_method": "decision_function"}
    original = Fixed(model, threshold=threshold, **options)
    for table in rows, edge_rows(plain, rows, 200):
        assert_alike(rt.import_model(original), original, table)


@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("kind", ["lightgbm", "forest"])
def test_proofs_and_audits_follow_the_threshold(kind):
    model, rows = on_numbers(kind), X[NUMBERS]
    original = Fixed(model, threshold=0.3, pos_label=1)
    ensemble = rt.import_model(original, classes=["good", "bad"])
    assert ensemble.target.pos_label == "bad"
    for text in repr(ensemble), str(ensemble.explain(rows[:1])[0]):
        assert "decides bad where the probability of that is 0.3 or more" in text

    row = rt.compare(model, original).counterexample
    assert model.predict(row)[0] != original.predict(row)[0]
    assert rt.prove(Fixed(model, threshold=0.0), "IF late > 0 THEN 1").holds
    assert rt.prove(model, "IF late > 0 THEN 1").holds is False

    report = rt.audit(original, rows[:60], Y[:60], adverse=1, train=rows[60:])
    cases = report.explain(rows[:12])
    assert [case.is_adverse for case in cases] == (original.predict(rows[:12]) == 1).tolist()
    assert {case.changes_status for case in cases if case.is_adverse} == {"exact"}


def test_an_audit_does_not_verify_with_another_threshold(tmp_path):
    model, rows = on_numbers("lightgbm"), X[NUMBERS][:60]
    original = Fixed(model, threshold=0.3)
    rt.audit(rt.import_model(original), rows, adverse=1).save(tmp_path)
    assert rt.verify(tmp_path, rows, model=original)
    assert not rt.verify(tmp_path, rows, model=model)


@pytest.mark.parametrize("read", [rt.import_model, rt.from_sklearn])
def test_a_wrapper_without_a_model_is_refused_by_name(read):
    search = selection.GridSearchCV(MODELS["tree"](), DEPTHS, cv=2, refit=False)
    with pytest.raises(rt.RuletreeError, match="refit=False"):
        read(search.fit(X[NUMBERS], Y))
    with pytest.raises(rt.RuletreeError, match="not fitted yet"):
        read(Tuned(MODELS["tree"]()))
