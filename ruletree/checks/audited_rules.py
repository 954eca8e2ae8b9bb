"""An audit's checks of rules: the model's own, or surrogate rules that imitate the model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ruletree._base.findings import not_saved, saved_as, saved_if_present, wording
from ruletree._base.intervals import Estimate
from ruletree._base.wording import Label, plural
from ruletree.checks.audit_context import AuditContext
from ruletree.checks.base import Check
from ruletree.checks.blocks import card_blocks, estimate_cell, rules_table
from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows
from ruletree.decisions.audited_model import MAX_CELLS_AT_ONCE, AuditedModel, used_inputs
from ruletree.decisions.settings import AuditSettings
from ruletree.importers.surrogate import imitate
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule, RuleSet, rule_set_notes
from ruletree.model.sums.card import points_text
from ruletree.model.sums.ensemble_schema import EnsembleSchema
from ruletree.pages.page import Block, Cell, TableBlock
from ruletree.storage.files import model_json

SURROGATE_FILE = "imitation.json"
# The imitation is only a sketch beside the real figures, so its search is a small one.
_MOST_REAL_ROWS = 8000
_N_QUERIES = 3000
_N_TREES = 3
_MAX_RULE_LENGTH = 4


@dataclass(frozen=True, kw_only=True)
class AuditedRule:
    """One rule of a model or of its surrogate, with its statistics on the audited rows."""

    rule: str
    conditions: str = wording()
    decision: Label
    """The class that the rule predicts or, on a scorecard, that its points favour."""
    points: int | None = saved_if_present()
    n_rows: int = saved_as("rows")
    precision: Estimate | None = saved_if_present()
    """For a rule of the model itself, the share of the rule's rows on which it is right."""
    agreement: Estimate | None = saved_if_present()
    """For a surrogate's rule, the share of the rule's rows on which it agrees with the model."""

    @staticmethod
    def of(name: str, rule: Rule, rows: np.ndarray) -> "AuditedRule":
        text = conjunction_text(rule.conditions)
        return AuditedRule(rule=name, conditions=text, decision=rule.prediction, n_rows=len(rows))

    def cells(self, labels: ColumnLabels) -> list[Cell]:
        points = [] if self.points is None else [points_text(self.points)]
        share = estimate_cell(self.precision or self.agreement or Estimate())
        return [str(labels.outcome(self.decision)), *points, f"{self.n_rows:,}", share]


@dataclass(frozen=True, kw_only=True)
class RulePerformance(Check[AuditContext]):
    """How many audited rows each rule decides (on a scorecard, matches), and its precision."""

    name = "rules"
    section = "The rules"
    json_path = ()

    blends: bool = False
    rules: tuple[AuditedRule, ...] | None

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        model, card, decisions = context.rule_model, context.card, context.decisions
        if model is None:
            return cls(rules=None)
        has_outcome, lines = decisions.has_outcome, []
        by_rule = model.rule_names, model.listed_rules, context.measured.rows_by_rule
        for index, (name, rule, rows) in enumerate(zip(*by_rule, strict=True)):
            line, judged = AuditedRule.of(name, rule, rows), rows[has_outcome[rows]]
            if card is None:  # The audit's own cut-off may decide otherwise than the rule reads.
                decision = decisions.labels[context.model.rule_decisions[index]]
                line = replace(line, decision="varies" if line.rule == "blend" else decision)
                is_right = decisions.is_right
            else:
                line = replace(line, points=card.points[index])
                is_right = decisions.actual == card.target.code(line.decision)
            lines.append(replace(line, precision=decisions.rate(is_right, judged)))
        return cls(blends=isinstance(model, DecidedByOneRule) and model.blends, rules=tuple(lines))

    def blocks(self, context: AuditContext) -> list[Block]:
        model, labels = context.rule_model, context.labels
        cells = [line.cells(labels) for line in self.rules or ()]
        if isinstance(model, DecidedByOneRule):
            notes = rule_set_notes(model.as_rules().renamed(labels))
            if self.blends:
                notes = [
                    "A row with a missing value in a tested column is shared among leaves, and is "
                    "counted on the last line."
                ]
            table = rules_table(model, labels, ["Then", "Rows", "Right"], cells)
            return ["The first rule that matches decides.", *table, *notes]
        if model is None:
            return []
        blocks = card_blocks(model, labels)
        if context.settings.threshold is not None:
            note = "This audit decides by its own threshold, and not by the card's cut-off."
            blocks.insert(0, note)
        header = ["Speaks for", "Points", "Rows", "Of that class"]
        opening = (
            "The same card, rule by rule, with the audited rows that match each. A line's points "
            "are the sum of the rules that it passes, and for a missing value also of its column's "
            "average."
        )
        table = [opening, *rules_table(model, labels, header, cells)] if cells else []
        return [*blocks, *model.renamed(labels).notes, *table]


@dataclass(frozen=True)
class GroupFidelity:
    """How often a surrogate agrees with the model in one group."""

    feature: str
    group: str
    rows: int
    agreement: Estimate


