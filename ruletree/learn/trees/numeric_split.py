"""Finding the best threshold for one numeric column.

The search scans the column's *items* in order. An item is one row's value (a `sorting.ENTRY`)
or, in a sparse column, all the zeros together, which come at the position `zeros_at`.
"""

import numpy as np

from ruletree._base.compiled import AHEAD, any_int, inner, merged, prefetch
from ruletree.columns.rows import Cells, cell
from ruletree.learn.trees.tallies import (
    EMPTY,
    GAIN_RATIO,
    GINI,
    LEFT,
    LISTED,
    RIGHT,
    ROWS_PER_COST,
    SQUARED_ERROR,
    TOTAL,
    UNLISTED,
    WEIGHT_TOLERANCE,
    inlined_purity,
    purity,
    rows_in,
    set_score,
    set_sum,
    two_way_information,
    xlogx,
)
from ruletree.model.trees.routing import NONE


@merged
def find_numeric_split(
    split: np.void,
    entries: np.ndarray,
    instances: np.ndarray,
    labels: np.ndarray,
    tallies: np.ndarray,
    cells: Cells,
    settings: np.record,
    log_table: np.ndarray,
) -> None:
    """Write the best threshold of `split`'s column, and its gain, into `split`, if any is valid.

    `instances` are the node's weighted rows, and `entries` index them in order of value. `tallies`
    holds their weights by class. `labels` has their classes if all weights are 1, or is empty.
    """
    has_unlisted = len(entries) < len(instances)
    places_missing = has_unlisted and settings.missing_takes_a_branch and not settings.sparse
    whole = TOTAL if settings.sparse or settings.missing_takes_a_branch else LISTED
    total = tallies[TOTAL, -1]
    is_c45 = settings.criterion == GAIN_RATIO
    zeros_at = 0 if settings.sparse and has_unlisted else len(entries) + 1  # Or past the end.
    while zeros_at < len(entries) and entries[zeros_at]["rank"] < 0:
        zeros_at += 1
    least = settings.min_leaf  # The fewest rows allowed on each side.
    if is_c45:  # C4.5 asks for a tenth of the rows of an average class, up to 25.
        known = rows_in(tallies, TOTAL if settings.sparse else LISTED, settings)
        least = max(least, min(25.0, 0.1 * known / (tallies.shape[1] - 1)))
    limits = (
        least - WEIGHT_TOLERANCE,
        rows_in(tallies, whole, settings) - (least - WEIGHT_TOLERANCE),
    )
    cost_of_bit = total / rows_in(tallies, TOTAL, settings)
    unsplit = purity(tallies, whole, settings.criterion, log_table)

    best = unsplit if is_c45 else -np.inf
    item = missing_branch = NONE
    left_weight, n_cuts = 0.0, 0
    for attempt in range(2 if places_missing else 1):  # Missing values go right, and then left.
        set_sum(tallies, LEFT, EMPTY, UNLISTED if attempt else EMPTY, 1.0)
        if tallies.shape[1] == 3 and settings.criterion <= GINI and zeros_at > len(entries):
            bounds = best, unsplit, cost_of_bit
            best, found, weight, n_scanned = _scan_two_classes(
                entries, instances, labels, tallies, whole, limits, bounds, settings, log_table
            )
        else:
            best, found, weight, n_scanned = _scan(
                entries, instances, tallies, whole, zeros_at, limits, best, settings, log_table
            )
        n_cuts = n_scanned if n_scanned > n_cuts else n_cuts
        if found != NONE:
            item, left_weight, missing_branch = found, weight, 1 - attempt
    if item == NONE:
        return
    # C4.5 charges log2(cuts) bits for the choice of a cut (Quinlan, 1996).
    gain = (best - unsplit - (np.log2(1.0 * n_cuts) * cost_of_bit if is_c45 else 0.0)) / total
    if is_c45 and not gain > settings.tolerance:
        return
    information = two_way_information(left_weight, tallies[whole, -1], total, log_table)
    set_score(split, gain, information, settings)
    lower = upper = 0.0
    for side in range(item - 1, item + 1):  # Read the values on both sides of the cut.
        lower, upper = upper, 0.0
        if side != zeros_at:
            row = instances[entries[side - (side > zeros_at)]["instance"]]["row"]
            upper = cell(cells, any_int(row), any_int(split["column"]))
    split["threshold"] = _midpoint(lower, upper)
    if places_missing:
        split["missing_branch"] = missing_branch
    elif settings.missing_takes_a_branch:  # None is missing here: use the heavier branch.
        split["missing_branch"] = 0 if 2 * left_weight >= total - WEIGHT_TOLERANCE else 1


