"""Random models on a synthetic domain that is small enough to try every row."""

from datetime import date, timedelta
from itertools import product

import numpy as np
import pandas as pd

import ruletree as rt
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.schema import Schema
from ruletree.outcomes.kinds import outcome_of

DAYS = [date(2020, 1, 1) + timedelta(days) for days in range(4)]
SCHEMA = Schema(
    (
        Column("x"),
        Column("day", ColumnKind.DATE),
        Column("home", ColumnKind.CATEGORY, ("free", "own", "rent")),
        Column("grade", ColumnKind.ORDERED, ("low", "mid", "high")),
    ),
    named=True,
)
# In order, a value from each stretch that the thresholds can make. Then the unknown and missing.
KNOWN = {
    "x": [0, 1, 1.5, 2, 2.25, 2.5, 3],
    "day": [pd.Timestamp(day) for day in DAYS],
    "home": list(SCHEMA["home"].categories),
    "grade": list(SCHEMA["grade"].categories),
}
OTHERS = {"x": [np.nan], "day": [pd.NaT], "home": ["boat", None], "grade": ["top", None]}
VALUES = {name: KNOWN[name] + OTHERS[name] for name in KNOWN}
EVERY_ROW = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))
IS_COMPLETE = np.all([EVERY_ROW[name].isin(known) for name, known in KNOWN.items()], axis=0)
TARGETS = {
    "two": outcome_of("class", ("bad", "good")),
    "three": outcome_of("class", ("bad", "good", "refer")),
    "number": outcome_of("amount"),
}


def random_condition(dice):
    name = dice.choice(list(KNOWN))
    missing = dice.random() < 0.25
    if dice.random() < 0.1:
        return rt.Condition(name, dice.choice(["is missing", "is known"]))
    if name == "home" or (name == "grade" and dice.random() < 0.3):
        listed = dice.sample(KNOWN[name], dice.choice([1, 2]))
        return rt.Condition(name, dice.choice(["in", "not in"]), listed, missing_passes=missing)
    value = dice.choice({"x": [1, 2, 2.5], "day": DAYS[1:3], "grade": KNOWN["grade"]}[name])
    return rt.Condition(name, dice.choice(["<", "<=", ">", ">="]), value, missing_passes=missing)


def random_conditions(dice, most=3):
    return [random_condition(dice) for _ in range(dice.randint(1, most))]


def random_list(dice, target=TARGETS["two"], n_rules=None):
    outcomes = target.classes or (1.0, 2.5, 7.0)
    rules = [
        rt.Rule(random_conditions(dice), dice.choice(outcomes))
        for _ in range(n_rules or dice.randint(0, 6))
    ]
    return rt.RuleSet(rules, rt.Rule([], dice.choice(outcomes)), SCHEMA, target)


def random_card(dice, target=TARGETS["two"]):
    rules = [rt.Rule(random_conditions(dice, 2), "bad") for _ in range(dice.randint(0, 7))]
    points = [dice.choice([-4, -2, -1, 1, 2, 3, 6]) for _ in rules]
    link = {"pos_label": dice.choice(target.classes), "intercept": 0.0, "slope": 0.5}
    return rt.Scorecard(rules, points, SCHEMA, target, cut_off=dice.randint(-2, 4), **link)


def random_tree(dice, target=TARGETS["two"], missing="branch"):
    """Fitted to a random list's answers, on rows that may lack a category."""
    rows = EVERY_ROW[~EVERY_ROW["home"].isin(["boat", dice.choice(["free", ""])])]
    rows = rows[rows["grade"] != "top"].sample(150, random_state=dice.randrange(999))
    X = rows.assign(grade=pd.Categorical(rows["grade"], KNOWN["grade"], ordered=True))
    y = random_list(dice, target, n_rules=5).predict(rows)
    y[: len(target.classes)] = target.classes
    learner = rt.TreeClassifier if target.classes else rt.TreeRegressor
    return learner(missing=missing, max_depth=4).fit(X, pd.Series(y, name=target.name)).tree_


def random_model(dice, target=TARGETS["two"]):
    kinds = [random_list, random_list, random_tree]
    return dice.choice(kinds + [random_card] * 2 * (len(target.classes) == 2))(dice, target)


def passing(conditions, schema=SCHEMA):
    """Which of `EVERY_ROW` pass them all."""
    suited = [condition.suited_to(schema) for condition in conditions]
    return rt.Rule(suited, "any").matches(schema.encode(EVERY_ROW, warns=False), schema)


def along(name, by_row, values):
    """A line for each setting of the other columns, with a column for each of these values."""
    grid = by_row.reshape([len(its_values) for its_values in VALUES.values()])
    return np.moveaxis(grid, list(VALUES).index(name), -1)[..., :values].reshape(-1, values)
