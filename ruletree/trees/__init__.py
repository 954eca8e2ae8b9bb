"""Split search, growing and pruning."""
