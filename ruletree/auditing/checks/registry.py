"""The list of checks."""

from pkgutil import resolve_name

from ruletree.auditing.checks.base import Check

CHECKS = [
    "ruletree.auditing.checks.overview:Overview",
    "ruletree.auditing.checks.outcomes:Outcomes",
    "ruletree.auditing.checks.repeatability:Repeatability",
    "ruletree.auditing.checks.performance:Performance",
    "ruletree.auditing.checks.auc:Auc",
    "ruletree.auditing.checks.prevalence:AtPrevalence",
    "ruletree.auditing.checks.calibration:Calibration",
    "ruletree.auditing.checks.net_benefit:NetBenefit",
    "ruletree.auditing.checks.group_rates:GroupRates",
    "ruletree.auditing.checks.disparities:Disparities",
    "ruletree.auditing.checks.group_combinations:GroupCombinations",
    "ruletree.auditing.checks.group_risks:GroupRisks",
    "ruletree.auditing.checks.score_gaps:ScoreGaps",
    "ruletree.auditing.checks.cut_off_curve:CutOffCurve",
    "ruletree.auditing.checks.sensitive_use:SensitiveUse",
    "ruletree.auditing.checks.sensitive_effect:SensitiveEffect",
    "ruletree.auditing.checks.proxies:Proxies",
    "ruletree.auditing.checks.reason_counts:ReasonCounts",
    "ruletree.auditing.checks.rules:RulePerformance",
    "ruletree.auditing.checks.surrogate:Surrogate",
    "ruletree.auditing.checks.drift:Drift",
    "ruletree.auditing.checks.training:TrainingComparison",
    "ruletree.auditing.checks.repeated_ids:RepeatedIds",
    "ruletree.auditing.checks.new_values:BrokenFeed",
    "ruletree.auditing.checks.other_scale:OtherScale",
    "ruletree.auditing.checks.columns:DataQuality",
]
"""In the order of the page. A new check is a file in this folder, and a line here."""


def registered_checks() -> list[type[Check]]:
    return [resolve_name(location) for location in CHECKS]
