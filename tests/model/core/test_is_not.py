"""Cuts on ordered categories and "is not", on every path that decides rows. Rows are synthetic."""

import io
import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import GRADES, every_graded_row, random_rules

import ruletree as rt
from ruletree.data.reading.options import ReadOptions
from ruletree.export.predictions import predict_file
from ruletree.model.core.condition import Condition

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
ROWS = every_graded_row()


def passes(condition, value):
    """The definitions, on the user's own values."""
    if pd.isna(value):
        return condition.missing_passes
    if condition.operator == "not in":
        return value not in condition.categories
    if value in ("new", "ZZ"):
        return condition.missing_passes
    if condition.operator in ("is missing", "is known"):
        return condition.operator == "is known"
    if condition.operator == "in":
        return value in condition.categories
    own, limit = value, condition.value
    if condition.column == "grade":
        own, limit = GRADES.index(own), GRADES.index(limit)
    return {"<=": own <= limit, ">=": own >= limit, ">": own > limit}[condition.operator]


def decided(rules, rows):
    def decision(row):
        for rule in rules.with_default:
            if all(passes(condition, row[condition.column]) for condition in rule.conditions):
                return rule.prediction

    return [decision(row) for row in rows.to_dict("records")]


def only(*conditions):
    return replace(random_rules(0), rules=[rt.Rule(conditions, "bad")])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.sweep(quick=1)
def test_every_form_decides_by_the_definitions(seed, tmp_path):
    rules = random_rules(seed)
    expected = decided(rules, ROWS)
    assert rules.predict(ROWS).tolist() == expected
    explanations = pickle.loads(pickle.dumps(rules.explain(ROWS)))
    assert [each.rule_index for each in explanations] == rules.apply(ROWS).tolist()

    rt.save(rules, tmp_path / "model.json")
    assert rt.load(tmp_path / "model.json") == rules
    ROWS.to_csv(tmp_path / "rows.csv")
    blocks = [text for text, _ in predict_file(rules, tmp_path / "rows.csv", ReadOptions())]
    assert pd.read_csv(io.BytesIO(b"".join(blocks)))["prediction"].tolist() == expected

    logic = rt.to_sympy(rules)
    assert str(logic)
    for row, prediction in zip(ROWS.to_dict("records"), expected, strict=True):
        bindings = logic.bind(row)
        for formulas in logic.expressions, logic.simplified:
            true = [label for label, formula in formulas.items() if formula.xreplace(bindings)]
            assert true == [prediction], row


def test_an_unknown_category_stays_one_in_every_block_of_rows():
    states = np.tile(np.array(["CA", "ZZ", None, "NY"], object), 20_000)
    deciders = only(Condition("state", "not in", ["CA"])).apply({"state": states})
    assert deciders.tolist() == [1, 0, 1, 0] * 20_000


def test_the_warnings_about_an_unknown_value_are_true():
    rules = only(Condition("state", "not in", ["CA"]))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        (explanation,) = rules.explain({"state": "ZZ"})
    assert [str(warning.message) for warning in caught] == [
        "Column 'state' has unknown values, which pass \"is not\" and otherwise count as missing: "
        "'ZZ' in 1 row."
    ]
    (warning,) = explanation.warnings
    assert 'passes "is not"' in warning
    assert '"is not" passes every value that it does not list' in str(rules)
    with pytest.warns(rt.RuletreeWarning, match="which count as missing"):
        only(Condition("state", "in", ["CA"])).predict({"state": ["ZZ", "CA"]})


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (Condition("state", ">=", "CA"), "does not hold ordered categories"),
        (Condition("grade", ">=", "goood"), "good"),
        (Condition("grade", "<=", 2), "has no thresholds"),
        (Condition("debt", "not in", [1]), "does not hold categories"),
        (Condition("state", "not in", ["ZZ"]), "ZZ"),
    ],
)
def test_a_condition_that_does_not_suit_its_column_is_refused(condition, message):
    with pytest.raises(rt.RuletreeError, match=message):
        only(condition)


def test_an_audit_tells_an_unknown_category_from_a_missing_one(tmp_path):
    rules = only(Condition("state", "not in", ["CA", "NY"]), Condition("debt", ">", 3))
    report = rt.audit(rules, ROWS, rules.predict(ROWS), adverse="bad", fixed=["debt"])
    row = ROWS.query("state == 'ZZ' and debt == 8").index[0]
    case = report.explain(ROWS)[row]
    assert any('passes "is not"' in warning for warning in case.warnings)
    assert {reason.column: reason.value for reason in case.reasons} == {"state": "ZZ", "debt": 8}
    assert all(reason.share > 0.2 for reason in case.reasons)
    assert case.changes[0].keys() == {"state"}
    report.save(tmp_path)
    assert rt.verify(tmp_path, ROWS, rules.predict(ROWS)).ok
