"""How far the audited rows, their scores and their rules have moved from the training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ruletree._base.findings import saved_as
from ruletree._base.wording import plural
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.columns.rows import Rows, is_unknown
from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.drift import Stability
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import MAX_LISTED_RULES
from ruletree.pages.page import Block, TableBlock

_MODERATE = 0.1
_LARGE = 0.25
_LEVEL = 0.01
_MAX_LISTED_COLUMNS = 25


@dataclass(frozen=True)
class Shares:
    before: float
    after: float

    @staticmethod
    def of(before: np.ndarray, after: np.ndarray) -> "Shares":
        return Shares(float(np.mean(before)), float(np.mean(after)))

    def cells(self) -> list[str]:
        return [f"{self.before:.1%}", f"{self.after:.1%}"]


@dataclass(frozen=True)
class ColumnDrift:
    stability: Stability
    missing: Shares


@dataclass(frozen=True)
class LargeDrift(CodedWarning):
    code = "drift"
    column: str | None
    """None for the model's probability."""
    psi: float
    baseline: str

    def text(self, labels: ColumnLabels) -> str:
        what = "the model's probability" if self.column is None else labels.quoted(self.column)
        return (
            f"Drift: {what} has a population stability index of {self.psi:.2f} against the "
            f"{self.baseline} rows. From {_LARGE} on, that counts as large."
        )


@dataclass(frozen=True, kw_only=True)
class Drift(Check):
    """From the training rows, or without those, from the reference rows."""

    name = "drift"
    version = 2
    section = "Drift"
    needs_training_rows = True
    needs_reference = True

    baseline: str
    n_baseline_rows: int = saved_as("baseline_rows")
    adverse_rate: Shares
    score: Stability | None
    """Of the probability of the positive class, if the model gives any."""
    columns: dict[str, ColumnDrift]
    rules: dict[str, Shares]
    """How often each rule decides, or on a scorecard matches."""

    @classmethod
    def applies_to(cls, context: AuditContext) -> bool:
        return context.settings.has_training_rows or context.settings.reference != "audited"

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        earlier = context.training or context.reference
        model, before, after = earlier.model, earlier.rows, context.rows
        tested = (
            context.one_row_each(context.training) if context.training else slice(None),
            context.one_row_each(),
        )

        def stability_of(old: np.ndarray, new: np.ndarray, *, are_categories: bool) -> Stability:
            found = Stability.of(old, new, are_categories=are_categories)
            if context.settings.ids is None:
                return found
            test = Stability.of(old[tested[0]], new[tested[1]], are_categories=are_categories)
            return Stability(found.psi, test.p_value)

        columns = {}
        for position in sorted(set(context.columns) & set(earlier.columns)):
            column = model.schema.columns[position]
            if not column.is_dropped:
                old, new = before.column(position), after.column(position)
                stability = stability_of(old, new, are_categories=column.is_categorical)
                missing = Shares.of(*(np.isnan(own) & ~is_unknown(own) for own in (old, new)))
                columns[column.name] = ColumnDrift(stability, missing)
        score = None
        if context.decisions.risks is not None:
            # Both go the same way, so that a rule's probability is the same float on each side.
            old, new = (_risks(model, rows) for rows in (before, after))
            score = stability_of(old, new, are_categories=False)
        fired = zip(_firing(model, before).items(), _firing(model, after).values(), strict=True)
        return cls(
            baseline="reference" if context.training is None else "training",
            n_baseline_rows=len(before),
            adverse_rate=Shares.of(model.is_adverse(before.values), context.decisions.is_adverse),
            score=score,
            columns=columns,
            rules={name: Shares(old_share, new_share) for (name, old_share), new_share in fired},
        )

    def _size(self, stability: Stability) -> str:
        if stability.psi < _MODERATE:
            return "small"
        if stability.p_value >= _LEVEL / (len(self.columns) + 1):
            return "could be chance"
        return "moderate" if stability.psi < _LARGE else "large"

    def warnings(self) -> list[CodedWarning]:
        found: dict[str | None, Stability] = {} if self.score is None else {None: self.score}
        if self.baseline == "reference":  # Otherwise "overlap_and_shift" warns of the columns.
            found |= {name: column.stability for name, column in self.columns.items()}
        large = ((name, own) for name, own in found.items() if self._size(own) == "large")
        return [LargeDrift(name, stability.psi, self.baseline) for name, stability in large]

    def summary(self, settings: AuditSettings, labels: ColumnLabels) -> list[str]:
        return [
            f"Of the {plural(self.n_baseline_rows, f'{self.baseline} row')}, it gives the adverse "
            f"decision to {self.adverse_rate.before:.1%}."
        ]

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        ranked = sorted(self.columns.items(), key=lambda item: -item[1].stability.psi)
        lines = [
            [
                labels(name),
                self._size(own.stability),
                f"{own.stability.psi:.3f}",
                *own.missing.cells(),
            ]
            for name, own in ranked[:_MAX_LISTED_COLUMNS]
        ]
        if self.score is not None:
            cells = [self._size(self.score), f"{self.score.psi:.3f}", "", ""]
            lines.insert(0, ["The model's probability", *cells])
        blocks: list[Block] = [
            f"The population stability index compares the audited rows with the {self.baseline} "
            f"rows, by deciles or categories. By custom, under {_MODERATE} is small and over "
            f"{_LARGE} is large. A model is surer of rows that it was fitted on, which alone can "
            "move its probability.",
            TableBlock(
                ["Of", "Drift", "Index", f"Missing in {self.baseline} rows", "Missing now"],
                lines,
                n_prose_columns=2,
            ),
        ]
        if len(ranked) > _MAX_LISTED_COLUMNS:
            n_others = len(ranked) - _MAX_LISTED_COLUMNS
            blocks.append(
                f"findings.json also has the {plural(n_others, 'column')} that moved less."
            )
        if self.rules:
            lines = [[name, *shares.cells()] for name, shares in self.rules.items()]
            header = ["Rule", f"Of the {self.baseline} rows", "Of the audited rows"]
            blocks.append(TableBlock(header, lines[:MAX_LISTED_RULES], "How often each rule fires"))
        return blocks


def _risks(model: AuditedModel, rows: Rows) -> np.ndarray:
    probabilities = model.adapter.probabilities_encoded(rows.values)
    assert probabilities is not None
    return probabilities[:, model.policy.positive]


def _firing(model: AuditedModel, rows: Rows) -> dict[str, float]:
    """By the rule's name, its share of these rows."""
    if card := model.adapter.scorecard:
        shares = (float(rule.matches(rows, card.schema).mean()) for rule in card.rules)
        return {str(number): share for number, share in enumerate(shares, 1)}
    if (readable := model.adapter.readable) is None:
        return {}
    counts = np.bincount(readable.deciding_rules(rows), minlength=len(readable.rule_names))
    return dict(zip(readable.rule_names, (counts / len(rows)).tolist(), strict=True))
