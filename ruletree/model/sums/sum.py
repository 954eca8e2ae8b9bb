"""Additive models: a base value plus the values of rules or trees, through a link function.

    score = (base value + slopes + each matching rule's value + a leaf of each tree) / divisor

A scorecard has rule terms and slopes, and a booster has tree terms. Reasons, changes and proofs
read only `Sum`, so a new kind of sum needs no more than its terms and its link. A new kind of term
needs a member here, a line in `Sum.scores`, and its leaves in proofs/sums/lowering.py. Only a
`LinearModel` has no leaves, as its slopes have no bounds: linear programs answer for it.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import exp, expm1, inf, log, log1p
from typing import Any, Literal

import msgspec
import numpy as np
import pandas as pd
import scipy  # Its subpackages load when they are first used.

from ruletree._base.wording import exact_text
from ruletree.columns.rows import Rows
from ruletree.model.core.form import Form
from ruletree.model.core.rule import Addend, Rule
from ruletree.model.sums.lines import Line
from ruletree.model.sums.tree_terms import TreeTerms

LinkFunction = Literal["identity", "logistic", "softmax", "exp", "cloglog"]
_MAX_EXPONENT = 709
_BEYOND_ANY_SCORE = 1e29


class Calibration(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A curve that never falls, from a classifier's response to its calibrated probability.

    It is Platt's sigmoid, or for isotonic regression the straight lines between some `knots`.
    """

    of_probability: bool = False
    """Whether the response is the uncalibrated probability, and not the score."""
    slope: float = 0.0
    intercept: float = 0.0
    knots: tuple[tuple[float, float], ...] = ()

    def apply(self, responses: np.ndarray) -> np.ndarray:
        if self.knots:
            return np.interp(responses, *np.transpose(self.knots))
        return scipy.special.expit(self.intercept + self.slope * responses)

    @property
    def is_valid(self) -> bool:
        knots = np.reshape(self.knots, (-1, 2))
        is_rising = np.all(np.diff(knots[:, 0]) > 0) and np.all(np.diff([0, *knots[:, 1], 1]) >= 0)
        is_finite = np.isfinite([self.slope, self.intercept, *knots[:, 0]]).all()
        return bool(is_rising and is_finite and self.slope >= 0)


@dataclass(frozen=True)
class Link:
    """How a sum's terms become raw scores, and those become probabilities and predictions.

    There is one score for a number and for the logistic function, and otherwise one for each class.
    """

    function: LinkFunction
    """The inverse link function. With "identity" and classes, the scores are the probabilities."""
    base_values: tuple[float, ...]
    divisor: int = 1
    """The number that each sum is divided by. It is above 1 where trees are averaged."""
    steepness: float = 1.0
    """The factor of the score inside the logistic function, or the complementary log-log."""
    intercept: float = 0.0
    """What a scorecard adds to that product."""
    cut_off: float = 0.0
    """The least score that the logistic function decides as the positive class."""
    adds_in_float32: bool = False
    vote_threshold: tuple[int, float] | None = None
    """(class code, least probability at which that class is predicted), for a forest of two
    classes that does not go by the majority."""
    calibration: Calibration | None = None
    """What turns the logistic function's score or probability into the final one, if anything."""

    @property
    def n_scores(self) -> int:
        return len(self.base_values)

    @property
    def number_type(self) -> type[np.floating]:
        return np.float32 if self.adds_in_float32 else np.float64

    @cached_property
    def decides_likeliest(self) -> bool:
        """Whether, but for rounding, the class with the highest probability is decided."""
        if self.calibration is not None:
            return self.cut_off == self.least_score(lambda score: self.probability(score) > 0.5)
        return self.vote_threshold is None and abs(self.cut_off * self.steepness) < 1e-6

    def has_same_shape_as(self, other: "Link") -> bool:
        """Return whether two links differ in nothing but their base values."""
        has_as_many = self.n_scores == other.n_scores
        return has_as_many and replace(other, base_values=self.base_values) == self

    def outputs(self, scores: np.ndarray, *, has_classes: bool) -> np.ndarray:
        """Turn each row of raw scores into the probability of each class, or into one number."""
        if self.function == "softmax":
            return scipy.special.softmax(scores, axis=1)
        if self.function == "exp":
            with np.errstate(over="ignore"):
                return np.exp(scores)
        if self.function == "identity":
            return scores
        if self.function == "cloglog":
            return self.risks(scores)
        second = self.probability(scores)
        return np.hstack([1 - second, second]) if has_classes else second

    def probability(self, scores: Any) -> Any:
        """Return the logistic function's probability of the second class, after any calibration."""
        if self.calibration is None:
            return scipy.special.expit(self.steepness * scores)
        responses = np.asarray(scores, np.float64)
        if self.calibration.of_probability:
            # An isotonic curve can be steep enough to show how the library rounds.
            with np.errstate(over="ignore"):
                responses = 1 / (1 + np.exp(-self.steepness * responses).astype(self.number_type))
        return self.calibration.apply(responses.astype(np.float64))

    def least_score(self, is_enough: Callable[[Any], Any]) -> float:
        """Find by bisection the least score, in the library's precision, that `is_enough`."""
        low, high = self.number_type(-_BEYOND_ANY_SCORE), self.number_type(_BEYOND_ANY_SCORE)
        while low < (middle := (low + high) / 2) < high:
            low, high = (low, middle) if is_enough(middle) else (middle, high)
        return float(high)

    def risks(self, totals: np.ndarray) -> np.ndarray:
        """Return the risk at each of a scorecard's totals."""
        # NumPy's exp differs between processors in the last digit, and SciPy is slow to import.
        positions, distinct = pd.factorize(np.ravel(self.intercept + self.steepness * totals))
        if self.function == "cloglog":
            risks = [-expm1(-exp(min(value, _MAX_EXPONENT))) for value in distinct.tolist()]
        else:
            risks = [1 / (1 + exp(min(-value, _MAX_EXPONENT))) for value in distinct.tolist()]
        return np.array(risks)[positions].reshape(totals.shape)

    @property
    def formula(self) -> str:
        """The formula of `risks`."""
        sign = "-" if self.steepness < 0 else "+"
        line = f"{exact_text(self.intercept)} {sign} {exact_text(abs(self.steepness))} * total"
        return (
            f"1 - exp(-exp({line}))" if self.function == "cloglog" else f"1 / (1 + exp(-({line})))"
        )

    def score_of(self, output: float) -> float:
        """Return the score that gives this number, or this probability of the second class."""
        if self.calibration is not None:
            return self.least_score(lambda score: self.probability(score) >= output)
        if self.function == "exp":
            return log(output) if output > 0 else -inf
        if self.function == "cloglog":
            log_hazard = inf if output >= 1 else log(-log1p(-output)) if output > 0 else -inf
            return (log_hazard - self.intercept) / self.steepness
        if self.function == "logistic":
            return float(scipy.special.logit(np.clip(output, 0, 1))) / self.steepness
        return output

    def class_codes(self, scores: np.ndarray, positive: int = 1) -> np.ndarray:
        """Return the predicted class code for each row of raw scores.

        A high single score means the class `positive`. A tie of several goes to the first class.
        """
        if self.function == "logistic":
            return np.where(scores[:, 0] >= self.cut_off, positive, 1 - positive)
        if self.vote_threshold is not None:
            code, least = self.vote_threshold
            return np.where(scores[:, code] >= least, code, 1 - code)
        return scores.argmax(axis=1)


