"""Workbooks, Parquet, SPSS, Stata and SAS files. The rows are synthetic."""

import io
import json
import pickle
import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlwt
from reading import values

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")
FIRST_RELEASE = Path(__file__).parent / "first-release"


def write_workbook(path, rows, formats=(), merged=()):
    """`formats` are by position, and `merged` has the first and last row and column of each."""
    formats = dict(formats)
    if str(path).endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for position, number_format in formats.items():
            for row in book.active.iter_rows(min_row=2):
                row[position].number_format = number_format
        for top, bottom, left, right in merged:
            book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    else:
        book = xlwt.Workbook()
        sheet = book.add_sheet("Sheet")
        for line, row in enumerate(rows):
            for position, value in enumerate(row):
                if value is not None:
                    style = xlwt.easyxf(num_format_str=formats.get(position, "General"))
                    sheet.write(line, position, value, style)
        for cells in merged:
            sheet.merge(*cells)
    book.save(path)
    return path


@pytest.fixture(params=["t.xlsx", "t.xls"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_a_workbooks_cells_keep_their_types(path):
    rows = [["day", "code", "flag", "x"], [date(2024, 1, 31), 460, True, 1.25], [None, 7, False, 2]]
    table = rt.read_table(write_workbook(path, rows, {0: "dd/mm/yy", 1: "00000"}))
    assert {name: values(table, name) for name in table} == {
        "day": [pd.Timestamp(2024, 1, 31), None],
        "code": ["00460", "00007"],
        "flag": [True, False],
        "x": [1.25, 2],
    }


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [
        *((shown, 12.5) for shown in ["0.0%", "0.0%_)", "0.0% ", "0%;(0%)", '0%" p.a."', "%0"]),
        *((shown, 0.125) for shown in ['0.0"%"', "0.0\\%", "0.0_%", "[$%-409]0.0"]),
    ],
)
def test_every_format_of_percentages_is_read_alike(number_format, expected, path):
    write_workbook(path, [["x"], [0.125], [0.125]], {0: number_format})
    assert values(rt.read_table(path)) == [expected] * 2


def test_a_merged_cell_gives_its_value_to_all_that_it_covers_but_a_title_does_not(path):
    rows = [
        ["Visits", None, None],
        ["ward", "left", "right"],
        ["east", 1, 2],
        [None, 3, None],
        ["west", None, 5],
    ]
    table = rt.read_table(
        write_workbook(path, rows, merged=[(0, 0, 0, 2), (2, 3, 0, 0), (3, 3, 1, 2)])
    )
    assert {name: values(table, name) for name in table} == {
        "ward": ["east", "east", "west"],
        "left": [1, 3, None],
        "right": [2, 3, 5],
    }


def with_sheet_edited(path, old, new):
    source = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as edited:
        for name in source.namelist():
            content = source.read(name)
            edited.writestr(name, content.replace(old, new) if "sheet1" in name else content)
    return path


def test_a_formula_needs_its_stored_value(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", [["a", "x"], [1, 5], [2, "=A3*2"]])
    with pytest.raises(rt.RuletreeError, match="Cell B3 has a formula whose value was never"):
        rt.read_table(path)
    assert values(rt.read_table(with_sheet_edited(path, b"</f>", b"</f><v>4</v>"))) == [5, 4]


def test_a_row_number_past_excels_is_refused(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", [["a", "x"], [1, 5], [2, 6]])
    with pytest.raises(rt.RuletreeError, match="2000000000 is past the limit of 1,048,576"):
        rt.read_table(with_sheet_edited(path, b'<row r="3"', b'<row r="2000000000"'))


@pytest.mark.parametrize("first", [[], ["About", "outcome", "age"]])
def test_the_message_names_the_sheet_that_has_the_target(first, cli):
    with pd.ExcelWriter("t.xlsx") as book:
        pd.Series(first).to_excel(book, sheet_name="Notes", index=False, header=False)
        pd.DataFrame({"age": [1], "outcome": [0]}).to_excel(book, sheet_name="Rows", index=False)
    run = cli("fit", "t.xlsx", "--target", "outcome", "--out", "out")
    assert "Sheet 'Rows' has 'outcome': add --sheet 'Rows'." in run.err


DECIMALS = pd.DataFrame({"x": [Decimal("1.250"), Decimal("2.500")], "text": ["1,5", "2,5"]})


def test_a_stored_decimal_is_not_parsed_by_the_conventions_of_text(tmp_path):
    DECIMALS.to_parquet(tmp_path / "t.parquet")
    assert rt.read_table(tmp_path / "t.parquet").to_dict("list") == {
        "x": [1.25, 2.5],
        "text": [1.5, 2.5],
    }


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda: write_workbook("t.xlsx", [["x"], [0.1], [0.9]], {0: "0.0%_)"}), "percentages"),
        (
            lambda: write_workbook("t.xlsx", [["x", "n"], [1, 1], [None, 2]], (), [(1, 2, 0, 0)]),
            "merged",
        ),
        (lambda: DECIMALS.to_parquet("t.parquet") or "t.parquet", "decimals"),
    ],
)
def test_a_first_release_model_stops_at_a_column_that_is_now_read_otherwise(write, cause, cli):
    path = write()
    old = rt.load(FIRST_RELEASE / "one-number.json")
    rt.save(old, "saved-again.json")
    for saved in FIRST_RELEASE / "one-number.json", "saved-again.json":
        run = cli("predict", saved, path)
        assert run.code == 2
        assert "Column 'x' is now read otherwise" in run.err
        assert cause in run.err
    for model in old, pickle.loads((FIRST_RELEASE / "one-number.pickle").read_bytes()):
        with pytest.raises(rt.RuletreeError, match="Column 'x' is now read otherwise"):
            model.predict(rt.read_table(path)[["x"]])
    rt.save(rt.TreeClassifier().fit({"x": [0.1, 0.2, 0.8, 0.9]}, list("aabb")), "new.json")
    assert cli("predict", "new.json", path, "--percent", "x").code == 0


