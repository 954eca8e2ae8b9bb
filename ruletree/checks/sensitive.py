"""How a sensitive feature can reach the model: as a column that it is given, or through a proxy."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ruletree._base.findings import not_saved, saved_as, wording
from ruletree._base.wording import join_words
from ruletree.checks.audit_context import AuditContext, GroupCheck
from ruletree.checks.base import Alert
from ruletree.importers.proving import as_the_models_take, assumptions_for
from ruletree.measures.drift import homogeneity_p_value
from ruletree.measures.groupings import Grouping
from ruletree.model.core.form import Form
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.sums.imported import ImportedModel
from ruletree.model.sums.linear import LinearModel
from ruletree.pages.page import Block, Cell, Items, TableBlock
from ruletree.proofs.proving import settle_invariance
from ruletree.proofs.questions import is_provable, provable_of
from ruletree.proofs.refuting import Answer, Refutation, value_phrase
from ruletree.proofs.search import Budget
from ruletree.proofs.sums.portfolio import STEPS_BEFORE_SOLVER
from ruletree.proofs.sums.solver import SOLVER_ADVICE, has_solver, solver_version

_MAX_LISTED_RULES = 10
_STEPS_WITH_SOLVER = 1_500_000
_SOLVER = "ortools"
_PROXY_LEVEL = 0.01
_MIN_STRENGTH = 0.25  # Cohen's h of 0.5, which by custom is a medium effect.
_MIN_ROWS = 5
_N_FOLDS = 10
_N_RANKED = 3


@dataclass(frozen=True)
class FeatureUse:
    """Whether a sensitive column is an input, and the 1-based numbers of rules that test it."""

    is_input: bool
    used_by_rules: tuple[int, ...]

    def text(self, name: str) -> str:
        numbers = [str(number) for number in self.used_by_rules]
        if len(numbers) > _MAX_LISTED_RULES:
            numbers[_MAX_LISTED_RULES:] = ["others"]
        use = f"tested by rule {join_words(numbers, 'and')}" if numbers else "given to the model"
        return f"The sensitive column {name} is {use}."


class SensitiveUse(GroupCheck[FeatureUse]):
    """Whether the model is given each sensitive feature, and which of its rules test it."""

    name = "sensitive_use"

    @classmethod
    def examine(cls, grouping: Grouping, context: AuditContext) -> FeatureUse:
        model, form = context.model, context.adapter.form
        numbers = tuple(
            number
            for number, rule in enumerate(() if form is None else form.listed_rules, 1)
            if any(condition.column == grouping.name for condition in rule.conditions)
        )
        return FeatureUse(model.schema.positions.get(grouping.name) in model.inputs, numbers)

    def warnings(self, context: AuditContext) -> list[Alert]:
        return [
            Alert("sensitive_input", use.text(context.labels.quoted(name)))
            for name, use in self.by_feature(context)
            if use.is_input
        ]


@dataclass(frozen=True)
class Effect:
    """Whether one column alone can change a decision."""

    verdict: Literal["can", "never", "unknown"]
    evidence: str = wording()
    """In words: the counterexample, or the proof's assumptions, or why the verdict is unknown."""
    needed_solver: bool = not_saved()
    """Whether the built-in search ran out of steps, so that the verdict depends on OR-Tools."""

    def text(self, name: str) -> str:
        return {
            "can": f"{name} alone can change a decision.",
            "never": f"Proved: {name} alone never changes a decision, for any possible row.",
            "unknown": f"Left out: whether {name} alone can change a decision.",
        }[self.verdict]


