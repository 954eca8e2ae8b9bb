"""Scoring the columns at a node, and choosing among them."""

from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import inlined, inner
from ruletree.columns.rows import Cells
from ruletree.learn.trees.categorical_split import CategoryGroups, find_categorical_split
from ruletree.learn.trees.criteria import DENSITY, GAIN_RATIO, impurity
from ruletree.learn.trees.density_split import find_density_split
from ruletree.learn.trees.drawn_columns import RankTable, sort_column
from ruletree.learn.trees.instances import add_entries, add_instance
from ruletree.learn.trees.numeric_split import find_numeric_split
from ruletree.learn.trees.partition import SortedRows
from ruletree.learn.trees.settings import SplitSettings
from ruletree.learn.trees.tallies import LISTED, TOTAL, UNLISTED, add_tally, clear, set_difference
from ruletree.model.trees.routing import NONE

# Columns are drawn by Park and Miller's generator, whose whole state is one number.
_MODULUS = 2**31 - 1
_MULTIPLIER = 48271


class SplitWorkspace(NamedTuple):
    """One thread's scratch arrays."""

    splits: np.ndarray  # Of routing.SPLIT, one for each column.
    order: np.ndarray  # In which the columns are tried.
    tallies: np.ndarray
    groups: CategoryGroups
    routes: np.ndarray  # Column c's best grouping is routes[route_starts[c]:route_starts[c + 1]].
    route_starts: np.ndarray
    labels: np.ndarray  # A byte for each instance.


@inlined
def branch_seed(seed: int, branch: int) -> int:
    """Each node has a seed of its own, so the order in which nodes are grown does not matter."""
    return (seed * seed + branch) % (_MODULUS - 1) + 1


@inner
def score_columns(
    rows: SortedRows,
    seed: int,
    extents: np.ndarray,
    work: SplitWorkspace,
    cells: Cells,
    settings: SplitSettings,
    log_table: np.ndarray,
    table: RankTable | None,
) -> int:
    """Put the best split of each column that has one in `work.splits`, and count them."""
    instances = rows.instances
    tallies = work.tallies
    total = tallies[TOTAL]
    listed = tallies[LISTED]
    clear(total)
    n_whole = 0
    for index in range(len(instances)):
        add_instance(total, instances[index])
        work.labels[index] = instances[index]["label"]
        n_whole += instances[index]["weight"] == 1
    # Where no more is needed of an instance than its label, a large node's still fit the cache.
    labels = work.labels[: n_whole if n_whole == len(instances) else 0]
    node_impurity = impurity(total, settings.criterion, log_table)
    n_columns = len(rows.columns)
    order = work.order
    for index in range(n_columns):
        order[index] = index

    n_valid = 0
    for tried in range(n_columns):
        if settings.max_features < n_columns:
            if tried >= settings.max_features and n_valid > 0:
                break
            seed = seed * _MULTIPLIER % _MODULUS
            drawn = tried + seed % (n_columns - tried)
            order[tried], order[drawn] = order[drawn], order[tried]
        column = rows.columns[order[tried]]
        if table is None:
            entries = rows.entries[rows.starts[order[tried]] : rows.starts[order[tried] + 1]]
        else:
            entries = table.entries[: sort_column(instances, column, table)]
        clear(listed)
        if len(entries) == len(instances):
            add_tally(listed, total, 1.0)
        else:
            add_entries(listed, entries, instances)
        set_difference(tallies[UNLISTED], total, listed)

        split = work.splits[n_valid]
        split["column"] = column
        split["impurity"] = node_impurity
        split["n_children"] = 0  # Until a valid split is found.
        split["threshold"] = 0.0
        split["missing_branch"] = split["route_start"] = NONE
        routes = work.routes[work.route_starts[column] : work.route_starts[column + 1]]
        if settings.criterion == DENSITY:
            extent = extents[column]
            find_density_split(split, entries, instances, total[-1], extent, cells, settings)
        elif len(routes) == 0:
            find_numeric_split(
                split, entries, instances, labels, tallies, cells, settings, log_table
            )
        else:
            split["route_start"] = work.route_starts[column]
            find_categorical_split(
                split, entries, instances, tallies, work.groups, routes, settings, log_table
            )
        if split["n_children"] > 0:
            n_valid += 1
    return n_valid


@inner
def choose_split(splits: np.ndarray, route_starts: np.ndarray, settings: SplitSettings) -> int:
    """The position of the winning split, or NONE."""
    least_gain = best = -np.inf
    if settings.criterion == GAIN_RATIO:
        # A tiny branch makes the ratio large, so only splits of at least average gain compete.
        total_gain = 0.0
        n_averaged = 0
        for split in splits:
            n_categories = route_starts[split["column"] + 1] - route_starts[split["column"]]
            if n_categories < settings.many_categories:
                total_gain += split["gain"]
                n_averaged += 1
        if n_averaged == 0:
            return NONE
        least_gain = total_gain / n_averaged - 1e-3
        best = 0.0
    winner = NONE
    for index, split in enumerate(splits):
        if split["gain"] >= least_gain and split["score"] > best + settings.tolerance:
            winner = index
            best = split["score"]
    return winner
