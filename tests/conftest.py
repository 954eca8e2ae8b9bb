import io
import sys
from types import SimpleNamespace

import matplotlib
import pytest

from ruletree.cli.main import main

matplotlib.use("Agg")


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
