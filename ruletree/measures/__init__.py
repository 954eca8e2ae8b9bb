"""Measuring a fitted model on labelled rows: its figures, folds, risk table and groups."""
