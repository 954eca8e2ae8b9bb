"""Choosing how many neighbours vote, and on which scales, by leave-one-out error."""

from dataclasses import replace
from math import sqrt

import numpy as np
import pandas as pd

from ruletree.data.training import LabelledRows
from ruletree.learn.local.neighbours import NeighbourModel
from ruletree.learn.local.scales import learn_scales

_MAX_LEFT_OUT = 5000
_MAX_LEFT_OUT_IF_LEARNT = 600
_MAX_K = 600
_K_FOR_CLASSES = 5.0  # Times the root of the number of rows. A risk needs many more than a mean.
_K_FOR_A_NUMBER = 0.7
_CLEAR_Z = np.array([[2.0], [3.0]])  # For another k, and for the more even scales.


def with_best_k(model: NeighbourModel) -> tuple[NeighbourModel, pd.DataFrame]:
    """Return the model with the k of least error rate or squared error, and the error of each k."""
    n_rows = model.cases.counts.sum()
    ks = np.arange(int(max(1, min(n_rows - 1, np.clip(2 * sqrt(n_rows), 30, 100))))) + 1
    cases, target = model.left_out_sample(_MAX_LEFT_OUT), model.target
    y = model.cases.y[cases]
    losses = model.left_out_losses(
        cases, ks, lambda at, own: target.row_losses(y[at], target.decide(own))
    )
    costs = target.costs(y, model.cases.counts[cases], np.array(model.class_weights))
    errors = losses @ costs / (costs.sum() or 1)
    return _with_k(model, ks[errors.round(14).argmin()]), _curve(ks, errors)


def with_learnt_distance(
    model: NeighbourModel, training: LabelledRows, column_weights: np.ndarray, *, chooses_k: bool
) -> tuple[NeighbourModel, pd.DataFrame]:
    """Give the model scales that are learnt from its training rows, and perhaps choose its k.

    The errors are squared ones, of probabilities or of numbers. They are noisy, and flatter small k
    since the scales have seen every row. So the usual choice stands unless it is clearly worse.
    """
    n_rows, target = model.cases.counts.sum(), model.target
    ks = np.array([model.voting.k])
    usual = 0
    if chooses_k:
        factor = _K_FOR_CLASSES if target.has_probabilities else _K_FOR_A_NUMBER
        k = min(factor * sqrt(n_rows), n_rows / 2, _MAX_K)
        grid = k * 1.6 ** np.arange(-14, 1 if target.has_probabilities else 3)
        ks = np.unique(np.rint(grid.clip(1, max(n_rows / 2, 1))).astype(int))
        usual = int(np.abs(ks - k).argmin())
    cases = model.left_out_sample(_MAX_LEFT_OUT_IF_LEARNT)
    y = model.cases.y[cases]
    actual = np.eye(len(target.classes))[y] if target.has_probabilities else y[:, None]
    costs = target.costs(y, model.cases.counts[cases], np.array(model.class_weights))
    shares = costs / (costs.sum() or 1)
    models = [
        replace(model, metric="learnt", scales=own)
        for own in learn_scales(training, column_weights)
    ]
    unit = np.abs(actual).max(initial=0) or 1  # Squares of squares could overflow.
    losses = np.array(
        [
            own.left_out_losses(
                cases, ks, lambda at, p: np.sum(((p - actual[at]) / unit) ** 2, axis=1)
            )
            for own in models
        ]
    )
    changes = losses - losses[0, usual]
    means = changes @ shares
    variances = (changes - means[..., None]) ** 2 @ (shares**2 / model.copies[cases])
    bounds = np.round((means + _CLEAR_Z * np.sqrt(variances)) / (losses[0, usual] @ shares or 1), 9)
    which, best = (
        np.unravel_index(bounds.argmin(), bounds.shape) if bounds.min() < 0 else (0, usual)
    )
    return _with_k(models[which], ks[best]), _curve(ks, losses[which] @ shares * unit**2)


def _with_k(model: NeighbourModel, k: int) -> NeighbourModel:
    return replace(model, voting=replace(model.voting, k=int(k)))


def _curve(ks: np.ndarray, errors: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"n_neighbors": ks, "error": errors})
