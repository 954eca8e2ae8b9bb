"""Neighbour and kernel predictions from their definitions in the docs, one query at a time."""

import numpy as np
import pandas as pd

HEIGHTS = {
    "gaussian": lambda offsets: np.exp(-(offsets**2) / 2),
    "tricube": lambda offsets: np.clip(1 - offsets**3, 0, None) ** 3,
}


def as_days(X):
    dates = X.select_dtypes("datetime")
    return X.assign(**{name: (X[name] - pd.Timestamp(0)).dt.days for name in dates})


def is_number(X, name):
    return X[name].dtype.kind in "if"


def known_columns(X, query):
    """An unseen category counts as missing."""
    return [
        name
        for name in X
        if pd.notna(query[name]) and (is_number(X, name) or query[name] in set(X[name]))
    ]


def differences(X, query, name):
    if not is_number(X, name):
        return (X[name] != query[name]).to_numpy(float)
    known = (X[name] - query[name]).abs()
    return known.fillna(known.max()).to_numpy(float)


def distances(X, query, metric="gower", p=2):
    names = known_columns(X, query)
    terms = []
    for name in names:
        if not is_number(X, name):
            unit = 1
        elif metric == "gower":
            unit = X[name].max() - X[name].min()
        else:
            unit = X[name].std(ddof=0)
        terms.append(differences(X, query, name) / unit)
    if metric == "gower":
        return np.mean(terms, axis=0)
    return (np.mean(np.power(terms, p), axis=0) * X.shape[1]) ** (1 / p)


def nearest_weights(X, query, k):
    away = distances(X, query).round(12)
    last = np.sort(away)[k - 1]
    share = (k - np.sum(away < last)) / np.sum(away == last)
    return np.select([away < last, away == last], [1, share]) / k


def radius_weights(X, query, radius, kernel):
    away = distances(X, query)
    weights = HEIGHTS[kernel](away / radius) if away.min() < radius else away == away.min()
    return weights / weights.sum()


def kernel_fit(X, y, query, bandwidths, degree, kernel="gaussian"):
    names = known_columns(X, query)
    weights = X[names].notna().any(axis=1).to_numpy(float)
    for name in names:
        bandwidth = bandwidths[X.columns.get_loc(name)]
        if is_number(X, name):
            weights = weights * HEIGHTS[kernel](differences(X, query, name) / bandwidth)
        else:
            weights = weights * bandwidth ** differences(X, query, name)
    if degree == 0:
        return np.average(y, weights=weights)
    offsets = [(X[name] - query[name]).to_numpy(float) for name in names if is_number(X, name)]
    design = np.column_stack([np.ones(len(X)), *offsets])
    usable = ~np.isnan(design).any(axis=1)
    roots = np.sqrt(weights[usable])
    return np.linalg.lstsq(design[usable] * roots[:, None], np.asarray(y)[usable] * roots)[0][0]
