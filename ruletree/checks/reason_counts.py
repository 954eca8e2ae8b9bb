"""How often each column is a reason for an adverse decision."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from ruletree._base.findings import not_saved, saved_as
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block, TableBlock


@dataclass(frozen=True)
class ReasonCount:
    column: str
    as_first: int = saved_as("first")
    as_any: int = saved_as("any")


@dataclass(frozen=True)
class ReasonCounts(Check):
    name = "reasons"
    version = 2  # It also stands for the method behind the reasons in decisions.csv.
    section = "Reasons for adverse decisions"
    needs_reference = True
    json_path = ()

    reasons: tuple[ReasonCount, ...]
    reference_rows: int
    method: str = not_saved()

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        as_first = Counter(reasons[0].column for reasons in context.reasons)
        as_any = Counter(
            reason.column
            for reasons in context.reasons
            for reason in reasons
            if reason.column is not None
        )
        columns = sorted(as_any, key=lambda name: (-as_first[name], -as_any[name], name))
        counts = tuple(ReasonCount(name, as_first[name], as_any[name]) for name in columns)
        return cls(counts, context.reason_finder.n_references, _method_text(context))

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        if not self.reasons:
            return [self.method]
        lines = [
            [labels(count.column), f"{count.as_first:,}", f"{count.as_any:,}"]
            for count in self.reasons
        ]
        return [
            self.method,
            TableBlock(
                [
                    "Reason" if settings.reason_codes else "Column",
                    "As the first reason",
                    "As any reason",
                ],
                lines,
            ),
        ]


def _method_text(context: AuditContext) -> str:
    finder, reference = context.reason_finder, context.reference
    sentences = [
        "Each adverse decision has up to four reasons, ranked by their Shapley values in the real "
        "model."
    ]
    if finder.is_exact and context.model.as_sum is not None:
        score = context.model.as_sum.score_name
        sentences.append(f"Those are exact for the {score}, against {reference.text}.")
    else:
        sentences.append(
            f"Those are estimated from {finder.n_references} reference rows, sampled from "
            f"{reference.text}, so reasons of nearly equal weight may be in the wrong order."
        )
        if context.why_not_imported:
            sentences.append(
                f"Exact ones need the model to be imported. {context.why_not_imported}"
            )
        elif context.model.as_sum is not None:
            sentences.append("Its trees are too large for exact ones against so many rows.")
    if reference.kind == "audited":
        sentences.append(
            "No reference or training rows were given, so a person's reasons depend on who else "
            "was audited. Give reference rows to freeze them."
        )
    return " ".join(sentences)
