"""Reading a whole text, statement by statement."""

from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_POINTS, MAX_WRITTEN_POINTS
from ruletree._base.wording import Label
from ruletree.language.alternatives import Alternatives, counted_once
from ruletree.language.conditions import ConditionReader, reported_at
from ruletree.language.cursor import COMMENT, WORD_END, Cursor
from ruletree.language.draft import Draft, DraftRule
from ruletree.language.outcomes import OutcomeReader
from ruletree.language.printed import read_known_values
from ruletree.language.values import NUMBER, WHOLE, plain_number, share_of
from ruletree.language.vocabulary import Vocabulary
from ruletree.model.sums.bands import Line
from ruletree.model.sums.totals import StatedRisk

_NAMES_OF_NAMELESS_TARGETS = ("class", "target", "prediction")
_NOT_WHOLE = "Points must be whole numbers. Multiply them all, and the cut-off."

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
_FIGURES = r"(?:Figures|Fidelity) on [0-9].*"
_LINE_OF_FIGURES = r".*(?:% \([0-9]|% of folds|n/a)"
_LOOKS_LIKE_A_RULE = (
    rf"(?:{_IF}|{WHOLE}\s).*(?:[<>=≤≥]|\b(?:is|in|between|then)\b)|cut-?off\b|risk {WHOLE}"
)


