"""Time and peak memory of a piece of work."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np


def timed(work, repeats=1):
    """The least seconds of some runs, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def _megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def with_memory(work):
    """Seconds, the MB by which the process grew at its peak, and the result. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _megabytes("VmRSS")
    seconds, result = timed(work)
    return seconds, _megabytes("VmHWM") - before, result


def in_fresh_process(function, *arguments):
    """So that memory freed by earlier work cannot hide what this needs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def command_cost(*words, **environment):
    """The CPU seconds and peak kilobytes of Python with these arguments.

    A child's peak counts the size of its parent, so a small launcher stands between.
    """
    launcher = (
        "import resource, subprocess, sys; code = subprocess.run(sys.argv[1:], capture_output=True)"
        ".returncode; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); "
        "sys.exit(code > 1)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *words]
    before = sum(os.times()[2:4])
    kilobytes = subprocess.check_output(command, env=os.environ | environment)
    return np.array([sum(os.times()[2:4]) - before, int(kilobytes)])
