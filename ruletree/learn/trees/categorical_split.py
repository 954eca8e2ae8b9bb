"""The best split of one categorical column: a branch for each category, or two subsets."""

from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import allocating, inner
from ruletree.learn.trees.criteria import GAIN_RATIO, purity, xlogx
from ruletree.learn.trees.instances import add_entries
from ruletree.learn.trees.settings import SplitSettings
from ruletree.learn.trees.split_scores import (
    can_be_leaf,
    cost_per_row,
    set_score,
    try_missing_test,
    two_way_information,
)
from ruletree.learn.trees.tallies import (
    LEFT,
    LISTED,
    RIGHT,
    TOTAL,
    UNLISTED,
    WEIGHT_TOLERANCE,
    add_tally,
    clear,
    set_difference,
)
from ruletree.model.trees.routing import NONE

MAX_FOR_ALL_SUBSETS = 10
"""With three or more classes, every subset is tried up to this many categories in a node."""


class CategoryGroups(NamedTuple):
    """Room for a node's rows grouped by category. Missing values may form one more group."""

    tallies: np.ndarray
    codes: np.ndarray
    sides: np.ndarray  # In a split into two subsets, 0 or 1.


@inner
def _tally_groups(entries: np.ndarray, instances: np.ndarray, groups: CategoryGroups) -> int:
    """Fill in a group for each category that is present, and return their number."""
    n_groups = start = 0
    while start < len(entries):
        code = entries[start]["rank"]
        end = start
        while end < len(entries) and entries[end]["rank"] == code:
            end += 1
        clear(groups.tallies[n_groups])
        add_entries(groups.tallies[n_groups], entries[start:end], instances)
        groups.codes[n_groups] = code
        n_groups += 1
        start = end
    return n_groups


@inner
def _group_for_missing(
    groups: CategoryGroups,
    n_groups: int,
    has_missing: bool,
    tallies: np.ndarray,
    settings: SplitSettings,
    log_table: np.ndarray,
) -> int:
    """The group that missing values suit best. With none to learn from, the heaviest."""
    total = tallies[TOTAL, -1]
    joined = tallies[LEFT]
    best_group = NONE
    best = -np.inf
    for group in range(n_groups):
        tally = groups.tallies[group]
        score = tally[-1] / total
        if has_missing:
            clear(joined)
            add_tally(joined, tally, 1.0)
            add_tally(joined, tallies[UNLISTED], 1.0)
            alone = purity(tally, settings.criterion, log_table)
            score = (purity(joined, settings.criterion, log_table) - alone) / total
        if score > best + settings.tolerance:
            best_group = group
            best = score
    return best_group


@inner
def _score_multiway(
    split: np.void,
    groups: CategoryGroups,
    n_groups: int,
    has_missing: bool,
    tallies: np.ndarray,
    settings: SplitSettings,
    log_table: np.ndarray,
) -> None:
    """A branch for each category is valid if two of them have enough rows."""
    missing_group = NONE
    if settings.missing_takes_a_branch:
        missing_group = _group_for_missing(
            groups, n_groups, has_missing, tallies, settings, log_table
        )
    whole = tallies[LISTED if missing_group == NONE else TOTAL]
    if missing_group != NONE:
        add_tally(groups.tallies[missing_group], tallies[UNLISTED], 1.0)

    total = tallies[TOTAL, -1]
    gain = -purity(whole, settings.criterion, log_table)
    information = xlogx(total, log_table)
    n_large = 0
    for group in range(n_groups):
        tally = groups.tallies[group]
        gain += purity(tally, settings.criterion, log_table)
        information -= xlogx(tally[-1], log_table)
        if can_be_leaf(tally, settings):
            n_large += 1
    if n_large >= 2:
        information -= xlogx(total - whole[-1], log_table)
        set_score(split, gain / total, information / total, settings)
        split["missing_branch"] = NONE if missing_group == NONE else groups.codes[missing_group]


@inner
def _subset_purity(
    whole: np.ndarray, tallies: np.ndarray, settings: SplitSettings, log_table: np.ndarray
) -> float:
    """The purity of the LEFT tally and of the rest, or -inf if either has too few rows."""
    left = tallies[LEFT]
    right = tallies[RIGHT]
    set_difference(right, whole, left)
    if not (can_be_leaf(left, settings) and can_be_leaf(right, settings)):
        return -np.inf
    criterion = settings.criterion
    return purity(left, criterion, log_table) + purity(right, criterion, log_table)


@allocating
def _argsort(keys: np.ndarray) -> np.ndarray:
    """A stable argsort by Shell's method, which compiles in a fraction of the time of NumPy's."""
    order = np.empty(len(keys), np.int64)
    for index in range(len(keys)):
        order[index] = index
    step = len(keys)
    while step > 1:
        step = step // 3 + 1
        for end in range(step, len(keys)):
            item = order[end]
            at = end
            while at >= step and (keys[order[at - step]], order[at - step]) > (keys[item], item):
                order[at] = order[at - step]
                at -= step
            order[at] = item
    return order


