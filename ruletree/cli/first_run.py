"""Compiling on two cores, where a fit finds nothing in the cache.

Growing a tree takes longer to compile than all else together, and numba compiles one function at
a time. So another process compiles that, while this one rehearses the fit on a few rows with the
growing done in Python.
"""

import gc
import multiprocessing
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ruletree._base.compiled import interpreted, is_missing_from_cache
from ruletree._base.threads import count_threads
from ruletree.cli.terminal import progress
from ruletree.columns.rows import Rows
from ruletree.data.inference import learn_schema
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.draft import level_order
from ruletree.learn.trees.grower import Grower
from ruletree.learn.trees.growing_loop import grow_piece
from ruletree.learn.trees.presort import presort
from ruletree.learn.trees.settings import GrowthSettings
from ruletree.outcomes.kinds import outcome_of

if TYPE_CHECKING:
    from ruletree.estimators.base import Estimator

_X = np.arange(60.0)[:, None]
_Y = np.repeat([0, 1, 0], 20)


class Compilation(NamedTuple):
    other_process: BaseProcess | None

    def finish(self, estimators: Sequence["Estimator"]) -> None:
        """Compile what these need, which are fitted to other rows for that."""
        if self.other_process is None:
            return
        n_steps = len(estimators) + 1
        gc.disable()  # numba makes millions of objects, and frees few.
        with progress("Compiling, which only a first fit does") as advance:
            for step, estimator in enumerate(estimators, 1):
                with interpreted(grow_piece), warnings.catch_warnings(action="ignore"):
                    estimator.fit(_X, _Y).predict(_X)
                advance(step / n_steps)
            self.other_process.join()
        gc.freeze()
        gc.enable()


@contextmanager
def compiling_ahead() -> Iterator[Compilation]:
    if not is_missing_from_cache(grow_piece) or count_threads(None) == 1:
        yield Compilation(None)
        return
    # A fork has all that it needs imported, but is safe only on Linux.
    processes: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    other_process = processes.Process(target=_compile_growing, daemon=True)
    other_process.start()
    try:
        yield Compilation(other_process)
    finally:
        other_process.kill()
        other_process.join()


def _compile_growing() -> None:
    """If this fails, the first process compiles for itself, and reports any error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()
    target = outcome_of("", (0, 1))
    training = LabelledRows(learn_schema(_X), target, Rows(_X), _Y, np.ones(len(_Y)), np.ones(2))
    with suppress(Exception), interpreted(level_order):
        Grower(training, GrowthSettings()).grow(presort(training))
