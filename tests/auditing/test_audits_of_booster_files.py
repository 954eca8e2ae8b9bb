"""Audits of boosters whose files leave out how they were fitted."""

import numpy as np
import pandas as pd
import pytest
from ensembles import NUMBERS, applicants, xgb

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.slow
def test_an_audit_warns_of_columns_on_another_scale():
    X, y = applicants(n_rows=100)
    X = X[["debt ratio", "income"]]
    scaled = (X - X.mean()) / X.std()
    model = xgb(n_estimators=3).fit(scaled, y)
    for rows, is_warned in (X, True), (scaled, False):
        warnings = rt.audit(model, rows, adverse=1).warnings
        assert any("All values of “income” lie beyond" in text for text in warnings) == is_warned


@pytest.mark.slow
def test_the_commands_take_a_missing_code_and_the_audit_verifies_with_the_file(cli):
    X, y = applicants(n_rows=100)
    X = X[NUMBERS].fillna(-999)
    model = xgb(n_estimators=3, missing=-999).fit(X, y)
    model.save_model("booster.json")
    rt.save(rt.import_model(model), "imported.json")
    X.to_csv("rows.csv", index=False)
    audit = "audit", "booster.json", "rows.csv", "--adverse", 1, "--out", "audit"
    assert "--missing -999" in cli(*audit).err
    assert cli(*audit, "--missing", -999).code == 0
    assert np.array_equal(pd.read_csv("audit/decisions.csv")["decision"], model.predict(X))
    assert rt.verify("audit", rt.read_table("rows.csv"), model="booster.json")
    assert cli("compare", "booster.json", "imported.json", "rows.csv", "--missing", -999).code == 0
