"""Results say which class they count, and name columns as options and flags do."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


@pytest.fixture(scope="module")
def patients():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.normal(60, 10, 200).round()})
    return X, pd.Series(np.where(X["age"] + random.normal(0, 8, 200) > 68, "died", "lived"))


@pytest.mark.parametrize(
    ("estimator", "classes", "counted"),
    [
        (rt.TreeClassifier(), ("died", "lived"), "died"),
        (DecisionTreeClassifier(max_depth=1), ("died", "lived"), "died"),
        (rt.TreeClassifier(), (0, 1), 1),
        (rt.RuleClassifier(pos_label="lived"), ("died", "lived"), "lived"),
    ],
)
@pytest.mark.sweep(quick=2)
def test_every_result_counts_the_same_class(patients, estimator, classes, counted):
    X, y = patients
    y = y.map(dict(zip(("died", "lived"), classes, strict=True)))
    validation = rt.validate(estimator, X, y, cv=2)
    model = validation.estimator
    findings = rt.report(model, X, y, X[:50], y[:50]).to_dict()
    found = {
        validation.pos_label,
        rt.evaluate(model, X, y).pos_label,
        rt.risk_table(model, X, y).attrs["pos_label"],
        findings["pos_label"],
        findings["risk_table"]["event"],
    }
    assert found == {counted}
    recall = np.mean(model.predict(X[:50])[y[:50] == counted] == counted)
    assert findings["figures"]["recall"]["value"] == pytest.approx(recall)


def test_a_leak_in_a_labelled_file_is_given_the_name_that_ignore_takes(patients, tmp_path, cli):
    X, y = patients
    path = tmp_path / "ward.dta"
    table = X.assign(v17=(y == "died") * 3.5, status=y)
    table.to_stata(path, write_index=False, variable_labels={"v17": "Days to the funeral"})
    command = ["fit", str(path), "--target", "status", "--model", "tree", "--out"]
    message = "Likely leak: “Days to the funeral” (column “v17”)"
    assert message in cli(*command, "leaking").err
    assert message in (tmp_path / "leaking" / "report.md").read_text()
    mended = cli(*command, "mended", "--ignore", "v17")
    assert mended.code == 0
    assert "Likely leak" not in mended.err


def test_every_warning_on_a_labelled_column_gives_its_name(patients):
    X, y = patients
    X = X.assign(patient_id=np.arange(200) // 2, bmi=np.arange(200) % 13)
    later = X.assign(age=X["age"] + 50, bmi=np.nan)
    labels = {name: f"Label {at}" for at, name in enumerate(X)}
    report = rt.report(rt.TreeClassifier().fit(X, y), X, y, later, y, labels=labels)
    warnings = report.data_warnings()
    assert {"shift", "unseen_values", "newly_missing", "repeated_id"} <= {w.code for w in warnings}
    for text in (warning.text for warning in warnings):
        assert text.count("“Label") == text.count("(column “") > 0


def test_a_report_shows_no_value_of_an_unused_column(patients):
    X, y = patients
    X = X.assign(ward=np.where(np.arange(200) % 2, "Canary A", "Canary B"))
    X = X.assign(email=[f"canary{at}@example.org" for at in range(200)])
    model = rt.TreeClassifier(max_depth=1).fit(X[:150], y[:150])
    for content in rt.report(model, X[:150], y[:150], X[150:], y[150:]).files().values():
        assert "canary" not in str(content).lower()
