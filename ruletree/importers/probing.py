"""Asking a pipeline what it does with one column's missing and unseen values."""

from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import join_words
from ruletree.importers.foreign import INSTEAD
from ruletree.importers.pipelines import MISSING_MARKERS, REFUSALS, ModelInputs, Values
from ruletree.model.sums.imported import ImportedModel

_MAX_UNSEEN_NUMBERS = 20
_MAX_LISTED = 6


@dataclass(frozen=True, eq=False)
class Probe(ABC):
    """A way to send made-up values of the column at `source` through the steps to the model."""

    inputs: ModelInputs
    source: int

    @abstractmethod
    def answers(self, values: Values) -> np.ndarray:
        """Return a row for each value, with what the model makes of it."""

    def unseen_answers(self) -> list[np.ndarray]:
        """Return the answers for a few unseen categories, as far as the pipeline takes them."""
        labels = self.inputs.schema.columns[self.source].categories
        numbers = [label for label in labels if not isinstance(label, str)]
        unseen: list[object] = [f"{labels[-1]}~"] if len(numbers) < len(labels) else []
        if numbers and not unseen:  # The pipeline may also use the column as a number.
            between = [(low + high) / 2 for low, high in pairwise(numbers[:_MAX_UNSEEN_NUMBERS])]
            unseen = [n for n in (numbers[-1] + 1, numbers[0] - 1, *between) if n not in labels]
        found = []
        for value in unseen:
            with suppress(*REFUSALS):
                found.append(self.answers([value])[0])
        return found


class Translation:
    """Another library's model in the user's columns, with notes on the result.

    Attributes:
        ensemble: The result.
        markers: By column position, which of NaN, None and pd.NA a missing value is taken as.
        mixed_columns: The columns in which unseen categories do not all count alike, since the
            steps use them as numbers too. The result follows only one such value.
        warnings: Messages about inputs on which the result may differ from the original.
    """

    ensemble: ImportedModel
    warnings: list[str]

    def __init__(self, inputs: ModelInputs) -> None:
        self.inputs = inputs
        self.markers: dict[int, str] = {}
        self.mixed_columns: list[int] = []
        self._columns_by_warning: dict[str, list[int]] = defaultdict(list)

    def listed(self, sources: list[int]) -> str:
        """Join the names of the columns at these positions for a warning. A long list is cut."""
        names = [repr(self.inputs.schema.columns[source].name) for source in sources]
        if len(names) > _MAX_LISTED:
            names[_MAX_LISTED - 1 :] = [f"{len(names) - _MAX_LISTED + 1} other columns"]
        return join_words(names, "or")

    @property
    def _marker_warnings(self) -> list[str]:
        return [text.format(self.listed(at)) for text, at in self._columns_by_warning.items()]

    def _missing_answer(self, probe: Probe) -> np.ndarray | None:
        """Return a probe's answer for a missing value. None if the pipeline rejects it.

        The steps may tell NaN, None and pd.NA apart. The one that they were fitted on is followed.
        """
        source, trace = probe.source, self.inputs.trace
        name = self.inputs.schema.columns[source].name
        encoded = {_marker(value) for value in trace.categories.get(source, ()) if pd.isna(value)}
        if len(encoded) > 1:
            raise RuletreeError(
                f"The encoder tells {' from '.join(sorted(encoded))} in column {name!r}, and "
                f"ruletree does not. {INSTEAD}"
            )
        learnt = min(encoded, default=_marker(trace.imputed.get(source, np.nan)))
        accepted = {}
        for marker in dict.fromkeys([learnt, *MISSING_MARKERS]):
            with suppress(*REFUSALS):
                (accepted[marker],) = probe.answers([MISSING_MARKERS[marker]])
        if encoded and learnt not in accepted:
            raise RuletreeError(
                f"The encoder knows {learnt} in column {name!r}, but refuses it in the rows that "
                f"are made up to import the model. {INSTEAD}"
            )
        if not accepted:
            return None
        self.markers[source], answer = next(iter(accepted.items()))
        if others := [marker for marker in accepted if np.any(accepted[marker] != answer)]:
            self._columns_by_warning[
                f"Every missing value of {{}} goes here where the original sends "
                f"{self.markers[source]}, but the original sends {join_words(others, 'and')} "
                "another way."
            ].append(source)
        return answer


def _marker(missing_value: object) -> str:
    """Return a missing value's key in `MISSING_MARKERS`."""
    return next((key for key, own in MISSING_MARKERS.items() if own is missing_value), "NaN")
