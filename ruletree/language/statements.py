"""Reading a text into a `ParsedText`: its rules or points, and what ruletree prints around them."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.limits import MAX_POINTS, MAX_WRITTEN_POINTS, MAX_WRITTEN_RULES
from ruletree._base.wording import Label, name_text, unescaped
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.schema import Schema
from ruletree.language.conditions import (
    Alternatives,
    ConditionReader,
    Conjunction,
    check_growth,
    counted_once,
)
from ruletree.language.cursor import (
    COMMENT,
    NUMBER,
    WHOLE,
    WORD_END,
    Cursor,
    compiled,
    number_of,
    plain_number,
    share_of,
)
from ruletree.language.vocabulary import GAP, Labels, Vocabulary, shortened
from ruletree.model.core.form import IS_NOT_NOTE, MISSING_NOTE
from ruletree.model.sums.card import CONTRAST_NOTE
from ruletree.model.sums.card_tables import StatedRisk
from ruletree.model.sums.lines import Line, Slope
from ruletree.model.sums.number_card import (
    MEANING,
    RANGES_HEADER,
    RANGES_NOTE,
    UNITS_NOTE,
    ErrorRange,
)
from ruletree.model.sums.scorecard import (
    IMITATION_NOTE,
    LEFT_ROWS_NOTE,
    NO_RISKS_NOTE,
    SAFER_NOTE,
    STATED_NOTE,
    UNMEASURED_NOTE,
)

_NAMES_OF_NAMELESS_TARGETS = ("class", "target", "prediction")
_NOT_WHOLE = "Points must be whole numbers. Multiply them all, and the cut-off."

# Statements, as people type them.
_S = r"[^\S\n]*+"
_NUMBERING = rf"(?:(?:rule{_S})?(?P<number>[0-9]{{1,9}})[.):]{_S})?"
_IF = rf"{_NUMBERING}(?:else{_S}if|elif|if){WORD_END}"
_POINTS = rf"(?:points?|pts?){WORD_END}"
_TOTAL_IS = (
    rf"(?:the )?(?:total|score){_S}(?P<sign>>=|=>|≥|>){_S}(?P<total>{WHOLE})"
    rf"(?=,?\s*then(?!\s*(?:add )?{NUMBER}{_S}{_POINTS}))"
)
_CUT_OFF = (
    rf"{_S}[:=]?{_S}(?:a total of |(?:total|score)?{_S}(?P<sign>>=|≥|>){_S})?(?P<total>{WHOLE})"
    rf"(?![.,][0-9])(?: {_POINTS})?(?: or more)?"
)
_RISK_TOTALS = (
    rf"(?P<first>{WHOLE})(?:{_S}(?:to|[-–]){_S}(?P<last>{WHOLE})"
    rf"|(?P<up>\+| or (?:more|above))|(?P<down> or (?:less|below)))?{_S}[:=]"
)
_BASE = rf"(?:base(?: value)?|start from){_S}:?(?={_S}[-+−–]?[0-9.,e+-]+{_S}(?:$|{COMMENT}))"
_PER_UNIT = r"(?:for )?(?:each|per)(?: unit of)? "
_FROM = rf"{GAP},?{_S}from {NUMBER}"
_HORIZON = rf"horizon{_S}[:=]?|The total gives the risk of .* (?=\S+\.{_S}$)"
_FIGURES = r"(?:Figures|Fidelity) on [0-9].*"
_LINE_OF_FIGURES = r".*(?:% \([0-9]|% of folds|n/a)"
_LOOKS_LIKE_A_RULE = (
    rf"(?:{_IF}|{WHOLE}\s).*(?:[<>=≤≥]|\b(?:is|in|between|then)\b)|cut-?off\b|risk {WHOLE}"
)

# A prediction, and the `Outcome.summary_text` in brackets after it: a figure, and then the rows.
_COUNT = r"[0-9][0-9,]*(?:\.[0-9]+)?(?:e-[0-9]+)?"
_SUMMARY = (
    r"\((?:not counted|no training rows|"
    rf"(?:(?:[a-z]+ ){{1,4}}(?P<figure>{_COUNT}|{NUMBER})(?: of|,) )?"
    rf"(?P<rows>{_COUNT}) (?P<noun>(?:weighted |effective )?training|queried) rows?"
    rf"(?:; probability (?P<percent>{NUMBER})%)?)\)"
)
_LIKE_A_SUMMARY = r"\([^()\n]{0,100}?\b(?:counted|training|queried|rows?\b)"  # Even if damaged.
_NEXT_RULE = rf"(?:otherwise|else|elif|if){WORD_END}"
_END = rf"{GAP}(?:$|[,;]|\.(?!\S)|{COMMENT}|{_LIKE_A_SUMMARY}|(?<=\s){_NEXT_RULE})"
_EQUALS = r"==?|≈|~"
_ANY_NAME = rf"(\w+(?:[./-]\w+| (?!{_NEXT_RULE})\w+)*+)[^\S\n]*(?={_EQUALS})"
_NOT_ONE_CLASS = re.compile(r"(?i)[<>=≤≥(]|\s(?:and|or|then|unless|except|when)(?:\s|$)")

# The lines that ruletree prints around its rules.
_HEADING = re.compile(
    r"(?:An imitation of (?P<imitated>.{1,500}?), not the model itself\. )?"
    r"(?:[0-9,]+ rules? for (?P<list>.*), with [0-9,]+ conditions?\. The first rule that matches "
    r"decides|No rules for (?P<default>.*): the default decides every row"
    r"|Scorecard for (?P<card>.*?)\. (?:The first knock-out that applies decides\. Otherwise )?"
    r"(?:[Ss]tart from (?P<base>\S+), and )?[Aa]dd (?:the points of )?every "
    rf"line that applies|Scorecard for (?P<empty>.*), with no rules: every row has a total of "
    rf"(?P<only>{NUMBER}))\."
)
_CHECK = r"Check ([0-9a-f]+)-([0-9a-f]+) ties the figures to these rules\."
_SENTENCES = (
    *(MISSING_NOTE, IS_NOT_NOTE, MEANING, UNITS_NOTE, RANGES_NOTE),
    *(NO_RISKS_NOTE, STATED_NOTE, UNMEASURED_NOTE, IMITATION_NOTE, CONTRAST_NOTE, LEFT_ROWS_NOTE),
)
_OF_A_NUMBER_CARD = rf"^{_S}(?:{_BASE}|{re.escape(MEANING)})".replace("\\ ", " ")
_OF_A_CUT_OFF = (
    rf"^{_S}(?:cut(?:-| )?off{_CUT_OFF}"
    rf"|if (?:the )?(?:total|score){_S}[>≥=].* then (?!.*{_POINTS}))"
)
_KNOCK_OUT = rf"knock(?:-| )?out(?: [0-9]{{1,9}})?{_S}:?{_S}if{WORD_END}"
_KNOWN_VALUES = "Known values of "
_WITHOUT_CONTENT = "|".join(
    [
        *(re.escape(text).replace("\\ ", " ").replace('"', '["“”]') for text in _SENTENCES),
        "(?:Points|Amount) Condition",
        r"Total Risk by .*(?:\n[^\S\n]*-?[0-9]+(?: to -?[0-9]+)? [<>]?[0-9.]+%.*)*",
        f"{_KNOWN_VALUES}.*",  # These lines were read first.
    ]
)
_ORDER = r"(, from low to high)?:"
_ITEM_END = rf"{GAP}(?:,|\.?[^\S\n]*(?:$|\s#))"
_RISK = r"[<>]?[0-9.]+%"
_TOTAL_LINE = (
    rf"(?P<low>-?[0-9]{{1,15}})(?: to (?P<high>-?[0-9]{{1,15}}))? (?:n/a|{_RISK}(?: to {_RISK})?) "
    rf"(?:\"(?:[^\"\n]|\"\")*+\"|'[^'\n]*'|\S+)(?: (?P<rows>{_COUNT}) (?P<events>{_COUNT}) \S.*)?"
    r"[^\S\n]*$"
)


@dataclass
class Printed:
    """What a printed model's heading, notes and risk table say. Empty for hand-written rules."""

    has_heading: bool = False
    target_name: str | None = None
    imitated: str | None = None
    classes: list[Label] = field(default_factory=list)
    unrounded: list[float] = field(default_factory=list)
    by_class: dict[str, list[tuple[float, ...]]] = field(default_factory=dict)
    """Each rule's figures for every class, under "rows by class" and "probabilities"."""
    curve: tuple[float, float] | None = None
    curve_shape: Literal["logistic", "cloglog"] = "logistic"
    base: float = 0.0
    error_ranges: list[ErrorRange] = field(default_factory=list)
    prevalence: float | None = None
    table_header: str = ""
    total_lines: list[re.Match[str]] = field(default_factory=list)
    rules_hash: str | None = None
    figures_hash: str | None = None

    def take_line(self, cursor: Cursor) -> bool:
        """Read the next line if it is a heading, a note or a table that ruletree prints."""
        if heading := _HEADING.match(cursor.text, cursor.next_word):
            self._take_heading(heading)
            cursor.at = heading.end()
        elif match := cursor.take(_CHECK):
            self.rules_hash, self.figures_hash = match.groups()
        elif cursor.take("Classes:"):
            self.classes = [cursor.take_any_label(_ITEM_END)]
            while cursor.take(","):
                self.classes.append(cursor.take_any_label(_ITEM_END))
        elif cursor.take("Unrounded predictions:"):
            self.unrounded = [cursor.take_number()]
            while cursor.take(","):
                self.unrounded.append(cursor.take_number())
        elif match := cursor.take(r"Each rule['’]s (rows by class|probabilities):(.*)"):
            by_rule = [re.findall(NUMBER, text) for text in match[2].split(",")]
            self.by_class[" ".join(match[1].lower().split())] = [
                tuple(map(number_of, texts)) for texts in by_rule
            ]
        elif match := cursor.take(
            rf"Risk = 1 (?:/ \(1 \+ exp\(-|(- exp\(-exp))\(({NUMBER}) ([-+] {NUMBER}) \* total\)+"
        ):
            self.curve = (number_of(match[2]), number_of("".join(match[3].split())))
            self.curve_shape = "cloglog" if match[1] else "logistic"
        elif cursor.take(" ".join(RANGES_HEADER)):
            while match := cursor.take(rf"({NUMBER}) ({NUMBER}) ({NUMBER}){_S}$"):
                total, low, high = map(number_of, match.groups())
                self.error_ranges.append((total, low, high))
        elif match := cursor.take(rf"Risks and rates are corrected to a prevalence of ({NUMBER})%"):
            self.prevalence = share_of(match[1])
        elif match := cursor.take("Total (?:Stated )?Risk of .*"):
            self.table_header = match[0]
            while line := cursor.take(_TOTAL_LINE):
                self.total_lines.append(line)
        else:
            return cursor.take(_WITHOUT_CONTENT) is not None
        return True

    def _take_heading(self, heading: re.Match[str]) -> None:
        self.has_heading = True
        if base := re.fullmatch(NUMBER, heading["base"] or heading["only"] or ""):
            self.base = number_of(base[0])
        self.imitated = heading["imitated"] and unescaped(heading["imitated"])
        name = heading["list"] or heading["default"] or heading["card"] or heading["empty"] or ""
        quoted = Cursor(name).take_quoted() if name.startswith(("'", '"')) else None
        self.target_name = unescaped(name if quoted is None else quoted)


