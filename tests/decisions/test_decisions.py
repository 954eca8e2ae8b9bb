import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from support import OpaqueLogistic, benchmark_table, boosted, loans, mixed_table, needs_benchmark

import ruletree as rt

GRID = pd.DataFrame(product(range(6), range(6), range(4), "pqr"), columns=["a", "b", "c", "kind"])


@pytest.mark.parametrize(
    "learner", [rt.RuleClassifier(condition_price=0.3), rt.TreeClassifier()], ids=["rules", "tree"]
)
@pytest.mark.parametrize(
    "limits", [{}, {"fixed": ["a", "kind"], "directions": {"b": "up"}, "ranges": {"c": (1, 2)}}]
)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.sweep(quick=2)
@pytest.mark.usefixtures("only_the_users_limits")
def test_exact_changes_equal_brute_force(learner, limits, seed):
    noise = np.random.default_rng(seed).normal(size=len(GRID))
    y = np.where(
        np.sin(GRID["a"]) * 2
        + (GRID["b"] - 2.5) * (GRID["c"] - 1.5) / 2
        + (GRID["kind"] == "q")
        + noise
        > -1,
        "no",
        "yes",
    )
    model = learner.fit(GRID, y)
    granted, statuses = GRID[model.predict(GRID) == "yes"], set()
    for case, row in zip(
        rt.audit(model, GRID, y, adverse="no", **limits).explain(GRID[::5]),
        GRID[::5].to_dict("records"),
        strict=True,
    ):
        if case.prediction == "yes":
            assert (case.reasons, case.changes) == ([], [])
            continue
        reachable = granted
        if limits:
            reachable = granted[
                (granted["a"] == row["a"])
                & (granted["kind"] == row["kind"])
                & (granted["b"] >= row["b"])
                & granted["c"].isin([1, 2, row["c"]])
            ]

        def size(other, row=row):
            moves = [
                abs(other[name] - row[name]) / span for name, span in (("a", 5), ("b", 5), ("c", 3))
            ] + [other["kind"] != row["kind"]]
            return np.count_nonzero(moves), round(sum(moves), 9)

        statuses.add(case.changes_status)
        assert case.changes_status == ("exact" if len(reachable) else "none exists")
        if len(reachable):
            assert size(row | case.changes[0]) == min(map(size, reachable.to_dict("records")))
            assert all(row | change in reachable.to_dict("records") for change in case.changes)
    assert statuses == ({"exact", "none exists"} if limits else {"exact"})


