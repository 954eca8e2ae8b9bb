"""Rounding a tree's thresholds to short numbers that split the training rows the same way."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from ruletree._base.compiled import any_int, compiled, for_steps
from ruletree.columns.rows import Cells, cell
from ruletree.learn.trees.draft import Draft
from ruletree.model.trees.routing import NONE, branch_taken

_BATCH = 32
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])  # All are exact.
_EXACT = Context(prec=60)
_ROUNDINGS = [
    (Context(prec=digits, rounding=ROUND_FLOOR), Context(prec=digits, rounding=ROUND_CEILING))
    for digits in range(1, 18)
]


def roundest(lower: float, upper: float) -> float:
    """Return the number in [lower, upper) with the fewest digits that is nearest the middle."""
    if lower <= 0 < upper:
        return 0.0
    middle = _EXACT.divide(_EXACT.add(Decimal(repr(lower)), Decimal(repr(upper))), 2)
    for down, up in _ROUNDINGS:
        inside = [n for n in (down.plus(middle), up.plus(middle)) if lower <= float(n) < upper]
        if inside:
            return float(min(inside, key=lambda n: _EXACT.subtract(n, middle).copy_abs()))
    return lower


@compiled
def _roundest_in_floats(intervals: np.ndarray, result: np.ndarray) -> None:
    """Put `roundest` of each interval in `result`, skipping those that need more than floats.

    For [1234, 1270) it tries 1000 and 2000, then 1200 and 1300, and then finds 1250.
    """
    for index in range(len(intervals)):
        lower = intervals[index, 0]
        upper = intervals[index, 1]
        middle = lower / 2 + upper / 2
        if lower <= 0 < upper:
            result[index] = 0.0
        elif 1e-9 < abs(middle) < 1e22:
            leading = np.int64(np.floor(np.log10(abs(middle))))
            for exponent in range(leading, leading - 11, -1):
                # A step is 10 ** exponent, as a quotient of two exact numbers.
                numerator = _POWERS_OF_TEN[exponent if exponent > 0 else 0]
                denominator = _POWERS_OF_TEN[-exponent if exponent < 0 else 0]
                steps = middle * denominator / numerator
                below = np.floor(steps) * numerator / denominator
                above = (np.floor(steps) + 1) * numerator / denominator
                above_is_nearer = steps - np.floor(steps) > 0.5 + 1e-15 * abs(steps)
                if above < upper and (below < lower or above_is_nearer):
                    result[index] = above
                    break
                if lower <= below < upper:
                    result[index] = below
                    break


def roundest_of_each(intervals: np.ndarray) -> np.ndarray:
    """Return `roundest(lower, upper)` for each row of an (n, 2) array."""
    result = np.full(len(intervals), np.nan)
    for_steps(_roundest_in_floats, len(result))(intervals, result)
    unsolved = np.isnan(result)
    result[unsolved] = [roundest(lower, upper) for lower, upper in intervals[unsolved].tolist()]
    return result


def _tidied(midpoint: float, lower: float, upper: float) -> float:
    short = float(f"{midpoint:.15g}")  # 0.15, where the arithmetic gave 0.15000000000000002.
    return short if lower <= short < upper else midpoint


@compiled
def _narrow_to_nearest_values(
    nodes: np.ndarray, routes: np.ndarray, rows: np.ndarray, cells: Cells, bounds: np.ndarray
) -> None:
    """Set `bounds[node]` to the values just below and above its threshold, among the node's rows.

    A batch of rows takes one step each in turn, so that the CPU can overlap their reads.
    """
    waiting = np.empty(2 * _BATCH * len(nodes), np.int64)  # Pairs of a row and a node.
    batch = np.empty(2 * _BATCH, np.int64)
    n_waiting = n_started = 0
    while n_waiting or n_started < len(rows):
        while n_waiting < len(batch) and n_started < len(rows):
            waiting[n_waiting] = rows[n_started]
            waiting[n_waiting + 1] = 0
            n_waiting += 2
            n_started += 1
        size = n_waiting if n_waiting < len(batch) else len(batch)
        n_waiting -= size
        for index in range(size):
            batch[index] = waiting[np.uint64(n_waiting + index)]
        for pair in range(size // 2):
            row = batch[2 * pair]
            at = np.uint64(batch[2 * pair + 1])
            node = nodes[at]
            value = cell(cells, row, any_int(node["column"]))
            first = last = branch_taken(node, routes, value)
            if first == NONE:
                first = 0
                last = node["n_children"] - 1
            # Raise the lower bound or lower the upper one. The side sets the sign, as the CPU
            # cannot guess an `if` on it. A missing value moves neither.
            side = np.uint64(first > 0)
            if (value - bounds[at, side]) * (1 - 2 * (first > 0)) > 0:
                bounds[at, side] = value
            for child in range(node["first_child"] + first, node["first_child"] + last + 1):
                waiting[np.uint64(n_waiting)] = row
                waiting[np.uint64(n_waiting + 1)] = child
                n_waiting += 2 * (nodes[np.uint64(child)]["column"] != NONE)


def place_thresholds(draft: Draft, instances: np.ndarray, cells: Cells, style: str) -> None:
    """Move each threshold, in place, to a short number between the two nearest training values.

    Between 1234 and 1270, `style` "midpoint" gives 1252 and "round" 1250. "central" rounds within
    the middle fifth of the gap. `instances` are the weighted rows that the tree was grown on.
    """
    nodes = draft.nodes
    is_numeric_test = (nodes["column"] != NONE) & (nodes["route_start"] == NONE)
    is_cut = is_numeric_test & (nodes["threshold"] < np.inf)
    if not is_cut.any():
        return
    bounds = np.tile([-np.inf, np.inf], (len(nodes), 1))
    rows = np.sort(instances["row"]).astype(np.int64)
    _narrow_to_nearest_values(nodes, draft.routes, rows, cells, bounds)
    intervals = bounds[is_cut]
    midpoints = nodes["threshold"][is_cut]
    if style == "central":
        central = midpoints[:, None] + (intervals - midpoints[:, None]) / 5
        intervals = np.where(central[:, :1] < central[:, 1:], central, intervals)
    if style == "midpoint":
        lowers, uppers = intervals.T.tolist()
        nodes["threshold"][is_cut] = list(map(_tidied, midpoints.tolist(), lowers, uppers))
    else:
        nodes["threshold"][is_cut] = roundest_of_each(intervals)
    if draft.splits.shape[1]:
        draft.splits["threshold"][:, 0] = nodes["threshold"]
