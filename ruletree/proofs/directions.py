"""Which way each number works in a model, proved for every possible row."""

from typing import Literal

from ruletree._base.wording import Label
from ruletree.proofs.forms import CardForm, Form, Provable, blends, form_of, joint_goals
from ruletree.proofs.questions import going_against, neighbouring_pairs
from ruletree.proofs.search import Budget, Goal, OutOfBudgetError, find_box
from ruletree.proofs.space import PartBox, Space
from ruletree.proofs.total_goals import Total, TotalReaches

Direction = Literal["raises", "lowers", "both", "neither", "unknown"]

_STEPS_FOR_A_COLUMN = 20_000
_BY_FINDINGS: dict[tuple[bool, ...], Direction] = {
    (True, False): "raises",
    (False, True): "lowers",
    (True, True): "both",
    (False, False): "neither",
}


def directions_of(
    model: Provable, space: Space, rows: PartBox, pos_label: Label | None, budget: Budget
) -> dict[str, Direction]:
    """What a higher value can do: to a card's risk, and to any other model's prediction."""
    if blends(model):
        rows = tuple(parts & axis.known for parts, axis in zip(rows, space.axes, strict=True))
    own_form = form_of(model, space)
    directions: dict[str, Direction] = {}
    for name, at in space.index.items():
        if space.axes[at].column.is_categorical:
            continue
        pairs = space.with_twin(name)
        domain = (*rows, rows[at])
        starts = list(neighbouring_pairs(domain, at, space.axes[at].n_known))
        twin_form = form_of(model, pairs, twin_of=name)
        own_budget = budget.with_steps(_STEPS_FOR_A_COLUMN)
        try:
            can_move = tuple(
                any(find_box(start, goals, own_budget) for goals in cases for start in starts)
                for cases in (_moves(own_form, twin_form, sign, pos_label) for sign in (1, -1))
            )
            directions[name] = _BY_FINDINGS[can_move]
        except OutOfBudgetError:
            directions[name] = "unknown"
    return directions


def _moves(lower: Form, higher: Form, sign: int, pos_label: Label | None) -> list[tuple[Goal, ...]]:
    """Sets of goals, one of which a pair meets if the higher value moves it up (+1) or down."""
    if not (isinstance(lower, CardForm) and isinstance(higher, CardForm)):
        return joint_goals(lower, higher, going_against(-sign, pos_label))
    adds_points = (sign > 0) == (pos_label == lower.predictions[0])
    more, less = (higher, lower) if adds_points else (lower, higher)
    difference = Total([*more.flags.total.terms, *less.clears.total.terms])
    return [(TotalReaches(difference, 1),)]
