"""A neighbour or kernel model in a model file. The file holds the training rows.

These models are imported late, so that opening any other kind need not wait for SciPy.
"""

from typing import Annotated, Any, Self

import msgspec
import numpy as np
import pandas as pd

from ruletree.columns.schema import Schema
from ruletree.model.core.predictor import Predictor
from ruletree.outcomes.outcome import Outcome
from ruletree.storage.saved_columns import Index, SavedObject, Weight, require

Positive = Annotated[float, msgspec.Meta(gt=0, le=1.7e308)]


class SavedCases(SavedObject):
    """The training rows, by column. Categories and classes are codes, and null is missing."""

    columns: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    positions: np.ndarray
    labels: pd.Index

    @classmethod
    def of(cls, cases: Any) -> Self:
        return cls(cases.values.T, cases.y, cases.counts, cases.positions, cases.labels)

    def restored(self, schema: Schema, target: Outcome) -> Any:
        from ruletree.learn.local.cases import TrainingCases

        y, weights, positions = self.targets, self.weights, self.positions
        is_rectangular = self.columns.shape == (len(schema.columns), y.size)
        are_aligned = y.shape == weights.shape == positions.shape == (y.size,)
        require(is_rectangular and are_aligned, "its training rows are ragged")
        require(y.size and _are_codes(positions, len(self.labels)), "a training row has no label")
        require(np.all(weights > 0), "a training row has no weight")
        for column, values in zip(schema.columns, self.columns, strict=True):
            if column.has_categories:
                are_known = _are_codes(values[~np.isnan(values)], len(column.codes))
                require(are_known, f"a row has a category that {column.name!r} lacks")
        require(np.isfinite(y).all(), "a training row has no outcome")
        if target.classes:
            require(_are_codes(y, len(target.classes)), "a row has an unknown class")
            y = y.astype(np.int64)
        return TrainingCases(self.columns.T, y, weights, positions.astype(np.int64), self.labels)


def _are_codes(values: np.ndarray, n_codes: int) -> bool:
    return bool(np.all((values >= 0) & (values < n_codes) & (values == np.floor(values))))


class SavedNeighbours(SavedObject, tag="neighbors"):
    k: Annotated[int, msgspec.Meta(ge=1, lt=2**62)]
    radius: Positive | None
    weights: str
    metric: str
    p: Annotated[float, msgspec.Meta(ge=1, le=50)]
    scale: bool
    class_weights: tuple[Weight, ...]
    training_rows: SavedCases

    @classmethod
    def of(cls, model: Any) -> Self:
        return cls.copied_from(
            model, **vars(model.voting), training_rows=SavedCases.of(model.cases)
        )

    def restored(self, schema: Schema, target: Outcome) -> Predictor:
        from ruletree.learn.local.distances import METRICS
        from ruletree.learn.local.neighbours import WEIGHTINGS, NeighbourModel, Voting

        are_known = self.metric in METRICS and self.weights in WEIGHTINGS
        require(are_known, "its metric or weights are unknown")
        is_matched = len(self.class_weights) == len(target.classes)
        require(is_matched, "its class weights do not match the classes")
        cases = self.training_rows.restored(schema, target)
        voting = Voting(self.k, self.radius, self.weights)
        return NeighbourModel(
            schema, target, cases, self.metric, self.p, self.scale, voting, self.class_weights
        )


class SavedSmoother(SavedObject, tag="kernel"):
    kernel: str
    degree: Index
    bandwidths: list[Positive]
    training_rows: SavedCases
    family: str = "gaussian"

    @classmethod
    def of(cls, model: Any) -> Self:
        cases = SavedCases.of(model.cases)
        return cls.copied_from(model, bandwidths=model.bandwidths.tolist(), training_rows=cases)

    def restored(self, schema: Schema, target: Outcome) -> Predictor:
        from ruletree.learn.local.smoother import FAMILIES, KernelSmoother
        from ruletree.learn.local.window import KERNELS

        require(self.kernel in KERNELS, "its kernel is unknown")
        require(self.family in FAMILIES, "its family is unknown")
        suits = not target.classes and len(self.bandwidths) == len(schema.columns)
        require(suits, "its bandwidths or target do not suit a kernel")
        settings = self.as_keywords("training_rows", bandwidths=np.array(self.bandwidths))
        model = KernelSmoother(
            schema, target, self.training_rows.restored(schema, target), **settings
        )
        category_weights = model.bandwidths[model.is_categorical]
        require(np.all(category_weights <= 1), "a category's weight is above 1")
        return model
