import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import LOANS, loans

import ruletree as rt

FIT = ("fit", LOANS, "--target", "class", "--out", "out")


def test_the_main_job(cli):
    run = cli(*FIT)
    assert run.code == 0
    assert {"model.json", "rules.txt", "rules.csv", "rules.svg", "tree.svg", "logic.txt"} <= {
        p.name for p in Path("out").iterdir()
    }
    model = rt.load("out/model.json")
    assert str(model.rules_) in run.out
    assert "250 held-out rows" in run.out
    assert rt.to_frame(model)["training_rows"].sum() == 750
    assert "not the model" in Path("out/tree.svg").read_text(encoding="utf-8")

    X, _ = loans()
    predicted = pd.read_csv(
        io.StringIO(cli("predict", "out/model.json", LOANS).out), dtype={"rule": str}
    )
    assert list(predicted.columns) == [*X.columns, "class", "prediction", "probability", "rule"]
    assert np.array_equal(predicted["prediction"], model.predict(X))
    np.testing.assert_allclose(predicted["probability"], model.predict_proba(X).max(axis=1))
    assert predicted["rule"].tolist() == [str(e.rule_number or "default") for e in model.explain(X)]
    assert str(model.explain(X)[7]) in cli("explain", "out/model.json", LOANS, "--row", 7).out
    assert (
        json.loads(cli("explain", "out/model.json", LOANS, "--row", 7, "--json").out)
        == model.explain(X)[7].to_dict()
    )


def test_the_figures_describe_the_saved_model(cli):
    X, y = loans()
    X.assign(**{"class": y}).iloc[:700].to_csv("train.csv", index=False)
    X.assign(**{"class": y}).iloc[700:, ::-1].to_csv("test.csv", index=False)
    run = cli(
        "fit",
        "train.csv",
        "--target",
        "class",
        "--test",
        "test.csv",
        "--out",
        "out",
        "--model",
        "tree",
    )
    assert rt.evaluate(rt.load("out/model.json"), X[700:], y[700:]).text("held-out row") in run.out


@pytest.mark.slow
def test_row_order_does_not_change_the_held_out_rows(cli):
    pd.read_csv(LOANS).sample(frac=1, random_state=0).to_csv("shuffled.csv", index=False)
    assert cli("fit", "shuffled.csv", *FIT[2:]).out == cli(*FIT).out


@pytest.mark.parametrize("format", ["text", "csv", "dot", "svg", "png", "pdf", "sympy", "latex"])
@pytest.mark.sweep(quick=1)
def test_exports(cli, format):
    model = rt.RuleClassifier(max_rules=2).fit(*loans())
    rt.save(model, "model.json")
    assert cli("export", "model.json", "--format", format, "--out", "exported").code == 0
    content = Path("exported").read_bytes()
    column = model.rules_[0].conditions[0].column.encode()
    assert {"png": b"\x89PNG", "pdf": b"%PDF"}.get(format, column) in content
    if format == "sympy":
        module = {}
        exec(content, module)
        assert module["expressions"] == rt.to_sympy(model).simplified


def test_a_spelling_that_differs_in_case_or_spaces_is_matched_and_reported(cli):
    X = pd.DataFrame({"smoker": ["yes", "no"] * 20, "unused": 1})
    rt.save(rt.TreeClassifier().fit(X, [1, 0] * 20), "model.json")
    run = cli("predict", "model.json", "-", stdin=b"id,smoker\n007,Yes \n008,no\n009,maybe\n")
    assert run.out.splitlines()[1:3] == ["007,Yes ,1,0.924,2", "008,no,0,0.924,1"]
    assert "'Yes' on line 2 is read as 'yes'" in run.err
    assert "'maybe' in 1 row" in run.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", LOANS, "--target", "clas", "--out", "out"), "Close matches: 'class'"),
        ((*FIT, "--ignore", "agee"), "Close matches: 'age'"),
        (("fit", "absent.csv", *FIT[2:]), "absent.csv: No such file"),
        ((*FIT[:-1], f"{LOANS}/out"), "loans.csv is no folder that can be written to"),
        ((*FIT, "--test-size", "1.5"), "--test-size must be"),
        ((*FIT, "--model", "tree", "--max-rules", "3"), "--max-rules does not apply"),
        ((*FIT, "--set", "alpha=high"), "alpha must be"),
        ((*FIT, "--set", 'class_weight={"bad": "x"}'), "class_weight must be finite numbers"),
        ((*FIT, "--set", 'categorical_features=["age"]'), "--categorical"),
        ((*FIT, "--min-sensitivity", "0.9"), "needs --pos-label"),
        ((*FIT, "--label", "agee=Age"), "Close matches: 'age'"),
        ((*FIT, "--model", "kernel", "--task", "classes"), "does not predict classes"),
        (("predict", LOANS, LOANS), "not a ruletree model"),
        (("predict", "model.json", LOANS, "--out", "scored.xlsx"), "The output is CSV"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, arguments, message):
    run = cli(*arguments)
    assert (run.code, run.out, run.err.count("error:")) == (2, "", 1)
    assert message in run.err
    assert not Path("out").exists()


def test_help_imports_nothing_heavy():
    code = "import sys, ruletree.cli.main; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.slow
def test_a_fit_removes_its_own_outdated_files_and_none_of_the_users(cli):
    cli(*FIT, "--max-rules", 1)
    Path("out/rules.txt").write_text("My notes")
    assert cli(*FIT, "--model", "knn").code == 0
    assert Path("out/rules.txt").read_text() == "My notes"
    assert not Path("out/rules.svg").exists()
    Path("out/rules.csv").write_bytes(Path(LOANS).read_bytes())
    assert "would replace" in cli("fit", "out/rules.csv", *FIT[2:]).err


def test_the_name_of_an_export_gives_its_format(cli):
    cli(*FIT, "--max-rules", 1, "--label", "class=credit risk")
    cli("export", "out/model.json", "--out", "rules.png")
    assert Path("rules.png").read_bytes().startswith(b"\x89PNG")
    assert "credit risk" in Path("out/rules.svg").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_terminal_and_the_report_give_a_leak_and_a_sensitivity_target(cli):
    X, y = loans()
    X[["age"]].assign(written_off=y == "bad", y=y).to_csv("t.csv", index=False)
    run = cli("fit", "t.csv", "--target=y", "--out=out", "--pos-label=bad", "--min-sensitivity=0.8")
    assert "Likely leak: “written_off”" in run.err
    for text in run.out, Path("out/report.html").read_text(encoding="utf-8"):
        assert "find at least 80.0% of the rows with the outcome bad" in text
