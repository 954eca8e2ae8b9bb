"""Proving or refuting a claim about every possible row."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.options import POSITIVE, UNSET, check_option
from ruletree._base.tables import Table
from ruletree._base.wording import Label, join_words, label_text, one_line
from ruletree.language.claims import parse_claim
from ruletree.learn.constraints import MONOTONIC_OPTION, MonotonicCst, monotonic_signs
from ruletree.model.core.form import Form
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.proofs.assumptions import Assumptions, assumptions_text, position_of
from ruletree.proofs.goals import Relation, going_against
from ruletree.proofs.linear import refuter_for
from ruletree.proofs.questions import Implication, Question, Variation
from ruletree.proofs.refuting import Answer, RealRows, Refutation, value_phrase
from ruletree.proofs.search import Budget
from ruletree.proofs.space import Space, within


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """The answer to a claim. It is true only if the claim is proved, and prints as sentences.

    Attributes:
        holds: True if it holds for every possible row, False if it is refuted, and None if that
            is unknown.
        counterexample: For a refuted claim a DataFrame of one row, or of a pair that differs in one
            column. The model has decided them. Otherwise None.
        claim: What was asked, in words.
        assumptions: What was taken for granted about the rows, in words.
    """

    holds: bool | None
    counterexample: pd.DataFrame | None
    claim: str
    assumptions: tuple[str, ...]
    _explanation: Sequence[str] = ()

    def __bool__(self) -> bool:
        return self.holds is True

    def __str__(self) -> str:
        verdict = {True: "Proved", False: "Refuted", None: "Unknown"}[self.holds]
        lines = [f"{verdict}: “{self.claim}”.", *self._explanation]
        if self.assumptions or self.holds:
            lines.append(assumptions_text(self.assumptions))
        return "\n".join(lines)

    __repr__ = __str__


class _Clause(NamedTuple):
    """One question of a claim. A claim about several columns has a clause for each."""

    question: Question
    text: str
    columns: Sequence[str]
    """The columns that the clause names. A counterexample pair differs in the first."""


def prove_claim(
    model: Form,
    claim: str | None,
    monotonic_cst: MonotonicCst | None,
    ignores: str | Sequence[str] | None,
    pos_label: Label | None,
    X: Table | None,
    assumptions: Assumptions,
    time_limit: float | None,
) -> Proof:
    """Prove or refute the one claim that is given. The arguments are those of `ruletree.prove`."""
    if sum(value is not None for value in (claim, monotonic_cst, ignores)) != 1:
        raise RuletreeError("prove needs exactly one of a claim, monotonic_cst and ignores.")
    check_option("time_limit", time_limit, UNSET | POSITIVE)
    budget = Budget(seconds=time_limit)
    if claim is not None:
        clauses = [_implication(model, claim, assumptions)]
    elif ignores is not None:
        clauses = list(_invariances(model, ignores, assumptions))
    else:
        clauses = list(_monotonicities(model, monotonic_cst, pos_label, assumptions))
    if not clauses:
        raise RuletreeError("The claim names no column.")

    real = RealRows.of(X, model.schema, [model])
    why_unknown: list[str] = []
    whole_columns: dict[str, None] = {}
    for question, text, columns in clauses:
        answer = refuter_for(question, real, assumptions, budget).settle()
        if answer.refutation is not None:
            lines = _refutation_texts(answer.refutation, model, columns)
            return Proof(False, answer.refutation.frame, text, assumptions.texts(), lines)
        if answer.holds is None:
            why_unknown.append(answer.why_unknown(question))
        whole_columns |= dict.fromkeys(answer.whole_columns)
    text = "; ".join(clause.text for clause in clauses)
    if why_unknown:
        return Proof(None, None, text, assumptions.texts(), why_unknown[:1])
    return Proof(True, None, text, assumptions.texts(list(whole_columns)))


def settle_invariance(
    model: Form,
    name: str,
    X: Table,
    assumptions: Assumptions,
    budget: Budget,
    cut_off: CutOff | None = None,
) -> Answer:
    """Prove or refute that changing only the column `name` never changes a decision.

    A `cut_off` needs a sum of trees with two classes.
    """
    question = _variation(model, name, assumptions, operator.ne, is_ordinal=False)
    question.cut_off = cut_off
    return refuter_for(
        question, RealRows.of(X, model.schema, [model]), assumptions, budget
    ).settle()


def _implication(model: Form, text: str, assumptions: Assumptions) -> _Clause:
    """Parse a claim such as "IF age < 18 THEN bad", and refuse one that no row matches."""
    if not isinstance(text, str):
        raise RuletreeError(f'A claim is text such as "IF age < 18 THEN bad", not {text!r}.')
    claim = parse_claim(text, model.schema, model.target)
    tested = [condition for premise in claim.premises for condition in premise]
    if claim.schema != model.schema:
        model = model.with_schema(claim.schema)
    space = Space.of(model.schema, [model], [*tested, *assumptions.conditions])
    question = Implication(model, claim, space)
    domain = assumptions.domain(space)
    if not any(all(within(domain, premise)) for premise in question.premises):
        raise RuletreeError("No row that is allowed matches the claim, so it would say nothing.")
    names = list(dict.fromkeys(condition.column for condition in tested))
    return _Clause(question, one_line(" ".join(text.split())).removesuffix("."), names)


def _variation(
    model: Form, name: str, assumptions: Assumptions, is_refuting: Relation, *, is_ordinal: bool
) -> Question:
    space = Space.of(model.schema, [model], assumptions.conditions, also=[name])
    return Variation(model, name, space, is_refuting, is_ordinal=is_ordinal)


def _invariances(
    model: Form, ignores: str | Sequence[str], assumptions: Assumptions
) -> Iterator[_Clause]:
    for given in ignores if isinstance(ignores, list | tuple) else [ignores]:
        name = model.schema.columns[position_of(given, model.schema, "ignores")].name
        question = _variation(model, name, assumptions, operator.ne, is_ordinal=False)
        what = model.target.prediction_noun
        yield _Clause(question, f"{one_line(name)} alone never changes the {what}", [name])


def _monotonicities(
    model: Form, given: MonotonicCst | None, pos_label: Label | None, assumptions: Assumptions
) -> Iterator[_Clause]:
    """Yield a clause for each column of `monotonic_cst`: that the model is monotonic in it."""
    pos_label = model.target.stated_pos_label(pos_label)
    if pos_label is None and model.target.classes:  # A guess could reverse the claim.
        raise RuletreeError("monotonic_cst needs pos_label, the class that it is about.")
    check_option("monotonic_cst", given, MONOTONIC_OPTION)
    for name, sign in monotonic_signs(given, model.schema).items():
        is_against = going_against(sign, pos_label)
        question = _variation(model, name, assumptions, is_against, is_ordinal=True)
        if pos_label is None:
            change = f"{'lowers' if sign > 0 else 'raises'} the prediction"
        else:
            others = [label_text(label) for label in model.target.classes if label != pos_label]
            ends = [label_text(pos_label), join_words(others or ["another class"], "or")]
            change = "turns {} into {}".format(*ends[::sign])
        yield _Clause(question, f"a higher {one_line(name)} never {change}", [name])


def _refutation_texts(refutation: Refutation, model: Form, named: Sequence[str]) -> list[str]:
    """Describe a counterexample in sentences, starting with the columns that the claim names."""
    outcomes = refutation.outcome_texts(model)
    if len(outcomes) > 1:
        name, column = one_line(named[0]), model.schema[named[0]]
        first, second = (value_phrase(value, column) for value in refutation.frame[column.name])
        lines = [
            f"With {name} {first} a row gets {outcomes[0]}, and with {name} {second} the same row "
            f"gets {outcomes[1]}."
        ]
    else:
        values = refutation.values_text(model.schema[name] for name in named)
        lines = [f"A row with {values} gets {outcomes[0]}."]
    if others := [column for column in model.needed_columns if column.name not in named]:
        lines.append(f"It has {refutation.values_text(others)}.")
    return [*lines, *refutation.origin_texts()]
