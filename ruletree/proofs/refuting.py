"""Proving or refuting a claim, choosing a realistic counterexample, and describing it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import ceil, floor
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, quietly
from ruletree._base.tables import Table, as_table, column_names, python_scalar, row_labels
from ruletree._base.wording import Label, join_words, label_text, one_line
from ruletree.columns.column import Column, new_category
from ruletree.columns.rows import Rows, is_unknown
from ruletree.columns.schema import Schema
from ruletree.model.core.form import Form
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.proofs.assumptions import Assumptions
from ruletree.proofs.questions import Question
from ruletree.proofs.search import Budget, OutOfBudgetError
from ruletree.proofs.space import PartBox, Space, bits_of, members, point_box, within
from ruletree.proofs.sums.branching import without_needless_changes
from ruletree.proofs.sums.solver import SOLVER_ADVICE, has_solver

_N_RANDOM_ROWS = 5000
_STEPS_FOR_A_PREFERENCE = 2000
_MAX_DECIMALS = 17


@dataclass(frozen=True, eq=False)
class RealRows:
    """The user's table, encoded. Counterexamples are taken from its rows, or made close to one."""

    rows: Rows
    present: Sequence[int]
    """The positions of the schema's columns that the table has."""
    labels: pd.Index

    @staticmethod
    def of(X: Table | None, schema: Schema, models: Sequence[Form]) -> "RealRows | None":
        """Encode the table, if there is one. It must have the columns that the models use."""
        if X is None:
            return None
        if isinstance(X, Rows):  # A report's, which has encoded them all.
            return RealRows(X, list(range(len(schema.columns))), pd.RangeIndex(len(X)))
        needed = (column.name for model in models for column in model.needed_columns)
        table = as_table(X)
        if table.shape[0] == 0:
            raise RuletreeError("X has no rows.")
        names = column_names(table) if schema.named else None
        wanted = schema.positions.keys() & {*needed, *(names or schema.positions)}
        present = sorted(schema.positions[name] for name in wanted)
        return RealRows(schema.encode(table, present, warns=False), present, row_labels(table))

    def column(self, position: int) -> np.ndarray:
        """Return a column's encoded values, which are all missing if the table lacks it."""
        if position not in self.present:
            return np.full(len(self.rows), np.nan)
        return self.rows.column(position)


