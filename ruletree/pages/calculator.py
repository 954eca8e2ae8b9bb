"""A model as the data from which templates/calculator.js decides the values that a reader types.

Whatever can be worked out ahead comes from the model's own code: which categories pass a test, and
the answer of each rule, leaf and total.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from ruletree._base.findings import Json
from ruletree._base.wording import Label, date_text, exact_text, label_text
from ruletree.columns.column import Column
from ruletree.columns.rows import UNKNOWN, is_unknown
from ruletree.columns.texts import code_values
from ruletree.model.core.condition import (
    Condition,
    conjunction_text,
)
from ruletree.model.core.predictor import Predictor
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.bands import card_items, possible_totals
from ruletree.model.sums.scorecard import Scorecard, points_text, risk_text, total_lines
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree
from ruletree.pages.blocks import MAX_TOTAL_LINES, outcome_phrase
from ruletree.pages.elements import Control

MAX_PARTS = 10_000
"""Of nodes, conditions, totals or categories. More would make the page slow to open."""


@dataclass(frozen=True)
class PickableRow:
    name: str
    values: np.ndarray
    """Encoded, in all the model's columns."""
    outcome: str


def has_calculator(model: Predictor | None) -> bool:
    match model:
        case Tree():
            size = model.n_nodes
        case RuleSet():
            size = model.n_conditions
        case Scorecard():
            size = max(model.n_conditions, len(possible_totals(model)))
        case _:
            return False
    n_categories = sum(len(column.categories) for column in model.needed_columns)
    return bool(model.used_columns) and max(size, n_categories) <= MAX_PARTS


def calculator(
    model: Predictor, event: int | None, rows: Sequence[PickableRow], rows_name: str
) -> Control:
    """`model` is in its readers' names. `event` is the code of the class whose risk is shown."""
    writer = _Writer(model, event)
    positions = sorted(model.used_columns)
    columns = model.needed_columns
    data = {
        "target": model.target.name,
        "columns": [_column(column) for column in columns],
        "allowsInfinity": model.schema.allows_infinity,
        "rowsName": rows_name,
        "rows": [
            {
                "name": row.name,
                "values": list(map(_field_text, columns, row.values[positions])),
                "outcome": row.outcome,
            }
            for row in rows
        ],
    }
    match model:
        case Tree():
            data |= writer.tree(model)
        case RuleSet():
            data |= writer.rule_list(model)
        case Scorecard():
            data |= writer.card(model)
    return Control("calculator", data)


def _column(column: Column) -> Json:
    if column.has_categories:
        names = [value if isinstance(value, str) else label_text(value) for value in column.codes]
        return {"name": column.name, "kind": "category", "categories": names}
    ends = {"low": column.description.low, "high": column.description.high}
    valid = {name: end for name, end in ends.items() if end is not None and np.isfinite(end)}
    codes = code_values((*column.description.missing_codes, *column.missing_texts))
    if column.is_date:
        return {"name": column.name, "kind": "date", **valid}
    return {"name": column.name, "kind": "number", "missingCodes": codes.tolist(), **valid}


def _field_text(column: Column, value: np.float64) -> str:
    if np.isnan(value):
        return "unknown" if column.has_categories and is_unknown(np.array([value]))[0] else ""
    return date_text(value) if column.is_date else exact_text(value)


