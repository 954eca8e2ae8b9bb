"""Translating another library's trees, which test features, into an `Ensemble` on columns.

Nothing is inverted by formula. The pipeline itself transforms made-up values of one column, and the
library's tests are applied to the result. So scaling and float32 round as they do in `predict`.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from ruletree._base.errors import RuletreeError, quietly
from ruletree._base.limits import MAX_ENSEMBLE_NODES, MAX_ENSEMBLE_ROUTES
from ruletree.importers.foreign import (
    LEAF,
    ForeignEnsemble,
    float32_at_most,
    not_importable,
    require,
)
from ruletree.importers.pipelines import (
    REFUSALS,
    ModelInputs,
    Trace,
    Values,
    named_columns,
)
from ruletree.importers.probing import Probe, Translation
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import EnsembleSchema, Reading
from ruletree.model.sums.tree_terms import first_children
from ruletree.model.trees.routing import NONE, empty_nodes
from ruletree.outcomes.outcome import Outcome

# Thresholds are sought up to the first of these sizes that does not overflow in a step.
_SEARCH_LIMITS = 1e300, 1e150, 3e38, 1e30, 1e19, 6e4, 1e3
_TRIES_PER_ROUND = 2048
_FLOAT32 = (
    "This import equals the original on float64 input. On float32 the pipeline rounds otherwise, "
    "and a value right beside a threshold can go the other way. Pass X to say which you use."
)


def trace_inputs(foreign: ForeignEnsemble, steps: Pipeline | None) -> ModelInputs:
    """Find the user's columns that the trees' features are made from, and their categories."""
    n_columns, names = named_columns(steps[0]) if steps else (foreign.n_features, foreign.names)
    trace = Trace(steps, n_columns)
    is_whole = len(trace.features) == foreign.n_features > max(foreign.categories, default=-1)
    require(is_whole, "it miscounts its columns")
    category_types = {}
    for position, known in foreign.categories.items():
        feature = trace.features[position]
        require(pd.Index(known, dtype=object).is_unique, "it repeats a category")
        array = known if isinstance(known, np.ndarray) else pd.Index(known).to_numpy()
        trace.read_as_categories(feature, array, "A test of categories")
        needs_pandas_type = foreign.origin.library != "scikit-learn" and feature.is_raw
        if needs_pandas_type and position not in foreign.coded_features:
            is_ordered = position in foreign.ordered_features
            category_types[feature.source] = pd.CategoricalDtype(known, is_ordered)
    inputs = ModelInputs.of(trace, names)
    require(len(inputs.schema.positions) == n_columns, "it repeats a column")
    return replace(inputs, category_types=category_types)


class TreeTranslation(Translation):
    """Another library's trees as an `Ensemble` on the user's columns, with notes on the result.

    Attributes:
        ensemble: The result. Its nodes are in level order.
        order: For each of the ensemble's nodes, its index in the original.
    """

    ensemble: Ensemble

    def __init__(
        self,
        foreign: ForeignEnsemble,
        inputs: ModelInputs,
        target: Outcome,
        *,
        knows_types: bool,
    ) -> None:
        """Translate the trees. Without `knows_types`, the user may give float32 or float64."""
        super().__init__(inputs)
        self._foreign = foreign
        self._children = foreign.nodes.children.copy()
        self._nodes = empty_nodes(len(self._children))
        self._routes: list[int] = []

        tests = _reached_tests(foreign)
        sources = np.array([feature.source for feature in inputs.trace.features])
        tested = sources[foreign.nodes.features[tests]]
        _check_is_translatable(foreign, inputs, tests, tested)
        probes = [
            _Probe(inputs, source, foreign, tests[tested == source])
            for source in np.unique(tested).tolist()
        ]
        for probe in probes:
            self._translate_column(probe)

        self.warnings = [*foreign.notes, *self._marker_warnings]
        may_get_float32 = not knows_types and inputs.trace.steps is not None
        if may_get_float32 and any(p.differs_on_float32(self._nodes["threshold"]) for p in probes):
            self.warnings.append(_FLOAT32)
        self.ensemble, self.order = self._assemble(target)

    def _translate_column(self, probe: "_Probe") -> None:
        """Set the threshold, or each category's branch, in every node that splits on one column."""
        source, at, nodes = probe.source, probe.nodes, self._nodes
        nodes["column"][at] = source
        nodes["n_children"][at] = 2
        unseen_sides = probe.unseen_answers()
        missing_left = self._missing_answer(probe)
        if missing_left is None:  # Rejected by the original: route as unseen, or with most rows.
            left_weights, right_weights = self._foreign.nodes.weights[self._children[at]].T
            missing_left = next(iter(unseen_sides), left_weights >= right_weights)
        nodes["missing_branch"][at] = ~missing_left
        if source in self.inputs.categories:
            unseen_left = next(iter(unseen_sides), missing_left)
            if any(np.any(sides != unseen_left) for sides in unseen_sides):
                self.mixed_columns.append(source)
            is_left = np.vstack([unseen_left, probe.answers(self.inputs.categories[source])])
            nodes["route_start"][at] = len(self._routes) + 1 + len(is_left) * np.arange(len(at))
            self._routes += np.where(is_left, 0, 1).T.ravel().tolist()
            return
        nodes["threshold"][at] = probe.last_left()
        # In our test for a missing value, which has the threshold inf, known values take branch 0.
        flipped = at[nodes["threshold"][at] == -np.inf]
        self._children[flipped] = self._children[flipped, ::-1]
        nodes["threshold"][flipped] = np.inf
        nodes["missing_branch"][flipped] = 1 - nodes["missing_branch"][flipped]

    def _assemble(self, target: Outcome) -> tuple[Ensemble, np.ndarray]:
        """Make the ensemble, and return it with each of its nodes' index in the original."""
        foreign, trace = self._foreign, self.inputs.trace
        # A test that sends every value the same way is passed over.
        is_idle = (self._nodes["threshold"] == np.inf) & (self._nodes["missing_branch"] == 0)
        order, roots = _level_order(self._children, foreign.nodes.roots, is_idle)
        nodes = self._nodes[order]
        is_split = nodes["column"] != NONE
        nodes["first_child"][is_split] = first_children(is_split, roots)[is_split]
        values = np.where(is_split[:, None], 0.0, foreign.nodes.values[order])
        first_scores = foreign.first_scores
        if first_scores is None:
            trees_per_round = foreign.link.n_scores // values.shape[1]
            first_scores = np.arange(len(roots), dtype=np.int64) % trees_per_round
        is_bare = trace.steps is None
        ensemble = Ensemble(
            EnsembleSchema.of(self.inputs.schema, _reading(foreign, trace, nodes)),
            target,
            *(nodes, roots, np.array(self._routes, np.int32), values, first_scores),
            foreign.link,
            origin=foreign.origin if is_bare else replace(foreign.origin, respells_names=False),
        )
        return ensemble, order


