"""C4.5's pruning: by an upper confidence limit on the errors, with subtree raising."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import allocating, any_int, compiled, inner
from ruletree.columns.rows import Cells
from ruletree.learn.trees.class_weights import count_rows
from ruletree.learn.trees.draft import Draft, compact
from ruletree.learn.trees.instances import INSTANCE, count_classes, divide
from ruletree.learn.trees.partition import SortedRows
from ruletree.learn.trees.pruning.bottom_up import collapse
from ruletree.learn.trees.pruning.task import PrunedTree, PruningTask
from ruletree.learn.trees.tallies import WEIGHT_TOLERANCE, add_tally, clear
from ruletree.model.trees.routing import NONE, make_leaf

_SIMPLER_WINS_WITHIN = 0.1 + WEIGHT_TOLERANCE


class _LimitSettings(NamedTuple):
    """What the confidence limit depends on, beside a leaf's counts."""

    confidence: float
    z: float  # The normal deviate that leaves `confidence` above it.
    rows_per_cost: np.ndarray


def prune(task: PruningTask, rows: SortedRows) -> PrunedTree:
    draft = collapse(task.grow(rows))
    cells = task.grower.cells
    blends = np.any((draft.nodes["column"] != NONE) & (draft.nodes["missing_branch"] == NONE))
    shares_rows = bool(blends and np.isnan(cells.data).any())
    confidence = float(task.settings.confidence)
    limit = _LimitSettings(
        confidence, NormalDist().inv_cdf(1 - confidence), task.grower.rows_per_cost
    )
    # Table order reads memory faster, and sums of whole weights are the same in any order.
    if not shares_rows and np.all(rows.instances["weight"] % 1 == 0):
        instances = rows.instances.take(np.argsort(rows.instances["row"]))
    else:
        instances = rows.instances.copy()
    origins = _prune_in_place(draft, instances, shares_rows, cells, limit)
    pruned = compact(draft._replace(splits=draft.splits[origins]))
    return PrunedTree(collapse(pruned), rows.instances)


@inner
def _estimated_errors(costs: np.ndarray, limit: _LimitSettings) -> float:
    """The upper limit on the errors of a leaf with these costs of each class.

    The error rate is a share of the cost, and its limit is as wide as the real rows make it.
    """
    total = majority = 0.0
    for cost in costs:
        total += cost
        majority = max(majority, cost)
    n_rows = count_rows(costs, total, limit.rows_per_cost)
    if n_rows < WEIGHT_TOLERANCE:
        return 0.0
    cost_per_row = total / n_rows
    return cost_per_row * _upper_limit((total - majority) / cost_per_row, n_rows, limit)


@inner
def _upper_limit(observed: float, n: float, limit: _LimitSettings) -> float:
    """The upper limit on the errors in `n` rows."""
    errors = max(observed, 1.0)
    z = limit.z
    rate = min((errors + 0.5) / n, 1.0)
    spread = z * np.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
    upper = max(errors, n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n))
    if observed >= 1:
        return upper
    # Below one error the normal approximation fails, so interpolate from the exact bound for none.
    upper_for_none = n * (1 - limit.confidence ** (1 / n))
    return upper_for_none + observed * (upper - upper_for_none)


@allocating
def _errors_if_raised(
    draft: Draft,
    top: int,
    instances: np.ndarray,
    are_added: bool,
    give_up_at: float,
    estimates: np.ndarray,
    cells: Cells,
    limit: _LimitSettings,
) -> float:
    """The estimate for the subtree at `top` with `instances` added to its own, or in their place.

    More rows never lower an estimate (under class weights, seldom), so this stops once it has
    passed `give_up_at`.
    """
    total = estimates[top] if are_added else 0.0
    counts = np.empty(draft.stats.shape[1])
    waiting = [(top, instances)]
    while len(waiting) > 0 and total < give_up_at:
        at, instances = waiting.pop()
        node = draft.nodes[at]
        if len(instances) == 0:
            continue
        if node["column"] == NONE:
            clear(counts)
            counted_already = 0.0
            if are_added:
                add_tally(counts, draft.stats[at], 1.0)
                counted_already = estimates[at]
            count_classes(instances, counts)
            total += _estimated_errors(counts, limit) - counted_already
        else:
            divided, starts, _ = divide(instances, node, draft.routes, cells)
            for branch in range(node["n_children"]):
                part = divided[starts[branch] : starts[branch + 1]]
                waiting.append((node["first_child"] + branch, part))
    return total


@allocating
def _without(instances: np.ndarray, start: int, end: int) -> np.ndarray:
    others = np.empty(len(instances) - (end - start), INSTANCE)
    for index in range(len(others)):
        others[index] = instances[index if index < start else index + end - start]
    return others


@compiled
def _prune_in_place(
    draft: Draft, instances: np.ndarray, shares_rows: bool, cells: Cells, limit: _LimitSettings
) -> np.ndarray:
    """From the bottom up, make each node a leaf, put its heaviest branch in its place, or keep it.

    With estimates of 7.0 as a leaf, 6.2 as it is and 6.25 with the branch raised, the branch is
    raised: it is simpler, and within 0.1. It then has all the node's rows, and is pruned again.
    Returns for each node the one whose test it now has.
    """
    nodes = draft.nodes
    stats = draft.stats
    estimates = np.zeros(len(nodes))
    origins = np.arange(len(nodes))
    # A node is met twice: to divide its rows, and after its branches. Then it has their starts.
    undivided = np.empty(0, np.int64)
    waiting = [(any_int(0), instances, undivided)]
    while len(waiting) > 0:
        at, instances, starts = waiting.pop()
        node = nodes[at]
        if len(starts) == 0:
            clear(stats[at])
            node["weight"] = count_classes(instances, stats[at])
            estimates[at] = _estimated_errors(stats[at], limit)
            if node["column"] != NONE:
                divided, starts, _ = divide(instances, node, draft.routes, cells)
                if not shares_rows:  # Then a deep path needs no copy of the rows at each level.
                    for index in range(len(instances)):
                        instances[index] = divided[index]
                    divided = instances
                waiting.append((at, instances, starts))
                for branch in range(node["n_children"]):
                    part = divided[starts[branch] : starts[branch + 1]]
                    waiting.append((node["first_child"] + branch, part, undivided))
            continue

        first = heaviest = any_int(node["first_child"])
        as_subtree = 0.0
        for child in range(first, first + node["n_children"]):
            as_subtree += estimates[child]
            if nodes[child]["weight"] > nodes[heaviest]["weight"] - WEIGHT_TOLERANCE:
                heaviest = child
        as_leaf = as_raised = estimates[at]
        cost_per_row = node["weight"] / count_rows(stats[at], node["weight"], limit.rows_per_cost)
        margin = _SIMPLER_WINS_WITHIN * cost_per_row
        give_up_at = as_subtree + cost_per_row
        if nodes[heaviest]["column"] != NONE:
            arriving = instances
            if not shares_rows:  # The branch's own rows stay where they are.
                branch = heaviest - first
                arriving = _without(instances, starts[branch], starts[branch + 1])
            as_raised = _errors_if_raised(
                draft, heaviest, arriving, not shares_rows, give_up_at, estimates, cells, limit
            )
        if as_leaf < min(as_subtree, as_raised) + margin:
            make_leaf(node)
        elif as_raised < as_subtree + margin:
            nodes[at] = nodes[heaviest]
            origins[at] = origins[heaviest]
            waiting.append((at, instances, undivided))
        else:
            estimates[at] = as_subtree
    return origins
