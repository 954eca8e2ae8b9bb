"""`ruletree export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from ruletree._base.errors import RuletreeError
from ruletree.cli.booster_flags import Missing, Rounds
from ruletree.cli.flags import Classes, ModelFile
from ruletree.export.formats import FORMATS, export_model, format_of

if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[*FORMATS]

_SUFFIXES = " ".join(suffix for entry in FORMATS.values() for suffix in entry.suffixes)


def export(
    model: ModelFile,
    *,
    format: Annotated[
        FormatName | None,
        Option(help=f"What to write. By default what --out ends in ({_SUFFIXES}), or text."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="By default, standard output.")] = None,
    max_depth: Annotated[
        int | None, Option(metavar="N", help="The levels or rules that a diagram shows.")
    ] = None,
    palette: Annotated[
        Literal["colour", "grey"] | None, Option(help="Of a diagram.  [default: colour]")
    ] = None,
    width_mm: Annotated[
        float | None, Option(metavar="MM", help="The printed width of a diagram.")
    ] = None,
    no_notes: Annotated[
        bool, Option("--no-notes", help="Leave a diagram's heading and notes to your own legend.")
    ] = False,
    dpi: Annotated[float | None, Option(metavar="N", help="Of a PNG.  [default: 144]")] = None,
    dialect: Annotated[
        Literal["duckdb", "sqlite", "postgres", "spark"] | None,
        Option(help="Of SQL.  [default: duckdb]"),
    ] = None,
    table: Annotated[
        str | None,
        Option(metavar="NAME", help="Write a whole SELECT from this table, with the rule."),
    ] = None,
    pos_label: Annotated[
        str | None,
        Option(metavar="CLASS", help="The class whose risk a diagram shades, or --table adds."),
    ] = None,
    tree: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Write this tree of an ensemble, counting from 1."),
    ] = None,
    classes: Classes = None,
    missing: Missing = None,
    rounds: Rounds = None,
) -> None:
    """Write a tree, rules or a scorecard as text, a table, a diagram, logic, SQL, PMML or code."""
    from ruletree._base.output import check_not_inputs, write_file
    from ruletree.cli.models import open_model
    from ruletree.data.reading.for_model import class_named
    from ruletree.model.core.predictor import predictor_of
    from ruletree.model.sums.ensemble import Ensemble

    check_not_inputs([out], [model])
    format = format or format_of(out)
    if out is None and FORMATS[format].is_binary and sys.stdout.isatty():
        raise RuletreeError(f"A terminal cannot show {format}. Name a file with --out.")
    loaded = open_model(model, classes, only_scores=True, missing=missing, rounds=rounds)
    if tree is not None:
        if not isinstance(loaded, Ensemble):
            raise RuletreeError("--tree applies only to an imported ensemble.")
        if tree > loaded.n_trees:
            raise RuletreeError(f"There is no tree {tree:,}: the model has {loaded.size_text}.")
        loaded = loaded.trees[tree - 1]
    known = predictor_of(loaded).target
    positive = None if pos_label is None else class_named(pos_label, known, "--pos-label")
    content = export_model(
        loaded,
        format,
        max_depth=max_depth,
        palette=palette,
        width_mm=width_mm,
        notes=False if no_notes else None,
        dpi=dpi,
        dialect=dialect,
        table=table,
        pos_label=positive,
    )
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        write_file(out, content)
