"""How each SQL engine writes names, values and missing values. sqlglot quotes names and texts."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from math import frexp

from sqlglot import exp
from sqlglot.dialects import sqlite

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import MISSING_WORDS, Label, date_text, exact_text
from ruletree.columns.column import Column

MAX_TERMS = 100
"""The most terms in one sum, AND or function call. Engines limit arguments and nesting."""


def in_groups(
    terms: Sequence[str], joined: Callable[[Sequence[str]], str], size: int = MAX_TERMS
) -> str:
    """Combine SQL terms with `joined`, in nested groups of at most `size`, into one expression."""
    while len(terms) > 1:
        groups = (terms[at : at + size] for at in range(0, len(terms), size))
        terms = [joined(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]


def sum_of(terms: Sequence[str]) -> str:
    return "(\n    " + "\n  + ".join(terms) + "\n)"


class Dialect:
    """The SQL that most engines share. A subclass overrides whatever differs in its engine."""

    name: str
    ignores_case = True
    """Whether quoted names that differ only in case are the same name."""
    nan: str | None = "CAST('NaN' AS DOUBLE)"
    """The SQL for NaN, or None if the engine has none. It equals itself, and tops all numbers."""
    infinity = "CAST('Infinity' AS DOUBLE)"
    truncated = "TRUNC({0})"
    """A template for a number without its fraction."""
    one_row = "SELECT {0}"
    """A template for a subquery that computes each of its columns once."""
    _greatest = "GREATEST"
    _double = "DOUBLE"
    _text = "TEXT"
    # Templates for what only some engines have or need.
    _is_float32 = ""
    _sum_of_list = ""
    _look_up_in_list = ""
    _max_copied_text = 100_000

    def identifier(self, name: str) -> str:
        """Quote a column's or a table's name, or refuse one that the engine cannot read."""
        if not self._allows_name(name):
            raise RuletreeError(f"{self.name} cannot refer to the name {name!r}. Rename it.")
        return self._quoted(exp.to_identifier(name, quoted=True))

    def literal(self, value: Label) -> str:
        if isinstance(value, str):
            return self._text_literal(value)
        return self._float_literal(value) if isinstance(value, float) else str(value).upper()

    def date_literal(self, days: float) -> str:
        return f"DATE {self.literal(date_text(days))}"

    def value_of(self, column: Column) -> str:
        """Write the SQL that reads a column as a double, a date or a category."""
        name = self.identifier(column.name)
        if column.has_categories:
            return name
        return f"CAST({name} AS DATE)" if column.is_date else self.as_double(name)

    def number_or_boolean(self, column: Column) -> str:
        """Write SQL that reads a numeric column as a double, even if it is stored as Boolean."""
        return self.value_of(column)

    def as_text(self, column: Column) -> str:
        return f"CAST({self.identifier(column.name)} AS {self._text})"

    def as_double(self, expression: str) -> str:
        return f"CAST({expression} AS {self._double})"

    def number_if_any(self, column: Column) -> str:
        """Write the SQL that parses a column of any type as a number, or else gives NULL."""
        return f"TRY_CAST({self.as_text(column)} AS {self._double})"

    def by_float_type(self, column: Column, for_float32: float, otherwise: float) -> str:
        """Write SQL that is `for_float32` if the column's type is float32, or else `otherwise`."""
        if not self._is_float32:
            return self.literal(otherwise)
        narrow = f"CAST({self.literal(for_float32)} AS REAL)"
        test = self._is_float32.format(self.identifier(column.name))
        return f"CASE WHEN {test} THEN {narrow} ELSE {self.literal(otherwise)} END"

    def greatest(self, terms: Sequence[str]) -> str:
        return in_groups(terms, lambda group: f"{self._greatest}({', '.join(group)})")

    def looked_up(self, value: str, keys: Sequence[str], results: Sequence[str]) -> str:
        """Write SQL that gives the entry of `results` for the first of `keys` equal to `value`."""
        # DuckDB and Spark copy a CASE's value into each WHEN.
        if self._look_up_in_list and len(value) * len(keys) >= self._max_copied_text:
            lists = {"keys": ", ".join(keys), "results": ", ".join(results)}
            return self._look_up_in_list.format(value=value, **lists)
        cases = (f"  WHEN {key} THEN {result}" for key, result in zip(keys, results, strict=True))
        return "\n".join([f"CASE {value}", *cases, "END"])

    def float32_sum(self, terms: Sequence[str], free_name: Callable[[str], str]) -> str:
        """Write SQL that adds left to right, rounding to float32 at each step, as XGBoost does.

        `free_name` quotes a name for a subquery's column, which hides none of the table's.
        """
        narrow = [f"CAST({term} AS REAL)" for term in terms]
        is_short = len(terms) <= 2 * MAX_TERMS
        return sum_of(narrow) if is_short else self._sum_of_list.format(",\n".join(narrow))

    def is_not(self, column: Column, value: str, listed: str) -> str:
        """Write a test that a category is not missing, and is none of the `listed` literals."""
        test = f"{value} NOT IN ({listed})" if listed else f"{value} IS NOT NULL"
        can_be_nan = not any(isinstance(category, str | bool) for category in column.categories)
        return f"{test} AND {value} <> {self.nan}" if can_be_nan and self.nan else test

    def _allows_name(self, name: str) -> bool:
        return name != ""

    def _quoted(self, expression: exp.Identifier | exp.Literal) -> str:
        if "\0" in expression.this:
            raise RuletreeError(f"SQL cannot hold the NUL character in {expression.this!r}.")
        return expression.sql(_BacktickQuoting if self.name == "sqlite" else self.name)

    def _text_literal(self, text: str) -> str:
        return self._quoted(exp.Literal.string(text))

    def _float_literal(self, number: float) -> str:
        """Write an exponent, without which the number would be a decimal and not a double."""
        text = exact_text(number)
        return text if "e" in text else f"{text}e0"


