"""The interface of an outcome: all that differs between classes, numbers and follow-up times."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.wording import Label, name_text, plural
from ruletree.columns.column import Column
from ruletree.columns.description import UNDESCRIBED, Description
from ruletree.outcomes.drawing import Drawing
from ruletree.outcomes.evaluation import Measurement
from ruletree.outcomes.fidelity import Fidelity
from ruletree.outcomes.swaps import Swaps


@dataclass(frozen=True)
class Summary:
    """The total weight of some rows, and their class counts and probabilities, SD or curve."""

    weight: float = 0.0
    counts: tuple[float, ...] = ()
    probabilities: tuple[float, ...] = ()
    spread: float | None = None
    curve: tuple[tuple[float, ...], ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class Outcome(ABC):
    """What a model predicts. A model holds it as its `target`.

    An outcome has four representations. A *prediction* is what the user sees: a class or a number.
    *Encoded*, it is a class's code or the number. A row's *outputs* are its class probabilities, or
    the number in one column. A tree node's *stats* are its weight by class, or a mean and variance.
    """

    name: str
    classes: tuple[Label, ...] = ()
    """The labels, sorted unless they were named on import. Empty for any other kind of outcome."""
    weighted: bool = False
    """Whether the model's training counts are sums of weights, and not numbers of rows."""
    imitates: str | None = None
    """The name of the model whose predictions this one was fitted to imitate, if any."""
    digits: int = 4
    """The significant digits that a predicted number is written with."""
    written: bool = field(default=False, compare=False)
    """Whether the rules were read from a text, and so not learnt from their training rows."""
    description: Description = field(default=UNDESCRIBED, compare=False)
    pos_label: Label | None = field(default=None, compare=False)
    """The model's own positive class: the one that it was fitted for, if any was named."""
    rarest_class: Label | None = field(default=None, compare=False)
    """The class with the fewest training rows, if those are known."""
    has_sampling_weights: bool = field(default=False, compare=False)
    """Whether the weights are sampling weights, scaled to sum to the effective sample size."""
    is_shrunk: bool = field(default=False, compare=False)
    """Whether the model's outputs were shrunk, so that they do not follow from a rule's counts."""

    default_name: ClassVar[str]
    """What the outcome is called if `y` has no name."""
    kind_text: ClassVar[str]
    """What a message says is predicted, such as "a number"."""
    prediction_noun: ClassVar[str]
    """What a sentence calls one answer, such as "decision"."""
    sign: ClassVar[str]
    """The sign between the outcome's name and a prediction: "=" or "≈"."""
    has_probabilities: ClassVar[bool]
    """Whether the outputs are class probabilities, and not a predicted number."""
    error_name: ClassVar[str]
    """What a plot calls the mean loss of some predictions, such as "error rate"."""
    split_criterion: ClassVar[str]
    """The criterion of the trees that are grown for their rules."""
    test_names: ClassVar[tuple[str, ...]]
    """The significance tests for conditions that a user may choose. The first is the default."""
    test_cells: ClassVar[tuple[str, ...]]
    """The names of the numbers in each line of a `ConditionTest.table`."""

    # Learning from training rows.

    @classmethod
    def learn(cls, labels: pd.Series, name: str, description: Description = UNDESCRIBED) -> Self:
        """Make the outcome from a training `y` without missing values, finding any classes."""
        return cls(name, description=description)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Return each row's stratum for stratified sampling: its class code, or 0 for a number."""
        return np.zeros(len(y), np.int64)

    def costs(self, y: np.ndarray, weights: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        """Return each row's sample weight, times its class's weight if there are classes."""
        return weights

    # Encoding and deciding.

    @abstractmethod
    def encode(self, labels: pd.Series) -> np.ndarray:
        """Encode a user's outcomes, and raise an error for one that is not valid."""

    @abstractmethod
    def codes(self, predictions: np.ndarray) -> np.ndarray:
        """Encode predictions without checking them. An unknown class gets -1."""

    @abstractmethod
    def are_valid(self, encoded: np.ndarray) -> np.ndarray:
        """Return a mask of the results of `codes` that are known classes, or numbers in range."""

    @abstractmethod
    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Return encoded outcomes as predictions."""

    @abstractmethod
    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """Return for each row of outputs the code of the likeliest class, or the number."""

    @abstractmethod
    def checked(self, prediction: Label) -> Label:
        """Return a prediction as the matching class or as a float, or raise if it is invalid."""

    @abstractmethod
    def output_index(self, prediction: Label) -> int:
        """Return the column of the outputs that belongs to a prediction."""

    def with_rarest_class(self, y: np.ndarray, weights: np.ndarray) -> Self:
        """Return a copy with `rarest_class` set from these encoded outcomes, if it was unset."""
        return self

    def with_digits_for(self, y: np.ndarray) -> Self:
        """Return a copy with enough `digits` to tell these numbers apart, such as 2019 and 2020."""
        return self

    # Summarising rows.

    @property
    @abstractmethod
    def n_stats(self) -> int:
        """The length of a node's stats: the number of classes, or 2 for a mean and a variance."""

    @abstractmethod
    def stats_of_rows(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the rows' weight in each class, or their mean and variance (NaN for no rows)."""

    def smoothed_output(self, stats: np.ndarray, all_stats: np.ndarray) -> np.ndarray:
        """Return a rule's outputs from its `stats`, moved a little towards `all_stats`."""
        return self.outputs_of_stats(stats[None])[0]

    @abstractmethod
    def shrunk_outputs(
        self,
        parents: np.ndarray,
        sizes: np.ndarray,
        stats: np.ndarray,
        halfway: float,
        decided: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the outputs of a tree's nodes, each shrunk towards its parent's.

        The arguments are those of `shrinking.shrunk_down`. Where `decided` has the code of a class
        for a node, that class stays its likeliest.
        """

    @abstractmethod
    def row_losses(self, y: np.ndarray, predicted: np.ndarray | float) -> np.ndarray:
        """Return each encoded prediction's loss: 1 for a wrong class, or the squared error."""

    @abstractmethod
    def leaf_losses(self, weights: np.ndarray, stats: np.ndarray) -> np.ndarray:
        """Return each node's total loss on its own training rows, if it were a leaf."""

    @abstractmethod
    def summands(self, y: np.ndarray, origin: float) -> tuple[np.ndarray, np.ndarray, int]:
        """Return what each row adds to a node's sufficient statistics for `losses_of_sums`.

        That is: the index of the first sum that each row adds to, the amounts that it adds, and the
        number of sums. A number is measured from `origin`, which keeps rounding errors small.
        """

    @abstractmethod
    def losses_of_sums(self, sums: np.ndarray, stats: np.ndarray, origin: float) -> np.ndarray:
        """Return each node's total loss, predicting from `stats`, on the rows behind its `sums`."""

    @abstractmethod
    def outputs_of_stats(self, stats: np.ndarray) -> np.ndarray:
        """Return the class probabilities, or the mean, for each node's stats."""

    @abstractmethod
    def summary_of_stats(self, weight: float, stats: np.ndarray, output: np.ndarray) -> Summary:
        """Summarise the rows at one node."""

    @abstractmethod
    def stats_faults(
        self, stats: np.ndarray, weights: np.ndarray, counts: np.ndarray | None
    ) -> dict[str, bool]:
        """Check a tree's node stats. Return, by error message, whether each fault is present."""

    @abstractmethod
    def output_of(self, prediction: Label, summary: Summary) -> Sequence[float]:
        """Return the outputs of a row that a rule with this prediction and summary decides."""

    def fidelity_tally(self, y: np.ndarray) -> Sequence[float]:
        """Return the class counts, or the count, mean and variance, of encoded predictions."""
        return self.stats_of_rows(y, np.ones(len(y))).tolist()

    @abstractmethod
    def fidelity(
        self, deciders: pd.Index, predictions: np.ndarray, tallies: np.ndarray
    ) -> Fidelity:
        """Measure how closely rules follow the model that they imitate. See `Fidelity`."""

    @abstractmethod
    def draw(
        self, summaries: Sequence[tuple[Label, Summary]], event: int | None, is_grey: bool
    ) -> Drawing:
        """Draw predictions with their summaries. `event` is the code of a class to shade."""

    # What files and exports give beside a prediction.

    def output_columns(
        self, predictions: np.ndarray, outputs: np.ndarray, pos_label: Label | None
    ) -> dict[str, np.ndarray]:
        """Return the probability columns, by name, to go beside these predictions in a table."""
        return {}

    def output_details(self, summary: Summary) -> dict[str, object]:
        """Return the extra fields, such as probabilities, that exported code gives for a rule."""
        return {}

    @abstractmethod
    def measure(
        self,
        outcomes: pd.Series,
        predicted: np.ndarray,
        outputs: np.ndarray | None = None,
        design: SamplingDesign = INDEPENDENT,
        pos_label: Label | None = None,
    ) -> Measurement:
        """Return a `Measurement` of encoded predictions against a user's true outcomes."""

    @abstractmethod
    def swaps(
        self,
        new: "Outcome",
        predictions: tuple[np.ndarray, np.ndarray],
        outcomes: pd.Series | None,
        pos_label: Label | None,
    ) -> Swaps:
        """Compare this model's encoded predictions with a new one's, whose target is `new`."""

    # Wording.

    @property
    def subject(self) -> str:
        """What is predicted, in as much detail as two models must share to be compared."""
        return self.kind_text

    @abstractmethod
    def value_text(self, prediction: Label) -> str:
        """Write a prediction by itself, such as "bad" or "12.5"."""

    def observed(self, y: np.ndarray) -> np.ndarray:
        """Return encoded true outcomes on the scale of the predictions."""
        return self.decode(y)

    def observed_texts(self, y: np.ndarray, write: Callable[[Label], str]) -> list[str]:
        """Word encoded true outcomes, with `write` if they are like predictions."""
        return list(map(write, self.decode(y).tolist()))

    def bare_text(self, prediction: Label) -> str:
        """Write a prediction that stands alone in a box or a cell, and so needs no quotes."""
        return self.value_text(prediction)

    def prediction_text(self, prediction: Label) -> str:
        """Write a prediction with the outcome's name, such as "risk = bad"."""
        return f"{name_text(self.name)} {self.sign} {self.value_text(prediction)}"

    def prediction_phrase(self, prediction: Label) -> str:
        """Write a prediction for a sentence, with the outcome's name only where it needs that."""
        return self.value_text(prediction)

    @property
    def row_noun(self) -> str:
        """What the training counts count, such as "training row"."""
        if self.imitates:
            return "queried row"
        if self.has_sampling_weights:
            return "effective training row"
        return "weighted training row" if self.weighted else "training row"

    def summary_text(self, prediction: Label, summary: Summary) -> str:
        """Word a rule's rows, such as "right on 40 of 50 training rows"."""
        return plural(summary.weight, self.row_noun)

    @abstractmethod
    def summary_cells(
        self, prediction: Label, summary: Summary, is_counted: bool
    ) -> dict[str, object]:
        """Return a rule's training counts and probability or spread, by table column name."""

    @abstractmethod
    def notes_for_reading_back(
        self, predictions: Sequence[Label], has_class_counts: bool
    ) -> list[str]:
        """Return the notes that a printed list needs for `parse_rules` to restore its outcome."""

    def renamed(self, name: str, shown: Callable[[Label], Label], description: Description) -> Self:
        """Return a copy with this name and description, and each class renamed by `shown`."""
        names: dict[Label | None, Label] = {label: shown(label) for label in self.classes}
        return replace(
            self,
            name=name,
            classes=tuple(names.values()),
            pos_label=names.get(self.pos_label),
            rarest_class=names.get(self.rarest_class),
            description=description,
        )

    # Reading what a text says. These undo the wording above.

    @property
    def column(self) -> Column:
        """The predictions as a column, so that conditions can test them."""
        return Column(self.name)

    @abstractmethod
    def read_prediction(self, typed: Label) -> Label:
        """Return the prediction that a text means, or raise an error that says what to write."""

    @abstractmethod
    def read_summary(self, prediction: Label, weight: float, figure: float | None) -> Summary:
        """Rebuild a summary from its `summary_text`. `figure` is the rows right, or the SD."""

    def read_unrounded(
        self, shown: Sequence[Label], noted: Sequence[float | None]
    ) -> tuple[Self, Sequence[Label]]:
        """Return the outcome and the exact predictions, given the rounded ones `shown` in a text.

        `noted` has each prediction as `notes_for_reading_back` gave it in full, if it did.
        """
        return self, shown

    # Classes. An outcome without any has no positive class, and refuses one.

    @cached_property
    def class_array(self) -> np.ndarray:
        """The classes as an array, to be indexed by their codes."""
        if any(isinstance(label, str) for label in self.classes):
            return np.array(self.classes, object)
        labels = np.array(self.classes)
        if labels.dtype.kind == "f" and all(isinstance(label, int) for label in self.classes):
            # NumPy makes floats of integers on both sides of 2**63.
            return np.array(self.classes, np.uint64 if labels.min(initial=0) >= 0 else object)
        return labels

    def code(self, label: Label) -> int:
        """Return the position of a label among the classes. An unknown one is an error."""
        if label not in self.classes:
            raise unknown_name_error("class", label, self.classes)
        return self.classes.index(label)

    def stated_pos_label(self, given: Label | None = None) -> Label | None:
        """Return `given`, else the model's `pos_label`, else 1 if classes are 0 and 1, or None."""
        if given is not None:
            raise RuletreeError("pos_label applies only to a model that predicts classes.")
        return None

    def choose_pos_label(
        self, given: Label | None = None, outcomes: ArrayLike | Mapping[Label, float] | None = None
    ) -> Label | None:
        """Return the positive class: that of `stated_pos_label`, or else the rarest class.

        That is the rarest in training, so that every result on one model counts the same class.
        Only if the model does not know it do `outcomes` decide, as labels or as counts by class.
        """
        return self.stated_pos_label(given)
