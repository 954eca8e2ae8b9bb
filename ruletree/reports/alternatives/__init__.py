"""The search for a less discriminatory card or list, and its record."""
