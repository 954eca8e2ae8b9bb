"""Growing and pruning trees.

`sorting` sorts each column once. A `Grower` turns those rows into a `Draft` by running
`growing_loop`, which scores each node's splits and then lets `partition` divide its rows. A method
in `pruning` cuts the draft back, `thresholds` rounds its cuts, and `draft_to_tree` makes the model.
"""
