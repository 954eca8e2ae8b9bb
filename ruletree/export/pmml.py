"""A model as a PMML 4.4 document that decides as `predict` does.

Only the types `double` and `string` are used for inputs. pypmml reads a null `integer` or `boolean`
as a value, and every ISO `date` as missing.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ruletree import __version__
from ruletree._base.errors import RuletreeError
from ruletree._base.series import EXACT_INTEGERS
from ruletree._base.wording import Label, date_text, exact_text
from ruletree.columns.column import Column
from ruletree.export.conditions import code_meanings, code_number, date_number, spelled_out
from ruletree.export.exportable import (
    free_name,
    heading_of,
    risks_by_total,
    warn_of_differences,
    writer_for,
)
from ruletree.model.core.condition import Condition
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.core.region import Region
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.card import Card
from ruletree.model.sums.lines import Line, Slope
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.trees.tree import Tree, Visit
from ruletree.outcomes.outcome import Outcome

_MAX_NESTED_DEPTH = 80
"""The depth past which a tree is written as its rules. Some XML parsers stop at 100 levels."""

_NAMESPACE = "http://www.dmg.org/PMML-4_4"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NUMBER = {"optype": "continuous", "dataType": "double"}
_TEXT = {"optype": "categorical", "dataType": "string"}
_OPERATORS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}
_BOOLEAN_SPELLINGS = {
    True: ("true", "True", "TRUE", "1", "1.0"),
    False: ("false", "False", "FALSE", "0", "0.0"),
}
# This pattern avoids square brackets, at which pypmml can cut the text of a Constant short.
_ISO_DATE = r"^\d{4}-(?!00)(0\d|10|11|12)-(?!00)(0\d|1\d|2\d|30|31)((T| ).*)?$"
# Engines differ on an Array's escapes, and XML changes the line ends in an element's text.
_UNSAFE_IN_ARRAY = re.compile(r'^$|["\\\t\n\r]')


_KNOCKOUT_STEP = 10**10  # Far beyond any total.


def to_pmml(model: OwnModel) -> str:
    """Write PMML 4.4 that gives what `predict` does, also for missing and unseen values.

    A tree or a rule list becomes a TreeModel, and a scorecard a Scorecard. The outputs are
    `prediction`, `probability(class)` for each class, and the `rule` or the `total`. Dates are
    read as ISO 8601 text.

    Args:
        model: A fitted rule, tree or scorecard estimator, or the model inside one.

    Returns:
        The document, to be saved as UTF-8. The same model always gives the same text.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> pmml = rt.to_pmml(rt.TreeClassifier().fit(X, y))
        >>> '<SimplePredicate field="age" operator="greaterThan" value="40" />' in pmml
        True
    """
    predictor = predictor_of(model)
    write = writer_for(predictor, {Tree: _tree, DecidedByOneRule: _rule_list, Card: _card})
    warn_of_differences(predictor, "PMML")
    fields = _Fields(predictor)
    target_field, body = write(predictor, fields)
    data_fields = [*map(_data_field, predictor.needed_columns), target_field]
    application = _element("Application", name="ruletree", version=__version__)
    header = _element("Header", application, description=heading_of(predictor))
    dictionary = _element("DataDictionary", *data_fields, numberOfFields=len(data_fields))
    document = _element("PMML", header, dictionary, body, xmlns=_NAMESPACE, version="4.4")
    _check_characters(document)
    ElementTree.indent(document)
    return f"{_DECLARATION}\n{ElementTree.tostring(document, encoding='unicode')}\n"


def _check_characters(document: Element) -> None:
    """Refuse control characters. ElementTree would write them, and no parser would read them."""
    for part in document.iter():
        for text in (*part.attrib.values(), part.text or ""):
            if found := _NOT_IN_XML.search(text):
                around = text[max(0, found.start() - 40) : found.end() + 40]
                raise RuletreeError(
                    f"PMML is XML, which cannot hold the character {found.group()!r} in "
                    f"{around!r}. Take it out of the table, and make the model again."
                )


def _element(tag: str, /, *children: Element, **attributes: Any) -> Element:
    """Make an XML element. The keyword `text` is its content, and the others are attributes."""
    text = attributes.pop("text", None)
    made = Element(tag, {name: _text(value) for name, value in attributes.items()})
    made.extend(children)
    made.text = text
    return made


def _text(value: Label) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return exact_text(value) if isinstance(value, float) else str(value)


def _constant(value: Label, data_type: str = "double") -> Element:
    return _element("Constant", text=_text(value), dataType=data_type)


def _apply(function: str, *arguments: Element) -> Element:
    return _element("Apply", *arguments, function=function)


# Columns as fields, and conditions as predicates on them.


class _Fields:
    """A builder of one PMML document's fields and predicates, which keeps field names unique."""

    def __init__(self, model: Predictor) -> None:
        self._schema = model.schema
        self._columns = model.needed_columns
        if any(not column.name for column in self._columns):
            raise RuletreeError("The model uses a column without a name, which PMML cannot have.")
        self._taken = list(model.schema.positions)
        dates = (column.name for column in self._columns if column.is_date)
        self._date_fields = {name: self.new_name(f"{name} as yyyymmdd") for name in dates}
        self._doubles = {column.name for column in self._columns if _is_double(column)}

    def new_name(self, wanted: str) -> str:
        """Reserve and return a field name like `wanted` that no column or other field has."""
        self._taken.append(free_name(wanted, self._taken))
        return self._taken[-1]

    def output(self, wanted: str, feature: str, *children: Element, **typed: Any) -> Element:
        """Make an OutputField under a new name."""
        name = self.new_name(wanted)
        return _element("OutputField", *children, name=name, **typed, feature=feature)

    def model_opening(self, target: str, outputs: Iterable[Element]) -> list[Element]:
        """Make the MiningSchema, the Output, and the LocalTransformations that read any dates."""
        mining = [_element("MiningField", name=column.name) for column in self._columns]
        mining.append(_element("MiningField", name=target, usageType="target"))
        opening = [_element("MiningSchema", *mining), _element("Output", *outputs)]
        derived = [_date_field(name, source) for source, name in self._date_fields.items()]
        return [*opening, _element("LocalTransformations", *derived)] if derived else opening

    def dates_are_readable(self) -> Element | None:
        """Make a predicate that fails a row with a non-ISO date. None if there are no dates."""
        tests = [
            _joined("or", [_simple(source, "isMissing"), _simple(name, "isNotMissing")])
            for source, name in self._date_fields.items()
        ]
        return _joined("and", tests) if tests else None

    def predicate(self, conditions: Iterable[Condition]) -> Element:
        """Make a predicate that is true if all conditions pass, and else false or unknown."""
        return _joined("and", list(map(self._condition, conditions)))

    def _condition(self, condition: Condition) -> Element:
        column = self._schema[condition.column]
        field = self._date_fields.get(column.name, column.name)
        test = spelled_out(condition, column)
        if test.is_set:
            passing = self._membership(column, test.operand, test.operator == "not in")
        elif test.is_bound:
            threshold = date_number(test.threshold) if column.is_date else test.threshold
            passing = _simple(field, _OPERATORS[test.operator], value=threshold)
        else:
            return _simple(field, "isMissing" if test.missing_passes else "isNotMissing")
        is_missing = [_simple(field, "isMissing")] if test.missing_passes else []
        return _joined("or", [passing, *is_missing])

    def _membership(self, column: Column, categories: Sequence[Label], is_negated: bool) -> Element:
        """Test that a value is among the categories, or is not. A missing one passes neither."""
        name = column.name
        if not categories:
            return _simple(name, "isNotMissing") if is_negated else _element("False")
        texts = _spellings(categories) + _code_spellings(column, set(categories))
        texts = list(dict.fromkeys(texts))
        if name in self._doubles:  # Even for one, as pypmml misreads `equal` on these.
            return _set(name, "real", texts, is_negated)
        listed = {text: f'"{text}"' for text in texts if not _UNSAFE_IN_ARRAY.search(text)}
        tests = []
        if len(listed) > 1:
            tests.append(_set(name, "string", listed.values(), is_negated))
            texts = [text for text in texts if text not in listed]
        tests += [_simple(name, "notEqual" if is_negated else "equal", value=own) for own in texts]
        return _joined("and" if is_negated else "or", tests)


