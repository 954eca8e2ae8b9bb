"""For a model that is not made of rules, rules that imitate it and how closely they do."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ruletree._base.findings import not_saved, saved_as
from ruletree._base.intervals import Estimate
from ruletree._base.wording import plural
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.checks.rules import AuditedRule, count_by_rule, rule_table
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.decisions.audited_model import MAX_CELLS_AT_ONCE, AuditedModel, used_inputs
from ruletree.decisions.settings import AuditSettings
from ruletree.importers.surrogate import N_QUERIES, imitate
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.rules.rule_set import RuleSet, rule_set_notes
from ruletree.model.sums.ensemble_schema import EnsembleSchema
from ruletree.pages.blocks import estimate_phrase
from ruletree.pages.page import Block, TableBlock
from ruletree.storage.files import model_json

SURROGATE_FILE = "imitation.json"
_MAX_RULE_LENGTH = 4


@dataclass(frozen=True, kw_only=True)
class GroupFidelity:
    feature: str
    group: str
    n_rows: int = saved_as("rows")
    agreement: Estimate


@dataclass(frozen=True, kw_only=True)
class SurrogateFidelity:
    """On the audited rows that the surrogate did not learn from."""

    n_rows: int = saved_as("rows")
    agreement: Estimate
    baseline: float
    """The agreement of always giving the model's commonest decision."""
    lines: tuple[AuditedRule, ...] = saved_as("rules")
    groups: tuple[GroupFidelity, ...]


@dataclass(frozen=True)
class Surrogate(Check):
    name = "surrogate"
    section = "A surrogate in rules"
    is_record = True
    json_path = ()

    rules: RuleSet | None = not_saved()
    fidelity: SurrogateFidelity | None = saved_as("imitation")

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        model = context.model
        is_readable = model.rules is not None or model.adapter.scorecard is not None
        if is_readable or not model.inputs or len(context.rows) < 2:
            return cls(None, None)
        is_held_out = np.ones(len(context.rows), bool)
        if not context.settings.has_training_rows:
            is_held_out[::2] = False  # It learns from every other audited row instead.
        if context.saved_surrogate is not None:
            rules = context.saved_surrogate
        elif context.training is not None:
            rules = _learn(context.training.model, context.training.rows.values, context.settings)
        else:
            rules = _learn(model, context.rows.values[~is_held_out], context.settings)
        return cls(rules, _fidelity(rules, context, is_held_out))

    def files(self) -> dict[str, bytes]:
        return {} if self.rules is None else {SURROGATE_FILE: model_json(self.rules)}

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        fidelity = self.fidelity
        if self.rules is None or fidelity is None:
            return []
        blocks: list[Block] = [
            "These rules are an imitation, not the model. No figure, reason or change elsewhere "
            f"in this audit comes from them. On {plural(fidelity.n_rows, 'row')} that they did not "
            f"learn from, they agree with the model on {estimate_phrase(fidelity.agreement)}. "
            f"Always giving its commonest decision agrees on {fidelity.baseline:.1%}.",
            *rule_table(self.rules, fidelity.lines, "The model agrees", labels),
            *rule_set_notes(self.rules.renamed(labels)),
        ]
        if fidelity.groups:
            header = ["Groups by", "Group", "Rows", "The model agrees"]
            lines = [
                [labels(line.feature), line.group, f"{line.n_rows:,}", f"{line.agreement:.1%}"]
                for line in fidelity.groups
            ]
            blocks.append(TableBlock(header, lines, "Fidelity in each group", n_prose_columns=2))
        return blocks


def _learn(model: AuditedModel, values: np.ndarray, settings: AuditSettings) -> RuleSet:
    values = _in_whole_days(values, model.schema)
    return imitate(
        model.decide_encoded,
        model.schema.for_rules() if isinstance(model.schema, EnsembleSchema) else model.schema,
        replace(settings.audited_target, imitates=model.adapter.name),
        Rows(values),
        model.decide_encoded(values),
        columns=used_inputs(model, values) or model.inputs,
        n_queries=min(N_QUERIES, MAX_CELLS_AT_ONCE // values.shape[1]),
        max_rule_length=_MAX_RULE_LENGTH,
    )


def _in_whole_days(values: np.ndarray, schema: Schema) -> np.ndarray:
    """A foreign model gets the time of day, but rules know none."""
    is_date = [column.is_date for column in schema.columns]
    return np.where(is_date, np.floor(values), values)


def _fidelity(rules: RuleSet, context: AuditContext, is_held_out: np.ndarray) -> SurrogateFidelity:
    if isinstance(context.model.schema, EnsembleSchema):  # The rules learnt from its reading.
        rows = context.rows
    else:
        rows = rules.schema.encode(context.table, rules.used_columns, warns=False)
    deciding_rules = rules.deciding_rules(rows)
    decided = context.decisions.decided
    agrees = (
        context.settings.audited_target.codes(rules.rule_predictions)[deciding_rules] == decided
    )
    groups = []
    for grouping in context.groupings:
        codes = np.where(is_held_out, grouping.codes, -1)
        groups += [
            GroupFidelity(
                feature=grouping.name,
                group=label,
                n_rows=int(np.sum(codes == code)),
                agreement=context.decisions.rate(agrees, codes == code),
            )
            for code, label in enumerate(grouping.group_names)
        ]
    n_rows = int(is_held_out.sum())
    counted = count_by_rule(
        rules, deciding_rules[is_held_out], agrees[is_held_out], context.design[is_held_out]
    )
    return SurrogateFidelity(
        n_rows=n_rows,
        agreement=context.decisions.rate(agrees, is_held_out),
        baseline=float(np.bincount(decided[is_held_out]).max() / n_rows),
        lines=tuple(replace(line, agreement=share) for line, share in counted),
        groups=tuple(groups),
    )