@dataclass(frozen=True, kw_only=True)
class SurrogateFidelity:
    """How often a surrogate agrees with the model, on audited rows that it did not learn from."""

    rows: int
    agreement: Estimate
    baseline: float
    """The agreement of always giving the model's commonest decision."""
    rules: tuple[AuditedRule, ...]
    groups: tuple[GroupFidelity, ...]

    @staticmethod
    def of(rules: RuleSet, context: AuditContext, is_held_out: np.ndarray) -> "SurrogateFidelity":
        rows, decisions = context.measured.rows, context.decisions
        # An ensemble's surrogate learnt from rows as the ensemble reads them, as these are.
        if not isinstance(context.model.schema, EnsembleSchema):
            rows = rules.schema.encode(context.measured.table, rules.used_columns, warns=False)
        agrees = context.adapter.target.codes(rules.predict_rows(rows)) == decisions.predicted
        by_rule = (at[is_held_out[at]] for at in rules.rows_by_rule(rows))
        n_rows = int(is_held_out.sum())
        return SurrogateFidelity(
            rows=n_rows,
            agreement=decisions.rate(agrees, is_held_out),
            baseline=float(np.bincount(decisions.predicted[is_held_out]).max() / n_rows),
            rules=tuple(
                replace(AuditedRule.of(name, rule, at), agreement=decisions.rate(agrees, at))
                for name, rule, at in zip(
                    rules.rule_names, rules.listed_rules, by_rule, strict=True
                )
            ),
            groups=tuple(
                GroupFidelity(grouping.name, group, int(at.sum()), decisions.rate(agrees, at))
                for grouping in context.groupings
                for group, at in grouping.members(is_held_out)
            ),
        )


@dataclass(frozen=True)
class Surrogate(Check[AuditContext]):
    """Rules learnt to imitate a model that has none, and how often they agree with the model."""

    name = "surrogate"
    section = "A surrogate in rules"
    is_record = True
    json_path = ()

    rules: RuleSet | None = not_saved()
    fidelity: SurrogateFidelity | None = saved_as("imitation")

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        model, audited, training = context.model, context.measured.rows, context.training
        if context.rule_model is not None or not model.inputs or len(audited) < 2:
            return cls(None, None)
        is_held_out = np.ones(len(audited), bool)
        if not context.settings.has_training_rows:
            is_held_out[::2] = False  # It learns from every other audited row instead.
        if context.saved_surrogate is not None:
            rules = context.saved_surrogate
        elif training is not None:
            rules = _learn(training.model, training.rows.values, context.settings)
        else:
            rules = _learn(model, audited.values[~is_held_out], context.settings)
        return cls(rules, SurrogateFidelity.of(rules, context, is_held_out))

    def files(self) -> dict[str, bytes]:
        return {} if self.rules is None else {SURROGATE_FILE: model_json(self.rules)}

    def blocks(self, context: AuditContext) -> list[Block]:
        fidelity, labels = self.fidelity, context.labels
        if self.rules is None or fidelity is None:
            return []
        cells = [line.cells(labels) for line in fidelity.rules]
        blocks: list[Block] = [
            "These rules are an imitation, not the model. No figure, reason or change elsewhere "
            f"in this audit comes from them. On {plural(fidelity.rows, 'row')} that they did not "
            f"learn from, they agree with the model on {fidelity.agreement.phrase()}. "
            f"Always giving its commonest decision agrees on {fidelity.baseline:.1%}.",
            *rules_table(self.rules, labels, ["Then", "Rows", "The model agrees"], cells),
            *rule_set_notes(self.rules.renamed(labels)),
        ]
        if fidelity.groups:
            header = ["Groups by", "Group", "Rows", "The model agrees"]
            lines = [
                [labels(line.feature), line.group, f"{line.rows:,}", f"{line.agreement:.1%}"]
                for line in fidelity.groups
            ]
            blocks.append(TableBlock(header, lines, "Fidelity in each group", n_prose_columns=2))
        return blocks


def _learn(model: AuditedModel, values: np.ndarray, settings: AuditSettings) -> RuleSet:
    """Learn rules that imitate the model on these rows and on synthetic rows made from them."""
    is_date = [column.is_date for column in model.schema.columns]
    values = values[np.argsort(row_hashes(Rows(values)), kind="stable")[:_MOST_REAL_ROWS]]
    values = np.where(is_date, np.floor(values), values)  # Rules know no time of day.
    return imitate(
        model.decide_encoded,
        model.schema.for_rules() if isinstance(model.schema, EnsembleSchema) else model.schema,
        replace(settings.audited_target, imitates=model.adapter.name),
        Rows(values),
        model.decide_encoded(values),
        columns=used_inputs(model, values) or model.inputs,
        n_queries=min(_N_QUERIES, MAX_CELLS_AT_ONCE // values.shape[1]),
        max_rule_length=_MAX_RULE_LENGTH,
        n_trees=_N_TREES,
    )
