"""Data quality checks on columns: missing values, constants, ids and target leakage.

A leak shows in a column's skill: how well it alone predicts the outcome, from 0 for chance to 1.
Small trees are grown on each half of the rows, and predict the other half. All rows of an id are in
one half, or any column that tells ids apart would seem to predict whatever is constant for them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ruletree._base.findings import saved_as
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import capped
from ruletree._base.wording import plural
from ruletree.checks.base import DATA_SECTION, Alert, Check
from ruletree.checks.context import CheckContext
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.identifiers import is_id_like
from ruletree.data.sampling import StratifiedSampler, shuffled_groups
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.draft import draft_to_tree
from ruletree.learn.trees.grower import Grower, GrowthSettings
from ruletree.learn.trees.sorting import presort, reweighted
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.follow_up.curves import concordance
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.number.outcome import Number
from ruletree.pages.page import Block, TableBlock

_SKILL_OF_ANY_LEAK = 0.94
_SKILL_OF_A_LONE_LEAK = 0.8
_MAX_SKILL_ROWS = 20_000
_MIN_ROWS = 20
_MIN_ROWS_IN_CLASS = 5


@dataclass(frozen=True, kw_only=True)
class ColumnQuality(Check[CheckContext]):
    """Columns with missing values, constants, ids or leaks, in the audited or training rows."""

    name = "columns"
    version = 3
    section = DATA_SECTION
    json_path = ("data",)

    n_rows: int = saved_as("rows")
    n_missing: Mapping[str, int] = saved_as("gaps")
    constant: tuple[str, ...]
    id_like: tuple[str, ...]
    leaks: Mapping[str, float]
    """For each suspected leak, how well it alone predicts the outcome: 0 is chance, 1 perfect."""

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        target = context.adapter.target
        if context.measured_on == "audited":
            dataset, y = context.measured, context.measurement.actual
        else:
            dataset, y = context.fitted_on, context.fitted_on.labelled.y
        rows, known = dataset.rows, target.are_valid(y)
        y, design = y[known], dataset.design[known]
        n_missing, constant, id_like, skills = {}, [], [], {}
        for position in () if rows.is_sparse else dataset.columns:
            column, values = context.adapter.schema.columns[position], rows.column(position)
            if count := int(np.isnan(values).sum()):
                n_missing[column.name] = count
            if count == len(values) or values.min() == values.max():
                constant.append(column.name)
                continue
            if is_id_like(column, values):
                id_like.append(column.name)
            skills[column.name] = _SKILLS[type(target)](column, values[known], y, design)
        return cls(
            n_rows=len(rows),
            n_missing=n_missing,
            constant=tuple(constant),
            id_like=tuple(id_like),
            leaks=find_leaks(skills),
        )

    def warnings(self, context: CheckContext) -> list[Alert]:
        labels = context.labels
        alerts = [
            Alert(
                "leak",
                f"Likely leak: {labels.quoted(name)} alone nearly gives the outcome away "
                f"(skill {skill:.2f}). Check that it is known before the outcome is.",
            )
            for name, skill in self.leaks.items()
        ]
        if self.id_like:
            listed = labels.listed(self.id_like)
            text = f"Looks like an id, which says nothing about new rows: {listed}."
            alerts.append(Alert("id_columns", text))
        return alerts

    def blocks(self, context: CheckContext) -> list[Block]:
        which = "audited" if context.measured_on == "audited" else "training"
        texts = []
        if self.constant:
            texts.append(f"The same in every row: {context.labels.listed(self.constant)}.")
        if not self.leaks:
            texts.append("No single column gives the outcome away.")
        if not self.n_missing:
            texts.append(f"The {plural(self.n_rows, f'{which} row')} have no missing values.")
            return [self.listed_warnings(context, *texts)]
        lines = [
            [context.labels(name), f"{count:,}", f"{count / self.n_rows:.1%}"]
            for name, count in self.n_missing.items()
        ]
        table = TableBlock(
            ["Column", "Rows", "Share"], lines, f"Missing values in the {which} rows"
        )
        return [self.listed_warnings(context, *texts), table]


def find_leaks(skills: Mapping[str, float]) -> dict[str, float]:
    """Pick the columns that alone predict almost perfectly, or well and far better than others."""
    runner_up = sorted([0.0, 0.0, *skills.values()])[-2]
    least = min(_SKILL_OF_ANY_LEAK, max(_SKILL_OF_A_LONE_LEAK, 2 * runner_up))
    return {name: skill for name, skill in skills.items() if skill >= least}


def class_skill(
    column: Column, values: np.ndarray, y: np.ndarray, design: SamplingDesign = INDEPENDENT
) -> float:
    """Score how well one column predicts `y`: balanced accuracy, rescaled so that chance is 0.

    Very rare classes are left out.
    """
    sizes = np.bincount(y)
    is_common = sizes >= _MIN_ROWS_IN_CLASS
    kept, sizes = is_common[y], sizes[is_common]
    n_classes = len(sizes)
    if sizes.sum() < _MIN_ROWS or n_classes < 2:
        return 0.0
    codes = (is_common.cumsum() - 1)[y[kept]]
    growth = GrowthSettings(criterion="gini", missing="branch", max_depth=2 + n_classes // 2)
    class_weights = sizes.max() / sizes
    y, predicted = _cross_predict(column, values[kept], codes, design[kept], growth, class_weights)
    counts = np.maximum(np.bincount(y, minlength=n_classes), 1)
    recalls = np.bincount(y, predicted == y, n_classes) / counts
    return float((recalls.sum() - 1) / (n_classes - 1))


def number_skill(
    column: Column, values: np.ndarray, y: np.ndarray, design: SamplingDesign = INDEPENDENT
) -> float:
    """Score how well one column predicts the numbers `y`, by the cross-validated R² of a tree."""
    if len(y) < _MIN_ROWS or np.ptp(y) == 0:
        return 0.0
    growth = GrowthSettings(criterion="squared_error", missing="branch", max_depth=6)
    y, predicted = _cross_predict(column, values, y, design, growth, np.empty(0))
    return float(1 - np.mean((predicted - y) ** 2) / y.var()) if y.var() else 0.0


def follow_up_skill(
    column: Column, values: np.ndarray, y: np.ndarray, design: SamplingDesign = INDEPENDENT
) -> float:
    """Score how well one column tells who has the event, or else in what order."""
    skill, is_known = class_skill(column, values, (y >= 0).astype(int), design), ~np.isnan(values)
    if column.is_categorical or np.sum(y[is_known] >= 0) < _MIN_ROWS:
        return skill
    rows = np.lexsort((values, y))[:: len(y) // _MAX_SKILL_ROWS + 1]
    rows = rows[is_known[rows]]
    ordering = abs(2 * concordance(y[rows], values[rows], INDEPENDENT).value - 1)
    return float(np.fmax(skill, ordering * is_known.mean()))


_SKILLS = {Classes: class_skill, Number: number_skill, FollowUp: follow_up_skill}
"""The function that measures a column's skill, for each kind of outcome."""


