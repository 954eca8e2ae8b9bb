"""The best split of one categorical column: a branch for each category, or two subsets.

A *group* is the node's rows of one category, or its missing values. Group i's weights by class are
in `tallies[FIRST_GROUP + i]`.
"""

import numpy as np

from ruletree._base.compiled import inner, merged, trailing_zeros
from ruletree.learn.trees.tallies import (
    EMPTY,
    FIRST_GROUP,
    GAIN_RATIO,
    LEFT,
    LISTED,
    TOTAL,
    UNLISTED,
    WEIGHT_TOLERANCE,
    purity,
    rows_in,
    set_score,
    set_sum,
    two_way_information,
    two_way_purity,
    xlogx,
)
from ruletree.model.trees.routing import NONE

MAX_FOR_ALL_SUBSETS = 10
"""The most categories in a node of which every subset is tried, with three or more classes."""

GROUP = np.dtype(
    [
        ("code", np.int64),  # Of its category.
        ("side", np.int64),  # In a split into two subsets, 0 or 1.
        ("ranked", np.int64),  # The group that has this place in the order of the means,
        ("mean", np.float64),  # and that group's mean.
    ]
)


@inner
def tally_entries(
    tallies: np.ndarray,
    which: int,
    entries: np.ndarray,
    start: int,
    end: int,
    instances: np.ndarray,
) -> None:
    """Set `tallies[which]` to the weights by class of the rows in `entries[start:end]`."""
    set_sum(tallies, which, EMPTY, EMPTY, 1.0)
    has_two_classes = tallies.shape[1] == 3
    first = second = weight = 0.0
    for index in range(start, end):
        instance = instances[entries[np.uint64(index)]["instance"]]
        weight += instance["weight"]
        if has_two_classes:  # In registers. The label is a factor, as the CPU cannot guess an `if`.
            first += instance["weight"] * (1 - instance["label"])
            second += instance["weight"] * instance["label"]
        else:
            tallies[which, np.uint32(instance["label"])] += instance["amount"]
    if has_two_classes:
        tallies[which, 0], tallies[which, 1] = first, second
    tallies[which, -1] = weight


@inner
def tally_groups(
    entries: np.ndarray, instances: np.ndarray, tallies: np.ndarray, groups: np.ndarray
) -> int:
    """Sum each category's rows by class into `tallies`, and return the number of categories."""
    n_groups = start = 0
    for end in range(1, len(entries) + 1):
        code = entries[np.uint64(start)]["rank"]
        if end == len(entries) or entries[np.uint64(end)]["rank"] != code:
            tally_entries(tallies, FIRST_GROUP + n_groups, entries, start, end, instances)
            groups[n_groups]["code"] = code
            n_groups += 1
            start = end
    return n_groups


@merged
def find_multiway_split(
    split: np.void,
    groups: np.ndarray,
    has_missing: bool,
    tallies: np.ndarray,
    routes: np.ndarray,
    settings: np.record,
    log_table: np.ndarray,
) -> None:
    """Fill in `split` with a branch for each category, if two of them have enough rows.

    Missing values join the group whose purity they raise most, or else the heaviest.
    """
    criterion = settings.criterion
    total = tallies[TOTAL, -1]
    missing_group = NONE
    best = -np.inf
    for group in range(len(groups) if settings.missing_takes_a_branch else 0):
        score = tallies[FIRST_GROUP + group, -1]
        if has_missing:
            set_sum(tallies, LEFT, FIRST_GROUP + group, UNLISTED, 1.0)
            score = purity(tallies, LEFT, criterion, log_table)
            score -= purity(tallies, FIRST_GROUP + group, criterion, log_table)
        if score / total > best + settings.tolerance:
            missing_group, best = group, score / total
    whole = LISTED if missing_group == NONE else TOTAL

    gain = -purity(tallies, whole, criterion, log_table)
    information = xlogx(total, log_table)
    n_large = 0
    for which in range(FIRST_GROUP, FIRST_GROUP + len(groups)):
        if which == FIRST_GROUP + missing_group:
            set_sum(tallies, which, which, UNLISTED, 1.0)
        gain += purity(tallies, which, criterion, log_table)
        information -= xlogx(tallies[which, -1], log_table)
        n_large += rows_in(tallies, which, settings) >= settings.min_leaf - WEIGHT_TOLERANCE
    if n_large >= 2:
        information -= xlogx(total - tallies[whole, -1], log_table)
        set_score(split, gain / total, information / total, settings)
        split["missing_branch"] = NONE if missing_group == NONE else groups[missing_group]["code"]
        split["n_children"] = len(routes)
        for code in range(len(routes)):
            routes[code] = code


