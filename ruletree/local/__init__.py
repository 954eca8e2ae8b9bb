"""Predictions from the training rows near a query: neighbours and kernels."""
