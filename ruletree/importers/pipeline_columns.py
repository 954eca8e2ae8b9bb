"""Which of the user's columns each feature at the end of a scikit-learn pipeline comes from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from ruletree._base.errors import RuletreeError

Transformer = Any
"""A fitted scikit-learn transformer, "passthrough" or None."""

INSTEAD = "extract_rules can imitate it instead."
"""How a refusal to import ends."""

_ENCODERS = preprocessing.OneHotEncoder | preprocessing.OrdinalEncoder
_SCALERS = (
    preprocessing.StandardScaler
    | preprocessing.MinMaxScaler
    | preprocessing.MaxAbsScaler
    | preprocessing.RobustScaler
)


@dataclass(frozen=True)
class Feature:
    """A column of the table that a step receives."""

    source: int
    """The position of the user's column that it was made from."""
    is_raw: bool = True
    """Whether its known values are still the user's own."""


def changes_nothing(step: Transformer) -> bool:
    is_identity = isinstance(step, preprocessing.FunctionTransformer) and step.func is None
    return step is None or step == "passthrough" or is_identity


def is_overridden(step: Transformer, method: str, library: str = "sklearn") -> bool:
    """Whether someone else's subclass has replaced a method, which may then do anything."""
    owner = next((kind for kind in type(step).__mro__ if method in vars(kind)), None)
    return owner is not None and not owner.__module__.startswith(f"{library}.")


def input_positions(step: ColumnTransformer, name: str) -> list[int]:
    """The columns of one transformer, whether they were given by name, mask, slice or function."""
    return step._transformer_to_input_indices[name]  # noqa: SLF001  Nothing public has them.


class FeatureTracer:
    """Follows features through steps that treat each column alone and keep numbers in order."""

    def __init__(self) -> None:
        self.categories: dict[int, list[Any]] = {}
        """For each source that an encoder reads, the values that it knows."""
        self.read_as_objects: set[int] = set()
        """Those of them that it got as Python objects, even if they are numbers or Booleans."""
        self.imputed: dict[int, Any] = {}
        """For each source that an imputer reads, the value that it takes for missing."""

    def through(self, step: Transformer, features: list[Feature], name: str = "") -> list[Feature]:
        """The features that a step makes of these. `name` is the step's, for an error."""
        if changes_nothing(step):
            return features
        if isinstance(step, FrozenEstimator):
            return self.through(step.estimator, features, name)
        if isinstance(step, Pipeline):
            for inner_name, inner in step.steps:
                features = self.through(inner, features, inner_name)
            return features
        described = f"The step {name!r} ({type(step).__name__})"
        if is_overridden(step, "transform"):
            raise _cannot_be_undone(described)
        if isinstance(step, ColumnTransformer):
            return self._through_columns(step, features)
        if isinstance(step, _SCALERS):
            return [replace(feature, is_raw=False) for feature in features]
        if isinstance(step, SelectorMixin):
            return [features[index] for index in step.get_support(indices=True)]
        if isinstance(step, SimpleImputer):
            if not pd.isna(step.missing_values):
                raise _cannot_be_undone(
                    f"{described}, with missing_values={step.missing_values!r},"
                )
            return self._through_imputer(step, features)
        if isinstance(step, _ENCODERS):
            return self._through_encoder(step, features, described)
        raise _cannot_be_undone(described)

    def encode(self, feature: Feature, known: np.ndarray, described: str) -> None:
        """Note that a step reads a feature as these categories."""
        if feature.is_raw:
            self.categories.setdefault(feature.source, []).extend(_as_list(known))
            if known.dtype == object:
                self.read_as_objects.add(feature.source)
        elif feature.source not in self.categories:
            raise _cannot_be_undone(f"{described}, on numbers that an earlier step made,")

    def _through_columns(self, step: ColumnTransformer, features: list[Feature]) -> list[Feature]:
        if any(weight <= 0 for weight in (step.transformer_weights or {}).values()):
            raise RuletreeError(
                "transformer_weights that are not positive cannot be undone. Use extract_rules."
            )
        result = []
        for name, inner, _ in step.transformers_:
            inputs = [features[position] for position in input_positions(step, name)]
            if inputs and inner != "drop":
                result += self.through(inner, inputs, name)
        return result

    def _through_imputer(self, step: SimpleImputer, features: list[Feature]) -> list[Feature]:
        """An imputer drops empty columns, and can add indicators of missing values."""
        for feature in features:
            self.imputed.setdefault(feature.source, step.missing_values)
        names = getattr(step, "feature_names_in_", [f"x{index}" for index in range(len(features))])
        inputs = dict(zip(names, features, strict=True))
        indicators = {
            f"missingindicator_{name}": replace(feature, is_raw=False)
            for name, feature in inputs.items()
        }
        outputs = indicators | inputs
        return [outputs[name] for name in step.get_feature_names_out()]

    def _through_encoder(
        self, step: Transformer, features: list[Feature], described: str
    ) -> list[Feature]:
        result = []
        for index, feature in enumerate(features):
            self.encode(feature, step.categories_[index], described)
            result += [replace(feature, is_raw=False)] * _encoded_width(step, index)
        return result


def _cannot_be_undone(what: str) -> RuletreeError:
    return RuletreeError(
        f"{what} cannot be undone, so the tree cannot be written in the original columns. "
        "extract_rules can imitate the whole pipeline instead."
    )


def _as_list(categories: np.ndarray) -> list[Any]:
    """An encoder's categories. NumPy's own `tolist` would turn dates into integers."""
    return (pd.Index(categories) if categories.dtype.kind in "mM" else categories).tolist()


def _encoded_width(encoder: Transformer, index: int) -> int:
    """How many features an encoder makes of one of its columns."""
    if isinstance(encoder, preprocessing.OrdinalEncoder):
        return 1
    width = len(encoder.categories_[index])
    infrequent = getattr(encoder, "infrequent_categories_", None)
    if infrequent is not None and infrequent[index] is not None:
        width -= len(infrequent[index]) - 1
    if encoder.drop_idx_ is not None and encoder.drop_idx_[index] is not None:
        width -= 1
    return width
