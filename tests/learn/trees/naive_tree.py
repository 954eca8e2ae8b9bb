"""A slow grower that recounts everything for each possible split: the oracle for the fast one."""

from itertools import combinations

import numpy as np


def effective(weights):
    """Sampling weights that sum to their effective number already, so a fit takes them as given."""
    return (weights * weights.sum() / (weights @ weights)).astype(np.float32).astype(float)


def entropy(weights):
    shares = np.array([w for w in weights if w > 1e-12]) / sum(weights)
    return -(shares * np.log2(shares)).sum()


def impurity(y, w, criterion):
    if criterion == "squared_error":
        return np.average((y - np.average(y, weights=w)) ** 2, weights=w)
    counts = np.bincount(y, w)
    if criterion == "gini":
        return 1 - ((counts / w.sum()) ** 2).sum()
    return 1 - counts.max() / w.sum() if criterion == "error" else entropy(counts)


def gain_of(parts, y, w, criterion):
    """Over the rows in the parts, and scaled by their share of all rows."""
    known = np.any(parts, axis=0)
    after = sum(w[p].sum() * impurity(y[p], w[p], criterion) for p in parts if p.any())
    return (w[known].sum() * impurity(y[known], w[known], criterion) - after) / w.sum()


def subsets(x):
    """Every way to put the categories that are present in two groups."""
    first, *others = np.unique(x[~np.isnan(x)])
    for size in range(len(others)):
        for chosen in combinations(others, size):
            inside = np.isin(x, [first, *chosen])
            yield [inside, ~inside & ~np.isnan(x)]


def best_of_column(x, n_categories, y, w, n_classes, criterion, least):
    """(gain, parts), or None."""
    known = ~np.isnan(x)
    if n_categories:
        parts = [x == code for code in range(n_categories)]
        is_valid = sum(w[part].sum() >= least - 1e-6 for part in parts) >= 2
        return (gain_of(parts, y, w, criterion), parts) if is_valid else None
    is_c45 = criterion == "gain_ratio"
    side = max(least, min(25, 0.1 * w[known].sum() / n_classes)) if is_c45 else least
    cuts = [[x <= value, x > value] for value in np.unique(x[known])[:-1]]
    cuts = [parts for parts in cuts if min(w[part].sum() for part in parts) >= side - 1e-6]
    best, tolerance = None, 1e-6 if is_c45 else 1e-11
    for parts in cuts:
        gain = gain_of(parts, y, w, criterion)
        if best is None or gain > best[0] + tolerance:
            best = gain, parts
    if best is None or not is_c45:
        return best
    gain = best[0] - np.log2(len(cuts)) / w.sum()
    return (gain, best[1]) if gain > 1e-6 else None


def grow(values, n_categories, y, w, n_classes, criterion, least):
    """The (column or -1, weight) of each node, in reading order."""
    leaf = [(-1, w.sum())]
    if w.sum() < 2 * least - 1e-6 or len(set(y)) < 2:
        return leaf
    found = {
        column: split
        for column, size in enumerate(n_categories)
        if (split := best_of_column(values[:, column], size, y, w, n_classes, criterion, least))
    }
    winner, best = None, 0 if criterion == "gain_ratio" else -1
    for column, (gain, parts) in found.items():
        score, tolerance = gain, 1e-11
        if criterion == "gain_ratio":
            if gain < np.mean([other for other, _ in found.values()]) - 1e-3:
                continue
            sizes = [w[part].sum() for part in parts]
            score, tolerance = gain / entropy([*sizes, w.sum() - sum(sizes)]), 1e-6
        if score > best + tolerance:
            winner, best = column, score
    if winner is None:
        return leaf
    nodes, is_missing = [(winner, w.sum())], np.isnan(values[:, winner])
    for part in found[winner][1]:
        weights = w * np.where(is_missing, w[part].sum() / w[~is_missing].sum(), part)
        rows = weights > 0
        nodes += grow(
            values[rows], n_categories, y[rows], weights[rows], n_classes, criterion, least
        )
    return nodes
