"""A model's columns, and the encoding of a user's table as floats to match them."""
