"""The logic of a model as plain text and as LaTeX."""

from collections.abc import Mapping
from typing import NamedTuple

from ruletree._base.wording import Label, exact_text, one_line
from ruletree.export.exportable import exportable_of
from ruletree.export.terms import Term, rules_and_terms, simplified_terms
from ruletree.model.core.condition import Condition, bracketed, phrases
from ruletree.model.core.form import condition_notes
from ruletree.model.core.predictor import OwnModel
from ruletree.model.core.region import Box, box_conditions
from ruletree.model.rules.rule_set import RuleSet, rule_set_heading, rule_set_notes
from ruletree.model.sums.bands import card_items
from ruletree.model.sums.scorecard import Scorecard, risk_formula, scorecard_heading

_KEY = "A prediction is made exactly when its formula holds: ¬ is not, ∧ and, ∨ or (loosest)."
_SUM_KEY = "A condition in brackets is 1 if it holds, and else 0."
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
    """A line of a formula. The indent is 0 for the prediction, 1 to start a term, 2 to go on."""

    indent: int
    operator: str
    text: str

    def plain(self) -> str:
        if self.indent == 0:
            return self.text
        return f"{'  ' * self.indent}{self.operator or ' '} {self.text}"

    def latex(self) -> str:
        text = rf"\text{{{self.text.translate(_LATEX_ESCAPES)}}}"
        if self.indent == 0:
            return f"& {text}"
        margin = r"\quad" * self.indent
        return rf"&{margin} {_LATEX_OPERATORS[self.operator]}\; {text}"


def _factors(box: Box, rules: RuleSet) -> list[str]:
    conditions = box_conditions(box, rules.schema, rules.is_not_columns)
    return [bracketed(text) for text, _ in phrases(conditions)]


def _formula_lines(prediction: Label, terms: list[Term], rules: RuleSet) -> list[_Line]:
    if rules.target.classes:
        statement = rules.target.prediction_text(prediction)
    else:
        statement = f"{one_line(rules.target.name)} = {exact_text(float(prediction))}"
    if not terms:
        return [_Line(0, "", f"{statement}  ⇔  false")]
    lines = [_Line(0, "", f"{statement}  ⇔")]
    for index, term in enumerate(terms):
        factors = _factors(term.box, rules)
        factors += [f"¬({' ∧ '.join(_factors(exception, rules))})" for exception in term.exceptions]
        first, *others = factors or ["true"]
        lines.append(_Line(1, "∨" if index > 0 else "", first))
        lines += [_Line(2, "∧", factor) for factor in others]
    return lines


def logic_text(terms: Mapping[Label, list[Term]], rules: RuleSet) -> str:
    """Each prediction's formula, and then the notes on how to read them."""
    blocks = [rule_set_heading(rules)] if rules.target.imitates else []
    conditions: list[Condition] = []
    for prediction, its_terms in terms.items():
        lines = _formula_lines(prediction, its_terms, rules)
        blocks.append("\n".join(line.plain() for line in lines))
        for term in its_terms:
            conditions += box_conditions(term.box, rules.schema, rules.is_not_columns)
    blocks.append("\n".join([_KEY, *rule_set_notes(rules, conditions)]))
    return "\n\n".join(blocks)


def logic_latex(terms: Mapping[Label, list[Term]], rules: RuleSet) -> str:
    """Each prediction's formula, in an amsmath `align*` environment."""
    lines = [_Line(0, "", "An imitation of another model.")] if rules.target.imitates else []
    for prediction, its_terms in terms.items():
        lines += _formula_lines(prediction, its_terms, rules)
    return _aligned(lines)


def _sum_lines(card: Scorecard) -> list[_Line]:
    scoring = [line for item in card_items(card) for line in item.lines if line.points]
    lines = [_Line(0, "", "total =" if scoring else "total = 0")]
    for line in scoring:
        sign = "+" if line.points > 0 else "-"
        lines.append(_Line(1, sign, f"{abs(line.points)} [{line.text}]"))
    return [
        *lines,
        _Line(0, "", f"{card.target.prediction_text(card.pos_label)}  ⇔  total ≥ {card.cut_off}"),
        _Line(0, "", f"{card.target.prediction_text(card.neg_label)}  ⇔  total < {card.cut_off}"),
        *(_Line(0, "", text) for text in _risk_lines(card)),
    ]


def _risk_lines(card: Scorecard) -> list[str]:
    risk = f"P({card.target.prediction_text(card.pos_label)})"
    if formula := risk_formula(card):
        return [f"{risk} = {formula}"]
    return [
        f"{risk} = {exact_text(stated.risk)} at a total of {stated.totals_text}, as stated"
        for stated in card.stated_risks
    ]


def sum_text(card: Scorecard) -> str:
    """A scorecard's total, decision and risk as formulas, and then the notes on them."""
    blocks = [scorecard_heading(card)] if card.target.imitates else []
    blocks.append("\n".join(line.plain() for line in _sum_lines(card)))
    if conditions := [condition for rule in card.rules for condition in rule.conditions]:
        blocks.append("\n".join([_SUM_KEY, *condition_notes(conditions, card.schema)]))
    return "\n\n".join(blocks)


def sum_latex(card: Scorecard) -> str:
    """The same formulas, in an amsmath `align*` environment."""
    lines = [_Line(0, "", "An imitation of another model.")] if card.target.imitates else []
    return _aligned([*lines, *_sum_lines(card)])


def _aligned(lines: list[_Line]) -> str:
    body = " \\\\\n".join(line.latex() for line in lines)
    return f"\\begin{{align*}}\n{body}\n\\end{{align*}}"


def to_logic_text(model: OwnModel) -> str:
    """Write the model's simplified formulas, as printing the result of `to_sympy` does."""
    exported = exportable_of(model)
    if isinstance(exported, Scorecard):
        return sum_text(exported)
    rules, terms = rules_and_terms(exported)
    return logic_text(simplified_terms(terms, rules.schema), rules)