@merged
def find_subset_split(
    split: np.void,
    groups: np.ndarray,
    places_missing: bool,
    tallies: np.ndarray,
    routes: np.ndarray,
    settings: np.record,
    log_table: np.ndarray,
) -> None:
    """Fill in `split` with the best two subsets, and `routes` with each category's branch.

    With `places_missing`, the last of the groups is for the missing values.
    """
    n_groups = len(groups)
    if places_missing:
        set_sum(tallies, FIRST_GROUP + n_groups - 1, EMPTY, UNLISTED, 1.0)
    whole = TOTAL if places_missing else LISTED
    total = tallies[TOTAL, -1]
    if n_groups <= (MAX_FOR_ALL_SUBSETS if tallies.shape[1] > 3 else 3):
        gain = _try_all_subsets(groups, whole, tallies, settings, log_table)
    else:
        gain = _try_ordered_subsets(groups, whole, tallies, settings, log_table)
    gain -= purity(tallies, whole, settings.criterion, log_table)
    is_c45 = settings.criterion == GAIN_RATIO
    if is_c45 and n_groups > 2:
        # As a numeric column pays for its cuts, this pays log2(2 ** (n - 1) - 1) for its subsets.
        bits = n_groups - 1 + np.log2(1 - 0.5 ** (n_groups - 1.0))
        gain -= bits * (total / rows_in(tallies, TOTAL, settings))
    if gain <= (settings.tolerance * total if is_c45 else -np.inf):
        return

    first_side = groups[0]["side"]
    left_weight = 0.0
    for group in range(n_groups):
        groups[group]["side"] ^= first_side  # The first category always takes branch 0.
        if groups[group]["side"] == 0:
            left_weight += tallies[FIRST_GROUP + group, -1]
    information = two_way_information(left_weight, tallies[whole, -1], total, log_table)
    set_score(split, gain / total, information, settings)
    heavier = 0 if 2 * left_weight >= tallies[whole, -1] - WEIGHT_TOLERANCE else 1
    if settings.missing_takes_a_branch:
        split["missing_branch"] = groups[n_groups - 1]["side"] if places_missing else heavier
    for code in range(len(routes)):
        routes[code] = heavier  # For the categories that no row at this node has.
    for group in range(n_groups - places_missing):
        routes[groups[group]["code"]] = groups[group]["side"]


@merged
def _try_all_subsets(
    groups: np.ndarray, whole: int, tallies: np.ndarray, settings: np.record, log_table: np.ndarray
) -> float:
    """Try every division of the categories in two. Set each `side` to the best; return its purity.

    A Gray code moves one group at each step: 001, 011, 010, 110, 111, 101, 100.
    """
    margin = settings.tolerance * tallies[TOTAL, -1]
    set_sum(tallies, LEFT, EMPTY, EMPTY, 1.0)
    best = -np.inf
    subset = best_subset = 0
    for step in range(1, 1 << (len(groups) - 1)):
        group = trailing_zeros(step)
        subset ^= 1 << group
        set_sum(tallies, LEFT, LEFT, FIRST_GROUP + group, 1.0 if (subset >> group) & 1 else -1.0)
        score = two_way_purity(tallies, LEFT, whole, settings, log_table)
        if score > best + margin:
            best, best_subset = score, subset
    for group in range(len(groups)):
        groups[group]["side"] = (best_subset >> group) & 1
    return best


@merged
def _try_ordered_subsets(
    groups: np.ndarray, whole: int, tallies: np.ndarray, settings: np.record, log_table: np.ndarray
) -> float:
    """Try each cut of the categories sorted by mean. Set `side` to the best; return its purity.

    For two classes or a number, no other subset is better (Fisher, 1958; Breiman et al., 1984).
    With more classes it is a heuristic, and the share of each class gives one order.
    """
    margin = settings.tolerance * tallies[TOTAL, -1]
    best = -np.inf
    for label in range(tallies.shape[1] - 1 if tallies.shape[1] > 3 else 1):
        _rank_groups(groups, tallies, label)
        set_sum(tallies, LEFT, EMPTY, EMPTY, 1.0)
        best_size = 0
        for size in range(1, len(groups)):
            set_sum(tallies, LEFT, LEFT, FIRST_GROUP + groups[size - 1]["ranked"], 1.0)
            score = two_way_purity(tallies, LEFT, whole, settings, log_table)
            if score > best + margin:
                best, best_size = score, size
        for place in range(len(groups) if best_size else 0):
            groups[groups[place]["ranked"]]["side"] = place < best_size
    return best


@inner
def _rank_groups(groups: np.ndarray, tallies: np.ndarray, label: int) -> None:
    """Sort the groups by mean outcome or share of `label`. A Shell sort is quick to compile."""
    for group in range(len(groups)):
        groups[group]["ranked"] = group
        groups[group]["mean"] = (
            tallies[FIRST_GROUP + group, label] / tallies[FIRST_GROUP + group, -1]
        )
    step = len(groups)
    while step > 1:
        step = step // 3 + 1
        for end in range(step, len(groups)):
            group, mean = groups[end]["ranked"], groups[end]["mean"]
            at = end
            while at >= step:
                before = groups[at - step]
                if not (
                    before["mean"] > mean or (before["mean"] == mean and before["ranked"] > group)
                ):
                    break
                groups[at]["ranked"], groups[at]["mean"] = before["ranked"], before["mean"]
                at -= step
            groups[at]["ranked"], groups[at]["mean"] = group, mean
