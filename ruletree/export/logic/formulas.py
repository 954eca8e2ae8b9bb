"""A model as SymPy formulas, and the facts that are true of every row.

To SymPy's `satisfiable` a comparison is just a name, so it must be told such facts. SymPy turns
¬(x > 1) into x ≤ 1 as a formula is built, which would lose what a fact says. An implication is left
as it is, so each fact is one.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, combinations, pairwise

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from ruletree._base.errors import warn
from ruletree._base.tables import Table, as_one_row
from ruletree._base.wording import Label, label_text
from ruletree.columns.column import Column
from ruletree.columns.rows import is_unknown
from ruletree.export.exportable import writer_for
from ruletree.export.logic.normal_form import Implicant, NormalForm
from ruletree.export.logic.text import WrittenLogic, written_rules, written_scorecard
from ruletree.model.core.condition import Condition
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.model.core.region import HIGHEST, LOWEST, Box, Cut, Region, narrowed
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.card import Card
from ruletree.model.sums.lines import Line, Slope
from ruletree.model.sums.scorecard import NO_RISKS_NOTE, Scorecard
from ruletree.model.sums.sum import Link
from ruletree.proofs.space import Axis

_MAX_PAIRED = 30  # Beyond this, saying that each two categories exclude each other is too long.


def _rational(number: float) -> sympy.Rational:
    """Return the decimal that a float prints as, such as 1/10 for 0.1. This preserves order."""
    return sympy.Rational(repr(float(number)))


def _opposites(first: Boolean, second: Boolean) -> list[Boolean]:
    """State as two implications that exactly one of two formulas holds."""
    not_first = sympy.Not(first, evaluate=False)
    return [sympy.Implies(not_first, second), sympy.Implies(second, not_first)]


def _exactly_one(options: Sequence[sympy.Symbol]) -> Iterator[Boolean]:
    """Yield formulas that say exactly one option holds: pairwise, or Sinz's encoding for many."""
    yield sympy.Or(*options)
    if len(options) <= _MAX_PAIRED:
        yield from (sympy.Implies(first, ~second) for first, second in combinations(options, 2))
        return
    one_before: Boolean = options[0]
    for option in options[1:]:
        yield sympy.Implies(one_before, ~option)
        one_so_far = sympy.Dummy("one so far")
        yield sympy.Implies(one_before | option, one_so_far)
        one_before = one_so_far


