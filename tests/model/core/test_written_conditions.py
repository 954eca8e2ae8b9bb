"""Conditions that are built and read in Python. The table is synthetic."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree.data.training import learn_training

pytestmark = pytest.mark.filterwarnings("ignore:Every column that the model uses")

X = pd.DataFrame(
    {
        "age": [17, 18, 19, np.nan],
        "opened": pd.to_datetime(["2020-01-30", "2020-01-31", "2020-02-01", None]),
        "grade": pd.Categorical(["low", "mid", "high", None], ["low", "mid", "high"], ordered=True),
        "stage": pd.Categorical([3, 2, 1, None], [3, 2, 1], ordered=True),
        "home": ["own", "rent", "free", None],
    }
)
TRAINING = learn_training(X, ["no", "no", "yes", "yes"])


def only(*conditions):
    rules = [rt.Rule(conditions, "yes")]
    return rt.RuleSet(rules, rt.Rule([], "no"), TRAINING.schema, TRAINING.target)


@pytest.mark.parametrize(
    ("arguments", "text", "passing"),
    [
        (("age", "<", 18), "age < 18", [0]),
        (("age", "≤", 18), "age ≤ 18", [0, 1]),
        (("age", ">", np.int64(18)), "age > 18", [2]),
        (("age", ">=", 18), "age ≥ 18", [1, 2]),
        (("age", "is missing"), "age is missing", [3]),
        (("age", "is known"), "age is known", [0, 1, 2]),
        (("opened", "<", date(2020, 1, 31)), "opened < 2020-01-31", [0]),
        (
            ("opened", ">=", pd.Timestamp("2020-01-31", tz="Japan")),
            "opened ≥ 2020-01-31",
            [1, 2],
        ),
        (("opened", ">", np.datetime64("2020-01-31")), "opened > 2020-01-31", [2]),
        (("grade", ">=", "mid"), "grade is mid or above", [1, 2]),
        (("grade", ">", "mid"), "grade is high or above", [2]),
        (("grade", "<", "high"), "grade is mid or below", [0, 1]),
        (("grade", "<", "low"), "grade is nothing", []),
        (("stage", "<=", 2), "stage is 2 or below", [0, 1]),
        (("home", "=", "own"), "home is own", [0]),
        (("home", "is not", "own"), "home is not own", [1, 2]),
        (("home", "in", ["rent", "own"]), "home is own or rent", [0, 1]),
        (("home", "not in", {"rent", "own"}), "home is not one of own, rent", [2]),
        (("home", "is missing"), "home is missing or unknown", [3]),
    ],
)
def test_a_condition_reads_and_decides_as_it_was_built(arguments, text, passing, tmp_path):
    rules = only(rt.Condition(*arguments))
    (condition,) = rules[0].conditions
    assert str(condition) == text
    assert np.flatnonzero(rules.apply(X) == 0).tolist() == passing
    operand = condition.categories if condition.operator.endswith("in") else condition.value
    assert only(rt.Condition(condition.column, condition.operator, operand)) == rules
    rt.save(rules, tmp_path / "rules.json")
    assert rt.load(tmp_path / "rules.json") == rules


@pytest.mark.parametrize(
    ("lower", "upper", "text"),
    [
        ((">=", 18), ("<", 65), "18 ≤ age < 65"),
        ((">", 18), ("<", 65), "18 < age < 65"),
        ((">=", 18), ("<=", 18), "age = 18"),
    ],
)
def test_two_bounds_read_as_a_range(lower, upper, text):
    rule = rt.Rule([rt.Condition("age", *lower), rt.Condition("age", *upper)], "yes")
    assert str(rule) == f"IF {text} THEN yes"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("age", "=>", 18), "operator must be"),
        (("age", "<"), "needs a value"),
        (("age", "is missing", 3), "takes nothing"),
        (("age", "<", np.nan), "finite number"),
        (("age", "<", date(2020, 1, 1)), "holds numbers"),
        (("opened", "<", 2020), "holds dates"),
        (("opened", "<", datetime(2020, 1, 1, 12)), "whole days"),
        (("home", "in", "own"), "list of categories"),
        (("home", "<", "own"), "ordered categories"),
        (("grade", ">", "mdi"), "Close matches: 'mid'"),
    ],
)
def test_a_condition_that_means_nothing_is_refused(arguments, cause):
    with pytest.raises(rt.RuletreeError, match=cause):
        only(rt.Condition(*arguments))
