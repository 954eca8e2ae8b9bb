"""The list of checks."""

from pkgutil import resolve_name

from ruletree.checks.base import Check

CHECKS = [
    "ruletree.checks.overview:Overview",
    "ruletree.checks.outcomes:Outcomes",
    "ruletree.checks.repeatability:Repeatability",
    "ruletree.checks.performance:Performance",
    "ruletree.checks.auc:Auc",
    "ruletree.checks.prevalence:AtPrevalence",
    "ruletree.checks.calibration:Calibration",
    "ruletree.checks.net_benefit:NetBenefit",
    "ruletree.checks.group_rates:GroupRates",
    "ruletree.checks.disparities:Disparities",
    "ruletree.checks.group_combinations:GroupCombinations",
    "ruletree.checks.group_risks:GroupRisks",
    "ruletree.checks.score_gaps:ScoreGaps",
    "ruletree.checks.cut_off_curve:CutOffCurve",
    "ruletree.checks.sensitive_use:SensitiveUse",
    "ruletree.checks.sensitive_effect:SensitiveEffect",
    "ruletree.checks.proxies:Proxies",
    "ruletree.checks.reason_counts:ReasonCounts",
    "ruletree.checks.rules:RulePerformance",
    "ruletree.checks.surrogate:Surrogate",
    "ruletree.checks.drift:Drift",
    "ruletree.checks.training:TrainingComparison",
    "ruletree.checks.repeated_ids:RepeatedIds",
    "ruletree.checks.new_values:BrokenFeed",
    "ruletree.checks.other_scale:OtherScale",
    "ruletree.checks.columns:DataQuality",
]
"""In the order of the page. A new check is a file in this folder, and a line here."""


def registered_checks() -> list[type[Check]]:
    return [resolve_name(location) for location in CHECKS]
