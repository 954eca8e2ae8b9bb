"""Drawing a model: a list as a ladder, a scorecard as two tables, and a tree by `trees.py`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ruletree._base.colours import FADED, INK, LINE, WHITE, ink_on, risk_shading
from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import FLAG, UNSET, check_option, integer_from, number_where, one_of
from ruletree._base.output import FilePath, write_file
from ruletree._base.tables import Table, as_one_row
from ruletree._base.wording import Label, plural
from ruletree.export.diagrams.graph import (
    LEAST_SCALE,
    MAX_NODES,
    PADDING,
    Diagram,
    DiagramBuilder,
    Look,
    event_code,
)
from ruletree.export.diagrams.markup import (
    Emphasis,
    box,
    cell,
    characters_in,
    escaped,
    outcome_box,
    phrase_words,
    small,
    table,
    widest,
    wrapped,
    yes_no_notes,
)
from ruletree.export.diagrams.trees import tree_diagram
from ruletree.export.exportable import writer_for
from ruletree.model.core.labelling import with_labels
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleExplanation, RuleSet, rule_set_heading, rule_set_notes
from ruletree.model.sums.card_tables import card_items
from ruletree.model.sums.scorecard import (
    Scorecard,
    ScorecardExplanation,
    cut_off_text,
    points_text,
    scorecard_heading,
    scorecard_notes,
    total_cells,
    total_lines,
    totals_header,
)
from ruletree.model.trees.tree import Tree

_POINTS_PER_MM = 72 / 25.4
_PAGE_HEIGHT_MM = 297
_WIDTH_MM = number_where("a number from 30 to 2,000", lambda value: 30 <= value <= 2000)
_DPI = number_where("a number from 10 to 2,400", lambda value: 10 <= value <= 2400)

_MAX_RULES = MAX_NODES // 5
_LADDER_WIDTH = 540
_KEYWORD_WIDTH = 34
_OUTCOME_WIDTH = 104
_ARROW_WIDTH = 58

_MAX_TOTAL_LINES = 24  # About as tall as a card's points.
_MARK = "►"
_WIDTH_SIDE_BY_SIDE = 860
_WIDTH_OF_ALL_TOTALS = 500
_WIDTH_OF_POINTS = 360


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
    write = writer_for(drawn, {Tree: tree_diagram, RuleSet: _ladder, Scorecard: _card_diagram})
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
    if isinstance(drawn, Scorecard) and event != drawn.positive_code:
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
    # The "!" also lets it grow, by what was lost in rounding. The height is too large to matter.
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
    """Write the model's diagram to a .svg, .png, .pdf or .dot file.

    `dpi` is the pixels per inch of a PNG, by default 144. The other options are those of
    `to_graphviz`, which describes each.

    Examples:
        >>> from pathlib import Path
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"])
        >>> rt.draw(tree, "tree.svg", caption="By age")
        >>> "By age" in Path("tree.svg").read_text("utf-8")
        True
    """
    options = {name: value for name, value in locals().items() if name not in ("model", "path")}
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in ("svg", "png", "pdf", "dot"):
        raise RuletreeError(
            f"Cannot draw {str(path)!r}: the name must end in .svg, .png, .pdf or .dot."
        )
    write_file(path, _rendered(format, model, **options))


def _rendered(format: str, model: OwnModel, *, dpi: float | None = None, **options: Any) -> Any:
    """Return the DOT text of the model's diagram, or the bytes of its image."""
    check_option("dpi", dpi, UNSET | _DPI)
    diagram = to_graphviz(model, **options)
    return diagram.source if format == "dot" else diagram.image(format, dpi=dpi)


# The writers that `FORMATS` names.
to_dot, to_svg, to_png, to_pdf = (partial(_rendered, own) for own in ("dot", "svg", "png", "pdf"))


