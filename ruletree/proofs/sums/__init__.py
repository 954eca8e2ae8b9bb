"""The engine for sums of trees: searches among their leaves, and exact Shapley values."""
