"""Survival trees: a regression tree on smoothed log hazards, which is then counted on the times.

A few events place a split badly, so a row's outcome is mostly what a smooth model says of it. The
rest is its martingale residual, in which the tree finds the steps and interactions that the model
missed. A branch's sum of those is the numerator of the log-rank test.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from ruletree.data.training import LabelledRows
from ruletree.learn.trees.draft import Draft, draft_to_tree, with_shrunk_outputs
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.number.outcome import Number

_RESIDUAL_SHARE = 0.3


def as_numbers(training: LabelledRows, log_hazards: np.ndarray) -> LabelledRows:
    """Return the rows with the outcome to grow on. It is constant if the log hazards are all 0."""
    target, order = cast(FollowUp, training.target), training.order
    expected, has_event = target.exposures(training.y) * np.exp(log_hazards), training.y >= 0
    weights = training.weights[order]
    expected *= (weights @ has_event[order]) / (weights @ expected[order])
    residuals = (has_event - expected) / np.average(has_event[order], weights=weights)
    y = log_hazards + _RESIDUAL_SHARE * residuals * log_hazards.any()
    return replace(training, target=Number(target.name), y=y)


def survival_tree(draft: Draft, numbers: LabelledRows, training: LabelledRows) -> Tree:
    """Give a tree of the `numbers` each node's curve, and its risk under proportional hazards."""
    shape, order = draft_to_tree(draft, numbers), training.order
    y, weights = training.y[order], training.weights[order]
    leaves = shape.stopping_nodes(training.rows)[order]

    def rates(exposures: np.ndarray) -> np.ndarray:
        events, exposed = (np.bincount(leaves, weights * own) for own in (y >= 0, exposures))
        # One more event at the overall rate keeps a leaf without any from getting a rate of 0.
        return ((events + 1) / (exposed + exposed.sum() / events.sum()))[leaves]

    target = cast(FollowUp, training.target).refitted(y, weights, rates)
    rows_at = [np.flatnonzero(leaves == node) for node in range(shape.n_nodes)]
    for node in range(shape.n_nodes - 1, 0, -1):
        rows_at[shape.parents[node]] = np.append(rows_at[shape.parents[node]], rows_at[node])
    stats = np.array([target.stats_of_rows(y[rows], weights[rows]) for rows in rows_at])
    return with_shrunk_outputs(replace(shape, target=target, stats=stats))
