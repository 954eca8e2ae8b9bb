"""A rule list, a scorecard or a tree as a Graphviz diagram."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ruletree._base.colours import FADED, INK, LINE, WHITE, ink_on, risk_shading
from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import FLAG, UNSET, check_option, integer_from, number_where, one_of
from ruletree._base.output import FilePath, write_file
from ruletree._base.tables import Table, as_one_row
from ruletree._base.wording import Label, characters_in, exact_text, name_text, plural, text_lines
from ruletree.columns.schema import Schema
from ruletree.export.diagram_parts import (
    LEAST_SCALE,
    MAX_NODES,
    PADDING,
    Diagram,
    DiagramBuilder,
    Emphasis,
    Look,
    bar,
    box,
    cell,
    condition_words,
    escaped,
    event_code,
    figure_rows,
    outcome_box,
    phrase_words,
    prediction_cell,
    small,
    table,
    widest,
    wrapped,
    yes_no_notes,
)
from ruletree.export.exportable import leaves_below, writer_for
from ruletree.model.core.condition import Condition
from ruletree.model.core.labelling import with_labels
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleExplanation, RuleSet, rule_set_heading, rule_set_notes
from ruletree.model.sums.card import Card, ScorecardExplanation, points_text, span_text
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.survival_card import SurvivalScorecard
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree, TreeExplanation, tree_heading, tree_notes
from ruletree.outcomes.drawing import DrawnSummary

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

MAX_LEAVES_ACROSS = 12  # With more, the root would be off the first screen.
_MAX_LEVELS = 60  # Each level of an outline makes it wider.
_OUTLINE_WIDTH = 700
_INDENT = 10
_LINE_HEIGHT = 13
_GAP = 6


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
    write = writer_for(drawn, {Tree: _tree_diagram, RuleSet: _ladder, Card: _card_diagram})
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
    if isinstance(drawn, Scorecard) and event != drawn.event_code:
        raise RuletreeError(f"pos_label: this scorecard gives the risk of {drawn.pos_label!r}.")
    width = None if width_mm is None else width_mm * _POINTS_PER_MM
    look = Look(event, palette in ("grey", "gray"), width, max_depth, caption, notes)
    diagram = write(drawn.shown, look, explanation)
    if width is not None:
        _fit_for_print(diagram, width)
    return diagram


def _fit_for_print(diagram: Diagram, width: float) -> None:
    """Scale or pad a diagram to `width` points, in place. Warn of tiny text or too tall a page."""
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


# A rule list, drawn as a ladder of conditions.


def _ladder(rules: RuleSet, look: Look, highlight: RuleExplanation | None) -> Diagram:
    """Draw a rule list's conditions down the left, each with its prediction on the right."""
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


# A scorecard: two tables.


def _card_diagram(card: Card, look: Look, highlight: ScorecardExplanation | None) -> Diagram:
    """Draw a card's points, and beside or below them the totals, shaded by their risk."""
    builder = DiagramBuilder("scorecard", look, nodesep="0.15", ranksep="0.15")

    def add_framed(name: str, markup: str) -> None:
        builder.node(name, box([[cell(markup, cellpadding=4)]], Emphasis.PLAIN, style="rounded"))

    if has_totals := bool(card.table().cells):
        add_framed("totals", _totals_table(card, look, highlight))
    if card.items or not has_totals:
        add_framed("points", _points_table(card, look, highlight))
    if card.items and has_totals:
        if look.room(_WIDTH_SIDE_BY_SIDE) == _WIDTH_SIDE_BY_SIDE:
            builder.side_by_side("points", "totals")
        text = f"total {highlight.shown_total}" if highlight else "add up"
        builder.arrow("points", "totals", Emphasis.ON_PATH if highlight else Emphasis.PLAIN, text)
    if card.knockouts:
        characters = characters_in(look.room(_WIDTH_OF_POINTS) - 30, 11)
        rows = []
        for number, text in enumerate(card.knockout_texts, 1):
            mark, fill = _mark_and_fill(
                look, highlight is not None and highlight.knockout == number
            )
            rows.append([mark, cell(wrapped(text, characters, "LEFT"), align="LEFT", bgcolor=fill)])
        add_framed("knockouts", table(rows, padding=3))
        builder.arrow("knockouts", "points" if card.items else "totals", Emphasis.PLAIN, "if none")
    notes = [f"Counts are {card.target.row_noun}s."] * (card.is_counted and card.has_whole_totals)
    if isinstance(card, SurvivalScorecard) and card.is_counted:
        markup, note = _group_curves(card, look)
        add_framed("curves", markup)
        builder.arrow("totals", "curves", Emphasis.PLAIN, style="invis")
        notes.append(note)
    notes += [card.meaning, *card.notes]
    notes += yes_no_notes(card.conditions, card.schema)
    if highlight:
        notes.append(f"{_MARK} marks the lines of one row. {highlight.headline()}.")
    return builder.finish(card.heading, notes)


