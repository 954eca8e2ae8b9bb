"""What a report leads with, and what it says of itself."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.ensemble import GradientBoostingClassifier
from support import LOANS, loans

import ruletree as rt
from ruletree.outcomes.classes.calibration import CalibrationFigures

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


@pytest.mark.slow
def test_the_page_and_the_json_count_the_rarer_class():
    X, y = loans()
    model = rt.RuleClassifier().fit(X[:700], y[:700])
    report = rt.report(model, X[:700], y[:700], X[700:], y[700:])
    is_bad, is_flagged = y[700:] == "bad", model.predict(X[700:]) == "bad"
    assert (
        f"the {is_bad.sum()} with the outcome bad. This model finds {np.sum(is_bad & is_flagged)}, "
        f"and wrongly flags {np.sum(~is_bad & is_flagged)} of the other {np.sum(~is_bad)}."
    ) in str(report)
    assert "| Finds bad | Says bad |" in report.to_markdown()
    assert report.to_dict()["pos_label"] == "bad"


def test_the_verdict_follows_the_held_out_rows():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=600)})
    signal, noise = X["x"] + random.normal(size=600), pd.Series(random.normal(size=600))

    def verdict(learner, y, n_training=400):
        rows = X[:n_training], y[:n_training], X[n_training:], y[n_training:]
        return str(rt.report(learner.fit(*rows[:2]), *rows)).splitlines()[3].strip()

    assert verdict(rt.RuleClassifier(), signal > 0).startswith("It does better than always say")
    assert verdict(rt.RuleRegressor(), signal) == "It does better than always giving the mean."
    assert verdict(rt.RuleClassifier(), noise > 0).startswith("It is not shown to do better")
    assert verdict(rt.KNNRegressor(), noise).startswith("It is not shown to do better")
    assert verdict(rt.RuleClassifier(), signal > 0, 600) == "It has not been tested on new rows."


def failures(text, X, y):
    model = rt.parse_rules(text, X[:600], y[:600])
    warnings = rt.report(model, X[:600], y[:600], X[600:], y[600:]).to_dict()["warnings"]
    return [warning for warning in warnings if "fails on held-out" in warning]


@pytest.mark.parametrize(
    "text",
    [
        "IF a > 0.8 THEN bad\nIF b > 0.8 THEN bad\nOTHERWISE good",
        "+1 IF a > 0.8\n+1 IF b > 0.8\nIF total >= 1 THEN bad\nOTHERWISE good",
        "IF a > 0.8 THEN 0.9\nIF b > 0.8 THEN 0.9\nOTHERWISE 0.1",
    ],
)
def test_a_rule_that_stops_holding_is_named_and_one_that_holds_is_not(text):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((1000, 2)), columns=["a", "b"])

    def outcomes(is_risky):
        is_bad = random.random(1000) < np.where(is_risky, 0.9, 0.1)
        if "0.9" in text:
            return pd.Series(is_bad + random.normal(size=1000) / 10)
        return pd.Series(np.where(is_bad, "bad", "good"))

    assert failures(text, X, outcomes((X["a"] > 0.8) | (X["b"] > 0.8))) == []
    y = outcomes((X["a"] > 0.8) | ((X["b"] > 0.8) & (X.index < 600)))
    (warning,) = failures(text, X, y)
    assert re.findall(r"Rule \d|default", warning) == ["Rule 2"]
    if text.startswith("IF a > 0.8 THEN bad"):
        decided = y[600:][(X["a"] <= 0.8) & (X["b"] > 0.8)]
        assert f"right on {np.sum(decided == 'bad')} of {len(decided)}," in warning


@pytest.mark.parametrize("n_rows", [60, 400, 5000])
def test_calibration_bins_are_quantiles_however_skewed_the_risks(n_rows):
    random = np.random.default_rng(0)
    risks = random.beta(0.5, 12, n_rows)
    is_event = random.random(n_rows) < risks
    bins = CalibrationFigures.of(is_event, risks).bins
    assert len({line.rows for line in bins}) == 1
    expected = calibration_curve(is_event, risks, n_bins=len(bins), strategy="quantile")
    found = [(line.observed.value, line.predicted) for line in bins]
    np.testing.assert_allclose(found, np.transpose(expected))


def test_rows_of_one_risk_share_a_calibration_bin():
    risks = np.repeat([0.05, 0.3, 0.9], [700, 200, 100])
    bins = CalibrationFigures.of(np.arange(1000) % 2 == 0, risks).bins
    assert [line.rows for line in bins] == [700, 200, 100]


@pytest.mark.slow
def test_pages_name_their_data_and_the_hash_of_their_model(cli):
    def sources(path):
        return re.findall(r"^- (?:Data|Model|Old model): (.*)", Path(path).read_text("utf-8"), re.M)

    pd.read_csv(LOANS).to_csv("same.csv", sep=";", index=False)
    pd.read_csv(LOANS).replace({"age": {67: 68}}).to_csv("other.csv", index=False)
    for name in LOANS, "same.csv", "other.csv":
        cli("fit", name, "--target", "class", "--model", "tree", "--out", Path(name).stem)
    cli("audit", "loans/model.json", LOANS, "--adverse", "bad", "--out", "audit")
    cli("compare", "loans/model.json", "other/model.json", LOANS, "--out", "change")
    version = f"version {hashlib.sha256(Path('loans/model.json').read_bytes()).hexdigest()[:12]}"
    for page in "loans/report.md", "audit/audit.md", "change/comparison.md":
        data, model = sources(page)
        assert data.startswith("loans.csv, ")
        assert model == version
        assert "## Sign-off" in Path(page).read_text("utf-8")
    own, same, other = (
        sources(f"{name}/report.md")[0][-12:] for name in ("loans", "same", "other")
    )
    assert own == same != other


def test_a_term_is_explained_in_each_section_that_uses_it():
    X, y = loans()
    X = X.assign(twin=X["age"] + 0.1)
    model = rt.ScorecardClassifier().fit(X[:700], y[:700])
    audit = rt.audit(model, X[700:], y[700:], adverse="bad", sensitive_features="age")
    report = rt.report(model, X[:700], y[:700], X[700:], y[700:]).to_markdown()
    assert report.count("> - Held-out rows: ") == 1
    assert report.index("> - Held-out rows: ") < report.index("## The scorecard")
    (groups,) = (part for part in audit.to_markdown().split("\n## ") if part.startswith("Groups\n"))
    for term in "Ratio of favourable rates", "False negative", "Shapley value":
        assert groups.count(f"> - {term}: ") == 1


def test_many_classes_keep_every_confusion():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.random(900) * 9})
    y = pd.Series(list("abcdefghi"))[(X["x"] + random.integers(2, size=900)).astype(int) % 9].values
    model = rt.TreeClassifier().fit(X[:600], y[:600])
    text = rt.report(model, X[:600], y[:600], X[600:], y[600:]).to_markdown()
    lines = re.findall(r"^\| (\w) \| (\d+) \| (.*) \|$", text.partition("Every confusion")[2], re.M)
    found = {(own, own): int(n) for own, n, _ in lines if int(n)}
    found |= {
        (own, b): int(n) for own, _, rest in lines for b, n in re.findall(r"(\w) \((\d+)", rest)
    }
    assert (
        found
        == pd.Series(list(zip(y[600:], model.predict(X[600:]), strict=True)))
        .value_counts()
        .to_dict()
    )


def test_one_answer_for_all_is_never_called_better_than_guessing():
    X = pd.DataFrame({"a": np.arange(700.0)})
    y = pd.Series([*(np.arange(400) % 20 < 9), *(np.arange(300) % 5 < 3)]).astype(int)
    model = rt.parse_rules("IF a > -9 THEN 1\nOTHERWISE 0", X[:400], y[:400])
    text = str(rt.report(model, X[:400], y[:400], X[400:], y[400:]))
    assert "It is not shown to do better than always saying 1." in text
    assert "commonest class is right on 60.0%" in text
    assert "do not show that its decisions are better" in str(rt.audit(model, X, y, adverse=1))
    assert "It flags nobody, and so misses all 340 cases." in str(rt.audit(model, X, y, adverse=0))


def test_an_empty_card_says_why_it_is():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 4)), random.integers(2, size=200)
    card = rt.ScorecardClassifier().fit(X[:150], y[:150])
    assert "no condition beat chance" in str(rt.report(card, X[:150], y[:150], X[150:], y[150:]))


@pytest.mark.slow
def test_risks_that_are_too_extreme_reach_the_first_screen():
    X, y = loans()
    X = X[["months", "amount", "age"]]
    model = GradientBoostingClassifier(learning_rate=0.5, random_state=0).fit(X[:700], y[:700])
    report = rt.report(rt.import_model(model, X), X[:700], y[:700], X[700:], y[700:])
    audit = rt.audit(model, X[700:], y[700:], adverse="bad")
    calibration = report.to_dict()["calibration"]
    assert calibration["slope"]["high"] < 1
    assert calibration["slope"] == pytest.approx(
        audit.to_dict()["performance"]["calibration"]["slope"]
    )
    for summary in str(report), str(audit):
        assert "the probabilities are too extreme" in summary
        assert "no warning" not in summary


def test_a_report_asks_the_model_once_and_gives_each_warning_once():
    asked = []

    def model(table):
        asked.append(table["x"].tolist())
        return np.where(table["x"] > 20, "yes", "no")

    X, y = pd.DataFrame({"x": np.arange(40.0)}), ["no"] * 21 + ["yes"] * 19
    with pytest.warns(rt.RuletreeWarning) as caught:
        rt.report(model, X, y, X[18:25] + 0.1, ["no"] * 3 + ["yes"] * 3 + ["other"]).files()
    assert asked.count((X["x"][18:25] + 0.1).tolist()) == 1
    assert sum("never saw the class 'other'" in str(one.message) for one in caught) == 1


def test_the_lead_sets_the_model_beside_one_answer_for_all_in_counts():
    X, y = loans()
    card = rt.ScorecardClassifier(pos_label="bad", threshold=0.12).fit(X[:700], y[:700])
    is_flagged, is_bad = card.predict(X[700:]) == "bad", y[700:] == "bad"
    found, alarms = np.sum(is_flagged & is_bad), np.sum(is_flagged & ~is_bad)
    assert alarms > found  # So it makes more mistakes than doing nothing.
    text = str(rt.report(card, X[:700], y[:700], X[700:], y[700:]))
    assert "It finds cases that always saying good would miss, at the cost of false alarms" in text
    assert (
        f"always saying good finds 0 of the {is_bad.sum()} with the outcome bad. This model finds "
        f"{found}, and wrongly flags {alarms} of the other {np.sum(~is_bad)}. That pays if missing "
        f"one is worse than {np.ceil(10 * alarms / found) / 10:g} false alarms."
    ) in text


def test_the_summary_of_a_card_drops_no_line_as_large_as_one_it_shows():
    X = pd.DataFrame(np.random.default_rng(0).random((200, 8)), columns=list("abcdefgh"))
    lines = [f"+{points} IF {name} > 0.5" for name, points in zip(X, [5, 4, *[2] * 6], strict=True)]
    y = np.where(X["a"] > 0.5, "bad", "good")
    card = rt.parse_rules("\n".join([*lines, "IF total >= 9 THEN bad", "OTHERWISE good"]), X, y)
    text = str(rt.report(card, X, y, X, y))
    assert "+4 if b" in text
    assert "+2 if" not in text
