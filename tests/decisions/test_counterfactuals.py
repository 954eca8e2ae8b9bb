"""Changes for real boosters and forests, against brute force. All rows are synthetic."""

import numpy as np
import pandas as pd
import pytest
from ensembles import fitted, lgb
from sklearn.ensemble import GradientBoostingClassifier
from small_ensembles import CLASSIFIERS, EVERY_ROW, KINDS, KNOWN, NUMBERS, sample, small

import ruletree as rt
from ruletree.decisions import counterfactuals

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

WITHIN = {name: (0, KNOWN[name][-1]) for name in NUMBERS}
LIMITS = [
    {"ranges": WITHIN},
    {"ranges": WITHIN | {"debt": (2, 4), "home": ["rent", "free"]}, "fixed": ["sex"]},
    {"ranges": WITHIN, "fixed": ["debt", "home"], "directions": {"late": "up", "years": "up"}},
    {"ranges": WITHIN, "fixed": ["debt", "home", "late", "years"]},
]


def costs(row, targets, ranges, fixed=(), directions=None):
    """For each target row, the number of changed columns, or inf if it is barred, and the move."""
    n_changed, move = np.zeros((2, len(targets)))
    for name, values in targets.items():
        own = row[name]
        is_changed = (values.notna() if pd.isna(own) else values != own).to_numpy()
        is_allowed = values.notna() & (name not in fixed)
        step = 1
        if name in NUMBERS:
            is_allowed &= values.between(*ranges[name])
            if pd.notna(own):
                step = (values - own).abs() / KNOWN[name][-1]
                is_allowed &= (values > own) | (name not in (directions or {}))
        else:
            is_allowed &= values.isin(ranges.get(name, KNOWN[name]))
        n_changed += np.where(is_changed, np.where(is_allowed, 1, np.inf), 0)
        move += np.where(is_changed, step, 0)
    return n_changed, move


def check_against_brute_force(report, is_adverse, limits):
    """`is_adverse` asks the original."""
    refused = is_adverse(EVERY_ROW)
    rows = EVERY_ROW[refused].sample(12, random_state=0)
    statuses = set()
    for case, (_, row) in zip(report.explain(rows), rows.iterrows(), strict=True):
        best = min(zip(*costs(row, EVERY_ROW[~refused], **limits), strict=True))
        statuses.add(case.changes_status)
        if np.isinf(best[0]):
            assert (case.changes, case.changes_status) == ([], "none exists")
            continue
        assert case.changes_status == "exact"
        changed = pd.DataFrame([dict(row) | change for change in case.changes])
        changed = changed.astype(EVERY_ROW.dtypes)
        assert not is_adverse(changed).any()
        n_changed, move = costs(row, changed, **limits)
        assert np.isfinite(n_changed).all()
        assert (n_changed[0], move[0]) == pytest.approx(best, abs=1e-4)
    return statuses


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.slow
@pytest.mark.usefixtures("only_the_users_limits")
def test_the_first_change_is_the_smallest_of_all(kind):
    adverse = KINDS[kind][1] - 1
    statuses = set()
    for seed, limits in enumerate(LIMITS):
        model, X, _ = small(kind, seed)
        report = rt.audit(model, X, adverse=adverse, **limits)
        statuses |= check_against_brute_force(
            report, lambda rows, model=model: model.predict(rows) == adverse, limits
        )
    assert statuses == {"exact", "none exists"}


@pytest.mark.parametrize("kind", ["xgboost", "forest"])
@pytest.mark.parametrize("adverse", [0, 1])
@pytest.mark.sweep(quick=2)
@pytest.mark.usefixtures("only_the_users_limits")
def test_a_threshold_is_the_one_to_cross(kind, adverse):
    model, X, _ = small(kind, 0)
    report = rt.audit(model, X, adverse=adverse, pos_label=1, threshold=0.3, **LIMITS[1])

    def is_adverse(rows):
        return (model.predict_proba(rows)[:, 1] >= 0.3) == adverse

    assert "exact" in check_against_brute_force(report, is_adverse, LIMITS[1])


def test_columns_that_the_user_made_one_hot_change_together():
    X, y = sample(1)
    X = pd.get_dummies(X.dropna(), dtype=float)
    model = lgb().fit(X, y[X.index])
    refused = X[(model.predict(X) == 1) & (X["home_rent"] == 1)]
    cases = rt.audit(model, X, adverse=1, fixed=NUMBERS).explain(refused)
    rows = zip(cases, refused.to_dict("records"), strict=True)
    changed = pd.DataFrame([row | change for case, row in rows for change in case.changes])
    assert set(model.predict(changed)) == {0}
    assert set(changed.filter(like="home").sum(axis=1)) == {1}
    assert {case.changes_status for case in cases} == {"exact", "none exists"}


def test_when_the_budget_runs_out_a_change_is_only_searched(monkeypatch):
    model, _, X, _ = fitted("lightgbm")
    monkeypatch.setattr(counterfactuals, "_STEPS_FOR_THE_FIRST", 0)
    refused = X[model.predict(X) == 1][:5]
    cases = rt.audit(model, X, adverse=1).explain(refused)
    assert {case.changes_status for case in cases} == {"searched"}
    rows = zip(cases, refused.to_dict("records"), strict=True)
    changed = pd.DataFrame([row | case.changes[0] for case, row in rows]).astype(X.dtypes)
    assert set(model.predict(changed)) == {0}


@pytest.mark.slow
def test_suggested_numbers_are_as_round_as_the_columns_own():
    model, _, X, _ = fitted("xgboost")
    cases = rt.audit(model, X, adverse=1).explain(X[model.predict(X) == 1][:40])
    changes = pd.DataFrame([change for case in cases for change in case.changes])
    for name, places in {"debt ratio": 2, "late": 0, "income": 0, "change": 4}.items():
        suggested = changes[name].dropna()
        assert len(suggested)
        assert suggested.equals(suggested.round(places))


def test_a_median_just_past_a_threshold_is_suggested_rounded():
    X = pd.DataFrame({"margin": np.random.default_rng(0).normal(size=20_001)})
    is_low = (X["margin"] < X["margin"].median()).astype(int)
    model = GradientBoostingClassifier(n_estimators=3, max_depth=1).fit(X, is_low)
    refused = X[is_low == 1][:1]
    (case,) = rt.audit(model, X, adverse=1).explain(refused)
    assert case.changes == [{"margin": np.ceil(X["margin"].median() * 1000) / 1000}]
