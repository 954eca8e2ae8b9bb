"""The compiled loop that grows one piece of a tree: a subtree, up to a fixed amount of work."""

from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import any_int, compiled, inner
from ruletree.columns.rows import Cells
from ruletree.learn.trees.best_split import SplitWorkspace, branch_seed, choose_split, score_columns
from ruletree.learn.trees.class_weights import count_rows
from ruletree.learn.trees.criteria import DENSITY, SQUARED_ERROR
from ruletree.learn.trees.draft import Draft
from ruletree.learn.trees.drawn_columns import RankTable, unsorted_branches
from ruletree.learn.trees.instances import count_classes, divide, standardise
from ruletree.learn.trees.partition import SortedRows, partition
from ruletree.learn.trees.settings import SplitSettings
from ruletree.learn.trees.tallies import WEIGHT_TOLERANCE
from ruletree.model.trees.routing import NONE, make_leaf

ENTRIES_PER_PIECE = 2_000_000
"""A piece ends after this much work, so that threads can share what is left and Ctrl-C is heard."""


class PendingNode(NamedTuple):
    """A leaf that may still be split."""

    node: int
    depth: int
    seed: int
    rows: SortedRows
    extents: np.ndarray  # For a density, the bounds of each column. Otherwise empty.


@inner
def _start_leaf(
    draft: Draft, at: int, instances: np.ndarray, depth: int, y: np.ndarray, settings: SplitSettings
) -> bool:
    """Describe a new leaf, and say whether it may be split."""
    node = draft.nodes[at]
    stats = draft.stats[at]
    make_leaf(node)
    for rank in range(settings.n_kept_splits):
        draft.splits[at, rank]["column"] = NONE
    if settings.criterion == SQUARED_ERROR:
        node["weight"] = standardise(instances, y, stats)
        is_mixed = stats[1] > 0
    else:
        node["weight"] = count_classes(instances, stats)
        is_mixed = True
        for class_weight in stats:
            if node["weight"] - class_weight < WEIGHT_TOLERANCE and settings.criterion != DENSITY:
                is_mixed = False
    n_rows = count_rows(stats, node["weight"], settings.rows_per_cost)
    is_large = n_rows >= 2 * settings.min_leaf - WEIGHT_TOLERANCE
    return is_mixed and is_large and depth < settings.max_depth


@inner
def _keep_splits(
    draft: Draft,
    at: int,
    splits: np.ndarray,
    winner: int,
    work: SplitWorkspace,
    n_routes: int,
    scale: float,
) -> int:
    """Make the winner the node's test, and record it and the runners-up.

    `scale` turns their scores into the target's own units. Returns the routes now in use.
    """
    node = draft.nodes[at]
    n_kept = draft.splits.shape[1]
    next_best = winner
    for rank in range(min(max(n_kept, 1), len(splits))):
        split = splits[next_best]
        if split["route_start"] != NONE:
            start = split["route_start"]
            split["route_start"] = NONE
            if rank == 0 or split["n_children"] == 2:  # A multiway runner-up needs no routes.
                split["route_start"] = n_routes
                for index in range(start, work.route_starts[split["column"] + 1]):
                    draft.routes[n_routes] = work.routes[index]
                    n_routes += 1
        if rank == 0:
            node["column"] = split["column"]
            node["threshold"] = split["threshold"]
            node["n_children"] = split["n_children"]
            node["route_start"] = split["route_start"]
            node["missing_branch"] = split["missing_branch"]
        split["impurity"] *= scale
        split["gain"] *= scale
        split["score"] *= scale
        if rank < n_kept:
            draft.splits[at, rank] = split
        split["score"] = -np.inf
        for index in range(len(splits)):
            if splits[index]["score"] > splits[next_best]["score"]:
                next_best = index
    return n_routes


@compiled
def grow_piece(
    root: PendingNode,
    draft: Draft,
    work: SplitWorkspace,
    cells: Cells,
    y: np.ndarray,
    settings: SplitSettings,
    log_table: np.ndarray,
    table: RankTable | None,
) -> tuple[int, int, list[PendingNode]]:
    """Grow `draft` from node 0, depth first, until it is full or the work is used up.

    With a `table`, columns are sorted where they are drawn. numba compiles only the way in use.
    Returns the numbers of nodes and routes used, and the nodes that are still pending.
    """
    pending = [root]
    if not _start_leaf(draft, any_int(0), root.rows.instances, root.depth, y, settings):
        pending.pop()
    max_branches = len(work.groups.codes)
    node_limit = len(draft.nodes) - max_branches
    route_limit = len(draft.routes) - max_branches * (settings.n_kept_splits + 1)
    n_nodes = 1
    n_routes = any_int(0)
    budget = ENTRIES_PER_PIECE
    while len(pending) > 0 and budget > 0 and n_nodes <= node_limit and n_routes <= route_limit:
        at, depth, seed, rows, extents = pending.pop()
        node = draft.nodes[at]
        budget -= len(rows.entries) + len(rows.instances)

        # Choose the node's test.
        n_valid = score_columns(rows, seed, extents, work, cells, settings, log_table, table)
        splits = work.splits[:n_valid]
        winner = choose_split(splits, work.route_starts, settings)
        if winner == NONE:
            continue
        scale = draft.stats[at, 1] if settings.criterion == SQUARED_ERROR else 1.0
        gain = (splits[winner]["gain"] + 1e-12) * scale
        if gain * node["weight"] / settings.total_weight < settings.min_decrease:
            continue
        n_routes = _keep_splits(draft, at, splits, winner, work, n_routes, scale)
        node["first_child"] = n_nodes
        n_nodes += node["n_children"]

        # Make its children. The largest goes first in `growing` and so waits longest, which
        # bounds the memory.
        divided, starts, destinations = divide(rows.instances, node, draft.routes, cells)
        growing = np.empty(any_int(node["n_children"]), np.int64)
        n_growing = largest_size = 0
        for branch in range(node["n_children"]):
            instances = divided[starts[branch] : starts[branch + 1]]
            if _start_leaf(draft, node["first_child"] + branch, instances, depth + 1, y, settings):
                growing[n_growing] = branch
                if len(instances) > largest_size:
                    growing[n_growing] = growing[0]
                    growing[0] = branch
                    largest_size = len(instances)
                n_growing += 1
        if n_growing == 0:
            continue

        # Queue those that may be split.
        unlisted_can_split = settings.sparse or settings.missing_takes_a_branch
        growing = growing[:n_growing]
        if table is None:
            parts = partition(rows, divided, starts, destinations, growing, unlisted_can_split)
        else:
            parts = unsorted_branches(rows, divided, starts, growing, table.ranks)
        for slot in range(n_growing):
            branch = growing[slot]
            child_extents = extents
            if settings.criterion == DENSITY:
                child_extents = extents.copy()
                child_extents[node["column"], 1 - branch] = node["threshold"]
            child = node["first_child"] + branch
            child_seed = branch_seed(seed, branch)
            pending.append(PendingNode(child, depth + 1, child_seed, parts[slot], child_extents))
    return n_nodes, n_routes, pending
