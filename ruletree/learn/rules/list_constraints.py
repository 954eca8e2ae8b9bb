"""Which class a rule of a list may give, and how many rows it must decide."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ruletree.data.training import LabelledRows
from ruletree.learn.rules.constraints import may_favour
from ruletree.model.core.condition import Condition

BEST_CLASS = -1
"""In place of a class code: whichever class has the most weight in the rows."""
NO_CLASS = -2
"""In place of a class code: the constraints forbid the rule, whichever class it gives."""


@dataclass(frozen=True, kw_only=True)
class ListConstraints:
    """`RuleClassifier`'s constraints, with classes as codes. By default there are none."""

    positive: int = 1
    signs: Mapping[str, int] = field(default_factory=dict)
    """As `monotonic_signs` gives them. With any, there are two classes."""
    rules_for: int | None = None
    min_support: float = 0.0
    has_auto_support: bool = False
    """Whether the search raises `min_support` by how noisy the table proves to be."""

    def allows(self, condition: Condition, code: int) -> bool:
        """Whether a rule for this class may test the condition's column in this way."""
        return may_favour(condition, self.signs, positive=code == self.positive)

    def class_of(self, conditions: Iterable[Condition]) -> int:
        """The class that a rule with these conditions must give, or BEST_CLASS or NO_CLASS."""
        if self.rules_for is None and not self.signs:
            return BEST_CLASS
        codes = [0, 1] if self.rules_for is None else [self.rules_for]
        for condition in conditions:
            codes = [code for code in codes if self.allows(condition, code)]
        if len(codes) > 1:
            return BEST_CLASS
        return codes[0] if codes else NO_CLASS

    def default_class(self, training: LabelledRows) -> int:
        """With `rules_for` the commonest of the other classes, and else BEST_CLASS."""
        if self.rules_for is None:
            return BEST_CLASS
        totals = np.bincount(training.y, training.weights, len(training.target.classes))
        totals[self.rules_for] = -1
        return int(totals.argmax())
