"""Finding the points of lines that are settled already, by a regression on the real outcomes."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ruletree.columns.schema import Schema
from ruletree.learn.additive.binning import BinnedRows
from ruletree.model.sums.lines import Line

MAX_RULE_POINTS = 9
_PRECISION = 1.0  # Of the prior on a line's log odds: one in twenty is beyond ±2.
_ROUNDING_LOSS = 0.005  # Smaller points are worth this share of the scores' variance.


class Coefficients(NamedTuple):
    """What each line adds to the score, and by column what a missing value adds."""

    lines: list[Line]
    missing: dict[str, float]
    features: np.ndarray
    """For each line and row, how much of the line's coefficient the row gets."""


def fit_lines(
    table: BinnedRows,
    schema: Schema,
    lines: Sequence[Line],
    signs: Sequence[int],
    averaged: Collection[str],
    min_support: float,
    offsets: np.ndarray | float = 0.0,
) -> Coefficients:
    """Fit the lines, of which each keeps its sign if that is not 0.

    In the `averaged` columns a missing value gets the average of the column's plain rules, and a
    coefficient of its own if `min_support` rows lack the column.
    """
    weights, features, shares = table.weights, [], []
    lacking = {name: np.isnan(table.rows.column(schema.positions[name])) for name in averaged}
    for line in lines:
        values = line._replace(points=1 / line._replace(points=1).reach).values(table.rows, schema)
        is_lacking = lacking.get(line.columns[0]) if len(line.columns) == 1 else None
        share = 0.0
        if is_lacking is not None and not line.slopes and not values[is_lacking].any():
            share = weights @ values / max(weights @ ~is_lacking, 1e-300)
            values = np.where(is_lacking, share, values)
        features.append(values)
        shares.append(share)
    often = [name for name in sorted(lacking) if weights @ lacking[name] >= min_support]
    matrix = np.array([np.ones(len(weights)), *features, *(lacking[name] for name in often)], float)
    bounds = np.array([0, *signs, *[0] * len(often)])
    precision = 0.01 if table.family.has_free_variance else _PRECISION
    is_free, found = np.ones(len(matrix), bool), np.zeros(len(matrix))
    while True:  # A line that would take the wrong sign gets 0, the worst first.
        found[:] = 0
        found[is_free] = table.family.regression(
            matrix[is_free].T, table.y, weights, precision, offsets
        )
        if (found * bounds).min() >= 0:
            break
        is_free[np.argmin(found * bounds)] = False
    missing = dict.fromkeys(lacking, 0.0) | dict(zip(often, found[len(lines) + 1 :], strict=True))
    fitted = []
    for line, share, sign, own in zip(lines, shares, signs, found[1:], strict=False):
        points = own / line._replace(points=1).reach or np.copysign(0, sign)  # A 0 keeps its sign.
        fitted.append(line._replace(points=float(points)))
        if share:
            missing[line.columns[0]] += own * share
    return Coefficients(fitted, missing, matrix[1 : len(lines) + 1])


def constrained_signs(lines: Sequence[Line], signs: Mapping[str, int]) -> list[int]:
    """Return the sign that `monotonic_cst` leaves each given step, or 0."""
    firsts = (line.conditions[0] for line in lines)
    return [own.direction * signs.get(own.column, 0) for own in firsts]


def points_unit(coefficients: np.ndarray, features: np.ndarray, weights: np.ndarray) -> float:
    """Return the largest worth of one point at which whole points lose next to nothing."""
    if not (largest := np.abs(coefficients).max(initial=0)):
        return 1.0
    covariance = np.atleast_2d(np.cov(features, aweights=weights, ddof=0))
    units = largest / (np.arange(10, 10 * MAX_RULE_POINTS + 5) / 10)
    errors = np.rint(coefficients / units[:, None]) * units[:, None] - coefficients
    losses = np.sum(errors @ covariance * errors, axis=1)
    allowed = max(_ROUNDING_LOSS * coefficients @ covariance @ coefficients, losses.min())
    return float(units[np.argmax(losses <= allowed)])


def with_every_column(lines: Sequence[Line], points: list[float], least: float) -> list[float]:
    """Give the `least` points to the strongest line of each column whose lines all have none."""
    points = list(points)
    for name in {line.columns[0] for line in lines}:
        own = [at for at, line in enumerate(lines) if line.columns[0] == name]
        if not any(points[at] for at in own):
            best = max(own, key=lambda at: abs(lines[at].points))
            points[best] = float(np.copysign(least, lines[best].points))
    return points