class SensitiveEffect(GroupCheck[Effect | None]):
    """Whether a sensitive column alone can change a decision: a proof, or a pair of rows.

    A column has no finding if the model does not see it, or is not of a kind that can be proved.
    """

    name = "sensitive_effect"
    key = "alone"

    @classmethod
    def why_not_repeatable(cls, versions: Mapping[str, str]) -> str | None:
        here = solver_version()
        if versions.get(_SOLVER, here) == here:
            return None
        return f"as the audit's OR-Tools was {versions[_SOLVER]}, and here it is {here}."

    @classmethod
    def examine(cls, grouping: Grouping, context: AuditContext) -> Effect | None:
        model, name = _provable(context), grouping.name
        if model is None or not _sees(model, name, context):
            return None
        return _effect(model, name, context)

    def _effects(self, context: AuditContext) -> list[tuple[Effect, str]]:
        found = self.by_feature(context)
        return [(one, one.text(context.labels.quoted(name))) for name, one in found if one]

    def library_versions(self) -> dict[str, str]:
        is_needed = any(effect and effect.needed_solver for effect in self.features)
        return {_SOLVER: solver_version()} if is_needed else {}

    def warnings(self, context: AuditContext) -> list[Alert]:
        found = self._effects(context)
        return [Alert("sensitive_effect", text) for one, text in found if one.verdict == "can"]

    def summary(self, context: AuditContext) -> list[str]:
        return [text for one, text in self._effects(context) if one.verdict != "can"]

    def blocks(self, context: AuditContext) -> list[Block]:
        found = self._effects(context)
        texts = [f"{text} {one.evidence}".strip() for one, text in found]
        is_settled = found and all(one.verdict != "unknown" for one, _ in found)
        if is_settled and context.ensemble is not None and not has_solver():
            texts.append("The solver extra is not installed, but nothing was left out for that.")
        return [Items(texts)]


def _provable(context: AuditContext) -> Form | None:
    model = context.model
    if model.as_sum is not None:
        return model.as_sum.model
    predictor = model.adapter.predictor
    return provable_of(predictor, "audit") if is_provable(predictor) else None


def _sees(model: Form, name: str, context: AuditContext) -> bool:
    """Say whether a column is among an ensemble's inputs, or is tested by another model's rules."""
    if isinstance(model, ImportedModel):
        schema = context.model.schema if context.model.original is None else model.schema
        return name in schema.positions and not schema[name].is_dropped
    return model.schema.positions.get(name) in model.used_columns


def _effect(model: Form, name: str, context: AuditContext) -> Effect:
    """Prove that the column alone never changes a decision, or find two rows where it does."""
    if model.schema[name].is_dropped:  # No tree tests it, so its categories were not saved.
        return Effect("never", "", False)
    cut_off, is_ensemble = context.model.policy.cut_off, isinstance(model, ImportedModel)
    if cut_off is not None and not (is_ensemble and len(model.target.classes) == 2):
        why = (
            "With a threshold of the audit's, that is settled only for an ensemble of two classes."
        )
        return Effect("unknown", why, False)
    originals = [] if context.model.original is None else [context.model.original]
    linear = [model] if isinstance(model, LinearModel) else []
    assumptions = assumptions_for(model.schema, None, False, originals, linear)

    def answer_within(steps: int) -> Answer:
        X, budget = context.measured.table, Budget(steps=steps)
        with warnings.catch_warnings(action="ignore"):
            return settle_invariance(model, name, X, assumptions, budget, cut_off)

    answer = answer_within(STEPS_BEFORE_SOLVER)
    if needs_solver := answer.is_out_of_budget and is_ensemble and not linear:
        if not has_solver():
            return Effect("unknown", SOLVER_ADVICE, needs_solver)
        answer = answer_within(_STEPS_WITH_SOLVER)
    if answer.refutation is not None:
        as_the_models_take(answer.refutation.frame, None, originals)  # The original scores it.
        pair = _pair_text(answer.refutation, model, name, context.labels)
        return Effect("can", pair, needs_solver)
    if answer.holds:
        texts = assumptions.texts(answer.whole_columns)
        return Effect("never", f"Assumed: {'; '.join(texts)}." if texts else "", needs_solver)
    if answer.is_out_of_budget:
        return Effect("unknown", "The search reached its limit.", needs_solver)
    why = "It comes down to a tie." if answer.is_a_tie else "The tree blends its leaves."
    return Effect("unknown", why, needs_solver)


