"""Drawing a tree, a rule set or a scorecard."""

from collections.abc import Mapping
from dataclasses import replace
from functools import singledispatch
from pathlib import Path
from typing import Any

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import FLAG, UNSET, check_option, integer_from, number_where
from ruletree._base.output import FilePath, write_file
from ruletree._base.tables import Table, as_one_row
from ruletree._base.wording import Label
from ruletree.export.diagram import Diagram, fit_to_width, size_of
from ruletree.export.exportable import exportable_of
from ruletree.export.look import LEAST_SCALE, POINTS_PER_MM, Look
from ruletree.export.rule_diagram import rule_diagram
from ruletree.export.scorecard_diagram import scorecard_diagram
from ruletree.export.tree_diagram import tree_diagram
from ruletree.model.core.labelling import labelled
from ruletree.model.core.predictor import Explanation, OwnModel, Predictor
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.trees.tree import Tree

_PAGE_HEIGHT_MM = 297
_DPI = number_where("a number from 10 to 2,400", lambda value: 10 <= value <= 2400)


@singledispatch
def _diagram(
    model: Predictor,
    look: Look,
    highlight: Explanation | None,
    max_depth: int | None,
    caption: str | None,
) -> Diagram:
    """Each kind of model registers the function that draws it."""
    raise RuletreeError(f"There is no diagram of {model.description}.")


_diagram.register(Tree, tree_diagram)
_diagram.register(RuleSet, rule_diagram)
_diagram.register(Scorecard, scorecard_diagram)


def to_graphviz(
    model: OwnModel,
    *,
    highlight: Table | None = None,
    max_depth: int | None = None,
    caption: str | None = None,
    pos_label: Label | None = None,
    palette: str = "colour",
    width_mm: float | None = None,
    notes: bool = True,
    labels: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    class_names: Mapping[Any, str] | None = None,
    value_labels: Mapping[str, Mapping[Any, str]] | None = None,
) -> Diagram:
    """The model as a Graphviz diagram.

    Args:
        model: A fitted tree, rule or scorecard estimator, or the model inside one.
        highlight: One row, whose path is drawn with a heavy line, or whose points are marked.
        max_depth: The levels of a tree, or the rules of a list or a scorecard, to show. The diagram
            says what it leaves out. By default, as many as fit the limits of a diagram.
        caption: A title of your own.
        pos_label: The class whose share of the rows is shown and shaded. By default the model's
            own, or of two classes 1, True or else the rarer. Of more, every class's share is shown.
        palette: "colour" or "grey".
        width_mm: The printed width. The layout adapts, and warns if text falls under 7 points.
        notes: False leaves out the heading and the notes, for a figure whose legend will say what
            they do, such as how a missing value is treated.
        labels: This and the rest are as in `with_labels`, in addition to the model's own.

    Returns:
        A `graphviz.Digraph`, which a notebook shows. Its `source` is the DOT text.

    Examples:
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"])
        >>> graph = rt.to_graphviz(tree, highlight={"age": 65})
        >>> graph.source.splitlines()[0]
        'digraph tree {'
    """
    drawn = exportable_of(model)
    if (labels, units, class_names, value_labels) != (None,) * 4:
        drawn = labelled(drawn, labels, units, class_names, value_labels)
    check_option("max_depth", max_depth, UNSET | integer_from(0))
    explanation = None
    if highlight is not None:
        explanation = drawn.explain(as_one_row(highlight))[0].in_reader_labels()
    if pos_label is None:
        pos_label = getattr(model, "pos_label", None)
    check_option("notes", notes, FLAG)
    look = replace(Look.of(drawn, pos_label, palette, width_mm), has_notes=notes)
    if isinstance(drawn, Scorecard) and look.event != drawn.target.code(drawn.pos_label):
        raise RuletreeError(f"pos_label: this scorecard gives the risk of {drawn.pos_label!r}.")
    diagram = _diagram(drawn.shown, look, explanation, max_depth, caption)
    if look.width is not None:
        _fit_for_print(diagram, look.width)
    return diagram


def _fit_for_print(diagram: Diagram, width: float) -> None:
    scale = fit_to_width(diagram, width)
    advice = "Widen it, draw fewer levels or rules (max_depth), or give shorter labels."
    if scale < LEAST_SCALE - 0.01:
        warn(
            f"At this width the diagram's smallest text has {scale * 10:.1f} points, under the 7 "
            f"that journals ask for. {advice}"
        )
    if (height := size_of(diagram)[1] / POINTS_PER_MM) > _PAGE_HEIGHT_MM:
        warn(f"At this width the diagram is {height:,.0f} mm tall, more than a page. {advice}")


def draw(
    model: OwnModel,
    path: FilePath,
    *,
    highlight: Table | None = None,
    max_depth: int | None = None,
    caption: str | None = None,
    pos_label: Label | None = None,
    palette: str = "colour",
    width_mm: float | None = None,
    notes: bool = True,
    dpi: float | None = None,
    labels: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    class_names: Mapping[Any, str] | None = None,
    value_labels: Mapping[str, Mapping[Any, str]] | None = None,
) -> None:
    """Write the diagram to a .svg, .png, .pdf or .dot file.

    The options are `to_graphviz`'s, and `dpi` is the pixels per inch of a PNG, by default 144.

    Examples:
        >>> from pathlib import Path
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"])
        >>> rt.draw(tree, "tree.svg", caption="By age")
        >>> "By age" in Path("tree.svg").read_text("utf-8")
        True
    """
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in ("svg", "png", "pdf", "dot"):
        raise RuletreeError(
            f"Cannot draw {str(path)!r}: the name must end in .svg, .png, .pdf or .dot."
        )
    check_option("dpi", dpi, UNSET | _DPI)
    diagram = to_graphviz(
        model,
        highlight=highlight,
        max_depth=max_depth,
        caption=caption,
        pos_label=pos_label,
        palette=palette,
        width_mm=width_mm,
        notes=notes,
        labels=labels,
        units=units,
        class_names=class_names,
        value_labels=value_labels,
    )
    write_file(path, diagram.source if format == "dot" else diagram.image(format, dpi=dpi))


# The writers that formats.py names.


def to_dot(model: OwnModel, **options: Any) -> str:
    return to_graphviz(model, **options).source


def to_svg(model: OwnModel, **options: Any) -> bytes:
    return to_graphviz(model, **options).image("svg")


def to_png(model: OwnModel, *, dpi: float | None = None, **options: Any) -> bytes:
    check_option("dpi", dpi, UNSET | _DPI)
    return to_graphviz(model, **options).image("png", dpi=dpi)


def to_pdf(model: OwnModel, **options: Any) -> bytes:
    return to_graphviz(model, **options).image("pdf")
