"""The price of a condition: the training loss that it must save to be worth reading.

It is the penalty on a list's size, and the estimators' `condition_price`.
"""

from math import ceil, log, log2, sqrt

import numpy as np

MIN_PRICE = 0.35
RULE_OVERHEAD = 0.5
"""What each rule adds to a list's length, in conditions."""
_PRICE_OF_NOISE = 0.88
_MIN_VARIANCE_SHARE = 0.002
_MAX_AUTO_SUPPORT = 15
_SUPPORT_OF_NOISE = 1.5


def falling_prices(loss: float, last: float) -> list[float]:
    """From a price that hardly any rule can pay down to `last`, in steps of √2."""
    n_steps = ceil(2 * log2(max(loss / 4 / last, 1)))
    return [last * 2 ** (step / 2) for step in range(n_steps, -1, -1)]


def auto_price_in_errors(errors: np.ndarray, class_weights: np.ndarray, n_conditions: int) -> float:
    """Where each condition has e errors around it, one more can save about √e of them by chance.

    `errors` are real rows, by class. One that weighs 10 adds to chance what 100 plain ones would.
    """
    return _PRICE_OF_NOISE * sqrt(errors @ class_weights**2 / (n_conditions + 3))


def auto_support(errors: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """By class, the rows that a rule must decide. Among few errors, a few rows prove one."""
    return np.minimum(class_sizes, min(_SUPPORT_OF_NOISE * sqrt(errors.sum()), _MAX_AUTO_SUPPORT))


def auto_price_in_squares(squared_error: float, n_rows: float) -> float:
    """The BIC's penalty on a standardised target, once for the cut and once for the mean."""
    return max(2 * log(n_rows + 1) * squared_error / n_rows, _MIN_VARIANCE_SHARE * n_rows)
