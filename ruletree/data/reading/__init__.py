"""Reading tables as people save them.

A file goes through these steps, of which `table`, `for_fit` and `for_model` are the entrances:

1. One of the `sources` gives its cells as Arrow columns, a block at a time.
2. `layout` and `grid` find the separator and the header, and leave out titles, units and totals.
3. `inferring` decides what each column holds, as far as the `dictionary` leaves that open, or
   `matching` reads it as a model knows it. Both parse its distinct texts with `columns`,
   `conventions`, `numbers` and `dates`.
"""
