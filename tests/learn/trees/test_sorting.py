"""The two ways to put a node's rows in order. The rows are synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import ruletree as rt
from ruletree.data.training import learn_training
from ruletree.learn.trees import bagging
from ruletree.learn.trees.sorting import presort


def awkward_table(seed, n_rows):
    random = np.random.default_rng(seed)
    columns = {
        "normal": random.normal(size=n_rows),
        "nearly equal": -1 - random.integers(50, size=n_rows) * 2.0**-52,
        "signed zeros": random.choice([0.0, -0.0, 5e-324, -1e308, 1e308], n_rows),
        "mostly zero": random.poisson(0.1, n_rows) * random.random(n_rows),
        "whole": random.integers(-3, 3000, n_rows).astype(float),
        "category": random.choice(list("abcdefg"), n_rows),
        "constant": np.ones(n_rows),
        "rare": np.where(np.arange(n_rows) == 0, 1.0, np.nan),
    }
    X = pd.DataFrame(columns)
    X.iloc[:, :6] = X.iloc[:, :6].mask(random.random((n_rows, 6)) < 0.1 * (seed % 2))
    y = (X["normal"].fillna(1) + X["mostly zero"].fillna(0) > random.normal(size=n_rows)).astype(
        int
    )
    return X, y + (seed > 1) * (X["category"] == "a"), random.integers(3, size=n_rows)


@pytest.mark.parametrize("seed", range(4))
def test_presorting_gives_scipys_ranks(seed):
    X, y, _ = awkward_table(seed, 500)
    training = learn_training(X, y, class_weight={0: 0, 1: 1} if seed == 1 else None)
    rows = presort(training)
    for index, column in enumerate(rows.columns):
        values = training.rows.column(column)[rows.instances["row"]]
        (known,) = np.nonzero(~np.isnan(values))
        order = known[np.argsort(values[known], kind="stable")]
        entries = rows.entries[rows.starts[index] : rows.starts[index + 1]]
        ranks = values[order] if column == 5 else rankdata(values[order], "dense") - 1
        assert entries["instance"].tolist() == order.tolist()
        assert entries["rank"].tolist() == ranks.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_sorting_at_the_nodes_grows_the_same_forest(seed, monkeypatch):
    X, y, weights = awkward_table(seed, 6000 if seed == 0 else 400)
    forests = []
    for share in 1, 0:
        monkeypatch.setattr(bagging, "_MAX_SHARE_SORTED_AT_NODES", share)
        forests.append(rt.ForestClassifier(4).fit(X, y, weights).forest_)
    assert [str(tree) for tree in forests[0].trees] == [str(tree) for tree in forests[1].trees]
