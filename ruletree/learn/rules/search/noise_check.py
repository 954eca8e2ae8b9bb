"""Whether any candidate rule is better than a search would find in pure noise."""

from collections.abc import Sequence
from functools import cache
from math import lgamma, log

import numpy as np
from scipy.special import xlogy
from scipy.stats import chi2

from ruletree.data.per_row import design_effects, effective_table
from ruletree.learn.rules.candidates import Candidate
from ruletree.learn.rules.coverage import Coverage

_SIGNIFICANCE_LEVEL = 0.05
_MIN_ROWS = 50
_DISTINCT_CUTS = 30  # Neighbouring cuts of a column are nearly the same test.


def beats_chance(candidates: Sequence[Candidate], coverage: Coverage) -> bool:
    """Whether any candidate passes a likelihood-ratio test with Bonferroni's correction.

    The p-value is multiplied by the number of possible rules of the candidate's length. A table of
    a few dozen rows passes untested, because no rule could pass there.
    """
    if coverage.training.copies.sum() < _MIN_ROWS:
        return True
    whole = coverage.tally(coverage.all_rows)
    n_columns = len(coverage.training.schema.columns)
    is_numeric = not coverage.training.target.classes

    @cache
    def log_n_conditions(name: str) -> float:
        """How many conditions there would be to choose from, if all columns were like this one."""
        return log(n_columns * _n_conditions_on(name, coverage))

    for candidate in sorted(candidates, key=lambda candidate: len(candidate.conditions)):
        log_n_rules = -lgamma(len(candidate.conditions) + 1)  # Their order does not matter.
        for condition in coverage.conditions_of(candidate.conditions):
            log_n_rules += log_n_conditions(condition.column)
        tallies = _tallies(coverage.matching(candidate.conditions), whole, coverage)
        statistic, degrees_of_freedom = _likelihood_ratio(tallies, is_numeric)
        if statistic <= 2 * log_n_rules:  # Too small to pass, and SciPy's p-value is slow.
            continue
        if chi2.logsf(statistic, degrees_of_freedom) + log_n_rules < log(_SIGNIFICANCE_LEVEL):
            return True
    return False


def _tallies(matching: np.ndarray, whole: np.ndarray, coverage: Coverage) -> np.ndarray:
    """Of these rows and of the others, in effective rows."""
    target = coverage.training.target
    if not target.has_sampling_weights:
        inside = coverage.tally(matching)
        return np.array([inside, whole - inside])
    sides = matching, coverage.all_rows & ~matching
    sums, squares = (
        np.array([coverage.tally(side, squared=squared) for side in sides])
        for squared in (False, True)
    )
    if target.classes:
        return effective_table(sums, squares)
    return sums / design_effects(sums[:, ::2].ravel(), squares[:, ::2].ravel())  # A sum has a sign.


def _n_conditions_on(name: str, coverage: Coverage) -> int:
    """Both sides of each cut, or each proper subset of the categories."""
    n_values = max(2, len(np.unique(coverage.column(name))))
    if coverage.training.schema[name].is_categorical:
        return 2**n_values - 2
    return 2 * min(n_values - 1, _DISTINCT_CUTS)


def _likelihood_ratio(sides: np.ndarray, is_numeric: bool) -> tuple[float, int]:
    """The statistic and its degrees of freedom, for a rule's rows against the others."""
    whole = sides.sum(axis=0)
    tallies = np.vstack([sides, whole])
    if is_numeric:
        weights, sums, squares = tallies.T
        errors = squares - sums**2 / np.maximum(weights, 1e-9) + 1e-9
        return whole[0] * log(errors[2] / max(errors[0] + errors[1], 1e-9)), 1
    counts = np.maximum(tallies, 0)
    sizes = counts.sum(axis=1)
    log_likelihoods = xlogy(counts, counts).sum(axis=1) - xlogy(sizes, sizes)
    return 2 * (log_likelihoods[0] + log_likelihoods[1] - log_likelihoods[2]), len(whole) - 1
