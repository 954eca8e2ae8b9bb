"""The columns that a model does not use: an audit checks them, and saves none of their values."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.decisions.audited_model import MAX_CELLS_AT_ONCE, AuditedModel, Policy
from ruletree.importers.adapter import Adapter, ForeignAdapter, OwnAdapter, with_columns_of
from ruletree.importers.original import Original
from ruletree.model.core.predictor import OwnModel, as_saved, predictor_of

_PROBES = 2000


class SavedAdapter(OwnAdapter):
    """A model as its file has it, with the audited table's categories in its unused columns.

    So `verify` finds the same from that file. They are in the order of their texts, which is the
    same whether they come from a frame or from a CSV file.
    """

    def __init__(self, model: OwnModel, X: Table) -> None:
        super().__init__(as_saved(model))
        self._schema = saved = self.predictor.schema
        with suppress(RuletreeError):  # Then they are no categories, and stay unread.
            learnt = predictor_of(with_columns_of(self.model, X)).schema
            pairs = zip(saved.columns, learnt.columns, strict=True)
            columns = tuple(old if new == old else _in_text_order(new) for old, new in pairs)
            self._schema = replace(saved, columns=columns)

    @property
    def schema(self) -> Schema:
        return self._schema

    def encode(self, X: Table) -> Rows:
        """Only an unknown category that bears on a decision is warned of."""
        rows = self.schema.encode(X, self.columns_in(X), warns=False).copy()
        unknown = [position for position in self.inputs if rows.unknown.get(position)]
        self.schema.encode(X, unknown, is_not_columns=self.is_not_columns)
        return rows


def _in_text_order(column: Column) -> Column:
    categories = tuple(sorted(column.categories, key=str))
    return replace(column, kind=ColumnKind.CATEGORY, categories=categories)


def without_unused_values(
    adapter: Adapter, original: Original | None, X: Table
) -> tuple[Adapter, set[str]]:
    """The adapter to audit, and the unused columns whose values its settings must not list."""
    columns = adapter.schema.columns
    if adapter.predictor is not None:
        unused = {column.name for at, column in enumerate(columns) if at not in adapter.inputs}
        return SavedAdapter(adapter.model, X), unused
    listed = [
        at for at, own in enumerate(columns) if own.is_ordered or own.description.value_labels
    ]
    if not listed:
        return adapter, set()
    model = AuditedModel.of(adapter, Policy(0, 0, None), original)
    used = used_inputs(model, adapter.encode(X).values)
    unused = {columns[at].name for at in listed if at not in used}
    orders = {own.name: own.categories for own in columns if own.is_ordered}
    if unused & orders.keys():
        adapter = ForeignAdapter(
            adapter.model,
            X,
            adapter.target,
            categorical_features=[own.name for own in columns if own.has_categories],
            orders={name: order for name, order in orders.items() if name not in unused},
        )
    return adapter, unused


def used_inputs(model: AuditedModel, values: np.ndarray) -> list[int]:
    """The inputs that matter: for an opaque model, those whose shuffling changes any answer."""
    if model.adapter.predictor is not None:
        return model.inputs
    if model.as_sum is not None:
        return sorted(set(model.as_sum.positions_in(model.schema)))
    random = np.random.RandomState(0)
    n_rows = min(_PROBES, MAX_CELLS_AT_ONCE // values.shape[1] // len(model.inputs) + 100)
    rows, others = values[random.randint(len(values), size=(2, n_rows))]
    scores = model.adverse_score(rows)

    def matters(position: int) -> bool:
        mixed = rows.copy()
        mixed[:, position] = others[:, position]
        return not np.allclose(model.adverse_score(mixed), scores, rtol=1e-12, atol=1e-12)

    return [position for position in model.inputs if matters(position)]
