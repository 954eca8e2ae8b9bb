"""C4.5's error-based pruning, with subtree raising (Quinlan, 1993, chapter 4)."""

from statistics import NormalDist

import numpy as np

from ruletree._base.compiled import any_int, compiled, inner
from ruletree.columns.rows import Cells
from ruletree.learn.trees.draft import Draft, collapse, compact
from ruletree.learn.trees.grower import Grower
from ruletree.learn.trees.partition import BRANCH, divide
from ruletree.learn.trees.sorting import INSTANCE
from ruletree.learn.trees.tallies import WEIGHT_TOLERANCE
from ruletree.model.trees.routing import NONE

_SIMPLER_WINS_WITHIN = 0.1 + WEIGHT_TOLERANCE

_Limit = tuple[float, float, np.ndarray]
"""The confidence level, its upper-tail z-score, and 1 / each class's weight."""


def prune_pessimistically(
    draft: Draft, instances: np.ndarray, grower: Grower, confidence: float
) -> Draft:
    """Prune a tree as C4.5 does, by an upper confidence limit on each node's training errors."""
    draft = collapse(draft)
    blends = np.any((draft.nodes["column"] != NONE) & (draft.nodes["missing_branch"] == NONE))
    shares_rows = bool(blends and np.isnan(grower.cells.data).any())
    limit = float(confidence), NormalDist().inv_cdf(1 - confidence), grower.rows_per_cost
    # Table order reads memory faster, and sums of whole weights are the same in any order.
    if not shares_rows and np.all(instances["weight"] % 1 == 0):
        instances = instances.take(np.argsort(instances["row"]))
    else:
        instances = instances.copy()
    n_nodes, n_classes = draft.stats.shape
    origins = np.arange(n_nodes)
    scratch = np.zeros(n_nodes), np.zeros(n_classes), np.empty(0, BRANCH)
    _prune_in_place(draft[:3], origins, instances, shares_rows, grower.cells, limit, scratch)
    return compact(draft._replace(splits=draft.splits[origins]))


@compiled
def _prune_in_place(
    tree: tuple[np.ndarray, ...],
    origins: np.ndarray,
    instances: np.ndarray,
    shares_rows: bool,
    cells: Cells,
    limit: _Limit,
    scratch: tuple[np.ndarray, ...],
) -> None:
    """From the bottom up, make each node a leaf, put its heaviest branch in its place, or keep it.

    Raising helps where a test only peels off a few rows, which the subtree below would decide just
    as well. With estimates of 7.0 errors as a leaf, 6.2 as it is and 6.25 with the branch raised,
    the branch is raised: it is simpler, and within 0.1. It then has all the node's rows, and is
    pruned again. `origins` gets for each node the one whose test it ends up with.
    """
    nodes, routes, stats = tree
    estimates, counts, undivided = scratch
    # A node is met twice: to divide its rows, and after its children. Then it has its branches.
    waiting = [(any_int(0), instances, undivided)]
    while len(waiting) > 0:
        at, instances, branches = waiting.pop()
        node = nodes[at]
        first = heaviest = any_int(node["first_child"])
        if len(branches) == 0:
            node["weight"], estimates[at] = _estimate_errors(
                stats[at], counts, 0.0, instances, limit
            )
            if node["column"] != NONE:
                divided, branches, _ = divide(instances, node, routes, cells)
                if not shares_rows:  # Then a deep path needs no copy of the rows at each level.
                    for index in range(len(instances)):
                        instances[index] = divided[index]
                    divided = instances
                waiting.append((at, instances, branches))
                for branch in range(len(branches)):
                    part = divided[branches[branch]["start"] : branches[branch]["end"]]
                    waiting.append((first + branch, part, undivided))
            continue

        as_subtree = 0.0
        for child in range(first, first + len(branches)):
            as_subtree += estimates[child]
            if nodes[child]["weight"] > nodes[heaviest]["weight"] - WEIGHT_TOLERANCE:
                heaviest = child
        cost_per_row = node["weight"] / _count_rows(stats[at], node["weight"], limit[2])
        as_leaf = as_raised = estimates[at]
        if nodes[heaviest]["column"] != NONE:
            # Send the node's rows down the heaviest branch. Where none is shared, those that are
            # there already need not move, and only the change in each leaf's estimate counts.
            stays = 0.0 if shares_rows else 1.0
            as_raised = stays * estimates[heaviest]
            arriving = instances
            if not shares_rows:
                start, end = branches[heaviest - first]["start"], branches[heaviest - first]["end"]
                arriving = np.empty(len(instances) - (end - start), INSTANCE)
                for index in range(len(arriving)):
                    arriving[index] = instances[index if index < start else index + end - start]
            descending = [(heaviest, arriving)]
            # More rows never lower an estimate (under class weights, seldom), so this may give up.
            while len(descending) > 0 and as_raised < as_subtree + cost_per_row:
                below, arriving = descending.pop()
                if len(arriving) > 0 and nodes[below]["column"] == NONE:
                    _, errors = _estimate_errors(counts, stats[below], stays, arriving, limit)
                    as_raised += errors - stays * estimates[below]
                elif len(arriving) > 0:
                    divided, parts, _ = divide(arriving, nodes[below], routes, cells)
                    for branch in range(len(parts)):
                        part = divided[parts[branch]["start"] : parts[branch]["end"]]
                        descending.append((nodes[below]["first_child"] + branch, part))
        margin = _SIMPLER_WINS_WITHIN * cost_per_row
        if as_leaf < as_subtree + margin and as_leaf < as_raised + margin:
            node["column"], node["n_children"] = NONE, 0
        elif as_raised < as_subtree + margin:
            nodes[at], origins[at] = nodes[heaviest], origins[heaviest]
            waiting.append((at, instances, undivided))
        else:
            estimates[at] = as_subtree


@inner
def _count_rows(costs: np.ndarray, total: float, rows_per_cost: np.ndarray) -> float:
    """Return the row count for class-weighted totals `costs`, or `total` without class weights."""
    n_rows = 0.0
    for label in range(len(rows_per_cost)):
        n_rows += costs[label] * rows_per_cost[label]
    return n_rows if len(rows_per_cost) else total


@inner
def _estimate_errors(
    costs: np.ndarray, start: np.ndarray, stays: float, instances: np.ndarray, limit: _Limit
) -> tuple[float, float]:
    """Estimate a leaf's errors, after setting `costs` to `stays * start` plus the rows' weights.

    Returns the instances' weight, and the upper limit on the leaf's errors. The error rate is a
    share of the cost, and its limit (Wilson's) is as wide as the real rows make it.
    """
    confidence, z, rows_per_cost = limit
    weight = total = majority = 0.0
    for label in range(len(costs)):
        costs[label] = stays * start[label]
    for index in range(len(instances)):
        costs[instances[index]["label"]] += instances[index]["weight"]
        weight += instances[index]["weight"]
    for label in range(len(costs)):
        total += costs[label]
        majority = max(majority, costs[label])
    n = _count_rows(costs, total, rows_per_cost)
    if n < WEIGHT_TOLERANCE:
        return weight, 0.0
    observed = (total - majority) / (total / n)
    errors = max(observed, 1.0)
    rate = min((errors + 0.5) / n, 1.0)
    spread = z * np.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
    upper = max(errors, n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n))
    if observed < 1:  # The approximation fails there, so interpolate from the exact limit for none.
        upper_for_none = n * (1 - confidence ** (1 / n))
        upper = upper_for_none + observed * (upper - upper_for_none)
    return weight, total / n * upper
