"""The exact Shapley values of a sum's raw score, against all the reference rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ruletree.columns.schema import Schema
from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.audited_sum import AuditedSum
from ruletree.decisions.reasons import ReasonFinder, columns_of
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.rule import Rule
from ruletree.model.sums.scorecard import Scorecard, points_text
from ruletree.proofs.sums.shapley import MAX_TESTS_OF_A_LEAF, shapley_values

_MAX_WORK = 2e11  # Tests of leaves times reference rows: about a minute.
_MAX_VALUES_AT_ONCE = 4_000_000


def has_exact_reasons(model: AuditedModel, n_references: int) -> bool:
    if model.as_sum is None:
        return False
    leaves = model.as_sum.form.leaves
    is_shallow = np.diff(leaves.starts).max(initial=0) <= MAX_TESTS_OF_A_LEAF
    return bool(is_shallow) and len(leaves.entries) * n_references <= _MAX_WORK


def exact_shapley_values(
    model: AuditedModel, points: np.ndarray, references: np.ndarray
) -> np.ndarray:
    """For points of the model's sum, with a column for each of the model's inputs."""
    own = model.as_sum
    assert own is not None
    places = np.searchsorted(model.inputs, own.positions_in(model.schema))
    values = np.zeros((len(points), len(model.inputs)))
    values[:, places] = shapley_values(own.form.leaves, own.gains, points, references)
    return values


@dataclass(frozen=True, eq=False)
class SumReasonFinder(ReasonFinder):
    is_exact = True

    @property
    def n_references(self) -> int:
        return len(self.reference.values)

    @property
    def block_size(self) -> int:
        return _MAX_VALUES_AT_ONCE // (len(self.reference.model.inputs) + 1) + 1

    @property
    def _sum(self) -> AuditedSum:
        assert self.reference.model.as_sum is not None
        return self.reference.model.as_sum

    @cached_property
    def _references(self) -> np.ndarray:
        return self._sum.points(self.reference.values, self.reference.model.schema)

    def shapley_values(self, model: AuditedModel, values: np.ndarray) -> np.ndarray:
        return exact_shapley_values(model, self._sum.points(values, model.schema), self._references)

    def _details(self, model: AuditedModel, values: np.ndarray) -> Sequence[dict[str, str] | None]:
        card = self._sum.model
        if not isinstance(card, Scorecard):
            return [None] * len(values)
        are_points_adverse = card.target.code(card.pos_label) == self._sum.adverse
        return _card_details(card, are_points_adverse, values, self.labels)


def _passes_by_column(rule: Rule, values: np.ndarray, schema: Schema) -> np.ndarray:
    """For each row and each of the rule's columns, whether it passes the conditions on that."""
    names = columns_of(rule)
    passes = np.ones((len(values), len(names)), bool)
    for condition in rule.conditions:
        name = condition.column
        column_values = values[:, schema.positions[name]]
        passes[:, names.index(name)] &= condition.passes(column_values, schema[name])
    return passes


def _card_details(
    card: Scorecard, are_points_adverse: bool, values: np.ndarray, labels: ColumnLabels
) -> list[dict[str, str]]:
    """For each row, by column, the adverse rules that it matches and the favourable ones it fails.

    A column that only meets part of an adverse rule has cost nothing, and so is never a reason.
    """
    texts: list[dict[str, list[str]]] = [{} for _ in values]
    for number, (rule, points) in enumerate(card.addends, 1):
        if points == 0:
            continue
        passes = _passes_by_column(rule, values, card.schema)
        if (points > 0) == are_points_adverse:
            verb = "gives"
            counts_against = passes & passes.all(axis=1, keepdims=True)
        else:
            verb = "would give"
            counts_against = ~passes
        worth = f"{points_text(points)} point{'' if abs(points) == 1 else 's'}"
        when = conjunction_text(rule.renamed(labels).conditions)
        text = f"rule {number} {verb} {worth} when {when}"
        names = columns_of(rule)
        for row, place in np.argwhere(counts_against).tolist():
            texts[row].setdefault(names[place], []).append(text)
    return [{name: "; ".join(found) for name, found in own.items()} for own in texts]
