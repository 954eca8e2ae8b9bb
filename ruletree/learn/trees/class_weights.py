"""Scaling class weights, and converting class-weighted totals (costs) back to row counts.

A row's *cost* is its sample weight times its class's weight. Impurities, predictions
and errors are in costs. Whatever is about the amount of evidence is turned back into rows: the
minimum sizes, the penalty for a search, confidence limits, tests, and the counts that people read.
"""

from dataclasses import replace

import numpy as np

from ruletree.data.training import LabelledRows
from ruletree.learn.trees.tallies import WEIGHT_TOLERANCE


def with_scaled_class_weights(training: LabelledRows) -> LabelledRows:
    """Scale the class weights to an average cost near 1, which the tolerances assume.

    The factor is a power of two, so that ties stay exact. A class that is below those tolerances,
    both row by row and in total, costs nothing.
    """
    class_weights = training.class_weights
    if len(np.unique(class_weights)) <= 1:
        return replace(training, class_weights=np.ones(len(class_weights)))
    relative = np.ldexp(class_weights, -np.frexp(class_weights.max())[1])
    totals = relative * np.bincount(training.y, training.weights, len(relative))
    is_negligible = (relative < WEIGHT_TOLERANCE) & (totals < WEIGHT_TOLERANCE * totals.sum())
    relative[is_negligible] = 0
    mean_cost = totals.sum() / training.weights.sum()
    return replace(training, class_weights=np.ldexp(relative, -round(np.log2(mean_cost))))


def rows_per_cost_of(training: LabelledRows) -> np.ndarray:
    """Return 1 / each class's weight (0 for a weight of 0), or an empty array if all are 1."""
    class_weights = training.class_weights
    if np.all(class_weights == 1):
        return np.empty(0)
    return np.divide(1.0, class_weights, np.zeros(len(class_weights)), where=class_weights > 0)


def rows_by_class(class_costs: np.ndarray, training: LabelledRows) -> np.ndarray:
    """Divide each node's class totals by the class weights, giving row counts (0 for weight 0)."""
    rows_per_cost = rows_per_cost_of(training)
    if len(rows_per_cost) == 0:
        return class_costs
    counts = class_costs * rows_per_cost
    whole = np.rint(counts)
    return np.where(np.isclose(counts, whole, rtol=1e-9, atol=0), whole, counts)
