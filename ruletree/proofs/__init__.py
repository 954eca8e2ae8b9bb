"""Reading written rules, and proving things about readable models."""
