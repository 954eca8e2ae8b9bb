"""Learning a piecewise-constant density as a tree.

A categorical column is grown as a number: its categories in order of frequency, each one wide.
"""

from dataclasses import replace

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.draft import Draft, draft_to_tree, sums_by_node
from ruletree.learn.trees.pruning import Losses
from ruletree.learn.trees.thresholds import roundest
from ruletree.model.trees.density_tree import DensityTree
from ruletree.model.trees.routing import NONE
from ruletree.outcomes.kinds import outcome_of


class DensityTraining:
    """A density tree's training rows with all columns as numbers, and the schema to map them back.

    Attributes:
        schema: The user's columns, with their categories in order of frequency.
        extents: For each column, the bounds of the root's box.
        as_numbers: The rows, with every column as a number.
    """

    def __init__(self, training: LabelledRows) -> None:
        if training.rows.is_sparse:
            raise RuletreeError("TreeDensity does not support sparse input. Make it dense.")
        table = np.array(training.rows.values, order="F")
        columns = []
        extents = []
        for column, values in zip(training.schema.columns, table.T, strict=True):
            if np.isnan(values).any():
                raise RuletreeError(
                    f"Column {column.name!r} has missing values (NaN), which have no density."
                )
            if column.is_categorical:
                codes = values.astype(int)
                order = np.argsort(-np.bincount(codes, training.weights).round(9), kind="stable")
                values[:] = np.argsort(order)[codes]
                categories = tuple(column.categories[code] for code in order)
                column = replace(column, categories=categories)
            columns.append(column)
            extents.append(_extent(np.unique(values), column))
        self.schema = replace(training.schema, columns=tuple(columns))
        self.extents = np.array(extents)
        numbers = Schema(tuple(Column(column.name) for column in columns), training.schema.named)
        self.as_numbers = replace(
            training, schema=numbers, rows=Rows(table), target=outcome_of("density")
        )

    def tree(self, draft: Draft) -> DensityTree:
        """Build the `DensityTree` on the original columns from a draft with final thresholds."""
        nodes = draft.nodes.copy()
        splits = draft.splits.copy()
        routes: list[int] = []
        for test in (*nodes, *splits.ravel()):
            column = self.schema.columns[test["column"]]
            if test["column"] != NONE and (column.has_categories or column.is_date):
                test["threshold"] = np.floor(test["threshold"]) + 0.5
                if column.is_categorical:
                    test["route_start"] = len(routes)
                    routes += [int(code > test["threshold"]) for code in column.codes.values()]
        stats = np.column_stack([log_densities(nodes, self.extents), np.zeros(len(nodes))])
        draft = Draft(nodes, np.array(routes, np.int32), stats, splits)
        tree = draft_to_tree(draft, replace(self.as_numbers, schema=self.schema))
        return DensityTree.of(tree, self.extents)


def _extent(distinct: np.ndarray, column: Column) -> tuple[float, float]:
    """Return the values' range, widened on each side by about half their usual step."""
    low = float(distinct[0])
    high = float(distinct[-1])
    if column.has_categories or column.is_date:
        return low - 0.5, high + 0.5
    step = (high - low) / (len(distinct) - 1) if low < high else 1.0
    step = max(step, 1e-14 * max(-low, high))
    if not np.isfinite(high - low + 2 * step):
        raise RuletreeError(f"The range of column {column.name!r} is too large for a density.")
    lower = roundest(low - 0.7 * step, low - 0.3 * step)
    upper = roundest(high + 0.3 * step, high + 0.7 * step)
    return lower, upper


def log_densities(nodes: np.ndarray, extents: np.ndarray) -> np.ndarray:
    """Return the log of each node's share of the rows over the volume of its box."""
    boxes = {0: extents}
    log_volumes = np.empty(len(nodes))
    tests = nodes[["column", "threshold", "first_child"]].tolist()
    for node, (column, threshold, first_child) in enumerate(tests):
        box = boxes.pop(node)
        log_volumes[node] = np.log(box[:, 1] - box[:, 0]).sum()
        if column != NONE:
            for branch in 0, 1:
                boxes[first_child + branch] = box.copy()
                boxes[first_child + branch][column, 1 - branch] = threshold
    return np.log(nodes["weight"] / nodes["weight"][0]) - log_volumes


class DensityLosses(Losses):
    """The loss of each node of a density tree as a leaf: its rows' negative log-likelihood."""

    def __init__(self, extents: np.ndarray) -> None:
        self._extents = extents

    def on_training(self, draft: Draft, training: LabelledRows) -> np.ndarray:
        return -draft.nodes["weight"] * log_densities(draft.nodes, self._extents)

    def on_validation(
        self, draft: Draft, validation: LabelledRows, costs: np.ndarray
    ) -> np.ndarray:
        weights = sums_by_node(draft, validation, costs)[:, 0]
        return -weights * log_densities(draft.nodes, self._extents)
