"""How pages write numbers, and say whom they are about. The tables are synthetic."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree._base.wording import probability_text
from ruletree.columns.column import Column, ColumnKind
from ruletree.model.core.labels import NO_LABELS
from ruletree.pages.numerals import Numerals

COLUMNS = [
    Column("smoke", is_zero_or_one=True),
    Column("years of smoke"),
    Column("over 50000"),
    Column("zip", ColumnKind.CATEGORY, (90210, 10001)),
]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("price > 660531 and -30179.5.", "price > 660,531 and -30,179.5."),
        ("ratio is 0.800000011920929", "ratio is 0.8"),
        ("smoke ≤ 0 AND smoke > 0 or missing", "smoke is no AND smoke is yes or missing"),
        ("built ≤ 1960, on 2024-01-31, 0.123456789012", None),
        ("years of smoke ≤ 0, smoke ≤ 0.5, -1 < smoke ≤ 0", None),
        ("over 50000 > 3, zip is 90210 or 10001, patient 777777", None),
        ('“lot 123456”, "unit 654321", A-123456, 123456-B, p123456', None),
    ],
)
def test_numbers_are_rewritten_and_names_are_not(text, shown):
    numerals = Numerals.of(COLUMNS, NO_LABELS, "patient 777777")
    assert numerals(text) == numerals(numerals(text)) == (shown or text)


def test_no_probability_is_rounded_to_a_certainty():
    texts = list(map(probability_text, [0, 0.001, 0.42, 0.999, 1]))
    assert texts == ["0.00", "under 0.01", "0.42", "over 0.99", "1.00"]


def test_a_report_has_separators_and_words_and_the_models_text_has_neither():
    X = pd.DataFrame({"income": np.arange(400) * 500.0, "owner": np.arange(400) % 2})
    y = ((X["income"] <= 60_000) & (X["owner"] == 0)).astype(int).rename("default")
    model = rt.parse_rules("IF income <= 60000 AND owner <= 0 THEN 1\nOTHERWISE 0", X, y)
    text = str(rt.report(model, X, y, X, y))
    assert "If income ≤ 60,000 AND owner is no, then default = 1." in text
    assert "income ≤ 60000" in str(model)


@pytest.mark.parametrize("by", [[], ["--by", "rule", "--train", "rows.csv"]])
def test_an_explanation_names_its_row_id_file_and_version(cli, by):
    table = pd.DataFrame({"loan_id": np.arange(80) + 660_500, "age": np.arange(80)})
    table.assign(died=table["age"] > 50).to_csv("rows.csv", index=False)
    assert cli("fit", "rows.csv", "--target", "died", "--out", "out").code == 0
    assert (
        cli("explain", "out/model.json", "rows.csv", "--row", 31, "--out", "a.html", *by).code == 0
    )
    page = Path("a.html").read_text("utf-8")
    assert "for loan_id 660531</h1>" in page
    assert "rows.csv, row 31, on line 33" in page
    assert re.search("version [0-9a-f]+", Path("out/report.md").read_text("utf-8"))[0] in page


def test_a_students_table_gets_the_command_that_grows_the_whole_tree(cli):
    Path("xor.csv").write_text("a,b,y\n" + "0,0,n\n0,1,y\n1,0,y\n1,1,n\n" * 2)
    advice = cli("fit", "xor.csv", "--target", "y", "--out", "out").err.splitlines()[-1]
    assert cli(*shlex.split(advice)[1:]).code == 0
    table = pd.read_csv("xor.csv")
    assert rt.load("out/whole/model.json").score(table[["a", "b"]], table["y"]) == 1


def test_help_lists_every_flag_once_under_a_topic(cli):
    text = cli("fit", "--help").out
    assert "--cv" in text.partition("Rows to test on:")[2].partition("\n\n")[0]
    flags = re.findall(r"(?m)^  (--[\w-]+)", text)
    assert len(flags) == len(set(flags)) > 50
