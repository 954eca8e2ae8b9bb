import gzip
import random
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from reading import column
from support import CANCER, LOANS

import ruletree as rt
from ruletree.data.reading import delimited as text_source


def text_form(change=str, encoding="utf-8", name="table.csv", **options):
    def write(table, folder):
        content = change(table.to_csv(**{"index": False, "lineterminator": "\n"} | options)).encode(
            encoding
        )
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return folder / name

    return write


def workbook(table, folder):
    table.to_excel(folder / "table.xlsx", index=False, startrow=2, startcol=1)
    book = openpyxl.load_workbook(folder / "table.xlsx")
    book.active["A1"] = "Export, third quarter"
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


def parquet(table, folder):
    table.set_axis(table.index[::-1].tolist()).to_parquet(folder / "table.parquet")
    return folder / "table.parquet"


FORMS = {
    "semicolons and decimal commas": text_form(sep=";", decimal=","),
    "quoted decimal commas": text_form(decimal=","),
    "tabs": text_form(sep="\t"),
    "byte-order mark and quotes": text_form(encoding="utf-8-sig", quoting=1),
    "crlf": text_form(lineterminator="\r\n"),
    "cr": text_form(lineterminator="\r"),
    "spaces after separators": text_form(lambda text: text.replace(",", ", ")),
    "empty rows": text_form(
        lambda text: ",,\n" + text.replace("\n", "\n\n,,,\n" + "," * 60 + "\n", 5) + "\n,\n"
    ),
    "trailing separators": text_form(lambda text: text.replace("\n", ",\n")),
    "title": text_form(lambda text: "Export\n\n" + text),
    "title with separators": text_form(
        lambda text: "Export, third quarter; final\nMade on 2024-01-31,,,,\n" + text
    ),
    "title above semicolons": text_form(
        lambda text: "Export, 3; final\n" + text, sep=";", decimal=","
    ),
    "gzip": text_form(name="table.csv.gz"),
    "workbook": workbook,
    "parquet": parquet,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("clean", [LOANS, CANCER], ids=["loans", "cancer"])
@pytest.mark.sweep(quick=4)
def test_each_form_gives_the_table_and_the_rules_of_the_clean_file(clean, form, tmp_path):
    expected = pd.read_csv(clean, keep_default_na=False)[:250]
    found = rt.read_table(FORMS[form](expected, tmp_path))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert simplified_rules(found) == simplified_rules(expected)


def simplified_rules(table):
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    return str(rt.simplify(rt.TreeClassifier().fit(X, y), X, y))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", "?", "#N/A", "null", "", "2"], [1, None, None, None, None, None, 2]),
        (["None", "Mild", "NA"], ["None", "Mild", "NA"]),
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["$1,200", "$15", "($3.50)", "-$4"], [1200, 15, -3.5, -4]),
        (["1.200,50 €", "3 €"], [1200.5, 3]),
        (["1\u00a0200", "−5", "1'000'000"], [1200, -5, 1e6]),
        (["12%", "0", "7,5 %"], [12, 0, 7.5]),
        (["1e-3", ".5", "+2."], [0.001, 0.5, 2]),
        (
            ["2024-01-31", "2024-02-01T23:59:00"],
            [pd.Timestamp(2024, 1, 31), pd.Timestamp(2024, 2, 1)],
        ),
        (["01/02/2024", "31/01/2024"], [pd.Timestamp(2024, 2, 1), pd.Timestamp(2024, 1, 31)]),
        (
            ["3 Mar 2024", "March 4, 2024", "05.03.2024"],
            list(pd.date_range("2024-03-03", periods=3)),
        ),
        ([" yes ", "yes", "no"], ["yes", "yes", "no"]),
    ],
)
def test_cells_are_read_as_meant(read, cells, expected):
    assert [None if pd.isna(value) else value for value in read(column(*cells))["x"]] == expected


