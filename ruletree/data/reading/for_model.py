"""Reading a whole file, or one row, for a fitted model."""

import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.output import FilePath
from ruletree._base.wording import Label, plural
from ruletree.columns.schema import Column, ColumnKind
from ruletree.data.reading.cells import float_type
from ruletree.data.reading.columns import spelling_key
from ruletree.data.reading.dates import with_time_of_day
from ruletree.data.reading.inferring import infer_columns
from ruletree.data.reading.matching import open_matched
from ruletree.data.reading.options import ReadOptions
from ruletree.outcomes.outcome import Outcome

MISSING_TARGETS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"]


def read_matching(
    path: FilePath,
    options: ReadOptions,
    columns: Collection[Column],
    optional: Collection[Column],
    beside: Collection[str],
    further: Collection[Column] = (),
) -> pd.DataFrame:
    """Read a file for a fitted model. The result is indexed by line.

    `columns`, `further` and those of `optional` that the file has are read as the model knows them.
    The numbers and dates in those named in `beside` are recognised. The rest stay text.
    """
    with open_matched(path, options, columns, further, optional) as (grid, matcher):
        block = grid.whole()
        grid.require(beside)
        typed = matcher.typed(block)
        typed = typed[
            list(dict.fromkeys([*(own.name for own in optional if own.name in typed), *typed]))
        ]
        known = {name.strip() for name in typed}
        rest = [name for name in grid.names if name not in known]
        to_infer = {name: grid.own_entry(name) for name in rest if name in beside}
        # An audit hashes these columns, and a saved one must find the same values in them.
        inferred = infer_columns(grid, block, to_infer, keeps_text=True).table
        texts = block.texts([name for name in rest if name not in to_infer])
        for name in texts:
            if float_type(block.cells[name].type) != np.float64:
                texts[name] = block.cells[name].to_numpy()
        table = pd.concat([typed, inferred, texts], axis=1)
    if options.keeps_time:
        for name in table.select_dtypes("datetime"):
            table[name] = with_time_of_day(table[name], block.texts([name.strip()]).iloc[:, 0])
    return table


def check_read_alike(
    path: FilePath, options: ReadOptions, old: Collection[Column], new: Collection[Column]
) -> None:
    """Two models are compared on one table, so each must read the file's numbers as the other."""
    pairs = [(one, other) for one in old for other in new if one.name == other.name]
    pairs = [pair for pair in pairs if not pair[0].has_categories]
    if all(
        one.description == other.description
        and one.is_from_earlier_release == other.is_from_earlier_release
        for one, other in pairs
    ):
        return
    with warnings.catch_warnings(action="ignore"):  # The comparison's own reading gives them.
        first, second = (read_matching(path, options, own, (), ()) for own in (old, new))
    for column, _ in pairs:
        if not first[column.name].equals(second[column.name]):
            raise RuletreeError(
                f"{path}: the two models read column {column.name!r} differently. Say how it is "
                "written, with --decimal, --dates, --na-values or the like."
            )


def read_row(
    path: FilePath, options: ReadOptions, columns: Collection[Column], row: int
) -> pd.DataFrame:
    """One row, counting from 0, with the given columns as a model knows them. Indexed by line."""
    with open_matched(path, options, columns) as (grid, matcher):
        n_rows = 0
        for block in grid.blocks():
            if row < n_rows + len(block.lines):
                return matcher.typed(block).iloc[[row - n_rows]]
            n_rows += len(block.lines)
        raise RuletreeError(f"There is no row {row}: the table has {n_rows:,}, counted from 0.")


def class_named(text: str, target: Outcome, flag: str) -> Label:
    """The class that a command-line argument spells, or whose label it does."""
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


def read_labelled(
    path: FilePath,
    options: ReadOptions,
    columns: Collection[Column],
    target: Outcome,
    optional: Collection[Column] = (),
    beside: Collection[str] = (),
    *,
    keeps_unlabelled: bool = False,
) -> tuple[pd.DataFrame, pd.Series]:
    """The rows that have an outcome, or else all, read as a fitted model knows its columns.

    They are indexed by their place among all the file's rows, as `explain --row` counts.
    """
    kind = ColumnKind.CATEGORY if target.classes else ColumnKind.NUMBER
    outcome = Column(target.name, kind, target.classes, description=target.description)
    table = read_matching(path, options, columns, optional, beside, [outcome])
    table = table.reset_index(drop=True)
    y = table.pop(target.name)
    unlabelled = y.isna() | y.isin([text for text in MISSING_TARGETS if text not in target.classes])
    if keeps_unlabelled and unlabelled.any():
        return table, y.where(~unlabelled, None)
    if unlabelled.all():
        raise RuletreeError(f"{path}: no row has a value in column {target.name!r}.")
    if unlabelled.any():
        rows = plural(unlabelled.sum(), "row")
        warn(f"{path}: {rows} without a value in {target.name!r} left out.")
    return table[~unlabelled], y[~unlabelled].infer_objects()
