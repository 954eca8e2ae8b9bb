"""The table of decisions and their reasons, as decisions.csv and `predict --reasons` have it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from ruletree._base.errors import warn
from ruletree._base.tables import Table, as_table, json_label, row_labels
from ruletree._base.wording import Label
from ruletree.auditing.importing import audited_classes
from ruletree.checks.audit_context import AuditContext
from ruletree.columns.rows import Rows
from ruletree.decisions.audited_model import AuditedModel, Policy
from ruletree.decisions.reasons import MAX_REASONS, ReasonFinder, ReasonTable, checked_reason_codes
from ruletree.decisions.reference import Reference
from ruletree.importers.adapter import OwnAdapter
from ruletree.model.core.labels import NO_LABELS
from ruletree.model.core.predictor import OwnModel

RISK_COLUMN = "positive_probability"
"""The column that has the probability of `pos_label`."""
CHECKSUM_COLUMN = "check"
"""The column of decisions.csv with each row's checksum, by which `verify` finds changed rows."""


def decision_table(context: AuditContext, *, with_reasons: bool = True) -> pd.DataFrame:
    """Tabulate each audited row's outcome, decision, risk, rule or total, and reasons."""
    decisions, audited = context.decisions, context.measured
    index = row_labels(as_table(audited.table))
    table = pd.DataFrame({"row": index if index.dtype == np.int64 else [*map(json_label, index)]})
    if decisions.has_outcome.any():
        table["actual"] = audited.outcomes.to_numpy()
    table["decision"] = context.adapter.target.decode(decisions.predicted)
    if decisions.risks is not None:
        table[RISK_COLUMN] = decisions.risks
    if (form := context.adapter.form) is not None and context.answers.deciding_rules is not None:
        table["rule"] = np.array(form.rule_names, object)[context.answers.deciding_rules]
    if context.card is not None:
        if context.card.knockouts:
            table["knockout"] = context.card.knockout_numbers(audited.rows)
        table["total"] = context.card.totals(audited.rows)
    if not with_reasons:
        return table
    return pd.concat([table, _reason_columns(context.is_adverse, context.reasons)], axis=1)


class StreamedReasons:
    """Gives reasons for adverse decisions batch by batch, against fixed reference rows."""

    def __init__(
        self, model: OwnModel, adverse: Label, reference: Table, codes: Mapping[str, Sequence[str]]
    ) -> None:
        adapter = OwnAdapter(model)
        code = audited_classes(adapter).index(adverse)
        self._model = AuditedModel.of(adapter, Policy(code, code, None))
        frozen = Reference.frozen("reference", self._model, reference)
        checked = checked_reason_codes(codes, adapter.schema.positions)
        self._finder = ReasonFinder(frozen, checked, NO_LABELS)
        if not self._finder.is_exact:
            warn(f"The reasons are estimated from a sample of {self._finder.n_references} rows.")
        if frozen.is_adverse.all():
            warn(f"The reasons are measured against {frozen.text}.")

    def columns(self, rows: Rows) -> pd.DataFrame:
        """Tabulate the reasons for these rows, in the columns of decisions.csv."""
        is_adverse = self._model.is_adverse(rows.values)
        found = self._finder.reasons(self._model, rows, np.flatnonzero(is_adverse))
        return _reason_columns(is_adverse, found)


def _reason_columns(is_adverse: np.ndarray, found: ReasonTable) -> pd.DataFrame:
    """Tabulate the reasons of the adverse rows, with an empty line for each other row."""
    parts = ("", "_value", "_detail")
    cells = np.full((len(is_adverse), MAX_REASONS, len(parts)), "", object)
    values = np.frompyfunc(lru_cache(None, typed=True)(_value_text), 1, 1)(found.values)
    cells[is_adverse] = np.dstack([found.columns, values, found.details])
    names = [f"reason_{rank + 1}{part}" for rank in range(MAX_REASONS) for part in parts]
    return pd.DataFrame(cells.reshape(len(cells), len(names)), columns=names)


def _value_text(value: Label | None) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)
