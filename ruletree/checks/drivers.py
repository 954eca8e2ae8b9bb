"""What drives a model's predictions: how much they depend on each column, and in what way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self, cast

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.findings import saved_if_present
from ruletree._base.wording import Label, exact_text, risk_percent, rounded_like
from ruletree.checks.base import Check
from ruletree.checks.context import CheckContext
from ruletree.columns.column import Column
from ruletree.columns.hashing import row_hashes
from ruletree.learn.local.predictor import LocalModel
from ruletree.learn.trees.thresholds import roundest
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.pages.page import Bar, Block, Cell, SideBySide, TableBlock

_PREDICTIONS = 20_000  # For the ranking. A k-NN or kernel model is asked a tenth as often.
_MAX_ROWS = 1000
_MIN_ROWS = 20
_MAX_COLUMNS = 1000
_LISTED = 12
_CHARTED = 6
_MAX_BANDS = 8
_MIN_ROWS_TO_NAME = 5  # A rarer category may be a person's name.
_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_WOBBLE = 0.1  # A step the other way, as a share of an effect's span, which leaves it a trend.

Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Effect:
    """The mean prediction if every row were given a value from one band of a column."""

    values: Label
    """One of the column's values, or a band of them in words."""
    share: float
    """The share of the rows that are really in the band."""
    mean: float
    is_in_order: bool
    """False for unordered categories, and for missing values."""


@dataclass(frozen=True)
class Driver:
    """One column that the predictions depend on."""

    column: str
    dependence: float
    """The mean change in a row's prediction when the column's values are shuffled."""
    of_class: Label | None = saved_if_present()
    """The class whose probability the effects are."""
    effects: tuple[Effect, ...] = ()


@dataclass(frozen=True)
class Drivers(Check[CheckContext]):
    """The columns by permutation importance, with the partial dependence of the first few.

    Both ask only for predictions, so they mean the same for every kind of model.
    """

    name = "drivers"
    section = "What drives it"
    json_path = ()

    drivers: tuple[Driver, ...]

    @classmethod
    def applies_to(cls, context: CheckContext) -> bool:
        has_inputs = 0 < len(context.adapter.inputs) <= _MAX_COLUMNS
        return has_inputs and not context.measured.rows.is_sparse

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        try:
            return cls(tuple(_drivers(context)))
        except (RuletreeError, ValueError):  # Another library's model may refuse made-up rows.
            if context.adapter.predictor is not None:
                raise
            return cls(())

    def sentences(self, context: CheckContext, n_columns: int) -> list[str]:
        """Say for the first columns which way and how far they move the prediction."""
        return [
            f"{context.labels(own.column)}: {_effect_text(own, context)}."
            for own in self.drivers[:n_columns]
        ]

    def blocks(self, context: CheckContext) -> list[Block]:
        if not self.drivers:
            return []
        labels, listed = context.labels, self.drivers[:_LISTED]
        is_share = _predicts_shares(context)
        ranking: list[list[Cell]] = []
        for own in listed:
            size = (
                f"{100 * own.dependence:.1f}" if is_share else _mean_text(own.dependence, context)
            )
            bar = Bar(size, 0, own.dependence / listed[0].dependence)
            ranking.append([labels(own.column), _effect_text(own, context), bar])
        unit = "in percentage points" if is_share else f"in {labels(context.adapter.target.name)}"
        blocks: list[Block] = [
            f"Each column's values were shuffled among the {context.measured_on} rows. The further "
            "that moves the predictions, the more the model depends on the column. These are the "
            "model's own ways, and need not be causes.",
            TableBlock(["Column", "Its effect", f"Mean change, {unit}"], ranking, "", 2),
        ]
        if n_more := len(self.drivers) - len(listed):
            blocks.append(f"It depends less on {n_more:,} more, which the JSON lists.")
        columns, inputs = context.adapter.schema.columns, set(context.adapter.inputs)
        if unused := [own.name for at, own in enumerate(columns) if at not in inputs]:
            names = labels.listed(unused, with_names=False)
            blocks.append(f"It was also given {names}, and uses none of those.")
        charted = listed[:_CHARTED]
        means = [effect.mean for own in charted for effect in own.effects]
        span = min(*means, 0.0), max(*means, 0.0)
        return [
            *blocks,
            "Below is what the model would predict on average if every row had such a value, "
            "beside the share of the rows that do.",
            SideBySide([_chart(own, span, context) for own in charted]),
        ]