@pytest.mark.parametrize(
    "learner",
    [rt.RuleClassifier(), rt.TreeClassifier(), rt.KNNClassifier(), rt.ForestClassifier(10)],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
@pytest.mark.slow
def test_with_missing_values_every_refusal_has_reasons_and_every_change_flips(learner):
    X, y = mixed_table(0)
    model = learner.fit(X, y)
    refused = X[model.predict(X) == "top"][:12]
    for case, row in zip(
        rt.audit(model, X[:60], y[:60], adverse="top").explain(refused),
        refused.to_dict("records"),
        strict=True,
    ):
        assert 1 <= len(case.reasons) <= 4
        assert all(
            reason.value == row[reason.column]
            or (reason.value is None and pd.isna(row[reason.column]))
            for reason in case.reasons
        )
        assert case.changes
        assert "top" not in model.predict(pd.DataFrame([row | change for change in case.changes]))
        assert json.dumps(case.to_dict(), allow_nan=False)


@needs_benchmark
@pytest.mark.slow
def test_an_opaque_model_gets_a_valid_change_for_nine_in_ten_refusals():
    X, y = benchmark_table("credit-g")
    model = boosted(X).fit(X[:800], y[:800])
    refused, fixed = X[800:][model.predict(X[800:]) == "bad"], ["age", "personal_status"]
    opaque = model.predict  # A function cannot be imported, so its changes are searched.
    cases = rt.audit(opaque, X[800:], y[800:], adverse="bad", fixed=fixed).explain(refused)
    assert np.mean([bool(case.changes) for case in cases]) >= 0.9
    changed = [
        row | change
        for case, row in zip(cases, refused.to_dict("records"), strict=True)
        for change in case.changes
    ]
    assert set(model.predict(pd.DataFrame(changed))) == {"good"}
    for change in (change for case in cases for change in case.changes):
        assert all(name not in fixed and value in set(X[name]) for name, value in change.items())


def test_a_search_that_fails_does_not_claim_a_proof():
    X = loans()[0][["months", "age"]]
    model = OpaqueLogistic().fit(X, X["age"] < 30)
    (case,) = rt.audit(model, X, X["age"] < 30, adverse=True, fixed=["age"]).explain(
        pd.DataFrame({"months": [12], "age": [20]})
    )
    assert (case.changes, case.changes_status) == ([], "none found")


def test_reasons_follow_the_real_models_contributions():
    X = pd.DataFrame(
        np.random.default_rng(0).normal(size=(600, 4)), columns=["large", "small", "helps", "idle"]
    )
    y = X @ [3, 1.5, 2, 0] > 0
    (case,) = rt.audit(LogisticRegression().fit(X, y), X, y, adverse=True).explain(
        pd.DataFrame([[1, 1, -1.5, 2]], columns=X.columns)
    )
    assert [reason.column for reason in case.reasons][:2] == ["large", "small"]
    assert "helps" not in [reason.column for reason in case.reasons]


def test_reasons_are_specific_when_the_default_decides():
    X, _ = loans()
    y = np.where((X["months"] <= 12) & (X["housing"] == "own"), "grant", "refuse")
    report = rt.audit(rt.RuleClassifier(max_rules=1).fit(X, y), X, y, adverse="refuse")
    (case,) = report.explain({"months": 36, "housing": "own"})
    assert case.rule is None
    assert [str(reason) for reason in case.reasons] == [
        "months is 36 (rule 1 would need months ≤ 12)"
    ]
    assert case.changes == [{"months": 12}]


def test_other_peoples_rows_appear_only_on_request():
    X, y = loans()
    X = X.set_axis([f"client-{number}" for number in X.index])
    model, past = (
        rt.TreeClassifier().fit(X[:700], y[:700]),
        {"train": X[:700], "train_target": y[:700]},
    )

    def page(**options):
        return (
            rt.audit(model, X[700:], y[700:], adverse="bad", **options)
            .explain(X[700:701])[0]
            .to_html()
        )

    assert "Left out: this needs the training rows" in page()
    assert "most similar past cases" in page(**past)
    assert page(**past).count("client-") == page(**past).count("client-700") > 0
    assert page(**past, show_rows=True).count("client-") > 5


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
@pytest.mark.parametrize("has_train", [False, True])
def test_a_foreign_model_gets_a_category_that_the_audited_rows_lack(has_train):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"job": random.choice([*"abc"], 600), "income": random.integers(0, 100, 600)})
    y = np.where(X["income"] - 40 * (X["job"] == "c") < 40, "bad", "good")
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
    model = make_pipeline(encoder, OpaqueLogistic(C=100)).fit(X, y)
    seen, row = (X["job"] != "c").to_numpy(), pd.DataFrame({"job": ["c"], "income": [70]})
    past = {"train": X, "train_target": y} if has_train else {}
    (case,) = rt.audit(model, X[seen], y[seen], adverse="bad", fixed=["job"], **past).explain(row)
    assert case.reasons[0].column == "job"
    assert model.predict(row.assign(**case.changes[0])) == ["good"]


def test_a_foreign_model_gets_the_time_of_day_and_changes_are_round():
    random = np.random.default_rng(0)
    moments = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 2400, 200), "h")
    X = pd.DataFrame({"moment": moments, "amount": random.random(200) * 100})
    y = np.where(X["amount"] - 3 * moments.hour < 10, "bad", "good")
    hours = FunctionTransformer(lambda rows: np.c_[rows["moment"].dt.hour, rows["amount"]])
    model = make_pipeline(hours, OpaqueLogistic(max_iter=999)).fit(X, y)
    refused = X[model.predict(X) == "bad"][:10]
    cases = rt.audit(model, X, y, adverse="bad", fixed=["moment"]).explain(refused)
    amounts = np.array([case.changes[0]["amount"] for case in cases])
    assert set(model.predict(refused.assign(amount=amounts))) == {"good"}
    assert np.array_equal(amounts, amounts.round(2))


def test_shares_are_near_the_exact_shapley_values_of_a_linear_score():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=[*"abc"])
    y = X @ [3, 2, 1] > 0
    model = RidgeClassifier().fit(X, y)
    (case,) = rt.audit(model, X, y, adverse=True).explain(
        pd.DataFrame([[1, 1, 1]], columns=[*"abc"])
    )
    exact = np.ravel(model.coef_) * (1 - X[~model.predict(X).astype(bool)].mean())
    shares = {reason.column: reason.share for reason in case.reasons}
    assert shares == pytest.approx((exact / exact.sum()).to_dict(), abs=0.015)


