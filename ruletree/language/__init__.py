"""Reading rules from text. Nothing in a text is ever evaluated.

`parse.py` and `claims.py` are the entrances. `statements.py` reads a text into a `ParsedText`, with
`conditions.py` for what stands between IF and THEN, and `parse.py` builds the model from that.

The readers work on characters and not on tokens, since only the table can say where a name ends:
"age in years", "x=1" and "200 DM or more" are each one word. `vocabulary.py` asks the table.
"""
