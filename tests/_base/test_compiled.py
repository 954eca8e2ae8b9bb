import gc
import os
import subprocess
import sys

import numpy as np
import pytest

import ruletree as rt
from ruletree._base import compiled as kernels
from ruletree._base.compiled import compiled, for_steps
from ruletree.storage.files import model_json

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


def limit_steps(monkeypatch, n_steps):
    for limit in "_STEPS_TO_LOAD_NUMBA", "_STEPS_TO_LOAD_KERNEL":
        monkeypatch.setattr(kernels, limit, n_steps)


def fit_all(seed):
    """Fit models that use the kernels behind `for_steps`, and return them as they are saved."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(90, 3)).round(3)
    number = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=len(X))
    X[random.random(X.shape) < 0.1] = np.nan
    weights = random.uniform(0.5, 2, len(X)) if seed % 2 else None
    tree = rt.TreeClassifier(missing="branch" if seed % 2 else "fractional")
    tree.fit(X, np.digitize(number, [-1, 0.5]), sample_weight=weights)
    regression = rt.TreeRegressor(max_depth=3, pruning=None).fit(X, number, sample_weight=weights)
    card = rt.ScorecardClassifier().fit(X, number > 0, sample_weight=weights)
    two_classes = rt.TreeClassifier(pruning=None).fit(X, number > 0)
    lists = rt.simplify(regression, X, number), rt.simplify(two_classes, X, number > 0)
    return [model_json(model) for model in (tree, regression, card, *lists)]


@pytest.mark.parametrize("seed", range(4))
def test_a_kernel_gives_the_same_bits_when_it_runs_as_python(seed, monkeypatch):
    limit_steps(monkeypatch, -1)
    by_machine_code = fit_all(seed)
    limit_steps(monkeypatch, np.inf)
    assert fit_all(seed) == by_machine_code


def test_a_kernel_runs_as_python_only_while_it_has_had_little_work(monkeypatch):
    limit_steps(monkeypatch, 50_000)
    kernel = compiled(lambda: 1)
    assert [for_steps(kernel, 20_000) is kernel for _ in range(3)] == [False, False, True]


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_first_call_leaves_the_garbage_collector_as_it_was(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    n_frozen = gc.get_freeze_count()
    try:
        assert compiled(lambda x: x + 1)(1) == 2
        assert (gc.isenabled(), gc.get_freeze_count() > 0) == (is_enabled, n_frozen > 0)
    finally:
        gc.enable()
