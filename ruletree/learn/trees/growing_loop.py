"""The compiled loop that grows one piece of a tree: a subtree, up to a fixed amount of work."""

from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import allocating, compiled, inner, merged
from ruletree.columns.rows import Cells
from ruletree.learn.trees.categorical_split import (
    find_multiway_split,
    find_subset_split,
    tally_entries,
    tally_groups,
)
from ruletree.learn.trees.draft import Draft
from ruletree.learn.trees.numeric_split import find_density_split, find_numeric_split
from ruletree.learn.trees.partition import divide, partition, partition_unsorted
from ruletree.learn.trees.sorting import RankTable, SortedRows, sort_at_node
from ruletree.learn.trees.tallies import (
    DENSITY,
    EMPTY,
    GAIN_RATIO,
    LEFT,
    LISTED,
    SQUARED_ERROR,
    TOTAL,
    UNLISTED,
    WEIGHT_TOLERANCE,
    impurity,
    purity,
    rows_in,
    set_score,
    set_sum,
    two_way_information,
    two_way_purity,
)
from ruletree.model.trees.routing import NONE

ENTRIES_PER_PIECE = 2_000_000
"""Values scanned before `grow_piece` returns, so that threads share work and Ctrl-C is heard."""

# Columns are drawn by Park and Miller's generator, whose whole state is one number.
_MODULUS = 2**31 - 1
_MULTIPLIER = 48271


class PendingNode(NamedTuple):
    """A leaf that may still be split."""

    node: int
    depth: int
    seed: int  # Each node has its own, so the order in which nodes are grown does not matter.
    rows: SortedRows
    extents: np.ndarray | None  # For a density, the bounds of each column.


class Workspace(NamedTuple):
    """One thread's scratch arrays for scoring the columns at a node."""

    splits: np.ndarray  # Of SPLIT, one for each column.
    order: np.ndarray  # The order in which the columns are tried.
    tallies: np.ndarray
    groups: np.ndarray  # Of GROUP.
    routes: np.ndarray  # Column c's best grouping is routes[route_starts[c]:route_starts[c + 1]].
    route_starts: np.ndarray
    labels: np.ndarray  # A byte for each instance.


@compiled
def grow_piece(
    root: PendingNode,
    draft: Draft,
    work: Workspace,
    slots: np.ndarray,
    cells: Cells,
    y: np.ndarray,
    settings: np.record,
    log_table: np.ndarray,
    table: RankTable | None,
) -> tuple[int, int, list[PendingNode]]:
    """Grow `draft` from node 0, depth first, until it is full or the work is used up.

    A stack takes the place of recursion, so the loop can stop anywhere and hand back what is left.
    The largest child is pushed first and so waits longest. If 100 rows split into 70 and 30, the 30
    are finished first, and their copy of the entries is freed before the 70 make another. So the
    copies that are alive at once are together about as large as the root.

    With a `table`, columns are sorted where they are drawn. Without one, numba leaves that out.
    Returns the numbers of nodes and routes used, and the nodes that are still pending.
    """
    nodes, routes, stats, kept_splits = draft
    tallies, route_starts = work.tallies, work.route_starts
    pending = [root]
    may_split = _start_leaf(nodes[0], stats[0], root.rows.instances, y, tallies, settings)
    if not may_split or root.depth >= settings.max_depth:
        pending.pop()
    node_limit = len(nodes) - len(slots)
    route_limit = len(routes) - len(slots) * (kept_splits.shape[1] + 1)
    n_nodes, n_routes, budget = 1, 0, ENTRIES_PER_PIECE
    while len(pending) > 0 and budget > 0 and n_nodes <= node_limit and n_routes <= route_limit:
        at, depth, seed, rows, extents = pending.pop()
        node = nodes[at]
        budget -= len(rows.entries) + len(rows.instances)

        n_valid = _score_columns(rows, seed, extents, work, cells, settings, log_table, table)
        splits = work.splits[:n_valid]
        winner = _choose_split(splits, route_starts, settings)
        if winner == NONE:
            continue
        scale = stats[at, 1] if settings.criterion == SQUARED_ERROR else 1.0
        gain = (splits[winner]["gain"] + 1e-12) * scale
        if gain * node["weight"] / settings.total_weight < settings.min_decrease:
            continue
        n_routes = _keep_splits(
            node,
            kept_splits[at],
            splits,
            winner,
            scale,
            routes,
            n_routes,
            work.routes,
            route_starts,
        )
        node["first_child"] = n_nodes
        n_nodes += node["n_children"]

        divided, branches, destinations = divide(rows.instances, node, routes, cells)
        n_growing = largest = 0
        for branch in range(len(branches)):
            child = node["first_child"] + branch
            instances = divided[branches[branch]["start"] : branches[branch]["end"]]
            may_split = _start_leaf(nodes[child], stats[child], instances, y, tallies, settings)
            if may_split and depth + 1 < settings.max_depth:
                slots[n_growing]["branch"] = branch
                if len(instances) > largest:
                    slots[n_growing]["branch"], slots[0]["branch"] = slots[0]["branch"], branch
                    largest = len(instances)
                n_growing += 1
        if n_growing == 0:
            continue

        growing = slots[:n_growing]
        if table is None:
            unlisted_can_split = settings.sparse or settings.missing_takes_a_branch
            parts = partition(rows, divided, branches, destinations, growing, unlisted_can_split)
        else:
            parts = partition_unsorted(rows, divided, branches, growing, table.ranks)
        for slot in range(n_growing):
            branch = slots[slot]["branch"]
            child, child_seed = (
                node["first_child"] + branch,
                (seed * seed + branch) % (_MODULUS - 1),
            )
            box = _narrow_extents(extents, node, branch)
            pending.append(PendingNode(child, depth + 1, child_seed + 1, parts[slot], box))
    return n_nodes, n_routes, pending


