"""Reading a file with a fitted model's column types: in blocks, whole, or one row."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.output import FilePath
from ruletree._base.wording import Label, join_words, plural
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.description import UNDESCRIBED
from ruletree.columns.texts import has_only, parse_numbers, with_time_of_day
from ruletree.data.identifiers import names_an_entity
from ruletree.data.per_row import follow_up_series
from ruletree.data.reading.cells import Block, TextColumn, spelling_key
from ruletree.data.reading.column_reader import ColumnReader
from ruletree.data.reading.grid import Grid, open_grid
from ruletree.data.reading.inferring import infer_columns
from ruletree.data.reading.options import Entry, ReadOptions
from ruletree.outcomes.follow_up.outcome import EVENT_LABEL, FollowUp
from ruletree.outcomes.outcome import Outcome

MISSING_TARGETS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"]
_UNUSED_ROWS = 1000  # Rows of unused columns searched for number and date formats.


class Matcher:
    """A parser of a file's blocks into the types and categories of a model's columns.

    The `secondary` columns, such as the target, are parsed last, so that their number and date
    formats do not affect the others.
    """

    def __init__(
        self, grid: Grid, columns: Collection[Column], secondary: Collection[Column]
    ) -> None:
        every = [*columns, *secondary]
        # Exact names go first, so that no column is taken for another that differs in case.
        for column in sorted(every, key=lambda own: own.name.strip() not in grid.positions):
            if not grid.find(column.name.strip()):
                error = grid.lacking_error(column.name)
                raise RuletreeError(f"The model needs a column that the file lacks. {error}")
        self._grid = grid
        self._reader = ColumnReader(grid)
        self._in_turn = [columns, secondary]
        self._unused = []
        if grid.options.reads_literally:
            used = {column.name.strip() for column in every}
            self._in_turn = [every]
            self._unused = [name for name in grid.names if name not in used]

    def typed(self, block: Block) -> pd.DataFrame:
        """Parse the model's columns in a block, and return a data frame indexed by line."""
        self._learn_from_unused(Block(block.lines[:_UNUSED_ROWS], block.cells[:_UNUSED_ROWS]))
        typed = {}
        for columns in self._in_turn:
            texts = [
                self._grid.column(block, own.name.strip(), Entry(description=own.description), own)
                for own in columns
            ]
            readings = self._reader.read(texts, [own.kind.value for own in columns])
            for column, (text, values, description) in zip(columns, readings, strict=True):
                column.check_special_cells(description.special_cells)
                if column.kind is ColumnKind.NUMBER:
                    values = values.astype(text.float_type, copy=False)
                by_row = values.take(text.inverse)
                if column.has_categories:  # Or else pandas would infer a type of its own.
                    by_row = pd.Series(by_row, block.lines, dtype=object)
                typed[column.name] = by_row
        return pd.DataFrame(typed, block.lines, copy=False)

    def _learn_from_unused(self, block: Block) -> None:
        """With `reads_literally`, detect number and date formats from the unused columns, once."""
        while self._unused:
            name = self._unused.pop()
            text = TextColumn.of(block, name, UNDESCRIBED, self._grid.na_values).measured
            if text.has_digits and not has_only(text.texts, b"0123456789"):
                self._reader.orders.learn(text)
                if any(np.isfinite(parse_numbers(text.texts, mark)).all() for mark in ".,"):
                    self._reader.marks.learn(text)


@contextmanager
def open_matched(
    path: FilePath,
    options: ReadOptions,
    columns: Collection[Column],
    secondary: Collection[Column] = (),
    optional: Collection[Column] = (),
) -> Iterator[tuple[Grid, Matcher]]:
    """Open a file for a model's columns and yield its grid and parser. `optional` may be absent."""
    if any(column.reads_literally for column in (*columns, *optional)):
        options = replace(options, reads_literally=True)
    names = [column.name.strip() for column in (*columns, *secondary)]
    with open_grid(path, options, names) as grid:
        others = set(grid.names) - set(names)
        present = [own for own in optional if own.name.strip() in others and not own.is_dropped]
        yield grid, Matcher(grid, columns, [*secondary, *present])


def read_matching(
    path: FilePath,
    options: ReadOptions,
    columns: Collection[Column],
    optional: Collection[Column],
    groups: Collection[str],
    secondary: Collection[Column] = (),
) -> pd.DataFrame:
    """Read a file for a fitted model. The result is indexed by line.

    The `columns`, the `secondary` ones and the `optional` ones that the file has are read as the
    model knows them. In the `groups` columns, numbers and dates are recognised. The rest stay text.
    """
    with open_matched(path, options, columns, secondary, optional) as (grid, matcher):
        block = grid.whole()
        grid.require(groups)
        typed = matcher.typed(block)
        in_model_order = [own.name for own in optional if own.name in typed]
        typed = typed[list(dict.fromkeys([*in_model_order, *typed]))]
        known = {name.strip() for name in typed}
        rest = [name for name in grid.names if name not in known]
        to_infer = {name: grid.own_entry(name) for name in rest if name in groups}
        # An audit hashes these columns, and a saved one must find the same values in them.
        inferred, _, _ = infer_columns(grid, block, to_infer, keeps_text=True)
        texts = block.texts([name for name in rest if name not in to_infer])
        for name in texts:
            if block.cells[name].type in (pa.float16(), pa.float32()):
                texts[name] = block.cells[name].to_numpy()
        table = pd.concat([typed, inferred, texts], axis=1)
    if options.keeps_time:
        for name in table.select_dtypes("datetime"):
            table[name] = with_time_of_day(table[name], block.texts([name.strip()]).iloc[:, 0])
    return table