class Sample:
    """The user's rows, if any, placed in a `Space`'s bins to guide the choice of counterexample."""

    def __init__(self, space: Space, real: RealRows | None, complete_rows: bool) -> None:
        self.space = space
        self.real = real
        self._complete_rows = complete_rows
        self.columns = [
            real.column(space.schema.positions[axis.column.name]) if real else np.empty(0)
            for axis in space.axes
        ]
        self._observed = [np.unique(values[np.isfinite(values)]) for values in self.columns]

    @cached_property
    def points(self) -> np.ndarray:
        """The bin index of each real row in each column."""
        points = np.zeros((len(self.real.rows) if self.real else 0, len(self.columns)), np.intp)
        for at, axis in enumerate(self.space.axes):
            points[:, at] = axis.parts_of(self.columns[at])
        return points

    @cached_property
    def whole_axes(self) -> dict[int, int]:
        """For each column whose real values are all whole numbers, the bins that can hold one."""
        return {
            at: axis.whole
            for at, (axis, seen) in enumerate(zip(self.space.axes, self._observed, strict=True))
            if len(seen) and np.all(seen % 1 == 0)
        }

    def preferences(self) -> Iterator[tuple[int, int]]:
        """Yield (column, bins) that a realistic row should keep to, the most important first."""
        axes = list(enumerate(self.space.axes))
        if self.real is None:
            yield from ((at, axis.whole) for at, axis in axes)
        yield from ((at, ~axis.unknown) for at, axis in axes)
        yield from ((at, self.ordinary_parts(at)) for at, _ in axes)
        yield from ((at, ~axis.missing) for at, axis in axes)

    def ordinary_parts(self, at: int) -> int:
        """Return a bit set of a column's bins that overlap the real rows' range, or are missing.

        Without real values the range is from 0 up, or everything if a threshold is negative.
        """
        axis = self.space.axes[at]
        seen = self._observed[at]
        if axis.column.has_categories:
            return -1
        if len(seen):
            return bits_of((axis.highs >= seen[0]) & (axis.lows <= seen[-1])) | axis.missing
        return -1 if axis.cuts[1].threshold < 0 else bits_of(axis.highs >= 0) | axis.missing

    def nearest_row(self, box: PartBox) -> int | None:
        """Return the real row that misses the box in the fewest columns, then by fewest bins."""
        if self.real is None:
            return None
        costs = np.zeros(len(self.points))
        for at, axis in enumerate(self.space.axes):
            parts = np.arange(len(axis.values))
            distances = np.abs(parts[:, None] - list(members(box[at]))).min(axis=1)
            by_part = np.where(distances > 0, len(box) + distances / len(parts), 0)
            costs += by_part[self.points[:, at]]
        return int(costs.argmin())

    def value_in(self, at: int, parts: int, row: int | None) -> float:
        """Choose a value in these bins: the real row's, or else the nearest seen or round one."""
        axis = self.space.axes[at]
        seen = self._observed[at]
        own = np.nan if row is None else self.columns[at][row]
        if row is not None and parts >> int(self.points[row, at]) & 1:
            return own
        known = list(members(parts & axis.known))
        if not known:
            return axis.values[next(members(parts))]
        amid = seen if len(seen) else [cut.threshold for cut in axis.cuts[1:-1]] or [0.0]
        near = float(amid[len(amid) // 2]) if np.isnan(own) else own
        if axis.column.has_categories:
            return float(min(known, key=lambda code: abs(code - near)))
        observed = seen[np.isin(axis.parts_of(seen), known)]
        options = observed.tolist() or [
            round_number(axis.lows[part], axis.highs[part], near) for part in known
        ]
        may_be_fraction = len(seen) > 0 and at not in self.whole_axes
        return min(
            options, key=lambda value: (value % 1 != 0 and not may_be_fraction, abs(value - near))
        )

    def filled_in(self, row: int) -> list[int]:
        """Return the columns in which a real row's missing value must be filled, if any must."""
        if self.real is None or not self._complete_rows:
            return []
        values = self.real.rows.row(row)
        return [position for position in self.real.present if np.isnan(values[position])]

    def frame(self, rows: Sequence[Sequence[float]], row: int | None) -> pd.DataFrame:
        """Make a DataFrame of `rows`, taking columns outside the space from the real `row`."""
        schema = self.space.schema
        values = np.zeros((len(rows), len(schema.columns)))
        lacks_categories = [column.has_categories and not column.codes for column in schema.columns]
        values[:, lacks_categories] = np.nan
        if self.real is not None and row is not None:
            values[:, self.real.present] = self.real.rows.row(row)[self.real.present]
            for position in self.filled_in(row):
                column = self.real.column(position)
                values[:, position] = next(iter(column[~np.isnan(column)]), 0.0)
        for name, at in self.space.index.items():
            values[:, schema.positions[name]] = [on_axes[at] for on_axes in rows]
        unknown: Mapping[int, Mapping[Any, Label]] = self.real.rows.unknown if self.real else {}
        return pd.DataFrame(
            {
                column.name: _decoded(values[:, at], column, unknown.get(at, {}).get(row))
                for at, column in enumerate(schema.columns)
            }
        )


def round_number(low: float, high: float, near: float) -> float:
    """Return the number in [low, high] with the fewest decimals, and then closest to `near`."""
    nearest = float(min(max(near, low), high))
    for decimals in range(_MAX_DECIMALS):
        scaled = Fraction(nearest) * 10**decimals
        options = [whole / 10**decimals for whole in (floor(scaled), ceil(scaled))]
        if inside := [option for option in options if low <= option <= high]:
            return min(inside, key=lambda option: abs(option - nearest))
    return nearest


def _decoded(values: np.ndarray, column: Column, own_unknown: Label | None) -> pd.Series:
    """Decode a column's values into the type that a user's table would have."""
    if column.is_date:
        return pd.Series(values.astype("datetime64[D]").astype("datetime64[s]"))
    if not column.has_categories:
        is_whole = np.all(np.abs(values) < 2**53) and np.all(values % 1 == 0)
        return pd.Series(values.astype(np.int64) if is_whole else values)
    new = new_category(column) if own_unknown is None else own_unknown
    labels = [new if is_unknown(value) else column.decode(value) for value in values]
    return pd.Series(labels, dtype=object)


@dataclass(frozen=True, eq=False)
class Refutation:
    """A counterexample, and how it relates to the real rows."""

    frame: pd.DataFrame
    """The counterexample: one row, or a pair that differs in one column."""
    predictions: list[Label]
    """The prediction for each row of `frame`, by the first model or the question's cut-off."""
    near: object = None
    """The index label of the real row that the counterexample was made from, if any."""
    changed: tuple[str, ...] = ()
    """The columns that differ from the real row, apart from the one that a pair varies."""
    unusual: tuple[str, ...] = ()
    """The columns in which the counterexample is outside the real rows' range."""

    def origin_texts(self) -> list[str]:
        """Say which real row the counterexample was made from, if any, and what was changed."""
        if self.near is None:
            return []
        opening = "Otherwise it" if len(self.frame) > 1 else "It"
        text = f"{opening} is the given row {one_line(str(self.near))}"
        if self.changed:
            text += f", with {join_words(map(one_line, self.changed), 'and')} changed"
        texts = [f"{text}."]
        if self.unusual:
            names = join_words(map(one_line, self.unusual), "and")
            texts.append(
                f"It goes beyond the given rows' range of {names}. If no row can, state that range."
            )
        return texts

    def values_text(self, columns: Iterable[Column]) -> str:
        """Write the first row's values, such as "age = 17 and income missing"."""
        texts = (
            f"{one_line(c.name)} {value_phrase(self.frame[c.name].iloc[0], c)}" for c in columns
        )
        return join_words(texts, "and")

    def outcome_texts(self, model: Form) -> list[str]:
        """Write what `predict` gives for each row, with the rule or the total behind it."""
        rows = quietly(model.encode, self.frame)  # Its missing values are meant.
        pairs = zip(model.predict_rows(rows).tolist(), model.cause_texts(rows), strict=True)
        write = model.target.value_text if isinstance(model.target, FollowUp) else label_text
        return [f"{write(prediction)} {cause}".rstrip() for prediction, cause in pairs]


def value_phrase(value: object, column: Column) -> str:
    """Write what follows a column's name to give its value, such as "= 17" or "missing"."""
    if pd.isna(value):
        return "missing"
    if column.is_date:
        return f"= {str(value).partition(' ')[0]}"
    label = python_scalar(value)
    is_new = column.has_categories and label not in column.codes
    return f"= {label_text(label)}{' (unknown to the model)' if is_new else ''}"


@dataclass(frozen=True, eq=False)
class Answer:
    """Whether a claim holds (None if unknown), with a counterexample if it does not."""

    holds: bool | None
    refutation: Refutation | None = None
    is_out_of_budget: bool = False
    is_a_tie: bool = False
    """Whether the claim could fail only by about as much as floating point rounds."""
    whole_columns: tuple[str, ...] = ()
    """The columns that the proof assumes to hold only whole numbers, as the real rows do."""

    def why_unknown(self, question: Question) -> str:
        if self.is_a_tie:
            return "It comes down to a tie, which rounding may decide either way."
        if self.is_out_of_budget:
            advice = f" {SOLVER_ADVICE}" if question.is_on_leaves and not has_solver() else ""
            return f"The search reached the time limit.{advice}"
        return (
            "No complete row refutes it. But a tree blends its leaves where a value is missing or "
            "unknown, and such rows could only be sampled. Assume complete rows, or fit the tree "
            'with missing="branch".'
        )


class Refuter:
    """The search for a realistic counterexample to a claim, among the rows that are allowed."""

    def __init__(
        self, question: Question, real: RealRows | None, assumptions: Assumptions, budget: Budget
    ) -> None:
        self._question, self._space, self._budget = question, question.space, budget
        self.sample = Sample(question.space, real, assumptions.complete_rows)
        self._domain = assumptions.domain(question.space)
        self.whole_domain = within(self._domain, self.sample.whole_axes)
        """The allowed rows that have whole numbers in each column in which all real rows do."""

    @property
    def whole_columns(self) -> tuple[str, ...]:
        """The columns in which assuming whole numbers rules out some allowed values."""
        axes = zip(self._space.axes, self._domain, self.whole_domain, strict=True)
        return tuple(dict.fromkeys(axis.column.name for axis, old, new in axes if old != new))

    def settle(self) -> Answer:
        """Prove or refute the claim for every allowed row, trying the real rows first."""
        question, sample = self._question, self.sample
        if found := self._among(*question.real_points(sample.points)):
            return Answer(False, found)
        whole_columns: tuple[str, ...] = ()
        try:
            box = question.find(self._domain, self._budget)
            if box is not None and not all(box := within(box, sample.whole_axes)):
                box = question.find(self.whole_domain, self._budget)
                whole_columns = self.whole_columns
        except OutOfBudgetError:
            return Answer(None, is_out_of_budget=True)
        if box is not None:
            choose = self._believable_point if question.is_on_leaves else self._believable_box
            return Answer(False, self._refutation(*choose(box)))
        if question.unblended(self._domain) != self._domain:
            found = self._among(self._random_points())
            return Answer(False, found) if found else Answer(None)
        return Answer(True, whole_columns=whole_columns)

    def _random_points(self) -> np.ndarray:
        """Draw random rows with missing values, since no search covers a tree's blended leaves."""
        random, domain = np.random.default_rng(0), self.whole_domain
        boxes = [box for premise in self._question.premises if all(box := within(domain, premise))]
        size = _N_RANDOM_ROWS // max(len(boxes), 1) + 1
        points = np.zeros((len(boxes), size, len(domain)), np.intp)
        for box, its_points in zip(boxes, points, strict=True):
            missing_shares = random.random(size) ** 2  # Most rows lack a few values, and some many.
            for at, axis in enumerate(self._space.axes):
                its_points[:, at] = random.choice(list(members(box[at])), size)
                if box[at] & axis.missing:
                    its_points[random.random(size) < missing_shares, at] = axis.n_known
        return points.reshape(-1, len(domain))

    def _among(self, points: np.ndarray, rows: np.ndarray | None = None) -> Refutation | None:
        """Return the counterexample among `points` with the fewest missing values, or None.

        Ties go to the pair whose values are closest. `rows` has the real row behind each point.
        """
        refuting = self._question.refuting_within(self.whole_domain, points)
        if not len(refuting):
            return None
        n_missing = np.sum(points[refuting] >= [axis.n_known for axis in self._space.axes], axis=1)
        change = np.zeros(len(refuting))
        if (varied := self._question.varied_axis) is not None:
            change = np.abs(points[refuting, varied] - points[refuting, -1])
        best = refuting[np.lexsort((change, n_missing))[0]]
        box = point_box(points[best])
        row = self.sample.nearest_row(box) if rows is None else int(rows[best])
        return self._refutation(box, row)

    def _find_briefly(self, domain: PartBox) -> PartBox | None:
        """Search a box for counterexamples on a small budget. None proves nothing."""
        with suppress(OutOfBudgetError):
            return self._question.find(domain, self._budget.with_steps(_STEPS_FOR_A_PREFERENCE))
        return None

    def _parts_of_row(self, row: int | None) -> list[tuple[int, int]]:
        """List (column, bin) for a real row, leaving out the column that a pair varies."""
        axes = (at for at in self._space.index.values() if at != self._question.varied_axis)
        return [] if row is None else [(at, int(self.sample.points[row, at])) for at in axes]

    def _believable_box(self, box: PartBox) -> tuple[PartBox, int | None]:
        """Narrow a box of counterexamples towards the nearest real row, and return both.

        Where the box lacks the preferred values, a short search looks for another that has them.
        """
        domain = self.whole_domain

        def prefer(at: int, parts: int) -> None:
            nonlocal domain, box
            narrower = within(domain, {at: parts})
            found = within(box, {at: parts}) if box[at] & parts else self._find_briefly(narrower)
            if found is not None:
                domain, box = narrower, found

        for at, parts in self.sample.preferences():
            prefer(at, parts)
        row = self.sample.nearest_row(box)
        for at, part in self._parts_of_row(row):
            prefer(at, 1 << part)
        return box, row

    def _believable_point(self, box: PartBox) -> tuple[PartBox, int | None]:
        """Do what `_believable_box` does for an ensemble, where a search per column is too slow.

        There is one more search at most. Then the nearest real row's values are put back in turn.
        """
        ordinary = self.whole_domain
        for at, parts in self.sample.preferences():
            if ordinary[at] & parts:
                ordinary = within(ordinary, {at: parts})
        if not all(own & parts for own, parts in zip(box, ordinary, strict=True)):
            box = self._find_briefly(ordinary) or box
        row = self.sample.nearest_row(box)
        point = np.array([parts.bit_length() - 1 for parts in box])
        start = point.copy()
        for at, part in self._parts_of_row(row):
            if self.whole_domain[at] >> part & 1:
                start[at] = part
        return point_box(without_needless_changes(point, start, self._question.is_refuted_at)), row

    def _refutation(self, box: PartBox, row: int | None) -> Refutation:
        """Pick concrete values from a box of counterexamples, close to the real `row`'s."""
        question, sample, space = self._question, self.sample, self._space
        values = [sample.value_in(at, parts, row) for at, parts in enumerate(box)]
        pairs = zip(space.axes, values, strict=True)
        point = [int(axis.parts_of(np.array([value]))[0]) for axis, value in pairs]
        assert question.is_refuted_at(np.array(point, np.intp)), "The model disagrees."
        found, varied = self._frame_of(values, row), question.varied_axis
        if sample.real is None or row is None:
            return found
        names = [axis.column.name for axis in space.axes]
        changed = {names[at] for at, part in self._parts_of_row(row) if point[at] != part}
        changed.update(space.schema.columns[position].name for position in sample.filled_in(row))
        if varied is not None:
            changed.discard(names[varied])
        in_order = tuple(sorted(changed, key=space.schema.positions.__getitem__))
        beyond = (at for at, part in enumerate(point) if not sample.ordinary_parts(at) >> part & 1)
        unusual = tuple(dict.fromkeys(names[at] for at in beyond))
        return replace(found, near=sample.real.labels[row], changed=in_order, unusual=unusual)

    def _frame_of(self, values: list[float], row: int | None) -> Refutation:
        """Make the row, or the pair of rows, with this value on each axis, and decide them."""
        question, rows = self._question, [values]
        if (varied := question.varied_axis) is not None:
            rows.append([*values[:varied], values[-1], *values[varied + 1 :]])
            rows.sort(key=lambda values: np.nan_to_num(values[varied], nan=np.inf))
        frame, model = self.sample.frame(rows, row), question.models[0]
        encoded = model.schema.encode(frame, model.used_columns, warns=False)
        return Refutation(frame, question.decide(model, encoded).tolist())
