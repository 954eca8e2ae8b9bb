"""What `audit` returns: its checks as a page, its decisions, and the folder that holds both."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import warn
from ruletree._base.findings import json_bytes
from ruletree._base.output import FilePath, Files, sha256
from ruletree._base.tables import Table, as_table
from ruletree._base.wording import exact_text, join_words, plural
from ruletree.auditing.decision_table import CHECKSUM_COLUMN, RISK_COLUMN, decision_table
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
from ruletree.checks.context import Dataset
from ruletree.checks.drift import AuditedComparison
from ruletree.checks.follow_up import AuditedFollowUp
from ruletree.checks.reasons import ReasonCounts
from ruletree.checks.registry import AUDIT_CHECKS, run_checks
from ruletree.checks.repeated_ids import RepeatedIds
from ruletree.checks.sensitive import Proxies
from ruletree.data.identifiers import names_an_entity
from ruletree.decisions.case import Case, explain_decisions
from ruletree.decisions.case_context import CaseContext, TrackRecord, TrainingRows
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.fingerprint import Fingerprint
from ruletree.decisions.reasons import MAX_REASONS
from ruletree.decisions.reference import Effects, Reference
from ruletree.estimators.base import CROSS_VALIDATED
from ruletree.export.spreadsheet import to_csv
from ruletree.pages.numerals import Numerals
from ruletree.pages.page import LEFT_OUT, Block, Cell, Control, Items, Lead, Link, Page, TableBlock
from ruletree.pages.sources import data_text, model_file, model_text, version_text
from ruletree.reports.base import CheckedReport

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
_MIN_ROWS_PER_GROUP = 5  # With fewer, a column could follow the groups by chance.
_GAP_OF_A_COPY = 0.95  # A proxy that marks a group so well counts as the sensitive column itself.


@dataclass(frozen=True, eq=False, repr=False)
class AuditReport(CheckedReport[AuditContext]):
    """The findings on a classifier's decisions. Printing it gives their summary."""

    fingerprint: Fingerprint
    table: pd.DataFrame
    cases: CaseContext
    case_files: frozenset[str] = frozenset()
    """The names of the case pages in its folder, to which its page links."""

    @staticmethod
    def of(context: AuditContext, data_name: str | None, shows_similar_rows: bool) -> "AuditReport":
        """Run an audit's checks. Alerts that cast doubt on all metrics are also Python warnings."""
        cases = _case_context(context, shows_similar_rows)  # First, so a bad range fails early.
        audited, train = context.measured, context.training and context.training.table
        categorical = context.settings.categorical
        fingerprint = Fingerprint.of(audited.table, audited.outcomes, train, categorical)
        checks = run_checks(AUDIT_CHECKS, context)
        table, cases = decision_table(context), _with_findings(cases, context)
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
            files[MODEL_FILE] = model_file(self.context.adapter)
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
        """Save the audit with these case pages and notices, overwriting none of the `inputs`."""
        beside = frozenset([*case_pages, *(own.name for own in Path(folder).glob("case-*.html"))])
        files = {**(replace(self, case_files=beside) if beside else self).files(), **case_pages}
        model = self._model_entry(files)
        write_audit_folder(
            folder, self.context, self.checks, model, self.fingerprint, files, inputs
        )

    def _model_entry(self, files: Files) -> ModelEntry:
        """Describe the model for the manifest, with a hash of its file, import or predictions."""
        name, own = self.context.adapter.name, self.context.adapter.predictor
        if own is not None:
            return ModelEntry(name, True, sha256(files[MODEL_FILE]), own.contains_training_rows)
        if (ensemble := self.context.ensemble) is not None:
            return ModelEntry(name, False, ensemble_sha256(ensemble), False, is_imported=True)
        answers = to_csv(self.table.filter(["decision", RISK_COLUMN]))
        return ModelEntry(name, False, sha256(answers), contains_training_rows=False)

    @cached_property
    def _sources(self) -> dict[str, str]:
        checksum = sha256(" ".join([*self.fingerprint.columns.values(), self.fingerprint.target]))
        model = model_text(self.context.adapter)
        if self.context.adapter.predictor is None:
            model += f", {version_text(self._model_entry({}).sha256)}"
        rows = plural(len(self.table), "row")
        return {"Data": data_text(self.data_name, rows, checksum), "Model": model}

    @cached_property
    def _page(self) -> Page:
        context, settings, labels = self.context, self.context.settings, self.context.labels
        ranks = {code: rank for rank, code in enumerate(_CONCERNS)}
        alerts = sorted(self.alerts, key=lambda alert: ranks.get(alert.code, len(ranks)))
        weighted = " by weight" * (context.measured.design.weights is not None)
        decided = (
            f"The model was run on {plural(len(self.table), 'row')}, and gave the adverse "
            f"decision, {labels.outcome_text(settings.adverse)}, to {context.is_adverse.sum():,} "
            f"of them ({context.measured.design.mean(context.is_adverse):.1%}{weighted})."
        )
        all_clear = "None of the checks below raised a warning."
        if not settings.groups:
            all_clear += " No groups were given, so none were compared."
        if not settings.has_training_rows:
            all_clear += " Without the training rows, none could see whether these are new to it."
        worries = [*(alert.text for alert in alerts), *self._cautions]
        page = self._page_of_checks(
            f"Audit of a model that predicts “{labels(settings.target)}”",
            Lead(_verdict(alerts, len(self._cautions)), decided),
            Items(worries) if worries else all_clear,
            _model_blocks(context),
            "What it does",
        )
        if context.includes_rows:
            page.add("The decisions", _search_blocks(self.table, context, self.case_files))
        figures = f"Each figure in full, which {FINDINGS_FILE} has."
        page.add(LEFT_OUT, [Items([_LIMITS, self._left_out_of_rows(), figures])])
        return page

    def _left_out_of_rows(self) -> str:
        if not self.context.includes_rows:
            return (
                f"Each person's decision and reasons, which {DECISIONS_FILE} has. To search them "
                "on this page, ask for --include-rows."
            )
        which = "The rows' other values"
        if len(self.table) > _MAX_SEARCHED_ROWS:
            which = f"Decisions after the first {_MAX_SEARCHED_ROWS:,}, which {DECISIONS_FILE} has"
        return f"{which}. This page holds personal data: decisions, and their reasons."


