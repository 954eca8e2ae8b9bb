"""Scorecards for a number: learning, writing and proving them. All tables are synthetic."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scorecards import card_probes, random_number_card
from sklearn.ensemble import HistGradientBoostingRegressor
from support import mixed_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

WRITTEN = """
BASE 85,000
+55 per area from 600 to 3,500
+2.5 for each unit of area from 1000 to 2000, times each unit of rooms from 2 to 6
-10 for each area from 600 to 1000 if town is north or rooms > 4
-12000.5 town is south
IF rooms >= 6 THEN +3000 points
"""


def houses(seed, n_rows=2000):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": random.integers(400, 4000, n_rows),
            "rooms": random.integers(1, 8, n_rows),
            "town": random.choice(["north", "south", "east", "west"], n_rows),
            "noise": random.normal(size=n_rows),
        }
    )
    mean = 50_000 + 55 * X["area"].clip(600, 3000) + 20_000 * (X["town"] == "north")
    return X, (mean * (1 + random.normal(size=n_rows) / 20)).rename("price"), mean


def test_it_finds_the_true_lines_and_few_others():
    X, y, _ = houses(0)
    card = rt.ScorecardRegressor().fit(X, y).scorecard_
    assert {column.name for column in card.needed_columns} == {"area", "town"}
    assert card.n_conditions <= 4
    X, _, mean = houses(1)
    assert np.abs(card.predict(X) - mean).mean() < 1500
    low, high = card.predict(X[:2].assign(area=[1000, 2000], town="east"))
    assert (high - low) / 1000 == pytest.approx(55, abs=2)


def test_it_joins_two_columns_where_they_multiply():
    X, y, _ = houses(0)
    y = y + 40 * X["area"] * (X["town"] == "east")
    card = rt.ScorecardRegressor().fit(X, y).scorecard_
    (line,) = [line for line in card.slopes if "town is east" in line.text]
    assert line.points == pytest.approx(40, rel=0.15)


@pytest.mark.parametrize("limit", [0, 1, 3, 12])
def test_every_bound_set_and_slope_counts_towards_the_limit(limit):
    X, y = mixed_table(0, 800, n_classes=0)
    card = rt.ScorecardRegressor(max_conditions=limit).fit(X, y).scorecard_
    assert limit / 2 <= card.n_conditions <= limit


def test_intervals_hold_new_outcomes_both_where_they_are_low_and_high():
    model = rt.ScorecardRegressor().fit(*houses(0)[:2])
    X, y, mean = houses(1, 8000)
    low, high = model.prediction_interval(X)
    for half in mean < mean.median(), mean >= mean.median():
        assert np.mean(((low <= y) & (y <= high))[half]) == pytest.approx(0.95, abs=0.02)


def test_noise_seldom_gets_a_line():
    X, random = houses(0, 200)[0], np.random.default_rng(0)
    cards = [rt.ScorecardRegressor().fit(X, random.lognormal(size=200)) for _ in range(40)]
    assert sum(model.scorecard_.n_conditions > 0 for model in cards) <= 4


@pytest.mark.parametrize("seed", range(3))
def test_a_constraint_holds_along_every_row_and_is_proved(seed):
    X, y = mixed_table(seed, 800, n_classes=0)
    y = y + 2 * np.sin(2 * X["u"].fillna(0)) * (1 + (X["c"] == "a"))
    model = rt.ScorecardRegressor(monotonic_cst={"u": 1, "v": -1}).fit(X, y)
    for name, sign in model.monotonic_cst.items():
        along = [model.predict(X.assign(**{name: value})) for value in np.linspace(-9, 9, 73)]
        assert np.min(sign * np.diff(along, axis=0)) >= -1e-9
    assert rt.prove(model, monotonic_cst=model.monotonic_cst).holds
    assert rt.prove(rt.ScorecardRegressor().fit(X, y), monotonic_cst={"u": 1}).holds is False


def test_a_written_card_adds_up_as_on_paper():
    X, y, _ = houses(0, 200)
    card = rt.parse_rules(WRITTEN, X)
    area, rooms, town = X["area"], X["rooms"], X["town"]
    expected = 85_000 + 55 * (area.clip(600, 3500) - 600) - 12000.5 * (town == "south")
    expected += 2.5 * (area.clip(1000, 2000) - 1000) * (rooms.clip(2, 6) - 2) + 3000 * (rooms >= 6)
    expected -= 10 * (area.clip(600, 1000) - 600) * ((town == "north") | (rooms > 4))
    assert card.predict(X) == pytest.approx(expected)
    assert card.predict({"area": [None], "rooms": [3], "town": ["east"]}) == 85_000
    with pytest.raises(rt.RuletreeError, match="Use recount"):
        card.prediction_interval(X)
    low, high = rt.parse_rules(WRITTEN, X, y).prediction_interval(X)
    assert np.mean((low <= y) & (y <= high)) >= 0.94


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("+55 per area from 600 to 3500", "need a base value"),
        ("BASE 1\n+55 per area", "the bounds, as in"),
        ("BASE 1\n+55 per area from 900 to 600", "from a lower number"),
        ("BASE 1\n+55 per town from 1 to 2", "holds no numbers"),
        ("BASE 1\n+55 per aera from 1 to 2", "Close matches: 'area'"),
        ("BASE 1\n+55 per area from 600 to 3.500", "could be 3500 or 3.5"),
        ("BASE 1\nBASE 2", "this is the second"),
        ("BASE 1\n+1 rooms > 2\nCUT-OFF 1 gives high", "needs its other class"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(rt.RuletreeError, match=message):
        rt.parse_rules(text, houses(0, 50)[0])


@pytest.mark.parametrize("seed", range(8))
def test_a_printed_card_is_read_back_whole(seed):
    if seed % 2:
        card, X, _ = random_number_card(seed, 8 * (seed > 1), odd=seed > 4)
    else:
        X, y = mixed_table(seed, 600, n_classes=0, odd=seed > 3)
        card = rt.ScorecardRegressor().fit(X, y).scorecard_
    again, rows = rt.parse_rules(str(card), X), card_probes(card, X)
    assert str(again) == str(card)
    assert again.predict(rows) == pytest.approx(card.predict(rows), rel=1e-12)


def test_an_edit_drops_the_intervals():
    X, y, _ = houses(0, 300)
    card = rt.ScorecardRegressor().fit(X, y).scorecard_
    assert not replace(card, base_value=0).error_ranges
    with pytest.warns(rt.RuletreeWarning, match="were dropped"):
        assert not rt.parse_rules(str(card).replace("Start from ", "Start from 1"), X).error_ranges


@pytest.mark.parametrize("seed", range(10))
def test_proofs_agree_with_a_grid_of_every_corner(seed):
    random = np.random.default_rng(seed)
    steps = np.arange(-0.5, 5, 0.25)
    grid = pd.DataFrame(product(steps, steps, ["p", "q"]), columns=[*"abc"])

    def line():
        low, other = random.integers(0, 3, 2)
        endings = ["", ", if c is p", f", times each b from {other} to 4", f", if b > {other}"]
        amount = random.choice([-1, 1, 2, 3])
        return f"{amount} per a from {low} to {low + 2}{random.choice(endings)}"

    text = "\n".join(["BASE 0", line(), line(), line(), f"{random.choice([-1, 1])} a > 2"])
    card = rt.parse_rules(text, grid)
    near = grid.assign(a=grid["a"] + 1e-9)  # Just past a step.
    totals = np.stack([card.predict(own).reshape(len(steps), -1) for own in (grid, near)], 1)
    is_rising = np.diff(totals.reshape(2 * len(steps), -1), axis=0).min() > -1e-6
    assert rt.prove(card, monotonic_cst={"a": 1}).holds == is_rising
    assert rt.compare(card, rt.parse_rules(str(card), grid)).equivalent
    other = rt.parse_rules(f"{text}\n0.5 per b from 3 to 3.5, if c is q", grid)
    assert rt.compare(card, other).equivalent is False


def test_a_booster_is_imitated_by_a_card():
    X, y, _ = houses(0)
    X = X.assign(town=X["town"] == "north")
    booster = HistGradientBoostingRegressor(max_iter=60, max_depth=2).fit(X, y)
    card = rt.extract_rules(booster, X[:1500], X_test=X[1500:], kind="scorecard")
    answers = booster.predict(X[1500:])
    explained = 1 - np.mean((card.predict(X[1500:]) - answers) ** 2) / answers.var()
    assert card.fidelity.overall == pytest.approx(explained)
    assert explained > 0.99
    assert str(card).startswith("An imitation of")
    assert rt.parse_rules(str(card), X).predict(X) == pytest.approx(card.predict(X))


@pytest.mark.parametrize("learner", [rt.TreeRegressor, rt.RuleRegressor, rt.ScorecardRegressor])
def test_one_dear_house_sets_no_price(learner):
    X, y, mean = houses(0, 500)
    y = y.mask(X.index == X["area"].idxmax(), 5 * y.max())
    assert learner().fit(X, y).predict(X).max() < 1.6 * mean.max()
