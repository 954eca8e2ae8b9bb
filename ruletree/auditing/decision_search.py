"""An audit's decisions as a table that a reader can search."""

from typing import Any

import pandas as pd

from ruletree.auditing.decision_table import RISK_COLUMN
from ruletree.auditing.manifest import DECISIONS_FILE
from ruletree.decisions.reasons import MAX_REASONS
from ruletree.decisions.settings import AuditSettings
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block, Cell, Control, TableBlock

MAX_SEARCHED_ROWS = 50_000
_LISTED_ROWS = 50


def search_blocks(
    decisions: pd.DataFrame, settings: AuditSettings, *, has_risks: bool
) -> list[Block]:
    """`decisions` is what `decision_table` gives."""
    labels = settings.column_labels
    table = decisions[:MAX_SEARCHED_ROWS]
    columns: dict[str, list[Cell]] = {
        "Row": [str(label) for label in table["row"]],
        "Decision": [str(labels.outcome(label)) for label in table["decision"].tolist()],
        "Reasons": [_reasons(line, settings, labels) for line in table.to_dict("records")],
    }
    if "actual" in table:
        outcomes = table["actual"].tolist()
        columns["Outcome"] = ["" if pd.isna(own) else str(labels.outcome(own)) for own in outcomes]
    n_prose_columns = len(columns)
    if has_risks and RISK_COLUMN in table:
        heading = f"Probability of {labels.outcome_text(settings.pos_label)}"
        columns[heading] = [f"{risk:.1%}" for risk in table[RISK_COLUMN]]
    for name in {"rule", "total"} & set(table):
        columns[name.capitalize()] = [str(own) for own in table[name]]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return [
        f"{DECISIONS_FILE} has every decision. This list shows {_LISTED_ROWS}, and is not printed.",
        Control("search", {"rows": rows}),
        TableBlock(list(columns), rows[:_LISTED_ROWS], n_prose_columns=n_prose_columns),
    ]


def _reasons(line: dict[str, Any], settings: AuditSettings, labels: ColumnLabels) -> Cell:
    texts = []
    for rank in range(1, MAX_REASONS + 1):
        name, value = line[f"reason_{rank}"], line[f"reason_{rank}_value"]
        if name in settings.reason_codes:
            texts.append(name)
        elif name:
            texts.append(f"{labels(name)}: {labels.value(name, value) if value else 'missing'}")
    return texts
