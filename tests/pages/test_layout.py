"""Every kind of page on paper and on a phone. The tables are synthetic."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import boosted, lacking, loans

import ruletree as rt

pytestmark = [
    pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning"),
    pytest.mark.xdist_group("layout"),
]

NAMES = [
    "Среднемесячный доход домохозяйства за последний год",
    "直近十二か月の延滞回数と延滞期間の合計",
    "مدة العمل لدى صاحب العمل الحالي",
    "number_of_revolving_accounts_with_a_balance_over_the_limit",
    "Staatsangehörigkeitsnachweis",
]
KINDS = [
    *("rules", "card", "small tree", "large tree", "cross-validated", "kernel", "19 rules"),
    *("19 tree", "audit", "19 audit", "case", "19 case", "applicant", "patient", "comparison"),
    *("neighbours", "19 neighbours", "weights"),
    *("prices", "survival card", "survival tree", "scaled card", "alternatives", "booster"),
    *("similar cases", "local rule", "priced row"),
]
# The text that is too small or out of bounds, and any box that has to be scrolled.
FAULTS = """least => {
    document.querySelectorAll("details").forEach(fold => fold.open = true);
    const width = document.documentElement.clientWidth, faults = [];
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const node = walker.currentNode, parent = node.parentElement, range = new Range();
        range.selectNode(node);
        const box = range.getBoundingClientRect();
        if (!node.data.trim() || !box.width) continue;
        const size = parseFloat(getComputedStyle(parent).fontSize) * (parent.getCTM?.().a ?? 1);
        if (size < least) faults.push(`${size} px: ${node.data}`);
        if (box.left < -0.5 || box.right > width + 0.5) faults.push(`Cut off: ${node.data}`);
    }
    for (const box of [document.documentElement, ...document.querySelectorAll(".scrolls")]) {
        if (box.scrollWidth > box.clientWidth + 1) faults.push(box.innerText.slice(0, 80));
    }
    return faults.slice(0, 5);
}"""


@cache
def table(n_classes):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1500, 3)).round(2), columns=NAMES[:3])
    X[NAMES[0]] = X[NAMES[0]] * 1e6 + 5e6
    X[NAMES[3]] = random.integers(0, 9, 1500)
    X[NAMES[4]] = random.choice(["Aufenthaltserlaubnis", "日本国籍", "Ελληνική ιθαγένεια"], 1500)
    score = X[NAMES[0]] / 1e6 + X[NAMES[1]] + X[NAMES[2]] / 2 + X[NAMES[3]] / 4
    score += (X[NAMES[4]] == "日本国籍") + random.normal(size=1500) / 2
    if n_classes is None:
        times = random.exponential(np.exp(6 - score / 2)).round(2)
        return X, pd.DataFrame({"event": times < 40, "time": times.clip(0.01, 40)})
    if not n_classes:
        return X, (score * 1e5).rename(NAMES[1] * 2)
    names = np.array([f"Заболевание-{code} 重症度分類" for code in range(n_classes)], object)
    return X, pd.Series(names[pd.qcut(score, n_classes, labels=False)], name="Диагноз при выписке")


def report(learner, n_classes):
    X, y = table(n_classes)
    rows = X[:1200], y[:1200], X[1200:], y[1200:]
    return rt.report(learner.fit(*rows[:2]), *rows, include_rows=True, data_name=NAMES[3] * 2)


@cache
def audit(n_classes):
    X, y = table(n_classes)
    model = (boosted(X) if n_classes == 2 else rt.RuleClassifier(max_rules=20)).fit(
        X[:900], y[:900]
    )
    return rt.audit(
        model,
        X[1200:],
        y[1200:],
        adverse=model.predict(X[:1])[0],
        train=X[:900],
        train_target=y[:900],
        sensitive_features=NAMES[3:],
        show_rows=True,
        include_rows=True,
    )


def case(n_classes):
    return next(own for own in audit(n_classes).explain(table(n_classes)[0]) if own.is_adverse)


def explanation(learner, n_classes):
    X, y = table(n_classes)
    return learner.fit(X[1:300], y[1:300]).explain(X[:1])[0]


def comparison():
    X, y = table(2)
    old, new = (rt.RuleClassifier(max_rules=n).fit(X, y) for n in (2, 3))
    return rt.compare(old, new, X, y, sensitive_features=NAMES[4])


def alternatives():
    X, y = table(2)
    options = {"sensitive_features": X[NAMES[4]], "adverse": y[0], "cv": 2, "max_auc_loss": 0.1}
    return rt.alternatives(rt.ScorecardClassifier(), X.drop(columns=NAMES[4]), y, **options)


def document(kind, cli):
    if kind == "cross-validated":
        X, y = table(2)
        X.join(y).to_csv("rows.csv", index=False)
        cli("fit", "rows.csv", "--target", y.name, "--cv", 3, "--model", "scorecard", "--out", ".")
        return Path("report.html").read_text("utf-8")
    return {
        "rules": lambda: report(rt.RuleClassifier(max_rules=3), 2),
        "card": lambda: report(rt.ScorecardClassifier(), 2),
        "small tree": lambda: report(rt.TreeRegressor(max_depth=2), 0),
        "large tree": lambda: report(rt.TreeClassifier(pruning=None), 2),
        "kernel": lambda: report(rt.KernelRegressor(), 0),
        "19 rules": lambda: report(rt.RuleClassifier(), 19),
        "19 tree": lambda: report(rt.TreeClassifier(max_depth=3), 19),
        "audit": lambda: audit(2),
        "19 audit": lambda: audit(19),
        "case": lambda: case(2),
        "19 case": lambda: case(19),
        "applicant": lambda: case(2).notice("applicant", changeable=NAMES[:3]),
        "patient": lambda: case(19).notice("patient"),
        "comparison": comparison,
        "prices": lambda: report(rt.ScorecardRegressor(), 0),
        "survival card": lambda: report(rt.ScorecardSurvival(), None),
        "survival tree": lambda: report(rt.TreeSurvival(), None),
        "scaled card": lambda: report(
            rt.ScorecardClassifier(scaling=(600, 50, 20), pos_label=table(2)[1][0]), 2
        ),
        "alternatives": alternatives,
        "booster": lambda: report(boosted(table(2)[0]), 2),
        "similar cases": lambda: rt.similar_cases(
            audit(2).context.adapter.model,
            table(2)[0][:1],
            train=table(2)[0][1:],
            train_target=table(2)[1][1:],
        )[0],
        "local rule": lambda: rt.local_rules(
            audit(2).context.adapter.model, table(2)[0][:1], reference=table(2)[0]
        )[0],
        "priced row": lambda: explanation(rt.ScorecardRegressor(), 0),
        "neighbours": lambda: explanation(rt.KNNRegressor(), 0),
        "19 neighbours": lambda: explanation(rt.KNNClassifier(40), 19),
        "weights": lambda: explanation(rt.KernelRegressor(degree=1), 0),
    }[kind]()


def printed(page, paper, path):
    """The PDF's smallest text in points, its narrowest margin in mm, and all of its text."""
    page.pdf(path=path, format=paper)
    words = ["pdftohtml", "-xml", "-stdout", "-i", "-q", "-zoom", "10", "-noroundcoord", path]
    root = ElementTree.fromstring(subprocess.check_output(words))
    sizes = {font.get("id"): float(font.get("size")) for font in root.iter("fontspec")}
    least, margins, texts = [], [], []
    for sheet in root.iter("page"):
        per_point = float(sheet.get("width")) / {"A4": 595.3, "Letter": 612}[paper]
        for text in sheet.iter("text"):
            texts.append("".join(text.itertext()))
            left, width = float(text.get("left")), float(text.get("width"))
            least.append(sizes[text.get("font")] / per_point)
            margins.append(min(left, float(sheet.get("width")) - left - width) / per_point)
    return min(least), min(margins) * 25.4 / 72, re.sub(r"\s", "", "".join(texts))


