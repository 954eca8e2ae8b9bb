"""A claim about every possible row, proved or refuted."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.options import POSITIVE, UNSET, check_option
from ruletree._base.tables import Table
from ruletree._base.wording import Label, join_words, label_text, one_line
from ruletree.language.claims import parse_claim
from ruletree.learn.rules.constraints import MONOTONIC_OPTION, MonotonicCst, monotonic_signs
from ruletree.model.sums.ensemble import Ensemble
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.proofs.assumptions import Assumptions, assumptions_text
from ruletree.proofs.ensemble_questions import EnsembleImplication, EnsembleVariation
from ruletree.proofs.forms import Provable, space_of
from ruletree.proofs.proof_text import refutation_text, unknown_text
from ruletree.proofs.questions import Implication, Question, Relation, Variation, going_against
from ruletree.proofs.refuting import Answer, settle
from ruletree.proofs.sample import RealRows, Sample
from ruletree.proofs.search import Budget
from ruletree.proofs.space import within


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


class Part(NamedTuple):
    """A claim about several columns has a part for each."""

    question: Question
    text: str
    columns: Sequence[str]
    """Those that the claim names."""


def prove_claim(
    model: Provable,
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
        parts = [implication(model, claim, assumptions)]
    elif ignores is not None:
        parts = list(invariances(model, ignores, assumptions))
    else:
        positive = model.target.stated_pos_label(pos_label)
        if positive is None and model.target.classes:  # A guess could reverse the claim.
            raise RuletreeError("monotonic_cst needs pos_label, the class that it is about.")
        parts = list(monotonicities(model, monotonic_cst, positive, assumptions))
    if not parts:
        raise RuletreeError("The claim names no column.")
    return prove_parts(model, parts, X, assumptions, budget)


def settle_invariance(
    model: Provable,
    name: str,
    X: Table,
    assumptions: Assumptions,
    budget: Budget,
    cut_off: CutOff | None = None,
) -> Answer:
    """Settle whether one column alone never changes a decision."""
    question = _variation(model, name, assumptions, operator.ne, is_ordinal=False)
    if cut_off is not None:
        vars(question)["threshold"] = cut_off.positive, cut_off.threshold
    real = RealRows.of(X, model.schema, [column.name for column in model.needed_columns])
    sample = Sample(question.space, real, assumptions.complete_rows)
    return settle(question, sample, assumptions.domain(question.space), budget)


def prove_parts(
    provable: Provable,
    parts: Sequence[Part],
    X: Table | None,
    assumptions: Assumptions,
    budget: Budget,
) -> Proof:
    """The first part that is refuted refutes the claim."""
    needed = [column.name for column in provable.needed_columns]
    real = None if X is None else RealRows.of(X, provable.schema, needed)
    answers: list[Answer] = []
    for question, text, columns in parts:
        space = question.space
        sample = Sample(space, real, assumptions.complete_rows)
        answer = settle(question, sample, assumptions.domain(space), budget)
        if answer.refutation is not None:
            is_pair = question.varied_axis is not None
            lines = refutation_text(answer.refutation, provable, columns, is_pair=is_pair)
            return Proof(False, answer.refutation.frame, text, assumptions.texts(), lines)
        answers.append(answer)
    text = "; ".join(part.text for part in parts)
    if unsettled := [answer for answer in answers if answer.holds is None]:
        return Proof(
            None, None, text, assumptions.texts(), [unknown_text(unsettled[0], [provable])]
        )
    whole_columns = dict.fromkeys(name for answer in answers for name in answer.whole_columns)
    return Proof(True, None, text, assumptions.texts(list(whole_columns)))


def implication(model: Provable, text: str, assumptions: Assumptions) -> Part:
    if not isinstance(text, str):
        raise RuletreeError(f'A claim is text such as "IF age < 18 THEN bad", not {text!r}.')
    claim = parse_claim(text, model.schema, model.target)
    tested = [condition for premise in claim.premises for condition in premise]
    if claim.schema != model.schema:
        model = model.with_schema(claim.schema)
    space = space_of(model.schema, [model], [*tested, *assumptions.conditions])
    kind = EnsembleImplication if isinstance(model, Ensemble) else Implication
    question = kind(model, claim, space)
    domain = assumptions.domain(space)
    if not any(all(within(domain, premise)) for premise in question.premises):
        raise RuletreeError("No row that is allowed matches the claim, so it would say nothing.")
    names = list(dict.fromkeys(condition.column for condition in tested))
    return Part(question, one_line(" ".join(text.split())).removesuffix("."), names)


def _variation(
    model: Provable, name: str, assumptions: Assumptions, is_refuting: Relation, *, is_ordinal: bool
) -> Question:
    space = space_of(model.schema, [model], assumptions.conditions, also=[name])
    kind = EnsembleVariation if isinstance(model, Ensemble) else Variation
    return kind(model, name, space, is_refuting, is_ordinal=is_ordinal)


def invariances(
    model: Provable, ignores: str | Sequence[str], assumptions: Assumptions
) -> Iterator[Part]:
    for name in ignores if isinstance(ignores, list | tuple) else [ignores]:
        if not isinstance(name, str) or name not in model.schema.positions:
            error = unknown_name_error("column", name, model.schema.positions)
            raise RuletreeError(f"ignores: {error}")
        question = _variation(model, name, assumptions, operator.ne, is_ordinal=False)
        what = "decision" if model.target.classes else "prediction"
        yield Part(question, f"{one_line(name)} alone never changes the {what}", [name])


def monotonicities(
    model: Provable, given: MonotonicCst | None, pos_label: Label | None, assumptions: Assumptions
) -> Iterator[Part]:
    check_option("monotonic_cst", given, MONOTONIC_OPTION)
    for name, sign in monotonic_signs(given, model.schema).items():
        question = _variation(
            model, name, assumptions, going_against(sign, pos_label), is_ordinal=True
        )
        if pos_label is None:
            change = f"{'lowers' if sign > 0 else 'raises'} the prediction"
        else:
            others = [label_text(label) for label in model.target.classes if label != pos_label]
            ends = [label_text(pos_label), join_words(others or ["another class"], "or")]
            change = "turns {} into {}".format(*ends[::sign])
        yield Part(question, f"a higher {one_line(name)} never {change}", [name])
