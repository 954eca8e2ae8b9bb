"""Solving mixed-integer linear programs with SciPy's HiGHS, to tolerances that tell ties apart."""

import warnings
from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np
import scipy  # Its subpackages load when they are first used.

TOLERANCE = 1e-9
"""How far a whole number may be from one. HiGHS's own default would hide a millionth of a score."""
MAGNIFICATION = 1e3
"""A factor for scores and costs, since the solver's other tolerances are absolute."""
_MAX_NODES = 50_000
_OPTIMAL, _INFEASIBLE = 0, 2


def minimise(
    costs: np.ndarray,
    is_whole: np.ndarray,
    bounds: tuple[Any, Any],
    constraints: Sequence[tuple[Any, Any, Any]],
    gap: float = 0.0,
    seconds: float = inf,
) -> tuple[np.ndarray | None, bool]:
    """Return the best unknowns that were found, if any, and whether the search was completed.

    Each constraint is a matrix, and the least and most that its product with the unknowns may be.
    """
    options = {"mip_rel_gap": gap, "node_limit": _MAX_NODES, "time_limit": seconds}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unrecognized options")  # SciPy passes them on.
        result = scipy.optimize.milp(
            costs,
            integrality=is_whole,
            bounds=bounds,
            constraints=[scipy.optimize.LinearConstraint(*own) for own in constraints],
            options=options | {"mip_feasibility_tolerance": TOLERANCE},
        )
    return result.x, result.status in (_OPTIMAL, _INFEASIBLE)
