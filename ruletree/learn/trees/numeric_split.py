"""The best cut of one numeric column.

The search goes through the column's *items* in order. An item is an entry, or in a sparse column
all its zeros together, which come at the position `zeros_at`.
"""

import numpy as np

from ruletree._base.compiled import inlined, inner
from ruletree.columns.rows import Cells, cell
from ruletree.learn.trees.criteria import GAIN_RATIO, GINI, purity, uses_entropy, xlogx
from ruletree.learn.trees.instances import add_instance, prefetch_instance
from ruletree.learn.trees.settings import SplitSettings
from ruletree.learn.trees.split_scores import (
    cost_per_row,
    rows_in,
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


@inlined
def _entry_of(item: int, zeros_at: int) -> int:
    return item - 1 if item > zeros_at else item


@inner
def _scan(
    entries: np.ndarray,
    instances: np.ndarray,
    whole: np.ndarray,
    tallies: np.ndarray,
    zeros_at: int,
    min_side: float,
    best: float,
    settings: SplitSettings,
    log_table: np.ndarray,
) -> tuple[float, int, float, int]:
    """Move items left one by one, and score the cut wherever the rank changes.

    For ranks 0 0 1 2 2 the cuts come before items 2 and 3. Returns the best purity if it beats
    `best`, the item after that cut (else NONE), the weight to its left, and the number of cuts
    that leave `min_side` rows on each side.
    """
    left = tallies[LEFT]
    right = tallies[RIGHT]
    zeros = tallies[UNLISTED]
    criterion = settings.criterion
    weight_slot = len(left) - 1
    least = min_side - WEIGHT_TOLERANCE
    most = rows_in(whole, settings) - least
    margin = settings.tolerance * tallies[TOTAL, weight_slot]
    best_item = NONE
    best_weight = 0.0
    n_cuts = 0
    previous_rank = 0
    n_items = len(entries) + 1 if zeros_at <= len(entries) else len(entries)
    for item in range(n_items):
        position = np.uint64(_entry_of(item, zeros_at))
        prefetch_instance(instances, entries, item)
        rank = 0 if item == zeros_at else entries[position]["rank"]
        if item > 0 and rank != previous_rank and least <= rows_in(left, settings) <= most:
            n_cuts += 1
            set_difference(right, whole, left)
            score = purity(left, criterion, log_table) + purity(right, criterion, log_table)
            if score > best + margin:
                best = score
                best_item = item
                best_weight = left[weight_slot]
        previous_rank = rank
        if item == zeros_at:
            add_tally(left, zeros, 1.0)
        else:
            add_instance(left, instances[entries[position]["instance"]])
    return best, best_item, best_weight, n_cuts


@inner
def _scan_two_classes(
    entries: np.ndarray,
    instances: np.ndarray,
    labels: np.ndarray,
    whole: np.ndarray,
    tallies: np.ndarray,
    min_side: float,
    best: float,
    settings: SplitSettings,
    log_table: np.ndarray,
) -> tuple[float, int, float, int]:
    """`_scan` for two classes in a dense column, by entropy or Gini. The same result, but faster.

    A cut gains at most Pearson's chi-square / ln 2 bits, so most cuts need no logarithms: they
    cannot beat the best, or cannot pay C4.5's penalty of log2(cuts) bits.
    """
    first = tallies[LEFT, 0]  # The weight of each class to the left, and their sum.
    second = tallies[LEFT, 1]
    weight = tallies[LEFT, 2]
    all_first = whole[0]
    all_second = whole[1]
    total = whole[2]
    least = min_side - WEIGHT_TOLERANCE
    most = rows_in(whole, settings) - least
    is_gini = settings.criterion == GINI
    has_costs = len(settings.rows_per_cost) > 0
    rows_per_first = settings.rows_per_cost[0] if has_costs else 1.0
    rows_per_second = settings.rows_per_cost[1] if has_costs else 1.0
    cost_of_bit = cost_per_row(tallies[TOTAL], settings)
    margin = settings.tolerance * tallies[TOTAL, 2]
    unsplit = purity(whole, settings.criterion, log_table)
    per_bit = 0.693 * all_first * all_second / total  # Just under ln 2, to be on the safe side.
    bits_needed = best - unsplit
    penalty = 0  # log2 of the cuts so far, rounded down.
    best_item = NONE
    best_weight = 0.0
    n_cuts = 0
    previous_rank = 0
    for item in range(len(entries)):
        entry = entries[np.uint64(item)]
        n_rows = first * rows_per_first + second * rows_per_second if has_costs else weight
        if item > 0 and entry["rank"] != previous_rank and least <= n_rows <= most:
            n_cuts += 1
            if n_cuts >> penalty > 1 and settings.criterion == GAIN_RATIO:
                penalty += 1
                bits_needed = max(bits_needed, penalty * cost_of_bit)
            imbalance = first * all_second - second * all_first
            score = -np.inf
            if is_gini:
                right = (all_first - first) ** 2 + (all_second - second) ** 2
                score = (first**2 + second**2) / weight if weight > 0 else 0.0
                score += right / (total - weight) if total > weight else 0.0
            elif not imbalance**2 < (bits_needed - 1e-6) * per_bit * weight * (total - weight):
                left = xlogx(first, log_table) + xlogx(second, log_table) - xlogx(weight, log_table)
                right = xlogx(all_first - first, log_table) + xlogx(all_second - second, log_table)
                score = left + (right - xlogx(total - weight, log_table))
            if score > best + margin:
                best = score
                best_item = item
                best_weight = weight
                bits_needed = max(bits_needed, best - unsplit)
        previous_rank = entry["rank"]
        if len(labels):
            label = np.float64(labels[entry["instance"]])
            added = 1.0
        else:
            prefetch_instance(instances, entries, item)
            label = np.float64(instances[entry["instance"]]["label"])
            added = instances[entry["instance"]]["weight"]
        # The label is a factor, as the CPU cannot guess an `if`.
        first += added * (1 - label)
        second += added * label
        weight += added
    return best, best_item, best_weight, n_cuts


@inlined
def _value_of(
    item: int, zeros_at: int, entries: np.ndarray, instances: np.ndarray, cells: Cells, column: int
) -> float:
    if item == zeros_at:
        return 0.0
    instance = instances[entries[_entry_of(item, zeros_at)]["instance"]]
    return cell(cells, instance["row"], column)


@inlined
def midpoint(lower: float, upper: float) -> float:
    """A threshold between two values, even if they are huge or no float lies between them."""
    middle = lower / 2 + upper / 2
    return middle if lower <= middle < upper else lower


@inner
def find_numeric_split(
    split: np.void,
    entries: np.ndarray,
    instances: np.ndarray,
    labels: np.ndarray,
    tallies: np.ndarray,
    cells: Cells,
    settings: SplitSettings,
    log_table: np.ndarray,
) -> None:
    """Fill in `split` if its column has a valid cut. `labels` is empty unless all weights are 1."""
    has_unlisted = len(entries) < len(instances)
    places_missing = has_unlisted and settings.missing_takes_a_branch and not settings.sparse
    whole = tallies[TOTAL if settings.sparse or settings.missing_takes_a_branch else LISTED]
    total = tallies[TOTAL, -1]
    is_c45 = settings.criterion == GAIN_RATIO
    zeros_at = len(entries) + 1  # Past the end, if there are no zeros.
    if settings.sparse and has_unlisted:
        zeros_at = 0
        while zeros_at < len(entries) and entries[zeros_at]["rank"] < 0:
            zeros_at += 1
    min_side = settings.min_leaf
    if is_c45:  # It asks for a tenth of the rows of an average class, up to 25.
        known = rows_in(tallies[TOTAL if settings.sparse else LISTED], settings)
        min_side = max(min_side, min(25.0, 0.1 * known / settings.n_labels))

    unsplit = purity(whole, settings.criterion, log_table)
    best = unsplit if is_c45 else -np.inf
    item = missing_branch = NONE
    left_weight = 0.0
    n_cuts = 0
    for attempt in range(2 if places_missing else 1):  # Missing values go right, and then left.
        clear(tallies[LEFT])
        if attempt == 1:
            add_tally(tallies[LEFT], tallies[UNLISTED], 1.0)
        is_smooth = uses_entropy(settings.criterion) or settings.criterion == GINI
        if settings.n_labels == 2 and is_smooth and zeros_at > len(entries):
            scanned = _scan_two_classes(
                entries, instances, labels, whole, tallies, min_side, best, settings, log_table
            )
        else:
            scanned = _scan(
                entries, instances, whole, tallies, zeros_at, min_side, best, settings, log_table
            )
        best, found_item, found_weight, n_scanned = scanned
        n_cuts = max(n_cuts, n_scanned)
        if found_item != NONE:
            item = found_item
            left_weight = found_weight
            missing_branch = 1 if attempt == 0 else 0

    if item != NONE:
        penalty = np.log2(float(n_cuts)) * cost_per_row(tallies[TOTAL], settings) if is_c45 else 0.0
        gain = (best - unsplit - penalty) / total
        if not is_c45 or gain > settings.tolerance:
            information = two_way_information(left_weight, whole[-1], total, log_table)
            set_score(split, gain, information, settings)
            lower = _value_of(item - 1, zeros_at, entries, instances, cells, split["column"])
            upper = _value_of(item, zeros_at, entries, instances, cells, split["column"])
            split["threshold"] = midpoint(lower, upper)
            if places_missing:
                split["missing_branch"] = missing_branch
            elif settings.missing_takes_a_branch:  # With none to learn from, the heavier branch.
                split["missing_branch"] = 0 if 2 * left_weight >= total - WEIGHT_TOLERANCE else 1
    if places_missing:
        try_missing_test(split, tallies, settings, log_table)
