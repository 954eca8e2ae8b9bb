"""Folds and samples of the training rows, which ignore the rows' order in the table."""

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.series import plain_series
from ruletree._base.wording import plural
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Column, Schema
from ruletree.data.training import LabelledRows
from ruletree.outcomes.kinds import outcome_of


class StratifiedSampler:
    """Shuffles the rows within each class, and takes evenly spaced ones from that order.

    A row of whole weight is sampled as that many copies would be. So a sample holds a share of
    each row, from 0 to 1, as `LabelledRows.part` takes it.
    """

    def __init__(self, training: LabelledRows) -> None:
        self._training = training
        hashes = training.hashes[training.order]
        # Along `training.order`, a number that equal rows share.
        self._groups = np.append(0, np.cumsum(hashes[1:] != hashes[:-1]))

    def shuffled(self, random: np.random.Generator) -> np.ndarray:
        """The rows' positions, class by class. Equal rows stay together."""
        training = self._training
        n_groups = self._groups[-1] + 1
        keys = random.random(n_groups)[self._groups]
        if training.target.classes:
            keys += training.y[training.order]
        return training.order[np.argsort(keys, kind="stable")]

    def folds(self, random: np.random.Generator, n_folds: int) -> np.ndarray:
        """For each fold, the share of each row that it holds out."""
        order = self.shuffled(random)
        return np.array(
            [self._systematic_sample(order, 1 / n_folds, fold / n_folds) for fold in range(n_folds)]
        )

    def sample(self, random: np.random.Generator, fraction: float) -> np.ndarray:
        """The share of each row that is in a sample of this size."""
        return self._systematic_sample(self.shuffled(random), fraction, 0.0)

    def bootstrap(self, random: np.random.Generator) -> np.ndarray:
        """How often each row is drawn, for each unit of its weight. Equal rows are drawn as one."""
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
        """The share of each row that is taken, going through the rows' copies in this order.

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
    """The rows themselves, or a stratified sample of this many."""
    if len(training) <= n_rows:
        return training
    return training.part(StratifiedSampler(training).sample(random, n_rows / len(training)))


def held_out_rows(
    table: pd.DataFrame,
    target: str,
    share: float,
    random: np.random.Generator,
    *,
    has_classes: bool,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Which rows of a table of any types are in a stratified sample, of rows or of `groups`."""
    y, outcomes = pd.factorize(table[target], sort=True, use_na_sentinel=False)
    if groups is not None:
        places = shuffled_groups(groups, y, random)
        return np.floor((places + 1) * share) > np.floor(places * share)  # Evenly spaced groups.
    hashes = [_value_hashes(table[name]) for name in table]
    rows = Rows(np.array(hashes, np.float64).T)
    schema = Schema(tuple(map(Column, table)), named=True)
    classes = tuple(range(len(outcomes))) if has_classes else ()
    labelled = LabelledRows(
        schema, outcome_of(target, classes), rows, y, np.ones(len(y)), np.ones(len(classes))
    )
    return StratifiedSampler(labelled).sample(random, share) > 0


def _value_hashes(values: pd.Series) -> pd.Series:
    """pandas hashes the bits, so equal values first get the same ones."""
    if values.dtype.kind == "f":
        values = plain_series(values, widens_float32=False) + 0.0  # This folds -0.0 into 0.0.
    elif values.dtype.kind in "mM":
        values = values.dt.as_unit("ms")
    return pd.util.hash_pandas_object(values, index=False)


def shuffled_groups(groups: np.ndarray, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each row its group's place in an order that is random among groups of like outcomes.

    `groups` are codes from 0. Evenly spaced places then give a stratified sample of groups.
    """
    sizes = np.bincount(groups)
    by_value = np.argsort(y, kind="stable")  # So that the sums ignore the order of the rows.
    means = np.bincount(groups[by_value], y[by_value]) / sizes
    order = np.lexsort((random.random(len(sizes)), sizes, means))
    return np.argsort(order)[groups]


def group_codes(ids: pd.Series, name: str) -> np.ndarray:
    """Each row's position among the sorted ids. `name` is what messages call them."""
    is_missing = ids.isna() | ids.astype(str).str.strip().eq("")
    if is_missing.any():
        raise RuletreeError(
            f"{name} is missing in {plural(is_missing.sum(), 'row')}, so those belong to no group. "
            "Give each an id of its own, or leave it out."
        )
    texts = ids.astype(object).map(str).str.strip().str.removesuffix(".0")
    return pd.factorize(texts, sort=True)[0]