def _pair_text(refutation: Refutation, model: Form, name: str, labels: ColumnLabels) -> str:
    """Describe a counterexample by naming an audited row, and the values that differ from it."""
    frame = refutation.frame
    schema = labels.shown_schema(model.schema)

    def value_text(column: str, row: int) -> str:
        value = labels.value(column, frame[column].iloc[row])
        return f"{labels(column)} {value_phrase(value, schema[labels(column)])}"

    values = [value_text(name, row) for row in (0, 1)]
    outcomes = [labels.outcome_text(decision) for decision in refutation.predictions]
    sentence = (
        f"With {values[0]} a row gets {outcomes[0]}, and with {values[1]} the same "
        f"row gets {outcomes[1]}. Otherwise it is the audited row {refutation.near}"
    )
    if refutation.changed:
        changed = [value_text(column, 0) for column in refutation.changed]
        sentence += f", but with {join_words(changed, 'and')}"
    return f"{sentence}."


@dataclass(frozen=True, kw_only=True)
class Marker:
    """How well a set of one column's values identifies one group. The values are not stored."""

    group: str
    column: str
    in_group: float
    """The share of the group's rows that have those values."""
    in_others: float
    strength: float
    is_proxy: bool

    def cells(self, labels: ColumnLabels) -> list[Cell]:
        verdict = "could be chance" if self.strength >= _MIN_STRENGTH else "weak"
        shares = f"{self.in_group:.0%}", f"{self.in_others:.0%}"
        verdict = "a proxy" if self.is_proxy else verdict
        return [self.group, labels(self.column), verdict, f"{self.strength:.2f}", *shares]


@dataclass(frozen=True)
class FeatureProxies:
    """The columns that say most about the groups of one feature."""

    markers: tuple[Marker, ...]
    """Each group's proxies and its three strongest columns, the strongest first."""
    strengths: Mapping[str, float] = saved_as("stand_ins")
    """Each proxy column's strength (0 is chance, 1 certain) for the group it best reveals."""

    def text(self, feature: str, labels: ColumnLabels) -> str:
        strongest = next(iter(self.strengths))
        marker = min(
            (own for own in self.markers if own.is_proxy and own.column == strongest),
            key=lambda own: own.in_others / own.in_group,
        )
        return (
            f"Proxy: {labels.quoted(feature)} can be told, at least partly, from "
            f"{labels.listed(self.strengths)}. By “{labels(strongest)}” alone one can pick out "
            f"{marker.in_group:.0%} of the group “{marker.group}”, along with "
            f"{marker.in_others:.0%} of the others."
        )


class Proxies(GroupCheck[FeatureProxies]):
    """Finds proxies: columns that reveal which group of a sensitive feature a row belongs to."""

    name = "proxies"
    version = 3

    @classmethod
    def examine(cls, grouping: Grouping, context: AuditContext) -> FeatureProxies:
        rows = context.one_row_each(context.measured)
        codes = tuple(np.array(grouping.codes)[rows].tolist())
        return find_proxies(replace(grouping, codes=codes), context.binned_columns)

    def warnings(self, context: AuditContext) -> list[Alert]:
        found = self.by_feature(context)
        return [
            Alert("proxy", one.text(name, context.labels)) for name, one in found if one.strengths
        ]

    def blocks(self, context: AuditContext) -> list[Block]:
        labels = context.labels
        header = ["Group", "Column", "It is", "Strength", "In the group", "In the others"]
        blocks: list[Block] = []
        for name, proxies in self.by_feature(context):
            feature = labels(name)
            caption = (
                f"The columns that say most about each group of {feature}, and how many rows have "
                "their telling values. A strength of 0 is chance, and 1 is certain"
            )
            lines = [marker.cells(labels) for marker in proxies.markers]
            blocks.append(
                TableBlock(header, lines, caption, n_prose_columns=3)
                if lines
                else f"No single column says anything about the groups of “{feature}”."
            )
        return blocks


