"""The search for a less discriminatory model, on synthetic applicants with a planted proxy."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import ruletree as rt
from ruletree._base.sampling_design import INDEPENDENT
from ruletree.reports.alternatives.approvals import approvals

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def applicants(seed, n_rows=1500, shift=1.5):
    """The district adds little to the risk, and much to the gap between the groups."""
    random = np.random.default_rng(seed)
    is_minority = random.random(n_rows) < 0.3
    X = pd.DataFrame(random.normal(size=(n_rows, 3)).round(1), columns=["debt", "late", "district"])
    X["district"] += shift * is_minority
    y = random.random(n_rows) < expit(X @ [1.2, 0.8, 0.35] - 1.5)
    return X.assign(group=np.where(is_minority, "b", "a")), y.map({True: "bad", False: "good"})


def search(X, y, estimator=None, **options):
    options = {"sensitive_features": "group", "adverse": "bad", "cv": 3} | options
    return rt.alternatives(estimator or rt.ScorecardClassifier(), X, y, **options)


@cache
def found():
    return search(*applicants(0), max_auc_loss=0.03)


def on_new_rows(model):
    X, y = applicants(9, 20_000)
    groups = X.pop("group")
    risks = model.predict_proba(X)[:, 0]
    rates = pd.Series(approvals(risks, 0.8, INDEPENDENT)).groupby(groups).mean()
    return roc_auc_score(y == "bad", risks), rates.min() / rates.max()


def test_rows_that_tie_at_the_edge_share_what_is_left():
    risks = np.array([1, 2, 2, 2, 3, np.inf])
    np.testing.assert_allclose(approvals(risks, 0.5, INDEPENDENT), [1, *[2 / 3] * 3, 0, 0])
    assert approvals(risks, 0.99, INDEPENDENT).tolist() == [1] * 5 + [0]


def test_the_best_model_is_more_equal_on_new_rows_as_its_figures_say():
    result = found()
    assert result.found
    assert result.gain.low > 0
    for name, model in ("plain", result.plain), ("chosen", result.best):
        auc, ratio = on_new_rows(model)
        assert auc == pytest.approx(result.held_out.loc[name, "auc"], abs=0.03)
        assert ratio == pytest.approx(result.held_out.loc[name, "ratio"], abs=0.06)
    assert on_new_rows(result.best)[1] > on_new_rows(result.plain)[1] + 0.05
    (loss,) = result.table.loc[result.table["is_best"], "auc_loss"]
    assert loss <= 0.03


def test_the_best_model_lacks_the_group_and_its_risks_and_share_hold():
    best, (X, y) = found().best, applicants(9, 20_000)
    assert np.array_equal(best.predict(X), best.predict(X.drop(columns="group")))
    assert "group" not in best.feature_names_in_
    assert np.mean(best.predict(X) == "good") == pytest.approx(0.8, abs=0.05)
    assert rt.evaluate(best, X, y).observed_over_expected == pytest.approx(1, abs=0.1)
    assert rt.prove(best, monotonic_cst={"district": 1, "debt": 1})


def test_the_record_is_saved_with_its_model(tmp_path):
    found().save(tmp_path)
    assert rt.load(tmp_path / "model.json").scorecard_ == found().best.scorecard_
    assert len(json.loads((tmp_path / "alternatives.json").read_bytes())["tried"]) > 10
    page = (tmp_path / "alternatives.html").read_text("utf-8")
    for text in "<svg", "What the alternative changes", "Who moves", "a legal question":
        assert text in page


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.sweep(quick=1)
def test_no_gain_is_claimed_where_the_groups_do_not_differ(seed):
    X, y = applicants(seed, 600, shift=0)
    result = search(X, y)
    assert not result.found
    assert "No alternative" in str(result)
    del X["group"]
    plain = rt.ScorecardClassifier().fit(X, y)
    assert np.array_equal(result.best.predict_proba(X), plain.predict_proba(X))


def test_where_the_only_predictor_differs_the_plain_fit_stands():
    X, y = applicants(0)
    X = X.assign(group=np.where(X["debt"] + X["late"] / 3 > 0.5, "b", "a"))[["debt", "group"]]
    result = search(X, y, max_auc_loss=0.001)
    assert result.best is result.plain
    assert "No alternative was found within 0.001" in str(result)


def test_the_modellers_own_parts_stay():
    X, y = applicants(1)
    cuts = {"district": [0, 1], "debt": [-0.5, 0.5, 1], "late": [0, 1]}
    estimator = rt.ScorecardClassifier(
        cuts=cuts, knockouts="IF late > 2 THEN bad", scaling=(600, 50, 20)
    )
    weights = np.random.default_rng(0).uniform(1, 2, len(y))
    result = search(X, y, estimator, sample_weight=weights, max_auc_loss=0.03)
    old, new = result.plain.scorecard_, result.best.scorecard_
    assert [own.conditions for own in new.rules] == [own.conditions for own in old.rules]
    assert rt.prove(new, "IF late > 2 THEN bad")
    assert on_new_rows(new)[1] > on_new_rows(old)[1] + 0.05
    X, y = applicants(9, 20_000)
    is_left = X["late"] <= 2
    scores = logit(new.predict_proba(X[is_left])[:, :1])
    slope = LogisticRegression().fit(scores, y[is_left] == "bad").coef_.item()
    assert slope == pytest.approx(1, abs=0.2)


@pytest.mark.slow
def test_a_list_is_searched_too():
    X, y = applicants(0, 900, shift=3)
    X["district"] += 2 * (y == "bad") * (X["group"] == "b")
    estimator = rt.RuleClassifier(max_rules=4, class_weight="balanced")
    result = search(X, y, estimator, max_auc_loss=0.2)
    assert result.found
    assert sum(rule.evidence.weight for rule in result.best.rules_.with_default) == 900


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": rt.TreeClassifier()}, "not TreeClassifier"),
        ({"adverse": "Bad"}, "adverse: .*'bad'"),
        ({"sensitive_features": np.arange(1500) < 9}, "two groups of at least 30"),
        ({"estimator": rt.ScorecardClassifier(include=["group"])}, "never enter a model"),
        ({"estimator": rt.ScorecardClassifier(knockouts="IF late > 0 THEN bad")}, "under approved"),
        ({"approved": 80}, "approved must be"),
        ({"estimator": rt.ScorecardClassifier(pos_label="good")}, "must be the adverse class"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(rt.RuletreeError, match=message):
        search(*applicants(0), **options)


def test_the_command_writes_the_record_and_a_model_that_scores(cli):
    X, y = applicants(0, 600)
    X.assign(copy=X["group"] == "b", y=y).to_csv("rows.csv", index=False)
    flags = "--target y --adverse bad --group group --cv 2 --out out"
    run = cli("alternatives", "rows.csv", *flags.split())
    assert "No model got “group” and “copy”" in run.out
    assert len(cli("predict", "out/model.json", "rows.csv").out.splitlines()) == 601
