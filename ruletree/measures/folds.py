"""The folds of a cross-validation: stratified, by group, or forward in time."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.series import plain_series
from ruletree._base.tables import Table, capped_table
from ruletree._base.wording import date_text, exact_text, plural
from ruletree.data.inference import learn_schema
from ruletree.data.sampling import StratifiedSampler, group_codes, shuffled_groups
from ruletree.data.training import LabelledRows, learn_training


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions of rows, in an order that depends on their content alone."""

    name: str
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Folds:
    folds: list[Fold]
    method: str
    """How they were made, to finish "The figures come from …"."""
    groups: np.ndarray | None
    """The codes of all rows' ids."""
    goes_forward: bool = False

    @property
    def design(self) -> SamplingDesign:
        """Of the tested rows.

        Two rows in different folds each help to predict the other, so a chance likeness between
        them counts twice. On noise that doubles the variance, which is about what Nadeau and Bengio
        allow ("Inference for the generalization error", 2003). Forward in time it cannot happen.
        """
        return SamplingDesign(self.groups, 1.0 if self.goes_forward else 2.0)[self.tested]

    @property
    def tested(self) -> np.ndarray:
        """The positions of the tested rows, fold after fold."""
        return np.concatenate([fold.test for fold in self.folds])

    @property
    def fold_of_tested(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])


def make_folds(
    X: Table,
    y: pd.Series,
    n_folds: int,
    *,
    has_classes: bool,
    groups: pd.Series | None,
    times: pd.Series | None,
    seed: int,
) -> Folds:
    with warnings.catch_warnings(action="ignore"):  # The fit itself gives them.
        rows = learn_training(capped_table(X), y, numeric_target=not has_classes)
    random = np.random.default_rng(seed)
    codes = None if groups is None else group_codes(groups, str(groups.name or "groups"))
    if times is not None:
        return _forward_in_time(rows, n_folds, times, codes)
    method = f"{n_folds}-fold cross-validation"
    if codes is None:
        _check_enough(n_folds, len(rows), "row")
        fold_of_row = StratifiedSampler(rows).folds(random, n_folds).argmax(axis=0)
    else:
        _check_enough(n_folds, codes.max() + 1, "group")
        fold_of_row = shuffled_groups(codes, rows.y, random) % n_folds
        method += ", with all rows of each id in one fold"
    order = rows.order
    folds = [
        Fold(str(fold + 1), order[fold_of_row[order] != fold], order[fold_of_row[order] == fold])
        for fold in range(n_folds)
    ]
    return Folds(folds, method, codes)


def _check_enough(n_folds: int, count: int, noun: str) -> None:
    if count < n_folds:
        raise RuletreeError(f"{n_folds} folds need as many {noun}s, but there are only {count:,}.")


def _forward_in_time(
    rows: LabelledRows, n_folds: int, times: pd.Series, groups: np.ndarray | None
) -> Folds:
    """The rows fall into periods of about equal size. Each but the first is tested in turn."""
    table = plain_series(times).to_frame(str(times.name or "time"))
    schema = learn_schema(table)
    (column,) = schema.columns
    if column.is_categorical:
        raise RuletreeError(f"{column.name!r} must hold dates or numbers, to go forward in time.")
    moments = schema.encode(table).column(0)
    if n_missing := int(np.isnan(moments).sum()):
        raise RuletreeError(f"{column.name!r} is missing in {plural(n_missing, 'row')}.")
    distinct, counts = np.unique(moments, return_counts=True)
    if len(distinct) < 2:
        raise RuletreeError(f"{column.name!r} has one value only, so no row is later than another.")
    # A moment's rows stay together, in the period where their middle falls.
    middles = (np.cumsum(counts) - counts / 2) / len(moments)
    periods = np.unique((middles * (n_folds + 1)).astype(int), return_inverse=True)[1]
    period_of_row = periods[np.searchsorted(distinct, moments)]
    as_text = date_text if column.is_date else exact_text
    order = rows.order
    folds = []
    for period in range(1, periods.max() + 1):
        test = order[period_of_row[order] == period]
        train = order[period_of_row[order] < period]
        if groups is not None:
            train = train[~np.isin(groups[train], groups[test])]
        ends = dict.fromkeys([as_text(moments[test].min()), as_text(moments[test].max())])
        name = " to ".join(ends)
        if not len(train):
            raise RuletreeError(f"Every id before {name} is in that period too, so none can train.")
        folds.append(Fold(name, train, test))
    method = (
        f"{plural(len(folds), 'period')} of “{column.name}”, each predicted by a model of the "
        "earlier rows"
    )
    if groups is not None:
        method += " of other ids"
    return Folds(folds, method, groups, goes_forward=True)
