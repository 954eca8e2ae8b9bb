"""The paths of a tree as rules."""

from typing import Any

import numpy as np

from ruletree.model.errors import RuletreeError, warn
from ruletree.model.predictor import Predictor, predictor_of
from ruletree.model.rows import Rows
from ruletree.model.rule_set import RuleSet
from ruletree.model.tree import Tree


def to_rules(model: Any) -> RuleSet:
    """One rule for each leaf of a tree, in reading order, with the bounds on a column merged.

    The rules of a tree with `missing="branch"` equal it on every row. Those of a tree with
    `missing="fractional"` equal it where the tested values are known. Other rows get the default,
    which is what the root predicts.

    Args:
        model: A fitted tree estimator or a `Tree`. A rule model gives its own rules.
    """
    tree = readable_model(model)
    if isinstance(tree, RuleSet):
        return tree
    leaves = [
        tree._node_rule(visit.node, visit.box)
        for visit in tree._walk()
        if not tree._children(visit.node)
    ]
    if unconditional := [rule for rule in leaves if not rule.conditions]:
        return RuleSet((), unconditional[0], tree.schema, tree.target)
    return RuleSet(tuple(leaves), tree._leftover_rule, tree.schema, tree.target)


def readable_model(model: Any) -> Tree | RuleSet:
    predictor = predictor_of(model)
    if not isinstance(predictor, Tree | RuleSet):
        raise RuletreeError(f"This needs one tree or a rule set, and {predictor._kind} is neither.")
    return predictor


def warn_if_blending(model: Tree | RuleSet, export: str) -> None:
    if isinstance(model, Tree) and model._blends:
        warn(
            f"This tree shares a row with a missing or unknown value among its branches, which "
            f'{export} cannot do: such a row gets the default. Fit with missing="branch" for '
            "an export that equals the tree on every row."
        )


def deciding_rules(model: Predictor, rules: RuleSet, rows: Rows) -> np.ndarray:
    """For each row the index in `to_rules(model)` of its rule. The default stands for a blend."""
    if not isinstance(model, Tree):
        return rules._apply(rows)
    index_of_node = np.full(model.n_nodes, len(rules))
    index_of_node[[rule.evidence.node or 0 for rule in rules]] = np.arange(len(rules))
    return np.where(model._covers(rows), index_of_node[model._stops(rows)], len(rules))


def rule_names(model: Predictor, rules: RuleSet) -> list[str]:
    """What the outputs call each index that `deciding_rules` gives."""
    last = "blend" if isinstance(model, Tree) and model._blends else "default"
    return [*map(str, range(1, len(rules) + 1)), last]
