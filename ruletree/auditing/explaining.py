"""Gathering from an audit what it takes to explain any one decision."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ruletree.checks.audit_context import AuditContext
from ruletree.checks.context import Dataset
from ruletree.checks.drift import AuditedComparison
from ruletree.checks.repeated_ids import RepeatedIds
from ruletree.checks.sensitive import Proxies
from ruletree.decisions.case_context import CaseContext, TrackRecord, TrainingRows
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.reference import Effects, Reference

_MIN_ROWS_PER_GROUP = 5  # With fewer, a column could follow the groups by chance.
_GAP_OF_A_COPY = 0.95


def case_context(context: AuditContext, shows_similar_rows: bool) -> CaseContext:
    """Gather what a case needs that does not wait for the checks."""
    settings, reference = context.settings, context.reference
    model = reference.model.with_own_categories()
    tables: list[Dataset | Reference] = [context.measured]
    similar = None
    if (training := context.training) is not None:
        tables.append(training)
        similar = TrainingRows(
            model=training.model,
            table=training.table,
            rows=training.rows,
            columns=training.columns,
            outcomes=None if training.outcomes.isna().all() else training.outcomes,
        )
    if reference.kind == "reference":
        tables.append(reference)
    observed = np.vstack([table.rows.values for table in tables])
    columns = set.intersection(*(set(table.columns) for table in tables))
    effects = Effects(model, reference)
    limits = settings.fixed, settings.ranges, settings.directions
    return CaseContext(
        settings=settings,
        model=model,
        reason_finder=context.reason_finder,
        effects=effects,
        change_limits=ChangeLimits(effects, observed, columns, *limits),
        training=similar,
        is_repeatable=context.n_unrepeatable_rows == 0,
        shows_similar_rows=shows_similar_rows,
        record=_track_record(context),
        sensitive_columns=_sensitive_columns(context),
    )


def with_findings(cases: CaseContext, context: AuditContext) -> CaseContext:
    """Add those findings of the checks that bear on a notice."""
    features = Proxies.of(context).features
    markers = [marker for found in features for marker in found.markers if marker.is_proxy]
    copies = {own.column for own in markers if own.in_group - own.in_others >= _GAP_OF_A_COPY}
    repeated = RepeatedIds.of(context).repeated_ids
    overlaps = any(own.code == "overlap" for own in AuditedComparison.of(context).warnings(context))
    return replace(
        cases,
        sensitive_columns=cases.sensitive_columns | copies,
        proxies=frozenset(marker.column for marker in markers),
        has_seen_audited_rows=overlaps or any(own.seen_in_training for own in repeated),
        has_repeated_people=any(own.repeats for own in repeated) or cases.settings.ids is not None,
    )


def _sensitive_columns(context: AuditContext) -> frozenset[str]:
    """Name the sensitive features, and each column that varies only between the groups of one."""
    names = {grouping.name for grouping in context.groupings}
    for grouping in context.groupings:
        if len(grouping.codes) < _MIN_ROWS_PER_GROUP * len(grouping.group_names):
            continue
        _, firsts, places = np.unique(grouping.codes, return_index=True, return_inverse=True)
        for position in context.model.inputs:
            values, _ = pd.factorize(context.measured.rows.column(position))
            if np.ptp(values) and np.array_equal(values, values[firsts][places]):
                names.add(context.model.schema.columns[position].name)
    return frozenset(names)


def _track_record(context: AuditContext) -> TrackRecord:
    """Count how often the adverse decision, and any other, came with the adverse outcome."""
    decisions, adverse = context.decisions, context.model.policy.adverse
    is_adverse, is_event = decisions.known.predicted == adverse, decisions.known.actual == adverse
    risks = decisions.risks
    decides_at_half = False
    if risks is not None and len(context.settings.classes) == 2:
        decides_at_half = bool(np.all((decisions.is_flagged == (risks > 0.5)) | (risks == 0.5)))
    return TrackRecord(
        n_adverse=int(is_adverse.sum()),
        n_adverse_events=int(np.sum(is_adverse & is_event)),
        n_other=int(np.sum(~is_adverse)),
        n_other_events=int(np.sum(~is_adverse & is_event)),
        decides_at_half=decides_at_half,
    )
