"""Checking and converting `y` and `sample_weight`, which give one value for each row.

Whole-number weights are treated as counts of rows, and any others as sampling weights.
"""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.limits import MAX_COUNTED_ROWS, MAX_TOTAL_WEIGHT
from ruletree._base.series import as_numbers, from_other_library, plain_array, plain_series
from ruletree._base.tables import Table, as_table, object_array, refuse_reordered, take_rows
from ruletree._base.wording import plural
from ruletree.outcomes.follow_up.outcome import TIME_NAME, FollowUp
from ruletree.outcomes.outcome import Outcome

# Whole weights this large, in this many rows, are more likely survey weights than counts.
_MANY_ROWS = 50
_LARGE_COUNT = 10
_EMPTY = 1e-6  # A cell of a contingency table with less weight than this counts as empty.
_AS_SAMPLING_WEIGHTS = "If they are survey weights or amounts, divide them by their sum."


def as_series(values: ArrayLike, what: str) -> pd.Series:
    """Convert a 1-D array-like from any library to a Series. `what` names it in errors."""
    if (series := from_other_library(values)) is not None:
        return plain_series(series)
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


def as_targets(y: ArrayLike | None, X: Table) -> pd.Series:
    """Return `y` as a Series with one outcome for each row of `X`. Raise if any is missing."""
    if y is None:
        raise RuletreeError("This estimator requires y to be passed, but the target y is None.")
    labels = as_outcomes(y, X)
    refuse_missing(labels, "The target y")
    return labels


def as_outcomes(y: ArrayLike | None, X: Table) -> pd.Series:
    """Return `y` as a Series for the rows of `X`, allowing missing values (all, if `y` is None)."""
    table = as_table(X)
    if y is None:
        return pd.Series([None] * table.shape[0], dtype=object)
    refuse_reordered("the target", y, table)
    labels = as_follow_up(y) if is_follow_up(y) else as_series(y, "y")
    if len(labels) != table.shape[0]:
        raise RuletreeError(f"X has {plural(table.shape[0], 'row')}, but y has {len(labels)}.")
    return labels.infer_objects()


def is_follow_up(y: Any) -> bool:
    """Say whether `y` is a table of events and times, or the Series that was made of one."""
    if isinstance(y, pd.Series):
        return y.dtype.kind == "c" and TIME_NAME in y.attrs
    fields = getattr(getattr(y, "dtype", None), "names", None)
    names = y if isinstance(y, Mapping) else getattr(y, "column_names", getattr(y, "columns", ()))
    return len(fields) == 2 if fields else {"event", "time"} <= set(map(str, names))


def check_follow_up(y: Any, kind: type[Outcome]) -> None:
    """Refuse follow-up times for a model of another kind of outcome."""
    if is_follow_up(y) and kind is not FollowUp:
        raise RuletreeError(
            "y has events and follow-up times, which only ScorecardSurvival and TreeSurvival take."
        )


def as_follow_up(y: Any) -> pd.Series:
    """Check events and times, and return them as one Series. See `FollowUp`."""
    if isinstance(y, pd.Series):
        return y
    names = getattr(getattr(y, "dtype", None), "names", None) or ()
    event, time = names if names and set(names) != {"event", "time"} else ("event", "time")
    events, times = (as_series(y[name], name) for name in (event, time))
    if len(events) != len(times):
        raise RuletreeError(f"y has {plural(len(events), 'event')}, but {len(times):,} times.")
    if (is_other := events.notna() & ~events.isin([0, 1])).any():
        raise RuletreeError(
            f"{event!r} must be True or 1 for an event, and False or 0 for a censored row, not "
            f"{events[is_other].tolist()[0]!r}."
        )
    pairs = (events, event), (times, time)
    return follow_up_series(*(own.rename(str(own.name or key)) for own, key in pairs))


def follow_up_series(events: pd.Series, times: pd.Series, *, has_lines: bool = False) -> pd.Series:
    """Join Booleans and times. A row without the first is missing, and without a time an error."""
    if times.dtype.kind in "mM":
        raise RuletreeError(f"{times.name!r} must hold the length of the follow-up as a number.")
    lengths = as_numbers(times, f"The follow-up time {times.name!r}")
    faults = {
        "missing": np.isnan(lengths) & events.notna().to_numpy(),
        "negative": lengths < 0,
        "infinite": np.isinf(lengths),
    }
    for fault, rows in faults.items():
        if rows.any():
            first = rows.argmax()
            place = f"on line {times.index[first]}" if has_lines else f"at position {first}"
            raise RuletreeError(
                f"The follow-up time {times.name!r} is {fault} in {plural(rows.sum(), 'row')}, "
                f"first {place}. Correct those rows, or leave them out."
            )
    flags = events.astype("Float64").to_numpy(float, na_value=np.nan)
    series = pd.Series(lengths + 1j * flags, events.index, name=events.name)
    series.attrs = {**events.attrs, TIME_NAME: str(times.name)}
    return series


