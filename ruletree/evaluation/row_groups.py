"""The argument `groups`, which says whose each row is."""

from collections.abc import Iterable

import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import Table, as_table, column_at, column_names, warn_if_reordered
from ruletree.data.per_row import as_series
from ruletree.data.sampling import group_codes
from ruletree.model.predictor import is_own, predictor_of

Groups = str | ArrayLike | None
"""Each row's patient or account, or the name of such a column."""


def column_or_values(option: str, given: Groups, X: Table) -> pd.Series | None:
    """An option's value for each row of the table. It may be the name of a column."""
    if given is None:
        return None
    table = as_table(X)
    if isinstance(given, str):
        names = column_names(table) or []
        if given not in names:
            raise RuletreeError(f"{option}: {unknown_name_error('column', given, names)}")
        return column_at(table, names.index(given))
    warn_if_reordered(option, given, table)
    values = as_series(given, option).rename(getattr(given, "name", None) or option)
    if len(values) != table.shape[0]:
        raise RuletreeError(f"{option} has {len(values):,} rows, but X has {table.shape[0]:,}.")
    return values


def without_columns(X: Table, options: Iterable[Groups], model: object = None) -> Table:
    """Without the columns that these options name, unless the model was fitted with them."""
    named = {given for given in options if isinstance(given, str)}
    named -= set(getattr(model, "feature_names_in_", ()))
    if is_own(model):
        named -= predictor_of(model).schema.positions.keys()
    if not named:
        return X
    if hasattr(X, "drop") and not isinstance(X, pd.DataFrame):  # Polars or Arrow stays as it is.
        return X.drop(list(named))
    return as_table(X).drop(columns=list(named))


def design_of(ids: pd.Series | None) -> SamplingDesign:
    """The design in which rows with the same id depend on each other."""
    return (
        INDEPENDENT if ids is None else SamplingDesign(group_codes(ids, str(ids.name or "groups")))
    )
