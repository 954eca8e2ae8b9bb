import hashlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import boosted, loans

import ruletree as rt

AUDIT = (
    "audit model.json test.csv --target class --adverse bad --out audit --train train.csv --group "
    "age --fixed age --case 3"
)


@pytest.fixture(scope="module")
def first_audit(tmp_path_factory):
    """Where `audited` keeps its files, to copy them for each later test."""
    return tmp_path_factory.mktemp("audited")


@pytest.fixture
def audited(cli, first_audit):
    X, y = loans()
    table = X.assign(note="seen", **{"class": y})
    if (first_audit / "audit").exists():
        shutil.copytree(first_audit, ".", dirs_exist_ok=True)
        return table[700:]
    table[:700].to_csv("train.csv", index=False)
    table[700:].to_csv("test.csv", index=False)
    rt.save(rt.RuleClassifier(condition_price=2).fit(X[:700], y[:700]), "model.json")
    assert cli(*AUDIT.split()).code == 0
    shutil.copytree(".", first_audit, dirs_exist_ok=True)
    return table[700:]


def forge(name, old, new):
    """Change a file, and its hash in the manifest to match."""
    path, manifest = Path("audit", name), json.loads(Path("audit/manifest.json").read_bytes())
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))
    manifest["files"][name] = hashlib.sha256(path.read_bytes()).hexdigest()
    Path("audit/manifest.json").write_text(json.dumps(manifest))


def test_an_untouched_audit_verifies_from_the_command_line_and_from_python(cli, audited):
    run = cli("verify", "audit", "test.csv")
    assert (run.code, run.out.count("Not recomputed")) == (0, 1)
    assert (
        cli("verify", "audit", "test.csv", "--train", "train.csv")
        .out.strip()
        .endswith("as the audit says.")
    )
    assert rt.verify("audit", audited.drop(columns="class"), audited["class"])
    decisions = pd.read_csv("audit/decisions.csv")
    assert decisions["reason_1"].notna().equals(decisions["decision"] == "bad")
    assert Path("audit/case-3.html").exists()


@pytest.mark.parametrize(
    ("column", "value"), [("amount", 1), ("note", "edited"), ("class", "other")]
)
def test_a_changed_cell_is_named(cli, audited, column, value):
    audited.iloc[17, audited.columns.get_loc(column)] = value
    audited.to_csv("test.csv", index=False)
    run = cli("verify", "audit", "test.csv")
    assert run.code == 1
    assert f"{'the target' if column == 'class' else repr(column)}: 1 row, first row 17" in run.out


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "findings.json",
            '"rows": 300',
            '"rows": 301',
            "findings.rows is 301, but recomputes as 300",
        ),
        ("decisions.csv", "good,good,", "good,bad,", "decisions.csv, decision, in 1 row"),
        (
            "model.json",
            '"prediction": "bad"',
            '"prediction": "good"',
            "model.json is not the model",
        ),
    ],
)
def test_a_forgery_with_a_matching_hash_is_still_found(cli, audited, name, old, new, message):
    forge(name, old, new)
    run = cli("verify", "audit", "test.csv")
    assert run.code == 1
    assert message in run.out


@pytest.mark.parametrize("name", ["audit.html", "model.json", "findings.json"])
def test_a_damaged_file_is_named(cli, audited, name):
    Path("audit", name).write_text("{")
    run = cli("verify", "audit", "test.csv")
    assert run.code == 1
    assert f"{name} was changed" in run.out


@pytest.mark.slow
def test_a_foreign_model_is_passed_in_and_never_saved(cli, audited):
    (X, y), X_test, y_test = loans(), audited.drop(columns=["class", "note"]), audited["class"]
    model = boosted(X).fit(X[:700], y[:700])
    Path("audit/case-3.html").unlink()
    rt.audit(
        model, X_test, y_test, adverse="bad", sensitive_features=(X_test["age"] > 30).to_numpy()
    ).save("audit")
    assert not Path("audit/model.json").exists()
    assert rt.verify("audit", X_test.assign(unused=1), y_test, model=model)
    assert "decisions.csv" in str(
        rt.verify("audit", X_test, y_test, model=boosted(X).fit(X[:600], y[:600]))
    )
    run = cli("verify", "audit", "test.csv")
    assert run.code == 0
    assert "Not recomputed: the decisions" in run.out
    forge("findings.json", '"true_positive": ', '"true_positive": 1')
    assert "true_positive" in cli("verify", "audit", "test.csv").out


def test_a_failed_run_leaves_the_earlier_folder_whole(cli, audited, monkeypatch):
    before = {path: path.read_bytes() for path in Path("audit").iterdir()}
    synced = []

    def fill_the_disk(descriptor):
        synced.append(descriptor)
        if len(synced) == 4:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fill_the_disk)
        assert cli(*AUDIT.split(), "--threshold", 0.2).code == 2
    assert {path: path.read_bytes() for path in Path("audit").iterdir()} == before


def test_the_manifest_says_when_the_model_holds_training_rows_and_a_newer_one_is_refused(cli):
    X, y = loans()
    rt.audit(
        rt.KNNClassifier().fit(X[["age"]][:50], y[:50]), X[50:70], y[50:70], adverse="bad"
    ).save("audit")
    manifest = json.loads(Path("audit/manifest.json").read_bytes())
    assert manifest["model"]["contains_training_rows"]
    Path("audit/manifest.json").write_text(json.dumps(manifest | {"version": 99}))
    with pytest.raises(rt.RuletreeError, match="Upgrade ruletree"):
        rt.verify("audit", X[50:70], y[50:70])


