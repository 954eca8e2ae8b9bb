"""`from_sklearn`: importing one scikit-learn decision tree, with its training counts."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.tables import Table, python_scalar
from ruletree.importers.foreign import INSTEAD
from ruletree.importers.original import Original, check_is_plain, reporting_refusals
from ruletree.importers.pipelines import refuse_empty_wrapper, unwrap
from ruletree.importers.sklearn_trees import read_sklearn
from ruletree.importers.translating import TreeTranslation, trace_inputs
from ruletree.importers.wrappers import with_threshold
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.trees.routing import NONE, empty_splits
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.kinds import outcome_of

_MAX_BATCHES = 25
_MAX_CATEGORIES_PER_BRANCH = 32
_UNSEEN = (
    "An unseen category of {} counts as missing here, but the original sends it another way. "
    "import_model follows it there too."
)
_MONOTONIC = (
    "Under monotonic_cst, scikit-learn adjusts a leaf's class shares and does not keep its counts. "
    "The predictions are exact, but a count of rows that are right may not be."
)


def from_sklearn(model: BaseEstimator, X: Table = None) -> Tree | RuleSet:
    """Import a scikit-learn tree, with its tests in the columns that its pipeline was given.

    The tree is checked against the model's own `predict`, on rows made to take every branch, and
    is refused if they differ. A warning tells of inputs on which it cannot equal the original:
    unseen categories, None beside NaN, or float32 in a scaler. Thresholds have many digits, since
    they are the exact points at which the original's float32 comparison changes.

    Args:
        model: A fitted `DecisionTreeClassifier` or `DecisionTreeRegressor`, alone or at the end of
            a `Pipeline` of scalers, one-hot and ordinal encoders, simple imputers, column
            selectors and `ColumnTransformer`s of these. It may be inside fitted searches,
            `FrozenEstimator`s and threshold classifiers.
        X: Rows as the model takes them. The tree is then made for their number types, such as
            float32, and is checked on them too.

    Returns:
        A tree that predicts as the original does, on every row whose categories are known or
        missing. Inside a threshold classifier it is a `RuleSet` with a rule for each leaf, since a
        `Tree` always decides a leaf's likeliest class.

    Examples:
        >>> import ruletree as rt
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> original = DecisionTreeClassifier().fit([[20], [25], [60], [70]], [0, 0, 1, 1])
        >>> rt.from_sklearn(original).predict([[42], [43]]).tolist()
        [0, 1]
    """
    steps, estimator, threshold = unwrap(model)
    refuse_empty_wrapper(estimator)
    if not isinstance(estimator, DecisionTreeClassifier | DecisionTreeRegressor):
        raise RuletreeError(f"A {type(estimator).__name__} is not one decision tree. {INSTEAD}")
    check_is_plain(estimator, "sklearn")
    with reporting_refusals():
        foreign = read_sklearn(estimator)
        target = outcome_of(None, tuple(map(python_scalar, foreign.classes)))
        inputs = trace_inputs(foreign, steps).typed_like(X)
        if threshold is not None:
            foreign, target = with_threshold(foreign, target, threshold)
        translation = TreeTranslation(foreign, inputs, target, knows_types=X is not None)
        limits = translation.warnings
        if apart := sorted({*translation.ensemble.is_not_columns, *translation.mixed_columns}):
            limits = [_UNSEEN.format(translation.listed(apart)), *limits]
        tree = _as_tree(translation, estimator)
        imported = tree if threshold is None else _as_rules(tree, translation, estimator)
        original = Original(model, translation)
        original.check(imported, _batches(original, tree), X, limits)
    if isinstance(estimator, DecisionTreeClassifier) and estimator.monotonic_cst is not None:
        warn(_MONOTONIC)
    for message in limits:
        warn(message)
    return imported


def _as_tree(translation: TreeTranslation, estimator: BaseEstimator) -> Tree:
    """Convert a one-tree ensemble to a `Tree` with counts. Unseen categories become missing."""
    ensemble, order, original = translation.ensemble, translation.order, estimator.tree_
    nodes = ensemble.nodes.copy()
    nodes["weight"] = sizes = original.weighted_n_node_samples[order]
    starts = nodes["route_start"]
    unseen_routes = np.sort(starts[starts != NONE]) - 1
    starts -= np.searchsorted(unseen_routes, starts)
    routes = np.delete(ensemble.routes, unseen_routes)

    n_rows = original.n_node_samples[order]
    target, counts = ensemble.target, None
    if isinstance(estimator, DecisionTreeClassifier):
        costs = _class_costs(estimator)
        stats = costs[order]
        if np.any(sizes != n_rows) and (found := _class_counts(estimator, costs)) is not None:
            counts = found[order]
            sizes = counts.sum(axis=1)
    else:
        is_variance = estimator.criterion == "squared_error"
        variances = np.where(is_variance, np.maximum(original.impurity, 0), np.nan)
        stats = np.column_stack([original.value[:, 0], variances])[order]
        target = target.with_digits_for(stats[:, 0])
    target = replace(target, weighted=bool(np.any(sizes != n_rows)))
    splits = empty_splits(len(nodes), 0)
    return Tree(translation.inputs.schema, target, nodes, routes, stats, splits, counts=counts)


def _class_costs(estimator: DecisionTreeClassifier) -> np.ndarray:
    """Return each node's total weight by class, nudged so that the predicted class is largest."""
    shares = estimator.tree_.value[:, 0]
    costs = shares * estimator.tree_.weighted_n_node_samples[:, None]
    # Rounding can make a tie of shares that differ in their last bit.
    winners = shares.argmax(axis=1)
    is_lost = (costs / costs.sum(axis=1, keepdims=True)).argmax(axis=1) != winners
    costs[is_lost, winners[is_lost]] *= 1 + 1e-12
    return costs


