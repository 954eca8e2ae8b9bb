"""Reduced-error pruning: the subtree that does best on validation rows."""

import numpy as np

from ruletree.data.sampling import StratifiedSampler
from ruletree.learn.trees.partition import SortedRows
from ruletree.learn.trees.presort import reweighted
from ruletree.learn.trees.pruning.bottom_up import cheapest_subtree
from ruletree.learn.trees.pruning.cost_complexity import CostComplexityPath
from ruletree.learn.trees.pruning.task import PrunedTree, PruningTask


def prune(task: PruningTask, rows: SortedRows) -> PrunedTree:
    if task.validation is None:
        validation = task.training
        sampler = StratifiedSampler(task.training)
        held_out = sampler.sample(task.random, task.settings.validation_fraction)
        if np.all(held_out[rows.instances["row"]] >= 1):  # Something must be left to grow on.
            held_out[:] = 0
        costs = validation.costs * held_out
        rows = reweighted(rows, 1 - held_out[rows.instances["row"]])
    else:
        validation = task.validation
        costs = validation.costs
    draft = task.grow(rows)
    losses = task.losses.on_validation(draft, validation, costs)
    path = CostComplexityPath(draft, task.losses.on_training(draft, task.training))
    errors = path.totals(losses, path.alphas()) / (costs.sum() or 1)
    return PrunedTree(cheapest_subtree(draft, losses), rows.instances, path.table(errors))