def _group_curves(card: SurvivalScorecard, look: Look) -> tuple[str, str]:
    """Return the markup of a box for each range of totals, with its curve, and a note on those."""
    groups = card.group_curves
    drawn, note = card.target.draw([(0, own.summary) for own in groups], None, look.is_grey)
    boxes = []
    for (low, high, _), summary in zip(groups, drawn, strict=True):
        titled = replace(summary, prediction=f"total {span_text(low, high)}", colour=WHITE)
        boxes.append(cell(outcome_box(titled, Emphasis.PLAIN, _OUTCOME_WIDTH)))
    across = max(1, int(look.room(_WIDTH_OF_ALL_TOTALS) // (_OUTCOME_WIDTH + 10)))
    rows = [boxes[at : at + across] for at in range(0, len(boxes), across)]
    return table(rows), note[note.index("A curve") : note.index(" A bar")]


def _points_table(card: Card, look: Look, highlight: ScorecardExplanation | None) -> str:
    rows = [
        [
            cell(),
            _heading(card.points_noun.capitalize(), "RIGHT"),
            cell(" "),
            _heading("Condition", "LEFT"),
        ]
    ]
    if card.base:
        base = cell(f"<B>{exact_text(card.base)}</B>", align="RIGHT")
        rows += [
            [_thin_line(4, FADED)],
            [cell(), base, cell(), cell("to start with", align="LEFT")],
        ]
    characters = characters_in(look.room(_WIDTH_OF_POINTS) - 80, 11)
    n_shown = 0
    for item in card.items:
        rows.append([_thin_line(4, FADED)])
        if look.max_depth is not None and n_shown + len(item.rule_indexes) > look.max_depth:
            hidden = plural(len(card.point_addends) + len(card.slope_lines) - n_shown, "more rule")
            rows.append([cell(f"<I>{hidden}, not shown</I>", colspan=4)])
            break
        n_shown += len(item.rule_indexes)
        for line in item.lines:
            mark, fill = _mark_and_fill(look, highlight is not None and highlight.applies(line))
            first, *others = (
                [line.text] if line.slopes else phrase_words(line.conditions, card.schema)
            )
            texts = [first, *(f"AND {text}" for text in others)]
            words = "".join(wrapped(text, characters, "LEFT") for text in texts)
            points = cell(f"<B>{points_text(line.points)}</B>", align="RIGHT", bgcolor=fill)
            condition = cell(words, align="LEFT", bgcolor=fill)
            rows.append([mark, points, cell(" ", bgcolor=fill), condition])
    return table(rows, padding=3)


def _totals_table(card: Card, look: Look, highlight: ScorecardExplanation | None) -> str:
    totals = card.table(_MAX_TOTAL_LINES)
    header = [cell(), *(_heading(name, "CENTER") for name in totals.header)]
    # The last column can be worked out from the two before it.
    has_room = look.room(_WIDTH_OF_ALL_TOTALS) == _WIDTH_OF_ALL_TOTALS
    n_columns = len(header) - (not has_room and isinstance(card, Scorecard) and card.is_counted)
    rows = [header[:n_columns], [_thin_line(n_columns, LINE)]]
    marked = (
        bisect_left(totals.highs, highlight.total)
        if highlight and totals.highs and not highlight.knockout
        else None
    )
    for index, texts in enumerate(totals.cells):
        mark, fill = _mark_and_fill(look, index == marked)
        total, risk, *others = map(escaped, texts)
        shading = risk_shading(totals.risks[index], look.is_grey) if totals.risks else fill
        cells = [
            mark,
            cell(f"<B>{total}</B>", bgcolor=fill),
            cell(small(risk, INK), bgcolor=shading),
        ]
        cells += [cell(small(text), bgcolor=fill) for text in others]
        if isinstance(card, Scorecard):
            if index and totals.highs[index - 1] < card.cut_off <= totals.highs[index]:
                cut_off = small(f"<B>cut-off: {card.cut_off} or more</B>", INK)
                rows.append([cell(cut_off, colspan=n_columns, border=1, sides="TB")])
            (label,) = card.labels_of(np.array([totals.highs[index]])).tolist()
            (decision,), _ = look.draw(card.target, [Rule((), label)])
            decided = small(wrapped(decision.prediction, 14), ink_on(decision.colour))
            cells[3] = cell(decided, bgcolor=decision.colour, cellpadding=3)
        rows.append(cells[:n_columns])
    return table(rows)


def _mark_and_fill(look: Look, is_marked: bool) -> tuple[str, str]:
    """Return the cell that marks a highlighted scorecard line, and the line's background colour."""
    fill = ("#E4E4E4" if look.is_grey else "#FFF4C2") if is_marked else WHITE
    return cell(small(_MARK, INK) if is_marked else "", bgcolor=fill), fill


def _heading(text: str, align: str) -> str:
    return cell(small(wrapped(text, 10, align)), align=align, valign="BOTTOM", cellpadding=3)


def _thin_line(n_columns: int, colour: str) -> str:
    return cell(colspan=n_columns, cellpadding=0, height=1, bgcolor=colour)


# A tree: branching from the top if that fits, and otherwise as an outline.


@dataclass(frozen=True, kw_only=True)
class DrawnNode:
    """The texts, colours and emphasis with which a diagram or a page shows one node of a tree."""

    node: int
    parent: int
    depth: int
    condition: str
    """The condition that leads here, or "All rows" at the root."""
    branch: str
    """The condition without its column's name, such as "> 40", to label the arrow."""
    column: str | None
    """The column that the node tests, if its branches are drawn."""
    hidden: str
    """What is left out below the node, such as "5 leaves not shown"."""
    summary: DrawnSummary
    emphasis: Emphasis

    @property
    def is_leaf(self) -> bool:
        return self.column is None and not self.hidden

    @property
    def size(self) -> str:
        """The training rows in few words, such as "120" or "49 of 120"."""
        return self.summary.rows.removesuffix("s").removesuffix(" row")

    @property
    def figures(self) -> Sequence[str]:
        """The node's statistics as texts. An inner node's include its prediction as a leaf."""
        return self.summary.figures if self.is_leaf else self.summary.inner_figures


def _tree_diagram(tree: Tree, look: Look, highlight: TreeExplanation | None) -> Diagram:
    """Draw a tree, with the path of one row in a heavy line if `highlight` explains one."""
    nodes, notes = drawn_nodes(tree, look, highlight)
    if sum(node.column is None for node in nodes) <= MAX_LEAVES_ACROSS:
        diagram = _branching(nodes, look).finish(tree_heading(tree), notes)
        if look.width is None or diagram.printed_size()[0] * LEAST_SCALE <= look.width:
            return diagram
    return _outline(nodes, look).finish(tree_heading(tree), notes)


def drawn_nodes(
    tree: Tree, look: Look, highlight: TreeExplanation | None = None
) -> tuple[list[DrawnNode], list[str]]:
    """Return the nodes to show, each before its branches, and the notes on how to read them."""
    depth = _depth_to_draw(tree, look.max_depth)
    visits = list(tree.walk(depth))
    rules = [tree.node_rule(visit.node, {}) for visit in visits]
    summaries, bars_note = look.draw(tree.target, rules)
    paths = highlight.paths if highlight else ()
    shares = {0: None} | {step.node: step.share for path in paths for step in path.steps}
    n_leaves = leaves_below(tree)
    nodes = []
    for visit, summary in zip(visits, summaries, strict=True):
        node = visit.node
        branch, condition = "", "All rows"
        if visit.condition is not None:
            share = "" if shares.get(node) is None else f" ({shares[node]:.0%} of the row)"
            branch = _branch_words(visit.condition, tree.schema) + share
            condition = condition_words(visit.condition, tree.schema) + share
        column, hidden = None, ""
        if tree.children(node) and visit.depth == depth:
            hidden = f"{n_leaves[node]:,} leaves not shown"
        elif tree.children(node):
            column = tree.schema.columns[tree.nodes["column"][node]].name
        drawn = DrawnNode(
            node=node,
            parent=visit.parent,
            depth=visit.depth,
            condition=condition,
            branch=branch,
            column=column,
            hidden=hidden,
            summary=summary,
            emphasis=Emphasis.of(node in shares if highlight else None),
        )
        nodes.append(drawn)

    conditions = [visit.condition for visit in visits if visit.condition is not None]
    notes = [bars_note if tree.is_counted else "The nodes' rows are not counted."]
    notes += tree_notes(tree, conditions) + yes_no_notes(conditions, tree.schema)
    if n_hidden := tree.n_nodes - len(visits):
        notes.append(f"Cut at depth {depth}: {plural(n_hidden, 'node')} not shown.")
    if highlight:
        notes.append(f"The heavy line is one row's path. {highlight.headline()}.")
    return nodes, notes


def _depth_to_draw(tree: Tree, max_depth: int | None) -> int:
    """Return the depth that was asked for, or else the greatest that fits a diagram."""
    deepest = tree.depth if tree.n_nodes <= MAX_NODES else int(tree.depths[MAX_NODES]) - 1
    deepest = min(deepest, _MAX_LEVELS)
    if max_depth is not None and min(max_depth, tree.depth) > deepest:
        raise RuletreeError(
            f"A diagram holds at most {MAX_NODES:,} nodes and {_MAX_LEVELS} levels. "
            f"For this tree, max_depth can be at most {deepest}."
        )
    return deepest if max_depth is None else max_depth


def _branch_words(condition: Condition, schema: Schema) -> str:
    match condition:
        case Condition(operator="in", categories=[str(category)], missing_passes=False):
            if category == category.strip() and category not in ("", "missing"):
                return category  # Alone on its arrow, it needs no quotes.
    words = condition_words(condition, schema)
    return words.removeprefix(f"{name_text(condition.column)} ").removeprefix("is ")


def _branching(nodes: list[DrawnNode], look: Look) -> DiagramBuilder:
    """Draw a tree from the top down. A branch's label is part of its box, so it stays beside it."""
    layout = {"ranksep": "0.3", "nodesep": "0.12", "splines": "line", "ordering": "out"}
    builder = DiagramBuilder("tree", look, **layout)
    for node in nodes:
        if node.is_leaf:
            markup = outcome_box(node.summary, node.emphasis, 70)
        else:
            if node.column is None:
                title, style = f"<I>{wrapped(node.hidden, 14)}</I>", "rounded,dashed"
            else:
                title, style = f"<B>{wrapped(node.column, 18)}</B>", "rounded"
            rows = [[cell(title, cellpadding=4)], *figure_rows(node.summary, node.figures)]
            markup = box(rows, node.emphasis, node.summary.shading, style=style)
        if node.parent == NONE:
            builder.node("n0", markup)
            continue
        branch = cell(node.emphasis.marked(wrapped(node.branch, 17)), cellpadding=2)
        builder.node(f"n{node.node}", table([[branch], [cell(markup)]], padding=0))
        ends = {"tailport": "s", "headport": "n", "tooltip": escaped(node.condition)}
        builder.arrow(f"n{node.parent}", f"n{node.node}", node.emphasis, **ends)
    return builder


def _outline(nodes: list[DrawnNode], look: Look) -> DiagramBuilder:
    """Draw a tree as an indented outline with a line per node, which stays narrow for large trees.

    Graphviz only paints it: the places are worked out here, in points, with y falling from 0.
    """
    builder = DiagramBuilder("tree", look, layout="nop2", outputorder="edgesfirst")
    columns = _OutlineColumns(nodes, look)
    builder.node("header", columns.header(), pos=f"{columns.width / 2},{_LINE_HEIGHT / 2 + 3}")
    bottoms = {}
    top = 0.0
    for node in nodes:
        markup, height = columns.line(node)
        left, middle = node.depth * _INDENT, top - height / 2
        builder.node(f"n{node.node}", markup, pos=f"{(left + columns.width) / 2},{middle}")
        top -= height + 2
        bottoms[node.node] = top + 3
        if node.parent != NONE:
            start = f"{left - _INDENT + 4},{bottoms[node.parent]}"
            corner, end = f"{left - _INDENT + 4},{middle}", f"{left},{middle}"
            elbow = " ".join([start, start, corner, corner, corner, end, end])  # Straight curves.
            # Siblings share the vertical line, so a faded one would paint over the heavy line.
            emphasis = Emphasis.PLAIN if node.emphasis is Emphasis.OFF_PATH else node.emphasis
            builder.arrow(f"n{node.parent}", f"n{node.node}", emphasis, pos=elbow, dir="none")
    return builder


class _OutlineColumns:
    """The columns of an outline: the condition, the rows, a bar, figures, and the prediction."""

    def __init__(self, nodes: list[DrawnNode], look: Look) -> None:
        self._is_counted = bool(nodes[0].summary.rows)
        room = look.room(_OUTLINE_WIDTH)
        self._characters, self._bar = (11, 20) if room < _OUTLINE_WIDTH * 0.6 else (22, 60)
        self._of = " of " if self._characters > 11 else "/"
        sizes = (node.size.replace(" of ", self._of) for node in nodes)
        self._rows = widest(["Rows", *sizes], self._characters, 10) + _GAP
        figures = (text for node in nodes for text in node.figures)
        self._figures = widest(figures, self._characters, 10) + _GAP
        self._end = widest(["Predicts", *map(_end_text, nodes)], self._characters, 12) + _GAP
        beside = self._end + self._is_counted * (self._rows + self._bar + _GAP + self._figures)
        self._room = room - beside - _GAP
        self._conditions = _GAP + max(
            node.depth * _INDENT + widest([node.condition], self._condition_characters(node), 12)
            for node in nodes
        )
        self.width = self._conditions + beside

    def _condition_characters(self, node: DrawnNode) -> int:
        return min(max(characters_in(self._room - node.depth * _INDENT, 12), 14), 60)

    def header(self) -> str:
        cells = [cell(width=self._conditions)]
        if self._is_counted:
            cells.append(cell(small("Rows"), width=self._rows, align="RIGHT"))
            cells.append(cell(width=self._bar + _GAP + self._figures))
        return table([[*cells, cell(small("Predicts"), width=self._end)]], padding=1)

    def line(self, node: DrawnNode) -> tuple[str, int]:
        """Return the markup of a node's line, and its height."""
        characters = self._condition_characters(node)
        n_lines = max(
            len(text_lines(node.condition, characters)),
            sum(len(text_lines(text, self._characters)) for text in node.figures),
            len(text_lines(_end_text(node), self._characters)),
        )
        height = n_lines * _LINE_HEIGHT + 3
        title = node.emphasis.marked(wrapped(node.condition, characters, "LEFT"))
        width = self._conditions - node.depth * _INDENT
        cells = [cell(title, width=width, height=height, align="LEFT")]
        if self._is_counted:
            words = "".join(wrapped(text, self._characters, "LEFT") for text in node.figures)
            cells += [
                cell(
                    small(escaped(node.size.replace(" of ", self._of)), INK),
                    width=self._rows,
                    align="RIGHT",
                ),
                cell(bar(node.summary, self._bar - 2), width=self._bar + _GAP),
                cell(words and small(words, INK), width=self._figures, align="LEFT"),
            ]
        if node.is_leaf:
            cells.append(prediction_cell(node.summary, node.emphasis, self._characters, self._end))
        else:
            hidden = node.hidden and small(f"<I>{wrapped(node.hidden, self._characters)}</I>")
            cells.append(cell(hidden, width=self._end))
        # The line below leads the eye from a condition to its figures.
        return table([cells], 1, border=1, cellborder=0, sides="B", color="#E6E6E6"), height


def _end_text(node: DrawnNode) -> str:
    return node.summary.prediction if node.is_leaf else node.hidden
