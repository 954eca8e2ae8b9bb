"""`ruletree fit --rules`."""

from pathlib import Path

import pytest
from support import ROOT, loans

import ruletree as rt

CARD = "+2 months >= 24\n+1 housing is rent\nCUT-OFF 2 gives bad\nRISK 0-1: 20%\nRISK 2-3: 45%\n"


@pytest.fixture
def fit(cli):
    X, y = loans()
    columns = ["checking account", "credit history", "months", "amount", "housing"]
    X[columns].assign(**{"class": y})[:200].to_csv("loans.csv", index=False)
    return lambda *flags: cli("fit", "loans.csv", "--target", "class", *flags)


@pytest.mark.parametrize(
    "text", [(ROOT / "examples/policy.txt").read_text("utf-8"), CARD], ids=["list", "card"]
)
@pytest.mark.sweep(quick=1)
def test_editing_the_rules_file_is_the_whole_round_trip(fit, text):
    Path("policy.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert fit("--rules", "policy.txt", "--out", "first").code == 0
    assert {"report.html", "rules.svg", "logic.txt"} < {p.name for p in Path("first").iterdir()}
    printed = Path("first/rules.txt").read_text("utf-8")
    Path("first/rules.txt").write_text(printed.replace("≥ 24", "≥ 30"), "utf-16")
    assert "would replace" in fit("--rules", "first/rules.txt", "--out", "first").err
    assert fit("--rules", "first/rules.txt", "--out", "second").code == 0

    X, y = loans()
    edited = rt.load("second/model.json")
    expected = rt.parse_rules(text.replace(">= 24", ">= 30"), X, y).predict(X).tolist()
    assert edited.predict(X).tolist() == expected != rt.load("first/model.json").predict(X).tolist()
    assert edited.is_counted


def test_mistakes_are_named_and_nothing_is_written(fit):
    Path("policy.txt").write_text("IF monts > 3 THEN bad\nOTHERWISE good")
    flags = "--rules", "policy.txt", "--out", "out"
    assert "policy.txt: Line 1, column 4: There is no column 'monts'" in fit(*flags).err
    assert "without --cv and --balanced" in fit(*flags, "--cv", "3", "--balanced").err
    Path("policy.txt").write_bytes("# Zürich\n".encode("latin-1"))
    assert "line 1 is not UTF-8" in fit(*flags).err
    assert not Path("out").exists()
