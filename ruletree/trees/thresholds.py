"""Moving each cut to a number that is short to write, without moving any training row."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from ruletree.model.compiled import compiled
from ruletree.model.routing import NONE
from ruletree.model.rows import Cells, cell
from ruletree.trees.growth import Draft
from ruletree.trees.members import divide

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


def place_thresholds(draft: Draft, members: np.ndarray, cells: Cells, style: str) -> None:
    """Change the cuts of a compact draft in place. `style` is "round" or "midpoint"."""
    nodes = draft.nodes
    is_cut = (
        (nodes["column"] != NONE) & (nodes["route_start"] == NONE) & (nodes["threshold"] < np.inf)
    )
    gaps = _neighbours(draft, members, cells)[is_cut].tolist()
    nodes["threshold"][is_cut] = [
        roundest(*gap) if style == "round" else _tidied(midpoint, *gap)
        for midpoint, gap in zip(nodes["threshold"][is_cut].tolist(), gaps, strict=True)
    ]
    if draft.splits.shape[1]:
        draft.splits["threshold"][:, 0] = nodes["threshold"]
