"""Split search, growing and pruning.

`presort` sorts each column once. A `Grower` turns those rows into a `Draft`, by running
`growing_loop`, which asks `best_split` for each node's test. A method in `pruning` cuts the draft
back, `thresholds` rounds its cuts, and `draft_to_tree` makes the model.
"""
