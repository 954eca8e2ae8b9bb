"""An imported linear or logistic model, and the explanation of its scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label, aligned_lines, label_text, name_text, one_line, plural
from ruletree.columns.rows import Rows, is_unknown
from ruletree.columns.schema import Schema
from ruletree.model.sums.imported import ImportedModel, Origin, ScoreExplanation, signed_text
from ruletree.model.sums.sum import Link
from ruletree.model.sums.tree_terms import require_valid
from ruletree.outcomes.outcome import Outcome

_PRINTED_COLUMNS = 8
MISSING, UNKNOWN = -1, -2
"""The places in a term's `amounts` of a missing value and of an unknown category."""


class LinearTerm(NamedTuple):
    """What one column adds to each score."""

    amounts: np.ndarray
    """A row for each category, then for an unknown one and for a missing value. A number has two:
    its slope, and a missing value's. They are NaN for a value that the original refuses."""
    is_slope: bool

    def values(self, cells: np.ndarray) -> np.ndarray:
        """Return what each encoded value adds to each score."""
        is_missing = np.isnan(cells)
        if self.is_slope:
            return np.where(is_missing[:, None], self.amounts[MISSING], cells[:, None] * self.slope)
        places = np.where(is_missing, np.where(is_unknown(cells), UNKNOWN, MISSING), cells)
        return self.amounts[places.astype(np.intp)]

    @property
    def slope(self) -> np.ndarray:
        return self.amounts[0] * self.is_slope

    def refuses(self, place: int) -> bool:
        return bool(np.isnan(self.amounts[place]).any())


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(ImportedModel):
    """A linear model from `import_model`: base values, plus a slope or an amount for each column.

    Scalers, imputers and encoders are folded in, so the amounts are in the table's own units.

    Examples:
        >>> import ruletree as rt
        >>> from sklearn.linear_model import LinearRegression
        >>> original = LinearRegression().fit([[50], [60], [80]], [170, 200, 260])
        >>> print(*repr(rt.import_model(original)).splitlines()[2:], sep="\\n")
        target  Term
           +20  to start with
            +3  for each unit of x0
        <BLANKLINE>
        Any value that is not listed is refused.
    """

    schema: Schema
    target: Outcome
    terms: Mapping[int, LinearTerm]
    """By position, each column that counts."""
    link: Link
    origin: Origin = field(kw_only=True)
    description = "an imported linear model"

    def __post_init__(self) -> None:
        self.check_link()
        link, columns = self.link, self.schema.columns
        is_plain = link.divisor == 1 and not (link.adds_in_float32 or link.vote_threshold)
        is_vote = link.function == "identity" and self.target.classes
        require_valid(is_plain and not is_vote, "its link is not that of a linear model")
        for position, term in self.terms.items():
            require_valid(0 <= position < len(columns), "a term's column does not exist")
            column = columns[position]
            fits = term.amounts.shape == (len(column.categories) + 2, link.n_scores)
            require_valid(fits and term.is_slope != column.has_categories, "a term lacks amounts")
            self.check_numbers(term.amounts[: len(column.categories) or term.is_slope])
            self.check_numbers(term.amounts[~np.isnan(term.amounts)])

    @property
    def used_columns(self) -> Collection[int]:
        return self.terms.keys()

    @cached_property
    def is_not_columns(self) -> Collection[int]:
        return {
            position
            for position, (amounts, is_slope) in self.terms.items()
            if not (is_slope or np.array_equal(amounts[UNKNOWN], amounts[MISSING], equal_nan=True))
        }

    @property
    def size_text(self) -> str:
        return plural(len(self.terms), "linear term")

    def scores(self, rows: Rows) -> np.ndarray:
        sums = np.full((len(rows), self.link.n_scores), self.link.base_values, float)
        for position, term in self.terms.items():
            sums += term.values(cells := rows.column(position))
            if not (is_taken := np.isfinite(sums[:, 0])).all():
                value = cells[row := int(is_taken.argmin())]
                what = "a new category" if is_unknown(value) else "a missing value"
                raise RuletreeError(
                    f"Column {self.schema.columns[position].name!r} has "
                    f"{what if np.isnan(value) else value} at position {row}, which the original "
                    "model refuses too."
                )
        return sums

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> "LinearExplanation":
        return LinearExplanation(prediction, output, self, rows, row)

    def __repr__(self) -> str:
        def cells(amounts: Any, text: str) -> list[str]:
            return [*(f"{own + 0:+.6g}" if own else "0" for own in amounts), text]

        names = (one_line(self.score_name(index)) for index in range(self.link.n_scores))
        table = [[*names, "Term"], cells(self.link.base_values, "to start with")]
        for position, term in self.terms.items():
            column = self.schema.columns[position]
            name = name_text(column.name)
            cases = [*map(label_text, column.categories), "unknown", "missing"]
            texts = [f"if {name} is {case}" for case in cases]
            texts[0] = f"for each unit of {name}" if term.is_slope else texts[0]
            pairs = zip(term.amounts, texts, strict=True)
            table += [cells(own, text) for own, text in pairs if not np.isnan(own).any()]
        refuses = any(np.isnan(term.amounts).any() for term in self.terms.values())
        notes = [*self.link_notes, *["Any value that is not listed is refused."] * refuses]
        heading = (
            f"Predicts {one_line(self.target.name)} by the sum of {self.size_text}, imported from "
            f"{self.origin}."
        )
        lines = aligned_lines(table, left=(self.link.n_scores,))
        return "\n".join([heading, "", *lines, "", *notes]).rstrip()


@dataclass(frozen=True, eq=False, repr=False)
class LinearExplanation(ScoreExplanation):
    """What each of a row's values adds to a linear model's score."""

    model: LinearModel

    @cached_property
    def contributions(self) -> np.ndarray:
        """The amount that each column of `values` adds to the score."""
        cells = self.rows.row(self.row)
        terms = sorted(self.model.terms.items())
        return np.array([term.values(cells[[at]])[0, self._shown] for at, term in terms])

    def _details(self) -> dict[str, Any]:
        adds = dict(zip(self.values, self.contributions.tolist(), strict=True))
        details = {"score": self.score, "base_value": self.base_value, "adds": adds}
        return details | {"scores": self._scores.tolist()}

    def lines(self) -> list[str]:
        added, values = self.contributions, list(self.values.items())
        lines = [self._score_text(added.sum())]
        largest = np.argsort(-np.abs(added), kind="stable")
        for at in largest[:_PRINTED_COLUMNS].tolist():
            name, value = values[at]
            shown = "missing" if value is None else label_text(value)
            lines.append(f"  {signed_text(added[at])} since {name_text(name)} is {shown}")
        if len(rest := largest[_PRINTED_COLUMNS:]):
            more = plural(len(rest), "more column")
            lines.append(f"  {signed_text(added[rest].sum())} in all from {more}")
        return [*lines, *self.model.link_notes]
