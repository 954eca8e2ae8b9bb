"""Rules as people type them, against the same conditions in pandas. All tables are synthetic."""

from datetime import date
from itertools import product

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree.language.claims import parse_claim

HOMES = ["own", "rent", "not known", "lives with parents", "unknown", "it's #1", None]
X = pd.DataFrame(
    product([-3, 0.001, 1, 2, 40, 1000, np.nan], HOMES, ["low", "mid", "high", None]),
    columns=["age", "home", "grade"],
)
X["grade"] = pd.Categorical(X["grade"], ["low", "mid", "high"], ordered=True)
X["age in years"] = np.resize([10, 30, 50], len(X))
X["day"] = np.resize(pd.date_range("2024-01-01", periods=5), len(X))
X["smoker"] = np.resize([True, False], len(X))
Y = pd.Series(np.resize(["bad", "good", "good"], len(X)), name="risk")
age, home, grade, years, day, smoker = (X[name] for name in X)

pytestmark = pytest.mark.filterwarnings("ignore:Every column")


def policy(conditions, y=None):
    return rt.parse_rules(f"IF {conditions} THEN bad\nOTHERWISE good", X, y)


TYPED = {
    "age<2": age < 2,
    "age <= 2": age <= 2,
    "age ≥ 2": age >= 2,
    "age => 2": age >= 2,
    "age is at least 2": age >= 2,
    "age is 2 or more": age >= 2,
    "2 < age": age > 2,
    "40 >= age > 1": (age > 1) & (age <= 40),
    "age = 1": age == 1,
    "age is 1 or 40": age.isin([1, 40]),
    "age in (1,2)": age.isin([1, 2]),
    "age IN [1, 2, 40] or missing": age.isin([1, 2, 40, np.nan]),
    "age != 1": age.notna() & (age != 1),
    "age not in (1, 40)": age.notna() & ~age.isin([1, 40]),
    "age is missing or not 1": age != 1,
    "age is missing": age.isna(),
    "age is not missing": age.notna(),
    "age > 2 or missing": ~(age <= 2),
    "age between 1 and 40 and smoker is TRUE": age.between(1, 40) & smoker,
    "age not between 1 and 40": (age < 1) | (age > 40),
    "age >= 1,000": age >= 1000,
    "age <= −3": age <= -3,
    "age = 1e-3": age == 0.001,
    "age < .5": age < 0.5,
    "age in years > 20": years > 20,
    "“age in years” in (10, 50)": years != 30,
    "smoker = 1": smoker,
    "home = own": home == "own",
    "home is own or rent": home.isin(["own", "rent"]),
    "home is own or age > 2": (home == "own") | (age > 2),
    "home is own, rent or missing": home.isin(["own", "rent", None]),
    "home in ('own', ‘rent’)": home.isin(["own", "rent"]),
    "home is lives with parents": home == "lives with parents",
    "home is not known": home == "not known",
    "home is unknown": home == "unknown",
    "home is “it’s #1”": home == "it's #1",
    "home is it's #1": home == "it's #1",
    "home <> own": home.notna() & (home != "own"),
    "home is not one of own, rent": home.notna() & ~home.isin(["own", "rent"]),
    "grade > low": grade > "low",
    "grade is below high": grade < "high",
    "grade is mid or above": grade >= "mid",
    "grade between low and mid": grade <= "mid",
    "day >= 2024-01-03": day >= "2024-01-03",
    "day is before '2024-01-03'": day < "2024-01-03",
    "day on or after 2024-01-03": day >= "2024-01-03",
    "day is on or before 2024-01-03": day <= "2024-01-03",
    "day = 2024-01-03": day == "2024-01-03",
    "2024-01-01 < day <= 2024-01-03": day.between("2024-01-02", "2024-01-03"),
    "age > 2 OR age < 1 AND smoker is true": (age > 2) | ((age < 1) & smoker),
    "(age > 2 Or age < 1)  # why\n  aNd smoker is true": ((age > 2) | (age < 1)) & smoker,
}


