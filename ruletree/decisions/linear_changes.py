"""The smallest changes that reverse a linear model's decision, by integer programming.

Each move of a variable is a Boolean. A category has a move for each other category. A number has
one up and one down, to the nearest allowed value, and then a whole number of further steps.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ruletree.columns.column import ColumnKind
from ruletree.decisions.audited_model import AuditedModel, AuditedSum
from ruletree.decisions.change_limits import ChangeLimits, Variable
from ruletree.proofs.integer_programs import MAGNIFICATION, TOLERANCE, minimise

_MAX_TIES = 3

Change = dict[int, float]
"""A change to a row: the new encoded value, by column position."""


class _Move(NamedTuple):
    """One way to change a variable. `gains` are what that adds to each score."""

    variable: int
    values: Change
    gains: np.ndarray
    distance: float
    step: float = 0.0
    """What each further step adds to the number."""
    n_steps: float = 0.0
    step_gains: np.ndarray | float = 0.0
    step_distance: float = 0.0


class LinearSearch:
    """The search for one row's changes: fewest variables first, and then the least distance."""

    def __init__(
        self, own: AuditedSum, model: AuditedModel, limits: ChangeLimits, row: np.ndarray
    ) -> None:
        self._sum, self._limits, self._schema, self._row = own, limits, model.schema, row
        self._axis_of = {position: at for at, position in enumerate(own.positions_in(model.schema))}
        self._scores = own.model.link.base_values + self._added([*self._axis_of], row[None])[0]
        variables = limits.variables(row, sorted(self._axis_of), self._numbers)
        self._moves = [move for pair in enumerate(variables) for move in self._moves_of(*pair)]
        self._is_proved = True

    def _added(self, positions: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """Return what these columns of whole rows add to each score."""
        columns, added = self._schema.columns, np.zeros((len(rows), self._sum.model.link.n_scores))
        for at in filter(self._axis_of.__contains__, positions):
            added += self._sum.amounts(self._axis_of[at], rows[:, at], columns[at])
        return added

    def _is_sloped(self, position: int) -> bool:
        axis = self._sum.space.axes[self._axis_of[position]]
        return axis.column.kind is self._schema.columns[position].kind is ColumnKind.NUMBER

    def _numbers(self, position: int) -> np.ndarray:
        limits, axis = self._limits.columns[position], self._sum.space.axes[self._axis_of[position]]
        if self._is_sloped(position):
            return limits.ends_of_runs(self._row[position])
        return limits.numbers_in_parts(axis, skips_long_thresholds=False)

    def _moves_of(self, index: int, variable: Variable) -> list[_Move]:
        positions, options = variable.positions, variable.options
        rows = np.tile(self._row, (len(options), 1))
        rows[:, positions] = options
        gains = self._added(positions, rows) - self._added(positions, rows[:1])
        moves = [
            _Move(index, dict(zip(positions, values, strict=True)), own, distance)
            for values, own, distance in zip(
                options.tolist(), gains, variable.distances, strict=True
            )
        ]
        moves = [move for move in moves[1:] if np.isfinite(move.gains).all()]
        if variable.is_categorical or not moves or not self._is_sloped(position := positions[0]):
            return moves
        start = np.nan_to_num(self._row[position], nan=moves[0].values[position])
        runs = []
        for sign in -1, 1:
            if side := [move for move in moves if sign * (move.values[position] - start) >= 0]:
                near, far, step = side[0], side[-1], self._limits.columns[position].step
                n_steps = round(abs(far.values[position] - near.values[position]) / step)
                per_step = (far.gains - near.gains, far.distance - near.distance)
                further = (own / max(n_steps, 1) for own in per_step)
                runs.append(_Move(*near[:4], sign * step, n_steps, *further))
        return runs

    def run(self, most: int) -> tuple[list[Change], bool]:
        """Return the changes, and whether the first is proved the smallest or none to exist."""
        lowered, adverse = self._sum.lowered, self._sum.policy.adverse
        leads = [
            lowered.lead(code, adverse) for code in range(len(lowered.labels)) if code != adverse
        ]
        found: list[Change] = []
        earlier: list[set[int]] = []
        is_proved = True
        while len(found) < most:
            ways = [way for lead in leads if (way := self._best(*lead[:2], earlier))]
            is_proved = is_proved if found else self._is_proved
            if not ways:
                break
            best = min(ways, key=lambda way: (len(way), sum(move.distance for move in way)))
            earlier.append({move.variable for move in best})
            values = sorted(pair for move in best for pair in move.values.items())
            found.append({at: value for at, value in values if value != self._row[at]})
        return found, is_proved

    def _best(self, weights: np.ndarray, least: float, earlier: list[set[int]]) -> list[_Move]:
        """Find the best moves that raise the weighted scores to `least`, and then succeed."""
        needed = least - weights @ self._scores
        helpful = [own for own in self._moves if self._most_gained(own, weights) > 0]
        for _ in range(_MAX_TIES):
            way = self._solve(helpful, weights, needed, earlier) if helpful else []
            gains = sum((move.gains for move in way), 0 * self._scores)
            if not way or not self._sum.is_adverse_with((self._scores + gains)[None]):
                return way
            # It was a tie, which the model refuses.
            needed = max(needed, weights @ gains) + 30 * TOLERANCE * max(1, abs(needed))
        self._is_proved = False
        return []

    @staticmethod
    def _most_gained(move: _Move, weights: np.ndarray) -> float:
        return weights @ move.gains + move.n_steps * max(np.sum(weights * move.step_gains), 0)

    def _solve(
        self, moves: list[_Move], weights: np.ndarray, needed: float, earlier: list[set[int]]
    ) -> list[_Move]:
        """Solve for a Boolean for each move, and then for each one's number of further steps."""
        gains = np.array([weights @ move.gains for move in moves])
        step_gains = np.array([np.sum(weights * move.step_gains) for move in moves])
        with np.errstate(divide="ignore", invalid="ignore"):  # No move needs more than these.
            enough = np.where(step_gains > 0, np.ceil((needed - gains) / step_gains) + 1, 0)
        most = np.clip(enough, 0, [move.n_steps for move in moves])
        distances, step_distances = np.transpose(
            [(own.distance, own.step_distance) for own in moves]
        )
        variables = np.array([move.variable for move in moves])
        groups = [{variable} for variable in np.unique(variables)] + earlier
        members = np.array([np.isin(variables, list(group)) for group in groups], float)
        allowed = [1] * (len(groups) - len(earlier)) + [len(group) - 1 for group in earlier]
        counts = np.append(np.ones(len(moves)), 0 * most)
        constraints: list[tuple[Any, Any, Any]] = [
            (np.append(gains, step_gains) * MAGNIFICATION, needed * MAGNIFICATION, np.inf),
            (counts, 1, np.inf),  # A row that ties has still to move.
            (np.hstack([members, 0 * members]), 0, allowed),
            (np.hstack([np.diag(most), -np.eye(len(moves))]), 0, np.inf),
        ]
        bounds = 0, np.append(np.ones(len(moves)), most)
        # Fewer variables come first, so they are counted in a round of their own.
        for costs in counts, np.append(distances, step_distances):
            found, is_complete = minimise(costs * MAGNIFICATION, 1 + 0 * costs, bounds, constraints)
            self._is_proved &= is_complete
            if found is None:
                return []
            is_made, n_steps = np.rint(found).reshape(2, -1)
            constraints.append((counts, 0, is_made.sum()))
        return [self._after(moves[at], n_steps[at]) for at in np.flatnonzero(is_made)]

    def _after(self, move: _Move, n_steps: float) -> _Move:
        """Return the move with so many further steps."""
        if not n_steps:
            return move
        ((position, value),) = move.values.items()
        return move._replace(
            values={position: self._limits.columns[position].rounded(value + n_steps * move.step)},
            gains=move.gains + n_steps * move.step_gains,
            distance=move.distance + n_steps * move.step_distance,
        )
