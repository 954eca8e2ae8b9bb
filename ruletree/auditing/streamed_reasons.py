"""Reasons for one block of rows after another, as `ruletree predict --reasons` writes them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ruletree._base.errors import warn
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.auditing.audit import audited_classes
from ruletree.auditing.decision_table import reason_columns
from ruletree.columns.rows import Rows
from ruletree.decisions.audited_model import AuditedModel, Policy
from ruletree.decisions.reasons import checked_reason_codes, reason_finder
from ruletree.decisions.reference import Reference
from ruletree.importers.adapter import OwnAdapter
from ruletree.model.core.labels import NO_LABELS
from ruletree.model.core.predictor import OwnModel


class StreamedReasons:
    """They are those that an audit with the same reference rows would give."""

    def __init__(
        self, model: OwnModel, adverse: Label, reference: Table, codes: Mapping[str, Sequence[str]]
    ) -> None:
        adapter = OwnAdapter(model)
        code = audited_classes(adapter).index(adverse)
        self._model = AuditedModel.of(adapter, Policy(code, code, None))
        frozen = Reference.frozen("reference", self._model, reference)
        checked = checked_reason_codes(codes, adapter.schema.positions)
        self._finder = reason_finder(frozen, checked, NO_LABELS)
        if not self._finder.is_exact:
            warn(f"The reasons are estimated from a sample of {self._finder.n_references} rows.")
        if frozen.is_adverse.all():
            warn(f"The reasons are measured against {frozen.text}.")

    def columns(self, rows: Rows) -> pd.DataFrame:
        is_adverse = self._model.is_adverse(rows.values)
        found = self._finder.reasons(self._model, rows, np.flatnonzero(is_adverse))
        return reason_columns(is_adverse, found)
