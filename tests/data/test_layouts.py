"""Text files, however they are laid out. The csv module is the oracle for quoting."""

import csv
import gzip
import io
import pickle
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from reading import values

import ruletree as rt
from ruletree.data.reading import delimited as text_source
from ruletree.data.reading.grid import open_grid
from ruletree.data.reading.options import ReadOptions
from ruletree.export.spreadsheet import to_csv

pytestmark = pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")

ROWS = [[20 + 7 * row % 50, 1.5 + row, "abc"[row % 3]] for row in range(12)]
TABLE = pd.DataFrame(ROWS, columns=["age", "dose", "ward"])
BODY = "".join(f"{age},{dose},{ward}\n" for age, dose, ward in ROWS)


def messy_rows(dice):
    pieces = ["a", "7", " ", ",", ";", '"', "\n", "\r\n", "é", "漢", "'", "\t", "=", "-", "\\"]
    return [
        ["x" + "".join(dice.choices(pieces, k=dice.randrange(5))) for _ in range(3)]
        for _ in range(dice.randrange(1, 40))
    ]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.sweep(quick=16)
def test_cells_and_lines_are_those_of_the_csv_module_wherever_a_piece_ends(
    seed, tmp_path, monkeypatch
):
    dice = random.Random(seed)
    separator = dice.choice(",;\t|")
    end = dice.choice(["\n", "\r\n", "\r"])
    text = separator.join("abc") + end
    for row in messy_rows(dice):
        line = io.StringIO()
        csv.writer(line, delimiter=separator, quoting=dice.choice([0, 1])).writerow(row)
        plain = line.getvalue()[:-2]
        text += dice.choice(["", "", " "]) + plain + dice.choice(["", "", separator]) + end
        text += dice.choice(["", "", end, separator * 4 + end, f"5'11\"{separator * 2}1{end}"])
    text = text.removesuffix(dice.choice(["", end]))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    expected = {}
    line = 1
    for cells in reader:
        if line > 1 and any(cells):
            expected[line] = cells[:3]
        line = reader.line_num + 1
    (tmp_path / "t.csv").write_bytes(text.encode())
    monkeypatch.setattr(text_source, "PIECE_LENGTH", dice.choice([1, 7, 50, 10_000]))
    with open_grid(tmp_path / "t.csv", ReadOptions(separator=separator, header_line=1)) as grid:
        found = grid.whole().texts(grid.names)
    assert found.T.to_dict("list") == expected


@pytest.mark.parametrize("seed", range(5))
def test_predict_writes_what_the_writer_of_frames_would(seed, cli):
    dice = random.Random(seed)
    starts = ["x", "=", "-", "+", "@", "-1", "-.5", "+1 ", "\u00a0=", "\t"]
    rows = [[dice.choice(starts) + cell[1:] for cell in row] for row in messy_rows(dice)]
    table = pd.DataFrame(rows, columns=["=a", "b,", "c"]).assign(n=range(len(rows)))
    table.to_csv("t.csv", index=False, quoting=1)
    model = rt.TreeRegressor().fit({"n": [0, 9] * 20}, [1e-9, 3] * 20)
    rt.save(model, "m")
    cli("predict", "m", "t.csv", "--out", "out.csv", "--header-line", 1, "--separator", ",")
    rules = rt.to_rules(model)
    table = table.assign(prediction=model.predict(table[["n"]]), rule=rules.apply(table) + 1)
    assert Path("out.csv").read_bytes() == to_csv(table).encode()


@pytest.mark.parametrize(
    "content",
    [
        "age dose ward\n" + BODY.replace(",", " "),
        "  age   dose \t ward  \n" + BODY.replace(",", "    ").replace("\n", " \n  "),
        '"age" "dose" "ward"\r\n' + BODY.replace(",", " ").replace(".", ","),
        "Doses\n\nage dose ward\n" + BODY.replace(",", " "),
    ],
)
def test_columns_that_spaces_separate(content, read):
    pd.testing.assert_frame_equal(read(content), TABLE)


def test_rs_write_table_has_row_names_without_a_heading(read):
    content = '"age" "town"\n"1" 30 "New York"\n"2" 41 "Rome"\n"3" 52 "San  José"\n"4" 9 ""\n'
    table = read(content)
    assert list(table) == ["column 1", "age", "town"]
    assert values(table, "town") == ["New York", "Rome", "San  José", None]


@pytest.mark.parametrize(
    "content",
    [
        "town\nNew York\nSan José\nSan Diego\n",
        "full name\nname one\nname two\n",
        "address\n12 High Street\n7 Mill Lane\n9 Park Road\n",
        "date of birth\n3 Mar 1990\n14 Apr 1985\n",
    ],
)
def test_one_column_with_spaces_stays_one(content, read):
    assert read(content).shape == (content.count("\n") - 1, 1)


def test_a_file_without_a_header_keeps_its_first_row(read):
    with pytest.warns(rt.RuletreeWarning, match="no header.*--names"):
        table = read(BODY)
    pd.testing.assert_frame_equal(
        table, TABLE.set_axis(["column 1", "column 2", "column 3"], axis=1)
    )
    pd.testing.assert_frame_equal(read(BODY, header_line=0), table)
    pd.testing.assert_frame_equal(read(BODY, names=list(TABLE)), TABLE)
    pd.testing.assert_frame_equal(read("age,dose,ward\n" + BODY, names=list(TABLE)), TABLE)
    with pytest.warns(rt.RuletreeWarning, match="--names replaces it"):
        pd.testing.assert_frame_equal(read("A,B,C\n" + BODY, names=list(TABLE)), TABLE)
    with pytest.raises(rt.RuletreeError, match="gives 2 names, but the table has 3 columns"):
        read(BODY, names=["age", "dose"])