@allocating
def _narrow_extents(extents: np.ndarray | None, node: np.void, branch: int) -> np.ndarray | None:
    if extents is None:
        return extents
    narrowed = extents.copy()
    narrowed[node["column"], 1 - branch] = node["threshold"]
    return narrowed


@inner
def _start_leaf(
    node: np.void,
    stats: np.ndarray,
    instances: np.ndarray,
    y: np.ndarray,
    tallies: np.ndarray,
    settings: np.record,
) -> bool:
    """Set a new leaf's weight and stats, and return whether it is impure and big enough to split.

    In regression, each row's `amount` is set to its weight times its outcome's z-score in the leaf.
    """
    weight = 0.0
    if settings.criterion != SQUARED_ERROR:
        for index in range(len(instances)):
            weight += instances[index]["weight"]
            stats[instances[index]["label"]] += instances[index]["weight"]
        is_mixed = True
        for label in range(tallies.shape[1] - 1):
            tallies[LEFT, label] = stats[label]
            is_mixed &= weight - stats[label] >= WEIGHT_TOLERANCE or settings.criterion == DENSITY
    elif len(instances) > 0:
        # Measured from one of the values, equal values give a variance of exactly zero.
        origin = y[instances[0]["row"]]
        offset = squares = 0.0
        for index in range(len(instances)):
            instance = instances[index]
            weight += instance["weight"]
            instance["amount"] = y[instance["row"]] - origin
            offset += instance["weight"] * instance["amount"]
        offset /= weight
        for index in range(len(instances)):
            deviation = instances[index]["amount"] = instances[index]["amount"] - offset
            squares += instances[index]["weight"] * (deviation * deviation)
        stats[0], stats[1] = origin + offset, squares / weight
        scale = np.sqrt(weight / squares) if squares > 0 else 0.0
        for index in range(len(instances)):
            instance = instances[index]
            instance["amount"] = instance["weight"] * instance["amount"] * scale
        is_mixed = stats[1] > 0
    else:
        is_mixed = False
    node["weight"] = tallies[LEFT, -1] = weight
    return is_mixed and rows_in(tallies, LEFT, settings) >= 2 * settings.min_leaf - WEIGHT_TOLERANCE


