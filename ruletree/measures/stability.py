"""How often each rule comes back when the model is fitted to other samples of the rows."""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from ruletree._base.errors import RuletreeError
from ruletree._base.options import FRACTION, PROPER_FRACTION, check_option, integer_from
from ruletree._base.tables import Table
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import match_training
from ruletree.measures.recurrence import MIN_OVERLAP, RuleRows, best_overlaps, recurrence_table
from ruletree.model.core.predictor import predictor_of


def stability(
    model: BaseEstimator,
    X: Table,
    y: ArrayLike,
    *,
    n_resamples: int = 20,
    sample_size: float = 0.8,
    min_overlap: float = MIN_OVERLAP,
    random_state: int = 0,
) -> pd.DataFrame:
    """For each rule, the share of refits in which it, or one with nearly the same rows, recurs.

    Two rules with one prediction overlap by the rows that both match as a share of those that
    either matches, or if that is higher by the same share of the rows that they decide.

    Args:
        model: A fitted rule, tree or scorecard estimator. Its parameters are used for the refits.
        X: Its training rows.
        y: Their targets.
        n_resamples: The number of refits.
        sample_size: The share of the rows that each refit draws, without replacement.
        min_overlap: The overlap from which a rule counts as having come back.
        random_state: Seeds the samples.

    Returns:
        A line for each rule, with `recurrence` and the mean of its best `overlap` in each refit.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 40, 60] * 10}, ["no", "no", "yes"] * 10
        >>> model = rt.TreeClassifier().fit(X, y)
        >>> rt.stability(model, X, y, n_resamples=5)[["conditions", "recurrence"]]
                    conditions  recurrence
        0  age ≤ 50 or missing         1.0
        1             age > 50         1.0
    """
    check_option("n_resamples", n_resamples, integer_from(1))
    check_option("sample_size", sample_size, PROPER_FRACTION)
    check_option("min_overlap", min_overlap, FRACTION)
    if not isinstance(model, BaseEstimator):
        raise RuletreeError(
            "stability fits the model again, so it needs the estimator and not its rules."
        )
    fitted = predictor_of(model)
    original = RuleRows.of(fitted, X)
    if original is None:
        raise RuletreeError(
            f"stability takes rules, a tree or a scorecard, and {fitted.description} is neither."
        )
    random = np.random.default_rng(random_state)
    sampler = StratifiedSampler(match_training(X, y, None, fitted.schema, fitted.target))
    overlaps = []
    for _ in range(n_resamples):
        shares = sampler.sample(random, sample_size)
        with warnings.catch_warnings(action="ignore"):  # The first fit has given them.
            refitted = RuleRows.of(predictor_of(clone(model).fit(X, y, sample_weight=shares)), X)
        assert refitted is not None
        overlaps.append(best_overlaps(original, refitted))
    return recurrence_table(original, overlaps, min_overlap)
