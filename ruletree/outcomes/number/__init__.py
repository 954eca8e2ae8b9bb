"""The outcome that is a number."""
