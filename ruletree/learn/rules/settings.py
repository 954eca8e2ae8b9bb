"""What the user asks of a rule list: its constraints, and the price of a condition.

The price is the training loss that a condition must save to be worth reading. It is the penalty on
a list's size, and the estimators' `condition_price`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import ceil, log2

from ruletree.data.training import LabelledRows
from ruletree.model.core.condition import Condition

BEST_CLASS = -1
"""A stand-in for a class code, which means whichever class has the most weight in the rows."""
NO_CLASS = -2
"""A stand-in for a class code, which means that the constraints forbid the rule for every class."""
RULE_OVERHEAD = 0.5
"""What each rule adds to a list's length, in conditions."""


@dataclass(frozen=True, kw_only=True)
class ListConstraints:
    """`RuleClassifier`'s constraints, with classes as codes. By default there are none."""

    positive: int = 1
    signs: Mapping[str, int] = field(default_factory=dict)
    """`monotonic_cst` as +1 or -1 by column name. Non-empty only with two classes."""
    rules_for: int | None = None
    min_support: float = 0.0
    has_auto_support: bool = False
    """Whether the search raises `min_support` by how noisy the table proves to be."""

    def allows(self, condition: Condition, code: int) -> bool:
        """Say whether a rule for the class with this code may have this condition.

        A rule for the positive class may test a constrained column only from its risky side, and
        any other only from its safe side. Missing values have no side, so any may test for them.
        """
        if condition.column not in self.signs:
            return True
        if not condition.direction:
            return not condition.categories
        return (condition.direction == self.signs[condition.column]) == (code == self.positive)

    def class_of(self, conditions: Iterable[Condition]) -> int:
        """Return the class that a rule with these conditions must give, BEST_CLASS or NO_CLASS."""
        if self.rules_for is None and not self.signs:
            return BEST_CLASS
        codes = [0, 1] if self.rules_for is None else [self.rules_for]
        for condition in conditions:
            codes = [code for code in codes if self.allows(condition, code)]
        if len(codes) > 1:
            return BEST_CLASS
        return codes[0] if codes else NO_CLASS

    def default_class(self, training: LabelledRows) -> int:
        """Return the class that the default must give, or BEST_CLASS."""
        return BEST_CLASS if self.rules_for is None else commonest_except(training, self.rules_for)


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """How a list is learnt. The fields that `RuleClassifier` also has mean the same there."""

    alpha: float = 0.05
    test: str = "auto"
    n_estimators: int = 8
    max_rules: int | None = None
    max_rule_length: int | None = None
    condition_price: float | str = "auto"
    left_out: frozenset[int] = frozenset()
    """The positions of columns that no rule may test."""
    prices_values: bool = False
    """Whether to penalise long category sets and narrow intervals, and allow "is not" sets."""
    constraints: ListConstraints = field(default_factory=ListConstraints)


def commonest_except(training: LabelledRows, code: int) -> int:
    """Return the code of the most frequent class other than `code`."""
    totals = training.target.stats_of_rows(training.y, training.weights)
    totals[code] = -1
    return int(totals.argmax())


def falling_prices(loss: float, last: float) -> list[float]:
    """Return condition prices that fall from about `loss / 4` to `last`, by factors of √2."""
    n_steps = ceil(2 * log2(max(loss / 4 / last, 1)))
    return [last * 2 ** (step / 2) for step in range(n_steps, -1, -1)]
