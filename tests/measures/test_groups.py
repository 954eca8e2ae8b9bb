"""Intervals and tests count patients, and not their visits. All data is synthetic."""

import json
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import ruletree as rt
from ruletree._base.intervals import rate
from ruletree._base.sampling_design import SamplingDesign

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def people(seed, n_patients, signal=1.0):
    """One row for each, with a number as the outcome."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_patients, 2)), columns=["age", "bmi"])
    return X, signal * X["age"] + random.normal(size=n_patients)


def visits(X, y, n_visits):
    """Equal copies of each row, and whose they are."""
    ids = np.repeat(np.arange(len(X)), n_visits)
    return X.iloc[ids].reset_index(drop=True), y.iloc[ids].reset_index(drop=True), ids


def intervals_in(found, path=""):
    """Every interval in a report's JSON, by its place."""
    if isinstance(found, list):
        found = dict(enumerate(found))
    if not isinstance(found, dict):
        return {}
    own = {
        f"{path}/{key}": (found[key], found[key.removesuffix("low") + "high"])
        for key in found
        if str(key).endswith("low") and found[key] is not None
    }
    for key, inner in found.items():
        own |= intervals_in(inner, f"{path}/{key}")
    return own


@pytest.mark.parametrize(
    "estimator",
    [
        rt.TreeClassifier(max_depth=1),
        rt.TreeRegressor(max_depth=1),
        rt.ScorecardClassifier(max_conditions=2),
    ],
)
@pytest.mark.sweep(quick=2)
def test_copies_of_a_patient_narrow_no_interval_of_a_report(estimator):
    X, y = people(0, 800)
    y = y if isinstance(estimator, rt.TreeRegressor) else y > 0.3
    model = estimator.fit(X[:400], y[:400])
    once = rt.report(model, X[:400], y[:400], X[400:], y[400:]).to_dict()
    (*train, ids), (*test, test_ids) = visits(X[:400], y[:400], 5), visits(X[400:], y[400:], 5)
    copied = rt.report(model, *train, *test, groups=(ids, test_ids + 400)).to_dict()
    assert copied["measured_groups"] == 400
    assert not copied["repeated_ids"]
    for report in once, copied:  # The other rivals learn otherwise from copies.
        report["comparison"] = report["comparison"][:2]
    expected, found = intervals_in(once), intervals_in(copied)
    assert len(expected) > 10
    assert found.keys() == expected.keys()
    for place, (low, high) in expected.items():
        assert found[place] == pytest.approx((low, high), abs=0.04 * (high - low)), place


def test_groups_of_one_row_change_nothing():
    X, y = people(1, 200)
    model = LogisticRegression().fit(X, y > 0)
    grouped = rt.evaluate(model, X.assign(who=range(200)), y > 0, groups="who")
    for name, interval in rt.evaluate(model, X, y > 0).intervals.items():
        assert grouped.intervals[name] == pytest.approx(interval, rel=1e-12)
    assert "200 given rows of 200 ids" in str(grouped)


def test_a_risk_table_counts_patients():
    X, y = people(2, 300)
    model = rt.TreeClassifier(max_depth=1).fit(X, y > 0)
    *rows, ids = visits(X, y > 0, 10)
    for line in rt.risk_table(model, *rows, groups=ids).itertuples():
        wilson = stats.binomtest(line.events // 10, line.rows // 10).proportion_ci(method="wilson")
        assert (line.event_rate_low, line.event_rate_high) == pytest.approx(wilson, abs=0.002)


def test_many_groups_get_the_jackknifes_interval():
    random = np.random.default_rng(3)
    ids = np.repeat(np.arange(2000), random.integers(1, 20, 2000))
    is_hit = random.random(len(ids)) < random.beta(2, 3, 2000)[ids]
    left_out = (is_hit.sum() - np.bincount(ids, is_hit)) / (len(ids) - np.bincount(ids))
    found = rate(is_hit, SamplingDesign(ids))
    error = left_out.std() * np.sqrt(2000 - 1)
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * error, rel=0.01)


@pytest.mark.parametrize("n_patients", [6, 50])
@pytest.mark.parametrize("likeness", [0.3, 0.99])
def test_a_rate_covers_with_unequal_groups(n_patients, likeness):
    random = np.random.default_rng(4)
    holds = []
    for _ in range(500):
        ids = np.repeat(np.arange(n_patients), random.geometric(0.1, n_patients))
        chances = random.beta(*np.array([0.1, 0.9]) * (1 / likeness - 1), n_patients)
        found = rate(random.random(len(ids)) < chances[ids], SamplingDesign(ids))
        holds.append(found.low <= 0.1 <= found.high)
    assert np.mean(holds) >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("n_visits", [1, 20])
def test_cross_validation_covers_on_noise(n_visits):
    """Two nearest neighbours are right or wrong together, so the folds depend on each other."""
    holds = []
    for seed in range(150):
        X, y = people(seed, 50, signal=0)
        X, y, ids = visits(X, y > 0, n_visits)
        groups = ids if n_visits > 1 else None
        found = rt.validate(KNeighborsClassifier(1), X, y, cv=5, groups=groups).intervals
        holds.append([low <= 0.5 <= high for low, high in (found["accuracy"], found["auc"])])
    assert np.mean(holds, axis=0).min() >= 0.93


