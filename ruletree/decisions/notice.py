"""A decision, told to the person whom it concerns."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import TYPE_CHECKING

import numpy as np

from ruletree._base.errors import warn
from ruletree._base.output import FilePath, write_file
from ruletree._base.wording import (
    Label,
    exact_text,
    join_words,
    label_text,
    rounded_text,
    text_beside,
)
from ruletree.columns.rows import Rows
from ruletree.decisions.case_context import CaseContext
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.counterfactuals import Counterfactuals
from ruletree.decisions.notice_checks import (
    check_columns,
    doubts_about_audit,
    doubts_about_person,
    far_values,
)
from ruletree.decisions.notice_wording import Wording, filled
from ruletree.decisions.reasons import Reason
from ruletree.pages.elements import Block, Items, Lead, TableBlock
from ruletree.pages.page import Page, embedded

if TYPE_CHECKING:
    from ruletree.decisions.case import Case

_TYPED_DIGITS = 12  # A number with more came from a division, and is rounded.
_ROUNDED_DIGITS = 7
_FEW_PATIENTS = 30
_NEAR = 0.2  # Of the way from the cut-off to 0 or 100, whichever is nearer.


@dataclass(frozen=True, repr=False)
class Notice:
    """A page for an applicant or a patient. Printing it gives its text.

    Attributes:
        wording: Every sentence of its template by its key, as a start for your own.
    """

    wording: dict[str, str]
    page: Page

    def to_html(self) -> str:
        """A page to print, which needs no other file."""
        return self.page.html()

    def save(self, path: FilePath) -> None:
        """Write that page."""
        write_file(path, self.to_html())

    def __str__(self) -> str:
        return self.page.text()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return embedded(self.to_html())


def write_notice(
    case: "Case",
    context: CaseContext,
    row: np.ndarray,
    index_label: str | None,
    words: Wording,
    changeable: Collection[str],
    find_changes: Callable[[ChangeLimits], Counterfactuals],
) -> Notice:
    changeable = [changeable] if isinstance(changeable, str) else list(changeable)
    check_columns(context, words, changeable)
    for text in doubts_about_person(case, context, row, words):
        warn(text if index_label is None else f"Row {index_label}: {text}")
    for text in doubts_about_audit(context) if words.template == "patient" else ():
        warn(text)
    writer = _Writer(case, context, row, words)
    page = Page(words("title"), "notice", words("language"))

    def add(heading: str, *blocks: Block) -> None:
        page.add(heading and words(heading), filter(None, blocks))

    add("", *words("opening").split("\n\n"), Lead(writer.decision(), writer.doubts))
    add("", words("method", outcome=writer.outcome()))
    if words.template == "patient":
        add("", writer.score())
        add("record_heading", " ".join(filter(None, writer.record())))
    if case.is_adverse:
        reasons = Items([*filter(None, map(writer.reason, case.reasons))], numbered=True)
        add("reasons_heading", words("reasons_opening"), reasons)
        if changeable:
            found = find_changes(context.change_limits.only_in(changeable))
            add("changes_heading", *writer.changes(found, changeable))
    # The closing ends the letter, and the values follow as its enclosure.
    *_, last_section = page.sections.values()
    last_section += filter(None, words("closing").split("\n\n"))
    if case.values:
        add("values_heading", words("values_opening"), writer.values())
    return Notice(dict(words.sentences), page)


@dataclass(frozen=True)
class _Writer:
    case: "Case"
    context: CaseContext
    row: np.ndarray
    words: Wording

    def _name(self, column: str) -> str:
        return self.context.settings.labels.get(column, column)

    def _number(self, text: str) -> str:
        return text.replace(".", self.words("decimal_mark"))

    def _value(
        self, name: str, value: Label | None, *, in_quotes: bool = True, rounds: bool = True
    ) -> str:
        settings = self.context.settings
        column = self.context.model.schema[name]
        if value is None:
            return self.words("missing")
        shown = settings.column_labels.value(name, value)
        if isinstance(shown, bool):
            return self.words("yes" if shown else "no")
        if isinstance(shown, str):
            return self.words("text", value=shown) if in_quotes and not column.is_date else shown
        text = label_text(shown)
        if rounds and isinstance(shown, float) and rounded_text(shown, _TYPED_DIGITS) != text:
            text = rounded_text(shown, _ROUNDED_DIGITS)
        return f"{self._number(text)} {settings.units.get(name, '')}".strip()

    def decision(self) -> str:
        settings = self.context.settings
        if self.case.prediction in self.words.decisions:
            return self.words.decisions[self.case.prediction]
        if self.case.is_adverse:
            return self.words("adverse")
        if len(settings.classes) == 2 or self.words.template == "patient":
            return self.words("other")
        outcome = settings.column_labels.outcome(self.case.prediction)
        return self.words("one_of_several", outcome=outcome)

    def outcome(self) -> str:
        """The adverse class. If that is only a yes or a code, the target's name says more."""
        settings = self.context.settings
        adverse = settings.column_labels.outcome(settings.adverse)
        target = self._name(settings.target)
        is_yes = len(settings.classes) == 2 and str(adverse).lower() in ("1", "1.0", "true", "yes")
        is_in_name = isinstance(adverse, str) and adverse.casefold() in target.casefold().split()
        if is_yes or is_in_name:
            return target
        return f"{self.words('text', value=adverse)} ({target})"

    def _listed(self, names: Iterable[str]) -> str:
        quoted = (self.words("text", value=self._name(name)) for name in names)
        return join_words(quoted, self.words("and"))

    @cached_property
    def doubts(self) -> str:
        """For a patient, the values that are missing or hard to believe."""
        if self.words.template != "patient":
            return ""
        schema = self.context.model.schema
        far = far_values(self.context, self.row)
        by_key = {
            "lacking": [name for name, value in self.case.values.items() if value is None],
            "unusual": [
                name
                for name in self.case.values
                if name in far or schema[name].invalid_warning(self.row[[schema.positions[name]]])
            ],
        }
        texts = (self.words(key, columns=self._listed(own)) for key, own in by_key.items() if own)
        return " ".join(texts)

    def score(self) -> str:
        """Beside the cut-off, where one decides."""
        settings = self.context.settings
        card = self.context.model.adapter.scorecard
        if settings.threshold is not None and settings.pos_label == settings.adverse:
            cut_off = float(f"{100 * settings.threshold:.12g}")
            score = 100 * self.case.probabilities[settings.adverse]
            # Multiplying must not carry the score across the cut-off.
            below = np.nextafter(cut_off, 0)
            score = max(score, cut_off) if self.case.is_adverse else min(score, below)
            shown = self._number(text_beside(score, cut_off, 0))
            text = self.words("score", score=shown, cut_off=self._number(exact_text(cut_off)))
            is_near = abs(score - cut_off) <= _NEAR * min(cut_off, 100 - cut_off)
        elif (
            settings.threshold is None
            and card
            and card.rules
            and card.pos_label == settings.adverse
        ):
            (total,) = card.totals(Rows(self.row[None]))
            text = self.words("points", score=total, cut_off=card.cut_off)
            is_near = total in (card.cut_off - 1, card.cut_off)
        else:
            return ""
        return f"{text} {self.words('near')}".strip() if text and is_near else text

    def record(self) -> list[str]:
        """How the audited rows with the same result turned out."""
        record, words = self.context.record, self.words
        which, count, with_it = "other", record.n_other, record.n_other_events
        if self.case.is_adverse:
            which, count, with_it = "adverse", record.n_adverse, record.n_adverse_events
        # Others' results do not reassure someone whose own test is missing or wrong.
        is_unlike_them = bool(self.doubts) and not self.case.is_adverse
        if not count or is_unlike_them or self.context.has_seen_audited_rows:
            return [words("no_record")]
        counted = words(f"record_{which}", count=count, with_it=with_it, without_it=count - with_it)
        n_events = record.n_adverse_events + record.n_other_events
        n_others = record.n_adverse + record.n_other - n_events
        prevalence = self._adverse_prevalence() if n_events and n_others else None
        # None of 40, or all of them, is no ground to say what would happen to 100.
        is_unmeasured = with_it in (0, count) and count < 100
        if is_unmeasured or (count < _FEW_PATIENTS and prevalence is None):
            other_patients = "" if prevalence is None else words("other_patients")
            return [counted, words("few"), other_patients, words("together")]
        share = with_it / count
        if prevalence is not None:  # By Bayes's rule. The counts would seem to contradict it.
            events = prevalence * with_it / n_events
            share = events / (events + (1 - prevalence) * (count - with_it) / n_others)
            counted = words("record_corrected", count=n_events + n_others)
        in_100 = round(100 * share)
        key = {0: "expected_under_one", 100: "expected_nearly_all"}.get(in_100, "expected")
        expected = words(key, in_100=in_100, people=words(f"people_{which}"))
        return [counted, expected, words("few") if count < _FEW_PATIENTS else "", words("together")]

    def _adverse_prevalence(self) -> float | None:
        settings = self.context.settings
        if settings.prevalence is None or settings.pos_label == settings.adverse:
            return settings.prevalence
        return 1 - settings.prevalence if len(settings.classes) == 2 else None

    def reason(self, reason: Reason) -> str:
        name = reason.column
        if name is None:
            return self.words("no_reason")
        if reason.is_code:
            return name if name[-1:] in ".!?。" else f"{name}."
        blanks = {"column": self._name(name), "value": self._value(name, reason.value)}
        if reason.value is None:
            return self.words("reason_missing", **blanks)
        sentence = self.words.reasons.get(name)
        if sentence is None:
            sentence = self.words.sentences[self._reason_key(name)]
        first_word = blanks["column"].partition(" ")[0]
        if sentence.startswith("{column}") and first_word.islower():  # Unlike pH or eGFR.
            blanks["column"] = blanks["column"][0].upper() + blanks["column"][1:]
        return filled(sentence, **blanks)

    def _reason_key(self, name: str) -> str:
        """High or low only if that is so, and the model likes an ordinary value better."""
        model = self.context.model
        column = model.schema[name]
        position = model.schema.positions[name]
        # Among more than two classes, the other decisions are not all approvals.
        is_graded = self.words.template == "applicant" and len(self.context.settings.classes) > 2
        is_amount = not (column.has_categories or column.is_date or column.is_zero_or_one)
        is_amount &= name not in self.context.settings.value_labels
        if is_graded or not is_amount:
            return "reason"
        direction = self.context.effects.direction_at(position, self.row[position])
        return {1: "reason_high", 0: "reason", -1: "reason_low"}[direction]

    def changes(self, found: Counterfactuals, changeable: list[str]) -> list[Block]:
        words, columns = self.words, self.context.model.schema.columns
        if not found.changes:
            return [words("no_change", columns=self._listed(changeable))]

        def part(position: int, new: float) -> str:
            column = columns[position]
            own = self.case.values.get(column.name, column.decode(self.row[position]))
            new_text = self._value(column.name, column.decode(new), rounds=False)
            own_text = self._value(column.name, own)
            if own_text == new_text:
                own_text = self._value(column.name, own, rounds=False)
            return words("change", column=self._name(column.name), new=new_text, value=own_text)

        texts = [
            words("changes", changes=join_words(starmap(part, change.items()), words("and")))
            for change in found.changes
        ]
        return [words("changes_opening"), Items(texts), words("changes_closing")]

    def values(self) -> TableBlock:
        lines = [
            [self._name(name), self._value(name, value, in_quotes=False)]
            for name, value in self.case.values.items()
        ]
        header = [self.words("column_heading"), self.words("value_heading")]
        return TableBlock(header, lines, n_prose_columns=2)
