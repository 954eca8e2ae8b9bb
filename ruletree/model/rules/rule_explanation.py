"""Which rule decided a row, and why the earlier ones did not."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ruletree._base.wording import Label
from ruletree.model.core.condition import Condition, phrases
from ruletree.model.core.explanation import Explanation
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_text import evidence_text

if TYPE_CHECKING:
    from ruletree.model.rules.rule_set import RuleSet


@dataclass(frozen=True, eq=False, repr=False)
class RuleExplanation(Explanation):
    """The rule that decided a row, and what the row lacks for each earlier rule."""

    model: "RuleSet"

    @property
    def rule_index(self) -> int:
        """As `RuleSet.apply` gives it."""
        return len(self.failed)

    @property
    def rule(self) -> Rule | None:
        """The rule that fired, or None for the default."""
        return self.model[self.rule_index] if self.rule_index < len(self.model) else None

    @property
    def rule_number(self) -> int | None:
        """That rule's number as printed, counting from 1."""
        return None if self.rule is None else self.rule_index + 1

    @cached_property
    def failed(self) -> list[tuple[Condition, ...]]:
        """For each earlier rule, the conditions that the row fails."""
        schema = self.model.schema
        values = self.rows.row(self.row)

        def fails(condition: Condition) -> bool:
            name = condition.column
            return not condition.passes(values[schema.positions[name]], schema[name])

        failed_by_rule = []
        for rule in self.model:
            failed = tuple(filter(fails, rule.conditions))
            if not failed:
                break
            failed_by_rule.append(failed)
        return failed_by_rule

    @property
    def probabilities(self) -> dict[Label, float]:
        """The probability of each class. Empty for a number, and for a rule that has none."""
        lacking = self.model.lacks_probabilities
        if lacking.any() and lacking[self.rule_index]:
            return {}
        return super().probabilities

    @property
    def warnings(self) -> list[str]:
        """Also names each missing value that alone kept an earlier rule from matching."""
        missing_columns = dict.fromkeys(
            failed[0].column
            for failed in self.failed
            if all(self.values[condition.column] is None for condition in failed)
        )
        return super().warnings + [
            f"Column {name!r} is missing. With a value there, an earlier rule might have decided."
            for name in missing_columns
        ]

    def _details(self) -> dict[str, Any]:
        def described(conditions: tuple[Condition, ...]) -> list[dict[str, Any]]:
            return [
                {"condition": str(c), "column": c.column, "value": self.values[c.column]}
                for c in conditions
            ]

        return {
            "rule": self.rule_number,
            "conditions": described(self.rule.conditions if self.rule else ()),
            "earlier_rules": [
                {"rule": number, "failed": described(failed)}
                for number, failed in enumerate(self.failed, 1)
            ],
        }

    def _beside_values(self, conditions: tuple[Condition, ...]) -> list[str]:
        return [
            f"{text}  (this row: {self.value_text(name)})" for text, name in phrases(conditions)
        ]

    def lines(self) -> list[str]:
        rule = self.rule or self.model.default_rule
        evidence = evidence_text(rule, self.model.target)
        if self.rule is None:
            lines = [f"No rule matches, so the default decides ({evidence})."]
        else:
            lines = [f"Rule {self.rule_number} decides ({evidence}):"]
            lines += [f"  {line}" for line in self._beside_values(rule.conditions)]
        for number, failed in enumerate(self.failed, 1):
            lines.append(f"Rule {number} does not match. It needs:")
            lines += [f"  {line}" for line in self._beside_values(failed)]
        return lines
