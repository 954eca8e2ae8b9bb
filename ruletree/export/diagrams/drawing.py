"""Drawing a tree, a rule set or a scorecard."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import FLAG, UNSET, check_option, integer_from, number_where, one_of
from ruletree._base.output import FilePath, write_file
from ruletree._base.tables import Table, as_one_row
from ruletree._base.wording import Label
from ruletree.export.diagrams.graph import LEAST_SCALE, PADDING, Diagram, Look, event_code
from ruletree.export.diagrams.rules import list_diagram, scorecard_diagram
from ruletree.export.diagrams.trees import tree_diagram
from ruletree.export.exportable import writer_for
from ruletree.model.core.labelling import with_labels
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.trees.tree import Tree

_POINTS_PER_MM = 72 / 25.4
_PAGE_HEIGHT_MM = 297
_WIDTH_MM = number_where("a number from 30 to 2,000", lambda value: 30 <= value <= 2000)
_DPI = number_where("a number from 10 to 2,400", lambda value: 10 <= value <= 2400)
_WRITERS: dict[type, Callable[..., Diagram]] = {
    Tree: tree_diagram,
    RuleSet: list_diagram,
    Scorecard: scorecard_diagram,
}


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
    """Draw the model as a Graphviz diagram.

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
        labels: Names for readers. `labels`, `units`, `class_names` and `value_labels` are as in
            `with_labels`, and are added to the model's own.

    Returns:
        A `graphviz.Digraph`, which a notebook shows. Its `source` is the DOT text.

    Examples:
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"])
        >>> graph = rt.to_graphviz(tree, highlight={"age": 65})
        >>> graph.source.splitlines()[0]
        'digraph tree {'
    """
    drawn = predictor_of(model)
    write = writer_for(drawn, _WRITERS)
    check_option("max_depth", max_depth, UNSET | integer_from(0))
    check_option("palette", palette, one_of("colour", "color", "grey", "gray"))
    check_option("width_mm", width_mm, UNSET | _WIDTH_MM)
    check_option("notes", notes, FLAG)
    if (labels, units, class_names, value_labels) != (None,) * 4:
        drawn = with_labels(
            drawn, labels=labels, units=units, class_names=class_names, value_labels=value_labels
        )
    explanation = None
    if highlight is not None:
        explanation = drawn.explain(as_one_row(highlight))[0].in_reader_labels()
    event = event_code(drawn, getattr(model, "pos_label", None) if pos_label is None else pos_label)
    if isinstance(drawn, Scorecard) and event != drawn.target.code(drawn.pos_label):
        raise RuletreeError(f"pos_label: this scorecard gives the risk of {drawn.pos_label!r}.")
    width = None if width_mm is None else width_mm * _POINTS_PER_MM
    look = Look(event, palette in ("grey", "gray"), width, max_depth, caption, notes)
    diagram = write(drawn.shown, look, explanation)
    if width is not None:
        _fit_for_print(diagram, width)
    return diagram


def _fit_for_print(diagram: Diagram, width: float) -> None:
    """Shrink a diagram to so many points, or widen its margins, and warn if it cannot be read."""
    own_width, _ = diagram.printed_size()
    margin = PADDING + max(0.0, width - own_width) / 2
    # The mark also lets it grow, by what was lost in rounding. The height never binds.
    size = f"{width / 72:.4f},10000!"
    diagram.graph_attr.update(pad=f"{margin / 72:.4f},{PADDING / 72:.4f}", size=size)
    advice = "Widen it, draw fewer levels or rules (max_depth), or give shorter labels."
    if (scale := width / own_width) < LEAST_SCALE - 0.01:
        warn(
            f"At this width the diagram's smallest text has {scale * 10:.1f} points, under the 7 "
            f"that journals ask for. {advice}"
        )
    if (height := diagram.printed_size()[1] / _POINTS_PER_MM) > _PAGE_HEIGHT_MM:
        warn(f"At this width the diagram is {height:,.0f} mm tall, more than a page. {advice}")


def draw(model: OwnModel, path: FilePath, *, dpi: float | None = None, **options: Any) -> None:
    """Write the diagram to a .svg, .png, .pdf or .dot file.

    Args:
        model: A fitted tree, rule or scorecard estimator, or the model inside one.
        path: The file, whose suffix chooses the format.
        dpi: The pixels per inch of a PNG, by default 144.
        **options: Any options of `to_graphviz`, such as `highlight`, `max_depth` or `width_mm`.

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
    write_file(path, _rendered(format, model, dpi=dpi, **options))


def _rendered(format: str, model: OwnModel, *, dpi: float | None = None, **options: Any) -> Any:
    """Return the DOT text of the model's diagram, or the bytes of its image."""
    check_option("dpi", dpi, UNSET | _DPI)
    diagram = to_graphviz(model, **options)
    return diagram.source if format == "dot" else diagram.image(format, dpi=dpi)


# The writers that `FORMATS` names.
to_dot, to_svg, to_png, to_pdf = (partial(_rendered, own) for own in ("dot", "svg", "png", "pdf"))
