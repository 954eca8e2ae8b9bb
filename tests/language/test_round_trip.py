"""What ruletree prints reads back as the same model."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scorecards import card_probes, random_card, random_condition, with_an_ordered_column
from sklearn.linear_model import LogisticRegression
from support import (
    ODD_CATEGORIES,
    ODD_NAMES,
    every_graded_row,
    graded_table,
    loans,
    mixed_table,
    probes,
    random_rules,
)

import ruletree as rt
from ruletree.data.training import learn_training

pytestmark = pytest.mark.filterwarnings("ignore:(Column|Every column|Line)")

WORDS = """a A b age Age ages IF if AND and OR or THEN then OTHERWISE else is not in between missing
unknown known nothing one of from to above Above below total points RISK True true None 1 1.0 5 40
-3 007 1e3 1,000 2024-01-31 # #1 // ( ) (a) (a [a] " ' "' “a” ` < > = ≤ . a. , ; \\ \\n \\\\n a\\tb
% + é İ"""
PHRASES = (
    "| | a|a |a  b|a b|a or b|a and b|a AND b|b THEN a|a is|a is b|is a|not a|a not|a in b|"
    "age in years|age > 40|age>40|a = b|a <|5 < a|a or above|a or missing|missing or unknown|"
    "one of a|from a to b|a, b|a: b|a # b|# of a|a (b)|a\n|\na|a\\\n|a\r\nb|a\u2028b|a\xa0b|"
    "1. IF|+1 a|a, from low to high|a  (not counted)|Known values of a: b|Figures on 5 rows"
)
HOSTILE = list(dict.fromkeys([*ODD_NAMES, *ODD_CATEGORIES, *WORDS.split(), *PHRASES.split("|")]))


def hostile_table(seed, n_classes=2):
    """Synthetic. Its names, categories and classes are drawn from the same few hostile texts."""
    random = np.random.default_rng(seed)
    near = np.roll(np.array(HOSTILE, object), -seed * 7)[:12]
    texts = list(dict.fromkeys([*near, *random.choice(np.array(HOSTILE, object), 8), "a", "b"]))

    def some(count):
        return random.choice(np.array(texts, object), count, replace=False)

    X = pd.DataFrame(
        {
            0: random.choice(some(4), 60),
            1: random.choice(some(5), 60),
            2: random.choice(some(3), 60),
            3: random.normal(size=60) * 10.0 ** random.integers(-9, 18),
            4: random.choice([-3.0, 1.0, 5.0, 40.0], 60),
        }
    )
    X = X.mask(random.random(X.shape) < 0.1)
    *X.columns, name = some(6)
    return X, pd.Series(np.resize(some(n_classes), 60), name=name or "y")


def hostile_rules(seed):
    random = np.random.default_rng(seed)
    X, y = hostile_table(seed, 2 + seed % 2)
    training = with_an_ordered_column(learn_training(X, y))
    rules = [
        rt.Rule(
            [random_condition(training, at, random) for at in random.integers(5, size=length)],
            random.choice(y),
        )
        for length in random.integers(1, 4, 6)
    ]
    return rt.RuleSet(rules, rt.Rule((), y[0]), training.schema, training.target), X, y


def assert_reads_back(model, X, rows, **options):
    read = rt.parse_rules(str(model), X, **options)
    assert str(read) == str(model)
    assert read.predict(rows).dtype == model.predict(rows).dtype
    assert read.predict(rows).tolist() == model.predict(rows).tolist()
    return read


@pytest.mark.parametrize("seed", [*range(10), 12, 22, 29, 32, 35])
def test_hostile_lists(seed):
    rules, X, y = hostile_rules(seed)
    rows = probes(rules, X)
    assert_reads_back(rules, X, rows)
    counted = rt.recount(rules, X, y)
    read = assert_reads_back(counted, X.iloc[:2], rows)
    np.testing.assert_allclose(read.predict_proba(rows), counted.predict_proba(rows))
    assert str(rt.parse_rules(str(rules), X, y)) == str(counted)


@pytest.mark.parametrize("seed", range(55, 70))
def test_hostile_rules_on_one_line_each(seed):
    rules, X, y = hostile_rules(seed)
    notes = [line for line in str(rules).split("\n") if line.startswith("Known values")]
    text = "\n".join([*map(str, rules), f"OTHERWISE {rules.default_rule}", *notes])
    rows = probes(rules, X)
    for read in rt.parse_rules(text, X), rt.parse_rules(text, X, y):
        assert list(map(str, read)) == list(map(str, rules))
        assert read.predict(rows).tolist() == rules.predict(rows).tolist()


@pytest.mark.parametrize("seed", [*range(10), 13, 24, 31, 60])
def test_hostile_cards(seed):
    card, X, _ = random_card(seed, table=hostile_table(seed))
    rows = card_probes(card, X)
    read = assert_reads_back(card, X, rows)
    assert read.total(rows).tolist() == card.total(rows).tolist()
    assert read.predict_proba(rows).tolist() == card.predict_proba(rows).tolist()


@pytest.mark.parametrize("seed", range(8))
def test_an_order_is_read_from_the_notes(seed):
    X = graded_table(0)[0].astype({"grade": object})
    assert_reads_back(random_rules(seed), X, every_graded_row())


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_the_rules_of_a_tree(n_classes, missing):
    X, y = mixed_table(1, n_classes=n_classes, odd=True)
    kind = rt.TreeClassifier if n_classes else rt.TreeRegressor
    weights = np.resize([1, 0.5, 2.25], len(y))
    rules = rt.to_rules(kind(max_depth=3, missing=missing).fit(X, y, sample_weight=weights))
    assert_reads_back(rules, X, probes(rules, X))


@pytest.mark.parametrize(
    "classes", [[0, 1], [False, True], [0.0, 1.0], ["0", "1"], ["true", "false"], [-1, 2**60]]
)
def test_classes_keep_their_type(classes):
    X = np.arange(40.0).reshape(20, 2)
    y = np.repeat(classes, 10)
    card = random_card(0, table=(pd.DataFrame({"a": list("ab" * 10), "b": X[:, 0]}), y))
    assert_reads_back(rt.to_rules(rt.TreeClassifier().fit(X, y)), X, X)
    assert_reads_back(card[0], card[1], card[1])


def test_dates_booleans_and_numbers_that_are_categories():
    X = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=120),
            "smoker": np.resize([True, False], 120),
            "ward": np.resize([1, 2, 3, 4, 5], 120),
        }
    )
    y = (X["day"] > "2024-02-10") & (X["smoker"] | X["ward"].isin([2, 4]))
    rules = rt.to_rules(rt.TreeClassifier(categorical_features=["ward"]).fit(X, y))
    assert len(rules.used_columns) == 3
    assert_reads_back(rules, X, X)
    assert_reads_back(rules, X.astype({"day": str}), X)


def test_learnt_models_and_imitations():
    X, y = loans()
    card = rt.ScorecardClassifier(max_conditions=6, prevalence=0.1, pos_label="bad").fit(X, y)
    assert assert_reads_back(card.scorecard_, X, X).prevalence == 0.1
    numbers = X[["months", "age"]]
    imitation = rt.extract_rules(LogisticRegression().fit(numbers, y), numbers, max_rules=2)
    read = rt.parse_rules(str(imitation), numbers)
    assert str(imitation) == f"{read}\n\n{imitation.fidelity}"
    assert rt.parse_rules(str(imitation), numbers, y).target.imitates is None


@cache
def counted_policy():
    X, y = loans()
    text = "IF months > 30 THEN bad\nIF housing is rent THEN bad\nOTHERWISE good"
    return str(rt.parse_rules(text, X, y)), X, y


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("> 30", "> 31"),
        ("> 30", "≥ 30"),
        ("is rent", "is own"),
        ("OTHERWISE class = good", "OTHERWISE class = bad"),
        (r"1\. IF.*\n.*\n", ""),
        ("right on ", "right on 1"),
        (r"right on \d", "right on 1"),
        ("Check .*", ""),
    ],
)
def test_no_figure_outlives_an_edit(old, new):
    text, X, y = counted_policy()
    edited = re.sub(old, new, text)
    with pytest.warns(rt.RuletreeWarning, match="were dropped"):
        read = rt.parse_rules(edited, X)
    assert not any(rule.evidence.counted for rule in read.with_default)
    assert sum(rule.evidence.weight for rule in rt.parse_rules(edited, X, y).with_default) == 1000


def test_comments_and_spacing_are_no_edit():
    text, X, _ = counted_policy()
    saved = "\ufeff# Agreed.\n" + text.replace("   ", " ").replace("> 30", ">30  # long")
    assert str(rt.parse_rules(saved.replace("\n", "\r\n"), X)) == text


def test_a_card_keeps_its_risks_when_only_the_cut_off_moves():
    X, y = loans()
    card = rt.parse_rules("+1 months > 30\n+2 housing is rent\nCUT-OFF 2 gives bad", X, y)
    moved = rt.parse_rules(str(card).replace("total of 2", "total of 1"), X)
    assert (moved.cut_off, moved.slope, moved.counts) == (1, card.slope, card.counts)
    with pytest.warns(rt.RuletreeWarning, match="were dropped"):
        edited = rt.parse_rules(str(card).replace("+2", "+3"), X)
    assert (edited.slope, edited.counts) == (None, None)


def test_an_edited_number_is_taken_as_typed():
    X = {"a": [1, 1, 1, 2, 2, 2] * 5}
    rules = rt.to_rules(rt.TreeRegressor(pruning=None).fit(X, [1, 1, 2, 7, 7, 9] * 5))
    with pytest.warns(rt.RuletreeWarning, match="were dropped"):
        read = rt.parse_rules(str(rules).replace("≈ 7.667", "≈ 7.50001"), X)
    assert [rule.prediction for rule in read] == [rules[0].prediction, 7.50001]
    assert "≈ 7.50001" in str(read)


def test_only_unchanged_rules_may_name_a_category_that_the_table_lacks():
    text, X, _ = counted_policy()
    owners = X[X["housing"] == "own"]
    assert str(rt.parse_rules(text, owners)) == text
    with pytest.raises(rt.RuletreeError, match="no category 'rent'"):
        rt.parse_rules(text.replace("> 30", "> 31"), owners)
