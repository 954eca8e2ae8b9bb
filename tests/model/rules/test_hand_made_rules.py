"""Conditions, rules and rule sets check themselves, and figures stay with their own rule."""

import json
import pickle
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pytest
from support import ROOT, loans

import ruletree as rt
from ruletree.columns.column import Column, ColumnKind
from ruletree.model.core.condition import Condition, bound_condition
from ruletree.model.core.rule import Evidence

MONTHS = Condition("months", ">", 22)


@pytest.fixture(scope="module")
def model():
    return rt.RuleClassifier(max_rules=3, max_rule_length=3, condition_price=2).fit(*loans())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Condition("x", ">", np.inf), "threshold must be a finite number, not inf"),
        (lambda: Condition("x", "<=", -np.inf), "finite number"),
        (lambda: Condition("x", "<=", np.nan), "finite number"),
        (lambda: Condition("x", "<=", 10**400), "finite number"),
        (lambda: Condition("x", "<=", b"3"), "finite number, not b'3'"),
        (lambda: Condition("x", "<=", None), "needs a value"),
        (lambda: bound_condition(Column("x", ColumnKind.DATE), "<=", 1e300), "no date"),
        (lambda: Condition(0, "<=", 1), "column's name"),
        (
            lambda: Condition("x", "is missing", missing_passes="no"),
            "missing_passes must be True or False",
        ),
        (lambda: Condition("c", "in", "ab"), "list of categories"),
        (lambda: Condition("c", "in", [None]), "category must be"),
        (lambda: Condition("c", "in", [np.nan]), "category must be"),
        (lambda: rt.Rule("x > 1", "bad"), "list of conditions"),
        (lambda: rt.Rule(MONTHS, "bad"), "list of conditions"),
        (lambda: rt.Rule(["x > 1"], "bad"), "made of Conditions, not of str"),
        (lambda: rt.Rule([MONTHS], None), "prediction must be"),
        (lambda: rt.Rule([MONTHS], np.inf), "prediction must be"),
        (lambda: rt.Rule([MONTHS], "bad", evidence=None), "evidence cannot be"),
        (lambda: Evidence("many"), "must be numbers"),
    ],
)
def test_a_bad_part_is_refused_when_it_is_made(make, message):
    with pytest.raises(rt.RuletreeError, match=message):
        make()


def with_evidence(*figures):
    return rt.Rule([MONTHS], "bad", evidence=Evidence(*figures))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (rt.Rule([Condition("month", ">", 1)], "bad"), "no column 'month'.*'months'"),
        (rt.Rule([Condition("purpose", ">", 1)], "bad"), "'purpose' holds categories"),
        (rt.Rule([Condition("months", "in", [1])], "bad"), "'months' does not hold categories"),
        (
            rt.Rule([Condition("purpose", "in", ["new cars"])], "bad"),
            "no category 'new cars'.*'new car'",
        ),
        (rt.Rule([MONTHS], "awful"), "no class 'awful'"),
        (rt.Rule([], "bad"), "no conditions"),
        ("IF months > 22 THEN bad", "Expected a Rule"),
        (with_evidence(3, (1, 1, 1)), "3 counts for 2 classes"),
        (with_evidence(3, (1, 1)), "do not add up"),
        (with_evidence(0, (-1, 1)), "not negative"),
        (with_evidence(np.nan, (1, 1)), "finite"),
        (with_evidence(2, (1, 1), (0.5, 0.6)), "add up to 1"),
    ],
)
@pytest.mark.sweep(quick=4)
def test_a_rule_that_does_not_suit_the_model_is_refused_and_named(model, rule, message):
    with pytest.raises(rt.RuletreeError, match=f"^Rule 2: .*{message}"):
        replace(model.rules_, rules=(model.rules_[0], rule))


def test_the_default_has_no_conditions(model):
    with pytest.raises(rt.RuletreeError, match=r"The default: .* cannot have conditions"):
        replace(model.rules_, default_rule=model.rules_[0])


def test_a_hand_made_rule_claims_no_figures(model):
    X, _ = loans()
    rules = replace(
        model.rules_, rules=[rt.Rule([MONTHS], "bad")], default_rule=rt.Rule([], "good")
    )
    assert "THEN class = bad  (not counted)" in str(rules)
    explanation = rules.explain({"months": 30})[0]
    assert (explanation.headline(), explanation.probabilities) == ("Prediction: class = bad", {})
    assert rt.to_frame(rules)[["probability", "training_rows"]].isna().all(axis=None)
    with pytest.warns(rt.RuletreeWarning, match="not a measured risk"):
        assert np.array_equal(rules.predict_proba(X)[:, 0], X["months"] > 22)


def counted(rules):
    return [rule.evidence.counted for rule in rules.with_default]


