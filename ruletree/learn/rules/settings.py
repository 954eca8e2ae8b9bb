"""What the user asks of a rule search."""

from dataclasses import dataclass, field

from ruletree.learn.rules.list_constraints import ListConstraints


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The fields that `RuleClassifier` also has mean the same there."""

    alpha: float = 0.05
    test: str = "auto"
    n_estimators: int = 8
    max_rules: int | None = None
    max_rule_length: int | None = None
    condition_price: float | str = "auto"
    left_out: frozenset[int] = frozenset()
    """The positions of columns that no rule may test."""
    prices_values: bool = False
    """Whether to favour short sets, with "is not" where that is shorter, and wide bands."""
    constraints: ListConstraints = field(default_factory=ListConstraints)
