"""Folds, samples and synthetic rows from the training set, independent of its row order."""

from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.series import plain_series
from ruletree._base.tables import is_sparse
from ruletree._base.wording import plural
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.training import LabelledRows
from ruletree.outcomes.outcome import Outcome

_SWAPPED_SHARE = 0.4


class StratifiedSampler:
    """Stratified samples and folds, taken as evenly spaced rows of each shuffled stratum.

    A row of whole weight n is sampled as n copies would be. A sample is therefore an array with the
    fraction of each row's weight that was taken, to be passed to `LabelledRows.part`.
    """

    def __init__(self, training: LabelledRows) -> None:
        self._training = training
        hashes = training.hashes[training.order]
        # For each row in `training.order`, a group number that identical rows share.
        self._groups = np.append(0, np.cumsum(hashes[1:] != hashes[:-1]))

    def _shuffled(self, random: np.random.Generator) -> np.ndarray:
        """Shuffle the rows' positions within each stratum. Equal rows stay together."""
        order = self._training.order
        strata = self._training.target.strata(self._training.y[order])
        keys = random.random(self._groups[-1] + 1)[self._groups] + strata
        return order[np.argsort(keys, kind="stable")]

    def folds(self, random: np.random.Generator, n_folds: int) -> np.ndarray:
        """Return an (n_folds, n_rows) array of the fraction of each row that a fold holds out."""
        order = self._shuffled(random)
        return np.array(
            [self._systematic_sample(order, 1 / n_folds, fold / n_folds) for fold in range(n_folds)]
        )

    def sample(self, random: np.random.Generator, fraction: float) -> np.ndarray:
        """Sample `fraction` of the rows, and return the fraction taken of each row's weight."""
        return self._systematic_sample(self._shuffled(random), fraction, 0.0)

    def bootstrap(self, random: np.random.Generator) -> np.ndarray:
        """Draw a bootstrap sample, and return the factor by which it scales each row's weight.

        Identical rows are drawn as one group, so that their order does not matter.
        """
        training = self._training
        row_weights = np.where(training.costs > 0, training.weights, 0.0)
        group_weights = np.bincount(self._groups, row_weights[training.order])
        n_draws = int(np.clip(np.rint(group_weights.sum()), 1, 2**62))
        draws = random.multinomial(n_draws, group_weights / group_weights.sum())
        group_factors = draws / np.where(group_weights > 0, group_weights, 1)
        factors = np.empty(len(training))
        factors[training.order] = group_factors[self._groups]
        return factors

    def _systematic_sample(self, order: np.ndarray, fraction: float, offset: float) -> np.ndarray:
        """Go through the rows' copies in this order, and return the share taken of each row.

        A copy is taken whenever the running total of what is due passes a whole number. With
        weights 1, 1, 4 and a fraction of 0.5, the totals are 0.5, 1 and 3. So 0, 1 and 2 copies
        are taken, which are shares of 0, 1 and 0.5.
        """
        copies = self._training.copies[order]
        due = np.append(0, np.cumsum(copies)) * fraction + offset
        taken = np.floor(due + 1e-7)  # Against rounding just below a whole number.
        shares = np.empty(len(order))
        shares[order] = np.diff(taken) / copies
        return shares


def sample_at_most(
    training: LabelledRows, n_rows: int, random: np.random.Generator
) -> LabelledRows:
    """Return a stratified sample of `n_rows` rows, or all if there are no more than that."""
    if len(training) <= n_rows:
        return training
    return training.part(StratifiedSampler(training).sample(random, n_rows / len(training)))


def held_out_rows(
    table: pd.DataFrame,
    outcome: Outcome,
    share: float,
    random: np.random.Generator,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Return a mask that holds out a stratified `share` of the rows, or of whole `groups`.

    The table need not be encoded, and must have a column with the outcome's name.
    """
    y, _ = pd.factorize(table[outcome.name], sort=True, use_na_sentinel=False)
    if groups is not None:
        places = shuffled_groups(groups, y, random)
        return np.floor((places + 1) * share) > np.floor(places * share)  # Evenly spaced groups.
    rows = Rows(np.array([_value_hashes(table[name]) for name in table], np.float64).T)
    schema = Schema(tuple(map(Column, table)), named=True)
    labelled = LabelledRows(schema, outcome, rows, y, np.ones(len(y)), np.empty(0))
    return StratifiedSampler(labelled).sample(random, share) > 0


def _value_hashes(values: pd.Series) -> pd.Series:
    """Hash each value so that equal numbers or times hash alike, whatever their dtype."""
    if values.dtype.kind == "f":
        values = plain_series(values, widens_float32=False) + 0.0  # This folds -0.0 into 0.0.
    elif values.dtype.kind in "mM":
        values = values.dt.as_unit("ms")
    return pd.util.hash_pandas_object(values, index=False)


def shuffled_groups(groups: np.ndarray, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rank the groups by mean outcome, then size, then at random; return each row's group rank.

    `groups` are codes from 0. Taking evenly spaced ranks gives a stratified sample of groups.
    """
    sizes = np.bincount(groups)
    by_value = np.argsort(y, kind="stable")  # So that the sums ignore the order of the rows.
    means = np.bincount(groups[by_value], y[by_value]) / sizes
    order = np.lexsort((random.random(len(sizes)), sizes, means))
    return np.argsort(order)[groups]


def group_codes(ids: pd.Series, name: str) -> np.ndarray:
    """Return a code from 0 for each row's id. Raise, citing `name`, if an id is missing."""
    is_missing = ids.isna() | ids.astype(str).str.strip().eq("")
    if is_missing.any():
        raise RuletreeError(
            f"{name} is missing in {plural(is_missing.sum(), 'row')}, so those belong to no group. "
            "Give each an id of its own, or leave it out."
        )
    texts = ids.astype(object).map(str).str.strip().str.removesuffix(".0")
    return pd.factorize(texts, sort=True)[0]


def nearby_rows(
    values: Any,
    weights: np.ndarray,
    groups: np.ndarray,
    n_rows: int,
    random: np.random.Generator,
    column_ranks: np.ndarray,
) -> Any:
    """Generate synthetic rows near the real ones, on which to query a model.

    Each is a real row with some of its values taken from one other row of its group.

    Args:
        values: The real rows, dense or CSR. The result has the same form.
        weights: The real rows are drawn in proportion to these weights.
        groups: The group of each real row, counting from 0.
        n_rows: How many rows to make.
        random: The source of the draws.
        column_ranks: Which random draw each column gets, so that column order does not matter.
    """
    # Lay the rows end to end, group by group, each as long as its weight. A point on that line
    # is then a row drawn by weight, and each group is one stretch of the line.
    order = np.argsort(groups, kind="stable")
    row_ends = np.cumsum(weights[order])
    group_lengths = np.bincount(groups, weights)
    group_ends = np.cumsum(group_lengths)

    def rows_at(points: np.ndarray) -> np.ndarray:
        return order[np.searchsorted(row_ends[:-1], points, side="right")]

    own = rows_at((np.arange(n_rows) + random.random()) / n_rows * row_ends[-1])
    own_groups = groups[own]
    donors = rows_at(group_ends[own_groups] - random.random(n_rows) * group_lengths[own_groups])
    swapped = (random.random((n_rows, values.shape[1])) < _SWAPPED_SHARE)[:, column_ranks]
    if is_sparse(values):
        # Sparse matrices have no `where`, so each is masked and the two are added.
        mixed = values[donors].multiply(swapped) + values[own].multiply(~swapped)
        return mixed.tocsr().sorted_indices()
    return np.where(swapped, values[donors], values[own])