def as_weights(sample_weight: ArrayLike | None, table: Table, y: object = None) -> np.ndarray:
    """Check `sample_weight`, and return a weight for each row of the table."""
    n_rows = table.shape[0]
    if sample_weight is None:
        return np.ones(n_rows)
    refuse_reordered("sample_weight", sample_weight, table if hasattr(table, "iloc") else y)
    given = np.full(n_rows, sample_weight) if isinstance(sample_weight, Real) else sample_weight
    series = as_series(given, "sample_weight")
    refuse_missing(series, "sample_weight")
    weights = np.ascontiguousarray(as_numbers(series, "sample_weight"))
    if len(weights) != n_rows:
        raise RuletreeError(f"X has {plural(n_rows, 'row')}, but sample_weight has {len(weights)}.")
    if not (np.all((weights >= 0) & (weights < np.inf)) and weights.any()):
        raise RuletreeError("sample_weight must be finite numbers, not negative and not all zero.")
    return weights


def refuse_missing(series: pd.Series, what: str) -> None:
    is_missing = series.isna().to_numpy()
    if is_missing.any():
        raise RuletreeError(
            f"{what} is missing (NaN) in {plural(is_missing.sum(), 'row')}, first at position "
            f"{is_missing.argmax()}. Leave those rows out."
        )


def weights_in_rows(weights: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the weights as numbers of rows, and whether they are sampling weights.

    Whole weights are kept. Others are scaled to sum to Kish's effective sample size, (Σw)² / Σw².
    """
    weights = whole_if_nearly(weights)
    if np.all(weights % 1 == 0):
        if weights.max() > MAX_TOTAL_WEIGHT / len(weights):
            raise RuletreeError(f"The sample weights are too large. {_AS_SAMPLING_WEIGHTS}")
        if len(weights) >= _MANY_ROWS and weights.mean() > _LARGE_COUNT:
            warn(
                f"The sample weights are whole numbers, so these {len(weights):,} rows count as "
                f"{weights.sum():,.0f}. {_AS_SAMPLING_WEIGHTS}"
            )
        return weights, False
    relative = weights / weights.max()
    scaled = relative * (relative.sum() / (relative @ relative))
    # Rounding to float32 makes the result independent of the weights' scale and order.
    rounded = np.maximum(scaled.astype(np.float32), np.finfo(np.float32).tiny).astype(np.float64)
    return rounded, bool(np.any(rounded != 1))


def row_weights(sums: np.ndarray, squares: np.ndarray, axis: int = -1) -> np.ndarray:
    """Return the weight of one effective row, Σw² / Σw, in each cell of a contingency table.

    For scaled sampling weights it is 1 over all rows, and more where heavy rows gather. An empty
    cell gets the largest value along `axis`, since it could have had such rows.
    """
    ratios = np.divide(squares, sums, np.full(np.shape(sums), _EMPTY), where=sums > _EMPTY)
    return np.where(sums > _EMPTY, ratios, ratios.max(axis=axis, keepdims=True))


def design_effects(sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Return Kish's design effect: the largest of the `row_weights` along the last axis."""
    return row_weights(sums, squares).max(axis=-1)


def effective_table(sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Scale a table of groups by classes to effective rows, for a test of independence.

    Each class is scaled as a whole, which leaves every odds ratio as it was. Further axes are more
    such tables.
    """
    return sums / row_weights(sums, squares, axis=1).max(axis=0)


def whole_if_nearly(weights: np.ndarray) -> np.ndarray:
    """Round the weights if all are within floating-point error of whole numbers."""
    whole = np.rint(weights)
    return whole if np.all(np.abs(weights - whole) <= 1e-14 * whole) else weights


class Weighing(NamedTuple):
    """What `sample_weight` does to a table: counts repeat rows, and a weight of 0 drops one."""

    rows: np.ndarray | None = None
    """The positions of the rows to measure, or None for each once."""
    weights: np.ndarray | None = None
    """Their sampling weights, if they have any."""

    @staticmethod
    def of(sample_weight: ArrayLike | None, X: Table) -> "Weighing":
        if sample_weight is None:
            return Weighing()
        weights = whole_if_nearly(as_weights(sample_weight, as_table(X)))
        if np.any(weights % 1):
            rows = None if weights.all() else np.flatnonzero(weights)
            return Weighing(rows, weights[weights > 0])
        if weights.sum() > max(MAX_COUNTED_ROWS, len(weights)):
            raise RuletreeError(
                f"The sample weights are whole numbers, and so count {weights.sum():,.0f} rows, "
                f"past the limit of {MAX_COUNTED_ROWS:,}. If they are survey weights, divide them "
                "by their sum."
            )
        weights_in_rows(weights)  # It warns of counts that look like amounts.
        return Weighing(np.repeat(np.arange(len(weights)), weights.astype(np.int64)))

    def table(self, X: Table) -> Table:
        return X if self.rows is None else take_rows(as_table(X), self.rows)

    def values(self, per_row: pd.Series | pd.DataFrame | None) -> Any:
        return per_row if self.rows is None or per_row is None else per_row.iloc[self.rows]
