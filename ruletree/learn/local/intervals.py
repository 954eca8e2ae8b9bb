"""Prediction intervals: where one new outcome will lie, given a model's errors on other rows.

An additive model learns how the size of the errors varies with the columns and the prediction.
Errors over that size are alike everywhere, so their quantiles give the interval. This is
normalised conformal prediction (Papadopoulos and others, 2002).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.data.training import LabelledRows
from ruletree.learn.additive.families import QUASI_POISSON
from ruletree.learn.local.scales import Scales, effect_scales

MAX_ERRORS = 3000
"""The most errors that are worth measuring."""
_TAIL = 0.025


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """The 95% range of a model's errors, as multiples of their usual size at each row."""

    sizes: Scales
    """Its sum of effects is the log of that size. Its last column is the prediction."""
    low: float
    high: float

    @classmethod
    def of(cls, sample: LabelledRows, predictions: np.ndarray, optimism: float = 0.0) -> Self:
        """Learn from held-out predictions. `optimism` is the share of their errors still hidden."""
        errors = (sample.y - predictions) / (1 - optimism)
        values = np.column_stack([sample.rows.values, predictions])
        name = max(sample.schema.positions, key=len) + "'"  # So that it is no column's.
        schema = replace(sample.schema, columns=(*sample.schema.columns, Column(name)))
        ranks = np.append(sample.column_ranks, len(sample.column_ranks))
        widened = replace(sample, schema=schema, rows=Rows(values), column_ranks=ranks)
        usual = np.average(np.abs(errors), weights=sample.weights)
        sizes = (
            effect_scales(widened, np.abs(errors) / usual, QUASI_POISSON) if usual else Scales(())
        )
        ratios = errors / np.exp(sizes.points(values)[:, 0]) / (1 - sizes.optimism)
        # A new error is as likely to fall in any of the gaps between and beyond the known ones.
        tail = max(_TAIL - (0.5 - _TAIL) / sample.weights.sum(), 0)
        low, high = np.quantile(
            ratios, [tail, 1 - tail], weights=sample.weights, method="inverted_cdf"
        )
        return cls(sizes, min(float(low), 0.0), max(float(high), 0.0))

    def interval(
        self, values: np.ndarray, predictions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the low and the high end for these encoded rows and their predictions."""
        sizes = np.exp(self.sizes.points(np.column_stack([values, predictions]))[:, 0])
        return predictions + self.low * sizes, predictions + self.high * sizes
