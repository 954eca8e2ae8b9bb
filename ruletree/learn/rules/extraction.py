"""The paths of a tree as rules."""

from ruletree._base.errors import warn
from ruletree.model.core.predictor import OwnModel
from ruletree.model.rules.rule_set import DecidedByOneRule, RuleSet, readable_of


def to_rules(model: OwnModel) -> RuleSet:
    """One rule for each leaf of a tree, in reading order, with the bounds on a column merged.

    Args:
        model: A fitted tree estimator or a `Tree`. A rule model gives its own rules.

    Returns:
        The rules, which equal the tree on every row. With `missing="fractional"` they equal it
        only where the tested values are known, and a warning says so. Other rows then get the
        default, which is what the root predicts.

    Examples:
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"])
        >>> [str(rule) for rule in rt.to_rules(tree)]
        ['IF age ≤ 40 or missing THEN no', 'IF age > 40 THEN yes']
    """
    readable = readable_of(model)
    warn_if_blending(readable, "rules")
    rules = readable.as_rules()
    rules.keep_lasting_faults(readable.lasting_faults)
    return rules


def warn_if_blending(model: DecidedByOneRule, export: str) -> None:
    """Warn that an export, such as "SQL", differs from a tree that shares rows among branches."""
    if model.blends:
        warn(
            f"This tree shares a row with a missing or unknown value among its branches, which "
            f'{export} cannot do: such a row gets the default. Fit with missing="branch" for '
            "a tree that equals its rules and exports on every row."
        )