def _case_context(context: AuditContext, shows_similar_rows: bool) -> CaseContext:
    """Gather what is needed to explain single decisions. `_with_findings` adds the checks' part."""
    settings, reference = context.settings, context.reference
    model = reference.model.with_own_categories()
    tables: list[Dataset | Reference] = [context.measured]
    similar = None
    if (training := context.training) is not None:
        tables.append(training)
        similar = TrainingRows(
            model=training.model,
            table=training.table,
            rows=training.rows,
            columns=training.columns,
            outcomes=None if training.outcomes.isna().all() else training.outcomes,
        )
    if reference.kind == "reference":
        tables.append(reference)
    observed = np.vstack([table.rows.values for table in tables])
    columns = set.intersection(*(set(table.columns) for table in tables))
    effects = Effects(model, reference)
    limits = settings.fixed, settings.ranges, settings.directions
    return CaseContext(
        settings=settings,
        model=model,
        reason_finder=context.reason_finder,
        effects=effects,
        change_limits=ChangeLimits(effects, observed, columns, *limits),
        training=similar,
        is_repeatable=context.n_unrepeatable_rows == 0,
        shows_similar_rows=shows_similar_rows,
        record=_track_record(context),
        sensitive_columns=_sensitive_columns(context),
    )


def _with_findings(cases: CaseContext, context: AuditContext) -> CaseContext:
    """Return `cases` with what the checks found on proxies, overlap and repeated ids."""
    features = Proxies.of(context).features
    markers = [marker for found in features for marker in found.markers if marker.is_proxy]
    copies = {own.column for own in markers if own.in_group - own.in_others >= _GAP_OF_A_COPY}
    repeated = RepeatedIds.of(context).repeated_ids
    overlaps = any(own.code == "overlap" for own in AuditedComparison.of(context).warnings(context))
    has_seen = overlaps or any(own.seen_in_training for own in repeated)
    lacks_record = has_seen or not cases.record.n_adverse + cases.record.n_other
    if lacks_record and (record := _cross_validated_record(context, cases.record)):
        cases, has_seen = replace(cases, record=record), False
    return replace(
        cases,
        sensitive_columns=cases.sensitive_columns | copies,
        proxies=frozenset(marker.column for marker in markers),
        has_seen_audited_rows=has_seen,
        has_repeated_people=any(own.repeats for own in repeated) or cases.settings.ids is not None,
    )


def _sensitive_columns(context: AuditContext) -> frozenset[str]:
    """Name the sensitive features, and each input whose value is determined by the group in one."""
    names = {grouping.name for grouping in context.groupings}
    for grouping in context.groupings:
        if len(grouping.codes) < _MIN_ROWS_PER_GROUP * len(grouping.group_names):
            continue
        _, firsts, places = np.unique(grouping.codes, return_index=True, return_inverse=True)
        for position in context.model.inputs:
            values, _ = pd.factorize(context.measured.rows.column(position))
            if np.ptp(values) and np.array_equal(values, values[firsts][places]):
                names.add(context.model.schema.columns[position].name)
    return frozenset(names)


