"""`ruletree prove` and `ruletree compare`. The table is synthetic."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruletree as rt

ROWS = "age,debt,sex,class\n17,0.1,F,good\n30,0.45,M,bad\n44,0.7,F,bad\n61,0.42,M,good\n52,,F,\n"


@pytest.fixture(autouse=True)
def _files(cli):
    Path("rows.csv").write_text(ROWS)
    X = rt.read_table("rows.csv").drop(columns="class")
    for name, cut in ("old", 0.4), ("new", 0.5):
        rules = rt.parse_rules(f"IF debt > {cut} AND age < 70 THEN bad\nOTHERWISE good", X)
        rt.save(rules, f"{name}.json")


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        (["IF debt > 0.6 AND age <= 60 THEN bad"], 0, "Proved"),
        (["IF age < 18 THEN bad", "--data", "rows.csv"], 1, "It is the given row 0."),
        (["--monotone", "debt=+", "--pos-label", "bad"], 0, "never turns bad into good"),
        (["--monotone", "age=+", "--pos-label", "bad"], 1, "with age = 70 the same row gets good"),
        (["--ignores", "sex"], 0, "Nothing is assumed"),
        (["--ignores", "age", "--range", "age=18:65"], 1, "with age missing"),
        (["--ignores", "age", "--range", "age=18:65", "--complete-rows"], 0, "18 ≤ age ≤ 65"),
        (["--ignores", "age", "--time-limit", "1e-9"], 1, "Unknown"),
        ([], 2, "exactly one of a claim, --monotone and --ignores"),
        (["--monotone", "debt=+"], 2, "--monotone needs --pos-label"),
        (["IF dept > 1 THEN bad"], 2, "debt"),
    ],
)
def test_prove_exits_with_its_verdict(cli, arguments, code, text):
    run = cli("prove", "old.json", *arguments)
    assert run.code == code
    assert text in (run.err if code == 2 else run.out)


def test_compare_gives_regions_and_with_rows_the_swap_sets(cli):
    assert "Proved equivalent" in cli("compare", "old.json", "old.json").out
    assert (
        "IF age < 70 AND 0.4 < debt ≤ 0.5 THEN bad → good"
        in cli("compare", "old.json", "new.json").out
    )
    assert "differ on 2 of 5 given rows" in cli("compare", "old.json", "new.json", "rows.csv").out

    flags = ["--target", "class", "--group", "sex", "--pos-label", "bad", "--out", "change"]
    run = cli("compare", "old.json", "new.json", "rows.csv", *flags)
    assert run.code == 0
    assert "bad → good: 2 rows, of which 50.0%" in run.out
    findings = json.loads(Path("change/comparison.json").read_text("utf-8"))
    assert [(line["group"], line["down"]) for line in findings["groups"]] == [("F", 0), ("M", 2)]
    assert Path("change/comparison.html").exists()
    assert "need a DATA file" in cli("compare", "old.json", "new.json", "--target", "class").err


def test_compare_reads_gaps_in_a_column_that_neither_model_tests(cli):
    X = rt.read_table("rows.csv").drop(columns="class")
    for name, cut in ("young", 20), ("older", 35):
        rt.save(rt.parse_rules(f"IF age < {cut} THEN bad\nOTHERWISE good", X), f"{name}.json")
    assert "differ on 1 of 5" in cli("compare", "young.json", "older.json", "rows.csv").out


def test_regions_add_up_to_the_movers_which_can_be_saved(cli):
    X = pd.DataFrame(np.random.default_rng(0).random((400, 2)).round(2), columns=["a", "b"])
    X.assign(name=[f"=p{at}" for at in range(400)]).to_csv("many.csv", index=False)
    rt.save(rt.parse_rules("IF a > 2 THEN bad\nOTHERWISE good", X), "none.json")
    rules = "IF a > 0.7 THEN bad\nIF b > 0.6 THEN bad\nOTHERWISE good"
    rt.save(rt.parse_rules(rules, X), "two.json")
    flags = ["--out", "c.json", "--moved", "moved.csv"]
    assert cli("compare", "none.json", "two.json", "many.csv", *flags).code == 0
    moves = (X["a"] > 0.7) | (X["b"] > 0.6)
    counts = [own["rows"] for own in json.loads(Path("c.json").read_text("utf-8"))["differences"]]
    assert counts == [(X["b"] > 0.6).sum(), moves.sum() - (X["b"] > 0.6).sum()]
    moved = pd.read_csv("moved.csv")
    assert moved["row"].tolist() == np.flatnonzero(moves).tolist()
    assert moved["name"].tolist() == [f"'=p{at}" for at in moved["row"]]
    assert cli("compare", "none.json", "two.json", "many.csv", "--moved", "many.csv").code == 2