@pytest.mark.parametrize("text", TYPED)
def test_a_typed_condition_means_what_it_says(text):
    assert (policy(text).predict(X) == "bad").tolist() == TYPED[text].tolist()


@pytest.mark.parametrize(
    ("typed", "printed"),
    [("age >= 0.4", "age ≥ 0.4"), ("age<2", "age < 2"), ("age is 1", "age = 1")],
)
def test_it_prints_as_it_was_typed(typed, printed):
    rules = policy(typed)
    assert (str(rules[0]), rules.n_conditions) == (f"IF {printed} THEN bad", 1)


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("agee > 2", 4, "no column 'agee'. Close matches: 'age'"),
        ("Age > 2", 4, "no column 'Age'. Close matches: 'age'"),
        ("age > 2 AND hom is own", 16, "Close matches: 'home'"),
        ("home is onw", 12, "no category 'onw'. Close matches: 'own'"),
        ("home is own or rnet", 19, "no category 'rnet'. Close matches: 'rent'"),
        ("home is own #2", 12, "no category 'own #2'"),
        ("home is not own or rent", 20, "two ways"),
        ("home > own", 11, "without an order"),
        ("age > 0,4", 10, "with a point"),
        ("age > 1,00", 10, "with a point"),
        ("age > 1.000,5", 10, "with a point"),
        ("age > 1 000", 12, "found '000'"),
        ("age in (100,200)", 12, "one number or several"),
        ("age > 40%", 10, "Write 0.4 or 40"),
        ("age > 5k", 10, "without a unit"),
        ("age > 1e999", 10, "too large"),
        ("age is NULL", 11, 'write "is missing"'),
        ("home is not blank", 16, 'write "is missing"'),
        ("age is own", 11, "Expected a number"),
        ("age between 5 and 1", 16, "upper end"),
        ("1 < age > 0", 12, "same way"),
        ("day > 01/02/2024", 10, "year-month-day"),
        ("day > 2024-02-30", 10, "no date 2024-02-30"),
        ("NOT age > 2", 4, "opposite condition"),
        ("smoker", 11, "Expected a comparison"),
        ("(age > 2", 13, "closing bracket"),
        ('home is "own', 12, "not closed"),
    ],
)
def test_a_mistake_gets_its_place_and_its_cause(text, column, cause):
    with pytest.raises(rt.RuletreeError) as error:
        rt.parse_rules(f"# A policy\r\nIF {text} THEN bad\r\nOTHERWISE good", X)
    message, line, mark = str(error.value).split("\n")
    assert message.startswith(f"Line 2, column {column}: ")
    assert cause in message
    assert (line, mark) == (f"  IF {text} THEN bad", " " * (column + 1) + "^")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rules"),
        ("IF age > 2 THEN bad", "OTHERWISE"),
        ("IF age > 2 THEN\nOTHERWISE good", "Expected a class"),
        ("IF age > 2 THEN bda\nOTHERWISE good", "no class 'bda'. Close matches: 'bad'"),
        ("IF age > 2 THEN home = bad\nOTHERWISE good", "target is 'risk'"),
        ("OTHERWISE good\nIF age > 2 THEN bad", "could never decide"),
        ("OTHERWISE good\nOTHERWISE bad", "already"),
        ("IF age > 2 THEN bad\n+1 age > 3", "parts of both"),
        ("OTHERWISE good\nFigures on 5 rows\nIF age > 2 THEN bad", "below the printed figures"),
        ("OTHERWISE good\nFigures on 5 rows\nRISK 3: 22%", "below the printed figures"),
        ("IF score > 600 THEN bad\nOTHERWISE good", "no column 'score'"),
        ("+1 age > 2\nIF score > 600 THEN +1 point\nCUT-OFF 1 gives bad", "no column 'score'"),
        ("Known values of home: own, own", "twice"),
    ],
)
def test_a_text_that_is_no_model_is_refused(text, cause):
    with pytest.raises(rt.RuletreeError, match=cause):
        rt.parse_rules(text, X, Y)


