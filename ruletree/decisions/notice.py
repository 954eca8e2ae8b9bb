"""The notice that explains a decision to the applicant or patient, from a template of sentences."""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from itertools import starmap
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.options import check_option, one_of
from ruletree._base.output import FilePath, write_file
from ruletree._base.wording import (
    Label,
    exact_text,
    grouped,
    join_words,
    label_text,
    rounded_text,
    text_beside,
)
from ruletree.columns.description import code_key
from ruletree.columns.rows import Rows
from ruletree.decisions.case_context import CaseContext
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.counterfactuals import Counterfactuals
from ruletree.decisions.reasons import Reason
from ruletree.decisions.settings import AuditSettings
from ruletree.pages.page import Block, Items, Lead, Page, TableBlock, embedded
from ruletree.proofs.assumptions import position_of

_TYPED_DIGITS = 12  # A number with more came from a division, and is rounded.
_ROUNDED_DIGITS = 7
_FEW_PATIENTS = 30
_NEAR = 0.2  # Of the way from the cut-off to 0 or 100, whichever is nearer.
_BLANK = re.compile(r"\{(\w*)\}")
_BRACES = re.compile(r"\{[^{}]*\}|[{}]")
_SAME_IN_ANY_LANGUAGE = ("language", "text", "decimal_mark")
_ON_ALIKE = {"record_alike", "people_alike", "own_chance"}
_FAR_OUTSIDE = 0.2  # Of the training rows' range. Some new values always lie a little outside.


@dataclass(frozen=True, repr=False)
class Notice:
    """A page for an applicant or a patient. Printing it gives its text.

    Attributes:
        wording: Every sentence of its template by its key, as a start for your own.
    """

    wording: dict[str, str]
    page: Page

    def to_html(self) -> str:
        """Return the notice as a page to print, which needs no other file."""
        return self.page.html()

    def save(self, path: FilePath) -> None:
        """Write the notice to an HTML file."""
        write_file(path, self.to_html())

    def __str__(self) -> str:
        return self.page.text()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return embedded(self.to_html())


@dataclass(frozen=True)
class Wording:
    """The sentences of a notice: a template's, with any that the user has replaced."""

    template: str
    sentences: Mapping[str, str]
    """The sentences, by their keys in the template's file."""
    decisions: Mapping[Label, str]
    reasons: Mapping[str, str]
    """The user's own sentence for a reason, by its column."""

    @staticmethod
    def of(
        template: str,
        given: Mapping[str, Any] | FilePath | None,
        decisions: Mapping[Any, str] | None,
        settings: AuditSettings,
    ) -> "Wording":
        """Read a template, and check and put in the user's own sentences."""
        check_option("template", template, one_of("applicant", "patient"))
        file = files("ruletree.decisions") / "notices" / f"{template}.toml"
        defaults = tomllib.loads(file.read_text("utf-8"))
        own = _read(given) if isinstance(given, str | PathLike) else _mapping("wording", given)
        by_class = {
            _class_named(name, settings): _checked(f"decisions: {name}", text, "")
            for table in (own.pop("decisions", None), decisions)
            for name, text in _mapping("decisions", table).items()
        }
        reasons = {
            name: _checked(f"reasons: {name}", text, "{column} {value}")
            for name, text in _mapping("reasons", own.pop("reasons", None)).items()
        }
        for key, text in own.items():
            if key not in defaults:
                raise RuletreeError(f"wording: {unknown_name_error('key', key, defaults)}")
            _checked(f"wording: {key}", text, defaults[key])
        if not own.get("language", "en").lower().startswith("en"):
            kept = [key for key, text in defaults.items() if text and key not in own]
            # Without the sentences on similar results, the notice speaks of all with the result.
            kept = [key for key in kept if key not in _ON_ALIKE]
            defaults |= dict.fromkeys(_ON_ALIKE & defaults.keys(), "")
            if english := [key for key in kept if key not in _SAME_IN_ANY_LANGUAGE]:
                warn(f"The wording leaves these in English: {join_words(english, 'and')}.")
        return Wording(template, defaults | own, by_class, reasons)

    @property
    def is_english(self) -> bool:
        return self.sentences["language"].lower().startswith("en")

    def __call__(self, key: str, **blanks: object) -> str:
        return _filled(self.sentences[key], **blanks)