class Logic(ABC):
    """For each prediction, a formula that is true exactly when the model makes it.

    A numeric column is a real symbol with the column's name. Each category is a Boolean symbol,
    such as `housing is rent`, and so is each column's missing value, such as `age is missing`.
    An unknown category counts as missing, except in a column that "is not" tests. That has one
    more symbol, such as `housing is unknown`.
    """

    def __init__(self, model: Form) -> None:
        self._model = model
        self._region_formulas: dict[tuple[str, Region], Boolean] = {}  # Trees repeat them.
        columns = model.needed_columns
        numbers = (column.name for column in columns if not column.has_categories)
        self._numbers = {name: sympy.Symbol(name, real=True) for name in numbers}
        taken = set(self._numbers)

        def boolean(column: Column, what: str) -> sympy.Symbol:
            name = f"{column.name} is {what}"
            while name in taken:
                name += "'"
            taken.add(name)
            return sympy.Symbol(name)

        self._missing = {column.name: boolean(column, "missing") for column in columns}
        with_is_not = (model.schema.columns[position] for position in sorted(model.is_not_columns))
        self._unknown = {column.name: boolean(column, "unknown") for column in with_is_not}
        self._categories = {
            column.name: [boolean(column, label_text(category)) for category in column.categories]
            for column in columns
        }

    @property
    @abstractmethod
    def expressions(self) -> dict[Label, Boolean]:
        """The formula of each prediction, written rule by rule and not simplified."""

    @property
    @abstractmethod
    def simplified(self) -> dict[Label, Boolean]:
        """Equivalent formulas, with bounds and sets merged and implied parts left out."""

    @cached_property
    def facts(self) -> Boolean:
        """A formula true of every possible row. AND it with yours before calling `satisfiable`.

        A column has one category, and comparisons with the model's thresholds agree with each
        other. A scorecard's facts also tie its formulas to its conditions, by `Dummy` symbols.
        """
        return sympy.And(*self._facts())

    def bind(self, row: Table) -> dict[sympy.Symbol, sympy.Basic]:
        """Return the value of every symbol for one row, to pass to `subs` or `xreplace`."""
        encoded = self._model.encode(as_one_row(row)).row(0)
        values: dict[sympy.Symbol, sympy.Basic] = {}
        for name, is_missing in self._missing.items():
            value = encoded[self._model.schema.positions[name]]
            truths = {own: value == code for code, own in enumerate(self._categories[name])}
            truths[is_missing] = np.isnan(value)
            if name in self._unknown:
                truths[self._unknown[name]] = is_unknown(value)
                truths[is_missing] &= not is_unknown(value)
            values |= {symbol: sympy.true if own else sympy.false for symbol, own in truths.items()}
            if name in self._numbers:
                values[self._numbers[name]] = _rational(np.nan_to_num(value))
        return values

    def latex(self) -> str:
        """Write the simplified formulas as an amsmath `align*` environment."""
        return self._written().latex()

    def python_source(self) -> str:
        """Write a Python module that rebuilds the simplified formulas with SymPy alone."""
        lines = ["# An imitation of another model."] if self._model.target.imitates else []
        return "\n".join([*lines, "from sympy import *", "", *self._definitions()])

    def _definitions(self) -> list[str]:
        lines = ["expressions = {"]
        for prediction, formula in self.simplified.items():
            lines.append(f"    {prediction!r}: {sympy.srepr(formula)},")
        return [*lines, "}"]

    @abstractmethod
    def _written(self) -> WrittenLogic: ...

    def __repr__(self) -> str:
        return self._written().plain()

    def _in_box(self, box: Box) -> Boolean:
        """Return the formula for a box, which maps each tested column to its allowed values."""
        for name, region in box.items():
            if (name, region) not in self._region_formulas:
                self._region_formulas[name, region] = self._in_region(name, region)
        return sympy.And(*(self._region_formulas[test] for test in box.items()))

    def _in_region(self, name: str, region: Region) -> Boolean:
        is_missing = self._missing[name]
        if region.categories is not None:
            codes = self._model.schema[name].codes
            options = [self._categories[name][codes[category]] for category in region.categories]
            if region.has_unknown and name in self._unknown:
                options.append(self._unknown[name])
            return sympy.Or(*options, *[is_missing] * region.missing)
        if not region.has_values:
            return is_missing if region.missing else sympy.false
        bounds = [self._over(name, region.lower)] if region.lower > LOWEST else []
        bounds += [self._under(name, region.upper)] if region.upper < HIGHEST else []
        if region.missing:
            return sympy.And(*bounds) | is_missing
        return sympy.And(*bounds, ~is_missing)

    def _over(self, name: str, cut: Cut) -> Boolean:
        relation = sympy.Gt if cut.is_above else sympy.Ge
        return relation(self._numbers[name], _rational(cut.threshold), evaluate=False)

    def _under(self, name: str, cut: Cut) -> Boolean:
        relation = sympy.Le if cut.is_above else sympy.Lt
        return relation(self._numbers[name], _rational(cut.threshold), evaluate=False)

    def _facts(self) -> Iterator[Boolean]:
        """Yield formulas that say each column has one category, and its comparisons agree."""
        thresholds: dict[str, set[float]] = {name: set() for name in self._numbers}
        for condition in self._model.conditions:
            if condition.is_bound:
                thresholds[condition.column].add(condition.threshold)
        for name, is_missing in self._missing.items():
            if name in self._numbers:
                yield from self._order_facts(name, sorted(thresholds[name]))
            else:
                unknown = [self._unknown[name]] if name in self._unknown else []
                yield from _exactly_one([*self._categories[name], is_missing, *unknown])

    def _order_facts(self, name: str, thresholds: Sequence[float]) -> Iterator[Boolean]:
        cuts = [Cut(at, is_above) for at in thresholds for is_above in (False, True)]
        overs = [self._over(name, cut) for cut in cuts]
        for cut, over in zip(cuts, overs, strict=True):
            yield from _opposites(over, self._under(name, cut))
        axis = Axis(self._model.schema[name], (LOWEST, *cuts, HIGHEST))
        for stretch, (over_lower, over_upper) in enumerate(pairwise(overs), 1):
            yield sympy.Implies(over_upper, over_lower)
            if not axis.possible >> stretch & 1:  # No value lies there, as between two days.
                yield sympy.Implies(over_lower, over_upper)


