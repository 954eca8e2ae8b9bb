"""One decision, in words."""

import warnings
from typing import TYPE_CHECKING

import pandas as pd

from ruletree._base.wording import Label, exact_text, join_words, one_line, text_beside
from ruletree.columns.rows import Rows
from ruletree.decisions.case_context import CaseContext
from ruletree.decisions.reasons import shown_text
from ruletree.importers.adapter import Adapter
from ruletree.learn.local.predictor import NeighborExplanation
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.sums.scorecard import cut_off_text
from ruletree.pages.elements import Block, Items, Lead, TableBlock
from ruletree.pages.explanation_page import add_rule_sections
from ruletree.pages.page import Page

if TYPE_CHECKING:
    from ruletree.decisions.case import Case

_WHY_NO_CHANGES = {
    "none exists": (
        "None exists: no allowed values of the columns that may change would reverse the decision."
    ),
    "none found": "None found. The search was not exhaustive, so one may still exist.",
}
_HOW_CHANGES_WERE_FOUND = {
    "exact": "The first is the smallest possible.",
    "searched": "They were found by a search, so smaller ones may exist.",
}


def case_page(case: "Case", context: CaseContext, row: Rows, index_label: str | None) -> Page:
    labels = context.settings.column_labels
    adapter = context.model.adapter
    which = "one row" if index_label is None else f"row {one_line(index_label)}"
    page = Page(f"The decision on {which}", "case")
    outcome = f"{labels(context.settings.target)}: {labels.outcome(case.prediction)}"
    kind = "an adverse" if case.is_adverse else "not an adverse"
    model = adapter.name if adapter.predictor is None else adapter.predictor.description
    detail = f"This is {kind} decision. It is a prediction by {model}, and not a known outcome."
    page.add("", [Lead(outcome, detail), *_cut_off(case, context)])
    page.add("", [Items(case.warnings, alarming=True)])
    if (own := adapter.scorecard or adapter.readable) is not None:
        add_rule_sections(page, own.renamed(labels).explain_rows(row)[0])
    if case.is_adverse:
        reasons = [reason.text(labels) for reason in case.reasons]
        page.add("Principal reasons", [Items(reasons, numbered=True)])
        page.add("What would reverse it", _changes(case, context, row))
    page.add("Similar past cases", [*_voters(context, row), *_similar(case.similar, context)])
    values = [
        [labels(name), _cell(value if value is None else labels.value(name, value))]
        for name, value in case.values.items()
    ]
    page.add(
        "The values that the model used",
        [TableBlock(["Column", "Value"], values, n_prose_columns=2)],
    )
    return page


def _cut_off(case: "Case", context: CaseContext) -> list[Block]:
    """The model's probability, and what turns that or its points into the decision."""
    settings = context.settings
    adapter = context.model.adapter
    positive = settings.column_labels.outcome_text(settings.pos_label)
    sentences = []
    if case.probabilities and adapter.has_risks:
        risk = text_beside(case.probabilities[settings.pos_label], settings.threshold or 0.5, 2)
        sentences.append(f"The model's probability of {positive} is {risk}.")
    if settings.threshold is not None:
        sentences.append(
            f"The audit's cut-off is {exact_text(settings.threshold)}: from that probability on "
            f"the decision is {positive}, whatever the model would say by itself."
        )
    elif adapter.scorecard is not None:
        sentences.append(cut_off_text(adapter.scorecard.renamed(settings.column_labels)))
    elif adapter.readable is not None:
        sentences.append("There is no cut-off: each rule gives its own decision.")
    elif context.record.decides_at_half:
        sentences.append("The cut-off is 0.5: the model decides for the likelier class.")
    else:
        sentences.append("The audit set no cut-off, so the decision is the model's own.")
    return [" ".join(sentences)]


def _changes(case: "Case", context: CaseContext, row: Rows) -> list[Block]:
    labels = context.settings.column_labels
    blocks: list[Block]
    if case.changes:
        schema = context.model.schema
        # A change may also touch one-hot columns that the model does not use.
        own = schema.decode(row, 0, range(len(schema.columns))) | case.values
        blocks = [
            "With any one of these, and all else the same, the model decides otherwise. "
            + _HOW_CHANGES_WERE_FOUND[case.changes_status],
            Items([_change_text(change, own, labels) for change in case.changes], numbered=True),
        ]
    else:
        blocks = [_WHY_NO_CHANGES[case.changes_status]]
    blocks.append(
        "No column may move against a reason above. Unless the audit's directions or ranges say "
        "so, none may move against its overall effect either, or to a value that few rows have."
    )
    if context.settings.fixed:
        blocks.append(f"Held fixed: {labels.listed(context.settings.fixed)}.")
    return blocks


def _change_text(
    change: dict[str, Label | None], own: dict[str, Label | None], labels: ColumnLabels
) -> str:
    parts = [
        f"{labels(name)} {shown_text(labels, name, value)} instead of "
        f"{shown_text(labels, name, own[name])}"
        for name, value in change.items()
    ]
    return join_words(parts, "and")


def _voters(context: CaseContext, row: Rows) -> list[Block]:
    """For a model that decides by its training rows, what those said."""
    model = context.model.adapter.predictor
    if model is None or not model.contains_training_rows:
        return []
    with warnings.catch_warnings(action="ignore"):
        (explanation,) = model.explain_rows(row)
    assert isinstance(explanation, NeighborExplanation)
    outcomes = _outcomes_text(pd.Series(explanation.targets), context.settings.column_labels)
    return [
        f"This model decides by a vote of the nearest past cases. Of this row's "
        f"{len(explanation.targets)}, {outcomes}."
    ]


def _role_of_similar_cases(adapter: Adapter) -> str:
    if adapter.predictor is None:
        return "The audit chose them for their likeness. The model may or may not use them."
    if adapter.predictor.contains_training_rows:
        return "The audit has its own measure of likeness, so these may include the voters."
    return "They are shown for comparison: the model does not look up past cases."


def _outcomes_text(outcomes: pd.Series, labels: ColumnLabels) -> str:
    counts = outcomes.value_counts().items()
    return join_words(
        [f"{count} had the outcome {labels.outcome_text(label)}" for label, count in counts], "and"
    )


def _similar(similar: pd.DataFrame | None, context: CaseContext) -> list[Block]:
    if not context.model.inputs:
        return ["Left out: the model uses no column, so it treats all cases alike."]
    if similar is None:
        return ["Left out: this needs the training rows and their outcomes."]
    outcomes = _outcomes_text(similar["outcome"], context.settings.column_labels)
    sentence = (
        f"Of the {len(similar)} most similar past cases, {outcomes}. "
        + _role_of_similar_cases(context.model.adapter)
    )
    if not context.shows_similar_rows:
        return [sentence]
    rounded = similar.round({"distance": 3})
    labels = context.settings.column_labels
    rounded["outcome"] = rounded["outcome"].map(labels.outcome)
    lines = [
        [labels(name), *(_cell(labels.value(name, value)) for value in rounded[name])]
        for name in rounded
    ]
    header = ["Past case", *map(str, similar.index)]
    return [sentence, TableBlock(header, lines, n_prose_columns=len(header))]


def _cell(value: object) -> str:
    if pd.isna(value):
        return "missing"
    return exact_text(value) if isinstance(value, float) else str(value)
