"""PMML, Python and the decision table decide as `predict` does. All tables here are synthetic."""

from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from deployed import check_decision_table, check_pmml, check_python
from scorecards import card_probes, lenders_card, random_card
from support import (
    ODD_CATEGORIES,
    every_graded_row,
    graded_table,
    mixed_table,
    probes,
    random_rules,
)

import ruletree as rt
from ruletree.data.training import learn_training
from ruletree.export.formats import export_model
from ruletree.learn.scorecards.fitting import counted_scorecard
from ruletree.learn.scorecards.learner import ScoredRules
from ruletree.model.core.condition import COMPARISONS, Condition

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

FORMATS = ["pmml", "python", "decision-table"]
HOSTILE = [
    *ODD_CATEGORIES,
    *["", " ", " a", "a ", "a", "a\tb", "a\r\nb", "a\rb", "a\\nb", "a\nb", '\\"', '"', "'''"],
    *['"""\nraise SystemExit\n"""', "]]><!--", "{0}%s", "\u202e\u2028\x85", "😀", "1", "1.0"],
    *["NaN", "None", "missing", "MISSING", "any", "never", "not", "one of a", "x or missing"],
    *["True", "@SUM(A1)", "-1+1", "Mar-1"],
]


@pytest.fixture(
    params=["python", "table", pytest.param("pmml", marks=pytest.mark.xdist_group("pmml"))]
)
def check(request):
    if request.param == "pmml":
        return partial(check_pmml, request.getfixturevalue("load_pmml"))
    return check_python if request.param == "python" else check_decision_table


def written(X, classes, rules, **options):
    """A list of (conditions, prediction), whose default is the first class."""
    training = learn_training(X, (classes * len(X))[: len(X)], **options)
    rules = [rt.Rule(*rule) for rule in rules]
    return rt.RuleSet(rules, rt.Rule((), classes[0]), training.schema, training.target)


def carded(X, classes, rules):
    """Each rule is worth twice the last, so a total says which ones matched."""
    training = learn_training(X, (classes * len(X))[: len(X)])
    points = [2**index for index in range(len(rules))]
    settings = {"pos_label": classes[1], "cut_off": 2, "intercept": -1.0, "slope": 0.1}
    return counted_scorecard(training, ScoredRules(rules, points), **settings)


LEARNERS = {
    "tree": lambda: rt.TreeClassifier(missing="branch", pruning=None, max_depth=5),
    "blending tree": lambda: rt.TreeClassifier(missing="fractional", max_depth=4),
    "weighted tree": lambda: rt.TreeClassifier(
        missing="branch", max_depth=3, class_weight={"low": 5}
    ),
    "regression tree": lambda: rt.TreeRegressor(missing="branch", max_depth=4),
    "rules": lambda: rt.RuleClassifier(n_estimators=2),
    "regression rules": lambda: rt.RuleRegressor(n_estimators=2),
}


@cache
def fitted(name):
    X, y = mixed_table(1, n_classes=0 if "regression" in name else 3, odd=True)
    model = LEARNERS[name]().fit(X, y)
    assert len(rt.to_rules(model)) > 2
    return model, probes(model, X)


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.sweep(quick=4)
def test_learnt_models(check, name):
    check(*fitted(name))


def test_a_tree_on_ordered_categories(check):
    check(rt.TreeClassifier(missing="branch").fit(*graded_table(0)), every_graded_row())


@pytest.mark.parametrize("seed", range(5))
def test_every_kind_of_condition_on_categories(check, seed):
    check(random_rules(seed), every_graded_row())


@pytest.mark.parametrize("seed", range(4))
def test_scorecards(check, seed):
    card, X, _ = random_card(seed, odd=seed % 2 == 1)
    check(card, card_probes(card, X))


@pytest.mark.parametrize("seed", range(4))
def test_knockouts_and_scaled_cards(check, seed):
    card, X, _ = lenders_card(seed)
    check(card, pd.concat([card_probes(card, X), X]))


POLICY = """
IF debt >= 5 AND state is not CA THEN bad
IF grade < good OR debt is missing THEN bad
IF debt between 1 and 4 AND state in (NY, TX) THEN bad
OTHERWISE good
"""
CARD = """
+2 debt >= 5
+1 debt > 7
+1 state is not CA
-1 grade >= good
Cut-off: a total of 2 or more gives bad, and less gives good.
"""
RISKS = "".join(f"RISK {total}: {10 * total + 10}%\n" for total in range(-1, 5))


@pytest.mark.parametrize("text", [POLICY, CARD, CARD + RISKS], ids=["list", "card", "stated"])
def test_written_rules_with_and_without_counts(check, text):
    X, y = graded_table(0)
    check(rt.parse_rules(text, X), every_graded_row())
    check(rt.parse_rules(text, X, y), every_graded_row())


@pytest.mark.parametrize("format", FORMATS)
def test_stated_risks_say_that_they_are(format):
    X, y = graded_table(0)
    assert b"stated" in export_model(rt.parse_rules(CARD + RISKS, X, y), format)
    assert b"stated" not in export_model(rt.parse_rules(CARD, X, y), format)


def test_a_density_is_0_outside_its_box(check):
    X = mixed_table(0, missing=0)[0][["u", "c"]]
    model = rt.TreeDensity(max_depth=3).fit(X)
    rows = probes(model, X).dropna()
    assert (rt.to_rules(model).predict(rows) == 0).any()
    check(model, rows)