@dataclass(frozen=True)
class _Writer:
    model: Predictor
    event: int | None

    @cached_property
    def _fields(self) -> dict[str, int]:
        """By a column's name, its place among the calculator's fields."""
        return {column.name: place for place, column in enumerate(self.model.needed_columns)}

    @cached_property
    def _risk_names(self) -> list[str]:
        target = self.model.target
        kind = "Probability" if self.event is None else "Risk"
        if isinstance(self.model, Tree) and self.model.has_class_weights:
            kind = "With the class weights, the probability"
        if isinstance(self.model, Scorecard) and self.model.stated_risks:
            kind = "Stated risk"
        return [f"{kind} of {outcome_phrase(target, label)}" for label in target.classes]

    def _tests(self, conditions: Iterable[Condition]) -> Json:
        return [self._test(condition) for condition in conditions]

    def _test(self, condition: Condition) -> Json:
        column = self.model.schema[condition.column]
        missing, unknown, known = condition.passes(np.array([np.nan, UNKNOWN, 0]), column).tolist()
        test: Json = {"column": self._fields[column.name], "missing": missing}
        if column.has_categories:
            passes = condition.passes(np.arange(float(len(column.categories))), column)
            return test | {"codes": np.flatnonzero(passes).tolist(), "unknown": unknown}
        if condition.is_bound:
            return test | {"operator": condition.operator, "threshold": condition.threshold}
        return test | {"known": known}

    def _answer(self, prediction: Label, outputs: np.ndarray | None) -> Json:
        target = self.model.target
        if not target.classes:
            return {"decision": target.value_text(prediction), "output": float(prediction)}
        if outputs is None:
            return {"decision": str(prediction)}
        code = target.code(prediction) if self.event is None else self.event
        risk = float(outputs[code])
        text = risk_text(risk, self.model) if isinstance(self.model, Scorecard) else f"{risk:.1%}"
        return {
            "decision": str(prediction),
            "risk": f"{self._risk_names[code]}: {text}",
            "output": risk,
        }

    def rule_list(self, rules: RuleSet) -> Json:
        listed = []
        for index, rule in enumerate(rules.with_default):
            text = f"Rule {index + 1} decides: {conjunction_text(rule.conditions)}"
            if index == len(rules):
                text = "No rule matches, so the default decides."
            outputs = None if rules.lacks_probabilities[index] else rules.rule_outputs[index]
            answer = self._answer(rule.prediction, outputs)
            listed.append({"tests": self._tests(rule.conditions), "text": text, "answer": answer})
        return {"form": "list", "rules": listed}

    def card(self, card: Scorecard) -> Json:
        lines = [
            {
                "tests": self._tests(line.conditions),
                "points": line.points,
                "text": f"{points_text(line.points)}: {line.text}",
            }
            for item in card_items(card)
            for line in item.lines
        ]
        totals = np.array(possible_totals(card))
        places = np.searchsorted([line.high for line in total_lines(card, MAX_TOTAL_LINES)], totals)
        decisions = card.labels_of(totals).tolist()
        outputs = card.outputs_of(totals)
        answers = {}
        for at, total in enumerate(totals.tolist()):
            answer = self._answer(decisions[at], outputs[at] if card.has_risks else None)
            answers[total] = answer | {"mark": f"total-{places[at]}"}
        return {"form": "card", "lines": lines, "totals": answers, "cutOff": card.cut_off}

    def tree(self, tree: Tree) -> Json:
        rule_of_leaf = {rule.evidence.node: index for index, rule in enumerate(tree.as_rules())}
        blends = tree.blends
        nodes: list[Json] = [None] * tree.n_nodes
        for visit in tree.walk():
            record = tree.nodes[visit.node]
            node: Json = {"text": str(visit.condition or ""), "weight": float(record["weight"])}
            nodes[visit.node] = node
            if record["column"] != NONE:
                node |= self._split(tree, record)
                continue
            outputs = tree.node_outputs[visit.node]
            classes = tree.target.classes
            prediction = classes[outputs.argmax()] if classes else outputs[0]
            node["answer"] = self._answer(prediction, outputs)
            node["mark"] = f"rule-{rule_of_leaf.get(visit.node)}"
            if blends:
                node["outputs"] = outputs.tolist()
        return {
            "form": "tree",
            "nodes": nodes,
            "classes": list(map(str, tree.target.classes)),
            "event": self.event,
            "riskNames": self._risk_names,
            "digits": tree.target.digits,
        }

    def _split(self, tree: Tree, record: np.void) -> Json:
        column = tree.schema.columns[record["column"]]
        split: Json = {
            "column": self._fields[column.name],
            "first": int(record["first_child"]),
            "children": int(record["n_children"]),
            "missing": None if record["missing_branch"] == NONE else int(record["missing_branch"]),
        }
        if record["route_start"] != NONE:
            routes = tree.routes[record["route_start"] :][: len(column.categories)]
            return split | {"routes": routes.tolist()}
        threshold = float(record["threshold"])
        return split | {"threshold": None if threshold == inf else threshold}
