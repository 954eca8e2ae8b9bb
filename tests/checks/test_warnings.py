"""What an audit must not pass over in silence. All rows are synthetic."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import ruletree as rt
from ruletree.checks.disparities import equal_rates_p_value

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def flags(table):
    return np.where(table["flag"] > 0, "bad", "good")


def audit_of_counts(*groups):
    """Each group is its true positives, false negatives, false positives and true negatives."""
    kinds = [(1, "bad"), (0, "bad"), (1, "good"), (0, "good")]
    rows = pd.DataFrame(
        [
            (flag, outcome, "abcdef"[group])
            for group, counts in enumerate(groups)
            for (flag, outcome), count in zip(kinds, counts, strict=True)
            for _ in range(count)
        ],
        columns=["flag", "outcome", "group"],
    )
    return rt.audit(
        flags, rows[["flag"]], rows["outcome"], adverse="bad", sensitive_features=rows["group"]
    )


def test_errors_that_fall_on_one_group_are_found_however_few_its_events():
    report = audit_of_counts((1, 7, 2, 90), (6, 6, 4, 84), (16, 4, 8, 72), (29, 0, 9, 62))
    (warning,) = (text for text in report.warnings if "false negatives" in text)
    assert "87.5% for “a” (7 of only 8) and 0.0% for “d” (0 of only 29)" in warning


def test_a_disparity_short_of_a_warning_is_stated_with_its_size_and_its_p_value():
    report = audit_of_counts((21, 0, 0, 55), (52, 0, 0, 272))
    p_value = stats.fisher_exact([[21, 55], [52, 272]]).pvalue
    assert not any("Disparity" in text for text in report.warnings)
    assert "27.6% for “a” (21 of 76) and 16.0% for “b” (52 of 324)" in str(report)
    assert (
        f"11.6 points. That may be chance, but deserves a closer look (p = {p_value:.2g})"
        in str(report)
    )


def test_a_group_of_one_row_is_not_named_in_place_of_a_clear_disparity():
    report = audit_of_counts((1, 0, 0, 0), (60, 0, 0, 40), (20, 0, 0, 80))
    assert "60.0% for “b” (60 of 100) and 20.0% for “c”" in report.warnings[0]


@pytest.mark.parametrize("events", [(5, 0, 1, 0), (1, 2, 2, 3), (0, 0, 6, 2)])
def test_the_p_value_is_that_of_all_tables_with_the_same_margins(events):
    totals = np.array([6, 9, 12, 30])
    tables = [t for t in product(range(9), repeat=4) if sum(t) == sum(events)]
    law = stats.multivariate_hypergeom(totals, sum(events))
    chances = law.pmf(tables)
    exact = chances[chances <= law.pmf(events) * (1 + 1e-9)].sum()
    margin = 4 * np.sqrt(exact / 20_000) + 1e-4
    assert equal_rates_p_value(np.array(events), totals) == pytest.approx(exact, abs=margin)


def test_small_groups_beside_a_large_one_raise_no_more_false_alarms_than_stated():
    totals, random = np.array([2000, 30, 30, 30, 30, 30]), np.random.default_rng(0)
    p_values = [equal_rates_p_value(random.binomial(totals, 0.01), totals) for _ in range(300)]
    assert np.mean(np.array(p_values) < 0.01) <= 0.02


def applicants(seed, n_rows=600):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 2)), columns=["income", "debt"])
    X["home"] = random.choice(["own", "rent"], n_rows)
    risk = X["debt"] - X["income"] + (X["home"] == "rent") + random.logistic(size=n_rows) / 3
    return X, pd.Series(np.where(risk > 1, "bad", "good"), name="outcome")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("debt", np.nan, "“debt” is missing in 18.0% of the {} rows, and was in no training row"),
        ("home", None, "“home” is missing in 18.0% of the {} rows"),
        ("debt", -999.0, "of the {} rows, “debt” has a value outside the range"),
        ("home", "RENT", "In 18.0% of the {} rows, “home” has a category that no training row"),
    ],
)
@pytest.mark.slow
def test_a_broken_feed_is_not_called_normal(column, value, message):
    (X, y), (X_new, y_new) = applicants(0), applicants(1)
    model = rt.RuleClassifier().fit(X, y)

    def pages():
        yield "audited", rt.audit(model, X_new, y_new, adverse="bad", train=X).to_html()
        yield "held-out", rt.report(model, X, y, X_new, y_new).to_html()

    assert all("resemble the training rows" in page for _, page in pages())
    X_new.loc[:107, column] = value
    for rows, page in pages():
        assert message.format(rows) in page
        assert "resemble the training rows" not in page


@pytest.mark.parametrize("learner", [rt.RuleClassifier, rt.TreeClassifier, rt.KNNClassifier])
@pytest.mark.sweep(quick=1)
def test_predict_warns_of_new_missing_values_and_of_empty_rows(learner, cli):
    (X, y), (X_new, y_new) = applicants(0), applicants(1)
    rt.save(learner().fit(X, y), "model.json")
    model = rt.load("model.json")
    X_new.loc[:107, "debt"] = np.nan
    with pytest.warns(rt.RuletreeWarning, match="'debt' is missing in 18.0% of the rows, and was"):
        model.predict(X_new)
    X_new.loc[0] = None
    with pytest.warns(rt.RuletreeWarning) as caught:
        model.predict(X_new)
    assert any("is missing or unknown in 1 row" in str(warning.message) for warning in caught)
    assert "lacks every column" in str(model.explain(X_new[:1])[0])
    X_new.assign(number=range(600)).to_csv("new.csv", index=False)
    told = cli("predict", "model.json", "new.csv").err
    assert (told.count("is missing in 18.0%"), told.count("missing or unknown in 1 row")) == (1, 1)
    report = rt.audit(model, X_new[:200], y_new[:200], adverse="bad")
    assert {"newly_missing", "empty_rows"} <= {warning.code for warning in report.alerts}


def test_predict_is_silent_where_as_much_was_missing_in_training():
    (X, y), (X_new, _) = applicants(0), applicants(1)
    X.loc[:100, "debt"] = X_new.loc[:110, "debt"] = np.nan
    model = rt.RuleClassifier().fit(X, y)
    with warnings.catch_warnings(action="error"):
        assert len(model.predict(X_new)) == 600
    X_new.loc[:400, "debt"] = np.nan
    with pytest.warns(rt.RuletreeWarning, match="66.8% of the rows, and was in 16.8%"):
        model.predict(X_new)


@pytest.mark.parametrize("name", ["patient_id", "PatientID", "subject", "MRN", "customer no"])
@pytest.mark.sweep(quick=1)
def test_several_visits_of_a_patient_on_both_sides_of_a_split_are_reported(name):
    X, y = applicants(0)
    X[name] = np.arange(600) % 150
    model = rt.RuleClassifier().fit(X[["income", "debt"]][:450], y[:450])
    audit = rt.audit(model, X[450:], y[450:], adverse="bad", train=X[:450])
    report = rt.report(model, X[:450], y[:450], X[450:], y[450:])
    for page in audit.to_html(), report.to_html():
        assert f"Repeated id: in “{name}”, 150 of the" in page
        assert "no more than chance" not in page
    assert "450 of the audited rows repeat" in str(rt.audit(model, X, y, adverse="bad"))


def test_unique_ids_and_codes_of_a_few_regions_are_not_reported():
    X, y = applicants(0)
    X = X.assign(loan_id=range(600), region_id=np.arange(600) % 5, paid=np.arange(600) % 50)
    model = rt.RuleClassifier().fit(X[:450], y[:450])
    assert rt.report(model, X[:450], y[:450], X[450:], y[450:]).to_dict()["repeated_ids"] == []


class Fickle:
    """It refuses those with much debt, and tosses a coin for those with some."""

    classes_ = np.array(["bad", "good"])

    def __init__(self):
        self.random = np.random.default_rng(0)

    def predict(self, X):
        is_unlucky = (X["debt"] > 0) & (self.random.random(len(X)) < 0.5)
        return np.where((X["debt"] > 1) | is_unlucky, "bad", "good")


def test_a_model_that_is_not_repeatable_is_called_so(tmp_path):
    X, y = applicants(0, 200)
    with pytest.warns(rt.RuletreeWarning, match="not repeatable"):
        report = rt.audit(Fickle(), X, y, adverse="bad")
    for case in report.explain(X[X["debt"] > 1][:5]):
        assert "not repeatable" in str(case)
        assert all(change["debt"] <= 0 for change in case.changes)
    report.save(tmp_path)
    verification = rt.verify(tmp_path, X, y, model=Fickle())
    assert verification.ok
    assert "not repeatable" in str(verification)
    steady = LogisticRegression().fit(X[["debt"]], y)
    assert rt.audit(steady, X[["debt"]], y, adverse="bad").warnings == []


def test_a_model_that_takes_infinite_ratios_is_audited_imitated_and_reported(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"ratio": random.random(400), "margin": random.normal(size=400)})
    X.loc[::7, "ratio"] = np.inf
    X.loc[::9, "margin"] = -np.inf
    y = pd.Series(np.where((X["ratio"] > 0.7) | np.isinf(X["margin"]), "bad", "good"))

    def model(table):
        is_bad = (table["ratio"] > 0.7) | (table["margin"] == -np.inf)
        return np.where(is_bad, "bad", "good")

    rules = rt.extract_rules(model, X)
    rt.save(rules, tmp_path / "rules.json")
    assert np.mean(rt.load(tmp_path / "rules.json").predict(X) == y) > 0.97
    past = {"train": X[:200], "train_target": y[:200], "sensitive_features": "ratio"}
    report = rt.audit(model, X[200:], y[200:], adverse="bad", **past)
    (case,) = report.explain(X[7:8])
    assert (case.reasons[0].column, case.reasons[0].value) == ("ratio", np.inf)
    assert 0.6 < case.changes[0]["ratio"] <= 0.7
    assert "ratio is inf" in str(case)
    report.save(tmp_path)
    assert rt.verify(tmp_path, X[200:], y[200:], model=model, train=X[:200]).differences == []
    assert "right on 100.0%" in rt.report(model, X[:200], y[:200], X[200:], y[200:]).to_html()
    assert rt.plot_regions(model, X, y).get_xlim()[1] < 2


@pytest.mark.slow
def test_the_model_is_never_asked_about_more_than_a_bounded_block():
    random = np.random.default_rng(0)
    X = random.normal(size=(6, 700))
    X[:, 0] = [1, 2, -1, -1, -2, -3]
    largest = []

    def model(rows):
        largest.append(rows.size)
        return rows[:, 0] > 1.5

    report = rt.audit(model, X, X[:, 0] > 0, adverse=True)
    largest.clear()
    (case,) = report.explain(X[1:2])
    assert [reason.column for reason in case.reasons] == ["x0"]
    assert list(case.changes[0]) == ["x0"]
    assert max(largest) <= 4_000_000


def test_a_model_that_flags_nobody_gets_a_warning_and_can_be_cut_elsewhere():
    X, y = applicants(0, 1500)
    X = X[["income", "debt"]]
    y = y.where(np.random.default_rng(0).random(1500) < 0.3, "good")
    model = HistGradientBoostingClassifier(max_iter=10, max_depth=2, random_state=0).fit(X, y)
    with pytest.warns(rt.RuletreeWarning, match="gives 'good' to every row.*threshold="):
        rt.extract_rules(model, X)
    rules = rt.extract_rules(model, X, threshold=0.1)
    flagged = model.predict_proba(X)[:, 0] >= 0.1
    assert 0.1 < flagged.mean() < 0.9
    assert np.mean((rules.predict(X) == "bad") == flagged) > 0.95
    assert "P(bad) ≥ 0.1" in str(rules)
    with pytest.raises(rt.RuletreeError, match="predict_proba"):
        rt.extract_rules(model.predict, X, threshold=0.1)
