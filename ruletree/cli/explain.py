"""`ruletree explain`."""

import json
from typing import Annotated

from typer import Option

from ruletree.cli.flags import Classes, DataFile, ModelFile, reads_files
from ruletree.data.reading.options import ReadOptions


@reads_files
def explain(
    model: ModelFile,
    data: DataFile,
    *,
    row: Annotated[
        int, Option(metavar="N", min=0, help="The row, counting from 0 below the header.")
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of text.")] = False,
    classes: Classes = None,
    reading: ReadOptions,
) -> None:
    """Say why the model predicts what it does for one row."""
    from ruletree.cli.models import open_model
    from ruletree.data.reading.for_model import read_row
    from ruletree.model.predictor import predictor_of

    predictor = predictor_of(open_model(model, classes, data, reading, only_scores=True))
    values = read_row(data, reading, predictor.needed_columns, row)
    explanation = predictor.explain(values)[0]
    if as_json:
        print(json.dumps(explanation.to_dict(), indent=2, ensure_ascii=False))
    else:
        print(f"Row {row}, on line {values.index[0]} of the file.\n{explanation}")
