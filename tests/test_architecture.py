"""What docs/architecture.md tells a contributor is so."""

import re
import sys
import tomllib
from types import ModuleType

import pandas as pd
import pytest
from support import ROOT

import ruletree as rt
from ruletree.export import formats
from ruletree.model.sums.sum import Link

PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")
HOUSES = pd.DataFrame({"area": [10, 20, 60, 120], "rooms": [1, 1, 1, 1]})


@pytest.fixture
def example(monkeypatch):
    """Imports the page's block of code that starts with a file's name, as that module."""

    def imported(path):
        (code,) = re.findall(rf"```py\n# {path}.py\n(.*?)```", PAGE, re.DOTALL)
        module = ModuleType(path.replace("/", "."))
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(code, vars(module))
        return module

    return imported


def test_every_path_that_it_names_exists():
    paths = set(re.findall(r"`(\w+/[\w/.]*)`", PAGE))
    absent = [
        path
        for path in paths
        if not any((top / path).exists() for top in (ROOT, ROOT / "ruletree"))
    ]
    assert len(paths) > 40
    assert absent == []


def test_every_name_that_it_places_in_a_file_is_there():
    placed = re.findall(r"`(\w+)` in `(\w+/[\w/]+\.py)`", PAGE)
    absent = [
        (name, path)
        for name, path in placed
        if not re.search(
            rf"^\s*(def |class )?{name}\b",
            (ROOT / (path if path.startswith("tests") else f"ruletree/{path}")).read_text("utf-8"),
            re.MULTILINE,
        )
    ]
    assert len(placed) > 5
    assert absent == []


def test_its_layers_are_those_that_the_linter_enforces():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    table = PAGE[PAGE.index("| Package |") :].partition("\n\n")[0]
    shown = [re.findall(r"\w+", line.split("|")[1]) for line in table.splitlines()[2:]]
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    assert shown == [layer.split(" | ") for layer in layers]


def test_its_form_predicts_and_can_be_proved(example):
    tree = rt.TreeRegressor().fit(HOUSES, HOUSES["area"] * 1.5).tree_
    large = rt.Rule([rt.Condition("area", ">", 50)], 0)
    kind = example("ruletree/model/sums/price_sheet").PriceSheet
    sheet = kind((large,), (20.5,), tree.schema, tree.target, Link("identity", (100.0,)))
    assert sheet.predict(HOUSES).tolist() == [100, 100, 120.5, 120.5]
    assert rt.prove(sheet, monotonic_cst={"area": 1}).holds is True
    assert rt.prove(sheet, monotonic_cst={"area": -1}).holds is False


def test_its_export_is_chosen_by_its_suffix(example, monkeypatch, cli, tmp_path):
    example("ruletree/export/columns")
    (line,) = re.findall(r'^"used-columns".*', PAGE, re.MULTILINE)
    monkeypatch.setitem(formats.FORMATS, *eval(f"{{{line}}}", vars(formats)).popitem())
    rt.save(rt.TreeClassifier().fit(HOUSES, ["a", "a", "b", "b"]), "model.json")
    assert cli("export", "model.json", "--out", "used.columns").code == 0
    assert (tmp_path / "used.columns").read_text() == "area\n"
