"""Reasons that leave nothing out, and changes that a person could take seriously."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import boosted, loans

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

PEOPLE = pd.DataFrame(product(range(0, 100, 5), range(0, 100, 5)), columns=["debt", "income"])


def case_of(model, X=PEOPLE, options=(), **person):
    model = rt.parse_rules(model, X) if isinstance(model, str) else model
    return rt.audit(model, X, adverse="bad", **dict(options)).explain(person)[0]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("IF debt > 30 THEN bad\nIF income < 30 THEN bad\nOTHERWISE good", {"debt", "income"}),
        ("IF debt > 30 THEN bad\nIF income >= 30 THEN good\nOTHERWISE bad", {"debt", "income"}),
        (
            "IF debt > 30 THEN bad\nIF debt > 5 THEN good\nIF income < 30 THEN bad\nOTHERWISE good",
            {"debt"},
        ),
    ],
)
def test_every_rule_that_would_refuse_her_is_a_reason(policy, expected):
    assert {reason.column for reason in case_of(policy, debt=50, income=10).reasons} == expected


def test_a_tree_gives_a_value_off_her_path_that_alone_refuses_her():
    y = np.where((PEOPLE["debt"] > 30) | (PEOPLE["income"] < 30), "bad", "good")
    tree = rt.TreeClassifier().fit(PEOPLE, y)
    assert [own.share for own in case_of(tree, debt=50, income=10).reasons] == [0.5, 0.5]
    assert [own.column for own in case_of(tree, debt=50, income=60).reasons] == ["debt"]


def test_a_pocket_of_approvals_is_no_ground_to_suggest_more_debt():
    policy = "IF debt > 80 AND debt <= 85 THEN good\nIF debt > 30 THEN bad\nOTHERWISE good"
    assert case_of(policy, debt=78).changes == [{"debt": 30}]
    case = case_of(policy, options={"directions": {"debt": "up"}}, debt=78)
    assert (case.changes, case.changes_status) == ([], "none exists")


def test_where_both_ends_are_refused_each_moves_to_the_middle():
    policy = "IF debt < 20 THEN bad\nIF debt > 75 THEN bad\nOTHERWISE good"
    changes = [case_of(policy, debt=debt).changes for debt in (5, 90)]
    assert changes == [[{"debt": 20}], [{"debt": 75}]]


def test_a_low_income_may_rise_though_the_refused_earn_more():
    X = PEOPLE[(PEOPLE["debt"] - PEOPLE["income"]).abs() <= 20]
    policy = "IF debt > 60 THEN bad\nIF income < 10 THEN bad\nOTHERWISE good"
    assert case_of(policy, X, debt=10, income=5).changes == [{"income": 10}]


@pytest.mark.parametrize("is_opaque", [False, True])
def test_a_rare_number_is_suggested_only_within_a_given_range(is_opaque):
    X = pd.DataFrame({"savings": [*range(198), 900, 1000]})
    model = rt.parse_rules("IF savings >= 900 THEN good\nOTHERWISE bad", X)
    model = model.predict if is_opaque else model
    assert case_of(model, X, savings=50).changes == []
    case = case_of(model, X, {"ranges": {"savings": (0, 1000)}}, savings=50)
    assert case.changes == [{"savings": 900}]


@pytest.mark.parametrize("is_one_hot", [False, True])
def test_no_rare_or_worse_category_is_suggested(is_one_hot):
    X = pd.DataFrame(product(range(50), ["own", "rent", "hostel"]), columns=["debt", "home"])
    X.loc[len(X)] = 1, "castle"
    if is_one_hot:
        X = pd.get_dummies(X, dtype=int)

    def model(rows):
        home = rows["home"] if "home" in rows else rows.filter(like="home").idxmax(axis=1).str[5:]
        limits = home.map({"own": 45, "rent": 30, "hostel": 5, "castle": 99}).astype(float)
        is_lucky = (home == "hostel") & (rows["debt"] == 48)
        return np.where((rows["debt"] <= limits) | is_lucky, "good", "bad")

    report = rt.audit(model, X, adverse="bad", fixed=["debt"])
    better, hopeless = report.explain(X.iloc[[40 * 3 + 1, 48 * 3 + 1]])
    expected = {"home_own": 1, "home_rent": 0} if is_one_hot else {"home": "own"}
    assert (better.changes, hopeless.changes) == ([expected], [])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["list", "card", "tree", "booster", "logistic"])
def test_on_real_loans_no_notice_suggests_a_larger_or_longer_loan_or_a_rare_one(kind):
    X, y = loans()
    if kind == "logistic":
        X = X.select_dtypes("number")
    model = {
        "list": rt.RuleClassifier(),
        "card": rt.ScorecardClassifier(),
        "tree": rt.TreeClassifier(),
        "booster": boosted(X),
        "logistic": LogisticRegression(max_iter=5000, class_weight="balanced"),
    }[kind].fit(X[:700], y[:700])
    fixed = X.columns.difference(["amount", "months"])
    cases = rt.audit(model, X[700:], adverse="bad", train=X[:700], fixed=fixed).explain(X[700:])
    moves = [
        (name, new, case.values[name])
        for case in cases
        for change in case.changes
        for name, new in change.items()
    ]
    assert len(moves) > 20
    for name, new, own in moves:
        assert X[name].quantile(0.01) <= new < min(own, X[name].quantile(0.99))
