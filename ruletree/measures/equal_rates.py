"""An exact test of whether groups have the same rate, which holds however small they are."""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln
from scipy.stats import fisher_exact

N_DRAWS = 20_000


def equal_rates_p_value(events: np.ndarray, totals: np.ndarray) -> float:
    """Return the chance of a table as unlikely as this one, if events fell on rows at random.

    For two groups this is Fisher's exact test. For more it is Freeman and Halton's extension,
    estimated from seeded draws. The table itself counts as one of them, which keeps the level.
    """
    if len(totals) == 2:
        return float(fisher_exact([events, totals - events]).pvalue)
    observed = _log_arrangements(events, totals).sum()
    drawn = _drawn_log_arrangements(int(events.sum()), tuple(totals.tolist()))
    as_unlikely = np.count_nonzero(drawn <= observed + 1e-7)
    return float((as_unlikely + 1) / (N_DRAWS + 1))


@lru_cache(maxsize=64)  # A simulation tests many tables with the same margins.
def _drawn_log_arrangements(n_events: int, sizes: tuple[int, ...]) -> np.ndarray:
    totals = np.array(sizes)
    return _log_arrangements(_random_tables(n_events, totals), totals).sum(axis=1)


def _log_arrangements(events: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return the logarithm of `totals` choose `events`, less a term that all tables share."""
    return -gammaln(events + 1) - gammaln(totals - events + 1)


def _random_tables(n_events: int, totals: np.ndarray) -> np.ndarray:
    """Draw tables with these margins. Each group in turn takes its rows from those left."""
    random = np.random.RandomState(0)  # Its stream never changes, so old audits can be verified.
    tables = np.empty((N_DRAWS, len(totals)), np.int64)
    events_left = np.full(N_DRAWS, n_events)
    rows_left = int(totals.sum())
    for group, size in enumerate(totals.tolist()):
        tables[:, group] = random.hypergeometric(events_left, rows_left - events_left, size)
        events_left -= tables[:, group]
        rows_left -= size
    return tables
