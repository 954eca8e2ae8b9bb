"""The model under audit, with its adverse class and cut-off, and the columns that it uses."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import UNKNOWN, Rows
from ruletree.columns.schema import Schema
from ruletree.decisions.settings import AuditSettings
from ruletree.importers.adapter import Adapter, Answers, ForeignAdapter, OwnAdapter, with_columns_of
from ruletree.importers.original import Original
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import OwnModel, as_saved, predictor_of
from ruletree.model.rules.rule_set import DecidedByOneRule, RuleSet
from ruletree.model.sums.card_tables import possible_totals
from ruletree.model.sums.linear import LinearModel
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.sum import Sum
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.proofs.space import Axis, Masks, Space
from ruletree.proofs.sums.leaves import Inequality
from ruletree.proofs.sums.lowering import LeafSum
from ruletree.proofs.sums.shapley import shapley_values

MAX_CELLS_AT_ONCE = 4_000_000
"""The most made-up values that the model is asked about in one call."""
_ROWS_ASKED_AGAIN = 5000
_PROBES = 2000


def blocks(n_items: int, cells_per_item: int) -> Iterator[slice]:
    """Return slices of the items, each small enough to pass to the model in one call."""
    size = max(1, MAX_CELLS_AT_ONCE // cells_per_item)
    return (slice(start, start + size) for start in range(0, n_items, size))


@dataclass(frozen=True)
class Policy:
    """The codes of the adverse class and of the positive class, and the audit's cut-off if any."""

    adverse: int
    positive: int
    cut_off: CutOff | None
    """The cut-off that decides, or None if the model does."""

    @staticmethod
    def of(settings: AuditSettings) -> "Policy":
        target = settings.audited_target
        positive = target.code(settings.pos_label)
        cut_off = None if settings.threshold is None else CutOff(positive, settings.threshold)
        return Policy(target.code(settings.adverse), positive, cut_off)


@dataclass(frozen=True, eq=False)
class AuditedForm:
    """An audited list, tree or sum with its columns binned, for exact reasons and changes.

    Another library's model is audited in the columns of the user's table, which may differ from its
    imported copy's. So methods that take a `schema` take values that are encoded in that schema.
    """

    model: Form

    @cached_property
    def space(self) -> Space:
        return Space.of(self.model.schema, [self.model])

    @cached_property
    def rule_masks(self) -> list[Masks]:
        """For each of the model's `all_rules`, the bins that pass it in each tested column."""
        conjunctions = (rule.conditions for rule in self.model.all_rules)
        return self.space.masks(conjunctions, self.model.schema)

    def positions_in(self, schema: Schema) -> list[int]:
        """Return the position in `schema` of each column that the model tests."""
        own = self.model.schema
        names = [axis.column.name for axis in self.space.axes]
        by_name = own.named and schema.named
        return [(schema if by_name else own).positions[name] for name in names]

    def parts_on(self, at: int, values: np.ndarray, column: Column) -> np.ndarray:
        """Return each value's bin index on axis `at`. The values are encoded for `column`."""
        axis = self.space.axes[at]
        own = axis.column
        if column.has_categories and column != own:
            given = Axis(column, ())
            values = given.values_for(own)[given.parts_of(values)]
        elif own.has_categories and not column.has_categories:  # The table has numbers for them.
            numbers = axis.values_for(column)[: axis.n_known]
            code_of = {number: code for code, number in enumerate(numbers.tolist())}
            distinct, places = np.unique(values, return_inverse=True)
            codes = [np.nan if np.isnan(one) else code_of.get(one, UNKNOWN) for one in distinct]
            values = np.array(codes, np.float64)[places]
        return axis.parts_of(values)

    def points(self, values: np.ndarray, schema: Schema) -> np.ndarray:
        """Return each row's bin index in each column that the model tests."""
        points = np.empty((len(values), len(self.space.axes)), np.int32, order="F")
        for at, position in enumerate(self.positions_in(schema)):
            points[:, at] = self.parts_on(at, values[:, position], schema.columns[position])
        return points


