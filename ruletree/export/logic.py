"""A model as SymPy logic."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property

import sympy
from sympy.logic.boolalg import Boolean

from ruletree._base.errors import warn
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.export.exportable import exportable_of
from ruletree.export.facts import column_facts, total_facts
from ruletree.export.logic_text import logic_latex, logic_text, sum_latex, sum_text
from ruletree.export.symbols import Symbols, rational
from ruletree.export.terms import Term, rules_and_terms, simplified_terms
from ruletree.model.core.predictor import OwnModel
from ruletree.model.core.region import narrowed
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.bands import Line, card_items
from ruletree.model.sums.scorecard import NO_RISKS_NOTE, Scorecard


class Logic(ABC):
    """For each prediction, a formula that is true exactly when the model makes it.

    A numeric column is a real symbol with the column's name. Each category is a Boolean symbol,
    such as `housing is rent`, and so is each column's missing value, such as `age is missing`.
    An unknown category counts as missing, except in a column that "is not" tests. That has one
    more symbol, such as `housing is unknown`.
    """

    def __init__(self, model: RuleSet | Scorecard) -> None:
        self._model = model
        self._symbols = Symbols(model)
        self._is_imitation = model.target.imitates is not None

    @property
    @abstractmethod
    def expressions(self) -> dict[Label, Boolean]:
        """The formulas, written rule by rule."""

    @property
    @abstractmethod
    def simplified(self) -> dict[Label, Boolean]:
        """Equivalent formulas, with bounds and sets merged and implied parts left out."""

    @cached_property
    def facts(self) -> Boolean:
        """What holds of every row. Join it to a formula before asking SymPy's `satisfiable`.

        A column has one category, and comparisons with the model's thresholds agree with each
        other. A scorecard's facts also tie its formulas to its conditions, by `Dummy` symbols.
        """
        return sympy.And(*self._facts())

    def _facts(self) -> list[Boolean]:
        return column_facts(self._model, self._symbols)

    def bind(self, row: Table) -> dict[sympy.Symbol, sympy.Basic]:
        """The value of every symbol for one row, to pass to `subs` or `xreplace`."""
        return self._symbols.bind(row)

    @abstractmethod
    def latex(self) -> str:
        """The simplified formulas as an amsmath `align*` environment."""

    def python_source(self) -> str:
        """A Python module that rebuilds the simplified formulas with SymPy alone."""
        lines = ["# An imitation of another model."] if self._is_imitation else []
        return "\n".join([*lines, "from sympy import *", "", *self._definitions()])

    def _definitions(self) -> list[str]:
        lines = ["expressions = {"]
        for prediction, formula in self.simplified.items():
            lines.append(f"    {prediction!r}: {sympy.srepr(formula)},")
        return [*lines, "}"]

    @abstractmethod
    def __str__(self) -> str: ...

    def __repr__(self) -> str:
        return str(self)


class RuleLogic(Logic):
    """A prediction is made where a rule matches, and no earlier one with another prediction."""

    def __init__(self, rules: RuleSet, terms: Mapping[Label, list[Term]]) -> None:
        super().__init__(rules)
        self._rules = rules
        self._terms = terms

    @cached_property
    def expressions(self) -> dict[Label, Boolean]:
        return self._formulas(self._terms)

    @cached_property
    def simplified(self) -> dict[Label, Boolean]:
        return self._formulas(self._simplified_terms)

    @cached_property
    def _simplified_terms(self) -> dict[Label, list[Term]]:
        return simplified_terms(self._terms, self._rules.schema)

    def latex(self) -> str:
        return logic_latex(self._simplified_terms, self._rules)

    def _formulas(self, terms: Mapping[Label, list[Term]]) -> dict[Label, Boolean]:
        in_box = self._symbols.in_box

        def in_term(term: Term) -> Boolean:
            return sympy.And(in_box(term.box), *(~in_box(box) for box in term.exceptions))

        return {
            prediction: sympy.Or(*map(in_term, its_terms))
            for prediction, its_terms in terms.items()
        }

    def __str__(self) -> str:
        return logic_text(self._simplified_terms, self._rules)


class ScorecardLogic(Logic):
    """Each formula compares the total with the cut-off. The simplified ones add up bands."""

    def __init__(self, card: Scorecard) -> None:
        super().__init__(card)
        self._card = card

    @cached_property
    def total(self) -> sympy.Expr:
        """The sum of a `Piecewise` for each rule."""
        pairs = zip(self._card.rules, self._card.points, strict=True)
        return sympy.Add(*(self._points([Line(rule.conditions, points)]) for rule, points in pairs))

    @cached_property
    def risk(self) -> sympy.Expr:
        """The probability of the card's `pos_label`."""
        card = self._card
        if card.intercept is None or card.slope is None:
            if not card.has_risks:
                warn(NO_RISKS_NOTE)
            *steps, (highest, _) = self._risk_steps()
            pieces = [(risk, sympy.Lt(self.total, end, evaluate=False)) for risk, end in steps]
            return sympy.Piecewise(*pieces, (highest, True), evaluate=False)
        slope = sympy.Mul(rational(card.slope), self.total, evaluate=False)
        log_odds = sympy.Add(rational(card.intercept), slope, evaluate=False)
        return 1 / (1 + sympy.exp(sympy.Mul(-1, log_odds, evaluate=False), evaluate=False))

    def _risk_steps(self) -> list[tuple[sympy.Expr, int | None]]:
        """For a card without a curve, each risk and the total at which the next one starts."""
        stated = self._card.stated_risks
        if not stated:
            return [(sympy.S.Zero, self._card.cut_off), (sympy.S.One, None)]
        ends = [*(line.low for line in stated[1:]), None]
        return [(rational(line.risk), end) for line, end in zip(stated, ends, strict=True)]

    def _risk_definitions(self) -> list[str]:
        card = self._card
        if card.intercept is not None and card.slope is not None:
            return [
                f"intercept = {sympy.srepr(rational(card.intercept))}",
                f"slope = {sympy.srepr(rational(card.slope))}",
                "risk = 1 / (1 + exp(-(intercept + slope * total), evaluate=False))",
            ]
        if not card.stated_risks:
            return []
        pieces = [
            f"({sympy.srepr(risk)}, {'True' if end is None else f'total < {end}'})"
            for risk, end in self._risk_steps()
        ]
        return [f"risk = Piecewise({', '.join(pieces)}, evaluate=False)  # Stated, not measured."]

    @cached_property
    def expressions(self) -> dict[Label, Boolean]:
        return self._formulas(self.total)

    @cached_property
    def simplified(self) -> dict[Label, Boolean]:
        items = card_items(self._card)
        return self._formulas(sympy.Add(*(self._points(item.lines) for item in items)))

    def latex(self) -> str:
        return sum_latex(self._card)

    def _facts(self) -> list[Boolean]:
        card = self._card
        decisions = [
            (formulas[card.pos_label], formulas[card.neg_label])
            for formulas in (self.expressions, self.simplified)
        ]
        return super()._facts() + total_facts(card, self._symbols, decisions)

    def _points(self, lines: Iterable[Line]) -> sympy.Expr:
        """The points of the line that applies, or 0."""
        pieces = [
            (line.points, self._symbols.in_box(narrowed({}, self._card.schema, *line.conditions)))
            for line in lines
            if line.points
        ]
        return sympy.Piecewise(*pieces, (0, True))

    def _formulas(self, total: sympy.Expr) -> dict[Label, Boolean]:
        card = self._card
        # SymPy is slow to find that it cannot settle a comparison with symbols.
        formulas = {
            card.pos_label: sympy.Ge(total, card.cut_off, evaluate=total.is_Number),
            card.neg_label: sympy.Lt(total, card.cut_off, evaluate=total.is_Number),
        }
        return {label: formulas[label] for label in card.target.classes}

    def _definitions(self) -> list[str]:
        card = self._card
        return [
            "ExprCondPair = Tuple  # What `srepr` calls the pieces of a Piecewise.",
            f"total = {sympy.srepr(self.total)}",
            *self._risk_definitions(),
            "expressions = {",
            f"    {card.pos_label!r}: total >= {card.cut_off},",
            f"    {card.neg_label!r}: total < {card.cut_off},",
            "}",
        ]

    def __str__(self) -> str:
        return sum_text(self._card)


def to_sympy(model: OwnModel) -> Logic:
    """The model's decisions as SymPy formulas, with thresholds as exact rationals.

    Args:
        model: A fitted rule, tree or scorecard estimator, or the model inside one.

    Returns:
        A `Logic`, which holds a formula for each prediction and prints them. A scorecard's
        also has its `total` and its `risk`.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> logic = rt.to_sympy(rt.TreeClassifier(missing="branch").fit(X, y))
        >>> logic.expressions["yes"].subs(logic.bind({"age": 65}))
        True
    """
    exported = exportable_of(model)
    if isinstance(exported, Scorecard):
        return ScorecardLogic(exported)
    return RuleLogic(*rules_and_terms(exported))


# The writers that formats.py names.


def to_sympy_source(model: OwnModel) -> str:
    return to_sympy(model).python_source()


def to_latex(model: OwnModel) -> str:
    return to_sympy(model).latex()