class DuckDB(Dialect):
    name = "duckdb"
    _is_float32 = "TYPEOF({0}) = 'FLOAT'"
    _sum_of_list = "LIST_REDUCE([{0}], LAMBDA total, term: total + term)"
    _look_up_in_list = "[{results}][LIST_POSITION([{keys}], {value})]"


class Postgres(Dialect):
    name = "postgres"
    ignores_case = False
    nan = "CAST('NaN' AS FLOAT8)"
    infinity = "CAST('Infinity' AS FLOAT8)"
    one_row = "SELECT {0} OFFSET 0"  # Or it would copy each column to wherever it is named.
    _double = "FLOAT8"
    _is_float32 = "PG_TYPEOF({0}) = 'real'::REGTYPE"
    _sum_of_list = "(SELECT SUM(term) FROM UNNEST(ARRAY[{0}]) AS term)"

    def number_or_boolean(self, column: Column) -> str:
        """Read the column by way of text, which any type can be cast to, with every digit."""
        name = self.identifier(column.name)
        return (
            f"CASE PG_TYPEOF({name}) WHEN 'boolean'::REGTYPE THEN {name}::INT "
            f"WHEN 'real'::REGTYPE THEN {name}::TEXT::REAL ELSE {name}::TEXT::FLOAT8 END"
        )

    def number_if_any(self, column: Column) -> str:
        text = self.as_text(column)
        pattern = "^([-+]?[0-9]{0,30}[.]?[0-9]{1,30}(e[-+]?[0-9]{1,2})?|NaN)$"
        return f"CASE WHEN {text} ~ '{pattern}' THEN {self.as_double(text)} END"

    def _float_literal(self, number: float) -> str:
        return f"'{exact_text(number)}'::FLOAT8"


class Spark(Dialect):
    """Spark SQL, which puts the value of a variable in place of ${name}, even between quotes."""

    name = "spark"
    truncated = "({0} - {0} % 1)"
    _text = "STRING"
    _is_float32 = "TYPEOF({0}) = 'float'"
    _sum_of_list = "AGGREGATE(ARRAY({0}), CAST(0 AS REAL), (total, term) -> total + term)"
    _look_up_in_list = (
        "ELEMENT_AT(ARRAY({results}), CAST(ARRAY_POSITION(ARRAY({keys}), {value}) AS INT))"
    )
    _max_copied_text = 0  # Planning fifty copies of a card's total can exhaust its memory.

    def _allows_name(self, name: str) -> bool:
        return super()._allows_name(name) and "${" not in name

    def _text_literal(self, text: str) -> str:
        """Quote by hand: old sqlglot writes \\v, \\f and \\a, which Spark reads as letters."""
        text = re.sub(r"[\\']", r"\\\g<0>", text)
        text = re.sub(r"[\x00-\x1f]|\$(?=\{)", lambda sign: f"\\u{ord(sign[0]):04x}", text)
        return f"'{text}'"


class _BacktickQuoting(sqlite.SQLite):
    """SQLite with backticks around names, since it reads an unknown "name" as a string."""

    class Tokenizer(sqlite.SQLite.Tokenizer):
        IDENTIFIERS = ["`"]  # noqa: RUF012