def assert_counts_are_true(rules):
    X, y = loans()
    deciders = rules.apply(X)
    for index, rule in enumerate(rules.with_default):
        counts = tuple(np.sum(y[deciders == index] == label) for label in ("bad", "good"))
        assert rule.evidence.counts == (counts if rule.evidence.counted else ())


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda a, b, c: (a, b, c), [True] * 4),
        (lambda a, b, c: (a, replace(b, conditions=b.conditions[::-1]), c), [True] * 4),
        (lambda a, b, c: (a, replace(b, conditions=[MONTHS]), c), [True, False, False, False]),
        (lambda a, b, c: (a, c, b), [True, False, False, False]),
        (lambda a, b, c: (a, b), [True, True, False]),
        (lambda a, b, c: (b, c), [False] * 3),
    ],
)
def test_counts_do_not_outlive_a_change_in_python(model, change, expected):
    rules = replace(model.rules_, rules=change(*model.rules_))
    assert counted(rules) == expected
    assert_counts_are_true(rules)


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
def test_nor_a_change_to_a_released_pickle():
    rules = pickle.loads(
        (ROOT / "tests/fixtures/format-1/pickles/rules.pickle").read_bytes()
    ).rules_
    assert all(counted(rules))
    assert not any(counted(replace(rules, rules=rules[1:])))


def test_other_names_for_the_columns_keep_the_counts(model):
    labels = {name: name.upper() for name in model.feature_names_in_}
    assert all(counted(rt.with_labels(model.rules_, labels=labels).shown))


def edited(model, tmp_path, change):
    """The path of the model's file, after a change to its JSON."""
    path = tmp_path / "model.json"
    rt.save(model, path)
    document = json.loads(path.read_bytes())
    change(document["model"])
    path.write_text(json.dumps(document))
    return path


def flip(rule):
    rule["prediction"] = {"bad": "good", "good": "bad"}[rule["prediction"]]


def add_copy_without_fingerprint(saved):
    saved["rules"].append(saved["rules"][0].copy())
    del saved["rules"][-1]["fingerprint"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda m: m["rules"][1].update(conditions=[{"column": "months", "above": 3}]), "1000"),
        (lambda m: m["rules"][2]["conditions"][0].update(missing_passes=True), "1100"),
        (lambda m: flip(m["rules"][1]), "1011"),
        (lambda m: m["rules"][0].update(counts=[1000, 0]), "0111"),
        (lambda m: m["rules"].reverse(), "0000"),
        (lambda m: m["rules"].pop(), "110"),
        (add_copy_without_fingerprint, "11100"),
    ],
)
def test_an_edited_file_warns_and_keeps_only_true_counts(model, tmp_path, change, expected):
    with pytest.warns(rt.RuletreeWarning, match="was edited"):
        rules = rt.load(edited(model, tmp_path, change)).rules_
    assert counted(rules) == [digit == "1" for digit in expected]
    assert str(rules).count("right on") == expected.count("1")
    assert_counts_are_true(rules)
    rt.save(rules, tmp_path / "again.json")
    assert str(rt.load(tmp_path / "again.json")) == str(rules)


@pytest.mark.filterwarnings("error")
def test_reformatting_a_file_is_no_edit(model, tmp_path):
    assert str(rt.load(edited(model, tmp_path, lambda m: None)).rules_) == str(model.rules_)


@pytest.mark.slow
def test_an_edit_also_drops_the_figures_of_the_whole_model(model, tmp_path):
    X, y = loans()
    sensitive = rt.RuleClassifier(min_sensitivity=0.6, pos_label="bad", max_rules=1).fit(X, y)
    imitation = rt.extract_rules(model, X, max_rules=2, n_queries=200)
    with pytest.warns(rt.RuletreeWarning, match="was edited"):
        sensitive = rt.load(edited(sensitive, tmp_path, lambda m: flip(m["default"])))
    with pytest.warns(rt.RuletreeWarning, match="was edited"):
        imitation = rt.load(edited(imitation, tmp_path, lambda m: m["rules"].pop()))
    assert not hasattr(sensitive, "sensitivity_")
    assert imitation.fidelity is None


def test_the_fingerprint_never_changes(model):
    """Saved files hold it. The text that is hashed is written out here."""
    rule = rt.Rule([MONTHS], "bad", evidence=Evidence(3, (2, 1), (0.75, 0.25)))
    rules = replace(model.rules_, rules=[rule])
    text = "('bad', 'good')['1 above 22.0 False']('bad', 3.0, (2.0, 1.0), (0.75, 0.25), None)"
    assert rules[0].evidence.fingerprint == sha256(text.encode()).hexdigest()[:16]


@pytest.mark.filterwarnings("error")
def test_a_hand_made_rule_that_the_first_release_saved_opens(tmp_path):
    document = json.loads((ROOT / "tests/fixtures/format-1/bare-rules.json").read_bytes())
    first = document["model"]["rules"][0]
    hand_made = {"conditions": first["conditions"], "prediction": first["prediction"], "weight": 0}
    document["model"]["rules"][0] = hand_made
    (tmp_path / "model.json").write_text(json.dumps(document))
    assert str(rt.load(tmp_path / "model.json")).count("not counted") == 1