def _filled(sentence: str, **blanks: object) -> str:
    """Fill a sentence's {placeholders} in one pass, so braces in a person's values are kept."""
    return _BLANK.sub(lambda match: str(blanks[match[1]]), sentence)


def _read(path: FilePath) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise RuletreeError(f"{path} is not a TOML file in UTF-8: {error}.") from None


def _mapping(option: str, given: object) -> dict[Any, Any]:
    if not isinstance(given, Mapping | None):
        raise RuletreeError(f"{option} must be a mapping of sentences, not {given!r}.")
    return dict(given or {})


def _class_named(name: object, settings: AuditSettings) -> Label:
    """Find the class that a name means. A file has only text, and may use a class's label."""
    for label in settings.classes:
        if name == label or code_key(name) == code_key(label):
            return label
    for label in settings.classes:
        if name == settings.column_labels.outcome(label):
            return label
    raise RuletreeError(f"decisions: {unknown_name_error('class', name, settings.classes)}")


def _checked(what: str, text: object, default: str) -> str:
    """Return a user's sentence, or raise if it has a {placeholder} that the default lacks."""
    if not isinstance(text, str):
        raise RuletreeError(f"{what} must be text, not {text!r}.")
    allowed = _BRACES.findall(default)
    for blank in _BRACES.findall(text):
        if blank not in allowed:
            listed = join_words(allowed or ["none"], "and")
            found = "a stray" if len(blank) == 1 else "the blank"
            raise RuletreeError(f"{what} has {found} {blank}, but can have {listed}.")
    return text


