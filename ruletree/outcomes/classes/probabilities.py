"""The class probabilities of a tree's nodes or a list's rules, shrunk and rounded."""

from decimal import Decimal

import numpy as np

from ruletree.outcomes.shrinking import shrunk_down


def shrunk_probabilities(
    parents: np.ndarray, counts: np.ndarray, halfway: float, decided: np.ndarray | None
) -> np.ndarray:
    """Return each node's probabilities, given its rows by class. See `shrunk_down`.

    A node's class in `decided` stays the likeliest, and -1 there stands for none. The result is
    rounded, so that a printed probability is exactly the model's.
    """
    sizes = counts.sum(axis=1)
    own = np.where(sizes[:, None] > 0, counts, counts[parents])
    own = own / np.maximum(own.sum(axis=1, keepdims=True), 1e-300)
    deviances = _deviances(counts)
    others = np.maximum(counts[parents] - counts, 0)
    statistics = deviances[parents] - deviances - _deviances(others)
    shrunk = shrunk_down(parents, sizes, own, statistics, deviances, halfway)
    likeliest = shrunk.argmax(axis=1)
    if decided is not None:
        likeliest = np.where(decided < 0, likeliest, decided)
        is_top = likeliest[:, None] == np.arange(counts.shape[1])
        # The decided class and those ahead of it meet at their mean, which is the least change.
        ahead = np.sort(np.where(is_top, 0, shrunk))[:, ::-1]
        pooled = np.cumsum(np.column_stack([shrunk[is_top], ahead]), axis=1)
        level = np.max(pooled / np.arange(1, pooled.shape[1] + 1), axis=1, keepdims=True)
        shrunk = np.where(is_top, level, np.minimum(shrunk, level))
    return _rounded(shrunk, likeliest)


def _deviances(counts: np.ndarray) -> np.ndarray:
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    return -2 * np.sum(counts * np.log(np.where(shares > 0, shares, 1)), axis=1)


def decimal_places(probabilities: np.ndarray) -> np.ndarray:
    """Return the places to which each is rounded: to 0.1%, or to two digits below 1%."""
    return np.clip(1 - np.floor(np.log10(np.maximum(probabilities, 1e-300))), 3, 12)


def _rounded(probabilities: np.ndarray, likeliest: np.ndarray) -> np.ndarray:
    """Round to `decimal_places`. The likeliest class gets what the others leave."""
    is_top = likeliest[:, None] == np.arange(probabilities.shape[1])
    places = decimal_places(probabilities)
    scaled = np.where(is_top, 0, probabilities) * 10**places
    nearest, lower = np.rint(scaled) / 10**places, np.floor(scaled * (1 - 1e-9)) / 10**places
    loses_lead = 1 - nearest.sum(axis=1) < nearest.max(axis=1) + 1e-9
    others = np.where(loses_lead[:, None], lower, nearest)
    return np.where(is_top, np.round(1 - others.sum(axis=1, keepdims=True), 12), others)


def probability_text(probability: float) -> str:
    """Write a rounded probability in full, such as "97.1%" or "0.035%"."""
    return f"{Decimal(repr(probability)).scaleb(2).normalize():f}%"
