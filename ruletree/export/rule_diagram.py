"""A rule set as a ladder: each rule either decides, or passes the row down."""

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import plural
from ruletree.export.condition_words import phrase_words, yes_no_notes
from ruletree.export.diagram import Diagram
from ruletree.export.diagram_builder import MAX_NODES, DiagramBuilder, Emphasis, box, outcome_box
from ruletree.export.look import Look
from ruletree.export.node_figures import NodeFigures
from ruletree.export.style import cell, characters_in, small, text_lines, text_width, wrapped
from ruletree.model.rules.rule_set import RuleExplanation, RuleSet, rule_set_heading, rule_set_notes

_MAX_RULES = MAX_NODES // 5
_WIDTH = 540
_KEYWORD_WIDTH = 34
_OUTCOME_WIDTH = 104
_ARROW_WIDTH = 58


def rule_diagram(
    rules: RuleSet,
    look: Look,
    highlight: RuleExplanation | None,
    max_depth: int | None,
    caption: str | None,
) -> Diagram:
    """The rules' conditions down the left, each with its outcome on the right."""
    if max_depth is not None and min(max_depth, len(rules)) > _MAX_RULES:
        raise RuletreeError(f"A diagram holds at most {_MAX_RULES} rules. Lower max_depth.")
    shown = rules[: _MAX_RULES if max_depth is None else max_depth]
    figures = NodeFigures(look, [*shown, rules.default_rule])
    builder = DiagramBuilder("rules", look, nodesep="0.14", ranksep="0.08")
    room = look.room(_WIDTH) - _KEYWORD_WIDTH - _OUTCOME_WIDTH - _ARROW_WIDTH
    characters = max(12, characters_in(room, 11))
    texts = [phrase_words(rule.conditions, rules.schema) for rule in shown]
    lines = (line for own in texts for text in own for line in text_lines(text, characters))
    text_room = str(max((text_width(line, 11) for line in lines), default=0))

    def if_reached(index: int) -> Emphasis:
        return Emphasis.of(highlight.rule_index >= index) if highlight else Emphasis.PLAIN

    def if_deciding(index: int) -> Emphasis:
        return Emphasis.of(highlight.rule_index == index) if highlight else Emphasis.PLAIN

    for index, rule in enumerate(shown):
        test = f"test{index}"
        outcome = f"then{index}"
        rows = [
            [
                cell(small(keyword), align="RIGHT", valign="TOP", width=str(_KEYWORD_WIDTH)),
                cell(wrapped(text, characters, "LEFT"), align="LEFT", width=text_room),
            ]
            for keyword, text in zip(_keywords(index + 1, texts[index]), texts[index], strict=True)
        ]
        builder.node(
            test, box(rows, if_reached(index), style="rounded", cellpadding="3"), group="tests"
        )
        markup = outcome_box(figures, rule, if_deciding(index), _OUTCOME_WIDTH)
        builder.node(outcome, markup)
        builder.side_by_side(test, outcome)
        builder.arrow(test, outcome, if_deciding(index), "yes")
        builder.arrow(test, f"test{index + 1}", if_reached(index + 1), "no", weight="10")

    emphasis = if_reached(len(shown))
    if n_hidden := len(rules) - len(shown):
        hidden = wrapped(f"{plural(n_hidden, 'more rule')} and the default, not shown", characters)
        markup = box([[cell(f"<I>{hidden}</I>")]], emphasis, style="rounded,dashed")
    else:
        markup = outcome_box(figures, rules.default_rule, emphasis, _OUTCOME_WIDTH)
    builder.node(f"test{len(shown)}", markup, group="tests")

    counted = [rule.evidence.counted for rule in rules.with_default]
    notes = [figures.note()] if any(counted) else []
    if not all(counted):
        notes.append("A rule without figures was not counted on any rows.")
    conditions = (condition for rule in shown for condition in rule.conditions)
    notes += rule_set_notes(rules) + yes_no_notes(conditions, rules.schema)
    if highlight:
        notes.append(f"The heavy line is one row's path. {highlight.headline()}.")
    return builder.finish(rule_set_heading(rules), caption, notes)


def _keywords(number: int, texts: list[str]) -> list[str]:
    return [f"{number}. IF", *["AND"] * (len(texts) - 1)]