@allocating
def _best_subset(
    groups: CategoryGroups,
    n_groups: int,
    whole: np.ndarray,
    tallies: np.ndarray,
    settings: SplitSettings,
    log_table: np.ndarray,
) -> float:
    """Set `groups.sides` to the best two subsets, and return their purity."""
    left = tallies[LEFT]
    margin = settings.tolerance * tallies[TOTAL, -1]
    best = -np.inf
    if n_groups <= (MAX_FOR_ALL_SUBSETS if settings.n_labels > 2 else 3):
        clear(left)
        subset = best_subset = 0
        # A Gray code moves one group at each step: 001, 011, 010, 110, 111, 101, 100.
        for step in range(1, 1 << (n_groups - 1)):
            group = 0
            while not (step >> group) & 1:
                group += 1
            subset ^= 1 << group
            add_tally(left, groups.tallies[group], 1.0 if (subset >> group) & 1 else -1.0)
            score = _subset_purity(whole, tallies, settings, log_table)
            if score > best + margin:
                best = score
                best_subset = subset
        for group in range(n_groups):
            groups.sides[group] = (best_subset >> group) & 1
        return best

    # For two classes or a number, the best subset is a prefix in the order of the mean.
    means = np.empty(n_groups)
    for label in range(settings.n_labels if settings.n_labels > 2 else 1):
        for group in range(n_groups):
            means[group] = groups.tallies[group, label] / groups.tallies[group, -1]
        order = _argsort(means)
        best_size = 0
        clear(left)
        for size in range(1, n_groups):
            add_tally(left, groups.tallies[order[size - 1]], 1.0)
            score = _subset_purity(whole, tallies, settings, log_table)
            if score > best + margin:
                best = score
                best_size = size
        if best_size > 0:
            for position in range(n_groups):
                groups.sides[order[position]] = 1 if position < best_size else 0
    return best


@inner
def find_categorical_split(
    split: np.void,
    entries: np.ndarray,
    instances: np.ndarray,
    tallies: np.ndarray,
    groups: CategoryGroups,
    routes: np.ndarray,
    settings: SplitSettings,
    log_table: np.ndarray,
) -> None:
    """Fill in `split`, and in `routes` the branch of each category, if there is a valid split."""
    n_present = n_groups = _tally_groups(entries, instances, groups)
    has_missing = len(entries) < len(instances)
    places_missing = has_missing and settings.missing_takes_a_branch
    if not settings.binary_categories:
        _score_multiway(split, groups, n_groups, has_missing, tallies, settings, log_table)
        tests_missing = places_missing and try_missing_test(split, tallies, settings, log_table)
        if split["n_children"] > 0:
            split["n_children"] = 2 if tests_missing else len(routes)
            split["threshold"] = 0.0
            for code in range(len(routes)):
                routes[code] = 0 if tests_missing else code
        return

    if places_missing:
        clear(groups.tallies[n_groups])
        add_tally(groups.tallies[n_groups], tallies[UNLISTED], 1.0)
        n_groups += 1
    whole = tallies[TOTAL if places_missing else LISTED]
    total = tallies[TOTAL, -1]
    is_c45 = settings.criterion == GAIN_RATIO
    gain = _best_subset(groups, n_groups, whole, tallies, settings, log_table)
    gain -= purity(whole, settings.criterion, log_table)
    if is_c45 and n_groups > 2:
        # As a numeric column pays for its cuts, this pays log2(2 ** (n - 1) - 1) for its subsets.
        bits = n_groups - 1 + np.log2(1 - 0.5 ** (n_groups - 1.0))
        gain -= bits * cost_per_row(tallies[TOTAL], settings)
    if gain <= (settings.tolerance * total if is_c45 else -np.inf):
        return

    first_side = groups.sides[0]
    left_weight = 0.0
    for group in range(n_groups):
        groups.sides[group] ^= first_side  # The first category always takes branch 0.
        if groups.sides[group] == 0:
            left_weight += groups.tallies[group, -1]
    information = two_way_information(left_weight, whole[-1], total, log_table)
    set_score(split, gain / total, information, settings)
    heavier = 0 if 2 * left_weight >= whole[-1] - WEIGHT_TOLERANCE else 1
    if settings.missing_takes_a_branch:
        split["missing_branch"] = groups.sides[n_present] if places_missing else heavier
    for code in range(len(routes)):
        routes[code] = heavier  # For the categories that no row at this node has.
    for group in range(n_present):
        routes[groups.codes[group]] = groups.sides[group]