class RuleLogic(Logic):
    """The formulas of a rule list or tree: a rule matches, and no earlier rule overrides it."""

    def __init__(self, model: DecidedByOneRule) -> None:
        self._form = NormalForm(model)
        super().__init__(self._form.rules)

    @cached_property
    def expressions(self) -> dict[Label, Boolean]:
        return self._formulas(self._form.by_rule)

    @cached_property
    def simplified(self) -> dict[Label, Boolean]:
        return self._formulas(self._form.simplified)

    def _formulas(self, implicants: Mapping[Label, list[Implicant]]) -> dict[Label, Boolean]:
        in_box = self._in_box

        def holds(implicant: Implicant) -> Boolean:
            return sympy.And(in_box(implicant.box), *(~in_box(box) for box in implicant.exceptions))

        return {label: sympy.Or(*map(holds, own)) for label, own in implicants.items()}

    def _written(self) -> WrittenLogic:
        return written_rules(self._form)


class CardLogic(Logic):
    """The formulas of a scorecard without classes: its `total`, and the `prediction` from that."""

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        self._lines = card

    @cached_property
    def total(self) -> sympy.Expr:
        """The total, as a sum of any base value and one `Piecewise` for each line."""
        card = self._lines
        return sympy.Add(_rational(card.base), *(self._points([own]) for own in card.summed_lines))

    @cached_property
    def prediction(self) -> sympy.Expr:
        """The predicted number, or the risk by the horizon."""
        link = self._lines.link
        return self.total if link.function == "identity" else self._risk_by(link)

    @cached_property
    def expressions(self) -> dict[Label, Boolean]:
        """For each possible risk, that the total is the one which gives it. Empty for a number."""
        formulas: dict[Label, Boolean] = {}
        for total, risk in self._lines.lookup().items():
            is_reached = sympy.Eq(self.total, total, evaluate=self.total.is_Number)
            formulas[risk] = formulas[risk] | is_reached if risk in formulas else is_reached
        return formulas

    @property
    def simplified(self) -> dict[Label, Boolean]:
        return self.expressions

    def _risk_by(self, link: Link) -> sympy.Expr:
        slope = sympy.Mul(_rational(link.steepness), self.total, evaluate=False)
        score = sympy.Add(_rational(link.intercept), slope, evaluate=False)
        is_hazard = link.function == "cloglog"
        inner = sympy.exp(score, evaluate=False) if is_hazard else score
        power = sympy.exp(sympy.Mul(-1, inner, evaluate=False), evaluate=False)
        return 1 - power if is_hazard else 1 / (1 + power)

    def _matches(self, conditions: Iterable[Condition]) -> Boolean:
        return self._in_box(narrowed({}, self._lines.schema, *conditions))

    def _points(self, lines: Iterable[Line]) -> sympy.Expr:
        """Return what the line that applies adds, or else 0."""
        pieces = [
            (sympy.Mul(_rational(points), *map(self._units, slopes)), self._matches(conditions))
            for conditions, points, slopes in lines
            if points
        ]
        return sympy.Piecewise(*pieces, (0, True))

    def _units(self, slope: Slope) -> sympy.Expr:
        low, high, if_missing = map(_rational, slope[1:])
        value, is_missing = self._numbers[slope.column], self._missing[slope.column]
        stand_in = min(max(if_missing, low), high)
        pieces = (stand_in, is_missing), (low, value < low), (high, value > high), (value, True)
        return sympy.Piecewise(*pieces) - low

    def _total_definitions(self) -> list[str]:
        return [
            "ExprCondPair = Tuple  # What `srepr` calls the pieces of a Piecewise.",
            f"total = {sympy.srepr(self.total)}",
        ]

    def _curve_definitions(self, link: Link) -> list[str]:
        formula = "1 / (1 + exp(-(intercept + slope * total), evaluate=False))"
        if link.function == "cloglog":
            formula = "1 - exp(-exp(intercept + slope * total, evaluate=False), evaluate=False)"
        return [
            f"intercept = {sympy.srepr(_rational(link.intercept))}",
            f"slope = {sympy.srepr(_rational(link.steepness))}",
            f"risk = {formula}",
        ]

    def _definitions(self) -> list[str]:
        if not self._lines.has_whole_totals:
            return [*self._total_definitions(), "prediction = total"]
        curve = self._curve_definitions(self._lines.link)
        return [*self._total_definitions(), *curve, "prediction = risk"]

    def _written(self) -> WrittenLogic:
        return written_scorecard(self._lines)


