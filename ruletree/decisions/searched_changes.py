"""Small changes that reverse any model's decision, by a beam search over observed values."""

from collections.abc import Callable

import numpy as np

from ruletree.decisions.audited_model import MAX_CELLS_AT_ONCE, AuditedModel
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.variables import MAX_CHANGES, Change, Picks, as_change

_BEAM_WIDTH = 8
_MAX_VARIABLES = 8
_NUMBERS_TRIED = 12
_CATEGORIES_TRIED = 200
_VALUES_REFINED = 64


def searched_changes(model: AuditedModel, limits: ChangeLimits, row: np.ndarray) -> list[Change]:
    """Up to three, smallest first."""
    return _BeamSearch(model, limits, row).run()


def ask_about_changes(
    ask: Callable[[np.ndarray], np.ndarray], row: np.ndarray, changes: list[Change]
) -> np.ndarray:
    """The answer for the row after each change, asked in blocks so that memory stays bounded."""
    block_size = max(1, MAX_CELLS_AT_ONCE // len(row))
    answers = []
    for start in range(0, len(changes), block_size):
        block = changes[start : start + block_size]
        rows = np.tile(row, (len(block), 1))
        for index, change in enumerate(block):
            rows[index, list(change)] = list(change.values())
        answers.append(ask(rows))
    return np.concatenate(answers)


class _BeamSearch:
    def __init__(self, model: AuditedModel, limits: ChangeLimits, row: np.ndarray) -> None:
        self._model = model
        self._row = row
        self._variables = limits.variables(row, model.inputs, limits.observed_numbers)

    def run(self) -> list[Change]:
        """Each round changes one more variable of the rows that lean least to the adverse side."""
        moves = self._moves()
        beam: list[Picks] = [{}]
        for _ in range(_MAX_VARIABLES):
            trials = [
                picks | {variable: option}
                for picks in beam
                for variable, option in moves
                if variable not in picks
            ]
            if not trials:
                break
            if found := self._successful(trials):
                best = _in_other_variables(sorted(found, key=self._size), 2 * MAX_CHANGES)
                shrunk = sorted(map(self._shrunk, best), key=self._size)
                return self._changes(_in_other_variables(shrunk, MAX_CHANGES))
            scores = ask_about_changes(self._model.adverse_score, self._row, self._changes(trials))
            ranked = [trials[index] for index in np.argsort(scores, kind="stable")]
            beam = _in_other_variables(ranked, _BEAM_WIDTH)
        return []

    def _changes(self, trials: list[Picks]) -> list[Change]:
        return [as_change(picks, self._variables) for picks in trials]

    def _successful(self, trials: list[Picks]) -> list[Picks]:
        is_adverse = ask_about_changes(self._model.is_adverse, self._row, self._changes(trials))
        return [trials[index] for index in np.flatnonzero(~is_adverse)]

    def _moves(self) -> list[tuple[int, int]]:
        """The single steps that the search is made of: a variable, and one of its options."""
        moves = []
        for index, variable in enumerate(self._variables):
            if variable.is_categorical:
                tried = np.arange(1, len(variable.options))[:_CATEGORIES_TRIED]
            else:
                tried = _evenly_spaced(1 + np.argsort(variable.options[1:, 0]), _NUMBERS_TRIED)
            moves += [(index, option) for option in tried.tolist()]
        return moves

    def _size(self, picks: Picks) -> tuple[int, float]:
        distance = sum(self._variables[index].distances[option] for index, option in picks.items())
        return len(picks), distance

    def _shrunk(self, picks: Picks) -> Picks:
        """With each variable put back, or moved as near to its own value as still reverses."""
        for variable in list(picks):
            picks = self._shrunk_in(variable, picks)
        return picks

    def _shrunk_in(self, variable: int, picks: Picks) -> Picks:
        nearer = np.arange(1, picks[variable])
        without = {other: option for other, option in picks.items() if other != variable}
        for _ in range(2):  # Coarsely, and then between the last two coarse values.
            tried = _evenly_spaced(nearer, _VALUES_REFINED)
            trials = [without, *(without | {variable: option} for option in tried.tolist())]
            if found := self._successful(trials):
                picks = found[0]
            if variable not in picks or len(tried) == len(nearer):
                break
            end = int(np.searchsorted(nearer, picks[variable]))
            two_steps = 2 * len(nearer) // _VALUES_REFINED + 2
            nearer = nearer[max(0, end - two_steps) : end]
        return picks


def _evenly_spaced(values: np.ndarray, count: int) -> np.ndarray:
    positions = np.linspace(0, len(values) - 1, min(count, len(values))).astype(int)
    return values[np.unique(positions)]


def _in_other_variables(trials: list[Picks], count: int) -> list[Picks]:
    """The first ones that do not just repeat the variables of an earlier one."""
    kept: list[Picks] = []
    for picks in trials:
        if len(kept) < count and not any(earlier.keys() <= picks.keys() for earlier in kept):
            kept.append(picks)
    return kept
