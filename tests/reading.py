"""Small files for the tests of the reader."""

import pandas as pd


def column(*cells):
    """A file in which they are the column x."""
    return "n;x\n" + "".join(f"{number};{cell}\n" for number, cell in enumerate(cells))


def values(table, name="x"):
    return [None if pd.isna(value) else value for value in table[name]]
