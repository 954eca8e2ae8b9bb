import gc
import io
import os
import shutil
import sys
from collections import defaultdict
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from support import lacking
from threadpoolctl import threadpool_limits

import ruletree as rt
from ruletree.cli.main import main

matplotlib.use("Agg")
# One JVM runs all of Spark's tests, and by default has room for the longest card only by itself.
os.environ.setdefault("SPARK_DRIVER_MEMORY", "3g")
pytest.register_assert_rewrite("deployed")


_SLOW_FIXTURES = {"browser", "load_pmml"}
_SLOW_GROUPS = {"pmml", "postgres", "spark"}


def pytest_configure(config):
    gc.set_threshold(200_000)  # Imports and numba make millions of lasting objects.
    config.addinivalue_line("markers", "sweep(quick): only so many of its cases are not slow")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks as slow whatever needs another program, and all but a few cases of each sweep."""
    sweeps = defaultdict(list)
    for item in items:
        groups = {mark.args[0] for mark in item.iter_markers("xdist_group")}
        if _SLOW_FIXTURES.intersection(item.fixturenames) or _SLOW_GROUPS & groups:
            item.add_marker("slow")
        elif item.get_closest_marker("sweep") and not item.get_closest_marker("slow"):
            sweeps[item.function].append(item)
    for cases in sweeps.values():
        n_quick = cases[0].get_closest_marker("sweep").kwargs["quick"]
        quick = {index * len(cases) // n_quick for index in range(n_quick)}
        for index, item in enumerate(cases):
            if index not in quick:
                item.add_marker("slow")


def _seed_other_libraries():
    """A model that is given no `random_state` draws from NumPy's global generator."""
    np.random.seed(0)  # noqa: NPY002


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup():
    _seed_other_libraries()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call():
    _seed_other_libraries()


@pytest.fixture(scope="session", autouse=True)
def _one_thread_in_other_libraries():
    """Their idle threads spin, and so take the core of pytest's other worker."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs `ruletree` in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def load_pmml():
    """Loads a document in pypmml. Tests in the xdist group "pmml" share one JVM."""
    if not shutil.which("java"):
        lacking("Java")
    from pypmml import Model, PMMLContext

    PMMLContext.getOrCreate(java_opts=["-XX:TieredStopAtLevel=1"])  # Quicker for short work.
    yield Model.fromString
    Model.close()


@pytest.fixture
def read(tmp_path):
    """`read_table` of a text file's content."""

    def read(content, **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return rt.read_table(tmp_path / "t.csv", **options)

    return read
