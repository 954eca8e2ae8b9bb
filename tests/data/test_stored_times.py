"""Dates, durations and other values that a file stores under a format. They are synthetic."""

from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlwt
from reading import values

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")
DAYS = pd.to_datetime(["1955-07-01", "2020-01-01", None, "2021-07-01"])
EXPECTED = [None if day is pd.NaT else day for day in DAYS]
WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}


def stored(folder, suffix, numbers, shown):
    path = folder / f"t.{suffix}"
    table = pd.DataFrame({"x": np.asarray(numbers, float), "n": 1.0})
    WRITERS[suffix](table, str(path), variable_format={"x": shown})
    return path


def workbook(path, cells, formats):
    if path.suffix == ".xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("Sheet")
        sheet.write(0, 0, "x")
        for row, (value, shown) in enumerate(zip(cells, formats, strict=True), 1):
            sheet.write(row, 0, value, xlwt.easyxf(num_format_str=shown))
    else:
        book = openpyxl.Workbook()
        book.active.append(["x"])
        for row, (value, shown) in enumerate(zip(cells, formats, strict=True), 2):
            cell = book.active.cell(row, 1, value)
            cell.number_format = shown if isinstance(shown, str) else "0"
            if isinstance(shown, int):
                cell._style.numFmtId = shown
    book.save(path)
    return path


@pytest.mark.parametrize("unit", ["tc", "td", "tw", "tm", "tq", "th"])
def test_statas_periods_are_the_dates_that_pandas_reads(unit, tmp_path):
    table = pd.DataFrame({"x": pd.date_range("1950-01-03", "2030-01-01", 50).normalize()})
    table.to_stata(tmp_path / "t.dta", convert_dates={"x": unit}, write_index=False)
    assert values(rt.read_table(tmp_path / "t.dta")) == values(pd.read_stata(tmp_path / "t.dta"))


@pytest.mark.parametrize(
    ("suffix", "origin", "unit", "formats"),
    [
        ("dta", "1960", "D", ["%tdDD/NN/CCYY", "%-td", "%dN/D/Y", "%tdMon_dd,_CCYY"]),
        ("dta", "1960", "ms", ["%tcCCYY-NN-DD_HH:MM", "%tC", "%tcHH:MM_DD/NN/CCYY"]),
        ("xpt", "1960", "D", ["MONYY7", "WORDDATE18", "YYQ6", "JULIAN7", "DDMMYYP10", "YEAR4"]),
        ("xpt", "1960", "s", ["DATETIME20", "DTDATE9", "E8601DN10", "NLDATM30"]),
        ("sav", "1582-10-14", "s", ["MOYR8", "QYR8", "WKYR10", "EDATE10", "DATETIME20"]),
    ],
)
def test_a_date_is_one_in_any_display_format(suffix, origin, unit, formats, tmp_path):
    counts = (DAYS.to_numpy("datetime64[s]") - np.datetime64(origin)) / np.timedelta64(1, unit)
    for shown in formats:
        assert values(rt.read_table(stored(tmp_path, suffix, counts, shown))) == EXPECTED, shown


@pytest.mark.parametrize(
    ("suffix", "shown"),
    [("dta", "%9.0g"), ("dta", "%ty"), ("sav", "WKDAY3"), ("sav", "MONTH3"), ("xpt", "DOLLAR8")],
)
def test_other_formats_leave_numbers(suffix, shown, tmp_path):
    assert values(rt.read_table(stored(tmp_path, suffix, [1, 5], shown))) == [1, 5]


def test_a_date_beyond_any_calendar_is_refused(tmp_path):
    with pytest.raises(rt.RuletreeError, match="outside the years"):
        rt.read_table(stored(tmp_path, "dta", [1, 1e30], "%td"))


