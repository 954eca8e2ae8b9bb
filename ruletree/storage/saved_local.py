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
    label_name: str | None = None

    @classmethod
    def of(cls, cases: Any) -> Self:
        name = cases.labels.name if isinstance(cases.labels.name, str) else None
        return cls(cases.values.T, cases.y, cases.counts, cases.positions, cases.labels, name)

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
        labels = self.labels.rename(self.label_name) if self.label_name else self.labels
        return TrainingCases(self.columns.T, y, weights, positions.astype(np.int64), labels)


def _are_codes(values: np.ndarray, n_codes: int) -> bool:
    return bool(np.all((values >= 0) & (values < n_codes) & (values == np.floor(values))))


class SavedColumnScale(SavedObject):
    """The learnt scale of one column. The matrices have a line for each knot or category."""

    position: Index
    knots: list[float]
    places: list[list[float]]
    effects: list[list[float]]
    mismatch: Weight


class SavedScales(SavedObject):
    columns: list[SavedColumnScale]
    optimism: Annotated[float, msgspec.Meta(ge=0, le=0.5)]

    @classmethod
    def of(cls, scales: Any) -> Self:
        columns = [
            SavedColumnScale(
                own.position,
                own.knots.tolist(),
                own.places.tolist(),
                own.effects.tolist(),
                float(own.mismatch),
            )
            for own in scales.columns
        ]
        return cls(columns, float(scales.optimism))

    def restored(self, schema: Schema) -> Any:
        from ruletree.learn.local.scales import ColumnScale, Scales

        widths = {len(line) for own in self.columns for line in own.effects}
        require(len(widths) <= 1 and 0 not in widths, "its effects are ragged")
        positions = [own.position for own in self.columns]
        require(len(set(positions)) == len(positions), "a column has two scales")
        scales = []
        for own in self.columns:
            require(own.position < len(schema.columns), "a scale has no column")
            column, knots = schema.columns[own.position], np.array(own.knots)
            size, width = len(knots), 1
            if column.is_categorical:
                require(not size and own.mismatch > 0, "a scale does not suit its categories")
                size, width = len(column.categories), max(map(len, own.places), default=1)
            else:
                is_rising = size > 1 and np.all(knots[:-1] < knots[1:])
                require(is_rising and not own.mismatch, "a scale does not suit its numbers")
            is_whole = [len(line) for line in own.places] == [width] * size
            require(is_whole and len(own.effects) == size + 1, "a scale is ragged")
            arrays = np.array(own.places), np.array(own.effects)
            require(all(np.all(np.abs(each) < 1e50) for each in arrays), "a scale is too large")
            scales.append(ColumnScale(own.position, knots, *arrays, mismatch=own.mismatch))
        return Scales(tuple(scales), self.optimism)


class SavedNeighbours(SavedObject, tag="neighbors"):
    k: Annotated[int, msgspec.Meta(ge=1, lt=2**62)]
    radius: Positive | None
    weights: str
    metric: str
    p: Annotated[float, msgspec.Meta(ge=1, le=50)]
    scale: bool
    class_weights: tuple[Weight, ...]
    training_rows: SavedCases
    prior_rows: Annotated[float, msgspec.Meta(ge=0, le=1000)] = 0.0
    scales: SavedScales | None = None
    column_weights: tuple[Weight, ...] = ()
    match: tuple[Index, ...] = ()

    @classmethod
    def of(cls, model: Any) -> Self:
        cases, scales = SavedCases.of(model.cases), model.scales and SavedScales.of(model.scales)
        return cls.copied_from(model, **vars(model.voting), training_rows=cases, scales=scales)

    def restored(self, schema: Schema, target: Outcome) -> Predictor:
        from ruletree.learn.local.distances import METRICS
        from ruletree.learn.local.neighbours import WEIGHTINGS, NeighbourModel, Voting

        are_known = (
            self.metric in (METRICS if self.scales is None else ["learnt"])
            and self.weights in WEIGHTINGS
        )
        require(are_known, "its metric or weights are unknown")
        is_matched = len(self.class_weights) == len(target.classes)
        require(is_matched, "its class weights do not match the classes")
        cases = self.training_rows.restored(schema, target)
        n_columns = len(schema.columns)
        are_its_own = (
            len(self.column_weights) in (0, n_columns) and max(self.match, default=0) < n_columns
        )
        require(are_its_own, "it weighs or matches columns that it lacks")
        require(target.classes or not self.prior_rows, "it has prior rows, but no classes")
        voting = Voting(self.k, self.radius, self.weights, self.prior_rows)
        scales = self.scales and self.scales.restored(schema)
        settings = self.as_keywords("training_rows", *vars(voting), scales=scales)
        return NeighbourModel(schema, target, cases, voting=voting, **settings)


class SavedSmoother(SavedObject, tag="kernel"):
    kernel: str
    degree: Index
    bandwidths: list[Positive]
    training_rows: SavedCases
    family: str = "gaussian"
    scales: SavedScales | None = None

    @classmethod
    def of(cls, model: Any) -> Self:
        cases, scales = SavedCases.of(model.cases), model.scales and SavedScales.of(model.scales)
        bandwidths = model.bandwidths.tolist()
        return cls.copied_from(model, bandwidths=bandwidths, training_rows=cases, scales=scales)

    def restored(self, schema: Schema, target: Outcome) -> Predictor:
        from ruletree.learn.local.learnt_smoother import LearntSmoother
        from ruletree.learn.local.smoother import FAMILIES, KernelSmoother
        from ruletree.learn.local.window import KERNELS

        require(self.kernel in KERNELS, "its kernel is unknown")
        require(self.family in FAMILIES, "its family is unknown")
        n_bandwidths = len(schema.columns) if self.scales is None else 1
        suits = not target.classes and len(self.bandwidths) == n_bandwidths
        require(suits, "its bandwidths or target do not suit a kernel")
        require(not (self.scales and self.degree), "it has learnt scales, and a degree above 0")
        cases, bandwidths = self.training_rows.restored(schema, target), np.array(self.bandwidths)
        parts = schema, target, cases, self.kernel, self.degree, bandwidths, self.family
        if self.scales is not None:
            return LearntSmoother(*parts, self.scales.restored(schema))
        model = KernelSmoother(*parts)
        require(np.all(bandwidths[model.is_categorical] <= 1), "a category's weight is above 1")
        return model
