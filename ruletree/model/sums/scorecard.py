"""The scorecard: rules with integer points, whose total gives a risk and a decision."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from hashlib import sha256
from itertools import groupby
from math import ceil, inf, log, nan
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, quietly, warn
from ruletree._base.intervals import Estimate, estimate_columns
from ruletree._base.wording import (
    Label,
    count_text,
    label_text,
    risk_percent,
)
from ruletree.columns.column import finite_number, plain_label
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.form import check_note, short_hash
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.rule import Addend, Rule
from ruletree.model.rules.evidence import (
    FINGERPRINT_LENGTH,
    check_rule_evidence,
    rule_fingerprint,
    with_valid_evidence,
)
from ruletree.model.sums.card import (
    CONTRAST_NOTE,
    MAX_TABLE_LINES,
    Card,
    TotalsTable,
    check_parts,
    listed,
    points_text,
    span_text,
    whole_number,
    whole_points,
)
from ruletree.model.sums.card_tables import (
    StatedRisk,
    TotalCounts,
    TotalLine,
    check_stated_risks,
    possible_totals,
    stated_places,
)
from ruletree.model.sums.sum import Link
from ruletree.outcomes.classes.outcome import classes_note
from ruletree.outcomes.fidelity import Fidelity
from ruletree.outcomes.outcome import Outcome

NO_RISKS_NOTE = (
    "This card states no risks and has none from any rows, so it has no probabilities, and the "
    "class that it decides is given 1. That is not a measured risk."
)
STATED_NOTE = "The risks are stated by the card's authors, and were not measured here."
UNMEASURED_NOTE = "This card was not counted on any rows, so its risks are not measured ones."
IMITATION_NOTE = (
    "In an imitation, risks follow the real model's probabilities and rates count its "
    "decisions. Neither is of real outcomes."
)
SAFER_NOTE = "A higher total is safer."
LEFT_ROWS_NOTE = "The table counts the rows that no knock-out takes."
_FEW_LINES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard(Card):
    """Rules with points. A row's total is the sum of the points of every rule that it matches.

    The total alone gives the risk, `1 / (1 + exp(-(intercept + slope * total)))`, and the decision.
    A written card may have `stated_risks` in place of that curve, or no risks at all.
    The card checks itself when it is made. A rule whose conditions have changed since it was
    counted loses its evidence, and any change to the rules or the points drops `counts`.

    Attributes:
        rules: Each has the evidence of all the training rows that match it. Its prediction is the
            class that its points speak for.
        points: A whole number for each rule, which may be negative.
        missing_points: By column, the points that a missing or unknown value adds. They stand
            beside the rules, and are not counted in `n_conditions`.
        pos_label: The class whose risk the card gives.
        cut_off: The least total that is decided as `pos_label`, or if `higher_is_safer` as the
            other class.
        base_points: The total of a row to which no line applies.
        higher_is_safer: Whether the total is a score, which falls as the risk rises.
        knockouts: Rules that give `pos_label` whatever the total. The first that matches decides,
            with the risk in its own evidence. The other rules are counted on the rows left.
        intercept: The log odds of `pos_label` at a total of 0. None without a curve.
        slope: What one point adds to the log odds. It is negative only if `higher_is_safer`.
        stated_risks: The `low` and `high` total and the `risk` of each line that a text stated.
        prevalence: The share of `pos_label` that the risks were corrected to, if any.
        counts: The training `rows` and `events` at each of the `totals` that occurred, or None.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> rules = rt.to_rules(rt.TreeClassifier().fit(X, y))
        >>> card = rt.Scorecard(
        ...     [rules[1]], [3], rules.schema, rules.target,
        ...     pos_label="yes", cut_off=2, intercept=-1.5, slope=1.0,
        ... )
        >>> card.total({"age": [30, 65]}).tolist(), card.predict({"age": [30, 65]}).tolist()
        ([0, 3], ['no', 'yes'])

    References:
        L. M. Sullivan, J. M. Massaro and R. B. D'Agostino, "Presentation of multivariate data for
        clinical use: the Framingham Study risk score functions", Statistics in Medicine 23, 2004.
    """

    rules: tuple[Rule, ...]
    points: tuple[int, ...]
    schema: Schema
    target: Outcome
    _: KW_ONLY
    pos_label: Label
    cut_off: int
    missing_points: Mapping[str, int] = field(default_factory=dict)
    intercept: float | None = None
    slope: float | None = None
    stated_risks: tuple[StatedRisk, ...] = ()
    prevalence: float | None = None
    counts: TotalCounts | None = field(default=None, compare=False)
    fidelity_counts: TotalCounts | None = field(default=None, compare=False)
    """For an imitation: held-out rows by total, and how many the real model gave `pos_label`."""
    curve: Literal["logistic", "cloglog"] = "logistic"
    """The shape of the risk curve. It is "cloglog" where a survival card was given a cut-off."""
    base_points: int = 0
    higher_is_safer: bool = False
    knockouts: tuple[Rule, ...] = ()

    def __post_init__(self) -> None:
        check_parts(self.schema, self.target)
        if len(classes := self.target.classes) != 2:
            found = f"has {len(classes)}" if classes else f"is {self.target.kind_text}"
            raise RuletreeError(f"A scorecard needs two classes, but {self.target.name!r} {found}.")
        own = vars(self)  # The card is frozen. Its fields become Python's own types, to be saved.
        own["pos_label"] = self.target.checked(plain_label(self.pos_label, "pos_label"))
        own["target"] = replace(self.target, pos_label=self.pos_label)
        self._check_rules(whole_points)
        own["cut_off"] = whole_number(self.cut_off, "A scorecard's cut-off")
        own["base_points"] = whole_number(self.base_points, "A scorecard's base")
        self._check_risks()
        self._check_knockouts()
        scored = ascii((self._scoring(), self.event_code))  # This is part of the file format.
        if self.base_points or self.knockouts:
            hashes = [rule_fingerprint(rule, self.schema, self.target) for rule in self.knockouts]
            scored += ascii((self.base_points, hashes))
        for name in "counts", "fidelity_counts":
            own[name] = _valid_counts(own[name], scored)

    def _speaks_for(self, points: float) -> Label:
        return self.high_label if points >= 0 else self.low_label

    def _check_knockouts(self) -> None:
        rules = []
        for number, rule in enumerate(listed(self.knockouts, "knock-outs"), 1):
            if not (
                isinstance(rule, Rule) and rule.conditions and rule.prediction == self.pos_label
            ):
                raise RuletreeError(
                    f"Knock-out {number} must be a rule that gives {label_text(self.pos_label)}, "
                    "the class of the card's risk (its pos_label)."
                )
            conditions = tuple(condition.suited_to(self.schema) for condition in rule.conditions)
            rules.append(rule.with_checked(conditions=conditions, prediction=self.pos_label))
        vars(self)["knockouts"] = tuple(with_valid_evidence(rules, self.schema, self.target))
        for rule in self.knockouts:
            check_rule_evidence(rule.evidence, self.schema, self.target)
        if self.knockouts:
            vars(self)["target"] = replace(self.target, is_shrunk=True)

    def _check_risks(self) -> None:
        own = vars(self)
        stated = map(_checked_stated, listed(self.stated_risks, "stated risks"))
        own["stated_risks"] = tuple(sorted(stated, key=lambda line: line.ends))
        if self.intercept is not None or self.slope is not None:
            if self.stated_risks:
                raise RuletreeError(
                    "A scorecard has stated risks or an intercept and a slope, not both."
                )
            own["intercept"] = finite_number(self.intercept, "A scorecard's intercept")
            if self.direction * (slope := finite_number(self.slope, "A scorecard's slope")) <= 0:
                sign = "negative" if self.higher_is_safer else "positive"
                raise RuletreeError(f"A scorecard's slope must be {sign}, not {self.slope!r}.")
            own["slope"] = slope
        if self.prevalence is not None:
            if not 0 < (prevalence := finite_number(self.prevalence, "prevalence")) < 1:
                raise RuletreeError(f"prevalence must be between 0 and 1, not {self.prevalence!r}.")
            own["prevalence"] = prevalence
        if self.stated_risks and self.higher_is_safer:
            raise RuletreeError("Stated risks are for the class that a high total gives.")
        if self.stated_risks:
            check_stated_risks(self.stated_risks, possible_totals(self))

    @property
    def fidelity(self) -> Fidelity | None:
        """The fidelity of a card from `extract_rules` to the real model. Others have None."""
        counts = self.fidelity_counts
        if counts is None:
            return None
        tallies = self._by_class(np.array(counts.events), np.subtract(counts.rows, counts.events))
        predictions = self.labels_of(np.array(counts.totals))
        return self.target.fidelity(pd.Index(counts.totals, name="total"), predictions, tallies)

    def risk_of(self, totals: ArrayLike) -> np.ndarray:
        """Return the probability of `pos_label` at each of these totals.

        A card without risks gives 1 where it decides that class, and else 0.
        """
        totals = np.asarray(totals)
        if self.stated_risks:
            risks = np.array([stated.risk for stated in self.stated_risks])
            return risks[stated_places(self.stated_risks, totals)]
        if self.risk_link is None:
            return ((totals >= self.cut_off) != self.higher_is_safer).astype(float)
        return self.risk_link.risks(totals)

    def totals_table(self) -> pd.DataFrame:
        """Return a line for each total: its risk and its decision, beside the training figures."""
        records = []
        for total in possible_totals(self):
            line = _total_line(self, [total])
            risk = line.low_risk if self.has_risks else nan
            risk_name = "stated_risk" if self.stated_risks else "risk"
            record = {"total": total, risk_name: risk, "prediction": line.decision}
            if self.is_counted:
                record |= {"training_rows": line.rows, "training_events": line.events}
                record |= estimate_columns({"training_rate": line.rate})
            if self.target.imitates:
                record["imitation_of"] = self.target.imitates
            records.append(record)
        return pd.DataFrame(records).set_index("total")

    # The rest is for ruletree's own packages.

    @cached_property
    def link(self) -> Link:  # type: ignore[override]
        """The link that compares the total with the cut-off. Risks come from `risk_of` instead."""
        return Link("logistic", (float(self.base_points),), cut_off=self.cut_off)

    @cached_property
    def risk_link(self) -> Link | None:
        """The link from the total to the risk, if the card has a curve."""
        if self.intercept is None or self.slope is None:
            return None
        return Link(self.curve, (0.0,), steepness=self.slope, intercept=self.intercept)

    @property
    def positive_code(self) -> int:
        return self.target.code(self.high_label)

    @property
    def event_code(self) -> int:
        return self.target.code(self.pos_label)

    @property
    def neg_label(self) -> Label:
        return self.target.classes[1 - self.event_code]

    @property
    def direction(self) -> int:
        """1 if the risk rises with the total, and -1 if it falls."""
        return -1 if self.higher_is_safer else 1

    @property
    def high_label(self) -> Label:
        """The class of a total from the cut-off on."""
        return self.neg_label if self.higher_is_safer else self.pos_label

    @property
    def low_label(self) -> Label:
        return self.pos_label if self.higher_is_safer else self.neg_label

    @cached_property
    def addends(self) -> Sequence[Addend]:
        """For proofs and reasons, a knock-out is worth more points than all others can undo."""
        reach = sum(abs(points) for _, points in self.point_addends)
        worth = self.direction * (2 * reach + abs(self.cut_off - self.base_points) + 1)
        return [*self.point_addends, *(Addend(rule, worth) for rule in self.knockouts)]

    def totals(self, rows: Rows) -> np.ndarray:
        totals = np.full(len(rows), self.base_points, np.int64)
        for rule, points in self.point_addends:
            totals += int(points) * rule.matches(rows, self.schema)
        return totals

    def score_name(self, index: int = 0, positive: int = 1) -> str:
        name = super().score_name()
        worth = points_text(self.addends[-1].value) if self.knockouts else ""
        return f"{name}, with a knock-out as {worth}" if worth else name

    @cached_property
    def knockout_outputs(self) -> np.ndarray:
        """The probabilities of the classes by each knock-out."""
        outputs = [self.target.output_of(own.prediction, own.evidence) for own in self.knockouts]
        risks = np.reshape(outputs, (-1, 2))[:, self.event_code]
        return self._by_class(risks, 1 - risks)

    def _within(self, schema: Schema) -> Self:
        knockouts = tuple(rule.within(schema) for rule in self.knockouts)
        return super()._within(schema).replaced(knockouts=knockouts)

    @property
    def has_risks(self) -> bool:
        return self.slope is not None or bool(self.stated_risks)

    @property
    def is_counted(self) -> bool:
        return self.counts is not None

    def outputs(self, rows: Rows) -> np.ndarray:
        if not self.has_risks:
            warn(NO_RISKS_NOTE)
        outputs = self.outputs_of(self.totals(rows))
        if (numbers := self.knockout_numbers(rows)).any():
            outputs[numbers > 0] = self.knockout_outputs[numbers[numbers > 0] - 1]
        return outputs

    def outputs_and_predictions(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        if not self.knockouts:
            return super().outputs_and_predictions(rows)
        return quietly(self.outputs, rows), self.predict_rows(rows)

    def outputs_of(self, scores: np.ndarray) -> np.ndarray:
        risks = self.risk_of(np.ravel(scores))
        return self._by_class(risks, 1 - risks)

    def _by_class(self, positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
        """Stack values for `pos_label` and for the other class as two columns, in class order."""
        return np.column_stack([negative, positive] if self.event_code else [positive, negative])

    def renamed(self, labels: ColumnLabels, **others: Any) -> Self:
        return super().renamed(
            labels,
            pos_label=labels.outcome(self.pos_label),
            knockouts=tuple(rule.renamed(labels) for rule in self.knockouts),
            # Copies, which are not tied to the classes' own names.
            counts=self.counts and replace(self.counts),
            fidelity_counts=self.fidelity_counts and replace(self.fidelity_counts),
        )

    @property
    def meaning(self) -> str:
        positive, negative = map(self.target.prediction_text, (self.high_label, self.low_label))
        totals, cut_off = possible_totals(self), self.cut_off
        text = f"Cut-off: a total of {cut_off} or more gives {positive}, and less gives {negative}."
        if totals[0] < cut_off <= totals[-1] or self.knockouts:
            return text
        only = self.high_label if totals[0] >= cut_off else self.low_label
        return f"{text} So every row gets {label_text(only)}."

    def total_text(self, total: Any) -> str:
        side = "reaches" if total >= self.cut_off else "is below"
        text = f"Total, which {side} the cut-off of {self.cut_off}."
        if not self.has_risks:
            return text
        risk = risk_text(float(self.risk_of(total)), self)
        kind = "stated risk" if self.stated_risks else "risk"
        return f"{text} The {kind} of {self.target.prediction_phrase(self.pos_label)} is {risk}."

    def table(self, max_lines: int = MAX_TABLE_LINES) -> TotalsTable:
        positive = self.target.prediction_phrase(self.pos_label)
        lines = total_lines(self, max_lines)
        header = ["Total", f"{'Stated risk' if self.stated_risks else 'Risk'} of {positive}"]
        header.append("Decision")
        if self.is_counted:
            source = "Queried" if self.target.imitates else "Training"
            rows = f"{self.target.row_noun.capitalize()}s"
            header += [rows, f"Of them {positive}", f"{source} rate (95% interval)"]
        cells = [self._cells(line)[: len(header)] for line in lines]
        risks = [line.high_risk for line in lines] if self.has_risks else []
        highs = [line.high for line in lines]
        return TotalsTable("From total to risk", header, cells, (2, 5), risks, highs)

    def _cells(self, line: TotalLine) -> list[str]:
        risk = span_text(risk_text(line.low_risk, self), risk_text(line.high_risk, self))
        cells = [span_text(line.low, line.high), risk if self.has_risks else "n/a"]
        counts = map(count_text, (line.rows, line.events))
        return [*cells, label_text(line.decision), *counts, f"{line.rate:.1%}"]

    @property
    def notes(self) -> list[str]:
        notes = super().notes
        if self.higher_is_safer:
            halving = f"{log(2) / -self.slope:.4g}" if self.slope else None
            notes.append(
                SAFER_NOTE + (f" {halving} points more halve the odds." if halving else "")
            )
        if self.knockouts and self.is_counted:
            notes.append(LEFT_ROWS_NOTE)
        if self.risk_link:
            notes.append(f"Risk = {self.risk_link.formula}.")
        if self.prevalence is not None:
            notes.append(
                f"Risks and rates are corrected to a prevalence of {100 * self.prevalence:g}%."
            )
        if self.stated_risks:
            notes.append(STATED_NOTE)
        elif not self.has_risks:
            notes.append(NO_RISKS_NOTE)
        elif not self.is_counted:
            notes += [UNMEASURED_NOTE] * (self.curve == "logistic")
        elif self.target.imitates:
            notes.append(IMITATION_NOTE)
        elif any(line.conditions for line in self.lines):
            notes.append(CONTRAST_NOTE)
        return notes

    @property
    def _hashed_texts(self) -> list[str]:
        texts = [label_text(self.pos_label), label_text(self.neg_label)]  # No cut-off moves a risk.
        texts += [f"{self.base_points} {self.direction}"] * (
            self.base_points != 0 or self.higher_is_safer
        )
        return texts + [conjunction_text(rule.conditions) for rule in self.knockouts]

    def _blocks(self) -> list[list[str]]:
        meaning, table, notes = super()._blocks()
        stated = [f"RISK {s.totals_text}: {risk_text(s.risk, self)}" for s in self.stated_risks]
        if isinstance(self.pos_label, float):
            notes.append(classes_note(self.target.classes))
        if self.is_counted or self.risk_link:
            notes.append(check_note(self.lines_hash, card_figures_hash(self, table)))
        return [meaning, stated, table, notes]


def _checked_stated(line: object) -> StatedRisk:
    if not (isinstance(line, tuple | list) and len(line) == 3):
        raise RuletreeError(f"A stated risk is a low total, a high total and a risk, not {line!r}.")
    low, high = (None if end is None else whole_number(end, "A total") for end in line[:2])
    return StatedRisk(low, high, finite_number(line[2], "A stated risk"))


def _valid_counts(counts: object, scored: str) -> TotalCounts | None:
    """Return the counts fingerprinted for these rules and points, or None if they are stale."""
    if counts is None:
        return None
    if not isinstance(counts, TotalCounts):
        raise RuletreeError(f"A scorecard's counts cannot be a {type(counts).__name__}.")
    content = ascii((scored, counts.totals, counts.rows, counts.events))
    fingerprint = sha256(content.encode()).hexdigest()[:FINGERPRINT_LENGTH]
    if counts.fingerprint not in (None, fingerprint):
        return None
    return counts.tied_to(fingerprint)


def total_lines(card: Scorecard, max_lines: int = MAX_TABLE_LINES) -> list[TotalLine]:
    """Return the table from total to risk for a reader. No line spans the cut-off.

    In a long table, the totals beyond those of the training rows share one line at each end.
    """
    totals = possible_totals(card)
    lowest, highest = totals[0], totals[-1]
    if card.higher_is_safer and card.slope:  # A scaled card has hundreds of totals, each rare.
        max_lines = min(max_lines, _FEW_LINES)
    if card.counts and len(totals) > _FEW_LINES:
        lowest, highest = card.counts.totals[0], card.counts.totals[-1]
    n_inside = sum(lowest <= total <= highest for total in totals)
    width = ceil((highest - lowest + 1) / max_lines) if n_inside > max_lines else 1

    def band_of(total: int) -> tuple[bool, float]:
        step = (total - card.cut_off) // width
        return total >= card.cut_off, -inf if total < lowest else inf if total > highest else step

    return [_total_line(card, list(band)) for _, band in groupby(totals, band_of)]


def _total_line(card: Scorecard, totals: Sequence[int]) -> TotalLine:
    low, high = totals[0], totals[-1]
    low_risk, high_risk = card.risk_of([low, high]).tolist()
    decision = card.high_label if low >= card.cut_off else card.low_label
    figures = 0.0, 0.0, Estimate()
    if card.counts:
        figures = card.counts.between(
            low, high, _counted_prevalence(card), card.target.has_sampling_weights
        )
    return TotalLine(low, high, low_risk, high_risk, decision, *figures)


def _counted_prevalence(card: Scorecard) -> float | None:
    """Return the card's prevalence among the rows that no knock-out takes."""
    if card.prevalence is None or card.counts is None or not card.knockouts:
        return card.prevalence
    events = sum(card.counts.events)
    left = np.array([sum(card.counts.rows) - events, events])
    taken = sum(np.array(own.evidence.counts or (0, 0)) for own in card.knockouts)
    shares = left / (left + np.array(taken)[:: 1 if card.event_code else -1])
    kept = shares * [1 - card.prevalence, card.prevalence]
    return float(kept[1] / kept.sum())


def risk_text(risk: float, card: Scorecard) -> str:
    """Write a risk as a percentage: a stated one in full, and a fitted one never as 0% or 100%."""
    if card.stated_risks:
        return f"{Decimal(repr(risk)).scaleb(2):f}%"
    return risk_percent(risk)


def card_figures_hash(card: Scorecard, table: Iterable[str]) -> str:
    """Hash the card's risk curve and the printed lines of its table of totals."""
    prevalence = f"{100 * (card.prevalence or 0):g}"
    return short_hash(
        [
            str(card.risk_link and card.risk_link.formula),
            prevalence,
            *" ".join([*table, *card.knockout_texts]).split(),
        ]
    )
