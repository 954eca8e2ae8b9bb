"""A model's columns as SymPy symbols, and its conditions as formulas in them."""

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from ruletree._base.tables import Table, as_one_row
from ruletree._base.wording import label_text
from ruletree.columns.column import Column
from ruletree.columns.rows import is_unknown
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.region import HIGHEST, LOWEST, Box, Region


def rational(number: float) -> sympy.Rational:
    """The decimal that the number prints as. Those are in the same order as the floats are."""
    return sympy.Rational(repr(float(number)))


class Symbols:
    """The symbols of one model, which `Logic` describes."""

    def __init__(self, model: Predictor) -> None:
        self._model = model
        self._formulas: dict[tuple[str, Region], Boolean] = {}  # A tree repeats its regions.
        columns = model.needed_columns
        self._number_symbols = {
            column.name: sympy.Symbol(column.name, real=True)
            for column in columns
            if not column.has_categories
        }
        taken = set(self._number_symbols)

        def boolean_symbol(name: str) -> sympy.Symbol:
            while name in taken:
                name += "'"
            taken.add(name)
            return sympy.Symbol(name)

        self._missing_symbols = {
            column.name: boolean_symbol(f"{column.name} is missing") for column in columns
        }
        self._unknown_symbols = {
            column.name: boolean_symbol(f"{column.name} is unknown")
            for column in columns
            if model.schema.positions[column.name] in model.is_not_columns
        }
        self._category_symbols: dict[str, list[sympy.Symbol]] = {}
        for column in columns:
            names = (f"{column.name} is {label_text(category)}" for category in column.categories)
            self._category_symbols[column.name] = [boolean_symbol(name) for name in names]

    def bind(self, row: Table) -> dict[sympy.Symbol, sympy.Basic]:
        encoded = self._model.encode(as_one_row(row)).row(0)
        bindings = {}
        for name, is_missing in self._missing_symbols.items():
            value = encoded[self._model.schema.positions[name]]
            bindings[is_missing] = sympy.true if np.isnan(value) else sympy.false
            if name in self._unknown_symbols:
                bindings[self._unknown_symbols[name]] = sympy.false
                if is_unknown(value):
                    bindings[self._unknown_symbols[name]] = sympy.true
                    bindings[is_missing] = sympy.false
            if name in self._number_symbols:
                bindings[self._number_symbols[name]] = rational(np.nan_to_num(value))
            for code, is_category in enumerate(self._category_symbols[name]):
                bindings[is_category] = sympy.true if value == code else sympy.false
        return bindings

    def number(self, name: str) -> sympy.Symbol:
        return self._number_symbols[name]

    def alternatives(self, name: str) -> list[sympy.Symbol]:
        """Of a column of categories, the symbols of which each row makes exactly one true."""
        unknown = [self._unknown_symbols[name]] if name in self._unknown_symbols else []
        return [*self._category_symbols[name], self._missing_symbols[name], *unknown]

    def in_box(self, box: Box) -> Boolean:
        for name, region in box.items():
            if (name, region) not in self._formulas:
                column = self._model.schema[name]
                self._formulas[name, region] = self._region_formula(column, region)
        return sympy.And(*(self._formulas[test] for test in box.items()))

    def _region_formula(self, column: Column, region: Region) -> Boolean:
        is_missing = self._missing_symbols[column.name]
        if region.categories is not None:
            symbols = self._category_symbols[column.name]
            options = [symbols[column.codes[category]] for category in region.categories]
            if region.missing:
                options.append(is_missing)
            if region.has_unknown and column.name in self._unknown_symbols:
                options.append(self._unknown_symbols[column.name])
            return sympy.Or(*options)
        if not region.has_values:
            return is_missing if region.missing else sympy.false
        number = self._number_symbols[column.name]
        bounds = []
        if region.lower > LOWEST:
            over = sympy.Gt if region.lower.is_above else sympy.Ge
            bounds.append(over(number, rational(region.lower.threshold), evaluate=False))
        if region.upper < HIGHEST:
            under = sympy.Le if region.upper.is_above else sympy.Lt
            bounds.append(under(number, rational(region.upper.threshold), evaluate=False))
        if region.missing:
            return sympy.And(*bounds) | is_missing
        return sympy.And(*bounds, ~is_missing)
