"""A file's rows with their predictions, as CSV, block by block so that memory stays flat."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ruletree._base.errors import warn
from ruletree._base.output import FilePath
from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.columns.schema import MissingCounts
from ruletree.columns.texts import texts_array
from ruletree.data.reading.cells import text_of
from ruletree.data.reading.for_model import open_matched
from ruletree.data.reading.options import ReadOptions
from ruletree.export.exportable import free_name
from ruletree.export.spreadsheet import arrow_csv
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.ensemble_schema import EnsembleSchema
from ruletree.model.sums.scorecard import Scorecard

_MAX_UNKNOWN_KEPT = 1000  # The distinct unknown values of a column that are counted.


def predict_file(
    fitted: OwnModel,
    path: FilePath,
    options: ReadOptions,
    pos_label: Label | None = None,
    more_columns: Callable[[Rows], pd.DataFrame] | None = None,
) -> Iterator[tuple[bytes, float | None]]:
    """Yield the CSV of each block of a file, and the share of the file that is done."""
    model = predictor_of(fitted)
    warnings = _BlockWarnings(model)
    with open_matched(path, options, model.needed_columns) as (grid, matcher):
        for number, block in enumerate(grid.blocks()):
            rows = model.schema.encode(matcher.typed(block), model.used_columns, warns=False)
            if number == 0 and isinstance(model.schema, EnsembleSchema):
                model.schema.warn_of_other_scale(rows, model.used_columns)
            warnings.add(rows, block.lines)
            added = _prediction_columns(model, rows, pos_label)
            if more_columns is not None:
                added |= {name: own.to_numpy(object) for name, own in more_columns(rows).items()}
            columns = {name: text_of(block.cells[name]) for name in grid.names}
            for name, values in added.items():
                positions, distinct = pd.factorize(values)  # A missing value gets -1, and no text.
                texts = texts_array(["", *map(str, distinct.tolist())])
                columns[free_name(name, columns)] = texts.take(positions + 1)
            yield arrow_csv(columns, header=number == 0), grid.progress
    warnings.warn()


def _prediction_columns(
    model: Predictor, rows: Rows, pos_label: Label | None
) -> dict[str, np.ndarray]:
    outputs = model.outputs(rows)
    predicted = model.predict_from(rows, outputs)
    columns = {"prediction": predicted} | model.target.output_columns(predicted, outputs, pos_label)
    if isinstance(model, DecidedByOneRule):
        columns["rule"] = np.array(model.rule_names, object)[model.deciding_rules(rows)]
    if isinstance(model, Scorecard):
        columns["total"] = model.totals(rows)
    if model.target.imitates:
        columns["imitation_of"] = np.full(len(rows), model.target.imitates, object)
    return columns


class _BlockWarnings:
    """The unknown, missing and invalid values of all of a file's blocks, to warn of them once."""

    def __init__(self, model: Predictor) -> None:
        self._model = model
        self._missing = MissingCounts(0, {})
        self._unknown: dict[int, Counter[Label]] = {}
        self._invalid: dict[str, tuple[str, int]] = {}  # The first such value, and their number.

    def add(self, rows: Rows, lines: np.ndarray) -> None:
        """Count the values of one block. `lines` has the line of the file for each row."""
        model = self._model
        self._missing += MissingCounts.of(rows, model.used_columns, model.is_not_columns)
        for position, by_row in rows.unknown.items():
            counts = self._unknown.get(position, Counter()) + Counter(by_row.values())
            self._unknown[position] = Counter(dict(counts.most_common(_MAX_UNKNOWN_KEPT)))
        for column in model.needed_columns:
            if column.description.has_range and not column.has_categories:
                values = rows.column(model.schema.positions[column.name])
                if len(found := np.flatnonzero(column.description.is_invalid(values))):
                    example = f"{column.value_text(values[found[0]])} on line {lines[found[0]]}"
                    first, n_rows = self._invalid.get(column.name, (example, 0))
                    self._invalid[column.name] = first, n_rows + len(found)

    def warn(self) -> None:
        schema = self._model.schema
        for position, counts in self._unknown.items():
            schema.columns[position].warn_of_unknown(counts, position in self._model.is_not_columns)
        schema.warn_of_missing(self._missing)
        for name, (first, n_rows) in self._invalid.items():
            column = schema[name]
            warn(column.description.invalid_text(name, first, n_rows, is_date=column.is_date))
