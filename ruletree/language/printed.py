"""Reading what ruletree prints around its rules: the heading, the notes and the figures."""

import re
from dataclasses import dataclass, field

from ruletree._base.wording import Label, unescaped
from ruletree.columns.column import ColumnKind
from ruletree.language.cursor import Cursor, compiled
from ruletree.language.values import NUMBER, plain_number, share_of, take_number
from ruletree.language.vocabulary import GAP, Vocabulary, take_any_label
from ruletree.model.rules import rule_text
from ruletree.model.sums import scorecard_text

COUNT = r"[0-9][0-9,]*(?:\.[0-9]+)?(?:e-[0-9]+)?"
EVIDENCE = (
    rf"\((?:not counted|no training rows|(?:(?:right|agrees) on (?P<right>{COUNT}) of "
    rf"|standard deviation (?P<spread>{NUMBER}), )?(?P<rows>{COUNT}) "
    r"(?P<noun>(?:weighted |effective )?training|queried) rows?)\)"
)
"""What stands in brackets after a prediction."""

_HEADING = re.compile(
    r"(?:An imitation of (?P<imitated>.{1,500}?), not the model itself\. )?"
    r"(?:[0-9,]+ rules? for (?P<list>.*), with [0-9,]+ conditions?\. The first rule that matches "
    r"decides|No rules for (?P<default>.*): the default decides every row"
    r"|Scorecard for (?P<card>.*)\. Add the points of every line that applies"
    r"|Scorecard for (?P<empty>.*), with no rules: every row has a total of 0)\."
)
_CHECK = r"Check ([0-9a-f]+)-([0-9a-f]+) ties the figures to these rules\."
_SENTENCES = (
    rule_text.MISSING_NOTE,
    rule_text.IS_NOT_NOTE,
    scorecard_text.NO_RISKS_NOTE,
    scorecard_text.STATED_NOTE,
    scorecard_text.UNMEASURED_NOTE,
    scorecard_text.IMITATION_NOTE,
    scorecard_text.CONTRAST_NOTE,
)
_KNOWN_VALUES = "Known values of "
_WITHOUT_CONTENT = "|".join(
    [
        *(re.escape(text).replace("\\ ", " ").replace('"', '["“”]') for text in _SENTENCES),
        "Points Condition",
        f"{_KNOWN_VALUES}.*",  # These lines were read first.
    ]
)
_ORDER = r"(, from low to high)?:"
_ITEM_END = rf"{GAP}(?:,|\.?[^\S\n]*(?:$|\s#))"
_RISK = r"[<>]?[0-9.]+%"
_TOTAL_LINE = (
    rf"(?P<low>-?[0-9]{{1,15}})(?: to (?P<high>-?[0-9]{{1,15}}))? (?:n/a|{_RISK}(?: to {_RISK})?) "
    rf"(?:\"(?:[^\"\n]|\"\")*+\"|'[^'\n]*'|\S+)(?: (?P<rows>{COUNT}) (?P<events>{COUNT}) \S.*)?"
    r"[^\S\n]*$"
)


@dataclass
class Printed:
    """What those parts of a text say. A typed text has none of them."""

    has_heading: bool = False
    target_name: str | None = None
    imitated: str | None = None
    classes: list[Label] = field(default_factory=list)
    unrounded: list[float] = field(default_factory=list)
    class_counts: list[tuple[float, ...]] = field(default_factory=list)
    curve: tuple[float, float] | None = None
    prevalence: float | None = None
    table_header: str = ""
    total_lines: list[re.Match[str]] = field(default_factory=list)
    rules_hash: str | None = None
    figures_hash: str | None = None

    def take_line(self, cursor: Cursor) -> bool:
        """Read the next line, if it is one of those."""
        if heading := _HEADING.match(cursor.text, cursor.next_word):
            self._take_heading(heading)
            cursor.at = heading.end()
        elif match := cursor.take(_CHECK):
            self.rules_hash, self.figures_hash = match.groups()
        elif cursor.take("Classes:"):
            self.classes = [take_any_label(cursor, _ITEM_END)]
            while cursor.take(","):
                self.classes.append(take_any_label(cursor, _ITEM_END))
        elif cursor.take("Unrounded predictions:"):
            self.unrounded = [take_number(cursor)]
            while cursor.take(","):
                self.unrounded.append(take_number(cursor))
        elif match := cursor.take(r"Each rule['’]s rows by class:(.*)"):
            by_rule = [re.findall(NUMBER, text) for text in match[1].split(",")]
            self.class_counts = [tuple(map(count_of, texts)) for texts in by_rule]
        elif match := cursor.take(
            rf"Risk = 1 / \(1 \+ exp\(-\(({NUMBER}) \+ ({NUMBER}) \* total\)\)\)"
        ):
            self.curve = (count_of(match[1]), count_of(match[2]))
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
        self.imitated = heading["imitated"] and unescaped(heading["imitated"])
        name = heading["list"] or heading["default"] or heading["card"] or heading["empty"] or ""
        quoted = Cursor(name).take_quoted() if name.startswith(("'", '"')) else None
        self.target_name = unescaped(name if quoted is None else quoted)


def count_of(text: str) -> float:
    return float(plain_number(text))


def has_check(cursor: Cursor) -> bool:
    return compiled(_CHECK).search(cursor.text) is not None


def has_heading(cursor: Cursor) -> bool:
    """Whether the text starts as those do that ruletree prints."""
    return _HEADING.match(cursor.text, cursor.next_word) is not None


def read_known_values(cursor: Cursor, vocabulary: Vocabulary) -> None:
    """Give the columns the categories and orders that the text lists, wherever it does so."""
    for line in compiled(rf"^[^\S\n]*+{_KNOWN_VALUES}").finditer(cursor.text):
        cursor.at = line.end()
        column = vocabulary.take_column(cursor, _ORDER)
        if column is None:
            raise vocabulary.unknown_column(cursor, _ORDER)
        order = cursor.take(_ORDER)
        if order is None:
            raise cursor.expected("a colon")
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
            category = take_any_label(cursor, _ITEM_END)
        if category in categories:
            raise cursor.error(f"{category!r} is listed twice.", start)
        categories[category] = None
        if not cursor.touches(_ITEM_END):
            raise cursor.expected("a comma")
        is_more = cursor.touches(r"[^\S\n]*,") and cursor.take(",") is not None
    return tuple(categories)
