import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import CANCER, LOANS, ROOT, boosted, loans

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

JARGON = r"(?i)probab|\brow\b|\bmodel\b|classifier|median|adverse|threshold|\brule\b|\bclass\b|%|≤"
GERMAN = ROOT / "examples/notice-de.toml"


@pytest.fixture(scope="module")
def lending():
    """Synthetic applicants, refused by a written policy."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "debt": random.integers(1, 100, 400) / 2,
            "income": random.integers(10, 90, 400).astype(float),
            "home": random.choice(["rent", "own"], 400),
            "age": random.integers(18, 80, 400),
        }
    )
    text = """IF debt > 40 AND home is rent THEN bad
              IF income is missing THEN bad
              IF income < 20 THEN bad
              IF age < 21 THEN bad
              OTHERWISE good"""
    policy = rt.with_labels(rt.parse_rules(text, X), units={"debt": "k€"})
    return rt.audit(policy, X, adverse="bad", sensitive_features="age", fixed=["income"])


def case_of(audit, **values):
    return audit.explain({"debt": 45.5, "income": 50, "home": "rent", "age": 40} | values)[0]


def test_an_applicant_reads_the_decision_the_reasons_and_the_named_changes(lending):
    decisions = {"bad": "We cannot offer you this loan.", "good": "Your loan is approved."}
    text = str(case_of(lending).notice("applicant", decisions=decisions, changeable=["debt"]))
    assert "We cannot offer you this loan." in text
    assert "Debt is 45.5 k€, which is higher than in most applications that we approve." in text
    assert "Home is “rent”, which counted against you." in text
    assert re.findall("- If .*", text) == ["- If “debt” were 40 k€ instead of 45.5 k€."]
    approved = str(case_of(lending, debt=3).notice("applicant", decisions=decisions))
    assert "Your loan is approved." in approved
    assert "Why" not in approved


def test_no_change_is_suggested_unless_a_column_is_named_and_would_do(lending):
    assert "would" not in str(case_of(lending).notice("applicant"))
    text = str(case_of(lending, income=15, debt=3).notice("applicant", changeable=["debt", "home"]))
    assert "Income is 15, which is lower than in most" in text
    assert "We found no change to “debt” and “home” alone" in text
    lacking = str(case_of(lending, income=np.nan, debt=3).notice("applicant"))
    assert "We have no information on “income”" in lacking


def test_a_sensitive_reason_is_given_and_the_sender_is_warned(lending):
    with pytest.warns(rt.RuletreeWarning, match="sensitive column 'age' is among the reasons"):
        text = str(case_of(lending, debt=3, age=19).notice("applicant", changeable=["debt"]))
    assert "Age is 19" in text
    with pytest.raises(rt.RuletreeError, match="'age' is sensitive"):
        case_of(lending, debt=3, age=19).notice("applicant", changeable=["age"])


def test_a_value_is_called_high_only_if_a_usual_one_would_be_better():
    X = pd.DataFrame(
        {"age": [*range(20, 50)] * 4 + [*range(50, 80)], "owner": [1] * 120 + [0] * 30}
    )
    policy = rt.parse_rules("IF age <= 60 AND owner <= 0 THEN bad\nOTHERWISE good", X)
    (case,) = rt.audit(policy, X, adverse="bad").explain({"age": 55, "owner": 0})
    text = str(case.notice("applicant"))
    assert "Owner is no, which counted against you." in text
    assert "higher" not in text


@pytest.mark.parametrize("learner", ["rules", "card", "boosted", "neighbours"])
@pytest.mark.sweep(quick=1)
def test_every_suggested_change_works_and_no_notice_has_a_statistical_term(learner):
    X, y = loans()
    model = {
        "rules": rt.RuleClassifier(),
        "card": rt.ScorecardClassifier(),
        "boosted": boosted(X),
        "neighbours": rt.KNNClassifier(),
    }[learner].fit(X[:700], y[:700].rename("risk"))
    audit = rt.audit(model, X[700:800], y[700:800].rename("risk"), adverse="bad")
    changes = []
    for row, case in enumerate(audit.explain(X[700:740]), 700):
        text = str(case.notice("applicant", changeable=["months", "amount"]))
        assert not re.search(JARGON, text + str(case.notice("patient")))
        for sentence in re.findall("- If .*", text):
            pairs = re.findall(r"“(.*?)” were (\S+)", sentence)
            change = {name: float(new.replace(",", "")) for name, new in pairs}
            assert change.keys() <= {"months", "amount"}
            changes.append(X.loc[row].to_dict() | change)
    assert set(model.predict(pd.DataFrame(changes))) == {"good"}


@pytest.fixture(scope="module")
def screening():
    """Synthetic patients."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"eGFR": random.normal(70, 15, 900).round()})
    y = pd.Series(
        random.random(900) < 1 / (1 + np.exp((X["eGFR"] - 45) / 10)), name="kidney failure"
    )
    return LogisticRegression().fit(X, y), X, y


