"""An ordered list of rules with a default."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, overload

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.explanation import Explanation
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import MadeOfRules, Readable
from ruletree.model.core.rule import Rule
from ruletree.model.rules.fingerprints import with_valid_evidence
from ruletree.model.rules.rule_checks import check_evidence, suited_rules
from ruletree.model.rules.rule_explanation import RuleExplanation
from ruletree.model.rules.rule_text import NO_PROBABILITIES_NOTE, rule_set_text
from ruletree.outcomes.fidelity import Fidelity
from ruletree.outcomes.outcome import Outcome

_BLOCK_CELLS = 200_000  # Few enough that every condition finds its column in the CPU's cache.


@dataclass(frozen=True, eq=False, repr=False)
class RuleSet(Readable, MadeOfRules, Sequence[Rule]):
    """A sequence of rules. The first that matches a row decides it, and else the default does.

    It checks its rules when it is made. A rule whose conditions or prediction have changed since it
    was counted, or that now follows other rules, loses its evidence.

    Attributes:
        rules: The rules in order, without the default.
        default_rule: The default as a rule without conditions, with its evidence.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> rules = rt.to_rules(rt.TreeClassifier().fit(X, y))
        >>> len(rules), rules.n_conditions
        (2, 2)
        >>> rules.apply({"age": [30, 65]}).tolist()
        [0, 1]

    References:
        R. L. Rivest, "Learning decision lists", Machine Learning 2, 1987.
    """

    rules: tuple[Rule, ...]
    default_rule: Rule
    schema: Schema
    target: Outcome
    fidelity_tallies: tuple[tuple[float, ...], ...] = field(default=(), compare=False, kw_only=True)
    """What `Fidelity` is computed from. Empty unless the rules imitate a model."""
    description = "a rule set"
    has_disjoint_rules = False

    def __post_init__(self) -> None:
        if not isinstance(self.rules, Iterable):
            raise RuletreeError(f"A rule set needs a list of rules, not {self.rules!r}.")
        if not (isinstance(self.schema, Schema) and isinstance(self.target, Outcome)):
            raise RuletreeError("A rule set needs the schema and the target of a fitted model.")
        rules = suited_rules([*self.rules, self.default_rule], self.schema, self.target)
        self._keep_valid_figures(rules)
        check_evidence(self.with_default, self.schema, self.target)

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        super().__setstate__(state)
        if self.default_rule.evidence.fingerprint is None:  # As in the first release's pickles.
            self._keep_valid_figures(self.with_default)

    def _keep_valid_figures(self, rules: Sequence[Rule]) -> None:
        """Take these rules, and last the default, less the figures that are not theirs."""
        *listed, default = with_valid_evidence(rules, self.schema, self.target)
        vars(self).update(rules=tuple(listed), default_rule=default)
        if not self.is_counted:
            vars(self).update(fidelity_tallies=())

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | Sequence[Rule]:
        return self.rules[index]

    def __len__(self) -> int:
        return len(self.rules)

    @property
    def default(self) -> Label:
        """The prediction for a row that no rule matches."""
        return self.default_rule.prediction

    @property
    def fidelity(self) -> Fidelity | None:
        """For the rules that `extract_rules` gave, how closely they follow the real model."""
        if not self.fidelity_tallies:
            return None
        names = pd.Index(self.rule_names, name="rule")
        return self.target.fidelity(names, self.rule_predictions, np.array(self.fidelity_tallies))

    def apply(self, X: Table) -> np.ndarray:
        """For each row the index of the rule that decides it, or `len(self)` for the default."""
        return self.deciding_rules(self.encode(X))

    # The rest is for ruletree's own packages.

    def as_rules(self) -> "RuleSet":
        return self

    def renamed(self, labels: ColumnLabels) -> Self:
        return replace(
            self,
            rules=tuple(rule.renamed(labels) for rule in self.rules),
            default_rule=self.default_rule.renamed(labels),
            schema=labels.shown_schema(self.schema),
            target=labels.shown_target(self.target),
        )

    @property
    def is_counted(self) -> bool:
        return all(rule.evidence.counted for rule in self.with_default)

    @property
    def with_default(self) -> tuple[Rule, ...]:
        """The rules, and last the default. `rule_predictions` and `rule_outputs` follow this."""
        return (*self.rules, self.default_rule)

    def deciding_rules(self, rows: Rows) -> np.ndarray:
        deciders = np.empty(len(rows), np.intp)
        block_size = max(8192, _BLOCK_CELLS // rows.values.shape[1])
        for start in range(0, len(rows), block_size):
            values = rows.values[start : start + block_size]
            block = Rows(values if rows.is_sparse else np.asfortranarray(values))
            # A row's decider is the number of rules that it gets past, which needs no branching.
            is_undecided = np.ones(len(block), bool)
            n_rules_failed = np.zeros(len(block), np.min_scalar_type(len(self.rules)))
            for rule in self.rules:
                is_undecided &= ~rule.matches(block, self.schema)
                n_rules_failed += is_undecided.view(np.uint8)
            deciders[start : start + block_size] = n_rules_failed
        return deciders

    @cached_property
    def rule_predictions(self) -> np.ndarray:
        predictions = np.array([rule.prediction for rule in self.with_default], object)
        return self.target.decode(self.target.codes(predictions))

    @cached_property
    def rule_outputs(self) -> np.ndarray:
        rules = self.with_default
        return np.array([self.target.output_of(rule.prediction, rule.evidence) for rule in rules])

    @cached_property
    def lacks_probabilities(self) -> np.ndarray:
        """For each rule and the default, whether its output only marks the class that it gives."""
        has_none = np.array([not rule.evidence.probabilities for rule in self.with_default])
        return has_none & self.target.has_probabilities

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.rule_predictions[self.deciding_rules(rows)]

    def outputs(self, rows: Rows) -> np.ndarray:
        deciders = self.deciding_rules(rows)
        if self.lacks_probabilities.any() and self.lacks_probabilities[deciders].any():
            warn(NO_PROBABILITIES_NOTE)
        return self.rule_outputs[deciders]

    def explain_rows(self, rows: Rows) -> list[Explanation]:
        # Not through `outputs`, whose warning is about figures that no explanation shows.
        deciders = self.deciding_rules(rows)
        predictions = self.rule_predictions[deciders].tolist()
        outputs = self.rule_outputs[deciders]
        return [
            self._explanation(prediction, outputs[row], rows, row)
            for row, prediction in enumerate(predictions)
        ]

    def predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        # With class weights, a rule need not give its likeliest class.
        return self.predict_rows(rows)

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> RuleExplanation:
        return RuleExplanation(prediction, output, self, rows, row)

    def __str__(self) -> str:
        return rule_set_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from ruletree.pages.notebook import rule_set_view

        return rule_set_view(self)
