"""Booleans stay Booleans, in files as in tables. The rows are synthetic.

The first release fitted the models in first-release/ on these rows, whose Booleans it read as text.
"""

import io
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ruletree as rt
from ruletree.model.core.predictor import predictor_of
from ruletree.storage.legacy.files import find_first_release_faults

FIRST_RELEASE = Path(__file__).parent / "first-release"
SPELLINGS = {
    "pandas.csv": ("True", "False", ""),
    "polars.csv": ("true", "false", ""),
    "r.csv": ("TRUE", "FALSE", "NA"),
}
FILES = [*SPELLINGS, "table.parquet", "table.xlsx"]


@pytest.fixture
def table(cli):
    """The rows, which are also written to each of FILES."""
    random = np.random.default_rng(0)
    flags = [
        None if row % 7 == 0 else bool(draw < 0.5) for row, draw in enumerate(random.random(70))
    ]
    table = pd.DataFrame({"flag": pd.array(flags, "boolean"), "n": random.integers(4, size=70)})
    table["y"] = np.where(table["flag"].fillna(False) & (table["n"] > 0), "a", "b")
    table.loc[table["flag"].isna(), "y"] = "c"
    table.to_parquet("table.parquet")
    table.to_excel("table.xlsx", index=False)
    for name, spellings in SPELLINGS.items():
        spelled = dict(zip([True, False, None], spellings, strict=True))
        table.assign(flag=[spelled[flag] for flag in flags]).to_csv(name, index=False)
    return table


def predicted(cli, model, path):
    return pd.read_csv(io.StringIO(cli("predict", model, path).out))["prediction"].tolist()


def tree():
    return rt.TreeClassifier(criterion="gini", pruning=None, missing="branch")


@pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")
@pytest.mark.parametrize("source", [*FILES, "frame"])
def test_a_model_of_booleans_decides_every_table_file_and_database_alike(source, table, cli):
    X = table.drop(columns="y")
    expected = table["y"].tolist()
    rt.save(
        tree().fit(X if source == "frame" else rt.read_table(source, ignore="y"), expected), "m"
    )
    model = rt.load("m")
    for form in X, pl.from_pandas(X), pa.table(X):
        assert model.predict(form).tolist() == expected
    for path in FILES:
        assert predicted(cli, "m", path) == expected
    query = f"SELECT {rt.to_sql(model)} FROM 'table.parquet'"
    assert [value for (value,) in duckdb.sql(query).fetchall()] == expected
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database)
        rows = database.execute(f"SELECT {rt.to_sql(model, dialect='sqlite')} FROM t")
        assert [value for (value,) in rows] == expected


@pytest.mark.parametrize("flags", [[], ["--categorical", "flag"]])
def test_fit_keeps_the_booleans_of_a_parquet_file(flags, table, cli):
    run = cli("fit", "table.parquet", "--target", "y", "--out", "out", *flags)
    assert "true or false; 10 missing values" in run.err
    with warnings.catch_warnings(action="error"):
        assert rt.load("out/model.json").score(table[["flag", "n"]], table["y"]) == 1


def test_a_boolean_target_has_boolean_classes(table, cli):
    run = cli("fit", "r.csv", "--target", "flag", "--pos-label", "TRUE", "--out", "out")
    assert "Left out 10 rows" in run.err
    assert [repr(label) for label in rt.load("out/model.json").classes_.tolist()] == [
        "False",
        "True",
    ]


def test_true_and_false_stay_text_where_they_are_said_or_stored_to_be(table):
    assert set(rt.read_table("r.csv", categorical="flag")["flag"]) == {"TRUE", "FALSE", "NA"}
    pd.DataFrame({"x": ["true", "false"]}).to_parquet("text.parquet")
    assert rt.read_table("text.parquet")["x"].tolist() == ["true", "false"]
    Path("three.csv").write_text("n,x\n1,true\n2,false\n3,partly\n")
    assert rt.read_table("three.csv")["x"].tolist() == ["true", "false", "partly"]


@pytest.mark.parametrize("declared", [None, ["flag"]])
def test_a_model_of_zeros_and_ones_reads_booleans_from_a_file_as_from_a_frame(declared, table, cli):
    X = table[["flag", "n"]]
    model = tree().set_params(categorical_features=declared).fit(X.astype(float), table["y"])
    rt.save(model, "m")
    assert model.predict(X).tolist() == predicted(cli, "m", "table.parquet") == table["y"].tolist()


@pytest.mark.parametrize(
    ("fitted", "given"),
    [(["TRUE", "FALSE"], [True, False]), (["7", "12"], [7.0, 12.0]), (["0.5", "-1"], [0.5, -1])],
)
def test_a_category_in_another_type_is_matched_with_a_warning(fitted, given):
    for known, other in (fitted, given), (given, fitted):
        model = tree().set_params(categorical_features=["x"]).fit({"x": known * 3}, ["a", "b"] * 3)
        with pytest.warns(rt.RuletreeWarning, match="'x' has another type"):
            assert model.predict({"x": other}).tolist() == ["a", "b"]


def test_a_number_is_not_the_code_with_zeros_in_front():
    model = tree().fit({"x": ["007", "012"] * 3}, ["a", "b"] * 3)
    with pytest.warns(rt.RuletreeWarning, match="unknown values"):
        model.predict({"x": 7})


@pytest.mark.parametrize(
    ("name", "path"), [("parquet-booleans.json", "table.parquet"), ("csv-booleans.json", "r.csv")]
)
def test_a_first_release_model_decides_its_file_as_before_and_understands_booleans(
    name, path, table, cli
):
    assert predicted(cli, FIRST_RELEASE / name, path) == table["y"].tolist()
    with pytest.warns(rt.RuletreeWarning, match="true and false as text in 'flag'"):
        model = rt.load(FIRST_RELEASE / name)
    known = table.dropna()
    for X in known[["flag", "n"]], rt.read_table(path, ignore="y").dropna():
        with pytest.warns(rt.RuletreeWarning, match="'flag' has another type"):
            assert model.predict(X).tolist() == known["y"].tolist()


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
def test_a_missing_boolean_is_missing_to_a_first_release_model_unless_it_learnt_na(table):
    X = rt.read_table("r.csv", ignore="y")
    expected = table["y"].tolist()
    assert rt.load(FIRST_RELEASE / "parquet-booleans.json").predict(X).tolist() == expected
    model = rt.load(FIRST_RELEASE / "csv-booleans.json")
    with pytest.raises(rt.RuletreeError, match=r"'flag' holds Booleans .* categorical='flag'"):
        model.predict(X)
    assert (
        model.predict(rt.read_table("r.csv", ignore="y", categorical="flag")).tolist() == expected
    )


@pytest.mark.parametrize("learner", [rt.TreeClassifier, rt.RuleClassifier, rt.KNNClassifier])
def test_every_kind_of_model_names_booleans_that_it_has_as_text(learner):
    for cells, faults in (["True", "False"], ["Booleans read as text"]), ([True, False], []):
        model = predictor_of(learner().fit({"flag": cells * 20}, ["a", "b"] * 20))
        assert [fault.name for fault in find_first_release_faults(model)] == faults