@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_a_patient_reads_that_it_is_a_prediction_and_how_often_it_is_right(screening, prevalence):
    model, X, y = screening
    audit = rt.audit(model, X, y, adverse=True, threshold=0.15, prevalence=prevalence)
    flagged, cleared = (
        str(own.notice("patient")) for own in audit.explain(X[:2].assign(eGFR=[58, 90]))
    )
    is_flagged = model.predict_proba(X)[:, 1] >= 0.15
    risk = model.predict_proba(pd.DataFrame({"eGFR": [58]}))[0, 1]
    assert (
        "not a diagnosis. The program looks for signs of this outcome: kidney failure." in flagged
    )
    assert f"a score of {100 * risk:.0f} out of 100. Everyone with 15 or more" in flagged
    distances = np.abs(model.predict_proba(X)[:, 1] - risk).round(12)
    is_near = is_flagged & (distances <= np.sort(distances[is_flagged])[29])
    share = y[is_near].mean()
    assert share < y[is_flagged].mean() - 0.05  # She is near the cut-off, unlike most.
    if prevalence is None:
        assert (
            f"Of the {is_near.sum()} with a result closest to yours, {y[is_near].sum()} " in flagged
        )
    else:
        odds = prevalence / (1 - prevalence) * is_near[y].mean() / is_near[~y].mean()
        share = odds / (1 + odds)
    assert f"with a result like yours, we would expect about {100 * share:.0f} " in flagged
    assert "not been flagged" in cleared
    assert "1. eGFR is 58, which is lower than in most people who are not flagged." in flagged
    assert "instead" not in flagged


def test_a_score_is_never_rounded_across_the_cut_off(screening):
    model, X, _ = screening
    risk = model.predict_proba(X[:1])[0, 1]
    for threshold, is_flagged in (risk, True), (np.nextafter(risk, 1), False), (risk + 1e-4, False):
        (case,) = rt.audit(model, X, adverse=True, threshold=threshold).explain(X[:1])
        text = str(case.notice("patient"))
        score, cut_off = re.search(r"score of (\S+) .* with (\S+) or more", text).groups()
        assert case.is_adverse == is_flagged == (float(score) >= float(cut_off))
        assert "not been able to check" in text
        assert "close to that line" in text


def test_the_reviewer_reads_the_rule_and_the_cut_off(lending, screening):
    text = str(case_of(lending, income=15, debt=3))
    assert "Rule 3 gives" in text
    assert "probability" not in text  # Nothing has counted these rules.
    assert re.search(r"income < 20 +15\n", text)
    assert re.search(r"1 +debt \(k€\) > 40 +3\n", text)
    model, X, y = screening
    (case,) = rt.audit(model, X, y, adverse=True, threshold=0.15).explain(X[:1].assign(eGFR=58))
    assert "It is a prediction" in str(case)
    assert f"is {case.probabilities[True]:.2f}. The audit's cut-off is 0.15" in str(case)
    assert "The cut-off is 0.5" in str(rt.audit(model, X, y, adverse=True).explain(X[:1])[0])


