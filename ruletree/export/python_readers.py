"""The source of the inner functions with which an exported `predict` reads a row.

They follow model/encoding.py, in the standard library alone. An export has those that it needs.
"""

from typing import NamedTuple


class Reader(NamedTuple):
    """An inner function's source, and the import statements that it needs."""

    imports: tuple[str, ...]
    source: str


CELL = Reader(
    (),
    """
def cell(name):
    if name not in row:
        raise KeyError(f"The row lacks the column {name!r}. Give None for a missing value.")
    value = row[name]
    is_marker = value is None or type(value).__name__ in ("NAType", "MaskedConstant")
    return MISSING if is_marker or value != value else value  # NaN and NaT equal nothing.
""",
)

CELL_AS_PRINTED = Reader(
    (),
    CELL.source.replace(
        "    is_marker",
        """    if type(value).__name__ in ("float32", "float16"):
        value = float(str(value))  # Its 0.4 is 0.4, and not 0.4000000059604645.
    is_marker""",
        1,
    ),
)

PRESENT = Reader(
    (),
    """
def present(name):
    if cell(name) is MISSING:
        raise ValueError(f"Column {name!r} has a missing value, which has no density.")
""",
)

NUMBER = Reader(
    ("import math",),
    """
def number(name, allows_infinity=False, missing=()):
    value = cell(name)
    try:
        if type(value).__name__.startswith(("datetime", "timedelta", "complex")):
            raise TypeError  # NumPy would make a float of it.
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"Column {name!r} must hold a number or None, not {value!r}.") from None
    if math.isinf(result) and not allows_infinity:
        raise ValueError(f"Column {name!r} must hold a finite number, not {value!r}.")
    return MISSING if math.isnan(result) or result in missing else result
""",
)

DAY = Reader(
    ("import datetime", "import re"),
    r'''
def day(name, missing=()):
    """2024_01_31 for any time on that day, by the clock of its own time zone."""
    value = cell(name)
    if value is MISSING or (isinstance(value, str) and value in ("", "NaT")):
        return MISSING
    if not isinstance(value, datetime.date):
        try:
            if not re.fullmatch(r"\d{4}-\d\d-\d\d([T ].+)?", str(value)):
                raise ValueError
            value = datetime.datetime.fromisoformat(str(value))
        except ValueError:
            wanted = "a date, such as 2024-01-31, or None"
            raise ValueError(f"Column {name!r} must hold {wanted}, not {value!r}.") from None
    result = value.year * 10_000 + value.month * 100 + value.day
    return MISSING if result in missing else result
''',
)

CATEGORY = Reader(
    ("import decimal",),
    """
def category(name, known, codes=None):
    value = cell(name)
    if value is MISSING:
        return MISSING
    if type(value).__hash__ is None:
        raise ValueError(f"Column {name!r} must hold a category or None, not {value!r}.")
    if type(value).__name__ == "Interval":  # A band of pandas.cut, whose ends may gain ".0".
        band = str(value).replace(".0,", ",").replace(".0]", "]").replace(".0)", ")")
        floats = f"{band[0]}{float(value.left)}, {float(value.right)}{band[-1]}"
        return next((text for text in (str(value), band, floats) if text in known), UNKNOWN)
    if isinstance(value, decimal.Decimal):
        value = int(value) if value.is_finite() and value == int(value) else float(value)
    elif hasattr(value, "item"):  # A NumPy scalar.
        value = value.item()
    if value in known:
        return value
    if spelling(value) in (codes or ()):
        return MISSING if codes[spelling(value)] is None else codes[spelling(value)]
    if isinstance(value, bool) and str(value) in known:
        return str(value)
    for other in known:  # The text "7" is the category 7, and the other way round.
        if isinstance(other, str) != isinstance(value, str) and spelling(other) == spelling(value):
            return other
    return UNKNOWN

def spelling(value):
    if isinstance(value, float) and (value == 0 or 1e-7 <= abs(value) < 1e16):
        return format(decimal.Decimal(repr(value + 0.0)), "f").removesuffix(".0")
    if not isinstance(value, (str, int, float)):
        return None
    text = str(value)
    return text.lower() if text.lower() in ("true", "false") else text
""",
)
