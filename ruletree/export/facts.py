"""What is true of every row, for SymPy's `satisfiable`, to which a comparison is just a name.

SymPy turns ¬(x > 1) into x ≤ 1 as a formula is built, which would lose what a fact says. An
implication is left as it is, so each fact is one.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, combinations, pairwise

import sympy
from sympy.logic.boolalg import Boolean

from ruletree.export.symbols import Symbols, rational
from ruletree.model.core.region import HIGHEST, LOWEST, Cut, narrowed
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard
from ruletree.proofs.space import Axis

_MAX_PAIRED = 30  # Beyond this, saying that each two categories exclude each other is too long.


def column_facts(model: RuleSet | Scorecard, symbols: Symbols) -> list[Boolean]:
    """Each row has one category in a column, and its comparisons agree with each other."""
    thresholds: dict[str, set[float]] = {column.name: set() for column in model.needed_columns}
    for condition in (condition for rule in model.rules for condition in rule.conditions):
        if condition.is_bound:
            thresholds[condition.column].add(condition.threshold)
    facts: list[Boolean] = []
    for column in model.needed_columns:
        if column.has_categories:
            facts += _exactly_one(symbols.alternatives(column.name))
        else:
            cuts = [
                Cut(at, side) for at in sorted(thresholds[column.name]) for side in (False, True)
            ]
            axis = Axis(column, (LOWEST, *cuts, HIGHEST))
            facts += _order_facts(axis, symbols.number(column.name))
    return facts


def _exactly_one(options: Sequence[sympy.Symbol]) -> Iterator[Boolean]:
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


def _opposites(first: Boolean, second: Boolean) -> list[Boolean]:
    not_first = sympy.Not(first, evaluate=False)
    return [sympy.Implies(not_first, second), sympy.Implies(second, not_first)]


def _order_facts(axis: Axis, number: sympy.Symbol) -> Iterator[Boolean]:
    overs = []
    for threshold, is_above in axis.cuts[1:-1]:
        over, under = (sympy.Gt, sympy.Le) if is_above else (sympy.Ge, sympy.Lt)
        overs.append(over(number, rational(threshold), evaluate=False))
        yield from _opposites(overs[-1], under(number, rational(threshold), evaluate=False))
    for stretch, (over_lower, over_upper) in enumerate(pairwise(overs), 1):
        yield sympy.Implies(over_upper, over_lower)
        if not axis.possible >> stretch & 1:  # As between one day and the next.
            yield sympy.Implies(over_lower, over_upper)


def total_facts(
    card: Scorecard, symbols: Symbols, decisions: Iterable[tuple[Boolean, Boolean]]
) -> list[Boolean]:
    """Ties each pair of formulas for `pos_label` and the other class to the card's conditions.

    A helper symbol says that the rules from one on add at least so many points. It does exactly
    if the next such symbol does, for fewer points where that rule matches.
    """
    most = [*accumulate((max(points, 0) for points in reversed(card.points)), initial=0)][::-1]
    least = [*accumulate((min(points, 0) for points in reversed(card.points)), initial=0)][::-1]
    helpers: list[dict[int, Boolean]] = [{} for _ in most]

    def reaches(rule: int, needed: int) -> Boolean:
        if not least[rule] < needed <= most[rule]:
            return sympy.true if needed <= least[rule] else sympy.false
        return helpers[rule].setdefault(needed, sympy.Dummy(f"from rule {rule + 1}: {needed}"))

    flagged = reaches(0, card.cut_off)
    facts: list[Boolean] = []
    for positive, negative in decisions:
        facts += [sympy.Implies(positive, flagged), sympy.Implies(flagged, positive)]
        facts += _opposites(positive, negative)
    for at, (rule, points) in enumerate(zip(card.rules, card.points, strict=True)):
        matches = symbols.in_box(narrowed({}, card.schema, *rule.conditions))
        for needed, helper in helpers[at].items():
            with_it = reaches(at + 1, needed - points)
            without_it = reaches(at + 1, needed)
            facts += [
                sympy.Implies(helper & matches, with_it),
                sympy.Implies(with_it & matches, helper),
                sympy.Implies(helper, matches | without_it),
                sympy.Implies(without_it, matches | helper),
            ]
    return facts