@dataclass(frozen=True)
class NoticeWriter:
    """The writer of one person's notice, from what their `Case` has found."""

    context: CaseContext
    words: Wording
    row: np.ndarray
    prediction: Label
    probabilities: Mapping[Label, float]
    values: Mapping[str, Label | None]
    reasons: Sequence[Reason]

    def write(
        self, changeable: list[str], find_changes: Callable[[ChangeLimits], Counterfactuals]
    ) -> Notice:
        """Write the notice. It suggests changes only in the `changeable` columns."""
        words = self.words
        page = Page(words("title"), "notice", words("language"))

        def add(heading: str, *blocks: Block) -> None:
            page.add(heading and words(heading), filter(None, blocks))

        add("", *words("opening").split("\n\n"), Lead(self._decision(), self._doubts))
        add("", words("method", outcome=self._outcome()))
        if words.template == "patient":
            add("", self._score())
            add("record_heading", " ".join(filter(None, self._record())))
        if self._is_adverse:
            # A patient has been told what is missing, and that is no sign of anything.
            given = [
                own for own in self.reasons if words.template != "patient" or not _is_lack(own)
            ]
            reasons = Items([*filter(None, map(self._reason, given))], numbered=True)
            if given:
                add("reasons_heading", words("reasons_opening"), reasons)
            if changeable:
                found = find_changes(self.context.change_limits.only_in(changeable))
                add("changes_heading", *self._changes(found, changeable))
        # The closing ends the letter, and the values follow as its enclosure.
        *_, last_section = page.sections.values()
        last_section += filter(None, words("closing").split("\n\n"))
        if self.values:
            add("values_heading", words("values_opening"), self._values_table())
        return Notice(dict(words.sentences), page)

    @property
    def _is_adverse(self) -> bool:
        return self.prediction == self.context.settings.adverse

    def doubts_about_person(self) -> Iterator[str]:
        """Yield warnings for the sender to check before this person's notice goes out."""
        context, words = self.context, self.words
        yield from self._far_values.values()
        if words.decisions and self.prediction not in words.decisions:
            yield (
                f"The decision is {self.prediction!r}, for which you gave no sentence. The "
                "notice has the template's."
            )
        cited = {reason.column for reason in self.reasons}
        for code, columns in context.settings.reason_codes.items():
            if code in cited:
                cited.update(columns)
        for name in sorted(name for name in context.sensitive_columns if name in cited):
            yield (
                f"The sensitive column {name!r} is among the reasons, so the notice gives it. Have "
                "that reviewed before you send it."
            )
        for name, value in self.values.items():
            if value is None and words.template == "patient":
                yield f"This patient has no value for {name!r}. With one, the result might differ."

    @cached_property
    def _far_values(self) -> dict[str, str]:
        """A warning for each column whose value is far outside the training rows' range."""
        context = self.context
        found: dict[str, str] = {}
        if context.training is None:
            return found
        for position in context.model.inputs:
            column = context.model.schema.columns[position]
            known = context.training.rows.column(position)
            known = known[np.isfinite(known)]
            if column.has_categories or column.is_date or not len(known):
                continue
            low, high, own = known.min(), known.max(), self.row[position]
            if max(low - own, own - high) > _FAR_OUTSIDE * (high - low):
                found[column.name] = (
                    f"Column {column.name!r} has {column.value_text(own)}, far outside the "
                    f"training rows' {column.value_text(low)} to {column.value_text(high)}. Check "
                    "its unit."
                )
        return found

    def _name(self, column: str) -> str:
        return self.context.settings.labels.get(column, column)

    def _number(self, text: str) -> str:
        mark = self.words("decimal_mark")
        # Beside a decimal comma, only a narrow space cannot be misread.
        return grouped(text).translate({ord("."): mark, ord(","): "," if mark == "." else "\u202f"})

    def _value(
        self, name: str, value: Label | None, *, in_quotes: bool = True, rounds: bool = True
    ) -> str:
        """Write a value as the person should read it: by its label, with its unit."""
        settings = self.context.settings
        column = self.context.model.schema[name]
        if value is None:
            return self.words("missing")
        shown = settings.column_labels.value(name, value)
        if isinstance(shown, bool) or (column.is_zero_or_one and shown in (0, 1)):
            return self.words("yes" if shown else "no")
        if isinstance(shown, str):
            return self.words("text", value=shown) if in_quotes and not column.is_date else shown
        text = label_text(shown)
        if rounds and isinstance(shown, float) and rounded_text(shown, _TYPED_DIGITS) != text:
            text = rounded_text(shown, _ROUNDED_DIGITS)
        unit = settings.units.get(name, "")
        if text == "1" and self.words.is_english:
            unit = re.sub(r"^([a-z]{2,}[^\Wsu])s$", r"\1", unit)
        text = text if column.has_categories else self._number(text)
        return f"{text} {unit}".strip()

    def _decision(self) -> str:
        settings = self.context.settings
        if self.prediction in self.words.decisions:
            return self.words.decisions[self.prediction]
        if self._is_adverse:
            return self.words("adverse")
        if len(settings.classes) == 2 or self.words.template == "patient":
            return self.words("other")
        outcome = settings.column_labels.outcome(self.prediction)
        return self.words("one_of_several", outcome=outcome)

    def _outcome(self) -> str:
        """Name the adverse class in words, by the target's name if the class is 1 or yes."""
        settings = self.context.settings
        adverse = settings.column_labels.outcome(settings.adverse)
        target = self._name(settings.target)
        is_yes = len(settings.classes) == 2 and str(adverse).lower() in ("1", "1.0", "true", "yes")
        if isinstance(adverse, str) and f" {target} ".casefold() in f" {adverse} ".casefold():
            return adverse
        is_in_name = isinstance(adverse, str) and adverse.casefold() in target.casefold().split()
        if is_yes or is_in_name:
            return target
        quoted = self.words("text", value=adverse)
        # The sentence may already use the name in another sense: "not a diagnosis".
        is_used = target.casefold() in re.findall(r"\w+", self.words.sentences["method"].casefold())
        return quoted if is_used and isinstance(adverse, str) else f"{quoted} ({target})"

    def _listed(self, names: Iterable[str]) -> str:
        quoted = (self.words("text", value=self._name(name)) for name in names)
        return join_words(quoted, self.words("and"))

    @cached_property
    def _doubts(self) -> str:
        """The sentences on a patient's values that are missing or hard to believe."""
        if self.words.template != "patient":
            return ""
        schema = self.context.model.schema
        far = self._far_values
        by_key = {
            "lacking": [name for name, value in self.values.items() if value is None],
            "unusual": [
                name
                for name in self.values
                if name in far or schema[name].invalid_warning(self.row[[schema.positions[name]]])
            ],
        }
        texts = (self.words(key, columns=self._listed(own)) for key, own in by_key.items() if own)
        return " ".join(texts)

    def _score(self) -> str:
        """State the person's score beside the cut-off, if one decides."""
        settings = self.context.settings
        card, adverse = self.context.model.card, settings.adverse
        if settings.threshold is not None and settings.pos_label == settings.adverse:
            cut_off = float(f"{100 * settings.threshold:.12g}")
            score = 100 * self.probabilities[settings.adverse]
            # Multiplying must not carry the score across the cut-off.
            below = np.nextafter(cut_off, 0)
            score = max(score, cut_off) if self._is_adverse else min(score, below)
            shown = self._number(text_beside(score, cut_off, 0))
            text = self.words("score", score=shown, cut_off=self._number(exact_text(cut_off)))
            is_near = abs(score - cut_off) <= _NEAR * min(cut_off, 100 - cut_off)
        elif card and card.rules and settings.threshold is None and card.pos_label == adverse:
            (total,) = card.totals(Rows(self.row[None]))
            if card.knockout_numbers(Rows(self.row[None])).any():
                return ""
            key = "points_safer" if card.higher_is_safer else "points"
            text = self.words(key, score=total, cut_off=card.cut_off)
            is_near = total in (card.cut_off - 1, card.cut_off)
        else:
            return ""
        return f"{text} {self.words('near')}".strip() if text and is_near else text

    def _record(self) -> list[str]:
        """Say how the audited rows with the same result, and a similar risk, turned out."""
        record, words = self.context.record, self.words
        which, count, with_it = "other", record.n_other, record.n_other_events
        if self._is_adverse:
            which, count, with_it = "adverse", record.n_adverse, record.n_adverse_events
        # Others' results do not reassure someone whose own test is missing or wrong.
        is_unlike_them = bool(self._doubts) and not self._is_adverse
        if is_unlike_them:
            return [words("no_record")]
        if not count or self.context.has_seen_audited_rows:
            return [words("no_record"), self._own_chance()]
        together, risk = words("together"), self._own_risk
        if (
            words.sentences["record_alike"]
            and words.sentences["people_alike"]
            and risk is not None
            and (alike := record.nearest(risk, self._is_adverse, _FEW_PATIENTS))
        ):
            which, together, (count, with_it) = "alike", "", alike
        counted = words(f"record_{which}", count=count, with_it=with_it, without_it=count - with_it)
        # Of cross-validation only the counts by result were saved, which may be far from her own.
        if record.is_cross_validated and (own := self._own_chance()):
            return [counted, own, words("few") if count < _FEW_PATIENTS else ""]
        if record.is_estimated or record.is_weighted:
            counted = words(
                "record_followed" if record.is_estimated else "record_corrected",
                count=record.n_adverse + record.n_other,
            )
        n_events = record.n_adverse_events + record.n_other_events
        n_others = record.n_adverse + record.n_other - n_events
        prevalence = self._adverse_prevalence() if n_events and n_others else None
        # None of 40, or all of them, is no ground to say what would happen to 100.
        is_unmeasured = with_it in (0, count) and count < 100
        if is_unmeasured or (count < _FEW_PATIENTS and prevalence is None):
            other_patients = "" if prevalence is None else words("other_patients")
            if record.is_estimated or record.is_weighted:  # Then no count has been given.
                together = self._own_chance()
            return [counted, words("few"), other_patients, together]
        share = with_it / count
        if prevalence is not None:  # By Bayes's rule. The counts would seem to contradict it.
            events = prevalence * with_it / n_events
            share = events / (events + (1 - prevalence) * (count - with_it) / n_others)
            counted = words("record_corrected", count=record.n_adverse + record.n_other)
        in_100 = round(100 * share)
        key = {0: "expected_under_one", 100: "expected_nearly_all"}.get(in_100, "expected")
        expected = words(key, in_100=in_100, people=words(f"people_{which}"))
        return [counted, expected, words("few") if count < _FEW_PATIENTS else "", together]

    @property
    def _own_risk(self) -> float | None:
        has_risks = self.context.model.adapter.has_risks
        return self.probabilities.get(self.context.settings.adverse) if has_risks else None

    def _own_chance(self) -> str:
        """State the risk by a card, a list or a tree, where no other prevalence was given."""
        is_readable = self.context.model.adapter.form is not None
        if not is_readable or self._own_risk is None or self._adverse_prevalence() is not None:
            return ""
        return self.words("own_chance", in_100=int(np.clip(round(100 * self._own_risk), 1, 99)))

    def _adverse_prevalence(self) -> float | None:
        settings = self.context.settings
        if settings.prevalence is None or settings.pos_label == settings.adverse:
            return settings.prevalence
        return 1 - settings.prevalence if len(settings.classes) == 2 else None

    def _reason(self, reason: Reason) -> str:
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
        return _filled(sentence, **blanks)

    def _reason_key(self, name: str) -> str:
        """Return the template key for a reason: "reason_high", "reason_low" or plain "reason".

        A number is called high or low only if it is, and if the model prefers an ordinary value.
        """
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

    def _changes(self, found: Counterfactuals, changeable: list[str]) -> list[Block]:
        """Word the changes that would reverse the decision, or say that none was found."""
        words, columns = self.words, self.context.model.schema.columns
        if not found.changes:
            return [words("no_change", columns=self._listed(changeable))]

        def part(position: int, new: float) -> str:
            column = columns[position]
            own = self.values.get(column.name, column.decode(self.row[position]))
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

    def _values_table(self) -> TableBlock:
        lines = [
            [self._name(name), self._value(name, value, in_quotes=False)]
            for name, value in self.values.items()
        ]
        header = [self.words("column_heading"), self.words("value_heading")]
        return TableBlock(header, lines, n_prose_columns=2)


