"""Cells that could be read in more than one way. The rows are synthetic."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reading import column, values

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")


def test_many_padded_amounts_name_the_flag_and_few_codes_do_not(read):
    amounts = [f"{amount:05}" for amount in range(460, 3000, 10)]
    with pytest.warns(rt.RuletreeWarning, match=r"254 codes.*'00460' on line 2.*--numeric 'x'"):
        assert values(read(column(*amounts))) == amounts
    assert values(read(column(*amounts), numeric="x")) == list(range(460, 3000, 10))
    assert values(read(column(*amounts), categorical="x")) == amounts
    assert values(read(column(*amounts[:12] * 20))) == amounts[:12] * 20


def test_numeric_names_the_line_of_a_word(read):
    with pytest.raises(rt.RuletreeError, match="'x' holds numbers, but has 'b' on line 3"):
        read(column("1", "b", "c"), numeric=["x"])
    with pytest.raises(rt.RuletreeError, match="both numeric and categories"):
        read(column("1"), numeric=["x"], categorical=["x"])


@pytest.mark.parametrize("text", ["1 Marble 20", "2 Decks 12", "3 Junior 2020", "Mayor 4, 2020"])
def test_a_word_that_starts_as_a_month_does_is_none(text, read):
    assert values(read(column(text, text))) == [text] * 2


@pytest.mark.parametrize(
    "text",
    [
        *("3 Sept 2024", "03-SEP-24", "03SEP2024", "3. September 2024", "3 septiembre 2024"),
        *("Tuesday, September 3rd, 2024", "2024年9月3日", "٢٠٢٤/٠٩/٠٣", "2024-09-03 11:05 pm"),
    ],
)
def test_a_date_in_any_usual_form(text, read):
    assert values(read(column(text, text))) == [pd.Timestamp(2024, 9, 3)] * 2


def test_digits_of_other_scripts_are_numbers(read):
    assert values(read(column("١٢٫٥", "１３．２５", "४", "5"))) == [12.5, 13.25, 4, 5]


def test_two_digit_years_never_split_a_column_silently(read):
    births = column("15/03/65", "20/04/71")
    with pytest.raises(rt.RuletreeError, match=r"'15/03/65' on line 2, whose century.*--latest-y"):
        read(births)
    assert read(births, latest_year=2024)["x"].dt.year.tolist() == [1965, 1971]
    assert read(column("15/03/98", "20/04/03"))["x"].dt.year.tolist() == [1998, 2003]
    assert read(column("15/03/1965", "20/04/71"))["x"].dt.year.tolist() == [1965, 1971]
    with pytest.warns(rt.RuletreeWarning, match="'20/04/66' on line 3 is read as 2066-04-20"):
        read(column("15/03/61", "20/04/66"))


def test_a_missing_code_is_for_one_column_and_matches_by_value(read):
    content = "stage;bili;site\n1;9;9\n9;2,5;a\n9,0;9,0;09\n2;11;b\n"
    table = read(content, na_values={"stage": [9], "site": 9}, categorical="site")
    assert values(table, "stage") == [1, None, None, 2]
    assert values(table, "bili") == [9, 2.5, 9, 11]
    assert values(table, "site") == [None, "a", None, "b"]
    with pytest.raises(rt.RuletreeError, match=r"no column 'stag'. Close matches: 'stage'"):
        read(content, na_values={"stag": [9]})


def test_a_code_for_every_column_is_reported_where_it_takes_real_values(read):
    with pytest.warns(rt.RuletreeWarning, match="'bili', 9 is read as missing in 2 rows.*COLUMN=9"):
        table = read("stage,bili\n1,9\n9,2.5\n2,9\n3,11\n1,3\n", na_values=["9"])
    assert values(table, "bili") == [None, 2.5, None, 11, 3]


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ([18, 45, 80, 999], "999"),
        ([18, 45, 80, 998, 999], "999"),
        ([0, 52000, 900000, -99], "-99"),
        ([-2.5, 0.1, 3, "-999.0"], "-999"),
    ],
)
def test_a_lone_code_far_from_the_rest_is_reported(cells, code, read):
    with pytest.warns(rt.RuletreeWarning, match=f"far from its other.*--na-values 'x={code}'"):
        assert values(read(column(*cells))) == list(map(float, cells))


@pytest.mark.parametrize(
    "cells", [[18, 45, 80, 99], [300, 640, 850, 999], [-120, -99, 40], [1, 2, 500]]
)
def test_a_value_among_the_others_is_not_taken_for_a_code(cells, read):
    assert values(read(column(*cells))) == cells


def test_a_value_beyond_a_detection_limit(read):
    content = column(*range(1, 30), "<0.5", "< 0.5", "≤1", ">90")
    with pytest.raises(rt.RuletreeError, match=r"'<0.5' on line 31. .*--detection-limit half"):
        read(content)
    assert values(read(content, detection_limit="half"))[-4:] == [0.25, 0.25, 0.5, 90]
    assert values(read(content, detection_limit="limit"))[-4:] == [0.5, 0.5, 1, 90]
    assert values(read(column("<18", ">=18"), detection_limit="half")) == ["<18", ">=18"]
    with pytest.warns(rt.RuletreeWarning, match="as categories.*--detection-limit"):
        read(column("<0,5", "1,5", "2"))


def test_a_spreadsheets_error_among_text_is_missing(read):
    with pytest.warns(rt.RuletreeWarning, match="'#N/A' on line 3 is read as missing"):
        assert values(read(column("a", "#N/A", "#REF!", "b"))) == ["a", None, None, "b"]


def test_a_model_reads_later_files_as_it_read_its_own(cli):
    random = np.random.default_rng(0)
    born = random.integers(50, 90, 300)
    crp = random.choice(["<0.5", "0.5", "3"], 300)
    stage = random.choice([1, 2, 9], 300)
    y = np.where((born < 70) & (crp == "<0.5") | (stage == 9), "a", "b")
    table = {"born": [f"15/03/{year}" for year in born], "crp": crp, "stage": stage, "y": y}
    pd.DataFrame(table).to_csv("t.csv", index=False)
    flags = [
        "--latest-year",
        "2000",
        "--detection-limit",
        "half",
        "--na-values",
        "stage=9",
        "--model",
        "tree",
    ]
    assert cli("fit", "t.csv", "--target", "y", "--out", "out", *flags).code == 0
    assert cli("predict", "out/model.json", "t.csv", "--out", "p.csv").code == 0
    assert pd.read_csv("p.csv")["prediction"].tolist() == y.tolist()
    Path("one.csv").write_text("born,crp,stage\n15/03/55,<0.5,9.0\n")
    explained = json.loads(cli("explain", "out/model.json", "one.csv", "--row", 0, "--json").out)
    assert explained["values"] == {"born": "1955-03-15", "crp": 0.25, "stage": None}


@pytest.mark.parametrize("mark", ".,")
def test_numbers_in_any_style_are_read_to_the_last_digit(mark, read):
    random = np.random.default_rng(0)
    numbers = (random.normal(size=500) * 10.0 ** random.integers(-3, 9, 500)).round(3)
    styles = ["{:,}", "{:_}", "{:.17e}", "€{:,}", "{:,} EUR", "{!r}"]
    texts = [random.choice(styles).format(abs(float(n))).replace("_", "\u202f") for n in numbers]
    texts = [text.replace("EUR", "€") for text in texts]
    signed = [
        random.choice(["-{}", "({})", "−{}"]).format(text) if number < 0 else text
        for number, text in zip(numbers, texts, strict=True)
    ]
    swapped = str.maketrans(".,", ",." if mark == "," else ".,")
    assert values(read(column(*(text.translate(swapped) for text in signed)))) == numbers.tolist()


@pytest.mark.parametrize(
    ("proof", "is_proof"),
    [("2.5", True), ("2.50", True), ("2.5000", True), ("-0.500", True), ("2.500", False)],
)
def test_only_a_point_that_cannot_mark_thousands_proves_decimals(proof, is_proof, read):
    text = f"x;y\n1.250;a\n{proof};b\n"
    if is_proof:
        assert values(read(text)) == [1.25, float(proof)]
    else:
        with pytest.raises(rt.RuletreeError, match="could have decimals or thousands"):
            read(text)
