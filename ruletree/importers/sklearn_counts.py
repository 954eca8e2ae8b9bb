"""What a scikit-learn tree predicts at each node, and from how many rows."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def class_costs(estimator: DecisionTreeClassifier) -> np.ndarray:
    """For each node the weight of each class, with the original's class the heaviest."""
    shares = estimator.tree_.value[:, 0]
    costs = shares * estimator.tree_.weighted_n_node_samples[:, None]
    # Rounding can make a tie of shares that differ in their last bit.
    winners = shares.argmax(axis=1)
    is_lost = (costs / costs.sum(axis=1, keepdims=True)).argmax(axis=1) != winners
    costs[is_lost, winners[is_lost]] *= 1 + 1e-12
    return costs


def class_counts(estimator: DecisionTreeClassifier, costs: np.ndarray) -> np.ndarray | None:
    """For each node the rows of each class, if the tree has class weights that can be divided out.

    The tree keeps its rows only in total, and "balanced" weights not at all. But a node's rows are
    the sum of each class's cost over its weight, so the nodes together give the weights.
    """
    if estimator.class_weight is None or estimator.monotonic_cst is not None:
        return None
    sizes = estimator.tree_.n_node_samples
    if isinstance(estimator.class_weight, dict):
        weights = np.array([estimator.class_weight.get(label, 1) for label in estimator.classes_])
        rows_per_cost = np.divide(1, weights, np.zeros(len(weights)), where=weights > 0)
    else:
        rows_per_cost, _, rank, _ = np.linalg.lstsq(costs, sizes)
        if rank < costs.shape[1]:
            return None
    counts = costs * rows_per_cost
    whole = np.rint(counts).clip(0)
    if np.allclose(counts, whole, rtol=0, atol=1e-3) and np.all(whole.sum(axis=1) == sizes):
        return whole
    # Sample weights were used too. They stand for rows, but they hide "balanced" weights.
    return counts if isinstance(estimator.class_weight, dict) else None


def means_and_variances(estimator: DecisionTreeRegressor) -> np.ndarray:
    """For each node its prediction, and the variance, or NaN where the tree did not keep it."""
    original = estimator.tree_
    variances = np.full(original.node_count, np.nan)
    if estimator.criterion == "squared_error":
        variances = np.maximum(original.impurity, 0)
    return np.column_stack([original.value[:, 0], variances])
