"""Audits that earlier releases saved. No fixture may ever be written again."""

import pytest
from released import FIXTURES, Formula, visits

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

CORRECTED_SINCE_FORMAT_2 = {
    *("calibration", "columns", "disparities", "drift", "group_combinations", "group_risks"),
    *("overlap_and_shift", "proxies", "reasons", "repeated_ids"),
}


def skipped_checks(verification):
    assert all("has been corrected since" in text for text in verification.not_recomputed)
    return {text.split("'")[1] for text in verification.not_recomputed}


@pytest.mark.parametrize("name", ["audit", "foreign-audit"])
def test_the_small_audits_of_format_1_verify(name):
    rows = rt.read_table(FIXTURES / "format-1/rows.csv")
    X, y = rows.drop(columns="outcome"), rows["outcome"]
    assert rt.verify(FIXTURES / "format-1" / name, X, y).differences == []


@pytest.mark.parametrize("name", ["full", "formula", "knn", "tree"])
def test_audits_of_every_kind_of_model_verify(name):
    X, table = visits()
    verification = rt.verify(
        FIXTURES / f"format-1/{name}-audit",
        X[150:],
        table["outcome"][150:],
        model=Formula() if name == "formula" else None,
        train=X[:150] if name in ("full", "formula") else None,
    )
    assert verification.differences == []


def test_an_audit_of_two_wholly_favourable_groups_verifies():
    X, table = visits()
    folder = FIXTURES / "format-1/ratio-audit"
    rows = X.index[rt.load(folder / "model.json").predict(X) == "well"][:90]
    verification = rt.verify(folder, X.loc[rows], table["outcome"][rows])
    assert verification.differences == []
    assert "the check 'group_rates', which has been corrected" in str(verification)


def test_an_audit_of_a_model_whose_predictions_were_corrected_names_the_correction():
    X, table = visits()
    verification = rt.verify(FIXTURES / "format-1/knn-audit", X[150:], table["outcome"][150:])
    assert verification.ok
    assert "How this model predicts has been corrected since (distances" in str(verification)


@pytest.mark.parametrize("name", ["formula", "rules", "scorecard"])
def test_audits_of_format_2_verify_with_all_but_their_corrected_checks_recomputed(name):
    X, table = visits()
    verification = rt.verify(
        FIXTURES / f"format-2/{name}-audit",
        X[150:].assign(site=table["site"]),
        table["outcome"][150:],
        model=Formula() if name == "formula" else None,
        train=X[:150],
    )
    assert verification.differences == []
    assert skipped_checks(verification) <= CORRECTED_SINCE_FORMAT_2


def test_an_audit_of_an_ensemble_with_some_outcomes_verifies():
    X, table = visits()
    rows = X[150:].assign(site=table["site"])
    outcomes = table["outcome"][150:].where(rows["age"] < 70)
    verification = rt.verify(FIXTURES / "format-2/ensemble-audit", rows, outcomes, train=X[:150])
    assert verification.differences == []
    assert skipped_checks(verification) <= CORRECTED_SINCE_FORMAT_2
