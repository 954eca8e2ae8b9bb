"""A tree or a rule list as a PMML TreeModel.

The first child that matches decides, so a rule list is a tree of one level. A RuleSetModel would
decide alike, but pypmml gives neither its probabilities nor the rule that fired.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from ruletree._base.wording import Label
from ruletree.export.pmml_fields import Fields, element, fit_doubles, value_text
from ruletree.model.core.condition import Condition
from ruletree.model.core.region import Region
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.trees.tree import Tree, Visit
from ruletree.outcomes.outcome import Outcome

MAX_NESTED_DEPTH = 80
"""XML parsers limit nesting, some to 100 levels. A deeper tree is written as its rules."""

_INTEGER_LIMIT = 2**31


def prediction_type(target: Outcome) -> dict[str, str]:
    """The attributes of a field that holds the prediction."""
    classes = target.classes
    if not classes:
        return {"optype": "continuous", "dataType": "double"}
    if all(type(label) is bool for label in classes):
        data_type = "boolean"
    elif all(type(label) is int and abs(label) < _INTEGER_LIMIT for label in classes):
        data_type = "integer"
    else:
        data_type = "double" if fit_doubles(classes) else "string"
    return {"optype": "categorical", "dataType": data_type}


def probability_field(fields: Fields, label: Label, *children: Element, **given: Label) -> Element:
    """The OutputField for the probability of a class."""
    name = fields.new_name(f"probability({value_text(label)})")
    typed = {"optype": "continuous", "dataType": "double"}
    return element("OutputField", *children, text=None, name=name, **typed, **given)


def tree_model(model: DecidedByOneRule, fields: Fields) -> tuple[Element, Element]:
    """The DataField of the target, and the TreeModel."""
    target = model.target
    target_name = fields.new_name(target.name or "target")
    classes = [element("Value", value=label) for label in target.classes]
    target_field = element("DataField", *classes, name=target_name, **prediction_type(target))
    return target_field, element(
        "TreeModel",
        fields.mining_schema(target_name),
        _output(model, fields),
        *fields.transformations(),
        _root(model, fields),
        functionName="classification" if target.classes else "regression",
        missingValueStrategy="none",  # A predicate that a missing value makes unknown is false.
        noTrueChildStrategy="returnNullPrediction",
    )


def _output(model: DecidedByOneRule, fields: Fields) -> Element:
    name = fields.new_name("prediction")
    typed = prediction_type(model.target)
    outputs = [element("OutputField", name=name, **typed, feature="predictedValue")]
    # Some engines fail on a row whose Node lacks a probability that is asked for.
    if not model.as_rules().lacks_probabilities.any():
        for label in model.target.classes:
            outputs.append(probability_field(fields, label, feature="probability", value=label))
    name = fields.new_name("rule")
    outputs.append(
        element(
            "OutputField", name=name, optype="categorical", dataType="string", feature="entityId"
        )
    )
    return element("Output", *outputs)


def _root(model: DecidedByOneRule, fields: Fields) -> Element:
    rules = model.as_rules()
    writer = _NodeWriter(model, fields)
    if rules and isinstance(model, Tree) and _can_nest(model):
        children = writer.below(model, model.root)
    else:
        children = [writer.leaf(str(n), rule, rule.conditions) for n, rule in enumerate(rules, 1)]
        children.append(writer.leaf("default", rules.default_rule, ()))
    if (readable := fields.dates_are_readable()) is not None:
        children = [element("Node", readable, *children, id="dates are readable")]
    return element("Node", element("True"), *children, id="root")


def _can_nest(tree: Tree) -> bool:
    # A density's rules also say where its root's box ends.
    return tree.depth <= MAX_NESTED_DEPTH and not tree.is_density


class _NodeWriter:
    """Writes Nodes. A leaf's id is the number of its rule, as `to_rules` counts them."""

    def __init__(self, model: DecidedByOneRule, fields: Fields) -> None:
        self._rules = model.as_rules()
        self._fields = fields
        self._numbers = {rule.evidence.node: n for n, rule in enumerate(self._rules, 1)}

    def leaf(self, name: str, rule: Rule, conditions: Sequence[Condition]) -> Element:
        evidence = rule.evidence
        node = element("Node", self._fields.predicate(conditions), id=name, score=rule.prediction)
        if evidence.counted:
            node.set("recordCount", value_text(evidence.weight))
        for code, probability in enumerate(evidence.probabilities):
            distribution = element(
                "ScoreDistribution",
                value=self._rules.target.classes[code],
                recordCount=evidence.counts[code] if evidence.counts else 0,
                probability=probability,
            )
            node.append(distribution)
        return node

    def below(self, tree: Tree, visit: Visit) -> list[Element]:
        """The Nodes of a visited node's children, less those that no row can reach."""
        nodes = []
        conditions = tree.branch_conditions(tree.nodes[visit.node], visit.box)
        for child, condition in zip(tree.visits_below(visit), conditions, strict=True):
            if number := self._numbers.get(child.node):
                nodes.append(self.leaf(str(number), self._rules[number - 1], [condition]))
            elif tree.children(child.node) and (below := self.below(tree, child)):
                predicate = self._fields.predicate([condition])
                nodes.append(element("Node", predicate, *below, id=f"node {child.node}"))
        can_be_missing = visit.box.get(conditions[0].column, Region()).missing
        if can_be_missing and not any(condition.missing_passes for condition in conditions):
            nodes.append(self.leaf(f"default at node {visit.node}", self._rules.default_rule, ()))
        return nodes