class WrittenPrediction(NamedTuple):
    """A prediction as a text has it. `Outcome.read_prediction` says what it means."""

    value: Label
    at: int | None = None
    """The prediction's index in the text, for error messages."""
    is_number: bool = False
    """Whether it follows ≈, which no class does."""
    summary: re.Match[str] | None = None
    """The bracketed counts after the prediction, with "figure", "rows", "noun" and "percent"."""


class ParsedRule(NamedTuple):
    """One rule of a list. A written rule with OR gives several, which share its prediction."""

    conditions: Conjunction
    prediction: WrittenPrediction
    number: int | None = None
    """The number that the text puts before the rule."""


@dataclass
class ParsedText:
    """The parsed statements of a text, from which a model is built.

    A rule list has `rules` and a `default`. A scorecard has `lines`, and its `default` is the class
    for totals below the cut-off.
    """

    schema: Schema
    cursor: Cursor | None = None
    target_name: str | None = None
    rules: list[ParsedRule] = field(default_factory=list)
    default: WrittenPrediction | None = None
    lines: list[Line] = field(default_factory=list)
    cut_off: int | None = None
    positive: WrittenPrediction | None = None
    """The class for a total at or above the cut-off."""
    stated_risks: list[StatedRisk] = field(default_factory=list)
    adds_amounts: bool = False
    """Whether it is a card for a number, which has a base value and no cut-off."""
    base_value: float | None = None
    stand_ins: dict[str, float] = field(default_factory=dict)
    """By column, what a missing value counts as in a slope."""
    knockouts: list[ParsedRule] = field(default_factory=list)
    higher_is_safer: bool = False
    horizon: float | None = None
    """For a card for follow-up times, the time by which it gives the risk."""
    printed: Printed = field(default_factory=Printed)
    doubts: list[str] = field(default_factory=list)
    """The warnings to give, once this reading of the text is accepted."""
    n_conditions: int = 0

    @property
    def is_card(self) -> bool:
        has_setting = self.adds_amounts or (self.cut_off, self.horizon) != (None, None)
        return has_setting or bool(self.lines or self.stated_risks)

    @property
    def base(self) -> float:
        return self.printed.base if self.base_value is None else self.base_value

    @property
    def predictions(self) -> list[WrittenPrediction]:
        """All the predictions that the text names, with the default last."""
        listed = [
            *(rule.prediction for rule in (*self.knockouts, *self.rules)),
            self.positive,
            self.default,
        ]
        return [prediction for prediction in listed if prediction is not None]

    def add(self, part: ParsedRule | Line) -> None:
        """Add a rule or a line of points, within the limits on a text's size."""
        if isinstance(part, Line):
            self.lines.append(part)
        else:
            self.rules.append(part)
        self.n_conditions += len(part.conditions)
        check_growth(1, self.n_conditions)
        if len(self.rules) + len(self.lines) > MAX_WRITTEN_RULES:
            raise RuletreeError(f"There are more rules than the limit of {MAX_WRITTEN_RULES:,}.")

    def check_is_complete(self) -> None:
        """Raise an error if a list lacks its default, or a card what its total means."""
        if (self.knockouts or self.higher_is_safer) and self.cut_off is None:
            raise self.error('This is for a scorecard with a cut-off, as in "CUT-OFF 3 gives bad".')
        if self.is_card:
            names_classes = bool(self.predictions or self.stated_risks) or self.cut_off is not None
            if self.adds_amounts + (self.horizon is not None) + names_classes > 1:
                raise self.error(
                    "A scorecard is for classes, a number or follow-up times, not several."
                )
            if not self.adds_amounts and self.horizon is None and self.cut_off is None:
                raise self.error(
                    'A scorecard needs a cut-off, as in "CUT-OFF 3 gives bad". One for a number '
                    'needs a line such as "BASE 1000", and one for follow-up times "HORIZON 365".'
                )
        elif self.default is None:
            if not self.rules:
                raise RuletreeError('The text has no rules, such as "IF age < 18 THEN bad".')
            raise self.error('The rules need a last line for other rows, as in "OTHERWISE good".')

    def error(self, message: object, at: int | None = None) -> RuletreeError:
        """Make an error at a place in the text, by default its end."""
        if self.cursor is None:
            return RuletreeError(str(message))
        return self.cursor.error(message, len(self.cursor.text.rstrip()) if at is None else at)


