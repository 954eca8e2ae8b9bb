"""`check_rules`: what is needless in a model, and which way each of its numbers works."""

from collections.abc import Mapping
from dataclasses import dataclass

from ruletree._base.tables import Table
from ruletree._base.wording import Label, one_line
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.model.core.predictor import OwnModel
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard
from ruletree.proofs.directions import Direction, directions_of
from ruletree.proofs.forms import (
    Provable,
    blends,
    conditions_of,
    provable_of,
    rules_of,
)
from ruletree.proofs.redundancy import Redundancy, card_redundancy, list_redundancy
from ruletree.proofs.sample import RealRows, Sample
from ruletree.proofs.search import Budget
from ruletree.proofs.space import Space, within

_STEPS = 100_000  # For each half of the check. Reports hold the result, so it counts no seconds.
_EFFECTS: dict[Direction, str] = {
    "raises": "raises it",
    "lowers": "lowers it",
    "both": "raises it for some rows, and lowers it for others",
    "neither": "never changes it",
    "unknown": "could not be settled",
}


@dataclass(frozen=True, eq=False, repr=False)
class RuleCheck:
    """What holds of a model's rules for every possible row. Rules are numbered from 1.

    All the rules and conditions that it lists can go together, with no decision changed.

    Attributes:
        never_fire: The rules that no row can match, or that earlier rules always get to first.
        needless_rules: Those whose rows get the same prediction from the rules after them.
        needless_conditions: Pairs of a rule's number and a condition that it can do without.
        directions: For each number, date or ordered category, what a higher value can do to the
            risk of `pos_label`, or to a predicted number: "raises", "lowers", "both", "neither"
            or "unknown". In a list or a tree, this is about the decision and not its probability.
        pos_label: The class whose risk that is.
        is_complete: False if a search was too long, so that more may be needless than is listed.
    """

    never_fire: tuple[int, ...]
    needless_rules: tuple[int, ...]
    needless_conditions: tuple[tuple[int, Condition], ...]
    directions: Mapping[str, Direction]
    pos_label: Label | None
    is_complete: bool
    _model: Provable
    _keeps_to_ranges: bool

    def findings(self, labels: ColumnLabels = NO_LABELS) -> list[str]:
        """A sentence for each rule or condition that can go."""
        texts = []
        for number in self.never_fire:
            if isinstance(self._model, Scorecard):  # Whose text has no numbers.
                conditions = self._model.rules[number - 1].renamed(labels).conditions
                texts.append(f"No row can match “{conjunction_text(conditions)}”.")
            else:
                texts.append(f"Rule {number} can never fire.")
        for number in self.needless_rules:
            texts.append(f"Rule {number} can go: what follows it decides its rows the same way.")
        for number, condition in self.needless_conditions:
            texts.append(f"Rule {number} does not need “{condition.renamed(labels)}”.")
        return texts

    def verdict(self) -> list[str]:
        """What stands above the findings. A tree's rules are not checked."""
        if not isinstance(self._model, RuleSet | Scorecard):
            return []
        texts = ["All of these can go together, and no possible row's decision changes:"]
        if not self.findings():
            texts = ["Every rule can fire, and each rule and condition is needed."]
        if self.is_complete:
            return texts
        limit = "The list is too long to check in full, so more may be needless than is found."
        return [limit, *texts] if self.findings() else [limit]

    def directions_heading(self, labels: ColumnLabels = NO_LABELS) -> str:
        rows = "complete row" if blends(self._model) else "possible row"
        if self._keeps_to_ranges:
            rows += " within the range of the data"
        if self.pos_label is None:
            what = "the prediction"
        elif isinstance(self._model, Scorecard):
            what = f"the risk of {labels.outcome_text(self.pos_label)}"
        else:
            what = f"the risk of being decided as {labels.outcome_text(self.pos_label)}"
        return f"What a higher value does to {what}, over every {rows}"

    def effects(self) -> dict[str, str]:
        """The directions in words."""
        return {name: _EFFECTS[direction] for name, direction in self.directions.items()}

    def __str__(self) -> str:
        lines = [*self.verdict(), *(f"  {text}" for text in self.findings())]
        if self.directions:
            lines.append(f"{self.directions_heading()}:")
            lines += [f"  {one_line(name)}: {effect}" for name, effect in self.effects().items()]
        return "\n".join(lines) or "There is nothing to check: the tree tests no number."

    __repr__ = __str__


def check_rules(
    model: OwnModel, *, X: Table | None = None, pos_label: Label | None = None
) -> RuleCheck:
    """Find the rules and conditions that are needless, and which way each number works.

    Args:
        model: A rule list, a scorecard or a tree, or a fitted estimator of one. A tree gets only
            the directions.
        X: Real rows. The directions then keep to each column's range in them, and to whole
            numbers where they have no others. So a 0/1 column is never taken to be 2.
        pos_label: The class whose risk the directions are about. By default the model's own, or
            1 or True, or else the rarest in training.

    Returns:
        A `RuleCheck`, which prints as sentences.

    Examples:
        >>> import ruletree as rt
        >>> text = "IF debt > 0.4 THEN bad\\nIF debt > 0.6 THEN good\\nOTHERWISE good"
        >>> check = rt.check_rules(rt.parse_rules(text, {"debt": [0.1, 0.7]}), pos_label="bad")
        >>> check.never_fire, check.directions
        ((2,), {'debt': 'raises'})
    """
    provable = provable_of(model, "check_rules")
    positive = provable.target.choose_pos_label(pos_label, provable.class_counts)
    if positive is None and provable.target.classes:  # Rules that were never counted.
        positive = rules_of(provable)[0].prediction
    space = Space.of(provable.schema, conditions_of(provable))
    rows = space.everything
    if X is not None:
        needed = [column.name for column in provable.needed_columns]
        sample = Sample(space, RealRows.of(X, provable.schema, needed), complete_rows=False)
        rows = within(rows, {at: sample.ordinary_parts(at) for at in range(len(rows))})
        rows = within(rows, sample.whole_axes)
    found = Redundancy()
    if isinstance(provable, RuleSet):
        found = list_redundancy(provable, space, Budget(steps=_STEPS))
    elif isinstance(provable, Scorecard):
        found = card_redundancy(provable, space)
    return RuleCheck(
        tuple(index + 1 for index in found.never_fire),
        tuple(index + 1 for index in found.needless_rules),
        tuple((index + 1, condition) for index, condition in found.needless_conditions),
        directions_of(provable, space, rows, positive, Budget(steps=_STEPS)),
        positive,
        found.is_complete,
        provable,
        rows != space.everything,
    )
