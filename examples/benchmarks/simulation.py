"""What the simulations of intervals and of warnings share. All their data is synthetic."""

import sys
import warnings
from itertools import product

import numpy as np
from scipy.stats import binom

import ruletree as rt
from ruletree._base.sampling_design import INDEPENDENT
from ruletree.outcomes.classes.evaluation import ClassMeasurement

NEGLIGIBLE = 1e-7


def outcomes(n_rows, rate):
    """Each count of events that is not negligible, with its chance."""
    chances = binom.pmf(np.arange(n_rows + 1), n_rows, rate)
    return [(count, chance) for count, chance in enumerate(chances) if chance > NEGLIGIBLE]


def pairs_of_outcomes(n_rows, rate, other_n_rows, other_rate):
    """The same for two independent groups: both counts, and their chance."""
    pairs = product(outcomes(n_rows, rate), outcomes(other_n_rows, other_rate))
    for (count, chance), (other_count, other_chance) in pairs:
        if chance * other_chance > NEGLIGIBLE:
            yield count, other_count, chance * other_chance


def run(studies):
    """For each name that a study yields, its result in each cell of the grid.

    Every study has its own seeded generator, so naming some on the command line changes no figure.
    """
    warnings.simplefilter("ignore", rt.RuletreeWarning)
    for study in studies:
        if sys.argv[1:] and study.__name__ not in sys.argv[1:]:
            continue
        results = {}
        for name, cell, result in study(np.random.default_rng(0)):
            results.setdefault(name, {})[cell] = result
        yield from results.items()


def print_line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names):
    print_line(*names)
    print_line(*["---"] * len(names))


def two_classes(actual, decided, risks=None, design=INDEPENDENT):
    """Set decisions and risks beside the true classes 0 and 1, of which 1 is counted."""
    outputs = None if risks is None else np.column_stack([1 - risks, risks])
    return ClassMeasurement(actual, decided, outputs, design, pos_label=1, labels=[0, 1])
