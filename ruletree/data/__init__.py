"""Learning a schema from a table, and reading files."""
