"""What all models are made of: conditions, regions, rules, and their common interface."""
