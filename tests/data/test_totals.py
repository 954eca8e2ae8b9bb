"""Rows of totals, wherever they stand. The rows are synthetic, and pandas adds them up."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree.data.reading import delimited as text_source

pytestmark = pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")


def sales(seed, n_rows=40):
    random = np.random.default_rng(seed)
    table = {
        "region": np.sort(random.choice(["East", "North", "South", "West"], n_rows)),
        "branch": [f"B{row}" for row in range(n_rows)],
        "amount": random.integers(1000, 90_000, n_rows) / 100,
        "bad": random.integers(0, 3, n_rows),
    }
    return pd.DataFrame(table)


def total_of(rows, label):
    return pd.DataFrame([{"region": label, **rows[["amount", "bad"]].sum().round(2)}])


def with_subtotals(table, label="{} Total", above=False):
    parts = []
    for name, rows in table.groupby("region"):
        parts += [rows, total_of(rows, label.format(name))][:: -1 if above else 1]
    return pd.concat(parts)[list(table)]


LAYOUTS = {
    "subtotals": with_subtotals,
    "subtotals above": lambda table: with_subtotals(table, "Total {}", above=True),
    "one label": lambda table: with_subtotals(table, "Subtotal"),
    "no label": lambda table: with_subtotals(table, ""),
    "first": lambda table: pd.concat([total_of(table, "Total"), table])[list(table)],
    "pandas": lambda table: pd.concat([table, total_of(table, "All")]),
    "both": lambda table: pd.concat([with_subtotals(table), total_of(table, "Grand Total")]),
    "both apart": lambda table: pd.concat([total_of(table, "Total"), with_subtotals(table)]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
@pytest.mark.sweep(quick=7)
def test_they_are_left_out_wherever_they_stand(layout, style, read):
    for seed in range(3):
        table = sales(seed)
        with pytest.warns(rt.RuletreeWarning, match="of totals"):
            found = read(LAYOUTS[layout](table)[list(table)].to_csv(index=False, **style))
        pd.testing.assert_frame_equal(found, table)


@pytest.mark.sweep(quick=2)
@pytest.mark.filterwarnings("default::ruletree.RuletreeWarning")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_predict_leaves_them_out_of_a_file_of_many_blocks(layout, cli, monkeypatch):
    monkeypatch.setattr(text_source, "PIECE_LENGTH", 600)
    table = sales(0, 400)
    LAYOUTS[layout](table)[list(table)].to_csv("t.csv", index=False)
    rt.save(rt.TreeClassifier().fit(table[["amount"]], table["amount"] > 400), "m.json")
    scored = pd.read_csv(io.StringIO(cli("predict", "m.json", "t.csv").out))
    assert scored["branch"].tolist() == table["branch"].tolist()


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("how", ["sum", "mean"])
def test_the_margin_of_a_pivot_table(suffix, how, tmp_path):
    pivot = sales(0, 7).pivot_table(["amount", "bad"], "branch", aggfunc=how, margins=True)
    getattr(pivot, f"to_{suffix.replace('xlsx', 'excel')}")(tmp_path / f"t.{suffix}")
    with pytest.warns(rt.RuletreeWarning, match="1 row of totals, from line 9"):
        assert rt.read_table(tmp_path / f"t.{suffix}")["branch"].tolist() == list(pivot.index[:-1])


def test_a_real_row_with_such_a_word_stays_even_beside_a_total(read):
    text = "surgery,age,bmi,ill\nKnee,64,31,1\nSpine,52,24,0\nKnee,70,28,1\nTotal hip,71,,1\n"
    assert read(text)["age"].tolist() == [64, 52, 70, 71]
    with pytest.warns(rt.RuletreeWarning, match="1 row of totals, from line 6"):
        assert read(text + "Total,257,83,3\n")["age"].tolist() == [64, 52, 70, 71]


def test_rows_that_are_numbered_do_not_add_up_by_chance(read):
    assert (
        len(read("n,week,song,left\n1,1,Go,9\n2,2,Stay,8\n3,3,Total Eclipse,7\n4,4,Run,6\n")) == 4
    )


def test_a_grade_or_free_text_with_such_a_word_stays(read):
    assert len(read("grade,score\n" + "poor,1\naverage,2\ngood,3\n" * 10)) == 30
    random = np.random.default_rng(0)
    texts = random.choice(["fine", "bad", "good", "all in all", "about average"], 300)
    reviews = {"text": [f"{text} {row}" for row, text in enumerate(texts)]}
    table = pd.DataFrame(reviews).assign(stars=random.integers(1, 11, 300) / 2)
    assert len(read(table.to_csv(index=False))) == 300


def test_a_group_of_one_row_has_a_subtotal_too(read):
    text = "r,n,k\nA,10,1\nA,25,2\nA Total,35,3\nB,17,1\nB Total,17,1\n"
    with pytest.warns(rt.RuletreeWarning, match="2 rows of totals"):
        assert read(text)["n"].tolist() == [10, 25, 17]


@pytest.mark.sweep(quick=1)
@pytest.mark.filterwarnings("ignore:.*read as data")
@pytest.mark.parametrize("label", ["Total", "All", "Total hip", ""])
def test_a_category_of_that_name_is_not_lost_among_small_numbers(label, read):
    for seed in range(25):
        random = np.random.default_rng(seed)
        share = random.choice([0.05, 0.1, 0.4])
        kinds = random.choice([label, "a", "b"], 200, p=[share, 0.5 - share, 0.5])
        table = pd.DataFrame(
            {"kind": kinds, "n": random.poisson(2, 200), "y": random.poisson(1, 200)}
        )
        assert len(read(table.to_csv(index=False))) == 200


def test_a_dictionarys_line_is_never_a_total(read, tmp_path):
    Path(tmp_path / "d.csv").write_text("column,max\na,10\nb,20\ntotal,30\n")
    with pytest.warns(rt.RuletreeWarning, match="'total' has '31' on line 2, outside"):
        read("a,b,total\n1,2,31\n", dictionary=tmp_path / "d.csv")
