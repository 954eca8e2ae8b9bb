"""Five-fold R² on ten tables with a numeric outcome, and the coverage of prediction intervals."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold
from tables import named_tables

import ruletree as rt

LEARNERS = {
    "card": rt.ScorecardRegressor(),
    "card-20": rt.ScorecardRegressor(max_conditions=20),
    "tree": rt.TreeRegressor(),
    "list": rt.RuleRegressor(),
    "k-NN": rt.KNNRegressor(),
    "kernel": rt.KernelRegressor(),
}


def one_fold(estimator, X, y, train, test):
    start = time.process_time()
    model = clone(estimator).fit(X.iloc[train], y[train])
    figures = {"seconds": time.process_time() - start, "r2": model.score(X.iloc[test], y[test])}
    for name, size in (
        ("scorecard_", "n_conditions"),
        ("rules_", "n_conditions"),
        ("tree_", "n_leaves"),
    ):
        if hasattr(model, name):
            figures["size"] = getattr(getattr(model, name), size)
    if hasattr(model, "prediction_interval"):
        low, high = model.prediction_interval(X.iloc[test])
        figures["coverage"] = np.mean((low <= y[test]) & (y[test] <= high))
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", default=list(LEARNERS), help=", ".join(LEARNERS))
    options = parser.parse_args()
    warnings.simplefilter("ignore", rt.RuletreeWarning)
    tables, lines = list(named_tables("numbers")), {}
    for learner in options.learners:
        lines[learner] = pd.DataFrame(
            one_fold(LEARNERS[learner], X, y, *rows)
            for _, X, y in tables
            for rows in KFold(5, shuffle=True, random_state=0).split(X)
        ).mean()
    print(pd.DataFrame(lines).T.round(4).to_string())
