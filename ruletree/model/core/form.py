"""Models that are made of conditions, and the wording that their printed texts share."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np

from ruletree._base.wording import label_text, name_text, plural
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, columns_with_is_not, count_conditions
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.rule import Rule
from ruletree.model.core.upward import call_upward
from ruletree.outcomes.outcome import Outcome

MISSING_NOTE = 'A missing or unknown value fails a condition unless the condition says "missing".'
IS_NOT_NOTE = 'But "is not" passes every value that it does not list, even an unknown one.'


class Form(Predictor):
    """A model that is made of conditions: a rule list, a tree or a sum.

    A form checks itself when it is made, prints as text, and has its own kind of `Explanation`.
    """

    @property
    @abstractmethod
    def listed_rules(self) -> Sequence[Rule]:
        """The rules that a table of the model shows, ending with the default rule if any."""

    @property
    def all_rules(self) -> Sequence[Rule]:
        """The `listed_rules`, and then any that a table leaves out, as for missing values."""
        return self.listed_rules

    @property
    def rule_names(self) -> list[str]:
        """The name that outputs give to each of the `listed_rules`, such as "1"."""
        return [str(number) for number in range(1, len(self.listed_rules) + 1)]

    @abstractmethod
    def rows_by_rule(self, rows: Rows) -> Iterable[np.ndarray]:
        """Return, for each of the `listed_rules`, the positions of its rows.

        In a rule list or tree these are the rows it decides, and in a sum all that it matches.
        """

    @property
    def conditions(self) -> Iterator[Condition]:
        """The conditions of `all_rules`, with repeats."""
        return (condition for rule in self.all_rules for condition in rule.conditions)

    def cause_texts(self, rows: Rows) -> list[str]:
        """Say for each row what follows its prediction in a sentence, such as "by rule 2"."""
        return [""] * len(rows)


class MadeOfRules(Form):
    """A form that stores its `rules`: a rule list or a scorecard.

    It equals a model with the same fields, such as its saved copy.
    """

    rules: tuple[Rule, ...]

    @property
    def n_conditions(self) -> int:
        """The number of conditions in all rules. Each bound and each set of categories is one."""
        return sum(count_conditions(rule.conditions) for rule in self.rules)

    @property
    def size_text(self) -> str:
        return f"{plural(len(self.rules), 'rule')}, {plural(self.n_conditions, 'condition')}"

    @cached_property
    def used_columns(self) -> Collection[int]:
        return {self.schema.positions[condition.column] for condition in self.conditions}

    @cached_property
    def is_not_columns(self) -> Collection[int]:
        return columns_with_is_not(self.conditions, self.schema)

    def _within(self, schema: Schema) -> Self:
        return self.replaced(rules=tuple(rule.within(schema) for rule in self.rules))

    def _compared(self) -> tuple[object, ...]:
        saved = self.without_unused_values()
        return tuple(getattr(saved, field.name) for field in fields(saved) if field.compare)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self.rules)

    def _repr_html_(self) -> str:
        return call_upward("notebook", self)


def condition_notes(conditions: Sequence[Condition], schema: Schema) -> list[str]:
    """Return the notes that say how these conditions treat missing and unknown values."""
    notes = [MISSING_NOTE] if conditions else []
    if any(condition.operator == "not in" for condition in conditions):
        notes.append(IS_NOT_NOTE)
    return notes + known_value_notes(conditions, schema)


def known_value_notes(conditions: Iterable[Condition], schema: Schema) -> list[str]:
    """List the categories of each tested column that is ordered, or where "unknown" passes."""
    names = dict.fromkeys(
        c.column
        for c in conditions
        if schema[c.column].is_ordered or (c.is_one_of and c.missing_passes)
    )
    notes = []
    for name in names:
        column = schema[name]
        order = ", from low to high" if column.is_ordered else ""
        listed = ", ".join(map(label_text, column.categories))
        notes.append(f"Known values of {name_text(name)}{order}: {listed}.")
    return notes


def evidence_text(rule: Rule, target: Outcome) -> str:
    """Describe a rule's training counts, such as "right on 40 of 50 training rows"."""
    evidence = rule.evidence
    if not evidence.counted:
        return "not counted"
    if evidence.weight == 0:
        return "no training rows"
    return target.summary_text(rule.prediction, evidence)


def outcome_text(rule: Rule, target: Outcome) -> str:
    """Write a rule's prediction, with its training counts in brackets."""
    return f"{target.prediction_text(rule.prediction)}  ({evidence_text(rule, target)})"


def short_hash(texts: Iterable[str]) -> str:
    """Hash texts to six hex digits: enough to detect an edit, but not to prevent forgery."""
    return sha256(ascii(list(texts)).encode()).hexdigest()[:6]


def check_note(rules_hash: str, figures_hash: str) -> str:
    """Write the checksum line from which `parse_rules` tells whether a printed model was edited."""
    return f"Check {rules_hash}-{figures_hash} ties the figures to these rules."
