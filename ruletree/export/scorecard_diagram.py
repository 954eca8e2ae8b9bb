"""A scorecard as two tables: the points to add up, and what each total means."""

from ruletree._base.wording import plural
from ruletree.export.condition_words import phrase_words, yes_no_notes
from ruletree.export.diagram import Diagram
from ruletree.export.diagram_builder import DiagramBuilder, Emphasis, box
from ruletree.export.look import Look
from ruletree.export.style import (
    FADED,
    INK,
    LINE,
    WHITE,
    cell,
    characters_in,
    escaped,
    ink_on,
    small,
    table,
    wrapped,
)
from ruletree.model.sums.bands import Line, card_items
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
from ruletree.model.sums.totals import TotalLine

_MAX_TOTAL_LINES = 24  # About as tall as a card's points.
_MARK = "►"
_WIDTH_SIDE_BY_SIDE = 860
_WIDTH_OF_ALL_TOTALS = 500
_WIDTH_OF_POINTS = 360


def scorecard_diagram(
    card: Scorecard,
    look: Look,
    highlight: ScorecardExplanation | None,
    max_depth: int | None,
    caption: str | None,
) -> Diagram:
    """The points, and beside or below them the totals, shaded by their risk."""
    builder = DiagramBuilder("scorecard", look, nodesep="0.15", ranksep="0.15")
    builder.node("totals", _framed(_totals_markup(card, look, highlight)))
    if card.rules:
        builder.node("points", _framed(_points_markup(card, look, highlight, max_depth)))
        if look.room(_WIDTH_SIDE_BY_SIDE) == _WIDTH_SIDE_BY_SIDE:
            builder.side_by_side("points", "totals")
        text = f"total {highlight.total}" if highlight else "add up"
        builder.arrow("points", "totals", Emphasis.ON_PATH if highlight else Emphasis.PLAIN, text)
    notes = [f"Counts are {card.target.row_noun}s."] if card.is_counted else []
    conditions = (condition for rule in card.rules for condition in rule.conditions)
    notes += [cut_off_text(card), *scorecard_notes(card), *yes_no_notes(conditions, card.schema)]
    if highlight:
        notes.append(f"{_MARK} marks the lines of one row. {highlight.headline()}.")
    return builder.finish(scorecard_heading(card), caption, notes)


def _framed(markup: str) -> str:
    return box([[cell(markup, cellpadding="4")]], Emphasis.PLAIN, style="rounded")


def _line_fill(look: Look, is_marked: bool) -> str:
    if not is_marked:
        return WHITE
    return "#E4E4E4" if look.is_grey else "#FFF4C2"


def _points_markup(
    card: Scorecard, look: Look, highlight: ScorecardExplanation | None, max_rules: int | None
) -> str:
    rows = [[cell(""), _heading("Points", "RIGHT"), cell(" "), _heading("Condition", "LEFT")]]
    n_shown = 0
    for item in card_items(card):
        rows.append([_rule_across(4, FADED)])
        if max_rules is not None and n_shown + len(item.rule_indexes) > max_rules:
            hidden = escaped(plural(len(card.rules) - n_shown, "more rule"))
            rows.append([cell(f"<I>{hidden}, not shown</I>", colspan="4")])
            break
        n_shown += len(item.rule_indexes)
        for line in item.lines:
            is_marked = highlight is not None and highlight.applies(line)
            rows.append(_points_cells(line, card, look, is_marked))
    return table(rows, padding=3)


def _points_cells(line: Line, card: Scorecard, look: Look, is_marked: bool) -> list[str]:
    fill = _line_fill(look, is_marked)
    characters = characters_in(look.room(_WIDTH_OF_POINTS) - 80, 11)
    first, *others = phrase_words(line.conditions, card.schema)
    texts = [first, *(f"AND {text}" for text in others)]
    lines = "".join(wrapped(text, characters, "LEFT") for text in texts)
    return [
        cell(small(_MARK, INK) if is_marked else "", bgcolor=fill),
        cell(f"<B>{points_text(line.points)}</B>", align="RIGHT", bgcolor=fill),
        cell(" ", bgcolor=fill),
        cell(lines, align="LEFT", bgcolor=fill),
    ]


def _totals_markup(card: Scorecard, look: Look, highlight: ScorecardExplanation | None) -> str:
    header = [cell(""), *(_heading(name, "CENTER") for name in totals_header(card))]
    # The last column can be worked out from the two before it.
    has_room = look.room(_WIDTH_OF_ALL_TOTALS) == _WIDTH_OF_ALL_TOTALS
    n_columns = len(header) if has_room or not card.is_counted else len(header) - 1
    rows = [header[:n_columns], [_rule_across(n_columns, LINE)]]
    lines = total_lines(card, _MAX_TOTAL_LINES)
    for index, line in enumerate(lines):
        if index > 0 and line.decision != lines[index - 1].decision:
            cut_off = small(f"<B>cut-off: {card.cut_off} or more</B>", INK)
            rows.append([cell(cut_off, colspan=str(n_columns), border="1", sides="TB")])
        is_marked = highlight is not None and line.low <= highlight.total <= line.high
        rows.append(_total_cells(line, card, look, is_marked)[:n_columns])
    return table(rows)


def _total_cells(line: TotalLine, card: Scorecard, look: Look, is_marked: bool) -> list[str]:
    total, risk, _, *training = total_cells(line, card)
    fill = _line_fill(look, is_marked)
    shading = look.risk_shading(line.high_risk) if card.has_risks else fill
    colour = look.colour(card.target.code(line.decision))
    return [
        cell(small(_MARK, INK) if is_marked else "", bgcolor=fill),
        cell(f"<B>{escaped(total)}</B>", bgcolor=fill),
        cell(small(escaped(risk), INK), bgcolor=shading),
        cell(
            small(wrapped(str(line.decision), 14), ink_on(colour)), bgcolor=colour, cellpadding="3"
        ),
        *(cell(small(escaped(text)), bgcolor=fill) for text in training),
    ]


def _heading(text: str, align: str) -> str:
    return cell(small(wrapped(text, 10, align)), align=align, valign="BOTTOM", cellpadding="3")


def _rule_across(n_columns: int, colour: str) -> str:
    """A thin line between rows."""
    return cell("", colspan=str(n_columns), cellpadding="0", height="1", bgcolor=colour)
