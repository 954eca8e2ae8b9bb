"""The risk table and the cross-validation, on a page."""

from math import isnan

from ruletree._base.intervals import read_estimate
from ruletree.measures.validation import Validation
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import MAX_LISTED_RULES, estimate_cell
from ruletree.pages.page import Block, Cell, TableBlock
from ruletree.reports.model_findings import RiskFindings

_LINE_HEADINGS = {"rule": "Rule", "total": "Total", "band": "Predicted risk"}
_CUMULATIVE = {
    "flagged": "Flagged",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
}


def risk_blocks(table: RiskFindings, measured_on: str, labels: ColumnLabels) -> list[Block]:
    event = labels.outcome_text(table.event)
    key = next(name for name in _LINE_HEADINGS if name in table.lines[0])
    header = [_LINE_HEADINGS[key], "Model's risk", "Rows", "Events", "Event rate", "Lift"]
    lines: list[list[Cell]] = [
        [
            str(line[key]),
            _percent(line["risk"]),
            f"{line['rows']:,}",
            f"{line['events']:,}",
            estimate_cell(read_estimate(line, "event_rate")),
            "n/a" if isnan(line["lift"]) else f"{line['lift']:.1f}",
            *(_percent(line[name]) for name in _CUMULATIVE),
        ]
        for line in table.lines[:MAX_LISTED_RULES]
    ]
    blocks: list[Block] = [
        f"An event is a row with the outcome {event}. The lines count the {measured_on} rows, "
        "from the model's highest risk down. Lift is a line's event rate over that of all rows. "
        "The last five columns are for flagging a line and all above it: PPV is the share of "
        "events among the flagged rows, and NPV the share without among the others.",
        TableBlock([*header, *_CUMULATIVE.values()], lines),
    ]
    if prevalence := table.prevalence:
        blocks.append(f"Risks and rates are corrected to a prevalence of {prevalence * 100:.3g}%.")
    if len(table.lines) > MAX_LISTED_RULES:
        blocks.append(f"Only the first {MAX_LISTED_RULES} lines are here. The JSON has all.")
    return blocks


def fold_blocks(validation: Validation) -> list[Block]:
    header, *lines = validation.fold_cells()
    blocks: list[Block] = [TableBlock(header, lines, "With 95% intervals")]
    recurrence = validation.recurrence
    if recurrence is not None and len(recurrence):
        shares = [
            [line.rule, f"{line.recurrence:.0%} of folds"]
            for line in recurrence[:MAX_LISTED_RULES].itertuples()
        ]
        blocks += [
            TableBlock(["Rule", "Comes back in"], shares, "How often each rule comes back"),
            "A rule comes back if a fold's model has one for nearly the same rows. One that "
            "seldom does may be chance, or one of several that would do as well.",
        ]
    return blocks


def _percent(share: float) -> str:
    return "n/a" if isnan(share) else f"{share:.1%}"
