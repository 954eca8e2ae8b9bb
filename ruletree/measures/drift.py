"""How far a column's or a score's distribution has moved between two sets of rows."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from ruletree.columns.rows import is_unknown

_N_BINS = 10
_FEWEST_ROWS = 0.5  # An empty bin would make the index infinite.
_COMMON_SHARE = 0.02
_COMMON_ROWS = 10


@dataclass(frozen=True, eq=False)
class Movement:
    """An earlier and a later sample of one quantity, counted in the same bins."""

    counts: np.ndarray
    """The counts in shape (2, bins): first the earlier sample's, then the later one's."""

    @staticmethod
    def of(before: np.ndarray, after: np.ndarray, *, are_categories: bool) -> "Movement":
        """Bin both samples by category or by the deciles of `before`, with a bin for missing.

        Rare categories share a bin with the unknown ones, since any two samples differ in those,
        and wholly so in a column of names.
        """
        parts = [np.sort(own[~np.isnan(own)]) for own in (before, after)]
        tops = np.union1d(*parts) if are_categories else bin_edges(parts[0])
        counts = np.array(
            [
                np.diff(np.searchsorted(own, tops, "right"), prepend=0, append=len(own))
                for own in parts
            ]
        )
        n_missing = np.array([len(before), len(after)]) - counts.sum(axis=1)
        if are_categories:
            n_unknown = np.array([is_unknown(own).sum() for own in (before, after)])
            totals = counts.sum(axis=0)
            least_share = min(_COMMON_SHARE, 2 * _COMMON_ROWS / min(len(before), len(after)))
            is_common = totals >= max(_COMMON_ROWS, least_share * (len(before) + len(after)))
            n_rare = counts[:, ~is_common].sum(axis=1) + n_unknown
            counts = np.column_stack([counts[:, is_common], n_rare])
            n_missing -= n_unknown
        counts = np.column_stack([counts, n_missing])
        return Movement(counts[:, counts.any(axis=0)])

    @property
    def psi(self) -> float:
        """The population stability index, as Yurdakul and Naranjo (2020) define it."""
        old, new = (np.maximum(own, _FEWEST_ROWS) / own.sum() for own in self.counts)
        return float(np.sum((new - old) * np.log(new / old)))

    @property
    def share_moved(self) -> float:
        """The share of rows that would have to change bins: the total variation distance."""
        old, new = (own / own.sum() for own in self.counts)
        return float(np.abs(old - new).sum() / 2)

    @property
    def p_value(self) -> float:
        """The p-value for the hypothesis that both samples come from one population."""
        return homogeneity_p_value(self.counts)


def bin_edges(numbers: np.ndarray) -> np.ndarray:
    """Find the upper edges of the deciles of sorted numbers, or of up to ten distinct ones.

    A number that fills a decile has a bin to itself, or it would hide a move to its neighbours.
    """
    distinct, counts = np.unique(numbers, return_counts=True)
    edges = distinct[:-1]
    if len(distinct) > _N_BINS:
        edges = numbers[np.arange(1, _N_BINS) * (len(numbers) - 1) // _N_BINS]
    tied = distinct[counts >= max(2, len(numbers) / _N_BINS)]
    return np.unique([*edges, *tied, *np.nextafter(tied, -np.inf)])


def homogeneity_p_value(counts: np.ndarray) -> float:
    """Test that two rows of counts share a distribution. Return the larger of two tests' p-values.

    The chi-square test alarms too often where a few rows fall in rare bins, and the G-test where
    every bin has only a few rows.
    """
    counts = counts[:, counts.any(axis=0)]
    return max(
        float(stats.chi2_contingency(counts, correction=False, lambda_=statistic).pvalue)
        for statistic in ("pearson", "log-likelihood")
    )


def as_bins(values: np.ndarray, are_categories: bool) -> np.ndarray:
    """Return a bin code for each value: its category or decile, or a last bin if it is missing."""
    if not are_categories:
        edges = bin_edges(np.sort(values[~np.isnan(values)]))
        values = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
    return np.unique(values, return_inverse=True)[1]
