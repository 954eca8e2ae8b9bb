"""For a model that is made of rules, the rows that each one decides and how often it is right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ruletree._base.findings import not_saved, saved_as, saved_if_present, wording
from ruletree._base.intervals import Estimate, rate
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.wording import Label
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.rules.rule_set import DecidedByOneRule, RuleSet, rule_set_notes
from ruletree.model.sums.scorecard import Scorecard, points_text
from ruletree.pages.blocks import MAX_LISTED_RULES, conditions_cell, estimate_cell
from ruletree.pages.page import Block, Cell, TableBlock
from ruletree.pages.scorecard_section import card_blocks


@dataclass(frozen=True, kw_only=True)
class AuditedRule:
    rule: str
    conditions: str = wording()
    decision: Label
    """On a scorecard, the class that the rule's points speak for."""
    points: int | None = saved_if_present()
    n_rows: int = saved_as("rows")
    precision: Estimate | None = saved_if_present()
    """The share of its rows on which one of the model's own rules is right."""
    agreement: Estimate | None = saved_if_present()
    """The share on which a surrogate's rule agrees with the model."""


@dataclass(frozen=True, kw_only=True)
class RulePerformance(Check):
    name = "rules"
    section = "The rules"
    json_path = ()

    blends: bool = False
    lines: tuple[AuditedRule, ...] | None = saved_as("rules")
    rules: RuleSet | Scorecard | None = not_saved()

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        if card := context.model.adapter.scorecard:
            return cls(lines=_scorecard_lines(card, context), rules=card)
        model = context.model.adapter.readable
        decisions = context.decisions
        if model is None or decisions.deciding_rules is None:
            return cls(lines=None, rules=None)
        counted = count_by_rule(
            model,
            decisions.deciding_rules,
            decisions.is_right,
            decisions.design,
            decisions.has_outcome,
        )
        lines = []
        for (line, share), code in zip(counted, context.model.rule_decisions, strict=True):
            decision = "varies" if line.rule == "blend" else context.settings.classes[code]
            lines.append(replace(line, decision=decision, precision=share))
        return cls(blends=model.blends, lines=tuple(lines), rules=model.as_rules())

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        if self.rules is None or self.lines is None:
            return []
        if isinstance(self.rules, Scorecard):
            return _scorecard_blocks(self.rules, self.lines, settings, labels)
        notes = rule_set_notes(self.rules.renamed(labels))
        if self.blends:
            notes = [
                "A row with a missing value in a tested column is shared among leaves, and is "
                "counted on the last line."
            ]
        table = rule_table(self.rules, self.lines, "Right", labels)
        return ["The first rule that matches decides.", *table, *notes]


def _scorecard_lines(card: Scorecard, context: AuditContext) -> tuple[AuditedRule, ...]:
    """A row counts under every rule that it matches."""
    lines = []
    for number, (rule, points) in enumerate(zip(card.rules, card.points, strict=True), 1):
        decisions, is_met = context.decisions, rule.matches(context.rows, card.schema)
        is_right = decisions.actual == card.target.code(rule.prediction)
        line = AuditedRule(
            rule=str(number),
            conditions=conjunction_text(rule.conditions),
            decision=rule.prediction,
            points=points,
            n_rows=int(is_met.sum()),
            precision=decisions.rate(is_right, is_met & decisions.has_outcome),
        )
        lines.append(line)
    return tuple(lines)


def _scorecard_blocks(
    card: Scorecard, lines: Sequence[AuditedRule], settings: AuditSettings, labels: ColumnLabels
) -> list[Block]:
    blocks = card_blocks(card, labels)
    if settings.threshold is not None:
        blocks.insert(0, "This audit decides by its own threshold, and not by the card's cut-off.")
    if not lines:
        return blocks
    cells: list[list[Cell]] = [
        [
            line.rule,
            conditions_cell(line.rule, rule, labels),
            str(labels.outcome(line.decision)),
            points_text(points),
            f"{line.n_rows:,}",
            estimate_cell(line.precision or Estimate()),
        ]
        for rule, points, line in zip(card.rules, card.points, lines, strict=True)
    ]
    header = ["Rule", "If", "Speaks for", "Points", "Rows", "Of that class"]
    caption = "The same card, rule by rule, with the audited rows that match each"
    return [*blocks, TableBlock(header, cells, caption, n_prose_columns=3)]


def count_by_rule(
    model: DecidedByOneRule,
    deciding_rules: np.ndarray,
    is_hit: np.ndarray,
    design: SamplingDesign,
    is_judged: np.ndarray | None = None,
) -> list[tuple[AuditedRule, Estimate]]:
    """For each rule and the default, its line and the share of hits among its judged rows."""
    rules = model.as_rules().with_default
    sizes = np.bincount(deciding_rules, minlength=len(rules)).tolist()
    judged = np.arange(len(is_hit)) if is_judged is None else np.flatnonzero(is_judged)
    judged = judged[np.argsort(deciding_rules[judged], kind="stable")]
    by_rule = np.split(judged, np.searchsorted(deciding_rules[judged], np.arange(1, len(rules))))
    counted = []
    lines = zip(model.rule_names, rules, sizes, by_rule, strict=True)
    for name, rule, size, rows in lines:
        conditions = conjunction_text(rule.conditions)
        line = AuditedRule(rule=name, conditions=conditions, decision=rule.prediction, n_rows=size)
        counted.append((line, rate(is_hit[rows], design[rows])))
    return counted


def rule_table(
    rules: RuleSet, lines: Sequence[AuditedRule], share_heading: str, labels: ColumnLabels
) -> list[Block]:
    cells: list[list[Cell]] = [
        [
            line.rule,
            conditions_cell(line.rule, rule, labels),
            str(labels.outcome(line.decision)),
            f"{line.n_rows:,}",
            estimate_cell(line.precision or line.agreement or Estimate()),
        ]
        for rule, line in zip(rules.with_default[:MAX_LISTED_RULES], lines, strict=False)
    ]
    table = TableBlock(["Rule", "If", "Then", "Rows", share_heading], cells, n_prose_columns=3)
    if len(lines) <= MAX_LISTED_RULES:
        return [table]
    return [table, f"Only the first {MAX_LISTED_RULES} rules are listed here."]
