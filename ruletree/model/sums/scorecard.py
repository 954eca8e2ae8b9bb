"""The scorecard: rules with integer points, whose total gives a risk and a decision."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from hashlib import sha256
from itertools import groupby
from math import ceil, exp, inf, nan
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.intervals import Estimate, estimate_columns
from ruletree._base.limits import MAX_POINTS
from ruletree._base.tables import Table
from ruletree._base.wording import (
    Label,
    aligned_lines,
    count_text,
    exact_text,
    label_text,
    name_text,
    one_line,
    plural,
)
from ruletree.columns.column import finite_number, plain_label
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.form import MadeOfRules, check_note, condition_notes, short_hash
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import Explanation
from ruletree.model.core.rule import Addend, Rule
from ruletree.model.rules.evidence import (
    FINGERPRINT_LENGTH,
    check_rule_evidence,
    rule_fingerprint,
    with_valid_evidence,
)
from ruletree.model.sums.card_tables import (
    Line,
    StatedRisk,
    TotalCounts,
    TotalLine,
    card_items,
    check_stated_risks,
    possible_totals,
    stated_places,
)
from ruletree.model.sums.sum import Link, Sum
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
EMPTY_NOTE = (
    "The card is empty: allowing for how many were tried, no condition beat chance. More rows or "
    "fewer columns may find one. Or write a score from what is known, and count it."
)
CONTRAST_NOTE = "If the training rows also chose the rules, expect less contrast on new rows."

_MAX_EXPONENT = 709
_FEW_LINES = 20
_MAX_LINES = 60  # About a page. Beyond it, neighbouring totals share a line.


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard(MadeOfRules, Sum):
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
        pos_label: The class whose risk rises with the total.
        cut_off: The least total that is decided as `pos_label`.
        intercept: The log odds of `pos_label` at a total of 0. None without a curve.
        slope: What one point adds to the log odds. It is positive, or None without a curve.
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
    description = "a scorecard"

    def __post_init__(self) -> None:
        if not (isinstance(self.schema, Schema) and isinstance(self.target, Outcome)):
            raise RuletreeError("A scorecard needs the schema and the target of a fitted model.")
        if len(classes := self.target.classes) != 2:
            found = f"has {len(classes)}" if classes else f"is {self.target.kind_text}"
            raise RuletreeError(f"A scorecard needs two classes, but {self.target.name!r} {found}.")
        own = vars(self)  # The card is frozen. Its fields become Python's own types, to be saved.
        own["pos_label"] = self.target.checked(plain_label(self.pos_label, "pos_label"))
        own["target"] = replace(self.target, pos_label=self.pos_label)
        own["points"] = tuple(map(_checked_points, _listed(self.points, "points")))
        rules = _listed(self.rules, "rules")
        if len(rules) != len(self.points):
            raise RuletreeError(
                f"A scorecard needs points for each rule, but has {plural(len(rules), 'rule')} "
                f"and points for {len(self.points)}."
            )
        own["rules"] = tuple(map(self._checked_rule, rules, range(len(rules))))
        own["missing_points"] = self._checked_missing_points()
        own["cut_off"] = _whole_number(self.cut_off, "A scorecard's cut-off")
        self._check_risks()
        # The hash is part of the file format. The order of the rules changes no total.
        hashes = [rule_fingerprint(rule, self.schema, self.target) for rule in self.all_rules]
        points = [worth for _, worth in self.addends]
        scored = ascii((sorted(zip(hashes, points, strict=True)), self.positive_code))
        for name in "counts", "fidelity_counts":
            own[name] = _valid_counts(own[name], scored)

    def _checked_rule(self, rule: object, index: int) -> Rule:
        """Return the rule validated, predicting the class its points favour, less stale counts."""
        schema, target = self.schema, self.target
        try:
            if not isinstance(rule, Rule):
                raise RuletreeError(f"Expected a Rule, not {type(rule).__name__}.")
            if not rule.conditions:
                raise RuletreeError(
                    "It has no conditions. Move the cut-off and the intercept instead."
                )
            conditions = tuple(condition.suited_to(schema) for condition in rule.conditions)
            speaks_for = self.pos_label if self.points[index] >= 0 else self.neg_label
            suited = rule.with_checked(conditions=conditions, prediction=speaks_for)
            # No rule takes rows from another, so each is counted as the first of a list would be.
            (checked,) = with_valid_evidence([suited], schema, target)
            check_rule_evidence(checked.evidence, schema, target)
        except RuletreeError as error:
            raise RuletreeError(f"Rule {index + 1}: {error}") from None
        return checked

    def _checked_missing_points(self) -> dict[str, int]:
        given, positions = self.missing_points, self.schema.positions
        if not isinstance(given, Mapping):
            raise RuletreeError(f"missing_points must map columns to points, not be {given!r}.")
        for name in given.keys() - positions.keys():
            raise unknown_name_error("column", name, positions)
        # Points for a column whose last rule was taken off the card would be hard to notice.
        tested = {condition.column for rule in self.rules for condition in rule.conditions}
        checked = {name: _checked_points(given[name]) for name in sorted(tested & given.keys())}
        return {name: points for name, points in checked.items() if points}

    def _check_risks(self) -> None:
        own = vars(self)
        stated = map(_checked_stated, _listed(self.stated_risks, "stated risks"))
        own["stated_risks"] = tuple(sorted(stated, key=lambda line: line.ends))
        if self.intercept is not None or self.slope is not None:
            if self.stated_risks:
                raise RuletreeError(
                    "A scorecard has stated risks or an intercept and a slope, not both."
                )
            own["intercept"] = finite_number(self.intercept, "A scorecard's intercept")
            if (slope := finite_number(self.slope, "A scorecard's slope")) <= 0:
                raise RuletreeError(f"A scorecard's slope must be positive, not {self.slope!r}.")
            own["slope"] = slope
        if self.prevalence is not None:
            if not 0 < (prevalence := finite_number(self.prevalence, "prevalence")) < 1:
                raise RuletreeError(f"prevalence must be between 0 and 1, not {self.prevalence!r}.")
            own["prevalence"] = prevalence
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

    def total(self, X: Table) -> np.ndarray:
        """Return each row's total of points, as whole numbers."""
        return self.totals(self.encode(X))

    def risk_of(self, totals: ArrayLike) -> np.ndarray:
        """Return the probability of `pos_label` at each of these totals.

        A card without risks gives 1 from its cut-off on, and 0 below it.
        """
        totals = np.asarray(totals)
        if self.stated_risks:
            risks = np.array([stated.risk for stated in self.stated_risks])
            return risks[stated_places(self.stated_risks, totals)]
        if self.intercept is None or self.slope is None:
            return (totals >= self.cut_off).astype(float)
        # NumPy's exp differs between processors in the last digit, and SciPy is slow to import.
        positions, log_odds = pd.factorize(np.ravel(self.intercept + self.slope * totals))
        risks = np.array([1 / (1 + exp(min(-value, _MAX_EXPONENT))) for value in log_odds.tolist()])
        return risks[positions].reshape(totals.shape)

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
        return Link("logistic", (0.0,), cut_off=self.cut_off)

    @cached_property
    def addends(self) -> Sequence[Addend]:
        addends = list(map(Addend, self.rules, self.points))
        for name, points in self.missing_points.items():
            is_missing = Condition(name, "is missing").suited_to(self.schema)
            speaks_for = self.pos_label if points > 0 else self.neg_label
            addends.append(Addend(Rule((is_missing,), speaks_for), points))
        return addends

    @property
    def listed_rules(self) -> Sequence[Rule]:
        return self.rules

    @property
    def positive_code(self) -> int:
        return self.target.code(self.pos_label)

    @property
    def has_whole_totals(self) -> bool:
        return True

    @property
    def neg_label(self) -> Label:
        return self.target.classes[1 - self.positive_code]

    @property
    def has_risks(self) -> bool:
        return self.slope is not None or bool(self.stated_risks)

    @property
    def is_counted(self) -> bool:
        return self.counts is not None

    def score_name(self, index: int = 0, positive: int = 1) -> str:
        return "total of points"

    def cause_texts(self, rows: Rows) -> list[str]:
        return [f"by a total of {total}" for total in self.totals(rows)]

    def totals(self, rows: Rows) -> np.ndarray:
        """Return the total of each encoded row."""
        return self.scores(rows)[:, 0].astype(np.int64)

    def outputs(self, rows: Rows) -> np.ndarray:
        if not self.has_risks:
            warn(NO_RISKS_NOTE)
        return super().outputs(rows)

    def outputs_of(self, scores: np.ndarray) -> np.ndarray:
        risks = self.risk_of(np.ravel(scores))
        return self._by_class(risks, 1 - risks)

    def _by_class(self, positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
        """Stack values for `pos_label` and for the other class as two columns, in class order."""
        return np.column_stack([negative, positive] if self.positive_code else [positive, negative])

    def renamed(self, labels: ColumnLabels) -> Self:
        return replace(
            self,
            rules=tuple(rule.renamed(labels) for rule in self.rules),
            missing_points={labels(name): own for name, own in self.missing_points.items()},
            schema=labels.shown_schema(self.schema),
            target=labels.shown_target(self.target),
            pos_label=labels.outcome(self.pos_label),
            # Copies, which are not tied to the classes' own names.
            counts=self.counts and replace(self.counts),
            fidelity_counts=self.fidelity_counts and replace(self.fidelity_counts),
        )

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> "ScorecardExplanation":
        return ScorecardExplanation(prediction, output, self, rows, row)

    def __str__(self) -> str:
        blocks = [[scorecard_heading(self)]]
        if self.rules:
            groups = [
                [(points_text(line.points), line.text) for line in item.lines]
                for item in card_items(self)
            ]
            blocks.append(_points_lines(groups))
        stated = [f"RISK {s.totals_text}: {risk_text(s.risk, self)}" for s in self.stated_risks]
        cells = [totals_header(self), *(total_cells(line, self) for line in total_lines(self))]
        table = aligned_lines(cells, left=(2, 5))
        notes = scorecard_notes(self)
        if isinstance(self.pos_label, float):
            notes.append(classes_note(self.target.classes))
        if self.is_counted or risk_formula(self):
            notes.append(check_note(card_hash(self), card_figures_hash(self, table)))
        blocks += [[cut_off_text(self)], *([stated] if stated else []), table, notes]
        if self.fidelity:
            blocks.append([str(self.fidelity)])
        return "\n\n".join(map("\n".join, blocks))

    __repr__ = __str__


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


def _checked_stated(line: object) -> StatedRisk:
    if not (isinstance(line, tuple | list) and len(line) == 3):
        raise RuletreeError(f"A stated risk is a low total, a high total and a risk, not {line!r}.")
    low, high = (None if end is None else _whole_number(end, "A total") for end in line[:2])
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


@dataclass(frozen=True, eq=False, repr=False)
class ScorecardExplanation(Explanation):
    """The points that add up to a row's total, which alone gives its risk and its decision."""

    model: Scorecard

    @cached_property
    def points(self) -> tuple[int, ...]:
        """The points of each rule if the row matches it, or 0. Then those of `missing_points`."""
        addends = self.model.addends
        return tuple(0 if self._failed(rule.conditions) else points for rule, points in addends)

    @property
    def total(self) -> int:
        """The sum of `points`."""
        return sum(self.points)

    @property
    def probabilities(self) -> dict[Label, float]:
        """The probability of each class. Empty for a card that has no risks."""
        return super().probabilities if self.model.has_risks else {}

    @property
    def warnings(self) -> list[str]:
        """The usual warnings, and one for each missing value that alone makes a rule fail."""
        missing_columns: dict[str, None] = {}
        for rule in self.model.rules:
            names = [condition.column for condition in self._failed(rule.conditions)]
            if all(self.values[name] is None for name in names):
                missing_columns |= dict.fromkeys(names)
        return super().warnings + [
            f"Column {name!r} is missing. With a value there, the total might differ."
            for name in missing_columns
        ]

    def applies(self, line: Line) -> bool:
        """Return whether the row earns the points of this line of the card."""
        return not self._failed(line.conditions)

    def values_text(self, line: Line) -> str:
        """Write the row's own values in the columns that a line tests."""
        names = dict.fromkeys(condition.column for condition in line.conditions)
        return "; ".join(map(self.value_text, names))

    def _failed(self, conditions: tuple[Condition, ...]) -> list[Condition]:
        schema, row = self.model.schema, self.rows.row(self.row)
        return [
            own
            for own in conditions
            if not own.passes(row[schema.positions[own.column]], schema[own.column])
        ]

    def _details(self) -> dict[str, Any]:
        card = self.model
        return {
            "total": self.total,
            "cut_off": card.cut_off,
            "pos_label": card.pos_label,
            "rules": [
                {
                    "rule": number if number <= len(card.rules) else None,
                    "conditions": conjunction_text(rule.conditions),
                    "points": points,
                }
                for number, (rule, points) in enumerate(card.addends, 1)
                if not self._failed(rule.conditions)
            ],
        }

    def lines(self) -> list[str]:
        card = self.model
        earned = []
        missed = []
        for item in card_items(card):
            for line in item.lines:
                text = f"{line.text}  (this row: {self.values_text(line)})"
                if self.applies(line):
                    earned.append((points_text(line.points), text))
                elif not (item.is_banded or line.is_for_missing):
                    missed.append(f"  {text}, worth {points_text(line.points)}")
        side = "reaches" if self.total >= card.cut_off else "is below"
        total = f"Total, which {side} the cut-off of {card.cut_off}."
        if card.has_risks:
            risk = risk_text(float(card.risk_of(self.total)), card)
            kind = "stated risk" if card.stated_risks else "risk"
            total += f" The {kind} of {label_text(card.pos_label)} is {risk}."
        lines = _points_lines([[*earned, (str(self.total), total)]])
        return [*lines, "Does not apply:", *missed] if missed else lines


# The pieces of a card's text, which its diagram, page and exports share.


def total_lines(card: Scorecard, max_lines: int = _MAX_LINES) -> list[TotalLine]:
    """Return the table from total to risk for a reader. No line spans the cut-off.

    In a long table, the totals beyond those of the training rows share one line at each end.
    """
    totals = possible_totals(card)
    lowest, highest = totals[0], totals[-1]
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
    decision = card.pos_label if low >= card.cut_off else card.neg_label
    figures = 0.0, 0.0, Estimate()
    if card.counts:
        figures = card.counts.between(low, high, card.prevalence, card.target.has_sampling_weights)
    return TotalLine(low, high, low_risk, high_risk, decision, *figures)


def points_text(points: int) -> str:
    """Write points with their sign, such as "+2", "0" or "-1"."""
    return f"{points:+d}" if points else "0"


def risk_text(risk: float, card: Scorecard) -> str:
    """Write a risk as a percentage: a stated one in full, and a fitted one never as 0% or 100%."""
    if card.stated_risks:
        return f"{Decimal(repr(risk)).scaleb(2):f}%"
    if risk < 0.0005:
        return "<0.1%"
    if risk >= 0.9995:
        return ">99.9%"
    return f"{risk:.1%}"


def risk_formula(card: Scorecard) -> str | None:
    if card.intercept is None or card.slope is None:
        return None
    return f"1 / (1 + exp(-({exact_text(card.intercept)} + {exact_text(card.slope)} * total)))"


def scorecard_heading(card: Scorecard) -> str:
    name = name_text(card.target.name)
    imitated = card.target.imitates
    notice = f"An imitation of {one_line(imitated)}, not the model itself. " if imitated else ""
    if not card.rules:
        return f"{notice}Scorecard for {name}, with no rules: every row has a total of 0."
    return f"{notice}Scorecard for {name}. Add the points of every line that applies."


def cut_off_text(card: Scorecard) -> str:
    """Write the sentence that gives the cut-off and the class on each side of it."""
    positive = card.target.prediction_text(card.pos_label)
    negative = card.target.prediction_text(card.neg_label)
    totals = possible_totals(card)
    text = (
        f"Cut-off: a total of {card.cut_off} or more gives {positive}, and less gives {negative}."
    )
    if totals[0] >= card.cut_off:
        return f"{text} So every row gets {label_text(card.pos_label)}."
    if totals[-1] < card.cut_off:
        return f"{text} So every row gets {label_text(card.neg_label)}."
    return text


def totals_header(card: Scorecard) -> list[str]:
    """Return the column headings of the table from total to risk."""
    positive = label_text(card.pos_label)
    risk = "Stated risk" if card.stated_risks else "Risk"
    header = ["Total", f"{risk} of {positive}", "Decision"]
    if not card.is_counted:
        return header
    source = "Queried" if card.target.imitates else "Training"
    rows = f"{card.target.row_noun.capitalize()}s"
    return [*header, rows, f"Of them {positive}", f"{source} rate (95% interval)"]


def total_cells(line: TotalLine, card: Scorecard) -> list[str]:
    total = _span(str(line.low), str(line.high))
    risk = _span(risk_text(line.low_risk, card), risk_text(line.high_risk, card))
    cells = [total, risk if card.has_risks else "n/a", label_text(line.decision)]
    if not card.is_counted:
        return cells
    return [*cells, count_text(line.rows), count_text(line.events), f"{line.rate:.1%}"]


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def scorecard_notes(card: Scorecard) -> list[str]:
    """Return the notes that a reader needs in order to apply the card, and to weigh its figures."""
    lines = [line for item in card_items(card) for line in item.lines]
    conditions = [condition for line in lines for condition in line.conditions]
    notes = condition_notes(conditions, card.schema)
    if formula := risk_formula(card):
        notes.append(f"Risk = {formula}.")
    if card.prevalence is not None:
        notes.append(
            f"Risks and rates are corrected to a prevalence of {100 * card.prevalence:g}%."
        )
    if card.stated_risks:
        notes.append(STATED_NOTE)
    elif not card.has_risks:
        notes.append(NO_RISKS_NOTE)
    elif not card.is_counted:
        notes.append(UNMEASURED_NOTE)
    elif card.target.imitates:
        notes.append(IMITATION_NOTE)
    elif conditions:
        notes.append(CONTRAST_NOTE)
    return notes


def _points_lines(groups: Sequence[Sequence[tuple[str, str]]]) -> list[str]:
    """Lay out points and texts under a header, with an empty line around a group of several."""
    lines = ["Points  Condition"]
    was_several = False
    for group in groups:
        is_several = len(group) > 1
        if (is_several or was_several) and len(lines) > 1:
            lines.append("")
        lines += [f"{points:>6}  {text}" for points, text in group]
        was_several = is_several
    return lines


def card_hash(card: Scorecard) -> str:
    """Hash the printed points and conditions. The cut-off is left out, as it changes no risk."""
    lines = [line for item in card_items(card) for line in item.lines if line.points]
    conditions = [condition for line in lines for condition in line.conditions]
    texts = sorted(f"{line.points} {line.text}" for line in lines)
    notes = sorted(condition_notes(conditions, card.schema))
    return short_hash([*texts, *notes, *map(label_text, (card.pos_label, card.neg_label))])


def card_figures_hash(card: Scorecard, table: Iterable[str]) -> str:
    """Hash the card's risk curve and the printed lines of its table of totals."""
    prevalence = f"{100 * (card.prevalence or 0):g}"
    return short_hash([str(risk_formula(card)), prevalence, *" ".join(table).split()])