@pytest.mark.parametrize("number", [27, 31, 36, 50, 57, 58])
def test_excels_asian_formats_are_dates(number, tmp_path):
    path = workbook(tmp_path / "t.xlsx", [45322, 45323], [number] * 2)
    assert values(rt.read_table(path)) == [datetime(2024, 1, 31), datetime(2024, 2, 1)]


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: stored(folder, "sav", [3600, 90_000], "DTIME11"),
        lambda folder: stored(folder, "sav", [3600, 90_000], "TIME8"),
        lambda folder: stored(folder, "xpt", [3600, 90_000], "TIME8"),
        lambda folder: workbook(folder / "t.xls", [1 / 24, 25 / 24], ["[h]:mm"] * 2),
        lambda folder: workbook(folder / "t.xlsx", [1 / 24, 25 / 24], ["[h]:mm"] * 2),
    ],
)
def test_a_duration_keeps_its_days_and_is_refused_as_in_a_frame(write, tmp_path):
    table = rt.read_table(write(tmp_path))
    assert values(table) == [timedelta(hours=1), timedelta(hours=25)]
    with pytest.raises(rt.RuletreeError, match="'x' holds times or durations"):
        rt.TreeClassifier().fit(table, ["a", "b"])
    assert rt.read_table(write(tmp_path), categorical="x")["x"].nunique() == 2


@pytest.mark.filterwarnings("default::ruletree.RuletreeWarning")
@pytest.mark.parametrize("cells", [[b"yes", b"no"], [[1], [2]], [{"a": 1}, {"a": 2}]])
def test_bytes_and_lists_are_refused_as_in_a_frame(cells, cli):
    pd.DataFrame({"x": cells * 10, "n": [1, 2] * 10, "y": ["a", "b"] * 10}).to_parquet("t.parquet")
    fit = ["fit", "t.parquet", "--target", "y", "--model", "tree", "--out", "o"]
    assert "'x' holds bytes or lists" in cli(*fit).err
    assert list(rt.read_table("t.parquet", ignore="x")) == ["n", "y"]
    rt.save(rt.TreeClassifier().fit({"x": ["yes", "no"] * 9}, ["a", "b"] * 9), "m.json")
    assert "'x' holds bytes or lists" in cli("predict", "m.json", "t.parquet").err


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m-%d-%Y", "%d.%m.%Y"])
def test_dates_that_a_spreadsheet_half_converted_are_refused(form, tmp_path):
    days = pd.date_range("2023-01-01", periods=40, freq="3D").to_pydatetime()
    cells = [
        day.strftime(form) if day.day > 12 else datetime(2023, day.day, day.month) for day in days
    ]
    with pytest.raises(rt.RuletreeError, match=r"column 'x'.*on line 6.*swapped"):
        rt.read_table(workbook(tmp_path / "t.xlsx", cells, ["dd/mm/yyyy"] * 40))
    typed = [*days[:-1], days[-1].strftime(form)]
    assert values(rt.read_table(workbook(tmp_path / "t.xlsx", typed, ["d/m/yy"] * 40))) == [*days]


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls"])
def test_currencies_in_formats_must_agree(name, tmp_path):
    for other in "[$¥-411]#,##0", '"$"#,##0', "#,##0 [$kr-41D]":
        with pytest.raises(rt.RuletreeError, match=r"'x' mixes units: €5 on line 2, but .*line 3"):
            rt.read_table(workbook(tmp_path / name, [5, 700], ["#,##0 [$€-407]", other]))
    alike = ["#,##0 [$€-407]", '"€"0', "[$EUR] 0", "[$-409]0", "General"]
    assert values(rt.read_table(workbook(tmp_path / name, [5] * 5, alike))) == [5] * 5


@pytest.mark.parametrize("cell", ["D2", "D18", "AB18"])
def test_a_stray_cell_is_named(cell, tmp_path):
    book = openpyxl.Workbook()
    for row in [["age", "bmi", "ill"], *([20 + row, 22 + row % 7, row % 2] for row in range(40))]:
        book.active.append(row)
    book.active[cell] = "."
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(rt.RuletreeError, match=f"Cell {cell} has '.'"):
        rt.read_table(tmp_path / "t.xlsx")


def test_a_stated_encoding_overrides_an_old_stata_files_own(tmp_path):
    for encoding, options in ("utf-8", {"encoding": "utf-8"}), ("latin-1", {}):
        table = pd.DataFrame({"x": ["Köln".encode(encoding).decode("latin-1")]})
        table.to_stata(tmp_path / "t.dta", version=117, write_index=False)
        assert values(rt.read_table(tmp_path / "t.dta", **options)) == ["Köln"]
