"""Measuring a fitted model on labelled rows: metrics, folds, risk tables, groups and drift."""
