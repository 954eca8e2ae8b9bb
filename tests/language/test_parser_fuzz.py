"""Any text gives a model or a RuletreeError, and one past a limit is refused."""

import random
import re

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree._base import limits
from ruletree.language.claims import parse_claim

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

X = pd.DataFrame(  # Synthetic.
    {
        "age": [20, 35, 50, np.nan, 70, 41],
        "home": ["own", "rent", "not known", "own", None, "a or b"],
        "grade": pd.Categorical(list("ABCABC"), ordered=True),
        "day": pd.date_range("2024-01-01", periods=6),
        "smoker": [True, False] * 3,
    }
)
Y = pd.Series(["good", "bad", "good", "bad", "bad", "good"], name="risk")
AMOUNTS = pd.Series([1.5, 2, 3, 4, 5, 6.25], name="risk")
LIST = """IF age >= 30 AND (home is own or rent OR grade is B or above) THEN risk = bad  # why
IF day between 2024-01-02 and 2024-01-04 or missing AND smoker = true THEN good
IF 20 < age <= 60 AND home not in (own, "a or b") OR age != 35 THEN bad
OTHERWISE good"""
CARD = """+1 age > 40 OR home is not own OR smoker is not true
IF grade is from A to B THEN -2 points
CUT-OFF 1 gives bad
OTHERWISE good
"""
RISKS = "RISK 0 or less: 1%\nRISK 1 to 2: 0.5\n"
NUMBERS = "IF age in (20, 35) THEN 1.23456\nOTHERWISE risk ≈ 1,000"
WORDS = [
    *re.findall(r"\w+|\S", LIST + CARD + RISKS + NUMBERS),
    *("\n", "\r", "\0", "“", "'", "−", "1e999", "9" * 500, "0,4", "40%", "-0", "9999999-01-01"),
    *("missing", "unknown", "known", "nothing", "one of", "total", "__import__('os')", "{0}", "²"),
    *("\nKnown values of age: ", "\nKnown values of home, from low to high: ", "\nClasses: "),
    *("\ud800", "\\x00", "\nFigures on 5 rows\n", "1e9999%"),
]


def mutated(text, chance):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(chance.choice([1, 1, 1, 2, 5])):
        at = chance.randrange(len(pieces))
        word = chance.choice([chance.choice(WORDS), chance.choice(pieces)])
        pieces[at : at + chance.choice([0, 1, 1, 4])] = chance.choice(
            [[word], [" ", word, " "], [""]]
        )
    return "".join(pieces)


def seed_texts():
    printed = [str(rt.parse_rules(text, X, Y)) for text in (LIST, CARD, CARD + RISKS)]
    three = rt.parse_rules(LIST, X, Y.replace({"good": "fair"}).mask(X["age"] < 30, "good"))
    tree = rt.to_rules(rt.TreeRegressor(min_samples_leaf=1).fit(X, AMOUNTS / 3))
    return [LIST, CARD, CARD + RISKS, NUMBERS, *printed, str(three), str(tree)]


def test_a_mutated_text_gives_a_model_or_an_error():
    chance = random.Random(0)
    texts = seed_texts()
    n_models = 0
    for _ in range(200):
        text = mutated(chance.choice(texts), chance)
        try:
            model = rt.parse_rules(text, X, chance.choice([None, None, None, Y, AMOUNTS]))
        except rt.RuletreeError:
            continue
        n_models += 1
        assert rt.parse_rules(str(model), X).predict(X).tolist() == model.predict(X).tolist(), text
    assert 10 < n_models < 150


def test_a_mutated_claim_gives_a_claim_or_an_error():
    chance = random.Random(0)
    models = [rt.parse_rules(LIST, X, Y), rt.parse_rules(NUMBERS, X)]
    n_claims = 0
    for _ in range(500):
        model = chance.choice(models)
        ending = chance.choice(["not bad", "risk = good", "risk > 3", "between 1 and 2"])
        text = mutated(f"IF age < 18 OR home is own THEN {ending}", chance)
        try:
            claim = parse_claim(text, model.schema, model.target)
        except rt.RuletreeError:
            continue
        n_claims += 1
        assert all(c.suited_to(model.schema) == c for each in claim.premises for c in each)
    assert n_claims > 10


def rule(conditions):
    return f"IF {conditions} THEN bad\nOTHERWISE good"


EITHER = "(age > 1 OR age > 2)"
NINE = " AND ".join([EITHER] * 9)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param(lambda: " " * 2_000_001, limits.MAX_TEXT_LENGTH, id="length"),
        pytest.param(lambda: rule("(" * 100_000), limits.MAX_NESTING, id="nesting"),
        pytest.param(lambda: rule(" AND ".join([EITHER] * 500)), limits.MAX_ALTERNATIVES, id="and"),
        pytest.param(lambda: rule(" OR ".join([EITHER] * 501)), limits.MAX_ALTERNATIVES, id="or"),
        pytest.param(lambda: f"IF {NINE} THEN bad\n" * 20, limits.MAX_WRITTEN_RULES, id="rules"),
        pytest.param(
            lambda: rule(NINE + " AND age > 3" * 400), limits.MAX_WRITTEN_CONDITIONS, id="size"
        ),
        pytest.param(lambda: "+9999 age > 1\n" * 11, limits.MAX_WRITTEN_POINTS, id="all points"),
        pytest.param(lambda: "+10001 age > 1", limits.MAX_POINTS, id="points"),
    ],
)
def test_a_text_past_a_limit_is_refused(text, limit):
    with pytest.raises(rt.RuletreeError, match=f"limit of ±?{limit:,}"):
        rt.parse_rules(text(), X)


def test_a_text_at_the_limit_of_nesting_is_read():
    depth = limits.MAX_NESTING
    assert len(rt.parse_rules(rule("(" * depth + "age > 1" + ")" * depth), X)) == 1


def test_text_is_never_evaluated(tmp_path):
    code = f"open({str(tmp_path / 'made')!r}, 'w')"
    for text in rule(code), rule(f"age > {code}"), f"OTHERWISE {code}", f"+1 age > 1\nRISK {code}":
        with pytest.raises(rt.RuletreeError):
            rt.parse_rules(text, X)
    assert list(tmp_path.iterdir()) == []