def test_a_first_release_model_keeps_the_error_that_it_learnt_as_a_category(cli):
    Path("t.csv").write_text("n,x\n1,#N/A\n2,yes\n3,no\n")
    run = cli("predict", FIRST_RELEASE / "error-category.json", "t.csv")
    assert pd.read_csv(io.StringIO(run.out))["prediction"].tolist() == ["a", "b", "b"]
    with pytest.warns(rt.RuletreeWarning, match="#N/A"):
        table = rt.read_table("t.csv", ignore="n")
    with pytest.raises(rt.RuletreeError, match="'x' is now read otherwise"):
        rt.load(FIRST_RELEASE / "error-category.json").predict(table)


@pytest.fixture
def survey(cli):
    """Codes, which are also written to an SPSS file with their labels."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "sex": random.choice([1.0, 2.0], 200),
            "kids": random.choice([1.0, 2.0, 3.0, 9.0], 200),
            "age": random.choice([30.0, 40.0, 50.0, 998.0], 200),
        }
    )
    table["died"] = ((table["sex"] == 1) & table["kids"].isin([2, 3])).astype(float)
    pyreadstat.write_sav(
        table,
        "t.sav",
        column_labels={"sex": "Sex", "age": "Age at entry"},
        variable_value_labels={
            "sex": {1: "male", 2: "female"},
            "kids": {1: "0", 2: "1", 3: "2 or more", 9: "refused"},
            "age": {998: "unknown"},
            "died": {0: "alive", 1: "dead"},
        },
        missing_ranges={"kids": [9], "age": [{"lo": 997, "hi": 999}]},
        variable_measure={"kids": "ordinal"},
    )
    return table


def test_an_spss_file_has_its_labels_orders_and_missing_codes(survey):
    table = rt.read_table("t.sav")
    expected = pd.read_spss("t.sav")
    for name in survey:
        assert values(table, name) == values(expected, name)
    assert table["kids"].cat.categories.tolist() == ["0", "1", "2 or more"]
    assert values(rt.read_table("t.sav", numeric="sex"), "sex") == survey["sex"].tolist()


def test_a_model_of_an_spss_file_scores_its_labels_and_its_codes(survey, cli):
    assert cli("fit", "t.sav", "--target", "died", "--out", "out", "--model", "tree").code == 0
    assert "Sex is male" in Path("out/report.md").read_text()
    assert "sex is male" in Path("out/rules.txt").read_text()
    rt.read_table("t.sav").to_csv("labels.csv", index=False)
    for path in "t.sav", "labels.csv":
        predicted = pd.read_csv(io.StringIO(cli("predict", "out/model.json", path).out))
        assert predicted["prediction"].eq("dead").tolist() == survey["died"].eq(1).tolist()
    Path("codes.csv").write_text("sex,kids,age\n1,9,998\n")
    explained = json.loads(cli("explain", "out/model.json", "codes.csv", "--row", 0, "--json").out)
    assert explained["values"] == {"sex": "male", "kids": None}


def test_stata_and_sas_files(tmp_path):
    table = pd.DataFrame(
        {
            "sex": pd.Categorical(["male", "female", None]),
            "x": [1.5, np.nan, 3],
            "seen": pd.to_datetime(["2024-01-31"] * 3),
            "town": ["Rome", "", "Zürich"],
        }
    )
    table.to_stata(tmp_path / "t.dta", write_index=False, version=118, variable_labels={"x": "X!"})
    pyreadstat.write_xport(
        table.astype({"sex": object}), str(tmp_path / "t.xpt"), column_labels={"x": "X!"}
    )
    for name in "t.dta", "t.xpt":
        found = rt.read_table(tmp_path / name)
        expected = table.replace("", None)
        assert [values(found, name) for name in table] == [values(expected, name) for name in table]
        model = rt.TreeClassifier().fit(found, list("aab"))
        assert model.tree_.reader_labels("x") == "X!"


def test_a_labelled_code_among_numbers_is_reported(tmp_path):
    labels = {"x": {88: "refused"}}
    pyreadstat.write_dta(
        pd.DataFrame({"x": [30, 88, 52]}), str(tmp_path / "t.dta"), variable_value_labels=labels
    )
    with pytest.warns(rt.RuletreeWarning, match="also its 88, which is labelled 'refused'"):
        assert values(rt.read_table(tmp_path / "t.dta")) == [30, 88, 52]


@pytest.mark.parametrize("suffix", [".sav", ".por", ".dta", ".sas7bdat", ".xpt", ".xls", ".xlsx"])
def test_another_format_under_such_a_name_is_refused(suffix, tmp_path):
    (tmp_path / f"t{suffix}").write_text("a,b\n1,2\n" * 200)
    with pytest.raises(rt.RuletreeError, match="cannot be read as"):
        rt.read_table(tmp_path / f"t{suffix}")
