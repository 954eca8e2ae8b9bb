"""What you read is what runs: every form of a model decides every row as `predict` does."""

import json

import numpy as np
import pytest
import sympy
from support import mixed_table, probes

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

MODELS = {
    "rules": lambda X, y: rt.RuleClassifier().fit(X, y).rules_,
    "simplified": lambda X, y: rt.simplify(rt.TreeClassifier(missing="branch").fit(X, y), X, y),
    "tree": lambda X, y: rt.TreeClassifier(missing="branch", max_depth=4).fit(X, y).tree_,
    "midpoints": lambda X, y: (
        rt.TreeClassifier(
            missing="branch", threshold="midpoint", categorical_splits="binary", max_depth=4
        )
        .fit(X, y)
        .tree_
    ),
}


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.sweep(quick=1)
def test_predict_explain_logic_and_saved_file_agree(kind, seed, tmp_path):
    X, y = mixed_table(seed, odd=seed == 0)
    model = MODELS[kind](X, y)
    rows = probes(model, X)
    predicted = model.predict(rows).tolist()
    assert len(set(predicted)) == 3

    rt.save(model, tmp_path / "model.json")
    loaded = rt.load(tmp_path / "model.json")
    assert str(loaded) == str(model)
    assert loaded.predict(rows).tolist() == rt.to_rules(model).predict(rows).tolist() == predicted
    assert np.array_equal(loaded.predict_proba(rows), model.predict_proba(rows))

    explanations, default = model.explain(rows), rt.to_rules(model).default
    assert [e.prediction for e in explanations] == predicted
    assert [e.rule.prediction if e.rule else default for e in explanations] == predicted

    logic = rt.to_sympy(model)
    for row, prediction in list(zip(rows.to_dict("records"), predicted, strict=True))[seed::3]:
        bound = logic.bind(row)
        for formulas in logic.expressions, logic.simplified:
            truths = {label: formula.xreplace(bound) for label, formula in formulas.items()}
            assert truths == {
                label: sympy.true if label == prediction else sympy.false for label in truths
            }


def test_logic_also_holds_under_subs_and_lambdify():
    X, y = mixed_table(4, missing=0, n_classes=2)
    model = rt.RuleClassifier(max_rules=3).fit(X[["u", "w"]], y)
    rows, logic = probes(model, X[["u", "w"]]), rt.to_sympy(model)
    formula = logic.expressions["low"]
    for row, prediction in zip(rows.to_dict("records"), model.predict(rows), strict=True):
        bound = logic.bind(row)
        numbers = [float(value) if value.is_Number else bool(value) for value in bound.values()]
        assert bool(formula.subs(bound)) == (prediction == "low")
        assert sympy.lambdify(list(bound), formula, "math", dummify=True)(*numbers) == (
            prediction == "low"
        )


def test_a_blend_of_leaves_rebuilds_the_probabilities():
    X, y = mixed_table(5, missing=0.2)
    model = rt.TreeClassifier(missing="fractional").fit(X, y)
    explanations = model.explain(X)
    assert any(
        len(explanation.paths) > 2 and explanation.rule is None for explanation in explanations
    )
    for explanation, expected in zip(explanations, model.predict_proba(X), strict=True):
        paths = json.loads(json.dumps(explanation.to_dict()))["paths"]
        rebuilt = sum(path["share"] * np.array([*path["probabilities"].values()]) for path in paths)
        np.testing.assert_allclose(rebuilt, expected, atol=1e-12)


def test_a_blending_tree_equals_its_rules_on_complete_rows_and_its_logic_warns():
    X, y = mixed_table(6)
    model = rt.TreeClassifier(missing="fractional").fit(X, y)
    assert np.array_equal(rt.to_rules(model).predict(X.dropna()), model.predict(X.dropna()))
    with pytest.warns(rt.RuletreeWarning, match='missing="branch"'):
        rt.to_sympy(model)


def test_an_explanation_says_why_each_earlier_rule_failed():
    X, y = mixed_table(7)
    rules = rt.RuleClassifier().fit(X, y).rules_
    for explanation, index in zip(rules.explain(X), rules.apply(X), strict=True):
        assert len(explanation.failed) == index
        assert all(explanation.failed)
        assert str(explanation).count("does not match") == index
