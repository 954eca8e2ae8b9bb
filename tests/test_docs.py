"""The code in the README, the docs and the examples runs, and gives what they show.

A `text` block after a block of code is all that the code prints. A line with only "…" in it stands
for lines that are left out.
"""

import ast
import json
import re
import runpy
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from support import ROOT, lacking

from ruletree._base import limits

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

CODE = re.compile(r"```(python|bash)\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if CODE.search(page.read_text("utf-8"))
]
IS_WHOLE = {
    ".csv": lambda path: len(pd.read_csv(path)) > 0,
    ".html": lambda path: path.read_text("utf-8").rstrip().endswith("</html>"),
    ".json": lambda path: json.loads(path.read_bytes()),
    ".pdf": lambda path: path.read_bytes().rstrip().endswith(b"%%EOF"),
    ".pmml": lambda path: len(ElementTree.parse(path).getroot()) > 0,
    ".png": lambda path: np.ptp(pyplot.imread(path)) > 0,
    ".py": lambda path: "predict" in runpy.run_path(str(path)),
    ".svg": lambda path: len(ElementTree.parse(path).getroot()) > 0,
}
"""The test of a file that a block writes, by its suffix. Any other must not be empty."""


@pytest.fixture(autouse=True)
def _checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def shows(shown, printed):
    pattern = "".join(
        r"(?:.*\n)+?" if line == "…" else re.escape(line) + "\n" for line in lines_of(shown)
    )
    is_match = re.fullmatch(pattern, "".join(f"{line}\n" for line in lines_of(printed)))
    return bool(is_match) and set(lines_of(shown)) != {"…"}


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("a 1\n\nb  2\nc 3", True),
        ("…\nb 2\n…", True),
        ("a 1\nb 2", False),
        ("a 1\nb 2\nc 3\n…", False),
        ("…\nb 3\n…", False),
        ("…", False),
        ("", False),
    ],
)
def test_only_a_marked_gap_may_leave_output_out(shown, is_right):
    assert shows(shown, "a 1\nb 2\nc 3\n") == is_right


def only_sets_up(code, later_code):
    """Whether the block's last statement gives a name that a later block uses."""
    last = ast.parse(code).body[-1]
    names = [node.id for node in getattr(last, "targets", ()) if isinstance(node, ast.Name)]
    return any(re.search(rf"\b{name}\b", later_code) for name in names)


def files():
    return {(path, path.stat().st_mtime_ns) for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.sweep(quick=1)
def test_each_block_of_a_page_runs_and_is_checked(page, cli, capsys):
    names = {}
    blocks = CODE.findall(page.read_text("utf-8"))
    for number, (language, code, shown) in enumerate(blocks, 1):
        before = files()
        if language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        else:
            commands = re.findall(r"(?:^|bin/)ruletree (.*)", code, re.MULTILINE)
            runs = [cli(*shlex.split(words)) for words in commands]
            assert [run.err for run in runs if run.code] == []
            printed = "".join(run.out for run in runs)
        assert shows(shown, printed), f"Block {number} shows:\n{shown}\nand prints:\n{printed}"
        written = [path for path, _ in files() - before]
        for path in written:
            assert IS_WHOLE.get(path.suffix, Path.read_bytes)(path), path
        if not (shown or written or re.search(r"^assert ", code, re.MULTILINE)):
            later_code = "".join(code for _, code, _ in blocks[number:])
            assert only_sets_up(code, later_code), f"Block {number} checks nothing."


ACCURACY = r"^Accuracy +([\d.]+)%"
VERIFIED_ADVERSE = r"(?s)adverse decision, \w+, to (\d+) of them.*^Verified"
FIGURES = {
    "booster_audit": (VERIFIED_ADVERSE, 86, 5),  # LightGBM's versions differ a little.
    "extracted_rules": (r"equals the pipeline on (\d+) of 569 rows", 569, 0),
    "house_prices": (r"^R² +([\d.]+)", 0.845, 0),
    "loan_audit": (VERIFIED_ADVERSE, 73, 5),
    "loan_scorecard": (r"^AUC, for bad +([\d.]+)", 0.764, 0),
    "loans_step_by_step": (ACCURACY, 68.0, 0),
    "medical_audit": (VERIFIED_ADVERSE, 110, 0),
    "medical_scorecard": (r"^AUC, for malignant +([\d.]+)", 0.981, 0),
    "relapse_risk": (r"^Concordance +([\d.]+)", 0.686, 0),
    "rules_over_words": (ACCURACY, 98.0, 0),
    "similar_patients": (ACCURACY, 96.5, 0),
    "smoothed_curve": (r"Weights times targets: ([\d.]+)", 10057.3, 0),
    "spark_scoring": (r"^\| *\d+\| *\w+\| *(\d+)\| *(?:0\.9\d*|1\.0)\|", 1_000_000, 0),
    "weighted_scorecard": (r"^Gini +([\d.]+)", 0.577, 0),
    "xor_regions": (r"Tree of depth 2: (\d+)%", 100, 0),
}
"""For each example: where it prints a figure, that figure, and by how much it may be off.

Several figures are summed: on Spark, those are the rows of the rules that are right on 90%.
"""


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(path.stem, marks=[pytest.mark.xdist_group("spark")] * ("spark" in path.stem))
        for path in sorted(ROOT.glob("examples/*.py"))
    ],
)
@pytest.mark.sweep(quick=1)
def test_an_example_gives_its_figure(name, capfd):
    if name == "spark_scoring" and not (find_spec("pyspark") and shutil.which("java")):
        lacking("pyspark or Java")
    pattern, expected, tolerance = FIGURES[name]
    runpy.run_path(ROOT / f"examples/{name}.py")
    figures = re.findall(pattern, capfd.readouterr().out, re.MULTILINE)
    assert sum(map(float, figures)) == pytest.approx(expected, abs=tolerance)


