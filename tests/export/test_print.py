"""Diagrams at a printed width, in grey, and what their nodes say."""

import re
import shutil
import subprocess
from inspect import signature
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor
from support import CANCER, lacking, loans

import ruletree as rt

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def models():
    table = rt.read_table(CANCER)
    X, y = table.drop(columns="diagnosis"), table["diagnosis"]
    return {
        "tree": rt.TreeClassifier(max_depth=3).fit(X, y),
        "rules": rt.RuleClassifier(max_rules=3).fit(X, y),
        "card": rt.ScorecardClassifier(max_conditions=5).fit(X, y),
        "numbers": rt.TreeRegressor(max_depth=2).fit(X.iloc[:, 1:], X.iloc[:, 0]),
    }


def drawn(model, **options):
    return ElementTree.fromstring(rt.to_graphviz(model, **options).image("svg"))


def texts(element):
    return [text.text for text in element.iter(f"{SVG}text")]


def nodes(svg):
    return {g.find(f"{SVG}title").text: g for g in svg.iter(f"{SVG}g") if g.get("class") == "node"}


@pytest.mark.parametrize("width_mm", [85, 180])
@pytest.mark.parametrize("kind", ["tree", "rules", "card", "numbers"])
@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_a_figure_has_its_width_and_legible_text(models, kind, width_mm, tmp_path):
    svg = drawn(models[kind], width_mm=width_mm)
    assert float(svg.get("width")[:-2]) * 25.4 / 72 == pytest.approx(width_mm, abs=0.5)
    scale = float(re.match(r"scale\((\S+)", svg[0].get("transform"))[1])
    assert scale * min(float(text.get("font-size")) for text in svg.iter(f"{SVG}text")) >= 7
    rt.draw(models[kind], tmp_path / "a.png", width_mm=width_mm, dpi=300, palette="grey")
    picture = Image.open(tmp_path / "a.png")
    assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.1)
    assert picture.width / 300 * 25.4 == pytest.approx(width_mm, abs=0.5)
    assert np.ptp(np.asarray(picture), axis=2).max() == 0


def test_text_that_would_be_too_small_is_warned_of(models):
    with pytest.warns(rt.RuletreeWarning, match="under the 7 that journals ask for"):
        rt.to_graphviz(models["tree"], width_mm=30)


@pytest.mark.parametrize("palette", ["colour", "grey"])
def test_every_node_gives_its_events_and_risk_and_a_higher_one_is_darker(palette):
    X, y = loans()
    X = X[["checking account", "months"]]
    model = rt.TreeClassifier(max_depth=2, pruning=None).fit(X, y)
    paths = [explanation.paths[0].steps for explanation in model.explain(X)]
    brightness_by_rate = {}
    for name, node in nodes(drawn(model, palette=palette)).items():
        reaches = [name == "n0" or name in (f"n{step.node}" for step in path) for path in paths]
        is_bad = y[reaches] == "bad"
        assert f"{is_bad.sum()} of {len(is_bad):,} rows" in texts(node)
        shapes = (shape for shape in node if shape.tag != f"{SVG}text")
        fill = next(shape.get("fill") for shape in shapes if shape.get("fill", "none") != "none")
        risk = model.tree_.node_outputs[int(name[1:]), 0]
        assert f"bad: {risk:.{int(risk < 0.0995)}%}" in texts(node)
        brightness_by_rate[risk] = ImageColor.getcolor(fill, "L")
    brightness = pd.Series(brightness_by_rate).sort_index()
    assert brightness.is_monotonic_decreasing
    assert (
        np.interp(0.1, brightness.index, brightness) - np.interp(0.41, brightness.index, brightness)
        > 25
    )


def test_a_regression_leaf_gives_its_spread():
    X, y = {"x": [1, 2, 3, 7, 8, 9]}, [1.0, 2, 3, 10, 20, 30]
    shown = texts(drawn(rt.TreeRegressor(max_depth=1, pruning=None, min_samples_leaf=3).fit(X, y)))
    assert {f"SD {np.std(y[:3]):.3g}", f"SD {np.std(y[3:]):.3g}"} <= set(shown)


