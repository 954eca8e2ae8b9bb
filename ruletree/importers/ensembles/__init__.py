"""Importing boosters and forests as an `Ensemble`."""