class ScorecardLogic(CardLogic):
    """The formulas of a scorecard, which compare its total points with its cut-off.

    In `simplified`, the rules that band one column are merged into one `Piecewise`.
    """

    def __init__(self, card: Scorecard) -> None:
        super().__init__(card)
        self._card = card

    @property
    def prediction(self) -> sympy.Expr:
        raise AttributeError("A card for classes has `expressions` and a `risk` instead.")

    @cached_property
    def risk(self) -> sympy.Expr:
        """The probability of the card's `pos_label`."""
        return (
            sympy.Piecewise(*self._knocked, (self._own_risk, True), evaluate=False)
            if self._knocked
            else self._own_risk
        )

    @cached_property
    def _knocked(self) -> list[tuple[sympy.Expr, Boolean]]:
        """Each knock-out's risk, and that a row matches it."""
        card = self._card
        risks = map(_rational, card.knockout_outputs[:, card.event_code].tolist())
        return list(
            zip(risks, (self._matches(own.conditions) for own in card.knockouts), strict=True)
        )

    @cached_property
    def _own_risk(self) -> sympy.Expr:
        card = self._card
        if card.risk_link is None:
            if not card.has_risks:
                warn(NO_RISKS_NOTE)
            *steps, (highest, _) = self._risk_steps()
            pieces = [(risk, sympy.Lt(self.total, end, evaluate=False)) for risk, end in steps]
            return sympy.Piecewise(*pieces, (highest, True), evaluate=False)
        return self._risk_by(card.risk_link)

    def _risk_steps(self) -> list[tuple[sympy.Expr, int | None]]:
        """List (risk, total where the next risk starts), for a card without a logistic curve."""
        stated = self._card.stated_risks
        if not stated:
            low, high = (sympy.S.Zero, sympy.S.One)[:: self._card.direction]
            return [(low, self._card.cut_off), (high, None)]
        ends = [*(line.low for line in stated[1:]), None]
        return [(_rational(line.risk), end) for line, end in zip(stated, ends, strict=True)]

    def _risk_definitions(self) -> list[str]:
        card = self._card
        if card.risk_link:
            return self._curve_definitions(card.risk_link)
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
        items, base = self._card.items, _rational(self._card.base)
        return self._formulas(sympy.Add(base, *(self._points(item.lines) for item in items)))

    def _formulas(self, total: sympy.Expr) -> dict[Label, Boolean]:
        card = self._card
        # SymPy is slow to find that it cannot settle a comparison with symbols.
        formulas = {
            card.high_label: sympy.Ge(total, card.cut_off, evaluate=total.is_Number),
            card.low_label: sympy.Lt(total, card.cut_off, evaluate=total.is_Number),
        }
        if self._knocked:
            any_applies = sympy.Or(*(test for _, test in self._knocked))
            formulas[card.pos_label] = sympy.Or(
                any_applies, formulas[card.pos_label], evaluate=False
            )
            formulas[card.neg_label] = sympy.And(
                ~any_applies, formulas[card.neg_label], evaluate=False
            )
        return {label: formulas[label] for label in card.target.classes}

    def _definitions(self) -> list[str]:
        card = self._card
        flags, clears = (f"total {sign} {card.cut_off}" for sign in (">=", "<")[:: card.direction])
        lines = [*self._total_definitions(), *self._risk_definitions()]
        if self._knocked:
            lines.append(f"knockouts = {sympy.srepr(self._knocked)}  # Each is a risk and a test.")
            if card.has_risks:
                lines.append("risk = Piecewise(*knockouts, (risk, True), evaluate=False)")
            lines.append("knocked_out = Or(*(test for _, test in knockouts))")
            flags = f"Or(knocked_out, {flags}, evaluate=False)"
            clears = f"And(Not(knocked_out), {clears}, evaluate=False)"
        pairs = (card.pos_label, flags), (card.neg_label, clears)
        return [*lines, "expressions = {", *(f"    {own!r}: {test}," for own, test in pairs), "}"]

    def _facts(self) -> Iterator[Boolean]:
        """Also tie the decisions to the conditions, as a binary decision diagram of the total.

        A helper symbol says that rule i and those after it add at least so many points. With points
        2 and 1, "from rule 1: 3" holds if rule 1 matches and "from rule 2: 1" holds.
        """
        yield from super()._facts()
        card = self._card
        last_first = [points for _, points in reversed(card.addends)]
        most = [*accumulate((max(own, 0) for own in last_first), initial=0)][::-1]
        least = [*accumulate((min(own, 0) for own in last_first), initial=0)][::-1]
        helpers: list[dict[int, Boolean]] = [{} for _ in most]

        def reaches(rule: int, needed: int) -> Boolean:
            if not least[rule] < needed <= most[rule]:
                return sympy.true if needed <= least[rule] else sympy.false
            return helpers[rule].setdefault(needed, sympy.Dummy(f"from rule {rule + 1}: {needed}"))

        flagged = reaches(0, card.cut_off - card.base_points)
        for formulas in self.expressions, self.simplified:
            positive = formulas[card.high_label]
            yield from (sympy.Implies(positive, flagged), sympy.Implies(flagged, positive))
            yield from _opposites(positive, formulas[card.low_label])
        for at, (rule, points) in enumerate(card.addends):
            matches = self._matches(rule.conditions)
            for needed, helper in helpers[at].items():
                with_it, without_it = reaches(at + 1, needed - points), reaches(at + 1, needed)
                yield sympy.Implies(helper & matches, with_it)
                yield sympy.Implies(with_it & matches, helper)
                yield sympy.Implies(helper, matches | without_it)
                yield sympy.Implies(without_it, matches | helper)


def to_sympy(model: OwnModel) -> Logic:
    """Write the model's decisions as SymPy formulas, with thresholds as exact rationals.

    Args:
        model: A fitted rule, tree or scorecard estimator, or the model inside one.

    Returns:
        A `Logic`, which holds a formula for each prediction and prints them. A scorecard's
        also has its `total`, and its `risk` or without classes its `prediction`.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> logic = rt.to_sympy(rt.TreeClassifier(missing="branch").fit(X, y))
        >>> logic.expressions["yes"].subs(logic.bind({"age": 65}))
        True
    """
    predictor = predictor_of(model)
    write = writer_for(
        predictor, {DecidedByOneRule: RuleLogic, Scorecard: ScorecardLogic, Card: CardLogic}
    )
    return write(predictor)


def to_sympy_source(model: OwnModel) -> str:
    """Write a Python module that rebuilds the model's simplified formulas with SymPy."""
    return to_sympy(model).python_source()
