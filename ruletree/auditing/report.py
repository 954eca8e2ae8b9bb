"""What `audit` returns: its checks as a page, its decisions, and the folder that holds both."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ruletree._base.errors import warn
from ruletree._base.findings import json_bytes
from ruletree._base.output import FilePath, Files, sha256
from ruletree._base.tables import Table
from ruletree._base.wording import exact_text, join_words, plural
from ruletree.auditing.decision_table import CHECKSUM_COLUMN, RISK_COLUMN, decision_table
from ruletree.auditing.explaining import case_context, with_findings
from ruletree.auditing.folder import (
    DECISIONS_FILE,
    FINDINGS_FILE,
    HTML_FILE,
    MARKDOWN_FILE,
    MODEL_FILE,
    ModelEntry,
    write_audit_folder,
)
from ruletree.auditing.importing import ensemble_sha256
from ruletree.checks.audit_context import AuditContext
from ruletree.checks.base import Alert
from ruletree.checks.blocks import model_description, model_in_brief
from ruletree.checks.reasons import ReasonCounts
from ruletree.checks.registry import AUDIT_CHECKS, run_checks
from ruletree.decisions.case import Case, explain_decisions
from ruletree.decisions.case_context import CaseContext
from ruletree.decisions.fingerprint import Fingerprint
from ruletree.decisions.reasons import MAX_REASONS
from ruletree.decisions.settings import AuditSettings
from ruletree.export.spreadsheet import to_csv
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import LEFT_OUT, Block, Cell, Control, Items, Lead, Page, TableBlock
from ruletree.pages.sources import data_text, model_text, version_text
from ruletree.reports.base import CheckedReport, FirstScreen
from ruletree.storage.files import model_json

_LIMITS = (
    "These figures describe this model on these rows. They do not show why groups differ, "
    "whether the recorded outcomes are themselves biased, or whether any legal duty is met."
)
_CONCERNS = {
    "not_repeatable": "the model's answers are partly chance",
    "other_scale": "the rows may be in other units than the model expects",
    "disparity": "groups are treated differently",
    "sensitive_effect": "a sensitive column can change a decision",
    "misstated_risk": "its risks are not the real ones",
    "overlap": "it was audited on rows that it learnt from",
    "leak": "a column may give the outcome away",
    "sensitive_input": "the model is given a sensitive column",
    "proxy": "other columns give a person's group away",
    "drift": "the rows have changed since it was made",
    "shift": "the rows have changed since it was made",
    "partial_outcomes": "only some outcomes are known",
}
"""What each warning's code means, the gravest first. Any other is a flaw in the data."""
_MAX_CONCERNS_IN_LEAD = 3
_MAX_SEARCHED_ROWS = 50_000
_LISTED_ROWS = 50


