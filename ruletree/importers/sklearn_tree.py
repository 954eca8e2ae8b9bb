"""A fitted scikit-learn tree as a `Tree`, in the columns that its pipeline was given."""

from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.tables import Table, python_scalar
from ruletree._base.wording import plural
from ruletree.columns.schema import Schema
from ruletree.importers.foreign_splits import ForeignSplits
from ruletree.importers.pipeline_columns import (
    INSTEAD,
    Feature,
    FeatureTracer,
    is_overridden,
)
from ruletree.importers.sklearn_check import differing_rows, made_up_tables
from ruletree.importers.sklearn_counts import class_costs, class_counts, means_and_variances
from ruletree.importers.sklearn_inputs import ModelInputs
from ruletree.importers.sklearn_nodes import TreeProbe, categorical_features, check_nodes_are_known
from ruletree.importers.split_probe import REFUSALS, quietly
from ruletree.importers.translated_splits import TranslatedSplits
from ruletree.importers.wrappers import Threshold, unwrap, why_not_unwrapped
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule, RuleSet
from ruletree.model.trees.routing import empty_splits
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.kinds import outcome_of


def from_sklearn(model: BaseEstimator, *, X: Table = None) -> Tree | RuleSet:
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
    _check_is_one_tree(estimator)
    first = estimator if steps is None else steps[0]
    if not hasattr(first, "n_features_in_"):
        raise RuletreeError(
            f"The first step ({type(first).__name__}) does not take a table of columns. {INSTEAD}"
        )
    names = getattr(first, "feature_names_in_", None)
    tracer = FeatureTracer()
    features = tracer.through(steps, [Feature(source) for source in range(first.n_features_in_)])
    for position, known in categorical_features(estimator).items():
        tracer.encode(features[position], known, "The tree's categorical_features")
    inputs = ModelInputs.of(first.n_features_in_, names, tracer)
    if X is not None:
        _check_is_accepted(X, model)
        inputs = inputs.typed_like(X)

    try:
        probe = TreeProbe(steps, ForeignSplits.of_sklearn([estimator.tree_]), inputs, estimator)
        splits = TranslatedSplits(probe, types_are_known=X is not None, routes_unseen=False)
        splits.translate(features, tracer)
        tree, order = _assembled(splits, estimator, inputs.schema)
        imported = tree if threshold is None else _as_rules(tree, order, estimator, threshold)
        tables = made_up_tables(tree, model, inputs, splits.markers)
        is_exact = not any(len(differing_rows(imported, model, table)) for table in tables)
    except RuletreeError:
        raise
    except REFUSALS as error:
        raise RuletreeError(
            f"The model refuses the rows that are made up to import it ({error}). {INSTEAD}"
        ) from error
    if not is_exact:
        raise RuletreeError(
            "This model does something that ruletree does not know: the imported tree would "
            f"predict otherwise. {INSTEAD}"
        )
    if X is not None:
        _check_on_own_rows(imported, model, X, splits.warnings)
    if tree.target.classes and estimator.monotonic_cst is not None:
        warn(
            "Under monotonic_cst, scikit-learn adjusts a leaf's class shares and does not keep its "
            "counts. The predictions are exact, but a count of rows that are right may not be."
        )
    for message in splits.warnings:
        warn(message)
    return imported


def _check_is_one_tree(estimator: BaseEstimator) -> None:
    kind = type(estimator).__name__
    if not isinstance(estimator, DecisionTreeClassifier | DecisionTreeRegressor):
        raise RuletreeError(
            why_not_unwrapped(estimator) or f"A {kind} is not one decision tree. {INSTEAD}"
        )
    for method in "predict", "predict_proba":
        if is_overridden(estimator, method):
            raise RuletreeError(f"A {kind} has its own {method}, so it is not a tree. {INSTEAD}")
    check_is_fitted(estimator)
    if estimator.n_outputs_ > 1:
        raise RuletreeError("A tree with several targets cannot be imported.")
    check_nodes_are_known(estimator)


def _check_is_accepted(X: Table, model: BaseEstimator) -> None:
    try:
        quietly(model.predict, X)
    except REFUSALS as error:
        raise RuletreeError(f"The model does not take X: {error}") from error


def _assembled(
    splits: TranslatedSplits, estimator: BaseDecisionTree, schema: Schema
) -> tuple[Tree, list[int]]:
    """The tree, and the original's number of each of its nodes."""
    order = [0]
    for node in order:  # Level by level.
        if splits.children[node, 0] >= 0:
            order += splits.children[node].tolist()
    nodes = splits.nodes[order]
    nodes["missing_branch"][nodes["threshold"] == np.inf] = 1
    is_split = nodes["n_children"] > 0
    nodes["first_child"][is_split] = np.cumsum(nodes["n_children"])[is_split] - 1

    original = estimator.tree_
    weighted = bool(np.any(original.weighted_n_node_samples != original.n_node_samples))
    counts = None
    if isinstance(estimator, DecisionTreeClassifier):
        stats = class_costs(estimator)
        counts = class_counts(estimator, stats) if weighted else None
        if counts is not None:
            weighted = bool(np.any(counts.sum(axis=1) != original.n_node_samples))
        classes = tuple(map(python_scalar, estimator.classes_))
        target = outcome_of("class", classes, weighted=weighted)
    else:
        stats = means_and_variances(estimator)
        target = outcome_of("target", weighted=weighted).with_digits_for(stats[:, 0])
    tree = Tree(
        schema,
        target,
        nodes,
        np.array(splits.routes, np.int32),
        stats[order],
        empty_splits(len(nodes), 0),
        counts=None if counts is None else counts[order],
    )
    return tree, order


def _as_rules(
    tree: Tree, order: list[int], estimator: BaseDecisionTree, threshold: Threshold
) -> RuleSet:
    """The tree's rules, each of which decides by the original's own shares and the threshold."""
    classes = tree.target.classes
    if len(classes) != 2 or threshold.is_on_score:
        raise RuletreeError("A threshold needs the probabilities of a tree with two classes.")
    positive = threshold.positive(estimator.classes_)
    is_positive = estimator.tree_.value[order, 0, positive] >= threshold.value
    decided = np.where(is_positive, positive, 1 - positive)
    *rules, default = (
        Rule(
            rule.conditions,
            classes[decided[rule.evidence.node or 0]],
            evidence=replace(rule.evidence),
        )
        for rule in tree.as_rules().with_default
    )
    stated = None if threshold.pos_label is None else classes[positive]
    return RuleSet(tuple(rules), default, tree.schema, replace(tree.target, pos_label=stated))


def _check_on_own_rows(
    tree: DecidedByOneRule, model: BaseEstimator, X: Table, limits: list[str]
) -> None:
    differing = differing_rows(tree, model, X)
    if len(differing):
        rows = f"{plural(len(differing), 'row')} of X, first at position {differing[0]}"
        sentences = [f"The imported tree would predict otherwise on {rows}.", *limits, INSTEAD]
        raise RuletreeError(" ".join(sentences))
