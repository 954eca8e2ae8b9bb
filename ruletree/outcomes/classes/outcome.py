"""A classification target: encoded as positions among the classes, and summarised by counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import nan
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.limits import MAX_CLASSES
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import python_scalar
from ruletree._base.wording import Label, count_text, label_text
from ruletree.columns.column import Column, ColumnKind, sorted_labels
from ruletree.columns.description import UNDESCRIBED, Description
from ruletree.outcomes.classes.drawing import draw_classes
from ruletree.outcomes.classes.evaluation import ClassMeasurement
from ruletree.outcomes.classes.fidelity import ClassFidelity
from ruletree.outcomes.classes.probabilities import probability_text, shrunk_probabilities
from ruletree.outcomes.classes.swaps import ClassSwaps
from ruletree.outcomes.drawing import Drawing
from ruletree.outcomes.evaluation import Measurement
from ruletree.outcomes.fidelity import Fidelity
from ruletree.outcomes.outcome import Outcome, Summary
from ruletree.outcomes.swaps import Swaps

MAX_NUMBERED_CLASSES = 20
"""A target with more distinct integers than this is guessed to be a number, not classes."""


@dataclass(frozen=True)
class Classes(Outcome):
    """An outcome that is one of `classes`."""

    default_name = "class"
    kind_text = "classes"
    prediction_noun = "decision"
    sign = "="
    has_probabilities = True
    error_name = "error rate"
    split_criterion = "gain_ratio"
    test_names = ("auto", "chi_square", "yates", "fisher")
    test_cells = ("in_class", "other")

    @classmethod
    def learn(cls, labels: pd.Series, name: str, description: Description = UNDESCRIBED) -> Self:
        return cls(name, learn_classes(labels, name), description=description)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def costs(self, y: np.ndarray, weights: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        return weights * class_weights[y]

    def encode(self, labels: pd.Series) -> np.ndarray:
        inverse, found = pd.factorize(labels)
        return np.array([self.code(python_scalar(label)) for label in found])[inverse]

    def codes(self, predictions: np.ndarray) -> np.ndarray:
        return pd.Index(self.classes, dtype=object).get_indexer(pd.Index(predictions, dtype=object))

    def are_valid(self, encoded: np.ndarray) -> np.ndarray:
        return encoded >= 0

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return self.class_array[encoded]

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)

    def checked(self, prediction: Label) -> Label:
        return self.classes[self.code(prediction)]  # 1 equals True, but is not written alike.

    def output_index(self, prediction: Label) -> int:
        return self.code(prediction)

    def with_rarest_class(self, y: np.ndarray, weights: np.ndarray) -> Self:
        if self.rarest_class is not None:
            return self
        counts = dict(zip(self.classes, np.bincount(y, weights), strict=False))
        return replace(self, rarest_class=self._rarest_in(counts))

    @property
    def n_stats(self) -> int:
        return len(self.classes)

    def stats_of_rows(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(y, weights, len(self.classes)).astype(float)

    def smoothed_output(self, stats: np.ndarray, all_stats: np.ndarray) -> np.ndarray:
        """Return class probabilities, smoothed by one row with the overall shares (m-estimate)."""
        return (stats + all_stats / all_stats.sum()) / (stats.sum() + 1)

    def shrunk_outputs(
        self,
        parents: np.ndarray,
        sizes: np.ndarray,
        stats: np.ndarray,
        halfway: float,
        decided: np.ndarray | None = None,
    ) -> np.ndarray:
        return shrunk_probabilities(parents, stats, halfway, decided)

    def row_losses(self, y: np.ndarray, predicted: np.ndarray | float) -> np.ndarray:
        return (y != predicted).astype(float)

    def leaf_losses(self, weights: np.ndarray, stats: np.ndarray) -> np.ndarray:
        return weights - stats.max(axis=1)

    def summands(self, y: np.ndarray, origin: float) -> tuple[np.ndarray, np.ndarray, int]:
        """Make each row add 1 to the sum for its class."""
        return y, np.ones((len(y), 1)), len(self.classes)

    def losses_of_sums(self, sums: np.ndarray, stats: np.ndarray, origin: float) -> np.ndarray:
        return sums.sum(axis=1) - sums[np.arange(len(sums)), stats.argmax(axis=1)]

    def outputs_of_stats(self, stats: np.ndarray) -> np.ndarray:
        return stats / stats.sum(axis=1, keepdims=True)

    def summary_of_stats(self, weight: float, stats: np.ndarray, output: np.ndarray) -> Summary:
        return Summary(weight, tuple(stats.tolist()), tuple(output.tolist()))

    def stats_faults(
        self, stats: np.ndarray, weights: np.ndarray, counts: np.ndarray | None
    ) -> dict[str, bool]:
        if not np.all((stats >= 0) & (stats < np.inf)):
            return {"a count is not positive": True}
        is_off = np.abs(stats.sum(axis=1) - weights) > 1e-5 * weights
        return {"class counts do not add up": bool(is_off.any())}

    def output_of(self, prediction: Label, summary: Summary) -> Sequence[float]:
        """Return the rule's probabilities, or if it has none 1 for its class and 0 for others."""
        return summary.probabilities or [float(label == prediction) for label in self.classes]

    def fidelity(
        self, deciders: pd.Index, predictions: np.ndarray, tallies: np.ndarray
    ) -> Fidelity:
        return ClassFidelity(deciders, self.codes(predictions), tallies, self.classes)

    def draw(
        self, summaries: Sequence[tuple[Label, Summary]], event: int | None, is_grey: bool
    ) -> Drawing:
        return draw_classes(self, summaries, event, is_grey)

    def output_columns(
        self, predictions: np.ndarray, outputs: np.ndarray, pos_label: Label | None
    ) -> dict[str, np.ndarray]:
        """Return the probability of the predicted class, and of the positive class if any."""
        columns = {"probability": outputs[np.arange(len(outputs)), self.codes(predictions)]}
        if (label := self.pos_label if pos_label is None else pos_label) is not None:
            columns["positive_probability"] = outputs[:, self.code(label)]
        return columns

    def output_details(self, summary: Summary) -> dict[str, object]:
        by_class = dict(zip(self.classes, summary.probabilities, strict=False))
        return {"probabilities": by_class or None}

    def bare_text(self, prediction: Label) -> str:
        return str(prediction)

    def measure(
        self,
        outcomes: pd.Series,
        predicted: np.ndarray,
        outputs: np.ndarray | None = None,
        design: SamplingDesign = INDEPENDENT,
        pos_label: Label | None = None,
    ) -> Measurement:
        return ClassMeasurement.of(
            self, outcomes, pos_label, predicted=predicted, outputs=outputs, design=design
        )

    def swaps(
        self,
        new: Outcome,
        predictions: tuple[np.ndarray, np.ndarray],
        outcomes: pd.Series | None,
        pos_label: Label | None,
    ) -> Swaps:
        return ClassSwaps.of((self, new), predictions, outcomes, pos_label)

    def value_text(self, prediction: Label) -> str:
        return label_text(prediction)

    def prediction_phrase(self, prediction: Label) -> str:
        """Write a text class alone, and any other with the target's name, as in "died = 1"."""
        is_word = isinstance(prediction, str)
        return self.value_text(prediction) if is_word else self.prediction_text(prediction)

    def summary_text(self, prediction: Label, summary: Summary) -> str:
        verb = "agrees" if self.imitates else "right"
        n_right = count_text(summary.counts[self.code(prediction)])
        text = f"{verb} on {n_right} of {super().summary_text(prediction, summary)}"
        if not (self.is_shrunk and summary.probabilities):
            return text
        return (
            f"{text}; probability {probability_text(summary.probabilities[self.code(prediction)])}"
        )

    def summary_cells(
        self, prediction: Label, summary: Summary, is_counted: bool
    ) -> dict[str, object]:
        code = self.code(prediction)
        unit = "weight" if self.weighted else "rows"
        return {
            "probability": summary.probabilities[code] if summary.probabilities else nan,
            f"training_{unit}": summary.weight if is_counted else nan,
            f"training_{unit}_right": summary.counts[code] if is_counted else nan,
        }

    def notes_for_reading_back(
        self, predictions: Sequence[Label], has_class_counts: bool
    ) -> list[str]:
        are_evident = set(self.classes) == set(predictions) and type(predictions[0]) is not float
        return [] if are_evident and not has_class_counts else [classes_note(self.classes)]

    @cached_property
    def column(self) -> Column:
        return Column(self.name, ColumnKind.CATEGORY, self.classes)

    def read_prediction(self, typed: Label) -> Label:
        code = self.column.codes.get(typed, self.column.code_in_other_type(typed))
        if code is None:
            message = str(unknown_name_error("class", typed, self.classes))
            if not any(isinstance(label, str | bool) for label in (typed, *self.classes)):
                message += f' To predict a number, write "≈ {label_text(typed)}".'
            raise RuletreeError(message)
        return self.classes[code]

    def read_summary(self, prediction: Label, weight: float, figure: float | None) -> Summary:
        """Restore counts from "right on `figure` of `weight`". This is exact for two classes."""
        n_right = figure or 0.0
        counts = (n_right if label == prediction else weight - n_right for label in self.classes)
        return Summary(weight, tuple(counts))

    def stated_pos_label(self, given: Label | None = None) -> Label | None:
        if given is not None and given not in self.classes:
            raise RuletreeError(f"pos_label: {unknown_name_error('class', given, self.classes)}")
        for label in given, self.pos_label, 1 if set(self.classes) == {0, 1} else None:
            if label is not None:
                return self.checked(label)
        return None

    def choose_pos_label(
        self, given: Label | None = None, outcomes: ArrayLike | Mapping[Label, float] | None = None
    ) -> Label | None:
        for label in self.stated_pos_label(given), self.rarest_class:
            if label is not None:
                return label
        return None if outcomes is None else self._rarest_in(outcomes)

    def _rarest_in(self, outcomes: ArrayLike | Mapping[Label, float]) -> Label | None:
        """Return the last of the classes with the fewest rows, given labels or counts by class."""
        counts = outcomes if isinstance(outcomes, Mapping) else pd.Series(outcomes).value_counts()
        by_label = dict(counts.items())
        # Of two classes, one that no row has is the rarer. Of more, it is of no interest.
        found = [label for label in self.classes if by_label.get(label) or len(self.classes) == 2]
        return min(reversed(found), key=lambda label: by_label.get(label, 0), default=None)


def classes_note(classes: Sequence[Label]) -> str:
    """Write the "Classes: …" line of a printed model, which tells the class 1.0 from 1."""
    texts = [repr(label) if isinstance(label, float) else label_text(label) for label in classes]
    return f"Classes: {', '.join(texts)}."


def learn_classes(labels: pd.Series, name: str) -> tuple[Label, ...]:
    """Return the distinct labels in order, and refuse those that cannot be classes."""
    classes = sorted_labels(labels.unique(), name)
    if len({isinstance(label, str) for label in classes}) > 1:
        raise RuletreeError(
            f"The target mixes numbers and text, such as {classes[0]!r} and {classes[-1]!r}."
        )
    if isinstance(classes[0], float):
        from sklearn.utils.multiclass import check_classification_targets

        try:
            check_classification_targets(np.array(classes))
        except ValueError as error:
            raise RuletreeError(str(error)) from None
    if len(classes) > MAX_CLASSES:
        raise RuletreeError(
            f"The target has {len(classes):,} classes, past the limit of {MAX_CLASSES:,}."
        )
    return tuple(classes)
