"""Constraints and targets of rule lists, checked by brute force on synthetic rows."""

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree.learn.rules import learners

pytestmark = pytest.mark.filterwarnings("ignore:The rules never predict", "ignore:Every column")

SIGNS = {"income": -1, "grade": 1, "opened": 1}


def applicants(seed, n_rows=500):
    """The risk rises and falls along each constrained column, so free rules are not monotone."""
    random = np.random.default_rng(seed)
    income, grade, day = random.integers(0, [[20], [5], [12]], (3, n_rows))
    debt = random.normal(size=n_rows)
    risk = 2 * np.cos(income / 2.5) + np.array([-1, 1, -1, 0, 2])[grade] + np.sin(day) + debt
    X = pd.DataFrame(
        {
            "income": np.where(random.random(n_rows) < 0.1, np.nan, income),
            "grade": pd.Categorical.from_codes(grade, list("EDCBA"), ordered=True),
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "debt": np.where(random.random(n_rows) < 0.15, np.nan, debt),
            "home": random.choice(["own", "rent", "free", None], n_rows),
        }
    )
    return X, np.where(risk + random.normal(size=n_rows) > 1, "bad", "good")


def is_monotone(model, X):
    """Moves every row through every value of each constrained column."""
    for name, sign in SIGNS.items():
        values = X[name].dropna().drop_duplicates().sort_values()[::sign]
        moved = X.loc[X.index.repeat(len(values))].reset_index(drop=True)
        moved[name] = pd.concat([values] * len(X), ignore_index=True)
        is_bad = (model.predict(moved) == "bad").reshape(len(X), -1)
        if np.any(is_bad[:, :-1] & ~is_bad[:, 1:]):
            return False
    return True


def supports(model, X):
    return np.bincount(model.rules_.apply(X), minlength=len(model.rules_))[: len(model.rules_)]


def test_free_rules_are_not_monotone_here():
    X, y = applicants(0)
    assert not is_monotone(rt.RuleClassifier().fit(X, y), X)


@pytest.mark.parametrize(
    ("seed", "options"),
    list(
        enumerate(
            [
                {},
                {"class_weight": "balanced", "condition_price": 1},
                {"rules_for": "good"},
                {"max_flagged": 0.1},
                {"min_sensitivity": 0.5, "n_estimators": 2},
            ]
        )
    ),
)
@pytest.mark.sweep(quick=1)
def test_a_constrained_decision_is_monotone(seed, options):
    X, y = applicants(seed)
    model = rt.RuleClassifier(monotonic_cst=SIGNS, pos_label="bad", **options).fit(X, y)
    assert {c.column for rule in model.rules_ for c in rule.conditions} & set(SIGNS)
    assert is_monotone(model, applicants(99, 300)[0])


@pytest.mark.parametrize("rules_for", [None, "bad", "good"])
def test_a_long_list_obeys_the_constraints(rules_for, monkeypatch):
    monkeypatch.setattr(learners, "MAX_SEARCH_ROWS", 100)
    X, y = applicants(0, 4000)
    model = rt.RuleClassifier(
        condition_price=1,
        monotonic_cst=SIGNS,
        pos_label="bad",
        min_support=60,
        rules_for=rules_for,
        n_estimators=3,
    ).fit(X, y)
    assert is_monotone(model, X[:300])
    assert supports(model, X).min() >= 60
    assert model.score(X, y) > np.mean(y == "good") + 0.05
    if rules_for:
        assert {rule.prediction for rule in model.rules_} == {rules_for}


@pytest.mark.parametrize("class_weight", [None, {"bad": 8}])
@pytest.mark.sweep(quick=1)
def test_min_support_counts_the_real_rows_that_a_rule_decides(class_weight):
    X, y = applicants(1)
    model = rt.RuleClassifier(condition_price=1, class_weight=class_weight)
    assert supports(model.fit(X, y), X).min() < 40
    assert supports(model.set_params(min_support=40).fit(X, y), X).min() >= 40
    assert len(model.rules_) > 1


@pytest.mark.parametrize(("label", "other"), [("bad", "good"), ("good", "bad")])
def test_rules_for_one_class(label, other):
    X, y = applicants(2)
    model = rt.RuleClassifier(rules_for=label).fit(X, y)
    assert {rule.prediction for rule in model.rules_} == {label}
    assert model.rules_.default == other
    assert model.score(X, y) > 0.78


