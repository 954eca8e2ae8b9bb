"""`check_rules`: a model's needless rules and conditions, and the direction of each column."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table
from ruletree._base.wording import Label, one_line
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.form import Form, MadeOfRules
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.model.core.predictor import OwnModel
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.sum import Sum
from ruletree.proofs.goals import FirstMatchIs, NoneMatches, RuleIndex, goals_of, going_against
from ruletree.proofs.questions import Variation, neighbouring_pairs, provable_of
from ruletree.proofs.refuting import RealRows, Sample
from ruletree.proofs.search import Budget, Goal, OutOfBudgetError, find_box
from ruletree.proofs.space import PartBox, Space, needs_leaves, within

Direction = Literal["raises", "lowers", "both", "neither", "unknown"]

_STEPS = 100_000  # For each half of the check. Reports hold the result, so it counts no seconds.
_STEPS_FOR_A_SEARCH = 5000
_STEPS_FOR_A_COLUMN = 20_000
_EFFECTS: dict[Direction, str] = {
    "raises": "raises it",
    "lowers": "lowers it",
    "both": "raises it for some rows, and lowers it for others",
    "neither": "never changes it",
    "unknown": "could not be settled",
}


class _Style(NamedTuple):
    """How the rules of one kind of model are checked, and how the findings are worded."""

    checks_rules: bool = True
    first_match_decides: bool = True
    never_fires: str = "Rule {number} can never fire."
    risk: str = "the risk of being decided as"


_STYLES = {
    Sum: _Style(True, False, "No row can match “{conditions}”.", "the risk of"),
    MadeOfRules: _Style(),
    Form: _Style(checks_rules=False),
}


@dataclass(frozen=True, eq=False, repr=False)
class RuleCheck:
    """What holds of a model's rules for every possible row. Rules are numbered from 1.

    All the rules and conditions that it lists can go together, with no decision changed.

    Attributes:
        never_fire: The rules that no row can match, or that earlier rules always get to first.
        needless_rules: The rules whose rows get the same prediction from the rules after them.
        needless_conditions: Pairs of a rule's number and a condition that it can do without.
        directions: For each number, date or ordered category, what a higher value can do to the
            risk of `pos_label`, or to a predicted number: "raises", "lowers", "both", "neither"
            or "unknown". In a list or a tree, this is about the decision and not its probability.
            In a scorecard whose stated risks do not rise with the total, it is about the points.
        pos_label: The class whose risk `directions` is about.
        is_complete: False if a search was too long, so that more may be needless than is listed.
    """

    never_fire: tuple[int, ...]
    needless_rules: tuple[int, ...]
    needless_conditions: tuple[tuple[int, Condition], ...]
    directions: Mapping[str, Direction]
    pos_label: Label | None
    is_complete: bool
    _model: Form
    _style: _Style
    _keeps_to_ranges: bool

    def findings(self, labels: ColumnLabels = NO_LABELS) -> list[str]:
        """Write a sentence for each rule or condition that can be removed."""
        texts = []
        for number in self.never_fire:
            text = conjunction_text(self._model.listed_rules[number - 1].renamed(labels).conditions)
            texts.append(self._style.never_fires.format(number=number, conditions=text))
        for number in self.needless_rules:
            texts.append(f"Rule {number} can go: what follows it decides its rows the same way.")
        for number, condition in self.needless_conditions:
            texts.append(f"Rule {number} does not need “{condition.renamed(labels)}”.")
        return texts

    def verdict(self) -> list[str]:
        """Write the summary that is printed above the findings. It is empty for a tree."""
        if not self._style.checks_rules:
            return []
        texts = ["All of these can go together, and no possible row's decision changes:"]
        if not self.findings():
            texts = ["Every rule can fire, and each rule and condition is needed."]
        if self.is_complete:
            return texts
        limit = "The list is too long to check in full, so more may be needless than is found."
        return [limit, *texts] if self.findings() else [limit]

    def directions_heading(self, labels: ColumnLabels = NO_LABELS) -> str:
        rows = "complete row" if self._model.blends else "possible row"
        if self._keeps_to_ranges:
            rows += " within the range of the data"
        what = "the prediction"
        if self.pos_label is not None:
            risk = "the points for" if _has_falling_risks(self._model) else self._style.risk
            what = f"{risk} {labels.outcome_text(self.pos_label)}"
        return f"What a higher value does to {what}, over every {rows}"

    def effects(self) -> dict[str, str]:
        """Return each column's direction in words, such as "raises it"."""
        return {name: _EFFECTS[direction] for name, direction in self.directions.items()}

    def __str__(self) -> str:
        lines = [*self.verdict(), *(f"  {text}" for text in self.findings())]
        if self.directions:
            lines.append(f"{self.directions_heading()}:")
            lines += [f"  {one_line(name)}: {effect}" for name, effect in self.effects().items()]
        return "\n".join(lines) or "There is nothing to check: the tree tests no number."

    __repr__ = __str__


def _has_falling_risks(model: Form) -> bool:
    """Return whether a scorecard states a lower risk for some higher total."""
    stated = model.stated_risks if isinstance(model, Scorecard) else ()
    return any(lower.risk > higher.risk for lower, higher in pairwise(stated))


