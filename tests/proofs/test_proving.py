"""`prove` against brute force on a small domain, and on cases worked by hand. All synthetic."""

import random
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier
from small_domain import (
    EVERY_ROW,
    IS_COMPLETE,
    KNOWN,
    TARGETS,
    VALUES,
    along,
    passing,
    random_conditions,
    random_model,
    random_tree,
)
from support import ROOT

import ruletree as rt
from ruletree.model.core.condition import conjunction_text

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

IN_RANGE = (EVERY_ROW["x"].between(1, 2.25) | EVERY_ROW["x"].isna()).to_numpy()
FRACTIONAL_ROWS = EVERY_ROW[EVERY_ROW["x"].isin([1.5, 3])].iloc[::97]


def random_case(seed):
    """A model, options for `prove`, and which rows those allow."""
    dice = random.Random(seed)
    model = random_model(dice, TARGETS[dice.choice(["two", "two", "three", "number"])])
    options = {"complete_rows": dice.random() < 0.3}
    is_allowed = IS_COMPLETE | (not options["complete_rows"])
    if options["complete_rows"]:  # A tree may not know every category.
        is_allowed &= EVERY_ROW["home"].isin(model.schema["home"].categories).to_numpy()
    if dice.random() < 0.3:
        options["ranges"] = {"x": (1, 2.25)}
        is_allowed = is_allowed & IN_RANGE
    if dice.random() < 0.5:
        options["X"] = FRACTIONAL_ROWS
    return dice, model, options, is_allowed


def check_is_allowed(rows, options):
    if options["complete_rows"]:
        assert rows.notna().all(axis=None)
        assert rows["home"].isin(KNOWN["home"]).all()
    if "ranges" in options:
        assert rows["x"].dropna().between(1, 2.25).all()


def check_is_pair(pair, name):
    assert len(pair) == 2
    assert len(pair.drop(columns=name).drop_duplicates()) == 1


def test_a_stated_claim_is_settled_as_by_brute_force():
    verdicts = set()
    for seed in range(100):
        dice, model, options, is_allowed = random_case(seed)
        try:
            premise = [c.suited_to(model.schema) for c in random_conditions(dice)]
        except rt.RuletreeError:
            continue  # The tree never saw that category.
        matches = passing(premise, model.schema) & is_allowed
        if model.target.classes:
            conclusion = dice.choice(model.target.classes)
            obeys = conclusion.__eq__
        else:
            conclusion = "amount > 2"
            obeys = (2.0).__lt__
        claim = f"IF {conjunction_text(premise)} THEN {conclusion}"
        if not matches.any():
            with pytest.raises(rt.RuletreeError, match="No row"):
                rt.prove(model, claim, **options)
            continue
        proof = rt.prove(model, claim, **options)
        assert proof.holds == all(map(obeys, model.predict(EVERY_ROW[matches]))), seed
        verdicts.add(proof.holds)
        if not proof:
            row = proof.counterexample
            check_is_allowed(row, options)
            assert rt.Rule(premise, "any").matches(model.schema.encode(row), model.schema).all()
            assert not obeys(*model.predict(row))
    assert verdicts == {True, False}


@pytest.mark.slow
def test_monotonicity_and_invariance_are_settled_as_by_brute_force():
    verdicts = set()
    for seed in range(100):
        dice, model, options, is_allowed = random_case(seed)
        predictions = model.predict(EVERY_ROW)

        def some_pair(name, by_row, n_values, refutes, is_allowed=is_allowed):
            lines = along(name, by_row, n_values)
            allowed = along(name, is_allowed, n_values)
            return any(
                np.any(refutes(lines[:, a], lines[:, b]) & allowed[:, a] & allowed[:, b])
                for a, b in combinations(range(n_values), 2)
            )

        name = dice.choice(list(VALUES))
        proof = rt.prove(model, ignores=name, **options)
        is_refuted = some_pair(name, predictions, len(VALUES[name]), np.not_equal)
        assert proof.holds is (not is_refuted), seed
        if not proof:
            check_is_allowed(proof.counterexample, options)
            check_is_pair(proof.counterexample, name)
            assert len(set(model.predict(proof.counterexample))) == 2
        verdicts.add(("ignores", proof.holds))

        def risks(predictions, model=model):
            return (predictions == "bad").astype(int) if model.target.classes else predictions

        name = dice.choice(["x", "day", "grade"])
        sign = dice.choice([1, -1])
        pos_label = "bad" if model.target.classes else None
        proof = rt.prove(model, monotonic_cst={name: sign}, pos_label=pos_label, **options)
        is_refuted = some_pair(name, sign * risks(predictions), len(KNOWN[name]), np.greater)
        assert proof.holds is (not is_refuted), seed
        if not proof:
            pair = proof.counterexample
            check_is_allowed(pair, options)
            check_is_pair(pair, name)
            lower, higher = model.schema.encode(pair).column(model.schema.positions[name])
            assert lower < higher
            assert sign * np.diff(risks(model.predict(pair))) < 0
        verdicts.add(("monotone", proof.holds))
    assert len(verdicts) == 4


