"""Smooth additive models of binned columns, from which other learners take their evidence."""