@pytest.mark.parametrize("cap", [0.05, 0.2])
@pytest.mark.slow
def test_max_flagged_caps_the_share_and_uses_it(cap):
    X, y = applicants(3)
    model = rt.RuleClassifier(max_flagged=cap, class_weight="balanced").fit(X, y == "bad")
    flagged = model.predict(X)
    assert cap / 2 < flagged.mean() <= cap
    assert np.mean(y[flagged] == "bad") > 0.6
    assert model.failed_target_ is None


def patients(seed):
    """300 patients with 38 deaths, of which one marker tells most."""
    random = np.random.default_rng(seed)
    died = np.arange(300) < 38
    X = pd.DataFrame(random.normal(size=(300, 4)).round(2), columns=["marker", "a", "b", "c"])
    X["marker"] += 1.7 * died
    X["a"] -= 0.5 * died
    X.loc[random.random(300) < 0.1, "a"] = np.nan
    return X, died


def every_cut(X, signs):
    for name, values in X.items():
        for threshold in values.dropna().unique():
            for sign, flagged in (1, values > threshold), (-1, values <= threshold):
                if signs.get(name, sign) == sign:
                    yield flagged.to_numpy()
                    yield (flagged | values.isna()).to_numpy()


@pytest.mark.parametrize(
    ("seed", "options"),
    list(enumerate([{}, {}, {"monotonic_cst": {"a": 1}}, {"rules_for": False, "min_support": 10}])),
)
@pytest.mark.slow
def test_no_single_cut_is_more_specific_than_the_rules_for_a_sensitivity(seed, options):
    X, died = patients(seed)
    model = rt.RuleClassifier(min_sensitivity=0.9, n_estimators=2, **options).fit(X, died)
    flagged = model.predict(X)
    assert model.failed_target_ is None
    assert min(model.sensitivity_, flagged[died].mean()) >= 0.9
    assert flagged[~died].mean() < 0.8
    for cut in every_cut(X, options.get("monotonic_cst", {})):
        if cut[died].sum() >= flagged[died].sum():
            assert cut[~died].sum() >= flagged[~died].sum()
    with pytest.warns(rt.RuletreeWarning, match="misses the target"):
        rt.evaluate(model, X, ~died)


def test_a_target_beyond_max_flagged_fails_and_says_what_can_be_had(tmp_path):
    X, died = patients(0)
    with pytest.warns(rt.RuletreeWarning, match="at most 15.0% of rows flagged") as caught:
        model = rt.RuleClassifier(min_sensitivity=0.9, max_flagged=0.15).fit(X, died)
    assert model.failed_target_ == str(caught[0].message)
    assert f"sensitivity of {model.sensitivity_:.1%}" in model.failed_target_
    assert 0.1 < model.predict(X).mean() <= 0.15
    rt.save(model, tmp_path / "model.json")
    assert rt.load(tmp_path / "model.json").failed_target_ == model.failed_target_
    assert model.set_params(min_sensitivity=None).fit(X, died).failed_target_ is None


@pytest.mark.parametrize("scale", [0, 1], ids=["constant", "noise"])
def test_a_target_fails_where_no_column_tells_anything(scale):
    X, died = patients(0)
    with pytest.warns(rt.RuletreeWarning, match="cannot be met"):
        model = rt.RuleClassifier(min_sensitivity=0.9).fit(scale * X[["b", "c"]], died)
    assert model.failed_target_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotonic_cst": {"income": -1}}, "monotonic_cst needs pos_label"),
        ({"max_flagged": 0.1}, "max_flagged needs pos_label"),
        ({"monotonic_cst": {"incom": -1}}, "Close matches: 'income'"),
        ({"monotonic_cst": {"income": 2}}, "must be \\+1, -1 or 0"),
        ({"monotonic_cst": {"home": 1}}, "'home' have no order"),
        ({"monotonic_cst": [1, 0]}, "has 2 values, but X has 5 columns"),
        ({"rules_for": "awful"}, "rules_for: There is no class 'awful'"),
    ],
)
def test_a_bad_constraint_is_named(options, message):
    with pytest.raises(rt.RuletreeError, match=message):
        rt.RuleClassifier(**options).fit(*applicants(0, 50))


def test_a_direction_needs_two_classes():
    with pytest.raises(rt.RuletreeError, match="needs two classes, but y has 3"):
        rt.RuleClassifier(monotonic_cst=[1], pos_label=2).fit([[0], [1], [2]], [0, 1, 2])
