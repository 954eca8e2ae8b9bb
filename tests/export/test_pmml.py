"""What only PMML needs. test_deployed.py compares it with `predict`. The tables are synthetic."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scorecards import random_card
from support import graded_table, random_rules

import ruletree as rt
from ruletree.model.core.labels import ColumnLabels

pytestmark = [
    pytest.mark.xdist_group("pmml"),
    pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning"),
]

NAMESPACES = {"": "http://www.dmg.org/PMML-4_4"}


def stump(values, y=("no", "yes")):
    X = pd.DataFrame({"x": values}).iloc[[0, 0, 1, 1]]
    return rt.TreeClassifier(missing="branch", pruning=None).fit(X, np.repeat(y, 2))


def test_each_form_has_its_element_and_outputs(load_pmml):
    shares = ["probability(bad)", "probability(good)"]
    tree = rt.TreeClassifier().fit(*graded_table(0))
    assert load_pmml(rt.to_pmml(tree)).outputNames == ["prediction", *shares, "rule"]
    assert ElementTree.fromstring(rt.to_pmml(tree)).findall("TreeModel/Node/Node/Node", NAMESPACES)
    assert load_pmml(rt.to_pmml(random_rules(0))).outputNames == ["prediction", "rule"]
    card = load_pmml(rt.to_pmml(random_card(0, table=graded_table(0))[0]))
    assert (card.version, card.modelElement) == ("4.4", "Scorecard")
    assert card.outputNames == ["total", "prediction", *shares]


def test_no_two_nodes_of_a_blending_tree_share_an_id():
    document = ElementTree.fromstring(
        rt.to_pmml(rt.TreeClassifier(missing="fractional").fit(*graded_table(0)))
    )
    ids = [node.get("id") for node in document.iterfind(".//Node", NAMESPACES)]
    assert sum(name.startswith("default") for name in ids) > 1
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize(
    ("values", "condition"),
    [
        ([1.5, 2.5], ("is known",)),
        (["a", "b"], ("is not", "a")),
        ([False, True], ("is not", False)),
        (pd.Categorical([0, 1]), ("is not", 0)),
    ],
)
def test_nan_and_none_are_missing_in_a_dict_and_in_a_frame(load_pmml, values, condition):
    blank = rt.to_rules(stump(values))
    rule = rt.Rule([rt.Condition("x", *condition)], "yes")
    rules = rt.RuleSet([rule], rt.Rule((), "no"), blank.schema, blank.target)
    engine = load_pmml(rt.to_pmml(rules))
    cells = [list(values)[1], None, np.nan]
    assert [engine.predict({"x": cell})["prediction"] for cell in cells] == ["yes", "no", "no"]
    assert engine.predict(pd.DataFrame({"x": cells}))["prediction"].tolist() == ["yes", "no", "no"]


def test_a_date_that_is_not_iso_text_gets_no_prediction(load_pmml):
    days = pd.to_datetime(["2024-01-01", "2024-03-01"])
    tree = stump(days)
    rules = rt.to_rules(tree)
    settings = {"pos_label": "yes", "cut_off": 1, "intercept": 0.0, "slope": 1.0}
    card = rt.Scorecard([rules[1]], [1], rules.schema, rules.target, **settings)
    cells = ["2024-03-01", "", None, "01/03/2024", "2024-13-01", 1_709_251_200_000, "soon"]
    for model in tree, rules, card:
        answers = load_pmml(rt.to_pmml(model)).predict(json.dumps([{"x": c} for c in cells]))
        predictions = [answer["prediction"] for answer in json.loads(answers)]
        assert predictions == ["yes", "no", "no", None, None, None, None]


def test_classes_too_large_for_a_double_are_given_as_text(load_pmml):
    engine = load_pmml(rt.to_pmml(stump([0.0, 1.0], [2**53, 2**53 + 1])))
    assert engine.predict({"x": 1.0})["prediction"] == str(2**53 + 1)


@pytest.mark.parametrize("character", ["\x00", "\x1b", "\ud800", "\uffff"])
def test_what_xml_cannot_hold_is_refused_by_name(character):
    model = stump([0.0, 1.0]).tree_.renamed(ColumnLabels({"x": "ab" + character}, {}))
    with pytest.raises(rt.RuletreeError, match=r"cannot hold the character '\\.*' in 'ab"):
        rt.to_pmml(model)


def test_a_column_without_a_name_is_refused():
    with pytest.raises(rt.RuletreeError, match="a column without a name"):
        rt.to_pmml(stump([0.0, 1.0]).tree_.renamed(ColumnLabels({"x": ""}, {})))
