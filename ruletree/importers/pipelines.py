"""Undoing scikit-learn's steps and wrappers, so that a model can be put in the user's columns.

`unwrap` takes the model out of pipelines, searches and threshold classifiers. `Trace` follows each
of the user's *columns* through the steps to the *features* that the model gets. `ModelInputs` sends
made-up values through those steps, which shows what they do to a column without any formula. None
of this knows what kind of model stands at the end.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from ruletree._base.errors import RuletreeError, quietly
from ruletree._base.tables import Table, python_scalar
from ruletree._base.wording import Label
from ruletree.columns.column import Column, ColumnKind, sorted_labels
from ruletree.columns.schema import Schema
from ruletree.importers.foreign import INSTEAD
from ruletree.importers.sklearn_private import Search, input_positions, tuned_class

REFUSALS = ValueError, TypeError
"""What scikit-learn raises for a value that it does not take."""
MISSING_MARKERS = {"NaN": np.nan, "None": None, "pd.NA": pd.NA}
"""The ways to write a missing value. scikit-learn's steps tell them apart; ruletree does not."""
MAX_CELLS = 2_000_000
"""The most made-up values that a model or its steps are given at once."""

Values = Sequence[Any] | np.ndarray

_ENCODERS = preprocessing.OneHotEncoder | preprocessing.OrdinalEncoder
_SCALERS = (
    preprocessing.StandardScaler
    | preprocessing.MinMaxScaler
    | preprocessing.MaxAbsScaler
    | preprocessing.RobustScaler
)


def is_overridden(model: object, method: str, library: str = "sklearn") -> bool:
    """Tell whether someone else's subclass has replaced a method, which may then do anything."""
    owner = next((kind for kind in type(model).__mro__ if method in vars(kind)), None)
    return owner is not None and not owner.__module__.startswith(f"{library}.")


class Threshold(NamedTuple):
    """A threshold classifier's rule: predict `pos_label` where the response is at least `value`."""

    value: float
    """The threshold in the wrapper's own type, which settles how it compares with a float32."""
    pos_label: Label | None
    """The positive class. None stands for the second one."""
    is_on_score: bool
    """Whether the response is `decision_function`, and not `predict_proba`."""


class Unwrapped(NamedTuple):
    """An estimator, and what its pipelines and wrappers do before and after it."""

    steps: Pipeline | None
    """All the steps that transform the rows before the estimator gets them."""
    estimator: Any
    threshold: Threshold | None
    """The outermost threshold, since the others pass on probabilities and scores unchanged."""


def unwrap(model: Any) -> Unwrapped:
    """Split a model into its preprocessing steps, final estimator and decision threshold.

    Unwrapping stops at a wrapper that is not fitted, or that overrides `predict`.
    """
    steps = []
    threshold = None
    while (inner := _inside(model)) is not None:
        if isinstance(model, Pipeline):
            steps += [pair for pair in model.steps[:-1] if pair[1] not in (None, "passthrough")]
        elif isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
            threshold = threshold or _threshold_of(model)
        model = inner
    return Unwrapped(Pipeline(steps) if steps else None, model, threshold)


def _inside(model: Any) -> Any:
    """Return the model that a pipeline or wrapper passes its rows to, or else None."""
    if isinstance(model, Pipeline):
        return model[-1] if model.steps else None
    if is_overridden(model, "predict"):
        return None
    if isinstance(model, Search):
        return getattr(model, "best_estimator_", None)
    if isinstance(model, FixedThresholdClassifier):  # It may be put around a fitted model.
        return getattr(model, "estimator_", model.estimator)
    if isinstance(model, TunedThresholdClassifierCV):
        return getattr(model, "estimator_", None)
    return model.estimator if isinstance(model, FrozenEstimator) else None


def _threshold_of(wrapper: Any) -> Threshold:
    is_on_score = wrapper.response_method == "decision_function"
    if isinstance(wrapper, FixedThresholdClassifier):
        value, label = wrapper.threshold, wrapper.pos_label
    else:
        value, label = wrapper.best_threshold_, tuned_class(wrapper)
    if value == "auto":
        value = 0.0 if is_on_score else 0.5
    return Threshold(value, python_scalar(label), is_on_score)


def refuse_empty_wrapper(estimator: Any) -> None:
    """Raise an error if `unwrap` stopped at a wrapper because that holds no fitted model."""
    is_wrapper = isinstance(estimator, Search | TunedThresholdClassifierCV)
    if is_wrapper and not is_overridden(estimator, "predict"):
        why = "is not fitted yet" if estimator.refit else "has refit=False, so it holds no model"
        raise RuletreeError(f"This {type(estimator).__name__} {why}.")