@dataclass(frozen=True, eq=False)
class AuditedSum(AuditedForm):
    """An audited scorecard or import, with its decisions as inequalities on its leaves."""

    model: Sum
    policy: Policy

    @cached_property
    def lowered(self) -> LeafSum:
        return LeafSum.of(self.model, self.space, self.policy.cut_off)

    @cached_property
    def gains(self) -> np.ndarray:
        """The amount that each leaf adds to the raw score, towards the adverse decision."""
        own = self.lowered
        return own.values @ own.leaning(self.policy.adverse) / own.link.divisor

    @property
    def score_name(self) -> str:
        """The name of the score that the `gains` add up to."""
        name = self.model.score_name(self.policy.adverse, self.policy.adverse)
        is_softmax = self.model.link.function == "softmax"
        return f"{name} above the other classes' mean" if is_softmax else name

    def amounts(self, at: int, values: np.ndarray, column: Column) -> np.ndarray:
        """Return what each value on axis `at`, encoded for `column`, adds to a linear model."""
        model, axis = cast(LinearModel, self.model), self.space.axes[at]
        term = model.terms[model.schema.positions[axis.column.name]]
        if not term.is_slope:
            return term.values(axis.values[self.parts_on(at, values, column)])
        if column.has_categories:  # Such as Booleans.
            given = Axis(column, ())
            values = given.values_for(axis.column)[given.parts_of(values)]
        return term.values(values)

    def shapley_values(self, values: np.ndarray, others: np.ndarray, schema: Schema) -> np.ndarray:
        """Return exact Shapley values against `others`, by row and by column that is tested."""
        if not isinstance(self.model, LinearModel):
            points, references = (self.points(own, schema) for own in (values, others))
            return shapley_values(self.lowered.leaves, self.gains, points, references)
        weights = self.lowered.leaning(self.policy.adverse)
        rises = np.zeros((len(values), len(self.space.axes)))
        for at, position in enumerate(self.positions_in(schema)):
            own, usual = (
                self.amounts(at, rows[:, position], schema.columns[position]) @ weights
                for rows in (values, others)
            )
            rises[:, at] = own - usual.mean()
        return rises

    def is_adverse_at(self, point: np.ndarray) -> bool:
        """Return whether the model decides adversely for one row, given as bin indexes."""
        rows = self.space.rows_for(point[None], self.model.schema)
        return self.is_adverse_with(self.model.scores(rows))

    def is_adverse_with(self, scores: np.ndarray) -> bool:
        model, policy = self.model, self.policy
        if policy.cut_off is None:
            return model.labels_of(scores)[0] == model.target.classes[policy.adverse]
        return policy.cut_off.decide(model.outputs_of(scores))[0] == policy.adverse

    @cached_property
    def favourable_ways(self) -> list[list[Inequality]]:
        """The sets of inequalities, one of which holds wherever the decision is not adverse."""
        own, adverse, cut_off = self.lowered, self.policy.adverse, self.policy.cut_off
        if cut_off is None or not self.model.has_whole_totals:
            return [
                [own.beats(code, adverse)] for code in range(len(own.labels)) if code != adverse
            ]
        # A scorecard has few totals, and each is tried, since stated risks may fall or rise.
        totals = np.array(possible_totals(self.model))
        good = totals[cut_off.decide(self.model.outputs_of(totals)) != adverse]
        up = np.array([1.0])
        return [[own.reaches(up, good.min()), own.reaches(-up, -good.max())]] if len(good) else []


