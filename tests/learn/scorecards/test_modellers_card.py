"""Given bands, forced columns, knock-outs, scaling, refitted points and weights of evidence."""

from math import log

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from scorecards import card_probes, lenders_card
from support import LOANS, follow_up_table, loans

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

X, Y = loans()
CUTS = {"age": [25, 35, 50], "housing": [["own"], ["rent", "free"]]}
KNOCKOUT = "IF months > 42 THEN bad"


def card_of(**options):
    return rt.ScorecardClassifier(pos_label="bad", **options).fit(X, Y).scorecard_


def thresholds(card, name):
    return sorted(own.threshold for own in card.conditions if own.column == name and own.is_bound)


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (rt.ScorecardClassifier, Y),
        (rt.ScorecardRegressor, X["amount"] + X["age"] * 30),
        (rt.ScorecardSurvival, pd.DataFrame({"event": Y == "bad", "time": X["months"]})),
    ],
)
def test_every_kind_of_card_has_the_given_bands_and_columns(kind, y):
    inputs = X.drop(columns="months")
    card = kind(cuts=CUTS, include=["telephone"]).fit(inputs, y).scorecard_
    assert thresholds(card, "age") == CUTS["age"]
    assert {"housing", "telephone"} <= {column.name for column in card.needed_columns}
    assert card.n_conditions <= 12
    totals = card.total(inputs.iloc[[0] * 6].assign(age=[19, 25, 25.5, 35, 50.5, 99]))
    assert totals[0] == totals[1] != totals[2] == totals[3]
    assert totals[4] == totals[5]
    rent, free = card.total(inputs.iloc[[0, 0]].assign(housing=["rent", "free"]))
    assert rent == free


def test_included_noise_is_on_the_card():
    table, y = follow_up_table(0, strength=0)
    assert rt.ScorecardClassifier(include=list(table)[:1]).fit(table, y["event"]).scorecard_.rules


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cuts": {"age": [30, 100]}}, "No row is in the band above 100"),
        ({"cuts": {"age": [40, 30]}}, "must rise"),
        ({"cuts": {"aeg": [30]}}, "no column 'aeg'.*'age'"),
        ({"cuts": {"housing": [["own"], ["own", "rent"]]}}, "in two groups"),
        ({"cuts": CUTS, "max_conditions": 3}, "need 4 conditions.*max_conditions is 3"),
        ({"include": ["age", "job"], "max_conditions": 1}, "need 2 conditions"),
        ({"knockouts": "IF age > 0 THEN bad"}, "take every row"),
        ({"knockouts": "IF age > 70 THEN bad\nOTHERWISE good"}, "no OTHERWISE"),
        ({"knockouts": KNOCKOUT, "monotonic_cst": {"months": -1}}, "against monotonic_cst"),
        ({"scaling": (600, 0, 20)}, "scaling must be"),
    ],
)
def test_what_cannot_be_done_is_named(options, message):
    with pytest.raises(rt.RuletreeError, match=message):
        card_of(**options)


@pytest.mark.parametrize("kind", [rt.ScorecardClassifier, rt.RuleClassifier])
def test_knockouts_decide_first_and_the_rest_is_learnt_without_their_rows(kind):
    model = kind(knockouts=KNOCKOUT, pos_label="bad").fit(X, Y)
    is_out = X["months"] > 42
    assert set(model.predict(X[is_out])) == {"bad"}
    (risk,) = set(model.predict_proba(X[is_out])[:, 0])
    assert (Y == "bad").mean() < risk <= (Y[is_out] == "bad").mean()
    assert "good" in model.predict(X[is_out].assign(months=np.nan))
    assert rt.prove(model, KNOCKOUT)
    if kind is rt.RuleClassifier:
        counts = [rule.evidence.weight for rule in model.rules_.with_default[1:]]
    else:
        counts = model.scorecard_.totals_table()["training_rows"]
    assert sum(counts) == (~is_out).sum()


@pytest.mark.parametrize("seed", range(4))
def test_one_text_and_one_file_hold_knockouts_and_card(seed, tmp_path):
    card, table, y = lenders_card(seed)
    rows = pd.concat([card_probes(card, table), table])
    rt.save(card, tmp_path / "card.json")
    for again in rt.load(tmp_path / "card.json"), rt.parse_rules(str(card), table):
        assert str(again).partition("Risk of")[0] == str(card).partition("Risk of")[0]
        assert np.array_equal(again.predict_proba(rows), card.predict_proba(rows))
        assert np.array_equal(again.predict(rows), card.predict(rows))
    audit = rt.audit(card, table, y, adverse=card.pos_label, sensitive_features="sex")
    audit.save(tmp_path / "audit")
    assert rt.verify(tmp_path / "audit", table, y).differences == []
    out = table[table["late"] > 3][:5]
    for case, (_, row) in zip(audit.explain(out), out.iterrows(), strict=True):
        assert "knock-out 1 applies" in str(case.reasons[0])
        changed = [row.to_dict() | change for change in case.changes]
        assert not changed or card.pos_label not in card.predict(changed)


def test_a_scaled_total_follows_the_lenders_formula():
    plain, card = card_of(), card_of(scaling=(600, 50, 20), monotonic_cst={"months": 1})
    factor = 20 / log(2)  # As optbinning's "pdo_odds".
    expected = 600 - factor * log(50) - factor * logit(card.predict_proba(X)[:, 0])
    np.testing.assert_allclose(card.total(X), expected, atol=1e-9)
    assert np.abs(card.predict_proba(X) - plain.predict_proba(X)).mean() < 0.03
    assert np.all(np.diff(card.total(X.iloc[[0] * 3].assign(months=[6, 24, 60]))) <= 0)
    assert np.array_equal(card.predict(X) == "good", card.total(X) >= card.cut_off)


