"""The user's own values, from the features at the end of a scikit-learn pipeline."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from ruletree.importers.pipeline_columns import (
    Feature,
    FeatureTracer,
    Transformer,
    changes_nothing,
    input_positions,
)


@dataclass(frozen=True, eq=False)
class RestoredColumn:
    """A column as it was before some steps of a pipeline."""

    values: np.ndarray
    features: list[int]
    """The final features that were made from this column."""
    is_encoded: bool = False
    """Whether an encoder read it, so that it holds categories."""


class _Irreversible(Exception):
    """A step cannot be undone column by column."""


def undo(steps: Pipeline, features: np.ndarray) -> dict[int, RestoredColumn] | None:
    """By position, each column that the steps use, or None if they cannot be undone.

    Missing values stay as an imputer filled them.
    """
    try:
        columns = _before(
            steps, {i: RestoredColumn(values, [i]) for i, values in enumerate(features.T)}
        )
    except _Irreversible:
        return None
    return {position: _tidied(columns[position]) for position in sorted(columns)}


def _tidied(column: RestoredColumn) -> RestoredColumn:
    """1244, where undoing a scaler gave 1244.0000000000002."""
    if column.is_encoded:
        return column
    values = column.values.astype(np.float64)
    size = np.nanmax(np.abs(values), initial=1e-200)
    return replace(column, values=values.round(12 - int(np.ceil(np.log10(size)))))


def _before(step: Transformer, after: dict[int, RestoredColumn]) -> dict[int, RestoredColumn]:
    """A step's input columns from its output columns, both by position."""
    if changes_nothing(step):
        return after
    if isinstance(step, Pipeline):
        for _, inner in reversed(step.steps):
            after = _before(inner, after)
        return after
    if isinstance(step, ColumnTransformer):
        return _before_column_transformer(step, after)
    if isinstance(step, SimpleImputer):
        if step.add_indicator or len(after) != step.n_features_in_:
            raise _Irreversible
        return after
    return _inverse_transformed(step, after)


def _inverse_transformed(
    step: Transformer, after: dict[int, RestoredColumn]
) -> dict[int, RestoredColumn]:
    is_columnwise = isinstance(step, OneToOneFeatureMixin | OneHotEncoder)
    if not is_columnwise or not hasattr(step, "inverse_transform"):
        raise _Irreversible
    if len(after) != len(step.get_feature_names_out()):
        raise _Irreversible
    outputs = [after[position] for position in range(len(after))]
    sources = list(range(len(outputs)))
    if isinstance(step, OneHotEncoder):
        inputs = [Feature(source) for source in range(step.n_features_in_)]
        sources = [feature.source for feature in FeatureTracer().through(step, inputs)]

    matrix = np.column_stack([output.values for output in outputs]).astype(np.float64)
    is_encoder = hasattr(step, "categories_")
    if is_encoder:
        matrix = matrix.round()  # A scaler that was undone leaves codes a little off.
    restored = np.asarray(step.inverse_transform(matrix))
    before = {
        position: RestoredColumn(values, [], is_encoder)
        for position, values in enumerate(restored.T)
    }
    for source, output in zip(sources, outputs, strict=True):
        before[source].features.extend(output.features)
    return before


def _before_column_transformer(
    step: ColumnTransformer, after: dict[int, RestoredColumn]
) -> dict[int, RestoredColumn]:
    before: dict[int, RestoredColumn] = {}
    for name, inner, _ in step.transformers_:
        span = step.output_indices_[name]
        outputs = {
            position - span.start: column
            for position, column in after.items()
            if span.start <= position < span.stop
        }
        if not outputs:
            continue
        inputs = input_positions(step, name)
        if step.transformer_weights or before.keys() & set(inputs):
            raise _Irreversible
        for position, column in _before(inner, outputs).items():
            before[inputs[position]] = column
    return before
