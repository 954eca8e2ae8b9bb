"""A model as a Graphviz diagram. `drawing.py` has the table of the forms that are drawn."""
