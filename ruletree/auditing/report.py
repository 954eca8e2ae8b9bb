"""What `audit` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ruletree._base.output import FilePath, Files, sha256
from ruletree._base.tables import Table
from ruletree._base.wording import plural
from ruletree.auditing.folder import model_entry, write_audit_folder
from ruletree.auditing.manifest import HTML_FILE, MARKDOWN_FILE
from ruletree.auditing.page import audit_page
from ruletree.auditing.result import AuditResult
from ruletree.decisions.case import Case, explain_decisions
from ruletree.decisions.case_context import CaseContext
from ruletree.pages.base import Report
from ruletree.pages.page import Page
from ruletree.pages.sources import data_text, model_text, version_text


@dataclass(frozen=True, eq=False, repr=False)
class AuditReport(Report):
    """The findings on a classifier's decisions. Printing it gives their summary."""

    result: AuditResult
    case_context: CaseContext
    data_name: str | None
    includes_rows: bool

    @property
    def warnings(self) -> list[str]:
        """What the checks found to worry about, such as disparities, proxies, leaks and drift."""
        return [
            warning.text(self.result.settings.column_labels) for warning in self.result.warnings
        ]

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """Each row's index label, decision, probability of `pos_label`, rule and reasons."""
        return self.result.decisions.copy()

    def explain(self, X: Table) -> list[Case]:
        """One explained decision for each row, which need not be among the audited ones."""
        return explain_decisions(self.case_context, X)

    def to_dict(self) -> dict[str, Any]:
        """The findings, as in findings.json."""
        return self.result.findings()

    def save(self, folder: FilePath) -> None:
        """Write the folder that `verify` checks. If that fails, an earlier one stays whole.

        Its case pages and notices stay, and must be about the same model and rows.
        """
        self.save_with(folder, {})

    def save_with(
        self, folder: FilePath, case_pages: Files, inputs: Iterable[FilePath | None] = ()
    ) -> None:
        pages = {HTML_FILE: self.to_html(), MARKDOWN_FILE: self.to_markdown(), **case_pages}
        write_audit_folder(folder, self.result, pages, inputs)

    def _make_page(self) -> Page:
        return audit_page(self.result, includes_rows=self.includes_rows)

    def _make_sources(self) -> dict[str, str]:
        result = self.result
        checksum = sha256(
            " ".join([*result.fingerprint.columns.values(), result.fingerprint.target])
        )
        model = model_text(result.adapter)
        if result.adapter.predictor is None:
            model += f", {version_text(model_entry(result, {}).sha256)}"
        rows = plural(len(result.decisions), "row")
        return {"Data": data_text(self.data_name, rows, checksum), "Model": model}
