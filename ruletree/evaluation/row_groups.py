"""The argument `groups`, which says whose each row is."""

import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import Table, as_table, column_at, column_names, warn_if_reordered
from ruletree.data.per_row import as_series
from ruletree.data.sampling import group_codes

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


def design_of(ids: pd.Series | None) -> SamplingDesign:
    """The design in which rows with the same id depend on each other."""
    return (
        INDEPENDENT if ids is None else SamplingDesign(group_codes(ids, str(ids.name or "groups")))
    )
