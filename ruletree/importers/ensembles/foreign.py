"""An ensemble as its own library holds it: what each reader gives, and the translation takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import python_scalar
from ruletree._base.wording import Label
from ruletree.importers.foreign_splits import ForeignSplits
from ruletree.importers.pipeline_columns import INSTEAD
from ruletree.model.sums.ensemble import Origin
from ruletree.model.sums.ensemble_schema import names_in_table
from ruletree.model.sums.sum import Link


@dataclass(frozen=True, eq=False)
class ForeignEnsemble:
    splits: ForeignSplits
    roots: np.ndarray
    values: np.ndarray
    first_scores: np.ndarray
    link: Link
    origin: Origin
    names: Sequence[str] | None
    """Of the features, if it was fitted on named ones."""
    n_classes: int
    """0 where it predicts a number."""
    ordered_features: Collection[int] = ()
    """Those whose categories are cut in the order of their codes."""
    notes: Sequence[str] = ()
    """Warnings about how a file was understood."""
    classes: Sequence[Label] | None = None
    """If a file names them."""
    may_have_missing_code: bool = False


@dataclass(frozen=True)
class Stated:
    """What is known of an XGBoost booster from elsewhere. None leaves it to the file."""

    missing: float | None = None
    rounds: Literal["best", "all"] | None = None


UNSTATED = Stated()


class Damaged(Exception):
    """A booster's file does not describe trees."""


def require(holds: object, fault: str) -> None:
    """The fault finishes the sentence "The file is damaged: …"."""
    if not holds:
        raise Damaged(fault)


def not_importable(what: str, why: str = "") -> RuletreeError:
    reason = f": {why}" if why else ""
    return RuletreeError(f"{what} cannot be imported exactly{reason}. {INSTEAD}")


@dataclass(frozen=True, eq=False)
class GivenFeatures:
    """The rows that a booster is given, if there are any. They tell what its file leaves out."""

    frame: pd.DataFrame | None
    is_integer_array: bool = False

    def column(self, feature: int, names: Sequence[str] | None) -> pd.Series | None:
        if self.frame is None:
            return None
        if names is not None and all(isinstance(name, str) for name in self.frame.columns):
            (name,) = names_in_table([names[feature]], list(self.frame.columns))
            return self.frame[name] if name in self.frame.columns else None
        return self.frame.iloc[:, feature] if feature < self.frame.shape[1] else None


def is_category_type(column: pd.Series | None) -> bool:
    return column is not None and isinstance(column.dtype, pd.CategoricalDtype)


def distinct_values(column: pd.Series | None) -> list[Any]:
    """Those that are not missing."""
    return [] if column is None else [python_scalar(value) for value in column.dropna().unique()]


def known_codes(listed: Collection[int], column: pd.Series | None) -> list[int]:
    """For a feature whose values are their own codes: those of the model, and those of the rows."""
    numbers = [value for value in distinct_values(column) if isinstance(value, int | float)]
    whole = (int(value) for value in numbers if value >= 0 and float(value).is_integer())
    return sorted({*listed, *whole})