@dataclass(frozen=True, eq=False, repr=False)
class AuditReport(CheckedReport[AuditContext]):
    """The findings on a classifier's decisions. Printing it gives their summary."""

    fingerprint: Fingerprint
    table: pd.DataFrame
    cases: CaseContext

    @staticmethod
    def of(context: AuditContext, data_name: str | None, shows_similar_rows: bool) -> "AuditReport":
        """Run the checks of an audit, and give the gravest warnings as Python's too."""
        cases = case_context(context, shows_similar_rows)  # It names a bad limit before the wait.
        audited, train = context.measured, context.training and context.training.table
        categorical = context.settings.categorical
        fingerprint = Fingerprint.of(audited.table, audited.outcomes, train, categorical)
        checks = run_checks(AUDIT_CHECKS, context)
        table, cases = decision_table(context), with_findings(cases, context)
        report = AuditReport(context, checks, data_name, fingerprint, table, cases)
        for alert in report.alerts:
            if alert.doubts_all:
                warn(alert.text)
        return report

    @property
    def warnings(self) -> list[str]:
        """What the checks found to worry about, such as disparities, proxies, leaks and drift."""
        return [alert.text for alert in self.alerts]

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """Each row's index label, decision, probability of `pos_label`, rule and reasons."""
        return self.table.copy()

    def explain(self, X: Table) -> list[Case]:
        """Explain the decision for each row, which need not be among the audited ones."""
        return explain_decisions(self.cases, X)

    def files(self) -> dict[str, str | bytes]:
        """Return the audit's own files by name, without the manifest."""
        checksums = {CHECKSUM_COLUMN: self.fingerprint.row_checksums}
        files: dict[str, str | bytes] = {
            HTML_FILE: self.to_html(),
            MARKDOWN_FILE: self.to_markdown(),
            FINDINGS_FILE: json_bytes(self.to_dict()),
            DECISIONS_FILE: to_csv(self.table.assign(**checksums)),
        }
        if self.context.adapter.predictor is not None:
            files[MODEL_FILE] = model_json(self.context.adapter.model)
        for check in self.checks:
            files |= check.files()
        return files

    def save(self, folder: FilePath) -> None:
        """Write the folder that `verify` checks. If that fails, an earlier one stays whole.

        Its case pages and notices stay, and must be about the same model and rows.
        """
        self.save_with(folder, {})

    def save_with(
        self, folder: FilePath, case_pages: Files, inputs: Iterable[FilePath | None] = ()
    ) -> None:
        """Write the folder with these pages of single people, but over none of the `inputs`."""
        files = {**self.files(), **case_pages}
        model = self._model_entry(files)
        write_audit_folder(
            folder, self.context, self.checks, model, self.fingerprint, files, inputs
        )

    def _model_entry(self, files: Files) -> ModelEntry:
        """Identify the model: by its own file among these, by its import, or by its answers."""
        name, own = self.context.adapter.name, self.context.adapter.predictor
        if own is not None:
            return ModelEntry(name, True, sha256(files[MODEL_FILE]), own.contains_training_rows)
        if (ensemble := self.context.ensemble) is not None:
            return ModelEntry(name, False, ensemble_sha256(ensemble), False, is_imported=True)
        answers = to_csv(self.table.filter(["decision", RISK_COLUMN]))
        return ModelEntry(name, False, sha256(answers), contains_training_rows=False)

    def _make_sources(self) -> dict[str, str]:
        checksum = sha256(" ".join([*self.fingerprint.columns.values(), self.fingerprint.target]))
        model = model_text(self.context.adapter)
        if self.context.adapter.predictor is None:
            model += f", {version_text(self._model_entry({}).sha256)}"
        rows = plural(len(self.table), "row")
        return {"Data": data_text(self.data_name, rows, checksum), "Model": model}

    def _first_screen(self, cautions: list[str]) -> FirstScreen:
        context, settings, labels = self.context, self.context.settings, self.context.labels
        ranks = {code: rank for rank, code in enumerate(_CONCERNS)}
        alerts = sorted(self.alerts, key=lambda alert: ranks.get(alert.code, len(ranks)))
        decided = (
            f"The model was run on {plural(len(self.table), 'row')}, and gave the adverse "
            f"decision, {labels.outcome_text(settings.adverse)}, to {context.is_adverse.sum():,} "
            f"of them ({context.is_adverse.mean():.1%})."
        )
        all_clear = "None of the checks below raised a warning."
        if not settings.groups:
            all_clear += " No groups were given, so none were compared."
        if not settings.has_training_rows:
            all_clear += " Without the training rows, none could see whether these are new to it."
        return FirstScreen(
            f"Audit of a model that predicts “{labels(settings.target)}”",
            Lead(_verdict(alerts, len(cautions)), decided),
            [*(alert.text for alert in alerts), *cautions],
            all_clear,
            _model_blocks(context),
            "What it does",
        )

    def _finish(self, page: Page) -> None:
        left_out = (
            f"Each person's decision and reasons, which {DECISIONS_FILE} has. To search them on "
            "this page, ask for --include-rows."
        )
        if self.context.includes_rows:
            page.add("The decisions", _search_blocks(self.table, self.context))
            which = "The rows' other values"
            if len(self.table) > _MAX_SEARCHED_ROWS:
                which = (
                    f"Decisions after the first {_MAX_SEARCHED_ROWS:,}, which {DECISIONS_FILE} has"
                )
            left_out = f"{which}. This page holds personal data: decisions, and their reasons."
        figures = f"Each figure in full, which {FINDINGS_FILE} has."
        page.add(LEFT_OUT, [Items([_LIMITS, left_out, figures])])


def _verdict(warnings: list[Alert], n_cautions: int) -> str:
    """Sum up the warnings, which come the gravest first, in one sentence."""
    if not warnings and n_cautions:
        return f"The audit found {plural(n_cautions, 'thing')} to look at more closely."
    if not warnings:
        return "The audit raised no warning."
    concerns = [*dict.fromkeys(_CONCERNS.get(own.code, "the data has flaws") for own in warnings)]
    if _CONCERNS["sensitive_effect"] in concerns:  # That implies the milder one.
        concerns = [text for text in concerns if text != _CONCERNS["sensitive_input"]]
    if len(concerns) > _MAX_CONCERNS_IN_LEAD:
        concerns[_MAX_CONCERNS_IN_LEAD:] = ["there is more"]
    return f"The audit warns that {join_words(concerns, 'and')}."


def _model_blocks(context: AuditContext) -> list[Block]:
    """Show the model in brief, or else the commonest reasons for its adverse decisions."""
    labels, threshold = context.labels, context.settings.threshold
    text = f"This model is {model_description(context.adapter)}."
    if threshold is not None:  # It then does not decide as it reads, so its rules are not shown.
        text += (
            f" All decisions here are {context.positive_text} when its probability is at least "
            f"{exact_text(threshold)}."
        )
    elif brief := model_in_brief(context.adapter.predictor, labels):
        return [text, *brief]
    if not (first := [one.column for one in ReasonCounts.of(context).reasons[:3] if one.as_first]):
        return [text]
    commonest = labels.listed(first, with_names=False)
    return [text, f"Its commonest first reasons for an adverse decision are {commonest}."]


def _search_blocks(decisions: pd.DataFrame, context: AuditContext) -> list[Block]:
    """Show the decisions as a table that a reader can search."""
    settings, labels = context.settings, context.labels
    table = decisions[:_MAX_SEARCHED_ROWS]
    columns: dict[str, list[Cell]] = {
        "Row": [str(label) for label in table["row"]],
        "Decision": [str(labels.outcome(label)) for label in table["decision"].tolist()],
        "Reasons": [_reasons(line, settings, labels) for line in table.to_dict("records")],
    }
    if "actual" in table:
        outcomes = table["actual"].tolist()
        columns["Outcome"] = ["" if pd.isna(own) else str(labels.outcome(own)) for own in outcomes]
    n_prose_columns = len(columns)
    if context.adapter.has_risks and RISK_COLUMN in table:
        heading = f"Probability of {context.positive_text}"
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