@pytest.mark.parametrize(
    ("content", "message", "option", "first"),
    [
        (column("1,200", "3,400"), "'x', '1,200' on line 2 .*--decimal", {"decimal": ","}, 1.2),
        (
            column("01/02/2024", "03/04/2024"),
            "'01/02/2024' on line 2 .*--dates",
            {"dates": "mdy"},
            pd.Timestamp(2024, 1, 2),
        ),
        (
            column(*range(30), "unknown"),
            "'x' holds numbers, but has 'unknown' on line 32.*--na-values",
            {"na_values": ["unknown"]},
            0,
        ),
        (column("5%", "0.07"), "'x' mixes units.*--categorical", {"categorical": ["x"]}, "5%"),
        (column("Zürich", "Genf").encode("cp1252"), "--encoding", {"encoding": "cp1252"}, "Zürich"),
        (column("a", "b").encode("utf-16"), "--encoding", {"encoding": "utf-16"}, "a"),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(read, content, message, option, first):
    with pytest.raises(rt.RuletreeError, match=message):
        read(content)
    assert read(content, **option)["x"][0] == first


def test_case_variants_are_merged_with_a_message(read):
    with pytest.warns(rt.RuletreeWarning, match="'x'.*'YES' on line 3 as 'yes'.*--keep-case"):
        assert set(read(column("yes", "YES", "yes", "no"))["x"]) == {"yes", "no"}
    assert set(read(column("yes", "YES", "no"), keep_case=True)["x"]) == {"yes", "YES", "no"}


def test_numbers_beside_a_common_word_become_categories_with_a_message(read):
    with pytest.warns(rt.RuletreeWarning, match=r"'x' is read as categories.*'3\+'"):
        assert read(column(0, 1, 2, "3+"))["x"].tolist() == ["0", "1", "2", "3+"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,a\n1,2,3\n", "line 1 has 2 columns named 'a'"),
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "Line 4 has 2 cells"),
        ('a,b\n"x\ny",2\n4,5,6\n7,8\n', "Line 4 has 3 cells"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "Line 2 has 3 cells"),
        ('a,b\n1,"2\n3,4\n', "line 2 has a quote out of place"),
        ("\n,,\n", "empty"),
        (",".join(map("c{}".format, range(20_001))), "limit of 20,000 columns"),
    ],
    ids=range(7),
)
def test_a_broken_layout_is_named_with_its_line(read, content, message):
    with pytest.raises(rt.RuletreeError, match=message):
        read(content)


def test_a_title_as_wide_as_the_table(read):
    assert list(read("Loans, 2024\nage,class\n" + "30,good\n41,bad\n" * 5).columns) == [
        "age",
        "class",
    ]


def test_a_sheet_is_chosen_by_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name in "first", "second":
            pd.DataFrame({name: [1.234, 2.345], "day": pd.Timestamp(2024, 1, 2)}).to_excel(
                book, sheet_name=name, index=False
            )
    assert rt.read_table(tmp_path / "book.xlsx", sheet="second").iloc[0].to_dict() == {
        "second": 1.234,
        "day": pd.Timestamp(2024, 1, 2),
    }
    with pytest.raises(rt.RuletreeError, match="Close matches: 'second'"):
        rt.read_table(tmp_path / "book.xlsx", sheet="secnd")


def test_fit_says_how_it_read_standard_input(cli):
    run = cli(
        "fit",
        "-",
        "--target",
        "y",
        "--out",
        "out",
        stdin=b"x;y\n" + b"1,5;a\n2,5;b\n" * 20 + b"3;\n4;NA\n",
    )
    assert "numbers from 1.5 to 4 ('1,5' is 1.5)" in run.err
    assert "Left out 2 rows with no target, first on line 42" in run.err


def test_predict_reads_by_the_schema_in_blocks_and_a_failure_leaves_the_old_file(cli, monkeypatch):
    monkeypatch.setattr(text_source, "PIECE_LENGTH", 30)
    rt.save(
        rt.TreeClassifier().fit(
            pd.DataFrame({"code": ["007", "7", "x"] * 9, "n": np.arange(27) % 2}),
            ["a", "b", "c"] * 9,
        ),
        "model.json",
    )
    rows = b"code,n\n" + b"007,1\n7,-2\n" * 20
    assert cli("predict", "model.json", "-", "--out", "out.csv", stdin=rows).code == 0
    assert pd.read_csv("out.csv")["prediction"].tolist() == ["a", "b"] * 20
    before = Path("out.csv").read_bytes()
    assert cli("predict", "model.json", "-", "--out", "out.csv", stdin=rows + b"1,2,3\n").code == 2
    assert Path("out.csv").read_bytes() == before
    assert sorted(path.name for path in Path().iterdir()) == ["model.json", "out.csv"]


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
@pytest.mark.parametrize(
    "form", ["tabs", "semicolons and decimal commas", "gzip", "workbook", "parquet"]
)
@pytest.mark.slow
def test_a_damaged_table_gives_a_table_or_our_own_error(form, tmp_path):
    table = pd.read_csv(LOANS)[:6].iloc[:, :5].assign(share=0.25, day="2024-01-31")
    path = FORMS[form](table, tmp_path)
    original = path.read_bytes()
    pieces = [
        *(sign.encode() for sign in '",;\n\r\t\0%-/$ '),
        b"\xff",
        b"1e999",
        b"",
        "²٣".encode(),
    ]
    dice = random.Random(0)
    outcomes = set()
    for _ in range(250):
        content = bytearray(original)
        for _ in range(dice.randrange(4)):
            start = dice.randrange(len(content) + 1)
            content[start : start + dice.choice([0, 1, 1, 9, 400])] = dice.choice(pieces)
        path.write_bytes(content)
        try:
            outcomes.add(type(rt.read_table(path)))
        except rt.RuletreeError as error:
            outcomes.add(type(error))
    assert outcomes == {pd.DataFrame, rt.RuletreeError}


