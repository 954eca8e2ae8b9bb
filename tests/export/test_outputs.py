import csv
import io

import numpy as np
import pandas as pd
import pytest
from support import loans

import ruletree as rt
from ruletree.export.spreadsheet import to_csv


@pytest.fixture(scope="module")
def tree():
    return rt.TreeClassifier().fit(*loans()).tree_


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
def test_drawing_needs_no_dot_program(tree, suffix, start, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", "")
    rt.draw(tree, tmp_path / f"tree.{suffix}", max_depth=2)
    assert (tmp_path / f"tree.{suffix}").read_bytes().startswith(start)
    assert "<svg" in rt.to_graphviz(tree, max_depth=1)._repr_mimebundle_()["image/svg+xml"]
    assert capfd.readouterr().err == ""


def test_a_depth_limit_says_what_it_hid(tree):
    assert f"{tree.n_nodes - 5} nodes not shown" in rt.to_graphviz(tree, max_depth=1).source
    assert (
        f"{tree.n_leaves - 3} more rules" in rt.to_graphviz(rt.to_rules(tree), max_depth=3).source
    )


def test_an_unknown_picture_format_is_refused(tree, tmp_path):
    with pytest.raises(rt.RuletreeError, match=r"must end in \.svg"):
        rt.draw(tree, tmp_path / "tree.jpg")


def test_the_frames_list_the_rules_and_their_tests(tree):
    X, y = loans()
    rules = rt.simplify(tree, X, y)
    frame, tests = rt.to_frame(rules), rt.to_frame(rules, tests=True)
    assert frame["prediction"].tolist() == [*(rule.prediction for rule in rules), rules.default]
    assert frame["training_rows"].sum() == len(X)
    assert frame["training_rows_right"].sum() == (rules.predict(X) == y).sum()
    assert tests["kept"].sum() == rules.n_conditions < len(tests)


def test_simplified_logic_merges_what_it_can():
    X = pd.DataFrame({"x": [1, 2, 3, 4] * 30, "c": list("abc") * 40})
    y = (X["c"] != "c") & (X["x"] > 2)
    model = rt.TreeClassifier(missing="branch", criterion="error", pruning=None).fit(
        X[["c", "x"]], y
    )
    assert len(rt.to_rules(model)) > 3
    assert str(rt.to_sympy(model)).split("class = True")[1].split("\n\n")[0].count("∨") == 0


def test_written_text_never_becomes_a_formula_and_numbers_stay_numbers():
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =1", "-cmd|' /C calc'!A0"]
    harmless = ["-5", "-1.5e-3", "-1,5", "+3", "a=b", "one\rtwo"]
    text = to_csv(pd.DataFrame({"=name": risky + harmless, "n": -1.5}))
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    assert header == ["'=name", "n"]
    assert rows == [[cell, "-1.5"] for cell in [f"'{cell}" for cell in risky] + harmless]


def test_a_table_without_formulas_is_written_as_pandas_writes_it():
    """A saved audit holds the hash of such a text."""
    frame = pd.DataFrame(
        {
            "number": [0.1 + 0.2, np.nan, -1e-7, -np.inf],
            "narrow": np.array([0.4, 1, np.nan, -2.5], np.float32),
            "whole": pd.array([1, None, -3, 4], "Int64"),
            "day": pd.to_datetime(["2024-01-31", None, "1969-12-31", "2000-01-01"]),
            "mixed": [1, 1.0, True, None],
            'a "name", quoted': pd.Categorical(["a,b", 'say "x"', "two\nlines", None]),
        }
    )
    for table in frame, frame[["number"]], frame[:0]:
        assert to_csv(table) == table.to_csv(index=False, lineterminator="\r\n")
