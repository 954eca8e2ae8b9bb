"""A scorecard's files and formulas decide as it does. test_sql.py has its SQL."""

import io
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from scorecards import card_probes, lenders_card, random_card
from support import LOANS

import ruletree as rt
from ruletree.export.formats import FORMATS, export_model

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


@pytest.mark.parametrize(("seed", "n_rules"), [(0, 0), (1, 8), (2, 8), (3, 8)])
@pytest.mark.sweep(quick=1)
def test_sympy_gives_the_total_the_risk_and_the_class(seed, n_rules):
    card, X, _ = random_card(seed, n_rules, odd=seed == 3)
    X = card_probes(card, X).iloc[:-35]
    logic = rt.to_sympy(card)
    module = {}
    exec(logic.python_source(), module)
    risks = card.risk_of(card.total(X))
    for row, (total, prediction) in enumerate(zip(card.total(X), card.predict(X), strict=True)):
        values = logic.bind(X.iloc[[row]])
        assert logic.total.xreplace(values) == total
        for risk in logic.risk, module["risk"]:
            assert float(risk.xreplace(values)) == pytest.approx(risks[row])
        for formulas in logic.expressions, logic.simplified, module["expressions"]:
            holding = [label for label in formulas if formulas[label].xreplace(values)]
            assert holding == [prediction]
    assert logic.expressions[prediction].subs(values) is sympy.true


@pytest.mark.parametrize("n_rules", [0, 8])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_takes_a_card_with_odd_names(format, n_rules):
    card, _, _ = random_card(4, n_rules, odd=True)
    assert export_model(card, format)


def test_the_table_has_each_rule_with_its_points():
    card, X, y = random_card(0)
    frame = rt.to_frame(card)
    assert frame["points"].tolist() == list(card.points)
    matches = card.rules[0].matches(card.encode(X), card.schema)
    assert frame["training_events"][0] == (y[matches] == card.pos_label).sum()
    assert len(rt.to_frame(card, tests=True)) == card.n_conditions


def test_the_diagram_marks_lines_that_add_up_and_says_what_it_leaves_out():
    card, X, _ = random_card(1, n_rules=5)
    for row in range(5):
        source = rt.to_graphviz(card, highlight=X.iloc[[row]]).source
        *points, total = re.findall(r"►</FONT></TD><TD[^>]*><B>([+-]?\d+)</B>", source)[::-1]
        assert sum(map(int, points)) == int(total) == card.total(X)[row]
    assert f"{len(card.addends)} more rules, not shown" in rt.to_graphviz(card, max_depth=0).source


def test_the_notebook_view_escapes_names():
    card, _, _ = random_card(4, 20, odd=True)
    assert "a&amp;b &lt;i&gt;" in card._repr_html_()
    assert "<i>" not in card._repr_html_()


@pytest.mark.parametrize(
    "function", [rt.to_rules, lambda card: rt.simplify(card, {"u": [1]}, ["low"])]
)
def test_functions_for_lists_say_what_they_take(function):
    with pytest.raises(rt.RuletreeError, match=r"one tree or a rule set.*a scorecard"):
        function(random_card(0)[0])


@pytest.mark.parametrize(("seed", "n_rules"), [(0, 0), (1, 12), (2, 12)])
def test_a_card_comes_back_from_a_file_and_a_pickle(seed, n_rules, tmp_path):
    card, X, _ = random_card(seed, n_rules, odd=True)
    rt.save(card, tmp_path / "card.json")
    X = card_probes(card, X)
    for again in rt.load(tmp_path / "card.json"), pickle.loads(pickle.dumps(card)):
        assert (again, str(again)) == (card, str(card))
        assert [rule.evidence for rule in again.rules] == [rule.evidence for rule in card.rules]
        np.testing.assert_array_equal(again.predict_proba(X), card.predict_proba(X))


def edited(card, path, edit):
    rt.save(card, path)
    document = json.loads(path.read_bytes())
    edit(document["model"])
    path.write_text(json.dumps(document))
    return rt.load(path)


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model["points"].__setitem__(0, 9),
        lambda model: model["counts"]["rows"].__setitem__(0, 1000),
        lambda model: model["counts"].pop("fingerprint"),
        lambda model: model["rules"][0]["conditions"].append({"column": "u", "above": 0.123}),
    ],
)
def test_an_edited_file_loses_its_counts(edit, tmp_path):
    with pytest.warns(rt.RuletreeWarning, match="was edited"):
        card = edited(random_card(0)[0], tmp_path / "card.json", edit)
    assert card.counts is None
    assert card.rules[1].evidence.counted


@pytest.mark.parametrize(
    "change", [{"slope": -1}, {"points": [1]}, {"cut_off": 0.5}, {"pos_label": "none"}]
)
def test_a_damaged_file_is_refused(change, tmp_path):
    with pytest.raises(rt.RuletreeError, match="is damaged"):
        edited(random_card(0)[0], tmp_path / "card.json", lambda model: model.update(change))


def test_the_commands_predict_explain_and_export(cli):
    card, X, _ = random_card(2)
    rt.save(card, "card.json")
    X.to_csv("rows.csv", index=False)
    predicted = pd.read_csv(io.StringIO(cli("predict", "card.json", "rows.csv").out))
    assert predicted["total"].tolist() == card.total(X).tolist()
    np.testing.assert_allclose(predicted["positive_probability"], card.risk_of(card.total(X)))
    assert predicted["prediction"].tolist() == card.predict(X).tolist()
    explained = json.loads(cli("explain", "card.json", "rows.csv", "--row", 3, "--json").out)
    assert explained["total"] == card.total(X)[3]
    sql = cli("export", "card.json", "--format", "sql", "--table", "t", "--pos-label", "mid").out
    assert sql == rt.to_sql(card, table="t", pos_label="mid") + "\n"


def test_the_folder_of_a_fit_holds_the_card_in_every_form(cli):
    flags = "--target class --model scorecard --out out --label months=Duration"
    run = cli("fit", LOANS, *flags.split())
    card = rt.load("out/model.json").scorecard_
    assert (run.code, run.out.startswith(str(card))) == (0, True)
    assert Path("out/rules.txt").read_text("utf-8").startswith(str(card))
    assert Path("out/logic.txt").read_text("utf-8") == f"{rt.to_sympy(card)}\n"
    assert "Duration" in Path("out/rules.svg").read_text("utf-8")
    assert pd.read_csv("out/rules.csv")["points"].tolist() == [
        *card.points,
        *card.missing_points.values(),
    ]
    assert pd.read_csv("out/totals.csv")["training_rows"].sum() == 750
    flags = "--target class --adverse bad --out audit"
    assert cli("audit", "out/model.json", LOANS, *flags.split()).code == 0
    assert cli("verify", "audit", LOANS).code == 0


@pytest.mark.parametrize("seed", [0, 3])
def test_every_format_and_the_logic_have_the_knockouts(seed):
    card, X, _ = lenders_card(seed)
    for format in FORMATS:
        assert export_model(card, format)
    logic, rows = rt.to_sympy(card), pd.concat([X[X["late"] > 3][:3], X[:10]])
    for row, (risk, prediction) in enumerate(
        zip(card.predict_proba(rows)[:, card.event_code], card.predict(rows), strict=True)
    ):
        values = logic.bind(rows.iloc[[row]])
        assert float(logic.risk.xreplace(values)) == pytest.approx(risk)
        holding = [label for label, own in logic.expressions.items() if own.xreplace(values)]
        assert holding == [prediction]
