"""Which columns account for the difference between two groups' mean scores.

They are the mean Shapley values of one group's rows against the other's, which add up to that
difference. They say how the model arrives at it, and not what causes it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruletree._base.findings import not_saved
from ruletree.checks.base import GroupCheck
from ruletree.checks.context import AuditContext
from ruletree.checks.group_rates import SMALL_GROUP, feature_rates
from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.reasons import (
    exact_shapley_values,
    has_exact_reasons,
    paired_ranks,
    rises_along_paths,
)
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.groupings import Grouping
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block, Cell, TableBlock

_MAX_GROUPS = 5
_MAX_PAIRS = 2000
_AFFORDABLE_CELLS = 10_000_000
_LISTED_COLUMNS = 8


@dataclass(frozen=True, kw_only=True)
class ScoreGap:
    group: str
    reference: str
    difference: float
    """Towards the adverse decision."""
    by_column: dict[str, float]
    is_exact: bool


@dataclass(frozen=True, kw_only=True)
class FeatureGaps:
    feature: str = not_saved()
    score: str = not_saved()
    score_gaps: tuple[ScoreGap, ...]

    def table(self, labels: ColumnLabels) -> TableBlock:
        """A line for each column that matters, with a cell for each group."""
        gaps = self.score_gaps
        parts = pd.DataFrame([gap.by_column for gap in gaps])
        sizes = parts.abs().max().sort_values(ascending=False, kind="stable")
        listed = sizes.index[sizes > 0][:_LISTED_COLUMNS]
        amounts = [(labels(name), parts[name].tolist()) for name in listed]
        if np.count_nonzero(sizes) > len(listed):
            amounts.append(("All other columns", parts.drop(columns=listed).sum(axis=1).tolist()))
        amounts.append(("The whole difference", [gap.difference for gap in gaps]))
        lines: list[list[Cell]] = [
            [name, *(f"{amount:+z.3f}" for amount in by_group)] for name, by_group in amounts
        ]
        caption = (
            f"By {labels(self.feature)}: the mean {self.score}, less that of “{gaps[0].reference}”"
        )
        header = "The part of" if gaps[0].is_exact else "The estimated part of"
        return TableBlock([header, *(gap.group for gap in gaps)], lines, caption)


@dataclass(frozen=True)
class ScoreGaps(GroupCheck):
    name = "score_gaps"

    features: tuple[FeatureGaps, ...]

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        return cls(tuple(_gaps(grouping, context) for grouping in context.groupings))

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        tables: list[Block] = [
            feature.table(labels) for feature in self.features if feature.score_gaps
        ]
        opening = (
            "Below, each column's part in a difference of scores is its mean Shapley value against "
            "the best treated group. That is how the model arrives at the difference, "
            "and not its cause."
        )
        return [opening, *tables] if tables else []


def _gaps(grouping: Grouping, context: AuditContext) -> FeatureGaps:
    """For the worst treated groups that are not small."""
    model = context.model
    rates = feature_rates(grouping, context.decisions)
    others = [line for line in rates.groups if line.group != rates.reference]
    others = [line for line in others if line.n_rows >= SMALL_GROUP and model.inputs]
    others.sort(key=lambda line: -line.adverse_rate.value)
    names = [model.schema.columns[position].name for position in model.inputs]
    groups = np.take(grouping.group_names, grouping.codes)
    references = context.rows.values[groups == rates.reference]
    is_exact = has_exact_reasons(model, len(groups))
    gaps = []
    for line in others[:_MAX_GROUPS]:
        rows = context.rows.values[groups == line.group]
        if is_exact:
            parts = _exact_parts(model, rows, references)
            difference = parts.sum()
        else:
            parts = _sampled_parts(model, rows, references)
            difference = model.adverse_score(rows).mean() - model.adverse_score(references).mean()
        gap = ScoreGap(
            group=line.group,
            reference=rates.reference,
            difference=float(difference),
            by_column=dict(zip(names, parts.round(12).tolist(), strict=True)),
            is_exact=is_exact,
        )
        gaps.append(gap)
    score = _score_name(context, is_exact)
    return FeatureGaps(feature=grouping.name, score=score, score_gaps=tuple(gaps))


def _score_name(context: AuditContext, is_exact: bool) -> str:
    model = context.model
    if is_exact and model.as_sum is not None:
        return model.as_sum.score_name
    if model.adapter.readable is None and context.decisions.risks is not None:
        return "probability of the adverse class"
    return "leaning to the adverse decision"


def _exact_parts(model: AuditedModel, rows: np.ndarray, references: np.ndarray) -> np.ndarray:
    assert model.as_sum is not None
    own, others = (model.as_sum.points(values, model.schema) for values in (rows, references))
    return exact_shapley_values(model, own, others).mean(axis=0)


def _sampled_parts(model: AuditedModel, rows: np.ndarray, references: np.ndarray) -> np.ndarray:
    """From paths between pairs of rows. Each group's rows take their turns in a shuffled order."""
    cells_per_pair = 2 * (len(model.inputs) + 1) * rows.shape[1]
    n_pairs = int(np.clip(_AFFORDABLE_CELLS // cells_per_pair, 8, _MAX_PAIRS))
    random = np.random.RandomState(0)
    starts, ends = (
        own[np.tile(np.resize(random.permutation(len(own)), n_pairs), 2)]
        for own in (references, rows)
    )
    ranks = paired_ranks(n_pairs, len(model.inputs))
    return rises_along_paths(model, starts, ends[None], ranks)[0].mean(axis=0)
