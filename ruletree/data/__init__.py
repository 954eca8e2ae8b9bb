"""Turning tables and files into training rows: schemas, outcomes, weights and samples."""
