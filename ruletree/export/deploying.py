"""What the exports that another program runs have in common."""

import numpy as np

from ruletree._base.errors import warn
from ruletree._base.wording import join_words
from ruletree.export.exportable import exportable_of
from ruletree.learn.rules.extraction import warn_if_blending
from ruletree.model.core.predictor import OwnModel, Predictor
from ruletree.model.rules.rule_set import DecidedByOneRule, rule_set_heading
from ruletree.model.sums.bands import possible_totals
from ruletree.model.sums.scorecard import Scorecard, scorecard_heading


def deployable_of(
    model: OwnModel, export: str, *, missing_value: str = "missing values"
) -> DecidedByOneRule | Scorecard:
    """As `exportable_of`, with a warning of whatever the export, such as "PMML", leaves out."""
    exported = exportable_of(model)
    if isinstance(exported, DecidedByOneRule):
        warn_if_blending(exported, export)
    _warn_of_reading(exported, export, missing_value)
    return exported


def _warn_of_reading(model: Predictor, export: str, missing_value: str) -> None:
    """An earlier release's model knows its codes only in files, and so its exports do not."""
    columns = [column for column in model.needed_columns if column.is_from_earlier_release]
    if texts := [text for column in columns for text in column.missing_texts]:
        warn(
            f"The training file had {texts[0]!r} for a missing value. For {export}, make such "
            f"cells {missing_value}."
        )
    for column in columns:
        description = column.description
        if codes := description.missing_codes:
            warn(
                f"Column {column.name!r} had {join_words(map(repr, codes), 'or')} for a missing "
                f"value. For {export}, make such cells {missing_value}."
            )
        for code, label in description.value_labels[:1]:
            if label in column.codes:
                warn(
                    f"Column {column.name!r} was read by its labels. For {export}, give those and "
                    f"not their codes: {label!r} and not {code}."
                )


def heading_of(model: DecidedByOneRule | Scorecard) -> str:
    """One line on what the model is and how it decides. An imitation says that it is one."""
    if isinstance(model, DecidedByOneRule):
        return rule_set_heading(model.as_rules())
    notice = " Its risks are stated, and were not measured." if model.stated_risks else ""
    return scorecard_heading(model) + notice


def risks_by_total(card: Scorecard) -> dict[int, float]:
    """The very floats of `predict_proba` at each possible total. Empty for a card without risks."""
    if not card.has_risks:
        return {}
    totals = possible_totals(card)
    return dict(zip(totals, card.risk_of(np.array(totals)).tolist(), strict=True))