@pytest.mark.parametrize("text", ["", "# Nothing yet.", "RISK 0: 1%", "Classes: a, b"])
def test_a_text_that_names_no_class_is_refused_without_outcomes_too(text):
    with pytest.raises(rt.RuletreeError, match=r"no rules|needs a cut-off"):
        rt.parse_rules(text, X)


def test_other_ways_to_lay_out_a_list():
    expected = rt.parse_rules("IF age > 2 THEN bad\nIF age < 1 THEN good\nOTHERWISE bad", X, Y)
    for text in (
        "if age > 2, then bad; else if age < 1 then good; else bad.",
        "1. IF age > 2 THEN bad\n2. ELSE IF age < 1 THEN good\n3. ELSE bad",
        "Rule 1: IF age > 2\nTHEN risk = bad // why\n2) IF age < 1 THEN risk is good\nDefault: bad",
    ):
        assert rt.parse_rules(text, X, Y) == expected


@pytest.mark.parametrize(
    ("yes", "no", "y", "expected"),
    [
        ("1", "0", None, [0, 1]),
        ("TRUE", "false", None, [False, True]),
        ("1", "0", [False, True], [False, True]),
        ("1", "0", ["0", "1"], ["0", "1"]),
        ("2.5", "1", None, [1.0, 2.5]),
        ("1,000", "0", [0.5, 3.0], [0.0, 1000.0]),
        ("high risk", "0", None, ["0", "high risk"]),
    ],
)
def test_predictions_have_the_type_of_the_outcomes_or_else_of_the_text(yes, no, y, expected):
    rows = {"a": [1, 2]}
    found = rt.parse_rules(f"IF a > 1 THEN {yes} OTHERWISE {no}", rows, y).predict(rows).tolist()
    assert [(type(value), value) for value in found] == [(type(value), value) for value in expected]


@pytest.mark.parametrize(
    ("ambiguous", "advice", "settled", "expected"),
    [
        ("job is not working", "in quotes", 'job is not "working"', [0, 1, 1, 0]),
        ("job is not working", "in quotes", 'job is "not working"', [0, 1, 0, 0]),
        ("job is missing", "missing or unknown", "job is missing or unknown", [0, 0, 0, 1]),
        ("job is missing", "in quotes", 'job is "missing"', [0, 0, 1, 0]),
        ("ratio in [1, 3]", r"in \(…, …\)", "ratio in (1, 3)", [1, 0, 1, 0]),
        ("amount > 30.000", "30000 or 30", "amount > 30000", [0, 0, 0, 0]),
        ("amount > 1.500", "1500 or 1.5", "amount > 1.5", [0, 1, 1, 1]),
        ("amount > 12.345", "12345 or 12.3450", "amount > 12.3450", [0, 1, 1, 1]),
        ("amount between 1 and 2.500", "2500 or 2.5", "amount between 1 and 2500", [0, 1, 0, 0]),
        ("2.500 < amount", "2500 or 2.5", "2500 < amount", [0, 0, 1, 1]),
        ("ratio > 2,500", "2500 or 2.5", "ratio > 2.500", [0, 0, 1, 1]),
        ("ratio > 2,500", "2500 or 2.5", "amount > 2,500", [0, 0, 1, 1]),
        ("ratio > 2,500", "2500 or 2.5", "amount > 960.125", [0, 0, 1, 1]),
    ],
)
def test_what_has_two_readings_is_refused_with_advice_that_works(
    ambiguous, advice, settled, expected
):
    rows = {
        "job": ["working", "not working", "missing", None],
        "amount": [0, 900, 4000, 18000],
        "ratio": [1, 2, 3, 4],
    }
    with pytest.raises(rt.RuletreeError, match=advice):
        rt.parse_rules(f"IF {ambiguous} THEN 1 OTHERWISE 0", rows)
    rules = rt.parse_rules(f"IF {settled} THEN 1 OTHERWISE 0", rows)
    assert rules.predict(rows).tolist() == expected


