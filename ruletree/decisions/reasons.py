"""The principal reasons for adverse decisions, ranked by the real model's Shapley values.

A column's Shapley value is how much the model's score for the adverse decision rises,
on average, when the person's value replaces that of a favourably treated reference row.

For a scorecard or an ensemble it is exact, against all the reference rows. Otherwise it is
estimated by permutation sampling, with each order of the columns also taken backwards.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from math import isclose
from typing import cast

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.wording import Label, join_words, label_text, one_line, rounded_text
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.decisions.audited_model import AuditedModel, AuditedSum, blocks
from ruletree.decisions.reference import Reference
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.card import Card, points_text
from ruletree.model.sums.lines import Line
from ruletree.model.sums.scorecard import Scorecard
from ruletree.proofs.sums.shapley import MAX_TESTS_OF_A_LEAF

MAX_REASONS = 4
_MIN_SHARE = 0.02
MIN_REFERENCES = 32
MAX_REFERENCES = 256
_AFFORDABLE_SCORES = 4_000_000
_AFFORDABLE_CELLS = 400_000_000
_USUAL_ADVERSE_ROWS = 500
_MAX_WORK = 2e11  # Tests of leaves times reference rows: about a minute.
_NO_REASON = "No value of this row sets it apart from the rows that it is compared with."

ReasonCodes = Mapping[str, Sequence[str]]
"""The text of each of the user's reason codes, mapped to the columns that it stands for."""


@dataclass(frozen=True)
class Reason:
    """A column whose value counted against a person.

    Attributes:
        column: The column's name, or the wording of its reason code. None only if the model decides
            adversely whatever the values.
        value: The person's own value, or None if it is missing. None for a reason code.
        share: The column's Shapley value as a fraction of all that are positive (adverse).
        detail: For rules and trees, the condition that the value passes or fails, and for a
            scorecard also its points. For other models, what is usual in favourable decisions.
            For a reason code, the person's values in its columns that count against them.
        is_code: Whether the reason is one of the audit's `reason_codes`.
    """

    column: str | None
    value: Label | None
    share: float
    detail: str
    is_code: bool = False

    def text(self, labels: ColumnLabels) -> str:
        if self.column is None:
            return self.detail
        stated = one_line(self.column) if self.is_code else _stated(labels, self.column, self.value)
        return f"{stated} ({self.detail})" if self.detail else stated

    def __str__(self) -> str:
        return self.text(NO_LABELS)


@dataclass(frozen=True, eq=False)
class ReasonTable:
    """Many rows' reasons: a matrix of rows by ranks for each field of `Reason`.

    Where a row has no reason of some rank, the share is NaN and the texts are empty.
    """

    columns: np.ndarray
    values: np.ndarray
    shares: np.ndarray
    details: np.ndarray
    codes: Collection[str]

    def of_row(self, row: int) -> list[Reason]:
        fields = self.columns[row], self.values[row], self.shares[row].tolist(), self.details[row]
        return [
            Reason(column or None, value, share, detail, column in self.codes)
            for column, value, share, detail in zip(*fields, strict=True)
            if not np.isnan(share)
        ]


def shown_text(labels: ColumnLabels, name: str, value: Label | None) -> str:
    """Write a column's value by its label if it has one, or as "missing"."""
    return "missing" if value is None else label_text(labels.value(name, value))


def _stated(labels: ColumnLabels, name: str, value: Label | None) -> str:
    return f"{one_line(labels(name))} is {shown_text(labels, name, value)}"


def checked_reason_codes(given: object, columns: Collection[str]) -> dict[str, list[str]]:
    """Check the lender's reason codes, and return the columns of each as a list."""
    if not isinstance(given, Mapping | None):
        raise RuletreeError(f"reason_codes must map each wording to its columns, not {given!r}.")
    codes = {}
    code_of: dict[str, str] = {}
    for wording, names in (given or {}).items():
        is_many = isinstance(names, Iterable) and not isinstance(names, str)
        listed = list(names) if is_many else [names]
        if not isinstance(wording, str) or not wording.strip() or not listed:
            raise RuletreeError(f"reason_codes: {wording!r} must be a text, with its columns.")
        for name in listed:
            if not isinstance(name, str) or name not in columns:
                raise RuletreeError(f"reason_codes: {unknown_name_error('column', name, columns)}")
            if code_of.setdefault(name, wording) != wording:
                raise RuletreeError(
                    f"reason_codes: {name!r} is under both {code_of[name]!r} and {wording!r}."
                )
        codes[wording] = list(dict.fromkeys(listed))
    for wording in codes:
        if wording in columns and wording not in code_of:
            raise RuletreeError(f"reason_codes: {wording!r} is also the name of another column.")
    return codes


