"""The pruning methods, and the forest against scikit-learn's, on the benchmark folds."""

from functools import partial

import numpy as np
import pandas as pd
from measure import in_fresh_process, timed, with_memory
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from tables import cross_validate, geometric_mean, tables

import ruletree as rt


def pruning_methods():
    print(f"{'pruning':16} accuracy  leaves")
    for method in "pessimistic", "chi_square", "reduced_error", "cost_complexity", "mdl", None:
        runs = [
            cross_validate(rt.TreeClassifier(pruning=method), X, y, folds)
            for _, X, y, folds in tables()
        ]
        leaves = geometric_mean(
            [np.mean([model.tree_.n_leaves for model in models]) for _, models in runs]
        )
        print(
            f"{method!s:16} {np.mean([accuracy for accuracy, _ in runs]):8.3f} {leaves:7.1f}",
            flush=True,
        )


def forests():
    lines = {}
    for name, X, y, folds in tables():
        encoded = pd.get_dummies(X, dtype=float)
        ours, theirs = (
            rt.ForestClassifier(n_jobs=2),
            RandomForestClassifier(n_jobs=2, random_state=0),
        )
        lines[name] = {
            "accuracy": cross_validate(ours, X, y, folds)[0],
            "peer accuracy": cross_validate(theirs, encoded, y, folds)[0],
            "cells": X.size,
        }
        # They take turns, so that a slow spell of the machine hits both.
        fits = partial(ours.fit, X, y), partial(theirs.fit, encoded, y)
        own, peer = np.median([[timed(fit)[0] for fit in fits] for _ in range(7)], axis=0)
        lines[name] |= {"fit s": own, "peer fit s": peer, "ratio": own / peer}
    table = pd.DataFrame(lines).T
    table.loc["mean"] = table.mean()
    print(table.round(3), flush=True)


def words(model):
    """Synthetic documents of 100 words, drawn by Zipf's law."""
    random, chances = np.random.default_rng(0), 1 / np.arange(1, 50_001)
    drawn = random.choice(50_000, (20_000, 100), p=chances / chances.sum())
    X = sparse.csr_array((np.ones(drawn.size), (np.repeat(np.arange(20_000), 100), drawn.ravel())))
    y = (X[:, 100:106].sum(axis=1) > 0) ^ (random.random(20_000) < 0.05)
    model.fit(X[:200], y[:200])
    seconds, megabytes, _ = with_memory(lambda: model.fit(X, y))
    print(f"{model!r} on 20,000 x 50,000 sparse: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    pruning_methods()
    forests()
    in_fresh_process(words, rt.TreeClassifier())
    in_fresh_process(words, rt.RuleClassifier())
