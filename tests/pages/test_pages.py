import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support import LOANS, boosted, loans, mixed_table

import ruletree as rt

MARKUP = '<img src="x.png" onerror="alert(1)"><script>alert(2)</script> [a](b) *c* | $d$'
SCRIPT_END = "</script><script>alert(3)</script><!--<script>"
WITH_CONTROLS = ("report", "card", "tree", "audit", "foreign")


@pytest.fixture(scope="module")
def documents():
    X, y = mixed_table(0, 500, odd=True)
    X, y = (
        X.rename(columns={"size (cm)": MARKUP}),
        y.replace({"top": "<u>top</u>"}).rename("</title><i>"),
    )
    X.index = y.index = [f"{SCRIPT_END}{row}" for row in range(500)]
    model = rt.RuleClassifier().fit(X[:300], y[:300])
    options = {
        "adverse": "<u>top</u>",
        "sensitive_features": X.columns[3],
        "train": X[:300],
        "train_target": y[:300],
        "show_rows": True,
        "include_rows": True,
        "data_name": MARKUP,
    }
    audit = rt.audit(model, X[300:], y[300:], **options)
    case = next(case for case in audit.explain(X) if case.is_adverse)

    def report(learner, y):
        rows = X[:300], y[:300], X[300:], y[300:]
        return rt.report(learner.fit(*rows[:2]), *rows, include_rows=True, data_name=MARKUP)

    return {
        "report": report(rt.RuleClassifier(), y),
        "card": report(rt.ScorecardClassifier(), y.replace({"mid": "low"})),
        "tree": report(rt.TreeClassifier(), y),
        "notice": case.notice("applicant", changeable=[MARKUP], wording={"closing": MARKUP}),
        "neighbours": rt.KNNClassifier().fit(X, y).explain(X[:1])[0],
        "audit": audit,
        "foreign": rt.audit(boosted(X).fit(X[:300], y[:300]), X[300:340], y[300:340], **options),
        "case": case,
    }


@pytest.mark.parametrize(
    "name", ["report", "card", "tree", "audit", "foreign", "case", "notice", "neighbours"]
)
def test_pages_are_offline_and_markup_stays_text_in_a_browser(documents, opened, name):
    # Without its own security policy, the page must be safe by its escaping alone.
    page = opened(documents[name], bypass_csp=True)
    if name in ("report", "card", "tree"):
        page.select_option(".picker", "1")
        assert MARKUP in page.inner_text(".calculator")
        assert SCRIPT_END in page.inner_text(".picker")
        assert "</title><i>: " in page.inner_text(".answer")
    if name == "audit":
        page.fill("[type=search]", "<u>top")
        assert SCRIPT_END in page.inner_text(".search + div")
    assert page.locator("img, u, i").count() == 0
    assert page.locator("script:not([type])").count() == (name in WITH_CONTROLS)
    assert MARKUP in page.text_content("main")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("name", ["report", "audit", "foreign"])
def test_markup_stays_text_in_markdown(documents, name):
    html = MarkdownIt().enable("table").render(documents[name].to_markdown())
    assert "<table>" in html
    assert not any(tag in html for tag in ("<img", "<script", "<a ", "<em>", "<u>"))
    assert "[a](b) *c* | $d$" in html


def test_labels_and_units_and_the_same_figures_in_every_format(tmp_path):
    X, y = loans()
    model = rt.RuleClassifier().fit(X[["months"]][:700], X["months"][:700] > 20)
    report = rt.report(
        model,
        X[:700],
        X["months"][:700] > 20,
        X[700:],
        y[700:] == "bad",
        labels={"months": "Term"},
        units={"months": "mo"},
    )
    report.save(tmp_path)
    findings = json.loads((tmp_path / "report.json").read_bytes())
    accuracy = model.score(X[["months"]][700:], y[700:] == "bad")
    assert findings["figures"]["accuracy"]["value"] == pytest.approx(accuracy)
    for name in "report.html", "report.md":
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert "Term (mo) " in text
        assert f"right on {accuracy:.1%}" in text


@pytest.mark.parametrize(
    ("model", "target", "section"),
    [
        ("rules", "class", "Logistic regression"),
        ("tree", "class", "Unfold all"),
        ("forest", "class", "100 trees"),
        ("knn", "class", "contains its 750 training rows"),
        ("rules", "amount", "Welch"),
        ("tree", "amount", "How its size"),
        ("knn", "amount", "RMSE"),
        ("kernel", "amount", "bandwidth"),
    ],
)
@pytest.mark.slow
def test_every_model_fits_reports_predicts_and_explains_from_the_command_line(
    cli, model, target, section
):
    assert cli("fit", LOANS, "--target", target, "--model", model, "--out", "out").code == 0
    assert section in Path("out/report.html").read_text(encoding="utf-8")
    assert len(cli("predict", "out/model.json", LOANS).out.splitlines()) == 1001
    assert "Prediction: " in cli("explain", "out/model.json", LOANS, "--row", 0).out