def _class_counts(estimator: DecisionTreeClassifier, costs: np.ndarray) -> np.ndarray | None:
    """Return each node's row counts by class with class weights divided out, or else None.

    The tree keeps its rows only in total, and "balanced" weights not at all. But a node's rows are
    the sum of each class's cost over its weight, so least squares on all nodes gives the weights.
    """
    if estimator.class_weight is None or estimator.monotonic_cst is not None:
        return None
    sizes = estimator.tree_.n_node_samples
    if isinstance(estimator.class_weight, dict):
        weights = np.array([estimator.class_weight.get(label, 1) for label in estimator.classes_])
        rows_per_cost = np.divide(1, weights, np.zeros(len(weights)), where=weights > 0)
    else:
        rows_per_cost, _, rank, _ = np.linalg.lstsq(costs, sizes)
        if rank < costs.shape[1]:
            return None
    counts = costs * rows_per_cost
    whole = np.rint(counts).clip(0)
    if np.allclose(counts, whole, rtol=0, atol=1e-3) and np.all(whole.sum(axis=1) == sizes):
        return whole
    # Sample weights were used too. They stand for rows, but they hide "balanced" weights.
    return counts if isinstance(estimator.class_weight, dict) else None


def _as_rules(tree: Tree, translation: TreeTranslation, estimator: BaseEstimator) -> RuleSet:
    """Turn a tree into rules, each of which decides as the wrapper's threshold does."""
    shares = estimator.tree_.value[translation.order, 0]
    decided = tree.target.decode(translation.ensemble.link.class_codes(shares)).tolist()
    *rules, default = (
        Rule(rule.conditions, decided[rule.evidence.node or 0], evidence=replace(rule.evidence))
        for rule in tree.listed_rules
    )
    return RuleSet(tuple(rules), default, tree.schema, tree.target)


def _batches(original: Original, tree: Tree) -> Iterator[np.ndarray]:
    """Yield the rows of `_rows_for_branches` as matrices, up to 50 million cells in all."""
    rows = _rows_for_branches(original, tree)
    for _ in range(_MAX_BATCHES):
        if not (batch := list(islice(rows, original.inputs.batch_size))):
            return
        values = np.zeros((len(batch), len(tree.schema.columns)))
        for line, row in zip(values, batch, strict=True):
            line[list(row)] = list(row.values())
        yield values


def _rows_for_branches(original: Original, tree: Tree) -> Iterator[dict[int, float]]:
    """Make up rows, as values by column, that take each branch in every way, from the root down.

    Each node keeps, for each column that was tested above it, the values that can still reach it.
    If "age ≤ 40" splits [30, 40, 40.0001, 60, NaN], then one branch may keep [30, 40, NaN] and the
    other [40.0001, 60]. A branch is tried with its first and its last two values, so on both sides
    of the threshold and with a missing value.
    """
    possible = {at: np.unique(original.boundary_values(at)) for at in tree.used_columns}
    for at in possible.keys() - original.refuses_missing:
        possible[at] = np.append(possible[at], np.nan)
    yield {}
    waiting: deque[tuple[int, dict[int, np.ndarray]]] = deque([(0, {})])
    while waiting:
        index, reaching = waiting.popleft()
        node = tree.nodes[index]
        if (source := int(node["column"])) == NONE:
            continue
        values = reaching.get(source, possible[source])
        branches, n_first = values > node["threshold"], 1
        if node["route_start"] != NONE:
            branches = tree.routes[node["route_start"] + np.nan_to_num(values).astype(int)]
            n_first = _MAX_CATEGORIES_PER_BRANCH
        branches = np.where(np.isnan(values), node["missing_branch"], branches)
        row = {at: own[0] for at, own in reaching.items()}
        for branch, child in enumerate(tree.children(index)):
            if len(taking := values[branches == branch]):
                waiting.append((child, reaching | {source: taking}))
                tried = [*taking[:n_first], *taking[n_first:][-2:]]
                yield from (row | {source: value} for value in tried)
