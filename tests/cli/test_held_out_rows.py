"""Which rows `ruletree fit` holds out depends on the file's content, and on nothing said of it."""

import numpy as np
import pandas as pd
import pytest
from support import LOANS

from ruletree.data.reading.for_fit import read_for_fit
from ruletree.data.reading.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def held_out(path, **flags):
    """Their positions in the file."""
    usual = {"task": "auto", "test": None, "test_size": None, "ignore": (), "categorical": ()}
    tables = read_for_fit(path, ReadOptions(), target="class", seed=0, **usual | flags)
    return tables.lines[1] - min(lines.min() for lines in tables.lines)


@pytest.mark.parametrize(
    "flags",
    [
        {"ignore": ["age", "purpose"]},
        {"categorical": ["months", "class"]},
        {"ordered": ["purpose"]},
        {"dictionary": LOANS.with_name("loans-dictionary.csv")},
    ],
    ids=lambda flags: next(iter(flags)),
)
def test_ignoring_retyping_or_describing_a_column_moves_no_row(flags):
    assert len(held_out(LOANS)) == 250
    assert np.array_equal(held_out(LOANS, **flags), held_out(LOANS))


def test_equal_numbers_that_are_stored_otherwise_move_no_row(tmp_path):
    numbers = np.random.default_rng(0).normal(size=200).round(1)  # Some are -0.0.
    for name, stored in {"a": numbers, "b": np.float32(numbers + 0.0)}.items():
        table = pd.DataFrame({"x": stored, "class": np.arange(200) % 2})
        table.to_parquet(tmp_path / f"{name}.parquet")
    assert np.array_equal(held_out(tmp_path / "a.parquet"), held_out(tmp_path / "b.parquet"))


def test_labels_for_the_outcomes_move_no_row(tmp_path):
    table = pd.read_csv(LOANS)[:201]
    table.assign(**{"class": table["class"].eq("bad") * 1}).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "d.csv").write_text("column,value labels\nclass,0=repaid; 1=defaulted\n")
    described = held_out(tmp_path / "t.csv", dictionary=tmp_path / "d.csv")
    assert np.array_equal(described, held_out(tmp_path / "t.csv"))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_order_of_rows_and_columns_and_the_files_form_move_no_row(tmp_path, suffix):
    table = pd.read_csv(LOANS, keep_default_na=False).sample(frac=1, random_state=0).iloc[:, ::-1]
    path = tmp_path / f"shuffled.{suffix}"
    getattr(table, f"to_{suffix}")(path, index=False)
    assert set(table.index[held_out(path)]) == set(held_out(LOANS))