def _ladder(rules: RuleSet, look: Look, highlight: RuleExplanation | None) -> Diagram:
    """Draw a list's conditions down the left, each with its outcome on the right."""
    shown = rules[: _MAX_RULES if look.max_depth is None else look.max_depth]
    if len(shown) > _MAX_RULES:
        raise RuletreeError(f"A diagram holds at most {_MAX_RULES} rules. Lower max_depth.")
    summaries, bars_note = look.draw(rules.target, [*shown, rules.default_rule])
    builder = DiagramBuilder("rules", look, nodesep="0.14", ranksep="0.08")
    room = look.room(_LADDER_WIDTH) - _KEYWORD_WIDTH - _OUTCOME_WIDTH - _ARROW_WIDTH
    characters = max(12, characters_in(room, 11))
    phrases = [phrase_words(rule.conditions, rules.schema) for rule in shown]
    width = widest((text for texts in phrases for text in texts), characters, 11)

    def if_reached(index: int) -> Emphasis:
        return Emphasis.of(highlight.rule_index >= index if highlight else None)

    for index, texts in enumerate(phrases):
        test, outcome = f"test{index}", f"then{index}"
        keywords = [f"{index + 1}. IF", *["AND"] * (len(texts) - 1)]
        rows = [
            [
                cell(small(keyword), align="RIGHT", valign="TOP", width=_KEYWORD_WIDTH),
                cell(wrapped(text, characters, "LEFT"), align="LEFT", width=width),
            ]
            for keyword, text in zip(keywords, texts, strict=True)
        ]
        if_deciding = Emphasis.of(highlight.rule_index == index if highlight else None)
        markup = box(rows, if_reached(index), style="rounded", cellpadding=3)
        builder.node(test, markup, group="tests")
        builder.node(outcome, outcome_box(summaries[index], if_deciding, _OUTCOME_WIDTH))
        builder.side_by_side(test, outcome)
        builder.arrow(test, outcome, if_deciding, "yes")
        builder.arrow(test, f"test{index + 1}", if_reached(index + 1), "no", weight="10")

    markup = outcome_box(summaries[-1], if_reached(len(shown)), _OUTCOME_WIDTH)
    if n_hidden := len(rules) - len(shown):
        hidden = wrapped(f"{plural(n_hidden, 'more rule')} and the default, not shown", characters)
        markup = box([[cell(f"<I>{hidden}</I>")]], if_reached(len(shown)), style="rounded,dashed")
    builder.node(f"test{len(shown)}", markup, group="tests")

    notes = [bars_note] if any(rule.evidence.counted for rule in rules.listed_rules) else []
    if not rules.is_counted:
        notes.append("A rule without figures was not counted on any rows.")
    conditions = (condition for rule in shown for condition in rule.conditions)
    notes += rule_set_notes(rules) + yes_no_notes(conditions, rules.schema)
    if highlight:
        notes.append(f"The heavy line is one row's path. {highlight.headline()}.")
    return builder.finish(rule_set_heading(rules), notes)


def _card_diagram(card: Scorecard, look: Look, highlight: ScorecardExplanation | None) -> Diagram:
    """Draw a card's points, and beside or below them the totals, shaded by their risk."""
    builder = DiagramBuilder("scorecard", look, nodesep="0.15", ranksep="0.15")

    def add_framed(name: str, markup: str) -> None:
        builder.node(name, box([[cell(markup, cellpadding=4)]], Emphasis.PLAIN, style="rounded"))

    add_framed("totals", _totals_table(card, look, highlight))
    if card.rules:
        add_framed("points", _points_table(card, look, highlight))
        if look.room(_WIDTH_SIDE_BY_SIDE) == _WIDTH_SIDE_BY_SIDE:
            builder.side_by_side("points", "totals")
        text = f"total {highlight.total}" if highlight else "add up"
        builder.arrow("points", "totals", Emphasis.ON_PATH if highlight else Emphasis.PLAIN, text)
    notes = [f"Counts are {card.target.row_noun}s."] if card.is_counted else []
    notes += [cut_off_text(card), *scorecard_notes(card)]
    notes += yes_no_notes(card.conditions, card.schema)
    if highlight:
        notes.append(f"{_MARK} marks the lines of one row. {highlight.headline()}.")
    return builder.finish(scorecard_heading(card), notes)


