"""A written scorecard as an estimator, so that refitting its points can be cross-validated."""

from typing import Any, Self, cast

from sklearn.base import BaseEstimator

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table
from ruletree.learn.recounting import recount
from ruletree.model.core.predictor import is_own, predictor_of
from ruletree.model.sums.card import Card


class RefittedPoints(BaseEstimator):
    """An estimator whose `fit` is `recount(card, refit_points=True)`."""

    def __init__(self, card: object, scaling: tuple[float, float, float] | None = None) -> None:
        if not (is_own(card) and isinstance(predictor_of(card), Card)):
            raise RuletreeError("refit_points needs a scorecard, and only that has points.")
        self.card, self.scaling = cast(Card, predictor_of(card)), scaling

    @property
    def _outcome_kind(self) -> type:
        return type(self.card.target)

    def __sklearn_clone__(self) -> "RefittedPoints":
        return RefittedPoints(self.card, self.scaling)

    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        options: dict[str, Any] = {"sample_weight": sample_weight, "scaling": self.scaling}
        self.scorecard_ = cast(Card, recount(self.card, X, y, refit_points=True, **options))
        return self

    def __ruletree_predictor__(self) -> Card:
        return self.scorecard_
