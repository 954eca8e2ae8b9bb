"""A scorecard on a page: its points, its totals, and the rows that match each rule."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace

import numpy as np

from ruletree._base.findings import Json, as_json, saved_as, saved_if_present
from ruletree._base.intervals import Estimate, rate
from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.data.per_row import as_targets
from ruletree.measures.holdout import Holdout
from ruletree.measures.row_groups import with_design_effects
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.sums.bands import card_items
from ruletree.model.sums.scorecard import (
    Scorecard,
    cut_off_text,
    points_text,
    scorecard_notes,
    total_cells,
    total_lines,
    totals_header,
)
from ruletree.model.sums.totals import TotalLine
from ruletree.pages.blocks import MAX_TOTAL_LINES, conditions_cell, estimate_cell
from ruletree.pages.model_pictures import diagram
from ruletree.pages.page import Block, Cell, Control, Page, TableBlock

_OTHER_COUNTS = (
    "The counts that are saved in the card are not those of the given training rows: it was "
    "edited, or fitted on others. The table of rules counts the given rows."
)


@dataclass(frozen=True, kw_only=True)
class ScoredRule:
    rule: str
    conditions: str
    points: int
    n_rows: int = saved_as("rows")
    """The measured rows that match it."""
    rate: Estimate
    """Of the card's `pos_label` among them."""
    training_rows: int
    training_rate: Estimate
    tests: tuple[Json, ...]


@dataclass(frozen=True, kw_only=True)
class ScorecardFindings:
    """The key "scorecard" of report.json. Rows are counted afresh on those given to the report."""

    pos_label: Label
    cut_off: int
    intercept: float | None
    slope: float | None
    stated_risks: tuple[Json, ...] | None = saved_if_present()
    rules: tuple[ScoredRule, ...]


def scorecard_findings(holdout: Holdout) -> ScorecardFindings | None:
    """None for another kind of model."""
    card = holdout.adapter.scorecard
    if card is None:
        return None
    training = holdout.training
    is_training_event = training.y == card.target.code(card.pos_label)
    rows, is_event = _measured(card, holdout)
    design = holdout.design if holdout.has_test_rows else holdout.training_design
    lines = []
    for number, (rule, points) in enumerate(zip(card.rules, card.points, strict=True), 1):
        matches = rule.matches(rows, card.schema)
        training_matches = rule.matches(training.rows, card.schema)
        events, training_events = is_event[matches], is_training_event[training_matches]
        tests = (as_json(test) | {"condition": str(test.condition)} for test in rule.evidence.tests)
        line = ScoredRule(
            rule=str(number),
            conditions=conjunction_text(rule.conditions),
            points=points,
            n_rows=len(events),
            rate=rate(events, design[matches]),
            training_rows=len(training_events),
            training_rate=rate(training_events, holdout.training_design[training_matches]),
            tests=tuple(tests),
        )
        lines.append(line)
    return ScorecardFindings(
        pos_label=card.pos_label,
        cut_off=card.cut_off,
        intercept=card.intercept,
        slope=card.slope,
        stated_risks=tuple(stated._asdict() for stated in card.stated_risks) or None,
        rules=tuple(lines),
    )


def card_blocks(card: Scorecard, labels: ColumnLabels) -> list[Block]:
    """The card as someone would use it on paper."""
    shown = card.renamed(labels)
    blocks: list[Block] = ["The card has no rules, so every row has a total of 0."]
    if shown.rules:
        lines = [
            [line.text, points_text(line.points)]
            for item in card_items(shown)
            for line in item.lines
        ]
        blocks = [
            "Add the points of every line that applies.",
            TableBlock(["Condition", "Points"], lines, marks=_marks("line", lines)),
        ]
    totals = _totals_table(shown, total_lines(shown, MAX_TOTAL_LINES))
    totals = replace(totals, marks=_marks("total", totals.rows))
    return [*blocks, cut_off_text(shown), totals, *scorecard_notes(shown)]


def _totals_table(card: Scorecard, lines: Sequence[TotalLine]) -> TableBlock:
    cells = [total_cells(line, card) for line in lines]
    return TableBlock(totals_header(card), cells, "From total to risk")


