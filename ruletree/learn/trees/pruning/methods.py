"""The list of pruning methods.

A new method is a file with a function like `mdl.prune`, and a line in `PRUNING_METHODS`. If it has
a parameter, that is also a field of `PruningSettings`, and an option of the estimator.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ruletree.learn.trees.partition import SortedRows
from ruletree.learn.trees.presort import presort
from ruletree.learn.trees.pruning import (
    chi_square,
    cost_complexity,
    mdl,
    pessimistic,
    reduced_error,
)
from ruletree.learn.trees.pruning.bottom_up import collapse
from ruletree.learn.trees.pruning.task import PrunedTree, PruningTask


@dataclass(frozen=True)
class PruningMethod:
    prune: Callable[[PruningTask, SortedRows], PrunedTree]
    parameter: str | None = None
    """The estimator's parameter that only this method reads."""
    uses_validation: bool = False
    """Whether it compares losses on held-out rows. Then it takes `X_val`, and suits regression."""


PRUNING_METHODS = {
    "pessimistic": PruningMethod(pessimistic.prune, "confidence"),
    "chi_square": PruningMethod(chi_square.prune, "alpha"),
    "cost_complexity": PruningMethod(cost_complexity.prune, "ccp_alpha", True),
    "reduced_error": PruningMethod(reduced_error.prune, "validation_fraction", True),
    "mdl": PruningMethod(mdl.prune),
}


def grow_and_prune(task: PruningTask) -> PrunedTree:
    """The tree that the task's settings ask for."""
    columns = np.sort(task.training.column_order())  # A single tree's ties go to the first column.
    rows = presort(task.training, task.n_threads, columns)
    if task.settings.pruning is None:
        return PrunedTree(task.grow(rows), rows.instances)
    pruned = PRUNING_METHODS[task.settings.pruning].prune(task, rows)
    if task.training.target.classes:
        return replace(pruned, draft=collapse(pruned.draft))
    return pruned
