"""Checks come and change, and the audits that were saved before still verify."""

import json
import pickle
import re
import shutil
import sys
from dataclasses import FrozenInstanceError
from pathlib import Path

import pytest
from released import FIXTURES, Formula, key_paths, visits
from support import ROOT

import ruletree as rt
from ruletree.checks import registry
from ruletree.checks.performance import Performance
from ruletree.checks.sensitive import FeatureUse

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

X, TABLE = visits()
X_TEST, Y_TEST = X[150:], TABLE["outcome"][150:]


def audit(model):
    return rt.audit(
        model,
        X_TEST,
        Y_TEST,
        adverse="ill",
        sensitive_features=TABLE[["site", "age"]][150:],
        train=X[:150],
        prevalence=0.1,
    )


@pytest.fixture
def old_audits(tmp_path):
    """One from the first release, and one from today's code before the test changes it."""
    shutil.copytree(FIXTURES / "format-1/formula-audit", tmp_path / "released")
    audit(Formula()).save(tmp_path / "today")
    return tmp_path / "released", tmp_path / "today"


def verify(folder):
    return rt.verify(folder, X_TEST, Y_TEST, model=Formula(), train=X[:150])


def add_the_documented_check(monkeypatch, folder):
    """One file and one line, as docs/architecture.md shows them."""
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    (code,) = re.findall(r"```py\n(# ruletree/checks/.*?)```", page, re.DOTALL)
    (folder / "new_check.py").write_text(code)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.delitem(sys.modules, "new_check", raising=False)
    (line,) = re.findall(r'^    "(ruletree.checks.*)",$', page, re.MULTILINE)
    line = line.replace("ruletree.checks.adverse_count", "new_check")
    for module in "ruletree.auditing.report", "ruletree.auditing.verify":
        monkeypatch.setattr(f"{module}.AUDIT_CHECKS", [*registry.AUDIT_CHECKS, line])


@pytest.mark.slow
def test_old_audits_outlive_a_new_check_a_new_wording_and_a_correction(
    old_audits, monkeypatch, tmp_path
):
    verify_notes = verify(old_audits[1]).not_recomputed
    add_the_documented_check(monkeypatch, tmp_path)
    monkeypatch.setattr(FeatureUse, "text", lambda self, labels: "Other words")
    monkeypatch.setattr("ruletree.checks.audited_rules.conjunction_text", lambda _: "other words")
    monkeypatch.setattr("ruletree.outcomes.classes.evaluation.f1", lambda hits, errors, effect: 0.5)
    for folder in old_audits:
        assert "performance.f1" in str(verify(folder).differences)  # Until its version is raised.
    monkeypatch.setattr(Performance, "version", Performance.version + 1)
    for folder in old_audits:
        verification = verify(folder)
        assert verification.differences == []
        assert "the check 'performance', which has been corrected since" in str(verification)

    report = audit(Formula())
    assert "Other words" in report.warnings
    assert report.to_dict()["adverse_count"] == {"n_rows": sum(Formula().predict(X_TEST) == "ill")}
    assert "50 rows got the adverse decision" in report.to_markdown()
    report.save(tmp_path / "new")
    assert verify(tmp_path / "new").differences == []
    assert verify(tmp_path / "new").not_recomputed == verify_notes

    monkeypatch.undo()
    verification = verify(tmp_path / "new")
    assert verification.differences == []
    assert "'adverse_count', which is from a later ruletree" in str(verification)


def test_an_edit_fails_even_in_a_check_that_was_corrected(old_audits, monkeypatch):
    monkeypatch.setattr(Performance, "version", Performance.version + 1)
    for folder in old_audits:
        path = folder / "findings.json"
        path.write_text(path.read_text().replace('"true_positive": 37', '"true_positive": 38'))
        assert verify(folder).differences == ["findings.json was changed."]


def test_a_check_cannot_be_dropped_from_the_manifest(old_audits):
    path = old_audits[1] / "manifest.json"
    manifest = json.loads(path.read_bytes())
    del manifest["checks"]["disparities"]
    path.write_text(json.dumps(manifest))
    assert "leaves out the check 'disparities'" in verify(old_audits[1]).differences[0]


@pytest.mark.parametrize("name", ["full", "formula"])
def test_the_released_keys_and_the_warnings_as_text_stay(name):
    folder = FIXTURES / f"format-1/{name}-audit"
    report = audit(Formula() if name == "formula" else rt.load(folder / "model.json"))
    released = json.loads((folder / "findings.json").read_bytes())
    assert key_paths(released) - key_paths(report.to_dict()) == set()
    assert report.warnings
    assert all(type(warning) is str for warning in report.warnings)


def test_a_result_is_frozen_and_its_warnings_have_codes():
    result = audit(Formula())
    assert "sensitive_input" in [warning.code for warning in result.alerts]
    registered = {check.name for check in registry.registered(registry.AUDIT_CHECKS)}
    assert registered - {check.name for check in result.checks} == {
        "follow_up",
        "outcomes",
        "other_scale",
    }  # None is missing.
    for frozen in result, *result.checks:
        with pytest.raises(FrozenInstanceError):
            setattr(frozen, next(iter(vars(frozen))), None)


@pytest.mark.parametrize("model", [Formula(), rt.RuleClassifier()], ids=["foreign", "own"])
@pytest.mark.sweep(quick=1)
def test_an_audit_and_its_cases_can_be_pickled(model, tmp_path):
    if hasattr(model, "fit"):
        model.fit(X[:150], TABLE["outcome"][:150])
    report = rt.audit(model, X_TEST, Y_TEST, adverse="ill", progress=lambda share: None)
    case = next(case for case in report.explain(X_TEST) if case.is_adverse)
    report_copy, case_copy = pickle.loads(pickle.dumps((report, case)))
    assert (report_copy.to_html(), str(case_copy)) == (report.to_html(), str(case))
    report_copy.save(tmp_path)
    assert Path(tmp_path, "manifest.json").exists()
    assert rt.verify(tmp_path, X_TEST, Y_TEST, model=model)
