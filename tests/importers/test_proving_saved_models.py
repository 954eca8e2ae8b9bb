"""Claims about columns whose values a model has left out, or reads as missing."""

import numpy as np
import pandas as pd
from coded import coded_cases

import ruletree as rt


def test_a_claim_or_a_range_may_name_an_unused_column(cli):
    bands = pd.Categorical(["low", "medium", "high"] * 20, ["low", "medium", "high"], ordered=True)
    X = pd.DataFrame({"age": np.arange(60) // 6 * 6, "band": bands})
    rt.save(rt.TreeClassifier().fit(X, np.where(X["age"] < 30, "bad", "good")), "model.json")
    model = rt.load("model.json")
    assert rt.prove(model, "IF age < 18 THEN bad", ranges={"band": ["low"]}).holds
    claim = "IF band >= medium THEN bad"
    row = rt.prove(model, claim, X=X).counterexample
    assert row["band"][0] in ("medium", "high")
    assert model.predict(row).tolist() == ["good"]
    X.to_csv("rows.csv", index=False)
    claim = "IF band is high THEN bad"
    assert cli("prove", "model.json", claim, "--data", "rows.csv").out.startswith("Refuted")


def test_a_code_for_a_missing_value_is_no_counterexample():
    model, _ = next(coded_cases("numbers"))
    assert model.predict({"x": -999}).tolist() == ["no"]
    proof = rt.prove(model, "IF x <= -999 THEN yes")
    assert "-999 or 99.9 in x is a missing value" in proof.assumptions
    row = rt.prove(model, "IF x <= -999 THEN no").counterexample
    assert model.predict(row).tolist() == ["yes"]
