"""Gathering from an audit what it takes to explain any one decision."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ruletree.auditing.result import AuditResult
from ruletree.checks.context import AuditContext
from ruletree.checks.proxies import FeatureProxies
from ruletree.decisions.case_context import CaseContext, TrackRecord
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.reference import Effects
from ruletree.measures.repeated_ids import RepeatedId
from ruletree.measures.row_comparison import Overlap

_MIN_ROWS_PER_GROUP = 5  # With fewer, a column could follow the groups by chance.
_GAP_OF_A_COPY = 0.95


def case_context(context: AuditContext, shows_similar_rows: bool) -> CaseContext:
    model = context.reference.model.with_own_categories()
    observed = context.rows.values
    columns = set(context.columns)
    if context.training is not None:
        columns &= set(context.training.columns)
        observed = np.vstack([observed, context.training.rows.values])
    if context.reference.kind == "reference":
        columns &= set(context.reference.columns)
        observed = np.vstack([observed, context.reference.rows.values])
    effects = Effects(model, context.reference)
    return CaseContext(
        settings=context.settings,
        model=model,
        reason_finder=context.reason_finder,
        effects=effects,
        change_limits=ChangeLimits(effects, observed, columns, context.settings),
        training=context.training,
        is_repeatable=context.n_unrepeatable_rows == 0,
        shows_similar_rows=shows_similar_rows,
        record=_track_record(context),
        sensitive_columns=_sensitive_columns(context),
    )


def with_findings(context: CaseContext, result: AuditResult) -> CaseContext:
    """With the warnings that bear on a notice."""
    proxies = [warning for warning in result.warnings if isinstance(warning, FeatureProxies)]
    markers = [marker for found in proxies for marker in found.markers if marker.is_proxy]
    repeated = [warning for warning in result.warnings if isinstance(warning, RepeatedId)]
    copies = {own.column for own in markers if own.in_group - own.in_others >= _GAP_OF_A_COPY}
    return replace(
        context,
        sensitive_columns=context.sensitive_columns | copies,
        proxies=frozenset(marker.column for marker in markers),
        has_seen_audited_rows=any(warning.code == Overlap.code for warning in result.warnings)
        or any(own.seen_in_training for own in repeated),
        has_repeated_people=any(own.repeats for own in repeated) or result.settings.ids is not None,
    )


def _sensitive_columns(context: AuditContext) -> frozenset[str]:
    """Also those that vary between a feature's groups, and never within one."""
    names = {grouping.name for grouping in context.groupings}
    for grouping in context.groupings:
        if len(grouping.codes) < _MIN_ROWS_PER_GROUP * len(grouping.group_names):
            continue
        _, firsts, places = np.unique(grouping.codes, return_index=True, return_inverse=True)
        for position in context.model.inputs:
            values, _ = pd.factorize(context.rows.column(position))
            if np.ptp(values) and np.array_equal(values, values[firsts][places]):
                names.add(context.model.schema.columns[position].name)
    return frozenset(names)


def _track_record(context: AuditContext) -> TrackRecord:
    decisions = context.decisions
    known = decisions.with_outcomes
    is_event = known.actual == known.policy.adverse
    risks = decisions.risks
    decides_at_half = False
    if risks is not None and len(context.settings.classes) == 2:
        decides_at_half = bool(np.all((decisions.is_flagged == (risks > 0.5)) | (risks == 0.5)))
    return TrackRecord(
        n_adverse=int(known.is_adverse.sum()),
        n_adverse_events=int(np.sum(known.is_adverse & is_event)),
        n_other=int(np.sum(~known.is_adverse)),
        n_other_events=int(np.sum(~known.is_adverse & is_event)),
        decides_at_half=decides_at_half,
    )