@pytest.mark.filterwarnings("error:The wording")
def test_a_notice_is_translated_and_reworded(lending):
    case = case_of(lending)
    notice = case.notice("applicant", changeable="debt", wording=GERMAN)
    assert "Mit 40 k€ statt 45,5 k€ bei „debt“." in str(notice)
    assert '<html lang="de">' in notice.to_html()
    own = {"reasons": {"debt": "You owe {value}."}, "method": "", "closing": "One.\n\nTwo"}
    text = str(case.notice("applicant", wording=own))
    assert "You owe 45.5 k€." in text
    assert "computer" not in text
    assert "One.\n  Two\n\nThe information" in text
    with pytest.warns(rt.RuletreeWarning, match="leaves these in English: method"):
        case.notice("applicant", wording={k: v for k, v in notice.wording.items() if k != "method"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"template": "judge"}, "template must be"),
        ({"changeable": ["age"]}, "'age' is sensitive"),
        ({"changeable": ["income"]}, "holds 'income' fixed"),
        ({"changeable": ["dept"]}, "'debt'"),
        ({"template": "patient", "changeable": ["debt"]}, "suggests no change"),
        ({"decisions": {"refused": "No."}}, "decisions: .*'refused'"),
        ({"decisions": "No."}, "decisions must be a mapping"),
        ({"wording": {"titel": "x"}}, "'title'"),
        ({"wording": {"title": 3}}, "title must be text"),
        ({"wording": {"reason": "{name}"}}, "can have {column} and {value}"),
        ({"wording": {"reason": "{column.x} is"}}, "the blank {column.x}"),
        ({"wording": {"reason": "{ column }"}}, "the blank { column }"),
        ({"wording": {"reason": "{column} is {value"}}, "a stray {"),
        ({"wording": {"reasons": {"debt": "{{value}}"}}}, "a stray {"),
        ({"decisions": {"bad": "No {0!r}"}}, "can have none"),
        ({"wording": {"reasons": {"dept": "x"}}}, "reasons: .*'debt'"),
        ({"wording": LOANS}, "is not a TOML file"),
    ],
)
def test_a_bad_option_is_named(lending, options, message):
    with pytest.raises(rt.RuletreeError, match=message):
        case_of(lending).notice(**{"template": "applicant"} | options)


def test_the_command_writes_notices_that_the_audit_vouches_for(cli):
    cli("fit", LOANS, "--target", "class", "--model", "scorecard", "--out", "out")
    audit = ["audit", "out/model.json", LOANS, "--adverse", "bad", "--out", "audit"]
    assert "needs --case" in cli(*audit, "--notice", "patient").err
    assert "need --notice" in cli(*audit, "--changeable", "months").err
    flags = ["--case", 1, "--notice", "applicant", "--decision", "bad=No. See a.b/?c=d"]
    flags += ["--decision", "good=Yes. See a.b/?c=d"]
    assert cli(*audit, *flags, "--wording", GERMAN, "--changeable", "months").code == 0
    notice = Path("audit/notice-1.html")
    assert ". See a.b/?c=d" in notice.read_text("utf-8")
    assert cli("verify", "audit", LOANS).code == 0
    notice.write_text("Approved")
    assert "notice-1.html" in cli("verify", "audit", LOANS).out


def test_a_column_that_spells_out_a_sensitive_one_is_never_suggested():
    random = np.random.default_rng(0)
    origin = pd.Series(random.choice(list("abcde"), 300), name="origin")
    X = pd.get_dummies(origin, prefix="origin", dtype=int).assign(debt=random.random(300))
    policy = rt.parse_rules("IF origin_a > 0 AND debt > 0.5 THEN bad\nOTHERWISE good", X)
    audit = rt.audit(policy, X, adverse="bad", sensitive_features=origin)
    case = next(case for case in audit.explain(X) if case.is_adverse)
    with pytest.raises(rt.RuletreeError, match="'origin_a' is sensitive"):
        case.notice("applicant", changeable=["origin_a"])
    with pytest.warns(rt.RuletreeWarning, match="sensitive column 'origin_a' is among"):
        case.notice("applicant", changeable=["debt"])


def test_among_three_classes_nobody_is_compared_with_the_approved():
    X = pd.DataFrame({"a": [10] * 60 + [50] * 20 + [90] * 20})
    policy = rt.parse_rules("IF a > 70 THEN approve\nIF a > 30 THEN refuse\nOTHERWISE refer", X)
    refused, referred = rt.audit(policy, X, adverse="refuse").explain({"a": [50, 10]})
    assert "A is 50, which counted against you." in str(refused.notice("applicant"))
    assert "The result of your application is “refer”." in str(referred.notice("applicant"))


