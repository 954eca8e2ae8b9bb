"""The flags for rare outcomes. All rows are synthetic."""

import io
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruletree as rt

FIT = ["fit", "my loans.csv", "--target", "went bad?", "--out", "out"]


@pytest.fixture
def table(cli):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1200, 2)).round(2), columns=["income", "debt's size"])
    risk = table["debt's size"] - table["income"] / 2 + random.logistic(size=1200)
    table["went bad?"] = np.where(risk > 3.5, "-yes", "no")
    table.assign(note="x").to_csv("my loans.csv", index=False, sep=";")
    return table


def test_the_advice_for_a_rare_outcome_is_a_command_that_runs(cli, table):
    reading = "--separator", ";", "--percent", "income", "--keep-case"
    run = cli(*FIT, "--ignore", "note", "--label", "debt's size=Debt", *reading)
    assert "so accuracy says little" in run.err
    rivals = json.loads(Path("out/report.json").read_bytes())["comparison"]
    assert rivals[-1]["model"] == "Scorecard"
    assert rivals[-1]["auc"]["value"] > 0.7
    program, *arguments = shlex.split(run.err.splitlines()[-1])
    assert set(reading) <= set(arguments)
    again = cli(*arguments)
    assert (program, again.code, "try a scorecard" in again.err) == ("ruletree", 0, False)
    card = rt.load("out/scorecard/model.json")
    assert (card.pos_label, list(card.feature_names_in_)) == ("-yes", ["income", "debt's size"])
    assert "Debt" in Path("out/scorecard/report.html").read_text("utf-8")


def test_a_cards_flags_reach_it_and_predict_gives_the_risk(cli, table):
    flags = "--model scorecard --pos-label=-yes --monotone income=- --max-conditions 3"
    more = "--min-support 40 --max-flagged 0.1 --prevalence 0.02 --cv 3"
    assert cli(*FIT, *flags.split(), *more.split()).code == 0
    card = rt.load("out/model.json")
    assert card.monotonic_cst == {"income": -1}
    assert 0 < card.scorecard_.n_conditions <= 3
    assert min(rule.evidence.weight for rule in card.scorecard_.rules) >= 40
    assert "corrected to a prevalence of 2%" in Path("out/report.html").read_text("utf-8")
    run = cli("predict", "out/model.json", "my loans.csv", "--pos-label=-yes")
    risks = pd.read_csv(io.StringIO(run.out))["positive_probability"]
    assert risks.to_numpy() == pytest.approx(card.scorecard_.predict_proba(table)[:, 0])
    lines = rt.risk_table(card.scorecard_, table, table["went bad?"])
    assert lines["total"].is_monotonic_decreasing
    assert lines["risk"].to_numpy() == pytest.approx(card.scorecard_.risk_of(lines["total"]))
    assert lines["ppv"].iloc[-1] == pytest.approx(0.02)


@pytest.mark.parametrize("model", ["rules", "scorecard"])
@pytest.mark.sweep(quick=1)
def test_a_target_out_of_reach_writes_the_folder_and_exits_with_1(cli, table, model):
    flags = "--pos-label=-yes --min-sensitivity 0.95 --max-flagged 0.1"
    run = cli(*FIT, "--model", model, *flags.split())
    assert (run.code, "cannot be met" in run.err) == (1, True)
    assert "cannot be met" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--monotone income=+", "--monotone needs --pos-label"),
        ("--monotone income=up --pos-label no", "--monotone takes income=+ or income=-"),
        ("--max-conditions 3", "does not apply to --model rules"),
    ],
)
def test_a_flag_that_cannot_apply_is_named(cli, table, flags, message):
    run = cli(*FIT, *flags.split())
    assert (run.code, message in run.err) == (2, True)