def _are_exact_doubles(labels: Iterable[Label]) -> bool:
    """Say whether all the labels are numbers that a double holds exactly."""
    return all(
        type(own) is float or (type(own) is int and abs(own) < EXACT_INTEGERS) for own in labels
    )


def _is_double(column: Column) -> bool:
    return not column.is_date and _are_exact_doubles(column.categories)


def _data_field(column: Column) -> Element:
    """Declare an input. It lists no valid values, since an unseen category must stay a value."""
    # JPMML would call a NaN invalid, and an engine turns one among texts into the text "NaN".
    if _is_double(column):
        typed = _NUMBER | {"optype": "categorical"} if column.has_categories else _NUMBER
        missing = ["NaN", *map(exact_text, column.missing_numbers), *column.recoded]
    else:
        texts = _spellings(column.categories)
        if len(set(texts)) < len(texts):
            raise RuletreeError(
                f"Column {column.name!r} has two categories that are written alike, which PMML "
                "cannot tell apart."
            )
        missing = ["NaN", "NaT", ""] if column.is_date else ["NaN"]
        missing += _code_spellings(column, [None])
        for day in map(date_text, column.missing_numbers):
            missing += [day, f"{day}T00:00:00", f"{day} 00:00:00"]
        typed, missing = _TEXT, [text for text in missing if text not in texts]
    values = [_element("Value", value=text, property="missing") for text in missing]
    return _element("DataField", *values, name=column.name, **typed)


