"""The probabilities of trees and lists hold on new rows. Every table but the loans is synthetic."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss
from support import leaf_shares, loans, mixed_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def noisy(seed, n_rows, intercept=-1.0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 6)).round(2), columns=list("abcdef"))
    return X, random.random(n_rows) < expit(X["a"] + 0.5 * X["b"] + intercept).to_numpy()


@pytest.mark.parametrize("estimator", [rt.TreeClassifier(), rt.RuleClassifier()], ids=repr)
def test_risks_from_a_small_table_beat_the_average(estimator):
    X_new, y_new = noisy(99, 5000)
    skills = []
    for seed in range(5):
        risks = estimator.fit(*noisy(seed, 250)).predict_proba(X_new)[:, 1]
        assert 0.02 < risks.min() <= risks.max() < 0.98
        skills.append(1 - np.mean((risks - y_new) ** 2) / y_new.var())
    assert np.mean(skills) > 0.05
    assert min(skills) > -0.01


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_leafs_class_is_that_of_its_counts_and_stays_the_likeliest(seed, n_classes):
    X, y = mixed_table(seed, n_classes=n_classes)
    model = rt.TreeClassifier(pruning=None).fit(X, y)
    probabilities, shares = model.predict_proba(X), leaf_shares(model, X)
    assert np.array_equal(probabilities.argmax(axis=1), shares.argmax(axis=1))
    assert np.array_equal(model.predict(X), model.classes_[shares.argmax(axis=1)])
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert probabilities.min() > 0 == shares.min()
    X_new, y_new = mixed_table(seed + 10, n_classes=n_classes)
    unshrunk = log_loss(y_new, 0.97 * leaf_shares(model, X_new) + 0.03 / n_classes)
    assert log_loss(y_new, model.predict_proba(X_new)) < unshrunk


def test_a_table_without_noise_is_hardly_shrunk():
    X, _ = noisy(0, 2000)
    model = rt.TreeClassifier().fit(X, (X["a"] > 0) & (X["b"] > 0))
    assert model.predict_proba(X).max(axis=1).min() > 0.995


def test_with_class_weights_a_probability_is_still_a_real_risk():
    model = rt.TreeClassifier(class_weight="balanced", max_depth=3).fit(*noisy(0, 3000, -3))
    X_new, y_new = noisy(1, 20_000, -3)
    flagged = model.predict(X_new)
    assert flagged.mean() > 0.2
    risks = model.predict_proba(X_new)[flagged, 1]
    assert risks.mean() == pytest.approx(y_new[flagged].mean(), abs=0.02)


def test_a_blend_decides_by_the_counts():
    X, y = mixed_table(0, n_classes=2)
    tree = rt.TreeClassifier(missing="fractional", pruning=None).fit(X, y).tree_
    rows = X.mask(np.random.default_rng(0).random(X.shape) < 0.4)
    unshrunk = tree.replaced(shrunk=None)
    assert np.array_equal(tree.predict(rows), unshrunk.predict(rows))
    assert [each.prediction for each in tree.explain(rows)] == tree.predict(rows).tolist()
    differs = tree.predict_proba(rows).argmax(axis=1) != unshrunk.predict_proba(rows).argmax(axis=1)
    assert "counts decide a blend" in tree.explain(rows[differs])[0].warnings[-1]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("estimator", [rt.TreeClassifier(), rt.RuleClassifier()], ids=repr)
def test_the_printed_probability_is_exactly_the_models(estimator, n_classes):
    X, y = mixed_table(1, n_classes=n_classes)
    rules = rt.to_rules(estimator.fit(X, y))
    printed = [float(text) / 100 for text in re.findall(r"probability ([\d.]+)%", str(rules))]
    likeliest = estimator.predict_proba(X).max(axis=1)
    assert set(likeliest.round(12)) == set(np.round(printed, 12))
    assert np.array_equal(
        rt.parse_rules(str(rules), X).predict_proba(X), estimator.predict_proba(X)
    )


def test_typed_rules_are_shrunk_less_than_learnt_ones():
    X, y = noisy(0, 300)
    learnt = rt.RuleClassifier(max_rules=1, max_rule_length=1).fit(X, y).rules_
    typed = rt.parse_rules(f"{learnt[0]}\nOTHERWISE {learnt.default}", X, y)
    assert np.array_equal(rt.recount(learnt, X, y).predict_proba(X), learnt.predict_proba(X))
    own = y[learnt.apply(X) == 0].mean()
    errors = [abs(rules[0].evidence.probabilities[1] - own) for rules in (typed, learnt)]
    assert errors[0] < 0.02 < errors[1]


def test_a_list_finds_a_weighted_rare_class_in_one_column_of_categories():
    X, y = loans()
    rules = rt.RuleClassifier(class_weight="balanced").fit(X[["savings"]], y).rules_
    assert set(rules.predict(X)) == {"bad", "good"}


def test_a_list_finds_a_trend_that_no_single_rule_would_prove():
    n_found = 0
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.normal(size=(150, 12))
        y = random.random(150) < expit(0.3 * X.sum(axis=1))
        n_found += len(rt.RuleClassifier().fit(X, y).rules_) > 0
    assert n_found >= 5


@pytest.mark.parametrize(
    ("n_events", "flags", "measured_on"),
    [
        (199, [], "cross-validated"),
        (200, [], "held-out"),
        (199, ["--test-size", 0.25], "held-out"),
        (199, ["--save-split"], "held-out"),
    ],
)
def test_fit_cross_validates_where_few_events_would_be_held_out(cli, n_events, flags, measured_on):
    X, _ = noisy(0, 500)
    X.assign(y=X["a"].rank(method="first") <= n_events).to_csv("rows.csv", index=False)
    run = cli("fit", "rows.csv", "--target", "y", "--model", "tree", "--out", "out", *flags)
    findings = json.loads(Path("out/report.json").read_bytes())
    assert findings["measured_on"] == measured_on
    is_on_all = findings["training_rows"] == 500
    assert ("too few to hold some out" in run.err) == is_on_all == (measured_on != "held-out")


def test_a_notice_cites_the_cross_validated_figures_until_the_card_is_edited(cli):
    X, y = noisy(0, 200)
    X.assign(y=np.where(y, "ill", "well")).to_csv("rows.csv", index=False)
    cli("fit", "rows.csv", "--target", "y", "--model", "scorecard", "--out", "out")
    (n_found, n_missed), (n_false, n_clear) = rt.load(
        "out/model.json"
    ).cross_validated_counts_.values
    figures = json.loads(Path("out/report.json").read_bytes())["figures"]
    assert (n_found + n_clear) / 200 == pytest.approx(figures["accuracy"]["value"])

    def notice():
        model = rt.load("out/model.json")
        audit = rt.audit(model, X, np.where(y, "ill", "well"), adverse="ill")
        return str(audit.explain(X[model.predict(X) == "ill"])[0].notice("patient"))

    assert n_missed > 0
    assert f"Of the {n_found + n_false} that were flagged, {n_found} turned" in " ".join(
        notice().split()
    )
    saved = json.loads(Path("out/model.json").read_bytes())
    saved["model"]["cut_off"] -= 1
    Path("out/model.json").write_text(json.dumps(saved))
    assert "not been able to check" in notice()