@inner
def _scan(
    entries: np.ndarray,
    instances: np.ndarray,
    tallies: np.ndarray,
    whole: int,
    zeros_at: int,
    limits: tuple[float, float],
    best: float,
    settings: np.record,
    log_table: np.ndarray,
) -> tuple[float, int, float, int]:
    """Add the sorted items to the left side one by one, and score a cut between unequal values.

    For ranks 0 0 1 2 2 the cuts come before items 2 and 3. Returns the best purity if it beats
    `best`, the item after that cut (else NONE), the weight to its left, and the number of cuts
    whose rows to the left are within `limits`.
    """
    least, most = limits
    criterion, has_costs = settings.criterion, settings.has_costs
    margin = settings.tolerance * tallies[TOTAL, -1]
    weight = tallies[LEFT, -1]  # Kept in a register, and stored only where a cut is scored.
    all_amount, all_weight = tallies[whole, 0], tallies[whole, -1]
    best_item, best_weight, n_cuts = NONE, 0.0, 0
    previous_rank = 0
    for item in range(len(entries) + (zeros_at <= len(entries))):
        if item + AHEAD < len(entries):  # Sorted order jumps about in memory.
            ahead = entries[np.uint64(item + AHEAD)]["instance"]
            prefetch(instances.ctypes.data + instances.itemsize * ahead)
        position = np.uint64(item - (item > zeros_at))
        rank = 0 if item == zeros_at else entries[position]["rank"]
        is_new = item > 0 and rank != previous_rank
        if is_new and least <= (rows_in(tallies, LEFT, settings) if has_costs else weight) <= most:
            n_cuts += 1
            if criterion == SQUARED_ERROR and 0 < weight < all_weight:  # One sum needs no loops.
                left, right = tallies[LEFT, 0], all_amount - tallies[LEFT, 0]
                score = left * left / weight + right * right / (all_weight - weight)
            else:
                tallies[LEFT, -1], tallies[RIGHT, -1] = weight, all_weight - weight
                for label in range(tallies.shape[1] - 1):
                    tallies[RIGHT, label] = tallies[np.uint64(whole), label] - tallies[LEFT, label]
                score = inlined_purity(tallies, LEFT, criterion, log_table)
                score += inlined_purity(tallies, RIGHT, criterion, log_table)
            if score > best + margin:
                best, best_item, best_weight = score, item, weight
        previous_rank = rank
        if item == zeros_at:
            set_sum(tallies, LEFT, LEFT, UNLISTED, 1.0)
            weight += tallies[UNLISTED, -1]
        else:
            instance = instances[entries[position]["instance"]]
            tallies[LEFT, np.uint32(instance["label"])] += instance["amount"]
            weight += instance["weight"]
    return best, best_item, best_weight, n_cuts