def test_an_ambiguous_prediction_or_claim_is_refused():
    rows, prices = {"area": [50, 2000]}, [25_000.5, 90_000]
    with pytest.raises(rt.RuletreeError, match="30000 or 30"):
        rt.parse_rules("IF area > 60 THEN 30.000 OTHERWISE 20000", rows, prices)
    with pytest.raises(rt.RuletreeError, match="one class or two"):
        rt.parse_rules("IF area > 60 THEN bad IF area < 9 THEN Bad OTHERWISE good", rows)
    rules = rt.parse_rules("IF area > 60 THEN bad OTHERWISE good", rows)
    with pytest.raises(rt.RuletreeError, match=r"1500 or 1\.5"):
        rt.prove(rules, "IF area > 1.500 THEN bad")


def test_an_exception_is_not_taken_for_part_of_a_class():
    with pytest.raises(rt.RuletreeError, match="Expected one class"):
        rt.parse_rules("IF age > 2 THEN bad unless home is own\nOTHERWISE good", X)


def test_a_code_is_not_taken_for_the_number_that_it_equals():
    rows = {"code": ["1.1", "1.10", "007", "7"]}
    rules = rt.parse_rules("IF code in (1.10, 007) THEN 1 OTHERWISE 0", rows)
    assert rules.predict(rows).tolist() == [0, 1, 1, 0]


def test_a_text_can_list_categories_and_their_order():
    text = "Known values of size, from low to high: S, M, L\nIF size > S THEN 1 OTHERWISE 0"
    with pytest.warns(rt.RuletreeWarning, match="unknown values.*'XL'"):
        rules = rt.parse_rules(text, {"size": ["S", "L", "XL"]})
    assert rules.predict({"size": ["S", "M", "L"]}).tolist() == [0, 1, 1]


def test_rules_from_python_are_resolved_as_typed_ones_are():
    conditions = [
        rt.Condition("age", "in", [1, 2]),
        rt.Condition("home", "!=", "own"),
        rt.Condition("day", "<", date(2024, 1, 4)),
    ]
    rules = rt.parse_rules([rt.Rule(conditions, "bad"), rt.Rule([], "good")], X, Y)
    assert str(rules) == str(policy("age in (1, 2) AND home != own AND day < 2024-01-04", Y))
    with pytest.raises(rt.RuletreeError, match=r"Rule 1: .*Close matches: 'age'"):
        rt.parse_rules([rt.Rule([rt.Condition("aeg", ">", 1)], "bad"), rt.Rule([], "good")], X)
    with pytest.raises(rt.RuletreeError, match="last rule"):
        rt.parse_rules([rt.Rule(conditions, "bad")], X)


@pytest.mark.parametrize(
    ("ending", "conclusion"),
    [
        ("bad", [("is", "bad")]),
        ("class = bad.", [("is", "bad")]),
        ("not bad", [("is not", "bad")]),
        ("good or bad", [("in", ["bad", "good"])]),
        ("target > 1,000", [(">", 1000)]),
        ("< 5", [("<", 5)]),
        ("1 <= target <= 5", [(">=", 1), ("<=", 5)]),
    ],
)
def test_a_claim(ending, conclusion):
    model = policy("age > 1") if "bad" in ending else rt.parse_rules("OTHERWISE 0.5", X)
    claim = parse_claim(f"if age < 1 OR home is own then {ending}", model.schema, model.target)
    assert claim.premises == ((rt.Condition("age", "<", 1),), (rt.Condition("home", "is", "own"),))
    assert claim.conclusion == tuple(rt.Condition(model.target.name, *each) for each in conclusion)