@pytest.mark.parametrize(
    "typed", ["Past due", "past\u00a0due", "past  due", "past due.", "ｐａｓｔ due"]
)
def test_a_category_that_is_typed_another_way_is_one_category(typed, tmp_path):
    (tmp_path / "table.csv").write_text(
        f"state,n\npast due,1\npast due,2\npaid,3\n{typed},4\n", "utf-8"
    )
    with pytest.warns(rt.RuletreeWarning, match="on line 5 as 'past due'"):
        assert rt.read_table(tmp_path / "table.csv")["state"].tolist() == [
            "past due",
            "past due",
            "paid",
            "past due",
        ]


def test_predict_finds_a_column_in_another_case_but_never_takes_one_twice(cli):
    X = pd.DataFrame({"age": [0, 0, 1, 1] * 3, "Age": [0, 1, 0, 1] * 3})
    for name, y in ("one", X["age"]), ("both", X["age"] & X["Age"]):
        rt.save(rt.TreeClassifier(criterion="gini", pruning=None).fit(X, y), name)
    run = cli("predict", "one", "-", stdin=b"AGE,n\n1,5\n0,6\n")
    assert [line.split(",")[2] for line in run.out.split()] == ["prediction", "1", "0"]
    assert "'AGE' is read as 'age'" in run.err
    assert "no column 'age'" in cli("predict", "both", "-", stdin=b"Age,n\n1,5\n0,6\n").err


@pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")
def test_an_unusual_first_row_does_not_become_the_header(read):
    pets = "name,species\nNemo,fish\n" + "".join(
        f"n{i},{['dog', 'cat'][i % 2]}\n" for i in range(30)
    )
    assert read(pets).iloc[0].to_dict() == {"name": "Nemo", "species": "fish"}
    scores = "name,score\nAnn,absent\n" + "".join(f"n{i},{i}\n" for i in range(30))
    assert read(scores, na_values="absent")["score"].isna().tolist() == [True] + [False] * 30
    with pytest.raises(rt.RuletreeWarning, match="Line 2 is read as the header"):
        read(scores)


@pytest.mark.parametrize("decimal", [None, ","])
def test_stored_numbers_ignore_the_decimal_mark_of_text(decimal, tmp_path):
    table = pd.DataFrame({"stored": [1.234, 2.345], "text": ["1,5", "2.000,5"]})
    table.to_parquet(tmp_path / "t.parquet")
    table.assign(mixed=[1.234, "1,5"]).to_excel(tmp_path / "t.xlsx", index=False)
    expected = {"stored": [1.234, 2.345], "text": [1.5, 2000.5]}
    assert rt.read_table(tmp_path / "t.parquet", decimal=decimal).to_dict("list") == expected
    expected["mixed"] = [1.234, 1.5]
    assert rt.read_table(tmp_path / "t.xlsx", decimal=decimal).to_dict("list") == expected


def test_na_values_are_texts_or_numbers(read):
    content = column(1, -999, "absent", 2)
    assert read(content, na_values=[-999, "absent"])["x"].dropna().tolist() == [1, 2]


def test_a_model_keeps_the_texts_that_stood_for_missing_values(cli):
    Path("t.csv").write_text("x,y\n" + "-999,a\n1,b\n2,b\n3,a\n4,a\n" * 20)
    assert cli("fit", "t.csv", "--target", "y", "--na-values=-999", "--out", "out").code == 0
    assert "this row: missing" in cli("explain", "out/model.json", "t.csv", "--row", 0).out
    assert cli("predict", "out/model.json", "t.csv").out.splitlines()[1].startswith("-999,a,a,")