def _drivers(context: CheckContext) -> Iterator[Driver]:
    adapter, rows = context.adapter, context.measured.rows
    budget = _PREDICTIONS // (10 if isinstance(adapter.predictor, LocalModel) else 1)
    order = np.argsort(row_hashes(rows), kind="stable")  # Random, whatever the table's order.
    values, weights = rows.values[order], context.measured.design.relative_weights(len(rows))[order]
    n_rows = min(len(values), int(np.clip(budget // len(adapter.inputs), _MIN_ROWS, _MAX_ROWS)))
    sample, predict = values[:n_rows], _predictor(context)
    usual, donors = predict(sample), np.roll(values, len(values) // 2, axis=0)
    moves = {}
    for at in adapter.inputs:
        changes = np.abs(predict(_given(sample, at, donors[:, at])) - usual)
        moves[at] = np.average(changes, axis=0, weights=weights[:n_rows])
    # What one class of several gains, the others lose.
    sizes = {at: float(own.sum()) / min(len(own), 2) for at, own in moves.items()}
    names = [column.name for column in adapter.schema.columns]
    ranked = sorted(filter(sizes.get, sizes), key=lambda at: (-round(sizes[at], 12), names[at]))
    classes = adapter.target.classes
    few = slice(max(n_rows // 10, _MIN_ROWS))
    for rank, at in enumerate(ranked):
        if rank >= _LISTED:
            yield Driver(names[at], sizes[at], None)
            continue
        output = int(moves[at].argmax())
        label = context.event if context.event is not None else (classes or [None])[output]
        bands = list(_bands(adapter.schema.columns[at], values[:, at]))
        made_up = [_given(sample[few], at, values[is_inside, at]) for _, is_inside, _ in bands]
        outputs = np.split(predict(np.vstack(made_up))[:, output], len(bands))
        # So few rows may have a higher or lower mean than all, which says nothing of the column.
        offset = np.average(usual[:, output], weights=weights[:n_rows])
        offset -= np.average(usual[few, output], weights=weights[:n_rows][few])
        ends = (0, 1) if _predicts_shares(context) else (-np.inf, np.inf)
        effects = (
            Effect(
                name,
                float(np.average(is_inside, weights=weights)),
                float(np.clip(offset + np.average(own, weights=weights[: len(own)]), *ends)),
                is_in_order,
            )
            for (name, is_inside, is_in_order), own in zip(bands, outputs, strict=True)
        )
        yield Driver(names[at], sizes[at], label, tuple(effects))


def _predictor(context: CheckContext) -> Predict:
    """Return a function from encoded rows to the event's risk, each class's, or the number."""
    adapter, classes = context.adapter, context.adapter.target.classes

    def predict(values: np.ndarray) -> np.ndarray:
        if not classes:
            return adapter.predict_encoded(values)[:, None]
        shares = adapter.probabilities_encoded(values) if adapter.has_risks else None
        if shares is None:
            shares = 1.0 * (adapter.predict_encoded(values)[:, None] == np.arange(len(classes)))
        return shares if context.event is None else shares[:, [classes.index(context.event)]]

    return predict


def _given(sample: np.ndarray, position: int, values: np.ndarray) -> np.ndarray:
    """Return a copy of the rows with these values, repeated as needed, in one column."""
    changed = sample.copy()
    changed[:, position] = np.resize(values, len(sample))
    return changed


def _bands(column: Column, values: np.ndarray) -> Iterator[tuple[Label, np.ndarray, bool]]:
    """Yield each band of a column's values: its name, its rows, and whether it has a rank."""
    is_known = ~np.isnan(values)
    distinct, counts = np.unique(values[is_known], return_counts=True)
    if column.is_categorical:
        commonest = np.argsort(-counts, kind="stable")[:_MAX_BANDS]
        distinct = distinct[commonest[counts[commonest] >= _MIN_ROWS_TO_NAME]]
    if len(distinct) <= _MAX_BANDS:
        for value in distinct.tolist():
            yield cast(Label, column.decode(value)), values == value, not column.is_categorical
        if (is_other := is_known & ~np.isin(values, distinct)).any():
            yield "(other values)", is_other, False
    else:
        near = np.quantile(
            values[is_known], np.add.outer(_QUANTILES, [-0.04, 0.04]), method="lower"
        )
        is_amount = not (column.has_categories or column.is_date)
        cuts = {
            roundest(*ends) if is_amount else ends[0] for ends in near.clip(-1e300, 1e300).tolist()
        }
        edges = sorted(cut for cut in cuts if cut < distinct[-1])
        texts = [exact_text(cut) if is_amount else str(column.decode(cut)) for cut in edges]
        between = [f"over {low} to {high}" for low, high in pairwise(texts)]
        names = [f"up to {texts[0]}", *between, f"over {texts[-1]}"] if texts else ["(any value)"]
        places = np.searchsorted(edges, values)
        for place, name in enumerate(names):
            if (is_inside := is_known & (places == place)).any():
                yield name, is_inside, True
    if not is_known.all():
        yield "(missing)", ~is_known, False


def _predicts_shares(context: CheckContext) -> bool:
    target = context.adapter.target
    return bool(target.classes) or isinstance(target, FollowUp)


def _mean_text(mean: float, context: CheckContext) -> str:
    if _predicts_shares(context):
        return f"{mean:.0%}" if 0.095 <= mean < 0.995 else risk_percent(mean)
    return rounded_like(mean, Drivers.of(context).drivers[0].dependence)


def _subject(driver: Driver, context: CheckContext) -> str:
    if driver.of_class is not None:
        noun = "risk" if context.event is not None else "chance"
        return f"{noun} of {context.labels.outcome_text(driver.of_class)}"
    return "risk" if _predicts_shares(context) else "prediction"


def _band_text(driver: Driver, effect: Effect, context: CheckContext) -> str:
    value, column = effect.values, context.adapter.schema[driver.column]
    if isinstance(value, bool) or (column.is_zero_or_one and not isinstance(value, str)):
        return context.labels.yes_or_no(column.name, value)
    shown = context.labels.value(column.name, value)
    return exact_text(shown) if isinstance(shown, float) else str(shown)


def _effect_text(driver: Driver, context: CheckContext) -> str:
    """Word a column's effect: by its direction if it has one, and else by its extremes."""
    ordered = [own for own in driver.effects if own.is_in_order]
    effects = ordered if len({own.mean for own in ordered}) > 1 else list(driver.effects)
    low, high = (pick(effects, key=lambda own: own.mean) for pick in (min, max))
    least, most = (_mean_text(own.mean, context) for own in (low, high))
    subject = _subject(driver, context)
    if least == most:
        return f"the {subject} stays near {least} on average"
    steps = np.diff([own.mean for own in effects]) / (high.mean - low.mean)
    if effects is ordered and len(effects) > 2:
        if steps.min() > -_WOBBLE:
            return f"as it rises, the {subject} rises from {least} to {most}"
        if steps.max() < _WOBBLE:
            return f"as it rises, the {subject} falls from {most} to {least}"
    lowest, highest = (_band_text(driver, own, context) for own in (low, high))
    return f"the {subject} is {most} for “{highest}”, and {least} for “{lowest}”"


def _chart(driver: Driver, span: tuple[float, float], context: CheckContext) -> TableBlock:
    """Draw a column's distribution beside its effect, on the scale that all columns share."""
    effects = list(driver.effects)
    if not any(own.is_in_order for own in effects):
        effects.sort(key=lambda own: -own.mean)
    largest = max(own.share for own in effects)
    lines: list[list[Cell]] = [
        [
            _band_text(driver, own, context),
            Bar(f"{own.share:.0%}", 0, own.share / largest, is_faint=True),
            Bar.between(_mean_text(own.mean, context), own.mean, *span),
        ]
        for own in effects
    ]
    subject = _subject(driver, context)
    header = ["Value", "Rows", subject[0].upper() + subject[1:]]
    return TableBlock(header, lines, context.labels(driver.column))