def test_refitted_points_are_a_logistic_regressions():
    text = "+1 months > 24\n+1 checking account is none\n+1 age <= 25\nCUT-OFF 2 gives bad"
    written = rt.parse_rules(text, X, Y)
    card = rt.recount(written, X, Y, refit_points=True, scaling=(600, 50, 20))
    flags = np.column_stack([X["months"] > 24, X["checking account"] == "none", X["age"] <= 25])
    fit = sm.Logit((Y == "bad").to_numpy(), sm.add_constant(1.0 * flags)).fit(disp=False)
    assert [own.conditions for own in card.rules] == [own.conditions for own in written.rules]
    np.testing.assert_allclose(card.points, -20 / log(2) * fit.params[1:], rtol=0.06)
    validation = rt.validate(written, X, Y, refit_points=True, cv=5)
    assert validation.auc == pytest.approx(rt.evaluate(card, X, Y).auc, abs=0.02)


def test_weights_of_evidence_are_optbinnings():
    table = X.assign(age=X["age"].where(X.index % 10 > 0))
    model = rt.ScorecardClassifier(cuts={"age": CUTS["age"]}).fit(table, Y)
    bands = rt.binning_table(model, table, Y).set_index("column").loc["age"]
    # From optbinning 1.0.0's OptimalBinning, with these bands as user_splits.
    assert bands["rows"].tolist() == [171, 357, 271, 101, 100]
    assert bands["events"].tolist() == [73, 105, 67, 30, 25]
    woe = [-0.5527898228650, 0.0281708769667, 0.2661295140660, 0.0141846349920, 0.2513144282809]
    np.testing.assert_allclose(bands["woe"], woe)
    assert bands["iv"].sum() == pytest.approx(0.08152941705165544)


def test_a_risk_table_in_bands_has_every_row():
    card = card_of(scaling=(600, 50, 20), knockouts=KNOCKOUT)
    table = rt.risk_table(card, X, Y, bands=5)
    assert len(table) == 6
    assert (table["rows"].sum(), table["events"].sum()) == (1000, 300)


def test_the_flags_and_the_dictionary_give_the_same_card(cli, tmp_path):
    (tmp_path / "out.txt").write_text(KNOCKOUT)
    fit = "fit", LOANS, "--target", "class", "--pos-label", "bad", "--test-size", 0
    fit += "--knockouts", "out.txt", "--scaling", "600,50,20"
    bands = "--cuts", "age=25,35,50", "--cuts", "housing=own,rent|free", "--include", "job"
    assert cli(*fit, *bands, "--out", "a").code == 0
    assert cli(*fit, "--dictionary", "a/dictionary.csv", "--out", "b").code == 0
    expected = card_of(cuts=CUTS, include=["job"], knockouts=KNOCKOUT, scaling=(600, 50, 20))
    for folder in "ab":
        assert np.array_equal(
            rt.load(f"{folder}/model.json").scorecard_.total(X), expected.total(X)
        )
    refit = "--rules", "a/rules.txt", "--refit-points", "--cv", 3
    run = cli("fit", LOANS, "--target", "class", *refit, "--out", "c")
    assert "3-fold cross-validation" in run.out
    refitted = rt.load("c/model.json")
    assert np.corrcoef(refitted.total(X), expected.total(X))[0, 1] > 0.98
    assert refitted.slope == pytest.approx(-np.log(2) / 20)


def test_a_dictionary_reads_cuts_as_its_numbers_and_dates_are_written(cli, tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(X["age"], "D")
    pd.DataFrame({"x": X["months"] / 8, "day": days, "y": Y}).to_csv("rows.csv", index=False)
    (tmp_path / "d.csv").write_text('column;cuts\nx;"1,5; 2,25"\nday;31.01.2024\n')
    cli("fit", "rows.csv", "--target", "y", "--dictionary", "d.csv", "--out", "out")
    card = rt.load("out/model.json").scorecard_
    assert thresholds(card, "x") == [1.5, 2.25]
    assert "2024-01-31" in str(card)


@pytest.mark.parametrize("kind", [rt.ScorecardClassifier, rt.RuleClassifier])
def test_no_threshold_overrules_a_knockout(kind, tmp_path):
    model, is_out = kind(knockouts=KNOCKOUT).fit(X, Y), X["months"] > 42
    audit = rt.audit(model, X, Y, adverse="bad", threshold=0.7)
    expected = is_out | (model.predict_proba(X)[:, 0] >= 0.7)
    assert (audit.decisions["decision"] == "bad").tolist() == expected.tolist()
    audit.save(tmp_path)
    assert rt.verify(tmp_path, X, Y).differences == []


def test_whom_only_a_knockout_refuses_gets_only_that_reason():
    card = card_of(knockouts=KNOCKOUT)
    rows = X[(X["months"] > 42) & (card.total(X) < card.cut_off)]
    cases = rt.audit(card, X, Y, adverse="bad").explain(rows)
    assert {reason.column for case in cases for reason in case.reasons} == {"months"}


def test_a_band_of_one_class_warns():
    card = rt.parse_rules("+1 age <= 1\nCUT-OFF 1", {"age": [1, 2, 2]}, [1, 1, 0])
    with pytest.warns(rt.RuletreeWarning, match="age ≤ 1 have one class"):
        rt.binning_table(card, {"age": [1, 2, 2]}, [1, 1, 0])
