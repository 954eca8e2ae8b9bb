import os
import subprocess
import sys

import pytest

from ruletree._base.compiled import compiled

IMPORT = f"from {compiled.__module__} import compiled, inner\n"
FILES = {
    "sizes.py": "STEP = 1\n",
    "deep/down/callee.py": IMPORT
    + "from ...sizes import STEP\n@inner\ndef add(x):\n    return x + 10 * STEP\n",
    "caller.py": IMPORT
    + "from .deep.down.callee import add\n@compiled\ndef run(x):\n    return add(x)\n",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [("deep/down/callee.py", "10", "200", "201"), ("sizes.py", "1", "30", "301")],
)
@pytest.mark.slow
def test_a_cached_kernel_follows_an_edit_in_another_file(name, old, new, expected, tmp_path):
    for path, source in FILES.items():
        (tmp_path / "kernels" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "kernels" / path).write_text(source)

    def result_and_cache_hits():
        code = "from kernels.caller import run; print(run(1), len(run.dispatcher.stats.cache_hits))"
        settings = os.environ | {"NUMBA_DISABLE_JIT": "0"}
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, env=settings, text=True).split()

    assert result_and_cache_hits() == ["11", "0"]
    assert result_and_cache_hits() == ["11", "1"]
    (tmp_path / "kernels" / name).write_text(FILES[name].replace(old, new))
    assert result_and_cache_hits() == [expected, "0"]
