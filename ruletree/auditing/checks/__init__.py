"""Findings about a table and about a model on it, as plain data."""
