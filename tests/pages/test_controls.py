"""A page's own answers against `predict`, and its controls by keyboard."""

import json
import re
import shutil
import socket
import subprocess
from base64 import b64decode
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scorecards import card_probes, lenders_card, other_card, random_card
from support import (
    every_graded_row,
    follow_up_table,
    graded_table,
    lacking,
    loans,
    mixed_table,
    probes,
    random_rules,
)

import ruletree as rt
from ruletree.model.core.predictor import predictor_of

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

# Types each row into the form as a reader would, by the fields' labels and the options' texts.
TYPE_ROWS = """rows => rows.map(row => {
    for (const label of document.querySelectorAll(".calculator label")) {
        const field = label.control, text = row[label.firstChild.data];
        if (field.className) continue;
        if (!field.options) field.value = text;
        else if (text === "") field.selectedIndex = 0;
        else {
            const index = [...field.options].findIndex(option => option.textContent === text);
            field.selectedIndex = index < 0 ? field.length - 1 : index;
        }
        field.dispatchEvent(new Event("input"));
    }
    return [
        document.querySelector(".decided").textContent,
        document.querySelector(".answer .decision").dataset.output,
        [...document.querySelectorAll(".lit")].map(lit => lit.dataset.mark),
    ];
})"""


def typed(value):
    if pd.isna(value):
        return ""
    return value.date().isoformat() if isinstance(value, pd.Timestamp) else str(value)


def check_answers(opened, model, X, y, rows, pos_label=None):
    page = opened(rt.report(model, X, y, X[:60], y[:60], pos_label=pos_label))
    texts = [{name: typed(cell) for name, cell in row.items()} for row in rows.to_dict("records")]
    decisions, outputs, marks = zip(*page.evaluate(TYPE_ROWS, texts), strict=True)
    predicted = model.predict(rows)
    classes = predictor_of(model).target.classes
    if not classes:
        assert list(map(float, outputs)) == predicted.tolist()
        if isinstance(y, pd.DataFrame):
            assert list(decisions) == [f"{risk:.1%}" for risk in predicted]
        else:
            shown = [float(own.replace(",", "")) for own in decisions]
            np.testing.assert_allclose(shown, predicted, rtol=1e-3, atol=0.01)
        return marks
    assert list(decisions) == list(map(str, predicted))
    assert len(set(decisions)) > 1
    if any(outputs):
        counted = predicted if pos_label is None else [pos_label] * len(rows)
        risks = model.predict_proba(rows)[np.arange(len(rows)), list(map(classes.index, counted))]
        assert list(map(float, outputs)) == risks.tolist()
    return marks


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_a_tree_answers_as_predict_does(opened, n_classes, missing):
    X, y = mixed_table(1, n_classes=n_classes, odd=True)
    kind = rt.TreeClassifier if n_classes else rt.TreeRegressor
    model = kind(missing=missing, pruning=None, min_samples_leaf=10).fit(X, y)
    rows = probes(model, X)
    marks = check_answers(opened, model, X, y, rows)
    for lit, explanation in zip(marks, model.explain(rows), strict=True):
        nodes = {f"node-{step.node}" for path in explanation.paths for step in path.steps}
        assert {mark for mark in lit if mark.startswith("node")} == {"node-0", *nodes}


@pytest.mark.parametrize("n_classes", [0, 3])
def test_learnt_rules_answer_as_predict_does(opened, n_classes):
    X, y = mixed_table(2, 500, n_classes=n_classes, odd=True)
    model = (rt.RuleClassifier if n_classes else rt.RuleRegressor)().fit(X, y)
    rows = probes(model, X)
    marks = check_answers(opened, model, X, y, rows)
    assert list(marks) == [[f"rule-{index}"] for index in model.rules_.apply(rows)]


@pytest.mark.parametrize("seed", [1, 2, 4])
def test_every_kind_of_condition_answers_as_predict_does(opened, seed):
    check_answers(opened, random_rules(seed), *graded_table(0), every_graded_row(), "bad")


@pytest.mark.parametrize("seed", range(3))
def test_a_scorecard_answers_as_predict_does_and_its_lit_points_add_up(opened, seed):
    card, X, y = random_card(seed, odd=True)
    marks = check_answers(opened, card, X, y, card_probes(card, X), card.pos_label)
    assert all(sum(mark.startswith("total") for mark in lit) == 1 for lit in marks)


@pytest.mark.parametrize("seed", [0, 3])
def test_knockouts_and_a_scaled_card_answer_as_predict_does(opened, seed):
    card, X, y = lenders_card(seed)
    check_answers(opened, card, X, y, X[:200], card.pos_label)


