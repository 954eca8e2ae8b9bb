"""With `Logic.facts`, SymPy's `satisfiable` finds just what some row does. All synthetic."""

import random

import numpy as np
import pandas as pd
import pytest
import sympy
from small_domain import EVERY_ROW, random_card, random_list
from sympy.logic.inference import satisfiable

import ruletree as rt
from ruletree.model.core.region import narrowed

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def test_no_patient_has_bilirubin_over_12_but_not_over_10():
    text = "IF bilirubin > 12 THEN high\nIF bilirubin > 10 THEN raised\nOTHERWISE normal"
    logic = rt.to_sympy(rt.parse_rules(text, {"bilirubin": [1.5, 14]}))
    bilirubin = sympy.Symbol("bilirubin", real=True)
    impossible = (bilirubin > 12) & (bilirubin <= 10)
    assert satisfiable(impossible)
    assert not satisfiable(impossible & logic.facts)
    assert satisfiable((bilirubin <= 12) & (bilirubin > 10) & logic.facts)


def test_a_prediction_and_a_test_can_hold_together_just_if_some_row_has_both():
    answers = set()
    for seed in range(24):
        dice = random.Random(seed)
        model = random_card(dice) if seed % 2 else random_list(dice)
        logic = rt.to_sympy(model)
        predictions = model.predict(EVERY_ROW)
        rows = model.schema.encode(EVERY_ROW)
        formulas = dice.choice([logic.expressions, logic.simplified])
        assert not satisfiable(sympy.And(*formulas.values(), logic.facts))
        for rule in model.rules[:2]:
            box = narrowed({}, model.schema, *rule.conditions)
            matching = logic._in_box(box)
            for label, formula in formulas.items():
                expected = np.any(rule.matches(rows, model.schema) & (predictions == label))
                assert bool(satisfiable(formula & matching & logic.facts)) == expected, seed
                answers.add(bool(expected))
    assert answers == {True, False}


@pytest.mark.parametrize("n_categories", [3, 40])
def test_a_row_has_one_category(n_categories):
    X = pd.DataFrame({"state": [f"s{at}" for at in range(n_categories)]})
    facts = rt.to_sympy(rt.parse_rules("IF state is s1 THEN bad\nOTHERWISE good", X)).facts
    first, last = (sympy.Symbol(f"state is s{at}") for at in (0, n_categories - 1))
    assert satisfiable(first & facts)
    assert not satisfiable(first & last & facts)
    assert not satisfiable(first & sympy.Symbol("state is missing") & facts)