def named_columns(first: Any) -> tuple[int, Values | None]:
    """Return the number of columns that the first step was fitted on, and their names or None."""
    if not hasattr(first, "n_features_in_"):
        raise RuletreeError(
            f"The first step ({type(first).__name__}) does not take a table of columns. {INSTEAD}"
        )
    return first.n_features_in_, getattr(first, "feature_names_in_", None)


@dataclass(frozen=True, eq=False)
class Feature:
    """One column of the table that a step or the model receives. It equals only itself."""

    source: int
    """The position of the user's column that it was made from."""
    is_raw: bool = True
    """Whether no step has changed its values, except to fill in missing ones."""

    def changed(self) -> "Feature":
        """Make a feature that a step computes from this one."""
        return Feature(self.source, is_raw=False)


class Trace:
    """The path of each column through a pipeline. A step that mixes columns is refused.

    A *source* is the position of one of the user's columns.

    Attributes:
        features: What the model gets, in its order.
        categories: For each source that is read as categories, the values that are known.
        read_as_objects: The sources whose categories were Python objects, even if they are numbers.
        imputed: For each source that an imputer reads, the value that it takes for missing.
        obstacles: The steps after which a threshold on a feature need not be one on its column.
    """

    def __init__(self, steps: Pipeline | None, n_columns: int) -> None:
        self.steps = steps
        self.columns = [Feature(source) for source in range(n_columns)]
        self.categories: dict[int, list[Any]] = {}
        self.read_as_objects: set[int] = set()
        self.imputed: dict[int, Any] = {}
        self.obstacles: list[str] = []
        self._invertible: list[tuple[Any, list[Feature], list[Feature]]] = []
        self.features = self._follow(steps, self.columns)

    def read_as_categories(self, feature: Feature, known: np.ndarray, reader: str) -> None:
        """Record that an encoder or the model itself reads a feature as the `known` categories."""
        if feature.is_raw:
            # NumPy's own `tolist` would turn dates into integers.
            listed = (pd.Index(known) if known.dtype.kind in "mM" else known).tolist()
            self.categories.setdefault(feature.source, []).extend(listed)
            if known.dtype == object:
                self.read_as_objects.add(feature.source)
        elif feature.source not in self.categories:
            self.obstacles.append(f"{reader}, on numbers that an earlier step made,")

    def undo(self, features: np.ndarray) -> dict[int, np.ndarray] | None:
        """Invert the steps on a feature matrix. Return the user's columns by position, or None.

        The steps are inverted from the last to the first. That fails if a part of a step's output
        was dropped, if a column was used twice, or if a feature has no inverse, as an imputer's
        indicator has none. Missing values stay as an imputer filled them.
        """
        values = dict(zip(self.features, features.T, strict=True))
        for step, inputs, outputs in reversed(self._invertible):
            if not values.keys() >= set(outputs) or not values.keys().isdisjoint(inputs):
                return None
            matrix = np.column_stack([values.pop(output) for output in outputs]).astype(np.float64)
            if isinstance(step, _ENCODERS):
                matrix = matrix.round()  # A scaler that was undone leaves codes a little off.
            values.update(zip(inputs, np.asarray(step.inverse_transform(matrix)).T, strict=True))
        if not values.keys() <= set(self.columns):
            return None
        return {column.source: values[column] for column in self.columns if column in values}

    def _follow(self, step: Any, inputs: list[Feature], name: str = "") -> list[Feature]:
        """Return the features that a step makes of its inputs. Its `name` is for errors."""
        is_identity = isinstance(step, preprocessing.FunctionTransformer) and step.func is None
        if step is None or step == "passthrough" or is_identity:
            return inputs
        if isinstance(step, FrozenEstimator):
            return self._follow(step.estimator, inputs, name)
        if isinstance(step, Pipeline):
            for inner_name, inner in step.steps:
                inputs = self._follow(inner, inputs, inner_name)
            return inputs
        described = f"The step {name!r} ({type(step).__name__})"
        if is_overridden(step, "transform"):
            raise _cannot_be_undone(described)
        if isinstance(step, ColumnTransformer):
            return self._follow_columns(step, inputs)
        if isinstance(step, SelectorMixin):
            return [inputs[index] for index in step.get_support(indices=True)]
        if isinstance(step, SimpleImputer):
            if not pd.isna(step.missing_values):
                self.obstacles.append(f"{described}, with missing_values={step.missing_values!r},")
            return self._follow_imputer(step, inputs)
        if isinstance(step, _ENCODERS):
            outputs = []
            for index, feature in enumerate(inputs):
                self.read_as_categories(feature, step.categories_[index], described)
                outputs += [feature.changed() for _ in range(_encoded_width(step, index))]
        elif isinstance(step, OneToOneFeatureMixin) and hasattr(step, "inverse_transform"):
            if not isinstance(step, _SCALERS):
                self.obstacles.append(described)
            outputs = [feature.changed() for feature in inputs]
        else:
            raise _cannot_be_undone(described)
        self._invertible.append((step, inputs, outputs))
        return outputs

    def _follow_columns(self, step: ColumnTransformer, inputs: list[Feature]) -> list[Feature]:
        outputs = []
        for name, inner, _ in step.transformers_:
            taken = [inputs[position] for position in input_positions(step, name)]
            made = self._follow(inner, taken, name) if taken and inner != "drop" else []
            weight = (step.transformer_weights or {}).get(name, 1)
            if weight <= 0:
                self.obstacles.append(f"The step {name!r}, with a weight that is not positive,")
            outputs += made if weight == 1 else [feature.changed() for feature in made]
        return outputs

    def _follow_imputer(self, step: SimpleImputer, inputs: list[Feature]) -> list[Feature]:
        """Return an imputer's output features, matched by name since it may drop or add columns."""
        names = getattr(step, "feature_names_in_", [f"x{index}" for index in range(len(inputs))])
        outputs: dict[str, Feature] = {}
        for name, feature in zip(names, inputs, strict=True):
            self.imputed.setdefault(feature.source, step.missing_values)
            outputs.setdefault(f"missingindicator_{name}", feature.changed())
            outputs[name] = feature
        return [outputs[name] for name in step.get_feature_names_out()]


