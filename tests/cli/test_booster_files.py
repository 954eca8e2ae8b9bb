"""Every command, given XGBoost's or LightGBM's own file. All rows are synthetic."""

import io
import json
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ensembles import NUMBERS, applicants, fitted, lgb

import ruletree as rt

X, Y = applicants(seed=1, n_rows=150)
NAMED = "--classes", "good,bad"
REASONS = "--reasons", "--adverse", "bad", "--reference", "past.csv"


@pytest.fixture(params=["lightgbm", "xgboost"])
def original(request, cli):
    """It is saved as the file `booster`, beside rows to decide and past ones."""
    model, _, past, _ = fitted(request.param)
    getattr(model, "booster_", model).save_model("booster.json")
    Path("booster.json").rename("booster")
    X.assign(outcome=np.where(Y, "bad", "good")).to_csv("rows.csv", index=False)
    past.to_csv("past.csv", index=False)
    return model


def decisions(model, rows=X):
    return np.where(model.predict(rows), "bad", "good").tolist()


def table(result):
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def test_predict_decides_as_the_original_also_from_standard_input(cli, original):
    scored = table(cli("predict", "booster", "rows.csv", *NAMED, "--pos-label", "bad"))
    assert scored["prediction"].tolist() == decisions(original)
    expected = original.predict_proba(X)[:, 1]
    np.testing.assert_allclose(scored["positive_probability"], expected, atol=1e-4)
    piped = table(cli("predict", "booster", "-", stdin=Path("rows.csv").read_bytes()))
    assert piped["prediction"].tolist() == original.predict(X).tolist()


@pytest.mark.sweep(quick=1)
def test_streamed_reasons_are_those_of_an_audit(cli, original):
    coded = "--reason-code", "Too little money=income,debt ratio"
    scored = table(cli("predict", "booster", "rows.csv", *NAMED, *REASONS, *coded))
    audit = cli("audit", "booster", "rows.csv", *NAMED, *REASONS[1:], *coded, "--out", "audit")
    assert audit.code == 0
    names = [f"reason_{rank}" for rank in range(1, 5)]
    pd.testing.assert_frame_equal(scored[names], pd.read_csv("audit/decisions.csv")[names])
    assert scored["reason_1"].notna().tolist() == (scored["prediction"] == "bad").tolist()
    assert "Too little money" in set(scored["reason_1"])
    assert "for want of" in cli("verify", "audit", "rows.csv").out
    verified = cli("verify", "audit", "rows.csv", "--reference", "past.csv")
    assert (verified.code, "for want of" in verified.out) == (0, False)


@pytest.mark.sweep(quick=1)
def test_an_audit_keeps_the_rows_that_lack_an_outcome(cli, original):
    rows = pd.read_csv("rows.csv")
    rows.assign(outcome=rows["outcome"][:100]).to_csv("some.csv", index=False)
    asked = "--target", "outcome", "--adverse", "bad", "--group", "sex", "--out", "audit"
    assert cli("audit", "booster", "some.csv", *NAMED, *asked).code == 0
    outcomes = json.loads(Path("audit/findings.json").read_bytes())["outcomes"]
    assert (outcomes["rows"], outcomes["with_outcome"]) == (150, 100)
    assert cli("verify", "audit", "some.csv").code == 0


def test_explain_export_prove_and_compare(cli, original):
    explained = cli("explain", "booster", "rows.csv", "--row", 3, "--json", *NAMED)
    assert json.loads(explained.out)["prediction"] == decisions(original)[3]
    assert cli("export", "booster", "--tree", 1, "--format", "dot").out.startswith("digraph")
    assert cli("prove", "booster", "--ignores", "late", *NAMED).out.startswith("Refuted")
    rt.save(rt.import_model(original, classes=["good", "bad"]), "saved.json")
    compared = cli("compare", "booster", "saved.json", "rows.csv", *NAMED)
    assert (compared.code, "equivalent" in compared.out) == (0, True)


def test_the_exported_query_decides_as_the_original(cli, original):
    query = cli(
        "export", "booster", "--format", "sql", "--dialect", "sqlite", "--table", "t", *NAMED
    )
    rows = X if "debt ratio" in query.out else X.rename(columns={"debt ratio": "debt_ratio"})
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("t", database)
        assert pd.read_sql(query.out, database)["prediction"].tolist() == decisions(original)


def test_unnamed_columns_match_by_position_only_where_there_are_as_many(cli):
    model = lgb().fit(X[NUMBERS].to_numpy(), Y)
    model.booster_.save_model("booster.txt")
    X[NUMBERS].to_csv("numbers.csv", index=False)
    X.to_csv("all.csv", index=False)
    scored = table(cli("predict", "booster.txt", "numbers.csv"))
    assert scored["prediction"].tolist() == (model.booster_.predict(X[NUMBERS]) > 0.5).tolist()
    refused = cli("predict", "booster.txt", "all.csv")
    assert (refused.code, "no names for its 4 columns" in refused.err) == (2, True)


def test_bad_input_gets_one_message(cli, original):
    content = Path("booster").read_bytes()
    Path("cut").write_bytes(content[: len(content) // 2])
    Path("pickled").write_bytes(pickle.dumps(original))
    X.drop(columns="income").to_csv("narrow.csv", index=False)
    for arguments, expected in [
        (("cut", "rows.csv"), "damaged"),
        (("pickled", "rows.csv"), "pickle"),
        (("booster", "narrow.csv"), "income"),
        (("booster", "rows.csv", "--classes", "a,b,c"), "2 different names"),
        (("booster", "rows.csv", "--reasons"), "--adverse"),
        (("booster", "rows.csv", *REASONS), "bad"),
    ]:
        result = cli("predict", *arguments)
        assert (result.code, result.out, result.err.count("error: ")) == (2, "", 1)
        assert expected in result.err
