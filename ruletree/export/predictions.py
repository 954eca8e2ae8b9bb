"""A file's rows with their predictions, as CSV, block by block so that memory stays flat."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from ruletree._base.errors import warn
from ruletree._base.output import FilePath
from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.columns.schema import MissingCounts
from ruletree.columns.texts import texts_array
from ruletree.data.reading.cells import text_of
from ruletree.data.reading.for_model import open_matched
from ruletree.data.reading.options import ReadOptions
from ruletree.export.naming import free_name
from ruletree.export.spreadsheet import arrow_csv
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.ensemble_schema import EnsembleSchema
from ruletree.model.sums.scorecard import Scorecard

_MAX_UNKNOWN_KEPT = 1000  # The distinct unknown values of a column that are counted.


def prediction_columns(
    model: Predictor, rows: Rows, pos_label: Label | None
) -> dict[str, np.ndarray]:
    """The columns that are added to the user's, by name."""
    outputs = model.outputs(rows)
    predicted = model.predict_from(rows, outputs)
    columns = {"prediction": predicted}
    if model.target.classes:
        columns["probability"] = outputs[np.arange(len(rows)), model.target.codes(predicted)]
    if pos_label is None:
        pos_label = model.target.pos_label
    if pos_label is not None:
        columns["positive_probability"] = outputs[:, model.target.code(pos_label)]
    if isinstance(model, DecidedByOneRule):
        columns["rule"] = np.array(model.rule_names, object)[model.deciding_rules(rows)]
    if isinstance(model, Scorecard):
        columns["total"] = model.totals(rows)
    if model.target.imitates:
        columns["imitation_of"] = np.full(len(rows), model.target.imitates, object)
    return columns


def predict_file(
    fitted: OwnModel,
    path: FilePath,
    options: ReadOptions,
    pos_label: Label | None = None,
    more_columns: Callable[[Rows], pd.DataFrame] | None = None,
) -> Iterator[tuple[bytes, float | None]]:
    """Each block's CSV, and the share of the file that is done."""
    model = predictor_of(fitted)
    unknown: dict[int, Counter[Label]] = {}
    invalid = _InvalidValues(model)
    missing = MissingCounts(0, {})
    with open_matched(path, options, model.needed_columns) as (grid, matcher):
        for number, block in enumerate(grid.blocks()):
            rows = model.schema.encode(matcher.typed(block), model.used_columns, warns=False)
            if number == 0 and isinstance(model.schema, EnsembleSchema):
                model.schema.warn_of_other_scale(rows, model.used_columns)
            missing += MissingCounts.of(rows, model.used_columns, model.is_not_columns)
            for position, by_row in rows.unknown.items():
                counts = unknown.get(position, Counter()) + Counter(by_row.values())
                unknown[position] = Counter(dict(counts.most_common(_MAX_UNKNOWN_KEPT)))
            invalid.add(rows, block.lines)
            added = prediction_columns(model, rows, pos_label)
            if more_columns is not None:
                added |= {name: own.to_numpy(object) for name, own in more_columns(rows).items()}
            columns = {name: text_of(block.cells[name]) for name in grid.names}
            for name, values in added.items():
                columns[free_name(name, columns)] = _as_texts(values)
            yield arrow_csv(columns, header=number == 0), grid.progress
    for position, counts in unknown.items():
        model.schema.columns[position].warn_of_unknown(counts, position in model.is_not_columns)
    model.schema.warn_of_missing(missing)
    invalid.warn()


class _InvalidValues:
    """Those outside a column's valid range, over all of a file's blocks."""

    def __init__(self, model: Predictor) -> None:
        self._columns = {
            model.schema.positions[column.name]: column
            for column in model.needed_columns
            if column.description.has_range and not column.has_categories
        }
        self._counts: Counter[int] = Counter()
        self._first: dict[int, str] = {}

    def add(self, rows: Rows, lines: np.ndarray) -> None:
        for position, column in self._columns.items():
            values = rows.column(position)
            (found,) = np.nonzero(column.description.is_invalid(values))
            self._counts[position] += len(found)
            if len(found):
                example = f"{column.value_text(values[found[0]])} on line {lines[found[0]]}"
                self._first.setdefault(position, example)

    def warn(self) -> None:
        for position, example in self._first.items():
            column = self._columns[position]
            n_rows = self._counts[position]
            warn(
                column.description.invalid_text(
                    column.name, example, n_rows, is_date=column.is_date
                )
            )


def _as_texts(values: np.ndarray) -> pa.Array:
    """As Python writes each, and empty where it is missing."""
    positions, distinct = pd.factorize(values)
    texts = texts_array(["", *map(str, distinct.tolist())])
    return texts.take(positions + 1)
