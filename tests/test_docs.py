"""The code in the README, the docs and the examples runs, and prints what they show."""

import re
import runpy
import shlex
import shutil
from importlib.util import find_spec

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


@pytest.fixture(autouse=True)
def _checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.sweep(quick=1)
def test_a_page_runs_and_prints_what_it_shows(page, cli, capsys):
    names = {}
    for language, code, shown in CODE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        else:
            runs = [
                cli(*shlex.split(words))
                for words in re.findall(r"(?:^|bin/)ruletree (.*)", code, re.MULTILINE)
            ]
            assert [run.err for run in runs if run.code] == []
            printed = "".join(run.out for run in runs)
        assert shown.split() == printed.split()[: len(shown.split())]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("extracted_rules", "It equals the pipeline on 569 of 569 rows."),
        ("loan_audit", "Verified"),
        ("loans_step_by_step", "Figures on 250 given rows"),
        ("loan_scorecard", "Comes back in"),
        ("medical_audit", "Verified"),
        ("booster_audit", "Verified"),
        ("medical_scorecard", "Calibration slope"),
        ("rules_over_words", "charged > 0"),
        ("similar_patients", "Leave-one-out chose k"),
        ("smoothed_curve", "Weights times targets"),
        ("xor_regions", "Tree of depth 2: 100%"),
        pytest.param("spark_scoring", "income is missing", marks=pytest.mark.xdist_group("spark")),
    ],
)
@pytest.mark.sweep(quick=1)
def test_an_example_runs(name, expected, capfd):
    if name == "spark_scoring" and not (find_spec("pyspark") and shutil.which("java")):
        lacking("pyspark or Java")
    runpy.run_path(ROOT / f"examples/{name}.py")
    assert expected in capfd.readouterr().out


def test_the_stated_limits_are_the_real_ones():
    page = (ROOT / "docs/limits.md").read_text("utf-8").replace("1 GB.", "1,000,000,000 ")
    numbers = re.findall(r"\| ±?(\d[\d,e]*) ", page)
    stated = {float(number.replace(",", "")) for number in numbers}
    real = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert [name for name, value in real.items() if value not in stated] == []
