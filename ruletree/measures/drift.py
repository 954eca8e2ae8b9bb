"""How far a column's or a score's distribution has moved between two sets of rows."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from ruletree.columns.rows import is_unknown

_N_BINS = 10
_FEWEST_ROWS = 0.5  # An empty bin would make the index infinite.
_COMMON_SHARE = 0.02
_COMMON_ROWS = 10


@dataclass(frozen=True)
class Stability:
    psi: float
    p_value: float
    """Of so large a difference between two samples of one population."""

    @staticmethod
    def of(before: np.ndarray, after: np.ndarray, *, are_categories: bool) -> "Stability":
        """The population stability index, over the bins of `bin_counts`.

        References:
            Yurdakul and Naranjo, "Statistical properties of the population stability index", 2020.
        """
        counts = bin_counts(before, after, are_categories=are_categories)
        old, new = (np.maximum(own, _FEWEST_ROWS) / own.sum() for own in counts)
        psi = float(np.sum((new - old) * np.log(new / old)))
        return Stability(psi, homogeneity_p_value(counts))


def bin_counts(before: np.ndarray, after: np.ndarray, *, are_categories: bool) -> np.ndarray:
    """The earlier and the later rows in each bin, as two lines. Missing values have their own.

    Numbers go by the earlier rows' deciles. Rare categories share a bin with the unknown ones,
    since any two samples differ in those, and wholly so in a column of names.
    """
    parts = [np.sort(own[~np.isnan(own)]) for own in (before, after)]
    tops = np.union1d(*parts) if are_categories else bin_edges(parts[0])
    counts = np.array(
        [np.diff(np.searchsorted(own, tops, "right"), prepend=0, append=len(own)) for own in parts]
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
    return counts[:, counts.any(axis=0)]


def bin_edges(numbers: np.ndarray) -> np.ndarray:
    """The upper edges of the deciles of sorted numbers, or of each of up to ten distinct ones.

    A number that fills a decile has a bin to itself, or it would hide a move to its neighbours.
    """
    distinct, counts = np.unique(numbers, return_counts=True)
    edges = distinct[:-1]
    if len(distinct) > _N_BINS:
        edges = numbers[np.arange(1, _N_BINS) * (len(numbers) - 1) // _N_BINS]
    tied = distinct[counts >= max(2, len(numbers) / _N_BINS)]
    return np.unique([*edges, *tied, *np.nextafter(tied, -np.inf)])


def homogeneity_p_value(counts: np.ndarray) -> float:
    """That two lines of counts have one distribution: the larger of two tests' p-values.

    The chi-square test alarms too often where a few rows fall in rare bins, and the G-test where
    every bin has only a few rows.
    """
    counts = counts[:, counts.any(axis=0)]
    return max(
        float(stats.chi2_contingency(counts, correction=False, lambda_=statistic).pvalue)
        for statistic in ("pearson", "log-likelihood")
    )
