"""How models and explanations show in a notebook."""

from html import escape

from ruletree.export.drawing import to_graphviz
from ruletree.export.look import Look
from ruletree.export.style import INK, ink_on
from ruletree.model.core.condition import phrases
from ruletree.model.core.form import evidence_text
from ruletree.model.core.predictor import Explanation
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleSet, rule_set_heading, rule_set_notes
from ruletree.model.sums.bands import card_items
from ruletree.model.sums.scorecard import (
    Scorecard,
    cut_off_text,
    points_text,
    scorecard_heading,
    scorecard_notes,
    total_cells,
    total_lines,
    totals_header,
)
from ruletree.model.trees.tree import Tree

# These classes keep MathJax from reading the user's dollar signs as mathematics.
_NO_MATHJAX = 'class="tex2jax_ignore mathjax_ignore"'


def notebook_html(shown: Tree | RuleSet | Scorecard | Explanation) -> str:
    """Return the HTML that a notebook shows for a model or an explanation."""
    match shown:
        case Tree():
            return diagram_view(shown)
        case RuleSet():
            return rule_set_view(shown)
        case Scorecard():
            return scorecard_view(shown)
    return text_view(str(shown))


def text_view(text: str) -> str:
    """Plain text, as HTML."""
    return f'<pre {_NO_MATHJAX} style="white-space: pre-wrap">{escape(text)}</pre>'


def diagram_view(tree: Tree) -> str:
    """The tree's diagram, as inline SVG."""
    svg = to_graphviz(tree).image("svg").decode()
    return f'<div {_NO_MATHJAX} style="overflow: auto">{svg[svg.index("<svg") :]}</div>'


def rule_set_view(rules: RuleSet) -> str:
    """A table with a line for each rule, and any notes below it."""
    look = Look.of(rules)
    rules = rules.shown
    lines = [_rule_line(str(number), rule, look) for number, rule in enumerate(rules, 1)]
    lines.append(_rule_line("", rules.default_rule, look))
    notes = "<br>".join(map(escape, rule_set_notes(rules)))
    parts = [
        f"<p>{escape(rule_set_heading(rules))}</p>",
        f"<table>{''.join(lines)}</table>",
        f"<p><small>{notes}</small></p>",
    ]
    if rules.fidelity:
        parts.append(text_view(str(rules.fidelity)))
    return f"<div {_NO_MATHJAX}>{''.join(parts)}</div>"


def scorecard_view(card: Scorecard) -> str:
    """The table of points, the cut-off, and the table from total to risk."""
    card = card.shown
    parts = [f"<p>{escape(scorecard_heading(card))}</p>"]
    if card.rules:
        parts.append(_points_table(card))
    notes = "<br>".join(map(escape, scorecard_notes(card)))
    parts += [
        f"<p>{escape(cut_off_text(card))}</p>",
        _totals_table(card),
        f"<p><small>{notes}</small></p>",
    ]
    if card.fidelity:
        parts.append(text_view(str(card.fidelity)))
    return f"<div {_NO_MATHJAX}>{''.join(parts)}</div>"


def _points_table(card: Scorecard) -> str:
    groups = ['<tr><th>Points</th><th style="text-align: left">Condition</th></tr>']
    for item in card_items(card):
        lines = "".join(
            f"<tr><td><b>{points_text(line.points)}</b></td>"
            f'<td style="text-align: left">{escape(line.text)}</td></tr>'
            for line in item.lines
        )
        groups.append(f'<tbody style="border-top: 1px solid #8A8A8A">{lines}</tbody>')
    return f"<table>{''.join(groups)}</table>"


def _totals_table(card: Scorecard) -> str:
    rows = ["".join(f"<th>{escape(name)}</th>" for name in totals_header(card))]
    for line in total_lines(card):
        total, risk, *others = map(escape, total_cells(line, card))
        fill = Look.of(card).risk_shading(line.high_risk)
        shading = f"background: {fill}; color: {INK}" if card.has_risks else ""
        rest = "".join(f"<td>{text}</td>" for text in others)
        rows.append(f'<td><b>{total}</b></td><td style="{shading}">{risk}</td>{rest}')
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _rule_line(number: str, rule: Rule, look: Look) -> str:
    target = look.target
    conditions = "<br><small>AND</small> ".join(
        escape(text) for text, _ in phrases(rule.conditions)
    )
    outcome = escape(target.prediction_text(rule.prediction))
    if target.classes:
        colour = look.colour(target.code(rule.prediction))
        style = f"background: {colour}; color: {ink_on(colour)}; padding: 1px 6px"
        outcome = f'<span style="{style}">{outcome}</span>'
    evidence = escape(evidence_text(rule, target))
    contents = (number, conditions or "<em>otherwise</em>", outcome, evidence)
    cells = "".join(f'<td style="text-align: left">{content}</td>' for content in contents)
    return f"<tr>{cells}</tr>"
