"""`ruletree explain`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from ruletree._base.errors import RuletreeError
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
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the explanation as an HTML page.")
    ] = None,
    classes: Classes = None,
    reading: ReadOptions,
) -> None:
    """Say why the model predicts what it does for one row."""
    from ruletree.cli.models import open_model
    from ruletree.data.reading.for_model import read_row
    from ruletree.model.predictor import predictor_of

    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise RuletreeError(f"--out is a page, so its name must end in .html, unlike {out}.")
    predictor = predictor_of(open_model(model, classes, data, reading, only_scores=True))
    values = read_row(data, reading, predictor.needed_columns, row)
    explanation = predictor.explain(values)[0]
    if out is not None:
        explanation.save(out)
    if as_json:
        print(json.dumps(explanation.to_dict(), indent=2, ensure_ascii=False))
    else:
        print(f"Row {row}, on line {values.index[0]} of the file.\n{explanation}")
