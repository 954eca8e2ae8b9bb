"""Follow-up times from a file to a report, an audit and a notice. The table is synthetic."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import follow_up_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
FIT = "fit rows.csv --target status --follow-up days --horizon 15 --out fit"


@pytest.fixture
def cli(cli):
    """Takes a command as one text, and gives its exit code, its output and its errors."""
    return lambda command: tuple(vars(cli(*shlex.split(command))).values())


def write_rows(marks=(0, 1), name="rows.csv", seed=0):
    X, y = follow_up_table(seed, 600)
    X = X[["u", "v", "c", "d"]].round(2)
    status = np.array(marks, object)[y["event"].astype(int)]
    X.assign(status=status, days=y["time"]).to_csv(name, index=False)
    return X, y


@pytest.mark.parametrize(
    ("marks", "flags"),
    [
        ((0, 1), ""),
        (("no", "yes"), "--model tree --pos-label yes"),
        ((1, 2), "--pos-label 2"),
        ((1, 0), "--pos-label 0"),
        (("alive", "dead"), "--pos-label Dead"),
    ],
)
@pytest.mark.sweep(quick=3)
def test_however_events_are_marked_the_figures_are_those_of_python(cli, marks, flags):
    X, y = write_rows(marks)
    X_test, y_test = write_rows(marks, "test.csv", 1)
    status, printed, errors = cli(f"{FIT} --test test.csv {flags}")
    learner = rt.TreeSurvival if "tree" in flags else rt.ScorecardSurvival
    model = learner(horizon=15).fit(X, y)
    assert status == 0, errors
    assert re.search(rf"Concordance +{model.score(X_test, y_test):.3f}", printed)
    assert cli("predict fit/model.json test.csv --out scored.csv")[0] == 0
    assert pd.read_csv("scored.csv")["prediction"].to_numpy() == pytest.approx(
        model.predict(X_test)
    )
    report = Path("fit/report.md").read_text("utf-8")
    assert all(part in report for part in ("Cox regression", "still at risk", "Kaplan–Meier"))
    assert cli("compare fit/model.json fit/model.json test.csv --target status")[0] == 0


def test_a_model_from_python_reads_a_file_of_ones_and_noughts(cli):
    X, y = write_rows()
    rt.save(rt.TreeSurvival(horizon=15).fit(X, y), "model.json")
    X.assign(event=y["event"] * 1, time=y["time"]).to_csv("new.csv", index=False)
    status, printed, _ = cli("audit model.json new.csv --target event --threshold 0.5 --out audit")
    assert status == 0
    assert f"concordance is {rt.load('model.json').score(X, y):.3f}" in printed


@pytest.mark.parametrize(
    ("marks", "flags", "message"),
    [
        ((1, 2), "", "holds 1 and 2, and not only 1 for an event"),
        ((0, 1), "--model rules", "Use scorecard or tree"),
        ((0, 1), "--horizon 900", "900 is past the last follow-up"),
    ],
)
def test_what_is_unclear_is_refused(cli, marks, flags, message):
    write_rows(marks)
    status, _, errors = cli(f"{FIT} {flags}")
    assert status == 2
    assert message in errors


def test_a_missing_time_is_named_with_its_line(cli):
    Path("rows.csv").write_text("x,status,days\n1,1,20\n2,0,\n3,1,5\n")
    assert "'days' is missing in 1 row, first on line 3" in cli(FIT)[2]


def test_a_written_score_is_counted(cli):
    write_rows()
    Path("score.txt").write_text("+2 u > 0\n+1 v > 1\n")
    status, printed, _ = cli(f"{FIT} --rules score.txt")
    assert status == 0
    assert "risk of status by days 15" in printed
    assert pd.read_csv("fit/totals.csv")["risk"].is_monotonic_increasing


def test_a_classifier_that_leans_on_the_time_is_told_a_command_that_works(cli):
    write_rows()
    _, _, errors = cli("fit rows.csv --target status --model tree --out wrong")
    (command,) = re.findall(r"ruletree (fit DATA .* --out DIR)", errors)
    assert "--follow-up days" in command
    assert "looks like a follow-up time" in Path("wrong/report.md").read_text("utf-8")
    assert cli(command.replace("DATA", "rows.csv"))[0] == 0


@pytest.mark.parametrize(
    ("name", "sign", "warns"),
    [("futime", 1, True), ("Time", 1, True), ("Time", -1, False), ("years_employed", 1, False)],
)
def test_a_loans_term_is_no_follow_up_time(name, sign, warns, recwarn):
    _, y = follow_up_table(0)
    rt.TreeClassifier().fit({name: 100 + sign * y["time"]}, y["event"])
    assert any("follow-up time" in str(own.message) for own in recwarn) == warns


@pytest.mark.parametrize("model", ["scorecard", "tree"])
def test_an_audit_with_a_cut_off_gives_notices_and_verifies(cli, model):
    write_rows(("alive", "dead"))
    assert cli(f"{FIT} --pos-label dead --model {model} --save-split")[0] == 0
    audit = "audit fit/model.json fit/held-out.csv --target status --group d --out audit"
    assert "needs --threshold" in cli(audit)[2]
    risks = rt.load("fit/model.json").predict(pd.read_csv("fit/held-out.csv").iloc[:, :4])
    extras = f"--train fit/training.csv --case {risks.argmax()} --notice patient"
    assert cli(f"{audit} --threshold 0.5 {extras}")[0] == 0
    findings = json.loads(Path("audit/findings.json").read_text("utf-8"))
    assert findings["adverse_rate"]["value"] == pytest.approx(np.mean(risks >= 0.5))
    assert [own["group"] for own in findings["follow_up"]["figures"]][:2] == ["All", "f"]
    notice = Path(f"audit/notice-{risks.argmax()}.html").read_text("utf-8")
    assert f"a score of {100 * risks.max():.0f} out of 100" in notice
    flagged = findings["follow_up"]["figures"][0]["event_rate_if_adverse"]["value"]
    assert re.search(rf"for a shorter time\. [^.]* {100 * flagged:.0f} ", notice)
    assert cli("verify audit fit/held-out.csv --train fit/training.csv")[0] == 0
    rows = pd.read_csv("fit/held-out.csv")
    rows.assign(days=rows["days"] + (rows.index == 3)).to_csv("changed.csv", index=False)
    assert cli("verify audit changed.csv")[0] == 1


@pytest.mark.parametrize("learner", [rt.ScorecardSurvival, rt.TreeSurvival])
@pytest.mark.parametrize("is_complete", [False, True])
def test_an_audit_in_python_allows_for_censoring(learner, is_complete, tmp_path):
    X, y = follow_up_table(1)
    y["event"] |= is_complete
    model = learner(horizon=15).fit(X, y)
    risks = model.predict(X)
    threshold = np.sort(risks)[len(X) // 2]
    audit = rt.audit(model, X, y, adverse=True, threshold=threshold, train=X, train_target=y)
    audit.save(tmp_path)
    findings = json.loads((tmp_path / "findings.json").read_text("utf-8"))
    assert ("performance" in findings) == is_complete
    flagged = risks >= threshold
    expected = rt.evaluate(model, X[flagged], y[flagged]).event_rate
    assert findings["follow_up"]["figures"][0]["event_rate_if_adverse"]["value"] == expected
    assert rt.verify(tmp_path, X, y, model=model, train=X)
    (case,) = audit.explain(X[flagged][:1])
    assert case.reasons
    for change in case.changes:
        assert model.predict(X[flagged][:1].assign(**change)) < threshold


def test_a_card_for_a_number(cli):
    X, y = write_rows()
    flags = "--target days --task numbers --ignore status --test-size 0"
    assert cli(f"fit rows.csv {flags} --model scorecard --out fit")[0] == 0
    assert cli(f"fit rows.csv {flags} --rules fit/rules.txt --out again")[0] == 0
    expected = rt.ScorecardRegressor().fit(X, y["time"]).predict(X)
    for folder in "fit", "again":
        assert rt.load(f"{folder}/model.json").predict(X) == pytest.approx(expected)


@pytest.mark.parametrize("flags", ["--follow-up days", "--ignore days --model scorecard"])
def test_similar_cases_of_a_model_that_leaves_a_column_of_categories_unused(cli, flags):
    write_rows()
    cli(f"fit rows.csv --target status {flags} --max-conditions 1 --test-size 0 --out fit")
    status, printed, _ = cli("explain fit/model.json rows.csv --row 1 --by cases --train rows.csv")
    assert status == 0
    assert "most like it" in printed
    assert "lacks" not in printed
    assert "'d'" not in printed


@pytest.mark.parametrize(("audited", "warns"), [("rows.csv", True), ("test.csv", False)])
def test_an_audit_knows_the_table_that_a_survival_model_was_fitted_on(cli, audited, warns):
    write_rows()
    write_rows(name="test.csv", seed=1)
    assert cli(f"{FIT} --test test.csv")[0] == 0
    status, printed, errors = cli(
        f"audit fit/model.json {audited} --target status --threshold 0.4 --out audit"
    )
    assert status == 0, errors
    assert ("the table that the model was fitted on" in printed) is warns
