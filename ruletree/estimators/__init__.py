"""Thin scikit-learn adapters."""
