"""An ordered list of rules with a default: how it decides, prints and explains a row."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import starmap
from typing import Any, ClassVar, Self, overload

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.tables import Table
from ruletree._base.wording import (
    Label,
    exact_text,
    join_words,
    label_text,
    name_text,
    one_line,
    plural,
)
from ruletree.columns.rows import Rows, positions_by_code
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, conjunction_text, phrases
from ruletree.model.core.form import (
    Form,
    MadeOfRules,
    check_note,
    condition_notes,
    evidence_text,
    outcome_text,
    short_hash,
)
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import Explanation, predictor_of
from ruletree.model.core.rule import Rule
from ruletree.model.rules.evidence import check_rule_evidence, with_valid_evidence
from ruletree.outcomes.fidelity import Fidelity
from ruletree.outcomes.outcome import Outcome

NO_PROBABILITIES_NOTE = (
    "A rule that was not counted on any rows has no probabilities, so its class is given 1. That "
    "is not a measured risk."
)
_MAX_COUNTED_CLASSES = 10  # With more, each rule's rows by class would swamp the text.
_BLOCK_CELLS = 200_000  # Few enough that every condition finds its column in the CPU's cache.


class DecidedByOneRule(Form):
    """A model in which a single rule decides each row, so that it can be written as a rule list.

    A `RuleSet` is such a list, and a `Tree` has a rule for each leaf.
    """

    has_disjoint_rules: ClassVar[bool]
    """Whether no row can match two of its rules, so that their order does not matter."""

    @abstractmethod
    def as_rules(self) -> "RuleSet":
        """Return a rule list that predicts the same, but for rows shared among several leaves."""

    @abstractmethod
    def deciding_rules(self, rows: Rows) -> np.ndarray:
        """Return each row's index into `as_rules`: the default's if it reaches several leaves."""

    @property
    def listed_rules(self) -> Sequence[Rule]:
        return self.as_rules().with_default

    def rows_by_rule(self, rows: Rows) -> Iterable[np.ndarray]:
        return positions_by_code(self.deciding_rules(rows), len(self.listed_rules))

    @property
    def class_counts(self) -> Mapping[Label, float] | None:
        counts = [rule.evidence.counts for rule in self.as_rules().with_default]
        if not all(counts):
            return None
        return dict(zip(self.target.classes, np.sum(counts, axis=0).tolist(), strict=True))

    @property
    def rule_names(self) -> list[str]:
        """The name of each index that `deciding_rules` gives, such as "1" or "default"."""
        numbers = range(1, len(self.as_rules()) + 1)
        return [*map(str, numbers), "blend" if self.blends else "default"]


@dataclass(frozen=True, eq=False, repr=False)
class RuleSet(DecidedByOneRule, MadeOfRules, Sequence[Rule]):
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
    """For each rule, a summary of the imitated model's predictions, for `fidelity`. Or empty."""
    description = "a rule set"
    has_disjoint_rules = False

    def __post_init__(self) -> None:
        if not isinstance(self.rules, Iterable):
            raise RuletreeError(f"A rule set needs a list of rules, not {self.rules!r}.")
        if not (isinstance(self.schema, Schema) and isinstance(self.target, Outcome)):
            raise RuletreeError("A rule set needs the schema and the target of a fitted model.")
        given = [*self.rules, self.default_rule]
        *rules, default = _checked_rules(given, self.schema, self.target)
        vars(self).update(rules=tuple(rules), default_rule=default)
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
        """Return the index of the rule that decides each row, or `len(self)` for the default."""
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
        """The rules, and last the default."""
        return (*self.rules, self.default_rule)

    def deciding_rules(self, rows: Rows) -> np.ndarray:
        deciders = np.empty(len(rows), np.intp)
        block_size = max(8192, _BLOCK_CELLS // rows.values.shape[1])
        for start in range(0, len(rows), block_size):
            values = rows.values[start : start + block_size]
            block = Rows(values if rows.is_sparse else np.asfortranarray(values))
            # The deciding rule's index is the number of rules failed before the first match.
            is_undecided = np.ones(len(block), bool)
            n_rules_failed = np.zeros(len(block), np.min_scalar_type(len(self.rules)))
            for rule in self.rules:
                is_undecided &= ~rule.matches(block, self.schema)
                n_rules_failed += is_undecided.view(np.uint8)
            deciders[start : start + block_size] = n_rules_failed
        return deciders

    def cause_texts(self, rows: Rows) -> list[str]:
        deciders = self.deciding_rules(rows)
        return [f"by rule {at + 1}" if at < len(self) else "by the default" for at in deciders]

    @cached_property
    def rule_predictions(self) -> np.ndarray:
        """The prediction of each rule, and last that of the default."""
        predictions = np.array([rule.prediction for rule in self.with_default], object)
        return self.target.decode(self.target.codes(predictions))

    @cached_property
    def rule_outputs(self) -> np.ndarray:
        """A row for each rule, then the default: its class probabilities, or its number."""
        rules = self.with_default
        return np.array([self.target.output_of(rule.prediction, rule.evidence) for rule in rules])

    @cached_property
    def lacks_probabilities(self) -> np.ndarray:
        """For each rule and the default, whether it has no probabilities and gives its class 1."""
        has_none = np.array([not rule.evidence.probabilities for rule in self.with_default])
        return has_none & self.target.has_probabilities

    @property
    def has_risks(self) -> bool:
        return not self.lacks_probabilities.any()

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.rule_predictions[self.deciding_rules(rows)]

    def outputs(self, rows: Rows) -> np.ndarray:
        deciders = self.deciding_rules(rows)
        if not self.has_risks and self.lacks_probabilities[deciders].any():
            warn(NO_PROBABILITIES_NOTE)
        return self.rule_outputs[deciders]

    def outputs_and_predictions(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        deciders = self.deciding_rules(rows)
        return self.rule_outputs[deciders], self.rule_predictions[deciders]

    def predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        # With class weights, a rule need not give its likeliest class.
        return self.predict_rows(rows)

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> "RuleExplanation":
        return RuleExplanation(prediction, output, self, rows, row)

    def __str__(self) -> str:
        blocks = [rule_set_heading(self)]
        width = len(str(len(self)))
        margin = " " * (width + 2)
        for number, rule in enumerate(self, 1):
            conditions = f"\n{margin}AND  ".join(text for text, _ in phrases(rule.conditions))
            outcome = outcome_text(rule, self.target)
            blocks.append(f"{number:>{width}}. IF   {conditions}\n{margin}THEN {outcome}")
        blocks.append(f"OTHERWISE {outcome_text(self.default_rule, self.target)}")
        if notes := rule_set_notes(self) + _notes_for_reading_back(self):
            blocks.append("\n".join(notes))
        if self.fidelity:
            blocks.append(str(self.fidelity))
        return "\n\n".join(blocks)

    __repr__ = __str__


def _checked_rules(rules: Sequence[Rule], schema: Schema, target: Outcome) -> list[Rule]:
    """Validate a list's rules, standardise their conditions, and drop counts that are stale.

    The last rule is the default. An error names the rule that is at fault.
    """
    suit = cache(lambda condition: condition.suited_to(schema))  # A tree's rules repeat theirs.
    suited = []
    try:
        for number, rule in enumerate(rules, 1):
            _check_place(rule, is_default=number == len(rules))
            conditions = tuple(map(suit, rule.conditions))
            prediction = target.checked(rule.prediction)
            suited.append(rule.with_checked(conditions=conditions, prediction=prediction))
        suited = with_valid_evidence(suited, schema, target)
        for number, rule in enumerate(suited, 1):  # noqa: B007 (The error needs the number.)
            check_rule_evidence(rule.evidence, schema, target)
    except RuletreeError as error:
        name = "The default" if number == len(rules) else f"Rule {number}"
        raise RuletreeError(f"{name}: {error}") from None
    return suited


def _check_place(rule: object, is_default: bool) -> None:
    if not isinstance(rule, Rule):
        raise RuletreeError(f"Expected a Rule, not {type(rule).__name__}.")
    if is_default and rule.conditions:
        raise RuletreeError("It decides every row that is left, so it cannot have conditions.")
    if not is_default and not rule.conditions:
        raise RuletreeError("It has no conditions, so no later rule could decide a row.")


@dataclass(frozen=True, eq=False, repr=False)
class RuleExplanation(Explanation):
    """The rule that decided a row, and what the row lacks for each earlier rule."""

    model: RuleSet

    @property
    def rule_index(self) -> int:
        """The position of the deciding rule from 0, or the number of rules for the default."""
        return len(self.failed)

    @property
    def rule(self) -> Rule | None:
        """The rule that fired, or None for the default."""
        return self.model[self.rule_index] if self.rule_index < len(self.model) else None

    @property
    def rule_number(self) -> int | None:
        """The deciding rule's number as printed, counting from 1, or None for the default."""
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
        if not self.model.has_risks and self.model.lacks_probabilities[self.rule_index]:
            return {}
        return super().probabilities

    @property
    def warnings(self) -> list[str]:
        """What a reader should know, such as a missing value that alone failed an earlier rule."""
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

    def lines(self) -> list[str]:
        rule = self.rule or self.model.default_rule
        evidence = evidence_text(rule, self.model.target)
        if self.rule is None:
            lines = [f"No rule matches, so the default decides ({evidence})."]
        else:
            lines = [f"Rule {self.rule_number} decides ({evidence}):"]
            lines += starmap(self.beside_value, phrases(rule.conditions))
        for number, failed in enumerate(self.failed, 1):
            lines.append(f"Rule {number} does not match. It needs:")
            lines += starmap(self.beside_value, phrases(failed))
        return lines


def rule_set_heading(rules: RuleSet) -> str:
    """Write the first line of a printed list, with its size and what it predicts."""
    name = name_text(rules.target.name)
    imitated = rules.target.imitates
    notice = f"An imitation of {one_line(imitated)}, not the model itself. " if imitated else ""
    if not rules:
        return f"{notice}No rules for {name}: the default decides every row."
    return (
        f"{notice}{plural(len(rules), 'rule')} for {name}, with "
        f"{plural(rules.n_conditions, 'condition')}. "
        "The first rule that matches decides."
    )


def rule_set_notes(rules: RuleSet, derived: Iterable[Condition] = ()) -> list[str]:
    """Return the notes that a reader needs to apply the rules, and any `derived` conditions."""
    return condition_notes([*rules.conditions, *derived], rules.schema)


def unused_classes_note(rules: RuleSet, has_sensitivity_target: bool) -> str | None:
    """Return a warning that names the classes that no rule predicts, or None if there are none."""
    predicted = [rule.prediction for rule in rules.with_default]
    unused = [repr(label) for label in rules.target.classes if label not in predicted]
    if not unused:
        return None
    if len(unused) > 6:
        unused = [*unused[:5], f"{len(unused) - 5} others"]
    if rules.target.written:
        advice = "add a rule"
    elif has_sensitivity_target:
        advice = "lower the sensitivity"
    else:
        advice = "weigh the classes or set a sensitivity"
    return f"The rules never predict {join_words(unused, 'or')}. If that matters, {advice}."


def rules_hash(rules: RuleSet) -> str:
    """Hash a printed list's conditions, predictions and notes, for its checksum line."""
    conditions = [conjunction_text(rule.conditions) for rule in rules]
    predictions = [label_text(rule.prediction) for rule in rules.with_default]
    return short_hash([*conditions, *predictions, *rule_set_notes(rules)])


def figures_hash(rules: RuleSet) -> str:
    """Hash a printed list's training counts and classes, for its checksum line."""
    figures = [evidence_text(rule, rules.target) for rule in rules.with_default]
    classes = map(label_text, rules.target.classes)
    return short_hash([*figures, *classes, *_class_counts(rules), *_class_probabilities(rules)])


def _class_counts(rules: RuleSet) -> list[str]:
    """Write each rule's rows by class, such as "40/7/3". Two classes need no such list."""
    if not (rules.is_counted and 2 < len(rules.target.classes) <= _MAX_COUNTED_CLASSES):
        return []
    return ["/".join(map(exact_text, rule.evidence.counts)) for rule in rules.with_default]


def _class_probabilities(rules: RuleSet) -> list[str]:
    """Write each rule's shrunk probabilities, such as "0.8/0.15/0.05", unless its line has them."""
    has_empty = not all(rule.evidence.weight for rule in rules.with_default)
    is_needed = _class_counts(rules) or (has_empty and len(rules.target.classes) == 2)
    if not (rules.is_counted and rules.target.is_shrunk and is_needed):
        return []
    return ["/".join(map(exact_text, rule.evidence.probabilities)) for rule in rules.with_default]


def _notes_for_reading_back(rules: RuleSet) -> list[str]:
    """Return what `parse_rules` needs in order to restore the list, beyond its rules."""
    target = rules.target
    predictions = [rule.prediction for rule in rules.with_default]
    counts = _class_counts(rules)
    notes = target.notes_for_reading_back(predictions, bool(counts))
    if counts:
        notes.append(f"Each rule's rows by class: {', '.join(counts)}.")
    if probabilities := _class_probabilities(rules):
        notes.append(f"Each rule's probabilities: {', '.join(probabilities)}.")
    if rules.is_counted:
        notes.append(check_note(rules_hash(rules), figures_hash(rules)))
    return notes


def readable_of(model: object) -> DecidedByOneRule:
    """Return the tree or rule list that a model is or holds, and refuse any other model."""
    predictor = predictor_of(model)
    if not isinstance(predictor, DecidedByOneRule):
        raise RuletreeError(
            f"This needs one tree or a rule set, and {predictor.description} is neither."
        )
    return predictor
