"""A file's rows with their predictions, as CSV, block by block so that memory stays flat."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ruletree._base.output import FilePath
from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.columns.schema import ValueWarnings
from ruletree.columns.texts import texts_array
from ruletree.data.reading.cells import text_of
from ruletree.data.reading.for_model import open_matched
from ruletree.data.reading.options import ReadOptions
from ruletree.export.exportable import free_name
from ruletree.export.spreadsheet import arrow_csv
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.card import Card
from ruletree.model.sums.ensemble_schema import EnsembleSchema


def predict_file(
    fitted: OwnModel,
    path: FilePath,
    options: ReadOptions,
    pos_label: Label | None = None,
    more_columns: Callable[[Rows], pd.DataFrame] | None = None,
) -> Iterator[tuple[bytes, float | None]]:
    """Yield each block of rows as CSV with its predictions, and the share of the file read."""
    model = predictor_of(fitted)
    warnings = ValueWarnings(model.schema, model.used_columns, model.is_not_columns)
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
    if isinstance(model, Card) and model.has_whole_totals:
        columns |= {"knockout": model.knockout_numbers(rows)} if model.knockouts else {}
        columns["total"] = model.totals(rows)
    if model.target.imitates:
        columns["imitation_of"] = np.full(len(rows), model.target.imitates, object)
    return columns
