"""One decision: its reasons, what would reverse it, and cases like it."""