@dataclass(frozen=True, eq=False)
class ReasonFinder:
    """A calculator of rows' Shapley values and principal reasons, against fixed reference rows.

    A `model` that its methods take is the reference's, or one that knows more categories.
    """

    reference: Reference
    codes: ReasonCodes
    labels: ColumnLabels
    sample_size: int | None = None
    """The number of reference rows that an estimate takes, or None for as many as is affordable."""

    @cached_property
    def is_exact(self) -> bool:
        return has_exact_reasons(self.reference.model, len(self.reference.values))

    @cached_property
    def n_references(self) -> int:
        """The number of reference rows that the Shapley values are measured against."""
        if self.is_exact:
            return len(self.reference.values)
        if self.sample_size is not None:
            return self.sample_size
        reference = self.reference
        # With frozen rows, the sample must not depend on how many others are audited.
        n_rows = reference.is_adverse.sum() if reference.kind == "audited" else _USUAL_ADVERSE_ROWS
        scores_per_reference = 2 * (len(reference.model.inputs) + 1) * max(n_rows, 1)
        n_scores = min(_AFFORDABLE_SCORES, _AFFORDABLE_CELLS // reference.values.shape[1])
        return int(np.clip(n_scores // scores_per_reference, MIN_REFERENCES, MAX_REFERENCES))

    @cached_property
    def _background(self) -> np.ndarray:
        """A sample of the reference rows, repeated twice, for estimates."""
        return np.tile(self.reference.sample(self.n_references), (2, 1))

    @cached_property
    def _ranks(self) -> np.ndarray:
        return paired_ranks(self.n_references, len(self.reference.model.inputs))

    def shapley_values(self, model: AuditedModel, values: np.ndarray) -> np.ndarray:
        """Return each row's Shapley value for each input, towards the adverse decision."""
        if self.is_exact:
            return exact_shapley_values(model, values, self.reference.values)
        return rises_along_paths(model, self._background, values[:, None], self._ranks).mean(axis=1)

    def reasons(
        self,
        model: AuditedModel,
        rows: Rows,
        positions: np.ndarray,
        progress: Callable[[float], None] | None = None,
    ) -> ReasonTable:
        """Find the principal reasons of the rows at these positions."""
        values = rows.values[positions]
        firsts, places = model.alike_rows(values)
        rises = np.empty((len(firsts), len(model.inputs)))
        cells_per_row = (len(model.inputs) + 1) * (1 if self.is_exact else self._background.size)
        for block in blocks(len(firsts), cells_per_row):
            rises[block] = self.shapley_values(model, values[firsts[block]])
            if progress:
                progress(min(block.stop / len(firsts), 1))
        return self.reasons_from(rises[places], model, rows, positions)

    def reasons_from(
        self, rises: np.ndarray, model: AuditedModel, rows: Rows, positions: np.ndarray
    ) -> ReasonTable:
        """Find up to four columns or reason codes that count most against each of some rows.

        `rises` are their Shapley values. Where rules decide, only the columns that those name can
        be reasons, and the rules say why.
        """
        names = [model.schema.columns[at].name for at in model.inputs]
        firsts, places = model.alike_rows(rows.values[positions])
        details = _details(model, rows.values[positions[firsts]], self.labels)
        rises = rises.round(12)
        is_against, has_details = rises > 0, np.zeros(len(rises), bool)
        if details:
            has_details = np.array([own is not None for own in details])[places]
            is_named = np.array([[name in (own or ()) for name in names] for own in details], bool)
            is_against = np.where(has_details[:, None], is_named[places], is_against)

        coded = {name for own in self.codes.values() for name in own}
        items = {name: [at] for at, name in enumerate(names) if name not in coded}
        for code, own in self.codes.items():
            items[code] = [names.index(name) for name in own if name in names]
        weights, may_be_given = np.zeros((2, len(rises), len(items)))
        for at, (name, members) in enumerate(items.items()):
            weights[:, at] = sum(rises[:, member] for member in members)
            may_be_given[:, at] = is_against[:, members].any(axis=1)
            if name in self.codes:
                may_be_given[:, at] *= (weights[:, at] > 0) | has_details
        shares, ranks = _principal(weights, may_be_given > 0)

        shape = len(rises), MAX_REASONS
        columns, texts = np.full((2, *shape), "", object)
        found = ReasonTable(
            columns, np.full(shape, None), np.full(shape, np.nan), texts, self.codes
        )
        found.shares[:, 0], found.details[:, 0] = 1.0, _NO_REASON
        for at, (name, members) in enumerate(items.items()):
            chosen = np.flatnonzero(ranks[:, at])
            cells = chosen, ranks[chosen, at] - 1
            found.columns[cells], found.shares[cells] = name, shares[chosen, at]
            values = [
                model.schema.decode_column(rows, positions[chosen], model.inputs[member])
                for member in members
            ]
            if name in self.codes:
                said = []
                for row, *own in zip(chosen, *values, strict=True):
                    cited = compress(zip(members, own, strict=True), is_against[row, members])
                    stated = (_stated(self.labels, names[member], its) for member, its in cited)
                    said.append(join_words(stated, "and"))
            else:
                found.values[cells] = values[0]
                by_rules = (
                    details[place] if details else None for place in places[chosen].tolist()
                )
                said = [
                    self._usual_text(name, value) if own is None else own[name]
                    for value, own in zip(values[0], by_rules, strict=True)
                ]
            found.details[cells] = np.array(said, object)
        return found

    @cached_property
    def _usual_values(self) -> dict[str, Label | None]:
        """The commonest category or the median of each input, in the favourable decisions."""
        model, favoured = self.reference.model, self.reference.favoured
        usual = {}
        for at in model.inputs:
            column, known = model.schema.columns[at], favoured[np.isfinite(favoured[:, at]), at]
            if not len(known):
                value = np.nan
            elif column.is_categorical:
                value = int(np.bincount(known.astype(int)).argmax())
            elif column.is_ordered:
                value = np.quantile(known, 0.5, method="lower")
            else:
                value = np.median(known)
            usual[column.name] = column.decode(float(value))
        return usual

    @cached_property
    def _usual_texts(self) -> dict[str, str]:
        """What the favourable decisions have in each input, in words."""
        texts = {}
        for name, usual in self._usual_values.items():
            column = self.reference.model.schema[name]
            shown = usual if column.is_date else shown_text(self.labels, name, usual)
            if isinstance(usual, float) and not column.has_categories:
                shown = rounded_text(usual)
            have = "most often have" if column.is_categorical else "have a median of"
            texts[name] = "" if usual is None else f"favourable decisions {have} {shown}"
        return texts

    def _usual_text(self, name: str, own: Label | None) -> str:
        """Compare a person's value with the median or commonest one in favourable decisions."""
        usual = self._usual_values[name]
        is_usual = own == usual and usual is not None
        if isinstance(usual, float) and isinstance(own, float) and isclose(own, usual, rel_tol=0.1):
            has_categories = self.reference.model.schema[name].has_categories
            is_usual = is_usual or (not has_categories and rounded_text(own) == rounded_text(usual))
        if is_usual:  # It can still count against someone, and citing it would contradict that.
            return "on average, the model scores other values more favourably"
        return self._usual_texts[name]


def _principal(weights: np.ndarray, may_be_given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's share of a row's positive weights, and its rank as a reason, or else 0."""
    positive = np.maximum(weights, 0.0)
    totals = positive.sum(axis=1, keepdims=True)
    shares = positive / np.where(totals > 0, totals, 1)
    order = np.argsort(-weights, axis=1, kind="stable")
    ranks = np.zeros(weights.shape, int)
    np.put_along_axis(ranks, order, np.take_along_axis(may_be_given, order, 1).cumsum(axis=1), 1)
    is_given = may_be_given & (ranks <= MAX_REASONS) & ((ranks == 1) | (shares >= _MIN_SHARE))
    return shares, ranks * is_given


def _details(
    model: AuditedModel, values: np.ndarray, labels: ColumnLabels
) -> Sequence[dict[str, str] | None]:
    """Say for each row what the rules have against it, by column. Empty without rules."""
    if model.readable is not None:
        return _rule_details(model.readable, model, values, labels)
    if model.as_sum and model.as_sum.model.has_whole_totals:
        return _points_details(model.as_sum, values, labels)
    return []


def has_exact_reasons(model: AuditedModel, n_references: int) -> bool:
    """Return whether the model is a sum that is small enough for exact Shapley values."""
    if model.as_sum is None:
        return False
    leaves = model.as_sum.lowered.leaves
    is_shallow = np.diff(leaves.starts).max(initial=0) <= MAX_TESTS_OF_A_LEAF
    return bool(is_shallow) and len(leaves.entries) * n_references <= _MAX_WORK


def exact_shapley_values(
    model: AuditedModel, rows: np.ndarray, references: np.ndarray
) -> np.ndarray:
    """Return exact Shapley values, rows by inputs, against the `references`."""
    own = model.as_sum
    assert own is not None
    places = np.searchsorted(model.inputs, own.positions_in(model.schema))
    values = np.zeros((len(rows), len(model.inputs)))
    values[:, places] = own.shapley_values(rows, references, model.schema)
    return values


def paired_ranks(n_orders: int, n_inputs: int) -> np.ndarray:
    """Draw random orders of the inputs and add their reverses, for antithetic sampling."""
    random = np.random.RandomState(0)  # Its stream never changes, so an old audit can be verified.
    ranks = np.array([random.permutation(n_inputs) for _ in range(n_orders)]).reshape(n_orders, -1)
    return np.vstack([ranks, n_inputs - 1 - ranks])


def rises_along_paths(
    model: AuditedModel, starts: np.ndarray, ends: np.ndarray, ranks: np.ndarray
) -> np.ndarray:
    """Return the change in adverse score as each input in turn goes from `starts` to `ends`.

    `ends` has rows by paths, or by one for all paths, and the result rows by paths by inputs.
    `ranks` orders each path's steps: with ranks (1, 0), the path from (a, b) to (A, B) is (a, b),
    (a, B), (A, B).
    """
    n_paths, n_columns = starts.shape
    n_steps = len(model.inputs) + 1
    scores = np.empty((len(ends), n_paths * n_steps))
    for block in blocks(n_paths * n_steps, len(ends) * n_columns):
        paths, steps = np.divmod(np.arange(*block.indices(n_paths * n_steps)), n_steps)
        mixed = np.empty((n_columns, len(ends), len(paths)))  # Models read a column at a time.
        mixed[:] = starts[paths].T[:, None]
        for at, position in enumerate(model.inputs):
            own = ends[:, paths if ends.shape[1] > 1 else [0], position]
            np.copyto(mixed[position], own, where=ranks[paths, at] < steps)
        scores[:, block] = model.adverse_score(mixed.reshape(n_columns, -1).T).reshape(
            len(ends), -1
        )
    rises = np.diff(scores.reshape(len(ends), n_paths, n_steps))
    return np.take_along_axis(rises, ranks[None], axis=2)


def _failed(rule: Rule, values: np.ndarray, schema: Schema) -> dict[str, np.ndarray]:
    """Return for each column of a rule a mask of the rows that fail the conditions on it."""
    failed = {own.column: np.zeros(len(values), bool) for own in rule.conditions}
    for own in rule.conditions:
        cells = values[:, schema.positions[own.column]]
        failed[own.column] |= ~own.passes(cells, schema[own.column])
    return failed


def _points_details(
    own: AuditedSum, values: np.ndarray, labels: ColumnLabels
) -> list[dict[str, str]]:
    """Describe, per row and column, the lines of the card that apply and any better one.

    A column that only meets part of an adverse rule has cost nothing, and so is never a reason.
    """
    are_points_adverse = own.model.positive_code == own.policy.adverse
    card, rows = cast(Card, own.model), Rows(values)
    # Where the total would have passed, only a knock-out has counted against the person.
    do_points_count = np.ones(len(values), bool)
    if isinstance(card, Scorecard) and card.knockouts:
        codes = card.target.codes(card.labels_of(card.totals(rows)))
        do_points_count = codes == own.policy.adverse
    is_against: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(values), bool))
    for number, (rule, points) in enumerate(card.point_addends):
        failed = _failed(rule, values, card.schema) if points else {}
        if (points > 0) == are_points_adverse:
            failed = dict.fromkeys(failed, ~np.any([*failed.values()], axis=0))
        elif number >= len(card.listed_rules):
            continue  # Nobody is told that a missing value would have done better.
        for name, has_cost in failed.items():
            is_against[name] |= has_cost & do_points_count

    texts: list[dict[str, list[str]]] = [{} for _ in values]

    def note(line: Line, is_noted: np.ndarray, text: str, is_knockout: bool = False) -> None:
        for name in line.columns:
            for row in np.flatnonzero(is_noted & (is_against[name] | is_knockout)).tolist():
                texts[row].setdefault(name, []).append(text)

    sign = 1 if are_points_adverse else -1
    for item in card.items:
        known = [line for line in item.lines if not line.is_for_missing]
        best = min(known, key=lambda line: sign * line.points, default=None)
        added = sum(line.values(rows, card.schema) for line in item.lines)
        for line in item.lines:
            shown = line.renamed(labels).text
            applies = Rule(line.conditions, 0).matches(rows, card.schema)
            worth = f"{points_text(line.points)} point{'' if abs(line.points) == 1 else 's'}"
            note(line, applies, f"{worth} for {shown}")
            if line is best and sign * line.points < 0:
                is_better = ~applies & (sign * line.points < sign * added)
                note(line, is_better, f"{shown} would give {worth}")
    for number, rule in enumerate(card.knockouts, 1):
        when = conjunction_text(rule.renamed(labels).conditions)
        applies = rule.matches(rows, card.schema)
        note(Line(rule.conditions, 0), applies, f"knock-out {number} applies when {when}", True)
    for name, has_cost in is_against.items():
        for row in np.flatnonzero(has_cost).tolist():
            texts[row].setdefault(name, ["it misses the card's best points"])
    return [{name: "; ".join(found) for name, found in by_name.items()} for by_name in texts]


def _rule_details(
    form: DecidedByOneRule, model: AuditedModel, values: np.ndarray, labels: ColumnLabels
) -> Sequence[dict[str, str] | None]:
    """Describe, per row and column, the conditions that decided. None where leaves blend."""
    rules, deciders = form.listed_rules, form.deciding_rules(Rows(values))
    details: list[dict[str, str]] = [{} for _ in values]

    def note(is_noted: np.ndarray, index: int, name: str, verb: str) -> None:
        conditions = (own.renamed(labels) for own in rules[index].conditions if own.column == name)
        text = f"rule {index + 1} {verb} {conjunction_text(conditions)}"
        for row in np.flatnonzero(is_noted):
            details[row].setdefault(name, text)

    for index in np.unique(deciders).tolist():
        for name in {condition.column for condition in rules[index].conditions}:
            note(deciders == index, index, name, "applies when")

    is_adverse = model.is_adverse_rule
    favourable = np.flatnonzero(~is_adverse[:-1]).tolist()
    if form.has_disjoint_rules:
        # A tree also refuses for a value off the row's path, if no favourable leaf allows that.
        tested = [{own.column for own in rules[index].conditions} for index in favourable]
        for name in set.intersection(*tested) if tested else ():
            column, cells = form.schema[name], values[:, form.schema.positions[name]]
            is_allowed = np.zeros(len(values), bool)
            for index in favourable:
                tests = (own for own in rules[index].conditions if own.column == name)
                is_allowed |= np.all([own.passes(cells, column) for own in tests], axis=0)
            for row in np.flatnonzero(~is_allowed):
                details[row].setdefault(name, "every favourable rule needs another value")
        pairs = zip(details, deciders, strict=True)
        return [found if index < len(rules) - 1 else None for found, index in pairs]

    # A list would refuse a row by every adverse rule that it meets before a favourable one. It
    # also does for what kept the row out of a favourable rule above the last of those.
    is_open = np.ones(len(values), bool)
    last_refusal = np.zeros(len(values), int)
    for index, rule in enumerate(rules):
        failed = _failed(rule, values, form.schema)
        is_met = is_open & ~np.any([*failed.values()], axis=0)
        if not is_adverse[index]:
            is_open &= ~is_met
        elif is_met.any():
            last_refusal[is_met] = index
            for name in failed:
                note(is_met, index, name, "also applies when")
    for index in favourable:
        if index < last_refusal.max(initial=0):
            for name, fails in _failed(rules[index], values, form.schema).items():
                note(fails & (last_refusal > index), index, name, "would need")
    return details
