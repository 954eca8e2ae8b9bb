"""Checking an imported tree against the `predict` of the model that it came from."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
from sklearn.base import BaseEstimator

from ruletree._base.tables import Table
from ruletree.importers.sklearn_inputs import MISSING_MARKERS, ModelInputs, Values
from ruletree.importers.split_probe import REFUSALS, quietly
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree

_CELLS_PER_BATCH = 2_000_000
_MAX_BATCHES = 25
_MAX_CATEGORIES_PER_BRANCH = 32

Row = dict[int, float]
"""By source, a number, a category's code or NaN. The other columns may hold anything."""


def differing_rows(tree: DecidedByOneRule, model: BaseEstimator, X: Table) -> np.ndarray:
    """The positions of the rows on which the two predict otherwise."""
    rows = tree.schema.encode(X, tree.used_columns, warns=False)
    outputs = tree.outputs(rows)
    differs = tree.predict_from(rows, outputs) != quietly(model.predict, X)
    if tree.target.classes:
        is_close = np.isclose(outputs, quietly(model.predict_proba, X), rtol=0, atol=1e-9)
        differs |= ~is_close.all(axis=1)
    return np.flatnonzero(differs)


def made_up_tables(
    tree: Tree, model: BaseEstimator, inputs: ModelInputs, markers: Mapping[int, str]
) -> Iterator[Table]:
    """Rows that take every branch: on both sides of a threshold, by category, and when missing.

    They are made from the root down, and stop at 50 million cells.
    """
    accepted = {
        source: MISSING_MARKERS[name]
        for source, name in markers.items()
        if _accepts(model, inputs.table(1, {source: [MISSING_MARKERS[name]]}))
    }
    rows = _rows_for_branches(tree, inputs)
    batch_size = max(1, _CELLS_PER_BATCH // len(tree.schema.columns))
    for _ in range(_MAX_BATCHES):
        batch = list(islice(rows, batch_size))
        if not batch:
            return
        # A marker can change the type of a whole column, so complete rows go apart.
        missing = [{source for source, value in row.items() if np.isnan(value)} for row in batch]
        pairs = list(zip(batch, missing, strict=True))
        complete = [row for row, sources in pairs if not sources]
        incomplete = [row for row, sources in pairs if sources and sources <= accepted.keys()]
        for part in complete, incomplete:
            if part:
                yield _as_table(part, inputs, accepted)


def _accepts(model: BaseEstimator, X: Table) -> bool:
    try:
        quietly(model.predict, X)
    except REFUSALS:
        return False
    return True


def _rows_for_branches(tree: Tree, inputs: ModelInputs) -> Iterator[Row]:
    yield {}
    # For each waiting node, a row that reaches it, and the values that can, by tested column.
    waiting: dict[int, tuple[Row, dict[int, np.ndarray]]] = {0: ({}, {})}
    for index, node in enumerate(tree.nodes):
        if index not in waiting:
            continue
        row, reaching = waiting.pop(index)
        if node["column"] == NONE:
            continue
        source = int(node["column"])
        values = _values_to_try(tree, node, inputs, reaching.get(source))
        branches = _branches(tree, node, values)
        for branch, child in enumerate(tree.children(index)):
            taking = values[branches == branch]
            if len(taking):
                waiting[child] = row | {source: taking[0]}, reaching | {source: taking}
                tried = np.append(taking[:_MAX_CATEGORIES_PER_BRANCH], taking[-1])
                yield from (row | {source: value} for value in np.unique(tried))


def _values_to_try(
    tree: Tree, node: np.void, inputs: ModelInputs, reaching: np.ndarray | None
) -> np.ndarray:
    """Those from the last test of the column on the path, and this threshold's neighbours."""
    source = int(node["column"])
    if source in inputs.categories:
        every_code = np.append(np.arange(len(inputs.categories[source])), np.nan)
        return every_code if reaching is None else reaching
    threshold = 0.0 if node["threshold"] == np.inf else node["threshold"]
    neighbours = np.array([threshold, np.nextafter(threshold, np.inf)])
    neighbours = inputs.representable(source, neighbours).astype(np.float64)
    return np.append(neighbours, np.nan if reaching is None else reaching[[0, -1]])


def _branches(tree: Tree, node: np.void, values: np.ndarray) -> np.ndarray:
    is_known = ~np.isnan(values)
    branches = np.full(len(values), node["missing_branch"])
    if node["route_start"] == NONE:
        branches[is_known] = np.where(values[is_known] > node["threshold"], 1, 0)
    else:
        branches[is_known] = tree.routes[node["route_start"] + values[is_known].astype(int)]
    return branches


def _as_table(rows: list[Row], inputs: ModelInputs, markers: Mapping[int, object]) -> Table:
    given: dict[int, Values] = {}
    for source in set[int]().union(*rows):
        values = [row.get(source, 0.0) for row in rows]
        marker = markers.get(source)
        if known := inputs.categories.get(source):
            given[source] = [marker if np.isnan(code) else known[int(code)] for code in values]
        else:
            given[source] = [marker if np.isnan(value) else value for value in values]
    return inputs.table(len(rows), given)