def test_rows_keep_the_files_numbers_when_one_has_no_outcome(cli, audited):
    audited.iloc[0, audited.columns.get_loc("class")] = None
    audited.to_csv("test.csv", index=False)
    assert cli(*AUDIT.split()).code == 0
    assert pd.read_csv("audit/decisions.csv")["row"].tolist() == list(range(300))
    assert f">{audited['amount'].iloc[3]} <" in Path("audit/case-3.html").read_text("utf-8")
    assert "Only 299 of the 300 rows have an outcome" in cli(*AUDIT.split(), "--case", 0).out
    assert cli("verify", "audit", "test.csv").code == 0


def test_a_case_page_is_checked(cli, audited):
    assert cli(*AUDIT.replace("--case 3", "--case 4").split()).code == 0
    for name in "case-4.html", "letter.html":
        Path("audit", name).write_text("Approved")
    run = cli("verify", "audit", "test.csv")
    assert "case-4.html was changed" in run.out
    assert "letter.html, which is not one of the audit's files" in run.out


def test_groups_beside_the_table_are_checked_or_said_to_be_unchecked(cli):
    X, y = loans()
    X, group = X[["amount", "months"]], X["housing"]
    report = rt.audit(rt.TreeClassifier().fit(X, y), X, y, adverse="bad", sensitive_features=group)
    X["added later"] = 1
    report.save("audit")
    X = X[["amount", "months"]]
    assert "which group of 'housing'" in rt.verify("audit", X, y).not_recomputed[0]
    assert str(rt.verify("audit", X.assign(housing=group), y)).endswith("as the audit says.")
    assert rt.verify("audit", X.assign(housing="own"), y).differences == [
        "The groups in column 'housing' are not the audit's."
    ]


@pytest.mark.slow
def test_a_users_own_model_file_stays(cli):
    X, y = loans()
    Path("model.json").write_text("Another library's model")
    report = rt.audit(boosted(X).fit(X, y), X[:20], y[:20], adverse="bad")
    report.save(".")
    report.save(".")
    assert Path("model.json").read_text() == "Another library's model"


def edit_manifest(change):
    manifest = json.loads(Path("audit/manifest.json").read_bytes())
    change(manifest)
    Path("audit/manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", ["audit.html", "audit.md", "case-3.html"])
def test_a_page_that_was_rewritten_and_taken_off_the_manifest_is_found(cli, audited, name):
    Path("audit", name).write_text("All is well")
    edit_manifest(lambda manifest: manifest["files"].pop(name))
    run = cli("verify", "audit", "test.csv")
    assert run.code == 1
    assert f"{name} is a page of the audit, but the manifest does not list it" in run.out


@pytest.mark.parametrize("codes", [[10**9] * 300, [-1] * 300, [0, 1]])
def test_impossible_group_codes_are_named(cli, audited, codes):
    group = {"name": "site", "labels": ["a", "b"], "codes": codes}
    edit_manifest(lambda manifest: manifest["settings"].update(groups=[group]))
    run = cli("verify", "audit", "test.csv")
    assert (run.code, "groups of 'site' do not match" in run.out) == (1, True)


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        (lambda text: "".join(text.splitlines(True)[:3]), "has 2 rows, and the audit had 300"),
        (lambda text: "", "decisions.csv is damaged"),
        (lambda text: text.replace("decision", "verdict"), "lacks its column 'decision'"),
    ],
)
def test_a_cut_table_of_decisions_is_named(cli, audited, cut, message):
    path = Path("audit/decisions.csv")
    path.write_text(cut(path.read_text("utf-8")), "utf-8")
    run = cli("verify", "audit", "test.csv")
    assert (run.code, message in run.out) == (1, True)


def test_a_finding_that_was_added_is_found(cli, audited):
    forge("findings.json", '"rows": 300', '"approved": true, "rows": 300')
    run = cli("verify", "audit", "test.csv", "--train", "train.csv")
    assert (run.code, "findings.approved is the finding of no check" in run.out) == (1, True)


def test_a_bug_in_a_check_is_not_reported_as_a_difference(audited, monkeypatch):
    monkeypatch.setattr("ruletree.outcomes.classes.evaluation.f1", lambda *_: [][0])
    with pytest.raises(IndexError):
        rt.verify("audit", audited.drop(columns="class"), audited["class"])


@pytest.mark.slow
def test_the_training_rows_of_a_foreign_model_are_used_without_it(cli):
    X, y = loans()
    X.assign(**{"class": y})[:700].to_csv("train.csv", index=False)
    X.assign(**{"class": y})[680:740].to_csv("test.csv", index=False)
    model = boosted(X).fit(X[:700], y[:700])
    with pytest.warns(rt.RuletreeWarning, match="Overlap: 20 of"):
        rt.audit(model, X[680:740], y[680:740], adverse="bad", train=X[:700]).save("audit")
    command = ("verify", "audit", "test.csv", "--train", "train.csv")
    run = cli(*command)
    assert (run.code, "training rows" in run.out) == (0, False)
    forge("findings.json", '"seen_in_training": 20', '"seen_in_training": 0')
    assert "seen_in_training is 0, but recomputes as 20" in cli(*command).out