def find_proxies(grouping: Grouping, bins: Mapping[str, np.ndarray]) -> FeatureProxies:
    """Find the columns that tell a group from all other rows. `bins` has each one's bin codes."""
    codes = np.array(grouping.codes)
    sizes = np.bincount(codes)
    tested = np.flatnonzero(np.minimum(sizes, len(codes) - sizes) >= _MIN_ROWS)
    if len(sizes) == 2:  # What marks one of them marks the other.
        tested = tested[tested == sizes.argmin()]
    names = sorted(bins.keys() - {grouping.name})
    folds = np.random.RandomState(0).permutation(len(codes)) % _N_FOLDS
    by_group: dict[int, list[Marker]] = {group: [] for group in tested.tolist()}
    for name in names:
        shape = _N_FOLDS, len(sizes), int(bins[name].max()) + 1
        # Rows are dealt to the folds by their group and bin, so that their order does not matter.
        cells = folds * shape[1] * shape[2] + np.sort(codes * shape[2] + bins[name])
        counts = np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)
        everyone = counts.sum(axis=1)
        for group, markers in by_group.items():
            sides = np.array([counts[:, group], everyone - counts[:, group]])
            in_group, in_others = _held_out_shares(sides)
            strength = float(_strength(in_group, in_others))
            is_proxy = strength >= _MIN_STRENGTH and (
                homogeneity_p_value(sides.sum(axis=1)) < _PROXY_LEVEL / len(names) / len(tested)
            )
            marker = Marker(
                group=grouping.group_names[group],
                column=name,
                in_group=in_group,
                in_others=in_others,
                strength=round(strength, 9),
                is_proxy=is_proxy,
            )
            markers.append(marker)
    kept = [
        marker
        for markers in by_group.values()
        for rank, marker in enumerate(sorted(markers, key=lambda own: -own.strength))
        if marker.is_proxy or (rank < _N_RANKED and marker.strength > 0)
    ]
    strengths: dict[str, float] = {}
    for marker in sorted(kept, key=lambda own: -own.strength):
        if marker.is_proxy:
            strengths.setdefault(marker.column, marker.strength)
    return FeatureProxies(tuple(kept), strengths)


def _held_out_shares(counts: np.ndarray) -> list[float]:
    """Cross-validate the shares of a group and of the others in the bins that best tell them apart.

    `counts` has the shape (2, folds, bins), with the group first and the others second. Each fold
    is counted in the bins that the other folds pick.
    """
    learnt = counts.sum(axis=1, keepdims=True) - counts
    sizes = np.maximum(learnt.sum(axis=2, keepdims=True), 1)
    # Each bin gets one more row at the overall rate, so that a few rows do not lead by luck.
    rates = (learnt[0] + sizes[0] / sizes.sum(axis=0)) / (learnt.sum(axis=0) + 1)
    order = np.argsort(-rates, axis=1, kind="stable")[None]
    shares = np.take_along_axis(learnt, order, axis=2).cumsum(axis=2) / sizes
    n_picked = _strength(shares[0], shares[1]).argmax(axis=1)
    held_out = np.take_along_axis(counts, order, axis=2).cumsum(axis=2)
    picked = held_out[:, np.arange(_N_FOLDS), n_picked].sum(axis=1)
    return (picked / counts.sum(axis=(1, 2))).tolist()


def _strength(share: np.ndarray | float, other: np.ndarray | float) -> np.ndarray:
    """Return the effect size sin(h / 2) of two shares, for Cohen's h. 26% against 2% is high."""
    return np.sqrt(share * (1 - other)) - np.sqrt(other * (1 - share))
