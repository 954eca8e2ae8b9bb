"""Saving and loading models as versioned JSON."""
