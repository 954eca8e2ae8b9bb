"""Reading rules from text. Nothing in a text is ever evaluated.

`parse.py` is the entrance. `statements.py` reads a text into a `Draft`, with `conditions.py` and
`outcomes.py` for the two halves of a rule, and `printed.py` for what ruletree prints around rules.
`building.py` makes the model, and `figures.py` gives it the printed figures if they still hold.

The readers work on characters and not on tokens, since only the table can say where a name ends:
"age in years", "x=1" and "200 DM or more" are each one word. `vocabulary.py` asks the table.
"""
