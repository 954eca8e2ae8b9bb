"""Fitting in workers, without a place for the cache, and under Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest
from sklearn.datasets import make_classification
from support import mixed_table

import ruletree as rt


def fitted_texts():
    X, y = mixed_table(0, 300, n_classes=2)
    return str(rt.RuleClassifier(n_jobs=2).fit(X, y).rules_), str(
        rt.TreeClassifier(n_jobs=2).fit(X, y).tree_
    )


@pytest.mark.parametrize(
    "method", [m for m in ("fork", "spawn") if m in multiprocessing.get_all_start_methods()]
)
@pytest.mark.slow
def test_a_worker_fits_as_its_parent_does(method):
    expected = fitted_texts()
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(fitted_texts).result(timeout=300) == expected


def test_a_tree_that_is_grown_in_many_pieces_is_the_same_on_any_number_of_threads():
    X, y = make_classification(30_000, 10, flip_y=0.1, random_state=0)
    assert len({str(rt.TreeClassifier(n_jobs=n).fit(X, y).tree_) for n in (1, 3)}) == 1


@pytest.mark.slow
def test_a_kernel_compiles_where_no_cache_can_be_written():
    # With only this locator numba finds no folder, as in a read-only install without a home.
    settings = {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    code = (
        "import numba, numpy; from ruletree.learn.trees.thresholds import roundest_of_each; "
        "print(roundest_of_each(numpy.array([[1234.0, 1270.0]]))[0])"
    )
    assert subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | settings, text=True
    ).split() == ["1250.0"]


@pytest.mark.skipif(os.name != "posix", reason="It sends a POSIX signal")
@pytest.mark.slow
def test_ctrl_c_stops_a_fit_that_would_take_hours():
    code = (
        "import signal, numpy, ruletree\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "X = numpy.random.default_rng(0).random((100_000, 20))\n"
        "forest = ruletree.ForestClassifier(20_000, n_jobs=2)\n"
        "ruletree.ForestClassifier(2).fit(X, X[:, 0] > 0.5)\n"
        "print(flush=True)\n"
        "forest.fit(X, X.sum(axis=1) > 10)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(2)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=120)[1]
        finally:
            process.kill()