class SQLite(Dialect):
    """SQLite, which has no Booleans, NaN or float32, and where any column can hold text."""

    name = "sqlite"
    nan = None
    infinity = "9e999"
    truncated = "CAST({0} AS INTEGER)"
    _greatest = "MAX"

    def number_if_any(self, column: Column) -> str:
        return f"CASE {_numbers(self.identifier(column.name), 'REAL')} END"

    def float32_sum(self, terms: Sequence[str], free_name: Callable[[str], str]) -> str:
        """Round each sum to the 24 bits of a float32 by Veltkamp's splitting, with 2**29 + 1."""
        n, total = free_name("terms"), free_name("total")
        rounded = f"({total} * 536870913 - ({total} * 536870913 - {total}))"
        # In two steps, so that finding a term takes few comparisons.
        numbered = list(map(str, range(len(terms))))
        groups = [
            self.looked_up(n, numbered[at : at + 32], terms[at : at + 32])
            for at in range(0, len(terms), 32)
        ]
        term = self.looked_up(f"{n} / 32", numbered[: len(groups)], groups)
        return (
            f"(WITH RECURSIVE sums({n}, {total}) AS (SELECT 0, 0.0 UNION ALL "
            f"SELECT {n} + 1, {rounded} + {term} FROM sums WHERE {n} < {len(terms)}) "
            f"SELECT {rounded} FROM sums WHERE {n} = {len(terms)})"
        )

    def date_literal(self, days: float) -> str:
        text = date_text(days)
        if len(text) != len("9999-12-31") or text.startswith("-"):  # Dates are compared as text.
            raise RuletreeError(f"sqlite has no date {text}: its years are from 0 to 9999.")
        return self.literal(text)

    def value_of(self, column: Column) -> str:
        name = self.identifier(column.name)
        if column.is_date:
            day = f"SUBSTR({name}, 1, 10)"  # As it is written. DATE alone would give it in UTC.
            return f"CASE WHEN DATE({day}) = {day} THEN {day} {_refusing(name, 'date')} END"
        if not column.has_categories:
            return f"CASE {_numbers(name, 'REAL')} {_refusing(name, 'number')} END"
        if not any(isinstance(category, str) for category in column.categories):
            return f"CASE {_numbers(name, 'NUMERIC')} END"
        # The model may know Booleans as text. QUOTE tells the integer 1 from the text '1'.
        booleans = [
            f"WHEN '{int(value)}' THEN {self.literal(str(column.categories[code]))}"
            for value in (False, True)
            if (code := column.code_in_other_type(value)) is not None
        ]
        return f"CASE QUOTE({name}) {' '.join(booleans)} ELSE {name} END" if booleans else name

    def is_not(self, column: Column, value: str, listed: str) -> str:
        test = super().is_not(column, value, listed)
        if any(isinstance(category, str) for category in column.categories):
            return test
        # Among numbers, `value_of` is NULL for any text. But only some texts are missing values.
        missing = sorted({*MISSING_WORDS, *map(str.lower, column.recoded)})
        words = ", ".join(map(self.literal, missing))
        is_word = f"LOWER(TRIM({self.identifier(column.name)})) NOT IN ({words})"
        return f"CASE WHEN {self.value_of(column)} IS NULL THEN {is_word} ELSE {test} END"

    def _float_literal(self, number: float) -> str:
        """Write a float by way of integers, since SQLite may read a decimal as its neighbour.

        So 0.35 is (35.0 / 100), and a longer number is an integer times a power of two.
        """
        decimal = Decimal(exact_text(number))
        places = max(0, -int(decimal.as_tuple().exponent))
        digits = int(decimal.scaleb(places))
        if places <= 15 and abs(digits) < 10**15:
            return f"({digits}.0 / {10**places})" if places else f"{digits}.0"
        fraction, exponent = frexp(number)
        integer = int(fraction * 2**53)
        power = exponent - 53
        # Each factor must fit an integer of 64 bits.
        n_full_factors, rest = divmod(abs(power), 60)
        factors = [2**60] * n_full_factors + [2**rest]
        operator = "*" if power > 0 else "/"
        scaling = "".join(f" {operator} {factor}" for factor in factors)
        return f"(CAST({integer} AS REAL){scaling})"


def _numbers(name: str, as_type: str) -> str:
    """Write SQLite's WHENs for a number, or a text that is wholly a number, true or false.

    CAST reads 'NA' as 0 and '1,200' as 1. A comparison converts only a text that is all number.
    """
    return (
        f"WHEN CAST({name} AS NUMERIC) = {name} THEN CAST({name} AS {as_type}) "
        f"WHEN LOWER({name}) IN ('true', 'false') THEN LOWER({name}) = 'true'"
    )


def _refusing(name: str, expected: str) -> str:
    """Write a SQLite WHEN that raises an error at a text with digits, such as '$12'.

    Only a trigger can raise an error of its own. But a bad JSON path is quoted in the message.
    """
    return (
        f"WHEN {name} GLOB '*[0-9]*' "
        f"THEN JSON_EXTRACT('{{}}', 'not a plain {expected}: ' || {name})"
    )


DIALECTS: dict[str, Dialect] = {
    "duckdb": DuckDB(),
    "sqlite": SQLite(),
    "postgres": Postgres(),
    "postgresql": Postgres(),
    "spark": Spark(),
}
