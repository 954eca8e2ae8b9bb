"""`check_rules` against brute force on a small synthetic domain."""

import random
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from small_domain import (
    EVERY_ROW,
    KNOWN,
    TARGETS,
    along,
    passing,
    random_card,
    random_list,
    random_model,
)

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def pruned(model, check):
    """Without all that the check lists."""
    rules = []
    for number, rule in enumerate(model.rules, 1):
        conditions = list(rule.conditions)
        for its_number, condition in check.needless_conditions:
            if its_number == number:
                conditions.remove(condition)
        if number not in check.never_fire + check.needless_rules:
            rules.append(rt.Rule(conditions, rule.prediction))
    return rules


def test_what_is_listed_can_go_together_and_a_clean_list_needs_everything():
    kinds = set()
    for seed in range(80):
        dice = random.Random(seed)
        model = random_list(dice, TARGETS[dice.choice(list(TARGETS))])
        check = rt.check_rules(model)
        expected = model.predict(EVERY_ROW)
        fired = set(model.apply(EVERY_ROW) + 1)
        assert set(check.never_fire) == set(range(1, len(model) + 1)) - fired

        def decides_alike(rules, model=model, expected=expected):
            return np.array_equal(replace(model, rules=rules).predict(EVERY_ROW), expected)

        assert decides_alike(pruned(model, check)), seed
        found = (check.never_fire, check.needless_rules, check.needless_conditions)
        kinds.update(at for at, listed in enumerate(found) if listed)
        if any(found):
            continue
        kinds.add("clean")
        for at, rule in enumerate(model):
            assert not decides_alike([*model[:at], *model[at + 1 :]])
            for fewer in combinations(rule.conditions, len(rule.conditions) - 1):
                shorter = [*model[:at], rt.Rule(fewer, rule.prediction), *model[at + 1 :]]
                assert not (fewer and decides_alike(shorter))
    assert len(kinds) == 4


def test_on_a_card_only_what_changes_no_total_is_listed():
    n_found = 0
    for seed in range(60):
        card = random_card(random.Random(seed))
        check = rt.check_rules(card)
        dead = [at for at, rule in enumerate(card.rules, 1) if not passing(rule.conditions).any()]
        assert list(check.never_fire) == dead
        points = [points for at, points in enumerate(card.points, 1) if at not in dead]
        shorter = replace(card, rules=pruned(card, check), points=points)
        assert np.array_equal(shorter.total(EVERY_ROW), card.total(EVERY_ROW))
        n_found += len(check.findings())
    assert n_found


def test_directions_are_those_of_brute_force():
    names = {(1, 0): "raises", (0, 1): "lowers", (1, 1): "both", (0, 0): "neither"}
    seen = set()
    for seed in range(80):
        dice = random.Random(seed)
        model = random_model(dice, TARGETS[dice.choice(["two", "two", "three", "number"])])
        if isinstance(model, rt.Scorecard):
            risks = model.predict_proba(EVERY_ROW)[:, 0]
        elif model.target.classes:
            risks = (model.predict(EVERY_ROW) == "bad").astype(int)
        else:
            risks = model.predict(EVERY_ROW)
        check = rt.check_rules(model, pos_label="bad" if model.target.classes else None)
        for name in "x", "day", "grade":
            steps = np.diff(along(name, risks, len(KNOWN[name])))
            expected = names[np.any(steps > 0), np.any(steps < 0)]
            assert check.directions.get(name, "neither") == expected, seed
            seen.add(expected)
    assert len(seen) == 4


def test_with_rows_a_flag_is_never_taken_to_be_two():
    X = {"ascites": [0, 1]}
    model = rt.parse_rules("IF ascites = 1 THEN bad\nOTHERWISE good", X)
    assert rt.check_rules(model).directions == {"ascites": "both"}
    check = rt.check_rules(model, X=X)
    assert check.directions == {"ascites": "raises"}
    assert "within the range of the data" in str(check)


def test_a_report_shows_the_checks():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"debt": random.random(120), "age": random.integers(18, 80, 120)})
    y = np.where(X["debt"] > 0.6, "bad", "good")
    text = """
        IF debt > 0.6 AND debt > 0.2 THEN bad
        IF debt > 0.8 THEN good
        IF age > 30 AND age < 40 THEN bad
        IF age > 70 THEN good
        OTHERWISE good
    """
    model = rt.parse_rules(text, X, y)
    report = rt.report(model, X[:80], y[:80], X[80:], y[80:], pos_label="bad")
    assert report.to_dict()["rule_check"] == {
        "never_fire": [2],
        "needless_rules": [4],
        "needless_conditions": [[1, "debt > 0.2"]],
        "is_complete": True,
        "directions": {"debt": "raises", "age": "both"},
        "pos_label": "bad",
    }
    assert '<a href="#rule-1">Rule 2</a> can never fire.' in report.to_html()
    assert "raises it for some rows, and lowers it for others" in report.to_markdown()


@pytest.mark.parametrize(("second_risk", "subject"), [(0.6, "risk of"), (0.1, "points for")])
def test_more_points_are_not_called_more_risk_where_the_stated_risk_falls(second_risk, subject):
    rules = rt.parse_rules("IF age > 40 THEN bad\nOTHERWISE good", {"age": [30, 50]})
    risks = [(0, 0, 0.3), (1, 1, second_risk)]
    card = rt.Scorecard(
        [rules[0]], [1], rules.schema, rules.target, pos_label="bad", cut_off=1, stated_risks=risks
    )
    check = rt.check_rules(card)
    assert check.directions == {"age": "raises"}
    assert f"does to the {subject} bad" in str(check)