def _is_lack(reason: Reason) -> bool:
    """Say whether a reason is a missing value."""
    return reason.column is not None and reason.value is None and not reason.is_code


def check_columns(context: CaseContext, words: Wording, changeable: list[str]) -> None:
    """Raise for an unknown column, or a `changeable` one that is sensitive or fixed."""
    if changeable and words.template == "patient":
        raise RuletreeError("A patient's notice suggests no change, so it takes no changeable.")
    for name in changeable:
        if name in context.sensitive_columns:
            raise RuletreeError(f"changeable: {name!r} is sensitive, and is never suggested.")
        if name in context.settings.fixed:
            raise RuletreeError(f"changeable: the audit holds {name!r} fixed.")
        if name in context.proxies:
            warn(f"changeable: the audit found {name!r} to be a proxy for a sensitive column.")
    for option, names in ("changeable", changeable), ("reasons", words.reasons):
        for name in names:
            position_of(name, context.model.schema, option)


def doubts_about_audit(context: CaseContext) -> Iterator[str]:
    """Yield warnings about the audit that affect every patient's notice, such as data leakage."""
    settings = context.settings
    has_record = context.record.n_adverse + context.record.n_other > 0
    if context.has_seen_audited_rows:
        yield (
            "The model learnt from some of the audited rows, so the notice cannot say how often "
            "it is right. Audit other rows."
        )
    elif has_record and not (settings.has_training_rows or context.record.is_cross_validated):
        yield (
            "The notice says how often the model was right on the audited rows. That is too "
            "hopeful if it learnt from them. Give the audit the training rows, and it will check."
        )
    if has_record and context.has_repeated_people:
        yield "The audited rows repeat patients, so the notice's count of cases is of fewer people."
    is_unnamed = settings.target == "class" and settings.target not in settings.labels
    if is_unnamed and not isinstance(settings.column_labels.outcome(settings.adverse), str):
        yield 'The notice has no name for the outcome. Give the audit labels={"class": "…"}.'