@pytest.mark.parametrize("seed", [1, 3])
def test_a_card_for_a_number_answers_as_predict_does(opened, seed):
    card, X, y = other_card("number", seed, odd=seed == 3)
    check_answers(opened, card, X, y, card_probes(card, X))


def test_survival_models_answer_as_predict_does(opened):
    X, y = follow_up_table(0)
    card, tree = rt.ScorecardSurvival().fit(X, y).scorecard_, rt.TreeSurvival().fit(X, y)
    check_answers(opened, card, X, y, card_probes(card, X))
    check_answers(opened, tree, X, y, probes(tree, X))


def test_dates_booleans_and_written_bounds_answer_as_predict_does(opened):
    days = [*pd.date_range("2024-02-27", "2024-03-02"), pd.NaT]
    values = [days, [True, False, None], [0.1, 0.3, 0.1 + 0.2, -1e21, np.nan]]
    rows = pd.MultiIndex.from_product(values, names=["seen", "smokes", "dose"]).to_frame(False)
    text = """IF seen < 2024-02-29 AND smokes is true THEN a
              IF seen >= 2024-03-01 AND dose <= 0.3 THEN b
              IF dose is missing THEN a
              OTHERWISE c"""
    model = rt.parse_rules(text, rows)
    check_answers(opened, model, rows, pd.Series(model.predict(rows)), rows)


def test_what_predict_would_refuse_or_read_otherwise_gets_no_answer(opened, read):
    rows = "\n".join(f"{age},{'old' if age > 60 else 'young'}" for age in range(20, 90))
    table = read(f"age,kind\n{rows}\n999,young", na_values={"age": [999]})
    X, y = table[["age"]], table["kind"]
    page = opened(rt.report(rt.RuleClassifier().fit(X, y), X, y, X, y))
    answers = {"999": "stands for a missing", "inf": "needs a", "70,5": "kind: old"}
    for text, answer in (answers | {"25,000": "“age” is read as 25000."}).items():
        page.fill(".calculator input", text)
        assert answer in page.inner_text(".answer")


@pytest.fixture(scope="module")
def lending():
    X, y = loans()
    card = rt.ScorecardClassifier(pos_label="bad").fit(X[:700], y[:700])
    return card, (X[:700], y[:700], X[700:], y[700:])


def tab_to(page, selector):
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate("wanted => document.activeElement.matches(wanted)", selector):
            return
    pytest.fail(f"Tab never reaches {selector}")


def test_rows_are_picked_and_the_cut_off_is_moved_by_keyboard(opened, lending):
    card, rows = lending
    *_, X, y = rows
    totals = card.scorecard_.total(X)
    page = opened(rt.report(card, *rows, include_rows=True))
    tab_to(page, ".picker")
    for row in range(8):
        page.keyboard.press("ArrowDown")
        assert page.inner_text(".decided") == card.predict(X)[row]
        assert f"Its real outcome was {y.iloc[row]}." in page.inner_text(".answer")
        points = page.locator(".lit[data-mark^=line] .figure").all_inner_texts()
        assert sum(map(int, points)) == totals[row]

    tab_to(page, ".calculator input")
    page.keyboard.type("1,5,0")
    assert "needs a number, such as" in page.inner_text(".answer")
    assert page.locator(".lit, .decided").count() == 0

    tab_to(page, "[type=range]")
    for key in "ArrowLeft", "ArrowLeft", "End", "Home":
        page.keyboard.press(key)
        cut_off = int(page.get_attribute("[type=range]", "aria-valuetext").split()[0])
        assert cut_off != card.scorecard_.cut_off
        is_flagged = totals >= cut_off
        shown = page.inner_text(".effect")
        assert f"Flagged: {is_flagged.sum()} of 300" in shown
        assert f"bad: {np.sum(is_flagged & (y == 'bad'))} of {np.sum(y == 'bad')}" in shown
    tab_to(page, ".cut-off button")
    page.keyboard.press("Enter")
    assert f"Flagged: {np.sum(card.predict(X) == 'bad')} of 300" in page.inner_text(".effect")


def test_a_tree_is_folded_and_zoomed_by_keyboard(opened, lending):
    _, rows = lending
    model = rt.TreeClassifier().fit(*rows[:2])
    page = opened(rt.report(model, *rows))
    nodes = page.locator(".node:visible")
    assert 5 < nodes.count() <= 40
    tab_to(page, ".tree-buttons button")
    page.keyboard.press("Enter")
    assert nodes.count() == model.tree_.n_nodes > 40
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert nodes.count() == 1 + len(model.tree_.children(0))
    height = nodes.first.bounding_box()["height"]
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert nodes.first.bounding_box()["height"] > 1.1 * height
    tab_to(page, ".tree summary")
    page.keyboard.press("Enter")
    assert nodes.count() == 1


