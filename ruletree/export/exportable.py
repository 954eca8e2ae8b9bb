"""Helpers that the exports share: choosing a writer for a model, warnings and headings."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.wording import join_words
from ruletree.learn.rules.simplification import warn_if_blending
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.rules.rule_set import DecidedByOneRule, rule_set_heading
from ruletree.model.sums.card import Card
from ruletree.model.sums.card_tables import possible_totals
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.linear import LinearModel
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree


def writer_for(model: Predictor, writers: Mapping[type, Callable[..., Any]]) -> Callable[..., Any]:
    """Return the function that `writers` has for the model's class, or raise an error."""
    for form, writer in writers.items():
        if isinstance(model, form):
            return writer
    if isinstance(model, Ensemble):
        raise RuletreeError(
            f"An ensemble of {model.size_text} is written whole only as SQL. Choose one tree, "
            "as model.trees[0] or with --tree 1, or imitate it with extract_rules."
        )
    if isinstance(model, LinearModel):
        raise RuletreeError(
            "A linear model is written only as text or SQL. extract_rules can imitate it."
        )
    raise RuletreeError(
        f"This needs a scorecard, one tree or a rule set, and {model.description} is none of them."
    )


def to_text(model: OwnModel) -> str:
    """Return what `print` shows of the fitted model."""
    return str(predictor_of(model))


def warn_of_differences(model: Predictor, export: str, missing: str = "missing values") -> None:
    """Warn where an export, such as "PMML", could give another answer than `predict`."""
    if isinstance(model, DecidedByOneRule):
        warn_if_blending(model, export)
    # These columns' codes apply only when ruletree reads a file, and so not in an export.
    columns = [column for column in model.needed_columns if column.reads_literally]
    advice = f"For {export}, make such cells {missing}."
    if texts := [text for column in columns for text in column.missing_texts]:
        warn(f"The training file had {texts[0]!r} for a missing value. {advice}")
    for column in columns:
        if codes := column.description.missing_codes:
            listed = join_words(map(repr, codes), "or")
            warn(f"Column {column.name!r} had {listed} for a missing value. {advice}")
        for code, label in column.description.value_labels[:1]:
            if label in column.codes:
                warn(
                    f"Column {column.name!r} was read by its labels. For {export}, give those and "
                    f"not their codes: {label!r} and not {code}."
                )


def heading_of(model: Predictor) -> str:
    """Say in one line what the model is, how it decides, and whether it imitates another."""
    if isinstance(model, DecidedByOneRule):
        return rule_set_heading(model.as_rules())
    if not isinstance(model, Card):
        return f"This is {model.description}."
    is_stated = isinstance(model, Scorecard) and model.stated_risks
    return model.heading + (" Its risks are stated, and were not measured." if is_stated else "")


def risks_by_total(card: Scorecard) -> dict[int, float]:
    """Map each possible total to exactly the risk of `predict_proba`. Empty without risks."""
    totals = possible_totals(card) if card.has_risks else []
    return dict(zip(totals, card.risk_of(np.array(totals)).tolist(), strict=True))


def leaves_below(model: Tree | Ensemble) -> list[int]:
    """Count the leaves in the subtree of each node."""
    counts = (model.nodes["column"] == NONE).astype(int).tolist()
    for node, parent in reversed(list(enumerate(model.parents.tolist()))):  # Children come later.
        if parent != NONE:
            counts[parent] += counts[node]
    return counts


def free_name(wanted: str, taken: Iterable[str]) -> str:
    """Append "_new" to `wanted` until it differs from every name in `taken`, ignoring case."""
    folded = {name.casefold() for name in taken}
    while wanted.casefold() in folded:
        wanted += "_new"
    return wanted
