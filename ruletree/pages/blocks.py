"""Pieces that several pages have: figures, rules, warnings and notes on the data."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, islice
from math import isnan

from ruletree._base.intervals import Estimate
from ruletree._base.wording import Label, label_text, plural
from ruletree.importers.adapter import Adapter
from ruletree.measures.column_notes import ColumnNotes
from ruletree.model.core.condition import conjunction_text, conjuncts, phrases
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.bands import card_items
from ruletree.model.sums.scorecard import Scorecard, points_text
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.outcome import Outcome
from ruletree.pages.page import Block, Cell, Items, Panel, TableBlock

DATA_SECTION = "Notes on the data"
MAX_LISTED_RULES = 100
MAX_TOTAL_LINES = 16
"""Past this, neighbouring totals of a scorecard share a line."""
_WORRIES = "What to worry about"
_FEW = 5
_BRIEF_LENGTH = 450  # In characters.


def estimate_cell(estimate: Estimate, style: str = ".1%") -> Cell:
    """For a table: the value, and below it the interval."""
    text = format(estimate, style)
    if isnan(estimate.low):
        return text
    value, _, interval = text.partition(" ")
    return [value, interval] if interval else text


def estimate_phrase(estimate: Estimate, style: str = ".1%") -> str:
    """For a sentence."""
    return format(estimate, style).replace("(", "(95% interval ")


def conditions_cell(rule_name: str, rule: Rule, labels: ColumnLabels) -> Cell:
    """A line for each condition."""
    if rule_name == "blend":
        return ["a missing value in a tested column"]
    texts = [text for text, _ in phrases(rule.renamed(labels).conditions)]
    if not texts:
        return ["otherwise"]
    return conjunction_cell(texts)


def conjunction_cell(texts: Sequence[str]) -> Cell:
    """A line for each. Markdown joins the lines, so an "or" needs its brackets."""
    first, *others = conjuncts(texts)
    return [first, *(f"AND {text}" for text in others)]


def worry_panel(texts: Sequence[str], all_clear: str) -> Panel:
    return Panel(_WORRIES, [Items(texts) if texts else all_clear], alarming=bool(texts))


def outcome_phrase(target: Outcome, label: Label) -> str:
    """A class that is only a number or a Boolean says little without the target's name."""
    return label_text(label) if isinstance(label, str) else target.prediction_text(label)


def model_description(adapter: Adapter) -> str:
    """For example "a tree (5 leaves)", or a foreign model's name."""
    model = adapter.predictor
    if model is None:
        return adapter.name
    return f"{model.description} ({model.size_text})" if model.size_text else model.description


def model_in_brief(model: Predictor | None, labels: ColumnLabels) -> list[Block]:
    """As much of it as the first screen has room for."""
    if model is None or not model.used_columns:
        return []
    names = [column.name for column in model.needed_columns]
    uses = f"It uses {labels.listed(names, with_names=False)}."
    if isinstance(model, Scorecard):
        card = model.renamed(labels)
        lines = [line for item in card_items(card) for line in item.lines if line.points]
        lines.sort(key=lambda line: -abs(line.points))
        texts = _first_few(f"{points_text(line.points)} if {line.text}" for line in lines)
        which = "Its points" if len(texts) == len(lines) else "Its largest points"
        positive = outcome_phrase(card.target, card.pos_label)
        cut_off = f"A total of {card.cut_off} or more gives {positive}."
        return [f"{cut_off} {which}:", Items(texts)] if texts else [cut_off, uses]
    if not isinstance(model, DecidedByOneRule) or (
        isinstance(model, Tree) and model.n_leaves > _FEW
    ):
        return [uses]
    rules = model.as_rules()
    shown = [rule.renamed(labels) for rule in rules[:_FEW]]

    target = labels.shown_target(rules.target)

    def outcome(prediction: Label) -> str:
        return (
            outcome_phrase(target, prediction) if target.classes else target.value_text(prediction)
        )

    texts = _first_few(
        f"If {conjunction_text(rule.conditions)}, then {outcome(rule.prediction)}."
        for rule in shown
    )
    if not texts:
        return [uses]
    if n_more := len(rules) - len(texts):
        ending = [f"The section on the rules has {n_more:,} more."]
    elif isinstance(model, Tree):
        ending = []
    else:
        ending = [f"Otherwise {outcome(labels.outcome(rules.default))}. The first match decides."]
    return [Items(texts, numbered=True), *ending]


def _first_few(texts: Iterable[str]) -> list[str]:
    first = list(islice(texts, _FEW))
    lengths = accumulate(map(len, first))
    return [text for text, length in zip(first, lengths, strict=True) if length <= _BRIEF_LENGTH]


def column_blocks(notes: ColumnNotes, labels: ColumnLabels, which_rows: str) -> list[Block]:
    """`which_rows` is a word such as "training"."""
    texts = [warning.text(labels) for warning in notes.warnings()]
    if notes.constant:
        texts.append(f"The same in every row: {labels.listed(notes.constant)}.")
    if not notes.leaks:
        texts.append("No single column gives the outcome away.")
    if not notes.n_missing:
        rows = plural(notes.n_rows, f"{which_rows} row")
        return [Items([*texts, f"The {rows} have no missing values."])]
    lines = [
        [labels(name), f"{count:,}", f"{count / notes.n_rows:.1%}"]
        for name, count in notes.n_missing.items()
    ]
    caption = f"Missing values in the {which_rows} rows"
    return [Items(texts), TableBlock(["Column", "Rows", "Share"], lines, caption)]


def resemblance_text(which_rows: str) -> str:
    """For rows on which no check of the data has warned."""
    return (
        f"The {which_rows} rows resemble the training rows, and repeat them no more than chance "
        "would. No check can see that two different rows are of one person, unless a column with "
        "an id's name says so."
    )
