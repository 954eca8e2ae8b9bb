"""Cards for numbers and for follow-up times, and survival trees, in every export and file."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from deployed import check_decision_table, check_pmml, check_python, json_cell
from scorecards import card_probes, other_card
from support import follow_up_table, probes

import ruletree as rt
from ruletree.export.formats import FORMATS, export_model

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
KINDS = ["number", "follow-up"]


@pytest.fixture(
    scope="module", params=[(kind, seed) for kind in KINDS for seed in range(4)], ids=str
)
def card(request):
    kind, seed = request.param
    card, X, _ = other_card(kind, seed, odd=seed == 3)
    return card, card_probes(card, X)


@pytest.fixture(scope="module", params=[False, True])
def tree(request):
    X, y = follow_up_table(1, odd=request.param)
    tree = rt.TreeSurvival().fit(X, y)
    return tree, probes(tree, X)


def test_python_gives_the_same_floats(card):
    check_python(*card)


def test_sympy_gives_the_prediction(card):
    card, X = card
    logic, module = rt.to_sympy(card), {}
    exec(logic.python_source(), module)
    assert logic.latex()
    for row in range(0, len(X), 5):
        values, own = logic.bind(X.iloc[[row]]), X.iloc[[row]]
        for total in logic.total, module["total"]:
            assert float(total.xreplace(values)) == pytest.approx(card.total(own)[0])
        assert float(logic.prediction.xreplace(values)) == pytest.approx(card.predict(own)[0])


def test_pmml_gives_the_prediction(card, load_pmml):
    card, X = card
    rows = [{name: json_cell(cell) for name, cell in row.items()} for row in X.to_dict("records")]
    results = json.loads(load_pmml(rt.to_pmml(card)).predict(json.dumps(rows)))
    assert [own["prediction"] for own in results] == pytest.approx(card.predict(X), rel=1e-12)


def test_the_explained_lines_add_up(card):
    card, X = card
    for explanation, prediction in zip(card.explain(X), card.predict(X), strict=True):
        details = json.loads(json.dumps(explanation.to_dict(), allow_nan=False))
        added = details.get("base_value", 0) + sum(line["points"] for line in details["rules"])
        assert added == pytest.approx(explanation.total)
        assert explanation.prediction == prediction
    assert explanation.shown_total in str(explanation)
    assert explanation.shown_total in explanation.to_html()


def check_copies_and_formats(model, X, path):
    rt.save(model, path)
    for copy in rt.load(path), pickle.loads(pickle.dumps(model)):
        assert [str(own) for own in copy.explain(X[:5])] == list(map(str, model.explain(X[:5])))
        assert np.array_equal(copy.predict(X), model.predict(X))
        assert rt.to_graphviz(copy).source == rt.to_graphviz(model).source
        if hasattr(model.target if hasattr(model, "target") else model.tree_.target, "horizon"):
            assert np.array_equal(copy.predict_survival(X, [4]), model.predict_survival(X, [4]))
    assert all(export_model(model, format) for format in FORMATS)
    ElementTree.fromstring(rt.to_pmml(model))


def test_a_card_is_saved_and_goes_into_every_format(card, tmp_path):
    check_copies_and_formats(*card, tmp_path / "model.json")
    assert "<table" in card[0]._repr_html_()


def test_a_tree_and_its_rules_are_saved_and_exported(tree, tmp_path):
    tree, X = tree
    for model in tree, rt.to_rules(tree):
        check_copies_and_formats(model, X, tmp_path / "model.json")
        check_python(model, X)
        check_decision_table(model, X)
    logic = rt.to_sympy(tree)
    for row, risk in enumerate(tree.predict(X[:8])):
        values = logic.bind(X.iloc[[row]])
        assert [own for own, holds in logic.expressions.items() if holds.xreplace(values)] == [risk]


def test_a_tree_in_pmml(tree, load_pmml):
    check_pmml(load_pmml, *tree)
