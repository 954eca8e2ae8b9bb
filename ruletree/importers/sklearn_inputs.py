"""The columns that a scikit-learn model takes, and tables of made-up rows to give it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table, python_scalar
from ruletree._base.wording import Label
from ruletree.columns.column import Column, ColumnKind, sorted_labels
from ruletree.columns.schema import Schema
from ruletree.importers.pipeline_columns import FeatureTracer

MISSING_MARKERS = {"NaN": np.nan, "None": None, "pd.NA": pd.NA}
"""The ways to write a missing value. scikit-learn's steps tell them apart; ruletree does not."""

Values = Sequence[Any] | np.ndarray


def marker_name(value: object) -> str:
    """A missing value's key in `MISSING_MARKERS`."""
    if value is None:
        return "None"
    return "pd.NA" if value is pd.NA else "NaN"


@dataclass(frozen=True, eq=False)
class ModelInputs:
    """A source is the position of a column in the schema."""

    schema: Schema
    categories: Mapping[int, list[Any]]
    """By source, the column's categories as the model knows them: a band is still an Interval."""
    read_as_objects: Collection[int]
    """The sources whose categories must be given as Python objects."""
    number_types: Mapping[int, np.dtype] = field(default_factory=dict)
    """By source, the type that the model is given, where it is not float64."""
    category_types: Mapping[int, pd.CategoricalDtype] = field(default_factory=dict)
    """By source, the pandas type that a booster knows its own categories by."""

    @staticmethod
    def of(n_columns: int, names: Values | None, tracer: FeatureTracer) -> "ModelInputs":
        """`tracer` has been through all the steps."""
        known = tracer.categories
        columns = []
        categories = {}
        for source in range(n_columns):
            name = f"x{source}" if names is None else str(names[source])
            if source not in known:
                columns.append(Column(name))
                continue
            by_label = _by_label(known[source], name)
            labels = sorted_labels(by_label, name)
            columns.append(Column(name, ColumnKind.CATEGORY, tuple(labels)))
            categories[source] = [by_label[label] for label in labels]
        schema = Schema(tuple(columns), named=names is not None)
        return ModelInputs(schema, categories, tracer.read_as_objects)

    def typed_like(self, X: Table) -> "ModelInputs":
        """For the rows that the model is given. A scaler computes in float32 if it gets that."""
        types = {}
        for source, dtype in self._types_in(X).items():
            is_number = isinstance(dtype, np.dtype) and source not in self.categories
            # NumPy puts small integers beside float32 into float32 too.
            if is_number and np.can_cast(dtype, np.float32):
                types[source] = dtype
        has_narrow_floats = any(dtype.kind == "f" for dtype in types.values())
        return replace(self, number_types=types) if has_narrow_floats else self

    def _types_in(self, X: Table) -> dict[int, Any]:
        """By source. A `ColumnTransformer` takes named columns in any order."""
        if not isinstance(X, pd.DataFrame):  # scikit-learn reads polars and Arrow as float64.
            return dict.fromkeys(range(len(self.schema.columns)), getattr(X, "dtype", None))
        if not self.schema.named:
            return dict(enumerate(X.dtypes))
        return {source: X.dtypes.get(name) for name, source in self.schema.positions.items()}

    def representable(self, source: int, numbers: np.ndarray) -> np.ndarray:
        """The nearest numbers of the column's type."""
        dtype = self.number_types.get(source)
        if dtype is None:
            return numbers
        if dtype.kind == "f":
            largest = float(np.finfo(dtype).max)
            return np.clip(numbers, -largest, largest).astype(dtype)
        if np.isnan(numbers).any():
            return np.clip(numbers, -1e30, 1e30).round().astype(np.float32)
        if dtype.kind == "b":
            return numbers > 0.5
        return np.clip(numbers.round(), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)

    def table(self, n_rows: int, given: Mapping[int, Values]) -> pd.DataFrame | np.ndarray:
        """Rows with the given values by source, and anything valid in the other columns."""
        n_columns = len(self.schema.columns)
        # Plain float64 columns are made as one block, since there may be thousands.
        block = np.zeros((n_rows, n_columns))
        special = {*self.categories, *self.number_types}
        for source, values in given.items():
            if source in special or np.asarray(values).dtype == object:
                special.add(source)
            else:
                block[:, source] = values
        frame = pd.DataFrame(block, copy=False)
        if special:
            columns = {i: self.column(i, given.get(i), n_rows) for i in special}
            plain = frame.drop(columns=list(special))
            frame = pd.concat([plain, pd.DataFrame(columns)], axis=1).sort_index(axis=1)
        if self.schema.named:
            return frame.set_axis(list(self.schema.positions), axis=1)
        return frame.to_numpy()

    def column(self, source: int, values: Values | None, n_rows: int) -> pd.Series:
        """One column of such a table."""
        if source not in self.categories:
            numbers = np.zeros(n_rows) if values is None else np.asarray(values)
            if numbers.dtype == object:  # None or pd.NA.
                return pd.Series(numbers, dtype=object)
            return pd.Series(self.representable(source, numbers))
        known = self.categories[source]
        if values is None:
            values = [known[0] if known else np.nan] * n_rows
        series = pd.Series(values, dtype=object)
        if (dtype := self.category_types.get(source)) is not None:
            unseen = [value for value in series.dropna().unique() if value not in dtype.categories]
            categories = dtype.categories.append(pd.Index(unseen)) if unseen else dtype.categories
            codes = categories.get_indexer(series)
            return pd.Series(pd.Categorical.from_codes(codes, categories, dtype.ordered))
        has_object_marker = any(value is None or value is pd.NA for value in values)
        is_text = any(isinstance(category, str) for category in known)
        if source in self.read_as_objects or is_text or has_object_marker:
            return series
        return series.infer_objects()


def _by_label(values: list[Any], name: str) -> dict[Label, Any]:
    """Each value that is not missing, under the label that ruletree gives it."""
    by_label = {}
    for value in values:
        if pd.isna(value) is True:
            continue
        label = python_scalar(value)
        if not isinstance(label, Label):
            raise RuletreeError(
                f"Column {name!r} has categories of type {type(value).__name__}, which cannot be "
                "imported. Turn them into text before fitting."
            )
        by_label[label] = value
    return by_label