def test_models_without_conditions(check):
    X = pd.DataFrame({"x": [1.0, 1.0]})
    check(rt.TreeClassifier().fit(X, ["a", "b"]), X)
    check(carded(X, ["a", "b"], []), X)


def test_a_list_of_counted_and_uncounted_rules(check):
    model, rows = fitted("rules")
    rules = rt.to_rules(model)
    last = rt.Rule(rules[-1].conditions, rules[-1].prediction)
    edited = replace(rules, rules=(*rules[:-1], last))
    assert 0 < edited.lacks_probabilities.sum() <= len(rules)
    check(edited, rows)


@pytest.mark.parametrize(
    "values",
    [[False, True], [-1, 0, 7], [-0.5, 1e-5, 2.0], [2**53, 2**53 + 1, -(2**62)], [" a\n", "<b>"]],
    ids=["Booleans", "whole", "floats", "huge", "text"],
)
def test_categories_and_classes_of_each_type(check, values):
    X = pd.DataFrame({"c": pd.Categorical(values * 2)})
    classes = values[:2] if type(values[0]) is not float else [1.0, 2.0]
    rows = pd.DataFrame({"c": pd.Series([*values, None, np.nan, 99], dtype=object)})
    conditions = [
        [rt.Condition("c", sign, listed, missing_passes=missing)]
        for sign, listed, missing in product(["in", "not in"], [values[:1], values], [False, True])
    ]
    card = carded(X, [0, 1], conditions)
    check(card, rows)
    if values[0] != 2**53:  # PMML gives such classes as text.
        check(carded(X, classes, conditions[:2]), rows)
        check(written(X, classes, [(conditions[4], classes[1])]), rows)


def test_dates_count_by_their_own_day(check):
    X = pd.DataFrame({"day": pd.to_datetime(["1969-12-31", "2024-02-29"])})
    moments = ["1969-12-30 23:59", "1969-12-31 00:00", "1969-12-31 23:59", "1970-01-01 12:00"]
    zones = None, "Asia/Tokyo", "America/Lima"
    days = [pd.Timestamp(moment, tz=zone) for moment, zone in product(moments, zones)]
    rows = pd.DataFrame({"day": pd.Series([*days, None], dtype=object)})
    for threshold in -1, -0.5:
        bounds = [
            [Condition.of_fields("day", sign, float(threshold), "date")] for sign in COMPARISONS
        ]
        check(carded(X, ["no", "yes"], [*bounds, [rt.Condition("day", "is missing")]]), rows)
        for bound in bounds:
            check(written(X, ["no", "yes"], [(bound, "yes")]), rows)


def test_hostile_categories_and_classes_stay_text(check):
    X = pd.DataFrame({"c": HOSTILE})
    rows = pd.DataFrame({"c": [*HOSTILE, None, "new"]})
    singly = [([rt.Condition("c", "is", text)], text) for text in HOSTILE]
    check(written(X, HOSTILE, singly), rows)
    for sign, start in product(["in", "not in"], [0, 1]):
        check(written(X, HOSTILE, [([rt.Condition("c", sign, HOSTILE[start::2])], "a")]), rows)


def test_hostile_names_stay_text_and_do_not_clash_with_ours(check):
    ours = ["prediction", "rule", "step", "total", "points", "risk", "score", "outcome"]
    names = [*filter(None, HOSTILE), *ours]
    X = pd.DataFrame(np.eye(len(names)), columns=names)
    conditions = [[rt.Condition(name, ">", 0.5)] for name in names]
    rules = written(X, ["a", "b"], [(condition, "b") for condition in conditions])
    hostile = " ".join(HOSTILE)
    check(replace(rules, target=replace(rules.target, name=hostile, imitates=hostile)), X)
    check(carded(X, ["a", hostile], conditions[-len(ours) :]), X)


@cache
def deep_tree():
    X = pd.DataFrame({"x": np.arange(1_100.0)})
    model = rt.TreeClassifier(missing="branch", pruning=None, criterion="gini", min_samples_leaf=1)
    model.fit(X, np.arange(len(X)) % 2)
    assert model.tree_.depth > 1_000
    return model, X.iloc[::157]


def test_a_tree_past_the_limits_on_nesting(check):
    check(*deep_tree())


@pytest.mark.parametrize("format", FORMATS)
def test_what_is_left_out_is_warned_of(format):
    with pytest.warns(rt.RuletreeWarning, match="such a row gets the default"):
        export_model(fitted("blending tree")[0], format)


@pytest.mark.parametrize("export", [rt.to_pmml, rt.to_python])
def test_an_earlier_releases_text_for_a_missing_value_is_warned_of(export):
    rules = random_rules(0)
    columns = tuple(
        replace(column, missing_texts=("-9",), reads_literally=True)
        for column in rules.schema.columns
    )
    with pytest.warns(rt.RuletreeWarning, match="had '-9' for a missing value"):
        export(replace(rules, schema=replace(rules.schema, columns=columns)))


@pytest.mark.parametrize("format", FORMATS)
def test_an_imitation_says_that_it_is_one(format):
    for model in random_rules(0), random_card(0)[0]:
        assert b"imitation" not in export_model(model, format)
        imitation = replace(model, target=replace(model.target, imitates="the forest"))
        assert b"imitation" in export_model(imitation, format)
        assert b"the forest" in export_model(imitation, format)


@pytest.mark.parametrize("format", FORMATS)
def test_other_kinds_of_model_are_refused(format):
    with pytest.raises(rt.RuletreeError, match="needs a scorecard, one tree or a rule set"):
        export_model(rt.KNNClassifier(1).fit([[0], [1]], [0, 1]), format)