def test_a_blending_tree_is_proved_only_on_complete_rows():
    verdicts = set()
    for seed in range(12):
        tree = random_tree(random.Random(seed), missing="fractional")
        if not tree.blends:
            continue
        for name in "x", "grade":
            claim = {"monotonic_cst": {name: 1}, "pos_label": "bad"}
            complete = rt.prove(tree, **claim, complete_rows=True)
            proof = rt.prove(tree, **claim)
            assert complete.holds is not None
            assert proof.holds is not True
            if proof.holds is False:
                assert tree.predict(proof.counterexample).tolist() == ["bad", "good"]
            else:
                assert complete
                assert "complete rows" in str(proof)
            verdicts.add((complete.holds, proof.holds))
    assert verdicts >= {(False, False), (True, None)}


def test_a_blend_that_no_complete_row_shows_is_found():
    tree = rt.TreeClassifier().fit({"a": [0] * 8 + [1] * 4}, ["no"] * 8 + ["yes"] * 4)
    assert rt.prove(tree, "IF a > 0.9 or missing THEN yes", complete_rows=True)
    proof = rt.prove(tree, "IF a > 0.9 or missing THEN yes")
    assert proof.holds is False
    assert proof.counterexample["a"].isna().all()


PEOPLE = pd.DataFrame(
    {
        "age": [19, 34, 51, 67],
        "children": [0, 2, 4, 1],
        "debt": [0.15, 0.62, 0.31, 0.48],
        "home": ["rent", "own", "own", "free"],
    },
    index=["p", "q", "r", "s"],
)


def policy(*lines):
    return rt.parse_rules("\n".join([*lines, "OTHERWISE good"]), PEOPLE)


def test_a_real_row_is_the_counterexample_where_one_refutes_the_claim():
    proof = rt.prove(policy("IF debt > 0.5 THEN bad"), "IF children > 3 THEN bad", X=PEOPLE)
    assert proof.counterexample.to_dict("records") == PEOPLE.loc[["r"]].to_dict("records")
    assert str(proof) == (
        "Refuted: “IF children > 3 THEN bad”.\n"
        "A row with children = 4 gets good by the default.\n"
        "It has debt = 0.31.\n"
        "It is the given row r."
    )


def test_a_made_up_counterexample_is_a_real_row_with_few_changes():
    model = policy("IF debt > 0.5 AND home is own THEN good", "IF age < 18 THEN bad")
    proof = rt.prove(model, "IF age < 18 THEN bad", X=PEOPLE)
    expected = PEOPLE.loc[["q"]].assign(age=17)
    assert proof.counterexample.to_dict("records") == expected.to_dict("records")
    assert str(proof).splitlines()[-2:] == [
        "It is the given row q, with age changed.",
        "It goes beyond the given rows' range of age. If no row can, state that range.",
    ]


def test_nobody_has_two_and_a_half_children():
    model = policy("IF children >= 3 THEN bad")
    claim = "IF children > 2 THEN bad"
    proof = rt.prove(model, claim, X=PEOPLE)
    assert proof
    assert proof.assumptions == ("there are only whole numbers in children, as in the given rows",)
    assert rt.prove(model, "IF children >= 3 THEN bad", X=PEOPLE).assumptions == ()
    assert 2 < rt.prove(model, claim).counterexample["children"].item() < 3

    model = policy("IF children >= 3 AND debt > 0.3 AND debt < 0.4 THEN bad")
    row = rt.prove(model, "IF children > 2 AND debt > 0.3 AND debt < 0.5 THEN bad").counterexample
    assert row["children"].item() == 3


