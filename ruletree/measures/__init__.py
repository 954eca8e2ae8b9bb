"""Measuring a fitted model on labelled rows, and checking those rows."""