@pytest.mark.parametrize("kind", KINDS)
def test_a_page_fits_a_phone_and_paper(kind, opened, cli, tmp_path):
    if not shutil.which("pdftohtml"):
        lacking("Poppler")
    page = opened(document(kind, cli), width=390)
    last_figure = page.evaluate("[...document.querySelectorAll('td')].at(-1).textContent")
    for paper in "A4", "Letter":
        least, margin, text = printed(page, paper, tmp_path / "page.pdf")
        assert least >= 6.95
        assert margin >= 15
        if last_figure.isascii():  # What is folded on a screen is printed.
            assert re.sub(r"\s", "", last_figure) in text
    for paper_width in 672, 695:  # The same two in pixels, within the margins.
        page.emulate_media(media="print")
        page.set_viewport_size({"width": paper_width, "height": 900})
        assert page.evaluate(FAULTS, 7 * 96 / 72) == []
    page.emulate_media(media="screen")
    if page.locator(".picker").count():
        page.select_option(".picker", "0")
    for width in 390, 860, 1280:
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(FAULTS, 11) == []


@pytest.mark.parametrize("learner", [rt.RuleClassifier, rt.ScorecardClassifier, rt.TreeClassifier])
def test_the_first_screen_has_the_verdict_the_model_and_the_worries(opened, learner):
    X, y = loans()
    model = learner().fit(X[:700], y[:700])
    audited = rt.audit(model, X[700:], y[700:], adverse="bad", sensitive_features="age")
    for own in rt.report(model, X[:700], y[:700], X[700:], y[700:]), audited:
        page = opened(own)
        boxes = [part.bounding_box() for part in page.locator(".lead, .panel").all()]
        assert len(boxes) == 4
        assert max(box["y"] + box["height"] for box in boxes) <= 720
        for link in page.locator("nav a").all():
            heading = page.locator(f"{link.get_attribute('href')} h2")
            assert heading.inner_text() == link.inner_text()
