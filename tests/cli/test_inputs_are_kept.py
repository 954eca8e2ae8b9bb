"""No command replaces an input, an edited file or another command's. All rows are synthetic."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruletree as rt

FIT = ["fit", "rows.csv", "--target", "y", "--model", "tree", "--out", "out"]
X = pd.DataFrame({"x": np.arange(80) % 20})
Y = pd.Series((X["x"] > 9) * 1, name="y")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def files(cli):
    X.assign(y=Y).to_csv("rows.csv", index=False)
    rt.save(rt.TreeClassifier().fit(X, Y), "model.json")
    Path("link.json").symlink_to("model.json")
    os.link("rows.csv", "same.csv")
    Path("a").mkdir()
    for name in "decisions.csv", "rules.csv", "comparison.json", "model.json":
        Path("a", name).write_bytes(
            Path("model.json" if "json" in name else "rows.csv").read_bytes()
        )


@pytest.mark.parametrize(
    "command",
    [
        "export model.json --format sql --out model.json",
        "export model.json --format sql --out link.json",
        "export link.json --format sql --out a/../model.json",
        "predict model.json rows.csv --out rows.csv",
        "predict model.json rows.csv --out same.csv",
        "predict model.json a/rules.csv --reasons --adverse 1 --reference rows.csv --out rows.csv",
        "audit model.json a/decisions.csv --adverse 1 --out a",
        "audit model.json rows.csv --adverse 1 --out .",
        "compare model.json a/comparison.json --out a",
        "fit a/rules.csv --target y --out a",
    ],
)
def test_an_input_is_never_replaced(cli, files, command):
    before = everything()
    run = cli(*command.split())
    assert (run.code, everything()) == (2, before)
    assert "which is an input" in run.err


@pytest.mark.parametrize("name", ["rules.txt", "report.md"])
@pytest.mark.sweep(quick=1)
def test_a_refit_replaces_only_unchanged_files(cli, files, name):
    assert (cli(*FIT).code, cli(*FIT, "--seed", "1").code) == (0, 0)
    Path("out", name).write_text("edited")
    before = everything()
    run = cli(*FIT)
    assert (run.code, everything()) == (2, before)
    assert f"{name} has been edited" in run.err


def test_one_command_leaves_the_folder_of_another_alone(cli, files):
    cli(*FIT)
    before = everything()
    run = cli("audit", "model.json", "rows.csv", "--adverse", "1", "--out", "out")
    assert (run.code, everything()) == (2, before)
    assert "model.json is not listed" in run.err


def test_a_report_from_python_keeps_a_fits_model_and_an_edited_page(cli, files):
    cli(*FIT)
    model = Path("out/model.json").read_bytes()
    report = rt.report(rt.load("model.json"), X, Y, X, Y)
    report.save("out")
    assert Path("out/model.json").read_bytes() == model
    Path("out/report.html").write_text("signed")
    with pytest.raises(rt.RuletreeError, match="has been edited"):
        report.save("out")
