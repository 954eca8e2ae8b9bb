"""Who is approved at a fixed share of approvals, and how far the groups' rates then differ."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ruletree._base.intervals import Estimate, Z
from ruletree._base.sampling_design import SamplingDesign


def approvals(risks: np.ndarray, share: float | np.ndarray, design: SamplingDesign) -> np.ndarray:
    """Return each row's chance of being among the safest `share`. Ties at the edge draw lots.

    For several shares it is the mean. A knocked-out row has an infinite risk, and no chance.
    """
    places = np.unique(risks, return_inverse=True)[1]
    shares = np.bincount(places, design.relative_weights(len(risks))) / len(risks)
    chances = np.clip((np.reshape(share, (-1, 1)) - shares.cumsum() + shares) / shares, 0, 1)
    return chances.mean(axis=0)[places] * np.isfinite(risks)


@dataclass(frozen=True, eq=False)
class GroupRows:
    """The groups that are large enough to compare, as a row of flags for each."""

    flags: np.ndarray
    design: SamplingDesign

    def __getitem__(self, rows: np.ndarray) -> "GroupRows":
        flags = self.flags[:, rows]
        return GroupRows(flags[flags.any(axis=1)], self.design[rows])

    @property
    def _shares(self) -> np.ndarray:
        """Each row's share of each group."""
        weights = self.flags * self.design.relative_weights(self.flags.shape[1])
        return weights / weights.sum(axis=1, keepdims=True)

    def means(self, values: np.ndarray) -> np.ndarray:
        return self._shares @ values

    def ratio(self, approved: np.ndarray) -> float:
        """Return the lowest rate of approval over the highest."""
        rates = self.means(approved)
        return float(rates.min() / rates.max()) if rates.max() else 1.0

    def _influences(self, values: np.ndarray) -> np.ndarray:
        """Return what each row adds to the error of each group's mean, before its weight."""
        sizes = np.array([self.design.mean(own) for own in self.flags])
        return self.flags * (values - self.means(values)[:, None]) / sizes[:, None]

    def _error(self, influences: np.ndarray) -> float:
        variance = self.design.variance(influences) * self.design.effect(influences)
        return float(np.sqrt(variance / len(influences)))

    def gain(self, before: np.ndarray, after: np.ndarray) -> Estimate:
        """Estimate how much the `ratio` rises on the same rows, by the delta method."""
        sides = []
        for approved in before, after:
            rates, own = self.means(approved), self._influences(approved)
            lowest, highest = own[rates.argmin()], own[rates.argmax()]
            sides.append((lowest - self.ratio(approved) * highest) / (rates.max() or 1))
        gain, margin = self.ratio(after) - self.ratio(before), Z * self._error(sides[1] - sides[0])
        return Estimate(gain, gain - margin, gain + margin)

    def p_value(self, values: np.ndarray) -> float:
        """Test that the groups have one mean, by each pair's difference and Bonferroni's bound."""
        means, own = self.means(values), self._influences(values)
        pairs = np.transpose(np.triu_indices(len(means), 1))
        z = [abs(means[a] - means[b]) / (self._error(own[a] - own[b]) + 1e-12) for a, b in pairs]
        return float(min(2 * ndtr(-max(z, default=0)) * max(len(z), 1), 1))
