"""The table of an audit's decisions and their reasons, which decisions.csv holds."""

import numpy as np
import pandas as pd

from ruletree._base.tables import as_table, json_label, row_labels
from ruletree.checks.context import AuditContext
from ruletree.decisions.reasons import MAX_REASONS, Reason

RISK_COLUMN = "positive_probability"
"""The column that has the probability of `pos_label`."""
CHECKSUM_COLUMN = "check"
"""The column that the file adds, by which a changed row is found."""


def decision_table(context: AuditContext, *, with_reasons: bool = True) -> pd.DataFrame:
    decisions = context.decisions
    table = pd.DataFrame(
        {
            "row": [json_label(label) for label in row_labels(as_table(context.table))],
            "actual": context.outcomes.to_numpy(),
            "decision": context.settings.audited_target.class_array[decisions.decided],
        }
    )
    if not decisions.has_outcome.any():
        del table["actual"]
    if decisions.risks is not None:
        table[RISK_COLUMN] = decisions.risks
    readable = context.model.adapter.readable
    if readable is not None and decisions.deciding_rules is not None:
        table["rule"] = np.array(readable.rule_names, object)[decisions.deciding_rules]
    if card := context.model.adapter.scorecard:
        table["total"] = card.totals(context.rows)
    if not with_reasons:
        return table
    return pd.concat([table, reason_columns(decisions.is_adverse, context.reasons)], axis=1)


def reason_columns(is_adverse: np.ndarray, found: list[list[Reason]]) -> pd.DataFrame:
    """A line for each row, from the reasons of the adverse ones."""
    parts = ("", "_value", "_detail")
    cells = np.full((len(is_adverse), MAX_REASONS, len(parts)), "", object)
    for row, reasons in zip(np.flatnonzero(is_adverse), found, strict=True):
        for rank, reason in enumerate(reasons):
            cells[row, rank] = reason.column or "", _value_text(reason), reason.detail
    names = [f"reason_{rank + 1}{part}" for rank in range(MAX_REASONS) for part in parts]
    return pd.DataFrame(cells.reshape(len(cells), len(names)), columns=names)


def _value_text(reason: Reason) -> str:
    if reason.value is None:
        return ""
    if isinstance(reason.value, float):
        return repr(reason.value).removesuffix(".0")
    return str(reason.value)
