"""Findings about a fitted model, measured on labelled rows."""
