"""Scorecards that people type, with stated risks or none. All tables are synthetic."""

import sqlite3
from itertools import product

import numpy as np
import pandas as pd
import pytest
from support import every_graded_row, graded_table, random_rules

import ruletree as rt
from ruletree.model.core.condition import conjunction_text
from ruletree.model.sums.card_tables import possible_totals

pytestmark = pytest.mark.filterwarnings("ignore:(Column|Every column)")

X = pd.DataFrame(
    product([50, 70, np.nan], [80, 120, np.nan], [55, 80, np.nan]), columns=["age", "sbp", "dbp"]
)
TOTALS = (2 * (X["age"] >= 65) + ((X["sbp"] < 90) | (X["dbp"] <= 60))).to_numpy()
Y = pd.Series(np.where(TOTALS + np.resize([0, 2, 0, -1], len(X)) >= 2, "died", "lived"), name="end")
POINTS = "+2 age >= 65\n+1 sbp < 90 OR dbp <= 60\n"
PLAIN = POINTS + "CUT-OFF 2 gives died\nOTHERWISE lived\n"
STATED = PLAIN + "RISK 0: 0.7%\nRISK 1 to 2: 0.092\nRISK 3: 22%\n"
RISKS = np.array([0.007, 0.092, 0.092, 0.22])[TOTALS]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "2 points if age ≥ 65\n1: sbp < 90\n  or dbp ≤ 60\ncutoff: total > 1 gives died else lived",
        "IF age ≥ 65 THEN +2 points\nIF sbp < 90 or dbp ≤ 60 THEN add 1 point\n"
        "IF total >= 2 THEN died OTHERWISE lived",
    ],
)
def test_ways_to_type_a_card(text):
    card = rt.parse_rules(text, X)
    assert card.total(X).tolist() == TOTALS.tolist()
    assert card.predict(X).tolist() == np.where(TOTALS >= 2, "died", "lived").tolist()


@pytest.mark.parametrize("seed", range(12))
def test_an_or_earns_its_points_once(seed):
    rules = random_rules(seed)
    either = " OR ".join(f"({conjunction_text(rule.conditions)})" for rule in rules[:4])
    card = rt.parse_rules(f"+3 {either}\nCUT-OFF 1", graded_table(0)[0])
    rows = every_graded_row()
    assert card.total(rows).tolist() == (3 * (rules.apply(rows) < 4)).tolist()
    assert possible_totals(card) == sorted(set(card.total(rows)))


def test_stated_risks_are_the_probabilities_everywhere(tmp_path):
    card = rt.recount(rt.parse_rules(STATED, X), X, Y)
    rt.save(card, tmp_path / "card.json")
    for copy in card, rt.load(tmp_path / "card.json"), rt.parse_rules(str(card), X):
        assert copy.predict_proba(X)[:, 0].tolist() == RISKS.tolist()
        assert str(copy) == str(card)
    table = card.totals_table()
    assert table["stated_risk"].tolist() == [0.007, 0.092, 0.092, 0.22]
    assert table["training_rate"].tolist() == (Y == "died").groupby(TOTALS).mean().tolist()
    assert rt.risk_table(card, X, Y)["total"].tolist() == [3, 2, 1, 0]

    sql = rt.to_sql(card, dialect="sqlite", output="positive_probability")
    database = sqlite3.connect(":memory:")
    X.to_sql("rows", database)
    assert [risk for (risk,) in database.execute(f"SELECT {sql} FROM rows")] == RISKS.tolist()
    database.close()

    logic = rt.to_sympy(card)
    module = {}
    exec(logic.python_source(), module)
    for row, risk in product([0, 4, 9, 13], [logic.risk, module["risk"]]):
        assert float(risk.xreplace(logic.bind(X.iloc[[row]]))) == RISKS[row]

    shown = [card, sql, logic, card.explain(X)[0], rt.to_graphviz(card).source, card._repr_html_()]
    assert all("stated" in str(text) for text in shown)


def test_a_card_without_risks_says_so(tmp_path):
    card = rt.parse_rules(PLAIN, X)
    rt.save(card, tmp_path / "card.json")
    assert rt.load(tmp_path / "card.json") == card
    assert "no probabilities" in str(card)
    assert "%" not in str(card) + str(card.explain(X)[0])
    assert card.totals_table()["risk"].isna().all()
    with pytest.warns(rt.RuletreeWarning, match="no probabilities"):
        assert card.predict_proba(X)[:, 0].tolist() == (TOTALS >= 2).tolist()
    with pytest.warns(rt.RuletreeWarning, match="no probabilities"):
        rt.to_sql(card, output="probability")


def test_a_stated_risk_may_fall_but_is_pointed_out():
    with pytest.warns(rt.RuletreeWarning, match="falls from a total of 1 to 2 to one of 3"):
        assert rt.parse_rules(STATED.replace("22%", "5%"), X).risk_of(3) == 0.05


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (POINTS, "needs a cut-off"),
        (POINTS + "CUT-OFF 2\nOTHERWISE lived", "must say what it gives"),
        (POINTS + "CUT-OFF 2 gives died", "other class"),
        (POINTS + "CUT-OFF 2.5 gives died", "whole number"),
        (POINTS + "CUT-OFF 2 gives died\nOTHERWISE died", "same class"),
        (PLAIN + "CUT-OFF 3", "second"),
        (PLAIN + "+1.5 age > 80", "whole numbers"),
        (PLAIN + "RISK 0 to 2: 5%", "total of 3, but states no risk"),
        (STATED + "RISK 2+: 30%", "overlap"),
        (PLAIN + "RISK 0+: 22", "from 0% to 100%"),
        (PLAIN + "RISK 0+: 0,6%", "such as 9.2%"),
    ],
)
def test_a_faulty_card_is_refused(text, cause):
    with pytest.raises(rt.RuletreeError, match=cause):
        rt.parse_rules(text, X)
