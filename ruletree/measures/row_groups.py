"""The arguments `groups` and `sample_weight`: each row's patient or account, and its weight."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.tables import Table, as_table, column_at, column_names, refuse_reordered
from ruletree.data.per_row import Weighing, as_series, as_targets
from ruletree.data.sampling import group_codes
from ruletree.model.core.predictor import OwnModel, is_own, predictor_of, with_predictor
from ruletree.model.sums.scorecard import Scorecard, total_lines

_FEWEST_LINES = 16  # A page joins a card's totals into so few lines, across which ids can spread.
_Model = TypeVar("_Model", bound=OwnModel)
Groups = str | ArrayLike | None
"""Each row's patient or account, or the name of such a column."""


def column_or_values(option: str, given: Groups, X: Table) -> pd.Series | None:
    """Return an option's value for each row, given as the values or as the name of a column."""
    if given is None:
        return None
    table = as_table(X)
    if isinstance(given, str):
        names = column_names(table) or []
        if given not in names:
            raise RuletreeError(f"{option}: {unknown_name_error('column', given, names)}")
        return column_at(table, names.index(given))
    refuse_reordered(option, given, table)
    values = as_series(given, option).rename(getattr(given, "name", None) or option)
    if len(values) != table.shape[0]:
        raise RuletreeError(f"{option} has {len(values):,} rows, but X has {table.shape[0]:,}.")
    return values


def without_columns(X: Table, options: Iterable[Groups], model: object = None) -> Table:
    """Drop the columns that these options name, unless the model was fitted with them."""
    named = {given for given in options if isinstance(given, str)}
    named -= set(getattr(model, "feature_names_in_", ()))
    if is_own(model):
        named -= predictor_of(model).schema.positions.keys()
    if not named:
        return X
    if hasattr(X, "drop") and not isinstance(X, pd.DataFrame):  # Polars or Arrow stays as it is.
        return X.drop(list(named))
    return as_table(X).drop(columns=list(named))


def with_design_effects(model: _Model, X: Table, y: pd.Series, design: SamplingDesign) -> _Model:
    """Return a scorecard with its risk intervals widened for repeated ids. Others are unchanged."""
    card = predictor_of(model)
    if not isinstance(card, Scorecard) or card.counts is None or design.groups is None:
        return model
    encoded = card.schema.encode(X, card.used_columns, warns=False)
    totals = np.where(card.knockout_numbers(encoded), np.nan, card.totals(encoded))
    is_event = (y == card.pos_label).to_numpy(bool)
    counted = np.array(card.counts.totals)
    effects = np.array(card.counts.design_effects or np.ones(len(counted)))
    for line in total_lines(card, _FEWEST_LINES):
        rows = (line.low <= totals) & (totals <= line.high)
        in_line = (line.low <= counted) & (counted <= line.high)
        effects[in_line] = np.maximum(effects[in_line], design[rows].effect(is_event[rows]))
    counts = replace(card.counts, design_effects=tuple(effects))
    return cast(_Model, with_predictor(model, replace(card, counts=counts)))


def design_of(ids: pd.Series | None, weights: np.ndarray | None = None) -> SamplingDesign:
    """Return the design in which rows with the same id depend on each other."""
    groups = None if ids is None else group_codes(ids, str(ids.name or "groups"))
    return SamplingDesign(groups, weights=weights)


class MeasuredRows(NamedTuple):
    """A table to measure on, once its `groups` and `sample_weight` are applied."""

    X: Table
    y: pd.Series
    ids: pd.Series | None
    weighing: Weighing

    @staticmethod
    def of(
        X: Table, y: Any, groups: Groups, sample_weight: Groups, model: object = None
    ) -> "MeasuredRows":
        ids, weights = column_or_values("groups", groups, X), sample_weight
        if isinstance(weights, str):
            weights = column_or_values("sample_weight", weights, X)
        weighing = Weighing.of(weights, X)
        X, y = without_columns(X, [groups, sample_weight], model), as_targets(y, X)
        return MeasuredRows(weighing.table(X), weighing.values(y), weighing.values(ids), weighing)

    @property
    def design(self) -> SamplingDesign:
        return design_of(self.ids, self.weighing.weights)
