"""The JSON for a page's interactive calculator, which predicts from values that a reader types.

templates/calculator.js runs it. All that can be precomputed is: the values that pass each
condition, and the prediction of each rule, leaf and total.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ruletree._base.findings import Json
from ruletree._base.wording import Label, date_text, exact_text, grouped, label_text
from ruletree.columns.column import Column
from ruletree.columns.rows import is_unknown
from ruletree.columns.texts import code_values
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.region import HIGHEST, LOWEST, Region
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.card import Card, points_text
from ruletree.model.sums.lines import Slope
from ruletree.model.sums.number_card import NumberScorecard
from ruletree.model.sums.scorecard import Scorecard, risk_text
from ruletree.model.trees.tree import Tree
from ruletree.pages.page import Control

MAX_TOTAL_LINES = 16
"""The most lines in a page's table of scorecard totals, in which the calculator highlights one."""
_MAX_PARTS = 10_000  # More nodes, conditions, totals or categories make a page slow to open.


@dataclass(frozen=True)
class PickableRow:
    """A real row that a reader can load into the calculator."""

    name: str
    values: np.ndarray
    """The row's encoded values, in all of the model's columns."""
    outcome: str


def has_calculator(model: Predictor | None) -> bool:
    """Say whether the model is a tree, rule list or scorecard small enough for a calculator."""
    sizes = [size(model) for form, (size, _) in _WRITERS.items() if isinstance(model, form)]
    if model is None or not (sizes and model.used_columns):
        return False
    n_categories = sum(len(column.categories) for column in model.needed_columns)
    return max(*sizes, n_categories) <= _MAX_PARTS


def calculator(
    model: Predictor, event: int | None, rows: Sequence[PickableRow], rows_name: str
) -> Control:
    """Make the interactive calculator for a model that passes `has_calculator`.

    The model must already have its display labels. `event` is the index of the class whose risk is
    shown. `rows_name` labels the list of `rows`.
    """
    positions = sorted(model.used_columns)
    columns = model.needed_columns
    pickable = [
        vars(row) | {"values": list(map(_field_text, columns, row.values[positions]))}
        for row in rows
    ]
    data = {
        "target": getattr(model.target, "risk_name", model.target.name),
        "columns": list(map(_column, columns)),
        "allowsInfinity": model.schema.allows_infinity,
        "rowsName": rows_name,
        "rows": pickable,
    }
    (write,) = (own for form, (_, own) in _WRITERS.items() if isinstance(model, form))
    return Control("calculator", data | write(model, event))


def _column(column: Column) -> Json:
    if column.has_categories:
        names = [value if isinstance(value, str) else label_text(value) for value in column.codes]
        return {"name": column.name, "kind": "category", "categories": names}
    ends = {"low": column.description.low, "high": column.description.high}
    valid = {name: end for name, end in ends.items() if end is not None and np.isfinite(end)}
    codes = code_values((*column.description.missing_codes, *column.missing_texts))
    if column.is_date:
        return {"name": column.name, "kind": "date", **valid}
    words = {"words": ["no", "yes"]} if column.is_zero_or_one else {}
    return {"name": column.name, "kind": "number", "missingCodes": codes.tolist(), **valid, **words}


def _field_text(column: Column, value: np.float64) -> str:
    """Return an encoded value as the text of a calculator input. A category is its code."""
    if np.isnan(value):
        return "unknown" if column.has_categories and is_unknown(np.array([value]))[0] else ""
    return date_text(value) if column.is_date else exact_text(value)


class _Writer:
    """A converter of one model's conditions and predictions to JSON for calculator.js."""

    def __init__(
        self,
        model: Predictor,
        event: int | None,
        risk_name: str = "",
        risk_text: Callable[[float], str] = "{:.1%}".format,
    ) -> None:
        self._model = model
        self._event = event
        self._risk_text = risk_text
        self._fields = {column.name: place for place, column in enumerate(model.needed_columns)}
        name = risk_name or ("Probability" if event is None else "Risk")
        phrases = map(model.target.prediction_phrase, model.target.classes)
        self.risk_names = {code: f"{name} of {phrase}" for code, phrase in enumerate(phrases)}

    def regions(self, conditions: Iterable[Condition]) -> Json:
        """Return the values that pass each condition, as JSON for `isIn` in calculator.js."""
        return [self._region(own, self._model.schema[own.column]) for own in conditions]

    def _region(self, condition: Condition, column: Column) -> Json:
        region = Region.of(condition, column)
        data: Json = {"column": self._fields[column.name], "missing": region.missing}
        if column.has_categories or not region.has_values:
            codes = sorted(column.codes[category] for category in region.categories or ())
            return data | {"codes": codes, "unknown": region.has_unknown}
        cuts = {"lower": region.lower, "upper": region.upper}
        return data | {side: cut for side, cut in cuts.items() if LOWEST < cut < HIGHEST}

    def slope(self, slope: Slope) -> Json:
        return [self._fields[slope.column], *slope[1:]]

    def answer(self, prediction: Label, outputs: np.ndarray | None) -> Json:
        """Return the JSON of a prediction, with its probability or number if `outputs` is given."""
        target = self._model.target
        answer: Json = {"decision": target.bare_text(prediction)}
        if not target.classes:
            answer["decision"] = grouped(answer["decision"])
        if outputs is not None:
            code = target.output_index(prediction) if self._event is None else self._event
            answer["output"] = output = float(outputs[code])
            if code in self.risk_names:
                answer["risk"] = f"{self.risk_names[code]}: {self._risk_text(output)}"
        return answer


