import os
import subprocess
import sys

import numpy as np

from senone.runtime.jit import jit

CALLEE = """
from senone.runtime.jit import jit_inline

@jit_inline
def callee(x):
    return x + {}
"""
CALLER = """
from callee import callee
from senone.runtime.jit import jit

@jit
def caller(x):
    return 2 * callee(x)

print(caller(1), "cached" if caller.stats.cache_hits else "compiled")
"""


def run_caller(folder, addend):
    (folder / "callee.py").write_text(CALLEE.format(addend))
    if not (script := folder / "caller.py").exists():
        script.write_text(CALLER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    return subprocess.check_output(
        [sys.executable, "-B", script], env=environment, text=True
    ).split()


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    assert run_caller(tmp_path, 1) == ["4", "compiled"]
    assert run_caller(tmp_path, 1) == ["4", "cached"]
    assert run_caller(tmp_path, 2) == ["6", "compiled"]


def test_a_kernel_runs_where_no_cache_can_be_kept():
    # A function without a file has no folder for a cache, as in a read-only install.
    scope = {}
    exec("def double(x): return 2 * x", scope)
    assert jit(scope["double"])(4) == 8


def test_log_zero_and_division_by_zero_follow_numpy():
    @jit
    def extremes(zero):
        return np.log(zero) == -np.inf, np.isinf(1 / zero)

    assert extremes(0.0) == (True, True)
