"""Views of a model for pages and notebooks: diagrams, collapsible trees, curves and tables."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from html import escape

from ruletree._base.colours import INK, LINE, ink_on, risk_shading
from ruletree._base.wording import Label
from ruletree.export.diagram_parts import LEAST_SCALE, Look, event_code
from ruletree.export.diagrams import drawn_nodes, to_graphviz
from ruletree.learn.local.predictor import LocalModel
from ruletree.model.core.condition import phrases
from ruletree.model.core.form import evidence_text
from ruletree.model.core.predictor import Predictor
from ruletree.model.rules.rule_set import RuleSet, rule_set_heading, rule_set_notes
from ruletree.model.sums.card import Card, points_text
from ruletree.model.trees.tree import Tree
from ruletree.pages.page import Block, Branch, Pictures, inline_svg
from ruletree.plots.charts import chart_svg
from ruletree.plots.local_plots import curve_charts

# In points, what both A4 and Letter leave for a picture.
_PAGE_WIDTH = 504
_PAGE_HEIGHT = 637
_PAGE_WIDTH_MM = 177
_PHONE_WIDTH = 320  # A wider diagram's text would be under 11 pixels on a phone.
_MAX_DRAWN_RULES = 24
_OPEN_NODES = 40
_LEVELS_IN_A_PART = 8
_LEVELS_FOR_A_PART = 4
_LEFT = ' style="text-align: left"'


def diagram(model: Predictor, event: Label | None, caption: str) -> list[Block]:
    """Return a block with the model's diagram, or no block if it is too large to read on a page."""
    if len(getattr(model, "rules", ())) > _MAX_DRAWN_RULES:
        return []
    for width_mm in None, _PAGE_WIDTH_MM:
        with warnings.catch_warnings(action="ignore"):  # Of small text, which is checked here.
            drawn = to_graphviz(model, pos_label=event, width_mm=width_mm)
        drawn.graph_attr.pop("size", None)  # The browser scales it.
        width, height = drawn.printed_size()
        if min(_PAGE_WIDTH / width, _PAGE_HEIGHT / height) >= LEAST_SCALE:
            return [Pictures([drawn.image("svg")], caption, needs_room=width > _PHONE_WIDTH)]
    return []


def folding_tree(tree: Tree, event: Label | None) -> list[Block]:
    """Return blocks that show a tree as a collapsible outline, with its first levels open."""
    nodes, notes = drawn_nodes(tree, Look(event_code(tree, event)))
    n_open_levels = tree.depth if tree.n_nodes <= _OPEN_NODES else tree.depths[_OPEN_NODES] - 1
    names = {rule.evidence.node: f"rule {number}" for number, rule in enumerate(tree.as_rules(), 1)}
    branches: dict[int, Branch] = {}
    levels = {node.node: 0 for node in nodes}  # How many lie below each.
    for node in reversed(nodes[1:]):
        levels[node.parent] = max(levels[node.parent], levels[node.node] + 1)
    parts: list[Block] = []
    for node in nodes:
        texts = [names.get(node.node), *node.figures, node.summary.rows, node.hidden]
        branch = Branch(
            node.condition,
            mark=f"node-{node.node}",
            figures=" · ".join(filter(None, texts)),
            summary=node.summary,
            is_leaf=node.is_leaf,
            is_open=node.depth < max(n_open_levels, 1),
            branches=[],
        )
        above = branches.get(node.parent)
        if above is None:
            parts.append(branch)
        elif node.depth % _LEVELS_IN_A_PART or levels[node.node] < _LEVELS_FOR_A_PART:
            above.branches.append(branch)
        else:  # Any further indent would leave no room.
            name = f"part {len(parts) // 2 + 2}"
            above.branches.append(replace(branch, figures=f"goes on in {name}", branches=[]))
            parts += [f"The tree, {name}:", branch]
        branches[node.node] = branch
    return [*parts, " ".join(notes)]


def curve_blocks(model: LocalModel) -> list[Block]:
    """Return a block that charts a local regressor's prediction against its strongest columns."""
    charts, caption = curve_charts(model)
    return [Pictures(list(map(chart_svg, charts)), caption)] if charts else []


def notebook_html(shown: object) -> str:
    """Return the HTML of a tree, a list or a scorecard. Anything else shows as it prints."""
    view = next((view for form, view in _VIEWS.items() if isinstance(shown, form)), _text_view)
    # These classes keep MathJax from reading the user's dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow: auto">{view(shown)}</div>'


def _text_view(shown: object) -> str:
    return f'<pre style="white-space: pre-wrap; font-family: monospace">{escape(str(shown))}</pre>'


def _list_view(model: RuleSet) -> str:
    rules = model.shown
    summaries, _ = Look(event_code(model)).draw(rules.target, rules.listed_rules)
    lines = []
    for number, (rule, summary) in enumerate(zip(rules.listed_rules, summaries, strict=True), 1):
        texts = [escape(text) for text, _ in phrases(rule.conditions)]
        style = f"background: {summary.colour}; color: {ink_on(summary.colour)}; padding: 1px 6px"
        cells = [
            str(number) if number <= len(rules) else "",
            "<br><small>AND</small> ".join(texts) or "<em>otherwise</em>",
            f'<span style="{style}">{escape(rules.target.prediction_text(rule.prediction))}</span>',
            escape(evidence_text(rule, rules.target)),
        ]
        lines.append(f"<tr>{''.join(f'<td{_LEFT}>{own}</td>' for own in cells)}</tr>")
    table = f"<table>{''.join(lines)}</table>"
    return _with_notes(rule_set_heading(rules), table, rule_set_notes(rules), rules.fidelity)


def _scorecard_view(model: Card) -> str:
    card = model.shown
    groups = ""
    for item in card.items:
        lines = "".join(
            f"<tr><td><b>{points_text(line.points)}</b></td><td{_LEFT}>{escape(line.text)}</td></tr>"
            for line in item.lines
        )
        groups += f'<tbody style="border-top: 1px solid {LINE}">{lines}</tbody>'
    header = f"<tr><th>{card.points_noun.capitalize()}</th><th{_LEFT}>Condition</th></tr>"
    points = groups and f"<table>{header}{groups}</table>"
    table = card.table()
    totals = f"<tr>{''.join(f'<th>{escape(name)}</th>' for name in table.header)}</tr>"
    for index, cells in enumerate(table.cells):
        total, risk, *others = map(escape, cells)
        style = (
            f"background: {risk_shading(table.risks[index])}; color: {INK}" if table.risks else ""
        )
        rest = "".join(f"<td>{text}</td>" for text in others)
        totals += f'<tr><td><b>{total}</b></td><td style="{style}">{risk}</td>{rest}</tr>'
    knockouts = "".join(f"<p>{escape(text)}</p>" for text in card.knockout_texts)
    tables = (
        f"{knockouts}{points}<p>{escape(card.meaning)}</p>"
        + f"<table>{totals}</table>" * bool(table.cells)
    )
    return _with_notes(card.heading, tables, card.notes, card.fidelity)


def _with_notes(heading: str, body: str, notes: Iterable[str], fidelity: object) -> str:
    below = f"<p><small>{'<br>'.join(map(escape, notes))}</small></p>"
    return f"<p>{escape(heading)}</p>{body}{below}{_text_view(fidelity) if fidelity else ''}"


_VIEWS: dict[type, Callable[..., str]] = {
    Tree: lambda tree: inline_svg(to_graphviz(tree).image("svg")),
    RuleSet: _list_view,
    Card: _scorecard_view,
}
