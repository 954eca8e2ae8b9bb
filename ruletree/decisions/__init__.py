"""Single decisions: their reasons, what would reverse them, similar cases, and notices."""