class StatementReader:
    """A reader of a whole text, statement by statement.

    `classes` holds the classes of `y`, and `amounts` its values if numeric. Either may be empty.
    """

    def __init__(
        self,
        text: str,
        vocabulary: Vocabulary,
        target_name: str | None,
        classes: tuple[Label, ...],
        amounts: ArrayLike,
        horizon: float | None = None,
    ) -> None:
        self._cursor = Cursor(text)
        self._vocabulary = vocabulary
        self._classes = classes
        self._labels = Labels(Column("", ColumnKind.CATEGORY, classes))
        self._amounts = amounts
        self._conditions = ConditionReader(self._cursor, vocabulary)
        self._parsed = ParsedText(vocabulary.schema, self._cursor, target_name)
        has_base, has_cut_off = (
            compiled(own).search(self._cursor.text) for own in (_OF_A_NUMBER_CARD, _OF_A_CUT_OFF)
        )
        self._parsed.adds_amounts = bool(has_base and not has_cut_off)
        self._given_horizon = horizon
        self._n_points = 0

    def read(self, *, is_whole: bool = True) -> ParsedText:
        """Read all statements of a model, or a part of one. Raise an error at the first mistake."""
        cursor = self._cursor
        _read_known_values(cursor, self._vocabulary)
        while not (cursor.is_at_end or cursor.take(_FIGURES)):
            self._statement()
        while not cursor.is_at_end:  # The held-out figures that end a rules.txt are skipped.
            if cursor.sees(_LOOKS_LIKE_A_RULE) and not cursor.sees(_LINE_OF_FIGURES):
                raise cursor.error("This stands below the printed figures. Move it above them.")
            cursor.take(".+")
        if self._parsed.is_card and self._given_horizon is not None:
            self._parsed.horizon = self._given_horizon
        if is_whole:
            self._parsed.check_is_complete()
        self._parsed.schema = self._vocabulary.final_schema()
        return self._parsed

    def _statement(self) -> None:
        cursor, parsed = self._cursor, self._parsed
        start = cursor.next_word
        if parsed.printed.take_line(cursor):
            self._adopt_printed_name()
        elif cursor.take(_KNOCK_OUT):
            alternatives = self._conditions.read()
            self._conditions.take_then()
            prediction = self._prediction()
            parsed.knockouts += [ParsedRule(own, prediction) for own in alternatives]
            with cursor.reporting_at(start):
                check_growth(len(parsed.knockouts))
        elif cursor.take(rf"{SAFER_NOTE[:-1]}(?:\. \S+ points more halve the odds)?"):
            parsed.higher_is_safer = True
        elif opening := cursor.take(_IF):
            self._rule(start, int(opening["number"]) if opening["number"] else None)
        elif cursor.take_word(f"{_NUMBERING}(?:otherwise|else|default)"):
            cursor.take("[:,]")
            self._default(start)
        elif cursor.take(rf"cut(?:-| )?off{WORD_END}"):
            self._cut_off_line(start)
        elif cursor.take_word("risk"):
            self._stated_risk()
        elif cursor.take(_BASE):
            if parsed.base_value is not None:
                raise cursor.error("A scorecard has one base value, and this is the second.", start)
            parsed.base_value = self._amount()
        elif cursor.take(_HORIZON):
            parsed.horizon = self._amount()
        elif cursor.take("For its units, a missing value counts as:"):
            self._stand_ins()
        elif parsed.adds_amounts and cursor.sees(NUMBER):
            self._points_line(self._amount(), start)
        elif points := cursor.take(rf"{WHOLE}(?=[\s:])"):
            self._points_line(int(plain_number(points[0])), start)
        elif cursor.sees(rf"{NUMBER} "):
            raise cursor.error(_NOT_WHOLE)
        else:
            raise cursor.expected("IF, OTHERWISE, or a scorecard's points, CUT-OFF or RISK")
        if parsed.rules and parsed.is_card:
            raise cursor.error(
                "A text is a list of rules or a scorecard, and this one has parts of both. On a "
                'scorecard, a rule ends as in "THEN +1 point", or starts with KNOCK-OUT.',
                start,
            )
        self._end_of_statement()

    def _end_of_statement(self) -> None:
        cursor = self._cursor
        if cursor.touches(rf"{_S}[.,;]") and (mark := cursor.take("[.,;]")) and mark[0] == ";":
            return
        is_over = cursor.touches(rf"{_S}(?:$|{COMMENT})")
        if not (is_over or cursor.sees(_NEXT_RULE)):
            raise cursor.expected("the end of the line")

    def _adopt_printed_name(self) -> None:
        """Take the target's name from the heading, or queue a warning if `y` has another name."""
        parsed, name = self._parsed, self._parsed.printed.target_name
        parsed.target_name = parsed.target_name or name
        if name not in (None, parsed.target_name, *_NAMES_OF_NAMELESS_TARGETS):
            doubt = f"These rules are for {name!r}, but are counted on {parsed.target_name!r}."
            parsed.doubts.append(doubt)

    def _rule(self, start: int, number: int | None) -> None:
        """Read what follows IF: a rule, a line of points, or "total ≥ 3 THEN bad"."""
        cursor, parsed = self._cursor, self._parsed
        may_be_cut_off = parsed.lines and not self._vocabulary.sees_column(cursor)
        if may_be_cut_off and (total := cursor.take(_TOTAL_IS)):
            self._set_cut_off(total["total"], total["sign"], start)
            self._conditions.take_then()
            parsed.positive = self._prediction()
            return
        alternatives = self._conditions.read()
        self._conditions.take_then()
        if points := cursor.take(rf"(?:add )?({NUMBER}){_S}{_POINTS}"):
            worth = number_of(points[1])
            if not (worth.is_integer() or parsed.adds_amounts):
                raise cursor.error(_NOT_WHOLE, points.start())
            self._add_points(alternatives, worth, start)
            return
        if parsed.default is not None:
            raise cursor.error("This rule follows OTHERWISE, so it could never decide.", start)
        prediction = self._prediction()
        with cursor.reporting_at(start):
            for conditions in alternatives:
                parsed.add(ParsedRule(conditions, prediction, number))

    def _default(self, start: int) -> None:
        if self._parsed.default is not None:
            raise self._cursor.error("The text has said already what other rows get.", start)
        self._parsed.default = self._prediction()

    def _amount(self) -> float:
        if not self._vocabulary.trusts_text:
            self._cursor.refuse_ambiguous_number(lambda: self._amounts)
        return self._cursor.take_number()

    def _points_line(self, points: float, start: int) -> None:
        """Read the rest of a line such as "+1 age ≥ 65" or "+55 per area from 600 to 3500"."""
        cursor, vocabulary, slopes = self._cursor, self._vocabulary, []
        while self._sees_slope() and cursor.take(_PER_UNIT):
            slopes.append(self._slope())
            if not cursor.take(rf",?{_S}times (?={_PER_UNIT})"):
                has_conditions = cursor.touches(rf",?{_S}if ") and cursor.take(rf",?{_S}if ")
                alternatives: Alternatives = self._conditions.read() if has_conditions else [()]
                self._add_points(alternatives, points, start, tuple(slopes))
                return
        for filler in _POINTS, ":", rf"(?:if|for){WORD_END}":
            if not vocabulary.sees_column(cursor):
                cursor.take(filler)
        self._add_points(self._conditions.read(), points, start)

    def _sees_slope(self) -> bool:
        return bool(self._cursor.sees(_PER_UNIT)) and not self._vocabulary.sees_column(self._cursor)

    def _slope(self) -> Slope:
        """Read "area from 600 to 3500". What a missing value counts as is settled later."""
        cursor, start = self._cursor, self._cursor.next_word
        if not self._parsed.adds_amounts:
            raise cursor.error('Amounts for each unit need a base value, as in "BASE 1000".')
        column, bounds = self._column(f"{_FROM}|$"), []
        for word in rf",?{_S}from ", "to ":
            cursor.expect(word, 'the bounds, as in "from 600 to 3500"')
            if not self._vocabulary.trusts_text:
                cursor.refuse_ambiguous_number(lambda: self._vocabulary.numbers_in(column))
            bounds.append(cursor.take_number())
        with cursor.reporting_at(start):
            return Slope(column, bounds[0], bounds[1], bounds[0]).suited_to(self._vocabulary.schema)

    def _column(self, ending: str) -> str:
        if (column := self._vocabulary.take_column(self._cursor, ending)) is None:
            raise self._vocabulary.unknown_column(self._cursor, ending)
        return column.name

    def _stand_ins(self) -> None:
        cursor, is_more = self._cursor, True
        while is_more:
            name = self._column(f"{GAP}=")
            cursor.expect("=", "= and a number")
            self._parsed.stand_ins[name] = cursor.take_number()
            is_more = cursor.take(",") is not None

    def _add_points(
        self, alternatives: Alternatives, points: float, start: int, slopes: tuple[Slope, ...] = ()
    ) -> None:
        are_whole = not self._parsed.adds_amounts
        with self._cursor.reporting_at(start):
            if are_whole and abs(points) > MAX_POINTS:
                raise RuletreeError(f"These points are past the limit of ±{MAX_POINTS:,}.")
            for conditions, sign in counted_once(alternatives, self._vocabulary.schema):
                self._parsed.add(Line(conditions, sign * points, slopes))
                self._n_points += are_whole * int(abs(points))
            if self._n_points > MAX_WRITTEN_POINTS:
                raise RuletreeError(
                    f"The card has more points in all than the limit of {MAX_WRITTEN_POINTS:,}."
                )

    def _cut_off_line(self, start: int) -> None:
        cursor = self._cursor
        match = cursor.expect(_CUT_OFF, 'a whole number, as in "CUT-OFF 3 gives bad"')
        self._set_cut_off(match["total"], match["sign"], start)
        if cursor.take(rf"(?:gives|then){WORD_END}|:"):
            self._parsed.positive = self._prediction()
        if cursor.take(", and less gives"):
            self._default(start)
            cursor.take(r"\. So every row gets .*")

    def _set_cut_off(self, total: str, sign: str | None, start: int) -> None:
        if self._parsed.cut_off is not None:
            raise self._cursor.error("A scorecard has one cut-off, and this is the second.", start)
        least = int(plain_number(total))
        self._parsed.cut_off = least + 1 if sign == ">" else least

    def _stated_risk(self) -> None:
        cursor = self._cursor
        totals = cursor.expect(_RISK_TOTALS, 'totals and a colon, as in "RISK 3 to 5: 22%"')
        start = cursor.next_word
        typed = cursor.expect(rf"({NUMBER})(?!,?[0-9])({_S}%)?", "a risk, such as 9.2% or 0.092")
        risk = share_of(typed[1]) if typed[2] else number_of(typed[1])
        if not 0 <= risk <= 1:
            raise cursor.error("A risk is from 0% to 100%, or without the sign from 0 to 1.", start)
        low = None if totals["down"] else int(plain_number(totals["first"]))
        high = None if totals["up"] else int(plain_number(totals["last"] or totals["first"]))
        self._parsed.stated_risks.append(StatedRisk(low, high, risk))

    def _prediction(self) -> WrittenPrediction:
        """Read what follows THEN or OTHERWISE, such as "risk = bad (right on 4 of 5 …)"."""
        cursor = self._cursor
        self._take_target_name()
        sign = cursor.take(_EQUALS)
        is_number = sign is not None and sign[0] in "≈~"
        start = cursor.next_word
        if not (self._classes or self._vocabulary.trusts_text):
            cursor.refuse_ambiguous_number(lambda: self._amounts)
        value = cursor.take_number() if is_number else self._class_or_number()
        return WrittenPrediction(value, start, is_number, cursor.take(_SUMMARY))

    def _take_target_name(self) -> None:
        """Read the target's name, if it stands first as in "risk = bad" and "risk is bad"."""
        cursor, parsed = self._cursor, self._parsed
        start = cursor.at
        known_names = parsed.target_name, parsed.printed.target_name
        for known in filter(None, known_names):
            if cursor.text.startswith(name_text(known), cursor.next_in_line):
                cursor.at = cursor.next_in_line + len(name_text(known))
                if cursor.sees(_EQUALS) or (cursor.touches(" is ") and cursor.take("is")):
                    return
                cursor.at = start
        with cursor.looking_ahead():
            if self._labels.take(cursor, _END) is not None and not cursor.sees(_EQUALS):
                return
        place = cursor.next_word
        name = cursor.take_quoted()
        if name is None and (bare := cursor.take(_ANY_NAME)):
            name = bare[1]
        if name is None or not cursor.sees(_EQUALS):
            cursor.at = start
        elif parsed.target_name is None:
            parsed.target_name = unescaped(name)
        elif unescaped(name) not in known_names:
            raise cursor.error(f"The target is {parsed.target_name!r}, and not {name!r}.", place)

    def _class_or_number(self) -> Label:
        """Read a prediction that no ≈ marks as a number. Given classes, it must be one of them."""
        cursor = self._cursor
        before = cursor.at
        start = cursor.next_word
        if (label := self._labels.take(cursor, _END)) is not None:
            return label
        if not self._classes and cursor.sees(rf"{NUMBER}(?:,[0-9]|[^\S\n]*%)"):
            number = cursor.take_number()
            return int(number) if number.is_integer() else number
        is_on_later_line = "\n" in cursor.text[before:start]
        if cursor.is_at_end or (is_on_later_line and cursor.sees(r"otherwise|else|if |[0-9]+\. ")):
            raise cursor.expected("a class or a number")
        is_bare = cursor.take_quoted() is None
        cursor.at = before
        label = cursor.take_any_label(_END)
        if self._classes:
            raise cursor.error(unknown_name_error("class", shortened(label), self._classes), start)
        if is_bare and isinstance(label, str) and _NOT_ONE_CLASS.search(label):
            raise cursor.error("Expected one class. If all this is one, put it in quotes.", start)
        return label