def test_a_patient_is_not_reassured_by_a_missing_test_or_by_training_rows():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"glucose": random.uniform(60, 200, 400), "age": random.uniform(20, 80, 400)})
    y = pd.Series(X["glucose"] + random.normal(size=400) * 20 > 140, name="diabetes")
    text = "IF glucose > 140 AND age > 20 THEN True\nOTHERWISE False"
    card = rt.parse_rules(text, X[:300], y[:300])
    audit = rt.audit(card, X[300:], y[300:], adverse=True, train=X[:300])
    with warnings.catch_warnings(action="ignore"):
        lacking, in_mmol = audit.explain({"glucose": [np.nan, 8.9], "age": [50, 50]})
        flattered = rt.audit(card, X, y, adverse=True, train=X[:300])
    with pytest.warns(rt.RuletreeWarning, match="no value for 'glucose'"):
        text = str(lacking.notice("patient"))
    assert "We had no information on “glucose”" in text
    (complete,) = audit.explain({"glucose": [100], "age": [50]})
    assert ["Of 100" in own for own in (str(complete.notice("patient")), text)] == [True, False]
    with pytest.warns(rt.RuletreeWarning, match="has 8.9, far outside"):
        assert "for “glucose” is unusual" in str(in_mmol.notice("patient"))
    with pytest.warns(rt.RuletreeWarning, match="too hopeful if it learnt from them"):
        rt.audit(card, X, y, adverse=True).explain(X[:1])[0].notice("patient")
    with pytest.warns(rt.RuletreeWarning, match="learnt from some of the audited rows"):
        assert "not been able to check" in str(flattered.explain(X[:1])[0].notice("patient"))


def test_a_new_patient_is_told_the_record_of_the_audited_rows(cli):
    flags = ["--target", "diagnosis", "--model", "scorecard", "--save-split", "--out", "out"]
    cli("fit", CANCER, *flags)
    pd.read_csv(CANCER)[:1].drop(columns="diagnosis").to_csv("new.csv", index=False)
    flags = ["--target", "diagnosis", "--adverse", "malignant", "--out", "audit"]
    flags += ["--cases-from", "new.csv", "--case", 0, "--notice", "patient"]
    assert cli("audit", "out/model.json", "out/held-out.csv", *flags).code == 0
    n_flagged = np.sum(pd.read_csv("audit/decisions.csv")["decision"] == "malignant")
    text = Path("audit/notice-0-of-new.html").read_text("utf-8")
    assert 30 <= int(re.search(r"Of the (\d+) with a result closest", text)[1]) < n_flagged
    assert "(diagnosis)" not in text


def test_numbers_are_short_unless_that_would_hide_the_change(lending):
    assert "Debt is 1,234,567.89 k€" in str(case_of(lending, debt=1234567.89).notice("applicant"))
    assert "Debt is 45.33333 k€" in str(case_of(lending, debt=136 / 3).notice("applicant"))
    text = str(case_of(lending, debt=40.0000000000001).notice("applicant", changeable="debt"))
    assert "were 40 k€ instead of 40.0000000000001 k€" in text


def test_an_approval_under_the_wording_of_a_refusal_is_warned_of(lending):
    with pytest.warns(rt.RuletreeWarning, match="is 'good', for which you gave no sentence"):
        case_of(lending, debt=3).notice("applicant", decisions={"bad": "No."})


def test_a_scale_that_is_cut_as_a_number_shows_its_labels(read, tmp_path):
    (tmp_path / "d.csv").write_text(
        "column,type,value labels\nlate,number,1=never; 2=once; 3=often"
    )
    rows = "\n".join(f"{late},{'bad' if late == 3 else 'good'}" for late in [1, 2, 3] * 20)
    table = read(f"late,risk\n{rows}", dictionary=tmp_path / "d.csv")
    X, y = table[["late"]], table["risk"]
    case = rt.audit(rt.RuleClassifier().fit(X, y), X, y, adverse="bad").explain(X)[2]
    assert "Late is “often”, which counted against you." in str(case.notice("applicant"))


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
def test_a_translation_without_the_sentences_on_similar_results_gets_none(screening):
    model, X, y = screening
    (case,) = rt.audit(model, X, y, adverse=True, threshold=0.15).explain(X[:1].assign(eGFR=58))
    wording = {"language": "de", "record_adverse": "Von {count} waren {with_it} krank."}
    text = str(case.notice("patient", wording=wording))
    is_flagged = model.predict_proba(X)[:, 1] >= 0.15
    assert f"Von {is_flagged.sum()} waren {y[is_flagged].sum()} krank." in text


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
def test_a_missing_value_is_no_sign_and_one_of_a_unit_is_singular():
    X = pd.DataFrame({"smoked": [1.0, 9, 0, 0] * 20, "pulse": [np.nan, 90, 60, 60] * 20})
    text = "IF smoked > 0 AND pulse is missing THEN ill\nOTHERWISE well"
    audit = rt.audit(rt.parse_rules(text, X), X, adverse="ill", units={"smoked": "years"})
    notice = str(audit.explain(X[:1])[0].notice("patient"))
    assert "1. Smoked is 1 year," in notice
    assert "2." not in notice
    assert "We had no information on “pulse”" in notice
