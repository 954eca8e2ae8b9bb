"""The fidelity of rules to a regressor: their R² against the regressor's predictions."""

import numpy as np
import pandas as pd

from ruletree._base.intervals import Estimate
from ruletree._base.wording import aligned_lines, plural, rounded_text
from ruletree.outcomes.fidelity import Fidelity


class NumberFidelity(Fidelity):
    """Fidelity to a regressor, from the count, mean and variance of its predictions by rule."""

    @property
    def n_rows(self) -> int:
        return int(self._tallies[:, 0].sum())

    @property
    def rules(self) -> pd.DataFrame:
        n_rows = self._tallies[:, 0]
        rmse = np.sqrt(self._mean_squared_errors(self._predictions))
        rmse[n_rows == 0] = np.nan
        return pd.DataFrame({"rows": n_rows.astype(int), "rmse": rmse}, self._deciders)

    def headline(self) -> str:
        rows = plural(self.n_rows, "held-out row")
        return f"Fidelity on {rows}: R² {self._estimate:.3f} against the model's predictions."

    def _mean_squared_errors(self, predictions: np.ndarray | float) -> np.ndarray:
        """Return the mean squared error of `predictions` against the real model, for each rule."""
        _, means, variances = self._tallies.T
        return variances + (means - predictions) ** 2

    @property
    def _estimate(self) -> Estimate:
        n_rows, means, _ = self._tallies.T
        unexplained = n_rows @ self._mean_squared_errors(self._predictions)
        total = n_rows @ self._mean_squared_errors(np.average(means, weights=n_rows))
        return Estimate(float(1 - unexplained / total)) if total > 0 else Estimate()

    def _table_lines(self) -> list[str]:
        table = [["Rule", "Rows", "RMSE"]]
        for name, line in self.rules.to_dict("index").items():
            rmse = rounded_text(line["rmse"]) if line["rows"] else "n/a"
            table.append([name, str(line["rows"]), rmse])
        return aligned_lines(table)


class ResidualFidelity(NumberFidelity):
    """The fidelity of a model whose predictions vary freely, from its mean squared error."""

    @staticmethod
    def of(n_rows: float, mean_squared_error: float, variance: float) -> "ResidualFidelity":
        tallies = np.array([[n_rows, variance, mean_squared_error]])
        return ResidualFidelity(pd.Index(["all"], name="rule"), np.zeros(1), tallies)

    def _mean_squared_errors(self, predictions: np.ndarray | float) -> np.ndarray:
        return self._tallies[:, 2]

    @property
    def _estimate(self) -> Estimate:
        _, variance, error = self._tallies[0].tolist()
        return Estimate(1 - error / variance) if variance > 0 else Estimate()

    def _table_lines(self) -> list[str]:
        return []
