"""`ruletree export`: a model in one of the `FORMATS`."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from ruletree._base.errors import RuletreeError
from ruletree.cli.flags import BoosterFlags, Flags, ModelFile, OutFile, option
from ruletree.cli.terminal import progress
from ruletree.export.formats import FORMATS, export_model, format_of

if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[*FORMATS]

_SUFFIXES = " ".join(suffix for entry in FORMATS.values() for suffix in entry.suffixes)


@dataclass(frozen=True)
class WriterFlags(Flags):
    """The flags that are passed as keywords to an export format's writer, if it accepts them."""

    max_depth: Annotated[int | None, option("N", "The levels or rules in a diagram.")] = None
    palette: Annotated[
        Literal["colour", "grey"] | None, Option(help="A diagram's palette.  [default: colour]")
    ] = None
    width_mm: Annotated[float | None, option("MM", "The printed width of a diagram.")] = None
    dpi: Annotated[float | None, option("N", "A PNG's resolution.  [default: 144]")] = None
    dialect: Annotated[
        Literal["duckdb", "sqlite", "postgres", "spark"] | None,
        Option(help="The dialect of SQL.  [default: duckdb]"),
    ] = None
    table: Annotated[
        str | None, option("NAME", "Write a whole SELECT from this table, with the rule.")
    ] = None


def export(
    model: ModelFile,
    *,
    format: Annotated[
        FormatName | None,
        Option(help=f"What to write. By default what --out ends in ({_SUFFIXES}), or text."),
    ] = None,
    out: OutFile = None,
    writing: WriterFlags,
    no_notes: Annotated[
        bool, Option("--no-notes", help="Leave a diagram's heading and notes to your own legend.")
    ] = False,
    pos_label: Annotated[
        str | None, option("CLASS", "The class whose risk a diagram shades, or --table adds.")
    ] = None,
    tree: Annotated[
        int | None, option("N", "Write this tree of an ensemble, counting from 1.", min=1)
    ] = None,
    booster: BoosterFlags,
) -> None:
    """Write a model as text, a table, a diagram, logic, SQL, PMML or code."""
    from ruletree._base.output import check_not_inputs, write_file
    from ruletree.cli.inputs import open_model, optional_class
    from ruletree.model.core.predictor import predictor_of
    from ruletree.model.sums.ensemble import Ensemble

    check_not_inputs([out], [model])
    format = format or format_of(out)
    if out is None and FORMATS[format].is_binary and sys.stdout.isatty():
        raise RuletreeError(f"A terminal cannot show {format}. Name a file with --out.")
    loaded = open_model(model, booster, only_scores=True)
    if tree is not None:
        if not isinstance(loaded, Ensemble):
            raise RuletreeError("--tree applies only to an imported ensemble.")
        if tree > loaded.n_trees:
            raise RuletreeError(f"There is no tree {tree:,}: the model has {loaded.size_text}.")
        loaded = loaded.trees[tree - 1]
    positive = optional_class(pos_label, predictor_of(loaded).target)
    notes = False if no_notes else None
    with progress("Exporting", logs=False):
        content = export_model(loaded, format, notes=notes, pos_label=positive, **writing.given())
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        write_file(out, content)