def _marks(kind: str, lines: Sized) -> list[str]:
    return [f"{kind}-{index}" for index in range(len(lines))]


def add_scorecard(
    page: Page,
    holdout: Holdout,
    findings: ScorecardFindings,
    labels: ColumnLabels,
    controls: list[Block],
) -> None:
    """Add the report's sections on a card."""
    card = holdout.adapter.scorecard
    assert card is not None
    outcomes = as_targets(holdout.y_train, holdout.X_train)
    card = with_design_effects(card, holdout.X_train, outcomes, holdout.training_design)
    blocks = card_blocks(card, labels)
    if _has_other_counts(card, holdout):
        blocks.append(_OTHER_COUNTS)
    page.add("The scorecard", [*controls, *blocks, *_cut_off_slider(card, holdout, labels)])
    page.add("The rules", _rules(card, findings.rules, holdout.has_test_rows, labels))
    shown = card.renamed(labels)
    if len(finer := total_lines(shown)) > len(total_lines(shown, MAX_TOTAL_LINES)):
        page.add("The totals in finer steps", [_totals_table(shown, finer)], is_record=True)
    caption = "Add up the points, and look up the total."
    page.add("Diagram", diagram(shown, None, caption), is_record=True)


def _measured(card: Scorecard, holdout: Holdout) -> tuple[Rows, np.ndarray]:
    """The held-out rows or else the training rows, and which have the card's `pos_label`."""
    X, y = holdout.measured_rows
    rows = card.schema.encode(X, card.used_columns, warns=False)
    return rows, card.target.codes(as_targets(y, X).to_numpy()) == card.target.code(card.pos_label)


def _cut_off_slider(card: Scorecard, holdout: Holdout, labels: ColumnLabels) -> list[Block]:
    if not card.rules:
        return []
    rows, is_event = _measured(card, holdout)
    totals = card.totals(rows)
    cut_offs = np.unique([*np.unique(totals), totals.max() + 1, card.cut_off])

    def n_reaching(own: np.ndarray) -> list[int]:
        return (len(own) - np.searchsorted(np.sort(own), cut_offs)).tolist()

    counts = zip(cut_offs.tolist(), n_reaching(totals), n_reaching(totals[is_event]), strict=True)
    which = "held-out rows" if holdout.has_test_rows else "training rows, which flatter the card"
    data = {
        "about": f"Counted on the {which}. Moving this changes nothing else, here or in the model.",
        "event": labels.outcome_text(card.pos_label),
        "cutOff": card.cut_off,
        "rows": len(totals),
        "events": int(is_event.sum()),
        "steps": [{"cutOff": at, "flagged": n, "found": found} for at, n, found in counts],
    }
    return [Control("cut-off", data)]


def _has_other_counts(card: Scorecard, holdout: Holdout) -> bool:
    if card.counts is None or card.target.weighted or card.target.imitates:
        return False
    totals, n_rows = np.unique(card.totals(holdout.training.rows), return_counts=True)
    return (card.counts.totals, card.counts.rows) != (tuple(totals), tuple(n_rows))


def _rules(
    card: Scorecard, scored: Sequence[ScoredRule], has_test_rows: bool, labels: ColumnLabels
) -> list[Block]:
    if not scored:
        return []
    share = f"Share with the outcome {labels.outcome_text(card.pos_label)}"
    header = ["Rule", "If", "Points", "Training rows", share]
    if has_test_rows:
        header += ["Held-out rows", share]
    lines = []
    for rule, line in zip(card.rules, scored, strict=True):
        cells: list[Cell] = [
            line.rule,
            conditions_cell(line.rule, rule, labels),
            points_text(line.points),
            f"{line.training_rows:,}",
            estimate_cell(line.training_rate),
        ]
        if has_test_rows:
            cells += [f"{line.n_rows:,}", estimate_cell(line.rate)]
        lines.append(cells)
    return [
        "The same card, rule by rule. A row counts under every rule that it matches, and a band's "
        "points are the sum of the rules that it passes. Figures have 95% intervals.",
        TableBlock(header, lines, n_prose_columns=2),
    ]
