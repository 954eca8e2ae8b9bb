"""What the evaluations of classifiers and of regressors have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from ruletree._base.intervals import Estimate
from ruletree._base.wording import plural


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(ABC):
    """Figures on the rows that were given. They are claims only if the model never saw those.

    Attributes:
        n_rows: The number of rows.
        n_groups: If `groups` were given, how many there are. The intervals then count those.
        intervals: The 95% interval of each figure, by the figure's name.
        rules: For a rule set or a tree, the rows that each rule decides and how it does on them.
    """

    n_rows: int
    n_groups: int | None
    intervals: Mapping[str, tuple[float, float]]
    rules: pd.DataFrame | None

    def estimate(self, name: str) -> Estimate:
        return Estimate(getattr(self, name), *self.intervals[name])

    @abstractmethod
    def _tables(self) -> list[list[str]]:
        """The lines of each printed table."""

    def rows_text(self, row_noun: str) -> str:
        """For example "250 held-out rows of 12 ids"."""
        rows = plural(self.n_rows, row_noun)
        return rows if self.n_groups is None else f"{rows} of {plural(self.n_groups, 'id')}"

    def text(self, row_noun: str) -> str:
        heading = f"Figures on {self.rows_text(row_noun)}, with 95% intervals."
        return "\n\n".join([heading, *("\n".join(table) for table in self._tables())])

    def __str__(self) -> str:
        return self.text("given row")

    __repr__ = __str__