@pytest.mark.slow
def test_a_cross_validated_sensitivity_holds_for_an_unstable_final_model():
    new_X, new_y = people(0, 20_000, signal=0.5)
    holds = []
    for seed in range(1, 101):
        X, y = people(seed, 600, signal=0.5)
        found = rt.validate(rt.TreeClassifier(max_depth=2, pruning=None), X, y > 0.2, cv=5)
        low, high = found.intervals["recall"]
        holds.append(low <= found.estimator.predict(new_X[new_y > 0.2]).mean() <= high)
    assert np.mean(holds) >= 0.9


def test_folds_in_time_and_single_folds_are_not_widened():
    X, y = people(5, 300)
    forward = rt.validate(LogisticRegression(), X, y > 0, cv=2, time=np.arange(300))
    is_right = forward.predictions.eval("actual == prediction")
    assert astuple(forward.estimate("accuracy")) == pytest.approx(astuple(rate(is_right)))
    validation = rt.validate(LogisticRegression(), X, y > 0, cv=2)
    is_right = validation.predictions.query("fold == '1'").eval("actual == prediction")
    assert validation.folds["accuracy_low"][0] == pytest.approx(rate(is_right).low)


def test_one_patient_gives_no_false_certainty():
    X, y = people(6, 40)
    for model, outcomes in (LinearRegression(), y), (LogisticRegression(), y > 0):
        found = rt.evaluate(model.fit(X, outcomes), X, outcomes, groups=["only"] * 40)
        low, high = found.intervals["r2" if outcomes is y else "accuracy"]
        assert np.isnan(low) if outcomes is y else high - low > 0.7


def test_a_report_and_an_audit_take_one_patients_unseen_value_as_chance():
    random = np.random.default_rng(0)
    ids = np.repeat(np.arange(40), 20)
    X = pd.DataFrame({"x": random.normal(size=800), "age": np.where(ids == 39, 90, 40 + ids % 7)})
    X, y = X.assign(who=ids), X["x"] > 0
    model = rt.TreeClassifier(max_depth=1).fit(X[["x", "age"]][:600], y[:600])
    for groups, columns in (None, ["age"]), ("who", []):
        for result in (
            rt.report(model, X[:600], y[:600], X[600:], y[600:], groups=groups),
            rt.audit(model, X[600:], y[600:], adverse=True, train=X[:600], groups=groups),
        ):
            assert [one["column"] for one in result.to_dict()["new_values"]["unseen"]] == columns


def test_wrong_groups_are_refused():
    X, y = people(7, 20)
    model = LinearRegression().fit(X, y)
    for groups, message in ("who", "no column 'who'"), ([1, 2], "2 rows"), ([None] * 20, "missing"):
        with pytest.raises(rt.RuletreeError, match=message):
            rt.evaluate(model, X, y, groups=groups)


def test_patients_on_both_sides_are_still_warned_of():
    X, y, ids = visits(*people(8, 30), 4)
    X = X.assign(who=ids)
    model = rt.TreeRegressor(max_depth=1).fit(X[::2].drop(columns="who"), y[::2])
    report = rt.report(model, X[::2], y[::2], X[1::2], y[1::2], groups="who")
    assert "60 of the held-out rows have a value that training rows have too" in str(report)


@pytest.mark.parametrize("flags", [["--model", "scorecard"], ["--model", "tree", "--cv", "3"]])
@pytest.mark.sweep(quick=1)
def test_the_command_finds_nothing_in_patients_of_noise(flags, tmp_path, cli):
    X, y = people(9, 50, signal=0)
    X, y, ids = visits(X, y, 20)
    X.assign(patient_id=ids, ill=y > 0).to_csv(tmp_path / "visits.csv", index=False)
    out = tmp_path / "out"
    cli("fit", "visits.csv", "--target", "ill", "--id", "patient_id", "--out", out, *flags)
    findings = json.loads((out / "report.json").read_text())
    assert findings["measured_groups"] == (50 if "--cv" in flags else 12)
    accuracy = findings["figures"]["accuracy"]
    assert accuracy["low"] < 0.5 < accuracy["high"]
    page = (out / "report.md").read_text()
    assert "not shown to do better than always" in page
    for alarm in "Shift:", "Likely leak", "too narrow", "outside the range":
        assert alarm not in page
    if "scorecard" in flags:  # Its table of totals, here and when it is loaded.
        totals = rt.load(out / "model.json").scorecard_.totals_table().query("training_rows > 0")
        widths = totals["training_rate_high"] - totals["training_rate_low"]
        for line, width in zip(totals.itertuples(), widths, strict=True):
            counts = int(line.training_events // 20), int(line.training_rows // 20)
            low, high = stats.binomtest(*counts).proportion_ci(method="wilson")
            assert width >= 0.99 * (high - low)
