"""The rows that a person's reasons are measured against."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from ruletree._base.errors import RuletreeError
from ruletree._base.output import sha256
from ruletree._base.tables import Table, as_table, column_at, column_names
from ruletree._base.wording import plural
from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows
from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.fingerprint import CELL_HASHES

ReferenceKind = Literal["audited", "training", "reference"]
_HASH_VERSION = 2


@dataclass(frozen=True, eq=False)
class Reference:
    kind: ReferenceKind
    model: AuditedModel
    """It knows these rows' categories."""
    rows: Rows
    columns: list[int]
    """The positions in the schema of those that the table has."""
    is_adverse: np.ndarray
    cell_hashes: np.ndarray | None = None
    """For each row and input. Unlike codes, they do not depend on what the audited rows hold."""

    @staticmethod
    def frozen(kind: ReferenceKind, model: AuditedModel, X: Table) -> "Reference":
        """From rows other than the audited ones. Only the model's inputs are read."""
        table = as_table(X)
        if sparse.issparse(table) or table.shape[0] == 0:
            raise RuletreeError("The reference must be a dense table with at least one row.")
        try:
            wider = model.with_categories_of(table)
            rows = wider.adapter.encode(table)
        except RuletreeError as error:
            raise RuletreeError(f"The {kind} rows do not suit the model. {error}") from None
        hashes = [
            CELL_HASHES[_HASH_VERSION](column, wider.schema.columns[position].has_categories)
            for position, column in zip(wider.inputs, _input_columns(wider, table), strict=True)
        ]
        by_row = np.array(hashes, "<u8").reshape(len(hashes), len(rows)).T
        return Reference(
            kind,
            wider,
            rows,
            wider.adapter.columns_in(table),
            wider.is_adverse(rows.values),
            by_row,
        )

    @property
    def sha256(self) -> str | None:
        return None if self.cell_hashes is None else sha256(self.cell_hashes.T.tobytes())

    @property
    def favoured(self) -> np.ndarray:
        return self.rows.values[~self.is_adverse]

    @cached_property
    def _is_used(self) -> np.ndarray:
        """The rows that were decided favourably, or without any, all."""
        return self.is_adverse if self.is_adverse.all() else ~self.is_adverse

    @cached_property
    def values(self) -> np.ndarray:
        return self.rows.values[self._is_used]

    def sample(self, n_rows: int) -> np.ndarray:
        """Evenly through `values`, in an order that does not depend on theirs. Rows may repeat."""
        if self.cell_hashes is None:
            keys = self.values[:, self.model.inputs]
        else:
            hashes = self.cell_hashes[self._is_used]
            keys = ((hashes ^ hashes >> 32) & 0xFFFF_FFFF).astype(np.float64)
        order = np.argsort(row_hashes(Rows(keys)), kind="stable")
        return self.values[order[np.arange(n_rows) * len(order) // n_rows]]

    @property
    def text(self) -> str:
        """For example "all 812 training rows that the model decides favourably"."""
        rows = plural(len(self.values), f"{self.kind} row")
        if self.is_adverse.all():
            return f"all {rows}, since the model decides none of them favourably"
        return f"all {rows} that the model decides favourably"


def _input_columns(model: AuditedModel, table: Table) -> list[pd.Series]:
    names = column_names(table)
    if names is None or not model.schema.named:
        return [column_at(table, position) for position in model.inputs]
    return [column_at(table, names.index(model.schema.columns[at].name)) for at in model.inputs]
