"""Tables that the tests share. All but the benchmark's and the bundled ones are synthetic."""

import json
import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ruletree as rt
from ruletree.data.training import learn_training
from ruletree.model.core.predictor import predictor_of

ROOT = Path(__file__).parents[1]
LOANS = ROOT / "examples/data/loans.csv"
CANCER = ROOT / "examples/data/breast-cancer.csv"
BENCHMARK = ROOT.parent / "shared/benchmark"
needs_benchmark = pytest.mark.skipif(not BENCHMARK.exists(), reason="../shared/benchmark is absent")
DATASETS = json.loads((BENCHMARK / "datasets.json").read_text()) if BENCHMARK.exists() else {}

ODD_NAMES = ["size (cm)", "size-cm", "x=1", "a&b <i>\"q\" 's' \\N", "two\nlines", "年齢 $_#%x{~^"]
ODD_CATEGORIES = [
    "a,b",
    "<b>&amp;",
    'say "hi"',
    "it's",
    "back\\slash\\",
    "日本語",
    "l1\nl2",
    "=1+1",
]


def lacking(what):
    """Skip, except in CI, where everything must run."""
    if os.environ.get("RULETREE_ALL_ENGINES"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def benchmark_table(name):
    about = DATASETS[name]
    texts = dict.fromkeys([*about["categorical"], about["target"]], str)
    table = pd.read_csv(
        BENCHMARK / f"data/{name}.csv", keep_default_na=False, na_values=[""], dtype=texts
    )
    return table.drop(columns=["fold", about["target"]]), table[about["target"]]


def loans():
    table = rt.read_table(LOANS)
    return table.drop(columns="class"), table["class"]


def mixed_table(seed, n_rows=300, missing=0.1, n_classes=3, odd=False):
    """Numbers of several scales and categories. With n_classes=0 the target is a number."""
    random = np.random.default_rng(seed)
    categories = ODD_CATEGORIES if odd else list("abcdefgh")
    codes = random.integers(0, 5, n_rows), random.integers(5, 8, n_rows)
    numbers = random.normal(size=(4, n_rows))
    columns = [
        numbers[0],
        np.round(numbers[1] * 3),
        numbers[2] * 1e-7,
        np.array(categories, object)[codes[0]],
        np.array(categories, object)[codes[1]],
        np.round(numbers[3] * 1e9, -6),
    ]
    X = pd.DataFrame(dict(zip(ODD_NAMES if odd else "uvwcdz", columns, strict=True)))
    hidden = random.random(X.shape) < missing
    score = numbers.sum(axis=0) + 2 * (codes[0] % 2) + 2 * (codes[1] == 6) + 3 * hidden[:, 0]
    score += random.normal(size=n_rows) / 2
    if n_classes:
        names = np.array(["mid", "low", "top", "x"][:n_classes], object)
        score = names[pd.qcut(score, n_classes, labels=False)]
    return X.mask(hidden), pd.Series(score, name="outcome")


GRADES = ["poor", "fair", "so-so", "good", "great", "it's top"]


def graded_table(seed, n_rows=300, missing=0.1):
    """The risk falls with an ordered grade, of which no row is "so-so"."""
    random = np.random.default_rng(seed)
    ranks = random.choice([0, 1, 3, 4, 5], n_rows)
    X = pd.DataFrame(
        {
            "grade": pd.Categorical.from_codes(ranks, GRADES, ordered=True),
            "state": random.choice(["CA", "NY", "TX", "WA"], n_rows),
            "debt": random.integers(0, 10, n_rows).astype(float),
        }
    )
    score = X["debt"] / 3 - ranks + (X["state"] == "CA") + random.normal(size=n_rows) / 2
    y = pd.Series(np.where(score > -0.5, "bad", "good"), name="outcome")
    return X.mask(random.random(X.shape) < missing), y


def random_rules(seed):
    """A list for `graded_table`, made of every kind of condition."""
    random = np.random.default_rng(seed)

    def some(categories):
        return random.choice(categories, random.integers(3), replace=False).tolist()

    def condition():
        column, operator, value = [
            ("grade", "<=", str(random.choice(GRADES))),
            ("grade", ">=", str(random.choice(GRADES))),
            ("grade", "in", some(GRADES)),
            ("grade", "not in", some(GRADES)),
            ("grade", None, None),
            ("state", "in", some(["CA", "NY", "TX", "WA"])),
            ("state", "not in", some(["CA", "NY", "TX", "WA"])),
            ("state", "not in", some(["CA", "NY", "TX", "WA"])),
            ("debt", "<=", 6),
            ("debt", ">", 3),
        ][random.integers(10)]
        missing = random.random() < 0.3
        operator = operator or ("is missing" if missing else "is known")
        return rt.Condition(column, operator, value, missing_passes=missing)

    rules = [
        rt.Rule([condition() for _ in range(random.integers(1, 4))], random.choice(["bad", "good"]))
        for _ in range(5)
    ]
    training = learn_training(*graded_table(0))
    return rt.RuleSet(rules, rt.Rule((), "good"), training.schema, training.target)


def every_graded_row():
    """Each row that `random_rules` can tell from another."""
    values = [*GRADES, None, "new"], ["CA", "NY", "TX", "WA", None, "ZZ"], [1, 5, 8, np.nan]
    return pd.DataFrame(product(*values), columns=["grade", "state", "debt"])


def probes(model, X, seed=0):
    """Rows on every threshold and one float to each side, with missing and unseen values."""
    random, rows = np.random.default_rng(seed), []
    rules = rt.to_rules(predictor_of(model))
    deciders = rules.apply(X)
    for index, rule in enumerate(rules):
        typical = X[deciders == index] if np.any(deciders == index) else X
        for condition in rule.conditions:
            column = rules.schema[condition.column]
            values = [None, "never seen"] if column.has_categories else [np.nan]
            if column.is_ordered or condition.operator == "not in":
                values += column.categories
            if condition.is_bound:
                cut = condition.threshold
                values += [cut, np.nextafter(cut, -np.inf), np.nextafter(cut, np.inf)]
            row = typical.iloc[random.integers(len(typical))].to_dict()
            rows += [row | {condition.column: value} for value in values]
    return pd.concat([pd.DataFrame(rows, columns=X.columns), X.iloc[:40]], ignore_index=True)


def boosted(X):
    texts = [name for name in X if X[name].dtype.kind not in "if"]
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(
        make_column_transformer((encoder, texts), remainder="passthrough"),
        HistGradientBoostingClassifier(max_iter=40, random_state=0),
    )


def leaf_shares(estimator, X):
    """What each row's leaf would predict without any shrinking."""
    tree = estimator.tree_
    return tree.raw_outputs[tree.stopping_nodes(tree.encode(X))]


def follow_up_table(seed, n_rows=400, odd=False, strength=0.4):
    """A synthetic table with proportional hazards, and whole times, so that many are tied."""
    X, score = mixed_table(seed, n_rows, n_classes=0, odd=odd)
    random = np.random.default_rng([seed, 1])
    times = np.ceil(random.exponential(20 * np.exp(-strength * (score - score.mean()))))
    ends = random.integers(1, 60, n_rows)
    return X, pd.DataFrame({"event": times <= ends, "time": np.minimum(times, ends)})


class OpaqueLogistic(LogisticRegression):
    """A model that cannot be imported, since it has a `predict` of its own, and so is sampled."""

    def predict(self, X):
        return super().predict(X)
