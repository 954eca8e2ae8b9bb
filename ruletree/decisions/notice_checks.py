"""What a notice refuses, and what its sender should see to before it goes out."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree.decisions.case_context import CaseContext
from ruletree.decisions.notice_wording import Wording

if TYPE_CHECKING:
    from ruletree.decisions.case import Case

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


def doubts_about_person(
    case: "Case", context: CaseContext, row: np.ndarray, words: Wording
) -> Iterator[str]:
    yield from case.warnings
    yield from far_values(context, row).values()
    if words.decisions and case.prediction not in words.decisions:
        yield (
            f"The decision is {case.prediction!r}, for which you gave no sentence. The notice has "
            "the template's."
        )
    cited = {reason.column for reason in case.reasons}
    for code, columns in context.settings.reason_codes.items():
        if code in cited:
            cited.update(columns)
    for name in sorted(name for name in context.sensitive_columns if name in cited):
        yield (
            f"The sensitive column {name!r} is among the reasons, so the notice gives it. Have "
            "that reviewed before you send it."
        )
    for name, value in case.values.items():
        if value is None and words.template == "patient":
            yield f"This patient has no value for {name!r}. With one, the result might differ."


def doubts_about_audit(context: CaseContext) -> Iterator[str]:
    """Those that bear on every patient's notice."""
    settings = context.settings
    has_record = context.record.n_adverse + context.record.n_other > 0
    if context.has_seen_audited_rows:
        yield (
            "The model learnt from some of the audited rows, so the notice cannot say how often "
            "it is right. Audit other rows."
        )
    elif has_record and not settings.has_training_rows:
        yield (
            "The notice says how often the model was right on the audited rows. That is too "
            "hopeful if it learnt from them. Give the audit the training rows, and it will check."
        )
    if has_record and context.has_repeated_people:
        yield "The audited rows repeat patients, so the notice's count of cases is of fewer people."
    is_unnamed = settings.target == "class" and settings.target not in settings.labels
    if is_unnamed and not isinstance(settings.column_labels.outcome(settings.adverse), str):
        yield 'The notice has no name for the outcome. Give the audit labels={"class": "…"}.'


def far_values(context: CaseContext, row: np.ndarray) -> dict[str, str]:
    """By column, a warning of a number far from the training rows', as one in another unit is."""
    found: dict[str, str] = {}
    if context.training is None:
        return found
    for position in context.model.inputs:
        column = context.model.schema.columns[position]
        known = context.training.rows.column(position)
        known = known[np.isfinite(known)]
        if column.has_categories or column.is_date or not len(known):
            continue
        low, high, own = known.min(), known.max(), row[position]
        if max(low - own, own - high) > _FAR_OUTSIDE * (high - low):
            found[column.name] = (
                f"Column {column.name!r} has {column.value_text(own)}, far outside the training "
                f"rows' {column.value_text(low)} to {column.value_text(high)}. Check its unit."
            )
    return found
