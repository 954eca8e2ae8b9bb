"""The checks that an audit is made of, one to a file. `registry.py` lists them."""
