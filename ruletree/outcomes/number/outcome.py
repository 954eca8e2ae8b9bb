"""A regression target: encoded as itself, and summarised by its mean and standard deviation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Self

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_TARGET
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.series import as_numbers
from ruletree._base.wording import Label, label_text, rounded_text
from ruletree.columns.column import finite_number
from ruletree.outcomes.drawing import Drawing
from ruletree.outcomes.evaluation import Measurement
from ruletree.outcomes.fidelity import Fidelity
from ruletree.outcomes.number.drawing import draw_numbers
from ruletree.outcomes.number.evaluation import NumberMeasurement
from ruletree.outcomes.number.fidelity import NumberFidelity
from ruletree.outcomes.number.swaps import NumberSwaps
from ruletree.outcomes.outcome import Outcome, Summary
from ruletree.outcomes.shrinking import shrunk_down
from ruletree.outcomes.swaps import Swaps

_DIGITS = range(4, 18)  # The significant digits that a prediction may be written with.


@dataclass(frozen=True)
class Number(Outcome):
    """An outcome that is an amount, such as a price."""

    default_name = "target"
    kind_text = "a number"
    prediction_noun = "prediction"
    sign = "≈"
    has_probabilities = False
    error_name = "mean squared error"
    split_criterion = "squared_error"
    test_names = ("auto", "welch")
    test_cells = ("rows", "mean", "sd")

    def encode(self, labels: pd.Series) -> np.ndarray:
        numbers = as_numbers(labels, "The target")
        if np.isinf(numbers).any():
            raise RuletreeError("The target y holds infinity.")
        if np.any(np.abs(numbers) > MAX_TARGET):
            raise RuletreeError(f"The target y has a number past the limit of ±{MAX_TARGET:g}.")
        return numbers

    def codes(self, predictions: np.ndarray) -> np.ndarray:
        return np.asarray(predictions, np.float64)

    def are_valid(self, encoded: np.ndarray) -> np.ndarray:
        return np.abs(encoded) <= MAX_TARGET

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return encoded

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0]

    def checked(self, prediction: Label) -> Label:
        return finite_number(prediction, "A numeric target's prediction")

    def output_index(self, prediction: Label) -> int:
        return 0

    def with_digits_for(self, y: np.ndarray) -> Self:
        if y.min() == y.max():
            return self
        half_range = y.max() / 2 - y.min() / 2  # The whole range could overflow.
        common_digits = np.floor(np.log10(np.abs(y).max() / 2 / half_range))
        return replace(self, digits=int(np.clip(4 + common_digits, 4, 17)))

    @property
    def n_stats(self) -> int:
        return 2

    def stats_of_rows(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if not len(y):
            return np.full(2, nan)
        mean = y[0] + np.average(y - y[0], weights=weights)  # Exact where all are equal.
        return np.array([mean, np.average((y - mean) ** 2, weights=weights)])

    def shrunk_outputs(
        self,
        parents: np.ndarray,
        sizes: np.ndarray,
        stats: np.ndarray,
        halfway: float,
        decided: np.ndarray | None = None,
    ) -> np.ndarray:
        means, variances = np.where(sizes[:, None] > 0, stats, 0).T
        others = np.maximum(sizes[parents] - sizes, 1e-9)
        explained = sizes / others * (means - means[parents]) ** 2
        shares = np.divide(explained, variances[parents], 0 * sizes, where=variances[parents] > 0)
        statistics = np.where(shares < 1 - 1e-9, -np.log1p(-shares.clip(0, 1 - 1e-9)), 1e20)
        deviances = sizes * variances / (variances[0] or 1)
        shrunk = shrunk_down(
            parents, sizes, means[:, None], sizes[parents] * statistics, deviances, halfway
        )
        # What is printed is then what is predicted. A mean that was not moved stays exact.
        rounded = [float(self.value_text(own)) for own in shrunk[:, 0].tolist()]
        return np.where(np.isclose(shrunk[:, 0], means, 1e-12, 0), means, rounded)[:, None]

    def row_losses(self, y: np.ndarray, predicted: np.ndarray | float) -> np.ndarray:
        return (predicted - y) ** 2

    def leaf_losses(self, weights: np.ndarray, stats: np.ndarray) -> np.ndarray:
        return weights * stats[:, 1]

    def summands(self, y: np.ndarray, origin: float) -> tuple[np.ndarray, np.ndarray, int]:
        """Make each row add 1, d and d² to three sums, where d is `y - origin`."""
        return np.zeros(len(y), np.int64), (y[:, None] - origin) ** np.arange(3), 3

    def losses_of_sums(self, sums: np.ndarray, stats: np.ndarray, origin: float) -> np.ndarray:
        means = stats[:, 0] - origin
        return sums[:, 2] - 2 * means * sums[:, 1] + means**2 * sums[:, 0]

    def outputs_of_stats(self, stats: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(stats[:, :1])

    def summary_of_stats(self, weight: float, stats: np.ndarray, output: np.ndarray) -> Summary:
        spread = float(np.sqrt(stats[1]))  # NaN if an imported tree did not keep it.
        return Summary(weight, spread=None if np.isnan(spread) else spread)

    def stats_faults(
        self, stats: np.ndarray, weights: np.ndarray, counts: np.ndarray | None
    ) -> dict[str, bool]:
        return {
            "it has class counts, but no classes": counts is not None,
            "a prediction is not a number": not np.isfinite(stats[:, 0]).all(),
            "a variance is negative": bool(np.any(stats[:, 1] < 0)),
        }

    def output_of(self, prediction: Label, summary: Summary) -> Sequence[float]:
        return [float(prediction)]

    def fidelity_tally(self, y: np.ndarray) -> Sequence[float]:
        return (float(len(y)), float(y.mean()), float(y.var())) if len(y) else (0.0, 0.0, 0.0)

    def fidelity(
        self, deciders: pd.Index, predictions: np.ndarray, tallies: np.ndarray
    ) -> Fidelity:
        return NumberFidelity(deciders, predictions, tallies)

    def draw(
        self, summaries: Sequence[tuple[Label, Summary]], event: int | None, is_grey: bool
    ) -> Drawing:
        return draw_numbers(self, summaries, is_grey)

    def measure(
        self,
        outcomes: pd.Series,
        predicted: np.ndarray,
        outputs: np.ndarray | None = None,
        design: SamplingDesign = INDEPENDENT,
        pos_label: Label | None = None,
    ) -> Measurement:
        return NumberMeasurement(
            self.encode(outcomes), predicted, None, design, self.stated_pos_label(pos_label)
        )

    def swaps(
        self,
        new: Outcome,
        predictions: tuple[np.ndarray, np.ndarray],
        outcomes: pd.Series | None,
        pos_label: Label | None,
    ) -> Swaps:
        numbers = None
        if outcomes is not None:
            numbers = np.full(len(outcomes), np.nan)
            if (is_known := outcomes.notna().to_numpy()).any():
                numbers[is_known] = self.encode(outcomes[is_known].infer_objects())
        return NumberSwaps(*predictions, numbers, self.stated_pos_label(pos_label))

    def value_text(self, prediction: Label) -> str:
        return rounded_text(float(prediction), self.digits)

    def summary_text(self, prediction: Label, summary: Summary) -> str:
        rows = super().summary_text(prediction, summary)
        if summary.spread is None:
            return rows
        return f"standard deviation {rounded_text(summary.spread)}, {rows}"

    def summary_cells(
        self, prediction: Label, summary: Summary, is_counted: bool
    ) -> dict[str, object]:
        unit = "weight" if self.weighted else "rows"
        return {"spread": summary.spread, f"training_{unit}": summary.weight if is_counted else nan}

    def notes_for_reading_back(
        self, predictions: Sequence[Label], has_class_counts: bool
    ) -> list[str]:
        if all(float(self.value_text(number)) == number for number in predictions):
            return []
        return [f"Unrounded predictions: {', '.join(map(label_text, predictions))}."]

    def read_prediction(self, typed: Label) -> Label:
        if isinstance(typed, str | bool):
            raise RuletreeError(f"{self.name!r} is a number, so it cannot be {typed!r}.")
        return float(typed)

    def read_summary(self, prediction: Label, weight: float, figure: float | None) -> Summary:
        return Summary(weight, spread=figure)

    def read_unrounded(
        self, shown: Sequence[Label], noted: Sequence[float | None]
    ) -> tuple[Self, Sequence[Label]]:
        """Use each `noted` number that rounds to the `shown` one, and infer the digits shown."""

        def rounds_to(exact: Label, typed: Label, digits: int) -> bool:
            return float(rounded_text(float(exact), digits)) == typed

        exact = [
            full if full is not None and any(rounds_to(full, typed, n) for n in _DIGITS) else typed
            for typed, full in zip(shown, noted, strict=True)
        ]
        pairs = list(zip(exact, shown, strict=True))
        fitting = (n for n in _DIGITS if all(rounds_to(*pair, n) for pair in pairs))
        return replace(self, digits=next(fitting, _DIGITS[-1])), exact
