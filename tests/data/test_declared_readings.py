"""What a file, a flag or a dictionary declares is followed. The rows are synthetic."""

import csv
import io
from pathlib import Path

import pandas as pd
import pytest
from reading import column, values

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")


def arff(folder, declarations, rows):
    attributes = "".join(f"@attribute {text}\n" for text in declarations)
    (folder / "t.arff").write_text(f"@relation r\n{attributes}@data\n{rows}")
    return rt.read_table(folder / "t.arff")


@pytest.mark.parametrize(
    "cells",
    [["AA", "Aa", "aa"], ["Bb", "bb", "untyped"], ["AaBb", "aabb", "AAbb"], ["M", "m", "?"]],
)
def test_categories_that_only_case_tells_apart_stay_apart(cells, read):
    assert values(read(column(*cells))) == cells


def test_declared_categories_are_never_merged(read, tmp_path):
    cells = ["mg", "Mg", "kg"]
    (tmp_path / "d.csv").write_text("column,type\nx,category\n")
    pd.DataFrame({"x": pd.Categorical(cells)}).to_parquet(tmp_path / "t.parquet")
    pd.DataFrame({"x": pd.Categorical(cells)}).to_stata(tmp_path / "t.dta")
    for table in [
        read(column(*cells), categorical="x"),
        read(column(*cells), ordered="x"),
        read(column(*cells), dictionary=tmp_path / "d.csv"),
        rt.read_table(tmp_path / "t.parquet"),
        rt.read_table(tmp_path / "t.dta"),
        arff(tmp_path, ["x {mg,Mg,kg}"], "\n".join(cells)),
    ]:
        assert values(table) == cells


@pytest.mark.filterwarnings("default::ruletree.RuletreeWarning")
def test_a_model_keeps_case_apart_and_its_dictionary_merges_again(cli):
    Path("t.csv").write_text("g,s,y\n" + "AA,yes,a\nAa,Yes,b\nAA,no,a\nAa,no,b\nBB,yes,a\n" * 10)
    fit = ["fit", "t.csv", "--target", "y", "--model", "tree", "--out"]
    cli(*fit, "o")
    cli(*fit, "again", "--dictionary", "o/dictionary.csv")
    assert Path("again/model.json").read_text() == Path("o/model.json").read_text()
    assert "unknown values" in cli("predict", "o/model.json", "-", stdin=b"g,n\nbb,1\n").err


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ('"MM.dd.yyyy"', "01.02.2024"),
        ("MM/dd/yyyy", "01/02/2024"),
        ("'yyyyMMdd' % compact", "20240102"),
        ('"yy-MM-dd"', "24-01-02"),
        ("\"yyyy-dd-MM'T'HH:mm:ss.SSS\"", "2024-02-01T10:30:00.250"),
        ('"EEE, d MMM yyyy h:mm a"', "'Tue, 2 Jan 2024 1:05 PM'"),
        ("", "2024-01-02T10:30:00"),
    ],
)
def test_an_arff_date_is_read_as_declared(pattern, text, tmp_path):
    table = arff(tmp_path, [f"x date {pattern}", "n real"], f"{text},1\n?,2\n")
    assert values(table) == [pd.Timestamp(2024, 1, 2), None]


def test_an_arff_date_in_another_form_is_refused(tmp_path):
    with pytest.raises(rt.RuletreeError, match=r"'x' has '31.01.2024' on line 5"):
        arff(tmp_path, ['x date "MM.dd.yyyy"'], "01.02.2024\n31.01.2024\n")


@pytest.mark.parametrize("gap", [",", "\t", " , ", "\t ", ",\t"])
def test_arff_cells_with_either_quote_between_commas_or_tabs(gap, tmp_path):
    cells = {
        "'5\" disk'": '5" disk',
        '"it\'s"': "it's",
        "'a,\tb'": "a,\tb",
        "'\"x\"'": '"x"',
        "c": "c",
    }
    rows = "".join(gap.join([cell, "1", cell]) + " \n" for cell in cells)
    table = arff(tmp_path, ["x string", "n real", "z string"], rows)
    assert values(table) == values(table, "z") == list(cells.values())


@pytest.mark.parametrize(
    "rows",
    [
        'a,Rome,1\nb,",2\nc,",3\n',
        'a,Rome,1\n",Oslo,2\nb,Bern,4\n",Riga,3\n',
        'a,Rome,1\r\nb,Oslo,"\r\nc,Riga,"\r\n',
    ],
)
def test_ditto_marks_do_not_join_rows(rows, read):
    with pytest.raises(rt.RuletreeError, match="Line 3 has a cell with only a ditto mark"):
        read("name,town,n\n" + rows)


def test_cells_with_line_ends_and_separators_are_no_ditto_marks(read):
    cells = ["a,\nb,", ",\nb", "\na\n", 'x",\n,"y']
    text = io.StringIO()
    csv.writer(text).writerows([["x", "z"], *([cell, cell] for cell in cells)])
    assert values(read(text.getvalue(), header_line=1)) == [cell.strip() for cell in cells]


@pytest.mark.filterwarnings("default::ruletree.RuletreeWarning")
def test_a_number_for_missing_values_matches_however_it_is_written(read, cli):
    assert values(read(column("-999,0", "1,5", "-999"), na_values=[-999])) == [None, 1.5, None]
    table = read("x,y\n" + "-999,a\n1,b\n2,b\n3,a\n4,a\n" * 20, na_values=[-999])
    rt.save(rt.TreeClassifier().fit(table[["x"]], table["y"]), "m.json")
    assert (
        "this row: missing" in cli("explain", "m.json", "-", "--row", 0, stdin=b"x\n-999.0\n").out
    )


def test_a_dictionary_names_columns_as_predict_does(read, tmp_path):
    def columns(lines, content="age,debt\n30,5\n"):
        (tmp_path / "d.csv").write_text(f"column,type\n{lines}\n")
        return list(read(content, dictionary=tmp_path / "d.csv"))

    assert columns("Age,ignore") == ["debt"]
    assert columns("Age,ignore", "age,Age\n30,5\n") == ["age"]
    for lines, content in ("agee,ignore", "age,n\n3,5\n"), ("AGE,ignore", "age,Age\n3,5\n"):
        with pytest.raises(rt.RuletreeError, match=r"Close matches.*Correct the dictionary's line"):
            columns(lines, content)
    with pytest.warns(rt.RuletreeWarning, match="lines for 'postcode' are not used"):
        assert columns("postcode,ignore") == ["age", "debt"]


def test_a_missing_code_names_its_column_likewise(read):
    assert values(read("age,n\n9,9\n30,9\n", na_values="Age=9"), "age") == [None, 30]
    with pytest.raises(rt.RuletreeError, match="Close matches: 'age'"):
        read("age,n\n9,9\n30,9\n", na_values="agee=9")
