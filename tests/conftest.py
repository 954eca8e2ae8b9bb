import io
import shutil
import sys
from types import SimpleNamespace

import matplotlib
import pytest
from support import lacking

import ruletree as rt
from ruletree.cli.main import main

matplotlib.use("Agg")
pytest.register_assert_rewrite("deployed")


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
