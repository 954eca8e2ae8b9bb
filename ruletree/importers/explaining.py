"""Explaining the predictions of a fitted model."""

from collections.abc import Sequence

from sklearn.base import BaseEstimator

from ruletree._base.tables import Table
from ruletree.importers.sklearn_neighbors import explain_neighbor_model, is_neighbor_model
from ruletree.model.core.predictor import Explanation, OwnModel, predictor_of


def explain(model: OwnModel | BaseEstimator, X: Table) -> Sequence[Explanation]:
    """One explanation for each row of `X`.

    Args:
        model: A fitted ruletree estimator, a `Tree`, a `RuleSet`, or one of scikit-learn's
            `KNeighbors*` and `RadiusNeighbors*` models, alone or at the end of a `Pipeline`.
            One whose metric is a function, or is unknown here, is refused.
        X: The rows to explain.

    Returns:
        The explanations, in the order of the rows. Each prints as text, and has `prediction`,
        `warnings` and `to_dict()`. What else it holds depends on the kind of model.

    Examples:
        >>> import ruletree as rt
        >>> from sklearn.neighbors import KNeighborsRegressor
        >>> model = KNeighborsRegressor(2).fit([[1], [2], [3], [6]], [100, 150, 210, 400])
        >>> (explanation,) = rt.explain(model, [[2.4]])
        >>> explanation.prediction, explanation.contributions.tolist()
        (180.0, [75.0, 105.0])
    """
    if is_neighbor_model(model):
        return explain_neighbor_model(model, X)
    return predictor_of(model).explain(X)
