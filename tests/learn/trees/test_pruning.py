from dataclasses import replace
from itertools import product
from math import comb, factorial, log2, prod

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from support import mixed_table

import ruletree as rt

SMALL = {"criterion": "gini", "max_depth": 4, "min_samples_leaf": 4}


def table(seed, n_classes=2):
    X, y = mixed_table(seed, 150, missing=0, n_classes=n_classes)
    return X[["u", "v", "w", "d"]], y


def subtrees(tree, node=0):
    """The leaves of every way to prune below a node."""
    children = [subtrees(tree, child) for child in tree.children(node)]
    return [[node]] + [
        [leaf for part in choice for leaf in part] for choice in product(*children) if children
    ]


def leaves(tree):
    return [node for node in range(tree.n_nodes) if not tree.children(node)]


@pytest.mark.parametrize("price", [0, 0.003, 0.01, 0.03, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_cost_complexity_equals_brute_force(seed, price):
    X, y = table(seed)

    def cost(tree, ends):
        errors = (tree.stats.sum(axis=1) - tree.stats.max(axis=1))[ends].sum()
        return round(errors / len(y) + price * len(ends), 12), len(ends)

    full = rt.TreeClassifier(pruning=None, **SMALL).fit(X, y).tree_
    pruned = rt.TreeClassifier(pruning="cost_complexity", ccp_alpha=price, **SMALL).fit(X, y).tree_
    assert cost(pruned, leaves(pruned)) == min(cost(full, ends) for ends in subtrees(full))


@pytest.mark.parametrize("seed", range(5))
def test_mdl_equals_brute_force_on_the_stated_code(seed):
    X, y = table(seed)

    def bits(tree, ends, node=0):
        counts = [int(count) for count in tree.stats[node]]
        if node in ends:
            orders = factorial(sum(counts)) // prod(map(factorial, counts))
            return 1 + log2(comb(sum(counts) + 1, 1)) + log2(orders)
        cut = 0 if tree.nodes["column"][node] == 3 else log2(sum(counts) - 1)
        return 1 + log2(4) + cut + sum(bits(tree, ends, child) for child in tree.children(node))

    full, pruned = (
        rt.TreeClassifier(pruning=method, **SMALL).fit(X, y).tree_ for method in (None, "mdl")
    )
    best = min(subtrees(full), key=lambda ends: bits(full, ends))
    ruled = {full.node_outputs[leaf].argmax() for leaf in best}
    assert len(ruled) == 2
    assert bits(pruned, leaves(pruned)) == pytest.approx(bits(full, best))


@pytest.mark.parametrize("learner", [rt.TreeClassifier, rt.TreeRegressor])
@pytest.mark.parametrize("seed", range(3))
def test_reduced_error_equals_brute_force(learner, seed):
    is_regression = learner is rt.TreeRegressor
    (X, y), (X_val, y_val) = (table(s, 0 if is_regression else 2) for s in (seed, seed + 10))
    options = SMALL | ({"criterion": "squared_error"} if is_regression else {})

    def loss(predicted, actual):
        return np.sum((predicted - actual) ** 2 if is_regression else predicted != actual)

    full = learner(pruning=None, threshold="midpoint", **options).fit(X, y).tree_
    rows, rules = (
        full.schema.encode(X_val),
        {v.node: full.node_rule(v.node, v.box) for v in full.walk()},
    )
    losses = {
        node: loss(rule.prediction, y_val[rule.matches(rows, full.schema)])
        for node, rule in rules.items()
    }
    pruned = learner(pruning="reduced_error", threshold="midpoint", **options)
    pruned = pruned.set_params(min_samples_leaf=options.get("min_samples_leaf", 2))
    pruned = replace(pruned.fit(X, y, X_val=X_val, y_val=y_val).tree_, shrunk=None)
    least = min(sum(losses[leaf] for leaf in ends) for ends in subtrees(full))
    assert loss(pruned.predict(X_val), y_val) == pytest.approx(least)


@pytest.mark.parametrize("seed", range(3))
def test_chi_square_leaves_only_significant_last_splits(seed):
    X, y = mixed_table(seed, 600)
    tree = rt.TreeClassifier(pruning="chi_square", alpha=0.01).fit(X, y).tree_
    assert 5 < tree.n_nodes < rt.TreeClassifier(pruning=None).fit(X, y).tree_.n_nodes
    for node in range(tree.n_nodes):
        if (children := list(tree.children(node))) and set(children) <= set(leaves(tree)):
            counts = tree.stats[children]
            assert (
                chi2_contingency(counts[counts.any(axis=1)][:, counts.any(axis=0)], False).pvalue
                < 0.01
            )


def test_chi_square_keeps_a_weak_split_above_a_strong_one():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 20)
    assert (
        rt.TreeClassifier(criterion="gain", pruning="chi_square")
        .fit(X, X[:, 0] ^ X[:, 1])
        .tree_.n_leaves
        == 4
    )


@pytest.mark.parametrize("pruning", ["cost_complexity", "reduced_error"])
def test_validation_finds_a_step_in_noise_whatever_the_row_order(pruning):
    random = np.random.default_rng(0)
    X = random.normal(size=(800, 3))
    y, order = 4 * (X[:, 0] > 0) + random.normal(size=800), random.permutation(800)
    model = rt.TreeRegressor(pruning=pruning).fit(X, y)
    path = model.pruning_path_
    assert path["n_leaves"][path["validation_error"].idxmin()] == 2
    assert path["training_error"].is_monotonic_increasing
    assert str(rt.TreeRegressor(pruning=pruning).fit(X[order], y[order]).tree_) == str(model.tree_)
