"""A model as a Graphviz diagram. `drawing.py` lists the forms that are drawn."""