def _cannot_be_undone(what: str) -> RuletreeError:
    return RuletreeError(
        f"{what} cannot be undone, so the model cannot be written in the original columns. "
        "extract_rules can imitate the whole pipeline instead."
    )


def _encoded_width(encoder: Any, index: int) -> int:
    """Count the features that an encoder makes of one of its columns."""
    if isinstance(encoder, preprocessing.OrdinalEncoder):
        return 1
    width = len(encoder.categories_[index])
    infrequent = getattr(encoder, "infrequent_categories_", None)
    if infrequent is not None and infrequent[index] is not None:
        width -= len(infrequent[index]) - 1
    if encoder.drop_idx_ is not None and encoder.drop_idx_[index] is not None:
        width -= 1
    return width


@dataclass(frozen=True, eq=False)
class ModelInputs:
    """A model's input columns, with methods that make up rows and run them through its pipeline."""

    trace: Trace
    schema: Schema
    categories: Mapping[int, list[Any]]
    """By column position, the categories as the model has them: a `pd.Interval` stays one."""
    category_types: Mapping[int, pd.CategoricalDtype] = field(default_factory=dict)
    """By column position, the pandas dtype that a booster needs for a categorical column."""
    number_types: Mapping[int, np.dtype] = field(default_factory=dict)
    """By column position, the dtype that the model is given, where that is not float64."""

    @staticmethod
    def of(trace: Trace, names: Values | None) -> "ModelInputs":
        """Describe the traced columns, and refuse any step that does not keep numbers in order."""
        if trace.obstacles:
            raise _cannot_be_undone(trace.obstacles[0])
        columns = []
        categories = {}
        for source in range(len(trace.columns)):
            name = f"x{source}" if names is None else str(names[source])
            if source in trace.categories:
                by_label = _by_label(trace.categories[source], name)
                columns.append(Column(name, ColumnKind.CATEGORY, (*sorted_labels(by_label, name),)))
                categories[source] = [by_label[label] for label in columns[-1].categories]
            else:
                columns.append(Column(name))
        return ModelInputs(trace, Schema(tuple(columns), named=names is not None), categories)

    def typed_like(self, X: Table | None) -> "ModelInputs":
        """Return a copy with the narrow dtypes of `X`, as a scaler rounds float32 differently."""
        if not isinstance(X, pd.DataFrame):  # scikit-learn reads polars and Arrow as float64.
            dtypes = [getattr(X, "dtype", None)] * len(self.schema.columns)
        elif self.schema.named:  # A `ColumnTransformer` takes named columns in any order.
            dtypes = list(map(X.dtypes.get, self.schema.positions))
        else:
            dtypes = list(X.dtypes)
        narrow = {  # NumPy puts small integers beside float32 into float32 too.
            source: dtype
            for source, dtype in enumerate(dtypes)
            if isinstance(dtype, np.dtype) and np.can_cast(dtype, np.float32)
            if source not in self.categories
        }
        has_floats = any(dtype.kind == "f" for dtype in narrow.values())
        return replace(self, number_types=narrow) if has_floats else self

    def representable(self, source: int, numbers: np.ndarray) -> np.ndarray:
        """Round numbers to the nearest values that the dtype of column `source` can hold."""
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

    @property
    def batch_size(self) -> int:
        """The number of made-up rows that the steps are given at once."""
        return max(1, MAX_CELLS // max(len(self.trace.features), len(self.trace.columns)))

    def transform(
        self, source: int, values: Values, wanted: np.ndarray, absent: float = 0.0
    ) -> np.ndarray:
        """Return, for each value of one column, the `wanted` features that the steps make of it.

        What a sparse matrix leaves out is given as `absent`.
        """
        if self.trace.steps is None:
            return self._column(source, values).to_numpy()[:, None]
        starts = range(0, len(values), self.batch_size)
        batches = (values[start : start + self.batch_size] for start in starts)
        tables = (self.table(len(batch), {source: batch}) for batch in batches)
        return np.vstack([self.features_of(table, wanted, absent) for table in tables])

    def features_of(self, table: Table, wanted: np.ndarray, absent: float = 0.0) -> np.ndarray:
        """Return the `wanted` features that the steps, if there are any, make of a table."""
        features = table if self.trace.steps is None else quietly(self.trace.steps.transform, table)
        if not sparse.issparse(features):
            is_frame = isinstance(features, pd.DataFrame)
            return (
                features.iloc[:, wanted].to_numpy() if is_frame else np.asarray(features)[:, wanted]
            )
        stored = sparse.csr_array(features)[:, wanted].tocoo()
        dense = np.full(stored.shape, absent)
        dense[stored.coords] = stored.data
        return dense

    def table(self, n_rows: int, given: Mapping[int, Values]) -> pd.DataFrame | np.ndarray:
        """Make a table with the `given` values by column position, and valid filler elsewhere."""
        # Plain float64 columns are made as one block, since there may be thousands.
        block = np.zeros((n_rows, len(self.schema.columns)))
        special: dict[int, Values] = {source: block[:, source] for source in self.number_types}
        special |= {at: (known[:1] or [np.nan]) * n_rows for at, known in self.categories.items()}
        for source, values in given.items():
            if source in special or np.asarray(values).dtype == object:
                special[source] = values
            else:
                block[:, source] = values
        frame = pd.DataFrame(block, copy=False)
        if special:
            columns = {source: self._column(source, own) for source, own in special.items()}
            plain = frame.drop(columns=list(special))
            frame = pd.concat([plain, pd.DataFrame(columns)], axis=1).sort_index(axis=1)
        if self.schema.named:
            return frame.set_axis(list(self.schema.positions), axis=1)
        return frame.to_numpy()

    def _column(self, source: int, values: Values) -> pd.Series:
        """Put values into a Series of the type that the model needs for their column."""
        if source not in self.categories:
            numbers = np.asarray(values)
            if numbers.dtype == object:  # None or pd.NA.
                return pd.Series(numbers, dtype=object)
            return pd.Series(self.representable(source, numbers))
        series = pd.Series(values, dtype=object)
        if (dtype := self.category_types.get(source)) is not None:
            unseen = [value for value in series.dropna().unique() if value not in dtype.categories]
            categories = dtype.categories.append(pd.Index(unseen)) if unseen else dtype.categories
            codes = categories.get_indexer(series)
            return pd.Series(pd.Categorical.from_codes(codes, categories, dtype.ordered))
        has_object_marker = any(value is None or value is pd.NA for value in values)
        is_text = any(isinstance(category, str) for category in self.categories[source])
        if source in self.trace.read_as_objects or is_text or has_object_marker:
            return series
        return series.infer_objects()


def _by_label(values: list[Any], name: str) -> dict[Label, Any]:
    """Map the label that ruletree gives each known value of a column to that value."""
    by_label = {python_scalar(value): value for value in values if pd.isna(value) is not True}
    for label, value in by_label.items():
        if not isinstance(label, Label):
            raise RuletreeError(
                f"Column {name!r} has categories of type {type(value).__name__}, which cannot be "
                "imported. Turn them into text before fitting."
            )
    return by_label
