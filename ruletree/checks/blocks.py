"""Page content that several checks share: table cells, rule tables and a model's summary."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, islice

from ruletree._base.intervals import Estimate
from ruletree.importers.adapter import Adapter
from ruletree.model.core.condition import conjunction_text, conjuncts, phrases
from ruletree.model.core.form import Form
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import Predictor
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.card import Card, TotalsTable, points_text
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.trees.tree import Tree
from ruletree.pages.calculator import MAX_TOTAL_LINES
from ruletree.pages.page import MAX_LISTED_RULES, Bar, Block, Cell, Items, TableBlock

_FEW = 5
_BRIEF_LENGTH = 450  # In characters.


def estimate_cell(estimate: Estimate, style: str = ".1%") -> Cell:
    """Format an estimate as a table cell: the value, and below it the confidence interval."""
    value, _, interval = format(estimate, style).partition(" ")
    return [value, interval] if interval else value


def conjunction_cell(texts: Sequence[str]) -> Cell:
    """Format conditions as a table cell, one per line, with brackets around any "or"."""
    first, *others = conjuncts(texts)
    return [first, *(f"AND {text}" for text in others)]


def model_description(adapter: Adapter) -> str:
    """Name a model for a sentence, such as "a tree (5 leaves)" or "LGBMClassifier"."""
    model = adapter.predictor
    if model is None:
        return adapter.name
    return f"{model.description} ({model.size_text})" if model.size_text else model.description


def rules_table(
    form: Form,
    labels: ColumnLabels,
    header: list[str],
    cells: list[list[Cell]],
    order: Sequence[int] | None = None,
    named: Collection[str] = (),
    n_prose_columns: int = 3,
) -> list[Block]:
    """Tabulate a model's rules: the name and conditions of each, and then its `cells`.

    Of many rules it has the first in `order`, and those that are `named`.
    """
    order, names = range(len(cells)) if order is None else order, form.rule_names
    listed = [at for rank, at in enumerate(order) if rank < MAX_LISTED_RULES or names[at] in named]
    lines: list[list[Cell]] = []
    for at in listed:
        conditions = form.listed_rules[at].renamed(labels).conditions
        texts = [text for text, _ in phrases(conditions)] or ["otherwise"]
        if names[at] == "blend":
            texts = ["a missing value in a tested column"]
        lines.append([names[at], conjunction_cell(texts), *cells[at]])
    marks = [f"rule-{at}" for at in listed]
    table = TableBlock(["Rule", "If", *header], lines, "", n_prose_columns, marks)
    if len(listed) == len(cells):
        return [table]
    return [table, f"Only {len(listed)} of the {len(cells):,} rules are here. The JSON has all."]


def card_blocks(card: Card, labels: ColumnLabels) -> list[Block]:
    """Show a scorecard as someone would use it on paper, with its points as bars."""
    shown = card.renamed(labels)
    blocks: list[Block] = [f"The card has no rules, so every row has a total of {card.base:g}."]
    if shown.lines:
        blocks = [card.instruction]
    blocks.append(Items(shown.knockout_texts))
    reaches = [0, *(line.reach for line in shown.lines)]
    for heading in "Condition", "If a value is missing":
        lines = {
            f"line-{at}": [
                line.text,
                Bar.between(points_text(line.points), line.reach, min(reaches), max(reaches)),
            ]
            for at, line in enumerate(shown.lines)
            if line.is_for_missing == (heading != "Condition")
        }
        header = [heading, card.points_noun.capitalize()]
        blocks += [TableBlock(header, [*lines.values()], marks=[*lines])] * bool(lines)
    if card.slope_lines:
        blocks.append("For an amount per unit, the bar shows the most that the line can add.")
    totals = totals_block(shown.table(MAX_TOTAL_LINES))
    totals = replace(totals, marks=[f"total-{at}" for at in range(len(totals.rows))])
    return [*blocks, shown.meaning, *[totals] * bool(totals.rows)]


def totals_block(table: TotalsTable) -> TableBlock:
    return TableBlock(table.header, table.cells, table.caption)


def model_in_brief(
    model: Predictor | None, labels: ColumnLabels, drivers: Sequence[str] = ()
) -> list[Block]:
    """Summarise a model for the top of the page: its first rules, largest points or columns.

    For a model that is too large to quote, `drivers` are sentences on its main columns.
    """
    uses: list[Block] = ["It depends most on:", Items(drivers)] if drivers else []
    if model is None or not model.used_columns:
        return uses
    names = [column.name for column in model.needed_columns]
    uses = uses or [f"It uses {labels.listed(names, with_names=False)}."]
    if isinstance(model, Card):
        card = model.renamed(labels)
        lines = [line for line in card.lines if line.points]
        lines.sort(key=lambda line: (line.is_for_missing, -abs(line.reach)))
        texts = _first_few(
            f"{points_text(line.points)} {'' if line.slopes else 'if '}{line.text}"
            for line in lines
        )
        # A line is left out only if it is smaller than all that are shown.
        sizes = [abs(line.reach) for line in lines if not line.is_for_missing]
        if len(texts) < len(sizes) and sizes[len(texts)] < sizes[0]:
            texts = texts[: sizes.index(sizes[len(texts)])]
        noun = card.points_noun.removesuffix("s")
        which = f"Its {noun}s" if len(texts) == len(lines) else f"Its largest {noun}s"
        if len(texts) < len(sizes) and sizes[len(texts)] == sizes[0]:
            which = f"Some of its largest {noun}s"
        meaning = card.meaning if card.has_whole_totals else card.instruction
        if isinstance(card, Scorecard):
            positive = card.target.prediction_phrase(card.high_label)
            unless = ", unless a knock-out applies" * bool(card.knockouts)
            meaning = f"A total of {card.cut_off} or more gives {positive}{unless}."
            if card.knockouts and not card.higher_is_safer:
                meaning = f"A knock-out, or a total of {card.cut_off} or more, gives {positive}."
        return [f"{meaning} {which}:", Items(texts)] if texts else [meaning, *uses]
    is_large_tree = isinstance(model, Tree) and model.n_leaves > _FEW
    if is_large_tree or not isinstance(model, DecidedByOneRule):
        return uses
    rules = model.as_rules()
    shown = [rule.renamed(labels) for rule in rules[:_FEW]]
    outcome = labels.shown_target(rules.target).prediction_phrase
    texts = _first_few(
        f"If {conjunction_text(rule.conditions)}, then {outcome(rule.prediction)}."
        for rule in shown
    )
    if not texts or (drivers and len(texts) < len(rules)):
        return uses
    if n_more := len(rules) - len(texts):
        ending = [f"The section on the rules has {n_more:,} more."]
    elif isinstance(model, Tree):
        ending = []
    else:
        ending = [f"Otherwise {outcome(labels.outcome(rules.default))}. The first match decides."]
    return [Items(texts, numbered=True), *ending]


def _first_few(texts: Iterable[str]) -> list[str]:
    """Keep the first texts, up to `_FEW` of them and `_BRIEF_LENGTH` characters in all."""
    first = list(islice(texts, _FEW))
    lengths = accumulate(map(len, first))
    return [text for text, length in zip(first, lengths, strict=True) if length <= _BRIEF_LENGTH]