def test_missing_values_and_new_categories_are_covered_unless_assumed_away():
    model = policy("IF age >= 18 AND home in (rent, own, free) THEN good", "IF debt >= 0 THEN bad")
    claim = "IF age >= 18 THEN good"
    proof = rt.prove(model, claim)
    assert proof.counterexample["home"].isna().all()
    proof = rt.prove(model, claim, complete_rows=True)
    assert str(proof).endswith("Assumed: no value is missing or an unknown category.")

    model = policy("IF home is not one of rent, own, free THEN bad")
    proof = rt.prove(model, "IF age > 0 THEN good")
    assert "(unknown to the model)" in str(proof)
    assert rt.prove(model, "IF age > 0 THEN good", ranges={"home": ["own", "rent"]})


def test_a_pair_is_told_in_a_sentence():
    model = policy("IF age > 60 THEN bad", "IF debt > 0.5 THEN bad")
    proof = rt.prove(model, monotonic_cst={"debt": 1, "age": -1}, pos_label="bad", X=PEOPLE)
    assert str(proof).splitlines()[:2] == [
        "Refuted: “a higher age never turns good into bad”.",
        "With age = 19 a row gets good by the default, and with age = 67 the same row gets bad by "
        "rule 1.",
    ]
    proof = rt.prove(model, monotonic_cst={"age": -1}, pos_label="bad", ranges={"age": (18, 60)})
    assert proof.assumptions == ("18 ≤ age ≤ 60 where it is not missing",)
    assert proof.holds is True


def test_a_constrained_fit_is_proved_monotone_and_takes_its_own_counterexample():
    loans = rt.read_table(ROOT / "examples/data/loans.csv")[:400]
    X, y = loans.drop(columns="class"), loans["class"]
    card = rt.ScorecardClassifier(monotonic_cst={"months": 1}, pos_label="bad").fit(X, y)
    assert rt.prove(card, monotonic_cst={"months": 1})
    pair = rt.prove(card, monotonic_cst={"months": -1}).counterexample
    assert card.predict(pair).tolist() == ["good", "bad"]


def pigeonhole_list(n_holes):
    """Flags two pigeons in a hole, which one pigeon too many always gives. It is hard to prove."""
    X = pd.DataFrame({f"p{pigeon}": range(n_holes) for pigeon in range(n_holes + 1)})
    lines = [
        f"IF {a} = {hole} AND {b} = {hole} THEN bad"
        for a, b in combinations(X, 2)
        for hole in range(n_holes)
    ]
    options = {"X": X[:1], "ranges": dict.fromkeys(X, (0, n_holes - 1)), "complete_rows": True}
    return rt.parse_rules("\n".join([*lines, "OTHERWISE good"]), X), options


def test_past_the_time_limit_the_answer_is_unknown():
    model, options = pigeonhole_list(3)
    assert rt.prove(model, "IF p0 >= 0 THEN bad", **options).holds is True
    proof = rt.prove(model, "IF p0 >= 0 THEN bad", time_limit=1e-9, **options)
    assert proof.holds is None
    assert not proof
    assert proof.counterexample is None
    assert "time limit" in str(proof)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "exactly one"),
        ({"ignores": "age", "claim": "IF age < 18 THEN bad"}, "exactly one"),
        ({"ignores": "agee"}, "Close matches: 'age'"),
        ({"ignores": []}, "names no column"),
        ({"monotonic_cst": {"age": 1}}, "needs pos_label"),
        ({"monotonic_cst": {"home": 1}, "pos_label": "bad"}, "no order"),
        ({"monotonic_cst": {"age": 1}, "pos_label": "bda"}, "no class"),
        ({"ignores": "age", "ranges": {"age": (60, 18)}}, "lowest, highest"),
        ({"ignores": "age", "ranges": {"wage": (1, 2)}}, "no column 'wage'"),
        ({"ignores": "age", "ranges": {"home": "own"}}, "needs a list"),
        ({"ignores": "age", "time_limit": 0}, "time_limit"),
        ({"ignores": "age", "X": PEOPLE[:0]}, "no rows"),
        ({"claim": "IF age < 18 AND age > 20 THEN bad"}, "would say nothing"),
    ],
)
def test_a_question_that_means_nothing_is_refused(options, cause):
    with pytest.raises(rt.RuletreeError, match=cause):
        rt.prove(policy("IF debt > 0.5 THEN bad"), **options)


def test_other_models_are_told_which_kinds_can_be_proved():
    X, y = PEOPLE[["age"]], [0, 1, 0, 1]
    for model in DecisionTreeClassifier().fit(X, y), rt.ForestClassifier(n_estimators=2).fit(X, y):
        with pytest.raises(rt.RuletreeError, match="a rule list, a decision tree or a scorecard"):
            rt.prove(model, ignores="age")
