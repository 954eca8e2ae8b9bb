"""The statistical terms that pages use, each explained below the block where it stands."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ruletree.pages.elements import Block, Items, Lead, Panel, TableBlock, Terms

Sections = dict[str, list[Block]]


class _Term(NamedTuple):
    name: str
    pattern: str
    meaning: str
    is_everywhere: bool = False
    """If so, a page explains it once, and not in each section."""


_TERMS = [
    _Term("Training rows", "training rows?", "The rows that the model learnt from.", True),
    _Term("Held-out rows", "held-out", "Rows that were kept from the model, to test it.", True),
    _Term(
        "Cross-validation",
        "cross-validat(ed|ion)",
        "The rows are cut into parts, called folds. Each is tested on a model that did not see it.",
        True,
    ),
    _Term("95% interval", "95% intervals?", "Where the figure for all such rows may lie.", True),
    _Term("Adverse decision", "adverse", "The one that a person is owed reasons for.", True),
    _Term("Baseline", "baseline", "Giving every row the same answer, which any model should beat."),
    _Term("AUC", "AUC", "How well it ranks rows by their risk: 0.5 is chance, and 1 is perfect."),
    _Term("RMSE", "RMSE", "The typical size of an error, with large errors counting more."),
    _Term("R²", "R²", "The share of the outcome's variation that is accounted for. 1 is all."),
    _Term("Coverage", "coverage", "The share of all rows that a rule decides."),
    _Term("Precision", "precision", "Of the rows that get an answer, the share where it is right."),
    _Term("Recall", "recall", "Of the rows with an outcome, the share that the model finds."),
    _Term("F1", "F1", "One figure for precision and recall, which is high only if both are."),
    _Term("Sensitivity", "sensitivity", "Of the rows with the outcome, the share that is flagged."),
    _Term("Specificity", "specificity", "Of the rows without it, the share that is not flagged."),
    _Term("Prevalence", "prevalence", "How common the outcome is."),
    _Term("False negative", "false negatives?", "A row with the outcome that the model misses."),
    _Term("False positive", "false positives?", "A row without the outcome that the model flags."),
    _Term(
        "Ratio of favourable rates",
        "ratio of favourable rates",
        "A group's share of favourable decisions, divided by that of the best treated group. 1 is "
        "the same. By custom, under 0.8 needs a closer look.",
    ),
    _Term("Proxy", "proxy", "A column that gives away a person's group, and can act in its place."),
    _Term("Leak", "leak", "A column that gives the outcome away, as if recorded after it."),
    _Term("Skill", "skill", "How well one column alone predicts: 0 is chance, and 1 is certain."),
    _Term(
        "p",
        r"p [<=] \d[\d.]*|p-values?|exact test",
        "How often chance alone would give so large a difference. 0.01 is once in a hundred times.",
    ),
    _Term("Brier score", "Brier", "The mean squared error of the risks. 0 is perfect."),
    _Term(
        "Observed over expected",
        "observed (over|/) expected",
        "The rows with the outcome, over the number that the risks add up to. The ideal is 1.",
    ),
    _Term(
        "Calibration slope",
        "calibration slope",
        "Whether high and low risks are as far apart as the model says. The ideal is 1.",
    ),
    _Term(
        "Net benefit",
        "net benefit",
        "The cases found for each row, less the false alarms at what they cost. Higher is better.",
    ),
    _Term(
        "Shapley value",
        "Shapley",
        "A column's part in the difference between a row's score and that of other rows.",
    ),
    _Term("Log odds", "log[ -]odds", "A scale for risks on which 0 is 50%, and 2.2 is 90%."),
    _Term(
        "Population stability index",
        "population stability index",
        "How far a column's values have moved from one set of rows to another. 0 is not at all.",
    ),
    _Term("Fidelity", "fidelity", "How often an imitation gives the real model's answer."),
    _Term("Swap set", "swap sets?", "The rows that get one decision before, and another after."),
    _Term("Bandwidth", "bandwidths?", "How far away a past case may be, and still count."),
]


def with_terms(*parts: Sections) -> list[Sections]:
    """The same sections, with a block of `Terms` after each that brings in any."""
    explained: set[_Term] = set()
    results = []
    for sections in parts:
        result: Sections = {}
        for heading, blocks in sections.items():
            explained = {term for term in explained if term.is_everywhere}
            result[heading] = list(_explaining(blocks, explained))
        results.append(result)
    return results


def _explaining(blocks: list[Block], explained: set[_Term]) -> Iterator[Block]:
    waiting: dict[str, str] = {}
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        yield block
        text = " ".join(_own_words(block))
        for term in _TERMS:
            if term not in explained and re.search(rf"\b({term.pattern})(?!\w)", text, re.I):
                explained.add(term)
                waiting[term.name] = term.meaning
        # Nothing comes between the panels, or between a table and the sentence that leads to it.
        leads_on = isinstance(following, Panel) or (
            isinstance(block, str) and isinstance(following, TableBlock)
        )
        if waiting and not leads_on:
            yield Terms(waiting)
            waiting = {}


def _own_words(block: Block) -> Iterator[str]:
    """Without a table's cells, which hold the user's words."""
    match block:
        case str():
            yield block
        case Lead():
            yield from (block.verdict, block.detail)
        case Items():
            yield from block.texts
        case TableBlock():
            yield from (block.caption, *block.header)
        case Panel():
            for inner in block.blocks:
                yield from _own_words(inner)
