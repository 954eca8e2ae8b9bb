"""Models as tables, diagrams and logic."""
