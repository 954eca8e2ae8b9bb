"""A wide file's bare numbers are parsed in bulk, with the results that inference gives them."""

import warnings

import numpy as np
import pandas as pd
import pytest

from ruletree.data.reading import inferring
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.table import InferredTable

ODD_CELLS = ["", "NA", "007", "999", "-99", "+5", "-0", "1.250", "1e3", "9007199254740993"]


def read(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = InferredTable(path, ReadOptions(), {}, None)
    return found, [str(own.message) for own in caught]


@pytest.mark.parametrize("seed", range(5))
def test_bulk_parsing_equals_inference(seed, tmp_path, monkeypatch):
    random = np.random.default_rng(seed)
    columns = {}
    for at in range(120):
        numbers = random.normal(size=12) * random.choice([0, 1, 30])
        cells = [
            f"{own:.{random.choice([0, 1, 3, 4]) if at % 5 == 0 else at % 4}f}" for own in numbers
        ]
        if at % 3 == 0:
            cells[random.integers(12)] = random.choice(ODD_CELLS)
        columns[f"gene {at}"] = cells
    pd.DataFrame(columns).to_csv(path := tmp_path / "wide.csv", index=False)
    parsed = []
    bare_columns = inferring._bare_columns
    monkeypatch.setattr(
        inferring, "_bare_columns", lambda *own: parsed.append(bare_columns(*own)) or parsed[-1]
    )
    in_bulk, its_warnings = read(path)
    monkeypatch.setattr(inferring, "MIN_WIDE_COLUMNS", 1000)
    inferred, expected_warnings = read(path)

    assert {own.dtype.kind for own in parsed[0].values()} == {"i", "f"}
    assert not parsed[1]
    pd.testing.assert_frame_equal(in_bulk.table, inferred.table)
    assert list(in_bulk.notes.items()) == list(inferred.notes.items())
    assert in_bulk.entries == inferred.entries
    assert its_warnings == expected_warnings
