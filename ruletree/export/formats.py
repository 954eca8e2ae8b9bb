"""The registry of export formats. `ruletree export` and its help follow from `FORMATS`.

A writer is named as text and imported when it is used, so that `ruletree --help` stays quick.
"""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ruletree._base.errors import RuletreeError

if TYPE_CHECKING:
    from ruletree.model.core.predictor import OwnModel


@dataclass(frozen=True)
class Format:
    """One way to write a model.

    Attributes:
        writer: The "module:function" that takes a model, and returns text or bytes.
        suffixes: The endings of an output file's name that choose this format.
        options: The flags of `ruletree export` that the writer takes as keywords.
        is_binary: Whether the output would garble a terminal.
    """

    writer: str
    suffixes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    is_binary: bool = False


_DRAWING = ("max_depth", "pos_label", "palette", "width_mm", "notes")

FORMATS = {
    "text": Format("ruletree.export.text:to_text"),
    "csv": Format("ruletree.export.frame:to_rules_csv", (".csv",)),
    "dot": Format("ruletree.export.drawing:to_dot", (".dot", ".gv"), _DRAWING),
    "svg": Format("ruletree.export.drawing:to_svg", (".svg",), _DRAWING),
    "png": Format("ruletree.export.drawing:to_png", (".png",), (*_DRAWING, "dpi"), is_binary=True),
    "pdf": Format("ruletree.export.drawing:to_pdf", (".pdf",), _DRAWING, is_binary=True),
    "sympy": Format("ruletree.export.logic:to_sympy_source", (".py",)),
    "latex": Format("ruletree.export.logic:to_latex", (".tex",)),
    "sql": Format("ruletree.export.sql:to_sql", (".sql",), ("dialect", "table", "pos_label")),
    "pmml": Format("ruletree.export.pmml:to_pmml", (".pmml",)),
    "python": Format("ruletree.export.python_code:to_python"),
    "decision-table": Format("ruletree.export.decision_table:to_decision_table"),
}


def format_of(path: Path | None) -> str:
    """The name of the format that a file's suffix chooses. By default, text."""
    suffix = "" if path is None else path.suffix.lower()
    return next((name for name, entry in FORMATS.items() if suffix in entry.suffixes), "text")


def export_model(model: "OwnModel", format: str, **options: object) -> bytes:
    """The content of the model's file in a format. An option of None was not given."""
    given = {name: value for name, value in options.items() if value is not None}
    for option in given:
        if option not in FORMATS[format].options:
            takers = ", ".join(name for name, entry in FORMATS.items() if option in entry.options)
            flag = f"{'no-' if given[option] is False else ''}{option.replace('_', '-')}"
            raise RuletreeError(f"--{flag} applies only to --format {takers}.")
    writer = pkgutil.resolve_name(FORMATS[format].writer)
    content = writer(model, **given)
    if isinstance(content, bytes):
        return content
    return (content.removesuffix("\n") + "\n").encode()
