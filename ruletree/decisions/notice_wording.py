"""The sentences of a notice: a template's, and the user's in their place."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.options import check_option, one_of
from ruletree._base.output import FilePath
from ruletree._base.wording import Label, join_words
from ruletree.columns.description import code_key
from ruletree.decisions.settings import AuditSettings

_BLANK = re.compile(r"\{(\w*)\}")
_BRACES = re.compile(r"\{[^{}]*\}|[{}]")
_SAME_IN_ANY_LANGUAGE = ("language", "text", "decimal_mark")


@dataclass(frozen=True)
class Wording:
    template: str
    sentences: Mapping[str, str]
    """By their keys in the template's file."""
    decisions: Mapping[Label, str]
    reasons: Mapping[str, str]
    """By column."""

    @staticmethod
    def of(
        template: str,
        given: Mapping[str, Any] | FilePath | None,
        decisions: Mapping[Any, str] | None,
        settings: AuditSettings,
    ) -> "Wording":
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
            if english := [key for key in kept if key not in _SAME_IN_ANY_LANGUAGE]:
                warn(f"The wording leaves these in English: {join_words(english, 'and')}.")
        return Wording(template, defaults | own, by_class, reasons)

    def __call__(self, key: str, **blanks: object) -> str:
        return filled(self.sentences[key], **blanks)


def filled(sentence: str, **blanks: object) -> str:
    """In one pass, so that braces in a person's values stay as they are."""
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
    """A file has only text, and may use a class's label."""
    for label in settings.classes:
        if name == label or code_key(name) == code_key(label):
            return label
    for label in settings.classes:
        if name == settings.column_labels.outcome(label):
            return label
    raise RuletreeError(f"decisions: {unknown_name_error('class', name, settings.classes)}")


def _checked(what: str, text: object, default: str) -> str:
    """It may have any of the blanks that the default has."""
    if not isinstance(text, str):
        raise RuletreeError(f"{what} must be text, not {text!r}.")
    allowed = _BRACES.findall(default)
    for blank in _BRACES.findall(text):
        if blank not in allowed:
            listed = join_words(allowed or ["none"], "and")
            found = "a stray" if len(blank) == 1 else "the blank"
            raise RuletreeError(f"{what} has {found} {blank}, but can have {listed}.")
    return text
