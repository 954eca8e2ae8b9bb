import os
import subprocess
import sys

import pytest

from ruletree._base.compiled import compiled

IMPORT = f"from {compiled.__module__} import compiled, inner\n"
FILES = {
    "sizes.py": "STEP = 1\n",
    "deep/down/callee.py": IMPORT
    + "from ...sizes import STEP\n@inner\ndef add(x):\n    'Add.'\n    return x + 10 * STEP\n",
    "caller.py": IMPORT
    + "from .deep.down.callee import add\n@compiled\ndef run(x):\n    return add(x)\n",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("deep/down/callee.py", "10", "200", ("201", "compiled")),
        ("sizes.py", "1", "30", ("301", "compiled")),
        ("deep/down/callee.py", "'Add.'", "'Add some steps.'  # Ten.", ("11", "loaded")),
    ],
)
@pytest.mark.slow
def test_a_cached_kernel_follows_an_edit_in_another_file(name, old, new, expected, tmp_path):
    for path, source in FILES.items():
        (tmp_path / "kernels" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "kernels" / path).write_text(source)

    def run():
        code = "from kernels.caller import run; print(run(1))"
        settings = os.environ | {"NUMBA_DISABLE_JIT": "0", "NUMBA_DEBUG_CACHE": "1"}
        command = [sys.executable, "-B", "-c", code]
        output = subprocess.check_output(command, cwd=tmp_path, env=settings, text=True)
        return output.split()[-1], "loaded" if "data loaded" in output else "compiled"

    assert run() == ("11", "compiled")
    assert run() == ("11", "loaded")
    (tmp_path / "kernels" / name).write_text(FILES[name].replace(old, new))
    assert run() == expected
