"""How closely extracted rules follow the model that they imitate."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruletree._base.intervals import Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Fidelity(ABC):
    """The agreement of rules with the model that they imitate, on real rows they never saw."""

    _deciders: pd.Index
    """What decides a row: each "rule" of a list and its default, or each "total" of a scorecard."""
    _predictions: np.ndarray
    """The encoded prediction of each rule or total."""
    _tallies: np.ndarray
    """For each rule or total, the real model's class counts, or its rows, mean and variance."""

    @property
    @abstractmethod
    def n_rows(self) -> int:
        """The number of held-out rows that fidelity was measured on."""

    @property
    def overall(self) -> float:
        """The share of rows on which the rules agree with the model, or for a number the R²."""
        return self._estimate.value

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `overall`. An R² has none."""
        return self._estimate.low, self._estimate.high

    @property
    def baseline(self) -> float:
        """What `overall` would be for always giving the model's commonest class, or its mean."""
        return 0.0

    @property
    def classes(self) -> pd.DataFrame:
        """Of the rows that the model gives each class, the share where the rules agree."""
        return pd.DataFrame([], pd.Index([], dtype=object))

    @property
    @abstractmethod
    def rules(self) -> pd.DataFrame:
        """By rule, or by a scorecard's total: the share where the model agrees, or the RMSE."""

    @abstractmethod
    def headline(self) -> str:
        """State the overall fidelity in one sentence."""

    @property
    @abstractmethod
    def _estimate(self) -> Estimate: ...

    @abstractmethod
    def _table_lines(self) -> list[str]: ...

    def __str__(self) -> str:
        return "\n".join([self.headline(), *self._table_lines()])

    __repr__ = __str__
