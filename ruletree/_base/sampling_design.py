"""Design effects: how much weights, or dependence as within one patient, widen intervals."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Self

import numpy as np

_ALLOWANCE = 2.0  # Chosen by examples/benchmarks/grouped_coverage.py.


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """How rows depend on each other. The effective sample size is their number over `effect`."""

    groups: np.ndarray | None = None
    """Each row's patient or account, as a code from 0. None if the rows are independent."""
    other_effect: float = 1.0
    """The design effect of what `groups` do not show, such as a cross-validation's folds."""
    weights: np.ndarray | None = None
    """Each row's sampling weight, which is positive. None if all count alike."""

    def __getitem__(self, rows: np.ndarray) -> Self:
        """Return the design of some of the rows, by their positions or a mask."""
        if self.groups is None and self.weights is None:
            return self
        groups, weights = (
            None if own is None else own[rows] for own in (self.groups, self.weights)
        )
        return replace(self, groups=groups, weights=weights)

    def relative_weights(self, n_rows: int) -> np.ndarray:
        """Return the weights with a mean of 1."""
        return (
            np.ones(n_rows)
            if self.weights is None or not n_rows
            else self.weights / self.weights.mean()
        )

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    def variance(self, values: np.ndarray) -> float:
        return self.mean((values - self.mean(values)) ** 2)

    def total(self, is_hit: np.ndarray) -> float:
        """Count the hits, each by its relative weight."""
        if self.weights is None:
            return int(np.count_nonzero(is_hit))
        return len(is_hit) and len(is_hit) * min(self.mean(is_hit), 1.0)

    @property
    def without_folds(self) -> Self:
        """This design without `other_effect`: for one fold, or a statistic that uses no model."""
        return replace(self, other_effect=1.0)

    @property
    def n_groups(self) -> int | None:
        """The number of patients or accounts, or None if the rows are independent."""
        return None if self.groups is None else int(np.count_nonzero(np.bincount(self.groups)))

    def effect(self, values: np.ndarray) -> float:
        """Return Kish's design effect: how many times dependence inflates the mean's variance."""
        if self.weights is not None and len(values):
            weights, deviations = self.relative_weights(len(values)), values - self.mean(values)
            # A sample may lack the heavy rows that would show the variance, so Kish's is the least.
            found = np.mean((weights * deviations) ** 2) / max(self.variance(values), 1e-300)
            effect = max(found * (np.ptp(values * 1.0) > 0), np.mean(weights**2))
            effect *= replace(self, weights=None).effect(weights * deviations)
            return float(min(effect, self.other_effect * len(values)))
        if self.groups is None or not len(values):
            return self.other_effect
        groups = self.groups
        if groups.max() > len(groups):  # So that a small rule's cost is not that of all groups.
            groups = np.unique(groups, return_inverse=True)[1]
        sizes = np.bincount(groups)
        effect = _effect_of_groups(np.asarray(values, float), groups, sizes)
        # Korn and Graubard's (t / z)², for the groups' few degrees of freedom, to the first order.
        effect *= 1 + 2.4 * (sizes @ sizes / len(values) - 1) / len(values)
        return self.other_effect * float(min(effect, len(values)))

    def counts(self, is_hit: np.ndarray) -> tuple[int, int]:
        """Return the numbers of hits and of rows, divided by the design effect, for exact tests."""
        effect = self.effect(is_hit)
        return round(self.total(is_hit) / effect), round(len(is_hit) / effect)

    def one_of_each(self, order: np.ndarray) -> np.ndarray:
        """Pick independent rows: each group's first in `order`, a permutation of all rows."""
        if self.groups is None:
            return order[:: ceil(self.other_effect)]
        return order[np.unique(self.groups[order], return_index=True)[1]]


INDEPENDENT = SamplingDesign()


def _effect_of_groups(values: np.ndarray, groups: np.ndarray, sizes: np.ndarray) -> float:
    """Estimate the design effect of groups on a mean, by a jackknife over the groups.

    It is 1 for groups of one row, and m for groups of m equal rows. With few groups the estimate is
    unreliable, so it is moved towards that worst case.
    """
    if_alike = float(sizes @ sizes / len(values))
    if np.ptp(values) == 0 or sizes.max() in (1, len(values)):
        return if_alike
    deviations = (values - values.mean()) / values.std()
    worst = max(if_alike, float(np.mean(sizes[groups] * deviations**2)))
    parts = (np.bincount(groups, deviations) / (1 - sizes / len(values))) ** 2 / len(values)
    found = parts.sum()
    # The groups that this rests on: few, where one large or rare group makes up most of it.
    n_telling = found**2 / (parts @ parts) if found > 1e-9 else len(values) / if_alike
    return float(np.clip(found * (1 + 1 / n_telling) + _ALLOWANCE * worst / n_telling**2, 1, worst))
