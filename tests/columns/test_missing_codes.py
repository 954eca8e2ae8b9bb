"""A model knows its codes in frames and exports, as in files. All tables here are synthetic."""

import warnings

import numpy as np
import pandas as pd
import pytest
from deployed import check_python

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

POLICY = """
IF income < 10 THEN poor
IF home is not own THEN tenant
IF since < 2000-01-01 THEN settled
OTHERWISE other
"""
RAW = pd.DataFrame(
    {
        "income": [5, -999, 50, 50, 50, 50],
        "home": ["own", "own", "rent", "refused", "own", "own"],
        "since": ["2020-01-01"] * 4 + ["1990-05-05", "1900-01-01"],
    }
)


@pytest.mark.parametrize(
    "codes",
    [
        {"income": [-999], "home": ["refused"], "since": ["1900-01-01"]},
        [-999, "refused", "1900-01-01"],
    ],
)
def test_a_missing_code_is_missing_in_a_frame_and_in_exported_code(codes, read):
    rules = rt.parse_rules(POLICY, read(RAW.to_csv(index=False), na_values=codes))
    assert rules.predict(RAW).tolist() == ["poor", "other", "tenant", "other", "settled", "other"]
    assert rules.predict(RAW[1:2]).tolist() == ["other"]
    check_python(rules, RAW)


def test_a_column_that_was_read_by_its_labels_takes_its_codes(tmp_path):
    coded = pd.DataFrame({"sex": [1, 2, 2, 1]})
    coded.to_stata(tmp_path / "t.dta", write_index=False, value_labels={"sex": {1: "m", 2: "f"}})
    rules = rt.parse_rules("IF sex is f THEN 1 OTHERWISE 0", rt.read_table(tmp_path / "t.dta"))
    for rows in coded, coded.astype(float), coded.astype(str), coded.replace({1: "m", 2: "f"}):
        with warnings.catch_warnings(action="error"):
            assert np.array_equal(rules.predict(rows), [0, 1, 1, 0])
        check_python(rules, rows)


def test_models_that_take_other_codes_are_never_proved_equivalent(read):
    text, rows = "IF income < 10 THEN poor OTHERWISE other", RAW[["income"]]
    knowing = rt.parse_rules(text, read(RAW.to_csv(index=False), na_values={"income": [-999]}))
    plain = rt.parse_rules(text, rows)
    for old, new in (knowing, plain), (plain, knowing):
        assert rt.compare(old, new).equivalent is None
        assert rt.compare(old, new, rows).counterexample["income"].tolist() == [-999]
    assert rt.compare(knowing, knowing).equivalent


def test_regions_count_coded_rows_where_one_model_was_saved_without_the_labels(tmp_path):
    coded = pd.DataFrame({"sex": [1, 2, 2], "age": [50, 50, 20]})
    coded.to_stata(tmp_path / "t.dta", write_index=False, value_labels={"sex": {1: "m", 2: "f"}})
    table = rt.read_table(tmp_path / "t.dta")
    rt.save(rt.parse_rules("IF age > 40 THEN 1 OTHERWISE 0", table), tmp_path / "old.json")
    new = rt.parse_rules("IF sex is f THEN 1 OTHERWISE 0", table)
    regions = rt.compare(rt.load(tmp_path / "old.json"), new, coded).differences
    assert sorted((region.new, region.n_rows) for region in regions) == [(0, 1), (1, 1)]


@pytest.mark.parametrize(("code", "number"), [("9,999", 9999), ("-9,5", -9.5), ("(99)", -99)])
def test_a_code_is_the_same_number_in_a_file_and_in_a_frame(code, number, read):
    table = read(f"income;n\n5;1\n{number};2\n50;3\n", na_values={"income": [code]})
    assert table["income"].isna().tolist() == [False, True, False]
    rules = rt.parse_rules("IF income is known THEN given OTHERWISE blank", table)
    assert rules.predict({"income": [number, 9.999]}).tolist() == ["blank", "given"]
