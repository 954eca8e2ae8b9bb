"""A float32 is the number that it prints as. All tables here are synthetic."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deployed import python_function
from released import FIXTURES
from scipy import sparse

import ruletree as rt
from ruletree._base.series import as_printed

X = pd.DataFrame({"dti": np.float32([0.4, 0.5]), "home": ["own", "rent"]})
POLICY = "IF dti <= 0.4 THEN good OTHERWISE bad"


def test_the_fewest_digits_are_those_that_numpy_prints():
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 2**32, 20_000).astype(np.uint32).view(np.float32)
    powers = [np.float32(base) ** np.arange(-30, 30, dtype=np.float32) for base in (2, 10)]
    usual = np.float32(random.normal(size=20_000) * 10.0 ** random.integers(-3, 10, 20_000))
    values = np.concatenate(
        [any_bits[np.isfinite(any_bits)], *powers, usual, np.float32([0, np.nan])]
    )
    np.testing.assert_array_equal(as_printed(values), values.astype(str).astype(float))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        lambda X: X.astype({"dti": "Float32"}),
        lambda X: X.astype({"dti": "float32[pyarrow]"}),
        lambda X: X.astype({"dti": "float16"}),
        lambda X: X.astype({"dti": pd.SparseDtype("float32")}),
        lambda X: [{"dti": value, "home": "own"} for value in X["dti"].to_numpy()],
        lambda X: pl.DataFrame({"dti": X["dti"].to_numpy()}),
        pa.table,
    ],
)
def test_a_value_on_the_threshold_passes_in_any_kind_of_table(convert):
    assert rt.parse_rules(POLICY, X).predict(convert(X)).tolist() == ["good", "bad"]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_fit_on_float32_gives_the_model_of_the_decimals(convert):
    decimals = np.random.default_rng(0).integers(1, 9, (60, 2)) / 10
    y = decimals[:, 0] > 0.4
    narrow, wide = (
        rt.TreeClassifier().fit(convert(X), y) for X in (np.float32(decimals), decimals)
    )
    assert str(narrow.tree_) == str(wide.tree_)
    assert np.array_equal(wide.predict(convert(np.float32(decimals))), y)


def test_files_pickles_and_exported_code_read_it_alike(cli):
    rules = rt.parse_rules(POLICY, X)
    rt.save(rules, "model.json")
    for model in rt.load("model.json"), pickle.loads(pickle.dumps(rules)):
        assert model.predict(X).tolist() == ["good", "bad"]
    assert python_function(rules)({"dti": np.float32(0.4)}) == "good"
    X.to_parquet("rows.parquet")
    assert cli("predict", "model.json", "rows.parquet", "--out", "scored.csv").code == 0
    assert pd.read_csv("scored.csv")["prediction"].tolist() == ["good", "bad"]


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_model_keeps_widening_also_when_saved_again(version, tmp_path):
    rt.save(rt.load(FIXTURES / f"format-{version}/bare-rules.json"), tmp_path / "model.json")
    schema = rt.load(tmp_path / "model.json").schema
    rows = schema.encode({schema.columns[0].name: np.float32([0.4])}, [0])
    assert rows.column(0).tolist() == [0.4000000059604645]
