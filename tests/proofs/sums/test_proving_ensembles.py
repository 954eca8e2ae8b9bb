"""`prove` and `compare` on real boosters and forests, against brute force. All synthetic."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import xgboost
from ensembles import fitted, lgb
from small_ensembles import (
    EVERY_ROW,
    IS_COMPLETE,
    KINDS,
    KNOWN,
    NUMBERS,
    along,
    sample,
    small,
)

import ruletree as rt
from ruletree.proofs.sums import pairing, portfolio, solver

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


@pytest.fixture(params=["search", "solver"])
def seeds(request, monkeypatch):
    """Small problems never reach the solver, unless it is made to go first."""
    if request.param == "search":
        return range(3)
    monkeypatch.setattr(portfolio, "_ROUNDS_BEFORE_SOLVER", 0)
    monkeypatch.setattr(portfolio, "_FIRST_PASSES", 100_000)
    monkeypatch.setattr(pairing.CutPairings, "relaxation", pairing.CutPairings.problem)
    return range(1)


def has_pair(name, by_row, is_allowed, n_values, refutes):
    lines, allowed = along(name, by_row), along(name, is_allowed)
    return any(
        np.any(refutes(lines[:, a], lines[:, b]) & allowed[:, a] & allowed[:, b])
        for a, b in combinations(range(n_values), 2)
    )


def check_is_pair(pair, name):
    assert len(pair) == 2
    assert len(pair.drop(columns=name).drop_duplicates()) == 1


def scored(model, rows):
    return model.predict(rows.astype(EVERY_ROW.dtypes))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.sweep(quick=1)
def test_monotonicity_is_settled_as_by_brute_force(kind, seeds):
    verdicts = set()
    for seed, name, sign in product(seeds, NUMBERS, (1, -1)):
        model, X, predictions = small(kind, seed)
        is_complete = (seed + sign) % 3 == 1
        pos_label = KINDS[kind][1] - 1 if KINDS[kind][1] else None

        def risks(predictions, pos_label=pos_label):
            return predictions if pos_label is None else (predictions == pos_label) * 1

        options = {"X": X if seed == 2 else None, "complete_rows": is_complete}
        proof = rt.prove(model, monotonic_cst={name: sign}, pos_label=pos_label, **options)
        is_allowed = IS_COMPLETE | (not is_complete)
        n_values = len(KNOWN[name])
        is_refuted = has_pair(name, sign * risks(predictions), is_allowed, n_values, np.greater)
        assert proof.holds is (not is_refuted), (seed, name, sign)
        verdicts.add(proof.holds)
        if is_refuted:
            check_is_pair(proof.counterexample, name)
            assert proof.counterexample[name].is_monotonic_increasing
            assert sign * np.diff(risks(scored(model, proof.counterexample))) < 0
    assert verdicts == {True, False}


@pytest.mark.slow
def test_invariance_is_settled_as_by_brute_force(seeds):
    verdicts = set()
    for kind, seed, name in product(KINDS, seeds, ["sex", "home", "late"]):
        model, X, predictions = small(kind, seed)
        is_allowed = (EVERY_ROW["debt"] >= 3).to_numpy() & IS_COMPLETE
        options = {"ranges": {"debt": (3, 4)}, "complete_rows": True}
        proof = rt.prove(model, ignores=name, X=X if seed else None, **options)
        is_refuted = has_pair(name, predictions, is_allowed, len(KNOWN[name]), np.not_equal)
        assert proof.holds is (not is_refuted), (kind, seed, name)
        verdicts.add(proof.holds)
        if is_refuted:
            check_is_pair(proof.counterexample, name)
            assert proof.counterexample["debt"].between(3, 4).all()
            assert len(set(scored(model, proof.counterexample))) == 2
    assert verdicts == {True, False}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.sweep(quick=1)
def test_a_stated_claim_is_settled_as_by_brute_force(kind, seeds):
    verdicts = set()
    for seed, debt, years in product(seeds, (0, 3, 4), (0, 2)):
        model, _, predictions = small(kind, seed)
        premise = f"debt >= {debt} and late >= {min(debt, 3)} and years <= {years}"
        if n_classes := KINDS[kind][1]:
            conclusion, obeys = n_classes - 1, lambda found: found == KINDS[kind][1] - 1
        else:
            conclusion, obeys = "target > 1.5", lambda found: found > 1.5
        proof = rt.prove(model, f"IF {premise} THEN {conclusion}")
        assert proof.holds == obeys(predictions[EVERY_ROW.eval(premise)]).all(), (seed, premise)
        verdicts.add(proof.holds)
        if not proof:
            assert proof.counterexample.eval(premise).all()
            assert not obeys(scored(model, proof.counterexample)).any()
    assert verdicts == {True, False}


def test_a_monotone_sum_of_trees_that_are_not_monotone_is_proved():
    X = pd.DataFrame({"debt": np.repeat([0.0, 1.0, 2.0], 30)})
    options = {"max_depth": 1, "eta": 1, "lambda": 0, "base_score": 0, "nthread": 1}
    # The first tree overshoots, and the second falls back at the same cut.
    booster = xgboost.train(options, xgboost.DMatrix(X, 5 * (X["debt"] > 1)), 1)
    booster = xgboost.train(options, xgboost.DMatrix(X, 2 * (X["debt"] > 1)), 1, xgb_model=booster)
    ensemble = rt.import_model(booster)
    assert rt.prove(ensemble.trees[1], monotonic_cst={"debt": 1}).holds is False
    assert rt.prove(ensemble, monotonic_cst={"debt": 1}).holds is True


def test_a_constrained_booster_is_proved_and_a_free_one_refuted():
    free, _, X, y = fitted("lightgbm")
    constrained = lgb(monotone_constraints=[0, 0, 0, 0, 0, -1]).fit(X, y)
    assert rt.prove(constrained, monotonic_cst={"change": -1}, X=X).holds is True
    pair = rt.prove(free, monotonic_cst={"change": 1}, X=X).counterexample
    assert free.predict(pair).tolist() == [1, 0]


def test_hard_claims_are_settled_without_the_solver_too(monkeypatch):
    model, _, predictions = small("lightgbm", 0)
    monkeypatch.setattr(portfolio, "_ROUNDS_BEFORE_SOLVER", 0)
    monkeypatch.setattr(solver, "find_spec", lambda name: None)
    monkeypatch.setattr(portfolio, "solve", None)
    is_refuted = has_pair("home", predictions, IS_COMPLETE, 3, np.not_equal)
    assert rt.prove(model, ignores="home", complete_rows=True).holds is (not is_refuted)


def test_a_claim_is_unknown_when_time_runs_out():
    original, _, _, _ = fitted("lightgbm")
    assert rt.prove(original, ignores="sex", time_limit=1e-9).holds is None


def check_comparison(old, new, predictions, ranges):
    is_allowed = IS_COMPLETE.copy()
    for name, ends in ranges.items():
        is_allowed &= EVERY_ROW[name].between(*ends).to_numpy()
    comparison = rt.compare(old, new, ranges=ranges, complete_rows=True)
    assert comparison.equivalent == np.array_equal(*(own[is_allowed] for own in predictions))
    if not comparison.equivalent:
        row = comparison.counterexample
        assert scored(old, row) != scored(new, row)
    return comparison.equivalent


CORNERS = [{}, {"debt": (4, 4), "late": (3, 3), "years": (0, 0)}]


@pytest.mark.slow
def test_two_ensembles_are_compared_as_by_brute_force(seeds):
    verdicts = set()
    kinds = [("lightgbm", "one-hot"), ("xgboost", "forest"), ("number", "number")]
    kinds += [("three classes", "forest of three classes"), ("forest", "forest")]
    for (first, second), seed, ranges in product(kinds, seeds, CORNERS):
        old, _, before = small(first, seed)
        new, _, after = small(second, seed if seed % 2 else seed + 1)
        verdicts.add(check_comparison(old, new, (before, after), ranges))
    assert verdicts == {True, False}


def test_a_round_more_is_compared_as_by_brute_force(seeds):
    verdicts = set()
    for seed, rate in product(seeds, (0.5, 1e-9)):
        X, y = sample(seed)
        old = small("lightgbm", seed)[0]
        new = lgb(n_estimators=1, learning_rate=rate).fit(X, y, init_model=old.booster_)
        verdicts.add(check_comparison(old, new, [m.predict(EVERY_ROW) for m in (old, new)], {}))
    assert verdicts == {True, False}


@pytest.mark.parametrize("learner", [rt.RuleClassifier, rt.ScorecardClassifier, rt.TreeClassifier])
@pytest.mark.sweep(quick=1)
def test_an_ensemble_is_compared_with_our_own_models(learner):
    X, y = sample(1)
    own = learner().fit(X, y)
    booster, _, predictions = small("lightgbm", 1)
    both = own.predict(EVERY_ROW), predictions
    assert {check_comparison(own, booster, both, ranges) for ranges in CORNERS} == {True, False}


def test_a_comparison_of_ensembles_has_swap_sets_but_no_regions():
    X, y = sample(0)
    old, new = small("lightgbm", 0)[0], small("xgboost", 0)[0]
    comparison = rt.compare(old, new, X, y)
    assert comparison.equivalent is False
    assert not comparison.differences
    before, after = old.predict(X), new.predict(X)
    assert comparison.swaps.loc["0 → 1", "rows"] == np.sum(before < after) > 0
    assert comparison.swaps.loc["1 → 0", "rows"] == np.sum(before > after) > 0
