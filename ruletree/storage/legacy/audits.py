"""The checks of an audit of format 1, whose manifest does not list them."""

FORMAT_1_CHECKS = (
    "overview",
    "performance",
    "auc",
    "at_prevalence",
    "calibration",
    "net_benefit",
    "group_rates",
    "disparities",
    "sensitive_use",
    "proxies",
    "reasons",
    "rules",
    "surrogate",
    "overlap_and_shift",
    "columns",
)
"""The checks of an audit of format 1, each in version 1. Every later audit has them too, except
those that need outcomes if it has none."""
