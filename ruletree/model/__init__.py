"""Frozen models: schemas, conditions, rules, trees, explanations and their plain text."""