def _cross_predict(
    column: Column,
    values: np.ndarray,
    y: np.ndarray,
    design: SamplingDesign,
    growth: GrowthSettings,
    class_weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a sample of `y`, and its 2-fold cross-validated predictions by one-column trees."""
    # Of sorted rows, an even spread is a fair sample, whatever the table's order.
    if design.groups is None and len(class_weights):  # Sorting each class's values is quicker.
        values = np.concatenate([np.sort(values[y == code]) for code in range(len(class_weights))])
        order = np.arange(len(y))
        y = np.repeat(np.arange(len(class_weights)), np.bincount(y))
    else:
        order = np.lexsort((values, y) if design.groups is None else (design.groups, values, y))
    if len(y) > _MAX_SKILL_ROWS:
        order = order[np.linspace(0, len(y) - 1, _MAX_SKILL_ROWS).astype(int)]
    y, design, rows = y[order], design[order], Rows(capped(values[order])[:, None])
    target = outcome_of("", tuple(range(len(class_weights))))
    schema = Schema((column,), named=True)
    training = LabelledRows(schema, target, rows, y, np.ones(len(y)), class_weights)

    # Class weights count as rows here, so that one row of a rare class can make a leaf.
    no_class_weights = np.ones(len(training.class_weights))
    balanced = replace(training, weights=training.costs, class_weights=no_class_weights)
    grower = Grower(balanced, growth)
    presorted = presort(training)
    predicted = np.empty(len(training))
    random = np.random.default_rng(0)
    if design.groups is None or design.n_groups == 1:
        halves = StratifiedSampler(training).folds(random, 2)
    else:
        codes = np.unique(design.groups, return_inverse=True)[1]
        halves = np.eye(2)[:, shuffled_groups(codes, training.y, random) % 2]
    for held_out in halves:
        other_half = reweighted(presorted, 1 - held_out[presorted.instances["row"]])
        tree = draft_to_tree(grower.grow(other_half), training)
        predicted[held_out > 0] = tree.predict_rows(Rows(training.rows.values[held_out > 0]))
    return y, predicted