@pytest.mark.parametrize("header", ["2019,2020,2021", "0,1,2"])
def test_a_header_of_years_or_positions_is_still_one(header, read):
    with pytest.warns(rt.RuletreeWarning, match="is read as the header.*--header-line 0"):
        assert list(read(f"{header}\n5,3,9\n2,8,1\n7,7,4\n")) == header.split(",")


def test_the_commands_take_names_for_a_file_without_a_header(cli):
    Path("t.data").write_text(BODY * 5)
    assert (
        "name its columns with --names"
        in cli("fit", "t.data", "--target", "ward", "--out", "o").err
    )
    names = ["--names", "age,dose,ward"]
    assert cli("fit", "t.data", "--target", "ward", "--out", "o", *names).code == 0
    assert "with --names" in cli("predict", "o/model.json", "t.data").err
    assert len(cli("predict", "o/model.json", "t.data", *names).out.splitlines()) == 61


@pytest.mark.parametrize("units", ["years,mg/dL,", "(y),[mmol/L],-", "years,years,code", ",%,"])
def test_a_row_of_units_is_left_out(units, read):
    with pytest.warns(rt.RuletreeWarning, match="Line 2 is read as the columns' units"):
        pd.testing.assert_frame_equal(read(f"age,dose,ward\n{units}\n{BODY}"), TABLE)


AGES, DOSES = TABLE["age"].sum(), TABLE["dose"].sum()


@pytest.mark.parametrize("piece_length", [40, 10_000])
@pytest.mark.parametrize(
    "totals",
    ["Total,,", f"{AGES},{DOSES},Grand total:", f"\nSumme,{DOSES},", f"Total,{DOSES},\nMean,7,"],
)
def test_rows_of_totals_are_left_out(totals, piece_length, read, monkeypatch):
    monkeypatch.setattr(text_source, "PIECE_LENGTH", piece_length)
    with pytest.warns(rt.RuletreeWarning, match="of totals, from line 1[45]"):
        pd.testing.assert_frame_equal(read(f"age,dose,ward\n{BODY}{totals}\n"), TABLE)


def test_sums_without_a_label_are_totals_and_a_category_called_total_is_not(read):
    with pytest.warns(rt.RuletreeWarning, match="1 row of totals"):
        assert len(read(f"age,dose,ward\n{BODY}{AGES},{DOSES},\n")) == 12
    with pytest.warns(rt.RuletreeWarning, match="Line 14 says 'Total', but does not sum up"):
        assert len(read(f"age,dose,ward\n{BODY}50,2.5,Total\n")) == 13
    assert len(read(f"age,dose,ward\n30,1,Total\n{BODY},2.5,Total\n")) == 14
    assert len(read(f"age,dose,ward\n{BODY}50,2.5,\n")) == 13


ARFF = """% It's synthetic, and has 'a quote' in a comment.
@RELATION 'ward, visits'

@attribute age real
@attribute 'the dose' NUMERIC
@attribute "stage"{1, 2, 3}
@attribute note string
@attribute seen date "yyyy-MM-dd"
@attribute smokes {TRUE,FALSE}
@data
% A comment
030, 1.5, 1, 'a, b', "2024-01-31", TRUE
41,?,2,'it\\'s \\"x\\"',2024-02-01,FALSE

52,3,?,"plain",?,?
"""


def test_arff(tmp_path):
    (tmp_path / "t.arff.gz").write_bytes(gzip.compress(ARFF.encode()))
    table = rt.read_table(tmp_path / "t.arff.gz")
    assert {name: values(table, name) for name in table} == {
        "age": [30, 41, 52],
        "the dose": [1.5, None, 3],
        "stage": ["1", "2", None],
        "note": ["a, b", 'it\'s "x"', "plain"],
        "seen": [pd.Timestamp(2024, 1, 31), pd.Timestamp(2024, 2, 1), None],
        "smokes": [True, False, None],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF + "{0 1, 2 3}\n", "Line 16 is sparse"),
        (ARFF + "1,2\n", "Line 16 has 2 cells"),
        (ARFF + "1,2,3,'open,?,?\n", "line 16 has a quote"),
        ("a,b\n1,2\n", "Line 1 does not declare"),
        ("@attribute a real\n", "no line @data"),
    ],
    ids=range(5),
)
def test_a_broken_arff_file_is_named_with_its_line(content, message, tmp_path):
    (tmp_path / "t.arff").write_text(content)
    with pytest.raises(rt.RuletreeError, match=message):
        rt.read_table(tmp_path / "t.arff")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "latin-1", "utf-16"])
def test_a_binary_file_is_named_as_one_in_any_encoding(encoding, tmp_path):
    TABLE.to_feather(tmp_path / "feather")
    TABLE.to_parquet(tmp_path / "parquet")
    (tmp_path / "pickle").write_bytes(pickle.dumps(TABLE))
    with closing(sqlite3.connect(tmp_path / "sqlite")) as database:
        TABLE.to_sql("t", database)
    for path in tmp_path.iterdir():
        with pytest.raises(rt.RuletreeError, match="is a binary file"):
            rt.read_table(path, encoding=encoding)


@pytest.mark.parametrize(
    ("line", "count", "message"),
    [
        (",,,\n", 3_000_000, "2,000,000 empty ones"),
        (",", 13_000_000, "10,000,000 characters"),
        ("1" + "," * 30_000 + "\n", 1, "20,000 columns"),
        ("1," + "x" * 140_000 + "\n", 1, "131,072 characters"),
    ],
    ids=range(4),
)
def test_a_small_archive_of_much_text_is_refused_by_a_limit(line, count, message, tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(f"a,b\n1,2\n{line * count}".encode(), 1))
    with pytest.raises(rt.RuletreeError, match=message):
        rt.read_table(tmp_path / "t.gz")
