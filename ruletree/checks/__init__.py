"""The checks that reports, validations and audits are made of. `registry.py` lists them."""
