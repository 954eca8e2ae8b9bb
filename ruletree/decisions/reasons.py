"""The principal reasons for adverse decisions, from the real model.

A column's share is its Shapley value: how much the model's leaning to the adverse decision rises,
on average, when the person's value replaces that of a favourably treated reference row.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ruletree._base.wording import Label, join_words, label_text, one_line
from ruletree.columns.rows import Rows
from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.reference import Reference
from ruletree.decisions.usual_values import UsualValue
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.model.core.rule import Rule

MAX_REASONS = 4
_MIN_SHARE = 0.02

ReasonCodes = Mapping[str, Sequence[str]]
"""By the lender's wording, the columns that it stands for."""


@dataclass(frozen=True)
class Reason:
    """A column whose value counted against a person.

    Attributes:
        column: The column's name, or the wording of its reason code. None only if the model decides
            adversely whatever the values.
        value: The person's own value, or None if it is missing. None for a reason code.
        share: The column's part of all that pushes towards the adverse decision.
        detail: For rules and trees, the condition that the value passes or fails, and for a
            scorecard also its points. For other models, what is usual in favourable decisions.
            For a reason code, the person's values in its columns that count against them.
        is_code: Whether it is one of `reason_codes`.
    """

    column: str | None
    value: Label | None
    share: float
    detail: str
    is_code: bool = False

    def text(self, labels: ColumnLabels) -> str:
        if self.column is None:
            return self.detail
        stated = f"{one_line(labels(self.column))} is {shown_text(labels, self.column, self.value)}"
        if self.is_code:
            stated = one_line(self.column)
        return f"{stated} ({self.detail})" if self.detail else stated

    def __str__(self) -> str:
        return self.text(NO_LABELS)


def columns_of(rule: Rule) -> list[str]:
    return list(dict.fromkeys(condition.column for condition in rule.conditions))


def value_text(value: Label | None) -> str:
    return "missing" if value is None else label_text(value)


def shown_text(labels: ColumnLabels, name: str, value: Label | None) -> str:
    """As `value_text`, by its label if it has one."""
    return value_text(None if value is None else labels.value(name, value))


_NO_REASON = Reason(
    None, None, 1.0, "No value of this row sets it apart from the rows that it is compared with."
)


@dataclass(frozen=True, eq=False)
class ReasonFinder(ABC):
    """A `model` that its methods take is the reference's, or one that knows more categories."""

    reference: Reference
    codes: ReasonCodes
    labels: ColumnLabels

    is_exact: ClassVar[bool]

    @property
    @abstractmethod
    def n_references(self) -> int: ...

    @property
    @abstractmethod
    def block_size(self) -> int:
        """How many rows `shapley_values` should be given at once."""

    @abstractmethod
    def shapley_values(self, model: AuditedModel, values: np.ndarray) -> np.ndarray:
        """For each row, one for each of the model's inputs, towards the adverse decision."""

    @abstractmethod
    def _details(self, model: AuditedModel, values: np.ndarray) -> Sequence[dict[str, str] | None]:
        """For each row that rules decide, the columns that can be reasons, and what to say."""

    def reasons(
        self,
        model: AuditedModel,
        rows: Rows,
        positions: np.ndarray,
        progress: Callable[[float], None] | None = None,
    ) -> list[list[Reason]]:
        """For the rows at these positions."""
        found: list[list[Reason]] = []
        for start in range(0, len(positions), self.block_size):
            block = positions[start : start + self.block_size]
            shapley_values = self.shapley_values(model, rows.values[block])
            found += self.reasons_from(shapley_values, model, rows, block)
            if progress:
                progress(len(found) / len(positions))
        return found

    def reasons_from(
        self, shapley_values: np.ndarray, model: AuditedModel, rows: Rows, positions: np.ndarray
    ) -> list[list[Reason]]:
        """The same, for a caller that has those rows' Shapley values already."""
        found = []
        details = self._details(model, rows.values[positions])
        for row, own, texts in zip(
            positions.tolist(), shapley_values.round(12), details, strict=True
        ):
            values = model.schema.decode(rows, row, model.inputs)
            found.append(
                self._principal(values, dict(zip(values, own.tolist(), strict=True)), texts)
            )
        return found

    @cached_property
    def _usual_values(self) -> dict[str, UsualValue]:
        model, favoured = self.reference.model, self.reference.favoured
        columns = model.schema.columns
        return {columns[i].name: UsualValue.of(columns[i], favoured[:, i]) for i in model.inputs}

    def _principal(
        self,
        values: dict[str, Label | None],
        rises: dict[str, float],
        details: dict[str, str] | None,
    ) -> list[Reason]:
        """The weightiest of the columns that count against the person, or of their codes."""
        against = [name for name in rises if rises[name] > 0] if details is None else details
        coded = {name for names in self.codes.values() for name in names}
        weights = {name: rise for name, rise in rises.items() if name not in coded}
        weights |= {
            code: sum(rises.get(name, 0) for name in own) for code, own in self.codes.items()
        }
        total = sum(weight for weight in weights.values() if weight > 0) or 1.0
        reasons: list[Reason] = []
        for name in sorted(weights, key=lambda name: -weights[name]):
            share = max(weights[name], 0.0) / total
            if len(reasons) == MAX_REASONS or (reasons and share < _MIN_SHARE):
                break
            if name in self.codes:
                cited = [column for column in self.codes[name] if column in against]
                if cited and (share > 0 or details is not None):
                    reasons.append(Reason(name, None, share, self._cited(cited, values), True))
            elif name in against:
                usual = self._usual_values[name]
                detail = (
                    usual.detail(values[name], self.labels) if details is None else details[name]
                )
                reasons.append(Reason(name, values[name], share, detail))
        return reasons or [_NO_REASON]

    def _cited(self, names: Sequence[str], values: dict[str, Label | None]) -> str:
        texts = (
            f"{one_line(self.labels(name))} is {shown_text(self.labels, name, values[name])}"
            for name in names
        )
        return join_words(texts, "and")
