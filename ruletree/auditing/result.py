"""Running an audit's checks, and their result."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from ruletree._base.findings import Json
from ruletree.auditing.decision_table import decision_table
from ruletree.checks.base import Check, JsonPath
from ruletree.checks.context import AuditContext
from ruletree.checks.registry import registered_checks
from ruletree.decisions.fingerprint import Fingerprint
from ruletree.decisions.settings import AuditSettings
from ruletree.importers.adapter import Adapter
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.sums.ensemble import Ensemble


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditResult:
    settings: AuditSettings
    adapter: Adapter
    ensemble: Ensemble | None
    """The model, or its import."""
    fingerprint: Fingerprint
    reference_sha256: str | None
    checks: tuple[Check, ...]
    decisions: pd.DataFrame

    @property
    def warnings(self) -> list[CodedWarning]:
        return [warning for check in self.checks for warning in check.warnings()]

    def findings(self) -> Json:
        """The content of findings.json."""
        return nested(entry for check in self.checks for entry in check.findings().items())


def run_audit(context: AuditContext) -> AuditResult:
    training_table = None if context.training is None else context.training.table
    exact = None if context.model.as_sum is None else context.model.as_sum.model
    checks = [check for check in registered_checks() if check.applies_to(context)]
    return AuditResult(
        ensemble=exact if isinstance(exact, Ensemble) else None,
        reference_sha256=context.reference.sha256,
        settings=context.settings,
        adapter=context.model.adapter,
        fingerprint=Fingerprint.of(
            context.table, context.outcomes, training_table, context.settings.categorical
        ),
        checks=tuple(check.run(context) for check in checks),
        decisions=decision_table(context),
    )


def nested(entries: Iterable[tuple[JsonPath, Json]]) -> Json:
    """From values and their paths. A list's positions must come in order."""
    root: Json = {}
    for path, value in entries:
        parent = root
        for step, next_step in pairwise(path):
            child: Json = [] if isinstance(next_step, int) else {}
            if isinstance(step, str):
                parent.setdefault(step, child)
            elif step == len(parent):
                parent.append(child)
            parent = parent[step]
        if path[-1] in parent:
            raise KeyError(f"Two checks have a finding at {path}.")
        parent[path[-1]] = value
    return root
