import json

import numpy as np
import pytest
from released import FIXTURES, key_paths, visits
from sklearn.metrics import recall_score
from support import loans, mixed_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


@pytest.mark.parametrize(
    "options",
    [{"class_weight": "balanced"}, {"class_weight": {"bad": 6}}, {"min_sensitivity": 0.8}],
    ids=str,
)
@pytest.mark.slow
def test_weighted_rules_are_compared_with_rivals_that_flag_as_many_rows(options):
    X, y = loans()
    y = y.where(np.arange(1000) % 3 == 0, "good")  # So rare that an unweighted rival flags nobody.
    model = rt.RuleClassifier(pos_label="bad", **options).fit(X[:700], y[:700])
    report = rt.report(model, X[:700], y[:700], X[700:], y[700:])
    own, _, _, linear, card = report.to_dict()["comparison"]
    predicted = model.predict(X[700:])
    assert own["flagged"] == linear["flagged"] == np.mean(predicted == "bad") > 0.1
    assert own["recall"]["value"] == recall_score(y[700:], predicted, pos_label="bad")
    assert linear["recall"]["value"] > linear["flagged"]
    assert abs(card["flagged"] - own["flagged"]) < 0.15
    assert "as often as this model does" in report.to_html()


@pytest.mark.slow
def test_a_good_weighted_model_of_three_classes_is_said_to_beat_the_baseline():
    model = rt.RuleClassifier(class_weight="balanced").fit(*mixed_table(0, 600))
    assert rt.report(model, *mixed_table(0, 600), *mixed_table(1)).beats_baseline
    X, y = mixed_table(1)
    assert not rt.report(model, *mixed_table(0, 600), X, np.roll(y, 1)).beats_baseline


def test_a_report_counts_its_own_rows_for_a_model_whose_threshold_was_edited(tmp_path):
    rows = rt.read_table(FIXTURES / "format-1/rows.csv")
    X, y = rows.drop(columns="outcome"), rows["outcome"]
    saved = json.loads((FIXTURES / "format-1/rules.json").read_bytes())
    condition = next(
        condition
        for rule in saved["model"]["rules"]
        for condition in rule["conditions"]
        if {"above", "at_most"} & condition.keys()
    )
    (bound,) = {"above", "at_most"} & condition.keys()
    condition[bound] = float(X[condition["column"]].quantile(0.15))
    (tmp_path / "model.json").write_text(json.dumps(saved))
    model = rt.load(tmp_path / "model.json")
    counts = np.bincount(model.rules_.apply(X), minlength=len(model.rules_) + 1).tolist()
    assert counts != [rule.evidence.weight for rule in model.rules_.with_default]
    report = rt.report(model, X, y, X, y)
    assert [line["training_weight"] for line in report.to_dict()["rules"]] == counts
    assert "it was edited, or fitted on others" in report.to_html()
    assert "How each rule was simplified" not in report.to_html()  # Those tests are outdated.
    fitted = rt.load(FIXTURES / "format-1/rules.json")
    assert "How each rule was simplified" in rt.report(fitted, X, y, X, y).to_html()


@pytest.mark.parametrize("version", [1, 2])
def test_a_report_has_every_key_of_a_released_format(version):
    X, table = visits()
    y = table["outcome"]
    model = rt.load(FIXTURES / "format-1/full-audit/model.json")
    released = json.loads((FIXTURES / f"format-{version}/reports/rules.json").read_bytes())
    assert released["version"] == version
    found = rt.report(model, X[:150], y[:150], X[150:], y[150:]).to_dict()
    assert key_paths(released) - key_paths(found) == set()
