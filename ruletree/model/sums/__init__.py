"""Additive models: scorecards, and imported boosters and forests."""
