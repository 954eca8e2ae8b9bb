"""A model's columns, and encoding a user's table by them."""
