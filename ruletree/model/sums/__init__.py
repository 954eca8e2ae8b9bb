"""Sums: scorecards, and imported boosters and forests."""
