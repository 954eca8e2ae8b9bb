"""A fitted model with its training rows and its held-out rows, and what follows from them."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ruletree.auditing.evaluation import evaluate
from ruletree.estimators.choosing import estimator_for
from ruletree.model.predictor import Predictor, predictor_of
from ruletree.model.tables import Table
from ruletree.model.wording import Label


@dataclass(frozen=True, eq=False)
class Study:
    fitted: Any
    X: Table
    y: Any
    X_test: Table
    y_test: Any
    pos_label: Label | None = None

    @cached_property
    def model(self) -> Predictor:
        return predictor_of(self.fitted)

    @property
    def has_test(self) -> bool:
        return len(self.y_test) > 0

    @cached_property
    def evaluation(self) -> Any:
        """On the held-out rows, or without any on the training rows."""
        X, y = (self.X_test, self.y_test) if self.has_test else (self.X, self.y)
        return evaluate(self.fitted, X, y, pos_label=self.pos_label)

    def figures_text(self) -> str:
        if self.has_test:
            return self.evaluation._text("held-out row")
        return (
            self.evaluation._text("training row")
            + "\n\nNo rows were held out, so these figures flatter the model."
        )

    @property
    def misses_target(self) -> bool:
        return False

    @cached_property
    def comparison_tree(self) -> Any:
        """A pruned tree of the same training rows."""
        is_categorical = [column.categories is not None for column in self.model.schema.columns]
        parameters = {"missing": "fractional", "categorical_features": np.array(is_categorical)}
        with warnings.catch_warnings(action="ignore"):  # The model's own fit has given them.
            return estimator_for("tree", not self.model.target.classes, parameters, 0).fit(
                self.X, self.y
            )