def _rule_list(rules: RuleSet, event: int | None) -> Json:
    writer = _Writer(rules, event)
    listed = []
    for index, rule in enumerate(rules.listed_rules):
        text = f"Rule {index + 1} decides: {conjunction_text(rule.conditions)}"
        if index == len(rules):
            text = "No rule matches, so the default decides."
        outputs = None if rules.lacks_probabilities[index] else rules.rule_outputs[index]
        answer = writer.answer(rule.prediction, outputs)
        listed.append({"regions": writer.regions(rule.conditions), "text": text, "answer": answer})
    return {"form": "list", "rules": listed}


def _scorecard(card: Card, event: int | None) -> Json:
    writer, ending = _Writer(card, event), ""
    if isinstance(card, Scorecard):
        risk_name = "Stated risk" if card.stated_risks else ""
        writer = _Writer(card, event, risk_name, lambda risk: risk_text(risk, card))
        ending = f" The cut-off is {card.cut_off}."
    lines = [
        {
            "regions": writer.regions(line.conditions),
            "points": line.points,
            "slopes": list(map(writer.slope, line.slopes)),
            "text": f"{points_text(line.points)}{'' if line.slopes else ':'} {line.text}",
        }
        for line in card.lines
    ]
    data = {"form": "card", "lines": lines, "base": card.base, "ending": ending}
    if isinstance(card, NumberScorecard):
        return data | {"ranges": card.error_ranges, "digits": card.target.digits}
    lookup, highs = card.lookup(), card.table(MAX_TOTAL_LINES).highs
    outputs = card.outputs_of(np.array(list(lookup)))
    answers = {}
    for at, (total, decision) in enumerate(lookup.items()):
        answer = writer.answer(decision, outputs[at] if card.has_risks else None)
        answers[total] = answer | {"mark": f"total-{np.searchsorted(highs, total)}"}
    knockouts = [
        {
            "regions": writer.regions(own.conditions),
            "text": text,
            "answer": writer.answer(own.prediction, shares),
        }
        for own, text, shares in zip(
            card.knockouts, card.knockout_texts, getattr(card, "knockout_outputs", ()), strict=True
        )
    ]
    return data | {"totals": answers, "knockouts": knockouts}


def _tree(tree: Tree, event: int | None) -> Json:
    are_weighted = tree.has_class_weights and tree.shrunk is None
    writer = _Writer(tree, event, "With the class weights, the probability" if are_weighted else "")
    rule_of_leaf = {rule.evidence.node: index for index, rule in enumerate(tree.as_rules())}
    blends = tree.blends
    nodes: list[Json] = [{"weight": weight} for weight in tree.nodes["weight"].tolist()]
    for visit in tree.walk():
        node, outputs = nodes[visit.node], tree.node_outputs[visit.node]
        node["text"] = str(visit.condition or "")
        if children := tree.children(visit.node):
            node["children"] = list(children)
            # Not narrowed by the path, since a blended row can arrive with a missing value.
            conditions = tree.branch_conditions(tree.nodes[visit.node], {})
            for child, condition in zip(children, conditions, strict=True):
                nodes[child]["regions"] = writer.regions([condition])
            continue
        node["answer"] = writer.answer(tree.node_predictions[visit.node], outputs)
        node["mark"] = f"rule-{rule_of_leaf.get(visit.node)}"
        if blends:
            node["outputs"] = outputs.tolist()
            node["deciding"] = tree.deciding_outputs[visit.node].tolist()
    return {
        "form": "tree",
        "nodes": nodes,
        "classes": list(map(str, tree.target.classes)),
        "event": event,
        "riskNames": writer.risk_names,
        "digits": tree.target.digits,
    }


_WRITERS: dict[type, tuple[Callable[..., int], Callable[..., Json]]] = {
    Tree: (lambda tree: tree.n_nodes, _tree),
    RuleSet: (lambda rules: rules.n_conditions, _rule_list),
    Card: (lambda card: max(card.n_conditions, len(card.lookup())), _scorecard),
}
"""For each model class that the calculator supports, functions that give its size and its JSON."""
