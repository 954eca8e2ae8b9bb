"""A tree whose leaves are boxes of constant density."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ruletree.model.condition import conjunction
from ruletree.model.errors import RuletreeError
from ruletree.model.region import Box, Region, box_conditions
from ruletree.model.routing import NONE
from ruletree.model.rows import Rows
from ruletree.model.rule import Evidence, Rule
from ruletree.model.tree import Tree, Visit


@dataclass(frozen=True, eq=False, repr=False)
class DensityTree(Tree):
    """Its stats hold log densities. It gives 0 outside its extents and for unknown categories."""

    _extents: np.ndarray  # For each column, the bounds of the root's box.
    _kind = "a density"

    @property
    def _used_columns(self) -> Collection[int]:
        return range(len(self.schema.columns))

    @property
    def _blends(self) -> bool:
        return False

    @property
    def _root(self) -> Visit:
        box = {
            column.name: Region(low, high, missing=False)
            if column.categories is None
            else Region(categories=frozenset(column.categories), missing=False)
            for column, (low, high) in zip(self.schema.columns, self._extents.tolist(), strict=True)
        }
        return Visit(0, NONE, 0, None, box)

    @property
    def _limit_note(self) -> str:
        return (
            f"The density is 0 unless {conjunction(box_conditions(self._root.box, self.schema))}."
        )

    @property
    def _leftover_rule(self) -> Rule:
        return Rule((), 0.0)

    @cached_property
    def _node_outputs(self) -> np.ndarray:
        return np.exp(self._stats[:, :1])

    def _node_rule(self, node: int, box: Box) -> Rule:
        rule = super()._node_rule(node, box)
        return replace(rule, evidence=Evidence(rule.evidence.weight, node=node))

    def _covers(self, rows: Rows) -> np.ndarray:
        values = self._dense(rows)
        return np.all((self._extents[:, 0] < values) & (values <= self._extents[:, 1]), axis=1)

    def _log_densities(self, rows: Rows) -> np.ndarray:
        for position, n_gaps in enumerate(np.isnan(self._dense(rows)).sum(axis=0)):
            if n_gaps > len(rows.unknown.get(position, ())):
                name = self.schema.columns[position].name
                raise RuletreeError(f"Column {name!r} has gaps (NaN), which have no density.")
        return np.where(self._covers(rows), self._stats[self._stops(rows), 0], -np.inf)

    def _outputs(self, rows: Rows) -> np.ndarray:
        return np.exp(self._log_densities(rows))[:, None]
