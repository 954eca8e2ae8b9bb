"""How well one column alone predicts something: the sign of a leak, or of a proxy.

A skill is 0 for chance and 1 for a perfect prediction. Small trees are grown on each half of the
rows, and predict the other half. All rows of an id are in one half, or any column that tells ids
apart would seem to predict whatever is constant for them.
"""

from dataclasses import replace

import numpy as np

from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import capped
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.sampling import StratifiedSampler, shuffled_groups
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.draft import draft_to_tree
from ruletree.learn.trees.grower import Grower, GrowthSettings
from ruletree.learn.trees.sorting import presort, reweighted
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.number.outcome import Number

MAX_SKILL_ROWS = 20_000
_MIN_ROWS = 20
_MIN_ROWS_IN_CLASS = 5


def class_skill(
    column: Column, values: np.ndarray, y: np.ndarray, design: SamplingDesign = INDEPENDENT
) -> float:
    """Measure the rescaled balanced accuracy for the class codes `y`, without very rare classes."""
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
    """Measure the R² for the numbers `y`."""
    if len(y) < _MIN_ROWS or np.ptp(y) == 0:
        return 0.0
    growth = GrowthSettings(criterion="squared_error", missing="branch", max_depth=6)
    y, predicted = _cross_predict(column, values, y, design, growth, np.empty(0))
    return float(1 - np.mean((predicted - y) ** 2) / y.var()) if y.var() else 0.0


SKILLS = {Classes: class_skill, Number: number_skill}
"""The function that measures a column's skill, for each kind of outcome."""


def _cross_predict(
    column: Column,
    values: np.ndarray,
    y: np.ndarray,
    design: SamplingDesign,
    growth: GrowthSettings,
    class_weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the outcomes of a sample of the rows, and each one's prediction by the other half."""
    # Of sorted rows, an even spread is a fair sample, whatever the table's order.
    if design.groups is None and len(class_weights):  # Sorting each class's values is quicker.
        values = np.concatenate([np.sort(values[y == code]) for code in range(len(class_weights))])
        order = np.arange(len(y))
        y = np.repeat(np.arange(len(class_weights)), np.bincount(y))
    else:
        order = np.lexsort((values, y) if design.groups is None else (design.groups, values, y))
    if len(y) > MAX_SKILL_ROWS:
        order = order[np.linspace(0, len(y) - 1, MAX_SKILL_ROWS).astype(int)]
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
