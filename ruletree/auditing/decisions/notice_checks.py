"""What a notice refuses, and what its sender should see to before it goes out."""

from typing import TYPE_CHECKING

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree.auditing.decisions.case_context import CaseContext
from ruletree.auditing.decisions.notice_wording import Wording

if TYPE_CHECKING:
    from ruletree.auditing.decisions.case import Case

_FAR_OUTSIDE = 0.2  # Of the training rows' range. Some new values always lie a little outside.


def check_columns(context: CaseContext, words: Wording, changeable: list[str]) -> None:
    if changeable and words.template == "patient":
        raise RuletreeError("A patient's notice suggests no change, so it takes no changeable.")
    for name in changeable:
        if name in context.sensitive_columns:
            raise RuletreeError(f"changeable: {name!r} is sensitive, and is never suggested.")
        if name in context.settings.fixed:
            raise RuletreeError(f"changeable: the audit holds {name!r} fixed.")
        if name in context.proxies:
            warn(f"changeable: the audit found {name!r} to be a proxy for a sensitive column.")
    known = context.model.schema.positions
    for option, names in ("changeable", changeable), ("reasons", words.reasons):
        for name in names:
            if name not in known:
                raise RuletreeError(f"{option}: {unknown_name_error('column', name, known)}")


def warn_the_sender(case: "Case", context: CaseContext, row: np.ndarray, words: Wording) -> None:
    for text in case.warnings:
        warn(text)
    _warn_of_far_values(context, row)
    cited = {reason.column for reason in case.reasons}
    for code, columns in context.settings.reason_codes.items():
        if code in cited:
            cited.update(columns)
    for name in sorted(name for name in context.sensitive_columns if name in cited):
        warn(
            f"The sensitive column {name!r} is among the reasons, so the notice gives it. Have "
            "that reviewed before you send it."
        )
    if words.template != "patient":
        return
    for name, value in case.values.items():
        if value is None:
            warn(f"This patient has no value for {name!r}. With one, the result might differ.")
    if context.has_seen_audited_rows:
        warn(
            "The model learnt from some of the audited rows, so the notice cannot say how often "
            "it is right. Audit other rows."
        )
    settings = context.settings
    is_unnamed = settings.target == "class" and settings.target not in settings.labels
    if is_unnamed and not isinstance(settings.column_labels.outcome(settings.adverse), str):
        warn('The notice has no name for the outcome. Give the audit labels={"class": "…"}.')


def _warn_of_far_values(context: CaseContext, row: np.ndarray) -> None:
    """As from a value in another unit."""
    if context.training is None:
        return
    for position in context.model.inputs:
        column = context.model.schema.columns[position]
        known = context.training.rows.column(position)
        known = known[np.isfinite(known)]
        if column.has_categories or column.is_date or not len(known):
            continue
        low, high, own = known.min(), known.max(), row[position]
        if max(low - own, own - high) > _FAR_OUTSIDE * (high - low):
            warn(
                f"Column {column.name!r} has {column.value_text(own)}, far outside the training "
                f"rows' {column.value_text(low)} to {column.value_text(high)}. Check its unit."
            )
