"""The registry of export formats. `ruletree export` and its help follow from `FORMATS`.

A writer is named as text and imported when it is used, so that `ruletree --help` stays quick.
"""

import pkgutil
from dataclasses import dataclass
from pathlib import Path

from ruletree._base.errors import RuletreeError


@dataclass(frozen=True)
class Format:
    """An export format: the function that writes it, its file suffixes and its options.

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
    "text": Format("ruletree.export.exportable:to_text"),
    "csv": Format("ruletree.export.tables:to_rules_csv", (".csv",)),
    "dot": Format("ruletree.export.diagrams:to_dot", (".dot", ".gv"), _DRAWING),
    "svg": Format("ruletree.export.diagrams:to_svg", (".svg",), _DRAWING),
    "png": Format("ruletree.export.diagrams:to_png", (".png",), (*_DRAWING, "dpi"), True),
    "pdf": Format("ruletree.export.diagrams:to_pdf", (".pdf",), _DRAWING, True),
    "sympy": Format("ruletree.export.logic.formulas:to_sympy_source"),
    "latex": Format("ruletree.export.logic.text:to_latex", (".tex",)),
    "sql": Format("ruletree.export.sql:to_sql", (".sql",), ("dialect", "table", "pos_label")),
    "pmml": Format("ruletree.export.pmml:to_pmml", (".pmml",)),
    "python": Format("ruletree.export.python_code:to_python", (".py",)),
    "decision-table": Format("ruletree.export.tables:to_decision_table"),
}


def format_of(path: Path | None) -> str:
    """Return the name of the format that a file's suffix chooses, or else "text"."""
    suffix = "" if path is None else path.suffix.lower()
    return next((name for name, entry in FORMATS.items() if suffix in entry.suffixes), "text")


def export_model(model: object, format: str, **options: object) -> bytes:
    """Return a fitted model's export in the named format, as bytes. Options of None are ignored."""
    given = {name: value for name, value in options.items() if value is not None}
    for option in given:
        if option not in FORMATS[format].options:
            takers = ", ".join(name for name, entry in FORMATS.items() if option in entry.options)
            flag = f"{'no-' if given[option] is False else ''}{option.replace('_', '-')}"
            raise RuletreeError(f"--{flag} applies only to --format {takers}.")
    content = pkgutil.resolve_name(FORMATS[format].writer)(model, **given)
    return content if isinstance(content, bytes) else (content.removesuffix("\n") + "\n").encode()
