"""Reasons for ensembles, against shap and brute force. All rows are synthetic."""

import warnings
from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest
from ensembles import NUMBERS, applicants, encoded, fitted, lgb, xgb
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from support import OpaqueLogistic

import ruletree as rt

# shap's plots use names that matplotlib is retiring.
with warnings.catch_warnings(action="ignore"):
    import shap

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def shapley_values(report, rows):
    return pd.DataFrame([case.shapley_values for case in report.explain(rows)])[rows.columns]


@pytest.mark.parametrize(
    "model",
    [
        xgb(enable_categorical=False),
        lgb(),
        RandomForestClassifier(6, max_depth=6, random_state=0),
        GradientBoostingClassifier(n_estimators=10, learning_rate=0.4),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.sweep(quick=1)
def test_they_equal_shaps_interventional_values(model):
    X, y = applicants(missing=0)
    # shap rounds each threshold to float32, so the rows keep clear of them.
    X = X[NUMBERS].assign(change=X["change"].round(2))
    model.fit(X, y)
    rows, reference = X[:40] + 0.002, X[300:] + 0.002
    favoured = reference[model.predict(reference) == 0]
    masker = shap.maskers.Independent(favoured, max_samples=len(favoured))
    explainer = shap.TreeExplainer(model, masker, feature_perturbation="interventional")
    expected = explainer.shap_values(rows, check_additivity=False)
    found = shapley_values(rt.audit(model, rows, adverse=1, reference=reference), rows)
    np.testing.assert_allclose(
        found, expected[..., 1] if expected.ndim == 3 else expected, atol=1e-5
    )


def raw_score(model, rows, adverse):
    """Towards the adverse class, from the original's probabilities."""
    probabilities = model.predict_proba(rows).astype(float)
    if "Forest" in repr(model):
        return probabilities[:, adverse]
    logs = np.log(probabilities)
    return logs[:, adverse] - np.delete(logs, adverse, axis=1).mean(axis=1)


def by_brute_force(model, row, references, adverse):
    n_columns = references.shape[1]
    coalitions = list(product([False, True], repeat=n_columns))
    mixed = pd.concat([references] * len(coalitions), ignore_index=True)
    for name, is_member in zip(references, np.transpose(coalitions), strict=True):
        mixed.loc[np.repeat(is_member, len(references)), name] = row[name]
    worths = raw_score(model, mixed, adverse).reshape(len(coalitions), -1).mean(axis=1)
    worth = dict(zip(coalitions, worths, strict=True))
    return [
        sum(
            (worth[(*others[:at], True, *others[at + 1 :])] - worth[others])
            / (n_columns * comb(n_columns - 1, sum(others)))
            for others in coalitions
            if not others[at]
        )
        for at in range(n_columns)
    ]


@pytest.mark.parametrize(
    ("name", "adverse"),
    [
        ("xgboost", 1),
        ("xgboost, pipeline", 0),
        ("lightgbm", 0),
        ("lightgbm, three classes", 2),
        ("lightgbm, sparse pipeline", 1),
        ("histogram, pipeline", 1),
        ("boosting", 1),
        ("forest", 1),
    ],
)
@pytest.mark.sweep(quick=1)
def test_an_encoded_column_is_one_player(name, adverse):
    model, _, X, _ = fitted(name)
    rows, reference = X[X.isna().any(axis=1)][:3], X[200:260]
    favoured = reference[model.predict(reference) != adverse]
    expected = [by_brute_force(model, row, favoured, adverse) for _, row in rows.iterrows()]
    found = shapley_values(rt.audit(model, rows, adverse=adverse, reference=reference), rows)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_reasons_are_the_largest_values_in_order():
    model, _, X, _ = fitted("lightgbm")
    report = rt.audit(model, X[:200], adverse=1, train=X[200:])
    for case, line in zip(report.explain(X[:200]), report.decisions.itertuples(), strict=True):
        if case.is_adverse:
            ranked = sorted(case.shapley_values, key=case.shapley_values.get, reverse=True)
            assert [reason.column for reason in case.reasons] == ranked[: len(case.reasons)]
            assert line.reason_1 == case.reasons[0].column
    assert "exact for the log odds of 1, against all" in report.to_markdown()


@pytest.mark.parametrize("option", ["reference", "train"])
@pytest.mark.parametrize(
    "model",
    [
        encoded(OpaqueLogistic()),
        lgb(),
        encoded(LogisticRegression()),
        rt.RuleClassifier(),
        rt.ScorecardClassifier(),
    ],
    ids=["opaque", "booster", "sampled", "list", "card"],
)
@pytest.mark.sweep(quick=1)
def test_a_persons_reasons_do_not_depend_on_the_batch(model, option):
    X, y = applicants()
    model.fit(X[200:], y[200:])
    frozen = {option: X[200:]}
    whole = rt.audit(model, X[:200], adverse=1, **frozen).decisions.filter(like="reason")
    batch = X[:200][X["home"][:200] == "rent"][::-1]
    part = rt.audit(model, batch, adverse=1, **frozen).decisions.filter(like="reason")
    assert part["reason_1"].notna().sum() > 5
    assert (
        part.fillna("").to_numpy().tolist()
        == whole.iloc[batch.index].fillna("").to_numpy().tolist()
    )


@pytest.mark.slow
def test_an_audit_says_what_its_reasons_rest_on():
    X, y = applicants()
    booster, other = fitted("lightgbm")[0], encoded(OpaqueLogistic()).fit(X, y)
    assert "depend on who else was audited" in rt.audit(booster, X, adverse=1).to_markdown()
    page = rt.audit(other, X[:50], adverse=1, reference=X).to_markdown()
    assert "Those are estimated" in page
    assert "depend on who else" not in page
    linear = lgb(linear_tree=True).fit(X[NUMBERS], y)
    page = rt.audit(linear, X[NUMBERS][:50], adverse=1).to_markdown()
    assert "its leaves are not constant" in page


def test_a_reason_code_sums_its_columns():
    model, _, X, _ = fitted("lightgbm")
    codes = {"Too little room for debt": ["debt ratio", "income"]}
    report = rt.audit(model, X[:200], adverse=1, reference=X[200:], reason_codes=codes)
    n_coded = 0
    for case in (case for case in report.explain(X[:200]) if case.is_adverse):
        weights = case.shapley_values
        weights["Too little room for debt"] = weights.pop("debt ratio") + weights.pop("income")
        first = case.reasons[0]
        assert first.column == max(weights, key=weights.get)
        against = sum(weight for weight in weights.values() if weight > 0)
        assert first.share == pytest.approx(weights[first.column] / against)
        n_coded += first.is_code
    assert n_coded > 5


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        ({"Debt": ["debt"]}, "debt ratio"),
        ({"Debt": ["income"], "Pay": ["income"]}, "under both"),
        ({"Debt": []}, "with its columns"),
        ({"late": ["income"]}, "name of another column"),
        (["income"], "must map"),
    ],
)
def test_bad_reason_codes_are_named(codes, message):
    model, _, X, _ = fitted("lightgbm")
    with pytest.raises(rt.RuletreeError, match=message):
        rt.audit(model, X, adverse=1, reason_codes=codes)


def test_a_reference_that_lacks_a_column_is_named():
    model, _, X, _ = fitted("lightgbm")
    with pytest.raises(rt.RuletreeError, match=r"reference rows do not suit.*income"):
        rt.audit(model, X, adverse=1, reference=X.drop(columns="income"))
