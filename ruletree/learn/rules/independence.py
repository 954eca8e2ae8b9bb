"""Tests of whether the target is independent of a condition.

They are written out because compiled loops call them, and cannot call SciPy.
"""

from math import erfc, exp, lgamma, log, sqrt

import numpy as np

from ruletree._base.compiled import compiled, inner

TESTS = ("auto", "chi_square", "yates", "fisher", "welch")
AUTO, CHI_SQUARE, YATES, FISHER, WELCH = range(5)


@inner
def _fisher(a: float, b: float, c: float, d: float) -> float:
    """The chance, with these margins, of a table that is no likelier than this one."""

    def log_weight(corner: float) -> float:
        """The log probability, but for a constant, of the table that has `corner` for a."""
        shift = corner - a
        return -(
            lgamma(corner + 1)
            + lgamma(b - shift + 1)
            + lgamma(c - shift + 1)
            + lgamma(d + shift + 1)
        )

    margins = lgamma(a + b + 1) + lgamma(c + d + 1) + lgamma(a + c + 1) + lgamma(b + d + 1)
    constant = margins - lgamma(a + b + c + d + 1)
    observed = log_weight(a)
    p_value = 0.0
    for corner in range(int(max(0.0, a - d)), int(a + min(b, c)) + 1):
        weight = log_weight(float(corner))
        if weight <= observed + 1e-7:
            p_value += exp(constant + weight)
    return min(p_value, 1.0)


@inner
def two_by_two(a: float, b: float, c: float, d: float, test: int) -> tuple[int, float, float]:
    """The test that was used on [[a, b], [c, d]], its statistic (NaN for Fisher's) and p-value."""
    total = a + b + c + d
    if test == AUTO:
        least_expected = min(a + b, c + d) * min(a + c, b + d) / total if total > 0 else 0.0
        if least_expected > 10:
            test = CHI_SQUARE
        elif least_expected >= 5:
            test = YATES
        else:
            test = FISHER
    if test == FISHER:
        return test, np.nan, _fisher(np.rint(a), np.rint(b), np.rint(c), np.rint(d))
    margins = (a + b) * (c + d) * (a + c) * (b + d)
    if margins <= 0:
        return test, 0.0, 1.0
    difference = abs(a * d - b * c)
    if test == YATES:
        difference = max(0.0, difference - total / 2)
    statistic = total * difference * difference / margins
    return test, statistic, erfc(sqrt(statistic / 2))


@inner
def _incomplete_beta(a: float, b: float, x: float) -> float:
    """Regularised, by its continued fraction (DLMF 8.17.22), summed from the far end."""
    mirrored = x > (a + 1) / (a + b + 2)  # There the fraction converges slowly.
    if mirrored:
        a, b = b, a
        x = 1 - x
    result = 0.0
    if x > 0:
        tail = 1.0
        for m in range(200, 0, -1):
            odd = -(a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1))
            even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
            tail = 1 + odd / (1 + even / tail)
        front = a * log(x) + b * log(1 - x) + lgamma(a + b) - lgamma(a) - lgamma(b)
        result = exp(front) / (a * tail)
    return 1 - result if mirrored else result


@inner
def welch(passing: np.ndarray, failing: np.ndarray) -> tuple[float, float]:
    """Welch's t and its p-value, from two tallies of a standardised target."""
    n = passing[0]
    m = failing[0]
    if n < 2 or m < 2:
        return 0.0, 1.0
    difference = passing[1] / n - failing[1] / m
    # The squared standard error of each mean.
    first = max(passing[2] - passing[1] ** 2 / n, 0.0) / (n - 1) / n
    second = max(failing[2] - failing[1] ** 2 / m, 0.0) / (m - 1) / m
    if first + second < 1e-14 / min(n, m):  # Both groups are constant, but for rounding.
        return (0.0, 1.0) if abs(difference) < 1e-7 else (np.nan, 0.0)
    t = difference / sqrt(first + second)
    dof = (first + second) ** 2 / (first**2 / (n - 1) + second**2 / (m - 1))  # Degrees of freedom.
    return t, _incomplete_beta(dof / 2, 0.5, dof / (dof + t * t))


@compiled
def compiled_two_by_two(
    a: float, b: float, c: float, d: float, test: int
) -> tuple[int, float, float]:
    """Run `two_by_two` as machine code, so that its last digits are those of the kernels."""
    return two_by_two(a, b, c, d, test)
