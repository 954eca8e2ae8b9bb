"""Proofs and counterexamples for claims about every possible row."""
