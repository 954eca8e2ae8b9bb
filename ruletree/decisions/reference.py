"""The reference rows that a person is compared with, and each column's partial dependence."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.stats import rankdata

from ruletree._base.errors import RuletreeError
from ruletree._base.output import sha256
from ruletree._base.tables import Table, as_table, column_at, column_names, is_sparse
from ruletree._base.wording import plural
from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows
from ruletree.decisions.audited_model import AuditedModel, blocks
from ruletree.decisions.fingerprint import cell_hashes

ReferenceKind = Literal["audited", "training", "reference"]
_QUANTILES = np.linspace(0, 1, 21)
_FEWEST_ROWS = 10
_MOST_ROWS = 200
_AFFORDABLE_CELLS = 40_000_000
_MIN_CORRELATION = 0.3  # With less, the risk rises at both ends about alike.
_MIN_CORRELATION_IN_ROWS = 0.05
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class Reference:
    """The rows that reasons are measured against: the background data of Shapley values."""

    kind: ReferenceKind
    model: AuditedModel
    """The audited model, extended with the categories that occur in these rows."""
    rows: Rows
    columns: list[int]
    """The positions in the schema of the columns that the table has."""
    is_adverse: np.ndarray
    cell_hashes: np.ndarray | None = None
    """A hash of each input cell. Unlike category codes, it does not depend on the audited rows."""

    @staticmethod
    def frozen(kind: ReferenceKind, model: AuditedModel, X: Table) -> "Reference":
        """Make a fixed reference from a table other than the audited one. Only inputs are read."""
        table = as_table(X)
        if is_sparse(table) or table.shape[0] == 0:
            raise RuletreeError("The reference must be a dense table with at least one row.")
        try:
            wider = model.with_categories_of(table)
            rows = wider.adapter.encode(table)
        except RuletreeError as error:
            raise RuletreeError(f"The {kind} rows do not suit the model. {error}") from None
        names = column_names(table) if wider.schema.named else None
        hashes = []
        for at in wider.inputs:
            column = wider.schema.columns[at]
            cells = column_at(table, names.index(column.name) if names else at)
            hashes.append(cell_hashes(cells, column.has_categories))
        by_row = np.array(hashes, "<u8").reshape(len(hashes), len(rows)).T
        columns, is_adverse = wider.adapter.columns_in(table), wider.is_adverse(rows.values)
        return Reference(kind, wider, rows, columns, is_adverse, by_row)

    @property
    def sha256(self) -> str | None:
        return None if self.cell_hashes is None else sha256(self.cell_hashes.T.tobytes())

    @property
    def favoured(self) -> np.ndarray:
        return self.rows.values[~self.is_adverse]

    @cached_property
    def _is_used(self) -> np.ndarray:
        """A mask of the rows to compare with: the favourably decided ones, or all if none is."""
        return self.is_adverse if self.is_adverse.all() else ~self.is_adverse

    @cached_property
    def values(self) -> np.ndarray:
        return self.rows.values[self._is_used]

    def sample(self, n_rows: int) -> np.ndarray:
        """Return a repeatable sample of `values` that ignores their order. Rows may repeat."""
        if self.cell_hashes is None:
            keys = self.values[:, self.model.inputs]
        else:
            hashes = self.cell_hashes[self._is_used]
            keys = ((hashes ^ hashes >> 32) & 0xFFFF_FFFF).astype(np.float64)
        order = np.argsort(row_hashes(Rows(keys)), kind="stable")
        return self.values[order[np.arange(n_rows) * len(order) // n_rows]]

    @property
    def text(self) -> str:
        """The rows in words, such as "all 812 training rows that the model decides favourably"."""
        rows = plural(len(self.values), f"{self.kind} row")
        if self.is_adverse.all():
            return f"all {rows}, since the model decides none of them favourably"
        return f"all {rows} that the model decides favourably"


@dataclass(frozen=True, eq=False)
class Effects:
    """Each column's average effect on the model: its partial dependence on the reference rows.

    A direction is +1 where higher values count against a person, -1 for lower ones, or 0.
    """

    model: AuditedModel
    reference: Reference
    _known: dict[tuple[tuple[int, ...], bytes], float] = field(default_factory=dict)
    _trends: dict[int, tuple[int, bool, int]] = field(default_factory=dict)

    @cached_property
    def _rows(self) -> np.ndarray:
        everyone = replace(self.reference, is_adverse=np.zeros(len(self.reference.rows), bool))
        cells_per_row = len(_QUANTILES) * len(self.model.inputs) * everyone.values.shape[1]
        n_rows = np.clip(_AFFORDABLE_CELLS // cells_per_row, _FEWEST_ROWS, _MOST_ROWS)
        return everyone.sample(min(n_rows, len(everyone.values)))

    def leanings(self, positions: Sequence[int], options: np.ndarray) -> np.ndarray:
        """Return the mean `adverse_score` with these columns set to each row of `options`."""
        keys = [(tuple(positions), option.tobytes()) for option in options]
        new = [*{key: at for at, key in enumerate(keys) if key not in self._known}.values()]
        for chosen in blocks(len(new), self._rows.size):
            block = new[chosen]
            rows = np.tile(self._rows, (len(block), 1))
            rows[:, positions] = options[block].repeat(len(self._rows), axis=0)
            means = self.model.adverse_score(rows).reshape(len(block), -1).mean(axis=1)
            self._known.update(zip((keys[at] for at in block), means.tolist(), strict=True))
        return np.array([self._known[key] for key in keys])

    def are_no_worse(self, positions: Sequence[int], options: np.ndarray) -> np.ndarray:
        """Return whether each row of `options` has a mean adverse score ≤ the first row's."""
        leanings = self.leanings(positions, options)
        return leanings <= leanings[0] + _NEGLIGIBLE

    def adverse_directions(self, position: int, own: float) -> list[int]:
        """Return the directions (+1 up, -1 down) in which a change should not move a number.

        They are its adverse trend in the model, and among the refused rows. So a model that
        dislikes both small and large loans never suggests a larger one. The second trend may be due
        to other columns, so it is dropped if it opposes a monotonic effect that harms the person's
        value `own`.
        """
        if position not in self._trends:
            self._trends[position] = self._trend(position)
        in_model, is_steady, in_rows = self._trends[position]
        if is_steady and in_rows == -in_model and self.direction_at(position, own) == in_model:
            return [in_model]
        return [in_model, in_rows]

    def _trend(self, position: int) -> tuple[int, bool, int]:
        """Return (direction in the model, whether monotonic, direction among refused rows)."""
        values = self.reference.rows.column(position)
        is_known = np.isfinite(values)
        if not len(values := values[is_known]):
            return 0, False, 0
        grid = np.quantile(values, _QUANTILES, method="nearest")
        leanings = self.leanings([position], grid[:, None])
        in_model = _sign_of_correlation(rankdata(grid), leanings, _MIN_CORRELATION)
        is_steady = in_model != 0 and np.all(in_model * np.diff(leanings) > -_NEGLIGIBLE)
        beyond_chance = max(2 / np.sqrt(len(values)), _MIN_CORRELATION_IN_ROWS)
        is_adverse = self.reference.is_adverse[is_known].astype(float)
        return in_model, bool(is_steady), _sign_of_correlation(values, is_adverse, beyond_chance)

    def direction_at(self, position: int, own: float) -> int:
        """Return +1 or -1 if `own` is above or below most favoured rows and is worse, else 0."""
        usual = self.reference.favoured[:, position]
        if np.isnan(own) or not len(usual := usual[~np.isnan(usual)]):
            return 0
        median = np.quantile(usual, 0.5, method="lower")
        if self.are_no_worse([position], np.array([[median], [own]]))[1]:
            return 0
        return int(np.mean(usual < own) > 0.5) - int(np.mean(usual > own) > 0.5)


def _sign_of_correlation(values: np.ndarray, leanings: np.ndarray, least: float) -> int:
    if np.ptp(values) == 0 or np.ptp(leanings) <= _NEGLIGIBLE:
        return 0
    correlation = np.corrcoef(values / np.abs(values).max(), leanings)[0, 1]
    return int(np.sign(correlation)) if abs(correlation) >= least else 0
