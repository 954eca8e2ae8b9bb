"""The page of an audit, put together from its checks."""

from ruletree._base.wording import join_words, plural
from ruletree.auditing.decision_search import MAX_SEARCHED_ROWS, search_blocks
from ruletree.auditing.manifest import DECISIONS_FILE, FINDINGS_FILE
from ruletree.auditing.result import AuditResult
from ruletree.checks.overview import Overview
from ruletree.checks.reason_counts import ReasonCounts
from ruletree.measures.coded_warning import CodedWarning
from ruletree.pages.blocks import model_in_brief, worry_panel
from ruletree.pages.page import LEFT_OUT, SUMMARY, Block, Items, Lead, Page, Panel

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
"""By a warning's code, the gravest first. Any other is a flaw in the data."""
_MAX_CONCERNS_IN_LEAD = 3


def audit_page(result: AuditResult, *, includes_rows: bool) -> Page:
    settings = result.settings
    labels = result.settings.column_labels
    page = Page(f"Audit of a model that predicts “{labels(settings.target)}”")
    page.add(SUMMARY, _summary(result))
    warning_sections = {check.section for check in result.checks if check.warnings()}
    for check in result.checks:
        if check.section not in warning_sections:
            page.add(check.section, [Items(check.assurances())])
        page.add(check.section, check.blocks(settings, labels), is_record=check.is_record)
    if includes_rows:
        blocks = search_blocks(result.decisions, settings, has_risks=result.adapter.has_risks)
        page.add("The decisions", blocks)
    page.add(LEFT_OUT, [Items(_left_out(len(result.decisions), includes_rows))])
    return page


def _summary(result: AuditResult) -> list[Block]:
    settings = result.settings
    labels = settings.column_labels
    warnings = sorted(result.warnings, key=_rank)
    (overview,) = (check for check in result.checks if isinstance(check, Overview))
    model: list[Block] = [overview.model_text(result.adapter, labels)]
    if settings.threshold is None:  # Or it would not decide as it reads.
        model += model_in_brief(result.adapter.predictor, labels)
    (reasons,) = (check for check in result.checks if isinstance(check, ReasonCounts))
    if len(model) == 1 and any(count.as_first for count in reasons.reasons):
        commonest = labels.listed(
            (count.column for count in reasons.reasons[:3] if count.as_first), with_names=False
        )
        model.append(f"Its commonest first reasons for an adverse decision are {commonest}.")
    cautions = [text for check in result.checks for text in check.cautions(labels)]
    facts = [text for check in result.checks for text in check.summary(settings, labels)]
    all_clear = "None of the checks below raised a warning."
    if not settings.groups:
        all_clear += " No groups were given, so none were compared."
    if not settings.has_training_rows:
        all_clear += " Without the training rows, none could see whether these are new to it."
    return [
        Lead(_verdict(warnings, len(cautions)), overview.decisions_text(labels)),
        worry_panel([*(warning.text(labels) for warning in warnings), *cautions], all_clear),
        Panel("The model", model),
        Panel("What it does", [Items(facts)]),
    ]


def _rank(warning: CodedWarning) -> int:
    return list(_CONCERNS).index(warning.code) if warning.code in _CONCERNS else len(_CONCERNS)


def _verdict(warnings: list[CodedWarning], n_cautions: int) -> str:
    if not warnings and n_cautions:
        return f"The audit found {plural(n_cautions, 'thing')} to look at more closely."
    if not warnings:
        return "The audit raised no warning."
    concerns = [*dict.fromkeys(_CONCERNS.get(own.code, "the data has flaws") for own in warnings)]
    if _CONCERNS["sensitive_effect"] in concerns:  # Which says more.
        concerns = [text for text in concerns if text != _CONCERNS["sensitive_input"]]
    if len(concerns) > _MAX_CONCERNS_IN_LEAD:
        concerns[_MAX_CONCERNS_IN_LEAD:] = ["there is more"]
    return f"The audit warns that {join_words(concerns, 'and')}."


def _left_out(n_rows: int, includes_rows: bool) -> list[str]:
    decisions = (
        f"Each person's decision and reasons, which {DECISIONS_FILE} has. To search them on this "
        "page, ask for --include-rows."
    )
    if includes_rows:
        which = "The rows' other values"
        if n_rows > MAX_SEARCHED_ROWS:
            which = f"Decisions after the first {MAX_SEARCHED_ROWS:,}, which {DECISIONS_FILE} has"
        decisions = f"{which}. This page holds personal data: decisions, and their reasons."
    return [_LIMITS, decisions, f"Each figure in full, which {FINDINGS_FILE} has."]
