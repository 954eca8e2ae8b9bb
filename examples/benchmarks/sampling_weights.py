"""With sampling weights: how often noise gives rules, and how often an interval holds the truth.

All tables are synthetic. Run it as `sampling_weights.py noise|coverage|lists [TRIALS]`.
"""

import sys
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import ruletree as rt

N_ROWS = 800

WEIGHTS = {
    "none": lambda random, X, y: np.ones(len(y)),
    "2,000 to 40,000": lambda random, X, y: random.uniform(2000, 40000, len(y)),
    "lognormal, σ = 1": lambda random, X, y: random.lognormal(0, 1, len(y)),
    "lognormal, σ = 2": lambda random, X, y: random.lognormal(0, 2, len(y)),
    "a heavy stratum": lambda random, X, y: np.where(X["a"] > 1.5, 7.5, 0.75),
    "heavy events": lambda random, X, y: np.where(y, 4.5, 1),
    "light events": lambda random, X, y: np.where(y, 0.2, 1),
}
"""Each takes the columns, and which rows are events."""


def columns(random, n_rows):
    return pd.DataFrame(random.normal(size=(n_rows, 3)).round(2), columns=list("abc"))


def noise_trial(random, weigh, events_from=1.0):
    """Whether each learner finds anything in an outcome that the columns say nothing of."""
    X = columns(random, N_ROWS)
    numbers = random.normal(size=N_ROWS)
    y = numbers > events_from
    weights = weigh(random, X, y)
    written = rt.parse_rules("IF a > 1.5 THEN True OTHERWISE False", X, y, sample_weight=weights)

    def splits(pruning):
        tree = rt.TreeClassifier(pruning=pruning, max_depth=2, n_jobs=1)
        return tree.fit(X, y, weights).tree_.n_leaves > 1

    return {
        "list": len(rt.RuleClassifier(n_jobs=1).fit(X, y, weights).rules_) > 0,
        "for a number": len(rt.RuleRegressor(n_jobs=1).fit(X, numbers, weights).rules_) > 0,
        "scorecard": len(rt.ScorecardClassifier().fit(X, y, weights).scorecard_.rules) > 0,
        "p < 0.05": written[0].evidence.tests[0].p_value < 0.05,
        **{name: splits(name) for name in ("pessimistic", "chi_square", "mdl", "cost_complexity")},
    }


def patients(random, n_rows):
    """Columns, events, and a number that is an event's noise added to the column a."""
    X = columns(random, n_rows)
    noise = random.normal(size=n_rows)
    is_event = random.random(n_rows) < expit(1.5 * X["a"] + X["b"] - 2.2)
    return X, is_event.to_numpy(), X["a"] + noise, noise > 1


@cache
def population(weigh):
    """So many rows that their weighted figures are the true ones."""
    random = np.random.default_rng(2**31)
    X, y, numbers, is_high = patients(random, 400_000)
    weights = weigh(random, X, y)
    curve = LogisticRegression(C=1e9).fit(X[["a", "b"]], y, weights / weights.mean())
    offset = np.average(numbers - X["a"], weights=weigh(random, X, is_high))
    return X, y, weights, curve, offset


def holds_sensitivity(model, weigh):
    everyone, is_event, all_weights, *_ = population(weigh)
    truth = np.average(model.predict(everyone[is_event]), weights=all_weights[is_event])
    return model.sensitivity_low_ <= truth <= model.sensitivity_high_


def list_trial(random, weigh):
    """Whether the interval of a list's sensitivity holds the truth. This is the slow one."""
    X, y, *_ = patients(random, N_ROWS)
    rules = rt.RuleClassifier(min_sensitivity=0.9, max_rules=2, n_estimators=2, n_jobs=1)
    return {"list's sensitivity": holds_sensitivity(rules.fit(X, y, weigh(random, X, y)), weigh)}


def coverage_trial(random, weigh):
    """For each kind of interval, the share of those stated that hold the truth."""
    everyone, is_event, all_weights, curve, offset = population(weigh)
    X, y, numbers, is_high = patients(random, N_ROWS)
    weights = weigh(random, X, y)
    screen = rt.ScorecardClassifier(min_sensitivity=0.9, max_conditions=4).fit(X, y, weights)
    held = {"card's sensitivity": holds_sensitivity(screen, weigh)}

    card = rt.ScorecardClassifier().fit(X, y, weights).scorecard_
    sums = pd.DataFrame({"events": all_weights * is_event, "rows": all_weights})
    sums = sums.groupby(card.total(everyone)).sum()
    stated = card.totals_table().query("training_rows > 0")
    truths = (sums["events"] / sums["rows"]).reindex(stated.index)
    held["rate at a total"] = truths.between(
        stated["training_rate_low"], stated["training_rate_high"]
    ).mean()

    points = pd.DataFrame({"a": [-1.5, -0.5, 0, 1, 2], "b": 0.0})
    line = rt.KernelRegressor(degree=1, bandwidth=1, n_jobs=1)
    low, high = line.fit(X[["a", "b"]], numbers, weigh(random, X, is_high)).confidence_band(points)
    held["kernel band"] = (points["a"] + offset).between(low, high).mean()
    low, high = (
        line.set_params(family="binomial").fit(X[["a", "b"]], y, weights).confidence_band(points)
    )
    held["band of a risk"] = pd.Series(curve.predict_proba(points)[:, 1]).between(low, high).mean()
    return held


TRIALS = {"noise": noise_trial, "coverage": coverage_trial, "lists": list_trial}


def main(kind, n_trials=200):
    warnings.simplefilter("ignore", rt.RuletreeWarning)
    cells = {name: partial(TRIALS[kind], weigh=weigh) for name, weigh in WEIGHTS.items()}
    if kind == "noise":  # A tree splits more readily where the classes weigh alike.
        cells["none, 46% events"] = partial(cells["none"], events_from=0.1)
    lines = {
        name: pd.DataFrame(map(trial, map(np.random.default_rng, range(int(n_trials))))).mean()
        for name, trial in cells.items()
    }
    print((100 * pd.DataFrame(lines).T).round(1).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
