"""A model reads later files as its training file was written. The rows are synthetic."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from sklearn.ensemble import RandomForestClassifier

import ruletree as rt
from ruletree.data.reading import delimited as text_source
from ruletree.data.reading.for_model import read_labelled
from ruletree.data.reading.options import ReadOptions
from ruletree.model.core.predictor import predictor_of

DAYS = pd.date_range("2024-01-01", "2024-12-31", 60)
# The cells of x from low to high, and the flags that they need.
TRAINING = {
    "percent": ([f"{20 + row}%" for row in range(60)], []),
    "plain": ([f"{(20 + row) / 100}" for row in range(60)], []),
    "comma": ([f"{20 + row}.500" for row in range(60)], ["--decimal", ","]),
    "day first": (DAYS.strftime("%d/%m/%Y"), []),
    "month first": (DAYS.strftime("%m/%d/%Y"), []),
    "euros": ([f"€{20 + row}" for row in range(60)], []),
}


def write(kind, path="t.csv"):
    rows = [
        f"{cell},{'high' if row >= 30 else 'low'}" for row, cell in enumerate(TRAINING[kind][0])
    ]
    Path(path).write_text("\n".join(["x,y", *rows]), "utf-8")
    return path


def fitted(kind, path="m.json"):
    table = rt.read_table(write(kind), decimal="," if TRAINING[kind][1] else None)
    model = rt.TreeClassifier().fit(table[["x"]], table["y"])
    rt.save(model, path)
    return model


def predict(cli, later, *flags):
    run = cli("predict", "m.json", "-", *flags, stdin=later.encode())
    return run.err if run.code else pd.read_csv(io.StringIO(run.out))["prediction"].tolist()


@pytest.mark.parametrize(
    ("kind", "cells", "unused"),
    [
        ("percent", ["55%", "0"], "0.5"),
        ("comma", ["55.500", "900"], "0.5"),
        ("comma", ["55500.5", "900.25"], "1"),
        ("plain", ["1.250", "0"], "0,5"),
        ("plain", ["0,75", "0,25"], "1"),
        ("plain", ["1.200,5", "0,25"], "1"),
        ("day first", ["01/09/2024", "09/01/2024"], "12/25/2024"),
        ("month first", ["09/01/2024", "01/09/2024"], "25/12/2024"),
        ("day first", ["09/25/2024", "01/25/2024"], "1"),
        ("euros", ["55 EUR", "30"], "$1"),
    ],
)
def test_a_cell_with_two_readings_gets_the_models_whatever_an_unused_column_shows(
    kind, cells, unused, cli
):
    fitted(kind)
    later = "x;other\n" + "".join(f"{cell};{unused}\n" for cell in cells)
    assert predict(cli, later) == ["high", "low"]


@pytest.mark.parametrize(
    ("kind", "cells", "flags", "expected"),
    [
        ("percent", ["55", "0.55"], ["--percent", "x"], ["high", "low"]),
        ("plain", ["0.55%", "0.3%"], ["--percent", "x"], ["high", "low"]),
        ("comma", ["55.500", "0.5"], ["--decimal", "."], ["low", "low"]),
        ("day first", ["01/09/2024", "12/25/2024"], ["--dates", "mdy"], ["low", "high"]),
    ],
)
@pytest.mark.parametrize("piece_length", [10, 10_000])
def test_a_contradiction_is_refused_with_the_flag_that_settles_it(
    kind, cells, flags, expected, piece_length, cli, monkeypatch
):
    fitted(kind)
    monkeypatch.setattr(text_source, "PIECE_LENGTH", piece_length)
    later = "x;n\n" + "".join(f"{cell};1\n" * 10 for cell in cells)
    assert all(words in predict(cli, later) for words in ["Column 'x'", flags[0]])
    assert predict(cli, later, *flags) == np.repeat(expected, 10).tolist()


def test_another_currency_is_refused(cli):
    fitted("euros")
    assert "'x' has '¥55' on line 2, but the model was fitted with €" in predict(cli, "x\n¥55\n")


def test_a_used_column_that_contradicts_the_model_casts_doubt_on_the_others(cli):
    Path("t.csv").write_text("a,b,y\n" + "0.5,0.5,n\n2.5,0.5,n\n0.5,2.5,n\n2.5,2.5,p\n" * 20)
    table = rt.read_table("t.csv")
    rt.save(rt.TreeClassifier(criterion="gini").fit(table[["a", "b"]], table["y"]), "m.json")
    assert "'a' has '1.200' on line 2" in predict(cli, "a;b\n1.200;2,5\n")
    assert predict(cli, "a;b\n1.200;2,5\n", "--decimal", ",") == ["p"]


def test_a_model_of_a_frame_takes_percentages_only_when_told(cli):
    rt.save(rt.TreeClassifier().fit({"x": [20, 80] * 9}, ["low", "high"] * 9), "m.json")
    assert "--percent 'x'" in predict(cli, "x\n80%\n")
    assert predict(cli, "x\n80%\n", "--percent", "x") == ["high"]


def test_an_unused_column_has_no_say_for_a_model_of_a_frame_either(cli):
    rt.save(rt.TreeClassifier().fit({"x": DAYS}, ["low"] * 30 + ["high"] * 30), "m.json")
    assert "--dates" in predict(cli, "x,other\n01/09/2024,12/25/2024\n")


@pytest.mark.slow
def test_every_command_refuses_fractions_for_percentages(cli):
    fitted("percent")
    fitted("plain", "plain.json")
    write("percent")
    later = write("plain", "later.csv")
    for command in [
        ["explain", "m.json", later, "--row", 0],
        ["audit", "m.json", later, "--target", "y", "--adverse", "high", "--out", "a"],
        ["compare", "m.json", "m.json", later],
        ["compare", "plain.json", "m.json", later],
        ["fit", "t.csv", "--target", "y", "--test", later, "--model", "tree", "--out", "o"],
    ]:
        assert "Column 'x' has '0.2' on line 2, but the model" in cli(*command).err


def test_two_models_that_read_a_file_differently_are_not_compared_on_it(cli):
    fitted("day first")
    fitted("month first", "other.json")
    Path("later.csv").write_text("x\n01/09/2024\n")
    compare = ["compare", "m.json", "other.json", "later.csv"]
    assert "read column 'x' differently" in cli(*compare).err
    assert cli(*compare, "--dates", "dmy").code == 0


def test_a_model_is_compared_with_an_imported_one_on_their_own_percentages(read):
    rows = "".join(f"{row % 9}%,{row % 7}%,{row % 9 > 3}\n" for row in range(60))
    X = read(f"a,b,y\n{rows}")
    y = X.pop("y")
    forest = rt.import_model(RandomForestClassifier(5, random_state=0).fit(X, y), X)
    tree = rt.TreeClassifier().fit(X, X["a"] > 5)
    n_moved = np.count_nonzero(tree.predict(X) != forest.predict(X))
    assert len(rt.compare(tree, forest, X, y).moved) == n_moved > 0


def test_the_target_is_read_as_it_was_written(cli):
    Path("t.csv").write_text("x,y\n" + "".join(f"{row},{row}.500\n" for row in range(1, 61)))
    table = rt.read_table("t.csv", decimal=",")
    rt.save(rt.TreeRegressor().fit(table[["x"]], table["y"]), "m.json")
    model = predictor_of(rt.load("m.json"))
    _, y = read_labelled("t.csv", ReadOptions(), model.needed_columns, model.target)
    assert y.tolist() == [1000 * row + 500 for row in range(1, 61)]


def test_a_table_from_read_table_is_checked_too(cli):
    percent, comma = fitted("percent"), fitted("comma")
    Path("later.csv").write_text("x\n55.500\n")
    with pytest.raises(rt.RuletreeError, match=r"Column 'x'.*fitted with %"):
        percent.predict(rt.read_table("later.csv"))
    assert percent.predict(rt.read_table("later.csv", percent="x")).tolist() == ["high"]
    with pytest.raises(rt.RuletreeError, match=r"Column 'x'.*decimal=','"):
        comma.predict(rt.read_table("later.csv"))
    assert comma.predict(rt.read_table("later.csv", decimal=",")).tolist() == ["high"]
    with pytest.raises(rt.RuletreeError, match="--percent 'x'"):
        fitted("plain").predict(rt.read_table(write("percent"))[["x"]])


@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("kind", ["percent", "comma", "month first", "euros"])
def test_a_model_accepts_its_own_split(kind, cli):
    flags = ["--target", "y", "--model", "tree", "--save-split", "--out", "o", *TRAINING[kind][1]]
    assert cli("fit", write(kind), *flags).code == 0
    run = cli("predict", "o/model.json", "o/training.csv")
    scored = pd.read_csv(io.StringIO(run.out))
    assert scored["prediction"].tolist() == scored["y"].tolist()
    assert "warning" not in run.err


@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("name", ["t.parquet", "t.dta"])
def test_a_float32_is_handed_on_as_one_and_written_as_it_prints(name, cli):
    x = np.tile(np.float32([0.3, 0.4, 0.5, 0.6]), 15)
    table = pd.DataFrame({"x": x, "y": np.where(x > x[1], "bad", "good")})
    table.to_parquet("t.parquet")
    table.to_stata("t.dta", write_index=False)
    np.testing.assert_array_equal(rt.read_table(name)["x"].to_numpy(), x, strict=True)
    Path("rules.txt").write_text("IF x <= 0.4 THEN good\nELSE bad\n")
    flags = ["--target", "y", "--rules", "rules.txt", "--save-split", "--out", "o"]
    assert cli("fit", name, *flags).code == 0
    scored = pd.read_csv(io.StringIO(cli("predict", "o/model.json", name).out))
    assert scored["prediction"].tolist() == table["y"].tolist()
    assert set(scored["x"]) == set(pd.read_csv("o/training.csv")["x"]) == {0.3, 0.4, 0.5, 0.6}


def test_an_earlier_model_reads_files_as_its_release_did(cli):
    saved = Path(__file__).parent / "first-release" / "one-number.json"

    def value(path, *flags):
        return json.loads(cli("explain", saved, path, "--row", 0, "--json", *flags).out)["values"]

    Path("t.csv").write_text("x;other\n1.250;0,5\n")
    assert value("t.csv") == {"x": 1250}
    Path("t.csv").write_text("x\n-999.0\n")
    assert value("t.csv", "--na-values=-999") == {"x": -999}
    pyreadstat.write_dta(pd.DataFrame({"x": [711.0]}), "t.dta", variable_format={"x": "%tm"})
    assert value("t.dta") == {"x": 711}
    pd.DataFrame({"x": np.float32([0.4])}).to_parquet("t.parquet")
    assert value("t.parquet") == {"x": float(np.float32(0.4))}
