"""Plots and notebook views."""
