"""The arguments that give one value for each row of a table: targets and sample weights."""

from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError
from ruletree._base.series import (
    as_numbers,
    from_narwhals,
    other_library_series,
    plain_array,
    plain_series,
)
from ruletree._base.tables import Table, object_array, refuse_reordered
from ruletree._base.wording import plural


def as_series(values: ArrayLike, what: str) -> pd.Series:
    """One value for each row, from any library, in a type that says what they are."""
    if (series := other_library_series(values)) is not None:
        return plain_series(from_narwhals(series))
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return plain_series(pd.Series(values))
    if isinstance(values, list | tuple):
        values = object_array(values)
    array = plain_array(np.asanyarray(values))
    if what == "y" and array.shape[1:] == (1,) and array.dtype.kind != "c":
        from sklearn.utils.validation import column_or_1d

        array = column_or_1d(array, warn=True)  # As scikit-learn allows it.
    if array.ndim != 1:
        raise RuletreeError(f"{what} should be a 1d array, not one of shape {array.shape}.")
    return plain_series(pd.Series(array))


def as_weights(sample_weight: ArrayLike | None, table: Table, y: object = None) -> np.ndarray:
    """The weight of each row. Where the table has no index, their order is checked against y's."""
    # Imported here, so that a first fit can start compiling before scikit-learn has loaded.
    from sklearn.utils.validation import _check_sample_weight

    refuse_reordered("sample_weight", sample_weight, table if hasattr(table, "iloc") else y)
    if sample_weight is not None and not isinstance(sample_weight, Real):
        series = as_series(sample_weight, "sample_weight")
        refuse_missing(series, "sample_weight")
        sample_weight = as_numbers(series, "sample_weight")
    try:
        return _check_sample_weight(
            sample_weight, table, dtype=np.float64, ensure_non_negative=True
        )
    except ValueError as error:
        raise RuletreeError(str(error)) from None


def refuse_missing(series: pd.Series, what: str) -> None:
    is_missing = series.isna().to_numpy()
    if is_missing.any():
        raise RuletreeError(
            f"{what} is missing (NaN) in {plural(is_missing.sum(), 'row')}, first at position "
            f"{is_missing.argmax()}. Leave those rows out."
        )
