"""The checks of a report, a validation and an audit, each in the order of its page.

A new check is a file in this folder, and a line in each list that is to have it.
"""

from pkgutil import resolve_name

from ruletree.checks.base import Check
from ruletree.checks.context import CheckContext

REPORT_CHECKS = [
    "ruletree.checks.fit:Figures",
    "ruletree.checks.aims:Shortfalls",
    "ruletree.checks.aims:SensitivityTarget",
    "ruletree.checks.model:IdleModel",
    "ruletree.checks.model:OtherModel",
    "ruletree.checks.model:ReportedRules",
    "ruletree.checks.model:ReportedCard",
    "ruletree.checks.model:ReportedLines",
    "ruletree.checks.model:FailingRules",
    "ruletree.checks.model:RuleProofs",
    "ruletree.checks.drivers:Drivers",
    "ruletree.checks.rivals:Rivals",
    "ruletree.checks.performance:EachClass",
    "ruletree.checks.risks:RiskTable",
    "ruletree.checks.risks:Calibration",
    "ruletree.checks.follow_up:SurvivalByRisk",
    "ruletree.checks.fit:EachFold",
    "ruletree.checks.repeated_ids:RepeatedIds",
    "ruletree.checks.drift:TrainingComparison",
    "ruletree.checks.new_values:NewValues",
    "ruletree.checks.columns:ColumnQuality",
    "ruletree.checks.follow_up:TimeAsInput",
    "ruletree.checks.fit:ErrorCurve",
    "ruletree.checks.model:ConditionTests",
]

VALIDATION_CHECKS = [
    "ruletree.checks.repeated_ids:RepeatedIds",
    "ruletree.checks.aims:SensitivityTarget",
]
"""The checks whose alerts `validate` raises as Python warnings."""

AUDIT_CHECKS = [
    "ruletree.checks.overview:Overview",
    "ruletree.checks.overview:Outcomes",
    "ruletree.checks.overview:Repeatability",
    "ruletree.checks.follow_up:AuditedFollowUp",
    "ruletree.checks.performance:Performance",
    "ruletree.checks.performance:Auc",
    "ruletree.checks.performance:AtPrevalence",
    "ruletree.checks.risks:AuditedCalibration",
    "ruletree.checks.risks:NetBenefit",
    "ruletree.checks.disparities:GroupRates",
    "ruletree.checks.disparities:Disparities",
    "ruletree.checks.disparities:GroupCombinations",
    "ruletree.checks.group_risks:GroupRisks",
    "ruletree.checks.reasons:ScoreGaps",
    "ruletree.checks.group_risks:CutOffCurve",
    "ruletree.checks.sensitive:SensitiveUse",
    "ruletree.checks.sensitive:SensitiveEffect",
    "ruletree.checks.sensitive:Proxies",
    "ruletree.checks.reasons:ReasonCounts",
    "ruletree.checks.audited_rules:RulePerformance",
    "ruletree.checks.audited_rules:Surrogate",
    "ruletree.checks.drift:Drift",
    "ruletree.checks.drift:AuditedComparison",
    "ruletree.checks.repeated_ids:RepeatedIds",
    "ruletree.checks.new_values:NewValues",
    "ruletree.checks.new_values:OtherScale",
    "ruletree.checks.columns:ColumnQuality",
]


def registered(locations: list[str]) -> list[type[Check]]:
    """Import the check classes that a list of "module:Class" strings names."""
    return [resolve_name(location) for location in locations]


def run_checks(locations: list[str], context: CheckContext) -> tuple[Check, ...]:
    """Run those checks of a list that apply to the context."""
    return tuple(check.of(context) for check in registered(locations) if check.is_listed(context))