def _track_record(context: AuditContext) -> TrackRecord:
    """Count how often the adverse decision, and any other, came with the adverse outcome."""
    decisions, adverse = context.decisions, context.model.policy.adverse
    is_adverse, is_event = decisions.known.predicted == adverse, decisions.known.actual == adverse
    risks, design = decisions.risks, decisions.known.design
    decides_at_half, own_risks = False, decisions.known.probabilities_of(adverse)
    if risks is not None and len(context.settings.classes) == 2:
        decides_at_half = bool(np.all((decisions.is_flagged == (risks > 0.5)) | (risks == 0.5)))
    if context.has_follow_up and not len(is_adverse):
        return AuditedFollowUp.of(context).record
    return TrackRecord(
        n_adverse=int(is_adverse.sum()),
        n_adverse_events=design[is_adverse].total(is_event[is_adverse]),
        n_other=int(np.sum(~is_adverse)),
        n_other_events=design[~is_adverse].total(is_event[~is_adverse]),
        is_weighted=design.weights is not None,
        decides_at_half=decides_at_half,
        rows=None if own_risks is None else (own_risks, is_adverse, is_event),
    )


def _cross_validated_record(context: AuditContext, audited: TrackRecord) -> TrackRecord | None:
    """Return the record that `ruletree fit` measured, if the audit decides as the model does."""
    table, classes = context.adapter.parameter(CROSS_VALIDATED), context.adapter.target.classes
    if context.settings.threshold is not None or np.shape(table) != (len(classes),) * 2:
        return None
    counts, adverse = table.to_numpy(), classes.index(context.settings.adverse)
    n_adverse, n_found = int(counts[:, adverse].sum()), int(counts[adverse, adverse])
    return replace(
        audited,
        n_adverse=n_adverse,
        n_adverse_events=n_found,
        n_other=int(counts.sum()) - n_adverse,
        n_other_events=int(counts[adverse].sum()) - n_found,
        is_cross_validated=True,
    )


def _verdict(warnings: list[Alert], n_cautions: int) -> str:
    """Sum up the warnings in one sentence. They must be sorted with the most serious first."""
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


def _search_blocks(
    decisions: pd.DataFrame, context: AuditContext, case_files: frozenset[str]
) -> list[Block]:
    """Show the decisions as a table that a reader can search."""
    labels, table = context.labels, decisions[:_MAX_SEARCHED_ROWS]
    numerals = cache(Numerals.of(context.adapter.schema.columns, labels))
    columns: dict[str, list[Cell]] = {
        "Row": [
            Link(str(label), name if (name := f"case-{label}.html") in case_files else "")
            for label in table["row"]
        ],
    }
    if (ids := _ids(context)) is not None:
        columns["Id"] = [Link(_id_text(own)) for own in ids.iloc[: len(table)].tolist()]
    n_names = len(columns)
    columns |= {
        "Decision": [str(labels.outcome(label)) for label in table["decision"].tolist()],
        "Reasons": [
            [*map(numerals, _reasons_cell(line, context))] for line in table.to_dict("records")
        ],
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
    prompt = f"Search by row, {'' if ids is None else f'{ids.name}, '}decision or reason"
    return [
        f"{DECISIONS_FILE} has every decision. This list shows {_LISTED_ROWS}, and is not printed.",
        Control(
            "search",
            {
                "rows": [[_as_data(row[0]), *row[1:]] for row in rows],
                "nNames": n_names,
                "prompt": prompt,
            },
        ),
        TableBlock(list(columns), rows[:_LISTED_ROWS], n_prose_columns=n_prose_columns),
    ]


def _ids(context: AuditContext) -> pd.Series | None:
    """Return the audited rows' ids: those that were given, or else a column that holds some."""
    table, given = as_table(context.measured.table), context.settings.ids
    if not isinstance(table, pd.DataFrame):
        return None
    names = [name for name in table if given and name == given.name]
    names += [name for name in table if names_an_entity(str(name))]
    return table[names[0]] if names else None


def _id_text(value: object) -> str:
    return "" if pd.isna(value) else exact_text(value) if isinstance(value, float) else str(value)


def _as_data(link: Any) -> Any:
    return {"text": link, "href": link.href} if link.href else link


def _reasons_cell(line: dict[str, Any], context: AuditContext) -> list[str]:
    labels, texts = context.labels, []
    for rank in range(1, MAX_REASONS + 1):
        name, value = line[f"reason_{rank}"], line[f"reason_{rank}_value"]
        if name in context.settings.reason_codes:
            texts.append(name)
        elif name:
            texts.append(f"{labels(name)}: {labels.value(name, value) if value else 'missing'}")
    return texts