def check_rules(
    model: OwnModel, *, X: Table | None = None, pos_label: Label | None = None
) -> RuleCheck:
    """Find needless rules and conditions, and whether each column raises or lowers the risk.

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
    form = provable_of(model, "check_rules")
    positive = form.target.choose_pos_label(pos_label, form.class_counts)
    if needs_leaves(form) and not isinstance(form, MadeOfRules):
        raise RuletreeError(f"This needs rules, and {form.description} has none.")
    if positive is None and form.target.classes:  # Rules that were never counted.
        positive = form.listed_rules[0].prediction
    space = Space.of(form.schema, [form])
    rows = space.everything
    if X is not None:
        sample = Sample(space, RealRows.of(X, form.schema, [form]), complete_rows=False)
        rows = within(rows, {at: sample.ordinary_parts(at) for at in range(len(rows))})
        rows = within(rows, sample.whole_axes)
    style = next(style for kind, style in _STYLES.items() if isinstance(form, kind))
    pruner = _Pruner(form, space, style.first_match_decides) if style.checks_rules else None
    return RuleCheck(
        *(pruner.prune() if pruner else ((), (), ())),
        _directions(form, space, rows, positive),
        positive,
        pruner is None or pruner.is_complete,
        form,
        style,
        rows != space.everything,
    )


class _Pruner:
    """A search for needless rules and conditions, by their numbers from 1.

    Each is taken out as it is found, so all that are listed can go together. Of two equal rules,
    that keeps one.
    """

    def __init__(self, model: Form, space: Space, first_match_decides: bool) -> None:
        self._first_match_decides = first_match_decides
        self._model = model
        self._space = space
        self._budget = Budget(steps=_STEPS)
        self._rules = model.listed_rules
        self._index = RuleIndex(space.masks((own.conditions for own in self._rules), model.schema))
        self._listed = self._index.all
        self._predicting: Counter[Label] = Counter()
        for at, rule in enumerate(self._rules):
            self._predicting[rule.prediction] |= 1 << at
        self.is_complete = True

    def prune(self) -> tuple[tuple[int, ...], tuple[int, ...], tuple[tuple[int, Condition], ...]]:
        """Return the rules that never fire, the needless rules, and the needless conditions."""
        indexes = range(len(self._rules) - self._first_match_decides)  # Without a list's default.
        never_fire = [at + 1 for at in indexes if self._drop(at, must_disagree=False)]
        # From the end, so that a general rule goes only where no special one can.
        needless = [at + 1 for at in indexes[::-1] if self._drop(at, must_disagree=True)]
        left = [at for at in indexes if self._listed >> at & 1]
        conditions = [(at + 1, own) for at in left for own in self._drop_conditions(at)]
        return tuple(never_fire), tuple(needless[::-1]), tuple(conditions)

    def _drop(self, rule: int, *, must_disagree: bool) -> bool:
        box = within(self._space.everything, self._index.rules[rule])
        if not self._listed >> rule & 1 or self._matters(rule, box, must_disagree=must_disagree):
            return False
        self._listed &= ~(1 << rule)
        return True

    def _drop_conditions(self, rule: int) -> list[Condition]:
        """Drop and return the rule's conditions whose removal changes no row's prediction."""
        kept, dropped = list(self._rules[rule].conditions), []
        for condition in self._rules[rule].conditions:
            rest = kept.copy()
            rest.remove(condition)
            wider, own = self._space.masks([rest, [condition]], self._model.schema)
            failing = {axis: ~mask for axis, mask in own.items()}
            kept_out = within(within(self._space.everything, wider), failing)
            if rest and not self._matters(rule, kept_out, must_disagree=True):
                kept = rest
                dropped.append(condition)
                masks = self._index.rules
                self._index = RuleIndex([*masks[:rule], wider, *masks[rule + 1 :]])
        return dropped

    def _matters(self, rule: int, box: PartBox, *, must_disagree: bool) -> bool:
        """Return whether a row of the box gets past all earlier rules, or True if unknown.

        With `must_disagree`, the later rules must also give that row another prediction.
        """
        if not self._first_match_decides:  # Every rule adds to the risk of all that it matches.
            return all(box)
        goals: list[Goal] = [NoneMatches(self._index, self._listed & ((1 << rule) - 1))]
        if must_disagree:
            later, own = self._listed & ~((2 << rule) - 1), self._rules[rule].prediction
            goals.append(FirstMatchIs(self._index, later, later & ~self._predicting[own]))
        try:
            return find_box(box, goals, self._budget.with_steps(_STEPS_FOR_A_SEARCH)) is not None
        except OutOfBudgetError:
            self.is_complete = False
            return True


def _directions(
    model: Form, space: Space, rows: PartBox, pos_label: Label | None
) -> dict[str, Direction]:
    """Return by column whether a higher value raises or lowers the risk or the prediction."""
    if model.blends:
        rows = tuple(parts & axis.known for parts, axis in zip(rows, space.axes, strict=True))
    budget = Budget(steps=_STEPS)
    lower = None if needs_leaves(model) else goals_of(model, space)

    def moves(name: str, share: Budget) -> Iterator[bool]:
        """Yield whether a higher value can raise the output, and then whether it can lower it."""
        at = space.index[name]
        if lower is None:
            for sign in 1, -1:
                question = Variation(
                    model, name, space, going_against(-sign, None), is_ordinal=True
                )
                yield question.find((*rows, rows[at]), share) is not None
            return
        starts = list(neighbouring_pairs((*rows, rows[at]), at, space.axes[at].n_known))
        higher = goals_of(model, space.with_twin(name), twin_of=at)
        for ways in (lower.moving(higher, sign, pos_label) for sign in (1, -1)):
            yield any(find_box(start, goals, share) for goals in ways for start in starts)

    directions: dict[str, Direction] = {}
    for name, at in space.index.items():
        if space.axes[at].column.is_categorical:
            continue
        try:
            rises, falls = moves(name, budget.with_steps(_STEPS_FOR_A_COLUMN))
        except OutOfBudgetError:
            directions[name] = "unknown"
        else:
            one_way: Direction = "raises" if rises else "lowers" if falls else "neither"
            directions[name] = "both" if rises and falls else one_way
    return directions
