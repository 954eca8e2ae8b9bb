"""A model as logic: SymPy formulas, their simplification, and their text and LaTeX."""
