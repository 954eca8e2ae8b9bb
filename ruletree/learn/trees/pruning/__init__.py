"""The pruning methods, one in each file. `methods` lists them."""
