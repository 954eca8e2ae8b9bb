"""Exact questions about a sum, written once for scorecards and imported ensembles."""
