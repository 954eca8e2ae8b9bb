"""A scorecard as plain text, and the wording that its other views share."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from ruletree._base.wording import (
    aligned_lines,
    count_text,
    exact_text,
    label_text,
    name_text,
    one_line,
)
from ruletree.model.rules.rule_text import check_note, condition_notes, short_hash
from ruletree.model.sums.scorecard_bands import card_items
from ruletree.model.sums.scorecard_totals import TotalLine, possible_totals, total_lines
from ruletree.outcomes.classes.outcome import classes_note

if TYPE_CHECKING:
    from ruletree.model.sums.scorecard import Scorecard

NO_RISKS_NOTE = (
    "This card states no risks and has none from any rows, so it has no probabilities, and the "
    "class that it decides is given 1. That is not a measured risk."
)
STATED_NOTE = "The risks are stated by the card's authors, and were not measured here."
UNMEASURED_NOTE = "This card was not counted on any rows, so its risks are not measured ones."
IMITATION_NOTE = (
    "In an imitation, risks follow the real model's probabilities and rates count its "
    "decisions. Neither is of real outcomes."
)
CONTRAST_NOTE = "If the training rows also chose the rules, expect less contrast on new rows."


def points_text(points: int) -> str:
    """For example "+2", "0" or "-1"."""
    return f"{points:+d}" if points else "0"


def risk_text(risk: float, card: "Scorecard") -> str:
    """As a percentage. A stated risk is not rounded, and a fitted one never to a certainty."""
    if card.stated_risks:
        return f"{Decimal(repr(risk)).scaleb(2):f}%"
    if risk < 0.0005:
        return "<0.1%"
    if risk >= 0.9995:
        return ">99.9%"
    return f"{risk:.1%}"


def risk_formula(card: "Scorecard") -> str | None:
    if card.intercept is None or card.slope is None:
        return None
    return f"1 / (1 + exp(-({exact_text(card.intercept)} + {exact_text(card.slope)} * total)))"


def scorecard_heading(card: "Scorecard") -> str:
    name = name_text(card.target.name)
    imitated = card.target.imitates
    notice = f"An imitation of {one_line(imitated)}, not the model itself. " if imitated else ""
    if not card.rules:
        return f"{notice}Scorecard for {name}, with no rules: every row has a total of 0."
    return f"{notice}Scorecard for {name}. Add the points of every line that applies."


def cut_off_text(card: "Scorecard") -> str:
    """How the total decides."""
    positive = card.target.prediction_text(card.pos_label)
    negative = card.target.prediction_text(card.neg_label)
    totals = possible_totals(card)
    text = (
        f"Cut-off: a total of {card.cut_off} or more gives {positive}, and less gives {negative}."
    )
    if totals[0] >= card.cut_off:
        return f"{text} So every row gets {label_text(card.pos_label)}."
    if totals[-1] < card.cut_off:
        return f"{text} So every row gets {label_text(card.neg_label)}."
    return text


def totals_header(card: "Scorecard") -> list[str]:
    """The names of the cells that `total_cells` gives."""
    positive = label_text(card.pos_label)
    header = [
        "Total",
        f"{'Stated risk' if card.stated_risks else 'Risk'} of {positive}",
        "Decision",
    ]
    if not card.is_counted:
        return header
    source = "Queried" if card.target.imitates else "Training"
    rows = f"{card.target.row_noun.capitalize()}s"
    return [*header, rows, f"Of them {positive}", f"{source} rate (95% interval)"]


def total_cells(line: TotalLine, card: "Scorecard") -> list[str]:
    total = _span(str(line.low), str(line.high))
    risk = _span(risk_text(line.low_risk, card), risk_text(line.high_risk, card))
    cells = [total, risk if card.has_risks else "n/a", label_text(line.decision)]
    if not card.is_counted:
        return cells
    return [*cells, count_text(line.rows), count_text(line.events), f"{line.rate:.1%}"]


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def scorecard_notes(card: "Scorecard") -> list[str]:
    """What a reader needs in order to apply the card, and to weigh its figures."""
    lines = [line for item in card_items(card) for line in item.lines]
    conditions = [condition for line in lines for condition in line.conditions]
    notes = condition_notes(conditions, card.schema)
    if formula := risk_formula(card):
        notes.append(f"Risk = {formula}.")
    if card.prevalence is not None:
        notes.append(
            f"Risks and rates are corrected to a prevalence of {100 * card.prevalence:g}%."
        )
    if card.stated_risks:
        notes.append(STATED_NOTE)
    elif not card.has_risks:
        notes.append(NO_RISKS_NOTE)
    elif not card.is_counted:
        notes.append(UNMEASURED_NOTE)
    elif card.target.imitates:
        notes.append(IMITATION_NOTE)
    elif conditions:
        notes.append(CONTRAST_NOTE)
    return notes


def points_lines(groups: Sequence[Sequence[tuple[str, str]]]) -> list[str]:
    """Lines of points and text under a header, with an empty line around a group of several."""
    lines = ["Points  Condition"]
    was_several = False
    for group in groups:
        is_several = len(group) > 1
        if (is_several or was_several) and len(lines) > 1:
            lines.append("")
        lines += [f"{points:>6}  {text}" for points, text in group]
        was_several = is_several
    return lines


def card_hash(card: "Scorecard") -> str:
    """Of what the printed points say. The cut-off has no part in it, as it changes no risk."""
    lines = [line for item in card_items(card) for line in item.lines if line.points]
    conditions = [condition for line in lines for condition in line.conditions]
    texts = sorted(f"{line.points} {line.text}" for line in lines)
    notes = sorted(condition_notes(conditions, card.schema))
    return short_hash([*texts, *notes, *map(label_text, (card.pos_label, card.neg_label))])


def card_figures_hash(card: "Scorecard", table: Iterable[str]) -> str:
    """Of the card's curve, and of the printed lines of its table of totals."""
    prevalence = f"{100 * (card.prevalence or 0):g}"
    return short_hash([str(risk_formula(card)), prevalence, *" ".join(table).split()])


def scorecard_text(card: "Scorecard") -> str:
    blocks = [scorecard_heading(card)]
    if card.rules:
        groups = [
            [(points_text(line.points), line.text) for line in item.lines]
            for item in card_items(card)
        ]
        blocks.append("\n".join(points_lines(groups)))
    blocks.append(cut_off_text(card))
    if card.stated_risks:
        stated = (f"RISK {s.totals_text}: {risk_text(s.risk, card)}" for s in card.stated_risks)
        blocks.append("\n".join(stated))
    cells = [totals_header(card), *(total_cells(line, card) for line in total_lines(card))]
    table = aligned_lines(cells, left=(2, 5))
    blocks.append("\n".join(table))
    notes = scorecard_notes(card)
    if isinstance(card.pos_label, float):
        notes.append(classes_note(card.target.classes))
    if card.is_counted or risk_formula(card):
        notes.append(check_note(card_hash(card), card_figures_hash(card, table)))
    blocks.append("\n".join(notes))
    if card.fidelity:
        blocks.append(str(card.fidelity))
    return "\n\n".join(blocks)
