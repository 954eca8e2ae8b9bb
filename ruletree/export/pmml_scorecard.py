"""A scorecard as a PMML Scorecard. Its score is the total, from which its other outputs follow."""

from xml.etree.ElementTree import Element

from ruletree._base.wording import Label
from ruletree.export.deploying import risks_by_total
from ruletree.export.pmml_fields import Fields, element, value_text
from ruletree.export.pmml_tree import prediction_type, probability_field
from ruletree.model.sums.bands import Item, card_items
from ruletree.model.sums.scorecard import Scorecard


def scorecard_model(card: Scorecard, fields: Fields) -> tuple[Element, Element]:
    """The DataField of the score, and the Scorecard."""
    score = fields.new_name("score")
    characteristics = [_characteristic(item, fields) for item in card_items(card) if item.lines]
    if (readable := fields.dates_are_readable()) is not None:
        # A row that matches no Attribute of a Characteristic gets no score.
        attribute = element("Attribute", readable, partialScore=0)
        characteristics.append(element("Characteristic", attribute, name="dates are readable"))
    if not characteristics:  # The schema asks for one.
        characteristics.append(element("Characteristic", _no_points()))
    return element("DataField", name=score, optype="continuous", dataType="double"), element(
        "Scorecard",
        fields.mining_schema(score),
        _output(card, fields),
        *fields.transformations(),
        element("Characteristics", *characteristics),
        functionName="regression",
        useReasonCodes=False,
    )


def _characteristic(item: Item, fields: Fields) -> Element:
    attributes = [
        element("Attribute", fields.predicate(line.conditions), partialScore=line.points)
        for line in item.lines
    ]
    if not item.is_banded:
        attributes.append(_no_points())
    columns = dict.fromkeys(condition.column for condition in item.lines[0].conditions)
    return element("Characteristic", *attributes, name=", ".join(columns))


def _no_points() -> Element:
    return element("Attribute", element("True"), partialScore=0)


def _output(card: Scorecard, fields: Fields) -> Element:
    total = fields.new_name("total")
    typed = prediction_type(card.target)
    outputs = [
        element(
            "OutputField",
            name=total,
            optype="continuous",
            dataType="double",
            feature="predictedValue",
        ),
        element(
            "OutputField",
            _decision(card, total, typed["dataType"]),
            name=fields.new_name("prediction"),
            **typed,
            feature="transformedValue",
        ),
    ]
    if risks := risks_by_total(card):
        outputs += _probability_fields(card, fields, total, risks)
    return element("Output", *outputs)


def _decision(card: Scorecard, total: str, data_type: str) -> Element:
    # pypmml can lose part of a text in a Constant, and gives any value of a Discretize as text.
    if data_type == "string":
        below = _bin(card.neg_label, closure="openOpen", rightMargin=card.cut_off)
        above = _bin(card.pos_label, closure="closedOpen", leftMargin=card.cut_off)
        return element("Discretize", below, above, field=total, dataType=data_type)
    cut_off = _constant(card.cut_off, "double")
    test = element("Apply", element("FieldRef", field=total), cut_off, function="greaterOrEqual")
    labels = [_constant(label, data_type) for label in (card.pos_label, card.neg_label)]
    return element("Apply", test, *labels, function="if")


def _probability_fields(
    card: Scorecard, fields: Fields, total: str, risks: dict[int, float]
) -> list[Element]:
    bins = [
        _bin(risk, closure="closedClosed", leftMargin=reached, rightMargin=reached)
        for reached, risk in risks.items()
    ]
    one = _constant(1, "double")
    looked_up = element("Discretize", *bins, field=total, dataType="double")
    risk = element("Apply", looked_up, one, function="*")  # Which makes pypmml give a number.
    positive = probability_field(fields, card.pos_label, risk, feature="transformedValue")
    rest = element("Apply", one, element("FieldRef", field=positive.attrib["name"]), function="-")
    return [positive, probability_field(fields, card.neg_label, rest, feature="transformedValue")]


def _bin(value: Label, **interval: Label) -> Element:
    return element("DiscretizeBin", element("Interval", text=None, **interval), binValue=value)


def _constant(value: Label, data_type: str) -> Element:
    return element("Constant", text=value_text(value), dataType=data_type)
