"""A scorecard's totals, text, explanations and checks."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, chi2_contingency, fisher_exact
from scorecards import card_probes, random_card, with_an_ordered_column

import ruletree as rt
from ruletree.data.training import learn_training
from ruletree.learn.scorecards.fitting import counted_scorecard
from ruletree.learn.scorecards.learner import ScoredRules
from ruletree.model.core.condition import Condition
from ruletree.model.sums.scorecard import total_lines

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

PEOPLE = pd.DataFrame(
    {
        "age": [30, 40, 50, 60, 70, 80, None, 35],
        "smokes": ["no", "yes", "no", "yes", "no", "yes", "no", "no"],
    }
)
OUTCOMES = pd.Series(["well", "well", "well", "ill", "ill", "ill", "well", "well"], name="health")
RULES = [
    [Condition("age", ">", 40)],
    [Condition("smokes", "in", ["no"]), Condition("age", "<=", 60)],
    [Condition("age", ">", 60)],
    [Condition("age", "is missing")],
]


def small_card(rules=RULES, points=(2, -1, 1, 1), **settings):
    settings = {"pos_label": "ill", "cut_off": 2, "intercept": -2, "slope": 1.25} | settings
    return counted_scorecard(
        learn_training(PEOPLE, OUTCOMES), ScoredRules(rules, points), **settings
    )


def test_the_text_shows_bands_the_cut_off_and_the_totals():
    assert str(small_card()).splitlines()[:19] == [
        "Scorecard for health. Add the points of every line that applies.",
        "",
        "Points  Condition",
        "     0  age ≤ 40",
        "    +2  40 < age ≤ 60",
        "    +3  age > 60",
        "    +1  age is missing",
        "",
        "    -1  smokes is no AND age ≤ 60",
        "",
        "Cut-off: a total of 2 or more gives health = ill, and less gives health = well.",
        "",
        "Total  Risk of ill  Decision  Training rows  Of them ill  Training rate (95% interval)",
        "   -1         3.7%  well                  2            0  0.0% (0.0% to 65.8%)",
        "    0        11.9%  well                  1            0  0.0% (0.0% to 79.3%)",
        "    1        32.1%  well                  2            0  0.0% (0.0% to 65.8%)",
        "    2        62.2%  ill                   1            1  100.0% (20.7% to 100.0%)",
        "    3        85.2%  ill                   2            2  100.0% (34.2% to 100.0%)",
        "",
    ]


def test_cuts_on_an_ordered_column_are_bands_too():
    X = pd.DataFrame({"grade": list("ABCDEABC")})
    training = with_an_ordered_column(learn_training(X, OUTCOMES))
    rules = [[Condition("grade", ">=", "B")], [Condition("grade", ">=", "E", missing_passes=True)]]
    card = counted_scorecard(
        training, ScoredRules(rules, [1, 2]), pos_label="ill", cut_off=1, intercept=0, slope=1
    )
    assert str(card).splitlines()[3:7] == [
        "     0  grade is A or below",
        "    +1  grade is from B to D",
        "    +3  grade is E or above",
        "    +2  grade is missing or unknown",
    ]


def test_no_category_is_named_on_two_lines():
    rules = [
        [Condition("smokes", "in", ["no", "yes"])],
        [Condition("smokes", "in", ["yes"], missing_passes=True)],
    ]
    assert str(small_card(rules, [1, 2])).splitlines()[3:6] == [
        "    +1  smokes is no",
        "    +3  smokes is yes",
        "    +2  smokes is missing or unknown",
    ]


@pytest.mark.parametrize("cut_off", [-100, -12, 0, 20])
def test_the_table_has_every_row_and_each_total_once(cut_off):
    card = replace(random_card(3, n_rules=16)[0], cut_off=cut_off)
    lines = total_lines(card)
    assert sum(line.rows for line in lines) == 300
    assert all(line.low == line.high for line in lines if line.rows)
    for total, prediction in card.totals_table()["prediction"].items():
        assert [line.decision for line in lines if line.low <= total <= line.high] == [prediction]


def test_an_empty_card_gives_every_row_the_same():
    card = small_card([], [], cut_off=1)
    assert "no rules" in str(card)
    assert "So every row gets well." in str(card)
    assert card.total(PEOPLE).tolist() == [0] * 8
    assert set(card.predict(PEOPLE)) == {"well"}
    assert "0  Total, which is below the cut-off of 1" in str(card.explain(PEOPLE)[0])


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.sweep(quick=8)
def test_points_sum_to_the_total_which_alone_gives_the_risk_and_the_class(seed):
    card, X, _ = random_card(seed, n_rules=10)
    X = card_probes(card, X)
    totals = card.total(X)
    risks = card.predict_proba(X)[:, card.target.code(card.pos_label)]
    np.testing.assert_allclose(risks, 1 / (1 + np.exp(0.75 - 0.31 * totals)))
    np.testing.assert_array_equal(card.predict(X) == card.pos_label, totals >= card.cut_off)
    np.testing.assert_array_equal(card.totals_table().loc[totals, "risk"], risks)
    items = card.items
    for explanation, total in zip(card.explain(X), totals, strict=True):
        assert sum(explanation.points) == explanation.total == total
        applying = [list(filter(explanation.applies, item.lines)) for item in items]
        assert sum(line.points for lines in applying for line in lines) == total
        assert all(len(a) == 1 for a, item in zip(applying, items, strict=True) if item.is_banded)
        plain = json.loads(json.dumps(explanation.to_dict()))
        assert sum(rule["points"] for rule in plain["rules"]) == plain["total"] == total


@pytest.mark.parametrize("seed", range(4))
def test_counts_and_tests_are_of_all_the_rows_that_match(seed):
    card, X, y = random_card(seed)
    rows = card.encode(X)
    for rule in card.rules:
        matches = rule.matches(rows, card.schema)
        assert rule.evidence.counts == tuple((y[matches] == c).sum() for c in card.target.classes)
        for test in rule.evidence.tests:
            assert test.table[0][0] == (y[matches] == rule.prediction).sum()
            if test.test == "fisher":
                expected = fisher_exact(test.table).pvalue
            else:
                expected = chi2_contingency(test.table, correction=test.test == "yates").pvalue
            assert test.p_value == pytest.approx(expected)
    table = card.totals_table()
    for total, is_event in (y == card.pos_label).groupby(card.total(X)):
        interval = binomtest(is_event.sum(), len(is_event)).proportion_ci(method="wilson")
        line = table.loc[total]
        assert (line.training_rows, line.training_events) == (len(is_event), is_event.sum())
        assert (line.training_rate_low, line.training_rate_high) == pytest.approx(interval)


def test_a_long_table_pools_totals_but_never_across_the_cut_off():
    card, X, _ = random_card(0, n_rules=12)
    points = [worth * 37 + index for index, worth in enumerate(card.points)]
    card = replace(card, points=points, cut_off=101)
    lines = total_lines(card)
    assert len(lines) <= 61
    assert all((line.low >= 101) == (line.high >= 101) for line in lines)
    assert all(any(line.low <= total <= line.high for line in lines) for total in card.total(X))


def test_rates_are_corrected_to_a_prevalence():
    card = small_card([], [], prevalence=0.02)
    assert card.totals_table().loc[0, "training_rate"] == pytest.approx(0.02)
    assert "prevalence of 2%" in str(card)


def test_figures_do_not_outlive_what_they_were_counted_for():
    card = small_card()
    assert replace(card, cut_off=3).counts == card.counts
    assert replace(card, rules=card.rules[::-1], points=card.points[::-1]).counts == card.counts
    assert rt.with_labels(card, labels={card.target.name: "Outcome"}).shown.counts == card.counts
    assert replace(card, points=(3, -1, 1, 1)).counts is None
    assert replace(card, pos_label="well").counts is None
    edited = replace(card.rules[0], conditions=[Condition("age", ">", 45)])
    changed = replace(pickle.loads(pickle.dumps(card)), rules=[edited, *card.rules[1:]])
    assert [rule.evidence.counted for rule in changed.rules] == [False, True, True, True]
    assert "not counted" in str(changed)
    assert ["Training rows" in str(own) for own in (card, changed)] == [True, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"points": (1, 2)}, "points for each rule"),
        ({"points": (1.5, 1, 1, 1)}, "whole number"),
        ({"points": (10**6, 1, 1, 1)}, "past the limit"),
        ({"points": 3}, "list of points"),
        ({"slope": 0}, "must be positive"),
        ({"intercept": float("nan")}, "finite number"),
        ({"cut_off": 0.5}, "whole number"),
        ({"pos_label": "sick"}, "sick"),
        ({"prevalence": 1}, "between 0 and 1"),
        ({"counts": [1]}, "counts cannot be a list"),
        ({"rules": ["age > 3"] * 4}, "Rule 1: Expected a Rule"),
        ({"rules": [rt.Rule((), "ill")] * 4}, "no conditions"),
        ({"rules": [rt.Rule([Condition("height", ">", 2)], "ill")] * 4}, "height"),
    ],
)
def test_a_card_checks_itself(change, message):
    with pytest.raises(rt.RuletreeError, match=message):
        replace(small_card(), **change)
