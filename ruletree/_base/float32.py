"""Reading a float32 as the number that it prints as: 0.4, and not 0.4000000059604645."""

from math import floor, log10

import numpy as np

from ruletree._base.compiled import compiled, for_steps

_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])  # All are exact.


def is_narrow(dtype: object) -> bool:
    """Tell whether a type of NumPy or pandas is a float32 or a float16."""
    dtype = getattr(dtype, "subtype", dtype)  # A sparse column has its type there.
    return getattr(dtype, "kind", "") == "f" and getattr(dtype, "itemsize", 8) < 8


def as_printed(narrow: np.ndarray) -> np.ndarray:
    """Convert each value to the float64 of the shortest decimal that reads back as that value."""
    flat = narrow.ravel()
    wide = np.full(len(flat), np.nan)
    if narrow.dtype == np.float32:  # Going through text is far slower.
        for_steps(_round_to_fewest_digits, len(flat))(flat, wide)
    rest = np.isnan(wide) & ~np.isnan(flat)
    distinct, inverse = np.unique(flat[rest], return_inverse=True)
    wide[rest] = distinct.astype(str).astype(np.float64)[inverse]
    return wide.reshape(narrow.shape)


@compiled
def _round_to_fewest_digits(narrow: np.ndarray, wide: np.ndarray) -> None:
    """Fill `wide` with each float32 rounded to the fewest digits, of six to nine, that keep it.

    Values so large or small that no exact power of ten would scale them are skipped.
    """
    for at in range(len(narrow)):
        value = np.float64(narrow[at])
        if value == 0:
            wide[at] = value
        elif 1e-12 < abs(value) < 1e15:
            # Any decimal of six digits survives a float32, and nine tell all float32s apart.
            first = 5 - floor(log10(abs(value)))
            for decimals in range(first, first + 4):
                up, down = _POWERS_OF_TEN[max(decimals, 0)], _POWERS_OF_TEN[max(-decimals, 0)]
                wide[at] = np.rint(value * up / down) * down / up
                if np.float32(wide[at]) == narrow[at]:
                    break
