"""Growing a long list on a large table, by sequential covering."""
