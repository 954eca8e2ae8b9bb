"""Whether a sensitive column alone can change a decision: a proof, or a pair of rows."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from ruletree._base.findings import not_saved, wording
from ruletree._base.wording import Label, join_words
from ruletree.checks.base import GroupCheck
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.importers.proving import as_the_models_take, assumptions_for
from ruletree.importers.rebuilding import quietly
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.core.form import Form
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.sums.ensemble import Ensemble
from ruletree.pages.page import Block, Items
from ruletree.proofs.earlier_calls import EnsembleVariation, space_of
from ruletree.proofs.questions import Variation, is_provable, provable_of
from ruletree.proofs.refuting import Answer, RealRows, Refutation, Sample, settle, value_phrase
from ruletree.proofs.search import Budget
from ruletree.proofs.sums.portfolio import STEPS_BEFORE_SOLVER
from ruletree.proofs.sums.solver import SOLVER_ADVICE, has_solver, solver_version

_STEPS_WITH_SOLVER = 1_500_000
_SOLVER = "ortools"


@dataclass(frozen=True, kw_only=True)
class Effect(CodedWarning):
    code = "sensitive_effect"
    feature: str = not_saved()
    verdict: Literal["can", "never", "unknown"]
    """Whether the column alone can change a decision."""
    evidence: str = wording()
    """The pair of rows, or what the proof assumed, or why there is neither."""
    needed_solver: bool = not_saved()

    def text(self, labels: ColumnLabels) -> str:
        name = labels.quoted(self.feature)
        return {
            "can": f"{name} alone can change a decision.",
            "never": f"Proved: {name} alone never changes a decision, for any possible row.",
            "unknown": f"Left out: whether {name} alone can change a decision.",
        }[self.verdict]


@dataclass(frozen=True)
class FeatureEffect:
    alone: Effect | None
    """None if the model does not see the column, or is not of a kind that can be proved."""


@dataclass(frozen=True)
class SensitiveEffect(GroupCheck):
    name = "sensitive_effect"

    features: tuple[FeatureEffect, ...]
    is_ensemble: bool

    @classmethod
    def why_not_repeatable(cls, versions: Mapping[str, str]) -> str | None:
        if versions.get(_SOLVER, solver_version()) == solver_version():
            return None
        return (
            f"as the audit's OR-Tools was {versions[_SOLVER]}, and here it is {solver_version()}."
        )

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        model = _provable(context)
        names = [grouping.name for grouping in context.groupings]
        effects = (
            _effect(model, name, context)
            if model is not None and _sees(model, name, context)
            else None
            for name in names
        )
        return cls(tuple(map(FeatureEffect, effects)), isinstance(model, Ensemble))

    @property
    def _effects(self) -> list[Effect]:
        return [feature.alone for feature in self.features if feature.alone is not None]

    def library_versions(self) -> dict[str, str]:
        is_needed = any(effect.needed_solver for effect in self._effects)
        return {_SOLVER: solver_version()} if is_needed else {}

    def warnings(self) -> list[CodedWarning]:
        return [effect for effect in self._effects if effect.verdict == "can"]

    def summary(self, settings: AuditSettings, labels: ColumnLabels) -> list[str]:
        return [effect.text(labels) for effect in self._effects if effect.verdict != "can"]

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        texts = [f"{effect.text(labels)} {effect.evidence}".strip() for effect in self._effects]
        is_settled = all(effect.verdict != "unknown" for effect in self._effects)
        if texts and self.is_ensemble and is_settled and not has_solver():
            texts.append("The solver extra is not installed, but nothing was left out for that.")
        return [Items(texts)]


def _provable(context: AuditContext) -> Form | None:
    model = context.model
    if model.as_sum is not None:
        return model.as_sum.model
    predictor = model.adapter.predictor
    return provable_of(predictor, "audit") if is_provable(predictor) else None


def _sees(model: Form, name: str, context: AuditContext) -> bool:
    """A booster is given every column. Rules name theirs, so the others need no proof."""
    if isinstance(model, Ensemble):
        schema = context.model.schema if context.model.original is None else model.schema
        return name in schema.positions and not schema[name].is_dropped
    return model.schema.positions.get(name) in model.used_columns


def _effect(model: Form, name: str, context: AuditContext) -> Effect:
    unknown = Effect(feature=name, verdict="unknown", evidence="", needed_solver=False)
    if model.schema[name].is_dropped:  # No tree tests it, so its categories were not saved.
        return replace(unknown, verdict="never")
    cut_off = context.model.policy.cut_off
    if cut_off is not None and not (isinstance(model, Ensemble) and len(model.target.classes) == 2):
        why = (
            "With a threshold of the audit's, that is settled only for an ensemble of two classes."
        )
        return replace(unknown, evidence=why)
    space = space_of(model.schema, [model], also=[name])
    question: Variation
    if isinstance(model, Ensemble):
        question = EnsembleVariation(model, name, space, operator.ne, is_ordinal=False)
        question.threshold = None if cut_off is None else (cut_off.positive, cut_off.threshold)
    else:
        question = Variation(model, name, space, operator.ne, is_ordinal=False)
    originals = [] if context.model.original is None else [context.model.original]
    assumptions = assumptions_for(model.schema, None, False, originals)
    needed = [column.name for column in model.needed_columns]
    sample = Sample(
        question.space, RealRows.of(context.table, model.schema, needed), complete_rows=False
    )

    def answer_within(steps: int) -> Answer:
        return quietly(
            settle, question, sample, assumptions.domain(question.space), Budget(steps=steps)
        )

    answer = answer_within(STEPS_BEFORE_SOLVER)
    effect = replace(unknown, needed_solver=answer.is_out_of_budget and isinstance(model, Ensemble))
    if effect.needed_solver and not has_solver():
        return replace(effect, evidence=SOLVER_ADVICE)
    if effect.needed_solver:
        answer = answer_within(_STEPS_WITH_SOLVER)
    if answer.refutation is not None:
        as_the_models_take(answer.refutation.frame, None, originals)  # The original scores it.
        return replace(
            effect,
            verdict="can",
            evidence=_pair_text(answer.refutation, question, name, context.settings.column_labels),
        )
    if answer.holds:
        texts = assumptions.texts(answer.whole_columns)
        return replace(
            effect, verdict="never", evidence=f"Assumed: {'; '.join(texts)}." if texts else ""
        )
    why = (
        "The search reached its limit."
        if answer.is_out_of_budget
        else "The tree blends its leaves."
    )
    return replace(effect, evidence=why)


def _pair_text(refutation: Refutation, question: Variation, name: str, labels: ColumnLabels) -> str:
    """It names the audited row, and gives only the values that are not that row's."""
    (model,) = question.models
    frame = refutation.frame
    decisions: list[Label] = question.decide(model, quietly(model.encode, frame)).tolist()
    schema = labels.shown_schema(model.schema)

    def value_text(column: str, row: int) -> str:
        value = labels.value(column, frame[column].iloc[row])
        return f"{labels(column)} {value_phrase(value, schema[labels(column)])}"

    values = [value_text(name, row) for row in (0, 1)]
    outcomes = [labels.outcome_text(decision) for decision in decisions]
    sentence = (
        f"With {values[0]} a row gets {outcomes[0]}, and with {values[1]} the same "
        f"row gets {outcomes[1]}. Otherwise it is the audited row {refutation.near}"
    )
    if refutation.changed:
        changed = [value_text(column, 0) for column in refutation.changed]
        sentence += f", but with {join_words(changed, 'and')}"
    return f"{sentence}."