@inner
def _scan_two_classes(
    entries: np.ndarray,
    instances: np.ndarray,
    labels: np.ndarray,
    tallies: np.ndarray,
    whole: int,
    limits: tuple[float, float],
    bounds: tuple[float, float, float],
    settings: np.record,
    log_table: np.ndarray,
) -> tuple[float, int, float, int]:
    """Find what `_scan` would, but faster, for two classes in a dense column by entropy or Gini.

    A cut gains at most Pearson's chi-square / ln 2 bits, so most cuts need no logarithms: they
    cannot beat the best, or cannot pay C4.5's penalty of log2(cuts) bits. `bounds` has the purity
    to beat, the purity without a cut, and what one bit of that penalty costs.
    """
    least, most = limits
    best, unsplit, cost_of_bit = bounds
    first, second, weight = tallies[LEFT, 0], tallies[LEFT, 1], tallies[LEFT, 2]
    all_first, all_second, total = tallies[whole, 0], tallies[whole, 1], tallies[whole, 2]
    rows_per_first, rows_per_second = tallies[ROWS_PER_COST, 0], tallies[ROWS_PER_COST, 1]
    criterion, has_costs = settings.criterion, settings.has_costs
    margin = settings.tolerance * tallies[TOTAL, 2]
    per_bit = 0.693 * all_first * all_second / total  # Just under ln 2, to be on the safe side.
    bits_needed = best - unsplit
    penalty = 0  # log2 of the cuts so far, rounded down.
    best_item, best_weight, n_cuts = NONE, 0.0, 0
    previous_rank = 0
    for item in range(len(entries)):
        entry = entries[np.uint64(item)]
        n_rows = first * rows_per_first + second * rows_per_second if has_costs else weight
        if item > 0 and entry["rank"] != previous_rank and least <= n_rows <= most:
            n_cuts += 1
            if n_cuts >> penalty > 1 and criterion == GAIN_RATIO:
                penalty += 1
                bits_needed = max(bits_needed, penalty * cost_of_bit)
            imbalance = first * all_second - second * all_first
            first_right, second_right = all_first - first, all_second - second
            score = -np.inf
            if criterion == GINI:
                right = first_right * first_right + second_right * second_right
                score = (first * first + second * second) / weight if weight > 0 else 0.0
                score += right / (total - weight) if total > weight else 0.0
            elif not imbalance * imbalance < (
                (bits_needed - 1e-6) * per_bit * weight * (total - weight)
            ):
                left = xlogx(first, log_table) + xlogx(second, log_table) - xlogx(weight, log_table)
                right = xlogx(first_right, log_table) + xlogx(second_right, log_table)
                score = left + (right - xlogx(total - weight, log_table))
            if score > best + margin:
                best, best_item, best_weight = score, item, weight
                bits_needed = max(bits_needed, best - unsplit)
        previous_rank = entry["rank"]
        if len(labels):
            label, added = np.float64(labels[entry["instance"]]), 1.0
        else:
            if item + AHEAD < len(entries):
                ahead = entries[np.uint64(item + AHEAD)]["instance"]
                prefetch(instances.ctypes.data + instances.itemsize * ahead)
            instance = instances[entry["instance"]]
            label, added = np.float64(instance["label"]), instance["weight"]
        # The label is a factor, as the CPU cannot guess an `if`.
        first += added * (1 - label)
        second += added * label
        weight += added
    return best, best_item, best_weight, n_cuts


@inner
def find_density_split(
    split: np.void,
    entries: np.ndarray,
    instances: np.ndarray,
    total: float,
    extent: np.ndarray,
    cells: Cells,
    settings: np.record,
) -> None:
    """Write into `split` the threshold that most raises the likelihood of a density tree.

    `extent` holds the node's bounds in the column. The gain is in nats for each row.
    """
    best = settings.tolerance
    least = settings.min_leaf - WEIGHT_TOLERANCE
    left_weight = previous = 0.0
    for position in range(len(entries)):
        instance = instances[entries[position]["instance"]]
        value = cell(cells, any_int(instance["row"]), any_int(split["column"]))
        if value != previous and min(left_weight, total - left_weight) >= least:
            cut = _midpoint(previous, value)
            mass = left_weight / total
            width = (cut - extent[0]) / (extent[1] - extent[0])
            gain = mass * np.log(mass / width) + (1 - mass) * np.log((1 - mass) / (1 - width))
            if best + settings.tolerance < gain < np.inf:
                best = split["gain"] = split["score"] = gain
                split["n_children"] = 2
                split["threshold"] = cut
        left_weight += instance["weight"]
        previous = value


@inner
def _midpoint(lower: float, upper: float) -> float:
    """Return a threshold between two values, even if they are huge or no float lies between."""
    middle = lower / 2 + upper / 2
    return middle if lower <= middle < upper else lower
