"""How a page writes numbers: 660,531 with its separator, a float32 as typed, and 0 or 1 as a word.

A model's own text keeps plain numbers, since it is read back. A page's texts pass through here.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from ruletree._base.wording import exact_text, grouped, name_text
from ruletree.columns.column import Column
from ruletree.model.core.labels import ColumnLabels

_QUOTED = r"“[^”]*”|\"[^\"]*\""
_NUMBER = r"(?<![\w.,/:])(?<!\w-)(?:[1-9]\d{4,}(?:\.\d+)?|\d+\.\d{9,})(?![\w/]|-\w|[.,:]\d)"
_IS_YES = {"> 0": True, "is 1": True, "≤ 0": False, "is 0": False}


@dataclass(frozen=True, eq=False)
class Numerals:
    """Rewrites the numbers in a text for its reader, and leaves those in names as they are."""

    names: frozenset[str] = frozenset()
    """The numbers that occur in the names of columns, categories, classes or rows."""
    words: dict[str, tuple[str, str] | None] = field(default_factory=dict)
    """By a column's label, the words for 0 and 1 if it has only those."""

    @classmethod
    def of(cls, columns: Iterable[Column], labels: ColumnLabels, *names: object) -> Self:
        """Make the numerals of a page about these columns, which shows these other names too."""
        texts, words = [*map(str, names), *labels.labels.values(), *labels.classes.values()], {}
        for column in columns:
            name = column.name
            texts += [name, *(str(labels.value(name, own)) for own in column.categories)]
            own = labels.yes_or_no(name, 0), labels.yes_or_no(name, 1)
            words[name_text(labels(name))] = own if column.is_zero_or_one else None
        return cls(frozenset(re.findall(_NUMBER, " ".join(texts))), words)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # "Ever smoked" must be matched whole, or the words of "smoked" would be used for it.
        endings = tuple(name for name, own in self.words.items() if own)
        names = "|".join(re.escape(name) for name in self.words if name.endswith(endings)) or "(?!)"
        test = rf"(?<!\w)(?<![<≤] )(?P<name>{names}) (?P<test>{'|'.join(_IS_YES)})(?![.,]?\d)"
        return re.compile(rf"{test}|{_QUOTED}|(?P<number>{_NUMBER})")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(self._rewritten, text)

    def _rewritten(self, match: re.Match[str]) -> str:
        if words := self.words.get(match["name"]):
            return f"{match['name']} is {words[_IS_YES[match['test']]]}"
        if not match["number"] or match[0] in self.names:
            return match[0]
        number = float(match[0])
        if "." in match[0] and number < 1e30 and float(np.float32(number)) == number:
            return grouped(exact_text(float(str(np.float32(number)))))
        return grouped(match[0])
