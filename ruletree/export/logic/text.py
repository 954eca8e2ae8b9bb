"""The logic of a model as plain text and as LaTeX. Neither needs SymPy."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ruletree._base.wording import exact_text, label_text, name_text
from ruletree.export.exportable import writer_for
from ruletree.export.logic.normal_form import NormalForm
from ruletree.model.core.condition import Condition, bracketed, conjunction_text, phrases
from ruletree.model.core.form import condition_notes
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.model.core.region import Box, Region, box_conditions
from ruletree.model.rules.rule_set import DecidedByOneRule, rule_set_heading, rule_set_notes
from ruletree.model.sums.card import Card
from ruletree.model.sums.lines import Line, Slope
from ruletree.model.sums.scorecard import Scorecard

_KEY = "A prediction is made exactly when its formula holds: ¬ is not, ∧ and, ∨ or (loosest)."
_SUM_KEY = "A condition in brackets is 1 if it holds, and else 0."
_UNITS_KEY = "units(x, a, b, m) is min(max(x, a), b) - a, with m for x where that is missing."
_LATEX_OPERATORS = {"": r"\phantom{\vee}", "∨": r"\vee", "∧": r"\wedge", "+": "+", "-": "-"}
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\`{}",
        "-": "-{}",  # Two in a row would become a dash.
        "<": "$<$",
        ">": "$>$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "¬": r"$\neg$",
        "∧": r"$\wedge$",
        "∨": r"$\vee$",
        "⇔": r"$\iff$",
    }
)


class _Line(NamedTuple):
    """A printed line of a formula. `indent` is 1 to start a term, and 2 to continue the term."""

    text: str
    indent: int = 0
    operator: str = ""

    def plain(self) -> str:
        margin = f"{'  ' * self.indent}{self.operator or ' '} " if self.indent else ""
        return margin + self.text

    def latex(self) -> str:
        margin = r"\quad" * self.indent + rf" {_LATEX_OPERATORS[self.operator]}\;"
        return rf"&{margin if self.indent else ''} \text{{{self.text.translate(_LATEX_ESCAPES)}}}"


class WrittenLogic(NamedTuple):
    """A model's formulas, laid out in lines, and the notes on how to read them."""

    formulas: list[list[_Line]]
    notes: list[str]
    imitation_heading: str
    """The heading of a surrogate model, which imitates another. Otherwise it is empty."""

    def plain(self) -> str:
        blocks = ["\n".join(line.plain() for line in formula) for formula in self.formulas]
        return "\n\n".join(filter(None, [self.imitation_heading, *blocks, "\n".join(self.notes)]))

    def latex(self) -> str:
        lines = [_Line("An imitation of another model.")] if self.imitation_heading else []
        lines += [line for formula in self.formulas for line in formula]
        body = " \\\\\n".join(line.latex() for line in lines)
        return f"\\begin{{align*}}\n{body}\n\\end{{align*}}"


def written_rules(form: NormalForm) -> WrittenLogic:
    """Write the simplified formula of each prediction of a list or a tree."""
    rules = form.rules

    def conditions_of(box: Box) -> tuple[Condition, ...]:
        return box_conditions(box, rules.schema, rules.is_not_columns)

    @cache  # One rule can be an exception to hundreds of later ones.
    def factors_of_test(name: str, region: Region) -> list[str]:
        return [bracketed(text) for text, _ in phrases(conditions_of({name: region}))]

    def factors_of(box: Box) -> list[str]:
        return [factor for test in box.items() for factor in factors_of_test(*test)]

    formulas = []
    derived: list[Condition] = []
    for prediction, implicants in form.simplified.items():
        statement = f"{name_text(rules.target.column.name)} = {label_text(prediction)}  ⇔"
        lines = [_Line(statement if implicants else f"{statement}  false")]
        for index, implicant in enumerate(implicants):
            exceptions = [f"¬({' ∧ '.join(factors_of(box))})" for box in implicant.exceptions]
            first, *others = factors_of(implicant.box) + exceptions or ["true"]
            lines.append(_Line(first, 1, "∨" if index > 0 else ""))
            lines += [_Line(factor, 2, "∧") for factor in others]
            derived += conditions_of(implicant.box)
        formulas.append(lines)
    heading = rule_set_heading(rules) if rules.target.imitates else ""
    return WrittenLogic(formulas, [_KEY, *rule_set_notes(rules, derived)], heading)


def written_scorecard(card: Card) -> WrittenLogic:
    """Write a scorecard's total, and what follows from it, as formulas."""
    scoring = [line for line in card.lines if line.points]
    name = "total" if card.has_whole_totals else name_text(card.target.name)
    lines = [_Line(f"{name} = {exact_text(card.base) * bool(card.base or not scoring)}".rstrip())]
    lines += [_Line(_term_text(line), 1, "+" if line.points > 0 else "-") for line in scoring]
    if isinstance(card, Scorecard):
        positive, negative = map(card.target.prediction_text, (card.pos_label, card.neg_label))
        flags, clears = (f"total {sign} {card.cut_off}" for sign in "≥<"[:: card.direction])
        if card.knockouts:
            tests = " ∨ ".join(f"({conjunction_text(own.conditions)})" for own in card.knockouts)
            lines.append(_Line(f"knocked out  ⇔  {tests}"))
            flags, clears = f"knocked out ∨ {flags}", f"¬ knocked out ∧ {clears}"
        lines += [_Line(f"{positive}  ⇔  {flags}"), _Line(f"{negative}  ⇔  {clears}")]
        for own, risks in zip(card.knockouts, card.knockout_outputs.tolist(), strict=True):
            risk = f"{exact_text(risks[card.event_code])} if {conjunction_text(own.conditions)}"
            lines.append(_Line(f"P({positive}) = {risk}, and else"))
        if card.risk_link:
            lines.append(_Line(f"P({positive}) = {card.risk_link.formula}"))
        for stated in card.stated_risks:
            risk = f"{exact_text(stated.risk)} at a total of {stated.totals_text}, as stated"
            lines.append(_Line(f"P({positive}) = {risk}"))
    elif card.has_whole_totals:
        lines.append(_Line(f"risk = {card.link.formula}"))
    conditions = list(card.conditions)
    notes = [_SUM_KEY, *condition_notes(conditions, card.schema)] if conditions else []
    notes += [_UNITS_KEY] * bool(card.slope_lines)
    return WrittenLogic([lines], notes, card.heading if card.target.imitates else "")


def _term_text(line: Line) -> str:
    def units(slope: Slope) -> str:
        return f"units({', '.join([name_text(slope.column), *map(exact_text, slope[1:])])})"

    tests = [f"[{conjunction_text(line.conditions)}]"] * bool(line.conditions)
    return " ".join([exact_text(abs(line.points)), *map(units, line.slopes), *tests])


_WRITERS: dict[type, Callable[..., WrittenLogic]] = {
    DecidedByOneRule: lambda model: written_rules(NormalForm(model)),
    Card: written_scorecard,
}


def to_logic_text(model: OwnModel) -> str:
    """Write the model's simplified formulas, as printing the result of `to_sympy` does."""
    predictor = predictor_of(model)
    return writer_for(predictor, _WRITERS)(predictor).plain()


def to_latex(model: OwnModel) -> str:
    """Write the model's simplified formulas as an amsmath `align*` environment."""
    predictor = predictor_of(model)
    return writer_for(predictor, _WRITERS)(predictor).latex()
