"""An audit loses nobody's page, and gives nobody away. All rows are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

AUDIT = ("audit", "m.json", "rows.csv", "--adverse", "bad", "--out", "a")
CHECKED = "We checked the program on earlier cases"


def people(seed=0, n_rows=80):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"salary": random.integers(1000, size=n_rows)})
    X["name"] = [f"SECRET {seed} {at}" for at in range(n_rows)]
    stages = pd.CategoricalDtype(["SECRET b", "SECRET a", "SECRET 10"], ordered=True)
    X["stage"] = pd.Categorical.from_codes(X["salary"] // 450, dtype=stages)
    X["sex"] = random.choice(["f", "m"], n_rows)
    return X, pd.Series(np.where(X["salary"] < 400, "bad", "good"), name="y")


def policy(cut=400):
    return rt.parse_rules(f"IF salary < {cut} THEN bad\nOTHERWISE good", people()[0])


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def files(cli):
    rt.save(policy(), "m.json")
    people()[0].to_csv("rows.csv", index=False)
    assert cli(*AUDIT, "--case", 1, "--notice", "applicant").code == 0
    return contents("a")


def test_earlier_peoples_pages_stay_and_the_folder_verifies(cli, files):
    assert cli(*AUDIT, "--case", 2, "--group", "sex").code == 0
    assert cli("verify", "a", "rows.csv").code == 0
    X = people()[0]
    rt.audit(rt.load("m.json"), X, adverse="bad").save("a")
    assert rt.verify("a", X).ok
    assert cli("verify", "a", "rows.csv").code == 0
    now = contents("a")
    assert all(now[name] == files[name] for name in ("case-1.html", "notice-1.html"))
    assert "case-2.html" in now


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cut": 500}, "another model"),
        ({"seed": 1}, "other rows"),
        ({"adverse": "good"}, "adverse"),
    ],
)
def test_another_audit_does_not_go_beside_a_persons_page(files, change, cause):
    X = people(change.get("seed", 0))[0]
    report = rt.audit(policy(change.get("cut", 400)), X, adverse=change.get("adverse", "bad"))
    with pytest.raises(rt.RuletreeError, match=f"case-1.html is from an audit of .*{cause}"):
        report.save("a")
    assert contents("a") == files


def test_a_new_persons_page_says_whose_it_is_and_is_not_replaced_by_anothers(cli, files):
    people(1)[0].to_csv("new.csv", index=False)
    flags = *AUDIT, "--cases-from", "new.csv", "--case", 1
    assert cli(*flags).code == cli(*flags, "--notice", "applicant").code == 0
    now = contents("a")
    assert now["case-1.html"] == files["case-1.html"]
    assert b"row 1 of the new people in new.csv" in now["case-1-of-new.html"]
    assert "notice-1-of-new.html" in now
    assert cli("verify", "a", "rows.csv").code == 0
    people(2)[0].to_csv("new.csv", index=False)
    assert "another person" in cli(*flags).err
    assert contents("a") == now


@pytest.mark.parametrize(
    "command",
    [
        "audit m.json a/decisions.csv --adverse bad --out a",
        "audit m.json rows.csv --reference a/decisions.csv --adverse bad --out a",
        "audit a/model.json rows.csv --adverse bad --out a",
        "compare m.json c/comparison.json --out c",
    ],
)
def test_no_input_is_replaced(cli, files, command):
    assert cli("compare", "m.json", "m.json", "--out", "c").code == 0
    assert "which is an input" in cli(*command.split()).err
    assert contents("a") == files


@pytest.mark.parametrize("kind", ["own", "loaded", "opaque"])
def test_no_file_has_a_value_of_an_unused_column(kind, tmp_path):
    (X, y), (X_new, y_new) = people(), people(1)
    model = rt.TreeClassifier(max_depth=1).fit(X, y)
    if kind == "loaded":
        rt.save(model, tmp_path / "m.json")
        model = rt.load(tmp_path / "m.json")
    if kind == "opaque":
        model = model.predict
    limits = {"fixed": "name", "directions": {"stage": "up"}, "ranges": {"stage": ["SECRET a"]}}
    options = {"train": X, "train_target": y, "sensitive_features": "sex", "include_rows": True}
    report = rt.audit(model, X_new, y_new, adverse="bad", **options, **limits)
    report.save(tmp_path / "a")
    assert "stage" in report.to_dict()["drift"]["columns"]
    assert rt.verify(tmp_path / "a", X_new, y_new, model=model, train=X).differences == []
    rt.compare(model, policy(300), X_new, y_new, sensitive_features="sex").save(tmp_path / "c")
    rt.compare(policy(), policy(300)).save(tmp_path / "d")
    for path in tmp_path.glob("*/*"):
        assert b"SECRET" not in path.read_bytes(), path


def test_a_patient_is_never_told_figures_from_the_training_rows(cli):
    (X, y), (X_new, y_new) = people(), people(1)
    rt.save(rt.TreeClassifier().fit(X, y), "m.json")
    model = rt.load("m.json")

    def notice(rows, outcomes):
        report = rt.audit(model, rows, outcomes, adverse="bad")
        return str(report), str(report.explain(X[:1])[0].notice("patient"))

    summary, text = notice(X[::-1], y[::-1])
    assert "audited on rows that it learnt from" in summary
    assert CHECKED not in text
    assert CHECKED in notice(X_new, y_new)[1]
    X.assign(y=y).to_csv("rows.csv", index=False)
    cli("fit", "rows.csv", "--target", "y", "--model", "tree", "--test-size", 0.25, "--out", "fit")
    flags = "--target", "y", "--case", 0, "--notice", "patient"
    assert cli("audit", "fit/model.json", *AUDIT[2:], *flags).code == 0
    assert CHECKED not in Path("a/notice-0.html").read_text("utf-8")


def test_a_table_of_few_patterns_is_known_for_the_training_rows():
    X = pd.DataFrame({"x": [0, 1] * 50})
    report = rt.audit(lambda rows: rows["x"], X, X["x"], adverse=1, train=X)
    assert CHECKED not in str(report.explain(X[:1])[0].notice("patient"))
