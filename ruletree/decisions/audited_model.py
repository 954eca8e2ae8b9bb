"""The model under audit, and the policy that turns its answers into decisions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ruletree._base.tables import Table
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.decisions.audited_sum import AuditedSum
from ruletree.decisions.settings import AuditSettings
from ruletree.importers.adapter import Adapter, Answers, ForeignAdapter
from ruletree.importers.original import Original
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.sum import Sum
from ruletree.outcomes.classes.cut_off import CutOff

MAX_CELLS_AT_ONCE = 4_000_000
"""The most made-up values that the model is asked about in one call."""
_ROWS_ASKED_AGAIN = 5000


@dataclass(frozen=True)
class Policy:
    """Classes are given by their codes."""

    adverse: int
    positive: int
    cut_off: CutOff | None
    """None leaves the decision to the model."""

    @staticmethod
    def of(settings: AuditSettings) -> "Policy":
        target = settings.audited_target
        positive = target.code(settings.pos_label)
        cut_off = None if settings.threshold is None else CutOff(positive, settings.threshold)
        return Policy(target.code(settings.adverse), positive, cut_off)


@dataclass(frozen=True, eq=False)
class AuditedModel:
    """Methods that take `values` are for rows that the audit made up, encoded in `schema`."""

    adapter: Adapter
    policy: Policy
    as_sum: AuditedSum | None = None
    """The real model if it is a sum, or else its exact import, if it has one."""
    original: Original | None = None
    """That import, beside the foreign model."""

    @staticmethod
    def of(adapter: Adapter, policy: Policy, original: Original | None = None) -> "AuditedModel":
        exact = adapter.predictor if original is None else original.ensemble
        if not isinstance(exact, Sum):
            return AuditedModel(adapter, policy)
        return AuditedModel(
            adapter, policy, AuditedSum(exact, policy.adverse, policy.cut_off), original
        )

    @property
    def schema(self) -> Schema:
        return self.adapter.schema

    @property
    def inputs(self) -> list[int]:
        return self.adapter.inputs

    def with_categories_of(self, X: Table) -> "AuditedModel":
        """A foreign model must get a category as it is, even one that the audited rows lack."""
        adapter = self.adapter.with_categories_of(X)
        return self if adapter is self.adapter else replace(self, adapter=adapter)

    def with_own_categories(self) -> "AuditedModel":
        """With those too that only its import knows, since a change may lead to one of them."""
        if self.as_sum is None or not isinstance(self.adapter, ForeignAdapter):
            return self
        pairs = zip(self.as_sum.positions_in(self.schema), self.as_sum.space.axes, strict=True)
        known = {position: axis.column.categories for position, axis in pairs}
        return replace(self, adapter=self.adapter.with_categories(known))

    def decide(self, X: Table, rows: Rows) -> Answers:
        """The model's answers on the user's table, with the decisions as their predictions."""
        answers = self.adapter.answer(X, rows)
        if self.policy.cut_off is None:
            return answers
        return replace(answers, predictions=self.policy.cut_off.decide(answers.probabilities))

    def count_unrepeatable_rows(self, X: Table, rows: Rows, first: Answers) -> int:
        """The rows whose answers change when a foreign model is asked again. Ours never do."""
        if self.adapter.predictor is not None:
            return 0
        has_changed = np.zeros(len(rows), bool)
        # A small table is asked more often, so that rare randomness shows in it too.
        for _ in range(int(np.clip(_ROWS_ASKED_AGAIN // len(rows), 2, 20))):
            again = self.decide(X, rows)
            has_changed |= again.predictions != first.predictions
            if again.probabilities is not None and first.probabilities is not None:
                is_close = np.isclose(again.probabilities, first.probabilities, atol=1e-6)
                has_changed |= ~is_close.all(axis=1)
        return int(has_changed.sum())

    def decide_encoded(self, values: np.ndarray) -> np.ndarray:
        """The code of each row's decision."""
        readable = self.adapter.readable
        if readable is not None and not readable.blends:
            return self.rule_decisions[readable.deciding_rules(Rows(values))]
        if self.policy.cut_off is None:
            return self.adapter.predict_encoded(values)
        return self.policy.cut_off.decide(self.adapter.probabilities_encoded(values))

    def is_adverse(self, values: np.ndarray) -> np.ndarray:
        return self.decide_encoded(values) == self.policy.adverse

    def adverse_score(self, values: np.ndarray) -> np.ndarray:
        """How strongly the model leans to the adverse decision. For rules, 0 or 1."""
        if self.adapter.readable is None:
            scores = self.adapter.scores_encoded(values, self.policy.adverse)
            if scores is not None:
                return scores
        return self.is_adverse(values).astype(float)

    @property
    def rules(self) -> RuleSet | None:
        """The real model's own rules, if it is made of them."""
        return None if self.adapter.readable is None else self.adapter.readable.as_rules()

    @cached_property
    def rule_decisions(self) -> np.ndarray:
        """The class code that each of those rules decides, and last the default."""
        assert self.rules is not None
        if self.policy.cut_off is None:
            return self.rules.target.codes(self.rules.rule_predictions)
        return self.policy.cut_off.decide(self.rules.rule_outputs)

    @property
    def is_adverse_rule(self) -> np.ndarray:
        return self.rule_decisions == self.policy.adverse

    def follows_rules(self, row: np.ndarray) -> bool:
        """Whether the rules alone decide this row, whichever of its values are changed."""
        readable = self.adapter.readable
        if readable is None:
            return False
        return not (readable.blends and np.isnan(row[self.inputs]).any())