@inner
def _score_columns(
    rows: SortedRows,
    seed: int,
    extents: np.ndarray | None,
    work: Workspace,
    cells: Cells,
    settings: np.record,
    log_table: np.ndarray,
    table: RankTable | None,
) -> int:
    """Put the best split of each column that has one in `work.splits`, and count them.

    With `max_features`, columns are drawn until so many were tried and one has a valid split.
    """
    instances, all_entries, columns, starts = rows
    splits, order, tallies, groups, all_routes, route_starts, all_labels = work
    set_sum(tallies, TOTAL, EMPTY, EMPTY, 1.0)
    total, n_whole = 0.0, 0
    for index in range(len(instances)):
        instance = instances[index]
        tallies[TOTAL, np.uint32(instance["label"])] += instance["amount"]
        total += instance["weight"]
        all_labels[index] = instance["label"]
        n_whole += instance["weight"] == 1
    tallies[TOTAL, -1] = total
    # If all weights are 1, the search reads only these one-byte labels, which fit the CPU's cache.
    labels = all_labels[: n_whole if n_whole == len(instances) else 0]
    node_impurity = impurity(tallies, TOTAL, settings.criterion, log_table)
    for index in range(len(columns)):
        order[index] = index

    n_valid = 0
    for tried in range(len(columns)):
        if settings.max_features < len(columns):
            if tried >= settings.max_features and n_valid > 0:
                break
            seed = seed * _MULTIPLIER % _MODULUS
            drawn = tried + seed % (len(columns) - tried)
            order[tried], order[drawn] = order[drawn], order[tried]
        column = columns[order[tried]]
        if table is None:
            entries = all_entries[starts[order[tried]] : starts[order[tried] + 1]]
        else:
            entries = table.entries[: sort_at_node(instances, column, table)]
        has_unlisted = len(entries) < len(instances)
        if has_unlisted:
            tally_entries(tallies, LISTED, entries, 0, len(entries), instances)
        else:
            set_sum(tallies, LISTED, EMPTY, TOTAL, 1.0)
        set_sum(tallies, UNLISTED, TOTAL, LISTED, -1.0)

        split = splits[n_valid]
        split["column"], split["impurity"] = column, node_impurity
        split["n_children"] = split["threshold"] = 0  # A valid split has children.
        routes = all_routes[route_starts[column] : route_starts[column + 1]]
        split["route_start"] = route_starts[column] if len(routes) else NONE
        split["missing_branch"] = NONE
        places_missing = has_unlisted and settings.missing_takes_a_branch and not settings.sparse
        if extents is not None:
            find_density_split(split, entries, instances, total, extents[column], cells, settings)
        elif len(routes) == 0:
            find_numeric_split(
                split, entries, instances, labels, tallies, cells, settings, log_table
            )
        else:
            n_groups = tally_groups(entries, instances, tallies, groups)
            found = groups[: n_groups + (places_missing and settings.binary_categories)]
            if settings.binary_categories:
                find_subset_split(
                    split, found, places_missing, tallies, routes, settings, log_table
                )
                places_missing = False  # They were one of the groups.
            else:
                find_multiway_split(
                    split, found, has_unlisted, tallies, routes, settings, log_table
                )
        if places_missing:
            _try_missing_test(split, tallies, routes, settings, log_table)
        n_valid += split["n_children"] > 0
    return n_valid


@merged
def _try_missing_test(
    split: np.void,
    tallies: np.ndarray,
    routes: np.ndarray,
    settings: np.record,
    log_table: np.ndarray,
) -> None:
    """Replace a column's split by the test "is missing", if that is valid and no worse."""
    total = tallies[TOTAL, -1]
    sides = two_way_purity(tallies, LISTED, TOTAL, settings, log_table)
    gain = (sides - purity(tallies, TOTAL, settings.criterion, log_table)) / total
    if gain <= (settings.tolerance if settings.criterion == GAIN_RATIO else -np.inf):
        return
    if split["n_children"] > 0 and gain < split["gain"] - settings.tolerance:
        return
    information = two_way_information(tallies[LISTED, -1], total, total, log_table)
    set_score(split, gain, information, settings)
    split["threshold"] = 0.0 if len(routes) else np.inf
    split["missing_branch"] = 1
    for code in range(len(routes)):
        routes[code] = 0


@inner
def _choose_split(splits: np.ndarray, route_starts: np.ndarray, settings: np.record) -> int:
    """Return the position of the winning split, or NONE. Of equal ones the first wins."""
    least_gain = best = -np.inf
    if settings.criterion == GAIN_RATIO:
        # A tiny branch makes the ratio large, so only splits of at least average gain compete.
        total_gain, n_averaged = 0.0, 0
        for index in range(len(splits)):
            column = splits[index]["column"]
            if route_starts[column + 1] - route_starts[column] < settings.many_categories:
                total_gain += splits[index]["gain"]
                n_averaged += 1
        least_gain = total_gain / n_averaged - 1e-3 if n_averaged else np.inf
        best = 0.0
    winner = NONE
    for index in range(len(splits)):
        split = splits[index]
        if split["gain"] >= least_gain and split["score"] > best + settings.tolerance:
            winner, best = index, split["score"]
    return winner


@inner
def _keep_splits(
    node: np.void,
    kept: np.ndarray,
    splits: np.ndarray,
    winner: int,
    scale: float,
    routes: np.ndarray,
    n_routes: int,
    found_routes: np.ndarray,
    route_starts: np.ndarray,
) -> int:
    """Make the winner the node's test, and record it and the runners-up in `kept`.

    `scale` turns their scores into the outcome's units. Their category-to-branch tables are copied
    from `found_routes` to the end of `routes`, whose new used length is returned.
    """
    next_best = winner
    for rank in range(len(splits)):
        split = splits[next_best]
        start, split["route_start"] = split["route_start"], NONE
        # A multiway runner-up needs no routes.
        if start != NONE and (rank == 0 or split["n_children"] == 2):
            split["route_start"] = n_routes
            for index in range(start, route_starts[split["column"] + 1]):
                routes[n_routes] = found_routes[index]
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
        if rank < len(kept):
            kept[rank] = split
        if rank + 1 >= len(kept):
            break
        split["score"] = -np.inf
        for index in range(len(splits)):
            if splits[index]["score"] > splits[next_best]["score"]:
                next_best = index
    return n_routes