def has_check(text: str) -> bool:
    """Tell whether the text has the "Check …" line, with the hashes of its rules and counts."""
    return compiled(_CHECK).search(Cursor(text).text) is not None


def has_heading(text: str) -> bool:
    """Tell whether the text starts with a heading that ruletree prints."""
    cursor = Cursor(text)
    return _HEADING.match(cursor.text, cursor.next_word) is not None


def _read_known_values(cursor: Cursor, vocabulary: Vocabulary) -> None:
    """Apply every "Known values of …" line in the text to `vocabulary`, and rewind the cursor."""
    for line in compiled(rf"^[^\S\n]*+{_KNOWN_VALUES}").finditer(cursor.text):
        cursor.at = line.end()
        column = vocabulary.take_column(cursor, _ORDER)
        if column is None:
            raise vocabulary.unknown_column(cursor, _ORDER)
        order = cursor.expect(_ORDER, "a colon")
        if column.name in vocabulary.declared or column.is_date:
            reason = "holds dates" if column.is_date else "has its values listed twice"
            raise cursor.error(f"Column {column.name!r} {reason}.", line.end())
        categories = _listed_categories(cursor, vocabulary, column.name)
        kind = ColumnKind.ORDERED if order[1] and categories else ColumnKind.CATEGORY
        vocabulary.change(column.name, kind, categories)
        vocabulary.declared.add(column.name)
    cursor.at = 0


def _listed_categories(cursor: Cursor, vocabulary: Vocabulary, name: str) -> tuple[Label, ...]:
    categories: dict[Label, None] = {}
    is_more = not cursor.touches(r"[^\S\n]*\.?[^\S\n]*$")
    while is_more:
        start = cursor.next_word
        if cursor.touches(_ITEM_END):
            raise cursor.error("Expected another value on this line.", cursor.at)
        category = vocabulary.labels(name).take(cursor, _ITEM_END)
        if category is None:
            category = cursor.take_any_label(_ITEM_END)
        if category in categories:
            raise cursor.error(f"{category!r} is listed twice.", start)
        categories[category] = None
        if not cursor.touches(_ITEM_END):
            raise cursor.expected("a comma")
        is_more = cursor.touches(r"[^\S\n]*,") and cursor.take(",") is not None
    return tuple(categories)
