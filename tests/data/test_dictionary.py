"""The data dictionary. The rows are synthetic."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reading import values

import ruletree as rt

DICTIONARY = """column,label,unit,type,order,min,max,missing codes,value labels,monotone
id,,,ignore,,,,,,
age,Age,years,number,,18,110,999,,up
sex,Sex,,,,,,9,1=male; 2=female,
stage,Stage,,,III; II; I,,,,,
seen,,,date,,2020-01-01,,,,
died,Outcome,,,,,,8,0=alive; 1=died,
"""


@pytest.fixture
def table(cli):
    random = np.random.default_rng(0)
    n_rows = 600
    table = pd.DataFrame(
        {
            "id": range(n_rows),
            "age": random.integers(18, 90, n_rows),
            "sex": random.choice([1, 2], n_rows),
            "stage": random.choice(["I", "II", "III"], n_rows),
            "seen": random.choice(["2024-01-31", "2023-05-01"], n_rows),
            "smokes": random.choice([True, False], n_rows),
            "=band": random.choice(["<1,000", "1,000-1,999", "2,000+"], n_rows),
            "town": random.choice(["a; b", 'c "d"', "Zürich"], n_rows),
        }
    )
    table["died"] = ((table["age"] > 60) & (table["sex"] == 1)).astype(int)
    table.loc[:2, "age"] = 999
    table.loc[3, "sex"] = 9
    table.loc[4, "died"] = 8
    table.to_csv("t.csv", index=False)
    Path("d.csv").write_text(DICTIONARY)
    return table


def fit(cli, *flags, out="out"):
    run = cli("fit", "t.csv", "--target", "died", "--out", out, *flags)
    assert run.code == 0, run.err
    return run


def test_read_table_follows_it_and_a_keyword_overrides_it(table):
    found = rt.read_table("t.csv", dictionary="d.csv")
    assert list(found) == list(table)[1:]
    assert values(found, "age")[:4] == [None] * 3 + [table["age"][3]]
    assert set(values(found, "sex")) == {"1", "2", None}
    assert found["stage"].cat.categories.tolist() == ["III", "II", "I"]
    assert rt.read_table("t.csv", dictionary="d.csv", numeric="id")["id"].tolist() == list(
        range(600)
    )
    found.to_parquet("copy.parquet")  # Which writes its attrs too.


@pytest.mark.parametrize(
    "flags",
    [
        ["--dictionary", "d.csv"],
        [
            "--ignore",
            "id",
            "--ordered",
            "stage",
            "--na-values",
            "age=999",
            "--na-values",
            "died=8",
            "--monotone",
            "age=+",
            "--label",
            "age=Age",
            "--unit",
            "age=%",
            "--categorical",
            "sex",
            "--detection-limit",
            "half",
        ],
    ],
)
@pytest.mark.slow
def test_the_one_that_fit_writes_gives_the_same_model_without_any_flag(flags, table, cli):
    fit(cli, *flags)
    fit(cli, "--dictionary", "out/dictionary.csv", out="again")
    assert Path("again/model.json").read_text() == Path("out/model.json").read_text()
    first, second = (pd.read_csv(f"{folder}/dictionary.csv") for folder in ("out", "again"))
    pd.testing.assert_frame_equal(first.drop(columns="found"), second.drop(columns="found"))


def test_what_it_says_is_saved_with_the_model_and_applies_to_later_files(table, cli):
    run = fit(cli, "--dictionary", "d.csv")
    assert "Left out 1 row with no target" in run.err
    assert 'sex is "1"' in Path("out/rules.txt").read_text()
    for name in "report.md", "rules.svg":
        text = Path("out", name).read_text()
        assert all(words in text for words in ["Sex is male", "Age (years)", "died"])
    model = rt.load("out/model.json")
    assert model.monotonic_cst == {"age": 1}
    Path("later.csv").write_text("age,sex\n70,male\n450,1\n999.0,1\n17,2\n")
    run = cli("predict", "out/model.json", "later.csv")
    assert pd.read_csv(io.StringIO(run.out))["prediction"].tolist() == [1, 1, 0, 0]
    assert (
        "Column 'age' has 450 on line 3, outside its valid range (from 18 up to 110), as in 1 more "
        "row."
    ) in run.err
    assert (
        "Warning: Column 'Age (years)' has 450"
        in cli("explain", "out/model.json", "later.csv", "--row", 1).out
    )
    with pytest.warns(rt.RuletreeWarning, match="'age' has 450, outside its valid range"):
        model.rules_.predict({"age": 450, "sex": "1"})


def test_a_value_outside_its_range_is_named_in_the_training_file_too(table):
    Path("d.csv").write_text("Column;Min;Max\nage;17,5;110\nseen;01.06.2023;\n")
    with pytest.warns(rt.RuletreeWarning) as caught:
        rt.read_table("t.csv", dictionary="d.csv")
    age, seen = (str(warning.message) for warning in caught)
    assert "'999' on line 2, outside its valid range (from 17.5 up to 110), as in 2 more" in age
    assert "outside its valid range (from 2023-06-01)" in seen


@pytest.mark.slow
def test_a_fit_never_replaces_or_removes_an_edited_one(table, cli):
    fit(cli)
    fit(cli, "--dictionary", "out/dictionary.csv")
    path = Path("out/dictionary.csv")
    edited = path.read_text("utf-8").replace("\nage,,", "\nage,Age,")
    path.write_text(edited, "utf-8")
    fit(cli, "--dictionary", path)
    assert "is left as it is" in fit(cli).err
    assert path.read_text("utf-8") == edited


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,label\nage,Age", "no column 'column'"),
        ("column,type\nage,integer", "Line 2, for 'age': type must be 'number'"),
        ("column,label\nage,A\nage,B", "Line 3, for 'age': Each line"),
        ("column,min,max\nage,9,1", "min is above max"),
        ("column,min\nage,old", "min must be a number, not 'old'"),
        ("column,type,max\nsex,category,2", "max applies only to numbers and dates"),
        ("column,order\nstage,I; II", "'III' on line .*which its order does not list"),
        ("column,value labels\nsex,male", "written as 1=yes; 2=no"),
        ("column,monotone\nage,maybe", "up or down"),
        ("column,latest year\nseen,24", "a year of four digits"),
        ("column,type\nstage,boolean", "must be true or false"),
        ("column,type\nstage,date", "holds dates, but has"),
    ],
)
@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
def test_a_mistake_in_it_is_named(content, message, table):
    Path("d.csv").write_text(content)
    with pytest.raises(rt.RuletreeError, match=message):
        rt.read_table("t.csv", dictionary="d.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [("column,label\nagee,Age", "Close matches: 'age'"), ("column,lable\nage,Age", "'label'")],
)
def test_a_mistyped_name_is_refused(content, message, table):
    Path("d.csv").write_text(content)
    with pytest.raises(rt.RuletreeError, match=message):
        rt.read_table("t.csv", dictionary="d.csv", na_values={"age": [999]})