LIMIT_ROWS = {
    "MAX_FILE_COLUMNS": "Columns in a file",
    "MAX_LINE_LENGTH": "Characters in a line of a file",
    "MAX_CELL_LENGTH": "Characters in a cell",
    "MAX_EMPTY_LINES": "Empty lines in a row",
    "MAX_SHEET_ROWS": "Rows of a workbook's sheet",
    "MAX_SHEET_CELLS": "Cells of a sheet",
    "MAX_WORKBOOK_BYTES": "Bytes in a workbook",
    "MAX_COLUMNS": "Columns in a table",
    "MAX_CATEGORIES": "Categories in a column",
    "MAX_CLASSES": "Classes",
    "MAX_TARGET": "A numeric target",
    "MAX_TOTAL_WEIGHT": "The largest whole sample weight",
    "MAX_POLYNOMIAL_TERMS": "Terms of a local polynomial",
    "MAX_COUNTED_ROWS": "Rows that whole weights",
    "MAX_GROUPS": "Groups in a sensitive feature",
    "MAX_MODEL_BYTES": "Bytes in a model file",
    "MAX_BOOSTER_BYTES": "Bytes in a booster's file",
    "MAX_ENSEMBLE_NODES": "Nodes in an imported ensemble",
    "MAX_ENSEMBLE_ROUTES": "An ensemble's tests of categories",
    "MAX_PIXELS": "A PNG",
    "MAX_PIXELS_ACROSS": "A side of a PNG",
    "MAX_POINTS": "The points of a scorecard's rule",
    "MAX_TEXT_LENGTH": "Characters in [written rules]",
    "MAX_NESTING": "Brackets inside one another",
    "MAX_ALTERNATIVES": "Rules that the ORs",
    "MAX_WRITTEN_RULES": "Written rules in all",
    "MAX_WRITTEN_CONDITIONS": "Conditions of written rules",
    "MAX_WRITTEN_POINTS": "The points of a written scorecard",
}
"""How the row of docs/limits.md for each limit begins."""


def test_each_limit_is_stated_in_its_own_row():
    page = (ROOT / "docs/limits.md").read_text("utf-8")
    stated = {}
    for name, start in LIMIT_ROWS.items():
        (number,) = re.findall(rf"^\| {re.escape(start)}.*? \| ±?(\d[\d,e]*)", page, re.MULTILINE)
        stated[name] = float(number.replace(",", ""))
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}