@pytest.mark.parametrize(("kind", "words"), [(bool, {"yes", "no"}), (int, {"yes (1)", "no (0)"})])
def test_a_column_of_yes_and_no_reads_as_words(kind, words):
    smokes = np.arange(40) % 2
    model = rt.TreeClassifier(missing="fractional").fit(
        {"smokes": smokes.astype(kind)}, np.where(smokes, "ill", "well")
    )
    assert words <= set(texts(drawn(model)))


def test_no_label_breaks_inside_a_word_and_a_large_tree_starts_at_its_root():
    X, y = loans()
    X = X.rename(columns={"checking account": "Kontokorrentkreditinanspruchnahme des Kunden"})
    for max_depth, width_mm in (2, None), (None, None), (None, 180):
        model = rt.TreeClassifier(max_depth=max_depth, pruning=None).fit(X, y)
        svg = (
            drawn(model, width_mm=width_mm)
            if max_depth
            else drawn(model, max_depth=4, width_mm=width_mm)
        )
        assert "Kontokorrentkreditinanspruchnahme" in " ".join(texts(svg)).split()
    root = next(nodes(svg)["n0"].iter(f"{SVG}text"))
    height = float(svg.get("viewBox").split()[3])
    assert height > 1000
    assert float(root.get("x")) < 50
    assert height + float(root.get("y")) < 200


def test_a_figure_can_leave_its_notes_to_a_legend_and_warns_if_it_is_too_tall(models, cli):
    assert any("missing" in text for text in texts(drawn(models["rules"])))
    bare = texts(drawn(models["rules"], notes=False, caption="Figure 1"))
    assert bare[0] == "Figure 1"
    assert not any("missing" in text or "rules for" in text for text in bare)
    rt.save(models["card"], "card.json")
    assert "Counts are" not in cli("export", "card.json", "--format", "dot", "--no-notes").out
    assert "--no-notes applies only to" in cli("export", "card.json", "--no-notes").err
    with pytest.warns(rt.RuletreeWarning, match="mm tall, more than a page"):
        rt.to_graphviz(rt.TreeClassifier().fit(*loans()), width_mm=180)


def test_draw_shows_every_option_of_to_graphviz_and_passes_each_on(models, tmp_path):
    own, passed = (dict(signature(function).parameters) for function in (rt.draw, rt.to_graphviz))
    del own["path"], own["dpi"]
    assert own == passed
    options = {"max_depth": 1, "caption": "Biopsies", "palette": "grey", "notes": False}
    rt.draw(models["tree"], tmp_path / "tree.dot", **options)
    source = rt.to_graphviz(models["tree"], **options).source
    assert (tmp_path / "tree.dot").read_text("utf-8") == source


@pytest.mark.parametrize("kind", ["tree", "rules", "card", "numbers"])
def test_a_second_renderer_keeps_each_word_inside_its_box(models, kind, tmp_path):
    if not (shutil.which("rsvg-convert") and shutil.which("pdftotext")):
        lacking("librsvg and Poppler")
    svg = drawn(models[kind])
    shift = np.array(
        re.search(r"translate\((\S+) (\S+)\)", svg[0].get("transform")).groups(), float
    )
    for name, node in nodes(svg).items():
        outlines = [own.get("points") or own.get("d") or "" for own in node]
        corners = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", " ".join(outlines)), float)
        if not (len(corners) and texts(node)):
            continue
        svg[0][:] = [node]
        ElementTree.ElementTree(svg).write(tmp_path / "node.svg")
        pdf = subprocess.check_output(["rsvg-convert", "-f", "pdf", tmp_path / "node.svg"])
        found = subprocess.check_output(["pdftotext", "-bbox", "-", "-"], input=pdf).decode()
        scale = float(svg.get("viewBox").split()[2]) / float(
            re.search(r'page width="(.*?)"', found)[1]
        )
        words = np.array(
            re.findall(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)"', found), float
        )
        words = words * scale - np.tile(shift, 2)
        points = words[words[:, 3] > corners[:, 1].min()].reshape(-1, 2)  # A branch's stand above.
        assert np.all(points.min(axis=0) >= corners.min(axis=0) - 1), name
        assert np.all(points.max(axis=0) <= corners.max(axis=0) + 1), name
