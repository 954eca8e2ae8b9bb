"""`ruletree explain`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from ruletree._base.errors import RuletreeError
from ruletree.cli.booster_flags import Missing, Rounds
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
    missing: Missing = None,
    rounds: Rounds = None,
    reading: ReadOptions,
) -> None:
    """Say why the model predicts what it does for one row."""
    from ruletree._base.output import check_not_inputs
    from ruletree.cli.models import open_model
    from ruletree.data.reading.for_model import read_row
    from ruletree.model.core.predictor import predictor_of

    check_not_inputs([out], [model, data])
    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise RuletreeError(f"--out is a page, so its name must end in .html, unlike {out}.")
    loaded = open_model(
        model, classes, data, reading, only_scores=True, missing=missing, rounds=rounds
    )
    predictor = predictor_of(loaded)
    values = read_row(data, reading, predictor.needed_columns, row)
    explanation = predictor.explain(values)[0]
    if out is not None:
        explanation.save(out)
    if as_json:
        print(json.dumps(explanation.to_dict(), indent=2, ensure_ascii=False))
    else:
        print(f"Row {row}, on line {values.index[0]} of the file.\n{explanation}")
