"""Which columns drive the decisions, by Shapley values: of each person, and of each group."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruletree._base.findings import saved_as
from ruletree.checks.audit_context import AuditContext, GroupCheck
from ruletree.checks.base import Check
from ruletree.checks.disparities import SMALL_GROUP, GroupRates
from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.reasons import (
    exact_shapley_values,
    has_exact_reasons,
    paired_ranks,
    rises_along_paths,
)
from ruletree.measures.groupings import Grouping
from ruletree.pages.page import Block, TableBlock

_MAX_GROUPS = 5
_MAX_PAIRS = 2000
_AFFORDABLE_CELLS = 10_000_000
_LISTED_COLUMNS = 8


@dataclass(frozen=True)
class ReasonCount:
    """The number of decisions for which a column is the first reason, and any reason."""

    column: str
    as_first: int = saved_as("first")
    as_any: int = saved_as("any")


@dataclass(frozen=True)
class ReasonCounts(Check[AuditContext]):
    """How often each column is a reason for an adverse decision."""

    name = "reasons"
    version = 2  # Raise it too if the method behind the reasons in decisions.csv changes.
    section = "Reasons for adverse decisions"
    json_path = ()
    needs_reference = True

    reasons: tuple[ReasonCount, ...]
    reference_rows: int

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        cited = context.reasons.columns
        as_first, as_any = Counter(cited[:, 0]), Counter(cited[cited != ""])
        columns = sorted(as_any, key=lambda name: (-as_first[name], -as_any[name], name))
        counts = tuple(ReasonCount(name, as_first[name], as_any[name]) for name in columns)
        return cls(counts, context.reason_finder.n_references)

    def blocks(self, context: AuditContext) -> list[Block]:
        what = "Reason" if context.settings.reason_codes else "Column"
        lines = [
            [context.labels(count.column), f"{count.as_first:,}", f"{count.as_any:,}"]
            for count in self.reasons
        ]
        table = TableBlock([what, "As the first reason", "As any reason"], lines)
        return [_method_text(context), table] if lines else [_method_text(context)]


def _method_text(context: AuditContext) -> str:
    """Say how the reasons were found, and how far they can be trusted."""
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


@dataclass(frozen=True)
class ScoreGap:
    """A group's mean score minus the reference group's, split by column. Higher is more adverse."""

    group: str
    reference: str
    difference: float
    by_column: dict[str, float]
    is_exact: bool


class ScoreGaps(GroupCheck[tuple[ScoreGap, ...]]):
    """Which columns account for the gap in mean score between a group and the best treated one.

    It covers the worst treated groups that are not small. A column's contribution is its mean
    Shapley value against the best treated group. That explains the model, and not the gap's cause.
    """

    name = "score_gaps"
    key = "score_gaps"

    @classmethod
    def examine(cls, grouping: Grouping, context: AuditContext) -> tuple[ScoreGap, ...]:
        model, values = context.model, context.measured.rows.values
        rates = GroupRates.examine(grouping, context)
        others = [line for line in rates.groups if line.group != rates.reference]
        others = [line for line in others if line.n_rows >= SMALL_GROUP and model.inputs]
        others.sort(key=lambda line: -line.adverse_rate.value)
        names = [model.schema.columns[position].name for position in model.inputs]
        groups = grouping.names_by_row
        references = values[groups == rates.reference]
        is_exact, others = has_exact_reasons(model, len(groups)), others[:_MAX_GROUPS]
        members = [values[groups == line.group] for line in others]
        sampled = (_sampled_gap(model, own, references) for own in members)
        found = _exact_gaps(model, members, references) if is_exact else sampled
        gaps = []
        for line, (difference, parts) in zip(others, found, strict=True):
            by_column = dict(zip(names, parts.round(12).tolist(), strict=True))
            gaps.append(ScoreGap(line.group, rates.reference, difference, by_column, is_exact))
        return tuple(gaps)

    def blocks(self, context: AuditContext) -> list[Block]:
        tables = [
            _gap_table(name, gaps, context) for name, gaps in self.by_feature(context) if gaps
        ]
        opening = (
            "Below, each column's part in a difference of scores is its mean Shapley value against "
            "the best treated group. That is how the model arrives at the difference, "
            "and not its cause."
        )
        return [opening, *tables] if tables else []


def _exact_gaps(
    model: AuditedModel, groups: list[np.ndarray], references: np.ndarray
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each group's mean score less the references', and each column's mean Shapley value."""
    if groups:  # In one call, which goes through the references once.
        rises = exact_shapley_values(model, np.vstack(groups), references)
        for own in np.split(rises, np.cumsum(list(map(len, groups)))[:-1]):
            yield float(own.mean(axis=0).sum()), own.mean(axis=0)


def _sampled_gap(
    model: AuditedModel, rows: np.ndarray, references: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the difference of two groups' mean scores, and sampled Shapley values by column.

    Each sample turns a reference row into one of `rows`, a column at a time in a random order.
    """
    cells_per_pair = 2 * (len(model.inputs) + 1) * rows.shape[1]
    n_pairs = int(np.clip(_AFFORDABLE_CELLS // cells_per_pair, 8, _MAX_PAIRS))
    random = np.random.RandomState(0)
    starts, ends = (
        own[np.tile(np.resize(random.permutation(len(own)), n_pairs), 2)]
        for own in (references, rows)
    )
    ranks = paired_ranks(n_pairs, len(model.inputs))
    parts = rises_along_paths(model, starts, ends[None], ranks)[0].mean(axis=0)
    return float(model.adverse_score(rows).mean() - model.adverse_score(references).mean()), parts


def _gap_table(feature: str, gaps: Sequence[ScoreGap], context: AuditContext) -> TableBlock:
    """Tabulate the gaps, with a line for each column that matters and a cell for each group."""
    labels, as_sum = context.labels, context.model.as_sum
    sign, card = 1, context.card
    if gaps[0].is_exact and as_sum is not None and card is not None:
        sign = 1 if card.high_label == context.settings.adverse else -1  # As the card counts.
    parts = sign * pd.DataFrame([gap.by_column for gap in gaps])
    sizes = parts.abs().max().sort_values(ascending=False, kind="stable")
    listed = sizes.index[sizes > 0][:_LISTED_COLUMNS]
    amounts = [(labels(name), parts[name].tolist()) for name in listed]
    if np.count_nonzero(sizes) > len(listed):
        amounts.append(("All other columns", parts.drop(columns=listed).sum(axis=1).tolist()))
    amounts.append(("The whole difference", [sign * gap.difference for gap in gaps]))
    lines = [[name, *(f"{amount:+z.3f}" for amount in by_group)] for name, by_group in amounts]
    score = "leaning to the adverse decision"
    if gaps[0].is_exact and as_sum is not None:
        score = as_sum.score_name
    elif context.model.rules is None and context.decisions.risks is not None:
        score = "probability of the adverse class"
    caption = f"By {labels(feature)}: the mean {score}, less that of “{gaps[0].reference}”"
    header = "The part of" if gaps[0].is_exact else "The estimated part of"
    return TableBlock([header, *(gap.group for gap in gaps)], lines, caption)
