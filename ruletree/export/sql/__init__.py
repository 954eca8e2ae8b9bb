"""A model as SQL: the query for each form, its conditions, and what differs between engines."""
