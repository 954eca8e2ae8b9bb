"""Diagrams of the models that are made of rules: a list as a ladder, a scorecard as two tables."""

from ruletree._base.colours import FADED, INK, LINE, WHITE, ink_on, risk_shading
from ruletree._base.errors import RuletreeError
from ruletree._base.wording import plural
from ruletree.export.diagrams.graph import MAX_NODES, Diagram, DiagramBuilder, Look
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


def list_diagram(rules: RuleSet, look: Look, highlight: RuleExplanation | None) -> Diagram:
    """Draw the rules' conditions down the left, each with its outcome on the right."""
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


def scorecard_diagram(
    card: Scorecard, look: Look, highlight: ScorecardExplanation | None
) -> Diagram:
    """Draw the points, and beside or below them the totals, shaded by their risk."""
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