def _points_table(card: Scorecard, look: Look, highlight: ScorecardExplanation | None) -> str:
    rows = [[cell(), _heading("Points", "RIGHT"), cell(" "), _heading("Condition", "LEFT")]]
    characters = characters_in(look.room(_WIDTH_OF_POINTS) - 80, 11)
    n_shown = 0
    for item in card_items(card):
        rows.append([_thin_line(4, FADED)])
        if look.max_depth is not None and n_shown + len(item.rule_indexes) > look.max_depth:
            hidden = plural(len(card.rules) - n_shown, "more rule")
            rows.append([cell(f"<I>{hidden}, not shown</I>", colspan=4)])
            break
        n_shown += len(item.rule_indexes)
        for line in item.lines:
            mark, fill = _mark_and_fill(look, highlight is not None and highlight.applies(line))
            first, *others = phrase_words(line.conditions, card.schema)
            texts = [first, *(f"AND {text}" for text in others)]
            words = "".join(wrapped(text, characters, "LEFT") for text in texts)
            points = cell(f"<B>{points_text(line.points)}</B>", align="RIGHT", bgcolor=fill)
            condition = cell(words, align="LEFT", bgcolor=fill)
            rows.append([mark, points, cell(" ", bgcolor=fill), condition])
    return table(rows, padding=3)


def _totals_table(card: Scorecard, look: Look, highlight: ScorecardExplanation | None) -> str:
    header = [cell(), *(_heading(name, "CENTER") for name in totals_header(card))]
    # The last column can be worked out from the two before it.
    has_room = look.room(_WIDTH_OF_ALL_TOTALS) == _WIDTH_OF_ALL_TOTALS
    n_columns = len(header) if has_room or not card.is_counted else len(header) - 1
    rows = [header[:n_columns], [_thin_line(n_columns, LINE)]]
    lines = total_lines(card, _MAX_TOTAL_LINES)
    decisions, _ = look.draw(card.target, [Rule((), line.decision) for line in lines])
    for index, (line, decision) in enumerate(zip(lines, decisions, strict=True)):
        if index > 0 and line.decision != lines[index - 1].decision:
            cut_off = small(f"<B>cut-off: {card.cut_off} or more</B>", INK)
            rows.append([cell(cut_off, colspan=n_columns, border=1, sides="TB")])
        is_marked = highlight is not None and line.low <= highlight.total <= line.high
        mark, fill = _mark_and_fill(look, is_marked)
        total, risk, _, *training = map(escaped, total_cells(line, card))
        shading = risk_shading(line.high_risk, look.is_grey) if card.has_risks else fill
        decided = small(wrapped(decision.prediction, 14), ink_on(decision.colour))
        cells = [
            mark,
            cell(f"<B>{total}</B>", bgcolor=fill),
            cell(small(risk, INK), bgcolor=shading),
            cell(decided, bgcolor=decision.colour, cellpadding=3),
            *(cell(small(text), bgcolor=fill) for text in training),
        ]
        rows.append(cells[:n_columns])
    return table(rows)


def _mark_and_fill(look: Look, is_marked: bool) -> tuple[str, str]:
    """Return the first cell of a card's line, and the line's background."""
    fill = ("#E4E4E4" if look.is_grey else "#FFF4C2") if is_marked else WHITE
    return cell(small(_MARK, INK) if is_marked else "", bgcolor=fill), fill


def _heading(text: str, align: str) -> str:
    return cell(small(wrapped(text, 10, align)), align=align, valign="BOTTOM", cellpadding=3)


def _thin_line(n_columns: int, colour: str) -> str:
    return cell(colspan=n_columns, cellpadding=0, height=1, bgcolor=colour)
