"""An ordered list of rules with a default."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, overload

import numpy as np

from ruletree.model.fidelity import Fidelity
from ruletree.model.predictor import Predictor
from ruletree.model.rows import Rows
from ruletree.model.rule import Rule
from ruletree.model.rule_explanation import RuleExplanation
from ruletree.model.rule_text import rule_set_text
from ruletree.model.schema import Schema
from ruletree.model.tables import Table
from ruletree.model.target import Target
from ruletree.model.wording import Label, series

_BLOCK_CELLS = 200_000  # Few enough that every condition finds its column in the CPU's cache.


@dataclass(frozen=True, repr=False)
class RuleSet(Predictor, Sequence[Rule]):
    """A sequence of rules. The first that matches a row decides it, and else the default does.

    Attributes:
        rules: The rules in order, without the default.
        default_rule: The default as a rule without conditions, with its evidence.
    """

    rules: tuple[Rule, ...]
    default_rule: Rule
    schema: Schema
    target: Target
    _fidelity_tallies: tuple[tuple[float, ...], ...] = field(
        default=(), compare=False, kw_only=True
    )
    _kind = "a rule set"

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Rule]: ...
    def __getitem__(self, index: Any) -> Any:
        return self.rules[index]

    def __len__(self) -> int:
        return len(self.rules)

    @property
    def default(self) -> Label:
        """The prediction for a row that no rule matches."""
        return self.default_rule.prediction

    @property
    def n_conditions(self) -> int:
        """The conditions of all rules. Each bound and each set of categories counts as one."""
        return sum(len(rule.conditions) for rule in self.rules)

    @property
    def fidelity(self) -> Fidelity | None:
        """For the rules that `extract_rules` gave, how closely they follow the real model."""
        return Fidelity(self, np.array(self._fidelity_tallies)) if self._fidelity_tallies else None

    def _unused_classes_note(self, has_sensitivity_target: bool) -> str | None:
        unused = [
            repr(c)
            for c in self.target.classes
            if all(rule.prediction != c for rule in self._with_default)
        ]
        if not unused:
            return None
        listed = series(
            unused if len(unused) <= 6 else [*unused[:5], f"{len(unused) - 5} others"], "or"
        )
        cure = "lower the" if has_sensitivity_target else "weigh the classes or set a"
        return f"The rules never predict {listed}. If that matters, {cure} sensitivity."

    @property
    def _with_default(self) -> tuple[Rule, ...]:
        return (*self.rules, self.default_rule)

    @cached_property
    def _used_columns(self) -> Collection[int]:
        return {self.schema.positions[c.column] for rule in self.rules for c in rule.conditions}

    def apply(self, X: Table) -> np.ndarray:
        """For each row the index of the rule that decides it, or `len(self)` for the default."""
        return self._apply(self._encode(X))

    def _apply(self, rows: Rows) -> np.ndarray:
        deciders = np.empty(len(rows), np.intp)
        step = max(8192, _BLOCK_CELLS // rows.values.shape[1])
        for start in range(0, len(rows), step):
            values = rows.values[start : start + step]
            block = Rows(values if rows.is_sparse else np.asfortranarray(values))
            # A row's decider is the number of rules that it gets past, which needs no branching.
            is_open = np.ones(len(block), bool)
            n_passed = np.zeros(len(block), np.min_scalar_type(len(self.rules)))
            for rule in self.rules:
                is_open &= ~rule._matches(block, self.schema)
                n_passed += is_open.view(np.uint8)
            deciders[start : start + step] = n_passed
        return deciders

    @cached_property
    def _rule_predictions(self) -> np.ndarray:
        predictions = [rule.prediction for rule in self._with_default]
        if not self.target.classes:
            return np.array(predictions, np.float64)
        return self.target.labels[[self.target.code(label) for label in predictions]]

    @cached_property
    def _rule_outputs(self) -> np.ndarray:
        if not self.target.classes:
            return self._rule_predictions[:, None]
        return np.array([rule.evidence.probabilities for rule in self._with_default])

    def _predict(self, rows: Rows) -> np.ndarray:
        return self._rule_predictions[self._apply(rows)]

    def _outputs(self, rows: Rows) -> np.ndarray:
        return self._rule_outputs[self._apply(rows)]

    def _predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        return self._predict(rows)  # With class weights, a rule need not give its likeliest class.

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> RuleExplanation:
        return RuleExplanation(prediction, output, self, rows, row)

    def __str__(self) -> str:
        return rule_set_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from ruletree.views.notebook import rule_set_view

        return rule_set_view(self)
