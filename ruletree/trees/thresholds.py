"""Moving each cut to a number that is short to write, without moving any training row."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from ruletree.model.compiled import compiled
from ruletree.model.routing import NONE
from ruletree.model.rows import Cells, cell
from ruletree.trees.growth import Draft
from ruletree.trees.members import divide

_POWERS = np.array([float(10**exponent) for exponent in range(23)])
_EXACT = Context(prec=60)
_ROUNDINGS = [
    (Context(prec=digits, rounding=ROUND_FLOOR), Context(prec=digits, rounding=ROUND_CEILING))
    for digits in range(1, 18)
]


def roundest(lower: float, upper: float) -> float:
    """The number in [lower, upper) with the fewest digits; of those, the nearest to the middle."""
    if lower <= 0 < upper:
        return 0.0
    middle = _EXACT.divide(_EXACT.add(Decimal(repr(lower)), Decimal(repr(upper))), 2)
    for down, up in _ROUNDINGS:
        inside = [n for n in (down.plus(middle), up.plus(middle)) if lower <= float(n) < upper]
        if inside:
            return float(min(inside, key=lambda n: _EXACT.subtract(n, middle).copy_abs()))
    return lower


def _tidied(midpoint: float, lower: float, upper: float) -> float:
    short = float(f"{midpoint:.15g}")  # 0.15, where the arithmetic gave 0.15000000000000002.
    return short if lower <= short < upper else midpoint


@compiled
def _neighbours(draft: Draft, members: np.ndarray, cells: Cells) -> np.ndarray:
    """For each cut, the nearest values on either side among the rows that reach it."""
    bounds = np.empty((len(draft.nodes), 2))
    waiting = [(np.int64(0), members)]
    while len(waiting) > 0:
        at, members = waiting.pop()
        node = draft.nodes[at]
        if node["column"] == NONE:
            continue
        lower, upper = -np.inf, np.inf
        for index in range(len(members) if node["route_start"] == NONE else 0):
            value = cell(cells, members[index]["row"], node["column"])
            lower = value if lower < value <= node["threshold"] else lower
            upper = value if node["threshold"] < value < upper else upper
        bounds[at, 0], bounds[at, 1] = lower, upper
        divided, starts, _ = divide(members, node, draft.routes, cells)
        for branch in range(node["n_children"]):
            if draft.nodes[node["first_child"] + branch]["column"] != NONE:
                waiting.append(
                    (node["first_child"] + branch, divided[starts[branch] : starts[branch + 1]])
                )
    return bounds


@compiled
def _roundest_in_floats(gaps: np.ndarray) -> np.ndarray:
    """`roundest` of each gap, or NaN where that takes a power of ten that no float holds
    exactly."""
    result = np.full(len(gaps), np.nan)
    for index in range(len(gaps)):
        lower, upper = gaps[index, 0], gaps[index, 1]
        middle = lower / 2 + upper / 2
        if lower <= 0 < upper:
            result[index] = 0.0
        elif 1e-9 < abs(middle) < 1e22:
            leading = int(np.floor(np.log10(abs(middle))))
            for exponent in range(leading, leading - 11, -1):
                up, down = _POWERS[max(exponent, 0)], _POWERS[max(-exponent, 0)]
                steps = middle * down / up
                below, above = np.floor(steps) * up / down, (np.floor(steps) + 1) * up / down
                if above < upper and (
                    below < lower or steps - np.floor(steps) > 0.5 + 1e-15 * abs(steps)
                ):
                    result[index] = above
                    break
                if lower <= below < upper:
                    result[index] = below
                    break
    return result


def roundest_of_each(gaps: np.ndarray) -> np.ndarray:
    result = _roundest_in_floats(gaps)
    result[np.isnan(result)] = [roundest(*gap) for gap in gaps[np.isnan(result)].tolist()]
    return result


def place_thresholds(draft: Draft, members: np.ndarray, cells: Cells, style: str) -> None:
    """Change the cuts of a compact draft in place.

    `style` is "midpoint", "round", or "central" for the roundest number near the midpoint.
    """
    nodes = draft.nodes
    is_cut = (
        (nodes["column"] != NONE) & (nodes["route_start"] == NONE) & (nodes["threshold"] < np.inf)
    )
    gaps, midpoints = _neighbours(draft, members, cells)[is_cut], nodes["threshold"][is_cut]
    if style == "central":
        narrow = midpoints[:, None] + (gaps - midpoints[:, None]) / 5
        gaps = np.where(narrow[:, :1] < narrow[:, 1:], narrow, gaps)
    if style == "midpoint":
        nodes["threshold"][is_cut] = [*map(_tidied, midpoints.tolist(), *gaps.T.tolist())]
    else:
        nodes["threshold"][is_cut] = roundest_of_each(gaps)
    if draft.splits.shape[1]:
        draft.splits["threshold"][:, 0] = nodes["threshold"]
