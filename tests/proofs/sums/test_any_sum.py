"""A sum that is neither a scorecard nor an ensemble needs only its terms and its link."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree.columns.schema import Schema
from ruletree.model.core.form import MadeOfRules
from ruletree.model.core.rule import Addend, Rule
from ruletree.model.sums.sum import Link, Sum
from ruletree.outcomes.outcome import Outcome

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

GRID = pd.DataFrame(product([10, 60, 120], [1, 3, 5]), columns=["area", "rooms"])
LARGE, HUGE = rt.Condition("area", ">", 50), rt.Condition("area", ">", 100)
MANY = rt.Condition("rooms", ">", 4)


@dataclass(frozen=True, eq=False)
class RuleSum(MadeOfRules, Sum):
    rules: tuple[Rule, ...]
    amounts: tuple[float, ...]
    schema: Schema
    target: Outcome
    link: Link
    description = "a sum of rules"

    @property
    def addends(self):
        return list(map(Addend, self.rules, self.amounts))

    def score_name(self, index=0, positive=1):
        return "amount"

    def _explanation(self, prediction, output, rows, row):
        raise NotImplementedError


def rule_sum(amounts, link, learner, y):
    tree = learner().fit(GRID, y).tree_
    rules = tuple(Rule(conditions, 0) for conditions in ([LARGE], [HUGE, MANY], [MANY]))
    return RuleSum(rules, amounts, tree.schema, tree.target, link)


def price_sheet(*amounts):
    return rule_sum(
        amounts, Link("identity", (100.0,)), rt.TreeRegressor, GRID["area"].to_numpy() * 1.5
    )


def test_a_price_is_the_base_value_plus_the_amounts():
    large, huge, many = GRID["area"] > 50, GRID["area"] > 100, GRID["rooms"] > 4
    expected = 100 + 20.5 * large - 7.25 * (huge & many) + 10 * many
    assert price_sheet(20.5, -7.25, 10).predict(GRID).tolist() == expected.tolist()


def test_claims_about_a_price_are_settled():
    sheet = price_sheet(20.5, -7.25, 10)
    assert rt.prove(sheet, monotonic_cst={"rooms": 1}).holds is True
    cheaper = rt.prove(sheet, monotonic_cst={"area": 1}).counterexample
    assert np.diff(sheet.predict(cheaper)).tolist() == [-7.25]
    assert rt.prove(sheet, "IF area > 50 THEN target > 120").holds
    assert rt.compare(sheet, price_sheet(20.5, -7.25, 10)).equivalent is True
    assert rt.compare(sheet, price_sheet(20.5, -7, 10)).equivalent is False


def test_a_logistic_sum_has_exact_reasons_and_changes():
    y = np.where(GRID["area"] > 50, "yes", "no")
    model = rule_sum((1.5, 0.25, 0.75), Link("logistic", (-2.0,)), rt.TreeClassifier, y)
    assert model.predict({"area": [60, 60], "rooms": [3, 5]}).tolist() == ["no", "yes"]
    assert rt.prove(model, "IF area > 50 AND rooms > 4 THEN yes").holds is True
    assert rt.prove(model, "IF area > 50 THEN yes").holds is False
    (case,) = rt.audit(model, GRID, adverse="no").explain({"area": [60], "rooms": [3]})
    assert (case.changes, case.changes_status) == ([{"rooms": 5}], "exact")
    # The two favoured rows have a mean score of 0.375, and this one has -0.5.
    assert sum(case.shapley_values.values()) == pytest.approx(0.875)


def test_a_form_that_is_neither_a_list_nor_a_sum_is_not_taken_for_either():
    @dataclass(frozen=True, eq=False)
    class Unknown(MadeOfRules):
        rules: tuple[Rule, ...]
        schema: Schema
        target: Outcome
        description = "a new form"
        listed_rules = property(lambda self: self.rules)
        rows_by_rule = outputs = _explanation = None

    sheet = price_sheet(1, 2, 3)
    with pytest.raises(rt.RuletreeError, match="not a new form"):
        rt.prove(Unknown(sheet.rules, sheet.schema, sheet.target), ignores=["rooms"])
