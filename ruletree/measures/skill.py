"""How well one column alone predicts something: the sign of a leak, or of a proxy.

A skill is 0 for chance and 1 for a perfect prediction. Small trees are grown on each half of the
rows, and predict the other half. All rows of an id are in one half, or any column that tells ids
apart would seem to predict whatever is constant for them.
"""

from dataclasses import replace

import numpy as np

from ruletree._base.intervals import Estimate, Z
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
from ruletree.outcomes.kinds import outcome_of

MAX_SKILL_ROWS = 20_000
_MIN_ROWS = 20
_MIN_ROWS_IN_CLASS = 5


def class_skill(
    column: Column, values: np.ndarray, y: np.ndarray, design: SamplingDesign = INDEPENDENT
) -> Estimate:
    """The balanced accuracy for the class codes `y`, rescaled. Very rare classes are left out."""
    sizes = np.bincount(y)
    (common,) = np.nonzero(sizes >= _MIN_ROWS_IN_CLASS)
    sizes = sizes[common]
    n_classes = len(sizes)
    if sizes.sum() < _MIN_ROWS or n_classes < 2:
        return Estimate()
    by_class = np.concatenate([np.sort(values[y == code]) for code in common])
    if design.groups is not None:
        order = np.lexsort((design.groups, values, y))
        design = design[order[np.isin(y[order], common)]]
    y = np.repeat(np.arange(n_classes), sizes)
    training, design = _training(column, by_class, y, design, class_weights=sizes.max() / sizes)
    growth = GrowthSettings(criterion="gini", missing="branch", max_depth=2 + n_classes // 2)
    is_right = _cross_predictions(training, growth, design) == training.y
    counts = np.maximum(np.bincount(training.y, minlength=n_classes), 1)
    recalls = np.bincount(training.y, is_right, n_classes) / counts
    skill = float((recalls.sum() - 1) / (n_classes - 1))
    # A recall varies most at one half, so this interval errs on the wide side.
    margin = float(Z * np.sqrt(np.sum(0.25 / counts) * design.effect(is_right)) / (n_classes - 1))
    return Estimate(skill, skill - margin, min(skill + margin, 1.0))


def number_skill(
    column: Column, values: np.ndarray, y: np.ndarray, design: SamplingDesign = INDEPENDENT
) -> Estimate:
    """The R² for the numbers `y`."""
    if len(y) < _MIN_ROWS or np.ptp(y) == 0:
        return Estimate()
    order = np.lexsort((values, y) if design.groups is None else (design.groups, values, y))
    training, design = _training(column, values[order], y[order], design[order], np.empty(0))
    growth = GrowthSettings(criterion="squared_error", missing="branch", max_depth=6)
    errors = (_cross_predictions(training, growth, design) - training.y) ** 2
    return Estimate(float(1 - errors.mean() / (training.y.var() or np.nan)))


def _training(
    column: Column,
    values: np.ndarray,
    y: np.ndarray,
    design: SamplingDesign,
    class_weights: np.ndarray,
) -> tuple[LabelledRows, SamplingDesign]:
    """The rows come sorted, so an even spread of many is a fair sample in any table order."""
    if len(y) > MAX_SKILL_ROWS:
        sampled = np.linspace(0, len(y) - 1, MAX_SKILL_ROWS).astype(int)
        values = values[sampled]
        y = y[sampled]
        design = design[sampled]
    schema = Schema((column,), named=True)
    target = outcome_of("", tuple(range(len(class_weights))))
    rows = Rows(capped(values)[:, None])
    return LabelledRows(schema, target, rows, y, np.ones(len(y)), class_weights), design


def _cross_predictions(
    training: LabelledRows, growth: GrowthSettings, design: SamplingDesign
) -> np.ndarray:
    # Class weights count as rows here, so that one row of a rare class can make a leaf.
    no_class_weights = np.ones(len(training.class_weights))
    balanced = replace(training, weights=training.costs, class_weights=no_class_weights)
    grower = Grower(balanced, growth)
    rows = presort(training)
    predicted = np.empty(len(training))
    random = np.random.default_rng(0)
    if design.groups is None or design.n_groups == 1:
        halves = StratifiedSampler(training).folds(random, 2)
    else:
        codes = np.unique(design.groups, return_inverse=True)[1]
        halves = np.eye(2)[:, shuffled_groups(codes, training.y, random) % 2]
    for held_out in halves:
        other_half = reweighted(rows, 1 - held_out[rows.instances["row"]])
        tree = draft_to_tree(grower.grow(other_half), training)
        predicted[held_out > 0] = tree.predict_rows(Rows(training.rows.values[held_out > 0]))
    return predicted
