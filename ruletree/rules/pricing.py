"""What a condition must save to be worth reading."""

from collections.abc import Iterator
from math import ceil, log, log2

from ruletree.rules.list_cost import NO_CONDITION
from ruletree.rules.search import Choice

LEAST_PRICE = 0.35
A, B, CAP = 0.5, 0.75, 0.4


def falling_prices(loss: float, last: float) -> Iterator[float]:
    """From a price that hardly any rule can pay down to `last`, in steps of √2."""
    for step in range(ceil(2 * log2(max(loss / 4 / last, 1))), -1, -1):
        yield last * 2 ** (step / 2)


def fair_price(loss: float, choice: Choice, n_rows: float, is_numeric: bool) -> float:
    """The price that a list's own training loss calls for.

    Where many errors are left for each condition, the table is noisy, and a condition can save a
    few of them by chance.
    """
    if (
        is_numeric
    ):  # Schwarz's criterion with a second charge for the search, or 0.2% of the variance.
        return max(2 * log(n_rows + 1) * loss / n_rows, 0.002 * n_rows)
    n_conditions = int((choice.rules != NO_CONDITION).sum())
    return min(A * (loss / (n_conditions + 3)) ** B, CAP * loss**0.5)