def test_decisions_are_searched_by_keyboard(opened, lending):
    card, (*_, X, y) = lending
    audit = rt.audit(card, X, y, adverse="bad", include_rows=True)
    page = opened(audit)
    names = page.locator(".search + div tbody td:first-child")
    tab_to(page, "[type=search]")
    page.keyboard.type("Savings")
    reasons = audit.decisions.filter(regex=r"reason_\d$")
    citing = audit.decisions["row"][(reasons == "savings").any(axis=1)].tolist()
    assert len(citing) > 5
    assert f"{len(citing)} of 300 decisions match" in page.inner_text(".found")
    assert list(map(int, names.all_inner_texts())) == citing[:50]
    page.fill("[type=search]", "999")
    assert list(map(int, names.all_inner_texts())) == [999]
    page.fill("[type=search]", "")
    tab_to(page, ".more button")
    page.keyboard.press("Enter")
    assert names.count() == 100


@pytest.mark.slow
def test_personal_rows_go_in_only_when_asked_for(lending):
    card, (X_train, y_train, X, y) = lending
    X, y = (own.set_axis([f"person {row}" for row in X.index]) for own in (X, y))
    for include_rows in False, True:
        report = rt.report(card, X_train, y_train, X, y, include_rows=include_rows)
        audit = rt.audit(card, X, y, adverse="bad", include_rows=include_rows)
        for document in report, audit:
            assert ("person 701" in document.to_html()) == include_rows
            assert ("holds personal data" in document.to_html()) == include_rows


def test_a_report_reads_whole_without_scripts(opened, lending):
    _, rows = lending
    report = rt.report(rt.TreeClassifier().fit(*rows[:2]), *rows)
    live, still = opened(report), opened(report, java_script_enabled=False)
    assert still.locator("button, input, select, .control:visible").count() == 0
    live.evaluate("document.querySelectorAll('.control, .tree-buttons').forEach(c => c.remove())")
    assert still.inner_text("body") == live.inner_text("body")
    still.click(".record summary")
    assert still.locator(".record table").first.is_visible()


@pytest.mark.slow
def test_the_calculator_works_in_firefox(lending, tmp_path):
    firefox = shutil.which("firefox-esr") or shutil.which("firefox") or lacking("Firefox")
    card, rows = lending
    X = rows[2][:40]
    texts = [{name: typed(cell) for name, cell in row.items()} for row in X.to_dict("records")]
    # Playwright drives only its own build. So an outer page types, and prints what it reads.
    (tmp_path / "outer.html").write_text(
        f"""<meta charset="utf-8"><iframe srcdoc="{escape(rt.report(card, *rows).to_html())}">
        </iframe><script>onload = () => {{
            const document = frames[0].document;
            dump("ANSWERS " + JSON.stringify(({TYPE_ROWS})({json.dumps(texts)})) + "\\n");
        }}</script>""",
        "utf-8",
    )
    (tmp_path / "user.js").write_text(
        'user_pref("browser.dom.window.dump.enabled", true);\n'
        'user_pref("network.dns.disabled", true);\n'
    )
    words = ["--headless", "--no-remote", "--profile", tmp_path, "--screenshot", tmp_path / "a.png"]
    printed = subprocess.check_output(
        [firefox, *words, (tmp_path / "outer.html").as_uri()], text=True, timeout=180
    )
    answers = json.loads(printed.partition("ANSWERS ")[2].splitlines()[0])
    assert [decision for decision, *_ in answers] == card.predict(X).tolist()
    assert [float(risk) for _, risk, _ in answers] == card.predict_proba(X)[:, 0].tolist()


def test_a_person_is_found_by_id_or_number_and_her_case_opens(opened, lending, cli):
    card, (*_, X, y) = lending
    rt.save(card, "card.json")
    X.assign(loan_id=np.arange(300) + 660_500, outcome=y).to_csv("rows.csv", index=False)
    flags = ["--target", "outcome", "--adverse", "bad", "--include-rows", "--case", 31]
    assert cli("audit", "card.json", "rows.csv", *flags, "--out", "audit").code == 0
    page = opened(Path("audit/audit.html").read_text("utf-8"))
    names = page.locator(".search + div tbody td:first-child")
    for query, found in ("660531", [31]), ("2", [2]), ("6605", []):
        page.fill("[type=search]", query)
        assert list(map(int, names.all_inner_texts())) == found
    page.fill("[type=search]", "bad")
    assert page.inner_text(".found").startswith(f"{np.sum(card.predict(X) == 'bad')} of 300")
    page.fill("[type=search]", "31")
    assert Path("audit", names.locator("a").get_attribute("href")).name == "case-31.html"
    assert Path("audit/case-31.html").exists()


