"""Models as tables, diagrams, logic, SQL, PMML and code. `formats.py` lists the formats."""