@pytest.mark.parametrize("column", ["state", "inquiries"])
def test_a_reason_never_cites_the_persons_own_value_as_the_favoured_one(column):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"income": random.normal(size=800)})
    X["state"] = random.choice(["CA", "NY", "TX", "WA"], 800, p=[0.55, 0.15, 0.15, 0.15])
    X["inquiries"] = random.choice([0, 1, 2], 800, p=[0.25, 0.5, 0.25])
    usual = {"state": "CA", "inquiries": 1}[column]

    def model(table):
        return np.where(table["income"] - 0.5 * (table[column] == usual) < -0.5, "bad", "good")

    decisions = rt.audit(model, X, model(X), adverse="bad").decisions
    cited = pd.concat(
        decisions[f"reason_{rank}_detail"][decisions[f"reason_{rank}"] == column] for rank in (1, 2)
    )
    assert set(cited) == {"on average, the model scores other values more favourably"}


@pytest.mark.parametrize(
    "learner",
    [OpaqueLogistic(), LogisticRegression(), rt.TreeClassifier(), rt.RuleClassifier()],
    ids=repr,
)
@pytest.mark.parametrize("form", ["bool", "int", "drop_first", "shuffled", "array"])
@pytest.mark.slow
def test_columns_that_exclude_each_other_change_together(learner, form):
    random = np.random.default_rng(0)
    people = pd.DataFrame({"income": random.integers(0, 100, 500)})
    people["home"] = random.choice(["free", "own", "rent"], 500)
    people["home_size"] = random.choice(["large", "medium", "small"], 500)
    score = (
        people["income"] + 60 * (people["home"] == "own") + 40 * (people["home_size"] == "large")
    )
    y = np.where(score < 80, "bad", "good")
    dummies = pd.get_dummies(
        people, dtype=bool if form == "bool" else int, drop_first=form == "drop_first"
    )
    if form == "shuffled":
        dummies = dummies.sample(frac=1, axis=1, random_state=0)
    X = dummies.to_numpy() if form == "array" else dummies
    names = dict(zip([f"x{i}" for i in range(9)], dummies, strict=False)) if form == "array" else {}
    model = learner.fit(X, y)
    is_refused = model.predict(X) == "bad"
    fixed = ["x0" if form == "array" else "income"]
    cases = rt.audit(model, X, y, adverse="bad", fixed=fixed).explain(X[is_refused][:15])
    rows = dummies[is_refused][:15].to_dict("records")
    changed = pd.DataFrame(
        row | {names.get(name, name): value for name, value in change.items()}
        for case, row in zip(cases, rows, strict=True)
        for change in case.changes
    )
    assert all(case.changes and "instead of" in str(case) for case in cases)
    assert set(model.predict(changed.to_numpy() if form == "array" else changed)) == {"good"}
    for pattern in "home_(free|own|rent)", "home_size":
        counts = set(changed.filter(regex=pattern).sum(axis=1))
        assert counts <= ({0, 1} if form == "drop_first" else {1})


def test_a_fixed_one_hot_column_keeps_its_value_when_the_others_move():
    X = pd.get_dummies(pd.DataFrame({"home": ["free", "own", "rent"] * 20}), dtype=int)
    y = np.where(X["home_rent"], "bad", "good")
    report = rt.audit(LogisticRegression().fit(X, y), X, y, adverse="bad", fixed=["home_free"])
    assert report.explain(X[2:3])[0].changes == [{"home_own": 1, "home_rent": 0}]


@pytest.mark.slow
def test_a_case_page_says_truly_what_past_cases_had_to_do_with_the_decision():
    X, y = loans()
    X = X[["months", "amount"]]

    def page(learner):
        model = learner.fit(X[:700], y[:700])
        report = rt.audit(
            model, X[700:720], y[700:720], adverse="bad", train=X[:700], train_target=y[:700]
        )
        return str(report.explain(X[700:701])[0])

    neighbours = rt.KNNClassifier(7)
    assert "decides by a vote of the nearest past cases" in page(neighbours)
    votes = pd.Series(neighbours.explain(X[700:701])[0].targets).value_counts()
    assert f"s 7, {votes.iloc[0]} had the outcome {votes.index[0]}" in page(neighbours)
    assert "does not look up past cases" not in page(neighbours)
    assert "does not look up past cases" in page(rt.TreeClassifier(pruning=None, max_depth=3))
    assert "may or may not use them" in page(KNeighborsClassifier())


def test_a_model_that_uses_no_column_is_audited():
    X, y = pd.DataFrame({"age": [30, 40] * 15}), ["bad"] * 29 + ["good"]
    (case,) = rt.audit(rt.TreeClassifier().fit(X, y), X, y, adverse="bad").explain(X[:1])
    assert ([reason.column for reason in case.reasons], case.changes_status) == (
        [None],
        "none exists",
    )