@pytest.fixture(scope="module")
def deep_tree():
    """Synthetic stripes, each narrower than the last, which a tree peels off one at a time."""
    x = np.repeat(np.arange(22.0), np.arange(22, 0, -1) ** 2)
    X, y = pd.DataFrame({"x": x}), np.where(x % 2, "odd", "even")
    model = rt.TreeClassifier(pruning=None, min_samples_leaf=1, criterion="gini").fit(X, y)
    assert model.tree_.depth > 18
    return model, X, y


def test_every_level_of_a_deep_tree_is_indented_and_its_parts_join(opened, deep_tree):
    model, X, y = deep_tree
    page = opened(rt.report(model, X, y, X, y), width=390)
    page.click("text=Unfold all")
    steps = page.evaluate(
        """[...document.querySelectorAll(".below")].map(own =>
            own.querySelector(".node").getBoundingClientRect().x
            - own.previousElementSibling.querySelector(".node").getBoundingClientRect().x)"""
    )
    assert len(steps) == model.tree_.n_nodes - model.tree_.n_leaves
    assert min(steps) >= 6
    for number, part in enumerate(page.locator(".tree").all()[1:], 2):
        handing_on = page.locator(".node", has_text=f"goes on in part {number}")
        assert handing_on.get_attribute("data-mark") == part.locator(".node").first.get_attribute(
            "data-mark"
        )
    assert number >= 3


def test_a_rule_that_a_warning_names_is_listed_and_linked(opened):
    X = pd.DataFrame({"x": np.repeat(np.arange(130.0), 12)})
    text = "".join(f"IF x <= {at} THEN {'ab'[at % 2]}\n" for at in range(129)) + "OTHERWISE b"
    y = np.array(list("ab"))[X["x"].astype(int) % 2]
    model = rt.parse_rules(text, X, y)
    page = opened(rt.report(model, X, y, X, np.where(X["x"] == 122, "b", y)))
    target = page.locator(".alarming a", has_text="Rule 123").get_attribute("href")
    assert "x ≤ 122" in page.inner_text(target)


def test_a_print_is_the_same_whatever_was_done_on_screen(opened, deep_tree, tmp_path):
    if not shutil.which("pdftoppm"):
        lacking("Poppler")
    model, X, y = deep_tree
    page = opened(rt.report(model, X, y, X, y))

    def sheets():
        page.pdf(path=tmp_path / "page.pdf")
        return subprocess.check_output(["pdftoppm", "-r", "40", "-gray", tmp_path / "page.pdf"])

    untouched = sheets()
    page.fill(".calculator input", "3")
    for button in "Zoom out", "Zoom out", "Fold all":
        page.get_by_role("button", name=button, exact=True).click()
    assert page.locator(".lit").count()
    assert sheets() == untouched
    text = subprocess.check_output(["pdftotext", tmp_path / "page.pdf", "-"], text=True)
    version = re.search("version [0-9a-f]+", page.inner_text(".sources"))[0]
    for number, sheet in enumerate(text.split("\f")[:-1], 1):
        assert version in sheet
        assert re.search(rf"\b{number} ?/ ?\d+", sheet)


@pytest.mark.slow
def test_firefox_prints_what_is_folded(lending, tmp_path):
    firefox = shutil.which("firefox-esr") or shutil.which("firefox") or lacking("Firefox")
    card, rows = lending
    rt.report(card, *rows).save(tmp_path / "report.html")
    (tmp_path / "user.js").write_text(
        'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'
    )
    words = [firefox, "--headless", "--no-remote", "--marionette", "--profile", tmp_path]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = next(
                filter(None, (re.search(r"Listening on port (\d+)", own) for own in process.stdout))
            )
            with socket.create_connection(("127.0.0.1", int(port[1])), 120) as connection:
                ask = marionette(connection.makefile("rwb"))
                ask("WebDriver:NewSession")
                ask("WebDriver:Navigate", url=(tmp_path / "report.html").as_uri())
                (tmp_path / "page.pdf").write_bytes(b64decode(ask("WebDriver:Print")["value"]))
        finally:
            process.kill()
    text = subprocess.check_output(["pdftotext", tmp_path / "page.pdf", "-"], text=True)
    for words in "What drives it", "Signature", "Confusion matrix", "An audit has those":
        assert words in " ".join(text.split())
    assert "Try a row" not in text


def marionette(stream):
    """Return a function that sends Firefox a command. A message is its length, ":" and JSON."""

    def receive():
        length = b"".join(iter(lambda: stream.read(1) or pytest.fail("Firefox has gone"), b":"))
        return json.loads(stream.read(int(length)))

    def ask(command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        stream.write(b"%d:%s" % (len(message), message))
        stream.flush()
        _, _, error, result = receive()
        assert error is None
        return result

    receive()  # Its greeting.
    return ask