@dataclass(frozen=True, eq=False)
class AuditedModel:
    """Any model with its adverse class and cut-off. `values` are rows encoded in `schema`."""

    adapter: Adapter
    policy: Policy
    as_sum: AuditedSum | None = None
    """The real model if it is a sum, or else its exact import, if it has one."""
    original: Original | None = None
    """Another library's model together with its exact import, if it has one."""

    @staticmethod
    def of(adapter: Adapter, policy: Policy, original: Original | None = None) -> "AuditedModel":
        exact = adapter.predictor if original is None else original.ensemble
        as_sum = AuditedSum(exact, policy) if isinstance(exact, Sum) else None
        return AuditedModel(adapter, policy, as_sum, original)

    @cached_property
    def readable(self) -> DecidedByOneRule | None:
        """The real model, if it is a rule list or a tree."""
        own = self.adapter.predictor
        return own if isinstance(own, DecidedByOneRule) else None

    @property
    def card(self) -> Scorecard | None:
        """The real model, if it is a scorecard."""
        return own if isinstance(own := self.adapter.predictor, Scorecard) else None

    @cached_property
    def as_list(self) -> AuditedForm | None:
        """The model with its columns binned for exact searches, if it is a rule list or a tree."""
        return None if self.readable is None else AuditedForm(self.readable)

    @property
    def schema(self) -> Schema:
        return self.adapter.schema

    @property
    def inputs(self) -> list[int]:
        return self.adapter.inputs

    def alike_rows(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return one of each set of rows that no condition tells apart, and each row's set."""
        form = self.as_list or (self.card and self.as_sum)
        if not form:
            return np.arange(len(values)), np.arange(len(values))
        hashes = row_hashes(Rows(form.points(values, self.schema).astype(float)))
        return np.unique(hashes, return_index=True, return_inverse=True)[1:]

    def with_categories_of(self, X: Table) -> "AuditedModel":
        """Return the model with a table's categories added, so that they reach it unchanged."""
        adapter = self.adapter.with_categories_of(X)
        return self if adapter is self.adapter else replace(self, adapter=adapter)

    def with_own_categories(self) -> "AuditedModel":
        """Return the model with its imported copy's categories added, for changes to suggest."""
        if self.as_sum is None or not isinstance(self.adapter, ForeignAdapter):
            return self
        pairs = zip(self.as_sum.positions_in(self.schema), self.as_sum.space.axes, strict=True)
        known = {position: axis.column.categories for position, axis in pairs}
        return replace(self, adapter=self.adapter.with_categories(known))

    def decide(self, X: Table, rows: Rows) -> Answers:
        """Return the model's answers for a table, with predictions made by the cut-off if any."""
        answers = self.adapter.answer(X, rows)
        return replace(answers, predictions=answers.decide(self.policy.cut_off))

    def count_unrepeatable_rows(self, X: Table, rows: Rows, first: Answers) -> int:
        """Count the rows whose answers change when another library's model is asked again."""
        if self.adapter.predictor is not None or self.original is not None:
            return 0  # An import has given the same answers.
        has_changed = np.zeros(len(rows), bool)
        # A small table is asked more often, so that rare randomness shows in it too.
        for _ in range(int(np.clip(_ROWS_ASKED_AGAIN // len(rows), 2, 20))):
            again = self.decide(X, rows)
            has_changed |= again.predictions != first.predictions
            if again.probabilities is not None and first.probabilities is not None:
                is_close = np.isclose(again.probabilities, first.probabilities, atol=1e-6)
                has_changed |= ~is_close.all(axis=1)
        return int(has_changed.sum())

    def decide_encoded(self, values: np.ndarray) -> np.ndarray:
        """Return the class code of each row's decision."""
        if self.readable is not None and not self.readable.blends:
            return self.rule_decisions[self.readable.deciding_rules(Rows(values))]
        return self.adapter.decide_encoded(values, self.policy.cut_off)

    def is_adverse(self, values: np.ndarray) -> np.ndarray:
        return self.decide_encoded(values) == self.policy.adverse

    def adverse_score(self, values: np.ndarray) -> np.ndarray:
        """Return each row's score for the adverse class, or 0 or 1 for rules and without scores."""
        if self.readable is None:
            scores = self.adapter.scores_encoded(values, self.policy.adverse)
            if scores is not None:
                return scores
        return self.is_adverse(values).astype(float)

    @property
    def rules(self) -> RuleSet | None:
        """The real model's own rules, if it is made of them."""
        return None if self.readable is None else self.readable.as_rules()

    @cached_property
    def rule_decisions(self) -> np.ndarray:
        """The class code that each of the model's `rules` decides, and last its default."""
        assert self.rules is not None
        if self.policy.cut_off is None:
            return self.rules.target.codes(self.rules.rule_predictions)
        return self.policy.cut_off.decide(self.rules.rule_outputs)

    @property
    def is_adverse_rule(self) -> np.ndarray:
        return self.rule_decisions == self.policy.adverse


class SavedAdapter(OwnAdapter):
    """An adapter for a model as it is after saving and loading, so that `verify` agrees.

    Its unused columns get the audited table's categories. Those are in the order of their texts,
    which is the same whether they come from a frame or from a CSV file.
    """

    def __init__(self, model: OwnModel, X: Table) -> None:
        super().__init__(as_saved(model))
        self._schema = saved = self.predictor.schema
        with suppress(RuletreeError):  # Then they are no categories, and stay unread.
            learnt = predictor_of(with_columns_of(self.model, X)).schema
            pairs = zip(saved.columns, learnt.columns, strict=True)
            columns = tuple(old if new == old else _in_text_order(new) for old, new in pairs)
            self._schema = replace(saved, columns=columns)

    @property
    def schema(self) -> Schema:
        return self._schema

    def encode(self, X: Table) -> Rows:
        """Encode a table, and warn only of the unknown categories that bear on a decision."""
        rows = self.schema.encode(X, self.columns_in(X), warns=False).copy()
        unknown = [position for position in self.inputs if rows.unknown.get(position)]
        self.schema.encode(X, unknown, is_not_columns=self.is_not_columns)
        return rows


def _in_text_order(column: Column) -> Column:
    categories = tuple(sorted(column.categories, key=str))
    return replace(column, kind=ColumnKind.CATEGORY, categories=categories)


def without_unused_values(
    adapter: Adapter, original: Original | None, X: Table
) -> tuple[Adapter, set[str]]:
    """Return the adapter to audit, and the unused columns whose values must not be saved."""
    columns = adapter.schema.columns
    if adapter.predictor is not None:
        unused = {column.name for at, column in enumerate(columns) if at not in adapter.inputs}
        return SavedAdapter(adapter.model, X), unused
    listed = [
        at for at, own in enumerate(columns) if own.is_ordered or own.description.value_labels
    ]
    if not listed:
        return adapter, set()
    model = AuditedModel.of(adapter, Policy(0, 0, None), original)
    used = used_inputs(model, adapter.encode(X).values)
    unused = {columns[at].name for at in listed if at not in used}
    orders = {own.name: own.categories for own in columns if own.is_ordered}
    if unused & orders.keys():
        adapter = ForeignAdapter(
            adapter.model,
            X,
            adapter.target,
            categorical_features=[own.name for own in columns if own.has_categories],
            orders={name: order for name, order in orders.items() if name not in unused},
        )
    return adapter, unused


def used_inputs(model: AuditedModel, values: np.ndarray) -> list[int]:
    """Find the inputs that matter: for an opaque model, those whose shuffling changes a score."""
    if model.adapter.predictor is not None:
        return model.inputs
    if model.as_sum is not None:
        return sorted(set(model.as_sum.positions_in(model.schema)))
    random = np.random.RandomState(0)
    n_rows = min(_PROBES, MAX_CELLS_AT_ONCE // values.shape[1] // len(model.inputs) + 100)
    rows, others = values[random.randint(len(values), size=(2, n_rows))]
    scores = model.adverse_score(rows)

    def matters(position: int) -> bool:
        mixed = rows.copy()
        mixed[:, position] = others[:, position]
        return not np.allclose(model.adverse_score(mixed), scores, rtol=1e-12, atol=1e-12)

    return [position for position in model.inputs if matters(position)]
