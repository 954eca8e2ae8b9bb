"""Growing a random forest: trees on bootstrap samples, in parallel."""

import numpy as np

from ruletree._base.threads import thread_stream
from ruletree.columns.rows import Rows
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.draft import Draft, draft_to_tree
from ruletree.learn.trees.grower import Grower, GrowthSettings
from ruletree.learn.trees.sorting import (
    SortedRows,
    presort,
    rank_matrix,
    reweighted,
    reweighted_instances,
)
from ruletree.learn.trees.thresholds import place_thresholds
from ruletree.model.trees.forest import Forest
from ruletree.model.trees.routing import NONE

_MAX_SHARE_SORTED_AT_NODES = 0.25  # Of the columns. With more, keeping all sorted is quicker.


def grow_forest(
    training: LabelledRows,
    growth: GrowthSettings,
    n_trees: int,
    random: np.random.Generator,
    n_threads: int,
    *,
    may_sort_at_nodes: bool = False,
    is_scored: bool = True,
) -> tuple[Forest, float]:
    """Grow a random forest, and return it with its out-of-bag accuracy if it `is_scored`.

    Each row is scored by the vote of the trees that did not see it. `may_sort_at_nodes` allows a
    faster way to the same trees (see `sorting`), which takes extra time to compile.
    """
    rows = presort(training, n_threads, training.column_order())
    n_drawn = growth.max_features or len(rows.columns)
    draws_few = may_sort_at_nodes and n_drawn <= _MAX_SHARE_SORTED_AT_NODES * len(rows.columns)
    ranks = None
    is_complete = len(rows.entries) == len(rows.instances) * len(rows.columns)
    if draws_few and not training.rows.is_sparse and (is_complete or growth.missing == "branch"):
        ranks = rank_matrix(rows, training.rows.values.shape)
    grower = Grower(training, growth, ranks=ranks)
    sampler = StratifiedSampler(training)

    def bootstrap_rows(factors: np.ndarray) -> SortedRows:
        if ranks is None:
            return reweighted(rows, factors)
        instances = reweighted_instances(rows.instances, factors)
        columns = rows.columns
        if not is_complete:  # A column may have no value left.
            columns = columns[ranks[instances["row"]].max(axis=0)[columns] != NONE]
        return SortedRows(instances, rows.entries[:0], columns, rows.starts)

    def grow(random: np.random.Generator) -> tuple[Draft, np.ndarray]:
        """Grow a tree, and return it with the rows that it did not see."""
        draws = sampler.bootstrap(random)
        sample = bootstrap_rows(draws[rows.instances["row"]])
        draft = grower.grow(sample, seed=int(random.integers(1, 2**31 - 1)))
        place_thresholds(draft, sample.instances, grower.cells, "round")
        return draft, np.flatnonzero(draws == 0)

    values = training.rows.values
    by_row = values if training.rows.is_sparse else np.ascontiguousarray(values)
    trees = []
    votes = np.zeros((len(training), len(training.target.classes)), np.int64)
    for draft, unseen in thread_stream(grow, random.spawn(n_trees), n_threads):
        trees.append(draft_to_tree(draft, training))
        if is_scored:
            votes[unseen, trees[-1].encoded_predictions(Rows(by_row[unseen]))] += 1
    forest = Forest(training.schema, training.target, tuple(trees))
    weights = np.where(votes.any(axis=1), training.weights, 0)
    if not weights.any():
        return forest, np.nan
    return forest, float(np.average(votes.argmax(axis=1) == training.y, weights=weights))
