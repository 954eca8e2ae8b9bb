"""What a model predicts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.wording import Label, label_text, name_text, rounded_text
from ruletree.model.description import UNDESCRIBED, Description

MAX_NUMBERED_CLASSES = 20
"""Where nothing else tells, more whole numbers than this are amounts and not classes."""


@dataclass(frozen=True)
class Target:
    """The outcome's name, its classes if it has any, and how its values are written."""

    name: str
    classes: tuple[Label, ...] = ()
    """The labels, sorted unless they were named on import. Empty where a number is predicted."""
    weighted: bool = False
    """Whether the model's training counts are sums of weights, and not numbers of rows."""
    imitates: str | None = None
    """The name of another model, if its predictions are the target."""
    digits: int = 4
    """The significant digits that a predicted number is written with."""
    written: bool = field(default=False, compare=False)
    """Whether the rules were read from a text, and so not learnt from their training rows."""
    description: Description = field(default=UNDESCRIBED, compare=False)
    pos_label: Label | None = field(default=None, compare=False)
    """The model's own positive class: the one that it was fitted for, if any was named."""
    rarest_class: Label | None = field(default=None, compare=False)
    """Among the training rows, if those are known."""
    has_sampling_weights: bool = field(default=False, compare=False)
    """Whether the weights were no counts, and were scaled to sum to the effective sample size."""

    @cached_property
    def class_array(self) -> np.ndarray:
        """The classes as an array, to be indexed by their codes."""
        if any(isinstance(label, str) for label in self.classes):
            return np.array(self.classes, object)
        labels = np.array(self.classes)
        if labels.dtype.kind == "f" and all(isinstance(label, int) for label in self.classes):
            # NumPy makes floats of integers on both sides of 2**63.
            return np.array(self.classes, np.uint64 if labels.min() >= 0 else object)
        return labels

    @property
    def row_noun(self) -> str:
        """What the training counts count."""
        if self.imitates:
            return "queried row"
        if self.has_sampling_weights:
            return "effective training row"
        return "weighted training row" if self.weighted else "training row"

    def code(self, label: Label) -> int:
        """The position of a label among the classes. An unknown one is an error."""
        if label not in self.classes:
            raise unknown_name_error("class", label, self.classes)
        return self.classes.index(label)

    def codes(self, labels: np.ndarray) -> np.ndarray:
        """The position of each label among the classes, or -1."""
        return pd.Index(self.classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))

    def stated_pos_label(self, given: Label | None = None) -> Label | None:
        """The given class, else the model's own, else 1 or True. None if that would be a guess."""
        if given is not None and not self.classes:
            raise RuletreeError("pos_label applies only to a model that predicts classes.")
        if given is not None and given not in self.classes:
            raise RuletreeError(f"pos_label: {unknown_name_error('class', given, self.classes)}")
        for label in given, self.pos_label, 1 if set(self.classes) == {0, 1} else None:
            if label is not None:
                return self.classes[self.code(label)]
        return None

    def choose_pos_label(
        self, given: Label | None = None, outcomes: ArrayLike | Mapping[Label, float] | None = None
    ) -> Label | None:
        """The class that risks and rates count: the stated one, or else the rarest.

        That is the rarest in training, so that every result on one model counts the same class.
        Only if the model does not know it do `outcomes` decide, as labels or as counts by class.
        """
        for label in self.stated_pos_label(given), self.rarest_class:
            if label is not None:
                return label
        return None if outcomes is None else self.rarest_in(outcomes)

    def rarest_in(self, outcomes: ArrayLike | Mapping[Label, float]) -> Label | None:
        """The last of the classes with the fewest rows, given those rows' labels or counts."""
        counts = outcomes if isinstance(outcomes, Mapping) else pd.Series(outcomes).value_counts()
        by_label = dict(counts.items())
        # Of two classes, one that no row has is the rarer. Of more, it is of no interest.
        found = [label for label in self.classes if by_label.get(label) or len(self.classes) == 2]
        return min(reversed(found), key=lambda label: by_label.get(label, 0), default=None)

    def with_digits_for(self, y: np.ndarray) -> "Target":
        """Numbers that are large beside their range, such as years, need more digits to differ."""
        if self.classes or y.min() == y.max():
            return self
        half_range = y.max() / 2 - y.min() / 2  # The whole range could overflow.
        common_digits = np.floor(np.log10(np.abs(y).max() / 2 / half_range))
        return replace(self, digits=int(np.clip(4 + common_digits, 4, 17)))

    def number_text(self, number: Label) -> str:
        """A predicted number as text."""
        return rounded_text(float(number), self.digits)

    def prediction_text(self, prediction: Label) -> str:
        """For example "risk = bad"."""
        if self.classes:
            return f"{name_text(self.name)} = {label_text(prediction)}"
        return f"{name_text(self.name)} ≈ {self.number_text(prediction)}"
