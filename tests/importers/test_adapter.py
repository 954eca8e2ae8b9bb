"""`evaluate`, `report`, `audit`, `extract_rules` and `plot_regions` take the same models."""

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from support import boosted, loans

import ruletree as rt

TABLE, Y = loans()
X = TABLE[["months", "age", "housing"]][:300]
Y = Y[:300]
NUMBERS = ["months", "age"]


def policy(table):
    return np.where((table["months"] > 24) & (table["housing"] != "own"), "bad", "good")


class Policy:
    """It has no `classes_`."""

    def predict(self, table):
        return policy(table)


CLASSIFIERS = {
    "own": lambda: (rt.TreeClassifier(pruning=None, max_depth=3).fit(X, Y), X),
    "bare rules": lambda: (rt.to_rules(rt.TreeClassifier(pruning=None, max_depth=3).fit(X, Y)), X),
    "linear": lambda: (LogisticRegression().fit(X[NUMBERS], Y), X[NUMBERS]),
    "array": lambda: (LinearSVC().fit(X[NUMBERS].to_numpy(), Y), X[NUMBERS].to_numpy()),
    "search": lambda: (
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}).fit(X[NUMBERS], Y),
        X[NUMBERS],
    ),
    "pipeline": lambda: (boosted(X).fit(X, Y), X),
    "object": lambda: (Policy(), X),
    "function": lambda: (policy, X),
}


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.sweep(quick=1)
def test_every_function_takes_every_classifier(kind, tmp_path):
    model, rows = CLASSIFIERS[kind]()
    predict = getattr(model, "predict", model)
    accuracy = metrics.accuracy_score(Y[200:], predict(rows[200:]))
    evaluation = rt.evaluate(model, rows[200:], Y[200:])
    assert evaluation.accuracy == pytest.approx(accuracy)
    if hasattr(model, "predict_proba"):
        area = metrics.roc_auc_score(Y[200:], model.predict_proba(rows[200:])[:, 1])
        assert evaluation.auc == pytest.approx(area)
    else:
        assert np.isnan(evaluation.auc)
    report = rt.report(model, rows[:200], Y[:200], rows[200:], Y[200:])
    assert f"right on {accuracy:.1%}" in report.to_html()
    audit = rt.audit(model, rows[200:], Y[200:], adverse="bad")
    assert audit.to_dict()["accuracy"]["value"] == pytest.approx(accuracy)
    audit.save(tmp_path)
    assert rt.verify(tmp_path, rows[200:], Y[200:], model=model).differences == []
    assert (
        np.mean(rt.extract_rules(model, rows, n_queries=500).predict(rows) == predict(rows)) > 0.8
    )
    legend = rt.plot_regions(model, rows, Y).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["bad", "good"]
    pyplot.close("all")


@pytest.mark.parametrize("as_function", [False, True])
def test_a_foreign_regressor_is_measured_and_not_audited(as_function):
    rows, amounts = TABLE[NUMBERS], TABLE["amount"]
    fitted = LinearRegression().fit(rows[:700], amounts[:700])
    model = fitted.predict if as_function else fitted
    r2 = fitted.score(rows[700:], amounts[700:])
    assert rt.evaluate(model, rows[700:], amounts[700:]).r2 == pytest.approx(r2)
    report = rt.report(model, rows[:700], amounts[:700], rows[700:], amounts[700:])
    assert report.to_dict()["figures"]["r2"]["value"] == pytest.approx(r2)
    with pytest.raises(rt.RuletreeError, match="needs a fitted classifier"):
        rt.audit(model, rows, amounts, adverse=1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("a text", "Expected a model with predict"),
        (LogisticRegression, "Expected a model with predict"),
        (LogisticRegression(), "not fitted"),
        (lambda table: ["good"], "one prediction for each of 300 rows"),
    ],
)
def test_what_is_no_model_gets_the_same_error_everywhere(model, message):
    rows = X[NUMBERS]
    for call in (
        lambda: rt.evaluate(model, rows, Y),
        lambda: rt.report(model, rows, Y, rows, Y),
        lambda: rt.audit(model, rows, Y, adverse="bad"),
        lambda: rt.extract_rules(model, rows),
        lambda: rt.plot_regions(model, rows),
    ):
        with pytest.raises(rt.RuletreeError, match=message):
            call()


@pytest.mark.parametrize("name", ["absent.txt", "", "x" * 5000], ids=["absent", "folder", "long"])
def test_a_path_that_is_no_file_is_named(tmp_path, name):
    path = tmp_path / name
    for call in (
        lambda: rt.import_model(path),
        lambda: rt.prove(path, ignores="amount"),
        lambda: rt.compare(path, path),
    ):
        with pytest.raises(rt.RuletreeError, match=f"{name}' is no file"):
            call()


def test_fitting_an_estimator_again_leaves_its_audit_alone(tmp_path):
    model = rt.TreeClassifier(pruning=None, max_depth=3).fit(X, Y)
    audit = rt.audit(model, X, Y, adverse="bad")
    model.fit(X, Y[::-1].to_numpy())
    audit.save(tmp_path)
    assert rt.verify(tmp_path, X, Y).differences == []