def _spellings(categories: Iterable[Label]) -> list[str]:
    """List the texts that stand for these categories. A Boolean has several."""
    return [
        text
        for own in categories
        for text in (_BOOLEAN_SPELLINGS[own] if isinstance(own, bool) else [_text(own)])
    ]


def _code_spellings(column: Column, meant: Collection[Label | None]) -> list[str]:
    """List the spellings of the codes that stand for `meant`, such as both "1" and "1.0"."""
    codes = [code for code, meaning in code_meanings(column).items() if meaning in meant]
    numbers = [number for number in map(code_number, codes) if number is not None]
    return list(dict.fromkeys([*codes, *map(str, numbers)]))


def _simple(field: str, operator: str, **value: Label) -> Element:
    return _element("SimplePredicate", field=field, operator=operator, **value)


def _set(field: str, kind: str, entries: Collection[str], is_negated: bool) -> Element:
    array = _element("Array", text=" ".join(entries), type=kind, n=len(entries))
    operator = "isNotIn" if is_negated else "isIn"
    return _element("SimpleSetPredicate", array, field=field, booleanOperator=operator)


def _joined(operator: str, predicates: Sequence[Element]) -> Element:
    if len(predicates) > 1:
        return _element("CompoundPredicate", *predicates, booleanOperator=operator)
    return predicates[0] if predicates else _element("True" if operator == "and" else "False")


def _date_field(name: str, source: str) -> Element:
    """Derive 20240131 from "2024-01-31T23:00-05:00". Text that starts otherwise is missing."""
    text = _element("FieldRef", field=source, mapMissingTo="missing")  # `matches` needs a value.
    day = _apply("substring", text, _constant(1, "integer"), _constant(10, "integer"))
    pattern, joined = _constant("(.*)-(.*)-(.*)", "string"), _constant("$1$2$3", "string")
    is_date = _apply("matches", text, _constant(_ISO_DATE, "string"))
    number = _apply("if", is_date, _apply("replace", day, pattern, joined))
    return _element("DerivedField", number, name=name, **_NUMBER)


def _prediction_type(target: Outcome) -> dict[str, str]:
    """Return the attributes of a field that holds the prediction."""
    classes = target.classes
    if not classes:
        return _NUMBER
    if all(type(label) is bool for label in classes):
        data_type = "boolean"
    elif all(type(label) is int and abs(label) < 2**31 for label in classes):
        data_type = "integer"
    else:
        data_type = "double" if _are_exact_doubles(classes) else "string"
    return {"optype": "categorical", "dataType": data_type}


# A writer per kind of model. Each returns the target's DataField and the model's element.


