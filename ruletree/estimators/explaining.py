"""Explaining the predictions of a fitted model."""

from collections.abc import Sequence
from typing import Any

from ruletree.model.explanation import Explanation
from ruletree.model.predictor import predictor_of
from ruletree.model.tables import Table


def explain(model: Any, X: Table) -> Sequence[Explanation]:
    """One explanation for each row of `X`.

    Args:
        model: A fitted ruletree estimator, a `Tree` or a `RuleSet`.
        X: The rows to explain.
    """
    return predictor_of(model).explain(X)
