"""`ruletree explain`: why a model predicts what it does for one row."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from ruletree._base.errors import RuletreeError
from ruletree.cli.flags import BoosterFlags, DataFile, ModelFile, ReadingFlags, file_name, option
from ruletree.cli.terminal import progress

if TYPE_CHECKING:
    import pandas as pd

    from ruletree.data.reading.options import ReadOptions
    from ruletree.model.core.predictor import Predictor


def explain(
    model: ModelFile,
    data: DataFile,
    *,
    row: Annotated[int, option("N", "The row, counting from 0 below the header.", min=0)],
    by: Annotated[
        Literal["rule", "cases"] | None,
        Option(help="For any model: one short rule, or similar past cases. Needs --train."),
    ] = None,
    train: Annotated[str | None, option("FILE", "The training rows, for --by.")] = None,
    target: Annotated[
        str | None, option("COLUMN", "The outcome in --train, if the model does not name it.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of text.")] = False,
    out: Annotated[Path | None, option("FILE", "Also write the explanation as a page.")] = None,
    booster: BoosterFlags,
    reading: ReadingFlags,
) -> None:
    """Say why the model predicts what it does for one row."""
    from ruletree._base.output import check_not_inputs, write_file
    from ruletree.cli.inputs import open_model, rereadable
    from ruletree.data.reading.for_model import read_row
    from ruletree.model.core.predictor import predictor_of

    check_not_inputs([out], [model, data, train])
    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise RuletreeError(f"--out is a page, so its name must end in .html, unlike {out}.")
    if (by is None) != (train is None):
        raise RuletreeError("--by and --train must be given together.")
    name = file_name(data)
    with progress("Explaining", logs=False):
        data, options = rereadable(data, model), reading.options()
        loaded = open_model(model, booster, data, options, only_scores=out is None)
        predictor = predictor_of(loaded)
        id_column = predictor.cases.labels.name if hasattr(predictor, "cases") else None
        line, values = read_row(data, options, predictor.needed_columns, row, id_column)
        if train is None:
            explanation: Any = predictor.explain(values)[0]
        else:
            explanation = _by_other_rows(predictor, values, by == "rule", train, target, options)
    if out is not None:
        from ruletree.importers.adapter import OwnAdapter
        from ruletree.pages.explanation_page import explanation_html
        from ruletree.pages.sources import model_text

        sources = {
            "Data": f"{name}, row {row}, on line {line}",
            "Model": f"{predictor.description}, {model_text(OwnAdapter(loaded))}",
        }
        html = explanation.page_html if by == "rule" else partial(explanation_html, explanation)
        write_file(out, html(sources))
    if as_json:
        print(json.dumps(explanation.to_dict(), indent=2, ensure_ascii=False))
    else:
        print(f"Row {row}, on line {line} of the file.\n{explanation}")


def _by_other_rows(
    model: "Predictor",
    values: "pd.DataFrame",
    by_rule: bool,
    train: str,
    target: str | None,
    options: "ReadOptions",
) -> Any:
    """Return the row's rule, or its similar cases, which go by their positions in the file."""
    from dataclasses import replace

    from ruletree.data.reading.for_model import read_labelled, read_matching
    from ruletree.decisions.local_rules import local_rules
    from ruletree.decisions.similar import similar_cases

    if by_rule:
        reference = read_matching(train, options, model.needed_columns, (), ())
        return local_rules(model, values, reference=reference[list(values)])[0]
    model = model.with_parts(model.schema, replace(model.target, name=target or model.target.name))
    X, y = read_labelled(train, options, model.needed_columns, model.target)
    return similar_cases(model, values, train=X[list(values)], train_target=y)[0]
