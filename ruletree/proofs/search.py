"""A complete search for a box of rows (a set of values per column) that meets several goals.

Each goal looks at the box and is met, impossible, or offers branches that between them hold every
row that could meet it. The search follows the most urgent goal's branches, depth first. So where
it finds no box, no row exists.

Say that a row must pass "age > 40 AND debt > 5" and fail "age > 60 AND home is rent". The first
goal has one branch, which narrows age and debt. The second then has two: "age ≤ 60", and
"age > 60, home is not rent". In the first of these both goals are met, so that box is the answer.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from enum import Enum, IntEnum
from math import inf
from time import monotonic
from typing import NamedTuple

from ruletree.proofs.space import PartBox

_MAX_REMEMBERED = 200_000


class OutOfBudgetError(Exception):
    """The search was stopped, so its answer is unknown."""


class Budget:
    """A limit on a search's seconds and steps. Saved results use only steps, to be repeatable."""

    def __init__(
        self, *, seconds: float | None = None, steps: float = inf, whole: "Budget | None" = None
    ) -> None:
        self._deadline: float = inf if seconds is None else monotonic() + seconds
        self._steps = steps
        self._whole = whole

    @property
    def steps_left(self) -> float:
        return max(0, min(self._steps, inf if self._whole is None else self._whole.steps_left))

    @property
    def seconds_left(self) -> float:
        own = max(0.0, self._deadline - monotonic())
        return own if self._whole is None else min(own, self._whole.seconds_left)

    @property
    def is_used_up(self) -> bool:
        if self._steps < 0 or monotonic() > self._deadline:
            return True
        return self._whole is not None and self._whole.is_used_up

    def spend(self, steps: float = 1) -> None:
        """Count steps, and raise `OutOfBudgetError` if the budget is then used up."""
        self.note(steps)
        if self.is_used_up:
            raise OutOfBudgetError

    def note(self, steps: float) -> None:
        """Count steps like `spend`, but never raise, so that an answer just found is kept."""
        self._steps -= steps
        if self._whole is not None:
            self._whole.note(steps)

    def with_steps(self, steps: float) -> "Budget":
        """Return a budget of at most `steps`, whose spending also counts against this one."""
        return Budget(steps=steps, whole=self)


class Settled(Enum):
    """The verdict on a goal that needs no more branching in a box."""

    MET = "by every row of the box"
    IMPOSSIBLE = "for every row of the box"


class Urgency(IntEnum):
    """The order in which goals are branched on, lowest first, so that dead ends show early."""

    FORCED = 0
    DECIDING_RULE = 1
    FAILING_RULE = 2
    DIFFERENCE_OF_TOTALS = 3
    TOTAL = 4


Branch = tuple[PartBox, "Goal"]
"""A smaller box, and what is left of the goal there."""


class Choice(NamedTuple):
    """The branches to try for a goal that is neither met nor impossible in a box."""

    urgency: Urgency
    branches: Iterable[Branch]
    residue: Hashable = None
    """A cache key for the remaining subproblem, or None. Equal keys have equal answers."""


class Goal(ABC):
    """A demand on a row, such as that it reaches some rule."""

    @abstractmethod
    def examine(self, box: PartBox) -> Settled | Choice: ...


def find_box(start: PartBox, goals: Iterable[Goal], budget: Budget) -> PartBox | None:
    """Find a box within `start` whose rows all meet every goal. None proves that no row does."""
    if not all(start):
        return None
    waiting: list[Iterator[tuple[PartBox, tuple[Goal, ...]]]] = [iter([(start, tuple(goals))])]
    tried: set[Hashable] = set()
    while waiting:
        node = next(waiting[-1], None)
        if node is None:
            waiting.pop()
            continue
        budget.spend()
        box, open_goals = node
        choices = _choices(box, open_goals)
        if choices is None:
            continue
        if not choices:
            return box
        residues = tuple(choice.residue for choice in choices.values())
        if None not in residues:  # Many ways of adding up points leave the same subproblem.
            if residues in tried:
                continue
            if len(tried) < _MAX_REMEMBERED:
                tried.add(residues)
        waiting.append(_children(choices))
    return None


def _choices(box: PartBox, goals: Iterable[Goal]) -> dict[Goal, Choice] | None:
    """Return the branches of each goal that is not yet met, or None if one is impossible."""
    choices = {}
    for goal in goals:
        verdict = goal.examine(box)
        if verdict is Settled.IMPOSSIBLE:
            return None
        if isinstance(verdict, Choice):
            choices[goal] = verdict
    return choices


def _children(choices: dict[Goal, Choice]) -> Iterator[tuple[PartBox, tuple[Goal, ...]]]:
    chosen = min(choices, key=lambda goal: choices[goal].urgency)
    for box, rest in choices[chosen].branches:
        yield box, tuple(rest if goal is chosen else goal for goal in choices)
