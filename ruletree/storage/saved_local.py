"""A neighbour or kernel model in a model file. The file holds the training rows."""

from collections.abc import Sized
from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np
import pandas as pd

from ruletree._base.tables import json_label
from ruletree._base.wording import Label
from ruletree.columns.schema import Schema
from ruletree.outcomes.outcome import Outcome
from ruletree.storage.common import Index, SavedObject, Weight, require

if TYPE_CHECKING:  # Opening any other kind of model need not wait for these.
    from ruletree.learn.local.cases import TrainingCases
    from ruletree.learn.local.neighbours import NeighbourModel
    from ruletree.learn.local.smoother import KernelSmoother

Positive = Annotated[float, msgspec.Meta(gt=0, le=1.7e308)]


class SavedCases(SavedObject):
    """Categories and classes are codes, and null is a missing value."""

    columns: list[list[float | None]]
    targets: list[float]
    weights: list[Positive]
    positions: list[Index]
    labels: list[Label]

    @staticmethod
    def of(cases: "TrainingCases") -> "SavedCases":
        labels = [json_label(label) for label in cases.labels]
        return SavedCases(
            cases.values.T.tolist(),
            cases.y.tolist(),
            cases.counts.tolist(),
            cases.positions.tolist(),
            labels,
        )

    def restored(self, schema: Schema, target: Outcome) -> "TrainingCases":
        from ruletree.learn.local.cases import TrainingCases

        per_case: list[Sized] = [*self.columns, self.targets, self.weights, self.positions]
        is_rectangular = len(set(map(len, per_case))) == 1
        require(
            is_rectangular and len(self.columns) == len(schema.columns),
            "its training rows are ragged",
        )
        require(
            self.positions and max(self.positions) < len(self.labels), "a training row has no label"
        )
        columns = np.array(self.columns, np.float64)
        for column, values in zip(schema.columns, columns, strict=True):
            if column.has_categories:
                require(
                    _are_codes(values[~np.isnan(values)], len(column.codes)),
                    f"a row has a category that {column.name!r} lacks",
                )
        y = np.array(self.targets)
        if target.classes:
            require(_are_codes(y, len(target.classes)), "a row has an unknown class")
            y = y.astype(np.int64)
        return TrainingCases(
            columns.T, y, np.array(self.weights), np.array(self.positions), pd.Index(self.labels)
        )


def _are_codes(values: np.ndarray, n_codes: int) -> bool:
    return bool(np.isin(values, np.arange(n_codes)).all())


class SavedNeighbours(SavedObject, tag="neighbors"):
    k: Annotated[int, msgspec.Meta(ge=1, lt=2**62)]
    radius: Positive | None
    weights: str
    metric: str
    p: Annotated[float, msgspec.Meta(ge=1, le=50)]
    scale: bool
    class_weights: tuple[Weight, ...]
    training_rows: SavedCases

    @staticmethod
    def of(model: "NeighbourModel") -> "SavedNeighbours":
        voting = model.voting
        return SavedNeighbours(
            voting.k,
            voting.radius,
            voting.weights,
            model.metric,
            model.p,
            model.scale,
            model.class_weights,
            SavedCases.of(model.cases),
        )

    def restored(self, schema: Schema, target: Outcome) -> "NeighbourModel":
        from ruletree.learn.local.neighbours import NeighbourModel
        from ruletree.learn.local.space import METRICS
        from ruletree.learn.local.voting import WEIGHTINGS, Voting

        require(
            self.metric in METRICS and self.weights in WEIGHTINGS,
            "its metric or weights are unknown",
        )
        require(
            len(self.class_weights) == len(target.classes),
            "its class weights do not match the classes",
        )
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

    @staticmethod
    def of(model: "KernelSmoother") -> "SavedSmoother":
        return SavedSmoother(
            model.kernel,
            model.degree,
            model.bandwidths.tolist(),
            SavedCases.of(model.cases),
            model.family,
        )

    def restored(self, schema: Schema, target: Outcome) -> "KernelSmoother":
        from ruletree.learn.local.fitting import FAMILIES
        from ruletree.learn.local.kernels import KERNELS
        from ruletree.learn.local.smoother import KernelSmoother

        require(self.kernel in KERNELS, "its kernel is unknown")
        require(self.family in FAMILIES, "its family is unknown")
        require(
            not target.classes and len(self.bandwidths) == len(schema.columns),
            "its bandwidths or target do not suit a kernel",
        )
        cases = self.training_rows.restored(schema, target)
        model = KernelSmoother(
            schema, target, cases, self.kernel, self.degree, np.array(self.bandwidths), self.family
        )
        require(
            np.all(model.bandwidths[model.is_categorical] <= 1), "a category's weight is above 1"
        )
        return model
