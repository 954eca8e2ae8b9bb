"""What a `Scorecard` demands of its parts, so that any one can be explained, exported and saved."""

from collections.abc import Iterable
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_POINTS
from ruletree._base.wording import Label, plural
from ruletree.columns.plain_values import finite_number, plain_label
from ruletree.columns.schema import Schema
from ruletree.model.core.rule import Rule
from ruletree.model.rules.fingerprints import (
    FINGERPRINT_LENGTH,
    rule_fingerprint,
    with_valid_evidence,
)
from ruletree.model.rules.rule_checks import check_rule_evidence
from ruletree.model.sums.scorecard_totals import TotalCounts
from ruletree.model.sums.stated_risks import StatedRisk
from ruletree.outcomes.outcome import Outcome

if TYPE_CHECKING:
    from ruletree.model.sums.scorecard import Scorecard


def checked_fields(card: "Scorecard") -> dict[str, object]:
    """The card's fields as Python's own types, less the figures that are not its own."""
    schema = card.schema
    target = card.target
    if not (isinstance(schema, Schema) and isinstance(target, Outcome)):
        raise RuletreeError("A scorecard needs the schema and the target of a fitted model.")
    if len(target.classes) != 2:
        found = f"has {len(target.classes)}" if target.classes else "is a number"
        raise RuletreeError(f"A scorecard needs two classes, but {target.name!r} {found}.")
    positive = target.code(plain_label(card.pos_label, "pos_label"))
    points = tuple(map(_checked_points, _listed(card.points, "points")))
    given_rules = _listed(card.rules, "rules")
    if len(given_rules) != len(points):
        raise RuletreeError(
            f"A scorecard needs points for each rule, but has {plural(len(given_rules), 'rule')} "
            f"and points for {len(points)}."
        )
    rules = []
    for number, (rule, worth) in enumerate(zip(given_rules, points, strict=True), 1):
        speaks_for = target.classes[positive if worth >= 0 else 1 - positive]
        try:
            rules.append(_checked_rule(rule, speaks_for, schema, target))
        except RuletreeError as error:
            raise RuletreeError(f"Rule {number}: {error}") from None
    # The hash is part of the file format. The order of the rules changes no total.
    hashes = [rule_fingerprint(rule, schema, target) for rule in rules]
    scored = ascii((sorted(zip(hashes, points, strict=True)), positive))
    return {
        "rules": tuple(rules),
        "points": points,
        "pos_label": target.classes[positive],
        "cut_off": _whole_number(card.cut_off, "A scorecard's cut-off"),
        **_checked_risks(card),
        "prevalence": _checked_prevalence(card.prevalence),
        "counts": _valid_counts(card.counts, scored),
        "fidelity_counts": _valid_counts(card.fidelity_counts, scored),
    }


def _listed(given: object, what: str) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise RuletreeError(f"A scorecard needs a list of {what}, not {given!r}.")
    return list(given)


def _whole_number(value: object, what: str) -> int:
    number = finite_number(value, what)
    if not (number.is_integer() and abs(number) <= 2**53):
        raise RuletreeError(f"{what} must be a whole number, not {value!r}.")
    return int(number)


def _checked_points(value: object) -> int:
    points = _whole_number(value, "A rule's points")
    if abs(points) > MAX_POINTS:
        raise RuletreeError(f"A rule has {points:,} points, past the limit of ±{MAX_POINTS:,}.")
    return points


def _checked_risks(card: "Scorecard") -> dict[str, object]:
    stated = [_checked_stated(line) for line in _listed(card.stated_risks, "stated risks")]
    if card.intercept is None and card.slope is None:
        return {"stated_risks": tuple(sorted(stated, key=lambda line: line.ends))}
    if stated:
        raise RuletreeError("A scorecard has stated risks or an intercept and a slope, not both.")
    return {
        "intercept": finite_number(card.intercept, "A scorecard's intercept"),
        "slope": _checked_slope(card.slope),
        "stated_risks": (),
    }


def _checked_stated(line: object) -> StatedRisk:
    if not (isinstance(line, tuple | list) and len(line) == 3):
        raise RuletreeError(f"A stated risk is a low total, a high total and a risk, not {line!r}.")
    low, high = (None if end is None else _whole_number(end, "A total") for end in line[:2])
    return StatedRisk(low, high, finite_number(line[2], "A stated risk"))


def _checked_slope(value: object) -> float:
    slope = finite_number(value, "A scorecard's slope")
    if slope <= 0:
        raise RuletreeError(f"A scorecard's slope must be positive, not {value!r}.")
    return slope


def _checked_prevalence(value: object) -> float | None:
    if value is None:
        return None
    prevalence = finite_number(value, "prevalence")
    if not 0 < prevalence < 1:
        raise RuletreeError(f"prevalence must be between 0 and 1, not {value!r}.")
    return prevalence


def _checked_rule(rule: object, speaks_for: Label, schema: Schema, target: Outcome) -> Rule:
    if not isinstance(rule, Rule):
        raise RuletreeError(f"Expected a Rule, not {type(rule).__name__}.")
    if not rule.conditions:
        raise RuletreeError("It has no conditions. Move the cut-off and the intercept instead.")
    conditions = tuple(condition.suited_to(schema) for condition in rule.conditions)
    suited = rule.with_checked(conditions=conditions, prediction=speaks_for)
    # No rule takes rows from another, so each is counted as the first of a list would be.
    (checked,) = with_valid_evidence([suited], schema, target)
    check_rule_evidence(checked.evidence, schema, target)
    return checked


def _valid_counts(counts: object, scored: str) -> TotalCounts | None:
    """The counts, tied to the `scored` rules and points, or None if they belong to others."""
    if counts is None:
        return None
    if not isinstance(counts, TotalCounts):
        raise RuletreeError(f"A scorecard's counts cannot be a {type(counts).__name__}.")
    content = ascii((scored, counts.totals, counts.rows, counts.events))
    fingerprint = sha256(content.encode()).hexdigest()[:FINGERPRINT_LENGTH]
    if counts.fingerprint not in (None, fingerprint):
        return None
    return counts.tied_to(fingerprint)
