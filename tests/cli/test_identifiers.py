"""What `ruletree fit` does with columns that identify a row or a person. All rows are synthetic."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree.data.identifiers import is_identifier, repeating_id

FIT = ["fit", "rows.csv", "--target", "y", "--model", "tree", "--out", "out"]
COUNTER = pd.Series(np.arange(1000, 1200))


def inputs():
    return list(rt.load("out/model.json").feature_names_in_)


@pytest.mark.parametrize(
    "name", ["pid", "id", "loan number", "LoanID", "Loan #", "account_no", "SEQN", "custid", "Obs"]
)
def test_whole_numbers_under_an_ids_name_are_an_identifier_if_nearly_unique(name):
    assert is_identifier(name, COUNTER)
    assert is_identifier(name, COUNTER.replace(1001, 1000).replace(1002, np.nan))
    assert not is_identifier(name, COUNTER % 30)
    assert not is_identifier(name, COUNTER + 0.5)


@pytest.mark.parametrize(
    "name",
    ["year", "amount paid", "lipid", "number of visits", "p", "s", "LOAN", "platelet number"],
)
def test_other_whole_numbers_are_not(name):
    assert not is_identifier(name, COUNTER)


def test_a_persons_id_is_taken_before_any_other_and_a_few_codes_are_a_category():
    columns = {"region_id": COUNTER % 5, "visit_id": COUNTER % 40, "age": COUNTER % 50}
    assert repeating_id(columns) == "visit_id"
    assert repeating_id(columns | {"patient_id": COUNTER % 8}) == "patient_id"
    assert repeating_id(columns | {"visit_id": COUNTER}) is None
    assert repeating_id(columns, ignored=["visit_id"]) is None
    assert repeating_id({"account": COUNTER % 90, "household": COUNTER % 12}) is None
    assert repeating_id({"account_id": COUNTER % 80, "customer_id": COUNTER % 40}) == "customer_id"


@pytest.mark.parametrize(
    ("name", "values", "flag"),
    [("pid", COUNTER, "--numeric"), ("scan", COUNTER.map("{}.png".format), "--categorical")],
)
def test_an_identifier_is_left_out_until_a_flag_brings_it_back(cli, name, values, flag):
    table = pd.DataFrame({name: values, "x": COUNTER % 3, "y": (COUNTER > 1100) * 1})
    table.to_csv("rows.csv", index=False)
    run = cli(*FIT)
    assert f"Left out {name!r}" in run.err
    assert "Shift" not in run.err
    assert inputs() == ["x"]
    assert cli(*FIT, "--dictionary", "out/dictionary.csv").code == 0
    assert inputs() == ["x"]
    assert cli(*FIT, flag, name).code == 0
    assert inputs() == [name, "x"]


def test_a_learner_that_skips_ids_uses_one_that_is_declared(cli):
    pd.DataFrame({"pid": COUNTER, "y": (COUNTER > 1100) * 1}).to_csv("rows.csv", index=False)
    assert "no column left" in cli(*FIT).err
    cli(*FIT, "--model", "scorecard", "--numeric", "pid")
    assert rt.load("out/model.json").score(pd.DataFrame({"pid": COUNTER}), COUNTER > 1100) > 0.95


@pytest.fixture
def visits(cli):
    """Each patient has one height and one outcome, which is noise."""
    random = np.random.default_rng(0)
    patients = pd.DataFrame({"height": random.normal(170, 9, 50), "y": random.integers(0, 2, 50)})
    table = patients.reset_index(names="patient_id").loc[np.repeat(range(50), 20)]
    table["pulse"] = random.integers(50, 99, 1000)
    table.to_csv("rows.csv", index=False)
    return table


@pytest.mark.parametrize("flags", [[], ["--ignore", "patient_id"]])
def test_a_repeating_id_keeps_its_rows_together(cli, visits, flags):
    run = cli(*FIT, "--save-split", *flags)
    assert "'patient_id' repeats, so it is taken as --id" in run.err
    assert inputs() == ["height", "pulse"]
    training, held_out = (pd.read_csv(f"out/{name}.csv") for name in ("training", "held-out"))
    assert set(training["patient_id"]).isdisjoint(held_out["patient_id"])
    accuracy = json.loads(Path("out/report.json").read_bytes())["comparison"][0]["accuracy"]
    assert accuracy["low"] < 0.5 < accuracy["high"]


def test_the_same_peoples_names_and_other_ids_are_left_out(cli, visits):
    visits.assign(
        surname=visits["patient_id"].map("secret {}".format),
        account_id=visits["patient_id"] * 2 + visits["pulse"] % 2,
        town=visits["patient_id"].mod(5).map("town {}".format),
    ).to_csv("rows.csv", index=False)
    assert cli(*FIT).code == 0
    assert inputs() == ["height", "pulse", "town"]
    assert [path for path in Path("out").iterdir() if b"secret" in path.read_bytes()] == []


def test_a_test_file_needs_the_id_too(cli, visits):
    visits.drop(columns="patient_id").to_csv("later.csv", index=False)
    assert "lacks the column 'patient_id'" in cli(*FIT, "--test", "later.csv").err
