"""`ruletree explain`: why a model predicts what it does for one row."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from ruletree._base.errors import RuletreeError
from ruletree.cli.flags import BoosterFlags, DataFile, ModelFile, ReadingFlags, option


def explain(
    model: ModelFile,
    data: DataFile,
    *,
    row: Annotated[int, option("N", "The row, counting from 0 below the header.", min=0)],
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of text.")] = False,
    out: Annotated[Path | None, option("FILE", "Also write the explanation as a page.")] = None,
    booster: BoosterFlags,
    reading: ReadingFlags,
) -> None:
    """Say why the model predicts what it does for one row."""
    from ruletree._base.output import check_not_inputs
    from ruletree.cli.inputs import open_model, rereadable
    from ruletree.data.reading.for_model import read_row
    from ruletree.model.core.predictor import predictor_of

    check_not_inputs([out], [model, data])
    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise RuletreeError(f"--out is a page, so its name must end in .html, unlike {out}.")
    data, options = rereadable(data, model), reading.options()
    predictor = predictor_of(open_model(model, booster, data, options, only_scores=True))
    values = read_row(data, options, predictor.needed_columns, row)
    explanation = predictor.explain(values)[0]
    if out is not None:
        explanation.save(out)
    if as_json:
        print(json.dumps(explanation.to_dict(), indent=2, ensure_ascii=False))
    else:
        print(f"Row {row}, on line {values.index[0]} of the file.\n{explanation}")