def least_score_above_half(number_type: type[np.floating], steepness: float = 1.0) -> float:
    """Return the score at which 1 / (1 + exp(-score)) first exceeds one half in a float type.

    The exponential must be rounded to two steps below 1, or adding 1 to it still gives 2.
    """
    return 1.5 * float(np.finfo(number_type).epsneg) / steepness


class Sum(Form):
    """A model whose scores are a base value plus its terms, and whose link turns them into outputs.

    Methods that take `scores` take a row for each sample, or a flat array if there is one score.
    """

    link: Link

    @property
    def addends(self) -> Sequence[Addend]:
        """The rule terms: each rule with the value that it adds for a row that matches it."""
        return ()

    @property
    def point_addends(self) -> Sequence[Addend]:
        """Those that a reader adds up, which are all but a scorecard's knock-outs."""
        return self.addends

    @cached_property
    def summed_lines(self) -> list[Line]:
        """A line for each slope, rule and missing value, in the order in which they are added."""
        of_rules = (Line(rule.conditions, points) for rule, points in self.point_addends)
        return [*self.slope_lines, *of_rules]

    @property
    def slope_lines(self) -> Sequence[Line]:
        """The terms that add an amount for each unit of a column."""
        return ()

    @property
    def tree_terms(self) -> TreeTerms | None:
        """The tree terms, each of which adds the value of the leaf that a row reaches."""
        return None

    @property
    def positive_code(self) -> int:
        """The code of the class that a high score favours, if there is one score."""
        return 1

    @property
    def has_whole_totals(self) -> bool:
        """Whether the score is an integer total of points, as in a scorecard."""
        return False

    @property
    def listed_rules(self) -> Sequence[Rule]:
        """Trees have too many leaves to be listed."""
        return ()

    @property
    def all_rules(self) -> Sequence[Rule]:
        """The rules of the `addends`."""
        return [rule for rule, _ in self.addends]

    def rows_by_rule(self, rows: Rows) -> Iterable[np.ndarray]:
        return (np.flatnonzero(rule.matches(rows, self.schema)) for rule in self.listed_rules)

    @abstractmethod
    def score_name(self, index: int = 0, positive: int = 1) -> str:
        """Name the score at an index, such as "log odds of bad" if that class is `positive`."""

    def scores(self, rows: Rows) -> np.ndarray:
        """Return raw scores of shape (rows, scores), added in the model's order and precision."""
        sums = np.full((len(rows), self.link.n_scores), self.link.base_values, float)
        for line in self.slope_lines:
            sums[:, 0] += line.values(rows, self.schema)
        for rule, value in self.addends:
            sums[:, 0] += value * rule.matches(rows, self.schema)
        if self.tree_terms is not None:
            self.tree_terms.add_leaves(rows, sums, self.link.adds_in_float32)
        return sums / self.link.divisor

    def outputs_of(self, scores: np.ndarray) -> np.ndarray:
        """Return the class probabilities, or the predicted number, for these raw scores."""
        lines = np.reshape(scores, (-1, self.link.n_scores))
        return self.link.outputs(lines, has_classes=self.target.has_probabilities)

    def labels_of(self, scores: np.ndarray) -> np.ndarray:
        """Return the prediction at each of these scores."""
        if not self.target.has_probabilities:
            return self.target.decode(self.target.decide(self.outputs_of(scores)))
        # The link decides, since its cut-off need not lie at a probability of one half.
        lines = np.reshape(scores, (-1, self.link.n_scores))
        return self.target.decode(self.link.class_codes(lines, self.positive_code))

    def outputs(self, rows: Rows) -> np.ndarray:
        return self.outputs_of(self.scores(rows))

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.labels_of(self.scores(rows))

    def predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        return self.predict_rows(rows)

    def outputs_and_predictions(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        scores = self.scores(rows)
        return self.outputs_of(scores), self.labels_of(scores)
