"""Rules that can never fire, and rules and conditions that can go with no decision changed.

Each is taken out as it is found, so all that are listed can go together. Of two equal rules, that
keeps one.
"""

from dataclasses import dataclass

from ruletree.model.core.condition import Condition
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard
from ruletree.proofs.rule_goals import FirstMatchIs, NoneMatches, RuleIndex
from ruletree.proofs.search import Budget, Goal, OutOfBudgetError, find_box
from ruletree.proofs.space import Masks, PartBox, Space, members, within

_STEPS_FOR_A_SEARCH = 5000


@dataclass(frozen=True)
class Redundancy:
    """Rules are given by their indexes."""

    never_fire: tuple[int, ...] = ()
    needless_rules: tuple[int, ...] = ()
    needless_conditions: tuple[tuple[int, Condition], ...] = ()
    is_complete: bool = True


def card_redundancy(card: Scorecard, space: Space) -> Redundancy:
    """Any other rule adds to some row's risk, so it is never needless."""
    everything = space.everything
    never_fire = []
    needless = []
    for index, rule in enumerate(card.rules):
        kept = list(rule.conditions)
        box = within(everything, *space.masks([kept], card.schema))
        if not all(box):
            never_fire.append(index)
            continue
        for condition in rule.conditions:
            rest = _without(kept, condition)
            if rest and within(everything, *space.masks([rest], card.schema)) == box:
                needless.append((index, condition))
                kept = rest
    return Redundancy(tuple(never_fire), (), tuple(needless))


def list_redundancy(rules: RuleSet, space: Space, budget: Budget) -> Redundancy:
    pruned = _PrunedList(rules, space, budget)
    never_fire = [index for index in range(len(rules)) if pruned.drop_if_unreachable(index)]
    # From the end, so that a general rule goes only where no special one can.
    needless_rules = [index for index in pruned.remaining[::-1] if pruned.drop_if_needless(index)]
    needless_conditions = [
        (index, condition)
        for index in pruned.remaining
        for condition in rules[index].conditions
        if pruned.drop_condition_if_needless(index, condition)
    ]
    return Redundancy(
        tuple(never_fire),
        tuple(sorted(needless_rules)),
        tuple(needless_conditions),
        pruned.is_complete,
    )


class _PrunedList:
    """A rule list, less what has been shown to be needless."""

    def __init__(self, rules: RuleSet, space: Space, budget: Budget) -> None:
        self._rules = rules
        self._space = space
        self._budget = budget
        self._conditions = [list(rule.conditions) for rule in rules.with_default]
        self._index = RuleIndex(space.masks(self._conditions, rules.schema))
        self._listed = self._index.all
        self.is_complete = True

    @property
    def remaining(self) -> list[int]:
        """The rules that are left, without the default."""
        return list(members(self._listed))[:-1]

    def drop_if_unreachable(self, rule: int) -> bool:
        return self._drop_unless(rule, self._some_row_reaches(rule, self._box(rule)))

    def drop_if_needless(self, rule: int) -> bool:
        is_needed = self._some_row_reaches(rule, self._box(rule), self._later_disagree(rule))
        return self._drop_unless(rule, is_needed)

    def drop_condition_if_needless(self, rule: int, condition: Condition) -> bool:
        """It is needless if the rows that it alone keeps out get the rule's prediction anyway."""
        rest = _without(self._conditions[rule], condition)
        if not rest:
            return False
        wider, own = self._space.masks([rest, [condition]], self._rules.schema)
        failing: Masks = {axis: ~mask for axis, mask in own.items()}
        kept_out = within(within(self._space.everything, wider), failing)
        if self._some_row_reaches(rule, kept_out, self._later_disagree(rule)):
            return False
        self._conditions[rule] = rest
        masks = self._index.rules
        self._index = RuleIndex([*masks[:rule], wider, *masks[rule + 1 :]])
        return True

    def _drop_unless(self, rule: int, is_needed: bool) -> bool:
        if not is_needed:
            self._listed &= ~(1 << rule)
        return not is_needed

    def _box(self, rule: int) -> PartBox:
        return within(self._space.everything, self._index.rules[rule])

    def _later_disagree(self, rule: int) -> Goal:
        """That the rules after this one give another prediction than it does."""
        rules = self._rules.with_default
        later = self._listed & ~((2 << rule) - 1)
        own = rules[rule].prediction
        others = sum(1 << other for other in members(later) if rules[other].prediction != own)
        return FirstMatchIs(self._index, later, others)

    def _some_row_reaches(self, rule: int, box: PartBox, *goals: Goal) -> bool:
        """True also where that is unknown, so that nothing goes without proof."""
        gets_there = NoneMatches(self._index, self._listed & ((1 << rule) - 1))
        budget = self._budget.with_steps(_STEPS_FOR_A_SEARCH)
        try:
            return find_box(box, [gets_there, *goals], budget) is not None
        except OutOfBudgetError:
            self.is_complete = False
            return True


def _without(conditions: list[Condition], condition: Condition) -> list[Condition]:
    """Less one copy of it."""
    at = conditions.index(condition)
    return conditions[:at] + conditions[at + 1 :]
