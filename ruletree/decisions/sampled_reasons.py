"""Shapley values of any model, estimated from a sample of the reference rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ruletree.columns.rows import Rows
from ruletree.decisions.audited_model import MAX_CELLS_AT_ONCE, AuditedModel
from ruletree.decisions.reasons import ReasonFinder, columns_of
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.rule import Rule

MIN_REFERENCES = 32
MAX_REFERENCES = 256
_AFFORDABLE_SCORES = 4_000_000
_AFFORDABLE_CELLS = 400_000_000
_USUAL_ADVERSE_ROWS = 500


@dataclass(frozen=True, eq=False)
class SampledReasonFinder(ReasonFinder):
    sample_size: int | None = None
    """By default as many as are affordable."""

    is_exact = False

    @cached_property
    def n_references(self) -> int:
        if self.sample_size is not None:
            return self.sample_size
        reference = self.reference
        # With frozen rows, the sample must not depend on how many others are audited.
        n_rows = reference.is_adverse.sum() if reference.kind == "audited" else _USUAL_ADVERSE_ROWS
        scores_per_reference = 2 * (len(reference.model.inputs) + 1) * max(n_rows, 1)
        n_scores = min(_AFFORDABLE_SCORES, _AFFORDABLE_CELLS // reference.values.shape[1])
        return int(np.clip(n_scores // scores_per_reference, MIN_REFERENCES, MAX_REFERENCES))

    @cached_property
    def _paths(self) -> tuple[np.ndarray, np.ndarray]:
        chosen = self.reference.sample(self.n_references)
        return np.vstack([chosen, chosen]), paired_ranks(
            len(chosen), len(self.reference.model.inputs)
        )

    @property
    def block_size(self) -> int:
        cells_per_row = self._paths[0].size * (len(self.reference.model.inputs) + 1)
        return max(1, MAX_CELLS_AT_ONCE // cells_per_row)

    def shapley_values(self, model: AuditedModel, values: np.ndarray) -> np.ndarray:
        starts, ranks = self._paths
        ends = np.broadcast_to(values[:, None], (len(values), *starts.shape))
        return rises_along_paths(model, starts, ends, ranks).mean(axis=1)

    def _details(self, model: AuditedModel, values: np.ndarray) -> list[dict[str, str] | None]:
        return _rule_details(model, values, self.labels)


def paired_ranks(n_orders: int, n_inputs: int) -> np.ndarray:
    """Random orders of the inputs, then each backwards, which is exact for interactions of two."""
    random = np.random.RandomState(0)  # Its stream never changes, so an old audit can be verified.
    ranks = np.array([random.permutation(n_inputs) for _ in range(n_orders)]).reshape(n_orders, -1)
    return np.vstack([ranks, n_inputs - 1 - ranks])


def rises_along_paths(
    model: AuditedModel, starts: np.ndarray, ends: np.ndarray, ranks: np.ndarray
) -> np.ndarray:
    """For each set of ends, each path and each input, the rise in the score at that input's step.

    A path leads from its start to its end, one column at a time. With ranks (1, 0), the path from
    (a, b) to (A, B) is (a, b), (a, B), (A, B).
    """
    n_paths, n_columns = starts.shape
    n_steps = len(model.inputs) + 1
    all_ranks = np.full((n_paths, n_columns), n_steps)  # The other columns are never replaced.
    all_ranks[:, model.inputs] = ranks
    scores = np.empty((len(ends), n_paths * n_steps))
    block_size = max(1, MAX_CELLS_AT_ONCE // (len(ends) * n_columns))
    for start in range(0, n_paths * n_steps, block_size):
        points = np.arange(start, min(start + block_size, n_paths * n_steps))
        paths, steps = np.divmod(points, n_steps)
        mixed = np.where(all_ranks[paths] < steps[:, None], ends[:, paths], starts[paths])
        scores[:, points] = model.adverse_score(mixed.reshape(-1, n_columns)).reshape(len(ends), -1)
    rises = np.diff(scores.reshape(len(ends), n_paths, n_steps))
    return np.take_along_axis(rises, ranks[None], axis=2)


def _rule_details(
    model: AuditedModel, values: np.ndarray, labels: ColumnLabels
) -> list[dict[str, str] | None]:
    """For each row that rules decide, the columns that make the decision, and their conditions."""
    readable = model.adapter.readable
    if readable is None:
        return [None] * len(values)
    rules = readable.as_rules()
    deciding_rules = readable.deciding_rules(Rows(values))
    details: list[dict[str, str]] = [{} for _ in values]

    def note(is_noted: np.ndarray, column: str, text: str) -> None:
        for row in np.flatnonzero(is_noted):
            details[row].setdefault(column, text)

    for index in np.unique(deciding_rules[deciding_rules < len(rules)]).tolist():
        for condition in rules[index].conditions:
            when = _conditions_on(condition.column, rules[index], labels)
            note(deciding_rules == index, condition.column, f"rule {index + 1} applies when {when}")

    def fails(rule: Rule, name: str) -> np.ndarray:
        own, column = values[:, rules.schema.positions[name]], rules.schema[name]
        tests = [each.passes(own, column) for each in rule.conditions if each.column == name]
        return ~np.all(tests, axis=0)

    favourable = np.flatnonzero(~model.is_adverse_rule[:-1]).tolist()
    if readable.has_disjoint_rules:
        # A tree also refuses for a value off the row's path, if no favourable leaf allows that.
        tested = [columns_of(rules[index]) for index in favourable]
        for name in set(tested[0]).intersection(*tested) if tested else ():
            is_barred = np.all([fails(rules[index], name) for index in favourable], axis=0)
            note(is_barred, name, "every favourable rule needs another value")
        return [  # A blended row has no path.
            found if index < len(rules) else None
            for found, index in zip(details, deciding_rules, strict=True)
        ]
    # A list would refuse a row by every adverse rule that it meets before a favourable one. It
    # also does for what kept the row out of a favourable rule above the last of those.
    is_open = np.ones(len(values), bool)
    last_refusal = np.zeros(len(values), int)
    for index, rule in enumerate(rules.with_default):
        is_met = is_open & ~np.any([fails(rule, name) for name in columns_of(rule)], axis=0)
        if not model.is_adverse_rule[index]:
            is_open &= ~is_met
        elif is_met.any():
            last_refusal[is_met] = index
            for name in columns_of(rule):
                when = _conditions_on(name, rule, labels)
                note(is_met, name, f"rule {index + 1} also applies when {when}")
    for index in favourable:
        for name in columns_of(rules[index]) if index < last_refusal.max(initial=0) else ():
            text = f"rule {index + 1} would need {_conditions_on(name, rules[index], labels)}"
            note(fails(rules[index], name) & (last_refusal > index), name, text)
    return list(details)


def _conditions_on(column: str, rule: Rule, labels: ColumnLabels) -> str:
    return conjunction_text(
        each.renamed(labels) for each in rule.conditions if each.column == column
    )