@dataclass(frozen=True, eq=False)
class _Probe(Probe):
    """A helper that finds which way values of column `source` go at the `nodes` that test it."""

    foreign: ForeignEnsemble
    nodes: np.ndarray

    def answers(self, values: Values) -> np.ndarray:
        """Tell, for each value and each node, whether the value goes left."""
        numbers, places = self._read(values, self.nodes)
        if (code := self.foreign.reading.missing_code) is not None:
            numbers[numbers == self.foreign.number_type(code)] = np.nan
        return self.foreign.nodes.go_left(numbers[:, places], self.nodes)

    def last_left(self) -> np.ndarray:
        """Return the largest float64 that goes left at each node: inf for all, -inf for none."""
        if self.inputs.trace.steps is None and self.source not in self.inputs.number_types:
            return self.foreign.last_left(self.nodes)
        original = self.foreign.nodes
        tests = np.column_stack([original.features[self.nodes], original.thresholds[self.nodes]])
        _, firsts, places = np.unique(tests, axis=0, return_index=True, return_inverse=True)
        return self._search_last_left(self.nodes[firsts])[places.ravel()]

    def differs_on_float32(self, thresholds: np.ndarray) -> bool:
        """Tell whether a float32 beside a node's translated threshold goes the other way."""
        if self.source in self.inputs.categories:
            return False
        cuts = self.nodes[np.abs(thresholds[self.nodes]) < np.finfo(np.float32).max]
        below = float32_at_most(thresholds[cuts])
        numeric = set(range(len(self.inputs.schema.columns))) - self.inputs.categories.keys()
        inputs = replace(self.inputs, number_types=dict.fromkeys(numeric, np.dtype(np.float32)))
        goes_left = replace(self, inputs=inputs).goes_left
        above = np.nextafter(below, np.inf)
        try:
            return not goes_left(below, cuts).all() or bool(goes_left(above, cuts).any())
        except REFUSALS:
            return False

    def goes_left(self, values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Tell whether `values[i]` goes left at `nodes[i]`, for each i."""
        numbers, places = self._read(values, nodes)
        return self.foreign.nodes.go_left(numbers[np.arange(len(nodes)), places], nodes)

    def _search_last_left(self, nodes: np.ndarray) -> np.ndarray:
        """Find `last_left` by bisection over all floats, for all nodes at once.

        The steps keep numbers in order, so the values that go left are those up to some float.
        Floats are in the order of their bits read as integers: 1.0 is 0x3FF0…0, and the next
        float 0x3FF0…1. Halving the integers would end in 64 rounds. But each call of a step is
        slow, so a round cuts them into many equal parts, and keeps the part where the side turns.
        """
        largest = np.full(len(nodes), self._search_limit(nodes[0]))
        n_tries = max(1, min(_TRIES_PER_ROUND, self.inputs.batch_size // 100) // len(nodes))
        parts = np.arange(n_tries + 2).astype(object)  # Python's integers do not overflow.
        high = largest.view(np.int64).astype(object)
        low = -high
        each_node = np.arange(len(nodes))
        while np.any(high - low > 1):
            edges = low[:, None] + (high - low)[:, None] * parts // (n_tries + 1)
            is_left = self.goes_left(_float_at(edges[:, 1:-1].ravel()), np.repeat(nodes, n_tries))
            n_left = is_left.reshape(len(nodes), n_tries).sum(axis=1)
            low, high = edges[each_node, n_left], edges[each_node, n_left + 1]
        extremes = [self.goes_left(largest, nodes), ~self.goes_left(-largest, nodes)]
        return np.select(extremes, [np.inf, -np.inf], _float_at(low))

    def _search_limit(self, node: int) -> float:
        for limit in _SEARCH_LIMITS[:-1]:
            with suppress(*REFUSALS):
                self.goes_left(np.array([-limit, limit]), np.array([node, node]))
                return limit
        return _SEARCH_LIMITS[-1]

    def _read(self, values: Values, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Transform values into the features that `nodes` test. Also return each node's column."""
        tested, places = np.unique(self.foreign.nodes.features[nodes], return_inverse=True)
        numbers = np.empty((len(values), len(tested)))
        if len(values):
            features = self.inputs.transform(self.source, values, tested, self.foreign.absent)
            for place, feature in enumerate(tested.tolist()):
                numbers[:, place] = self.foreign.read_numbers(feature, features[:, place])
        return numbers, places


def _float_at(positions: np.ndarray) -> np.ndarray:
    """Return the n-th float64 above zero for each n in `positions`, or below zero if n < 0."""
    positions = positions.astype(np.int64)
    return np.sign(positions) * np.abs(positions).view(np.float64)


def _reached_tests(foreign: ForeignEnsemble) -> np.ndarray:
    """Check that the nodes form trees, and return the splits that can be reached from a root."""
    nodes = foreign.nodes
    if len(nodes.children) > MAX_ENSEMBLE_NODES:
        raise RuletreeError(f"The model is past the limit of {MAX_ENSEMBLE_NODES:,} nodes.")
    is_leaf, lacks_right = (nodes.children == LEAF).T
    require(np.all(is_leaf == lacks_right), "a test has only one branch")
    reached, _ = _level_order(nodes.children, nodes.roots, np.zeros(len(is_leaf), bool))
    tests = np.sort(reached[~is_leaf[reached]])
    tested = nodes.features[tests]
    require(np.all((tested >= 0) & (tested < foreign.n_features)), "a test has no column")
    has_categories = all(nodes.features[node] in foreign.categories for node in nodes.subsets)
    require(has_categories, "it tests a column of numbers for categories")
    cuts = np.setdiff1d(tests, list(nodes.subsets))
    require(not np.isnan(nodes.thresholds[cuts]).any(), "a threshold is not a number")
    return tests


def _level_order(
    children: np.ndarray, roots: np.ndarray, is_skipped: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """List the nodes tree by tree and level by level, and say where each tree starts.

    A node that `is_skipped` gives its place to its first child.
    """
    levels = []
    level = roots.copy()
    is_seen = np.zeros(len(children), bool)
    while len(level):  # One level of all the trees at once.
        while (skipped := is_skipped[level]).any():
            level[skipped] = children[level[skipped], 0]
        is_new = not is_seen[level].any() and len(np.unique(level)) == len(level)
        require(is_new, "two branches lead to one node")
        is_seen[level] = True
        levels.append(level)
        level = children[level].ravel()
        level = level[level != LEAF]
    order = np.concatenate(levels)
    trees = np.searchsorted(roots, order, side="right") - 1
    by_tree = np.argsort(trees, kind="stable")
    return order[by_tree], np.searchsorted(trees[by_tree], np.arange(len(roots))).astype(np.int64)


def _check_is_translatable(
    foreign: ForeignEnsemble, inputs: ModelInputs, tests: np.ndarray, sources: np.ndarray
) -> None:
    """Refuse too many category branches, or an XGBoost missing value that a step makes or hides."""
    columns, trace, nodes = inputs.schema.columns, inputs.trace, foreign.nodes
    if np.array([len(own.categories) for own in columns])[sources].sum() > MAX_ENSEMBLE_ROUTES:
        raise RuletreeError(
            f"The model is past the limit of {MAX_ENSEMBLE_ROUTES:,} for its tests of categories "
            "times their categories."
        )
    if trace.steps is None:
        return
    is_number = ~np.isin(sources, list(inputs.categories))
    if foreign.absent != 0 and sparse.issparse(quietly(trace.steps.transform, inputs.table(1, {}))):
        differs = nodes.go_left(np.zeros(len(tests)), tests) != nodes.missing_left[tests]
        for source in sources[is_number & differs]:
            raise not_importable(
                "XGBoost after a step with sparse output",
                f"it takes a 0 in {columns[source].name!r} as missing. With sparse_threshold=0 and "
                "a new fit it can be",
            )
    if (code := foreign.reading.missing_code) is not None:
        is_raw = np.array([feature.is_raw for feature in trace.features])[nodes.features[tests]]
        for source in sources[is_number & ~is_raw]:
            name = columns[source].name
            why = f"a step changes the numbers of {name!r} before they are compared with it"
            raise not_importable(f"XGBoost's missing={code:g}", why)


def _reading(foreign: ForeignEnsemble, trace: Trace, nodes: np.ndarray) -> Reading:
    """Return the library's `Reading`, with each column's threshold range and the coded columns."""
    is_cut = (nodes["column"] != NONE) & (nodes["route_start"] == NONE)
    cuts = nodes[is_cut & (np.abs(nodes["threshold"]) < 1e300)]  # LightGBM's "is missing" is 1e300.
    ends = pd.Series(cuts["threshold"]).groupby(cuts["column"]).agg(["min", "max"])
    coded = [trace.features[position] for position in foreign.coded_features]
    return msgspec.structs.replace(
        foreign.reading,
        threshold_ranges=tuple(ends.itertuples(name=None)),
        code_columns=tuple(feature.source for feature in coded if feature.is_raw),
        rounds_integer_arrays=foreign.reading.rounds_integer_arrays and trace.steps is None,
    )
