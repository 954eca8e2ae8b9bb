import os
import subprocess
import sys

import pytest
from support import LOANS

from ruletree._base.linking import INNER_COMPILER
from ruletree._base.threads import count_threads


def test_this_numba_lets_inner_kernels_be_compiled_only_inside_their_callers():
    assert INNER_COMPILER.__module__ == "ruletree._base.linking"


@pytest.mark.skipif(count_threads(None) == 1, reason="It takes two cores")
@pytest.mark.slow
def test_a_first_fit_shares_out_the_compiling_and_a_second_has_none(tmp_path):
    def fit(folder):
        words = ["fit", LOANS, "--target", "class", "--out", tmp_path / folder]
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"}
        command = [sys.executable, "-u", "-m", "ruletree", *words]
        run = subprocess.run(
            command, env=settings, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert run.returncode == 0, run.stdout
        return run.stdout

    before, _, after = fit("first").partition("\nFitting…")
    assert "Compiling" in before
    assert "data saved" in before
    assert "data loaded" in after
    assert "data saved" not in after
    assert "Compiling" not in fit("second")
    first, second = ((tmp_path / name / "model.json").read_bytes() for name in ("first", "second"))
    assert first == second