class StatementReader:
    def __init__(
        self,
        cursor: Cursor,
        vocabulary: Vocabulary,
        classes: tuple[Label, ...],
        target_name: str | None,
        amounts: ArrayLike | None = None,
    ) -> None:
        self._cursor = cursor
        self._vocabulary = vocabulary
        self._conditions = ConditionReader(cursor, vocabulary)
        self._outcomes = OutcomeReader(cursor, classes, target_name, amounts)
        self._draft = Draft(vocabulary.schema, cursor)
        self._n_points = 0

    def read(self) -> Draft:
        cursor = self._cursor
        read_known_values(cursor, self._vocabulary)
        while not cursor.is_at_end:
            if cursor.take(_FIGURES):
                self._skip_figures()
            else:
                self._statement()
        self._draft.check_is_complete()
        self._draft.schema = self._vocabulary.schema
        self._draft.target_name = self._outcomes.name
        return self._draft

    def _skip_figures(self) -> None:
        """Such as end a rules.txt. A rule that was added below them must not go unnoticed."""
        cursor = self._cursor
        while not cursor.is_at_end:
            if cursor.sees(_LOOKS_LIKE_A_RULE) and not cursor.sees(_LINE_OF_FIGURES):
                raise cursor.error("This stands below the printed figures. Move it above them.")
            cursor.take(".+")

    def _statement(self) -> None:
        cursor = self._cursor
        draft = self._draft
        start = cursor.next_word
        if draft.printed.take_line(cursor):
            self._adopt_printed_name()
        elif opening := cursor.take(_IF):
            self._rule(start, int(opening["number"]) if opening["number"] else None)
        elif cursor.take_word(f"{_NUMBERING}(?:otherwise|else|default)"):
            cursor.take("[:,]")
            self._default(start)
        elif cursor.take(rf"cut(?:-| )?off{WORD_END}"):
            self._cut_off_line(start)
        elif cursor.take_word("risk"):
            self._stated_risk()
        elif points := cursor.take(rf"{WHOLE}(?=[\s:])"):
            self._points_line(int(plain_number(points[0])), start)
        elif cursor.sees(rf"{NUMBER} "):
            raise cursor.error(_NOT_WHOLE)
        else:
            raise cursor.expected("IF, OTHERWISE, or a scorecard's points, CUT-OFF or RISK")
        if draft.rules and draft.is_card:
            raise cursor.error(
                "A text is a list of rules or a scorecard, and this one has parts of both. On a "
                'scorecard, a rule ends as in "THEN +1 point".',
                start,
            )
        self._end_of_statement()

    def _end_of_statement(self) -> None:
        cursor = self._cursor
        if cursor.touches(rf"{_S}[.,;]") and (mark := cursor.take("[.,;]")) and mark[0] == ";":
            return
        is_over = cursor.touches(rf"{_S}(?:$|{COMMENT})")
        if not (is_over or cursor.sees(rf"(?:otherwise|else|elif|if){WORD_END}")):
            raise cursor.expected("the end of the line")

    def _adopt_printed_name(self) -> None:
        name = self._draft.printed.target_name
        outcomes = self._outcomes
        outcomes.name = outcomes.name or name
        if name not in (None, outcomes.name):
            outcomes.other_name = name
            if name not in _NAMES_OF_NAMELESS_TARGETS:
                doubt = f"These rules are for {name!r}, but are counted on {outcomes.name!r}."
                self._draft.doubts.append(doubt)

    def _rule(self, start: int, number: int | None) -> None:
        cursor = self._cursor
        draft = self._draft
        if draft.lines and not self._conditions.sees_column() and (total := cursor.take(_TOTAL_IS)):
            self._set_cut_off(total["total"], total["sign"], start)
            self._take_then()
            draft.positive = self._outcomes.read()
            return
        alternatives = self._conditions.read()
        self._take_then()
        if points := cursor.take(rf"(?:add )?({NUMBER}){_S}{_POINTS}"):
            worth = float(plain_number(points[1]))
            if not worth.is_integer():
                raise cursor.error(_NOT_WHOLE, points.start())
            self._add_points(alternatives, int(worth), start)
            return
        if draft.default is not None:
            raise cursor.error("This rule follows OTHERWISE, so it could never decide.", start)
        outcome = self._outcomes.read()
        with reported_at(cursor, start):
            for conditions in alternatives:
                draft.add(DraftRule(conditions, outcome, number))

    def _take_then(self) -> None:
        if not self._cursor.take(rf",?\s*then{WORD_END}"):
            raise self._cursor.expected("AND, OR or THEN")

    def _default(self, start: int) -> None:
        if self._draft.default is not None:
            raise self._cursor.error("The text has said already what other rows get.", start)
        self._draft.default = self._outcomes.read()

    def _points_line(self, points: int, start: int) -> None:
        """For example "+1 age ≥ 65" or "2 points if age ≥ 75"."""
        for filler in _POINTS, ":", rf"(?:if|for){WORD_END}":
            if not self._conditions.sees_column():
                self._cursor.take(filler)
        self._add_points(self._conditions.read(), points, start)

    def _add_points(self, alternatives: Alternatives, points: int, start: int) -> None:
        with reported_at(self._cursor, start):
            if abs(points) > MAX_POINTS:
                raise RuletreeError(f"These points are past the limit of ±{MAX_POINTS:,}.")
            for conditions, sign in counted_once(alternatives, self._vocabulary.schema):
                self._draft.add(Line(conditions, sign * points))
                self._n_points += abs(points)
            if self._n_points > MAX_WRITTEN_POINTS:
                raise RuletreeError(
                    f"The card has more points in all than the limit of {MAX_WRITTEN_POINTS:,}."
                )

    def _cut_off_line(self, start: int) -> None:
        cursor = self._cursor
        match = cursor.take(_CUT_OFF)
        if match is None:
            raise cursor.expected('a whole number, as in "CUT-OFF 3 gives bad"')
        self._set_cut_off(match["total"], match["sign"], start)
        if cursor.take(rf"(?:gives|then){WORD_END}|:"):
            self._draft.positive = self._outcomes.read()
        if cursor.take(", and less gives"):
            self._default(start)
            cursor.take(r"\. So every row gets .*")

    def _set_cut_off(self, total: str, sign: str | None, start: int) -> None:
        if self._draft.cut_off is not None:
            raise self._cursor.error("A scorecard has one cut-off, and this is the second.", start)
        least = int(plain_number(total))
        self._draft.cut_off = least + 1 if sign == ">" else least

    def _stated_risk(self) -> None:
        cursor = self._cursor
        totals = cursor.take(_RISK_TOTALS)
        if totals is None:
            raise cursor.expected('totals and a colon, as in "RISK 3 to 5: 22%"')
        start = cursor.next_word
        typed = cursor.take(rf"({NUMBER})(?!,?[0-9])({_S}%)?")
        if typed is None:
            raise cursor.expected("a risk, such as 9.2% or 0.092")
        risk = share_of(typed[1]) if typed[2] else float(plain_number(typed[1]))
        if not 0 <= risk <= 1:
            raise cursor.error("A risk is from 0% to 100%, or without the sign from 0 to 1.", start)
        low = None if totals["down"] else int(plain_number(totals["first"]))
        high = None if totals["up"] else int(plain_number(totals["last"] or totals["first"]))
        self._draft.stated_risks.append(StatedRisk(low, high, risk))
