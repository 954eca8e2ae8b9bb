"""Extracting, testing, simplifying and selecting rules."""