def _rule_list(
    model: DecidedByOneRule, fields: _Fields, nodes: list[Element] | None = None
) -> tuple[Element, Element]:
    """Write a TreeModel with these Nodes under its root, or else with one for each rule.

    The first child that matches decides, so a rule list is a tree of one level. A RuleSetModel
    would decide alike, but pypmml gives neither its probabilities nor the rule that fired.
    """
    rules, target = model.as_rules(), model.target
    if nodes is None:
        named = zip(rules.rule_names, rules.listed_rules, strict=True)
        nodes = [
            _leaf(name, rule, fields.predicate(rule.conditions), target) for name, rule in named
        ]
    if (readable := fields.dates_are_readable()) is not None:
        nodes = [_element("Node", readable, *nodes, id="dates are readable")]

    target_name = fields.new_name(target.name or "target")
    typed = _prediction_type(target)
    outputs = [fields.output("prediction", "predictedValue", **typed)]
    # Some engines fail on a row whose Node lacks a probability that is asked for.
    for label in () if rules.lacks_probabilities.any() else target.classes:
        outputs.append(fields.output(f"probability({_text(label)})", "probability", **_NUMBER))
        outputs[-1].set("value", _text(label))
    outputs.append(fields.output("rule", "entityId", **_TEXT))
    classes = [_element("Value", value=label) for label in target.classes]
    return _element("DataField", *classes, name=target_name, **typed), _element(
        "TreeModel",
        *fields.model_opening(target_name, outputs),
        _element("Node", _element("True"), *nodes, id="root"),
        functionName="regression" if typed == _NUMBER else "classification",
        missingValueStrategy="none",  # A predicate that a missing value makes unknown is false.
        noTrueChildStrategy="returnNullPrediction",
    )


def _tree(tree: Tree, fields: _Fields) -> tuple[Element, Element]:
    """Write a TreeModel with nested Nodes. A leaf's id is the number of its rule in `to_rules`."""
    rules = tree.as_rules()
    # A density tree's rules also hold the outer bounds of the data, which its nodes do not.
    if not rules or tree.depth > _MAX_NESTED_DEPTH or tree.is_density:
        return _rule_list(tree, fields)
    numbers = {rule.evidence.node: number for number, rule in enumerate(rules, 1)}

    def nodes_below(visit: Visit) -> list[Element]:
        nodes = []
        conditions = tree.branch_conditions(tree.nodes[visit.node], visit.box)
        for child, condition in zip(tree.visits_below(visit), conditions, strict=True):
            predicate = fields.predicate([condition])
            if number := numbers.get(child.node):
                nodes.append(_leaf(str(number), rules[number - 1], predicate, tree.target))
            elif tree.children(child.node) and (below := nodes_below(child)):  # Else unreachable.
                nodes.append(_element("Node", predicate, *below, id=f"node {child.node}"))
        can_be_missing = visit.box.get(conditions[0].column, Region()).missing
        if can_be_missing and not any(condition.missing_passes for condition in conditions):
            name = f"default at node {visit.node}"
            nodes.append(_leaf(name, rules.default_rule, _element("True"), tree.target))
        return nodes

    return _rule_list(tree, fields, nodes_below(tree.root))


def _leaf(name: str, rule: Rule, predicate: Element, target: Outcome) -> Element:
    evidence = rule.evidence
    node = _element("Node", predicate, id=name, score=rule.prediction)
    if evidence.counted:
        node.set("recordCount", _text(evidence.weight))
    for code, probability in enumerate(evidence.probabilities):
        count = evidence.counts[code] if evidence.counts else 0
        figures = {"recordCount": count, "probability": probability}
        node.append(_element("ScoreDistribution", value=target.classes[code], **figures))
    return node


def _card(card: Card, fields: _Fields) -> tuple[Element, Element]:
    """Write a Scorecard. Its score is the total, from which its other outputs follow."""

    def attribute(line: Line) -> Element:
        predicate = fields.predicate(line.conditions)
        if not line.slopes:
            return _element("Attribute", predicate, partialScore=line.points)
        amount = _constant(line.points)
        for slope in line.slopes:
            amount = _apply("*", amount, _units(slope))
        return _element("Attribute", predicate, _element("ComplexPartialScore", amount))

    # A row that matches no Attribute of a Characteristic gets no score.
    characteristics = []
    for item in card.items:
        if item.lines:
            attributes = list(map(attribute, item.lines))
            attributes += [] if item.is_banded else [attribute(Line((), 0))]
            name = ", ".join(item.lines[0].columns)
            characteristics.append(_element("Characteristic", *attributes, name=name))
    if (readable := fields.dates_are_readable()) is not None:
        only = _element("Attribute", readable, partialScore=0)
        characteristics.append(_element("Characteristic", only, name="dates are readable"))
    # The first Attribute that matches counts, and marks the score with its number.
    if card.knockouts:
        marks = (
            Line(own.conditions, n * _KNOCKOUT_STEP) for n, own in enumerate(card.knockouts, 1)
        )
        attributes = [*map(attribute, marks), attribute(Line((), 0))]
        characteristics.append(_element("Characteristic", *attributes, name="knock-outs"))
    if not characteristics:  # The schema asks for one.
        characteristics.append(_element("Characteristic", attribute(Line((), 0))))
    score = fields.new_name("score")
    write: Any = _card_outputs if isinstance(card, Scorecard) else _total_outputs
    return _element("DataField", name=score, **_NUMBER), _element(
        "Scorecard",
        *fields.model_opening(score, write(card, fields)),
        _element("Characteristics", *characteristics),
        functionName="regression",
        useReasonCodes=False,
        **{"initialScore": card.base} if card.base else {},
    )


