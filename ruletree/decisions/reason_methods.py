"""Choosing how reasons are found, and checking the lender's reason codes."""

from collections.abc import Collection, Iterable, Mapping

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree.decisions.reasons import ReasonCodes, ReasonFinder
from ruletree.decisions.reference import Reference
from ruletree.decisions.sampled_reasons import SampledReasonFinder
from ruletree.decisions.sum_reasons import SumReasonFinder, has_exact_reasons
from ruletree.model.core.labels import ColumnLabels


def reason_finder(
    reference: Reference, codes: ReasonCodes, labels: ColumnLabels, sample_size: int | None = None
) -> ReasonFinder:
    if has_exact_reasons(reference.model, len(reference.values)):
        return SumReasonFinder(reference, codes, labels)
    return SampledReasonFinder(reference, codes, labels, sample_size)


def checked_reason_codes(given: object, columns: Collection[str]) -> dict[str, list[str]]:
    if not isinstance(given, Mapping | None):
        raise RuletreeError(f"reason_codes must map each wording to its columns, not {given!r}.")
    codes = {}
    code_of: dict[str, str] = {}
    for wording, names in (given or {}).items():
        listed = (
            list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        )
        if not isinstance(wording, str) or not wording.strip() or not listed:
            raise RuletreeError(f"reason_codes: {wording!r} must be a text, with its columns.")
        for name in listed:
            if not isinstance(name, str) or name not in columns:
                raise RuletreeError(f"reason_codes: {unknown_name_error('column', name, columns)}")
            if code_of.setdefault(name, wording) != wording:
                raise RuletreeError(
                    f"reason_codes: {name!r} is under both {code_of[name]!r} and {wording!r}."
                )
        codes[wording] = list(dict.fromkeys(listed))
    for wording in codes:
        if wording in columns and wording not in code_of:
            raise RuletreeError(f"reason_codes: {wording!r} is also the name of another column.")
    return codes