def check_read_alike(
    path: FilePath, options: ReadOptions, old: Collection[Column], new: Collection[Column]
) -> None:
    """Refuse to compare two models on a file whose numbers or dates they read differently."""
    pairs = [(one, other) for one in old for other in new if one.name == other.name]
    pairs = [pair for pair in pairs if not pair[0].has_categories]
    if all(
        one.description == other.description and one.reads_literally == other.reads_literally
        for one, other in pairs
    ):
        return
    with warnings.catch_warnings(action="ignore"):  # The comparison itself warns.
        first, second = (read_matching(path, options, own, (), ()) for own in (old, new))
    for column, _ in pairs:
        if not first[column.name].equals(second[column.name]):
            raise RuletreeError(
                f"{path}: the two models read column {column.name!r} differently. Say how it is "
                "written, with --decimal, --dates, --na-values or the like."
            )


def read_row(
    path: FilePath,
    options: ReadOptions,
    columns: Collection[Column],
    row: int,
    id_column: str | None = None,
) -> tuple[int, pd.DataFrame]:
    """Read row number `row`, from 0, with a model's column types, and return it with its line.

    The frame is indexed by `id_column` or another id, or else by a text such as "line 7".
    """
    with open_matched(path, options, columns) as (grid, matcher):
        n_rows = 0
        for block in grid.blocks():
            if row < n_rows + len(block.lines):
                line = int(block.lines[row - n_rows])
                index = pd.Index([f"line {line}"])
                inputs = {column.name for column in columns}
                ids = [name for name in grid.names if names_an_entity(name) and name not in inputs]
                name = id_column if id_column in grid.names else next(iter(ids), None)
                if name is not None:
                    index = pd.Index(block.texts([name])[name].iloc[[row - n_rows]])
                return line, matcher.typed(block).iloc[[row - n_rows]].set_axis(index)
            n_rows += len(block.lines)
        raise RuletreeError(f"There is no row {row}: the table has {n_rows:,}, counted from 0.")


def class_named(text: str, target: Outcome, flag: str) -> Label:
    """Return the class that a command-line argument spells, by its value or its label."""
    classes = target.classes
    if not classes:
        raise RuletreeError(f"{flag} applies only to a model that predicts classes.")
    own = {label: str(label) for label in classes}
    given = {label: name for label in classes if (name := target.description.label_of(label))}
    for named in own, given:
        exact = [label for label, name in named.items() if name == text]
        alike = [label for label in named if spelling_key(named[label]) == spelling_key(text)]
        if len(matches := exact or alike) == 1:
            return matches[0]
    raise RuletreeError(f"{flag}: {unknown_name_error('class', text, classes)}")


def follow_up_in_file(marks: pd.Series, times: pd.Series, event: Label | None) -> pd.Series:
    """Join a file's times and marks. With an `event`, every other mark means censoring."""
    known = marks.dropna()
    if event is None and not known.isin([0, 1]).all():
        values = join_words(map(repr, sorted(known.unique().tolist(), key=str)[:5]), "and")
        raise RuletreeError(
            f"Column {marks.name!r} holds {values}, and not only 1 for an event and 0 for none. "
            "When fitting, name the event with --pos-label."
        )
    events = (known == (1 if event is None else event)).astype(float)
    if known.nunique() > 1 and not events.any():
        raise RuletreeError(f"Column {marks.name!r} has no {event!r}, which marks an event.")
    y = follow_up_series(events.reindex(marks.index), times, has_lines=True)
    y.attrs[EVENT_LABEL] = event
    return y


def read_labelled(
    path: FilePath,
    options: ReadOptions,
    columns: Collection[Column],
    target: Outcome,
    optional: Collection[Column] = (),
    groups: Collection[str] = (),
    *,
    keeps_unlabelled: bool = False,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a file's features and outcomes with a fitted model's column types.

    Rows without an outcome are dropped, unless `keeps_unlabelled`. The index is each row's position
    among the file's rows, as `explain --row` counts it.
    """
    outcome = [replace(target.column, description=target.description)]
    if isinstance(target, FollowUp):
        marks = (False, True) if target.event_label is None else (target.event_label,)
        events = Column(target.name, ColumnKind.CATEGORY, marks, description=target.description)
        outcome = [events, Column(target.time_name)]
    table = read_matching(path, options, columns, optional, groups, outcome)
    y = table.pop(target.name)
    unlabelled = y.isna() | y.isin([text for text in MISSING_TARGETS if text not in target.classes])
    if isinstance(target, FollowUp):
        y = follow_up_in_file(y.mask(unlabelled), table.pop(target.time_name), target.event_label)
    table, y, unlabelled = (own.reset_index(drop=True) for own in (table, y, unlabelled))
    if keeps_unlabelled and unlabelled.any():
        return table, y.where(~unlabelled, None)
    if unlabelled.all():
        raise RuletreeError(f"{path}: no row has a value in column {target.name!r}.")
    if unlabelled.any():
        rows = plural(unlabelled.sum(), "row")
        warn(f"{path}: {rows} without a value in {target.name!r} left out.")
    return table[~unlabelled], y[~unlabelled].infer_objects()
