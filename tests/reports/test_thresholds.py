"""Comparing two classifiers at one threshold, and by their AUC."""

import numpy as np
import pytest
from ensembles import applicants, encoded, fitted_linear, lgb
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = applicants(seed=3)


@pytest.mark.parametrize(
    "make",
    [
        lambda: rt.ScorecardClassifier().fit(X, Y),
        lambda: rt.TreeClassifier(max_depth=3).fit(X, Y),
        lambda: lgb().fit(X, Y),
        lambda: fitted_linear("logistic")[0],
        lambda: fitted_linear("isotonic lightgbm")[0],
        lambda: encoded(GaussianNB()).fit(X, Y),
    ],
)
def test_a_threshold_moves_only_the_model_without_a_cut_off(make):
    old, new = rt.ScorecardClassifier(threshold=0.15).fit(X, Y), make()
    assert "Give a threshold" in str(rt.compare(old, new, X, Y))
    moved = rt.compare(old, new, X, Y, threshold=0.2).moved
    differs = old.predict(X) != (new.predict_proba(X)[:, 1] >= 0.2)
    assert moved.index.tolist() == np.flatnonzero(differs).tolist()


def test_the_change_in_auc_has_the_error_of_a_paired_bootstrap():
    models = [rt.ScorecardClassifier(max_conditions=size).fit(X, Y) for size in (4, 12)]
    found = rt.compare(*models, X, Y, max_differences=0).auc.difference
    old, new = (model.predict_proba(X)[:, 1] for model in models)
    draws = np.random.default_rng(0).integers(len(Y), size=(300, len(Y)))
    gains = [roc_auc_score(Y[at], new[at]) - roc_auc_score(Y[at], old[at]) for at in draws]
    assert found.value == pytest.approx(roc_auc_score(Y, new) - roc_auc_score(Y, old))
    assert (found.high - found.value) / 1.96 == pytest.approx(np.std(gains), rel=0.15)


def test_a_stated_threshold_of_one_half_is_kept():
    old, new = rt.ScorecardClassifier(threshold=0.5).fit(X, Y), lgb().fit(X, Y)
    change = rt.compare(old, new, X, threshold=0.2)
    assert "Here the new model gives 1 from a risk of 0.2." in str(change)
    assert len(change.moved) == np.sum(old.predict(X) != (new.predict_proba(X)[:, 1] >= 0.2))