def _units(slope: Slope) -> Element:
    value = _element("FieldRef", field=slope.column)
    known = _apply("if", _apply("isMissing", value), _constant(slope.if_missing), value)
    low, high = _constant(slope.low), _constant(slope.high)
    return _apply("-", _apply("min", _apply("max", known, low), high), low)


def _looked_up(field: str, risks: Mapping[int, Label]) -> Element:
    bins = (
        _bin(risk, closure="closedClosed", leftMargin=total, rightMargin=total)
        for total, risk in risks.items()
    )
    found = _element("Discretize", *bins, field=field, dataType="double")
    return _apply("*", found, _constant(1))  # The product makes pypmml give a number.


def _total_outputs(card: Card, fields: _Fields) -> list[Element]:
    if not (risks := card.lookup()):
        return [fields.output("prediction", "predictedValue", **_NUMBER)]
    total = fields.output("total", "predictedValue", **_NUMBER)
    risk = _looked_up(total.attrib["name"], risks)
    return [total, fields.output("prediction", "transformedValue", risk, **_NUMBER)]


def _card_outputs(card: Scorecard, fields: _Fields) -> list[Element]:
    outputs = [fields.output("marked" if card.knockouts else "total", "predictedValue", **_NUMBER)]
    total, high = outputs[0].attrib["name"], card.high_label
    if card.knockouts:
        marked, step = _element("FieldRef", field=total), _constant(_KNOCKOUT_STEP)
        number = _apply("floor", _apply("+", _apply("/", marked, step), _constant(0.5)))
        outputs.append(fields.output("knockout", "transformedValue", number, **_NUMBER))
        own = _apply("-", marked, _apply("*", number, step))
        outputs.append(fields.output("total", "transformedValue", own, **_NUMBER))
        # A knocked-out row is looked up under a total of its own, far on the side of its class.
        far = _apply("*", number, _constant(card.direction * _KNOCKOUT_STEP))
        place = _apply("if", _apply("greaterThan", number, _constant(0)), far, own)
        outputs.append(fields.output("place", "transformedValue", place, **_NUMBER))
        total = outputs[-1].attrib["name"]
    typed = _prediction_type(card.target)
    # pypmml can lose part of a text in a Constant, and gives any value of a Discretize as text.
    if typed == _TEXT:
        below = _bin(card.low_label, closure="openOpen", rightMargin=card.cut_off)
        above = _bin(high, closure="closedOpen", leftMargin=card.cut_off)
        decision = _element("Discretize", below, above, field=total, dataType="string")
    else:
        test = _apply("greaterOrEqual", _element("FieldRef", field=total), _constant(card.cut_off))
        labels = [_constant(own, typed["dataType"]) for own in (high, card.low_label)]
        decision = _apply("if", test, *labels)
    outputs.append(fields.output("prediction", "transformedValue", decision, **typed))
    if risks := risks_by_total(card):
        for at, knocked in enumerate(card.knockout_outputs[:, card.event_code].tolist(), 1):
            risks[card.direction * at * _KNOCKOUT_STEP] = knocked
        share, one = _looked_up(total, risks), _constant(1)
        for label in card.pos_label, card.neg_label:
            name = f"probability({_text(label)})"
            outputs.append(fields.output(name, "transformedValue", share, **_NUMBER))
            share = _apply("-", one, _element("FieldRef", field=outputs[-1].get("name")))
    return outputs


def _bin(value: Label, **interval: Label) -> Element:
    return _element("DiscretizeBin", _element("Interval", **interval), binValue=value)
