"""A tree whose leaves are boxes of constant density."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ruletree._base.errors import RuletreeError, warn
from ruletree.columns.rows import Rows
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.region import Box, Cut, Region, box_conditions
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree, Visit, require

_MAX_LOG_DENSITY = np.log(1e308)


@dataclass(frozen=True, eq=False, repr=False)
class DensityTree(Tree):
    """A density estimation tree, whose `stats` hold log densities.

    The density is 0 outside its `extents`, and for an unknown category.
    """

    extents: np.ndarray  # For each column, the lowest and highest value with any density.
    description = "a density"
    is_density = True

    def __post_init__(self) -> None:
        super().__post_init__()
        suits = not self.target.classes and np.shape(self.extents) == (len(self.schema.columns), 2)
        require(suits, "its extents or target do not suit a density")
        lows, highs = self.extents.T
        require(np.isfinite(self.extents).all() and np.all(lows < highs), "an extent is empty")

    @classmethod
    def of(cls, tree: Tree, extents: np.ndarray) -> Self:
        """Make a density tree from a tree of log densities, and each column's range."""
        arrays = (tree.nodes, tree.routes, tree.stats, tree.splits, extents)
        return cls(tree.schema, tree.target, *arrays, is_edited=tree.is_edited)

    @property
    def used_columns(self) -> Collection[int]:
        return range(len(self.schema.columns))

    @property
    def blends(self) -> bool:
        return False

    @property
    def root(self) -> Visit:
        box = {}
        for column, (low, high) in zip(self.schema.columns, self.extents.tolist(), strict=True):
            if column.is_categorical:
                box[column.name] = Region(categories=frozenset(column.categories), missing=False)
            elif column.is_ordered:
                inside = (category for category, code in column.codes.items() if low < code <= high)
                box[column.name] = Region(categories=frozenset(inside), missing=False)
            else:
                box[column.name] = Region(Cut(low), Cut(high), missing=False)
        return Visit(0, NONE, 0, None, box)

    @property
    def caveat(self) -> str:
        conditions = box_conditions(self.root.box, self.schema)
        return f"The density is 0 unless {conjunction_text(conditions)}."

    @property
    def default_rule(self) -> Rule:
        return Rule((), 0.0, evidence=Evidence(weight=0.0, counted=self.is_counted))

    @cached_property
    def node_outputs(self) -> np.ndarray:
        log_densities = self.stats[:, :1]
        if np.abs(log_densities[self.nodes["weight"] > 0]).max() > _MAX_LOG_DENSITY:
            warn(
                "Some densities are too large or too small for a float, and are given as about "
                "1e308 or 0. Their logarithms, from score_samples, are exact."
            )
        return np.exp(np.minimum(log_densities, _MAX_LOG_DENSITY))

    def node_rule(self, node: int, box: Box) -> Rule:
        rule = super().node_rule(node, box)
        return replace(rule, evidence=replace(rule.evidence, spread=None))

    def covers(self, rows: Rows) -> np.ndarray:
        values = self._dense(rows)
        return np.all((self.extents[:, 0] < values) & (values <= self.extents[:, 1]), axis=1)

    def log_densities(self, rows: Rows) -> np.ndarray:
        """Return the natural log of the density at each row. A missing value is an error."""
        for position, n_missing in enumerate(np.isnan(self._dense(rows)).sum(axis=0)):
            if n_missing > len(rows.unknown.get(position, ())):
                name = self.schema.columns[position].name
                raise RuletreeError(
                    f"Column {name!r} has missing values (NaN), which have no density."
                )
        return np.where(self.covers(rows), self.stats[self.stopping_nodes(rows), 0], -np.inf)

    def encoded_predictions(self, rows: Rows) -> np.ndarray:
        return self.outputs(rows)[:, 0]

    def outputs(self, rows: Rows) -> np.ndarray:
        is_inside = self.log_densities(rows) > -np.inf
        return np.where(is_inside[:, None], self.node_outputs[self.stopping_nodes(rows)], 0.0)
